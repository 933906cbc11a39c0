//! A connection to MySQL.

use mysql_async::prelude::Queryable;
use mysql_async::{Row, Value};

use super::MySql;
use crate::error::{Error, Result};
use crate::job::SqlSpec;
use crate::patience::Patience;
use crate::sql::mysql::{FAIL, Link};
use crate::sql::{Purpose, Refused};
use crate::target::sql::dialect::{Dialect, Loading, OnConflict, Session};

const UNKNOWN_THREAD: u16 = 1094;
/// The job's own `timeout` ends the wait.
const LOCK_WAIT_SECONDS: u32 = 365 * 86_400;

pub struct MySqlSession {
    link: Link,
    patience: Patience,
    max_statement: usize,
}

impl MySqlSession {
    pub fn connect(spec: &SqlSpec, patience: &Patience) -> Result<Self> {
        let link =
            Link::connect(&spec.connection, spec.schema.as_deref(), patience, Purpose::Write)?;
        let mut session = Self { link, patience: patience.clone(), max_statement: usize::MAX };
        let max_packet = session.query("SELECT @@max_allowed_packet")?.concat().concat();
        session.max_statement =
            max_packet.parse::<usize>().map_or(usize::MAX, |max| max.saturating_sub(1024));
        Ok(session)
    }

    /// Returns the rows, and how many were changed.
    fn send(&mut self, sql: Vec<u8>) -> Result<(Vec<Row>, u64), Refused> {
        if sql.len() > self.max_statement {
            return Err(Refused::Row(
                "it is larger than the server's max_allowed_packet".to_owned(),
            ));
        }
        self.link.wait(&self.patience, async |connection| {
            Ok((connection.query(sql).await?, connection.affected_rows()))
        })
    }
}

impl Session for MySqlSession {
    fn place(&self) -> &str {
        &self.link.place
    }

    fn execute(&mut self, sql: &str) -> Result<u64, Refused> {
        Ok(self.send(sql.into())?.1)
    }

    fn query(&mut self, sql: &str) -> Result<Vec<Vec<String>>> {
        let text = |value: Option<Value>| match value {
            Some(Value::Bytes(bytes)) => String::from_utf8_lossy(&bytes).into_owned(),
            _ => String::new(),
        };
        Ok(self
            .send(sql.into())?
            .0
            .into_iter()
            .map(|row| row.unwrap_raw().into_iter().map(text).collect())
            .collect())
    }

    /// The server checks privileges as it prepares a statement about a table.
    fn check_rights(&mut self, table: &str, creation: &[String]) -> Result<()> {
        let sql = creation.last().cloned().unwrap_or(format!("INSERT INTO {table} () VALUES ()"));
        self.query(&format!("PREPARE never_run FROM {}", MySql.literal(&sql))).map(drop)
    }

    /// Whoever holds the job's named lock is a dead run. This session then takes it.
    fn end_others(&mut self, owner: &str) -> Result<()> {
        let lock = MySql.literal(&format!("exporter {owner}"));
        let holder = self
            .query(&format!("SELECT NULLIF(IS_USED_LOCK({lock}), CONNECTION_ID())"))?
            .concat()
            .concat();
        if let Ok(holder) = holder.parse::<u64>() {
            match self.execute(&format!("KILL {holder}")).map_err(Error::from) {
                Err(error) if !error.what.contains(&format!("({UNKNOWN_THREAD})")) => {
                    return Err(error);
                }
                _ => {}
            }
        }
        self.query(&format!("SELECT GET_LOCK({lock}, {LOCK_WAIT_SECONDS})")).map(drop)
    }

    fn begin(&mut self, _: &str) -> Result<()> {
        Ok(self.execute("BEGIN").map(drop)?)
    }

    /// This kind of lock outlasts the commit that each change to a table makes.
    fn set_lock(&mut self, number: u32, is_held: bool) -> Result<()> {
        let call = match is_held {
            true => format!("GET_LOCK('exporter table {number}', {LOCK_WAIT_SECONDS})"),
            false => format!("RELEASE_LOCK('exporter table {number}')"),
        };
        self.query(&format!("SELECT {call}")).map(drop)
    }

    fn load(
        &mut self,
        into: &Loading,
        rows: &[u8],
        on_conflict: OnConflict,
    ) -> Result<u64, Refused> {
        // Any unique key triggers the update. A row that differs in ours, if only in letter case,
        // is made to fail instead.
        let same_key = into.key.iter().map(|key| match into.is_ours {
            true => format!("{key} = {key}"),
            false => format!(
                "{key} = IF(CAST({key} AS BINARY) <=> CAST(VALUES({key}) AS BINARY), {key}, {FAIL})"
            ),
        });
        let others = into
            .columns
            .iter()
            .filter(|column| on_conflict == OnConflict::Update && !into.key.contains(column));
        let updates: Vec<String> =
            same_key.chain(others.map(|column| format!("{column} = VALUES({column})"))).collect();
        let mut sql = format!("INSERT INTO {} ({}) VALUES ", into.table, into.columns.join(", "))
            .into_bytes();
        sql.extend_from_slice(rows.strip_suffix(b",").unwrap_or(rows));
        if on_conflict != OnConflict::Fail {
            sql.extend_from_slice(
                format!(" ON DUPLICATE KEY UPDATE {}", updates.join(", ")).as_bytes(),
            );
        }
        Ok(self.send(sql)?.1)
    }
}
