//! MinIO and Azurite on loopback, each started once and shared by all tests.
//!
//! Invariant: neither a server nor its data outlives the process that started it.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use super::http::Message;
use super::signing::{ACCOUNT, SECRET, azure_key};
use crate::harness::mongod::{WATCHDOG, free_port};
use crate::harness::{tools, wait_until};

pub struct Server {
    pub port: u16,
    /// Acts when this process ends and its stdin closes.
    _watchdog: Child,
}

pub static MINIO: LazyLock<Server> = LazyLock::new(|| {
    let program = tools::exact_program("minio", tools::MINIO);
    // It answers before it can serve, except here.
    Server::start(&program, "/minio/health/cluster", 200, |command, port| {
        command
            .args(["server", "data", "--quiet", "--certs-dir", "certs", "--address"])
            .arg(format!("127.0.0.1:{port}"))
            .envs([("MINIO_ROOT_USER", ACCOUNT), ("MINIO_ROOT_PASSWORD", SECRET)])
            .envs([("MINIO_BROWSER", "off"), ("MINIO_UPDATE", "off")]);
    })
});

pub static AZURITE: LazyLock<Server> = LazyLock::new(|| {
    let program = tools::npm_program("azurite-blob", tools::AZURITE);
    Server::start(&program, "/", 400, |command, port| {
        command
            .args(["--silent", "--disableTelemetry", "--inMemoryPersistence"])
            .args(["--skipApiVersionCheck", "--blobHost", "127.0.0.1", "--blobPort"])
            .arg(port.to_string())
            .env("AZURITE_ACCOUNTS", format!("{ACCOUNT}:{}", azure_key(SECRET)));
    })
});

impl Server {
    /// Is ready when a GET of `probe` has the status `ready`.
    fn start(program: &Path, probe: &str, ready: u16, configure: fn(&mut Command, u16)) -> Self {
        let folder = tempfile::Builder::new().prefix("store-").tempdir().unwrap().keep();
        let (port, log_path) = (free_port(), folder.join("server.log"));
        let log = File::create(&log_path).unwrap();
        // Opened now, so that it stays readable once the watchdog has removed the folder.
        let log_reader = File::open(&log_path).unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", WATCHDOG, "watchdog"]).args([&folder, program]).current_dir(&folder);
        configure(&mut command, port);
        command.stdin(Stdio::piped()).stdout(log.try_clone().unwrap()).stderr(log);
        // Ctrl-C must not stop the watchdog before it has cleaned up.
        let mut watchdog = command.process_group(0).spawn().expect("sh starts");
        wait_until(&format!("{} is ready", program.display()), || {
            if watchdog.try_wait().unwrap().is_some() {
                let output = std::io::read_to_string(&log_reader).unwrap();
                panic!("{} did not start:\n{output}", program.display());
            }
            let reply = Message::request("GET", port, probe, b"").send_to(port);
            reply.is_ok_and(|reply| reply.status() == ready)
        });
        Self { port, _watchdog: watchdog }
    }

    pub fn answer(&self, request: &Message) -> Message {
        request.send_to(self.port).expect("the store answers")
    }
}
