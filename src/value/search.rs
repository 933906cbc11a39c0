//! Searches, copies and compares short texts. Most names and cells end before a library's vector
//! loop has started.

const ONES: u64 = u64::from_le_bytes([1; 8]);
/// After this many words, the library's search is faster.
const NEAR_WORDS: usize = 3;

/// The place of the first of up to three bytes.
#[inline(always)]
pub fn first_of<const N: usize>(wanted: [u8; N], bytes: &[u8]) -> Option<usize> {
    let words = bytes.as_chunks::<8>().0;
    for (word, at) in words.iter().take(NEAR_WORDS).zip((0..).step_by(8)) {
        // A byte's top bit is set where it is zero. Only bytes above such a one can be wrong.
        let zeros = |word: u64| word.wrapping_sub(ONES) & !word & (ONES << 7);
        let found = wanted.iter().fold(0, |found, &byte| {
            found | zeros(u64::from_le_bytes(*word) ^ (ONES * u64::from(byte)))
        });
        if found != 0 {
            return Some(at + found.trailing_zeros() as usize / 8);
        }
    }
    let near = words.len().min(NEAR_WORDS) * 8;
    memchr::memchr3(wanted[0], wanted[N / 2], wanted[N - 1], &bytes[near..]).map(|at| near + at)
}

/// Appends the first `length` bytes. A copy of a fixed size is no call to `memcpy`.
#[inline(always)]
pub fn append_start(out: &mut Vec<u8>, bytes: &[u8], length: usize) {
    match bytes.first_chunk::<32>() {
        Some(block) if length <= block.len() => {
            let end = out.len() + length;
            out.extend_from_slice(block);
            out.truncate(end);
        }
        _ => out.extend_from_slice(&bytes[..length]),
    }
}

/// `==`, without a call to `memcmp` for the lengths that names have.
#[inline(always)]
pub fn is_same(a: &[u8], b: &[u8]) -> bool {
    fn ends<const N: usize>(bytes: &[u8]) -> (Option<&[u8; N]>, Option<&[u8; N]>) {
        (bytes.first_chunk(), bytes.last_chunk())
    }
    a.len() == b.len()
        && match a.len() {
            2..4 => ends::<2>(a) == ends(b),
            4..8 => ends::<4>(a) == ends(b),
            8..=16 => ends::<8>(a) == ends(b),
            _ => a == b,
        }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use crate::value::samples::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn it_agrees_with_a_plain_loop(bytes in prop::collection::vec(any::<u8>(), 0..80), wanted: [u8; 3]) {
            prop_assert_eq!(super::first_of(wanted, &bytes), bytes.iter().position(|byte| wanted.contains(byte)));
        }

        #[test]
        fn short_cuts_agree_with_the_library(bytes in prop::collection::vec(any::<u8>(), 1..48), at: prop::sample::Index) {
            let (at, mut out, mut other) = (at.index(bytes.len()), vec![7], bytes.clone());
            super::append_start(&mut out, &bytes, at);
            prop_assert_eq!(out, [&[7], &bytes[..at]].concat());
            prop_assert!(super::is_same(&bytes, &other));
            other[at] ^= 1;
            prop_assert!(!super::is_same(&bytes, &other) && !super::is_same(&bytes, &bytes[..at]));
        }
    }
}
