//! The names and dotted paths of fields, as a job spells them.

use toml::Spanned;

use super::text::{Setting, TomlText};
use crate::error::Result;

/// Whether `path` is `outer`, or lies below it.
pub fn is_within(path: &str, outer: &str) -> bool {
    path.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// The name of a field that the job adds to each record, or takes from it, to hold `contents`.
pub fn top_level_field(
    text: &TomlText,
    setting: &Setting,
    contents: &str,
) -> Result<Option<String>> {
    let is_bad = |name: &str| ["", "_id"].contains(&name) || name.contains(['.', '\0']);
    match setting {
        Some(name) if is_bad(name.get_ref()) => Err(text
            .error(name, format!("this cannot hold {contents}"))
            .fix("name a top-level field other than `_id`")),
        _ => Ok(setting.clone().map(Spanned::into_inner)),
    }
}
