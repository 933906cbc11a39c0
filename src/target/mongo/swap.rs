//! `replace`: a collection is filled out of sight, and then takes another's place.

use serde::{Deserialize, Serialize};

use super::indexes::omit_options;
use super::link::Link;
use super::options::read_options;
use crate::error::Result;
use crate::target::{Owner, in_doubt};
use crate::value::OwnedDoc;

const NO_SUCH_COLLECTION: i32 = 26;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Swap {
    pub staged: String,
    name: String,
}

impl Swap {
    /// Starts it empty, with `options` and any others that the collection that it will replace has.
    pub fn start(link: &Link, owner: &Owner, name: &str, mut options: OwnedDoc) -> Result<Self> {
        let (database, staged) =
            (&link.database.name, format!("_exporter_{}_{name}", owner.mark()));
        for abandoned in earlier_swaps(link, owner)?.iter().chain([&staged]) {
            link.administer(
                database,
                &OwnedDoc::of("drop", abandoned.as_str()),
                &[NO_SUCH_COLLECTION],
            )?;
        }
        // An earlier copy may have taken these from the source, and they remove documents.
        let mut omitted = vec!["capped", "size", "max"];
        omitted.extend(options.doc().get("clusteredIndex").map(|_| "expireAfterSeconds"));
        let inherited = omit_options(&read_options(&link.database, name)?, &omitted);
        for (option, value) in inherited.doc().fields() {
            if options.doc().get(option).is_none() {
                options = options.with(option, value);
            }
        }
        link.create(&staged, &options)?;
        Ok(Self { staged, name: name.to_owned() })
    }

    /// Nothing else removes the staged collection, so if it is gone, this has been done.
    pub fn publish(&self, link: &Link) -> Result<()> {
        let [from, to] =
            [&self.staged, &self.name].map(|name| format!("{}.{name}", link.database.name));
        let rename = OwnedDoc::of("renameCollection", from.as_str())
            .with("to", to.as_str())
            .with("dropTarget", true);
        link.administer("admin", &rename, &[NO_SUCH_COLLECTION])?;
        match link.database.entry(&self.name)? {
            Some(_) => Ok(()),
            None => Err(in_doubt(link.place(), &format!("`{}` is not there now", self.name))),
        }
    }
}

/// The collections that runs under a lower fence began to fill.
fn earlier_swaps(link: &Link, owner: &Owner) -> Result<Vec<String>> {
    let Some(fence) = owner.fence else { return Ok(Vec::new()) };
    let list = OwnedDoc::of("listCollections", 1).with("nameOnly", true);
    let all = link.database.server.list(&link.database.name, list)??;
    let is_earlier = |name: &&str| {
        let rest = name
            .strip_prefix(&format!("_exporter_{}.", owner.id))
            .and_then(|rest| rest.split_once('_'));
        rest.is_some_and(|(theirs, _)| theirs.parse().is_ok_and(|theirs: u64| theirs < fence))
    };
    Ok(all
        .iter()
        .filter_map(|entry| entry.doc().get("name")?.as_str())
        .filter(is_earlier)
        .map(str::to_owned)
        .collect())
}
