//! Compares a job's state with its source and target. Changes nothing and takes no lock, so it works
//! beside a run.

use std::time::Duration;

use super::journal::Journal;
use super::spelling::Records;
use super::{Options, routing};
use crate::error::{Error, Result, Warning};
use crate::identity::{Identity, Key};
use crate::job::{Job, JobFile, Mode, NameFacts, Stream};
use crate::source::{KeyRange, Scan, Source, Sources};
use crate::target::{Delivery, Target};
use crate::track::{Tracker, Wishes};
use crate::transform::Route;

/// How many of the missing documents `verify` names.
const NAMED_MISSING: usize = 100;
/// How long `status` lets the server count.
const COUNT_WAIT: Duration = Duration::from_secs(5);

/// The documents above the position. `None` if they take too long to count.
pub fn waiting(file: &JobFile, job: &Job) -> Result<Option<u64>> {
    if job.source.is_input() {
        return Ok(None);
    }
    let counts = for_each_range(file, job, |view| view.tracker.backlog(Some(COUNT_WAIT)))?;
    Ok(counts.into_iter().sum())
}

/// What the next run would do with one stream.
pub struct DryRun {
    pub run: u64,
    pub query: String,
    /// How many documents the run would take, and how many of those are late.
    pub count: u64,
    pub late: u64,
    pub more: bool,
    pub destination: String,
}

pub fn dry_run(file: &JobFile, job: &Job, options: Options) -> Result<Vec<DryRun>> {
    for_each_range(file, job, |view| {
        let (tracker, run) = (&mut *view.tracker, view.run);
        let selection =
            tracker.select(Wishes { sweep: options.sweep, retry_rejects: false, run })?;
        let late = count_lacking(tracker, selection.catch_up, |_| ())?;
        let waiting = late + tracker.backlog(None)?.unwrap_or(0);
        let limit = job.limit.filter(|_| !options.drain);
        let count = waiting.min(limit.unwrap_or(u64::MAX));
        let position = tracker.checkpoint.position.as_ref();
        let range =
            selection.forward.unwrap_or_else(|| KeyRange::all().above(position).up_to(position));
        let query = match tracker.checkpoint.changes.as_ref().filter(|changes| !changes.is_copying)
        {
            Some(changes) => {
                format!(
                    "the changes to {} after {}",
                    view.stream.collection,
                    job.format_key(changes.token.value())
                )
            }
            None => view.source.describe(&Scan { expected: limit, ..Scan::documents(range) }),
        };
        let places = view.names().map(|facts| NameFacts { count, ..facts }).collect::<Vec<_>>();
        let places =
            places.iter().map(|facts| view.target.describe(facts)).collect::<Result<Vec<_>>>()?;
        Ok(DryRun {
            query,
            destination: places.join(", "),
            more: count < waiting,
            late: late.min(count),
            run,
            count,
        })
    })
}

#[derive(Default)]
pub struct Verdict {
    /// Matching documents at or below the position that were never exported.
    pub missing: u64,
    /// Exported documents that a database target has no record of. `None` if it cannot be asked.
    pub absent: Option<u64>,
    /// The first of both kinds, each with its collection.
    pub examples: Vec<(String, Identity)>,
    pub waiting: u64,
}

impl Verdict {
    fn name(&mut self, stream: &Stream, identity: impl FnOnce() -> Identity) {
        if self.examples.len() < NAMED_MISSING {
            self.examples.push((stream.collection.clone(), identity()));
        }
    }
}

