//! Appends the bare text of scalars, without allocating. It is ASCII that no format has to escape.

use super::calendar::{self, MILLIS_PER_DAY};
use super::decimal::Decimal;
use super::{Typed, Value};

/// The binary subtype of a UUID.
pub const UUID_SUBTYPE: u8 = 4;

/// Writes a number, bool, ObjectId, date or UUID. For any other type: false, and nothing written.
#[inline]
pub fn bare(out: &mut Vec<u8>, value: Value) -> bool {
    match value.typed() {
        Typed::Int32(number) => integer(out, number.into()),
        Typed::Int64(number) => integer(out, number),
        Typed::Double(number) => double(out, number),
        Typed::Decimal(number) => decimal(out, number),
        Typed::Bool(true) => out.extend_from_slice(b"true"),
        Typed::Bool(false) => out.extend_from_slice(b"false"),
        Typed::ObjectId(id) => object_id(out, id),
        Typed::Date(millis) => date(out, millis),
        Typed::Binary { subtype: UUID_SUBTYPE, bytes } => match bytes.try_into() {
            Ok(id) => uuid(out, id),
            Err(_) => return false,
        },
        _ => return false,
    }
    true
}

#[inline]
pub fn object_id(out: &mut Vec<u8>, id: [u8; 12]) {
    out.extend_from_slice(id.map(hex).as_flattened());
}

/// ISO 8601 in UTC, to the millisecond. A year outside 0–9999 has a sign and six digits or more.
#[inline]
pub fn date(out: &mut Vec<u8>, millis: i64) {
    let (year, month, day) = calendar::date(millis.div_euclid(MILLIS_PER_DAY));
    let of_day = millis.rem_euclid(MILLIS_PER_DAY) as u32;
    let (seconds, fraction) = (of_day / 1000, of_day % 1000);
    let digits = year.unsigned_abs() as u32;
    if !(0..=9999).contains(&year) {
        out.push(if year < 0 { b'-' } else { b'+' });
        if digits < 100_000 {
            out.push(b'0');
        }
        integer(out, (digits / 10_000).into());
    }
    let mut text = *b"0000-00-00T00:00:00.000Z";
    let mut put = |at: usize, pair: u32| {
        text[at] += (pair / 10) as u8;
        text[at + 1] += (pair % 10) as u8;
    };
    put(0, digits / 100 % 100);
    put(2, digits % 100);
    put(5, month);
    put(8, day);
    put(11, seconds / 3600);
    put(14, seconds / 60 % 60);
    put(17, seconds % 60);
    put(20, fraction / 10);
    put(21, fraction % 10);
    out.extend_from_slice(&text);
}

/// The shortest text that reads back as the same double. A whole number keeps its `.0`.
#[inline]
pub fn double(out: &mut Vec<u8>, number: f64) {
    if number.is_finite() {
        out.extend_from_slice(zmij::Buffer::new().format_finite(number).as_bytes());
    } else if number.is_nan() {
        out.extend_from_slice(b"NaN");
    } else {
        infinity(out, number < 0.0);
    }
}

#[inline]
pub fn integer(out: &mut Vec<u8>, number: i64) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

/// Every digit, trailing zeros too, in the notation that BSON's specification lays down.
pub fn decimal(out: &mut Vec<u8>, number: bson::Decimal128) {
    let (negative, coefficient, exponent) = match number.into() {
        Decimal::NaN => return out.extend_from_slice(b"NaN"),
        Decimal::Infinite { negative } => return infinity(out, negative),
        Decimal::Finite { negative, coefficient, exponent } => (negative, coefficient, exponent),
    };
    if negative {
        out.push(b'-');
    }
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(coefficient).as_bytes();
    let before_point = digits.len() as i32 + exponent;
    if exponent > 0 || before_point < -5 {
        with_point(out, digits, 1);
        out.extend_from_slice(if before_point > 0 { b"E+" } else { b"E" });
        integer(out, (before_point - 1).into());
    } else if before_point > 0 {
        with_point(out, digits, before_point as usize);
    } else {
        out.extend_from_slice(&b"0.00000"[..2 + before_point.unsigned_abs() as usize]);
        out.extend_from_slice(digits);
    }
}

pub fn uuid(out: &mut Vec<u8>, id: [u8; 16]) {
    let mut text = [0; uuid::fmt::Hyphenated::LENGTH];
    uuid::Uuid::from_bytes(id).hyphenated().encode_lower(&mut text);
    out.extend_from_slice(&text);
}

pub fn base64(out: &mut Vec<u8>, bytes: &[u8]) {
    // The library reserves exactly what it needs, which would reallocate `out` for every value.
    out.reserve(base64_simd::STANDARD.encoded_length(bytes.len()));
    base64_simd::STANDARD.encode_append(bytes, out);
}

