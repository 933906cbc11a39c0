//! Gives each column a name that its target takes and that no other column has.

use std::collections::HashSet;

use super::{EXTRA, Rules};

#[derive(Clone)]
pub struct Namer<'a> {
    rules: &'a Rules,
    taken: HashSet<String>,
}

impl<'a> Namer<'a> {
    pub fn new<'b>(rules: &'a Rules, taken: impl IntoIterator<Item = &'b str>) -> Self {
        let mut namer = Self { rules, taken: HashSet::new() };
        for name in taken.into_iter().chain(rules.reserved_names.iter().copied()).chain([EXTRA]) {
            namer.take(name);
        }
        namer
    }

    pub fn name(&mut self, wanted: &str) -> String {
        let mut name = fit_name(wanted, self.rules);
        for number in 2.. {
            if self.take(&name) {
                break;
            }
            name = fit_name(&format!("{wanted}_{number}"), self.rules);
        }
        name
    }

    /// Most databases and Parquet readers ignore letter case.
    fn take(&mut self, name: &str) -> bool {
        self.taken.insert(if self.rules.is_text { name.to_owned() } else { name.to_lowercase() })
    }
}

/// A name that is too long keeps its start, and a checksum of the whole.
pub fn fit_name(wanted: &str, rules: &Rules) -> String {
    let Some(max_bytes) = rules.max_name_bytes else {
        return if wanted.is_empty() && !rules.is_text {
            "_".to_owned()
        } else {
            wanted.to_owned()
        };
    };
    let mut name = wanted.replace(|c: char| c.is_control() || c > '\u{ffff}', "_");
    if name.is_empty() || name.ends_with(' ') {
        name.push('_');
    }
    if name.len() > max_bytes {
        name.truncate(name.floor_char_boundary(max_bytes - 9));
        name += &format!("_{:08x}", crc32fast::hash(wanted.as_bytes()));
    }
    name
}
