//! A connection to MySQL, and what its errors mean.

use mysql_async::prelude::Queryable;
use mysql_async::{ClientIdentity, Conn, DriverError, IoError, Opts, OptsBuilder, SslOpts};

use super::endpoint::{Endpoint, FIRST_CONNECTION, TlsMode};
use super::{CORRECT_THE_SOURCE, GRANT_SELECT, Purpose, Refused, TRY_AGAIN};
use crate::error::{Error, ErrorKind, Result};
use crate::job::Connection;
use crate::patience::{Patience, runtime};

/// Strict, so that no value is cut or rounded unnoticed. Zero stays zero in an automatic key.
const SETTINGS: &str = "SET NAMES utf8mb4, time_zone = '+00:00', autocommit = 1, \
    sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION,NO_AUTO_VALUE_ON_ZERO'";
/// The driver forgives a wrong name only if the error's text has this word, which rustls no longer
/// prints. It does print the name that was expected, and checks that after the chain.
const ANY_NAME: &str = "NotValidForName";
/// An expression that fails, with an error that nothing else in a target's statements causes.
pub const FAIL: &str = "(SELECT 1 UNION SELECT 2)";
const FAILED_ON_PURPOSE: u16 = 1242;

pub struct Link {
    /// The server and database, for messages. Never holds credentials.
    pub place: String,
    /// There until it is closed.
    connection: Option<Conn>,
    purpose: Purpose,
}

impl Link {
    pub fn connect(
        connection: &Connection,
        schema: Option<&str>,
        patience: &Patience,
        purpose: Purpose,
    ) -> Result<Self> {
        let endpoint = Endpoint::parse(connection)?;
        let invalid =
            |what: String| Error::bad_job(what).fix("write it as mysql://user@host:3306/database");
        let options = Opts::from_url(&endpoint.uri)
            .map_err(|cause| invalid(format!("the URI is not valid: {cause}")))?;
        let Some(database) = schema.or(options.db_name()) else {
            return Err(invalid("the URI names no database".to_owned()));
        };
        let place =
            format!("mysql://{}:{}/{database}", options.ip_or_hostname(), options.tcp_port());
        let password = connection.password.as_deref().or(options.pass()).map(str::to_owned);
        let options = OptsBuilder::from_opts(options)
            .pass(password)
            .prefer_socket(false)
            .client_found_rows(false);
        let impatient = Patience { timeout: FIRST_CONNECTION, ..patience.clone() };
        let open =
            |tls: Option<SslOpts>| impatient.wait(&place, Conn::new(options.clone().ssl_opts(tls)));
        let connection = match open(tls_options(&endpoint))? {
            Err(mysql_async::Error::Driver(DriverError::NoClientSslFlagFromServer))
                if endpoint.tls == TlsMode::Preferred =>
            {
                open(None)?
            }
            Err(cause)
                if endpoint.tls == TlsMode::VerifyAuthority
                    && cause.to_string().contains("not valid for name") =>
            {
                let renamed = |tls: SslOpts| tls.with_danger_tls_hostname_override(Some(ANY_NAME));
                open(tls_options(&endpoint).map(renamed))?
            }
            connection => connection,
        };
        let connection = Some(connection.map_err(|cause| explain(&cause, &place, purpose))?);
        let mut link = Self { place, connection, purpose };
        link.wait(patience, async |connection| connection.query_drop(SETTINGS).await)?;
        Ok(link)
    }

    pub fn wait<'a, T>(
        &'a mut self,
        patience: &Patience,
        request: impl AsyncFnOnce(&'a mut Conn) -> mysql_async::Result<T>,
    ) -> Result<T, Refused> {
        let reply = match &mut self.connection {
            Some(connection) => patience.wait(&self.place, request(connection))?,
            None => Err(DriverError::ConnectionClosed.into()),
        };
        reply.map_err(|cause| explain(&cause, &self.place, self.purpose))
    }

