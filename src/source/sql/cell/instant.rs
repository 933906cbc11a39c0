//! Reads dates and timestamps as SQL databases spell them.

use crate::value::parse;

/// `2026-01-31`, then perhaps a time, its fraction and an offset. No offset means UTC.
/// `None` for all else: `infinity`, zero dates, and years before 1 or past 9999.
pub fn nanos_since_1970(text: &str) -> Option<i128> {
    if text.starts_with(['+', '-']) || text.starts_with("0000") {
        return None;
    }
    let millis = parse::date(text)?;
    let fraction = text.bytes().skip_while(|&byte| byte != b'.').skip(1);
    let mut past_millis = fraction.take_while(u8::is_ascii_digit).skip(3).fuse();
    let digit = |digit: Option<u8>| i32::from(digit.map_or(0, |digit| digit - b'0'));
    let nanos = (0..6).fold(0, |nanos, _| nanos * 10 + digit(past_millis.next()));
    past_millis.next().is_none().then_some(i128::from(millis) * 1_000_000 + i128::from(nanos))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_digit_is_kept_or_the_text_is_no_instant() {
        for (text, nanos) in [
            ("1970-01-02", Some(86_400_000_000_000)),
            ("1970-01-01 00:00:01.5", Some(1_500_000_000)),
            ("1970-01-01 02:00:00.000001+02", Some(1_000)),
            ("1970-01-01T00:00:00.123456789Z", Some(123_456_789)),
            ("1969-12-31 23:59:59.9999", Some(-100_000)),
            ("1970-01-01 00:00:00.1234567891", None),
            ("0044-03-15 00:00:00+00 BC", None),
            ("0044-03-15 BC", None),
            ("0000-01-01", None),
            ("12000-01-01", None),
            ("-infinity", None),
        ] {
            assert_eq!(nanos_since_1970(text), nanos, "{text}");
        }
    }
}
