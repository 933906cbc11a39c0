//! Compares stored types with the golden files that release 0.1.0 wrote.
//!
//! A golden file never changes. A key that a type no longer reads, or writes differently, fails here.

use std::fmt::Write;

use serde::Serialize;
use serde::de::DeserializeOwned;

fn read_golden_file(name: &str) -> String {
    let directory = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/state-format-1/variants");
    std::fs::read_to_string(format!("{directory}/{name}")).unwrap()
}

/// Each item of the JSON array in the file `name` must be written back exactly as it was read.
#[track_caller]
pub fn assert_round_trip<T: Serialize + DeserializeOwned>(name: &str) {
    let text = read_golden_file(name);
    let parsed: Vec<T> = serde_json::from_str(&text).unwrap();
    let expected: serde_json::Value = serde_json::from_str(&text).unwrap();
    assert_eq!(serde_json::to_value(parsed).unwrap(), expected);
}

/// The file `name` must hold these encodings, one on each line, in hexadecimal.
#[track_caller]
pub fn assert_encodings(name: &str, encodings: impl IntoIterator<Item = Vec<u8>>) {
    let mut actual = String::new();
    for encoding in encodings {
        encoding.iter().for_each(|byte| write!(actual, "{byte:02x}").unwrap());
        actual.push('\n');
    }
    assert_eq!(actual, read_golden_file(name));
}
