//! Moves a job to other checkpoints. Destroys nothing, and never touches the target.

use std::collections::{BTreeMap, BTreeSet};

use super::journal::Journal;
use super::record::Head;
use super::shards;
use crate::error::{Error, Result, suggest};
use crate::identity::Key;
use crate::job::{JobFile, Mode, Stream};
use crate::patience::Stop;
use crate::target::Resolution;
use crate::track::Checkpoint;
use crate::value::order::rank;

#[derive(Clone)]
pub enum Rewind {
    /// To where this resume point ended. 1 is the newest.
    Point(usize),
    /// To the resume point that ends with this run.
    EndOfRun(u64),
    After(Key),
    /// Stays where it is, and takes the source as it now is for the same one.
    Adopt,
    /// The streams of this collection and script start afresh. With neither, all do.
    Fresh {
        collection: Option<String>,
        script: Option<String>,
    },
}

/// Returns the position that the next run starts from.
pub fn rewind(file: &JobFile, to: Rewind) -> Result<Option<Key>> {
    let state = file.lock_state(None, &Stop::default())?;
    let mut journal = Journal::load(&state, file, None, &Stop::default())?;
    journal.recover()?;
    let is_full_reset = matches!(to, Rewind::Fresh { collection: None, script: None });
    if !is_full_reset && journal.head.open_sharding().is_some() {
        return Err(Error::bad_job("the job's shards have not been merged")
            .fix("let them finish and run the job once, or `exporter reset` it all"));
    }
    shards::abandon(&mut journal)?;
    let head = &mut journal.head;
    head.sharding.take_if(|_| is_full_reset);
    let takes_reset_back = matches!(to, Rewind::Point(_) | Rewind::EndOfRun(_));
    head.forget_columns = is_full_reset || (head.forget_columns && !takes_reset_back);
    head.point_open_until = None;
    // The job may now read another cluster, which has its own clock.
    head.cluster_time.take_if(|_| is_full_reset || matches!(to, Rewind::Adopt));
    match to {
        Rewind::Fresh { collection, script } => {
            head.checked_masks.clear();
            reset(head, collection.as_deref(), script.as_deref())?
        }
        Rewind::Point(number) => {
            let point = number.checked_sub(1).and_then(|index| head.points.get(index));
            head.checkpoints =
                point.ok_or_else(|| no_such_point(number, head.points.len()))?.checkpoints.clone();
        }
        Rewind::EndOfRun(run) => {
            let gone = || {
                Error::bad_job("that resume point has since been extended or dropped")
                    .fix("choose again")
            };
            head.checkpoints = head
                .points
                .iter()
                .find(|point| point.run == run)
                .ok_or_else(gone)?
                .checkpoints
                .clone();
        }
        Rewind::After(key) => start_after(head, file, key)?,
        Rewind::Adopt => {
            let replaced: Vec<_> = head
                .checkpoints
                .values()
                .map(|checkpoint| checkpoint.incarnation.clone())
                .collect();
            for checkpoint in head
                .all_checkpoints()
                .filter(|checkpoint| replaced.contains(&checkpoint.incarnation))
            {
                checkpoint.incarnation = None;
                checkpoint.table_sample = None;
            }
        }
    }
    // What a new checkpoint's ledger lacks may be anywhere below its position.
    for stream in head.checkpoints.keys() {
        head.sweeps.entry(stream.clone()).or_default().owe_everything();
    }
    journal.save()?;
    Ok(super::redaction::get_visible_position(file, &journal.head.checkpoints))
}

fn reset(head: &mut Head, collection: Option<&str>, script: Option<&str>) -> Result<()> {
    let names = head.sweeps.keys().chain(head.checkpoints.keys());
    let streams: BTreeMap<String, Stream> =
        names.map(|name| (name.clone(), head.stream(name))).collect();
    let collections: BTreeSet<&str> = streams.values().map(|stream| &*stream.collection).collect();
    let scripts = streams.values().filter_map(|stream| stream.script.as_deref()).collect();
    for (noun, wanted, known) in
        [("collection", collection, collections), ("script", script, scripts)]
    {
        if let Some(wanted) = wanted.filter(|wanted| !known.contains(wanted)) {
            let known = known.into_iter().filter(|name| !name.is_empty());
            return Err(Error::bad_job(format!("the job has never run a {noun} named `{wanted}`"))
                .fix(
                    suggest(wanted, known)
                        .unwrap_or_else(|| "there is nothing to reset".to_owned()),
                ));
        }
    }
    head.checkpoints.retain(|name, _| {
        collection.is_some_and(|wanted| wanted != streams[name].collection)
            || script.is_some_and(|wanted| Some(wanted) != streams[name].script.as_deref())
    });
    Ok(())
}

fn start_after(head: &mut Head, file: &JobFile, key: Key) -> Result<()> {
    let job = file.validate(&Stop::default())?;
    let (Mode::New, false, Some(collection)) =
        (job.track.mode, job.track.is_by_file, job.source.only_collection())
    else {
        return Err(Error::bad_job(
            r#"only a job with one collection, a tracked field and mode = "new" has a key to start after"#,
        )
        .fix("use `resume --point`, or set `start_after` under [track]"));
    };
    let mut positions =
        head.checkpoints.values().filter_map(|checkpoint| checkpoint.position.as_ref());
    if let Some(position) = positions.find(|position| rank(position.0.kind) != rank(key.0.kind)) {
        let [key, position] = [&key, position].map(|key| job.format_key(key.value()));
        tracing::warn!(
            "{key} is of another type than the position, {position}, and types sort apart"
        );
    }
    let streams = job.streams(&[collection.to_owned()])?;
    head.checkpoints = streams
        .iter()
        .map(|stream| (stream.to_string(), Checkpoint::after(&job, stream, key.clone())))
        .collect();
    Ok(())
}

/// Settles a commit that no run can, as the user says it went. What the target itself shows
/// outranks the user's word. Returns its run's number.
pub fn settle(file: &JobFile, shard: Option<u32>, delivered: bool) -> Result<u64> {
    let state = file.lock_state(shard, &Stop::default())?;
    let mut journal = Journal::load(&state, file, shard, &Stop::default())?;
    let run = journal.head.intent.as_ref().map(|intent| intent.run.run);
    let advice = if journal.head.open_sharding().is_some() {
        "name its shard, with --shard"
    } else {
        "just run the job"
    };
    let run = run.ok_or_else(|| Error::bad_job("no commit is in doubt").fix(advice))?;
    let mut resolution = Resolution { was_delivered: Some(delivered), ..Resolution::default() };
    journal.recover_with(&mut resolution)?;
    if !resolution.is_applied && resolution.is_published != delivered {
        let (flag, outcome) = if delivered {
            ("--delivered", "did not arrive; the next run exports its records")
        } else {
            ("--lost", "arrived; `exporter resend` writes its records again")
        };
        tracing::warn!(
            "{flag} was not applied: the target shows that the commit of run {run} {outcome}"
        );
    }
    journal.save().map(|()| run)
}

fn no_such_point(number: usize, count: usize) -> Error {
    Error::bad_job(format!("there is no resume point {number}")).fix(match count {
        0 => "the job has none yet; a run that exports something makes one".to_owned(),
        _ => format!("choose from 1 to {count}; `exporter history` lists them"),
    })
}
