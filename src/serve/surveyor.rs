//! Keeps each job's status and backlog fresh. Counting costs the source, so it stops when nobody
//! looks.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::board::{Board, Slot};
use crate::patience::Stop;
use crate::run;

const FRESH: Duration = Duration::from_secs(10);
/// Longer than the usual time between two scrapes of the metrics.
const WATCHED: Duration = Duration::from_secs(150);
const PAUSE: Duration = Duration::from_millis(200);

pub fn run(board: &Board, stop: &Stop) {
    while stop.check().is_ok() {
        let is_watched = board.was_watched_within(WATCHED);
        let is_stale =
            |slot: &Slot| slot.surveyed_at.is_none_or(|then| is_watched && then.elapsed() > FRESH);
        let stalest = {
            let slots = board.slots();
            let stale = slots
                .iter()
                .filter(|(_, slot)| is_stale(slot))
                .filter_map(|(id, slot)| Some((slot.surveyed_at, id, slot.file()?, slot)));
            let is_down =
                |slot: &Slot| slot.timing.as_ref().is_some_and(|timing| timing.failures > 0);
            stale.min_by_key(|(then, ..)| *then).map(|(_, id, file, slot)| {
                (id.clone(), file.clone(), is_down(slot), slot.totals.successes)
            })
        };
        let Some((id, file, is_down, runs)) = stalest else {
            std::thread::sleep(PAUSE);
            continue;
        };
        let status = run::status(&file).ok().map(Arc::new);
        // Waiting for an end that is down would hold up all the other jobs' figures.
        let job = file.validate(stop).ok().filter(|_| !is_down);
        let backlog = job.and_then(|mut job| {
            job.patience.retry_for = Duration::ZERO;
            run::waiting(&file, &job).ok()?
        });
        board.update(&id, |slot| {
            // A run that has ended meanwhile knows better.
            if slot.totals.successes == runs {
                (slot.status, slot.backlog, slot.surveyed_at) =
                    (status.or(slot.status.take()), backlog, Some(Instant::now()));
            }
        });
    }
}
