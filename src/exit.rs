//! The exit codes, which scripts and schedulers rely on.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    BadJob = 2,
    Rejects = 3,
    Differences = 4,
    /// `EX_TEMPFAIL` in sysexits.h.
    Busy = 75,
}

impl Exit {
    pub const MEANINGS: [(Self, &str); 6] = [
        (Self::Done, "Done"),
        (Self::Failed, "Failed; run it again once the cause is gone"),
        (Self::BadJob, "A bad job file or usage"),
        (Self::Rejects, "Done, with rejects"),
        (Self::Differences, "`verify` found something missing"),
        (Self::Busy, "The job is already running, or its shards have not all finished"),
    ];

    pub const fn code(self) -> u8 {
        self as u8
    }
}
