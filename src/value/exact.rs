//! Values from other systems as BSON. What BSON's own type would round becomes text instead.
//!
//! Each function appends the bytes of one value and returns its type.

use super::text::UUID_SUBTYPE;
use super::{Kind, build, text};

const NANOS_PER_MILLI: i128 = 1_000_000;

/// A date, or ISO 8601 text in UTC if the instant has digits past the millisecond.
pub fn instant(out: &mut Vec<u8>, nanos_since_1970: i128) -> Kind {
    let (millis, rest) = (
        nanos_since_1970.div_euclid(NANOS_PER_MILLI),
        nanos_since_1970.rem_euclid(NANOS_PER_MILLI),
    );
    let Ok(millis) = i64::try_from(millis) else {
        return string(out, nanos_since_1970.to_string().as_bytes());
    };
    if rest == 0 {
        return build::put(out, Kind::DateTime, millis.to_le_bytes());
    }
    let mut written = Vec::with_capacity(32);
    text::date(&mut written, millis);
    written.pop();
    let digits = format!("{rest:06}");
    written.extend_from_slice(digits.strip_suffix("000").unwrap_or(&digits).as_bytes());
    written.push(b'Z');
    string(out, &written)
}

/// A decimal with this text's digits, trailing zeros too, or the text if it has more than 34.
pub fn decimal(out: &mut Vec<u8>, digits: &str) -> Kind {
    super::parse::decimal_into(out, digits).unwrap_or_else(|| string(out, digits.as_bytes()))
}

/// The decimal `scaled` / 10^`scale`.
pub fn scaled_decimal(out: &mut Vec<u8>, scaled: i128, scale: u8) -> Kind {
    match super::decimal::from_parts(scaled, -i32::from(scale)) {
        Some(bytes) => build::put(out, Kind::Decimal128, bytes),
        None => {
            let width = usize::from(scale) + 1;
            let mut digits = format!("{:0width$}", scaled.unsigned_abs());
            if scale > 0 {
                digits.insert(digits.len() - usize::from(scale), '.');
            }
            decimal(out, &[if scaled < 0 { "-" } else { "" }, &digits].concat())
        }
    }
}

pub fn string(out: &mut Vec<u8>, text: &[u8]) -> Kind {
    build::string(out, text);
    Kind::String
}

pub fn binary(out: &mut Vec<u8>, bytes: &[u8]) -> Kind {
    with_subtype(out, 0, bytes)
}

pub fn uuid(out: &mut Vec<u8>, bytes: &[u8]) -> Kind {
    with_subtype(out, UUID_SUBTYPE, bytes)
}

fn with_subtype(out: &mut Vec<u8>, subtype: u8, bytes: &[u8]) -> Kind {
    out.extend_from_slice(&(bytes.len() as u32).to_le_bytes());
    out.push(subtype);
    out.extend_from_slice(bytes);
    Kind::Binary
}
