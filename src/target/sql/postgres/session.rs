//! A connection to PostgreSQL.

use std::collections::{HashMap, HashSet};

use bytes::Bytes;
use futures_util::SinkExt;
use futures_util::future::try_join;
use tokio_postgres::{SimpleQueryMessage, Statement};
use twox_hash::XxHash3_64;

use super::Postgres;
use crate::error::Result;
use crate::job::Connection;
use crate::patience::Patience;
use crate::sql::postgres::Link;
use crate::sql::{Purpose, Refused};
use crate::target::sql::dialect::{Dialect, Loading, OnConflict, Session};

/// The server starts on one message while the next is sent.
const COPY_BYTES: usize = 256 << 10;

pub struct PostgresSession {
    link: Link,
    patience: Patience,
    /// The staging tables that this transaction is known to have.
    stages: HashSet<u64>,
    /// By table, whether `COPY` may write it.
    takes_copy: HashMap<String, bool>,
    /// Statements that go with the next.
    waiting: String,
    /// For this transaction only, since a pooler may give the next another session.
    prepared: HashMap<String, Statement>,
}

impl PostgresSession {
    pub fn connect(connection: &Connection, patience: &Patience) -> Result<Self> {
        let link = Link::connect(connection, patience, Purpose::Write)?;
        Ok(Self {
            link,
            patience: patience.clone(),
            stages: HashSet::new(),
            takes_copy: HashMap::new(),
            waiting: String::new(),
            prepared: HashMap::new(),
        })
    }

    fn wait<T>(
        &self,
        reply: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Result<T, Refused> {
        self.link.wait(&self.patience, reply)
    }

    fn send(&mut self, sql: &str) -> Result<Vec<SimpleQueryMessage>, Refused> {
        let sql = std::mem::take(&mut self.waiting) + sql;
        self.wait(self.link.client.simple_query(&sql))
    }

    /// A view does not, nor a table whose row-level security applies to this user.
    fn takes_copy(&mut self, table: &str) -> Result<bool> {
        if !self.takes_copy.contains_key(table) {
            let sql = format!(
                "SELECT 1 FROM pg_class WHERE oid = to_regclass({}) AND (relkind = 'v' OR row_security_active(oid))",
                Postgres.literal(table)
            );
            let takes_copy = self.query(&sql)?.is_empty();
            self.takes_copy.insert(table.to_owned(), takes_copy);
        }
        Ok(self.takes_copy[table])
    }

    /// An empty table with the query's columns.
    fn stage_like(&mut self, query: &str) -> Result<String, Refused> {
        let hash = XxHash3_64::oneshot(query.as_bytes());
        let stage = format!("pg_temp._exporter_stage_{hash:x}");
        if self.stages.insert(hash) {
            self.execute(&format!(
                "CREATE TEMP TABLE IF NOT EXISTS {stage} ON COMMIT DROP AS {query} WITH NO DATA"
            ))?;
        }
        Ok(stage)
    }

    fn copy(&mut self, table: &str, columns: &str, rows: &[u8]) -> Result<u64, Refused> {
        let sql = format!("COPY {table} ({columns}) FROM STDIN");
        let statement = match self.prepared.get(&sql) {
            Some(statement) => statement.clone(),
            None => self.wait(self.link.client.prepare(&sql))?,
        };
        self.prepared.insert(sql, statement.clone());
        let (before, client) = (std::mem::take(&mut self.waiting), &self.link.client);
        self.wait(async {
            // The two are sent in this order, without a wait between them.
            let ((), sink) =
                try_join(client.batch_execute(&before), client.copy_in(&statement)).await?;
            let mut sink = std::pin::pin!(sink);
            for piece in rows.chunks(COPY_BYTES) {
                sink.feed(Bytes::copy_from_slice(piece)).await?;
            }
            sink.finish().await
        })
    }
}

impl Session for PostgresSession {
    fn place(&self) -> &str {
        &self.link.place
    }

