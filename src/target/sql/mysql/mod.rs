//! MySQL. Rows are the tuples of a multi-row `INSERT`.

mod json;
mod session;

use super::dialect::{Catalog, Dialect, OURS, Session};
use crate::error::Result;
use crate::job::{SqlDialect, SqlSpec};
use crate::patience::Patience;
use crate::sql::escape;
use crate::table::{Cell, Column, DAY_MILLIS, Decimals, MAX_KEY_BYTES, Rules, Type, write_decimal};
use crate::value::text;

pub struct MySql;

static RULES: Rules = Rules {
    separator: Some("_"),
    is_keyed: true,
    max_name_bytes: Some(64),
    reserved_names: &["DB_ROW_ID", "DB_TRX_ID", "DB_ROLL_PTR", "FTS_DOC_ID"],
    // A row must fit half a page of 16 kB. A long value leaves at most 41 bytes there.
    cost: |kind| match kind {
        Type::Bool | Type::Integer { .. } | Type::Double | Type::Timestamp { .. } => 9,
        _ => 42,
    },
    room: 7_200,
    decimals: Decimals::Bounded { precision: 65, max_scale: 30 },
    holds_nan: false,
    holds_infinity: false,
    holds_negative_zero: false,
    // The years 1000 to 9999.
    dates: -30_610_224_000_000..=253_402_300_799_999,
    ..Rules::NESTED
};

impl Dialect for MySql {
    fn kind(&self) -> SqlDialect {
        SqlDialect::MySql
    }

    fn rules(&self) -> &'static Rules {
        &RULES
    }

    fn connect(&self, spec: &SqlSpec, patience: &Patience, _: bool) -> Result<Box<dyn Session>> {
        Ok(Box::new(session::MySqlSession::connect(spec, patience)?))
    }

    fn type_name(&self, column: &Column) -> String {
        match column.kind {
            Type::Decimal { precision, scale } => return format!("DECIMAL({precision},{scale})"),
            // The default collation would take ids that differ in case or accents for one.
            Type::Text if column.key.is_some() => {
                return format!(
                    "VARCHAR({MAX_KEY_BYTES}) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin"
                );
            }
            Type::Json | Type::List(_) | Type::Struct(_) => "JSON",
            Type::Bool => "BOOLEAN",
            Type::Integer { bits: 64 } => "BIGINT",
            Type::Integer { .. } => "INT",
            Type::Double | Type::Float => "DOUBLE",
            Type::Numeric => "DECIMAL(65,30)",
            Type::ObjectId => "CHAR(24) CHARACTER SET ascii",
            Type::Uuid => "CHAR(36) CHARACTER SET ascii",
            Type::Binary => "LONGBLOB",
            Type::Timestamp { step: DAY_MILLIS } => "DATE",
            Type::Timestamp { .. } => "DATETIME(3)",
            Type::Unknown | Type::Text | Type::AnyText => "LONGTEXT",
        }
        .to_owned()
    }

    /// Without a size, a time column rounds to seconds.
    fn special_type(&self, name: &str) -> Option<Type> {
        match name {
            "tinyint(1)" => Some(Type::Bool),
            "datetime" | "timestamp" => Some(Type::Timestamp { step: 1_000 }),
            _ => None,
        }
    }

    fn create_table(&self, table: &str, definitions: &str) -> Vec<String> {
        vec![format!(
            "CREATE TABLE {table} ({definitions}) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COMMENT = '{OURS}'"
        )]
    }

    fn retype(&self, column: &Column) -> Option<String> {
        Some(format!("MODIFY COLUMN {} {}", self.quote(&column.name), self.type_name(column)))
    }

    fn catalog(&self, schema: Option<&str>, table: &str) -> Catalog {
        let database = schema.map_or("DATABASE()".to_owned(), |schema| self.literal(schema));
        let is_it = format!("TABLE_SCHEMA = {database} AND TABLE_NAME = {}", self.literal(table));
        Catalog {
            columns: format!(
                "SELECT COLUMN_NAME, COLUMN_TYPE FROM information_schema.COLUMNS WHERE {is_it} ORDER BY ORDINAL_POSITION"
            ),
            keys: format!(
                "SELECT INDEX_NAME, COLUMN_NAME FROM information_schema.STATISTICS WHERE {is_it} AND NON_UNIQUE = 0 \
                 ORDER BY INDEX_NAME <> 'PRIMARY', INDEX_NAME"
            ),
            traits: format!(
                "SELECT TABLE_COMMENT, TRANSACTIONS <> 'NO' FROM information_schema.TABLES \
                 LEFT JOIN information_schema.ENGINES USING (ENGINE) WHERE {is_it}"
            ),
            schema: schema.map(|_| {
                format!("SELECT 1 FROM information_schema.SCHEMATA WHERE SCHEMA_NAME = {database}")
            }),
        }
    }

    fn write_cell(&self, cell: Cell, column: &Column, is_first: bool, out: &mut Vec<u8>) {
        out.push(if is_first { b'(' } else { b',' });
        let quoted = |out: &mut Vec<u8>, write: &dyn Fn(&mut Vec<u8>)| {
            out.push(b'\'');
            write(out);
            out.push(b'\'');
        };
        match cell {
            Cell::Null | Cell::Start | Cell::End => out.extend_from_slice(b"NULL"),
            Cell::Bool(flag) => out.push(if flag { b'1' } else { b'0' }),
            Cell::Integer(number) => text::integer(out, number),
            Cell::Double(number) => text::double(out, number),
            Cell::Decimal { scaled, scale } => write_decimal(out, scaled, scale),
            Cell::Text(text) if column.kind == Type::Json => json::write(out, text),
            Cell::Text(text) => escape::mysql_string(out, text),
            Cell::Uuid(bytes) => quoted(out, &|out| text::uuid(out, bytes)),
            // The session is in UTC, and MySQL does not read the Z.
            Cell::Timestamp(millis) => quoted(out, &|out| {
                text::date(out, millis);
                out.pop();
            }),
            Cell::Binary(bytes) => {
                out.push(b'x');
                quoted(out, &|out| escape::hex(out, bytes));
            }
        }
    }

    fn cell_literal(&self, cell: Cell, column: &Column) -> String {
        let mut after_comma = Vec::new();
        self.write_cell(cell, column, false, &mut after_comma);
        String::from_utf8_lossy(&after_comma[1..]).into_owned()
    }

    fn end_row(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(b"),");
    }
}
