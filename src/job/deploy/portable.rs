//! Refuses a job that needs the disk of the machine that runs it, since a pod's does not last.
//!
//! No variable has to be set. One that is, is looked at but never shown.

use toml::Spanned;

use super::passwords;
use crate::error::{Error, Result};
use crate::job::bucket::BucketKeys;
use crate::job::raw::{RawConnection, RawJob};
use crate::job::text::TomlText;
use crate::job::variables::with_references_as;
use crate::job::{BucketSpec, Connection, SqlDialect, StatePlace, sets_failures_aside};

const USE_A_BUCKET: &str = "start the path with s3://, az:// or gs://, as in s3://${BUCKET}/…";
const SHARE_THE_STATE: &str =
    r#"set state = "mongodb://host/database" at the top, or a "${VAR}" that holds such a URI"#;
const FILE_PARAMETERS: [&str; 6] =
    ["tlscafile", "tlscertificatekeyfile", "sslrootcert", "sslca", "sslcert", "sslkey"];

pub fn check_state(text: &TomlText, raw: &RawJob) -> Result<()> {
    let dies = Error::bad_job("the state is in a folder, which would die with the pod");
    let dies = dies.fix(SHARE_THE_STATE);
    let state = raw.state.as_ref().ok_or_else(|| dies.clone())?;
    let known = as_far_as_known(text, state);
    if !known.starts_with("${") && !known.starts_with("mongodb") || lacks_scheme(&known) {
        return Err(dies.at(text.place(state.span())));
    }
    check_uri(text, state)?;
    if !known.contains("${") {
        StatePlace::validate(text, Some(state), true)?;
    }
    match raw.name {
        Some(_) => Ok(()),
        None => Err(text
            .error(state, "a job with shared state needs a `name`")
            .fix(r#"add name = "…" at the top, unique among the jobs in that database"#)),
    }
}

pub fn check_paths(text: &TomlText, raw: &RawJob) -> Result<()> {
    let (source, target) = (raw.source.get_ref(), raw.target.get_ref());
    let rejects = sets_failures_aside(text, raw)?;
    if let (true, Some(on_error), None) = (rejects, &raw.on_error, &raw.rejects) {
        return Err(text
            .error(on_error, "rejects go to a local folder, which would die with the pod")
            .fix(
                r#"add rejects = "s3://bucket/{{job}}-{{run}}.jsonl", or another bucket's path"#,
            ));
    }
    for (path, problem) in [
        (source.path.as_ref(), "the source is not in a bucket, so the pod would not have it"),
        (target.path.as_ref(), "the output is not in a bucket, so it would die with the pod"),
        (target.results.as_ref(), "the results are not in a bucket, so would die with the pod"),
        (target.schema_path.as_ref(), "the schema is not in a bucket, so would die with the pod"),
        (
            raw.rejects.as_ref().filter(|_| rejects),
            "the rejects are not in a bucket, so would die with the pod",
        ),
    ] {
        let Some(path) = path else { continue };
        let shape = with_references_as(path.get_ref(), "x");
        if BucketSpec::split(text, path, &shape, &Connection::default())?.is_none() {
            return Err(text.error(path, problem).fix(USE_A_BUCKET));
        }
    }
    Ok(())
}

pub fn check_connection(text: &TomlText, keys: &RawConnection) -> Result<()> {
    // This refuses a key that was pasted into `credentials` or `endpoint`.
    BucketKeys::default().overlaid(text, keys)?;
    keys.password.iter().try_for_each(|password| passwords::check_password(text, password))?;
    let Some(uri) = &keys.uri else { return Ok(()) };
    let known = as_far_as_known(text, uri);
    if SqlDialect::of_uri(&known) == Some(SqlDialect::Sqlite) {
        return Err(text
            .error(uri, "a SQLite database is a local file, which would die with the pod")
            .fix("use PostgreSQL, MySQL, MongoDB or a bucket"));
    }
    if lacks_scheme(&known) {
        return Err(text
            .error(uri, "this is not the URI of a database")
            .fix("start it with mongodb://, postgres:// or mysql://"));
    }
    check_uri(text, uri)
}

fn check_uri(text: &TomlText, uri: &Spanned<String>) -> Result<()> {
    passwords::check_uri(text, uri)?;
    let is_file = |name: &str| FILE_PARAMETERS.contains(&&*name.replace(['-', '_'], ""));
    match passwords::parameters(uri.get_ref())
        .find(|(name, value)| is_file(name) && *value != "system")
    {
        Some((name, _)) => Err(text
            .error(uri, format!("the URI's `{name}` names a file that the pod would not have"))
            .fix("use `tls_ca`, `tls_cert` and `tls_key`, whose files come from the Secret")),
        None => Ok(()),
    }
}

fn as_far_as_known(text: &TomlText, setting: &Spanned<String>) -> String {
    text.expand(setting).unwrap_or_else(|_| setting.get_ref().clone()).trim().to_owned()
}

/// Whether it has no scheme, and no variable that could bring one.
fn lacks_scheme(uri: &str) -> bool {
    !uri.starts_with("${") && !uri.contains("://")
}
