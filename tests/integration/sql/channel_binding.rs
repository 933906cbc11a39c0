//! A server that presents another's certificate, as one in the middle of a connection would.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ServerConfig, ServerConnection, SupportedProtocolVersion};

use crate::harness::{Project, make_certificates};

/// Whether the job completes a handshake with a server that signs it with the key `key_name`.
fn completes_handshake(
    project: &Project<()>,
    key_name: &str,
    version: &'static SupportedProtocolVersion,
) -> bool {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let certificate = CertificateDer::from_pem_file(project.path("server.pem")).unwrap();
    let key = PrivateKeyDer::from_pem_file(project.path(key_name)).unwrap();
    let key =
        CertifiedKey::new(vec![certificate], provider.key_provider.load_private_key(key).unwrap());
    let config =
        ServerConfig::builder_with_provider(provider).with_protocol_versions(&[version]).unwrap();
    let config =
        config.with_no_client_auth().with_cert_resolver(Arc::new(SingleCertAndKey::from(key)));

    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let address = listener.local_addr().unwrap();
    project.set(
        "target.uri",
        format!("postgres://user:secret@{address}/shop?sslmode=require&channel_binding=require"),
    );
    let running = project.command("check").spawn();
    let (mut socket, _) = listener.accept().unwrap();
    socket.read_exact(&mut [0; 8]).and_then(|()| socket.write_all(b"S")).unwrap();
    let is_complete =
        ServerConnection::new(config.into()).unwrap().complete_io(&mut socket).is_ok();
    drop((socket, listener));
    running.finish().exits(1);
    is_complete
}

#[test]
fn handshake_signature_is_verified_without_an_authority() {
    let project = Project::of_lines("{\"_id\": 1}\n").with("retry_for", "1ms");
    project.unset("target.path");
    make_certificates(project.root());
    for version in [&rustls::version::TLS12, &rustls::version::TLS13] {
        assert!(completes_handshake(&project, "server.key", version));
        assert!(!completes_handshake(&project, "client.key", version));
    }
}
