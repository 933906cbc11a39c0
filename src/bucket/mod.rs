//! One bucket in S3, Azure Blob Storage or Google Cloud Storage. Knows nothing of commits.
//!
//! The library's own retries are off. Every request waits and retries through [`Patience`], so
//! that a signal stops it and the log shows it.

mod azure;
mod connect;
mod fault;
mod google;
mod s3;
mod upload;
mod variables;

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::TryStreamExt;
use object_store::{Attribute, CopyMode, CopyOptions, GetOptions, ObjectStoreExt};

pub use object_store::ObjectMeta as Listed;
pub use object_store::path::Path as Key;

use crate::error::{Error, ErrorKind, Result};
use crate::job::BucketSpec;
use crate::patience::{Backoff, Patience};
use connect::Service;
use fault::Fault;
use variables::Variables;

/// A run that cannot reach its bucket tries again to clean up, and both must fit into 15 s.
const FIRST_CONTACT: Duration = Duration::from_secs(7);
/// Long enough for a dropped connection, short enough that a wrong address is told at once.
const FIRST_RETRIES: Duration = Duration::from_secs(2);
/// The metadata that says which upload an object is, or is a copy of.
const MARK: Attribute = Attribute::Metadata(std::borrow::Cow::Borrowed("exporter"));

pub struct Client {
    spec: BucketSpec,
    service: Service,
    variables: Variables,
    patience: Patience,
    is_reached: AtomicBool,
}

pub struct Object {
    pub size: u64,
    /// The last segment of the key that it was uploaded to, if that is known.
    pub mark: Option<String>,
}

#[derive(PartialEq)]
pub enum Copied {
    Done,
    /// Another object has the name.
    Taken,
    /// There is nothing to copy.
    Gone,
}

impl Client {
    /// Fails if there are no credentials. Sends nothing yet.
    pub fn new(spec: &BucketSpec, patience: &Patience) -> Result<Self> {
        let mut variables = Variables::of_process();
        let service = connect::service(spec, patience, &mut variables)
            .map_err(|error| if error.at.is_some() { error } else { error.at(&spec.url) })?;
        Ok(Self {
            spec: spec.clone(),
            service,
            variables,
            patience: patience.clone(),
            is_reached: AtomicBool::new(false),
        })
    }

    /// As in `s3://exports`.
    pub fn url(&self) -> &str {
        &self.spec.url
    }

    /// Tells buckets of one name apart: the endpoint or the account. Holds no secret.
    pub fn host(&self) -> &str {
        &self.service.host
    }

    pub fn patience(&self) -> &Patience {
        &self.patience
    }

    /// The key of exactly these characters.
    pub fn key(&self, name: &str) -> Result<Key> {
        // `Key::from` would percent-encode the name a second time.
        Key::parse(name).map_err(|_| {
            Error::bad_job("this cannot be the name of an object")
                .at(format!("{}{}", self.url(), name.escape_debug()))
                .fix("take `..` and control characters out of the path")
        })
    }

    /// Whether the bucket exists. Lists `folder` to find out, since the answer for one object
    /// cannot tell a missing bucket from a missing object. Asks only until it has once been told yes.
    pub fn exists(&self, folder: &Key) -> Result<bool> {
        let retry_for = self.patience.retry_for.min(FIRST_RETRIES);
        let mut patience = Patience { retry_for, ..self.patience.clone() };
        let (began, mut backoff) = (Instant::now(), Backoff::default());
        while !self.is_reached.load(Ordering::Relaxed) {
            let spent = Duration::from_secs(began.elapsed().as_secs());
            patience.timeout = patience.timeout.min(FIRST_CONTACT.saturating_sub(spent));
            let mut listing = self.service.store.list(Some(folder));
            match self.wait(&patience, listing.try_next()) {
                Ok(_) => self.is_reached.store(true, Ordering::Relaxed),
                Err(Fault::NotFound) => return Ok(false),
                Err(fault) => {
                    if began.elapsed() >= FIRST_RETRIES {
                        patience.retry_for = Duration::ZERO;
                    }
                    backoff.pause(&patience, self.explain("list", None, fault))?;
                }
            }
        }
        Ok(true)
    }

    /// Like [`Self::exists`], but a missing bucket is an error.
    pub fn reach(&self, folder: &Key) -> Result<()> {
        if self.exists(folder)? { Ok(()) } else { Err(self.missing()) }
    }

