//! What users are given to copy: the files in `jobs/`, and the manual's examples.

#[cfg(feature = "full-tests")]
mod examples;
mod jobs;
mod shop;
