//! Tells from their names that one file is a rotation of another, as logrotate makes them.
//!
//! A copied or compressed log is a new file with old records. Equal content alone does not show that,
//! since two deliveries to an inbox may be equal, so the names must agree too.

use std::sync::LazyLock;

use regex::Regex;

/// A generation or a date after the extension (`app.log.1`), or before it (`app-20270108.log`).
static ROTATED_NAME: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"^(?:(.+\.[[:alpha:]]+)[-._][-._\dT]+|(.+?)[-._]\d[-._\dT]*(\.[[:alpha:]]+)?)$")
        .ok()
});

pub fn strip_compression(name: &str) -> Option<&str> {
    [".gz", ".zst"].into_iter().find_map(|extension| name.strip_suffix(extension))
}

/// The name of the log that `name` is a generation of, and whether the generation is at its end.
fn parse_generation(name: &str) -> Option<(String, bool)> {
    let captures = ROTATED_NAME.as_ref()?.captures(name)?;
    let parts = captures.iter().skip(1).flatten().map(|part| part.as_str());
    Some((parts.collect(), captures.get(3).is_none()))
}

/// The names that the file `name` may have had before it was copied or compressed.
pub fn list_origins(name: &str) -> Vec<String> {
    let uncompressed = strip_compression(name);
    let log = parse_generation(uncompressed.unwrap_or(name)).map(|(log, _)| log);
    // `delaycompress` renames the first generation just before it compresses it.
    let first_generation = log.iter().filter(|_| uncompressed.is_some()).flat_map(|log| {
        let before_extension =
            log.rsplit_once('.').map(|(stem, extension)| format!("{stem}.1.{extension}"));
        [format!("{log}.1")].into_iter().chain(before_extension)
    });
    let mut origins = Vec::from_iter(first_generation);
    origins.extend(uncompressed.map(str::to_owned).into_iter().chain(log));
    origins.dedup();
    origins
}

/// Whether only a rotation gives a file such a name. `orders-2.csv` may be any file.
pub fn is_rotated_name(name: &str) -> bool {
    strip_compression(name).is_some()
        || parse_generation(name).is_some_and(|(_, is_at_end)| is_at_end)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn origins_follow_the_names_that_logrotate_gives() {
        for name in [
            "a/app.log.1",
            "a/app.log-20270108",
            "a/app.log-2027-01-08.gz",
            "a/app.2.log.zst",
            "a/app.log.gz",
        ] {
            assert!(list_origins(name).contains(&"a/app.log".to_owned()), "{name}");
        }
        assert!(list_origins("app.log.2.gz").contains(&"app.log.1".to_owned()));
        assert_eq!(list_origins("node-1.log.1"), ["node-1.log"]);
        assert_eq!(list_origins("orders-20270108.csv"), ["orders.csv"]);
        assert!(list_origins("orders.csv").is_empty());
    }
}
