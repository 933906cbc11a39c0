//! Checks and appends the values that literals, constructors and Extended JSON all can spell.
//!
//! Each function appends the bytes of one value and returns its type.

use super::hints::excerpt;
use super::{Problem, dates, problem};
use crate::value::build::put;
use crate::value::raw::OLD_BINARY;
use crate::value::text::{UUID_SUBTYPE, parse_hex, parse_object_id};
use crate::value::{Doc, Kind, Typed, Value, build};

pub type Made = Result<Kind, Problem>;

/// The narrowest type that holds the number.
#[inline]
pub fn integer(out: &mut Vec<u8>, number: i64) -> Kind {
    match i32::try_from(number) {
        Ok(number) => put(out, Kind::Int32, number.to_le_bytes()),
        Err(_) => put(out, Kind::Int64, number.to_le_bytes()),
    }
}

#[inline]
pub fn double(out: &mut Vec<u8>, number: f64) -> Kind {
    put(out, Kind::Double, number.to_le_bytes())
}

pub fn int32_of(out: &mut Vec<u8>, value: Value) -> Made {
    let number: i32 = whole(value).ok_or_else(|| {
        problem("this is not a 32-bit integer", "give a whole number, or use NumberLong()")
    })?;
    Ok(put(out, Kind::Int32, number.to_le_bytes()))
}

pub fn int64_of(out: &mut Vec<u8>, value: Value) -> Made {
    let number: i64 = whole(value).ok_or_else(|| {
        problem("this is not a 64-bit integer", "give a whole number, or use NumberDecimal()")
    })?;
    Ok(put(out, Kind::Int64, number.to_le_bytes()))
}

