//! One `run` or `resend` command: its runs, their streams, and going on from the last commit when a
//! target fails.

use std::time::{Duration, Instant};

use super::export::Export;
use super::feed::Feed;
use super::journal::Journal;
use super::mirror::Mirror;
use super::record::{Outcome, RunRecord};
use super::redaction::redact_runs;
use super::shards::Common;
use super::spelling::Records;
use super::{Observer, Options, Summary, routing};
use crate::batch::Origin;
use crate::crash;
use crate::error::{Error, Result};
use crate::job::{Job, Mode, Stream, Writers};
use crate::patience::Backoff;
use crate::source::{Batches, KeyRange, Sources};
use crate::target::{Delivery, RunPlan};
use crate::track::{Selection, Tracker, Wishes};

/// A total for the progress bar is not worth a longer wait.
const ESTIMATE_WAIT: Duration = Duration::from_millis(300);

pub struct Command<'a, 'b> {
    job: &'a Job,
    journal: &'b mut Journal<'a>,
    options: Options,
    observer: &'a dyn Observer,
    /// The run that is being sent again.
    resent: Option<RunRecord>,
    /// The current run, as far as it is committed.
    record: RunRecord,
    started: Instant,
    first_run: u64,
    /// The resume point that this command is making: its first run, and the records before this run.
    point: (u64, u64),
    turns: Turns,
    writers: Writers,
    has_reached_target: bool,
}

/// Where the current run stands among its streams.
#[derive(Default)]
struct Turns {
    streams: Vec<Stream>,
    current: usize,
    /// What the run had read before the current stream.
    read_before: u64,
    /// The streams that the limit cut short.
    unfinished: Vec<Stream>,
}

impl<'a, 'b> Command<'a, 'b> {
    /// Returns whether the limit left documents waiting.
    pub fn start(
        job: &'a Job,
        journal: &'b mut Journal<'a>,
        options: Options,
        observer: &'a dyn Observer,
        started: Instant,
        connect: impl FnOnce() -> Result<Sources<'b>>,
    ) -> Result<bool> {
        let resent = options.resend.map(|number| journal.resendable(number)).transpose()?;
        let delivery = Delivery::open(job, &journal.owner())?;
        let record = journal.begin_run(delivery.staging(), options.resend, job)?;
        let head = &journal.head;
        let is_open =
            job.is_continuous && head.point_open_until.is_some_and(|end| end > job.clock.now);
        let open_point = head.points.first().filter(|_| is_open);
        let point = open_point.map_or((record.run, 0), |point| (point.first_run, point.written));
        Self {
            job,
            journal,
            options,
            observer,
            resent,
            first_run: record.run,
            record,
            started,
            point,
            turns: Turns::default(),
            writers: Writers::default(),
            has_reached_target: false,
        }
        .execute(delivery, &connect()?)
    }

    fn execute(mut self, mut delivery: Delivery<'a>, sources: &Sources) -> Result<bool> {
        let (job, mut backoff) = (self.job, Backoff::default());
        sources.continue_reads_after(self.journal.head.cluster_time)?;
        self.turns.streams = sources.streams()?;
        // A shard has only its ranges. A collection that came later waits for the merge.
        let head = &self.journal.head;
        self.turns.streams.retain(|stream| {
            job.shard.is_none() || head.checkpoints.contains_key(&stream.to_string())
        });
        self.writers = Writers::of(job, &self.turns.streams)?;
        self.journal.head.check_fits(job, &self.turns.streams)?;
        let has_run = !self.journal.head.checkpoints.is_empty();
        let records = Records { job, sources, streams: &self.turns.streams, has_run };
        job.patience.retry(|| records.check_masks(&mut self.journal.head.checked_masks))?;
        let names: Vec<String> = self.turns.streams.iter().map(Stream::to_string).collect();
        self.journal.head.sweeps.retain(|stream, _| names.contains(stream));
        // The source retries by itself, so a passing fault here is the target's.
        loop {
            delivery.target.set_source(sources.database());
            let error = match self.attempt(sources, delivery) {
                Ok(has_more) => return Ok(has_more),
                Err(error) => error,
            };
            if !error.is_passing() || !self.has_reached_target {
                return Err(error.given_up());
            }
            job.patience.stop.withdraw();
            backoff.pause(&job.patience, error.clone())?;
            job.patience.retry(|| self.journal.settle())?;
            let committed = self.journal.logged(self.record.run)?.unwrap_or(self.record.clone());
            if committed.counts.read > self.record.counts.read {
                backoff = Backoff::default();
            }
            self.record = committed;
            // Without a position, nothing says where the committed documents end.
            if job.track.mode == Mode::All || self.resent.is_some() {
                if self.record.result == Outcome::Ok && (job.limit.is_none() || !self.options.drain)
                {
                    return self.report(false).map(|()| false);
                }
                if self.record.counts.read > self.turns.read_before
                    || self.first_run < self.record.run
                {
                    return Err(error.given_up());
                }
            }
            delivery = Delivery::open(job, &self.journal.owner())?;
        }
    }

