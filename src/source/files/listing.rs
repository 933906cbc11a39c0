//! Finds the files that a source names, in order of name.

use std::fs::{File, Metadata};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, UNIX_EPOCH};

use twox_hash::XxHash3_64;
use walkdir::WalkDir;

use crate::bucket::{self, Client};
use crate::disk;
use crate::error::{Error, ErrorKind, IoContext, Result, suggest, suggest_file};
use crate::job::{BucketSpec, Compression, FileSpec, FormatName, Job, Kinds, Place};

/// A file that nobody has written for this long counts as finished.
const QUIET: Duration = Duration::from_secs(1);
/// The longest pause between copying or compressing a log and removing the original.
const ROTATION_TIME: Duration = Duration::from_secs(60);

/// A file as it was when it was listed. What is added later waits for the next run.
pub struct Entry {
    /// Within the source's folder.
    pub name: String,
    /// For messages.
    pub place: String,
    pub location: Location,
    pub size: u64,
    /// Changes whenever the file may have.
    pub stamp: u64,
    /// Stays the same when the file is renamed. 0 if that cannot be known.
    pub birth: u64,
    pub inode: u64,
    pub format: FormatName,
    pub compression: Option<Compression>,
}

pub enum Location {
    Local(PathBuf),
    Object(Arc<Client>, bucket::Listed),
    Input(Arc<File>),
}

pub fn list(spec: &FileSpec, job: &Job, has_run: bool) -> Result<Vec<Arc<Entry>>> {
    let mut entries = match &spec.place {
        Place::Input(kept) => vec![input(spec, kept.get_or_init(|| keep_stdin(job)).clone()?)?],
        Place::Local(path) => local(spec, job, path, has_run)?,
        Place::Bucket(bucket, key) => objects(spec, job, bucket, key, has_run)?,
    };
    entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    Ok(entries.into_iter().map(Arc::new).collect())
}

impl Entry {
    fn new(spec: &FileSpec, name: String, place: String, location: Location) -> Result<Self> {
        let Kinds { format, compression, extension, .. } = Kinds::of(&name);
        let format = spec.format.or(format);
        if format == Some(FormatName::Xlsx) || (format.is_none() && Kinds::is_foreign(&extension)) {
            return Err(Error::bad_job(format!(".{extension} files cannot be read"))
                .at(place)
                .fix("save it as CSV, JSON, BSON or Parquet; .gz and .zst are unpacked"));
        }
        let format = format.unwrap_or(FormatName::JsonLines);
        Ok(Self {
            name,
            place,
            location,
            size: 0,
            stamp: 0,
            birth: 0,
            inode: 0,
            format,
            compression,
        })
    }

    /// Whether more could still be added to it.
    pub fn can_grow(&self) -> bool {
        matches!(self.location, Location::Local(_))
    }

    /// Whether a rotation that made the file could still be in progress.
    pub fn is_recent(&self) -> bool {
        let Location::Local(path) = &self.location else { return false };
        let changed_at = path.metadata().map_or(0, |metadata| metadata.ctime());
        chrono::Utc::now().timestamp().abs_diff(changed_at) < ROTATION_TIME.as_secs()
    }

    pub fn warn_of_waiting(&self) {
        tracing::warn!("the end of {} is not complete yet; it waits for the next run", self.place);
    }

    /// Whether its writer seems to have finished. It may wait a moment to see.
    pub fn is_quiet(&self) -> bool {
        let Location::Local(path) = &self.location else { return true };
        let age = path.metadata().and_then(|now| now.modified()).map(|time| time.elapsed());
        std::thread::sleep(QUIET.saturating_sub(age.ok().and_then(Result::ok).unwrap_or(QUIET)));
        path.metadata().map_or(true, |now| stamp(&now) == self.stamp)
    }
}

