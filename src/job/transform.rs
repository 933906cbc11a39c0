//! The `[[transform]]` entries: one action each, with its paths checked.

use std::fmt;

use toml::Spanned;

use super::field_path::is_within;
use super::raw::{PathTable, RawAggregate, RawTransform};
use super::text::{Setting, TomlText};
use crate::error::Result;
use crate::value::project::Projection;
use crate::value::{MAX_DEPTH, OwnedDoc};

pub const KEY_VARIABLE: &str = "EXPORTER_MASK_KEY";
const ACTIONS: &str = "ignore, include, rename, aggregate, set or mask";

#[derive(Clone, Debug)]
pub struct TransformSpec {
    /// Names or globs. None means every collection.
    pub collections: Option<Vec<String>>,
    pub action: Action,
}

#[derive(Clone, Debug)]
pub enum Action {
    Ignore(Vec<String>),
    Include(Projection),
    /// Old and new paths, both from the top of the record.
    Rename(Vec<(String, String)>),
    /// What `stays` keeps is left in place, and what `moves` keeps goes under `into`.
    Aggregate {
        into: String,
        stays: Projection,
        moves: Projection,
    },
    Set(Vec<Assignment>),
    Mask(Vec<(String, Mask)>, MaskKey),
}

#[derive(Clone, Debug)]
pub struct Assignment {
    pub path: String,
    pub expression: String,
    /// Where the job file has it.
    pub place: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mask {
    Hash,
    Email,
    Redact,
}

/// The secret behind digests. It cannot be printed.
#[derive(Clone)]
pub struct MaskKey(Vec<u8>);

impl MaskKey {
    pub fn expose(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Debug for MaskKey {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("MaskKey")
    }
}

impl TransformSpec {
    pub(super) fn validate_all(
        text: &TomlText,
        raw: &[Spanned<RawTransform>],
    ) -> Result<Vec<Self>> {
        let key = MaskKey(std::env::var_os(KEY_VARIABLE).unwrap_or_default().into_encoded_bytes());
        raw.iter().map(|entry| Self::validate(text, entry, &key)).collect()
    }

    /// For telling which paths are masked. The result must not be applied to records.
    pub(super) fn validate_without_key(
        text: &TomlText,
        raw: &[Spanned<RawTransform>],
    ) -> Result<Vec<Self>> {
        raw.iter().map(|entry| Self::validate(text, entry, &MaskKey(vec![0]))).collect()
    }

    fn validate(text: &TomlText, entry: &Spanned<RawTransform>, key: &MaskKey) -> Result<Self> {
        let raw = entry.get_ref();
        let mut actions = [
            raw.ignore.as_ref().map(|list| paths(text, list).map(Action::Ignore)),
            raw.include.as_ref().map(|list| include(text, list)),
            raw.rename.as_ref().map(|table| rename(text, table)),
            raw.aggregate.as_ref().map(|table| aggregate(text, table)),
            raw.set.as_ref().map(|table| set(text, table)),
            raw.mask.as_ref().map(|table| mask(text, table, key)),
        ]
        .into_iter()
        .flatten();
        match (actions.next(), actions.next()) {
            (Some(action), None) => {
                Ok(Self { collections: collections(text, &raw.collections)?, action: action? })
            }
            (None, _) => {
                Err(text.error(entry, "this transform has no action").fix(format!("add {ACTIONS}")))
            }
            (Some(_), Some(_)) => Err(text
                .error(entry, "this transform has more than one action")
                .fix("give each action its own [[transform]]; they apply in order")),
        }
    }

    /// Whether a record's `_id` is certain to come through as it is, or not at all.
    pub fn keeps_id(&self) -> bool {
        let is_other = |path: &String| !is_within(path, "_id");
        match &self.action {
            Action::Ignore(paths) => paths.iter().all(|path| is_other(path) || path == "_id"),
            Action::Include(_) | Action::Aggregate { .. } => true,
            Action::Rename(pairs) => pairs.iter().all(|(old, new)| is_other(old) && is_other(new)),
            Action::Set(assignments) => assignments.iter().all(|set| is_other(&set.path)),
            Action::Mask(masks, _) => masks.iter().all(|(path, _)| is_other(path)),
        }
    }

    pub fn redacts_id(&self) -> bool {
        let is_of_id =
            |(path, mask): &(String, Mask)| *mask == Mask::Redact && is_within(path, "_id");
        matches!(&self.action, Action::Mask(masks, _) if masks.iter().any(is_of_id))
    }

