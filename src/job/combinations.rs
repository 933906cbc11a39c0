//! Refuses features that are each valid, but cannot work together.

use std::collections::HashSet;

use super::field_path::is_within;
use super::{
    Destination, IfExists, Job, Mode, MongoTargetSpec, SourceSpec, SqlSpec, TransformSpec,
};
use crate::error::{Error, Result};

impl Job {
    pub(super) fn check_combinations(&self) -> Result<()> {
        let refuse = |what: &str, fix: &str| Err(Error::bad_job(what).fix(fix));
        self.check_key_in_file_names(self.track.tracked_by())?;
        let has_several = self.keeps_outputs_apart();
        let is_mirror = self.track.mode == Mode::Changes;
        let leaves_out = |paths: &[&str]| {
            self.target.table.columns.as_ref().is_some_and(|columns| {
                !paths.iter().all(|path| columns.iter().any(|column| is_within(path, column)))
            })
        };
        match &self.target.destination {
            _ if is_mirror && !matches!(self.source, SourceSpec::Mongo(_)) => {
                refuse(r#"mode = "changes" needs a MongoDB source"#, r#"use mode = "new""#)
            }
            _ if self.is_continuous && self.track.mode == Mode::All => refuse(
                r#"a continuous job exports what is new, but mode = "all" exports everything each time"#,
                "give it a `cron`, or use another mode",
            ),
            Destination::Files(files)
                if self.has_shared_state && files.if_exists == IfExists::Append =>
            {
                refuse(
                    "with shared state, a node that was frozen and wakes could append its records a second time",
                    "remove `if_exists`, and put {{run}} in `path`",
                )
            }
            Destination::Files(_) if is_mirror && leaves_out(&["_id", "_metadata.operation"]) => {
                refuse(
                    r#"with mode = "changes", these `columns` cannot say which document was deleted"#,
                    "add `_id` and `_metadata.operation` to `columns`",
                )
            }
            Destination::Sql(SqlSpec { overwrite: false, .. })
            | Destination::Mongo(MongoTargetSpec { overwrite: false, .. })
                if is_mirror =>
            {
                refuse(
                    r#"with mode = "changes", overwrite = false would skip updates, and delete records that the job never wrote"#,
                    r#"remove `overwrite`, or use mode = "new""#,
                )
            }
            _ if self.target.is_keyed_by_id()
                && self.transforms.iter().any(TransformSpec::redacts_id) =>
            {
                refuse(
                    "with `_id` redacted, the records would overwrite each other in the database",
                    r#"mask it with "hash""#,
                )
            }
            _ if self.reads_its_own_files() => refuse(
                "the source would read the files that this job writes",
                "narrow the source's `path`, or write the target and the rejects somewhere else",
            ),
            Destination::Files(files)
                if files.name.is_none()
                    && (has_several || !self.is_one_stream())
                    && !files.format.is_plain_sequence() =>
            {
                refuse(
                    "standard output cannot hold several files of this format",
                    "write to a `path`, or use JSONL or BSON",
                )
            }
            Destination::Sql(sql) if sql.atomic && !sql.replace && !self.is_one_stream() => refuse(
                "`atomic` covers one collection and script, and this job has several",
                "remove `atomic`, or make a job for each",
            ),
            Destination::Mongo(mongo) if mongo.bulk.is_some() && is_mirror => refuse(
                r#"with mode = "changes" the target mirrors the source, so it takes no operation of its own"#,
                "remove `operation`, `query`, `value`, `results` and the like",
            ),
            Destination::Mongo(mongo)
                if mongo.bulk.as_ref().is_some_and(|bulk| !bulk.is_replayable())
                    && self.rejects.is_some()
                    && has_several
                    && !self.scripts.is_empty() =>
            {
                refuse(
                    "a document rejected in one output would be applied to the others again when it is retried",
                    r#"give each output its own job, or use on_error = "stop""#,
                )
            }
            _ if self.target.replaces_contents()
                && self.target.is_database()
                && self.scripts_share_an_output() =>
            {
                refuse(
                    "two scripts write one output, and `replace` would keep only part of it",
                    "give each its own output",
                )
            }
            _ => Ok(()),
        }
    }

    fn reads_its_own_files(&self) -> bool {
        let SourceSpec::File(source) = &self.source else { return false };
        let facts = self.name_facts(1, self.clock.now);
        self.written_files().any(|files| {
            let path = files.name.as_ref().and_then(|name| name.render(&facts).ok());
            path.is_some_and(|path| source.would_read(files.bucket.as_deref(), &path))
        })
    }

    fn scripts_share_an_output(&self) -> bool {
        let mut seen = HashSet::new();
        (self.scripts.len() > 1 && self.target.one_output().is_some())
            || self
                .scripts
                .iter()
                .flat_map(|script| &script.outputs)
                .any(|output| !seen.insert(output))
    }
}
