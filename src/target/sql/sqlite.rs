//! SQLite. Rows are packed cells, bound to one prepared statement.

use rusqlite::types::ValueRef;
use rusqlite::{Connection, MAIN_DB, OpenFlags};

use super::dialect::{Catalog, Dialect, Loading, OURS, OnConflict, Session};
use crate::disk;
use crate::error::{Error, Result};
use crate::job::{SqlDialect, SqlSpec};
use crate::patience::Patience;
use crate::sql::{Purpose, Refused, sqlite};
use crate::table::{Cell, Column, DAY_MILLIS, Decimals, Rules, Type, write_decimal};
use crate::value::text;

pub struct Sqlite;

static RULES: Rules = Rules {
    separator: Some("_"),
    is_keyed: true,
    max_name_bytes: Some(255),
    room: 1_990,
    decimals: Decimals::AsText,
    holds_nan: false,
    holds_negative_zero: false,
    ..Rules::NESTED
};

impl Dialect for Sqlite {
    fn kind(&self) -> SqlDialect {
        SqlDialect::Sqlite
    }

    fn rules(&self) -> &'static Rules {
        &RULES
    }

    fn connect(
        &self,
        spec: &SqlSpec,
        patience: &Patience,
        may_create: bool,
    ) -> Result<Box<dyn Session>> {
        let path = sqlite::path(&spec.connection);
        let place = path.display().to_string();
        let connection = if may_create {
            disk::create_folders(disk::folder_of(&path))?;
            Connection::open_with_flags(
                &path,
                OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE,
            )
        } else if path.exists() {
            Connection::open_with_flags(&path, OpenFlags::SQLITE_OPEN_READ_WRITE)
        } else {
            Connection::open_in_memory()
        };
        let connection = connection.map_err(|cause| Error::from(explain(&cause, &place)))?;
        let mut session = SqliteSession { connection, place };
        let wait = sqlite::busy_timeout(patience).as_millis();
        session.query(&format!("PRAGMA busy_timeout = {wait}"))?;
        patience.retry(|| Ok(session.execute("PRAGMA cache_size = -32768")?))?;
        // A commit is the unlinking of the journal. Below EXTRA, a power cut can undo that.
        patience.retry(|| Ok(session.execute("PRAGMA synchronous = EXTRA")?))?;
        Ok(Box::new(session))
    }

    fn type_name(&self, column: &Column) -> String {
        match column.kind {
            // With no type, a column keeps whatever it is given.
            Type::Unknown => "",
            Type::Bool => "BOOLEAN",
            // Not INTEGER, which as a key would be the row id and take nothing but integers.
            Type::Integer { .. } => "BIGINT",
            Type::Double | Type::Float => "REAL",
            Type::Binary => "BLOB",
            _ => "TEXT",
        }
        .to_owned()
    }

    /// By SQLite's rules of affinity. A numeric column would round a long decimal to a double.
    fn special_type(&self, name: &str) -> Option<Type> {
        let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
        match () {
            _ if has(&["int"]) => Some(Type::LONG),
            _ if has(&["real", "floa", "doub", "numeric", "decimal"]) => Some(Type::Double),
            _ => None,
        }
    }

    fn create_table(&self, table: &str, definitions: &str) -> Vec<String> {
        vec![format!("CREATE TABLE {table} (/* {OURS} */{definitions})")]
    }

    /// Any column holds any of the wider values as it is.
    fn retype(&self, _: &Column) -> Option<String> {
        None
    }

    fn alter_table(&self, table: &str, changes: &[String]) -> Vec<String> {
        changes.iter().map(|change| format!("ALTER TABLE {table} {change}")).collect()
    }

    fn catalog(&self, _: Option<&str>, table: &str) -> Catalog {
        let table = self.literal(table);
        Catalog {
            columns: format!("SELECT name, type FROM pragma_table_info({table})"),
            keys: format!(
                "SELECT '', name FROM pragma_table_info({table}) WHERE pk > 0 UNION ALL \
                 SELECT list.name, info.name FROM pragma_index_list({table}) list, pragma_index_info(list.name) info \
                 WHERE list.\"unique\" AND NOT list.partial"
            ),
            traits: format!("SELECT sql, 1 FROM sqlite_master WHERE name = {table} COLLATE NOCASE"),
            schema: None,
        }
    }

    /// Everything that SQLite stores as text is spelt here, off the writing thread.
    fn write_cell(&self, cell: Cell, column: &Column, _: bool, out: &mut Vec<u8>) {
        match cell {
            Cell::Timestamp(millis) => Cell::pack_text(out, |out| {
                text::date(out, millis);
                if column.kind == (Type::Timestamp { step: DAY_MILLIS }) {
                    out.truncate(out.len() - "T00:00:00.000Z".len());
                }
            }),
            Cell::Decimal { scaled, scale } => {
                Cell::pack_text(out, |out| write_decimal(out, scaled, scale))
            }
            Cell::Uuid(bytes) => Cell::pack_text(out, |out| text::uuid(out, bytes)),
            other => other.pack(out),
        }
    }

    fn cell_literal(&self, cell: Cell, column: &Column) -> String {
        let mut packed = Vec::new();
        self.write_cell(cell, column, true, &mut packed);
        match unpack(&mut packed.as_slice()) {
            ValueRef::Null => "NULL".to_owned(),
            ValueRef::Integer(number) => number.to_string(),
            ValueRef::Real(number) => format!("{number:e}"),
            ValueRef::Text(text) => self.literal(&String::from_utf8_lossy(text)),
            ValueRef::Blob(bytes) => format!("x'{}'", text::hex_string(bytes)),
        }
    }

    fn end_row(&self, _: &mut Vec<u8>) {}
}

