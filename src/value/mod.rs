//! BSON: walking, building, paths, shell syntax, JSON text and matching. Knows nothing of jobs.

pub mod build;
mod calendar;
mod decimal;
pub mod exact;
#[cfg(test)]
pub mod fuzz_targets;
pub mod json;
pub mod matcher;
pub mod order;
pub mod parse;
pub mod project;
mod raw;
#[cfg(test)]
pub mod samples;
pub mod search;
pub mod shell;
pub mod template;
pub mod text;

pub use build::{OwnedDoc, OwnedValue};
pub use raw::{Doc, Kind, Typed, Value, is_well_formed};

/// The deepest nesting that any input may have. It bounds every recursion over a value.
pub const MAX_DEPTH: usize = 256;
