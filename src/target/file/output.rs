//! The byte stream under a format: optional compression, then a file or standard output.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::thread::JoinHandle;

use flate2::write::GzEncoder;

use crate::job::Compression;

/// The disk starts on each such stretch while the next is written, so the last sync is short.
const SYNC_BYTES: u64 = 16 << 20;
/// A longer file leaves the system's cache as it is synced. Reusing pages is faster than taking
/// fresh ones, and a database on this machine keeps its own.
const CACHED_BYTES: u64 = 256 << 20;
/// Most of the default level's ratio, at several times its speed.
const GZIP_LEVEL: u32 = 2;
const ZSTD_LEVEL: i32 = 1;

pub enum Output {
    Plain(BufWriter<SyncedFile>),
    Gzip(GzEncoder<SyncedFile>),
    Zstd(zstd::Encoder<'static, SyncedFile>),
}

impl Output {
    pub fn new(file: File, compression: Option<Compression>) -> io::Result<Self> {
        let file = SyncedFile {
            is_regular: file.metadata()?.is_file(),
            file,
            written: 0,
            unsynced: 0,
            syncing: None,
        };
        Ok(match compression {
            None => Self::Plain(BufWriter::new(file)),
            Some(Compression::Gzip) => {
                Self::Gzip(GzEncoder::new(file, flate2::Compression::new(GZIP_LEVEL)))
            }
            Some(Compression::Zstd) => {
                let mut encoder = zstd::Encoder::new(file, ZSTD_LEVEL)?;
                encoder.include_checksum(true)?;
                Self::Zstd(encoder)
            }
        })
    }

    /// Hands every byte to the system.
    pub fn finish(self) -> io::Result<()> {
        let mut file = match self {
            Self::Plain(writer) => writer.into_inner()?,
            Self::Gzip(encoder) => encoder.finish()?,
            Self::Zstd(encoder) => encoder.finish()?,
        };
        file.wait()
    }

    fn stream(&mut self) -> &mut dyn Write {
        match self {
            Self::Plain(writer) => writer,
            Self::Gzip(encoder) => encoder,
            Self::Zstd(encoder) => encoder,
        }
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream().flush()
    }
}

/// Reads back what an [`Output`] wrote.
pub fn decompressed(
    file: &File,
    compression: Option<Compression>,
) -> io::Result<Box<dyn Read + '_>> {
    Ok(match compression {
        None => Box::new(file),
        Some(Compression::Gzip) => Box::new(flate2::read::MultiGzDecoder::new(file)),
        Some(Compression::Zstd) => Box::new(zstd::Decoder::new(file)?),
    })
}

pub struct SyncedFile {
    file: File,
    is_regular: bool,
    written: u64,
    unsynced: u64,
    syncing: Option<JoinHandle<io::Result<()>>>,
}

impl SyncedFile {
    /// The system reports a failed write to only one sync, so each result must be collected.
    fn wait(&mut self) -> io::Result<()> {
        self.syncing
            .take()
            .map_or(Ok(()), |thread| thread.join().unwrap_or(Err(io::ErrorKind::Other.into())))
    }
}

impl Write for SyncedFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.file.write(bytes)?;
        self.written += written as u64;
        self.unsynced += written as u64;
        if self.is_regular
            && self.unsynced >= SYNC_BYTES
            && self.syncing.as_ref().is_none_or(JoinHandle::is_finished)
        {
            self.wait()?;
            let (file, is_long) = (self.file.try_clone()?, self.written > CACHED_BYTES);
            let sync = move || {
                file.sync_data().map(|()| {
                    if is_long {
                        drop_from_cache(&file)
                    }
                })
            };
            self.syncing = Some(std::thread::Builder::new().spawn(sync)?);
            self.unsynced = 0;
        }
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Only advice, which other systems do not take.
fn drop_from_cache(_file: &File) {
    #[cfg(target_os = "linux")]
    let _ = rustix::fs::fadvise(_file, 0, None, rustix::fs::Advice::DontNeed);
}
