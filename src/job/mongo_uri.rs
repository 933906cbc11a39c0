//! Reads a MongoDB URI, with errors that never show its password.

use mongodb::error::ErrorKind;
use mongodb::options::ConnectionString;

use crate::error::{Error, Result};

/// The driver's own message is shown only when the URI fails without its credentials too.
pub fn parse_mongo_uri(uri: &str) -> Result<ConnectionString> {
    ConnectionString::parse(uri).map_err(|_| {
        let (scheme, rest) = uri.split_once("://").unwrap_or_default();
        if !["mongodb", "mongodb+srv"].contains(&scheme) {
            return Error::bad_job("this is not a MongoDB URI")
                .fix("start it with mongodb:// or mongodb+srv://");
        }
        let blanked = match rest.rsplit_once('@') {
            Some((_, hosts)) => format!("{scheme}://user:password@{hosts}"),
            None if rest.split('/').next().is_some_and(has_odd_port) => {
                return Error::bad_job("the URI has a port that is not a number")
                    .fix("write it as mongodb://user:password@host:27017/database");
            }
            None => uri.to_owned(),
        };
        match ConnectionString::parse(blanked) {
            Err(cause) => {
                let why = match *cause.kind {
                    ErrorKind::InvalidArgument { message, .. } => message,
                    other => other.to_string(),
                };
                Error::bad_job(format!("the URI is not valid: {why}")).fix("correct the URI")
            }
            Ok(_) => Error::bad_job(
                "the user or password in the URI has a character it cannot hold",
            )
            .fix("leave only the user in the URI, and put the password, as it is, in `password`"),
        }
    })
}

/// Such a "port" is often a password whose `@host` is missing.
pub fn has_odd_port(hosts: &str) -> bool {
    let mut ports = hosts.split(',').filter_map(|host| host.rsplit(']').next()?.split_once(':'));
    ports.any(|(_, port)| !port.is_empty() && port.parse::<u16>().is_err())
}
