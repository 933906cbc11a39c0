//! Quotes names, and escapes text and bytes, for statements and for rows that are sent as text.

use crate::job::SqlDialect;
use crate::value::text;

pub fn name(dialect: SqlDialect, name: &str) -> String {
    match dialect {
        SqlDialect::MySql => format!("`{}`", name.replace('`', "``")),
        SqlDialect::Sqlite | SqlDialect::Postgres => format!("\"{}\"", name.replace('"', "\"\"")),
    }
}

/// A table's quoted name, with its schema.
pub fn qualified(dialect: SqlDialect, schema: Option<&str>, table: &str) -> String {
    let parts = schema.into_iter().chain([table]);
    parts.map(|part| name(dialect, part)).collect::<Vec<_>>().join(".")
}

pub fn literal(dialect: SqlDialect, text: &str) -> String {
    match dialect {
        SqlDialect::Sqlite => format!("'{}'", text.replace('\'', "''")),
        // This form means the same whatever `standard_conforming_strings` says.
        SqlDialect::Postgres => format!("E'{}'", text.replace('\\', r"\\").replace('\'', "''")),
        SqlDialect::MySql => {
            let mut out = Vec::new();
            mysql_string(&mut out, text.as_bytes());
            String::from_utf8_lossy(&out).into_owned()
        }
    }
}

/// The session's mode is set so that backslashes escape.
pub fn mysql_string(out: &mut Vec<u8>, text: &[u8]) {
    out.push(b'\'');
    backslashed(out, text, |byte| matches!(byte, b'\\' | b'\'' | 0));
    out.push(b'\'');
}

/// Appends `text` with a backslash escape for each byte that `is_special`.
#[inline]
pub fn backslashed(out: &mut Vec<u8>, text: &[u8], is_special: impl Fn(u8) -> bool) {
    for chunk in text.chunks(32) {
        // Without an early exit, the compiler uses vector instructions.
        if !chunk.iter().fold(false, |found, &byte| found | is_special(byte)) {
            out.extend_from_slice(chunk);
            continue;
        }
        for &byte in chunk {
            match byte {
                _ if !is_special(byte) => out.push(byte),
                b'\t' => out.extend_from_slice(br"\t"),
                b'\n' => out.extend_from_slice(br"\n"),
                b'\r' => out.extend_from_slice(br"\r"),
                0 => out.extend_from_slice(br"\0"),
                _ => out.extend_from_slice(&[b'\\', byte]),
            }
        }
    }
}

pub fn hex(out: &mut Vec<u8>, bytes: &[u8]) {
    out.extend(bytes.iter().flat_map(|&byte| text::hex(byte)));
}
