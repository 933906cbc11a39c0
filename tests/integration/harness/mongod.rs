//! One MongoDB server process on a free loopback port.
//!
//! Invariant: neither the server nor its data outlives the process that
//! started it, even if that process is killed or keeps the server in a static.

use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use mongodb::sync::Client;

use super::tools;

/// Runs a server until it ends or stdin closes, then removes its folder.
pub const WATCHDOG: &str = r#"
folder=$1; shift
ulimit -n "$(ulimit -H -n)"
exec 3<&0
while :; do
    "$@" </dev/null 3<&- &
    server=$!
    (read -r _ <&3; kill -9 "$server") &
    watcher=$!
    wait "$server"
    kill "$watcher"
    rm "$folder/restart" 2>/dev/null || break
    sleep 3
done
rm -rf "$folder"
"#;

pub struct Mongod {
    watchdog: Child,
    folder: PathBuf,
    port: u16,
    client: OnceLock<Client>,
}

impl Mongod {
    /// The standalone server that tests share, each in a database of its own.
    pub fn shared() -> &'static Self {
        static SHARED: OnceLock<Mongod> = OnceLock::new();
        SHARED.get_or_init(Self::start)
    }

    /// A standalone server.
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    /// A server with further command-line arguments. Its cache is the smallest
    /// possible unless they give `--wiredTigerCacheSizeGB`.
    pub fn start_with(args: &[&str]) -> Self {
        Self::start_program(&tools::exact_program("mongod", tools::MONGODB), args)
    }

    /// As `start_with`, for a chosen `mongod` or a `mongos`.
    pub fn start_program(program: &Path, args: &[&str]) -> Self {
        let mut log = String::new();
        // Another process can take the port between our choice and the server's bind.
        for _ in 0..5 {
            match Self::try_start(program, args) {
                Ok(server) => return server,
                Err(output) => log = output,
            }
            if !log.contains("Address already in use") {
                break;
            }
        }
        let lines: Vec<&str> = log.lines().collect();
        let tail = lines[lines.len().saturating_sub(40)..].join("\n");
        panic!("{} {args:?} did not start:\n{tail}", program.display());
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// `127.0.0.1:PORT`.
    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// `mongodb://127.0.0.1:PORT`, with no trailing slash.
    pub fn uri(&self) -> String {
        format!("mongodb://{}", self.address())
    }

    /// A client that talks to this server alone, without credentials.
    pub fn client(&self) -> Client {
        let connect = || {
            Client::with_uri_str(format!("{}/?directConnection=true", self.uri()))
                .expect("a valid URI")
        };
        self.client.get_or_init(connect).clone()
    }

    /// Shuts the server down. It is back on its port, with its data, a few seconds later.
    pub fn restart(&self) {
        File::create(self.folder.join("restart")).expect("a marker");
        let shutdown = bson::doc! {"shutdown": 1, "force": true, "timeoutSecs": 0};
        self.client().database("admin").run_command(shutdown).run().expect_err("no reply");
    }

    /// The server's output is the error.
    fn try_start(program: &Path, args: &[&str]) -> Result<Self, String> {
        let folder = tempfile::Builder::new().prefix("mongod-").tempdir().expect("a folder").keep();
        let log_path = folder.join("server.log");
        let log = File::create(&log_path).expect("a log file");
        // Opened now, so that it stays readable once the watchdog has removed the folder.
        let mut log_reader = File::open(&log_path).expect("the log file");
        let port = free_port();
        let watchdog = Command::new("sh")
            .args(["-c", WATCHDOG, "watchdog"])
            .args([&folder, program])
            .args(["--bind_ip", "127.0.0.1", "--nounixsocket", "--port", &port.to_string()])
            .args(["--setParameter", "diagnosticDataCollectionEnabled=false"])
            .args(storage_args(program, &folder, args))
            .args(args)
            .stdin(Stdio::piped())
            .stdout(log.try_clone().expect("the log file"))
            .stderr(log)
            // Ctrl-C must not stop the watchdog before it has cleaned up.
            .process_group(0)
            .spawn()
            .expect("sh starts");
        let mut server = Self { watchdog, folder, port, client: OnceLock::new() };

        let deadline = Instant::now() + Duration::from_secs(120);
        let mut output = Vec::new();
        loop {
            let ended = server.watchdog.try_wait().expect("the watchdog's status").is_some();
            std::io::copy(&mut log_reader, &mut output).expect("the log is readable");
            let text = String::from_utf8_lossy(&output);
            if ended || Instant::now() > deadline {
                return Err(text.into_owned());
            }
            if text.contains("Waiting for connections") {
                return Ok(server);
            }
            std::thread::sleep(Duration::from_millis(25));
        }
    }
}

impl Drop for Mongod {
    fn drop(&mut self) {
        // `wait` closes the watchdog's stdin first, which is its signal.
        let _ = self.watchdog.wait();
    }
}

/// A loopback port on which nothing listens just now.
pub fn free_port() -> u16 {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a free port");
    listener.local_addr().expect("a bound address").port()
}

fn storage_args(program: &Path, folder: &Path, given: &[&str]) -> Vec<PathBuf> {
    if program.ends_with("mongos") {
        return Vec::new();
    }
    let data = folder.join("data");
    fs::create_dir(&data).expect("a data folder");
    let mut args = vec!["--dbpath".into(), data];
    if !given.iter().any(|arg| arg.starts_with("--wiredTigerCacheSizeGB")) {
        args.push("--wiredTigerCacheSizeGB=0.25".into());
    }
    args
}
