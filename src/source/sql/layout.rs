//! Which columns make a row's record, its key and its identity.

use super::catalog::Relation;
use super::cell::{self, Cell, Reading};
use super::literal::plain;
use crate::error::{Error, Result, suggest};
use crate::identity::{self, Identity};
use crate::job::{Mode, SqlDialect, SqlSourceSpec, TrackSpec};
use crate::sql::escape;
use crate::value::Value;

pub struct Layout {
    /// The table or query and its database, for messages.
    pub place: String,
    pub columns: Vec<Field>,
    /// The columns of the tracked key. A key of several is a document.
    pub key: Vec<usize>,
    /// The columns that tell rows with one key apart. Empty if the key must do that itself.
    pub id: Vec<usize>,
    /// Rows are known only by their number in the result.
    pub is_keyless: bool,
    pub has_unique_keys: bool,
    /// The identity includes the primary key.
    pub is_constrained: bool,
    /// Whether errors leave out the values of keys.
    pub hides_keys: bool,
}

pub struct Field {
    pub name: String,
    pub quoted: String,
    pub is_nullable: bool,
    /// As the database has it. Keys are read so, since a pinned type may drop digits.
    pub natural: Reading,
    pub in_record: Reading,
}

impl Layout {
    pub fn new(
        relation: &Relation,
        spec: &SqlSourceSpec,
        track: &TrackSpec,
        place: &str,
    ) -> Result<Self> {
        let find = |name: &str| find(relation, spec.dialect, name);
        let find_all =
            |names: &[String]| names.iter().map(|name| find(name)).collect::<Result<Vec<_>>>();
        let mut columns: Vec<Field> = relation
            .columns
            .iter()
            .map(|column| Field {
                name: column.name.clone(),
                quoted: escape::name(spec.dialect, &column.name),
                is_nullable: column.is_nullable,
                natural: column.reading.clone(),
                in_record: column.reading.clone(),
            })
            .collect();
        for (name, pinned) in &spec.types {
            let column = &mut columns[find(name)?];
            column.in_record = column.natural.pinned(*pinned);
        }

        let primary = find_all(&relation.primary_key)?;
        let identifying = if spec.key.is_empty() { primary.clone() } else { find_all(&spec.key)? };
        let is_keyless = identifying.is_empty() && track.mode == Mode::All;
        let key = match track.field_is_named {
            true => vec![find(track.field.path())?],
            false => identifying.clone(),
        };
        if key.is_empty() && (!is_keyless || track.start_after.is_some()) {
            return Err(Error::bad_job("the rows have no primary key to be tracked by").fix(
                r#"name the columns that identify a row, as in key = ["id"], or set mode = "all" under [track]"#,
            ));
        }
        let id = if identifying == key { Vec::new() } else { identifying };
        for column in key.iter().chain(&id).map(|at| &columns[*at]) {
            if matches!(column.natural, Reading::Json | Reading::Array(_)) {
                return Err(Error::bad_job(format!(
                    "`{}` holds JSON or arrays, which cannot be a key",
                    column.name
                ))
                .fix("track another column, or name others in `key`"));
            }
        }

        let has_primary =
            |is_used: &dyn Fn(&usize) -> bool| !primary.is_empty() && primary.iter().all(is_used);
        Ok(Self {
            place: place.to_owned(),
            hides_keys: false,
            is_keyless,
            has_unique_keys: has_primary(&|at| key.contains(at) && !columns[*at].is_nullable),
            is_constrained: has_primary(&|at| key.contains(at) || id.contains(at)),
            columns,
            key,
            id,
        })
    }

    pub fn key_columns(&self) -> impl Iterator<Item = &Field> {
        self.key.iter().map(|at| &self.columns[*at])
    }

    /// The columns that a row is known by, whatever its key is now.
    pub fn id_columns(&self) -> impl Iterator<Item = &Field> {
        let id = if self.id.is_empty() { &self.key } else { &self.id };
        id.iter().map(|at| &self.columns[*at])
    }

    /// The key's columns, then the id's: all that a scan of keys selects.
    pub fn identity_columns(&self) -> impl Iterator<Item = &Field> {
        self.key.iter().chain(&self.id).map(|at| &self.columns[*at])
    }

    /// A column that would no longer read its part of this identity as that value.
    pub fn retyped_column(&self, identity: &Identity) -> Option<&Field> {
        let parts = [(&self.key, Some(&identity.key)), (&self.id, identity.id.as_ref())];
        parts.into_iter().find_map(|(columns, key)| {
            let (key, count) = (key?.value(), columns.len());
            columns.iter().map(|at| &self.columns[*at]).find(|column| {
                column.part_of(key, count).is_some_and(|value| column.has_other_type_than(value))
            })
        })
    }
}

impl Field {
    /// This column's value in a key of `count` columns.
    pub fn part_of<'a>(&self, key: Value<'a>, count: usize) -> Option<Value<'a>> {
        if count == 1 { Some(key) } else { key.as_document()?.get(&self.name) }
    }

    fn has_other_type_than(&self, value: Value) -> bool {
        let Some(text) = plain(value).filter(|_| self.natural != Reading::Stored) else {
            return false;
        };
        let mut bytes = Vec::new();
        let kind = cell::write(&mut bytes, Cell::Text(text.as_bytes()), self.natural.in_key());
        identity::of_id(Value { kind, bytes: &bytes }) != identity::of_id(value)
    }
}

fn find(relation: &Relation, dialect: SqlDialect, name: &str) -> Result<usize> {
    let names = || relation.columns.iter().map(|column| column.name.as_str());
    let in_any_case = || names().position(|known| known.eq_ignore_ascii_case(name));
    let found = names().position(|known| known == name);
    found.or_else(|| in_any_case().filter(|_| dialect != SqlDialect::Postgres)).ok_or_else(|| {
        Error::bad_job(format!("the source has no column `{name}`"))
            .fix(suggest(name, names()).unwrap_or_else(|| "select some columns".to_owned()))
    })
}