    /// Outside the runtime, the driver closes the socket without first reading the rest of a result.
    pub fn hang_up(&mut self) {
        self.connection = None;
    }
}

impl Drop for Link {
    /// The driver says goodbye on a task of its own.
    fn drop(&mut self) {
        let _inside = runtime().map(tokio::runtime::Runtime::enter);
        self.connection = None;
    }
}

fn tls_options(endpoint: &Endpoint) -> Option<SslOpts> {
    let identity = endpoint
        .identity
        .clone()
        .map(|(certificate, key)| ClientIdentity::new(certificate.into(), key.into()));
    let options = SslOpts::default()
        .with_root_certs(endpoint.authority.clone().map(Into::into).into_iter().collect())
        .with_disable_built_in_roots(endpoint.authority.is_some())
        .with_client_identity(identity)
        .with_danger_accept_invalid_certs(endpoint.tls < TlsMode::VerifyAuthority)
        .with_danger_skip_domain_validation(endpoint.tls < TlsMode::VerifyName);
    (endpoint.tls != TlsMode::Disabled).then_some(options)
}

pub fn explain(cause: &mysql_async::Error, place: &str, purpose: Purpose) -> Refused {
    const CHECK_TLS: &str = "check `ssl-mode` and the certificates";
    let is_reading = purpose == Purpose::Read;
    let (message, kind, fix) = match cause {
        mysql_async::Error::Server(said) => {
            let (kind, fix) = match (said.code, said.state.get(..2).unwrap_or_default()) {
                // This user has too many connections. Its state is that of a bad statement.
                (1203 | 1226, _) => (ErrorKind::Passing, TRY_AGAIN),
                (1044 | 1142 | 1143, _) if is_reading => (ErrorKind::Failed, GRANT_SELECT),
                // No database, an ambiguous name, a write, and whatever else is wrong with a statement.
                (code @ (1046 | 1052 | 1792), _) | (code, "42") if is_reading && code != 1049 => {
                    (ErrorKind::BadJob, CORRECT_THE_SOURCE)
                }
                (FAILED_ON_PURPOSE, _) if !is_reading => {
                    return Refused::Row("another row has its value in a unique key".to_owned());
                }
                // No default, a wrong value, a cut value, a row too large, a failed check, bad or deep JSON.
                (1364 | 1366 | 1265 | 1118 | 3819 | 3140 | 3157, _) | (_, "22" | "23" | "45")
                    if !is_reading =>
                {
                    return Refused::Row(said.message.clone());
                }
                // Too many connections, a lock wait, a killed query, and a server that has turned read-only.
                (1040 | 1205 | 1317 | 1290 | 1792 | 1836 | 4031, _) | (_, "08" | "40") => {
                    (ErrorKind::Passing, TRY_AGAIN)
                }
                (_, "28") => (ErrorKind::Failed, "check the user and password"),
                (1049, _) => (ErrorKind::BadJob, "create the database, or correct the URI"),
                (1044 | 1142 | 1143, _) => {
                    (ErrorKind::Failed, "let this user create and write tables in the database")
                }
                _ => (ErrorKind::Failed, "remove the cause and run again"),
            };
            (format!("{} ({})", said.message, said.code), kind, fix)
        }
        mysql_async::Error::Io(IoError::Io(cause))
            if cause.kind() != std::io::ErrorKind::InvalidData =>
        {
            (cause.to_string(), ErrorKind::Passing, TRY_AGAIN)
        }
        mysql_async::Error::Driver(DriverError::ConnectionClosed) => {
            ("the connection was closed".to_owned(), ErrorKind::Passing, TRY_AGAIN)
        }
        mysql_async::Error::Io(cause) => (cause.to_string(), ErrorKind::Failed, CHECK_TLS),
        other => {
            (other.to_string(), ErrorKind::Failed, "check the URI, its `ssl-mode` and the server")
        }
    };
    Error::new(kind, format!("MySQL failed: {message}")).at(place).fix(fix).into()
}
