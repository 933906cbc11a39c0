//! A database's URI with its passwords taken out, and `${VAR}` references in their place.

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::error::{Error, Result};
use crate::job::{Connection, SECRET_ENDINGS, expand_variables};

const WITHOUT_PASSWORD: [&str; 4] = ["MONGODB-X509", "MONGODB-AWS", "MONGODB-OIDC", "GSSAPI"];

/// Holds secrets, so it has no `Debug`.
#[derive(Clone)]
pub struct Address {
    /// "source" or "target".
    end: &'static str,
    pub uri: String,
    /// A reference, for the job's `password`.
    pub password: Option<String>,
    pub secrets: Vec<Secret>,
}

#[derive(Clone)]
pub struct Secret {
    pub variable: String,
    pub meaning: String,
    /// `None` if the user has not told it.
    pub value: Option<String>,
}

impl Address {
    pub fn parse(end: &'static str, uri: &str) -> Result<Self> {
        let uri = uri.trim();
        let mut address = Self { end, uri: uri.to_owned(), password: None, secrets: Vec::new() };
        let (base, query) = uri.split_once('?').unwrap_or((uri, ""));
        // It could as well be the end of a password that has a `?` in it.
        if query.contains('@') {
            return Err(Error::bad_job(format!("the {end}'s URI has an `@` after a `?`"))
                .fix("in a password or a parameter, write `@` as %40 and `?` as %3F"));
        }
        if let Some((scheme, rest)) = base.split_once("://")
            && let Some((login, place)) = rest.rsplit_once('@')
            && let Some((user, password)) = login.split_once(':')
        {
            address.uri = format!("{scheme}://{user}@{place}");
            address.set_password(Some(&percent_decode_str(password).decode_utf8_lossy()));
        } else {
            address.uri = base.to_owned();
        }
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            match pair.split_once('=').filter(|(name, value)| is_secret(name, value)) {
                Some((name, value)) => {
                    let meaning = format!("the {end}'s `{name}`, as it stood in the URI");
                    let reference = address.refer(name, meaning, Some(value));
                    address.add_parameter(&format!("{name}={reference}"));
                }
                None => address.add_parameter(pair),
            }
        }
        Ok(address)
    }

    pub fn set_password(&mut self, password: Option<&str>) {
        let meaning = format!("the {}'s password, with no percent-encoding", self.end);
        self.password = Some(self.refer("password", meaning, password));
    }

    pub fn set_user(&mut self, user: &str) -> Result<()> {
        if !self.uri.contains("://") {
            return Err(Error::bad_job("a user cannot be added to a URI that a variable holds")
                .fix("put the user in the variable's URI, and leave out --username"));
        }
        self.uri = self.uri.replacen("://", &format!("://{}@", encode(user)), 1);
        Ok(())
    }

    /// Where the user is defined, unless the URI says.
    pub fn set_auth_source(&mut self, database: &str) {
        if !self.uri.to_lowercase().contains("authsource=") {
            self.add_parameter(&format!("authSource={}", encode(database)));
        }
    }

    pub fn has_user(&self) -> bool {
        self.uri.contains('@')
    }

    /// Whether it is MongoDB's, and names a user who cannot sign in without one.
    pub fn lacks_password(&self) -> bool {
        self.uri.starts_with("mongodb")
            && self.has_user()
            && self.password.is_none()
            && !WITHOUT_PASSWORD.iter().any(|mechanism| self.uri.contains(mechanism))
    }

    /// As a run will have it, once the variables are set.
    pub fn connection(&self) -> Result<Connection> {
        Ok(Connection {
            uri: self.expand(&self.uri)?,
            password: self.password.as_deref().map(|text| self.expand(text)).transpose()?,
            ..Connection::default()
        })
    }

    fn expand(&self, text: &str) -> Result<String> {
        expand_variables(text, |name| {
            let ours = self.secrets.iter().find(|secret| secret.variable == name);
            ours.and_then(|secret| secret.value.clone()).or_else(|| std::env::var(name).ok())
        })
    }

    fn add_parameter(&mut self, pair: &str) {
        let has_path = self.uri.split_once("://").is_none_or(|(_, rest)| rest.contains('/'));
        self.uri += match (self.uri.contains('?'), has_path) {
            (true, _) => "&",
            (false, true) => "?",
            (false, false) => "/?",
        };
        self.uri += pair;
    }

    /// What stands in the job for `value`. A reference that the user wrote stays as it is.
    fn refer(&mut self, name: &str, meaning: String, value: Option<&str>) -> String {
        let is_odd = |c: char| !c.is_ascii_alphanumeric() && c != '_';
        let own = value.and_then(|value| value.strip_prefix("${")?.strip_suffix('}'));
        let (variable, value) = match own.filter(|name| !name.is_empty() && !name.contains(is_odd))
        {
            Some(variable) => (variable.to_owned(), None),
            None => {
                let mut variable =
                    format!("{}_{name}", self.end).replace(is_odd, "_").to_uppercase();
                while self.secrets.iter().any(|secret| secret.variable == variable) {
                    variable += "_2";
                }
                (variable, value.map(str::to_owned))
            }
        };
        let reference = format!("${{{variable}}}");
        self.secrets.push(Secret { variable, meaning, value });
        reference
    }
}

fn is_secret(name: &str, value: &str) -> bool {
    let [name, value] =
        [name, value].map(|text| percent_decode_str(text).decode_utf8_lossy().to_lowercase());
    SECRET_ENDINGS.iter().any(|word| {
        name.trim_end_matches(char::is_numeric).ends_with(word)
            || [':', '='].iter().any(|mark| value.contains(&format!("{word}{mark}")))
    })
}

fn encode(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}
