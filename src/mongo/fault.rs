//! Says what a driver error means: whether it passes, and what to do if it does not.

use mongodb::error::{Error as DriverError, ErrorKind as Driver};
use mongodb::error::{
    RESUMABLE_CHANGE_STREAM_ERROR, TRANSIENT_TRANSACTION_ERROR, UNKNOWN_TRANSACTION_COMMIT_RESULT,
};

use crate::error::{Error, ErrorKind};

/// The codes that the driver specification retries reads on, then those of a cursor or operation
/// that was killed, that timed out while idle, or that met a moving chunk, an overloaded server or
/// another writer.
const PASSING_CODES: [i32; 23] = [
    6, 7, 89, 91, 134, 189, 262, 9001, 10107, 11600, 11602, 13435, 13436, 43, 237, 11601, 136, 133,
    63, 13388, 150, 462, 112,
];
const TRANSIENT_LABELS: [&str; 3] =
    [TRANSIENT_TRANSACTION_ERROR, UNKNOWN_TRANSACTION_COMMIT_RESULT, RESUMABLE_CHANGE_STREAM_ERROR];
/// A member that has not heard of a cluster time rejects it as this, until its clock catches up.
const INVALID_OPTIONS: i32 = 72;
const UNAUTHORIZED: i32 = 13;
const AUTHENTICATION_FAILED: i32 = 18;
/// BadValue, FailedToParse, TypeMismatch, InvalidNamespace, InvalidPipelineOperator, and codes for
/// a bad regex, projection, stage or collation.
const BAD_JOB_CODES: [i32; 16] = [
    2, 9, 14, 73, 168, 51091, 51108, 31249, 31250, 31253, 31254, 31325, 40323, 40324, 40414, 40415,
];

pub fn is_passing(code: i32) -> bool {
    PASSING_CODES.contains(&code)
}

pub fn code(cause: &DriverError) -> Option<i32> {
    match &*cause.kind {
        Driver::Command(command) => Some(command.code),
        _ => None,
    }
}

/// The cause, without the driver's labels and its dump of the topology or the reply.
pub fn message(cause: &DriverError) -> String {
    match &*cause.kind {
        Driver::Command(command) => {
            // An authorization failure goes on to repeat the whole command.
            let message =
                command.message.split(" { ").next().filter(|_| command.code == UNAUTHORIZED);
            message.unwrap_or(&command.message).to_owned()
        }
        Driver::InvalidArgument { message, .. } => message.clone(),
        Driver::ServerSelection { message, .. } => match message.split_once("Error: Kind: ") {
            Some((_, first)) => first.split(", labels").next().unwrap_or(first).to_owned(),
            None => "no suitable server answered".to_owned(),
        },
        Driver::ConnectionPoolCleared { .. } => "the connection was reset".to_owned(),
        other => other.to_string(),
    }
}

/// As [`explain`], without the text of an error that arose while the server evaluated a document.
pub fn explain_without_values(cause: &DriverError) -> Error {
    match &*cause.kind {
        Driver::Command(command)
            if ["caused by", "xecutor error"].iter().any(|text| command.message.contains(text)) =>
        {
            let name = &command.code_name;
            classify(
                cause,
                format!("{name}; its text is hidden, since it may quote a masked value"),
            )
        }
        _ => explain(cause),
    }
}

pub fn explain(cause: &DriverError) -> Error {
    classify(cause, message(cause))
}

fn classify(cause: &DriverError, message: String) -> Error {
    let passing = |what: String| {
        Error::new(ErrorKind::Passing, what)
            .fix("check that the server is up and can be reached, then run again")
    };
    let sign_in_failed = || {
        Error::failed(format!("authentication failed: {message}")).fix(
            "check the user and password, and that `authSource` in the URI is the user's database",
        )
    };
    match &*cause.kind {
        Driver::Authentication { .. } => sign_in_failed(),
        Driver::Command(command) => match command.code {
            code if is_passing(code)
                || TRANSIENT_LABELS.iter().any(|label| cause.contains_label(label)) =>
            {
                passing(format!("MongoDB said: {message}"))
            }
            INVALID_OPTIONS if message.contains("current clusterTime") => {
                passing(format!("MongoDB said: {message}"))
            }
            AUTHENTICATION_FAILED => sign_in_failed(),
            UNAUTHORIZED => Error::failed(format!("MongoDB refused: {message}")).fix(
                "put a user in the URI, and give it a role on this database (`read` to export)",
            ),
            code if BAD_JOB_CODES.contains(&code) => {
                Error::bad_job(format!("MongoDB refused the query: {message}"))
                    .fix("correct the job's query, projection, pipeline, collation or hint")
            }
            code => Error::failed(format!("MongoDB refused (code {code}): {message}"))
                .fix("remove the cause and run again"),
        },
        Driver::ServerSelection { .. } | Driver::DnsResolve { .. } => {
            passing(format!("cannot reach MongoDB: {message}"))
        }
        Driver::Io(_) | Driver::ConnectionPoolCleared { .. } => {
            passing(format!("lost the connection to MongoDB: {message}"))
        }
        // The driver reads a reply up to the end of the stream, and only then compares its length.
        Driver::Bson(cause)
            if matches!(cause.kind, bson::error::ErrorKind::MalformedBytes { .. }) =>
        {
            passing(format!("lost the connection to MongoDB in the middle of a reply: {message}"))
        }
        Driver::Write(_) => passing(format!("MongoDB could not confirm a write: {message}")),
        Driver::InvalidTlsConfig { .. } => Error::bad_job(format!("cannot set up TLS: {message}"))
            .fix("give PEM files in `tls_ca`, `tls_cert` and `tls_key`, with the key unencrypted"),
        Driver::InvalidArgument { .. } => {
            Error::bad_job(format!("the connection is not valid: {message}")).fix("correct the URI")
        }
        _ => Error::failed(format!("MongoDB failed: {message}"))
            .fix("check that the server is MongoDB 6.0 or later"),
    }
}
