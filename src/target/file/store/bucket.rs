//! A bucket as a store: an upload to a hidden key, then a copy to the file's name.
//!
//! Invariant: a staged object that is gone counts as published only with evidence. An empty sentinel
//! is therefore written after the copy, and deleted once the state has advanced. An object
//! that is still staged may have been copied too, and the copy is known by its mark.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Arrival, Draft, JobSource, PublishStatus, Staged, Staging, Store, staging_lost};
use crate::bucket::{Client, Copied, Key};
use crate::crash;
use crate::disk;
use crate::error::{Error, ErrorKind, Result};
use crate::job::{BucketSpec, Job};
use crate::target::in_doubt;

/// S3 copies up to 5 GB in one request. Sizes are counted before compression, which can add a little.
const MAX_BYTES: u64 = (4 << 30) - (64 << 20);
const COMPARED_BYTES: u64 = 8 << 20;

const STAGING_DELETED: &str = "another program has since deleted the job's hidden objects";

pub struct Bucket {
    client: Client,
    /// The folder of the job's staged objects.
    hidden: Key,
    scratch_folder: PathBuf,
}

/// Where a job stages its objects.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HiddenFolder {
    bucket: String,
    host: String,
    folder: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StagedObject {
    place: HiddenFolder,
    /// Its name there, which is also the mark that its copy has.
    mark: String,
    size: u64,
    destination: PathBuf,
    arrival: Arrival,
    /// False if release 0.1.0 staged it, without a sentinel.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    has_sentinel: bool,
}

/// What has the name that a staged object is on its way to.
#[derive(Clone, Copy, PartialEq)]
enum Occupant {
    Nothing,
    Copy,
    /// Azure leaves an empty blob where it gave a copy up.
    FailedCopy,
    Stranger,
}

impl Bucket {
    pub fn new(job: &Job, spec: &BucketSpec, hidden: &Path) -> Result<Self> {
        let client = Client::new(spec, &job.patience)?;
        let hidden = client.key(&hidden.to_string_lossy())?;
        Ok(Self { client, hidden, scratch_folder: job.scratch_folder.clone() })
    }

    fn place(&self) -> HiddenFolder {
        HiddenFolder {
            bucket: self.client.url().to_owned(),
            host: self.client.host().to_owned(),
            folder: self.hidden.to_string(),
        }
    }

    fn key(&self, name: &Path) -> Result<Key> {
        self.client.key(&name.to_string_lossy())
    }

    fn staged_key(&self, mark: &str) -> Result<Key> {
        self.client.key(&format!("{}/{mark}", self.hidden))
    }

    fn build_sentinel_key(&self, object: &StagedObject) -> Result<Key> {
        self.staged_key(&format!("published-{}", object.mark))
    }

    /// `is_unsure` if a copy may have been made already.
    pub(super) fn deliver(&self, object: &StagedObject, mut is_unsure: bool) -> Result<String> {
        let staged = self.staged_key(&object.mark)?;
        let name = self.client.patience().retry(|| {
            let (name, occupant) = self.find_room(object, is_unsure)?;
            if occupant == Occupant::Copy {
                return Ok(name);
            }
            let may_replace =
                matches!(object.arrival, Arrival::Replacing) || occupant == Occupant::FailedCopy;
            let copied = self.client.copy(&staged, &self.key(&name)?, may_replace);
            match copied.inspect_err(|_| is_unsure = true)? {
                Copied::Done => Ok(name),
                Copied::Taken => {
                    Err(Error::new(ErrorKind::Passing, "another writer took the name")
                        .at(self.display(&name))
                        .fix("run again"))
                }
                Copied::Gone if is_unsure => Err(in_doubt(object.name(), STAGING_DELETED)),
                Copied::Gone => Err(staging_lost(format!("{}/{staged}", self.client.url()))),
            }
        })?;
        crash::point("copied");
        self.client.put_empty(&self.build_sentinel_key(object)?)?;
        self.client.delete(&staged)?;
        Ok(self.display(&name))
    }

    pub(super) fn has_no_copy(&self, object: &StagedObject) -> bool {
        self.occupant(&object.destination, object, true).is_ok_and(|it| it != Occupant::Copy)
    }

    /// The name that the object has or should get, and what is there now.
    fn find_room(&self, object: &StagedObject, is_unsure: bool) -> Result<(PathBuf, Occupant)> {
        let replaces = matches!(object.arrival, Arrival::Replacing);
        let (mut last, mut met_stranger) = (Occupant::Nothing, false);
        let name = object.arrival.first_name(&object.destination, self, |name| {
            last = self.occupant(name, object, is_unsure)?;
            met_stranger |= last == Occupant::Stranger;
            Ok(last == Occupant::Stranger)
        });
        let has_looked = name.is_ok() || matches!(object.arrival, Arrival::Alone);
        let is_ours = matches!(last, Occupant::Copy | Occupant::FailedCopy);
        // The stranger may have come first, or may have replaced a copy that was already read.
        if is_unsure && has_looked && met_stranger && !is_ours && !replaces {
            return Err(in_doubt(object.name(), "another file now has their file's name"));
        }
        Ok((name?, last))
    }

    fn occupant(&self, name: &Path, object: &StagedObject, is_unsure: bool) -> Result<Occupant> {
        let key = self.key(name)?;
        let Some(found) = self.client.find(&key)? else { return Ok(Occupant::Nothing) };
        let is_whole = found.size == object.size;
        Ok(match found.mark.map(|mark| mark == object.mark) {
            Some(true) if is_whole => Occupant::Copy,
            Some(true) => Occupant::FailedCopy,
            // Some compatible stores and proxies drop the mark.
            None if is_unsure && is_whole && self.has_same_bytes(&key, object)? => Occupant::Copy,
            Some(false) | None => Occupant::Stranger,
        })
    }

