//! Finds the paths in a job that no record has. A misspelt mask would let values through, so it is
//! refused before anything is written.

use super::mask_key::{build_legacy_mask_key, build_mask_key};
use super::routing::route;
use crate::error::{Error, Result, Warning};
use crate::job::{Destination, Job, Stream};
use crate::source::{Scan, Sources};
use crate::transform::has_path;
use crate::value::Doc;

/// Of each stream, before any is read whole.
const SAMPLE: u64 = 1_000;

pub struct Records<'a> {
    pub job: &'a Job,
    pub sources: &'a Sources<'a>,
    pub streams: &'a [Stream],
    pub has_run: bool,
}

/// A path that no record has had so far.
struct Unseen {
    path: String,
    /// The place of the transform that looks for it. Past the last, the target does.
    step: usize,
    has_met_records: bool,
}

impl Records<'_> {
    /// Fails on a mask that matches nothing. One that has met no record is looked at again next time;
    /// the others join `checked`, and are not.
    pub fn check_masks(&self, checked: &mut Vec<String>) -> Result<()> {
        let name = |mask: &Unseen| build_mask_key(self.job, mask.step, &mask.path);
        let legacy_name = |mask: &Unseen| build_legacy_mask_key(self.job, mask.step, &mask.path);
        let masks = self.job.transforms.iter().enumerate().flat_map(|(step, transform)| {
            transform.mask_paths().into_iter().map(move |path| Unseen::at(step, path))
        });
        let mut masks: Vec<Unseen> = masks.collect();
        let all: Vec<String> = masks.iter().map(name).collect();
        masks
            .retain(|mask| !checked.contains(&name(mask)) && !checked.contains(&legacy_name(mask)));
        for most in [Some(SAMPLE), None] {
            self.strike(&mut masks, most)?;
        }
        if let Some(Unseen { path, .. }) = masks.iter().find(|mask| mask.has_met_records) {
            return Err(Error::bad_job(format!("the mask path `{path}` matches nothing, so it hides nothing"))
                .fix("spell it as the records have it at that step: after scripts, and after earlier transforms"));
        }
        *checked = all;
        checked.retain(|known| masks.iter().all(|mask| name(mask) != *known));
        Ok(())
    }

    /// Columns, child tables and file names may use rare fields, so these are only warnings.
    pub fn doubt_target_paths(&self) -> Result<Vec<Warning>> {
        let (target, step) = (&self.job.target, self.job.transforms.len());
        let mut paths =
            [target.table.columns.clone().unwrap_or_default(), target.table.child_tables.clone()]
                .concat();
        if let Destination::Files(files) = &target.destination {
            paths.extend(
                files.name.iter().flat_map(|name| name.fields().paths()).map(str::to_owned),
            );
        }
        let mut unseen = paths.into_iter().map(|path| Unseen::at(step, path)).collect();
        self.strike(&mut unseen, Some(SAMPLE))?;
        let warning = |Unseen { path, .. }| Warning {
            message: format!("the target names `{path}`, which none of the first records has"),
            fix: "check its spelling; `exporter test` shows a record".to_owned(),
        };
        Ok(unseen.into_iter().filter(|path| path.has_met_records).map(warning).collect())
    }

    /// Drops each path that a record has when it reaches the path's step.
    fn strike(&self, unseen: &mut Vec<Unseen>, most: Option<u64>) -> Result<()> {
        let job = self.job;
        for stream in self.streams {
            let own = job.transforms_of(stream);
            let place = |step: &_| job.transforms.iter().position(|any| std::ptr::eq(any, step));
            let steps = own.into_iter().filter_map(place).chain([job.transforms.len()]);
            for (before, step) in steps.enumerate() {
                let is_open = |unseen: &[Unseen]| unseen.iter().any(|path| path.step == step);
                if !is_open(unseen) {
                    continue;
                }
                let source = self.sources.open(stream, self.has_run)?;
                let route = route(job, stream, self.sources, &*source, before)?;
                let (mut router, mut read) = (route.router()?, 0);
                let mut batches = source.scan(&Scan { expected: most, ..Scan::default() })?;
                while is_open(unseen)
                    && most.is_none_or(|most| read < most)
                    && let Some(batch) = batches.next().transpose()?
                {
                    job.patience.stop.check()?;
                    read += batch.len() as u64;
                    router.route_in_parts(&batch, &mut |routed| {
                        for record in
                            routed.outputs.iter().flat_map(|output| output.records.records())
                        {
                            unseen.retain_mut(|path| path.step != step || !path.is_in(record, job));
                        }
                        Ok(())
                    })?;
                }
            }
        }
        Ok(())
    }
}

impl Unseen {
    fn at(step: usize, path: String) -> Self {
        Self { path, step, has_met_records: false }
    }

    fn is_in(&mut self, record: Doc, job: &Job) -> bool {
        self.has_met_records = true;
        // Only a target's path can pick an item of an array by its number.
        has_path(record, &self.path)
            || (self.step == job.transforms.len() && record.find(&self.path).is_some())
    }
}
