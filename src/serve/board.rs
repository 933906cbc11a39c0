//! What is known about each job in the folder. Nothing slow happens under its lock.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};

use super::timing::Timing;
use crate::error::{Error, Result};
use crate::job::{self, Job, JobFile};
use crate::patience::Stop;
use crate::run::{Counts, Status, Watch};

pub struct Board {
    pub folder: PathBuf,
    pub node: String,
    /// Whether the user has named the node, as one of several.
    pub has_peers: bool,
    /// By file name.
    slots: Mutex<BTreeMap<String, Slot>>,
    changed: Condvar,
    /// What each TOML file looked like when it was read, job or not.
    stamps: Mutex<BTreeMap<PathBuf, [i64; 4]>>,
    /// When somebody last asked for the dashboard or the metrics.
    watched_at: Mutex<Option<Instant>>,
}

pub struct Slot {
    pub job: Result<Loaded>,
    /// The node that has the job. `None` if that is not known yet, or if there is only this one.
    pub node: Option<String>,
    /// `None` until the job's state has said when it last ran.
    pub timing: Option<Timing>,
    /// Whether a person has asked for a run.
    pub is_requested: bool,
    pub activity: Option<Activity>,
    pub watch: Watch,
    /// Its file is gone. It leaves the board once it is idle.
    pub is_removed: bool,
    pub error: Option<Error>,
    pub status: Option<Arc<Status>>,
    pub backlog: Option<u64>,
    pub surveyed_at: Option<Instant>,
    pub totals: Totals,
}

#[derive(Clone)]
pub struct Loaded {
    pub file: Arc<JobFile>,
    /// Only for showing. Each run validates the file anew, for its dates and its secrets.
    pub job: Result<Arc<Job>>,
}

/// A worker has the job.
pub struct Activity {
    pub stop: Stop,
    /// Unset while a continuous job only looks for news.
    pub running_since: Option<DateTime<Utc>>,
}

/// Since this process started.
#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub counts: Counts,
    pub successes: u64,
    pub failures: u64,
}

impl Board {
    pub fn new(folder: PathBuf, node: String, has_peers: bool) -> Self {
        let (slots, changed, stamps, watched_at) = Default::default();
        Self { folder, node, has_peers, slots, changed, stamps, watched_at }
    }

    pub fn slots(&self) -> MutexGuard<'_, BTreeMap<String, Slot>> {
        lock(&self.slots)
    }

    /// Changes a job's slot, if it is still there, and has the supervisor look again.
    pub fn update<T>(&self, id: &str, change: impl FnOnce(&mut Slot) -> T) -> Option<T> {
        let result = self.slots().get_mut(id).map(change);
        self.changed.notify_all();
        result
    }

    pub fn wait(&self, slots: MutexGuard<BTreeMap<String, Slot>>, at_most: Duration) {
        drop(self.changed.wait_timeout(slots, at_most));
    }

    pub fn note_watcher(&self) {
        *lock(&self.watched_at) = Some(Instant::now());
    }

    pub fn was_watched_within(&self, time: Duration) -> bool {
        lock(&self.watched_at).is_some_and(|then| then.elapsed() < time)
    }

    /// Notices added, edited and removed jobs.
    pub fn rescan(&self) {
        let mut known = lock(&self.stamps);
        // A folder that cannot be listed just now has not lost its jobs.
        let Ok(paths) = job::toml_files(&self.folder) else { return };
        let found: BTreeMap<_, _> = paths
            .into_iter()
            .filter_map(|path| Some((stamp(&path)?, path)))
            .map(|(stamp, path)| (path, stamp))
            .collect();
        for path in known.keys().filter(|path| !found.contains_key(*path)) {
            self.put(path, None);
        }
        for (path, _) in found.iter().filter(|(path, stamp)| known.get(*path) != Some(stamp)) {
            self.put(path, job::is_job(path).then(|| self.load(path)));
        }
        *known = found;
    }

    fn load(&self, path: &Path) -> Result<Loaded> {
        let file = JobFile::read(path)?;
        let job = file.validate(&Stop::default()).map(Arc::new);
        let refuse = |what: &str, fix: &str| Err(Error::bad_job(what).at(path.display()).fix(fix));
        if job.as_ref().is_ok_and(|job| job.source.is_input() || job.target.is_stdout()) {
            return refuse("a served job has no standard input or output", "give `path` a file");
        }
        if self.has_peers && !file.state.is_shared() && file.node.is_none() {
            return refuse(
                "each node would export this job again, since its state is local",
                "set `state` to a MongoDB URI, or keep the job on one node with `node`",
            );
        }
        Ok(Loaded { file: Arc::new(file), job })
    }

    /// Whether this node is the one to run the job.
    pub fn has(&self, slot: &Slot) -> bool {
        slot.node.as_ref().map_or(slot.file().is_some_and(|file| !file.state.is_shared()), |node| {
            *node == self.node
        })
    }

    fn put(&self, path: &Path, job: Option<Result<Loaded>>) {
        let id = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let mut slots = self.slots();
        let Some(job) = job else {
            slots.get_mut(&id).into_iter().for_each(|slot| slot.is_removed = true);
            return;
        };
        let slot = slots.entry(id.clone()).or_insert_with(|| Slot::new(job.clone()));
        (slot.job, slot.is_removed) = (job, false);
        slot.error = slot.flaw().inspect(|error| tracing::error!("{id}: {error}"));
        match slot.file() {
            Some(file) if file.state.is_shared() => {}
            file => slot.node = file.and_then(|file| file.node.clone()).filter(|_| self.has_peers),
        }
        (slot.timing, slot.surveyed_at, slot.watch) = Default::default();
        self.changed.notify_all();
    }
}

impl Slot {
    fn new(job: Result<Loaded>) -> Self {
        Self {
            job,
            node: None,
            timing: None,
            is_requested: false,
            activity: None,
            watch: Watch::default(),
            is_removed: false,
            error: None,
            status: None,
            backlog: None,
            surveyed_at: None,
            totals: Totals::default(),
        }
    }

    /// What is wrong with the job's file.
    pub fn flaw(&self) -> Option<Error> {
        self.job.as_ref().and_then(|loaded| loaded.job.as_ref()).err().cloned()
    }

    /// The job's name, or the stem of a file that cannot be read.
    pub fn name<'a>(&'a self, id: &'a str) -> &'a str {
        self.file()
            .map_or_else(|| id.rsplit_once('.').map_or(id, |(stem, _)| stem), |file| &file.name)
    }

    pub fn file(&self) -> Option<&Arc<JobFile>> {
        self.job.as_ref().ok().map(|loaded| &loaded.file)
    }

    pub fn is_enabled(&self) -> bool {
        !self.is_removed && self.file().is_some_and(|file| file.enabled)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn stamp(path: &Path) -> Option<[i64; 4]> {
    let file = path.metadata().ok()?;
    Some([file.ctime(), file.ctime_nsec(), file.len() as i64, file.ino() as i64])
}
