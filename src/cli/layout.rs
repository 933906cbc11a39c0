//! Lays out numbers, times and tables for people.

use std::path::Path;

use chrono::{DateTime, Utc};
use chrono_tz::Tz;
use indicatif::HumanCount;

use crate::identity::Key;
use crate::run::RunRecord;

pub const NONE: &str = "-";

pub fn number(count: u64) -> String {
    HumanCount(count).to_string()
}

/// "1 document", "2,000 documents".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", number(count), if count == 1 { "" } else { "s" })
}

pub fn time(time: Option<DateTime<Utc>>, zone: Tz) -> String {
    time.map_or(NONE.into(), |time| {
        time.with_timezone(&zone).format("%Y-%m-%d %H:%M:%S %Z").to_string()
    })
}

/// "7", or "9 (run 7 again)".
pub fn run(record: &RunRecord) -> String {
    let resent = record.resent.map(|run| format!(" (run {run} again)")).unwrap_or_default();
    format!("{}{resent}", record.run)
}

pub fn position(key: Option<&Key>) -> String {
    const WIDTH: usize = 60;
    // A change stream's token, or several streams' positions, would swamp a table.
    match key.map(Key::to_string) {
        Some(text) if text.starts_with('{') && text.len() > WIDTH => {
            format!("{}…", &text[..text.floor_char_boundary(WIDTH)])
        }
        text => text.unwrap_or(NONE.into()),
    }
}

/// Relative to the working folder, if it is inside it.
pub fn path(path: &str) -> String {
    let here = std::env::current_dir().ok().filter(|here| here.parent().is_some());
    let inside =
        here.and_then(|here| Some(Path::new(path).strip_prefix(here).ok()?.display().to_string()));
    inside.unwrap_or_else(|| path.to_owned())
}

/// The first file, and how many follow.
pub fn files(files: &[String]) -> String {
    match files {
        [] => NONE.into(),
        [only] => path(only),
        [first, rest @ ..] => format!("{} and {} more", path(first), number(rest.len() as u64)),
    }
}

pub fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let rows: Vec<[String; N]> = [header.map(str::to_owned)].into_iter().chain(rows).collect();
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(width);
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "));
        cells.collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}