struct SqliteSession {
    connection: Connection,
    place: String,
}

impl Session for SqliteSession {
    fn place(&self) -> &str {
        &self.place
    }

    fn execute(&mut self, sql: &str) -> Result<u64, Refused> {
        self.connection.execute_batch(sql).map_err(|cause| explain(&cause, &self.place))?;
        Ok(self.connection.changes())
    }

    fn query(&mut self, sql: &str) -> Result<Vec<Vec<String>>> {
        let rows = || -> rusqlite::Result<_> {
            let mut statement = self.connection.prepare(sql)?;
            let width = statement.column_count();
            statement
                .query_map([], |row| {
                    (0..width).map(|column| row.get_ref(column).map(as_text)).collect()
                })?
                .collect()
        };
        rows().map_err(|cause| explain(&cause, &self.place).into())
    }

    /// A write needs the file, and a journal beside it.
    fn check_rights(&mut self, _: &str, _: &[String]) -> Result<()> {
        if self.connection.is_readonly(MAIN_DB).map_err(|cause| explain(&cause, &self.place))? {
            let cause = std::io::ErrorKind::PermissionDenied.into();
            return Err(Error::io("write the database", self.place.as_ref(), &cause));
        }
        disk::check_folder(disk::folder_of(self.place.as_ref()))
    }

    /// A dead process holds no lock on a file.
    fn end_others(&mut self, _: &str) -> Result<()> {
        Ok(())
    }

    fn begin(&mut self, _: &str) -> Result<()> {
        Ok(self.execute("BEGIN IMMEDIATE").map(drop)?)
    }

    /// The transaction has the whole file.
    fn set_lock(&mut self, _: u32, _: bool) -> Result<()> {
        Ok(())
    }

    fn load(
        &mut self,
        into: &Loading,
        mut rows: &[u8],
        on_conflict: OnConflict,
    ) -> Result<u64, Refused> {
        let (columns, places) = (into.columns.join(", "), vec!["?"; into.columns.len()].join(", "));
        // A table's own conflict policy could drop rows, or end the transaction.
        let sql = format!(
            "INSERT OR ABORT INTO {} ({columns}) VALUES ({places}){}",
            into.table,
            into.conflict_clause(on_conflict)
        );
        let mut insert = || {
            let (mut statement, mut new) = (self.connection.prepare_cached(&sql)?, 0);
            while !rows.is_empty() {
                for place in 1..=into.columns.len() {
                    statement.raw_bind_parameter(place, unpack(&mut rows))?;
                }
                new += statement.raw_execute()? as u64;
            }
            Ok(new)
        };
        insert().map_err(|cause| explain(&cause, &self.place))
    }
}

#[inline]
fn unpack<'a>(cells: &mut &'a [u8]) -> ValueRef<'a> {
    match Cell::unpack(cells) {
        Some(Cell::Bool(flag)) => ValueRef::Integer(flag.into()),
        Some(Cell::Integer(number)) => ValueRef::Integer(number),
        Some(Cell::Double(number)) => ValueRef::Real(number),
        Some(Cell::Text(text)) => ValueRef::Text(text),
        Some(Cell::Binary(bytes)) => ValueRef::Blob(bytes),
        _ => ValueRef::Null,
    }
}

fn as_text(value: ValueRef) -> String {
    match value {
        ValueRef::Null => String::new(),
        ValueRef::Integer(number) => number.to_string(),
        ValueRef::Real(number) => number.to_string(),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => {
            String::from_utf8_lossy(bytes).into_owned()
        }
    }
}

fn explain(cause: &rusqlite::Error, place: &str) -> Refused {
    sqlite::explain(cause, place, Purpose::Write)
}
