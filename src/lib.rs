//! Incremental export jobs for MongoDB: every matching document reaches the target exactly once.
//!
//! A [`Job`] is what a job file describes. Run it on its own source, or feed it any values that
//! implement `serde::Serialize`:
//!
//! ```
//! # let folder = tempfile::tempdir()?;
//! #[derive(serde::Serialize)]
//! struct Sale {
//!     item: &'static str,
//!     cents: i64,
//! }
//!
//! let job = exporter::Job::from_toml(folder.path().join("sales"), "target.path = 'sales.csv'")?;
//! let summary = job.feed([Sale { item: "tea", cents: 350 }])?;
//! assert_eq!(std::fs::read_to_string(&summary.files[0])?, "item,cents\ntea,350\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![warn(missing_docs)]

mod batch;
mod bucket;
mod cli;
mod crash;
mod disk;
mod error;
mod exit;
#[cfg(test)]
mod fuzz;
#[cfg(test)]
mod golden;
mod identity;
mod job;
mod library;
mod mongo;
mod patience;
mod run;
mod serve;
mod source;
mod sql;
mod state;
mod table;
mod target;
mod threads;
mod track;
mod transform;
mod value;

/// Runs `examples/feed.rs`, which the manual quotes, in a folder of its own.
#[cfg(doctest)]
#[doc = concat!(
    "```\nfn example() -> Result<(), exporter::Error> {\n",
    include_str!("../examples/feed.rs"),
    "main() }
    let folder = tempfile::tempdir().unwrap();
    std::env::set_current_dir(&folder).unwrap();
    example().and_then(|()| example()).unwrap();
    let db = rusqlite::Connection::open(\"out/weather.db\").unwrap();
    let count = \"SELECT count(temperature) FROM readings\";
    assert_eq!(db.query_row(count, [], |row| row.get(0)), Ok(1000));\n```",
)]
struct FeedExample;

#[doc(hidden)]
pub use cli::main;
pub use library::{Error, Job, Summary};