#[inline]
pub fn hex(byte: u8) -> [u8; 2] {
    const DIGITS: &[u8; 16] = b"0123456789abcdef";
    [DIGITS[usize::from(byte >> 4)], DIGITS[usize::from(byte & 15)]]
}

pub fn hex_string(bytes: &[u8]) -> String {
    bytes.iter().flat_map(|&byte| hex(byte)).map(char::from).collect()
}

pub fn parse_hex(digits: &str) -> Option<Vec<u8>> {
    let value = |digit: u8| char::from(digit).to_digit(16);
    let (pairs, []) = digits.as_bytes().as_chunks() else { return None };
    pairs.iter().map(|&[high, low]| Some((value(high)? << 4 | value(low)?) as u8)).collect()
}

#[inline]
pub fn parse_object_id(text: &[u8]) -> Option<[u8; 12]> {
    let pairs: &[[u8; 2]; 12] = text.as_chunks().0.try_into().ok().filter(|_| text.len() == 24)?;
    let digit = |byte: u8| (byte & 15) + 9 * (byte >> 6);
    let is_hex = text.iter().fold(true, |all, byte| all & byte.is_ascii_hexdigit());
    is_hex.then(|| pairs.map(|[high, low]| digit(high) << 4 | digit(low)))
}

/// Whether a spreadsheet would run this text. Numbers and phone numbers are harmless.
#[inline]
pub fn is_formula(text: &[u8]) -> bool {
    match text.split_first() {
        Some((b'=' | b'@' | b'\t' | b'\r', _)) => true,
        Some((b'+' | b'-', rest)) => {
            let is_phone =
                rest.iter().all(|byte| byte.is_ascii_digit() || b" ().,-/".contains(byte));
            let is_number =
                || std::str::from_utf8(text).is_ok_and(|text| text.parse::<f64>().is_ok());
            !is_phone && !is_number()
        }
        _ => false,
    }
}

fn infinity(out: &mut Vec<u8>, negative: bool) {
    out.extend_from_slice(if negative { b"-Infinity" } else { b"Infinity" });
}

fn with_point(out: &mut Vec<u8>, digits: &[u8], before_point: usize) {
    let (whole, fraction) = digits.split_at(before_point);
    out.extend_from_slice(whole);
    if !fraction.is_empty() {
        out.push(b'.');
        out.extend_from_slice(fraction);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::value::samples::{any_decimal, seeded, shell};

    fn written<T>(write: impl Fn(&mut Vec<u8>, T), value: T) -> String {
        let mut out = Vec::new();
        write(&mut out, value);
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn every_date_has_a_text() {
        for (millis, text) in [
            (-1, "1969-12-31T23:59:59.999Z"),
            (-62_167_219_200_000, "0000-01-01T00:00:00.000Z"),
            (-62_167_219_200_001, "-000001-12-31T23:59:59.999Z"),
            (253_402_300_800_000, "+010000-01-01T00:00:00.000Z"),
            (i64::MAX, "+292278994-08-17T07:12:55.807Z"),
            (i64::MIN, "-292275055-05-16T16:47:04.192Z"),
        ] {
            assert_eq!(written(date, millis), text);
            assert_eq!(shell(&format!("ISODate('{text}')")).bytes, millis.to_le_bytes());
        }
    }

    #[test]
    fn a_type_with_no_bare_text_writes_nothing() {
        for text in ["'a'", "null", "[1]", "/a/", "BinData(4, 'AQID')", "Timestamp(1, 2)"] {
            let mut out = Vec::new();
            assert!(!bare(&mut out, shell(text).value()) && out.is_empty(), "{text}");
        }
    }

    #[test]
    fn formulas_are_guarded_but_numbers_and_phone_numbers_are_not() {
        for text in ["=1+1", "@SUM(A1)", "-2+3+cmd", "+A1", "\t=1"] {
            assert!(is_formula(text.as_bytes()), "{text}");
        }
        for text in ["-5", "-1.5e-3", "+44 20 7946 0000", "+1 (555) 010-0000", "-", "a=b"] {
            assert!(!is_formula(text.as_bytes()), "{text}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn dates_agree_with_chrono(millis in -62_167_219_200_000..253_402_300_800_000i64) {
            let expected = chrono::DateTime::from_timestamp_millis(millis).unwrap();
            let expected = expected.to_rfc3339_opts(chrono::SecondsFormat::Millis, true);
            prop_assert_eq!(written(date, millis), expected);
        }

        #[test]
        fn decimals_agree_with_the_bson_crate(usual in any_decimal(), bits: [u8; 16]) {
            for number in [usual, bson::Decimal128::from_bytes(bits)] {
                prop_assert_eq!(written(decimal, number), number.to_string());
            }
        }
    }
}
