//! PostgreSQL. Rows are `COPY` text.

mod session;

use super::dialect::{Catalog, Dialect, OURS, Session};
use crate::error::Result;
use crate::job::{SqlDialect, SqlSpec};
use crate::patience::Patience;
use crate::sql::escape;
use crate::table::{Cell, Column, DAY_MILLIS, Decimals, Rules, Type, write_decimal};
use crate::value::text;

pub struct Postgres;

static RULES: Rules = Rules {
    separator: Some("_"),
    is_keyed: true,
    max_name_bytes: Some(63),
    reserved_names: &["tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"],
    // A row must fit a page of 8 kB. A long value leaves only a pointer there.
    cost: |kind| match kind {
        Type::Bool | Type::Integer { .. } | Type::Double | Type::Timestamp { .. } => 8,
        _ => 24,
    },
    room: 7_600,
    decimals: Decimals::Unbounded,
    holds_zero_bytes: false,
    json_holds_negative_zero: false,
    // The years 1 to 9999, which it reads in ISO 8601.
    dates: -62_135_596_800_000..=253_402_300_799_999,
    ..Rules::NESTED
};

impl Dialect for Postgres {
    fn kind(&self) -> SqlDialect {
        SqlDialect::Postgres
    }

    fn rules(&self) -> &'static Rules {
        &RULES
    }

    fn connect(&self, spec: &SqlSpec, patience: &Patience, _: bool) -> Result<Box<dyn Session>> {
        Ok(Box::new(session::PostgresSession::connect(&spec.connection, patience)?))
    }

    fn type_name(&self, column: &Column) -> String {
        match column.kind {
            Type::Decimal { precision, scale } => return format!("numeric({precision},{scale})"),
            // `jsonb` cannot hold a zero byte, and that is one of the values that go here.
            Type::Json if column.is_extra() => "json",
            Type::Json | Type::List(_) | Type::Struct(_) => "jsonb",
            Type::Bool => "boolean",
            Type::Integer { bits: 64 } => "bigint",
            Type::Integer { .. } => "integer",
            Type::Double | Type::Float => "double precision",
            Type::Numeric => "numeric",
            Type::Uuid => "uuid",
            Type::Binary => "bytea",
            Type::Timestamp { step: DAY_MILLIS } => "date",
            Type::Timestamp { .. } => "timestamptz",
            Type::Unknown | Type::Text | Type::AnyText | Type::ObjectId => "text",
        }
        .to_owned()
    }

    fn special_type(&self, _: &str) -> Option<Type> {
        None
    }

    fn create_table(&self, table: &str, definitions: &str) -> Vec<String> {
        vec![
            format!("CREATE TABLE {table} ({definitions})"),
            format!("COMMENT ON TABLE {table} IS '{OURS}'"),
        ]
    }

    /// Through text, a value that someone else has put into an empty column is kept or refused.
    fn retype(&self, column: &Column) -> Option<String> {
        let (name, kind) = (self.quote(&column.name), self.type_name(column));
        Some(format!("ALTER COLUMN {name} TYPE {kind} USING {name}::text::{kind}"))
    }

    fn catalog(&self, schema: Option<&str>, table: &str) -> Catalog {
        let name = escape::qualified(self.kind(), schema, table);
        let table = format!("to_regclass({})", self.literal(&name));
        Catalog {
            columns: format!(
                "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute \
                 WHERE attrelid = {table} AND attnum > 0 AND NOT attisdropped ORDER BY attnum"
            ),
            keys: format!(
                "SELECT indexrelid, attname FROM pg_index JOIN pg_attribute ON attrelid = indrelid \
                 AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1]) \
                 WHERE indrelid = {table} AND indisunique AND indimmediate AND indpred IS NULL AND indexprs IS NULL \
                 ORDER BY indisprimary DESC, indexrelid"
            ),
            traits: format!("SELECT obj_description({table}, 'pg_class'), 1"),
            schema: schema.map(|schema| {
                format!("SELECT 1 FROM pg_namespace WHERE nspname = {}", self.literal(schema))
            }),
        }
    }

    fn write_cell(&self, cell: Cell, _: &Column, is_first: bool, out: &mut Vec<u8>) {
        if !is_first {
            out.push(b'\t');
        }
        match cell {
            Cell::Null | Cell::Start | Cell::End => out.extend_from_slice(br"\N"),
            Cell::Bool(flag) => out.push(if flag { b't' } else { b'f' }),
            Cell::Integer(number) => text::integer(out, number),
            Cell::Double(number) => text::double(out, number),
            Cell::Decimal { scaled, scale } => write_decimal(out, scaled, scale),
            Cell::Text(text) => {
                escape::backslashed(out, text, |byte| matches!(byte, b'\\' | b'\t' | b'\n' | b'\r'))
            }
            Cell::Uuid(bytes) => text::uuid(out, bytes),
            Cell::Timestamp(millis) => text::date(out, millis),
            Cell::Binary(bytes) => {
                out.extend_from_slice(br"\\x");
                escape::hex(out, bytes);
            }
        }
    }

    /// Such a string takes the escapes that `COPY` does.
    fn cell_literal(&self, cell: Cell, column: &Column) -> String {
        let mut text = Vec::new();
        self.write_cell(cell, column, true, &mut text);
        format!("E'{}'", String::from_utf8_lossy(&text).replace('\'', "''"))
    }

    fn end_row(&self, out: &mut Vec<u8>) {
        out.push(b'\n');
    }
}
