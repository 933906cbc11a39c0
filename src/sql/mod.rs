//! What SQL sources and targets share: connections, quoting, and errors that hide secrets.

mod endpoint;
pub mod escape;
pub mod mysql;
pub mod postgres;
pub mod sqlite;

use crate::error::Error;

/// What a connection is for. It decides what an error means, and the advice.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Read,
    Write,
}

const TRY_AGAIN: &str = "check that the server is up and can be reached, then run again";
const GRANT_SELECT: &str = "grant this user SELECT on what the source reads";
const CORRECT_THE_SOURCE: &str =
    "correct the job's [source]: a table, or one SELECT that only reads";

pub enum Refused {
    /// Some row is at fault, and the transaction can go on without it.
    Row(String),
    Other(Error),
}

impl From<Error> for Refused {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

impl From<Refused> for Error {
    fn from(refused: Refused) -> Self {
        match refused {
            Refused::Row(what) => Error::failed(format!("the database refused: {what}"))
                .fix("check the table's constraints and triggers, then run again"),
            Refused::Other(error) => error,
        }
    }
}
