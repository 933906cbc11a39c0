//! A job and the files that it names, rewritten to stand in one folder on another machine.
//!
//! Invariant: no password is in `files`. So comments and unused connections are left out, and
//! password and TLS files are named but never read.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;

use chrono::Utc;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::passwords::{holds_uri_with_password, literal_password};
use super::portable;
use crate::error::{Error, Result};
use crate::job::raw::{RawConnection, RawJob};
use crate::job::text::{Setting, TomlText, resolve};
use crate::job::{JobFile, Mode, ScriptSpec, TrackSpec, connection};
use crate::value::parse::Clock;

/// Text to put in place of a part of a file.
type Edit = (Range<usize>, String);

#[derive(Default)]
pub struct Bundle {
    /// Contents, by file name.
    pub files: BTreeMap<String, String>,
    /// Where each password or TLS file is now, by the name that it must have beside `files`.
    pub secret_files: BTreeMap<String, PathBuf>,
}

impl JobFile {
    /// The job itself is called `job_name` there.
    pub fn bundle(&self, job_name: &str) -> Result<Bundle> {
        // Read again, since `read_with_variables` has replaced the state.
        let text = TomlText::read(&self.text.path)?;
        let raw: RawJob = text.parse()?;
        portable::check_state(&text, &raw)?;
        portable::check_paths(&text, &raw)?;
        let mut bundle = Bundle::default();
        let mut edits = bundle.add_scripts(&text, &raw)?;
        let (source, target) = (raw.source.get_ref(), raw.target.get_ref());
        for (end, name, keys) in [
            ("source", &source.connection, RawConnection::from(source)),
            ("target", &target.connection, RawConnection::from(target)),
        ] {
            edits.extend(bundle.add_secret_files(&text, &keys, end)?);
            if let Some(name) = name {
                bundle.add_connection(&text, name, end)?;
                edits.push((name.span(), format!("'{end}'")));
            }
        }
        edits.extend(comments(&text)?);
        bundle.files.insert(job_name.to_owned(), edited(text.as_str(), edits));
        Ok(bundle)
    }

    pub fn can_be_sharded(&self) -> Result<bool> {
        let clock = Clock { now: Utc::now(), zone: self.zone };
        let reads_files = self.raw.source.get_ref().path.is_some();
        let track = TrackSpec::validate(&self.text, &self.raw.track, reads_files, clock)?;
        Ok(track.mode == Mode::New && !track.is_by_file)
    }
}

impl Bundle {
    fn add_scripts(&mut self, text: &TomlText, raw: &RawJob) -> Result<Vec<Edit>> {
        let mut edits = Vec::new();
        for (script, entry) in ScriptSpec::validate_all(text, &raw.script)?.iter().zip(&raw.script)
        {
            let Some(file) = &entry.get_ref().file else { continue };
            if holds_uri_with_password(&script.code) {
                return Err(literal_password().at(&script.place).fix("take it out of the script"));
            }
            let name = format!("script-{}.js", edits.len() + 1);
            edits.push((file.span(), format!("'{name}'")));
            self.files.insert(name, script.code.clone());
        }
        Ok(edits)
    }

    fn add_secret_files(
        &mut self,
        text: &TomlText,
        keys: &RawConnection,
        owner: &str,
    ) -> Result<Vec<Edit>> {
        portable::check_connection(text, keys)?;
        let mut edits = Vec::new();
        for (key, file) in set_among(file_keys(keys)) {
            let name = format!("{owner}.{key}");
            edits.push((file.span(), format!("'{name}'")));
            self.secret_files.insert(name, resolve(&text.folder, file.get_ref()));
        }
        Ok(edits)
    }

    /// Copies the connection `name` into a table called `end`.
    fn add_connection(&mut self, job: &TomlText, name: &Spanned<String>, end: &str) -> Result<()> {
        let (text, keys) = connection::named(job, name)?;
        let renamed = self.add_secret_files(&text, &keys, &format!("{end}-connection"))?;
        let table = self.files.entry("connections.toml".to_owned()).or_default();
        *table += &format!("[{end}]\n");
        for ((key, _), (_, file)) in set_among(file_keys(&keys)).zip(renamed) {
            *table += &format!("{key} = {file}\n");
        }
        for (key, value) in set_among([
            ("uri", &keys.uri),
            ("password", &keys.password),
            ("region", &keys.region),
            ("endpoint", &keys.endpoint),
            ("credentials", &keys.credentials),
        ]) {
            *table += &format!("{key} = {}\n", text.as_str().get(value.span()).unwrap_or_default());
        }
        Ok(())
    }
}

fn file_keys(keys: &RawConnection) -> [(&str, &Setting); 4] {
    [
        ("password_file", &keys.password_file),
        ("tls_ca", &keys.tls_ca),
        ("tls_cert", &keys.tls_cert),
        ("tls_key", &keys.tls_key),
    ]
}

fn set_among<'a>(
    keys: impl IntoIterator<Item = (&'a str, &'a Setting)>,
) -> impl Iterator<Item = (&'a str, &'a Spanned<String>)> {
    keys.into_iter().filter_map(|(key, setting)| Some((key, setting.as_ref()?)))
}

/// Edits that remove the comments. Lines stay, so that an error names the line of the original.
fn comments(text: &TomlText) -> Result<Vec<Edit>> {
    let source = text.as_str();
    let root = DeTable::parse(source).map_err(|_| Error::bad_job("not valid TOML"))?;
    let mut strings = Vec::new();
    find_strings(text, &Spanned::new(0..0, DeValue::Table(root.into_inner())), &mut strings)?;
    let mut edits: Vec<Edit> = Vec::new();
    for (start, _) in source.match_indices('#') {
        let is_inside = |span: &Range<usize>| span.contains(&start);
        if !strings.iter().chain(edits.last().map(|(span, _)| span)).any(is_inside) {
            let length = source[start..].find(['\r', '\n']).unwrap_or(source.len() - start);
            edits.push((start..start + length, String::new()));
        }
    }
    Ok(edits)
}

/// Notes where each key and string stands, and refuses one with a password.
fn find_strings(
    text: &TomlText,
    value: &Spanned<DeValue>,
    spans: &mut Vec<Range<usize>>,
) -> Result<()> {
    match value.get_ref() {
        DeValue::String(string) if holds_uri_with_password(string) => {
            return Err(literal_password().at(text.place(value.span())));
        }
        DeValue::String(_) => spans.push(value.span()),
        DeValue::Array(items) => {
            items.iter().try_for_each(|item| find_strings(text, item, spans))?
        }
        DeValue::Table(table) => {
            for (key, value) in table.iter() {
                spans.push(key.span());
                find_strings(text, value, spans)?;
            }
        }
        _ => {}
    }
    Ok(())
}

fn edited(text: &str, mut edits: Vec<Edit>) -> String {
    let mut text = text.to_owned();
    edits.sort_by_key(|(span, _)| span.start);
    edits.into_iter().rev().for_each(|(span, new)| text.replace_range(span, &new));
    text
}
