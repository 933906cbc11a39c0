//! A cursor that fetches one reply ahead, and that is killed on the server when it is abandoned.

use std::time::Duration;

use bson::{Document, RawDocumentBuf, doc};
use futures_util::StreamExt;
use mongodb::options::RunCursorCommandOptions;
use mongodb::raw_batch_cursor::RawBatch;
use mongodb::{ClientSession, Database};
use tokio::sync::mpsc::{self, Receiver, Sender};

use super::{Answer, Server, raw};
use crate::error::{Error, Result};
use crate::patience::runtime;
use crate::value::{Doc, OwnedDoc, Value};

/// How long an abandoned operation's server gets to confirm the kill.
const KILL_WAIT: Duration = Duration::from_secs(2);

type Reply = mongodb::error::Result<RawBatch>;

pub struct Cursor<'a> {
    server: &'a Server,
    replies: Receiver<Reply>,
    session: Document,
    /// Whether the server has nothing left of this cursor.
    closed: bool,
    /// Whether its replies show how far the server's committed data has got.
    has_read_concern: bool,
}

impl<'a> Cursor<'a> {
    /// `batch_size` applies from the second reply on. `tailing` is how long a change stream waits.
    pub fn open(
        server: &'a Server,
        database: &str,
        command: OwnedDoc,
        batch_size: Option<u32>,
        tailing: Option<Duration>,
    ) -> Result<Self> {
        let session = server.start_session()?;
        let options = RunCursorCommandOptions::builder()
            .selection_criteria(server.get_read_criteria())
            .batch_size(batch_size)
            .max_time(tailing)
            .build();
        let (sender, replies) = mpsc::channel(1);
        let cursor = Self {
            server,
            replies,
            session: session.id().clone(),
            closed: false,
            has_read_concern: command.doc().get("readConcern").is_some(),
        };
        let database = server.client.database(database);
        runtime()?.spawn(fetch(database, raw(command)?, options, session, sender));
        Ok(cursor)
    }

    pub fn is_closed(&self) -> bool {
        self.closed
    }

    pub fn next_reply(&mut self) -> Answer<Option<RawBatch>> {
        if self.closed {
            return Ok(Ok(None));
        }
        let reply = self.server.patience.wait(&self.server.address, self.replies.recv())?;
        // Only the server says that a cursor has ended. Silence from the driver is a failure.
        let reply =
            reply.ok_or_else(|| Error::failed("the cursor ended before the server closed it"))?;
        self.closed = reply.as_ref().map_or(true, is_last);
        if let (Ok(reply), true) = (&reply, self.has_read_concern) {
            self.server.observe_reply(Doc::new(reply.as_raw_document().as_bytes()));
        }
        self.server.answer(reply.map(Some))
    }
}

impl Drop for Cursor<'_> {
    fn drop(&mut self) {
        let (false, Ok(runtime)) = (self.closed, runtime()) else { return };
        let admin = self.server.client.database("admin");
        let kill = doc! { "killSessions": [self.session.clone()] };
        let preference = self.server.get_read_criteria();
        let killing = runtime.spawn(async move {
            match preference {
                Some(preference) => admin.run_command(kill).selection_criteria(preference).await,
                None => admin.run_command(kill).await,
            }
        });
        // If this fails, the server ends the cursor itself when it notices that we have gone.
        let _ = runtime.block_on(async { tokio::time::timeout(KILL_WAIT, killing).await });
    }
}

/// Asks for a reply only when there is room for it, so that at most two are in memory.
async fn fetch(
    database: Database,
    command: RawDocumentBuf,
    options: RunCursorCommandOptions,
    mut session: ClientSession,
    replies: Sender<Reply>,
) {
    let opening = database.run_raw_cursor_command(command).with_options(options);
    let mut cursor = match opening.session(&mut session).batch().await {
        Ok(cursor) => cursor,
        Err(cause) => return drop(replies.send(Err(cause)).await),
    };
    let mut stream = cursor.stream(&mut session);
    while let Ok(room) = replies.reserve().await {
        let Some(reply) = stream.next().await else { return };
        let failed = reply.is_err();
        room.send(reply);
        if failed {
            return;
        }
    }
}

pub fn cursor_field<'a>(reply: &'a RawBatch, name: &str) -> Option<Value<'a>> {
    Doc::new(reply.as_raw_document().as_bytes()).get("cursor")?.as_document()?.get(name)
}

fn is_last(reply: &RawBatch) -> bool {
    cursor_field(reply, "id").and_then(Value::as_whole_number) == Some(0)
}

pub fn documents(reply: &RawBatch) -> impl Iterator<Item = Doc<'_>> {
    let batch = cursor_field(reply, "firstBatch").or_else(|| cursor_field(reply, "nextBatch"));
    batch.and_then(Value::as_array).unwrap_or(Doc::EMPTY).values().filter_map(Value::as_document)
}
