//! Finds passwords that a job spells out, so that its text can be printed.

use toml::Spanned;

use crate::error::{Error, Result};
use crate::job::mongo_uri::has_odd_port;
use crate::job::text::TomlText;
use crate::job::variables::with_references_as;

/// A URI's parameter is secret if its name ends in one of these.
pub const SECRET_ENDINGS: [&str; 7] =
    ["password", "passwd", "pass", "pwd", "secret", "token", "sig"];

pub fn literal_password() -> Error {
    Error::bad_job("a password is written out here, and the manifests would show it")
        .fix("write ${VAR} in its place, and put the password in the Secret")
}

pub fn check_password(text: &TomlText, password: &Spanned<String>) -> Result<()> {
    match is_literal(password.get_ref()) {
        true => Err(literal_password().at(text.place(password.span()))),
        false => Ok(()),
    }
}

/// For a value that is one URI, however badly it is encoded.
pub fn check_uri(text: &TomlText, uri: &Spanned<String>) -> Result<()> {
    let rest = uri.get_ref().split_once("://").map_or(uri.get_ref().as_str(), |(_, rest)| rest);
    match has_password(rest) || has_password_for_a_port(rest) {
        true => Err(literal_password().at(text.place(uri.span()))),
        false => Ok(()),
    }
}

/// For any text, such as a query or a script.
pub fn holds_uri_with_password(text: &str) -> bool {
    let ends_uri = |c: char| c.is_whitespace() || "\"'`".contains(c);
    text.split("://").skip(1).filter_map(|rest| rest.split(ends_uri).next()).any(has_password)
}

/// The names, in lower case, and the values of a URI's parameters.
pub fn parameters(uri: &str) -> impl Iterator<Item = (String, &str)> {
    // `authMechanismProperties` holds pairs of its own, as in `A:1,B:2`.
    let pairs = uri.split(['?', '&', ';']).skip(1).filter_map(|pair| pair.split_once('='));
    let inner = |(name, value)| {
        let properties = str::split(value, ',').filter_map(|pair| pair.split_once(':'));
        [(name, value)].into_iter().chain(properties)
    };
    pairs.flat_map(inner).map(|(name, value)| (str::to_lowercase(name), value))
}

fn has_password(after_scheme: &str) -> bool {
    let login = after_scheme.rsplit_once('@').and_then(|(login, _)| login.split_once(':'));
    let decoded = percent_encoding::percent_decode_str(after_scheme).decode_utf8_lossy();
    let is_secret = |name: &str| SECRET_ENDINGS.iter().any(|ending| name.ends_with(ending));
    login.is_some_and(|(_, password)| is_literal(password))
        || parameters(&decoded).any(|(name, value)| is_secret(&name) && is_literal(value))
}

/// As in `user:password`, with the `@host` forgotten.
fn has_password_for_a_port(after_scheme: &str) -> bool {
    let hosts = after_scheme.rsplit('@').next().unwrap_or_default();
    let hosts = with_references_as(hosts.trim().split(['/', '?']).next().unwrap_or_default(), "");
    has_odd_port(&hosts)
}

fn is_literal(value: &str) -> bool {
    !with_references_as(value, "").is_empty()
}
