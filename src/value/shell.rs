//! Shows a value to people, as one line of shell syntax that [`super::parse`] reads back.

use super::text::{self, UUID_SUBTYPE};
use super::{Doc, Kind, Typed, Value, parse};

/// Past this, an integer pasted bare into mongosh would be rounded to a double.
const EXACT_IN_JAVASCRIPT: u64 = 1 << 53;

pub fn display(value: Value) -> String {
    match value.typed() {
        Typed::Int64(number) if number.unsigned_abs() > EXACT_IN_JAVASCRIPT => {
            call("NumberLong", value)
        }
        Typed::Int32(_) | Typed::Int64(_) | Typed::Double(_) | Typed::Bool(_) => bare(value),
        Typed::Decimal(_) => call("NumberDecimal", value),
        Typed::ObjectId(_) => call("ObjectId", value),
        Typed::Date(_) => call("ISODate", value),
        Typed::String(text) => quoted(text),
        Typed::Document(doc) => document(doc),
        Typed::Array(items) => {
            format!("[{}]", items.values().map(display).collect::<Vec<_>>().join(", "))
        }
        Typed::Binary { subtype: UUID_SUBTYPE, bytes } if bytes.len() == 16 => call("UUID", value),
        Typed::Binary { subtype, bytes } => {
            format!(r#"BinData({subtype}, "{}")"#, base64_simd::STANDARD.encode_to_string(bytes))
        }
        Typed::Timestamp { seconds, counter } => {
            format!("Timestamp({{ t: {seconds}, i: {counter} }})")
        }
        Typed::Regex { pattern, flags } => regex(value, pattern, flags),
        Typed::Code(code) => format!("Code({})", quoted(code)),
        Typed::CodeWithScope { code, scope } => {
            format!("Code({}, {})", quoted(code), document(scope))
        }
        Typed::Symbol(name) => format!("BSONSymbol({})", quoted(name)),
        Typed::DbPointer { namespace, id } => {
            let id = display(Value { kind: Kind::ObjectId, bytes: &id });
            format!("DBPointer({}, {id})", quoted(namespace))
        }
        Typed::Null => "null".into(),
        Typed::Undefined => "undefined".into(),
        Typed::MinKey => "MinKey()".into(),
        Typed::MaxKey => "MaxKey()".into(),
    }
}

/// A value as part of a longer text: with no quotes or constructor, if it has such a form.
pub fn unquoted(value: Value) -> String {
    match (value.as_str(), bare(value)) {
        (Some(string), _) => string.to_owned(),
        (None, bare) if bare.is_empty() => display(value),
        (None, bare) => bare,
    }
}

fn document(doc: Doc) -> String {
    let fields: Vec<_> =
        doc.fields().map(|(name, value)| format!("{}: {}", key(name), display(value))).collect();
    if fields.is_empty() { "{}".into() } else { format!("{{ {} }}", fields.join(", ")) }
}

/// Bare only where mongosh takes it bare too.
fn key(name: &[u8]) -> String {
    let is_identifier = name.first().is_some_and(|first| !first.is_ascii_digit())
        && name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"_$".contains(byte));
    if is_identifier { String::from_utf8_lossy(name).into() } else { quoted(name) }
}

/// Not every pattern can stand between slashes, and the parser is the judge of which can.
fn regex(value: Value, pattern: &[u8], flags: &[u8]) -> String {
    let literal =
        format!("/{}/{}", String::from_utf8_lossy(pattern), String::from_utf8_lossy(flags));
    let reads_back = parse::value(&literal, None).is_ok_and(|read| read.value() == value);
    if reads_back && !literal.contains(disturbs_a_line) {
        literal
    } else {
        format!("BSONRegExp({}, {})", quoted(pattern), quoted(flags))
    }
}

fn call(constructor: &str, value: Value) -> String {
    format!(r#"{constructor}("{}")"#, bare(value))
}

fn bare(value: Value) -> String {
    let mut out = Vec::new();
    text::bare(&mut out, value);
    String::from_utf8_lossy(&out).into()
}

fn quoted(text: &[u8]) -> String {
    let mut out = String::from('"');
    for letter in String::from_utf8_lossy(text).chars() {
        match letter {
            '"' | '\\' | '\n' | '\r' | '\t' => out.extend(letter.escape_default()),
            _ if disturbs_a_line(letter) => out += &format!(r"\u{:04x}", u32::from(letter)),
            _ => out.push(letter),
        }
    }
    out + "\""
}

/// Control characters, line separators and the marks that reverse the direction of text.
fn disturbs_a_line(letter: char) -> bool {
    letter.is_control() || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::value::order;
    use crate::value::samples::{any_value, raw, seeded, shell};

    #[test]
    fn values_are_shown_as_people_write_them() {
        for text in [
            r#"{ status: "paid", "a.b": [1, 2.0, {}], n: { $gt: NumberLong("9100000000000000123") } }"#,
            r#"[ObjectId("65a1b2c3d4e5f60718293a4b"), ISODate("2026-01-01T00:00:00.000Z")]"#,
            r#"[/^a\/b/i, BSONRegExp("a/b", ""), BSONRegExp("", ""), "é\n\u001b[0m"]"#,
        ] {
            assert_eq!(display(shell(text).value()), text);
        }
    }

    #[test]
    fn invalid_text_is_shown_lossily() {
        let value = Value { kind: Kind::String, bytes: b"\x03\0\0\0a\xe9\0" };
        assert_eq!(display(value), "\"a\u{fffd}\"");
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn what_is_shown_is_one_line_that_reads_back_equal(value in any_value()) {
            let value = raw(&value);
            let text = display(value.value());
            prop_assert!(!text.contains(char::is_control));
            prop_assert!(order::compare(shell(&text).value(), value.value()).is_eq(), "{}", text);
        }
    }
}
