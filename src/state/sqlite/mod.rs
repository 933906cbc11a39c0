//! A state in one SQLite file, with a lock file beside it.

mod lock;
mod store;

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, OpenFlags, Transaction};

use super::{Durability, FORMAT_VERSION, Part, check_format, damaged};
use crate::disk;
use crate::error::{Error, IoContext, Result};
use lock::Lock;

/// "EXPT". Tells a state file from an empty or foreign one.
const APPLICATION_ID: i32 = 0x4558_5054;

pub struct Sqlite {
    path: PathBuf,
    part: Part,
    connection: Mutex<Connection>,
    /// Declared last, so that it is released after the file is closed.
    _lock: Option<Lock>,
}

impl Sqlite {
    pub fn open_for_writing(folder: &Path, job: &str, part: Part) -> Result<Self> {
        disk::create_folders(folder)?;
        let path = &folder.join(format!("{job}.db"));
        let lock = Lock::take(path, part)?;
        if !path.try_exists().doing("open the state", path)? {
            create(path)?;
        }
        // The state holds keys as the source has them, before any mask.
        for extension in ["db", "db-wal", "db-shm"] {
            disk::restrict_to_owner(&path.with_extension(extension))?;
        }
        let state = Self { part, _lock: Some(lock), ..Self::open(path)? };
        // A checkpoint syncs, and so waits for the disk to take the export's own file. Keep them rare.
        const SETTINGS: &str = "PRAGMA foreign_keys = ON; PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 16384";
        state.with(|db| db.execute_batch(SETTINGS))?;
        Ok(state)
    }

    /// A view that stays the same while a run goes on.
    pub fn open_for_reading(folder: &Path, job: &str) -> Result<Self> {
        let path = &folder.join(format!("{job}.db"));
        if !path.try_exists().doing("open the state", path)? {
            return Self::scratch();
        }
        let state = Self::open(path)?;
        state.with(|db| db.execute_batch("PRAGMA query_only = ON; BEGIN"))?;
        Ok(state)
    }

    pub fn scratch() -> Result<Self> {
        let state = Self::around(Path::new("a temporary file"), Connection::open(""))?;
        state.with(|db| db.execute_batch(include_str!("schema.sql")))?;
        Ok(state)
    }

    fn open(path: &Path) -> Result<Self> {
        let state = Self::around(
            path,
            Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE),
        )?;
        let (application, version) = state.with(|db| {
            db.busy_timeout(Duration::from_secs(30))?;
            let pragma = |name| db.pragma_query_value(None, name, |row| row.get::<_, i32>(0));
            Ok((pragma("application_id")?, pragma("user_version")?))
        })?;
        check_format(version, path.display())?;
        if application != APPLICATION_ID {
            return Err(damaged(path.display(), "it is empty, or not exporter's"));
        }
        Ok(state)
    }

    fn around(path: &Path, connection: rusqlite::Result<Connection>) -> Result<Self> {
        let connection = Mutex::new(connection.map_err(|cause| explain(path, &cause))?);
        Ok(Self { path: path.to_owned(), part: None, connection, _lock: None })
    }

    fn column<T: rusqlite::types::FromSql>(
        &self,
        sql: &str,
        values: impl rusqlite::Params,
    ) -> Result<Vec<T>> {
        self.with(|db| db.prepare_cached(sql)?.query_map(values, |row| row.get(0))?.collect())
    }

    /// Does all of `work`, or none.
    fn change(
        &self,
        durability: Durability,
        work: impl FnOnce(&Transaction) -> rusqlite::Result<()>,
    ) -> Result<()> {
        self.with(|db| {
            if durability == Durability::Now {
                db.pragma_update(None, "synchronous", "FULL")?;
            }
            let change = db.transaction()?;
            work(&change)?;
            change.commit()?;
            db.pragma_update(None, "synchronous", "NORMAL")
        })
    }

    fn with<T>(&self, work: impl FnOnce(&mut Connection) -> rusqlite::Result<T>) -> Result<T> {
        let mut db: MutexGuard<_> = self.connection.lock().unwrap_or_else(PoisonError::into_inner);
        work(&mut db).map_err(|cause| explain(&self.path, &cause))
    }
}

/// Builds the file aside and renames it, so that a state file without a schema is always damage.
fn create(path: &Path) -> Result<()> {
    let aside = path.with_extension("db-new");
    // A journal that outlived its database would be replayed into the new one.
    for leftover in ["db-new", "db-new-journal", "db-wal", "db-shm"] {
        disk::remove_if_present(&path.with_extension(leftover))?;
    }
    disk::open_private(&aside).doing("create the state", path)?;
    let build = || {
        let db = Connection::open(&aside)?;
        db.execute_batch(&format!(
            "PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF; PRAGMA auto_vacuum = FULL; BEGIN; {} PRAGMA application_id = {APPLICATION_ID};
             PRAGMA user_version = {FORMAT_VERSION}; COMMIT; PRAGMA journal_mode = WAL;",
            include_str!("schema.sql"),
        ))?;
        db.close().map_err(|(_, cause)| cause)
    };
    build().map_err(|cause| explain(path, &cause))?;
    let synced = std::fs::File::open(&aside).and_then(|file| file.sync_all());
    synced.and_then(|()| std::fs::rename(&aside, path)).doing("create the state", path)?;
    disk::sync_folder(disk::folder_of(path))
}

fn explain(path: &Path, cause: &rusqlite::Error) -> Error {
    let fix = match cause.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => "free some space on that disk and run again",
        Some(ErrorCode::SystemIoFailure) => {
            "check that the disk works and has space, then run again"
        }
        Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly | ErrorCode::PermissionDenied) => {
            "give this user write access to the state's folder and files"
        }
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
            "close the program that has it open"
        }
        _ => return damaged(path.display(), cause),
    };
    Error::failed(format!("cannot use the state: {cause}")).at(path.display()).fix(fix)
}