pub fn double_of(out: &mut Vec<u8>, value: Value) -> Made {
    let number = match (value.typed(), value.as_str()) {
        (Typed::Double(number), _) => Some(number),
        // Digits that come out as infinity have overflowed.
        (_, Some(text)) => text.parse().ok().filter(|number: &f64| {
            number.is_finite() || !text.bytes().any(|byte| byte.is_ascii_digit())
        }),
        _ => value.as_whole_number().map(|number| number as f64),
    };
    let refused = || problem("this is not a double", r#"give a number such as "1.5" or "NaN""#);
    Ok(double(out, number.ok_or_else(refused)?))
}

pub fn decimal(out: &mut Vec<u8>, text: &str) -> Made {
    if let Some(bytes) = crate::value::decimal::from_plain(text) {
        return Ok(put(out, Kind::Decimal128, bytes));
    }
    // The library would read these as zero, and takes a second sign.
    let mantissa = text.split(['e', 'E']).next().unwrap_or_default();
    let unsigned = mantissa.strip_prefix(['-', '+']).unwrap_or(mantissa);
    let malformed = matches!(unsigned, "" | ".") || unsigned.contains('+');
    match text.parse::<bson::Decimal128>() {
        Ok(number) if !malformed => Ok(put(out, Kind::Decimal128, number.bytes())),
        _ => Err(problem(
            format!("`{}` is not a number that a decimal holds exactly", excerpt(text)),
            "give at most 34 significant digits, or keep it as a string",
        )),
    }
}

/// A date from ISO 8601 text or from milliseconds since 1970.
pub fn date_of(out: &mut Vec<u8>, value: Value) -> Made {
    let millis = match (value.typed(), value.as_str()) {
        (Typed::Date(millis), _) => Some(millis),
        (_, Some(text)) => dates::parse(text),
        _ => value.as_whole_number(),
    };
    let millis = millis.ok_or_else(|| {
        let shown = value.as_str().map_or("this".into(), |text| format!("`{}`", excerpt(text)));
        let fix = r#"write it like "2026-01-31" or "2026-01-31T14:25:11.541+02:00""#;
        problem(format!("{shown} is not a date"), fix)
    })?;
    Ok(date(out, millis))
}

pub fn date(out: &mut Vec<u8>, millis: i64) -> Kind {
    put(out, Kind::DateTime, millis.to_le_bytes())
}

pub fn object_id(out: &mut Vec<u8>, text: &str) -> Made {
    match parse_object_id(text.as_bytes()) {
        Some(id) => Ok(put(out, Kind::ObjectId, id)),
        None => Err(problem(
            format!("`{}` is not an ObjectId", excerpt(text)),
            "give exactly 24 hexadecimal digits",
        )),
    }
}

pub fn uuid(out: &mut Vec<u8>, text: &str) -> Made {
    match uuid::Uuid::try_parse(text) {
        Ok(id) => Ok(binary(out, UUID_SUBTYPE, id.as_bytes())),
        Err(_) => Err(problem(
            format!("`{}` is not a UUID", excerpt(text)),
            "give 32 hexadecimal digits, with or without the hyphens",
        )),
    }
}

pub fn base64_binary(out: &mut Vec<u8>, subtype: u8, text: &str) -> Made {
    let bytes = base64_simd::forgiving_decode_to_vec(text.as_bytes()).map_err(|_| {
        problem(format!("`{}` is not base64", excerpt(text)), "use only A-Z, a-z, 0-9, + and /")
    })?;
    Ok(binary(out, subtype, &bytes))
}

pub fn hex_binary(out: &mut Vec<u8>, subtype: u8, text: &str) -> Made {
    let bytes = parse_hex(text).ok_or_else(|| {
        problem(format!("`{}` is not hexadecimal", excerpt(text)), "give two digits for each byte")
    })?;
    Ok(binary(out, subtype, &bytes))
}

fn binary(out: &mut Vec<u8>, subtype: u8, bytes: &[u8]) -> Kind {
    let length = bytes.len() as u32;
    let repeated = subtype == OLD_BINARY;
    out.extend_from_slice(&(length + if repeated { 4 } else { 0 }).to_le_bytes());
    out.push(subtype);
    if repeated {
        out.extend_from_slice(&length.to_le_bytes());
    }
    out.extend_from_slice(bytes);
    Kind::Binary
}

pub fn timestamp(out: &mut Vec<u8>, seconds: u32, counter: u32) -> Kind {
    put(out, Kind::Timestamp, (u64::from(seconds) << 32 | u64::from(counter)).to_le_bytes())
}

/// A timestamp from `{t: seconds, i: counter}`.
pub fn timestamp_of(out: &mut Vec<u8>, value: Value) -> Option<Kind> {
    let [seconds, counter] = exactly(value.as_document()?, ["t", "i"])?;
    Some(timestamp(out, whole(seconds)?, whole(counter)?))
}

pub fn regex(out: &mut Vec<u8>, pattern: &str, flags: &str) -> Made {
    if pattern.contains('\0') || flags.contains('\0') {
        let what = "a regular expression cannot hold a zero byte";
        return Err(problem(what, r"match one with the pattern \x00"));
    }
    let mut flags: Vec<char> = flags.chars().collect();
    flags.sort_unstable();
    for part in [pattern, &String::from_iter(flags)] {
        out.extend_from_slice(part.as_bytes());
        out.push(0);
    }
    Ok(Kind::RegularExpression)
}

/// Drops JavaScript's `g`, which has no bearing on whether a text matches.
pub fn javascript_regex(out: &mut Vec<u8>, pattern: &str, flags: &str) -> Made {
    match flags.chars().find(|&flag| !"gilmsux".contains(flag)) {
        None => regex(out, pattern, &flags.replace('g', "")),
        Some(flag) => Err(problem(
            format!("`{flag}` is not a flag of a regular expression"),
            r"use i, m, s, u or x, and write a slash inside the pattern as `\/`",
        )),
    }
}

pub fn text(out: &mut Vec<u8>, kind: Kind, text: &str) -> Kind {
    build::string(out, text.as_bytes());
    kind
}

pub fn code_with_scope(out: &mut Vec<u8>, code: &str, scope: Doc) -> Kind {
    out.extend_from_slice(&((code.len() + scope.bytes().len() + 9) as u32).to_le_bytes());
    build::string(out, code.as_bytes());
    out.extend_from_slice(scope.bytes());
    Kind::JavaScriptCodeWithScope
}

pub fn pointer(out: &mut Vec<u8>, namespace: Value, id: Value) -> Option<Kind> {
    let Typed::ObjectId(id) = id.typed() else { return None };
    build::string(out, namespace.as_str()?.as_bytes());
    Some(put(out, Kind::DbPointer, id))
}

/// A whole number that fits `T`, given as a number or as a string.
pub fn whole<T: TryFrom<i64>>(value: Value) -> Option<T> {
    value.as_whole_number().or_else(|| value.as_str()?.parse().ok())?.try_into().ok()
}

/// The values of a document that has just these fields, in any order.
pub fn exactly<'a, const N: usize>(doc: Doc<'a>, names: [&str; N]) -> Option<[Value<'a>; N]> {
    let mut values = [Value::NULL; N];
    for (value, name) in values.iter_mut().zip(names) {
        *value = doc.get(name)?;
    }
    (doc.fields().count() == N).then_some(values)
}
