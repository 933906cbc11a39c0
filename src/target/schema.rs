//! Describes a job's tables, as DDL or as a JSON Schema.

use serde_json::{Map, Value as Json, json};

use super::sql;
use crate::job::SchemaLanguage;
use crate::table::{Column, DAY_MILLIS, Table, Type};

/// `None` while no column is known. With `has_main`, the others are the first table's children.
pub fn text(
    language: SchemaLanguage,
    tables: &[(String, Table)],
    has_main: bool,
) -> Option<String> {
    let has_columns = |table: &Table| table.columns.iter().any(|column| !column.is_extra());
    let mut tables = tables.iter().filter(|(_, table)| has_columns(table)).peekable();
    tables.peek()?;
    Some(match language {
        SchemaLanguage::Sql(dialect) => {
            tables.map(|(name, table)| sql::ddl(dialect, name, table) + ";\n").collect()
        }
        SchemaLanguage::JsonSchema => {
            let object = |table: &Table| json!({ "type": "object", "properties": properties(&table.columns) });
            let mut schema = json!({ "$schema": "https://json-schema.org/draft/2020-12/schema" });
            if let Some((name, main)) = tables.next_if(|_| has_main) {
                (schema["title"], schema["type"]) = (name.as_str().into(), "object".into());
                schema["properties"] = properties(&main.columns).into();
            }
            tables.for_each(|(name, table)| schema["$defs"][name] = object(table));
            format!("{schema:#}\n")
        }
    })
}

fn properties(columns: &[Column]) -> Map<String, Json> {
    columns.iter().map(|column| (column.name.clone(), describe(&column.kind))).collect()
}

fn describe(kind: &Type) -> Json {
    let string = |format: &str| json!({ "type": ["string", "null"], "format": format });
    match kind {
        Type::Unknown | Type::Json => json!({}),
        Type::Bool => json!({ "type": ["boolean", "null"] }),
        Type::Integer { .. } => json!({ "type": ["integer", "null"] }),
        Type::Double | Type::Float => json!({ "type": ["number", "null"] }),
        Type::Decimal { .. } | Type::Numeric => {
            json!({ "type": ["number", "string", "null"], "format": "decimal" })
        }
        Type::Text | Type::AnyText => json!({ "type": ["string", "null"] }),
        Type::ObjectId => string("objectid"),
        Type::Uuid => string("uuid"),
        Type::Binary => string("binary"),
        Type::Timestamp { step: DAY_MILLIS } => string("date"),
        Type::Timestamp { .. } => string("date-time"),
        Type::List(item) => json!({ "type": ["array", "null"], "items": describe(&item.kind) }),
        Type::Struct(fields) => {
            json!({ "type": ["object", "null"], "properties": properties(fields) })
        }
    }
}
