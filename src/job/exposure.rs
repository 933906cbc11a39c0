//! Follows a source field through the transforms, to tell whether its value may be shown.
//!
//! Keys are read before any transform, and reach positions, logs, errors, file names and delete
//! records. A mask must cover those too, under whatever name it meets the field.

use super::field_path::is_within;
use super::stage_flow::StageFlow;
use super::{
    Action, Destination, Job, JobFile, NameTemplate, ScriptSpec, SourceSpec, Stream, TransformSpec,
};
use crate::error::{Error, Result};
use crate::identity::{self, Identity};
use crate::value::Value;

/// What the scripts and transforms do to one field of the source.
#[derive(Default)]
pub struct Exposure {
    has_mask: bool,
    /// A mask covers a value that an expression or a script may have computed from it.
    has_masked_copy: bool,
    is_ignored: bool,
    /// The projection or the pipeline removes it, and a mask covers its copy.
    pub is_moved_by_source: bool,

    /// A script, a projection or a pipeline can move any value under a mask.
    is_untraceable: bool,
}

impl Exposure {
    fn trace(
        path: &str,
        source: StageFlow,
        scripts: &[ScriptSpec],
        transforms: &[&TransformSpec],
    ) -> Self {
        let has_masks = transforms.iter().any(|transform| transform.is_mask());
        let mut exposure = Self {
            has_masked_copy: has_masks && source.has_unknown_copy,
            is_untraceable: has_masks && (source.computes_fields || !scripts.is_empty()),
            ..Self::default()
        };
        let (mut originals, mut copies) = (vec![path.to_owned()], source.copies);
        for transform in transforms {
            let overlaps = |paths: &[String], other: &str| {
                paths.iter().any(|path| is_within(path, other) || is_within(other, path))
            };
            match &transform.action {
                Action::Mask(masks, _) => {
                    exposure.has_mask |= masks.iter().any(|(mask, _)| overlaps(&originals, mask));
                    exposure.has_masked_copy |=
                        masks.iter().any(|(mask, _)| overlaps(&copies, mask));
                }
                Action::Ignore(ignored) => {
                    exposure.is_ignored |= ignored.iter().any(|path| overlaps(&originals, path));
                }
                Action::Set(assignments) => {
                    let inputs = [&originals[..], &copies].concat();
                    for assignment in assignments {
                        exposure.is_ignored |= assignment.expression.trim() == "undefined"
                            && overlaps(&originals, &assignment.path);
                        if inputs.iter().any(|path| mentions_field(&assignment.expression, path)) {
                            copies.push(assignment.path.clone());
                        }
                    }
                }
                Action::Rename(_) | Action::Aggregate { .. } | Action::Include(_) => {
                    originals = follow_paths(transform, originals);
                    copies = follow_paths(transform, copies);
                }
            }
        }
        exposure.is_moved_by_source = source.is_removed && exposure.has_masked_copy;
        exposure.is_ignored |= exposure.is_moved_by_source;
        // A script's records show the source's `_id` anyway, unless they lose it or get another.
        let is_published =
            |script: &ScriptSpec| path == "_id" && !exposure.is_ignored && !sets_id(&script.code);
        exposure.has_masked_copy |= has_masks
            && scripts.iter().any(|it| mentions_field(&it.code, path) && !is_published(it));
        exposure
    }

    /// Whether the records hold the value only under a mask.
    pub fn is_masked(&self) -> bool {
        self.has_mask || (self.is_ignored && self.has_masked_copy)
    }

    /// Whether the value must stay out of file names and delete records.
    pub fn is_withheld(&self) -> bool {
        self.has_mask || self.has_masked_copy || self.is_ignored
    }

    /// Whether the value must stay out of messages and reports.
    pub fn is_hidden(&self) -> bool {
        self.has_mask || self.has_masked_copy || self.is_untraceable
    }
}

/// Every path at which the values at `paths` can be after `transform`.
fn follow_paths(transform: &TransformSpec, paths: Vec<String>) -> Vec<String> {
    let mut followed = Vec::new();
    for path in paths {
        let mut stays = true;
        match &transform.action {
            Action::Rename(pairs) => {
                for (old, new) in pairs {
                    if is_within(&path, old) {
                        followed.push(format!("{new}{}", &path[old.len()..]));
                        // Collections that the transform does not name keep the old path.
                        stays = transform.collections.is_some();
                    } else if is_within(old, &path) {
                        followed.push(new.clone());
                    }
                }
            }
            Action::Aggregate { into, .. } if !is_within(&path, "_id") => {
                followed.push(format!("{into}.{path}"));
            }
            _ => {}
        }
        followed.extend(stays.then_some(path));
    }
    followed.sort();
    followed.dedup();
    followed
}

