//! One test's own SQL database, read and changed through the database's own client.

use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use rusqlite::types::ValueRef;
use serde_json::Value;

use super::{MySql, Postgres, Project, Row, parse_lines};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Engine {
    Sqlite,
    Postgres,
    MySql,
}

static POSTGRES: LazyLock<Postgres> =
    LazyLock::new(|| Postgres::start_with(&["--fsync=off", "--timezone=Asia/Kolkata"]));
/// Its defaults are unkind on purpose: a job must not depend on them.
static MYSQL: LazyLock<MySql> = LazyLock::new(|| {
    MySql::start_with(&[
        "--skip-log-bin",
        "--innodb-flush-log-at-trx-commit=0",
        "--character-set-server=latin1",
        "--default-time-zone=+05:30",
        "--sql-mode=ANSI_QUOTES,NO_BACKSLASH_ESCAPES",
    ])
});

pub struct SqlDatabase {
    pub engine: Engine,
    pub name: String,
    file: PathBuf,
}

impl SqlDatabase {
    /// A new database, which becomes the project's target.
    pub fn for_project<Source>(engine: Engine, project: &Project<Source>) -> Self {
        let database = Self::new(engine, project.path("out/warehouse.db"));
        project.unset("target.path");
        project.set("target.uri", database.uri());
        database
    }

    /// A new database, whose table `orders` becomes the source of a project that had a file.
    pub fn as_source<Source>(engine: Engine, project: &Project<Source>) -> Self {
        let database = Self::new(engine, project.path("shop.db"));
        project.unset("source.path");
        project.unset("track.field");
        project.set("source.uri", database.uri());
        project.set("source.table", "orders");
        database
    }