    /// Every object below `folder`.
    pub fn list_objects(&self, folder: &Key) -> Result<Vec<Listed>> {
        self.request("list", folder, || self.service.store.list(Some(folder)).try_collect())
    }

    /// The objects and folders directly in `folder`.
    pub fn names_in(&self, folder: &Key) -> Result<Vec<String>> {
        let found =
            self.request("list", folder, || self.service.store.list_with_delimiter(Some(folder)))?;
        let keys =
            found.objects.into_iter().map(|object| object.location).chain(found.common_prefixes);
        Ok(keys.filter_map(|key| key.filename().map(str::to_owned)).collect())
    }

    pub fn describe(&self, key: &Key) -> Result<Option<Listed>> {
        self.request("look for", key, || async {
            unless_missing(self.service.store.head(key).await)
        })
    }

    /// Fails if the object has been replaced since it was listed.
    pub fn read_version(&self, object: &Listed, bytes: Range<u64>) -> Result<Bytes> {
        let options = GetOptions {
            range: Some(bytes.into()),
            if_match: object.e_tag.clone(),
            ..GetOptions::default()
        };
        self.request("read", &object.location, || async {
            self.service.store.get_opts(&object.location, options.clone()).await?.bytes().await
        })
    }

    pub fn find(&self, key: &Key) -> Result<Option<Object>> {
        let head = GetOptions { head: true, ..GetOptions::default() };
        let found = self.request("look for", key, || async {
            unless_missing(self.service.store.get_opts(key, head.clone()).await)
        })?;
        Ok(found.map(|reply| {
            let own = reply.attributes.get(&MARK).map(|mark| mark.to_string());
            let inherited = || Some(reply.extensions.get::<azure::CopiedFrom>()?.0.clone());
            Object { size: reply.meta.size, mark: own.or_else(inherited) }
        }))
    }

    pub fn read(&self, key: &Key, bytes: Range<u64>) -> Result<Bytes> {
        self.request("read", key, || self.service.store.get_range(key, bytes.clone()))
    }

    pub fn delete(&self, key: &Key) -> Result<()> {
        self.request("delete", key, || async {
            let deleted = match &self.service.deleter {
                Some(deleter) => deleter.delete(key).await,
                None => self.service.store.delete(key).await,
            };
            unless_missing(deleted).map(drop)
        })
    }

    /// Tries once, because after a passing fault the copy may exist, and only the caller can tell.
    /// Some stores cannot refuse to replace, so the caller must also have looked first.
    pub fn copy(&self, from: &Key, to: &Key, may_replace: bool) -> Result<Copied> {
        let is_conditional = self.service.has_conditional_copy && !may_replace;
        let mode = if is_conditional { CopyMode::Create } else { CopyMode::Overwrite };
        let copy = self.service.store.copy_opts(from, to, CopyOptions::new().with_mode(mode));
        match self.wait(&self.patience, copy) {
            Ok(()) => Ok(Copied::Done),
            Err(Fault::NotFound) => Ok(Copied::Gone),
            Err(Fault::Conflict(_)) if is_conditional => Ok(Copied::Taken),
            Err(fault) => Err(self.explain("publish", Some(to), fault)),
        }
    }

    /// A request that is safe to repeat.
    fn request<T, Reply: Future<Output = object_store::Result<T>>>(
        &self,
        action: &str,
        key: &Key,
        send: impl Fn() -> Reply,
    ) -> Result<T> {
        self.patience.retry(|| {
            self.wait(&self.patience, send())
                .map_err(|fault| self.explain(action, Some(key), fault))
        })
    }

    fn wait<T>(
        &self,
        patience: &Patience,
        reply: impl Future<Output = object_store::Result<T>>,
    ) -> Result<T, Fault> {
        match patience.wait(self.url(), reply) {
            Ok(reply) => reply.map_err(|cause| Fault::of(&cause)),
            Err(error) if error.kind == ErrorKind::Passing => Err(Fault::Unreachable(error.what)),
            Err(error) => Err(Fault::Own(error)),
        }
    }
}

fn unless_missing<T>(reply: object_store::Result<T>) -> object_store::Result<Option<T>> {
    match reply {
        Err(cause) if matches!(Fault::of(&cause), Fault::NotFound) => Ok(None),
        reply => reply.map(Some),
    }
}