pub fn verify(file: &JobFile, job: &Job) -> Result<Verdict> {
    if !job.track.keeps_ledger {
        return Err(Error::bad_job("this job keeps no ledger to compare the source with")
            .fix(r#"`verify` needs a tracked field, mode = "new" and late = "export""#));
    }
    let mut verdict = Verdict::default();
    for_each_range(file, job, |View { tracker, stream, target, .. }| {
        let checkpoint = &tracker.checkpoint;
        let passed =
            checkpoint.position.as_ref().map(|position| checkpoint.eligible(job).up_to(position));
        verdict.missing += count_lacking(tracker, passed, |identity| {
            verdict.name(stream, || Identity::decode(identity))
        })?;
        verdict.waiting += tracker.backlog(None)?.unwrap_or(0);
        let keeps_ids = job.keeps_ids(stream);
        for identities in tracker.exported().filter(|_| keeps_ids && job.target.is_database()) {
            let ids =
                identities?.iter().map(|identity| Identity::decode(identity).into_id()).collect();
            let Some(absent) = target.absent(&job.outputs_of(stream).concat(), ids)? else { break };
            *verdict.absent.get_or_insert(0) += absent.len() as u64;
            absent.into_iter().for_each(|key| verdict.name(stream, || Identity { key, id: None }));
        }
        Ok(())
    })?;
    if job.hides_keys() {
        for (_, identity) in &mut verdict.examples {
            *identity = Identity { key: Key::masked().0, id: None };
        }
    }
    Ok(verdict)
}

/// Fails as a run would. Otherwise returns what could be better.
pub fn check(file: &JobFile, job: &Job) -> Result<Vec<Warning>> {
    let mut warnings = for_each_stream(file, job, |view| {
        view.names().collect::<Vec<_>>().iter().try_for_each(|facts| view.target.check(facts))?;
        if job.track.mode == Mode::Changes {
            view.source.change_token()?;
        }
        view.tracker.check_keys()?;
        view.route()?.router()?;
        view.source.check()
    })?;
    let sources = &Sources::connect(job)?;
    let records = Records { job, sources, streams: &sources.streams()?, has_run: true };
    records.check_masks(&mut Vec::new())?;
    if !job.source.is_input() {
        warnings.push(records.doubt_target_paths()?);
    }
    Ok(warnings.concat())
}

pub(super) struct View<'a, 'b> {
    pub job: &'a Job,
    pub stream: &'a Stream,
    pub sources: &'a Sources<'a>,
    pub source: &'a dyn Source,
    tracker: &'b mut Tracker<'a>,
    target: &'b mut dyn Target,
    /// The next run's number.
    run: u64,
}

impl<'a> View<'a, '_> {
    /// What the placeholders would stand for, for each of the stream's outputs.
    fn names(&self) -> impl Iterator<Item = NameFacts> + use<'a> {
        let facts = NameFacts {
            collection: self.stream.collection.clone(),
            ..self.job.name_facts(self.run, self.job.clock.now)
        };
        self.job
            .outputs_of(self.stream)
            .into_iter()
            .map(move |output| NameFacts { output, ..facts.clone() })
    }

    pub fn route(&self) -> Result<Route<'a>> {
        routing::route(self.job, self.stream, self.sources, self.source, usize::MAX)
    }
}

pub(super) fn for_each_stream<T>(
    file: &JobFile,
    job: &Job,
    look: impl FnMut(&mut View) -> Result<T>,
) -> Result<Vec<T>> {
    look_at(file, job, false, look)
}

/// While shards have the job, a stream comes once for each of them.
fn for_each_range<T>(
    file: &JobFile,
    job: &Job,
    look: impl FnMut(&mut View) -> Result<T>,
) -> Result<Vec<T>> {
    look_at(file, job, true, look)
}

fn look_at<T>(
    file: &JobFile,
    job: &Job,
    by_shard: bool,
    mut look: impl FnMut(&mut View) -> Result<T>,
) -> Result<Vec<T>> {
    let state = file.read_state()?;
    let journal = Journal::load(&state, file, None, &job.patience.stop)?;
    let mut target = Delivery::open(job, &journal.owner())?.target;
    let run = journal.head.last_run + 1;
    let heads = match journal.head.open_sharding().filter(|_| by_shard) {
        Some(sharding) => sharding.heads(&state)?,
        None => vec![journal.head],
    };
    let (sources, mut results) = (Sources::connect(job)?, Vec::new());
    sources.continue_reads_after(heads.iter().map(|head| head.cluster_time).max().flatten())?;
    let streams = sources.streams()?;
    target.set_source(sources.database());
    for mut head in heads {
        // The next run would most likely finish this commit first.
        if let Some(advance) = head.intent.take().and_then(|intent| intent.advance) {
            head.checkpoints.insert(advance.stream, advance.checkpoint);
        }
        head.check_fits(job, &streams)?;
        for stream in &streams {
            let has_run = head.checkpoints.contains_key(&stream.to_string());
            if head.shard.is_some() && !has_run {
                continue;
            }
            let source = sources.open(stream, has_run)?;
            let tracker = &mut head.tracker(job, stream, &*source, &state)?;
            results.push(look(&mut View {
                job,
                stream,
                sources: &sources,
                source: &*source,
                tracker,
                target: &mut *target,
                run,
            })?);
        }
    }
    Ok(results)
}

fn count_lacking(
    tracker: &Tracker,
    range: Option<KeyRange>,
    mut each: impl FnMut(&[u8]),
) -> Result<u64> {
    let mut count = 0;
    for identities in range.into_iter().flat_map(|range| tracker.lacking(range)) {
        let identities = identities?;
        identities.iter().for_each(&mut each);
        count += identities.len() as u64;
    }
    Ok(count)
}
