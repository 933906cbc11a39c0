//! A path in object storage, and the keys that say how to reach its bucket.

use std::path::PathBuf;

use toml::Spanned;
use url::Url;

use super::connection::Connection;
use super::raw::{RawConnection, RawJob};
use super::text::{TomlText, spans};
use super::{Destination, FilesSpec, Job, Place, SourceSpec};
use crate::error::Result;

#[derive(Clone, Copy, PartialEq)]
pub enum Cloud {
    S3,
    Azure,
    Google,
}

const SCHEMES: [(&str, Cloud); 3] =
    [("s3", Cloud::S3), ("az", Cloud::Azure), ("gs", Cloud::Google)];

impl Cloud {
    /// The cloud whose scheme `path` starts with.
    pub fn of(path: &str) -> Option<Self> {
        let (scheme, _) = path.split_once("://")?;
        SCHEMES.iter().find(|(name, _)| name.eq_ignore_ascii_case(scheme)).map(|(_, cloud)| *cloud)
    }
}

#[derive(Clone)]
pub struct BucketSpec {
    pub cloud: Cloud,
    pub name: String,
    /// The scheme and the name, as in `s3://exports`.
    pub url: String,
    pub keys: BucketKeys,
    pub tls_ca: Option<PathBuf>,
}

#[derive(Clone, Default)]
pub struct BucketKeys {
    pub region: Option<String>,
    pub endpoint: Option<Endpoint>,
    /// Whether to ask the machine's metadata service for credentials.
    pub uses_instance: bool,
}

/// An HTTP address with no secret in it, so that messages and the state may hold it.
#[derive(Clone)]
pub struct Endpoint(Url);

impl Endpoint {
    pub const FORM: &str = "write it as https://host or http://host:port, with no login or query";

    pub fn parse(text: &str) -> Option<Self> {
        let url = Url::parse(text.trim()).ok()?;
        let is_bare = url.username().is_empty()
            && url.password().or(url.query()).or(url.fragment()).is_none();
        (is_bare && ["http", "https"].contains(&url.scheme())).then_some(Self(url))
    }

    pub fn as_str(&self) -> &str {
        self.0.as_str().trim_end_matches('/')
    }

    pub fn host(&self) -> &str {
        self.0.host_str().unwrap_or_default()
    }

    pub fn is_plain_http(&self) -> bool {
        self.0.scheme() == "http"
    }
}

/// Whether `text` can stand in a host name or a URL's path as it is.
pub fn is_plain_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

impl BucketKeys {
    pub(super) fn overlaid(self, text: &TomlText, keys: &RawConnection) -> Result<Self> {
        let endpoint = keys.endpoint.as_ref().map(|setting| {
            Endpoint::parse(setting.get_ref())
                .ok_or_else(|| text.error(setting, "this is not an endpoint").fix(Endpoint::FORM))
        });
        if let Some(region) = keys.region.as_ref().filter(|name| !is_plain_name(name.get_ref())) {
            return Err(text.error(region, "this is not a region").fix("write one like eu-west-1"));
        }
        // The value is not shown, since it may be a key that was put in the wrong place.
        let uses_instance = match &keys.credentials {
            None => self.uses_instance,
            Some(word) if word.get_ref().eq_ignore_ascii_case("instance") => true,
            Some(other) => {
                return Err(text
                    .error(other, r#"`credentials` can only be "instance""#)
                    .fix("remove it, and put keys in the cloud's usual environment variables"));
            }
        };
        Ok(Self {
            region: keys.region.clone().map(Spanned::into_inner).or(self.region),
            endpoint: endpoint.transpose()?.or(self.endpoint),
            uses_instance,
        })
    }
}

impl BucketSpec {
    /// The bucket that `path` is in, and the rest of the path. `None` for a local path.
    pub(super) fn split<'a, T>(
        text: &TomlText,
        setting: &Spanned<T>,
        path: &'a str,
        connection: &Connection,
    ) -> Result<Option<(Box<Self>, &'a str)>> {
        let Some((scheme, rest)) = path.split_once("://") else { return Ok(None) };
        let refuse = |what: &str, fix: &str| Err(text.error(setting, what).fix(fix));
        let scheme = scheme.to_lowercase();
        let Some(cloud) = Cloud::of(path) else {
            return refuse(
                &format!("`{scheme}://` is not a place for files"),
                "use a local path, s3://, az:// or gs://",
            );
        };
        let (name, key) = rest.split_once('/').unwrap_or((rest, ""));
        if !is_plain_name(name) {
            return refuse(
                "this is not the name of a bucket",
                &format!("write {scheme}://bucket/file, with no login or placeholder in `bucket`"),
            );
        }
        // What follows a `?` is most likely a signature, which would then be shown in every summary.
        if key.contains(|c: char| c == '?' || c.is_control())
            || key.split('/').any(|segment| segment == "..")
        {
            return refuse(
                "a path in a bucket cannot hold `?`, `..` or a control character",
                "take it out; tokens go in the cloud's usual environment variables",
            );
        }
        let bucket = Self {
            cloud,
            name: name.to_owned(),
            url: format!("{scheme}://{name}"),
            keys: BucketKeys::clone(&connection.bucket),
            tls_ca: connection.tls_ca.clone(),
        };
        Ok(Some((Box::new(bucket), key)))
    }
}

impl Job {
    /// The buckets of the files that it writes.
    pub fn buckets(&self) -> impl Iterator<Item = &BucketSpec> {
        self.written_files().filter_map(|spec| spec.bucket.as_deref())
    }

    /// The target's files, and its schema, results and rejects.
    pub fn written_files(&self) -> impl Iterator<Item = &FilesSpec> {
        let target = match &self.target.destination {
            Destination::Files(files) => Some(files),
            _ => None,
        };
        let schema = self.target.schema.as_ref().map(|schema| &schema.file);
        [target, schema, self.target.results(), self.rejects.as_ref()].into_iter().flatten()
    }
}

/// Refuses keys that no bucket would use, or that two clouds would have to share.
pub(super) fn check_keys(text: &TomlText, raw: &RawJob, job: &Job) -> Result<()> {
    const REASON: &str = "applies only to a path in s3://, az:// or gs://";
    let (source, target) = (raw.source.get_ref(), raw.target.get_ref());
    if !matches!(&job.source, SourceSpec::File(file) if matches!(file.place, Place::Bucket(..))) {
        text.refuse(spans!(source, region, endpoint, credentials), REASON)?;
    }
    let Some(first) = job.buckets().next() else {
        return text.refuse(spans!(target, region, endpoint, credentials), REASON);
    };
    if first.keys.endpoint.is_some() && job.buckets().any(|other| other.cloud != first.cloud) {
        return Err(text
            .error(&raw.target, "one `endpoint` cannot serve buckets in two clouds")
            .fix("keep `path`, `schema_path` and `rejects` in one cloud"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::job::JobFile;
    use crate::patience::Stop;

    #[test]
    fn results_and_rejects_go_to_the_targets_endpoint() {
        let text = "on_error = 'reject'\nrejects = 's3://b/rejects.jsonl'\n\
            [target]\nuri = 'mongodb://localhost/shop'\nresults = 's3://b/results.jsonl'\n\
            endpoint = 'http://localhost:9000'";
        let file = JobFile::read_for_library("job.toml".as_ref(), Some(text)).unwrap();
        let job = file.validate(&Stop::default()).unwrap();
        let endpoints = job.buckets().map(|bucket| Some(bucket.keys.endpoint.as_ref()?.as_str()));
        assert_eq!(Vec::from_iter(endpoints), [Some("http://localhost:9000"); 2]);
    }
}
