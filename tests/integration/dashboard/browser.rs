//! Headless Chromium, driven over WebDriver's plain HTTP.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rustix::process::{Pid, Signal, geteuid, kill_process_group};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{free_port, tools, wait_until};

pub const ENTER: &str = "\u{e007}";

const FLAGS: [&str; 9] = [
    "--headless",
    "--window-size=1400,1000",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
];

/// Browsers are heavy, so they take turns.
static TURN: Mutex<()> = Mutex::new(());

pub struct Browser {
    driver: Child,
    port: u16,
    /// What the path of each command starts with.
    prefix: String,
    folder: TempDir,
    _turn: MutexGuard<'static, ()>,
}

impl Browser {
    pub fn open(link: &str) -> Self {
        let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let folder = tempfile::tempdir().unwrap();
        // Left to itself, it can choose a port that is taken on IPv4.
        let port = free_port();
        let driver = Command::new(installed("chromedriver"))
            .arg(format!("--port={port}"))
            .env("TMPDIR", folder.path())
            .stdout(Stdio::null())
            .process_group(0)
            .spawn()
            .unwrap();
        let mut browser = Self { driver, port, prefix: "/session".into(), folder, _turn: turn };
        wait_until("chromedriver listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());

        let profile = format!("--user-data-dir={}/profile", browser.folder.path().display());
        let mut flags = [&FLAGS[..], &[&profile]].concat();
        // Chromium refuses to start its sandbox as root.
        flags.extend(geteuid().is_root().then_some("--no-sandbox"));
        let options = json!({ "binary": installed("chromium"), "args": flags });
        let wanted = json!({ "goog:chromeOptions": options, "timeouts": { "implicit": 30_000 } });
        let started = browser.post("", json!({ "capabilities": { "alwaysMatch": wanted } }));
        browser.prefix += &format!("/{}", started["sessionId"].as_str().unwrap());
        browser.post("/url", json!({ "url": link }));
        browser
    }

    /// Waits until the element is there and can act.
    #[track_caller]
    pub fn click(&self, selector: &str) {
        let element = self.element(&format!("{selector}:not([aria-disabled])"));
        self.post(&format!("{element}/click"), json!({}));
    }

    #[track_caller]
    pub fn type_into(&self, selector: &str, keys: &str) {
        self.post(&format!("{}/value", self.element(selector)), json!({ "text": keys }));
    }

    #[track_caller]
    pub fn evaluate(&self, expression: &str) -> Value {
        self.post("/execute/sync", json!({ "script": format!("return {expression}"), "args": [] }))
    }

    /// The text of each visible element that matches.
    #[track_caller]
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        let texts = format!("{all}.filter(it => it.checkVisibility()).map(it => it.textContent)");
        serde_json::from_value(self.evaluate(&texts)).unwrap()
    }

    #[track_caller]
    pub fn wait_for(&self, selector: &str, text: &str) {
        wait_until(&format!("{selector} shows {text}"), || {
            self.texts(selector).iter().any(|shown| shown.contains(text))
        });
    }

    #[track_caller]
    fn element(&self, selector: &str) -> String {
        let found = self.post("/element", json!({ "using": "css selector", "value": selector }));
        format!("/element/{}", found["element-6066-11e4-a52e-4f735466cecf"].as_str().unwrap())
    }

    #[track_caller]
    fn post(&self, path: &str, body: Value) -> Value {
        let value = self.send("POST", path, &body.to_string()).unwrap()["value"].take();
        assert!(value["error"].is_null(), "{path} {body}: {}", value["message"]);
        value
    }

    fn send(&self, method: &str, path: &str, body: &str) -> io::Result<Value> {
        let (port, prefix, length) = (self.port, &self.prefix, body.len());
        let mut stream = TcpStream::connect(("127.0.0.1", port))?;
        stream.set_read_timeout(Some(Duration::from_secs(120)))?;
        let head = format!("Host: 127.0.0.1:{port}\r\nContent-Length: {length}\r\n");
        stream.write_all(
            format!("{method} {prefix}{path} HTTP/1.1\r\n{head}\r\n{body}").as_bytes(),
        )?;
        // The driver keeps the connection open, so only the length tells where the reply ends.
        let mut reader = BufReader::new(stream);
        let mut length = 0;
        for line in reader.by_ref().lines() {
            let line = line?.to_lowercase();
            if line.is_empty() {
                break;
            }
            if let Some(number) = line.strip_prefix("content-length:") {
                length = number.trim().parse().map_err(io::Error::other)?;
            }
        }
        Ok(serde_json::from_reader(reader.take(length))?)
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        _ = self.send("DELETE", "", "");
        // The group also holds a browser that did not quit.
        _ = kill_process_group(Pid::from_child(&self.driver), Signal::KILL);
        _ = self.driver.wait();
    }
}

fn installed(name: &str) -> PathBuf {
    tools::on_path(name)
        .unwrap_or_else(|| panic!("`{name}` is not on PATH; install chromium and chromium-driver"))
}
