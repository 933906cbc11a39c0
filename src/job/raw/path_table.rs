//! A table whose keys are dotted paths, quoted or not.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use toml::Spanned;

/// Strings, sorted by path. TOML reads `a.b = "x"` as nested tables; this joins them up again.
pub enum PathTable {
    Text(String),
    Table(Vec<(String, Spanned<String>)>),
}

impl<'de> Deserialize<'de> for PathTable {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(PathTableVisitor)
    }
}

struct PathTableVisitor;

impl<'de> Visitor<'de> for PathTableVisitor {
    type Value = PathTable;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(r#"a table of strings in quotes, such as { field = "…" }"#)
    }

    fn visit_str<E>(self, text: &str) -> Result<PathTable, E> {
        Ok(PathTable::Text(text.to_owned()))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<PathTable, A::Error> {
        let mut entries = Vec::new();
        while let Some((name, value)) = map.next_entry::<String, Spanned<PathTable>>()? {
            let span = value.span();
            match value.into_inner() {
                PathTable::Text(text) => entries.push((name, Spanned::new(span, text))),
                PathTable::Table(below) => entries
                    .extend(below.into_iter().map(|(path, text)| (format!("{name}.{path}"), text))),
            }
        }
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(PathTable::Table(entries))
    }
}
