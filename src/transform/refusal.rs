//! Why a document gave no records.

use crate::error::{Error, Fault};

pub const MAX_RECORD_BYTES: usize = 64 << 20;

#[derive(Debug)]
pub enum Refusal {
    /// This document is at fault, and others may still pass.
    Record(Fault),
    /// The same, in a script's own words, which may quote the document.
    Thrown {
        fault: Fault,
        /// The script and its line.
        place: String,
    },
    /// The run cannot go on.
    Run(Error),
}

impl From<Fault> for Refusal {
    fn from(fault: Fault) -> Self {
        Self::Record(fault)
    }
}

pub fn too_large() -> Fault {
    Fault {
        field: String::new(),
        what: format!("a record is larger than the limit of {} MiB", MAX_RECORD_BYTES >> 20),
        fix: "put less in one record",
    }
}
