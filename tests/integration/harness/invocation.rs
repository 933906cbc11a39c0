//! Runs the binary once, and judges how it ended.

use std::ffi::OsStr;
use std::fmt;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use super::{Summary, parse_lines};

const HUNG_AFTER: Duration = Duration::from_secs(600);
/// Variables that start like this are not inherited, so that no test finds real credentials.
const SETTINGS: [&str; 6] =
    ["EXPORTER_", "AWS_", "AZURE_", "GOOGLE_", "CLOUDSDK_", "STORAGE_EMULATOR_"];

pub struct Invocation {
    command: Command,
    stdout: Option<Stdio>,
}

impl Invocation {
    pub const BINARY: &str = env!("CARGO_BIN_EXE_exporter");

    /// `exporter`, with arguments split at spaces.
    pub fn new(folder: &Path, args: &str) -> Self {
        Self::of(Self::find_binary(), folder).args(args.split_whitespace())
    }

    /// `TESTED_BINARY` substitutes another build, to record fixtures or to reproduce a regression.
    pub fn find_binary() -> std::ffi::OsString {
        std::env::var_os("TESTED_BINARY").unwrap_or_else(|| Self::BINARY.into())
    }

    /// Any other program: a reader of our output, or one that starts the binary in its turn.
    pub fn of(program: impl AsRef<OsStr>, folder: &Path) -> Self {
        let mut command = Command::new(program);
        command.current_dir(folder).stdin(Stdio::null());
        for (name, _) in std::env::vars_os() {
            if SETTINGS.iter().any(|start| name.as_encoded_bytes().starts_with(start.as_bytes())) {
                command.env_remove(name);
            }
        }
        Self { command, stdout: None }
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn stdin(mut self, bytes: impl AsRef<[u8]>) -> Self {
        let file = tempfile::tempfile().unwrap();
        std::os::unix::fs::FileExt::write_all_at(&file, bytes.as_ref(), 0).unwrap();
        self.command.stdin(file);
        self
    }

    pub fn stdout(mut self, to: impl Into<Stdio>) -> Self {
        self.stdout = Some(to.into());
        self
    }

    pub fn finish(self) -> Outcome {
        self.spawn().finish()
    }

    pub fn spawn(mut self) -> Running {
        let [stdout, stderr] = [(); 2].map(|()| tempfile::tempfile().unwrap());
        self.command.stdout(self.stdout.unwrap_or_else(|| stdout.try_clone().unwrap().into()));
        self.command.stderr(stderr.try_clone().unwrap());
        let child = self.command.spawn().unwrap();
        Running { child, stdout, stderr, started: Instant::now() }
    }
}

/// A process that is killed if the test ends first.
pub struct Running {
    child: Child,
    stdout: File,
    stderr: File,
    started: Instant,
}

impl Running {
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn is_frozen(&self) -> bool {
        let state =
            Command::new("ps").args(["-o", "stat=", "-p", &self.child.id().to_string()]).output();
        state.unwrap().stdout.trim_ascii().starts_with(b"T")
    }

    pub fn stdout_so_far(&self) -> String {
        text(&self.stdout)
    }

    pub fn stderr_so_far(&self) -> String {
        text(&self.stderr)
    }

    /// Sends SIGKILL after `delay`, unless the process has ended by then.
    pub fn kill_after(mut self, delay: Duration) -> Outcome {
        if !self.ends_within(delay) {
            self.child.kill().unwrap();
        }
        self.finish()
    }

    pub fn finish(mut self) -> Outcome {
        assert!(self.ends_within(HUNG_AFTER), "the command hangs:\n{}", text(&self.stderr));
        let (status, elapsed) = (self.child.wait().unwrap(), self.started.elapsed());
        Outcome { status, elapsed, stdout: text(&self.stdout), stderr: text(&self.stderr) }
    }

    fn ends_within(&mut self, limit: Duration) -> bool {
        let deadline = Instant::now() + limit;
        while self.child.try_wait().unwrap().is_none() {
            let Some(left) = deadline.checked_duration_since(Instant::now()) else { return false };
            std::thread::sleep(left.min(Duration::from_millis(2)));
        }
        true
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Reads without moving the offset, which the child shares.
fn text(file: &File) -> String {
    let mut bytes = vec![0; file.metadata().unwrap().len() as usize];
    file.read_exact_at(&mut bytes, 0).unwrap();
    String::from_utf8_lossy(&bytes).into_owned()
}

pub struct Outcome {
    pub status: ExitStatus,
    pub elapsed: Duration,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert!(self.status.code() == Some(code), "expected exit {code}, got {self}");
        self
    }

    /// Demands a short error that offers a fix and mentions each fact.
    #[track_caller]
    pub fn fails(self, code: i32, facts: &[&str]) -> Self {
        let outcome = self.exits(code).says(&["error:", "fix:"]).says(facts);
        let message = &outcome.stderr[outcome.stderr.find("error:").unwrap_or(0)..];
        assert!(message.len() < 1000, "the error is not short: {outcome}");
        outcome
    }

    /// Demands each fact on stderr.
    #[track_caller]
    pub fn says(self, facts: &[&str]) -> Self {
        for fact in facts {
            assert!(self.stderr.contains(fact), "expected {fact:?} on stderr, got {self}");
        }
        self
    }

    /// Demands each fact on either stream.
    #[track_caller]
    pub fn shows(self, facts: &[&str]) -> Self {
        for fact in facts {
            assert!(self.has(fact), "expected {fact:?}, got {self}");
        }
        self
    }

    #[track_caller]
    pub fn hides(self, text: &str) -> Self {
        assert!(!self.has(text), "did not expect {text:?}, got {self}");
        self
    }

    pub fn was_killed(&self) -> bool {
        self.status.signal().is_some()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("stdout is not JSON ({error}): {self}"),
        }
    }

    /// The summary of a successful `run --json`.
    #[track_caller]
    pub fn summary(self) -> Summary {
        Summary::from_json(self.ok().json())
    }

    #[track_caller]
    pub fn summaries(self) -> Vec<Summary> {
        parse_lines(&self.ok().stdout).into_iter().map(Summary::from_json).collect()
    }

    fn has(&self, text: &str) -> bool {
        self.stdout.contains(text) || self.stderr.contains(text)
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}\n-- stdout\n{:.2000}\n-- stderr\n{:.4000}",
            self.status, self.stdout, self.stderr
        )
    }
}
