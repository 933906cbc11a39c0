//! Talks to a MongoDB deployment: connecting, commands and cursors, with timeouts and clear errors.

mod browse;
mod connect;
mod consistency;
mod cursor;
mod fault;
mod filter;
mod namespace;
mod pool;
mod session;

use std::sync::Arc;

use bson::RawDocumentBuf;
use mongodb::options::SelectionCriteria;
use mongodb::{Client, ClientSession};

pub use consistency::to_cluster_time;
pub use cursor::{Cursor, cursor_field, documents};
pub use fault::is_passing;
pub use filter::{all_of, any_of, compare_in_document, find_safe_bounds, one_of};
pub use namespace::Database;
pub use pool::server_in_use;
pub use session::Session;

use crate::error::{Error, Result};
use crate::patience::Patience;
use crate::value::{Doc, OwnedDoc};

#[derive(Clone)]
pub struct Server {
    client: Client,
    /// The hosts, for messages. Never holds credentials.
    pub address: String,
    pub patience: Patience,
    /// What it said of itself when it was reached.
    hello: Arc<OwnedDoc>,
    /// Whether waiting for replies would take much of a run, unless more are in flight.
    pub is_far: bool,
    /// Whether the URI allows just one member.
    is_direct: bool,
    /// Whether errors leave out text that may quote a document.
    pub hides_values: bool,
    consistency: Arc<consistency::ReadConsistency>,
}

/// What the server said, or why it refused. Failures that are no answer are the outer error.
pub type Answer<T> = Result<Result<T, Refusal>>;

/// A command that the server understood and turned down.
pub struct Refusal {
    pub code: i32,
    pub error: Error,
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        refusal.error
    }
}

impl Server {
    /// Runs a command that is safe to repeat, retrying passing faults.
    pub fn ask(&self, database: &str, command: OwnedDoc) -> Answer<OwnedDoc> {
        self.patience.retry(|| self.ask_once(database, command.clone()))
    }

    fn ask_once(&self, database: &str, command: OwnedDoc) -> Answer<OwnedDoc> {
        self.command(database, command, self.get_read_criteria())
    }

    /// With no `preference`, on the primary.
    fn command(
        &self,
        database: &str,
        command: OwnedDoc,
        preference: Option<SelectionCriteria>,
    ) -> Answer<OwnedDoc> {
        let (database, command) = (self.client.database(database), raw(command)?);
        let reply = self.patience.wait_detached(&self.address, async move {
            let mut command = database.run_raw_command(command);
            if let Some(preference) = preference {
                command = command.selection_criteria(preference);
            }
            command.as_raw().await
        })?;
        self.answer(reply.map(|reply| Doc::new(reply.as_bytes()).into()))
    }

    /// All the documents of a cursor command with a short result, retrying passing faults.
    pub fn list(&self, database: &str, command: OwnedDoc) -> Answer<Vec<OwnedDoc>> {
        self.patience.retry(|| {
            let mut cursor = Cursor::open(self, database, command.clone(), None, None)?;
            let mut all = Vec::new();
            loop {
                match cursor.next_reply()? {
                    Ok(Some(reply)) => all.extend(documents(&reply).map(OwnedDoc::from)),
                    Ok(None) => return Ok(Ok(all)),
                    Err(refusal) => return Ok(Err(refusal)),
                }
            }
        })
    }

    fn start_session(&self) -> Result<ClientSession> {
        let client = self.client.clone();
        Ok(self.answer(
            self.patience
                .wait_detached(&self.address, async move { client.start_session().await })?,
        )??)
    }

    fn answer<T>(&self, reply: mongodb::error::Result<T>) -> Answer<T> {
        let cause = match reply {
            Ok(value) => return Ok(Ok(value)),
            Err(cause) => cause,
        };
        let explain =
            if self.hides_values { fault::explain_without_values } else { fault::explain };
        let error = explain(&cause).at(&self.address);
        if error.is_passing() {
            self.consistency.unpin_member();
        }
        match fault::code(&cause) {
            Some(code) if !error.is_passing() => Ok(Err(Refusal { code, error })),
            _ => Err(error),
        }
    }
}

fn raw(command: OwnedDoc) -> Result<RawDocumentBuf> {
    RawDocumentBuf::from_bytes(command.into_bytes())
        .map_err(|cause| Error::failed(format!("cannot build a command: {cause}")))
}
