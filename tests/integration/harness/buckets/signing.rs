//! The test servers' credentials, and the signatures that set the scene with them.

use chrono::Utc;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use sha2::{Digest, Sha256};

use super::http::Message;

/// MinIO's user, and Azurite's account.
pub const ACCOUNT: &str = "shopkeeper";
pub const SECRET: &str = "correct-horse-battery";

pub fn azure_key(secret: &str) -> String {
    base64_simd::STANDARD.encode_to_string(secret)
}

/// A token for the whole account. Its signature comes last.
pub fn azure_sas(secret: &str) -> String {
    let (rights, expiry, version) = ("rwdlac", "2999-01-01", "2019-12-12");
    let signed = format!("{ACCOUNT}\n{rights}\nb\nsco\n\n{expiry}\n\n\n{version}\n");
    let signature = base64_simd::STANDARD.encode_to_string(hmac(secret.as_bytes(), &signed));
    let signature = utf8_percent_encode(&signature, NON_ALPHANUMERIC);
    format!("sv={version}&ss=b&srt=sco&sp={rights}&se={expiry}&sig={signature}")
}

/// Signature version 4, for a request whose query is in canonical form.
pub fn signed_for_s3(request: Message) -> Message {
    const UNSIGNED: &str = "UNSIGNED-PAYLOAD";

    let time = Utc::now().format("%Y%m%dT%H%M%SZ").to_string();
    let scope = format!("{}/us-east-1/s3/aws4_request", &time[..8]);
    let request = request.with("x-amz-content-sha256", UNSIGNED).with("x-amz-date", &time);
    let (path, query) = request.target().split_once('?').unwrap_or((request.target(), ""));
    let mut names = Vec::from_iter(request.headers.iter().map(|(name, _)| name.as_str()));
    names.retain(|name| *name == "host" || name.starts_with("x-amz-"));
    names.sort_unstable();
    let headers: String =
        names.iter().map(|name| format!("{name}:{}\n", request.header(name).unwrap())).collect();
    let names = names.join(";");
    let canonical = [request.method(), path, query, &headers, &names, UNSIGNED].join("\n");
    let signed = format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{}", hex(&Sha256::digest(canonical)));
    let key = scope.split('/').fold(format!("AWS4{SECRET}").into_bytes(), |key, it| hmac(&key, it));
    let proof = format!("SignedHeaders={names}, Signature={}", hex(&hmac(&key, &signed)));
    request
        .with("authorization", &format!("AWS4-HMAC-SHA256 Credential={ACCOUNT}/{scope}, {proof}"))
}

fn hmac(key: &[u8], text: &str) -> Vec<u8> {
    assert!(key.len() <= 64);
    let padded =
        |pad: u8| -> [u8; 64] { std::array::from_fn(|at| key.get(at).unwrap_or(&0) ^ pad) };
    let inner = Sha256::new().chain_update(padded(0x36)).chain_update(text).finalize();
    Sha256::new().chain_update(padded(0x5c)).chain_update(inner).finalize().to_vec()
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
