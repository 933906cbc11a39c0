//! Keeps or drops fields by path, as a server's plain projection does.

use super::matcher::is_operator;
use super::{Doc, Kind, MAX_DEPTH, OwnedValue, Typed, Value, build, order, shell};

#[derive(Clone, Debug)]
pub struct Projection {
    /// Whether the paths name what to keep, or what to drop.
    including: bool,
    paths: Tree,
}

/// Paths, merged by their common beginnings. A path ends at a node with no children.
#[derive(Clone, Debug, Default)]
struct Tree(Vec<(String, Tree)>);

impl Projection {
    /// Takes 1 or true for the fields to keep, or 0 or false for those to drop. `_id` is kept
    /// unless it is named, and it alone may go against the others.
    pub fn parse(spec: Doc) -> Result<Self, String> {
        let mut paths = Tree::default();
        let mut first: Option<(String, bool)> = None;
        let mut keep_id = None;
        for (path, value) in flatten(spec) {
            check_path(&path)?;
            let keep = flag(&path, value.value())?;
            if !paths.insert(&path) {
                return Err(format!("`{path}` overlaps another path of the projection"));
            }
            match &first {
                _ if path == "_id" => keep_id = Some(keep),
                None => first = Some((path, keep)),
                Some((other, including)) if *including != keep => {
                    return Err(format!(
                        "a projection either keeps fields or drops them, \
                         but `{other}` and `{path}` do one each"
                    ));
                }
                Some(_) => {}
            }
        }
        let including = first.map(|(_, keep)| keep).or(keep_id).unwrap_or(false);
        if keep_id == Some(!including) {
            paths.0.retain(|(name, _)| name != "_id");
        } else if including && paths.child(b"_id").is_none() {
            paths.insert("_id");
        }
        Ok(Self { including, paths })
    }

    /// Drops these dotted paths. They may overlap.
    pub fn excluding(paths: impl IntoIterator<Item = String>) -> Self {
        let mut tree = Tree::default();
        for path in paths.into_iter().filter(|path| !is_too_deep(path)) {
            tree.insert(&path);
        }
        Self { including: false, paths: tree }
    }

    /// Appends the projected document. Fields stay in their stored order.
    /// The dotted paths that it keeps or drops.
    pub fn list_paths(&self) -> Vec<String> {
        fn list(tree: &Tree) -> Vec<String> {
            let list_below = |(name, below): &(String, Tree)| match below.0.is_empty() {
                true => vec![name.clone()],
                false => list(below).iter().map(|rest| format!("{name}.{rest}")).collect(),
            };
            tree.0.iter().flat_map(list_below).collect()
        }
        list(&self.paths)
    }

    pub fn apply(&self, doc: Doc, out: &mut Vec<u8>) {
        self.document(&self.paths, doc, out);
    }

    fn document(&self, paths: &Tree, doc: Doc, out: &mut Vec<u8>) {
        build::document(out, |out| {
            for (name, value) in doc.fields() {
                match paths.child(name) {
                    Some(below) if !below.0.is_empty() => {
                        self.descend(below, name, value, out);
                    }
                    named if named.is_some() == self.including => build::field(out, name, value),
                    _ => {}
                }
            }
        });
    }

    /// Projects a field that paths go through, and returns whether anything of it was kept.
    fn descend(&self, paths: &Tree, name: &[u8], value: Value, out: &mut Vec<u8>) -> bool {
        match value.typed() {
            Typed::Document(doc) => {
                build::header(out, name, Kind::EmbeddedDocument);
                self.document(paths, doc, out);
            }
            Typed::Array(items) => {
                build::header(out, name, Kind::Array);
                build::document(out, |out| {
                    let (mut kept, mut index) = (0, itoa::Buffer::new());
                    for item in items.values() {
                        let name = index.format(kept).as_bytes();
                        kept += usize::from(self.descend(paths, name, item, out));
                    }
                });
            }
            _ if self.including => return false,
            _ => build::field(out, name, value),
        }
        true
    }
}

/// Spells `{a: {b: 1}}` as `("a.b", 1)`. Operators and expressions are left whole.
pub fn flatten(spec: Doc) -> Vec<(String, OwnedValue)> {
    let mut flat = Vec::new();
    for (name, value) in spec.fields() {
        let name = String::from_utf8_lossy(name);
        match value.as_document().filter(|doc| !doc.is_empty() && operator(*doc).is_none()) {
            Some(nested) => flat.extend(
                flatten(nested).into_iter().map(|(path, value)| (format!("{name}.{path}"), value)),
            ),
            None => flat.push((name.into(), value.into())),
        }
    }
    flat
}

impl Tree {
    fn child(&self, name: &[u8]) -> Option<&Tree> {
        self.0.iter().find(|(known, _)| known.as_bytes() == name).map(|(_, below)| below)
    }

