//! The collections that a job writes: refuses those that cannot take its records, makes the others
//! ready, and finishes them.

use std::collections::{BTreeMap, HashSet};

use super::link::Link;
use super::swap::Swap;
use super::{indexes, options};
use crate::error::{Error, Result};
use crate::job::{EXPIRES_AT, Job, Mode, MongoTargetSpec, Stream};
use crate::mongo::Database;
use crate::target::Owner;
use crate::value::{OwnedDoc, Typed, Value};

pub struct Collections<'a> {
    job: &'a Job,
    spec: &'a MongoTargetSpec,
    owner: Owner,
    /// Whether each must exist before its first write. Not every transaction may create one.
    creates: bool,
    pub source: Option<Database>,
    /// The stream that is being written.
    pub stream: Option<Stream>,
    /// Those that have been admitted and made ready.
    ready: HashSet<String>,
    /// By output, with `replace`. `None` once it has been swapped in.
    pub swaps: BTreeMap<String, Option<Swap>>,
}

impl<'a> Collections<'a> {
    pub fn new(job: &'a Job, spec: &'a MongoTargetSpec, owner: &Owner, creates: bool) -> Self {
        let (source, ready, swaps) = Default::default();
        Self { job, spec, owner: owner.clone(), creates, source, stream: None, ready, swaps }
    }

    /// Refuses a collection that cannot take what the job would write.
    pub fn admit(&self, link: &Link, name: &str) -> Result<()> {
        self.refuse_own_source(link, name)?;
        let (job, spec, database) = (self.job, self.spec, &link.database);
        let refuse = |what: &str, fix: &str| {
            Err(Error::bad_job(format!("`{name}` {what}")).at(link.place()).fix(fix))
        };
        let entry = database.entry(name)?.unwrap_or_default();
        match entry.doc().get("type").and_then(Value::as_str) {
            Some("view") => {
                refuse("is a view, which cannot be written", "name another `collection`")
            }
            Some("timeseries") if spec.replace || job.track.mode == Mode::Changes => refuse(
                "is a time-series collection, whose documents cannot be replaced",
                r#"name another `collection`, or use mode = "new" without `replace`"#,
            ),
            // It has neither a unique `_id` nor transactions.
            Some("timeseries") if !spec.at_least_once => refuse(
                "is a time-series collection, which cannot be written exactly once",
                "set at_least_once = true to allow repeats after a crash",
            ),
            // The collection that took its place would be all on one shard.
            _ if spec.replace && is_sharded(database, name)? => refuse(
                "is sharded, and `replace` would undo that",
                "remove `replace`, or name another `collection`",
            ),
            _ if job.target.metadata.include_ttl
                && database.indexes(name)?.iter().any(indexes::blocks_expiry) =>
            {
                refuse(
                    &format!(
                        "has another index on `{EXPIRES_AT}`, so `include_ttl` cannot be honoured"
                    ),
                    "drop that index, or give it expireAfterSeconds: 0 and no filter",
                )
            }
            _ => Ok(()),
        }
    }

    /// The job would read what it writes.
    pub fn refuse_own_source(&self, link: &Link, name: &str) -> Result<()> {
        let (read, Some(source)) = (&self.job.source, &self.source) else { return Ok(()) };
        let is_behind_view = || -> Result<bool> {
            let entry =
                read.only_collection().map(|view| source.entry(view)).transpose()?.flatten();
            Ok(entry.is_some_and(|entry| {
                entry.doc().find("options.viewOn").and_then(Value::as_str) == Some(name)
            }))
        };
        if link.database.name == source.name
            && (read.reads(name) || is_behind_view()?)
            && link.database.shares(source, name)?
        {
            let what = format!("the target, `{}.{name}`, is the job's own source", source.name);
            return Err(
                Error::bad_job(what).fix("name another `database` or `collection` under [target]")
            );
        }
        Ok(())
    }

    /// The collection that takes the writes for this name.
    pub fn make_ready(&mut self, link: &Link, name: &str) -> Result<String> {
        if self.ready.insert(name.to_owned()) {
            self.admit(link, name)?;
            if !self.spec.replace {
                let options = self.read_source_options()?;
                if self.creates || !options.doc().is_empty() {
                    link.create(name, &options)?;
                }
                if self.job.target.metadata.include_ttl {
                    indexes::add(link, name, &[indexes::expiry()])?;
                }
            }
        }
        if self.spec.replace && !self.swaps.contains_key(name) {
            let swap = Swap::start(link, &self.owner, name, self.read_source_options()?)?;
            self.swaps.insert(name.to_owned(), Some(swap));
        }
        let swap = self.swaps.get(name).and_then(Option::as_ref);
        Ok(swap.map_or(name, |swap| &swap.staged).to_owned())
    }

    /// Indexes come after the documents, since building them at once is faster.
    pub fn finish(&mut self, link: &Link, stream: &Stream) -> Result<()> {
        let (job, replace) = (self.job, self.spec.replace);
        let omitted: &[&str] = match (replace, job.source_metadata.include_ttl) {
            (true, _) => &[],
            (false, true) => &["unique", "prepareUnique"],
            (false, false) => &["unique", "prepareUnique", "expireAfterSeconds"],
        };
        let copied = match &self.source {
            Some(source) if self.copies_indexes(stream) => {
                options::read_indexes(source, &stream.collection, omitted)?
            }
            _ => Vec::new(),
        };
        if copied.is_empty() && !replace {
            return Ok(());
        }
        for output in job.outputs_of(stream) {
            let collection = self.make_ready(link, &output)?;
            let mut all = if replace {
                options::read_indexes(&link.database, &output, &[])?
            } else {
                Vec::new()
            };
            all.extend(copied.iter().cloned());
            all.extend((replace && job.target.metadata.include_ttl).then(indexes::expiry));
            link.create(&collection, &OwnedDoc::new())?;
            indexes::add(link, &collection, &all)?;
        }
        Ok(())
    }

    /// The options of the stream's collection that its copy gets.
    fn read_source_options(&self) -> Result<OwnedDoc> {
        let (Some(source), Some(stream)) = (&self.source, &self.stream) else {
            return Ok(OwnedDoc::new());
        };
        if self.spec.replace && self.is_plain_copy(stream) {
            options::read_replica_options(source, &stream.collection)
        } else if self.spec.bulk.is_none() && self.job.keeps_ids(stream) {
            // Under a collation, ids that a script or a transform makes could collide.
            let all = options::read_options(source, &stream.collection)?;
            Ok(options::select_options(&all, &["collation"]))
        } else {
            Ok(OwnedDoc::new())
        }
    }

    fn is_plain_copy(&self, stream: &Stream) -> bool {
        self.spec.bulk.is_none()
            && stream.script.is_none()
            && self.job.transforms_of(stream).is_empty()
            && self.job.source.keeps_documents()
    }

    fn copies_indexes(&self, stream: &Stream) -> bool {
        let is_named_by_record =
            self.spec.bulk.as_ref().is_some_and(|bulk| bulk.collection.is_some());
        self.spec.copy_indexes.unwrap_or(self.is_plain_copy(stream)) && !is_named_by_record
    }
}

fn is_sharded(database: &Database, collection: &str) -> Result<bool> {
    let stats = database.server.ask(&database.name, OwnedDoc::of("collStats", collection))?;
    Ok(stats.is_ok_and(|stats| {
        matches!(stats.doc().get("sharded").map(Value::typed), Some(Typed::Bool(true)))
    }))
}