/// Whether JavaScript `code` names the top-level field of `path`, or uses the record as a whole.
fn mentions_field(code: &str, path: &str) -> bool {
    let name = path.split('.').next().unwrap_or(path);
    let is_word = |c: char| c.is_alphanumeric() || c == '_' || c == '$';
    let has_word = |word: &str, rejected_end: &dyn Fn(char) -> bool| {
        code.match_indices(word).any(|(start, _)| {
            !code[..start].ends_with(is_word)
                && !code[start + word.len()..].starts_with(rejected_end)
        })
    };
    let uses_record = has_word("this", &|c| is_word(c) || c == '.') && !code.contains("loadTo");
    has_word(name, &is_word) || (name == "_id" && has_word("id(", &|_| false)) || uses_record
}

/// Whether JavaScript `code` may give a record an `_id` of its own.
fn sets_id(code: &str) -> bool {
    code.match_indices("_id").any(|(start, name)| {
        let rest = code[start + name.len()..].trim_start_matches(['"', '\'', ']', ' ']);
        rest.starts_with([':', '=']) && !rest.starts_with("==")
    })
}

impl Job {
    pub fn has_masks(&self) -> bool {
        self.transforms.iter().any(TransformSpec::is_mask)
    }

    pub fn trace_field(&self, path: &str) -> Exposure {
        self.trace_field_through(path, &Vec::from_iter(&self.transforms))
    }

    /// As `trace_field`, with only the transforms that apply to `stream`.
    pub fn trace_stream_field(&self, stream: &Stream, path: &str) -> Exposure {
        self.trace_field_through(path, &self.transforms_of(stream))
    }

    fn trace_field_through(&self, path: &str, transforms: &[&TransformSpec]) -> Exposure {
        let flow = match &self.source {
            SourceSpec::Mongo(mongo) => StageFlow::trace(mongo, path),
            _ => StageFlow::default(),
        };
        let flow = StageFlow { computes_fields: self.computes_fields, ..flow };
        Exposure::trace(path, flow, &self.scripts, transforms)
    }

    /// Fails if file names would show `field`, which is the tracked field or a part of it.
    pub fn check_key_in_file_names(&self, field: &str) -> Result<()> {
        let Destination::Files(files) = &self.target.destination else { return Ok(()) };
        if files.name.as_ref().is_some_and(NameTemplate::uses_keys)
            && self.trace_field(field).is_withheld()
        {
            return Err(Error::bad_job(format!(
                "{{{{first}}}} and {{{{last}}}} would show `{field}`, which a transform masks or ignores"
            ))
            .fix("use {{run}} in `path` instead"));
        }
        Ok(())
    }

    /// Whether messages leave out the values of `_id` and of the tracked field.
    pub fn hides_keys(&self) -> bool {
        // Only the database knows which columns are a table's key.
        let is_sql = matches!(self.source, SourceSpec::Sql(_));
        let mut fields = ["_id", self.track.field.path()].into_iter();
        (is_sql && self.has_masks()) || fields.any(|field| self.trace_field(field).is_hidden())
    }

    /// A value of `_id` or of the tracked field, for a message.
    pub fn format_key(&self, key: Value) -> String {
        identity::format_key(key, self.hides_keys())
    }

    pub fn format_identity(&self, identity: &Identity) -> String {
        if self.hides_keys() { identity::MASKED.to_owned() } else { identity.to_string() }
    }
}

impl JobFile {
    /// Whether the source's projection or pipeline can copy a field to another path.
    pub(super) fn computes_fields(&self) -> bool {
        let source = self.raw.source.get_ref();
        let has_expression =
            |projection: &toml::Spanned<String>| projection.get_ref().contains('$');
        source.pipeline.is_some() || source.projection.as_ref().is_some_and(has_expression)
    }

    pub fn has_masks(&self) -> bool {
        self.raw.transform.iter().any(|transform| transform.get_ref().mask.is_some())
    }

    /// Whether reports leave out a position that is a value of `field`, or a change token with an
    /// `_id` in it. This needs no secret, so it works wherever the state can be read.
    pub fn hides_position(&self, field: &str) -> bool {
        if !self.has_masks() || field == super::track::WHOLE_FILES {
            return false;
        }
        let source = self.raw.source.get_ref();
        let is_sql = source.table.is_some() || source.sql.is_some();
        let scripts = ScriptSpec::validate_all(&self.text, &self.raw.script);
        let transforms = TransformSpec::validate_without_key(&self.text, &self.raw.transform);
        match (scripts, transforms) {
            (Ok(scripts), Ok(transforms)) if !is_sql => {
                let computes_fields = self.computes_fields();
                let flow = StageFlow { computes_fields, ..StageFlow::default() };
                Exposure::trace(field, flow, &scripts, &Vec::from_iter(&transforms)).is_hidden()
            }
            _ => true,
        }
    }
}