fn keep_stdin(job: &Job) -> Result<Arc<File>> {
    let mut file = disk::scratch_file(&job.scratch_folder)?;
    io::copy(&mut io::stdin().lock(), &mut file)
        .and_then(|_| file.flush())
        .doing("keep standard input in the folder", &job.scratch_folder)?;
    Ok(Arc::new(file))
}

fn input(spec: &FileSpec, file: Arc<File>) -> Result<Entry> {
    static PROCESS: LazyLock<u64> = LazyLock::new(|| uuid::Uuid::new_v4().as_u64_pair().1);
    let metadata = file.metadata().doing("read", Path::new("the input"))?;
    // It has no extension to say so.
    let mut magic = [0; 4];
    let compression = match file.read_exact_at(&mut magic, 0).map(|()| magic) {
        Ok([0x1f, 0x8b, 0x08, flags]) if flags != 0 || spec.format != Some(FormatName::Bson) => {
            Some(Compression::Gzip)
        }
        Ok([0x28, 0xb5, 0x2f, 0xfd]) => Some(Compression::Zstd),
        _ => None,
    };
    let entry = Entry::new(spec, "input".into(), "input".into(), Location::Input(file))?;
    Ok(Entry { size: metadata.len(), stamp: stamp(&metadata) ^ *PROCESS, compression, ..entry })
}

