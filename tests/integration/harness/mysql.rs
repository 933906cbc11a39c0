//! One MySQL server on a free loopback port, and its own client.
//!
//! Invariant: neither the server nor its data outlives the process that
//! started it, even if that process is killed or keeps the server in a static.

use std::fs::{self, File};
use std::io::{Seek, Write};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use super::mongod::free_port;
use super::tools;

/// Runs the server until it ends or stdin closes.
const WATCHDOG: &str = r#"
exec 3<&0
"$@" </dev/null 3<&- &
server=$!
(read -r _ <&3; kill -9 "$server") &
wait "$server"
"#;

pub struct MySql {
    /// Dropped in this order: the server, then what removes its folder.
    server: Option<UntilClosed>,
    _sweeper: UntilClosed,
    folder: PathBuf,
    program: PathBuf,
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

impl MySql {
    /// A server whose `root` needs no password.
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    /// With further arguments, such as `--local-infile`.
    pub fn start_with(args: &[&str]) -> Self {
        Self::start_with_files(args, &[])
    }

    /// Also puts files into the data folder, such as `ca.pem` and `server-key.pem`.
    pub fn start_with_files(args: &[&str], files: &[(&str, &[u8])]) -> Self {
        Self::start_program(tools::exact_program("mysqld", tools::MYSQL), args, files)
    }

    /// As `start_with_files`, for a chosen `mysqld`.
    pub fn start_program(program: PathBuf, args: &[&str], files: &[(&str, &[u8])]) -> Self {
        let folder = tempfile::Builder::new().prefix("mysql-").tempdir().expect("a folder").keep();
        let sweep = r#"read -r _; rm -rf "$0" || { sleep 2; rm -rf "$0"; }"#;
        let mut this = Self {
            server: None,
            _sweeper: UntilClosed::spawn(Command::new("sh").args(["-c", sweep]).arg(&folder)),
            folder,
            program,
            port: free_port(),
            args: args.iter().map(|&arg| arg.to_owned()).collect(),
        };
        let mysqld = this.mysqld();
        output_of(Command::new(&mysqld[0]).args(&mysqld[1..]).arg("--initialize-insecure"))
            .unwrap_or_else(|said| panic!("{said}"));
        for (name, contents) in files {
            fs::write(this.folder.join("data").join(name), contents).expect("a file");
        }
        // Another process can take the port between our choice and the server's bind.
        while let Err(log) = this.try_start() {
            assert!(log.contains("Address already in use"), "MySQL did not start:\n{log}");
            this.port = free_port();
        }
        this
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// `mysql://root@127.0.0.1:PORT`, with no database.
    pub fn uri(&self) -> String {
        format!("mysql://root@127.0.0.1:{}", self.port)
    }

    /// `mysql` in this database, printing bare rows with tabs between the values.
    pub fn client(&self, database: &str) -> Command {
        let mut mysql = Command::new(tools::exact_program("mysql", tools::MYSQL_CLIENT));
        mysql
            .args(["--no-defaults", "--user=root", "--host=127.0.0.1"])
            .args(["--batch", "--raw", "--skip-column-names", "--max-allowed-packet=1G"])
            .args(["--default-character-set=utf8mb4", &format!("--port={}", self.port), database]);
        mysql
    }

    /// The statements that recreate the tables of `database`.
    pub fn dump_database(&self, database: &str) -> String {
        let mut dump = Command::new(tools::exact_program("mysqldump", tools::MYSQL_CLIENT));
        dump.args(["--no-defaults", "--user=root", "--host=127.0.0.1", "--skip-comments"]).args([
            "--set-gtid-purged=OFF",
            &format!("--port={}", self.port),
            database,
        ]);
        output_of(&mut dump).unwrap()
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

    /// Ends the server as a crash would, and keeps its data.
    pub fn stop(&mut self) {
        self.server = None;
    }

    /// On the same port.
    pub fn start_again(&mut self) {
        self.try_start().unwrap_or_else(|log| panic!("MySQL did not start again:\n{log}"));
    }

    /// The program, and the arguments that it always needs.
    fn mysqld(&self) -> Vec<String> {
        let program = self.program.display().to_string();
        let data = format!("--datadir={}/data", self.folder.display());
        let is_root = self.folder.metadata().expect("the folder").uid() == 0;
        let user = is_root.then(|| "--user=root".to_owned());
        [program, "--no-defaults".to_owned(), data].into_iter().chain(user).collect()
    }

    /// The server's output is the error.
    fn try_start(&mut self) -> Result<(), String> {
        self.stop();
        let log_path = self.folder.join("server.log");
        let log = File::create(&log_path).expect("a log file");
        let mut command = Command::new("sh");
        command
            .args(["-c", WATCHDOG, "watchdog"])
            .args(self.mysqld())
            .args(["--bind-address=127.0.0.1", &format!("--port={}", self.port)])
            .args(["--socket=mysql.sock", "--loose-mysqlx=OFF", "--performance-schema=OFF"])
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
            if log.contains("ready for connections") {
                return Ok(());
            }
            std::thread::sleep(Duration::from_millis(25));
        }
    }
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