    /// Goes on from the state as it stands.
    fn attempt(&mut self, sources: &Sources, mut delivery: Delivery<'a>) -> Result<bool> {
        self.begin_in_target(&mut delivery)?;
        crash::point("begun");
        loop {
            while let Some(stream) = self.turns.streams.get(self.turns.current).cloned() {
                if self.export_stream(sources, &stream, &mut delivery)? {
                    self.turns.unfinished.push(stream);
                }
                (self.turns.current, self.turns.read_before) =
                    (self.turns.current + 1, self.record.counts.read);
            }
            if self.turns.streams.is_empty() {
                self.record = self.journal.end_empty_run(self.record.clone())?;
            }
            let streams = std::mem::take(&mut self.turns.unfinished);
            self.report(!streams.is_empty())?;
            if streams.is_empty() || !self.options.drain {
                return Ok(!streams.is_empty());
            }
            self.next_run(streams, &mut delivery)?;
        }
    }

    /// Gives the stream its turn in the run, and says whether it has more. A lone stream is drained
    /// here, so that its source is read only once.
    fn export_stream(
        &mut self,
        sources: &Sources,
        stream: &Stream,
        delivery: &mut Delivery<'a>,
    ) -> Result<bool> {
        let (job, state, head) = (self.job, self.journal.state, &self.journal.head);
        let source = sources.open(stream, head.checkpoints.contains_key(&stream.to_string()))?;
        if let Some(warning) = source.warning().filter(|_| self.record.run == self.first_run) {
            tracing::warn!("{}; to fix that: {}", warning.message, warning.fix);
        }
        let mut tracker = head.tracker(job, stream, &*source, state)?;
        let limit = self.limit().filter(|_| !source.traits().keyless || job.track.is_by_file);
        let is_drained_here = self.options.drain && self.turns.streams.len() == 1;
        let mut feed =
            Feed::new(self.select(stream, &mut tracker, limit.filter(|_| !is_drained_here))?);
        // A retry must keep the copy's token: a later one would miss the deletes in between.
        if tracker.checkpoint.changes.is_some() {
            let checkpoints = &mut self.journal.head.checkpoints;
            checkpoints.entry(stream.to_string()).or_insert_with(|| tracker.checkpoint.clone());
        }
        // A write that is replayed must get the same made ids, even if its file has been renamed.
        let (name, checkpoints) = (stream.to_string(), &mut self.journal.head.checkpoints);
        if job.target.replays_writes()
            && let Some(seeded) = tracker.with_new_seeds(checkpoints.get(&name))?
        {
            checkpoints.insert(name, seeded);
            self.journal.save()?;
        }
        let route = routing::route(job, stream, sources, &*source, usize::MAX)?;
        let mirror = tracker
            .checkpoint
            .changes
            .as_ref()
            .map(|changes| Mirror::new(job, state, stream, changes.generation));
        loop {
            if self.record.result == Outcome::Running {
                feed.start_run(limit.map(|limit| {
                    limit.saturating_sub(self.record.counts.read - self.turns.read_before)
                }));
                delivery.target.begin_stream(stream)?;
                let portion = delivery.target.needs().portion;
                let mut export = Export {
                    job,
                    stream,
                    sources,
                    journal: self.journal,
                    tracker: &mut tracker,
                    mirror: mirror.as_ref(),
                    writers: &mut self.writers,
                    delivery,
                    observer: self.observer,
                    point: self.point,
                    record: self.record.clone(),
                    keys: None,
                };
                if feed.run_has_more() {
                    routing::with_routed(&mut feed, portion, &route, mirror.as_ref(), |batches| {
                        export.write_all(batches)
                    })?;
                } else {
                    // Broken JavaScript must not pass for an idle run.
                    route.router()?;
                }
                let next = feed
                    .peek()
                    .map_or(Some(Origin::End), |next| next.as_ref().ok().map(|batch| batch.origin));
                self.record =
                    export.finish(next, self.turns.current + 1 == self.turns.streams.len())?;
            }
            if !(is_drained_here && feed.peek().is_some()) {
                return Ok(feed.peek().is_some());
            }
            self.report(true)?;
            self.next_run(vec![stream.clone()], delivery)?;
        }
    }

    fn limit(&self) -> Option<u64> {
        // Each run of such a drain would start over, or undo the one before it.
        let cannot_drain = self.job.track.mode == Mode::All
            && (self.job.target.replaces_contents() || !self.job.is_one_stream());
        self.job.limit.filter(|_| self.resent.is_none() && !(self.options.drain && cannot_drain))
    }

    fn next_run(&mut self, streams: Vec<Stream>, delivery: &mut Delivery) -> Result<()> {
        (self.started, self.point.1) = (Instant::now(), self.point.1 + self.record.counts.written);
        self.turns = Turns { streams, ..Turns::default() };
        self.record = self.journal.begin_run(delivery.staging(), None, self.job)?;
        self.begin_in_target(delivery)
    }