fn local(spec: &FileSpec, job: &Job, root: &Path, has_run: bool) -> Result<Vec<Entry>> {
    let entry = |name: String, path: PathBuf, metadata: &Metadata| -> Result<Entry> {
        let born = metadata.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        Ok(Entry {
            size: metadata.len(),
            stamp: stamp(metadata),
            inode: metadata.ino(),
            birth: born.map_or(0, |born| hash(&[metadata.ino(), born.as_nanos() as u64])),
            ..Entry::new(spec, name, path.display().to_string(), Location::Local(path))?
        })
    };
    let metadata = root.metadata().map_err(|cause| missing(root, &cause))?;
    if metadata.is_file() && spec.glob.is_none() {
        let name = root.file_name().unwrap_or_default().to_string_lossy().into_owned();
        return Ok(vec![entry(name, root.to_owned(), &metadata)?]);
    }
    if !metadata.is_dir() {
        return Err(Error::bad_job("the source is not a regular file or a folder")
            .at(root.display())
            .fix(r#"to read a pipe, send it to standard input and set path = "-""#));
    }
    let depth = spec.glob.as_ref().map_or(usize::MAX, |glob| glob.depth);
    let walk = WalkDir::new(root).min_depth(1).max_depth(depth).follow_links(true).into_iter();
    let is_wanted = |found: &walkdir::DirEntry| {
        !found.file_name().as_encoded_bytes().starts_with(b".")
            && found.path() != job.scratch_folder
    };
    let (mut entries, mut others) = (Vec::new(), Vec::new());
    for found in walk.filter_entry(is_wanted) {
        let found = match found {
            Ok(found) => found,
            // It has just been moved, or is a link to nowhere or back up.
            Err(cause)
                if cause.io_error().is_none_or(|io| io.kind() == io::ErrorKind::NotFound) =>
            {
                continue;
            }
            Err(cause) => {
                let path = cause.path().unwrap_or(root).to_owned();
                return Err(Error::io("list the source", &path, &cause.into()));
            }
        };
        let name = found.path().strip_prefix(root).unwrap_or(root).as_os_str();
        // Two names that are not UTF-8 must still differ.
        let name = name
            .to_str()
            .map_or_else(|| name.as_encoded_bytes().escape_ascii().to_string(), str::to_owned);
        match found.path().metadata() {
            Ok(metadata) if !metadata.is_file() => {}
            Ok(metadata) if spec.takes(&name) => {
                entries.push((found.path_is_symlink(), entry(name, found.into_path(), &metadata)?))
            }
            Ok(_) => others.push(name),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
            Err(cause) => return Err(Error::io("list the source", found.path(), &cause)),
        }
    }
    unless_misspelt(each_once(entries), &others, has_run).map_err(|error| error.at(root.display()))
}

/// A link such as `latest.csv` must not make its file count twice. Each entry says whether it is one.
fn each_once(mut entries: Vec<(bool, Entry)>) -> Vec<Entry> {
    let real_path = |entry: &Entry| match &entry.location {
        Location::Local(path) => path.canonicalize().ok(),
        _ => None,
    };
    entries.sort_by(|(a_is_link, a), (b_is_link, b)| {
        (a.inode, a_is_link, &a.name).cmp(&(b.inode, b_is_link, &b.name))
    });
    entries.dedup_by(|(_, a), (_, b)| {
        a.inode == b.inode && real_path(a).is_some_and(|path| Some(path) == real_path(b))
    });
    entries.into_iter().map(|(_, entry)| entry).collect()
}

fn objects(
    spec: &FileSpec,
    job: &Job,
    bucket: &BucketSpec,
    key: &str,
    has_run: bool,
) -> Result<Vec<Entry>> {
    let client = Arc::new(Client::new(bucket, &job.patience)?);
    let root = client.key(key)?;
    client.reach(&root)?;
    let entry = |name: String, object: bucket::Listed| -> Result<Entry> {
        let place = format!("{}/{}", bucket.url, object.location);
        let version = format!("{:?} {} {}", object.e_tag, object.last_modified, object.size);
        Ok(Entry {
            size: object.size,
            stamp: XxHash3_64::oneshot(version.as_bytes()),
            ..Entry::new(spec, name, place, Location::Object(client.clone(), object))?
        })
    };
    let (mut entries, mut others) = (Vec::new(), Vec::new());
    let listed = client.list_objects(&root)?;
    if listed.is_empty() && spec.glob.is_none() && !key.is_empty() {
        let name = root.filename().unwrap_or_default().to_owned();
        match client.describe(&root)? {
            Some(object) => return Ok(vec![entry(name, object)?]),
            // A bucket has no empty folders, so one that was emptied looks just like this.
            None if has_run && Kinds::of(&name).format.is_none() => {}
            None => {
                let parent = client.key(key.rsplit_once('/').unwrap_or_default().0)?;
                let advice = suggest(&name, client.names_in(&parent)?);
                return Err(Error::bad_job("there is no such object or folder")
                    .at(format!("{}/{key}", bucket.url))
                    .fix(advice.unwrap_or_else(|| "check the path".to_owned())));
            }
        }
    }
    for object in listed {
        let name =
            object.location.as_ref()[root.as_ref().len()..].trim_start_matches('/').to_owned();
        match spec.takes(&name) {
            true => entries.push(entry(name, object)?),
            false => others.push(name),
        }
    }
    unless_misspelt(entries, &others, has_run)
        .map_err(|error| error.at(format!("{}/{key}", bucket.url)))
}

/// An empty inbox is no fault, but a first run that passes over every file is.
fn unless_misspelt(entries: Vec<Entry>, others: &[String], has_run: bool) -> Result<Vec<Entry>> {
    match others.iter().find(|name| !name.to_lowercase().ends_with(".toml")) {
        Some(other) if entries.is_empty() && !has_run => {
            Err(Error::bad_job(format!("the source matches none of the files, such as `{other}`"))
                .fix("correct `path`; files with an unusual extension need `format`"))
        }
        _ => Ok(entries),
    }
}

fn stamp(file: &Metadata) -> u64 {
    let times = [file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()];
    hash(&[file.len(), file.ino(), hash(&times.map(i64::cast_unsigned))])
}

fn hash(numbers: &[u64]) -> u64 {
    XxHash3_64::oneshot(&numbers.iter().flat_map(|n| n.to_le_bytes()).collect::<Vec<u8>>())
}

fn missing(path: &Path, cause: &io::Error) -> Error {
    let error = Error::io("open the source", path, cause);
    if cause.kind() != io::ErrorKind::NotFound {
        return error;
    }
    error.with_kind(ErrorKind::BadJob).fix(suggest_file(path))
}