    fn execute(&mut self, sql: &str) -> Result<u64, Refused> {
        if sql.starts_with("ROLLBACK") {
            self.stages.clear();
        }
        if sql == "COMMIT" {
            self.prepared.clear();
        }
        let messages = self.send(sql)?;
        Ok(messages
            .iter()
            .rev()
            .find_map(|message| match message {
                SimpleQueryMessage::CommandComplete(rows) => Some(*rows),
                _ => None,
            })
            .unwrap_or(0))
    }

    fn execute_with_next(&mut self, sql: &str) -> Result<()> {
        self.waiting += &format!("{sql}; ");
        Ok(())
    }

    fn query(&mut self, sql: &str) -> Result<Vec<Vec<String>>> {
        Ok(self.query_each(&[sql])?.concat())
    }

    fn query_each(&mut self, queries: &[&str]) -> Result<Vec<Vec<Vec<String>>>> {
        let (mut answers, mut rows) = (Vec::new(), Vec::new());
        for message in self.send(&queries.join("; "))? {
            match message {
                SimpleQueryMessage::Row(row) => rows.push(
                    (0..row.len()).map(|column| row.get(column).unwrap_or("").to_owned()).collect(),
                ),
                SimpleQueryMessage::CommandComplete(_) => answers.push(std::mem::take(&mut rows)),
                _ => {}
            }
        }
        // Statements that were waiting have answered first.
        Ok(answers.split_off(answers.len().saturating_sub(queries.len())))
    }

    fn check_rights(&mut self, table: &str, creation: &[String]) -> Result<()> {
        let sql = match creation {
            [] => format!("EXPLAIN INSERT INTO {table} DEFAULT VALUES"),
            _ => format!("BEGIN; {}; ROLLBACK", creation.join("; ")),
        };
        self.query(&sql).map(drop)
    }

    fn end_others(&mut self, owner: &str) -> Result<()> {
        let key = lock_key(owner);
        let sql = format!(
            "SELECT pg_terminate_backend(pid) FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 1 \
             AND (classid::bigint << 32 | objid::bigint) = {key} AND pid <> pg_backend_pid()"
        );
        self.query(&sql).map(drop)
    }

    /// A deferred constraint would fail the whole commit, and a lazy commit could be lost.
    fn begin(&mut self, owner: &str) -> Result<()> {
        self.stages.clear();
        let sql = format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED; SET CONSTRAINTS ALL IMMEDIATE; \
             SELECT pg_advisory_xact_lock({}); \
             SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'",
            lock_key(owner)
        );
        self.execute_with_next(&sql)
    }

    fn set_lock(&mut self, number: u32, is_held: bool) -> Result<()> {
        if is_held {
            let key = lock_key(&format!("exporter {number}"));
            self.execute_with_next(&format!("SELECT pg_advisory_xact_lock({key})"))?;
        }
        Ok(())
    }

    fn load(
        &mut self,
        into: &Loading,
        rows: &[u8],
        on_conflict: OnConflict,
    ) -> Result<u64, Refused> {
        let (table, columns) = (&into.table, into.columns.join(", "));
        if on_conflict == OnConflict::Fail && self.takes_copy(table)? {
            return self.copy(table, &columns, rows);
        }
        // `COPY` cannot update, so rows that may conflict go through a staging table too.
        let stage = self.stage_like(&format!("SELECT {columns} FROM {table}"))?;
        self.copy(&stage, &columns, rows)?;
        let clause = into.conflict_clause(on_conflict);
        let new = self.execute(&format!(
            "INSERT INTO {table} ({columns}) OVERRIDING SYSTEM VALUE SELECT * FROM {stage}{clause}"
        ))?;
        self.execute(&format!("TRUNCATE {stage}")).map(|_| new)
    }
}

fn lock_key(owner: &str) -> String {
    format!("('x' || substr(md5({}), 1, 15))::bit(60)::bigint", Postgres.literal(owner))
}