    /// Returns false if the path overlaps one that is there; the shorter of the two remains.
    fn insert(&mut self, path: &str) -> bool {
        let (name, rest) = path.split_once('.').map_or((path, None), |(a, b)| (a, Some(b)));
        let Some((_, below)) = self.0.iter_mut().find(|(known, _)| known == name) else {
            let mut below = Tree::default();
            if let Some(rest) = rest {
                below.insert(rest);
            }
            self.0.push((name.into(), below));
            return true;
        };
        match rest {
            Some(rest) => !below.0.is_empty() && below.insert(rest),
            None => {
                below.0.clear();
                false
            }
        }
    }
}

fn operator(doc: Doc<'_>) -> Option<&[u8]> {
    doc.fields().map(|(name, _)| name).find(|name| is_operator(name))
}

fn is_too_deep(path: &str) -> bool {
    path.split('.').count() > MAX_DEPTH
}

fn check_path(path: &str) -> Result<(), String> {
    if is_too_deep(path) {
        return Err(format!("a path is deeper than the limit of {MAX_DEPTH} levels"));
    }
    match path.split('.').find(|part| part.is_empty() || is_operator(part.as_bytes())) {
        Some("") => Err(format!("the path `{path}` has an empty part")),
        Some(part) => Err(format!("`{part}` in `{path}` is not supported here: use plain paths")),
        None => Ok(()),
    }
}

fn flag(path: &str, value: Value) -> Result<bool, String> {
    if let Typed::Bool(keep) = value.typed() {
        return Ok(keep);
    }
    order::is_nonzero(value).ok_or_else(|| {
        let refused = match value.as_document().and_then(operator) {
            Some(name) => String::from_utf8_lossy(name).into(),
            None => shell::display(value),
        };
        format!("`{refused}` for `{path}` is not supported here: use 1, 0, true or false")
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::samples::shell;

    const DOC: &str = "{_id: 1, a: [{b: 1, c: 2}, 3, [{b: 4}, 5], {c: 6}], d: 7}";

    fn parsed(spec: &str) -> Result<Projection, String> {
        Projection::parse(Doc::new(&shell(spec).bytes))
    }

    #[track_caller]
    fn assert_projects(projection: Projection, expected: &str) {
        let mut out = Vec::new();
        projection.apply(Doc::new(&shell(DOC).bytes), &mut out);
        assert_eq!(out, shell(expected).bytes, "{}", shell::display(Doc::new(&out).as_value()));
    }

    #[test]
    fn the_id_is_kept_unless_it_is_named() {
        for (spec, expected) in [
            ("{}", DOC),
            ("{d: 1}", "{_id: 1, d: 7}"),
            ("{d: true, _id: 0}", "{d: 7}"),
            ("{_id: 1}", "{_id: 1}"),
            ("{_id: 1, a: 0}", "{_id: 1, d: 7}"),
            ("{_id: false, a: 0}", "{d: 7}"),
            ("{'_id.x': 1}", "{}"),
        ] {
            assert_projects(parsed(spec).unwrap(), expected);
        }
    }

    #[test]
    fn paths_descend_through_arrays() {
        let kept = "{_id: 1, a: [{b: 1}, [{b: 4}], {}]}";
        assert_projects(parsed("{a: {b: 1}, 'd.e': 1}").unwrap(), kept);
        let left = "{_id: 1, a: [{c: 2}, 3, [{}, 5], {c: 6}], d: 7}";
        assert_projects(parsed("{'a.b': 0, 'd.e': 0}").unwrap(), left);
    }

    #[test]
    fn of_overlapping_exclusions_the_shorter_wins() {
        let paths = ["a.b", "a", "a.c", "_id"].map(String::from);
        assert_projects(Projection::excluding(paths), "{d: 7}");
    }

    #[test]
    fn anything_but_a_plain_projection_is_refused_by_name() {
        for (spec, named) in [
            ("{a: {$slice: 1}}", "`$slice` for `a`"),
            ("{a: '$b'}", r#"`"$b"` for `a`"#),
            ("{'a.$': 1}", "`$` in `a.$`"),
            ("{a: 1, b: 0}", "`a` and `b`"),
            ("{a: 1, 'a.b': 1}", "`a.b` overlaps"),
            ("{'a..b': 1}", "empty part"),
        ] {
            let message = parsed(spec).unwrap_err();
            assert!(message.contains(named), "{message}");
        }
    }

    #[test]
    fn flattening_leaves_operators_whole() {
        let flat = flatten(Doc::new(&shell("{a: {b: {c: 1}, d: {$slice: 2}}}").bytes));
        assert_eq!(flat, [("a.b.c".into(), shell("1")), ("a.d".into(), shell("{$slice: 2}"))]);
    }
}
