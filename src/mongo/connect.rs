//! Turns a job's connection into a client, without ever showing its secrets.

use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use mongodb::Client;
use mongodb::options::{
    ClientOptions, ConnectionString, HostInfo, ReadPreference, Tls, TlsOptions,
};
use tempfile::NamedTempFile;
use tokio::sync::oneshot;

use super::consistency::ReadConsistency;
use super::{Server, fault, pool};
use crate::error::{Error, ErrorKind, IoContext, Result};
use crate::job::{Connection, parse_mongo_uri};
use crate::patience::{Patience, runtime};
use crate::value::{OwnedDoc, Value};

/// Long enough for a slow TLS handshake, and short enough to explain a failure within the limit.
const SERVER_SELECTION: Duration = Duration::from_secs(10);
const FIRST_CONNECTION: Duration = Duration::from_secs(14);

/// A first reply, with its handshake, that takes longer than this has crossed a network.
const FAR: Duration = Duration::from_millis(25);
const ROUND_TRIPS_TO_CONNECT: u32 = 5;
/// The driver's default of two would open a far server's connections one pair after another.
const CONNECTING_AT_ONCE: u32 = 16;

impl Server {
    /// Connects and signs in. Unlike later faults, a failure here is not retried.
    pub fn connect(connection: &Connection, patience: &Patience) -> Result<Self> {
        Self::connect_with(connection, patience, ReadConsistency::default())
    }

    /// As [`Self::connect`], for a writer, which must read its own writes whatever the URI prefers.
    pub fn connect_to_primary(connection: &Connection, patience: &Patience) -> Result<Self> {
        Self::connect_with(connection, patience, ReadConsistency::primary_only())
    }

    fn connect_with(
        connection: &Connection,
        patience: &Patience,
        consistency: ReadConsistency,
    ) -> Result<Self> {
        let mut uri = parse_mongo_uri(&connection.uri)?;
        // The driver refuses this option, which is common in URIs. `timeout` does its job.
        #[expect(deprecated)]
        uri.socket_timeout.take();
        let address = match &uri.host_info {
            HostInfo::DnsRecord(name) => name.clone(),
            HostInfo::HostIdentifiers(hosts) => {
                hosts.iter().map(ToString::to_string).collect::<Vec<_>>().join(",")
            }
            _ => "MongoDB".to_owned(),
        };
        if let Some(password) = &connection.password {
            let credential = uri.credential.as_mut().ok_or_else(|| {
                Error::bad_job("there is a password, but the URI names no user")
                    .at(&address)
                    .fix("write the URI as mongodb://user@host/database")
            })?;
            credential.password = Some(password.clone());
        }
        let is_direct = uri.direct_connection == Some(true);
        let impatient = Patience { timeout: FIRST_CONNECTION, ..patience.clone() };
        let (client, far) = match pool::client_for(connection) {
            Some(client) => (client, FAR / ROUND_TRIPS_TO_CONNECT),
            None => (new_client(uri, connection, &address, &impatient)?, FAR),
        };
        let server = Self {
            client,
            address,
            patience: impatient,
            hello: Default::default(),
            is_far: false,
            is_direct,
            hides_values: false,
            consistency: consistency.into(),
        };
        let asked = Instant::now();
        let _guard = open_spare_if_far(&server.client)?;
        match server.ask_once("admin", OwnedDoc::of("hello", 1)) {
            Ok(answer) => {
                let hello = answer?;
                let member = hello.doc().get("me").and_then(Value::as_str).unwrap_or(&server.address);
                pool::share(connection, &server.client, member.to_owned());
                Ok(Self { patience: patience.clone(), hello: hello.into(), is_far: asked.elapsed() > far, ..server })
            }
            Err(error) if error.what.contains("certificate") => Err(error
                .with_kind(ErrorKind::Failed)
                .fix("name the authority that signed the server's certificate in `tls_ca`, and use the host name that it is for")),
            Err(error) if error.is_passing() => {
                Err(error.fix("check the host, the port and TLS, and that the server is running"))
            }
            Err(error) => Err(error),
        }
    }
}

/// Unless the guard is dropped within [`FAR`], opens a second connection beside the first, so that
/// two questions can then be asked at once.
fn open_spare_if_far(client: &Client) -> Result<oneshot::Sender<()>> {
    let (client, (guard, dropped)) = (client.clone(), oneshot::channel());
    runtime()?.spawn(async move {
        if tokio::time::timeout(FAR, dropped).await.is_err() {
            let admin = client.database("admin");
            let preference =
                client.selection_criteria().cloned().unwrap_or(ReadPreference::Primary.into());
            // The first connection reports any failure.
            let _ =
                admin.run_command(bson::doc! { "ping": 1 }).selection_criteria(preference).await;
        }
    });
    Ok(guard)
}

fn new_client(
    mut uri: ConnectionString,
    connection: &Connection,
    address: &str,
    impatient: &Patience,
) -> Result<Client> {
    // The driver reads this file as the client is made.
    let _certificate_and_key = set_tls(&mut uri, connection)?;
    let client = impatient.wait_detached(address, async move {
        let mut options = ClientOptions::parse(uri).await?;
        options.app_name.get_or_insert_with(|| "exporter".to_owned());
        options.max_connecting.get_or_insert(CONNECTING_AT_ONCE);
        let asked = options.server_selection_timeout.unwrap_or(SERVER_SELECTION);
        options.server_selection_timeout = Some(asked.min(SERVER_SELECTION));
        Client::with_options(options)
    })?;
    client.map_err(|cause| fault::explain(&cause).at(address))
}

/// The driver wants a certificate and its key in one file, so two are joined in a private one.
fn set_tls(uri: &mut ConnectionString, connection: &Connection) -> Result<Option<NamedTempFile>> {
    if connection.tls_ca.is_none() && connection.tls_cert.is_none() {
        return Ok(None);
    }
    let mut options = match uri.tls.take() {
        Some(Tls::Enabled(options)) => options,
        Some(Tls::Disabled) => {
            return Err(Error::bad_job("the URI turns TLS off, but the job has TLS files")
                .fix("remove tls=false from the URI, or remove `tls_ca` and `tls_cert`"));
        }
        None => TlsOptions::default(),
    };
    let read = |path: &Path| {
        let pem = std::fs::read(path).doing("read the TLS file", path);
        pem.map_err(|error| error.with_kind(ErrorKind::BadJob))
    };
    if let Some(authority) = &connection.tls_ca {
        read(authority)?;
        options.ca_file_path = Some(authority.clone());
    }
    let mut joined = None;
    if let Some(certificate) = &connection.tls_cert {
        let pem = read(certificate)?;
        options.cert_key_file_path = Some(certificate.clone());
        if let Some(key) = &connection.tls_key {
            let both = [pem, read(key)?].join(&b'\n');
            let file = NamedTempFile::new()
                .and_then(|mut file| file.write_all(&both).map(|()| file))
                .doing("write a temporary file", &std::env::temp_dir())?;
            options.cert_key_file_path = Some(joined.insert(file).path().to_owned());
        }
    }
    uri.tls = Some(Tls::Enabled(options));
    Ok(joined)
}
