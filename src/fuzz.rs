//! A seeded mutation fuzzer for the parsers in this crate. Its targets are the tests named `fuzz_*`.
//!
//! Each target tries a fixed number of inputs. `FUZZ_SECONDS` makes it run that long instead, and
//! `FUZZ_SEED` chooses other inputs.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use fastrand::Rng;

const DEFAULT_INPUTS: u64 = 1_000;
const MAX_INPUT_BYTES: usize = 1 << 14;
const MAX_CORPUS_SIZE: usize = 2_000;
/// In a long run, an input that takes longer has found a loop that is not linear.
const MAX_INPUT_TIME: Duration = Duration::from_secs(10);
#[rustfmt::skip]
const TOKENS: [&[u8]; 24] = [
    b"\0", b"\xff", b"\xff\xff\xff\x7f", b"\0\0\0\x80", b"-", b".", b"e", b"0", b"\"", b"'", b"\\", b"\n", b"\r",
    b"\\ud800", b"\xc3\xa9", b"\xf0\x9f\x98\x80", b"2147483648", b"4294967296", b"9223372036854775807",
    b"-9223372036854775808", b"1e999", b"99999999999999999999999999999999999999999", b"{", b"[",
];

/// Gives `target` mutations of `samples`. It returns whether it accepted the input, which then joins
/// the corpus, and it panics on a fault.
pub fn run_target(samples: &[impl AsRef<[u8]>], mut target: impl FnMut(&[u8]) -> bool) {
    let read_number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    let duration = read_number("FUZZ_SECONDS").map(Duration::from_secs);
    let random = &mut Rng::with_seed(read_number("FUZZ_SEED").unwrap_or(1));
    let mut corpus = Vec::from_iter(samples.iter().map(|sample| sample.as_ref().to_vec()));
    for sample in &corpus {
        assert!(target(sample), "the sample `{}` is not valid", sample.escape_ascii());
    }
    let (started, mut input_count) = (Instant::now(), 0);
    while duration.map_or(input_count < DEFAULT_INPUTS, |duration| started.elapsed() < duration) {
        let parent_count = if random.bool() { samples.len() } else { corpus.len() };
        let mut input = corpus[random.usize(..parent_count)].clone();
        for _ in 0..random.usize(1..=4) {
            let other = &corpus[random.usize(..corpus.len())];
            mutate_input(&mut input, other, random);
        }
        let input_started = Instant::now();
        let is_accepted = catch_unwind(AssertUnwindSafe(|| target(&input)))
            .unwrap_or_else(|_| panic!("the failing input is b\"{}\"", input.escape_ascii()));
        let is_slow = duration.is_some() && input_started.elapsed() > MAX_INPUT_TIME;
        assert!(!is_slow, "the slow input is b\"{}\"", input.escape_ascii());
        if is_accepted {
            if corpus.len() == MAX_CORPUS_SIZE {
                corpus.swap_remove(random.usize(samples.len()..corpus.len()));
            }
            corpus.push(input);
        }
        input_count += 1;
    }
    println!("{input_count} inputs");
}

/// As [`run_target`], for a parser of text.
pub fn run_text_target(samples: &[&str], mut target: impl FnMut(&str) -> bool) {
    run_target(samples, |bytes| target(&String::from_utf8_lossy(bytes)));
}

fn mutate_input(input: &mut Vec<u8>, other: &[u8], random: &mut Rng) {
    let mut choose_range = |length: usize| {
        let start = random.usize(..=length);
        start..length.min(start + random.usize(..=24))
    };
    let (range, other_range) = (choose_range(input.len()), choose_range(other.len()));
    let (point, first_byte) =
        (range.start..range.start, range.start..range.end.min(range.start + 1));
    let token = TOKENS[random.usize(..TOKENS.len())];
    let (replaced, replacement) = match random.u8(..8) {
        0 => (first_byte, vec![random.u8(..)]),
        1 => (
            first_byte.clone(),
            input[first_byte].iter().map(|byte| byte ^ 1 << random.u8(..8)).collect(),
        ),
        2 => (range, Vec::new()),
        3 => (point, token.to_vec()),
        4 => (range.start..input.len().min(range.start + token.len()), token.to_vec()),
        5 => (point, input[range].repeat(random.choice([1, 1, 2, 30, 600]).unwrap())),
        6 => (point, other[other_range].to_vec()),
        _ => (range, other[other_range].to_vec()),
    };
    input.splice(replaced, replacement);
    input.truncate(MAX_INPUT_BYTES);
}
