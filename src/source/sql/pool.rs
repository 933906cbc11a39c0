//! Runs each request on a thread and a session of its own, so that several can be open at once, and
//! any wait can end. A request that is given up takes its session with it.

use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::sync::mpsc;

use super::cell::{self, Reading};
use super::session::{self, Column, Interrupt, Session, Statement};
use crate::error::{Error, ErrorKind, Result};
use crate::identity::MASKED;
use crate::job::SqlSourceSpec;
use crate::patience::{Patience, Stop};
use crate::value::Value;

pub struct Pool<'a> {
    /// The server and database, for messages. Never holds credentials.
    pub place: String,
    pub patience: &'a Patience,
    spec: &'a SqlSourceSpec,
    /// Whether errors leave out what the database quotes.
    hides_values: bool,
    idle: Mutex<Vec<Box<dyn Session>>>,
}

enum Reply<T> {
    Item(T),
    Last(Option<T>, Box<dyn Session>),
    Failed(Error),
}

impl<'a> Pool<'a> {
    pub fn connect(
        spec: &'a SqlSourceSpec,
        patience: &'a Patience,
        hides_values: bool,
    ) -> Result<Self> {
        let first = session::connect(spec, patience)?;
        Ok(Self {
            place: first.place().to_owned(),
            patience,
            spec,
            hides_values,
            idle: Mutex::new(vec![first]),
        })
    }

    /// The items that `work` sends, and then the one that it returns. It runs one item ahead.
    pub fn start<T, Work>(&self, patience: &Patience, work: Work) -> Result<Replies<'_, T>>
    where
        T: Send + 'static,
        Work: FnOnce(&mut dyn Session, &Patience, &dyn Fn(T) -> Result<()>) -> Result<Option<T>>,
        Work: Send + 'static,
    {
        let idle = self.idle().pop();
        let mut session = idle.map_or_else(|| session::connect(self.spec, self.patience), Ok)?;
        let (sender, receiver) = mpsc::channel(1);
        let own = Patience { stop: Stop::default(), ..self.patience.clone() };
        let running = Running { receiver, stop: own.stop.clone(), interrupt: session.interrupt() };
        let run = move || {
            let send = |item| {
                sender.blocking_send(Reply::Item(item)).map_err(|_| Error::failed("given up"))
            };
            let reply = match work(&mut *session, &own, &send) {
                Ok(last) => Reply::Last(last, session),
                Err(error) => {
                    session.abandon();
                    Reply::Failed(error)
                }
            };
            let _ = sender.blocking_send(reply);
        };
        std::thread::Builder::new()
            .spawn(run)
            .map_err(|cause| Error::failed(format!("cannot start threads: {cause}")))?;
        Ok(Replies { pool: self, patience: patience.clone(), running: Some(running) })
    }

    pub fn ask<T: Send + 'static>(
        &self,
        patience: &Patience,
        work: impl FnOnce(&mut dyn Session, &Patience) -> Result<Option<T>> + Send + 'static,
    ) -> Result<Option<T>> {
        self.start(patience, |session, patience, _| work(session, patience))?.next().transpose()
    }

    /// The columns that `sql` would give. It retries passing faults.
    pub fn columns(&self, sql: &str) -> Result<Vec<Column>> {
        let columns = self.patience.retry(|| {
            let sql = sql.to_owned();
            self.ask(self.patience, move |session, patience| {
                session.columns(&sql, patience).map(Some)
            })
        });
        Ok(columns?.unwrap_or_default())
    }

    /// The first column of each row, as text. Null is the empty string.
    pub fn texts(&self, statement: Statement, patience: &Patience) -> Result<Vec<String>> {
        let texts = self.ask(patience, move |session, patience| {
            let mut texts = Vec::new();
            session.read(&statement, patience, &mut |row| {
                let (mut bytes, mut scratch) = (Vec::new(), Vec::new());
                let kind = cell::write(&mut bytes, row.cell(0, &mut scratch), &Reading::Text);
                texts.push(Value { kind, bytes: &bytes }.as_str().unwrap_or_default().to_owned());
                Ok(())
            })?;
            Ok(Some(texts))
        });
        Ok(texts?.unwrap_or_default())
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Box<dyn Session>>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct Replies<'a, T> {
    pool: &'a Pool<'a>,
    patience: Patience,
    running: Option<Running<T>>,
}

impl<T> Iterator for Replies<'_, T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Self::Item> {
        let reply = self.patience.wait(&self.pool.place, self.running.as_mut()?.receiver.recv());
        if let Ok(Some(Reply::Item(item))) = reply {
            return Some(Ok(item));
        }
        // Before the session can be used again, or this would interrupt its next request.
        self.running = None;
        match reply {
            Ok(Some(Reply::Last(last, session))) => {
                self.pool.idle().push(session);
                last.map(Ok)
            }
            Ok(Some(Reply::Failed(error))) | Err(error) => {
                // Whatever broke this session has probably broken those too.
                self.pool.idle().clear();
                Some(Err(if self.pool.hides_values { redact_quoted_text(error) } else { error }))
            }
            Ok(_) => Some(Err(Error::failed("the driver failed").at(&self.pool.place))),
        }
    }
}

/// A database quotes the value that made a statement fail, as in a failed cast.
fn redact_quoted_text(mut error: Error) -> Error {
    let quotes = ['"', '\''];
    if error.kind == ErrorKind::Failed
        && let (Some(start), Some(end)) = (error.what.find(quotes), error.what.rfind(quotes))
    {
        // A message that was truncated has no closing quote.
        let end = if end > start { end + 1 } else { error.what.len() };
        error.what.replace_range(start..end, MASKED);
    }
    error
}

/// Dropping it ends the request, wherever that is waiting.
struct Running<T> {
    receiver: mpsc::Receiver<Reply<T>>,
    stop: Stop,
    interrupt: Option<Interrupt>,
}

impl<T> Drop for Running<T> {
    fn drop(&mut self) {
        self.stop.request();
        self.interrupt.iter().for_each(Interrupt::interrupt);
    }
}
