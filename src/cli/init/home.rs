//! Where the new job file goes, and how paths from the working folder are written in it.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use super::address::Address;
use super::draft::Table;
use crate::disk;
use crate::error::{Error, IoContext, Result};
use crate::job::Cloud;

pub struct Home {
    pub path: PathBuf,
    folder: PathBuf,
    /// The working folder, as the job file has to spell it.
    working_folder: PathBuf,
}

impl Home {
    pub fn named_after(collection: &str) -> Result<Self> {
        Self::at(Self::usual_name(collection).into())
    }

    pub fn usual_name(collection: &str) -> String {
        let stem = collection.replace(|c: char| !c.is_alphanumeric() && c != '-', "_");
        format!("{}.toml", stem.trim_start_matches('-'))
    }

    pub fn at(path: PathBuf) -> Result<Self> {
        if path.symlink_metadata().is_ok() {
            return Err(Error::bad_job("this file exists, and `init` never overwrites one")
                .at(path.display())
                .fix("name a new file, as in `exporter init jobs/other.toml`"));
        }
        let here = std::env::current_dir().doing("find the working folder", Path::new("."))?;
        let folder = disk::folder_of(&here.join(&path)).to_owned();
        let folder = folder.canonicalize().unwrap_or(folder);
        let working_folder = here.strip_prefix(&folder).unwrap_or(&here).to_owned();
        Ok(Self { path, folder, working_folder })
    }

    pub fn create(&self, text: &str) -> Result<()> {
        disk::create_folders(&self.folder)?;
        let mut file = File::create_new(&self.path).doing("create the job file", &self.path)?;
        let written = file.write_all(text.as_bytes()).doing("write the job file", &self.path);
        written.inspect_err(|_| _ = disk::remove_if_present(&self.path))
    }

    /// A target of files. `template` starts at the working folder, unless it is a bucket's.
    pub fn files(&self, template: &str) -> Result<Table> {
        if let Some((_, rest)) = template.split_once("://") {
            let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
            if Cloud::of(template).is_none()
                || bucket.contains([':', '@'])
                || key.contains(['?', '@'])
            {
                return Err(Error::bad_job("this is neither a file's path nor a bucket's").fix(
                    "write s3://, az:// or gs:// and bucket/key; logins go in the environment",
                ));
            }
            return Ok(Table::files(template));
        }
        if template.starts_with('/') || template.starts_with("${") {
            return Ok(Table::files(template));
        }
        Ok(Table::files(&(literal(&self.start()?)? + template)))
    }

    /// A target that is a database. SQLite's file starts at the working folder.
    pub fn database(&self, uri: &str) -> Result<Address> {
        let file = uri.strip_prefix("sqlite:").map(|file| file.strip_prefix("//").unwrap_or(file));
        match file.filter(|file| !file.starts_with(['/', '$'])) {
            Some(file) => Address::parse("target", &format!("sqlite:{}{file}", self.start()?)),
            None => Address::parse("target", uri),
        }
    }

    /// What goes before a relative path: nothing, or a folder and a slash.
    fn start(&self) -> Result<String> {
        self.working_folder.join("").into_os_string().into_string().map_err(|_| {
            Error::bad_job("the working folder's path is not UTF-8").fix("give an absolute path")
        })
    }
}

/// A name template that comes to exactly `path`.
pub fn literal(path: &str) -> Result<String> {
    match ["${", "\\{{"].into_iter().find(|mark| path.contains(mark)) {
        Some(mark) => Err(Error::bad_job(format!("a job's path cannot hold `{mark}` as text"))
            .fix("use another name; variables and placeholders can be added in the job file")),
        None => Ok(path.replace("{{", "\\{{")),
    }
}
