//! Decides what a command reads, and counts what waits.

use std::time::Duration;

use super::changes::Following;
use super::{Tracker, sweep};
use crate::error::Result;
use crate::identity::Key;
use crate::job::Mode;
use crate::source::{End, KeyRange, Plan, ReachedToken};
use crate::threads::both;

#[derive(Clone, Copy)]
pub struct Wishes {
    /// Check every key for stragglers.
    pub sweep: bool,
    pub retry_rejects: bool,
    /// The run's number.
    pub run: u64,
}

/// What a command reads, in this order.
#[derive(Default)]
pub struct Selection {
    pub rejects: bool,
    /// Only what the ledger lacks.
    pub catch_up: Option<KeyRange>,
    pub forward: Option<KeyRange>,
    pub files: Option<Plan>,
}

impl Tracker<'_> {
    /// Fixes what this command reads. Documents that arrive later wait for the next.
    pub fn select(&mut self, Wishes { sweep, retry_rejects, run }: Wishes) -> Result<Selection> {
        if self.job.track.mode == Mode::Changes && self.checkpoint.changes.is_none() {
            self.checkpoint.changes = Some(Following {
                token: self.source.change_token()?,
                is_copying: true,
                generation: run,
            });
        }
        if let Some(following) = self.checkpoint.changes.as_ref().filter(|it| it.is_copying) {
            self.source.read_as_of(&following.token);
        }
        if sweep {
            self.sweep.owe_everything();
        }
        if retry_rejects {
            self.begin_retry()?;
        }
        // The rest of a drain goes on with a retry that its first run began.
        let retry_rejects = retry_rejects || !self.checkpoint.rejects.retried.is_empty();
        self.is_retrying = retry_rejects;
        if let Some((source, progress)) =
            self.source.whole_files().zip(self.checkpoint.files.as_mut())
        {
            let plan = source.plan(&progress.latest(self.state)?, &mut progress.types)?;
            return Ok(Selection {
                rejects: retry_rejects,
                files: Some(plan),
                ..Selection::default()
            });
        }
        let eligible = self.checkpoint.eligible(self.job);
        if self.source.traits().keyless {
            return Ok(Selection { forward: Some(eligible), ..Selection::default() });
        }
        self.warn_of_overwrites()?;
        let (source, is_far) = (self.source, self.source.traits().is_far);
        let size = || if self.job.track.keeps_ledger { source.size() } else { Ok(None) };
        let (size, ends) = both(is_far, size, || self.ends())?;
        ends.iter().try_for_each(|ends| self.check_keys_between(ends))?;
        let (position, forward) = (self.checkpoint.position.as_ref(), self.forward(ends.clone()));
        let planner = sweep::Planner {
            reader: &self.reader(),
            eligible: &eligible,
            ends: ends.as_ref(),
            size,
            keys_per_second: self.job.track.sweep_rate,
            now: self.job.clock.now,
        };
        let plan =
            || self.job.track.keeps_ledger.then(|| planner.plan(&self.sweep, position)).transpose();
        let long_scan =
            forward.as_ref().filter(|_| is_far && position.is_none() && self.job.limit.is_none());
        let anticipate = || long_scan.map_or(Ok(()), |range| source.anticipate(range));
        let ((), plan) = both(long_scan.is_some(), anticipate, plan)?;
        let catch_up;
        (catch_up, self.sweep_when_caught_up) =
            plan.map_or((None, None), |plan| (plan.range, Some(plan.after)));
        Ok(Selection { rejects: retry_rejects, catch_up, forward, files: None })
    }

    /// The source's lowest and highest key, unless the job has gone on to its changes.
    fn ends(&self) -> Result<Option<(Key, Key)>> {
        let is_following =
            self.checkpoint.changes.as_ref().is_some_and(|changes| !changes.is_copying);
        if is_following { Ok(None) } else { self.source.ends() }
    }

    /// The keys above the position, up to the highest that there is now.
    fn forward(&self, ends: Option<(Key, Key)>) -> Option<KeyRange> {
        let position = self.checkpoint.position.as_ref();
        let (lowest, highest) = ends.filter(|(_, highest)| Some(highest) != position)?;
        let range = self.checkpoint.eligible(self.job).above(position).up_to(&highest);
        Some(range.starting_at(range.lower.is_empty().then_some(&lowest)))
    }

    fn warn_of_overwrites(&self) -> Result<()> {
        if let (true, Mode::New, Some(position)) =
            (self.source.traits().capped, self.job.track.mode, &self.checkpoint.position)
            && self.source.nth_key(&KeyRange::all().up_to(position), End::Highest, 0)?.is_none()
            && let Some(oldest) = self.source.nth_key(&KeyRange::all(), End::Lowest, 0)?
        {
            let [position, oldest] =
                [position, &oldest].map(|key| self.job.format_key(key.value()));
            tracing::warn!(
                "the capped collection has wrapped past the position: any documents after {position} \
                 and before {oldest} were lost at the source; run more often, or raise its size"
            );
        }
        Ok(())
    }

    /// How many documents wait in `forward`. `None` if counting takes longer than `within`.
    pub fn count(
        &self,
        forward: Option<&KeyRange>,
        within: Option<Duration>,
    ) -> Result<Option<u64>> {
        forward.map_or(Ok(Some(0)), |range| self.source.count(range, within))
    }

    /// How many documents or changes wait above the position. `None` if counting takes longer than `within`.
    pub fn backlog(&self, within: Option<Duration>) -> Result<Option<u64>> {
        let (began, mut count) = (std::time::Instant::now(), 0);
        let waiting = match (
            &self.checkpoint.changes,
            self.source.whole_files().zip(self.checkpoint.files.clone()),
        ) {
            (Some(following), _) if !following.is_copying => {
                following.changes(self.source, ReachedToken::default())
            }
            (_, Some((source, mut progress))) => {
                source.read(source.plan(&progress.latest(self.state)?, &mut progress.types)?, None)
            }
            _ => return self.count(self.forward(self.ends()?).as_ref(), within),
        };
        for batch in waiting {
            if within.is_some_and(|within| began.elapsed() > within) {
                return Ok(None);
            }
            count += batch?.len() as u64;
        }
        Ok(Some(count))
    }

    /// A free guess at what [`Self::count`] would say.
    pub fn guess_waiting(&self) -> Result<Option<u64>> {
        let size = self.source.size()?.filter(|_| self.source.traits().cheap_counts);
        let exported = self.checkpoint.segments.iter().map(|segment| segment.count).sum();
        Ok(size.and_then(|size| size.checked_sub(exported)))
    }
}
