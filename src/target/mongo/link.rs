//! The connection to the target's database.

use super::command::{KEEP_EMPTY_TIMESTAMPS, Reply};
use crate::error::{Error, ErrorKind, Result};
use crate::job::MongoTargetSpec;
use crate::mongo::{self, Answer, Database, Server};
use crate::patience::Patience;
use crate::value::OwnedDoc;

const NAMESPACE_EXISTS: i32 = 48;

#[derive(Clone)]
pub struct Link {
    pub database: Database,
}

impl Link {
    pub fn connect(spec: &MongoTargetSpec, patience: &Patience) -> Result<Self> {
        Ok(Self {
            database: Database {
                server: Server::connect_to_primary(&spec.connection, patience)?,
                name: spec.database.clone(),
            },
        })
    }

    pub fn place(&self) -> String {
        format!("mongodb://{}/{}", self.database.server.address, self.database.name)
    }

    /// Runs statements that may be sent again, retrying passing faults.
    pub fn write(&self, command: &OwnedDoc) -> Result<Reply> {
        let server = &self.database.server;
        server.patience.retry(|| self.reply(server.write(&self.database.name, command.clone())))
    }

    /// A statement that met an election or a shutdown is no fault of its record.
    pub fn reply(&self, answer: Answer<OwnedDoc>) -> Result<Reply> {
        let reply = Reply(answer?.map_err(|refusal| self.as_write_error(refusal.error))?);
        if let Some(error) = reply.errors().find(|error| mongo::is_passing(error.code)) {
            return Err(self.refused("write", &error.message).with_kind(ErrorKind::Passing));
        }
        Ok(reply)
    }

    /// Runs a command that changes a collection. `harmless` codes mean that it is done already.
    pub fn administer(&self, database: &str, command: &OwnedDoc, harmless: &[i32]) -> Result<()> {
        let server = &self.database.server;
        match server.patience.retry(|| server.write(database, command.clone()))? {
            Err(refusal) if !harmless.contains(&refusal.code) => {
                Err(self.as_write_error(refusal.error))
            }
            _ => Ok(()),
        }
    }

    /// A collection that exists keeps its own options.
    pub fn create(&self, collection: &str, options: &OwnedDoc) -> Result<()> {
        if self.database.entry(collection)?.is_some() {
            return Ok(());
        }
        let command = OwnedDoc::of("create", collection);
        let command = options
            .doc()
            .fields()
            .fold(command, |command, (name, value)| command.with(name, value));
        self.administer(&self.database.name, &command, &[NAMESPACE_EXISTS])
    }

    pub fn refused(&self, action: &str, reason: &str) -> Error {
        self.as_write_error(Error::failed(format!("MongoDB would not {action}: {reason}")))
    }

    fn as_write_error(&self, error: Error) -> Error {
        if error.what.contains(KEEP_EMPTY_TIMESTAMPS) {
            return Error::failed(
                "a record has a Timestamp(0, 0), which this server would replace with the time",
            )
            .at(self.place())
            .fix("upgrade the server, or drop that field with a transform");
        }
        error
            .at(self.place())
            .fix("check the target's collection, and that its user has the `readWrite` role")
    }
}
