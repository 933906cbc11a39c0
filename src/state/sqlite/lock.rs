//! One process at a time per job. The operating system lets go when the process dies.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::error::{Error, IoContext, Result};
use crate::state::{Part, busy};

/// [`Lock::is_held`] holds the lock for an instant, which must not turn a run away.
const ATTEMPTS: u32 = 5;
const PAUSE: Duration = Duration::from_millis(4);

pub struct Lock {
    _held: File,
}

impl Lock {
    /// The file stays afterwards: removing it would let two processes lock different files.
    pub fn take(state: &Path, part: Part) -> Result<Self> {
        let path = &path_of(state, part);
        let file = crate::disk::open_private(path).doing("open the job's lock", path)?;
        for _ in 0..ATTEMPTS {
            match file.try_lock() {
                Ok(()) => return Ok(Self { _held: file }),
                Err(TryLockError::WouldBlock) => std::thread::sleep(PAUSE),
                Err(TryLockError::Error(cause)) => {
                    return Err(Error::io("lock the job", path, &cause));
                }
            }
        }
        Err(busy(part).at(path.display()))
    }

    pub fn is_held(state: &Path, part: Part) -> bool {
        File::open(path_of(state, part))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }
}

fn path_of(state: &Path, part: Part) -> PathBuf {
    state.with_extension(part.map_or("lock".to_owned(), |shard| format!("lock-{shard}")))
}
