//! Matches listed files with stored bookmarks, through growth, renames and rotation.

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::bookmark::Bookmark;
use super::listing::{Entry, Location};
use super::reader::{Reader, Start};
use super::rotation::{is_rotated_name, list_origins, strip_compression};
use crate::error::Result;

/// A listed file that differs from its bookmark, or has none.
struct ChangedFile<'a> {
    entry: &'a Arc<Entry>,
    /// Where it is read from, if it continues no bookmark.
    fresh: Bookmark,
    continued: Option<Bookmark>,
    /// Whether records were exported under its name, and its start is no longer what it was.
    was_rewritten: bool,
}

/// Returns the start in each file that has changed since `stored`, in order of name.
pub fn find_changed_starts(
    reader: &Reader,
    stored: &BTreeMap<String, Bookmark>,
) -> Result<Vec<Start>> {
    let births: HashMap<&str, u64> =
        reader.entries.iter().map(|entry| (&*entry.name, entry.birth)).collect();
    let listed: HashSet<u64> = births.values().copied().filter(|&birth| birth != 0).collect();
    let has_moved = |mark: &Bookmark| {
        listed.contains(&mark.birth) && births.get(&*mark.name) != Some(&mark.birth)
    };
    let mut moved: HashMap<u64, Vec<&Bookmark>> = HashMap::new();
    for mark in stored.values().filter(|mark| has_moved(mark)) {
        moved.entry(mark.birth).or_default().push(mark);
    }
    // The names of the bookmarks that a listed file continues.
    let (mut changed, mut in_use) = (Vec::new(), HashSet::new());
    for entry in &reader.entries {
        let own = stored.get(&entry.name);
        if own.is_some_and(|mark| mark.stamp == entry.stamp) {
            in_use.insert(&*entry.name);
            continue;
        }
        let mut earlier = moved.get(&entry.birth).cloned().unwrap_or_default();
        earlier.extend(own.filter(|mark| !has_moved(mark)));
        let mut fresh = entry.fresh_bookmark();
        // A log that takes a rotated one's name may well start with the same lines.
        fresh.seed = own
            .map_or(fresh.seed, |mark| if has_moved(mark) { mark.next_seed() } else { mark.seed });
        let was_rewritten = earlier.iter().any(|mark| mark.taken > 0);
        if let Location::Input(_) = entry.location {
            // Each input is new, unless it is the one that the last run left unfinished.
            fresh.seed = own.map_or(fresh.seed, Bookmark::next_seed);
            earlier.retain(|mark| !mark.is_done);
        }
        let found = find_continuation(reader, entry, earlier)?;
        in_use.extend(found.as_ref().map(|(mark, _)| &*mark.name));
        changed.push(ChangedFile {
            entry,
            fresh,
            was_rewritten,
            continued: found.map(|(_, start)| start),
        });
    }

    let names_by_seed = LazyCell::new(|| {
        let mut names: HashMap<u64, Vec<&str>> = HashMap::new();
        stored.values().for_each(|mark| names.entry(mark.seed).or_default().push(&mark.name));
        names
    });
    // A rotation keeps the seed of the file that it continues.
    let was_continued = |mark: &Bookmark| {
        names_by_seed[&mark.seed].iter().any(|name| list_origins(name).contains(&mark.name))
    };
    let (mut rotated, mut deferred) = (HashSet::new(), HashSet::new());
    for file in changed.iter_mut().filter(|file| file.continued.is_none()) {
        let names = list_origins(&file.entry.name);
        let origins =
            names.iter().filter_map(|name| stored.get(name)).filter(|mark| mark.taken > 0);
        let (intact, mut abandoned): (Vec<_>, Vec<_>) =
            origins.partition(|mark| in_use.contains(&*mark.name));
        // A deleted file has one rotation at most, and a later delivery may start with its bytes.
        abandoned.retain(|mark| {
            births.contains_key(&*mark.name)
                || (is_rotated_name(&file.entry.name) && !was_continued(mark))
        });
        let is_being_compressed = !intact.is_empty()
            && strip_compression(&file.entry.name).is_some_and(|name| births.contains_key(name));

        if let Some((mark, start)) = find_continuation(reader, file.entry, abandoned)? {
            in_use.insert(&mark.name);
            rotated.insert(&mark.name);
            file.continued = Some(start);
        } else if (is_being_compressed || intact.iter().any(|mark| !rotated.contains(&mark.name)))
            && is_rotated_name(&file.entry.name)
            && file.entry.is_recent()
        {
            // Its original is still there, and is about to be truncated or deleted.
            tracing::warn!(
                "{} may be a rotation in progress; it waits for a later run",
                file.entry.place
            );
            deferred.insert(&file.entry.name);
        }
    }

    let mut starts = Vec::new();
    for ChangedFile { entry, mut fresh, continued, was_rewritten } in changed {
        if let Some(own) = stored.get(&entry.name).filter(|own| rotated.contains(&own.name)) {
            // The copy keeps the old seed, and a later file of its name gets the next one.
            fresh.seed = own.next_seed().wrapping_add(entry.fresh_bookmark().seed);
        } else if was_rewritten
            && continued.is_none()
            && !matches!(entry.location, Location::Input(_))
        {
            tracing::info!("{} has changed, so it is read again", entry.place);
        }
        if !deferred.contains(&entry.name) {
            starts.push((entry.clone(), continued.unwrap_or(fresh)));
        }
    }
    Ok(starts)
}

/// The furthest of `candidates` whose bytes the file still starts with, and where reading continues.
fn find_continuation<'a>(
    reader: &Reader,
    entry: &Entry,
    mut candidates: Vec<&'a Bookmark>,
) -> Result<Option<(&'a Bookmark, Bookmark)>> {
    candidates.sort_by_key(|mark| std::cmp::Reverse(mark.taken));
    for mark in candidates {
        let found = entry.checksum(mark.seen, &reader.spec.reading)?;
        let Some((_, next)) = found.filter(|(checksum, _)| *checksum == mark.checksum) else {
            continue;
        };
        let mut start = Bookmark {
            name: entry.name.clone(),
            stamp: entry.stamp,
            birth: entry.birth,
            is_done: false,
            ..mark.clone()
        };
        let was_cut_short = mark.is_done && mark.taken == mark.records + 1;
        if was_cut_short
            && next.is_some_and(|byte| !b"\r\n".contains(&byte) || !entry.format.is_delimited())
        {
            let location = entry.place_of(mark.lines + 1);
            tracing::warn!(
                "{location} was read before its writer had finished it; it follows in full"
            );
            start.taken = mark.records;
        }
        return Ok(Some((mark, start)));
    }
    Ok(None)
}
