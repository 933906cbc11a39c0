//! Follows a source field through a MongoDB source's projection and pipeline.

use super::MongoSpec;
use super::field_path::is_within;
use crate::value::{Doc, Value, shell};

/// What the server's stages do to one field.
#[derive(Default)]
pub struct StageFlow {
    /// The paths of the values that are computed from it.
    pub copies: Vec<String>,
    /// A stage uses it, and does not show where the result goes.
    pub has_unknown_copy: bool,
    pub is_removed: bool,
    /// Whether any stage has an expression, for any field.
    pub computes_fields: bool,
}

impl StageFlow {
    pub fn trace(source: &MongoSpec, path: &str) -> Self {
        let mut flow = Self::default();
        let stages = source.pipeline.iter().flat_map(|stage| stage.doc().fields());
        let projection = source.projection.iter().map(|it| (&b"$project"[..], it.doc().as_value()));
        for (operator, body) in projection.chain(stages) {
            match (operator, body.as_document()) {
                (b"$match", _) => {}
                (b"$project" | b"$set" | b"$addFields", Some(fields)) => {
                    flow.trace_assignments(fields, path, operator == b"$project");
                }
                (b"$unset", _) => {
                    flow.is_removed |= shell::display(body).contains(&format!("\"{path}\""));
                }
                _ if flow.is_used_by(body, path) => {
                    flow.has_unknown_copy = true;
                    flow.is_removed |= matches!(operator, b"$replaceRoot" | b"$replaceWith");
                }
                _ => {}
            }
        }
        flow
    }

    fn trace_assignments(&mut self, fields: Doc, path: &str, is_projection: bool) {
        for (name, value) in fields.fields() {
            let name = String::from_utf8_lossy(name);
            let is_included = is_projection && matches!(&*shell::display(value), "1" | "true");
            self.is_removed |= is_within(path, &name) && !is_included;
            if self.is_used_by(value, path) {
                self.copies.push(name.into_owned());
            }
        }
    }

    /// Whether `expression` refers to the field, to a copy of it, or to the whole document.
    fn is_used_by(&self, expression: Value, path: &str) -> bool {
        let text = shell::display(expression);
        let mut inputs = self.copies.iter().map(String::as_str).chain([path, "$ROOT", "$CURRENT"]);
        inputs.any(|input| {
            let name = input.split('.').next().unwrap_or(input);
            ['"', '.'].iter().any(|end| text.contains(&format!("\"${name}{end}")))
        })
    }
}
