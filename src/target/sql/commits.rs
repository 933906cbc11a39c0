//! The job's row in `_exporter_commits`, which says whether a commit happened.
//!
//! Every transaction first writes its id there, under the fence that its run raised. So whoever
//! raises the fence again waits for that transaction's outcome, and no older run can commit later.

use super::database::Database;
use crate::error::Result;
use crate::target::taken_over;

pub const TABLE: &str = "_exporter_commits";
const COLUMNS: &str = "owner VARCHAR(32) PRIMARY KEY, job VARCHAR(255) NOT NULL, fence BIGINT NOT NULL, \
    commit_id VARCHAR(64), committed_at VARCHAR(32)";

pub struct Fence {
    owner: String,
    number: String,
}

impl Fence {
    /// Shuts out every earlier run of the job.
    pub fn raise(database: &mut Database, job: &str, owner: &str) -> Result<Self> {
        database.ensure(TABLE, COLUMNS)?;
        let (table, [job, key]) =
            (database.qualified(TABLE), [job, owner].map(|text| database.dialect.literal(text)));
        if !raise_existing(database, owner)? {
            database.execute(&format!(
                "INSERT INTO {table} (owner, job, fence) VALUES ({key}, {job}, 1)"
            ))?;
        }
        let number = database.value(&format!("SELECT fence FROM {table} WHERE owner = {key}"))?;
        Ok(Self { owner: owner.to_owned(), number: number.unwrap_or_default() })
    }

    /// Starts a transaction, and returns its commit's id.
    pub fn begin(&self, database: &mut Database) -> Result<String> {
        let id = uuid::Uuid::new_v4().simple().to_string();
        let now = chrono::Utc::now().to_rfc3339_opts(chrono::SecondsFormat::Secs, true);
        database.session.begin(&self.owner)?;
        let (table, owner, fence) =
            (database.qualified(TABLE), database.dialect.literal(&self.owner), &self.number);
        let claim = format!(
            "UPDATE {table} SET commit_id = '{id}', committed_at = '{now}' WHERE owner = {owner} AND fence = {fence}"
        );
        match database.execute(&claim)? {
            1 => Ok(id),
            _ => Err(taken_over(database.session.place())),
        }
    }
}

/// The id of the job's last commit, once no other can happen. `None` if the job is unknown here.
pub fn last_commit(database: &mut Database, owner: &str) -> Result<Option<String>> {
    if database.describe(TABLE)?.is_none() || !raise_existing(database, owner)? {
        return Ok(None);
    }
    let (table, owner) = (database.qualified(TABLE), database.dialect.literal(owner));
    database.value(&format!("SELECT commit_id FROM {table} WHERE owner = {owner}"))
}

fn raise_existing(database: &mut Database, owner: &str) -> Result<bool> {
    database.session.end_others(owner)?;
    let (table, owner) = (database.qualified(TABLE), database.dialect.literal(owner));
    Ok(database.execute(&format!("UPDATE {table} SET fence = fence + 1 WHERE owner = {owner}"))?
        == 1)
}