    pub fn is_mask(&self) -> bool {
        matches!(self.action, Action::Mask(..))
    }

    pub fn mask_paths(&self) -> Vec<String> {
        match &self.action {
            Action::Mask(masks, _) => masks.iter().map(|(path, _)| path.clone()).collect(),
            _ => Vec::new(),
        }
    }

    /// The transforms that a job file's `[[transform]]` entries spell.
    #[cfg(test)]
    pub fn parse(entries: &str, key: &str) -> Result<Vec<Self>> {
        let (text, raw) = super::script::tests::job_with(entries)?;
        raw.transform
            .iter()
            .map(|entry| Self::validate(&text, entry, &MaskKey(key.into())))
            .collect()
    }
}

/// The `collections` of a transform or a script.
pub(super) fn collections(
    text: &TomlText,
    setting: &Setting<Vec<String>>,
) -> Result<Option<Vec<String>>> {
    match setting {
        Some(names) if names.get_ref().is_empty() => Err(text
            .error(names, "`collections` is empty, so this would never apply")
            .fix("name a collection, or remove the key to take them all")),
        _ => Ok(setting.as_ref().map(|names| names.get_ref().clone())),
    }
}

fn include(text: &TomlText, list: &Spanned<Vec<Spanned<String>>>) -> Result<Action> {
    keeping(text, list, &paths(text, list)?).map(Action::Include)
}

fn aggregate(text: &TomlText, table: &Spanned<RawAggregate>) -> Result<Action> {
    let RawAggregate { into, skip } = table.get_ref();
    let Some(into) = into else {
        return Err(text.error(table, "`into` is missing").fix(r#"add into = "doc""#));
    };
    let name = path(text, into, into.get_ref())?;
    let skip = skip.iter().map(|item| path(text, item, item.get_ref()));
    let skip: Vec<String> = skip.chain([Ok("_id".to_owned())]).collect::<Result<_>>()?;
    if name.contains('.') || skip.iter().any(|path| is_within(path, &name)) {
        return Err(text
            .error(into, format!("the fields cannot be gathered into `{name}`"))
            .fix("use a name with no dot that is not `_id` and is not in `skip`"));
    }
    let stays = keeping(text, table, &skip)?;
    Ok(Action::Aggregate { into: name, stays, moves: Projection::excluding(skip) })
}

fn rename(text: &TomlText, table: &Spanned<PathTable>) -> Result<Action> {
    let parent = |path: &str| path.rsplit_once('.').map(|(parent, _)| parent.to_owned());
    let is_move = |(old, new): &(String, String)| parent(old) != parent(new);
    let overlap = |a: &str, b: &str| is_within(a, b) || is_within(b, a);
    let mut pairs: Vec<(String, String)> = Vec::new();
    for (old, new) in entries(text, table)? {
        let pair = (old, path(text, &new, new.get_ref())?);
        // Fields that keep their parent are all renamed at once, so only a move has an order.
        let entangled = pairs.iter().find(|other| {
            (is_move(&pair) || is_move(other))
                && (overlap(&pair.0, &other.0)
                    || overlap(&pair.0, &other.1)
                    || overlap(&pair.1, &other.0))
        });
        if let Some((other, _)) = entangled {
            return Err(text
                .error(&new, format!("renaming `{}` and `{other}` depends on the order", pair.0))
                .fix("give each its own [[transform]]; they apply in order"));
        }
        if pair.0 != pair.1 {
            pairs.push(pair);
        }
    }
    Ok(Action::Rename(pairs))
}

fn set(text: &TomlText, table: &Spanned<PathTable>) -> Result<Action> {
    let assignments = entries(text, table)?.into_iter().map(|(path, expression)| Assignment {
        path,
        place: text.place(expression.span()),
        expression: expression.into_inner(),
    });
    Ok(Action::Set(assignments.collect()))
}

fn mask(text: &TomlText, table: &Spanned<PathTable>, key: &MaskKey) -> Result<Action> {
    let choices = [("hash", Mask::Hash), ("email", Mask::Email), ("redact", Mask::Redact)];
    let mut masks = Vec::new();
    for (path, word) in entries(text, table)? {
        let mask = text.choice(&Some(word.clone()), &choices)?.unwrap_or(Mask::Redact);
        if mask != Mask::Redact && key.0.is_empty() {
            return Err(text
                .error(
                    &word,
                    format!("masking `{path}` needs a key, and {KEY_VARIABLE} is not set"),
                )
                .fix(format!(
                    "set {KEY_VARIABLE} to a long random secret, and keep it the same for every run"
                )));
        }
        masks.push((path, mask));
    }
    Ok(Action::Mask(masks, key.clone()))
}

/// Keeps these paths and `_id`. Of two that overlap, the shorter decides.
fn keeping<T>(text: &TomlText, setting: &Spanned<T>, paths: &[String]) -> Result<Projection> {
    let mut paths: Vec<&String> = paths.iter().collect();
    paths.sort_by(|a, b| a.split('.').cmp(b.split('.')));
    paths.dedup_by(|later, earlier| is_within(later, earlier));
    let spec = paths.into_iter().fold(OwnedDoc::new(), |spec, path| spec.with(path, true));
    Projection::parse(spec.doc())
        .map_err(|what| text.error(setting, what).fix("write paths such as address.city"))
}

fn paths(text: &TomlText, list: &Spanned<Vec<Spanned<String>>>) -> Result<Vec<String>> {
    if list.get_ref().is_empty() {
        return Err(text.error(list, "this list is empty").fix("name at least one field"));
    }
    list.get_ref().iter().map(|item| path(text, item, item.get_ref())).collect()
}

fn path<T>(text: &TomlText, setting: &Spanned<T>, path: &str) -> Result<String> {
    let what = if path.split('.').count() > MAX_DEPTH {
        format!("a path is deeper than the limit of {MAX_DEPTH} levels")
    } else if path.split('.').any(str::is_empty) || path.contains('\0') {
        format!("`{}` is not a path", path.escape_debug())
    } else {
        return Ok(path.to_owned());
    };
    Err(text.error(setting, what).fix("write names with dots between them, such as address.city"))
}

/// The paths of a table and their strings, in written order.
fn entries(text: &TomlText, table: &Spanned<PathTable>) -> Result<Vec<(String, Spanned<String>)>> {
    let PathTable::Table(entries) = table.get_ref() else {
        return Err(text
            .error(table, "this value has the wrong type")
            .fix(r#"write a table, such as { "address.city" = "…" }"#));
    };
    if entries.is_empty() {
        return Err(text.error(table, "this table is empty").fix("name at least one field"));
    }
    for (index, (name, value)) in entries.iter().enumerate() {
        path(text, value, name)?;
        if index > 0 && entries[index - 1].0 == *name {
            return Err(text.error(value, format!("`{name}` is given twice")).fix("remove one"));
        }
    }
    let mut entries = entries.clone();
    entries.sort_by_key(|(_, value)| value.span().start);
    Ok(entries)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_may_be_quoted_or_a_dotted_key_and_keeps_its_written_order() {
        let entry = "[[transform]]\nmask = { z = 'redact', a.b = 'hash', 'c.d' = 'email' }";
        let specs = TransformSpec::parse(entry, "hunter2").unwrap();
        assert_eq!(specs[0].mask_paths(), ["z", "a.b", "c.d"]);
        assert!(!format!("{specs:?}").contains("104, 117"));
    }

    #[test]
    fn a_wrong_transform_is_refused_with_its_line() {
        for (entry, line, named) in [
            ("", 1, "no action"),
            ("ignore = ['a']\ninclude = ['b']", 1, "more than one action"),
            ("ignor = ['a']", 2, "did you mean `ignore`"),
            ("ignore = [\n'a',\n'b..c']", 4, "`b..c` is not a path"),
            ("include = []", 2, "empty"),
            ("collections = []\nignore = ['a']", 2, "never apply"),
            ("mask = { a = 'hash' }", 2, "EXPORTER_MASK_KEY is not set"),
            ("mask = { a = 'redakt' }", 2, "did you mean `redact`"),
            ("mask = 'a'", 2, "write a table"),
            ("set = { a = 1 }", 2, "strings in quotes"),
            ("rename = { a.b = 'c', 'a.b' = 'd' }", 2, "twice"),
            ("rename = { a.b = 'c', c = 'd' }", 2, "depends on the order"),
            ("aggregate = { skip = ['a'] }", 2, "`into` is missing"),
            ("aggregate = { into = 'a', skip = ['a.b'] }", 2, "cannot be gathered"),
        ] {
            let error = TransformSpec::parse(&format!("[[transform]]\n{entry}"), "").unwrap_err();
            let message = error.to_string();
            assert!(message.contains(named) && message.contains(&format!(":{line}")), "{message}");
            assert_eq!(error.exit_code(), 2);
        }
    }

    #[test]
    fn redacting_needs_no_key() {
        assert!(TransformSpec::parse("[[transform]]\nmask = { a = 'redact' }", "").is_ok());
    }
}