    fn has_same_bytes(&self, key: &Key, object: &StagedObject) -> Result<bool> {
        let staged = self.staged_key(&object.mark)?;
        for start in (0..object.size).step_by(COMPARED_BYTES as usize) {
            let bytes = start..object.size.min(start + COMPARED_BYTES);
            if self.client.read(key, bytes.clone())? != self.client.read(&staged, bytes)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl Store for Bucket {
    fn staging(&self) -> Staging {
        Staging::Bucket(self.place())
    }

    fn display(&self, name: &Path) -> String {
        format!("{}{}", self.client.url(), name.display())
    }

    fn name_of(&self, displayed: &str) -> Option<PathBuf> {
        displayed.strip_prefix(self.client.url()).filter(|key| key.starts_with('/')).map(Into::into)
    }

    fn max_size(&self) -> Option<u64> {
        Some(MAX_BYTES)
    }

    fn reach(&self) -> Result<()> {
        self.client.reach(&self.hidden)
    }

    fn is_taken(&self, name: &Path) -> Result<bool> {
        self.reach()?;
        Ok(self.client.find(&self.key(name)?)?.is_some())
    }

    fn remove(&self, name: &Path) -> Result<()> {
        self.client.delete(&self.key(name)?)
    }

    /// Only a write would prove the right to write.
    fn check(&self) -> Result<()> {
        self.reach()
    }

    fn create(&self, _id: &str) -> Result<Draft> {
        let path = self.scratch_folder.clone();
        Ok(Draft { file: disk::scratch_file(&path)?, path })
    }

    fn stage(&self, draft: Draft, name: PathBuf, arrival: Arrival) -> Result<Staged> {
        let destination = arrival.free_name(&name, self)?;
        // Never used twice, since a request that was given up on can still arrive.
        let mark = format!("{}.tmp", uuid::Uuid::new_v4().simple());
        let key = self.staged_key(&mark)?;
        let size = self.client.upload(&draft.file, &draft.path, &key, content_type(&name))?;
        let place = self.place();
        Ok(Staged::Bucket(StagedObject {
            place,
            mark,
            size,
            destination,
            arrival,
            has_sentinel: true,
        }))
    }

    fn publish(&self, staged: &Staged) -> Result<String> {
        match staged {
            Staged::Bucket(object) => self.deliver(object, false),
            Staged::Local(_) => Err(staged.misplaced()),
        }
    }

    fn remove_sentinel(&self, staged: &Staged) -> Result<()> {
        match staged {
            Staged::Bucket(object) => self.client.delete(&self.build_sentinel_key(object)?),
            Staged::Local(_) => Err(staged.misplaced()),
        }
    }
}

impl HiddenFolder {
    /// `None` if the job no longer names this bucket.
    fn open(&self, job: JobSource) -> Result<Option<Bucket>> {
        let job = job()?;
        let spec = job.buckets().find(|spec| spec.url == self.bucket);
        spec.map(|spec| Bucket::new(&job, spec, self.folder.as_ref())).transpose()
    }

    pub fn clean(&self, job: JobSource) -> Result<()> {
        let Some(Bucket { client, hidden, .. }) = self.open(job)? else {
            let Self { bucket, folder, .. } = self;
            tracing::warn!("the job has left {bucket}; delete {folder}/ there, if it exists");
            return Ok(());
        };
        if client.exists(&hidden)? {
            client.list_objects(&hidden)?.iter().try_for_each(|it| client.delete(&it.location))?;
        }
        Ok(())
    }
}

impl StagedObject {
    pub fn name(&self) -> String {
        format!("{}{}", self.place.bucket, self.destination.display())
    }

    /// `opened` keeps the bucket for the commit's other objects, which are staged in the same place.
    pub fn inspect_status(
        &self,
        job: JobSource,
        opened: &mut Option<Bucket>,
    ) -> Result<PublishStatus> {
        let doubt = |reason: &str| Err(in_doubt(self.name(), reason));
        if opened.is_none() {
            *opened = self.place.open(job)?;
        }
        let Some(bucket) = opened else { return doubt("the job now writes to another place") };
        if !bucket.client.exists(&bucket.hidden)? {
            return doubt("their bucket no longer exists");
        }
        if bucket.client.find(&bucket.build_sentinel_key(self)?)?.is_some() {
            return Ok(PublishStatus::Published);
        }
        if bucket.client.find(&bucket.staged_key(&self.mark)?)?.is_some() {
            return Ok(PublishStatus::Staged);
        }
        // At another address, only the copy itself shows that this is the same bucket.
        let is_same_bucket = bucket.place() == self.place;
        if (is_same_bucket && !self.has_sentinel)
            || bucket.occupant(&self.destination, self, false)? == Occupant::Copy
        {
            return Ok(PublishStatus::Published);
        }
        if is_same_bucket {
            return doubt(STAGING_DELETED);
        }
        doubt(&format!("the bucket was then on {}", self.place.host))
    }
}

fn content_type(name: &Path) -> &'static str {
    match name.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("jsonl" | "ndjson") => "application/x-ndjson",
        Some("json") => "application/json",
        Some("csv") => "text/csv; charset=utf-8",
        Some("tsv") => "text/tab-separated-values; charset=utf-8",
        Some("parquet") => "application/vnd.apache.parquet",
        Some("xlsx") => "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
        Some("gz") => "application/gzip",
        Some("zst") => "application/zstd",
        _ => "application/octet-stream",
    }
}