    fn begin_in_target(&mut self, delivery: &mut Delivery) -> Result<()> {
        let (job, head) = (self.job, &self.journal.head);
        let named_after = self.resent.as_ref().unwrap_or(&self.record);
        let outputs = |stream: &Stream| {
            job.outputs_of(stream)
                .into_iter()
                .map(|output| (stream.collection.clone(), output))
                .collect::<Vec<_>>()
        };
        let keeps_names =
            self.options.resend.filter(|_| job.is_one_stream() && !job.has_several_outputs());
        let plan = RunPlan {
            number: self.record.run,
            names: job.name_facts(named_after.run, named_after.started_at),
            files: keeps_names.map_or(Ok(Vec::new()), |run| self.journal.state.files(run, run))?,
            only_file: self.options.only_file,
            // A full export of nothing must still replace the one before it.
            blank: !(self.options.drain || job.is_continuous) || job.track.mode == Mode::All,
            outputs: self.turns.streams.iter().flat_map(outputs).collect(),
            memory: match job.shard {
                Some(_) => self.journal.state.common::<Common>()?.tables,
                None if head.forget_columns && self.resent.is_none() => Default::default(),
                None => head.tables.clone(),
            },
            next_batch: self.record.next_batch,
        };
        delivery.begin(plan, job.name_facts(self.record.run, self.record.started_at))?;
        self.has_reached_target = true;
        Ok(())
    }

    fn report(&self, more: bool) -> Result<()> {
        if let Some(original) = &self.resent {
            let count_records = |run: &RunRecord| run.counts.written + run.counts.skipped;
            let (actual, expected) = (count_records(&self.record), count_records(original));
            if actual < expected {
                tracing::warn!(
                    "only {actual} of the {expected} records of run {} were found; the other {} are gone, rejected or no longer match",
                    original.run,
                    expected - actual
                );
            }
        }
        let files = self.journal.state.files(self.record.run, self.record.run)?;
        let mut record = self.record.clone();
        redact_runs(self.journal.file, std::slice::from_mut(&mut record));
        self.observer.finished(&Summary { record, files, more, elapsed: self.started.elapsed() });
        Ok(())
    }

    fn select<'c>(
        &self,
        stream: &Stream,
        tracker: &mut Tracker<'c>,
        limit: Option<u64>,
    ) -> Result<Batches<'c>> {
        if let Some(original) = &self.resent {
            return self.select_again(original, stream, tracker);
        }
        let Options { sweep, retry_rejects, .. } = self.options;
        let is_first = self.record.run == self.first_run;
        let selection = tracker.select(Wishes {
            sweep: sweep && is_first,
            // After a target's failure, the retry continues from its last commit.
            retry_rejects: retry_rejects
                && is_first
                && self.record.counts.read == self.turns.read_before,
            run: self.record.run,
        })?;
        if self.observer.wants_total()
            && self.job.is_one_stream()
            && self.job.track.mode != Mode::Changes
            && !self.job.track.is_by_file
        {
            let waiting = tracker.count(selection.forward.as_ref(), Some(ESTIMATE_WAIT))?;
            let total =
                waiting.map_or_else(|| tracker.guess_waiting(), |waiting| Ok(Some(waiting)))?;
            total.into_iter().chain(limit).min().inspect(|&total| self.observer.expect(total));
        }
        // One more than the limit shows whether anything is left.
        Ok(tracker.read(&selection, limit.map(|limit| limit.saturating_add(1))))
    }

    fn select_again<'c>(
        &self,
        original: &RunRecord,
        stream: &Stream,
        tracker: &Tracker<'c>,
    ) -> Result<Batches<'c>> {
        let job = self.job;
        if job.track.mode == Mode::All {
            return Err(Error::bad_job(r#"with mode = "all", every run exports everything again"#)
                .fix("use `exporter run`"));
        }
        if original.field != job.track.tracked_by() {
            return Err(Error::bad_job(format!(
                "run {} was tracked by `{}`, so the job no longer knows its documents",
                original.run, original.field
            ))
            .fix("resend a run from after the change"));
        }
        self.observer.expect(original.counts.read);
        let owned = self.journal.state.segments_of(original.run)?.into_iter();
        let segments: Vec<_> =
            owned.filter(|(owner, _)| *owner == stream.to_string()).map(|(_, id)| id).collect();
        if !segments.is_empty()
            || original.counts.read == 0
            || ((job.track.keeps_ledger || job.track.is_by_file) && !job.is_one_stream())
        {
            return tracker.read_again(segments);
        }
        if job.track.mode == Mode::Changes || !job.is_one_stream() {
            return Err(Error::bad_job("this job keeps no list of each run's documents")
                .fix("`exporter resume --point N` goes back to before that run"));
        }
        // Without a ledger, a run is known only by its range.
        let range =
            KeyRange::all().above(original.after.as_ref()).up_to(original.position.as_ref());
        let forward = Some(range.above(job.track.start_after.as_ref()));
        Ok(tracker.read(&Selection { forward, ..Selection::default() }, None))
    }
}
