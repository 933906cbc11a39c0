//! `${NAME}` in a job's text.

use crate::error::{Error, Result};

/// `text` with each reference replaced by what `value_of` gives for its name.
pub fn expand_variables(
    mut text: &str,
    mut value_of: impl FnMut(&str) -> Option<String>,
) -> Result<String> {
    let is_name = |name: &str| {
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    let mut expanded = String::new();
    while let Some((before, after)) = text.split_once("${") {
        let (name, after) =
            after.split_once('}').filter(|(name, _)| is_name(name)).ok_or_else(|| {
                Error::bad_job("`${` does not start a variable")
                    .fix("write ${NAME}, with only letters, digits and _ in the name")
            })?;
        expanded += before;
        expanded += &value_of(name).ok_or_else(|| {
            Error::bad_job(format!("the environment variable {name} is not set"))
                .fix(format!("set {name}; cron does not read your shell's profile"))
        })?;
        text = after;
    }
    Ok(expanded + text)
}

/// With `stand_in` for each reference. Text with a malformed one stays as it is.
pub fn with_references_as(text: &str, stand_in: &str) -> String {
    expand_variables(text, |_| Some(stand_in.to_owned())).unwrap_or_else(|_| text.to_owned())
}

/// The names that `text` refers to, up to any malformed reference.
pub fn names_in(text: &str) -> Vec<String> {
    let mut names = Vec::new();
    let _ = expand_variables(text, |name| {
        names.push(name.to_owned());
        Some(String::new())
    });
    names
}