    fn new(engine: Engine, file: PathBuf) -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(1);
        let name = format!("warehouse{}", NEXT.fetch_add(1, Ordering::Relaxed));
        let create = format!("CREATE DATABASE {name}");
        match engine {
            Engine::Sqlite => {}
            Engine::Postgres => drop(POSTGRES.sql("postgres", &create)),
            Engine::MySql => drop(MYSQL.sql("mysql", &create)),
        }
        Self { engine, name, file }
    }

    pub fn uri(&self) -> String {
        match self.engine {
            Engine::Sqlite => format!("sqlite:{}", self.file.display()),
            Engine::Postgres => format!("{}/{}", POSTGRES.uri(), self.name),
            Engine::MySql => format!("{}/{}", MYSQL.uri(), self.name),
        }
    }

    pub fn port(&self) -> u16 {
        if self.engine == Engine::Postgres { POSTGRES.port() } else { MYSQL.port() }
    }

    /// Through another port, and in the clear, so that a proxy can read the statements.
    pub fn uri_through(&self, port: u16) -> String {
        self.uri().replace(&format!(":{}/", self.port()), &format!(":{port}/")) + "?sslmode=disable"
    }

    #[track_caller]
    pub fn execute(&self, statements: &str) {
        match self.engine {
            Engine::Sqlite => self.sqlite().execute_batch(statements).unwrap(),
            _ => drop(self.on_server(statements)),
        }
    }

    /// The statements that recreate a server's database. A SQLite file is among the project's files.
    pub fn dump_statements(&self) -> String {
        match self.engine {
            Engine::Sqlite => String::new(),
            Engine::Postgres => POSTGRES.dump_database(&self.name),
            Engine::MySql => MYSQL.dump_database(&self.name),
        }
    }

    /// Does `meanwhile` with these statements carried out, but not yet committed.
    pub fn commit_after(&self, statements: &str, meanwhile: impl FnOnce()) {
        let mut client = match self.engine {
            Engine::Sqlite => {
                let connection = self.sqlite();
                connection.execute_batch(&format!("BEGIN; {statements}")).unwrap();
                meanwhile();
                return connection.execute_batch("COMMIT").unwrap();
            }
            Engine::Postgres => POSTGRES.client(&self.name),
            Engine::MySql => MYSQL.client(&self.name),
        };
        if self.engine == Engine::MySql {
            client.arg("--unbuffered");
        }
        let mut client = client.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut input = client.stdin.take().unwrap();
        writeln!(input, "BEGIN; {statements}; SELECT 1;").unwrap();
        client.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        meanwhile();
        writeln!(input, "COMMIT;").unwrap();
        drop(input);
        assert!(client.wait().unwrap().success());
    }

    /// Each row's values, joined by `|`. Null is `NULL`.
    #[track_caller]
    pub fn query(&self, sql: &str) -> Vec<String> {
        if self.engine != Engine::Sqlite {
            return self.on_server(sql).lines().map(|line| line.replace('\t', "|")).collect();
        }
        let text = |cell: &Value| cell.as_str().unwrap_or("NULL").to_owned();
        let rows = self.sqlite_rows(sql);
        rows.iter().map(|row| row.iter().map(text).collect::<Vec<_>>().join("|")).collect()
    }

    pub fn tables(&self) -> Vec<String> {
        super::sorted(self.query(match self.engine {
            Engine::Sqlite if !self.file.exists() => return Vec::new(),
            Engine::Sqlite => "SELECT name FROM sqlite_master WHERE type = 'table'",
            Engine::Postgres => "SELECT tablename FROM pg_tables WHERE schemaname = 'public'",
            Engine::MySql => "SHOW TABLES",
        }))
    }

    /// Each column's name and its type in lower case. None if there is no such table.
    pub fn columns(&self, table: &str) -> Vec<(String, String)> {
        let rows = self.query(&match self.engine {
            Engine::Sqlite if !self.file.exists() => return Vec::new(),
            Engine::Sqlite => format!("SELECT name, type FROM pragma_table_info('{table}')"),
            Engine::Postgres => format!(
                "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute \
                 WHERE attrelid = to_regclass('\"{table}\"') AND attnum > 0 AND NOT attisdropped \
                 ORDER BY attnum"
            ),
            Engine::MySql => format!(
                "SELECT column_name, column_type FROM information_schema.columns \
                 WHERE table_schema = DATABASE() AND table_name = '{table}' ORDER BY ordinal_position"
            ),
        });
        let pairs = rows.iter().map(|row| row.rsplit_once('|').unwrap());
        pairs.map(|(name, kind)| (name.to_owned(), kind.to_lowercase())).collect()
    }

    /// Every cell as the database's own text for it. Bytes are `\x` and hex.
    pub fn rows(&self, table: &str) -> Vec<Row> {
        let columns = self.columns(table);
        if columns.is_empty() {
            return Vec::new();
        }
        let cell = |(name, kind): &(String, String)| {
            let name = format!("\"{}\"", name.replace('"', "\"\""));
            match (self.engine, kind.as_str()) {
                (Engine::Postgres, _) => format!("{name}::text"),
                (Engine::Sqlite, _) | (Engine::MySql, "double") => name,
                (Engine::MySql, "longblob") => format!(r"CONCAT('\x', LOWER(HEX({name})))"),
                (Engine::MySql, _) => format!("CAST({name} AS CHAR)"),
            }
        };
        let cells = columns.iter().map(cell).collect::<Vec<_>>().join(", ");
        let arrays = |row: String| {
            let lines = parse_lines(&self.on_server(&format!("SELECT {row} FROM \"{table}\"")));
            lines.into_iter().map(|row| serde_json::from_value(row).unwrap()).collect()
        };
        let rows = match self.engine {
            Engine::Sqlite => self.sqlite_rows(&format!("SELECT {cells} FROM \"{table}\"")),
            Engine::Postgres => arrays(format!("array_to_json(ARRAY[{cells}])")),
            Engine::MySql => arrays(format!("JSON_ARRAY({cells})")),
        };
        let names = || columns.iter().map(|(name, _)| name.clone());
        rows.into_iter().map(|row| names().zip(row).collect()).collect()
    }

    #[track_caller]
    fn on_server(&self, sql: &str) -> String {
        match self.engine {
            Engine::Postgres => {
                POSTGRES.sql(&self.name, &format!("\\pset null NULL\nSET timezone = 'UTC'; {sql}"))
            }
            _ => MYSQL.sql(&self.name, sql),
        }
    }

    pub fn sqlite(&self) -> rusqlite::Connection {
        std::fs::create_dir_all(self.file.parent().unwrap()).unwrap();
        rusqlite::Connection::open(&self.file).unwrap()
    }

    #[track_caller]
    fn sqlite_rows(&self, sql: &str) -> Vec<Vec<Value>> {
        let text = |cell: ValueRef| match cell {
            ValueRef::Null => Value::Null,
            ValueRef::Integer(number) => number.to_string().into(),
            ValueRef::Real(number) => format!("{number:?}").into(),
            ValueRef::Text(text) => std::str::from_utf8(text).unwrap().into(),
            ValueRef::Blob(bytes) => format!(r"\x{}", super::cells::hex(bytes)).into(),
        };
        let connection = self.sqlite();
        let mut statement = connection.prepare(sql).unwrap();
        let width = statement.column_count();
        let rows =
            statement.query_map([], |row| (0..width).map(|at| row.get_ref(at).map(text)).collect());
        rows.unwrap().map(Result::unwrap).collect()
    }
}
