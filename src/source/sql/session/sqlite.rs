//! Reads SQLite, where each value has its own type.

use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags};

use super::{Cell, Column, EachRow, Interrupt, Reading, Row, Session, Statement};
use crate::error::{Error, Result, suggest_file};
use crate::job::SqlSourceSpec;
use crate::patience::Patience;
use crate::sql::{Purpose, sqlite};
use crate::value::Typed;

pub struct SqliteSession {
    connection: Connection,
    place: String,
}

impl SqliteSession {
    pub fn open(spec: &SqlSourceSpec, patience: &Patience) -> Result<Self> {
        let path = sqlite::path(&spec.connection);
        if !path.is_file() {
            return Err(Error::bad_job("the SQLite file does not exist")
                .at(path.display())
                .fix(suggest_file(&path)));
        }
        let place = path.display().to_string();
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(&path, flags).map_err(failed(&place))?;
        connection.busy_timeout(sqlite::busy_timeout(patience)).map_err(failed(&place))?;
        Ok(Self { connection, place })
    }
}

impl Session for SqliteSession {
    fn place(&self) -> &str {
        &self.place
    }

    fn columns(&mut self, sql: &str, _: &Patience) -> Result<Vec<Column>> {
        let prepared = self.connection.prepare(sql).map_err(failed(&self.place))?;
        if prepared.parameter_count() > 0 {
            return Err(Error::bad_job("the query has a parameter")
                .at(&self.place)
                .fix("write its value in `sql`; the job adds its own position"));
        }
        let column = |name: &str| Column {
            name: name.to_owned(),
            reading: Reading::Stored,
            is_nullable: true,
        };
        Ok(prepared.column_names().map(column).collect())
    }

    fn read(&mut self, statement: &Statement, _: &Patience, each: EachRow) -> Result<()> {
        let failed = failed(&self.place);
        let mut prepared = self.connection.prepare(&statement.sql).map_err(failed)?;
        for (number, parameter) in (1usize..).zip(&statement.parameters) {
            let value = match parameter.value().typed() {
                Typed::Double(number) => ValueRef::Real(number),
                Typed::String(text) => ValueRef::Text(text),
                _ => ValueRef::Null,
            };
            prepared.raw_bind_parameter(number, value).map_err(failed)?;
        }
        let mut rows = prepared.raw_query();
        while let Some(row) = rows.next().map_err(failed)? {
            each(row)?;
        }
        Ok(())
    }

    fn interrupt(&self) -> Option<Interrupt> {
        Some(self.connection.get_interrupt_handle())
    }
}

impl Row for rusqlite::Row<'_> {
    fn cell<'a>(&'a self, index: usize, _: &'a mut Vec<u8>) -> Cell<'a> {
        match self.get_ref(index) {
            Ok(ValueRef::Integer(number)) => Cell::Integer(number),
            Ok(ValueRef::Real(number)) => Cell::Real(number),
            Ok(ValueRef::Text(text)) => Cell::Text(text),
            Ok(ValueRef::Blob(bytes)) => Cell::Bytes(bytes),
            Ok(ValueRef::Null) | Err(_) => Cell::Null,
        }
    }
}

fn failed(place: &str) -> impl Fn(rusqlite::Error) -> Error + Copy {
    move |cause| sqlite::explain(&cause, place, Purpose::Read).into()
}
