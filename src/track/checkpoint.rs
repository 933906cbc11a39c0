//! Where a job stands: its position and its ledger. A resume point is one of these.

use serde::{Deserialize, Serialize};

use super::changes::Following;
use super::files::FileProgress;
use super::key_reuse::TableSample;
use super::ledger::{self, Segment};
use crate::error::{Error, Result};
use crate::identity::Key;
use crate::job::{Job, Mode, Stream};
use crate::source::KeyRange;
use crate::value::shell;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checkpoint {
    pub definition: Definition,
    /// The highest key that the forward pass has exported.
    pub position: Option<Key>,
    /// The ledger says nothing about keys at or below this one, so they are left alone.
    pub floor: Option<Key>,
    /// Set on a shard's: the keys above this one are the next shard's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ceiling: Option<Key>,
    pub segments: Vec<Segment>,
    pub rejects: Rejects,
    /// Set with `mode = "changes"`. The position is then the copy's.
    pub changes: Option<Following>,
    /// Set if files are tracked whole. The position is then only for show.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub files: Option<FileProgress>,
    /// Which incarnation of the source this is about, if that is known.
    pub incarnation: Option<String>,
    /// Set if the source is a SQL table.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub table_sample: Option<TableSample>,
}

/// The documents that were set aside. They are in the ledger too, and so count as handled.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Rejects {
    pub waiting: Vec<Segment>,
    /// Those that an unfinished retry is going through, and those that it has taken.
    pub retrying: Vec<Segment>,
    pub retried: Vec<Segment>,
}

/// The settings that give a position its meaning.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Definition {
    database: String,
    collection: String,
    field: String,
    mode: Mode,
    collation: Option<String>,
}

impl Checkpoint {
    pub fn fresh(job: &Job, stream: &Stream) -> Self {
        let definition = Definition::of(job, stream);
        let (segments, rejects) = Default::default();
        Self {
            definition,
            position: None,
            floor: None,
            ceiling: None,
            segments,
            rejects,
            changes: None,
            files: job.track.is_by_file.then(FileProgress::default),
            incarnation: None,
            table_sample: None,
        }
    }

    pub fn tracked_field(&self) -> &str {
        &self.definition.field
    }

    pub fn collection(&self) -> &str {
        &self.definition.collection
    }

    /// Every set of identities that it holds.
    pub fn ledgers(&mut self) -> impl Iterator<Item = &mut Vec<Segment>> {
        let Rejects { waiting, retrying, retried } = &mut self.rejects;
        let bookmarks = self.files.as_mut().map(|files| &mut files.bookmarks);
        [&mut self.segments, waiting, retrying, retried].into_iter().chain(bookmarks)
    }

    /// Everything above `key` is still to export, and nothing at or below it.
    pub fn after(job: &Job, stream: &Stream, key: Key) -> Self {
        Self { position: Some(key.clone()), floor: Some(key), ..Self::fresh(job, stream) }
    }

    /// Takes in what the shard of the next range has exported.
    pub fn extend(&mut self, mut shard: Self) {
        // Without a ledger, the floor follows the position.
        if shard.position.is_some() && shard.floor == shard.position {
            self.floor.clone_from(&shard.position);
        }
        self.ledgers().zip(shard.ledgers()).for_each(|(ours, theirs)| ours.append(theirs));
        self.position = shard.position.or(self.position.take());
    }

    /// The keys that the job may export at all.
    pub fn eligible(&self, job: &Job) -> KeyRange {
        KeyRange::all()
            .above(job.track.start_after.as_ref())
            .above(self.floor.as_ref())
            .up_to(self.ceiling.as_ref())
    }

    /// The position, or once a copy is done, the change stream's.
    pub fn shown_position(&self) -> Option<Key> {
        let following = self.changes.as_ref().filter(|changes| !changes.is_copying);
        following.map(|changes| changes.token.clone()).or_else(|| self.position.clone())
    }

    pub fn is_at(&self, other: &Self) -> bool {
        let ids = |checkpoint: &Self| ledger::ids(&checkpoint.segments);
        self.shown_position() == other.shown_position()
            && self.floor == other.floor
            && ids(self) == ids(other)
    }

    pub fn check_fits(&self, job: &Job, stream: &Stream) -> Result<()> {
        let (was, now) = (self.definition.settings(), Definition::of(job, stream).settings());
        match was.into_iter().zip(now).find(|(was, now)| was != now) {
            None => Ok(()),
            Some(((name, was), (_, now))) => Err(Error::bad_job(format!(
                "the job's {name} has changed from {was} to {now}, so its position no longer applies"
            ))
            .fix("change it back, or run `exporter reset` to start afresh")),
        }
    }
}

impl Definition {
    fn of(job: &Job, stream: &Stream) -> Self {
        Self {
            database: job.source.database().to_owned(),
            collection: stream.collection.clone(),
            field: job.track.tracked_by().to_owned(),
            mode: job.track.mode,
            collation: job
                .source
                .collation()
                .map(|collation| shell::display(collation.doc().as_value())),
        }
    }

    fn settings(&self) -> [(&'static str, String); 5] {
        [
            ("database", format!("`{}`", self.database)),
            ("collection", format!("`{}`", self.collection)),
            ("tracked field", format!("`{}`", self.field)),
            ("mode", format!("{:?}", self.mode).to_lowercase()),
            ("collation", self.collation.clone().unwrap_or_else(|| "none".to_owned())),
        ]
    }
}
