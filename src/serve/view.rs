//! The board, a job's past and its trials, as the JSON that the dashboard draws.

use serde_json::{Value, json};

use super::board::{Board, Slot};
use super::timing::Timing;
use crate::error::{Error, Result};
use crate::identity::Key;
use crate::job::JobFile;
use crate::run::{self, RunRecord, Trial, Write};
use crate::value::{OwnedDoc, shell};

const PLOTTED_RUNS: u64 = 100;

pub fn jobs(board: &Board) -> Value {
    let slots = board.slots();
    let jobs: Vec<Value> = slots
        .iter()
        .filter(|(_, slot)| !slot.is_removed)
        .map(|(id, slot)| job(board, id, slot))
        .collect();
    let node =
        (board.has_peers || slots.values().any(|slot| slot.node.is_some())).then_some(&board.node);
    json!({ "folder": board.folder, "node": node, "now": chrono::Utc::now(), "jobs": jobs })
}

fn job(board: &Board, id: &str, slot: &Slot) -> Value {
    let valid = slot.job.as_ref().ok().and_then(|loaded| loaded.job.as_ref().ok());
    let running_since = slot.activity.as_ref().and_then(|activity| activity.running_since);
    let is_elsewhere = slot.node.is_some() && !board.has(slot);
    let expected = slot
        .file()
        .filter(|_| is_elsewhere)
        .map(|file| Timing::start(&file.schedule, file.zone, None, chrono::Utc::now()));
    let timing = expected.as_ref().or(slot.timing.as_ref()).filter(|_| slot.is_enabled());
    let last_run = slot.status.as_ref().and_then(|status| status.recent_runs.first());
    let logged_error = last_run
        .and_then(|run| run.error.as_ref())
        .filter(|_| last_run.is_some_and(|run| run.result == run::Outcome::Failed));
    let error = slot.error.clone().or_else(|| logged_error.map(Error::failed));
    let is_continuous = slot.file().is_some_and(|file| file.schedule.is_continuous);
    let state = match () {
        _ if running_since.is_some() => "running",
        _ if slot.file().is_some_and(|file| !file.enabled) => "paused",
        _ if valid.is_none() && slot.error.is_some() => "broken",
        _ if slot.is_requested => "queued",
        _ if timing.is_some_and(|timing| timing.failures > 0) => "retrying",
        _ if error.is_some() => "failed",
        _ if is_continuous => "following",
        _ if timing.is_some_and(|timing| timing.due.is_some()) => "scheduled",
        _ => "idle",
    };
    let end = |end: run::End| json!({ "kind": end.kind, "name": end.name, "server": end.server });
    let [source, target] = valid.map_or([None, None], |job| run::ends(job).map(|it| Some(end(it))));
    let recent = slot.status.iter().flat_map(|status| &status.recent_runs);
    json!({
        "id": id,
        "name": slot.name(id),
        "state": state,
        "enabled": slot.file().map(|file| file.enabled),
        "cron": slot.file().and_then(|file| Some(&file.schedule.cron.as_ref()?.text)),
        "timezone": slot.file().map(|file| file.zone.name()),
        "continuous": is_continuous,
        "node": slot.node,
        "preferred_node": slot.file().and_then(|file| file.node.as_ref()),
        "is_elsewhere": is_elsewhere,
        "source": source,
        "target": target,
        "scripts": valid.iter().flat_map(|job| &job.scripts).map(|script| &script.name).collect::<Vec<_>>(),
        "position": slot.status.as_ref().and_then(|status| status.position.as_ref()).map(Key::to_string),
        "backlog": slot.backlog,
        "running_since": running_since,
        "next_run": timing.filter(|timing| !is_continuous || timing.failures > 0).and_then(|timing| timing.due),
        "last_success": slot.status.as_ref().and_then(|status| status.last_success),
        "error": error.as_ref().map(self::error),
        "runs": recent.map(run).collect::<Vec<_>>(),
    })
}

pub fn history(file: &JobFile) -> Result<Value> {
    let point = |(point, number): (run::ResumePoint, usize)| {
        json!({
            "point": number, "run": point.run, "finished_at": point.finished_at, "written": point.written,
            "position": point.position.as_ref().map(Key::to_string), "is_current": point.is_current,
            "file_count": point.files.len(), "first_file": point.files.first(),
        })
    };
    Ok(json!({
        "points": run::points(file)?.into_iter().zip(1..).map(point).collect::<Vec<_>>(),
        "runs": run::recent_runs(file, PLOTTED_RUNS)?.iter().map(run).collect::<Vec<_>>(),
    }))
}

/// Values are given as text, since a browser would round their numbers.
pub fn trial(trial: &Trial) -> Value {
    let text = |document: &OwnedDoc| shell::display(document.doc().as_value());
    let write = |write: &Write| match write {
        Write::Put { output, record } => {
            json!({ "operation": "put", "output": output, "text": text(record) })
        }
        Write::Delete { output, id } => {
            json!({ "operation": "delete", "output": output, "text": shell::display(id.value()) })
        }
    };
    json!({
        "collection": trial.collection, "script": trial.script, "source": text(&trial.source), "note": trial.note,
        "writes": trial.writes.iter().map(write).collect::<Vec<_>>(),
    })
}

pub fn error(error: &Error) -> Value {
    json!({ "what": error.what, "at": error.at, "fix": error.fix })
}

fn run(record: &RunRecord) -> Value {
    let counts = record.counts;
    json!({
        "run": record.run, "started_at": record.started_at, "result": record.result, "error": record.error,
        "elapsed_ms": record.finished_at.map(|end| (end - record.started_at).num_milliseconds()),
        "written": counts.written, "failed": counts.failed, "late": counts.late,
    })
}
