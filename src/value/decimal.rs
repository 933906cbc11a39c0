//! Takes a Decimal128 apart, which the `bson` crate does only in private, and through strings.

/// The most digits that a coefficient has.
pub const PRECISION: u32 = 34;
const EXPONENT_BIAS: i32 = 6176;

#[derive(Clone, Copy)]
pub enum Decimal {
    NaN,
    Infinite { negative: bool },
    Finite { negative: bool, coefficient: u128, exponent: i32 },
}

impl From<bson::Decimal128> for Decimal {
    fn from(number: bson::Decimal128) -> Self {
        let bits = u128::from_le_bytes(number.bytes());
        let negative = bits >> 127 == 1;
        let (exponent, coefficient) = match (bits >> 122) & 0b11111 {
            0b11111 => return Self::NaN,
            0b11110 => return Self::Infinite { negative },
            // IEEE 754 reads a coefficient of more than 34 digits as zero, and these all are.
            0b11000.. => (bits >> 111, 0),
            _ => (bits >> 113, bits & ((1 << 113) - 1)),
        };
        Self::Finite {
            negative,
            coefficient: if coefficient < 10u128.pow(PRECISION) { coefficient } else { 0 },
            exponent: (exponent & 0x3fff) as i32 - EXPONENT_BIAS,
        }
    }
}

/// The bytes of a number such as -12.50, if it is that plain and short. The library is slow.
#[inline]
pub fn from_plain(text: &str) -> Option<[u8; 16]> {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    if whole.is_empty() || unsigned.len() > 18 {
        return None;
    }
    let add = |sum: u64, digit: u8| Some(sum * 10 + u64::from(char::from(digit).to_digit(10)?));
    let size = whole.bytes().chain(fraction.bytes()).try_fold(0, add)?;
    let mut bytes = from_parts(size.into(), -(fraction.len() as i32))?;
    // Zero has a sign too.
    bytes[15] |= u8::from(unsigned.len() < text.len()) << 7;
    Some(bytes)
}

/// The bytes of `coefficient` × 10^`exponent`, if the coefficient has at most 34 digits.
pub fn from_parts(coefficient: i128, exponent: i32) -> Option<[u8; 16]> {
    let (sign, digits) = (u128::from(coefficient < 0) << 127, coefficient.unsigned_abs());
    let bits = sign | ((exponent + EXPONENT_BIAS) as u128) << 113 | digits;
    (digits < 10u128.pow(PRECISION)).then(|| bits.to_le_bytes())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use crate::value::samples::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn plain_numbers_are_read_as_the_library_reads_them(text in r"-?[0-9]{1,9}(\.[0-9]{0,8})?|-?0\.0{0,3}") {
            prop_assert_eq!(super::from_plain(&text), Some(text.parse::<bson::Decimal128>()?.bytes()));
        }
    }
}
