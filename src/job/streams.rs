//! A job is one stream for each collection and script, each with its own position and limit.

use std::collections::HashMap;
use std::fmt;

use regex::RegexSet;
use serde::{Deserialize, Serialize};

use super::{Job, ScriptSpec, TransformSpec};
use crate::error::{Error, Result};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Stream {
    pub collection: String,
    pub script: Option<String>,
}

impl fmt::Display for Stream {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.collection)?;
        // No collection's name has a `$`.
        self.script.iter().try_for_each(|script| write!(f, "${script}"))
    }
}

/// Collection names, and patterns with `*` and `?`.
#[derive(Clone)]
pub struct Names {
    pub exact: Vec<String>,
    patterns: RegexSet,
}

impl Names {
    pub fn new(names: &[String]) -> Self {
        let (globs, exact): (Vec<_>, _) =
            names.iter().cloned().partition(|name| name.contains(['*', '?']));
        let pattern = |glob: &String| {
            format!("(?s)^{}$", regex::escape(glob).replace(r"\*", ".*").replace(r"\?", "."))
        };
        // Everything but the two wildcards is escaped, so only a huge list could fail.
        Self { exact, patterns: RegexSet::new(globs.iter().map(pattern)).unwrap_or_default() }
    }

    /// Just this name, even if it looks like a pattern.
    pub fn only(name: String) -> Self {
        Self { exact: vec![name], patterns: RegexSet::empty() }
    }

    pub fn has_patterns(&self) -> bool {
        !self.patterns.is_empty()
    }

    pub fn contains(&self, name: &str) -> bool {
        self.exact.iter().any(|exact| exact == name) || self.patterns.is_match(name)
    }
}

fn applies(collections: &Option<Vec<String>>, collection: &str) -> bool {
    collections.as_deref().is_none_or(|names| Names::new(names).contains(collection))
}

impl Job {
    /// The streams of these collections. One that no script names is exported as it is.
    pub fn streams(&self, collections: &[String]) -> Result<Vec<Stream>> {
        self.check_names(collections)?;
        let mut streams = Vec::new();
        for collection in collections {
            let scripts =
                self.scripts.iter().filter(|script| applies(&script.collections, collection));
            let mut scripts: Vec<Option<String>> =
                scripts.map(|script| Some(script.name.clone())).collect();
            if scripts.is_empty() {
                scripts.push(None);
            }
            streams.extend(
                scripts.into_iter().map(|script| Stream { collection: collection.clone(), script }),
            );
        }
        Writers::of(self, &streams).map(|_| streams)
    }

    pub fn script_of(&self, stream: &Stream) -> Option<&ScriptSpec> {
        self.scripts.iter().find(|script| Some(&script.name) == stream.script.as_ref())
    }

    pub fn transforms_of(&self, stream: &Stream) -> Vec<&TransformSpec> {
        self.transforms
            .iter()
            .filter(|transform| applies(&transform.collections, &stream.collection))
            .collect()
    }

    /// Whether each record has its source document's `_id`.
    pub fn keeps_ids(&self, stream: &Stream) -> bool {
        self.source.keeps_each_id()
            && stream.script.is_none()
            && self.transforms_of(stream).iter().all(|step| step.keeps_id())
    }

    /// The outputs that a stream is known to have. A script may compute the names of others.
    pub fn outputs_of(&self, stream: &Stream) -> Vec<String> {
        match (self.target.one_output(), self.script_of(stream)) {
            (Some(only), _) => vec![only.to_owned()],
            (None, Some(script)) => script.outputs.clone(),
            (None, None) => vec![stream.collection.clone()],
        }
    }

    pub fn is_one_stream(&self) -> bool {
        !self.source.is_many() && self.scripts.len() <= 1
    }

    /// Whether it may have several outputs, and the target does not gather them into one.
    pub fn keeps_outputs_apart(&self) -> bool {
        self.has_several_outputs() && self.target.one_output().is_none()
    }

    /// Whether the job may write more than one output.
    pub fn has_several_outputs(&self) -> bool {
        let mut named = self.scripts.iter().flat_map(|script| &script.outputs);
        let first = named.next();
        self.source.is_many()
            || named.any(|name| Some(name) != first)
            || self.scripts.iter().any(|script| script.has_other_outputs)
    }

    /// A misspelt name would leave a mask or a script out without a word.
    fn check_names(&self, collections: &[String]) -> Result<()> {
        let masks = self.transforms.iter().filter(|transform| transform.is_mask());
        for pattern in masks.flat_map(|mask| &mask.collections).flatten() {
            let names = Names::new(std::slice::from_ref(pattern));
            if names.has_patterns() && !collections.iter().any(|name| names.contains(name)) {
                return Err(Error::bad_job(format!(
                    "a mask's `collections` pattern `{pattern}` matches no collection that the source exports"
                ))
                .fix(crate::error::suggest(pattern, collections).unwrap_or_default()));
            }
        }
        let of_transforms = self.transforms.iter().map(|transform| &transform.collections);
        let lists = of_transforms.chain(self.scripts.iter().map(|script| &script.collections));
        let mut exact = lists.flatten().flat_map(|names| Names::new(names).exact);
        match exact.find(|name| !collections.contains(name)) {
            None => Ok(()),
            Some(name) => Err(Error::bad_job(format!(
                "a transform or script names `{name}`, which the source does not export"
            ))
            .fix(crate::error::suggest(&name, collections).unwrap_or_default())),
        }
    }
}

/// Which stream writes each database output under each postfix, or each file that is overwritten.
/// There can be only one.
#[derive(Default)]
pub struct Writers(HashMap<(String, Option<String>), Stream>);

impl Writers {
    /// As far as the job file tells. Outputs that scripts compute are added as they turn up.
    pub fn of(job: &Job, streams: &[Stream]) -> Result<Self> {
        let mut writers = Self::default();
        for stream in streams {
            job.outputs_of(stream)
                .iter()
                .try_for_each(|output| writers.add(job, stream, output))?;
        }
        Ok(writers)
    }

    pub fn add(&mut self, job: &Job, stream: &Stream, output: &str) -> Result<()> {
        let is_keyed = job.target.is_keyed_by_id();
        if !is_keyed && !job.target.replaces_contents() {
            return Ok(());
        }
        let postfix = job.script_of(stream).and_then(|script| script.id_postfix.clone());
        let postfix = postfix.filter(|_| is_keyed);
        let writer = self.0.entry((output.to_owned(), postfix)).or_insert_with(|| stream.clone());
        if writer == stream {
            return Ok(());
        }
        let [other, stream] = [&*writer, stream]
            .map(|stream| stream.to_string().replace('$', " through the script "));
        if !is_keyed {
            return Err(Error::bad_job(format!(
                "{other} and {stream} both write `{output}`, and one file cannot be overwritten by both"
            ))
            .fix("give each its own output"));
        }
        Err(Error::bad_job(format!(
            "{other} and {stream} both write `{output}`, where equal ids would overwrite each other"
        ))
        .fix("give each its own script with its own `id_postfix`, or its own output"))
    }
}
