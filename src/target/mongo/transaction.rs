//! Exactly once for writes that cannot be replayed: they share a transaction with the commit's id.
//!
//! Every transaction first writes its id to the job's document in `_exporter_commits`, under the
//! fence that its run raised. Once the fence is raised again, that document says what happened.

use super::command::{Reply, command};
use super::link::Link;
use crate::error::{ErrorKind, Result};
use crate::job::Verb;
use crate::mongo::Session;
use crate::target::taken_over;
use crate::value::{OwnedDoc, OwnedValue, Value};

const COMMITS: &str = "_exporter_commits";

pub struct Transaction {
    session: Session,
    /// Matches the job's document while no later run has taken over.
    fence: OwnedDoc,
    /// The open transaction's commit id.
    pub open: Option<String>,
    /// Its commands so far, to send again if a later one aborts it.
    sent: Vec<OwnedDoc>,
    /// How many of those belong to finished batches.
    settled: usize,
}

impl Transaction {
    /// Shuts out every earlier run of the job.
    pub fn take_over(link: &Link, job: &str, owner: &str) -> Result<Self> {
        let session = Session::start(&link.database.server)?;
        let fields = OwnedDoc::of("job", job).with("session", session.id.clone());
        let raised = raise_fence(link, owner, Some(fields))?.unwrap_or_default();
        let fence = OwnedDoc::of("_id", owner)
            .with("fence", raised.doc().get("fence").unwrap_or(Value::NULL));
        Ok(Self { session, fence, open: None, sent: Vec::new(), settled: 0 })
    }

    pub fn write(&mut self, link: &Link, command: OwnedDoc) -> Result<Reply> {
        if self.open.is_none() {
            (self.sent, self.settled) = (Vec::new(), 0);
            self.open = Some(uuid::Uuid::new_v4().simple().to_string());
            self.start(link)?;
        }
        self.sent.push(command.clone());
        self.run(link, command)
    }

    pub fn end_batch(&mut self) {
        self.settled = self.sent.len();
    }

    /// Starts the transaction again, as it was before the current batch.
    pub fn restart_batch(&mut self, link: &Link) -> Result<()> {
        self.sent.truncate(self.settled);
        self.start(link)?;
        for command in &self.sent {
            if let Some(error) = self.run(link, command.clone())?.errors().next() {
                // Another client has changed the collection meanwhile. The run starts this commit over.
                return Err(link
                    .refused("repeat a write", &error.message)
                    .with_kind(ErrorKind::Passing));
            }
        }
        Ok(())
    }

    pub fn commit(&self) -> Result<()> {
        self.session.commit()
    }

    fn start(&self, link: &Link) -> Result<()> {
        self.session.begin()?;
        let id = self.open.as_deref().unwrap_or_default();
        let update = OwnedDoc::of("$set", OwnedDoc::of("commit_id", id))
            .with("$currentDate", OwnedDoc::of("committed_at", true));
        let claim = OwnedDoc::of("q", self.fence.clone()).with("u", update);
        match self
            .run(link, command(Verb::Update, COMMITS, [claim.doc()].into_iter(), true))?
            .count("n")
        {
            1 => Ok(()),
            _ => Err(taken_over(link.place())),
        }
    }

    fn run(&self, link: &Link, command: OwnedDoc) -> Result<Reply> {
        link.reply(self.session.run(&link.database.name, command))
    }
}

/// The id of the job's last commit, once no other can happen. `None` if the job is unknown here.
pub fn last_commit(link: &Link, owner: &str) -> Result<Option<String>> {
    let id = |row: OwnedDoc| {
        row.doc().get("commit_id").and_then(Value::as_str).unwrap_or_default().to_owned()
    };
    Ok(raise_fence(link, owner, None)?.map(id))
}

/// Ends the last run's transaction, which may hold locks, and returns the job's document.
/// With `fields`, it is created if need be.
fn raise_fence(link: &Link, owner: &str, fields: Option<OwnedDoc>) -> Result<Option<OwnedDoc>> {
    let (server, database, key) =
        (&link.database.server, &link.database.name, OwnedDoc::of("_id", owner));
    let find = OwnedDoc::of("find", COMMITS).with("filter", key.clone()).with("singleBatch", true);
    let found = link.reply(server.on_primary(database, find))?;
    if let Some(session) = found.0.doc().find("cursor.firstBatch.0.session") {
        // If this is refused, the update below waits until the server times the transaction out.
        let _ = server
            .on_primary("admin", OwnedDoc::of("killSessions", OwnedValue::array([session])))?;
    }
    let raise = OwnedDoc::of("findAndModify", COMMITS)
        .with("query", key)
        .with("upsert", fields.is_some())
        .with(
            "update",
            OwnedDoc::of("$inc", OwnedDoc::of("fence", 1_i64)).with_optional("$set", fields),
        )
        .with("new", true);
    Ok(link
        .reply(server.write(database, raise))?
        .0
        .doc()
        .get("value")
        .and_then(Value::as_document)
        .map(OwnedDoc::from))
}
