//! What a job needs from its environment, found without any of it being set.

use std::collections::BTreeSet;
use std::path::Path;

use toml::Spanned;

use crate::error::Result;
use crate::job::raw::{PathTable, RawConnection, RawJob};
use crate::job::text::{Setting, TomlText};
use crate::job::transform::KEY_VARIABLE;
use crate::job::variables::names_in;
use crate::job::{Cloud, JobFile, connection};

impl JobFile {
    /// The job and the variables that a run of it needs. Its state cannot be opened from here.
    pub fn read_with_variables(path: &Path) -> Result<(Self, BTreeSet<String>)> {
        let text = TomlText::read(path)?;
        let raw: RawJob = text.parse()?;
        let variables = needed(&text, &raw)?;
        // `state` is the one key that is expanded as the file is read.
        let mut contents = text.into_text();
        if let Some(state) = &raw.state {
            contents.replace_range(state.span(), "'state'");
        }
        Ok((Self::parse(TomlText::of(path, contents.into())?)?, variables))
    }

    pub fn writes_to_stdout(&self) -> bool {
        value(&self.raw.target.get_ref().path) == "-"
    }
}

fn needed(text: &TomlText, raw: &RawJob) -> Result<BTreeSet<String>> {
    let (source, target) = (raw.source.get_ref(), raw.target.get_ref());
    let source_paths = [&source.path];
    let target_paths = [&target.path, &target.results, &target.schema_path, &raw.rejects];
    let mut needed: BTreeSet<String> = references(&raw.state).into_iter().collect();
    for (name, own, paths) in [
        (&source.connection, RawConnection::from(source), &source_paths[..]),
        (&target.connection, RawConnection::from(target), &target_paths[..]),
    ] {
        let named = match name {
            Some(name) => named_connection(text, name, &mut needed)?,
            None => None,
        };
        let connections = || named.iter().chain([&own]);
        let logins = connections().flat_map(|keys| [&keys.uri, &keys.password]);
        needed.extend(logins.chain(paths.iter().copied()).flat_map(references));
        if connections().all(|keys| keys.credentials.is_none()) {
            let clouds = paths.iter().filter_map(|path| Cloud::of(value(path)));
            needed.extend(clouds.map(|cloud| variables_of(cloud).to_owned()));
        }
    }
    let mut masks = raw.transform.iter().filter_map(|entry| entry.get_ref().mask.as_ref());
    if masks.any(|masks| has_digests(masks.get_ref())) {
        needed.insert(KEY_VARIABLE.to_owned());
    }
    Ok(needed)
}

/// Each cloud has several ways to sign in, so only the start of their names is known.
fn variables_of(cloud: Cloud) -> &'static str {
    match cloud {
        Cloud::S3 => "AWS_*",
        Cloud::Azure => "AZURE_*",
        Cloud::Google => "GOOGLE_*",
    }
}

fn named_connection(
    job: &TomlText,
    name: &Spanned<String>,
    needed: &mut BTreeSet<String>,
) -> Result<Option<RawConnection>> {
    let is_elsewhere = std::env::var_os(connection::FILE_VARIABLE).is_some();
    let is_known = is_elsewhere || connection::file_of(job).exists();
    if is_elsewhere || !is_known {
        needed.insert(connection::FILE_VARIABLE.to_owned());
    }
    is_known.then(|| connection::named(job, name).map(|(_, keys)| keys)).transpose()
}

fn has_digests(masks: &PathTable) -> bool {
    let PathTable::Table(masks) = masks else { return false };
    masks.iter().any(|(_, mask)| !mask.get_ref().trim().eq_ignore_ascii_case("redact"))
}

fn references(setting: &Setting) -> Vec<String> {
    names_in(value(setting))
}

fn value(setting: &Setting) -> &str {
    setting.as_ref().map_or("", |setting| setting.get_ref())
}
