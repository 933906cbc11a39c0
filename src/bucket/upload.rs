//! Sends a local file to a bucket: whole, or in parts that are retried one by one.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use object_store::multipart::PartId;
use object_store::{Attribute, Attributes, MultipartId, PutPayload};

use super::{Client, FIRST_CONTACT, Key, MARK};
use crate::error::{ErrorKind, IoContext, Result};
use crate::job::Cloud;
use crate::patience::{Patience, Stop};
use crate::threads;

/// Above the clouds' least of 5 MiB, and the same for every part but the last, as R2 demands.
const PART_BYTES: u64 = 8 << 20;
/// Each holds one part in memory.
const SENDERS: usize = 4;

struct Upload<'a> {
    client: &'a Client,
    file: &'a File,
    folder: &'a Path,
    key: &'a Key,
    size: u64,
}

impl Client {
    /// Gives all of `file`, which is in `folder`, a key that nothing else uses. Returns its size.
    pub fn upload(
        &self,
        file: &File,
        folder: &Path,
        key: &Key,
        content_type: &'static str,
    ) -> Result<u64> {
        let size = file.metadata().doing(READ, folder)?.len();
        let upload = Upload { client: self, file, folder, key, size };
        let mark = key.filename().unwrap_or_default().to_owned();
        let mut attributes = Attributes::new();
        attributes.insert(MARK, mark.into());
        attributes.insert(Attribute::ContentType, content_type.into());
        if size <= PART_BYTES { upload.whole(attributes) } else { upload.in_parts(attributes) }?;
        Ok(size)
    }

    pub fn put_empty(&self, key: &Key) -> Result<()> {
        let put = || self.service.store.put_opts(key, PutPayload::new(), Default::default());
        self.request("write", key, put).map(drop)
    }
}

const READ: &str = "read a temporary file in the folder";

impl Upload<'_> {
    fn whole(&self, attributes: Attributes) -> Result<()> {
        let (store, bytes) = (&self.client.service.store, self.read_part(0)?);
        let put = || store.put_opts(self.key, bytes.clone(), attributes.clone().into());
        self.client.request("write", self.key, put).map(drop)
    }

    fn in_parts(&self, mut attributes: Attributes) -> Result<()> {
        let (client, store) = (self.client, &self.client.service.store);
        // The library refuses them there. Azure itself remembers what a copy was made from.
        if client.spec.cloud == Cloud::Azure {
            attributes = Attributes::new();
        }
        let create = || store.create_multipart_opts(self.key, attributes.clone().into());
        let id = client.request("write", self.key, create)?;
        let sent = self.send_parts(&id).and_then(|parts| self.complete(&id, parts));
        if sent.is_err() {
            // Parts are billed until they are aborted, so this goes out even after a signal.
            let timeout = client.patience.timeout.min(FIRST_CONTACT);
            let patience = Patience { timeout, stop: Stop::default(), ..client.patience.clone() };
            if client.wait(&patience, store.abort_multipart(self.key, &id)).is_err() {
                tracing::warn!("cannot abort the unfinished upload {}/{}", client.url(), self.key);
            }
        }
        sent
    }

    fn send_parts(&self, id: &MultipartId) -> Result<Vec<PartId>> {
        threads::share_out(self.size.div_ceil(PART_BYTES) as usize, SENDERS, |index| {
            let (store, bytes) = (&self.client.service.store, self.read_part(index)?);
            let put = || store.put_part(self.key, id, index, bytes.clone());
            self.client.request("write", self.key, put)
        })
    }

    fn complete(&self, id: &MultipartId, parts: Vec<PartId>) -> Result<()> {
        let (client, store) = (self.client, &self.client.service.store);
        let complete = || store.complete_multipart(self.key, id, parts.clone());
        let is_there = || matches!(client.find(self.key), Ok(Some(it)) if it.size == self.size);
        match client.request("write", self.key, complete) {
            // A store refuses to complete an upload twice, as it is asked to after a lost reply.
            Err(error) if error.kind == ErrorKind::Failed && is_there() => Ok(()),
            completed => completed.map(drop),
        }
    }

    fn read_part(&self, index: usize) -> Result<PutPayload> {
        let start = index as u64 * PART_BYTES;
        let mut bytes = vec![0; (self.size - start).min(PART_BYTES) as usize];
        self.file.read_exact_at(&mut bytes, start).doing(READ, self.folder)?;
        Ok(bytes.into())
    }
}
