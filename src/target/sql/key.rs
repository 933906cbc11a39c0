//! Spells an id as one key column holds it, to find its rows.

use super::dialect::Dialect;
use crate::table::{Cell, Column, Scratch, Type, Typist};
use crate::value::{OwnedDoc, Value, text};

pub struct KeySpelling {
    dialect: &'static dyn Dialect,
    column: Column,
    field: String,
    typist: Typist,
}

impl KeySpelling {
    pub fn new(column: &Column, dialect: &'static dyn Dialect) -> Self {
        let typist = Typist::new(&column.alone(), dialect.rules());
        Self { dialect, column: column.clone(), field: column.path.concat(), typist }
    }

    /// For a statement. `None` if the column could not hold it.
    pub fn literal(&self, id: Value) -> Option<String> {
        self.spell(id, |cell| self.dialect.cell_literal(cell, &self.column))
    }

    /// Whether every database prints the column's values as [`Self::text`] does.
    pub fn has_one_text(&self) -> bool {
        use Type::*;
        matches!(self.column.kind, Text | AnyText | ObjectId | Uuid | Integer { .. })
    }

    pub fn text(&self, id: Value) -> Option<String> {
        self.spell(id, |cell| {
            let mut key = Vec::new();
            match cell {
                Cell::Text(text) => key.extend_from_slice(text),
                Cell::Integer(number) => text::integer(&mut key, number),
                Cell::Uuid(bytes) => text::uuid(&mut key, bytes),
                _ => {}
            }
            String::from_utf8_lossy(&key).into_owned()
        })
    }

    fn spell(&self, id: Value, spell: impl Fn(Cell) -> String) -> Option<String> {
        let (record, mut key) = (OwnedDoc::of(&self.field, id), None);
        // An id that is too long to be read back is an error here, but has been spelt by then.
        let _ = self.typist.write(record.doc(), &mut Scratch::default(), &mut |cell| {
            key = (!matches!(cell, Cell::Null)).then(|| spell(cell));
        });
        key
    }
}
