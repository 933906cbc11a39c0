//! The stage between the source and the target: batches are sized, transformed and mirrored.

use std::sync::mpsc::sync_channel;

use super::export::RoutedBatches;
use super::mirror::Mirror;
use super::workers;
use crate::batch::Batch;
use crate::error::{Error, Result};
use crate::job::{Job, Stream, TransformSpec};
use crate::source::{Source, Sources};
use crate::target::Portion;
use crate::transform::{Route, Routed};

/// The stream's route, with at most this many of its transforms.
pub fn route<'a>(
    job: &'a Job,
    stream: &'a Stream,
    sources: &Sources,
    source: &dyn Source,
    transforms: usize,
) -> Result<Route<'a>> {
    refuse_to_show_masked_key(job, stream, source)?;
    let transforms = job.transforms_of(stream).into_iter().take(transforms).collect();
    Ok(Route {
        job,
        stream,
        transforms,
        lookup: sources.lookup(),
        expiries: source.expiries()?.into(),
    })
}

/// A key's value is also the record's `_id` in a database, its `sourceId` among the rejects, and
/// `{{first}}` or `{{last}}` in a file name.
fn refuse_to_show_masked_key(job: &Job, stream: &Stream, source: &dyn Source) -> Result<()> {
    let key_columns = &source.traits().id_fields;
    if job.track.field.is_id() {
        key_columns.iter().try_for_each(|column| job.check_key_in_file_names(column))?;
    }
    let is_masked = |field: &str| job.trace_stream_field(stream, field).is_masked();
    // The `_id` that a record gets from its source passes through the masks alone.
    let masks_id = job
        .transforms_of(stream)
        .into_iter()
        .flat_map(TransformSpec::mask_paths)
        .any(|path| path.split('.').next() == Some("_id"));
    let fix = if masks_id {
        return Ok(());
    } else if job.target.is_keyed_by_id() {
        r#"keep `_id` in the source's records, and add _id = "hash" to a mask, before any transform that renames or drops it"#
    } else if job.rejects.is_some() && !is_masked("_id") {
        r#"use on_error = "stop""#
    } else {
        return Ok(());
    };
    let mut key_fields = key_columns.iter().map(String::as_str).chain(["_id"]);
    match key_fields.find(|field| is_masked(field)) {
        Some(field) => Err(Error::bad_job(format!("`{field}` is masked, but it is the source's key, and would be written as each record's id")).fix(fix)),
        None => Ok(()),
    }
}

/// Gives `write` the batches as the target should get them. `portion` is the size that it asks for.
pub fn with_routed(
    batches: impl Iterator<Item = Result<Batch>> + Send,
    portion: Option<Portion>,
    route: &Route,
    mirror: Option<&Mirror>,
    write: impl FnOnce(RoutedBatches) -> Result<()>,
) -> Result<()> {
    let batches = resized(batches, portion);
    if route.is_direct() {
        return write(Box::new(batches.map(|batch| route.pass(batch?))));
    }
    let (sender, routed) = sync_channel(2);
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let router = || {
                let mut router = route.router()?;
                Ok(move |batch: Batch, emit: &mut dyn FnMut(Routed) -> Result<()>| {
                    router.route_in_parts(&batch, emit)
                })
            };
            let ended =
                workers::in_ordered_parts(route.job, batches, Batch::size, router, |routed| {
                    let routed = match mirror {
                        Some(mirror) => mirror.follow(routed),
                        None => Ok(routed),
                    };
                    // The writer must hear of a failure before the stop that follows it.
                    let failure = routed.as_ref().err().cloned();
                    sender.send(routed).map_err(|_| workers::writer_ended())?;
                    failure.map_or(Ok(()), Err)
                });
            // The writer may have ended first, with its own error.
            if let Err(error) = ended {
                let _ = sender.send(Err(error));
            }
        });
        write(Box::new(routed.into_iter()))
    })
}

/// Joins and cuts batches to hold a portion each, as far as their origin allows.
fn resized(
    mut batches: impl Iterator<Item = Result<Batch>> + Send,
    portion: Option<Portion>,
) -> impl Iterator<Item = Result<Batch>> + Send {
    let mut held: Option<Batch> = None;
    std::iter::from_fn(move || {
        let Some(Portion { documents: wanted, bytes }) = portion else { return batches.next() };
        let mut batch = match held.take().map(Ok).or_else(|| batches.next())? {
            Ok(batch) => batch,
            failed => return Some(failed),
        };
        while batch.len() < wanted && batch.size() < bytes && held.is_none() {
            match batches.next() {
                Some(Ok(next)) if next.origin == batch.origin => batch.append(&next),
                Some(Ok(next)) => held = Some(next),
                Some(failed) => return Some(failed),
                None => break,
            }
        }
        if batch.len() > wanted {
            held = Some(batch.filtered(|document| document >= wanted));
            batch = batch.filtered(|document| document < wanted);
        }
        Some(Ok(batch))
    })
}
