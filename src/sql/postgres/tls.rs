//! TLS for PostgreSQL, with the meanings that libpq gives to `sslmode`.

use std::path::Path;
use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
};

use crate::error::{Error, Result};
use crate::sql::endpoint::{Endpoint, TlsMode};

pub fn config(endpoint: &Endpoint) -> Result<ClientConfig> {
    let unusable = |cause: &dyn std::fmt::Display| {
        Error::bad_job(format!("cannot set up TLS: {cause}"))
            .fix("give PEM files, with the key unencrypted")
    };
    let certificates = |path: &Path| {
        let all =
            CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        all.map_err(|cause| unusable(&cause).at(path.display()))
    };
    let mut roots = RootCertStore::empty();
    match &endpoint.authority {
        Some(path) => drop(roots.add_parsable_certificates(certificates(path)?)),
        None => roots.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned()),
    }
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let strict =
        WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone()).build();
    let verifier = Verifier {
        strict: strict.map_err(|cause| unusable(&cause))?,
        mode: endpoint.tls,
        algorithms: provider.signature_verification_algorithms,
    };
    let builder =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let builder = builder
        .map_err(|cause| unusable(&cause))?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let mut config = match &endpoint.identity {
        None => builder.with_no_client_auth(),
        Some((certificate, key)) => {
            let key = PrivateKeyDer::from_pem_file(key)
                .map_err(|cause| unusable(&cause).at(key.display()))?;
            builder
                .with_client_auth_cert(certificates(certificate)?, key)
                .map_err(|cause| unusable(&cause))?
        }
    };
    // With `sslnegotiation=direct`, the server refuses a client that does not name the protocol.
    config.alpn_protocols = vec![b"postgresql".to_vec()];
    Ok(config)
}

/// Checks as much of the server's certificate as the mode asks for.
#[derive(Debug)]
struct Verifier {
    strict: Arc<WebPkiServerVerifier>,
    mode: TlsMode,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        use CertificateError::{NotValidForName, NotValidForNameContext};
        match (self.mode, self.strict.verify_server_cert(certificate, chain, name, ocsp, now)) {
            (TlsMode::Disabled | TlsMode::Preferred | TlsMode::Required, _)
            // The name is checked last, so the chain has passed.
            | (TlsMode::VerifyAuthority, Err(rustls::Error::InvalidCertificate(NotValidForName | NotValidForNameContext { .. }))) => {
                Ok(ServerCertVerified::assertion())
            }
            (_, verdict) => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.strict
            .verify_tls12_signature(message, certificate, signature)
            .or_else(|_| self.verify_with_public_key(message, certificate, signature))
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.verify_with_public_key(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.strict.supported_verify_schemes()
    }
}

impl Verifier {
    /// Proves that the server holds the certificate's private key. Channel binding depends on that in
    /// every mode. Only the public key is parsed, since self-made certificates are often X.509 v1.
    fn verify_with_public_key(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let mut parsed = RootCertStore::empty();
        parsed.add(certificate.clone())?;
        let key = encode_der_sequence(&parsed.roots[0].subject_public_key_info);
        verify_tls13_signature_with_raw_key(message, &key.into(), signature, &self.algorithms)
    }
}

fn encode_der_sequence(contents: &[u8]) -> Vec<u8> {
    let header = match (contents.len() as u16).to_be_bytes() {
        [0, low @ ..0x80] => vec![0x30, low],
        [0, low] => vec![0x30, 0x81, low],
        [high, low] => vec![0x30, 0x82, high, low],
    };
    [&header, contents].concat()
}
