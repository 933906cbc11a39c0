//! One PostgreSQL server on a free loopback port, and its own client.
//!
//! Invariant: neither the server nor its data outlives the process that
//! started it, even if that process is killed or keeps the server in a static.

use std::fs::{self, File, Permissions};
use std::io::{Seek, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use super::mongod::free_port;
use super::tools;

/// The server refuses to run as root.
const NOBODY: u32 = 65_534;

/// Runs the server until it ends or stdin closes. SIGQUIT is a crash that takes its children too.
const WATCHDOG: &str = r#"
exec 3<&0
"$@" </dev/null 3<&- &
server=$!
(read -r _ <&3; kill -QUIT "$server") &
wait "$server"
"#;

pub struct Postgres {
    /// Dropped in this order: the server, then what removes its folder.
    server: Option<UntilClosed>,
    _sweeper: UntilClosed,
    folder: PathBuf,
    programs: PathBuf,
    user: Option<u32>,
    port: u16,
    args: Vec<String>,
}

/// A shell that acts when its stdin closes, as it does when this process dies.
struct UntilClosed(Child);

impl UntilClosed {
    fn spawn(command: &mut Command) -> Self {
        // Ctrl-C must not stop it before it has cleaned up.
        Self(command.stdin(Stdio::piped()).process_group(0).spawn().expect("sh starts"))
    }
}

impl Drop for UntilClosed {
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}

impl Postgres {
    /// A server whose superuser `postgres` needs no password.
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    /// With further arguments, such as `--shared_buffers=1GB`.
    pub fn start_with(args: &[&str]) -> Self {
        Self::start_with_files(args, &[])
    }

    /// Also puts files into the data folder, such as `pg_hba.conf` and `server.key`.
    pub fn start_with_files(args: &[&str], files: &[(&str, &[u8])]) -> Self {
        Self::start_package(tools::POSTGRES, args, files)
    }

    /// As `start_with_files`, for a chosen conda-forge `package`.
    pub fn start_package(package: &str, args: &[&str], files: &[(&str, &[u8])]) -> Self {
        let is_root = rustix::process::geteuid().is_root();
        let program = if is_root {
            tools::installed_in(&create_public_tools_directory(), "postgres", package)
        } else {
            tools::exact_program("postgres", package)
        };
        let folder =
            tempfile::Builder::new().prefix("postgres-").tempdir().expect("a folder").keep();
        let sweep = r#"read -r _; rm -rf "$0" || { sleep 2; rm -rf "$0"; }"#;
        let mut this = Self {
            server: None,
            _sweeper: UntilClosed::spawn(Command::new("sh").args(["-c", sweep]).arg(&folder)),
            programs: program.parent().expect("a folder").to_owned(),
            user: is_root.then_some(NOBODY),
            folder,
            port: free_port(),
            args: args.iter().map(|&arg| arg.to_owned()).collect(),
        };
        chown(&this.folder, this.user, this.user).expect("the folder is ours");

        let mut initdb = this.as_server_user(this.programs.join("initdb"));
        initdb.args(["-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8"]);
        output_of(initdb.args(["--no-locale", "--no-sync"]))
            .unwrap_or_else(|said| panic!("{said}"));
        for (name, contents) in files {
            let path = this.folder.join("data").join(name);
            fs::write(&path, contents).expect("a file");
            fs::set_permissions(&path, Permissions::from_mode(0o600)).expect("a private file");
            chown(&path, this.user, this.user).expect("the file is ours");
        }
        // Another process can take the port between our choice and the server's bind.
        while let Err(log) = this.try_start() {
            assert!(log.contains("Address already in use"), "PostgreSQL did not start:\n{log}");
            this.port = free_port();
        }
        this
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// `postgres://postgres@127.0.0.1:PORT`, with no database.
    pub fn uri(&self) -> String {
        format!("postgres://postgres@127.0.0.1:{}", self.port)
    }

    /// `psql` in this database, printing bare rows with tabs between the values.
    pub fn client(&self, database: &str) -> Command {
        let mut psql = Command::new(self.programs.join("psql"));
        psql.args(["-X", "-q", "-A", "-t", "-F", "\t", "-v", "ON_ERROR_STOP=1"]);
        psql.arg(format!("{}/{database}", self.uri())).env("PGCLIENTENCODING", "UTF8");
        psql
    }

    /// What the client prints for these statements. Panics if one fails.
    #[track_caller]
    pub fn sql(&self, database: &str, statements: &str) -> String {
        let mut script = tempfile::tempfile().expect("a file");
        script.write_all(statements.as_bytes()).and_then(|()| script.rewind()).expect("a script");
        match output_of(self.client(database).stdin(script)) {
            Ok(rows) => rows,
            Err(said) => panic!("{statements:.2000}\n{said}"),
        }
    }

    /// The statements that recreate the tables of `database`.
    pub fn dump_database(&self, database: &str) -> String {
        let mut dump = Command::new(self.programs.join("pg_dump"));
        dump.args(["--no-owner", "--inserts", &format!("{}/{database}", self.uri())]);
        let script = output_of(&mut dump).unwrap();
        let is_statement = |line: &&str| !line.is_empty() && !line.starts_with(['-', '\\']);
        Vec::from_iter(script.lines().filter(is_statement)).join("\n")
    }

    /// Ends the server as a crash would, and keeps its data.
    pub fn stop(&mut self) {
        self.server = None;
    }

    /// On the same port.
    pub fn start_again(&mut self) {
        self.try_start().unwrap_or_else(|log| panic!("PostgreSQL did not start again:\n{log}"));
    }

    /// The server's output is the error.
    fn try_start(&mut self) -> Result<(), String> {
        self.stop();
        let log_path = self.folder.join("server.log");
        let log = File::create(&log_path).expect("a log file");
        let mut command = self.as_server_user("sh");
        command
            .args(["-c", WATCHDOG, "watchdog"])
            .arg(self.programs.join("postgres"))
            .args(["-D", "data", "-h", "127.0.0.1", "-k", "", "-p", &self.port.to_string()])
            .args(&self.args)
            .stdout(log.try_clone().expect("the log file"))
            .stderr(log);
        let server = self.server.insert(UntilClosed::spawn(&mut command));
        let deadline = Instant::now() + Duration::from_secs(120);
        loop {
            let ended = server.0.try_wait().expect("the watchdog's status").is_some();
            let log = fs::read_to_string(&log_path).expect("the log is readable");
            if ended || Instant::now() > deadline {
                return Err(log);
            }
            if log.contains("ready to accept connections") {
                return Ok(());
            }
            std::thread::sleep(Duration::from_millis(25));
        }
    }

    fn as_server_user(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(&self.folder).env("LC_ALL", "C");
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        command
    }
}

/// `nobody` cannot read an installation below root's home directory, and it cannot be moved.
fn create_public_tools_directory() -> PathBuf {
    let directory = std::env::temp_dir().join("exporter-test-tools");
    fs::create_dir_all(&directory).expect("a directory");
    let owner = directory.symlink_metadata().expect("the directory").uid();
    assert_eq!(owner, 0, "{} belongs to another user", directory.display());
    directory
}

fn output_of(command: &mut Command) -> Result<String, String> {
    let name = command.get_program().display().to_string();
    let output = command.output().map_err(|cause| format!("{name}: {cause}"))?;
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    match output.status.success() {
        true => Ok(text(&output.stdout)),
        false => Err(format!("{name} ended with {}: {}", output.status, text(&output.stderr))),
    }
}
