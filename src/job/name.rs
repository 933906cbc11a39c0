//! File names: a Handlebars template and its placeholders.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use chrono::format::StrftimeItems;
use chrono::{DateTime, Days, FixedOffset};
use chrono_tz::Tz;
use handlebars::{Context, Handlebars, Helper, HelperResult, Output, RenderContext};
use handlebars::{RenderError, RenderErrorReason};
use serde_json::{Map, Value as Json, json};

use super::fields::{FieldPlaceholders, SEPARATOR};
use super::text::resolve;
use crate::error::{Error, Result, suggest};
use crate::identity::{Key, TrackedField};
use crate::value::{Kind, Typed, Value, shell, text};

const NAME: &str = "name";
const FORMAT_MARK: char = '\u{1}';
/// Holds the run's start for the `now` helper. No placeholder can spell it.
const START: &str = " start";
/// Holds a record's values for the `field` helper. Without it, the helper describes itself.
const VALUES: &str = " values";
/// Leaves room in a 255-byte file name for two values and the rest of the template.
const MAX_VALUE_BYTES: usize = 96;

/// What the placeholders stand for.
#[derive(Clone, Default)]
pub struct NameFacts {
    pub job: String,
    pub database: String,
    /// These two are empty where they differ within the job, until a file's are known.
    pub collection: String,
    pub output: String,
    /// Whether the output's name is added to a name that lacks it.
    pub adds_output: bool,
    pub run: u64,
    /// The run's start, in the schedule's time zone.
    pub start: DateTime<FixedOffset>,
    /// From 1.
    pub part: u64,
    pub shard: Option<u32>,
    pub first: Option<Key>,
    pub last: Option<Key>,
    pub count: u64,
    /// What [`FieldPlaceholders::write`] gave for the file's records.
    pub values: String,
}

impl NameFacts {
    pub fn output_in_a_name(&self) -> String {
        escape(self.output.as_bytes())
    }

    fn for_the_whole_job(&self) -> Map<String, Json> {
        object(json!({
            "job": self.job,
            "database": escape(self.database.as_bytes()),
            "collection": escape(self.collection.as_bytes()),
            "output": self.output_in_a_name(),
        }))
    }

    fn all(&self) -> Map<String, Json> {
        let time = |format: &str| self.start.format(format).to_string();
        let key = |key: &Option<Key>| spell(key.as_ref().map_or(Value::NULL, Key::value));
        let mut all = self.for_the_whole_job();
        all.extend(object(json!({
            "run": format!("{:06}", self.run),
            "part": format!("{:05}", self.part),
            "shard": self.shard.unwrap_or(0),
            "date": time("%Y-%m-%d"),
            "yesterday": (self.start.date_naive() - Days::new(1)).to_string(),
            "time": time("%H%M%S"),
            "timestamp": time("%Y%m%dT%H%M%S"),
            "year": time("%Y"),
            "month": time("%m"),
            "day": time("%d"),
            "hour": time("%H"),
            "first": key(&self.first),
            "last": key(&self.last),
            "count": self.count,
            START: self.start.to_rfc3339(),
        })));
        all
    }
}

fn object(json: Json) -> Map<String, Json> {
    match json {
        Json::Object(map) => map,
        _ => Map::new(),
    }
}

pub struct NameTemplate {
    template: String,
    folder: PathBuf,
    handlebars: Handlebars<'static>,
    fields: FieldPlaceholders,
    uses_part: bool,
    uses_shard: bool,
    uses_output: bool,
    uses_collection: bool,
    uses_keys: bool,
    depends_on_contents: bool,
}

impl NameTemplate {
    /// Relative names start at `folder`.
    pub(super) fn parse(template: &str, folder: &Path, zone: Tz) -> Result<Self> {
        // Partials can call each other without end, and a name has no use for them.
        let is_block = |after: &str| {
            after
                .trim_start_matches(['~', ' ', '\t', '\r', '\n', '{'])
                .starts_with(['#', '>', '*', '^'])
        };
        if template.split("{{").skip(1).any(is_block) {
            return Err(Error::bad_job("a name takes placeholders, but no blocks or partials")
                .fix("write each as {{run}} is written"));
        }
        let mut handlebars = Handlebars::new();
        handlebars.set_strict_mode(true);
        handlebars.register_escape_fn(handlebars::no_escape);
        handlebars.register_helper("now", Box::new(now));
        handlebars.register_helper("field", Box::new(field));
        handlebars
            .register_template_string(NAME, template)
            .map_err(|cause| explain(&cause.into()))?;
        let all = NameFacts::default().all();
        let rendered = handlebars.render(NAME, &all).map_err(|cause| explain(&cause))?;
        let uses = |placeholder: &str| {
            let mut others = all.clone();
            others.remove(placeholder);
            template.contains(placeholder) && handlebars.render(NAME, &others).is_err()
        };
        let described = rendered.split(SEPARATOR).skip(1).step_by(2).map(|description| {
            let (path, format) = description.split_once(FORMAT_MARK).unzip();
            (TrackedField::new(path.unwrap_or(description)), format.map(str::to_owned))
        });
        let name = Self {
            template: template.to_owned(),
            folder: folder.to_owned(),
            fields: FieldPlaceholders { list: described.collect(), zone },
            uses_part: uses("part"),
            uses_shard: uses("shard"),
            uses_output: uses("output"),
            uses_collection: uses("collection"),
            uses_keys: uses("first") || uses("last"),
            depends_on_contents: ["first", "last", "count"].into_iter().any(uses),
            handlebars,
        };
        if ["", ".", ".."].contains(&rendered.rsplit('/').next().unwrap_or_default())
            && !template.ends_with("}}")
        {
            return Err(Error::bad_job("the path names a folder, not a file")
                .fix("end it with a file name, such as {{job}}-{{run}}.jsonl"));
        }
        Ok(name)
    }

    pub fn render(&self, facts: &NameFacts) -> Result<PathBuf> {
        let mut all = facts.all();
        let known =
            facts.values.split_terminator(SEPARATOR).map(Some).chain(std::iter::repeat(None));
        let values = self.fields.list.iter().zip(known).map(|((field, format), value)| {
            let unknown = || format!("<{}>", field.path());
            (
                describe(field.path(), format.as_deref()),
                value.map_or_else(unknown, str::to_owned).into(),
            )
        });
        all.insert(VALUES.to_owned(), Json::Object(values.collect()));
        let name = self.handlebars.render(NAME, &all).map_err(|cause| explain(&cause))?;
        Ok(resolve(&self.folder, &name))
    }

    /// The deepest folder that every file of this job is in, whatever the run.
    pub fn root(&self, facts: &NameFacts) -> PathBuf {
        let mut constants = facts.for_the_whole_job();
        constants.retain(|_, value| value != "");
        let render = |prefix: &str| self.handlebars.render_template(prefix, &constants).ok();
        let slashes = self.template.match_indices('/');
        let prefixes = Vec::from_iter(slashes.map(|(index, _)| &self.template[..=index]));
        let constant_count = prefixes.partition_point(|prefix| render(prefix).is_some());
        let root = prefixes[..constant_count].last().and_then(|prefix| render(prefix));
        resolve(&self.folder, &root.unwrap_or_default())
    }

    pub fn text(&self) -> &str {
        &self.template
    }

    pub fn fields(&self) -> &FieldPlaceholders {
        &self.fields
    }

    /// Whether each output gets its own name. Without scripts, an output is a collection.
    pub fn uses_output(&self, is_collection: bool) -> bool {
        self.uses_output || (is_collection && self.uses_collection)
    }

    pub fn uses_keys(&self) -> bool {
        self.uses_keys
    }

    pub fn uses_shard(&self) -> bool {
        self.uses_shard
    }

    pub fn uses_part(&self) -> bool {
        self.uses_part
    }

    /// Whether the name is known only once the file is complete.
    pub fn depends_on_contents(&self) -> bool {
        self.depends_on_contents
    }
}

fn describe(path: &str, format: Option<&str>) -> String {
    format.map_or(path.to_owned(), |format| format!("{path}{FORMAT_MARK}{format}"))
}

fn field(
    helper: &Helper,
    _: &Handlebars,
    context: &Context,
    _: &mut RenderContext,
    out: &mut dyn Output,
) -> HelperResult {
    const USAGE: &str =
        r#"`field` takes a path and an optional date format, as in {{field "at" "%Y-%m"}}"#;
    let texts: Option<Vec<&str>> =
        helper.params().iter().map(|param| param.value().as_str()).collect();
    let is_format = |format: &str| StrftimeItems::new(format).parse().is_ok();
    let description = match texts.as_deref().filter(|_| context.data().get(START).is_some()) {
        Some([path]) => describe(path, None),
        Some([path, format]) if is_format(format) => describe(path, Some(format)),
        _ => return Err(RenderErrorReason::Other(USAGE.into()).into()),
    };
    match context.data()[VALUES][&description].as_str() {
        Some(value) => Ok(out.write(value)?),
        None => Ok(out.write(&format!("{SEPARATOR}{description}{SEPARATOR}"))?),
    }
}

fn now(
    helper: &Helper,
    _: &Handlebars,
    context: &Context,
    _: &mut RenderContext,
    out: &mut dyn Output,
) -> HelperResult {
    let problem =
        || RenderErrorReason::Other(r#"`now` takes a format, as in {{now "%Y%m"}}"#.into());
    let format = helper.param(0).and_then(|format| format.value().as_str()).ok_or_else(problem)?;
    let start = context.data()[START].as_str().map(DateTime::parse_from_rfc3339);
    let start = start.and_then(Result::ok).ok_or_else(problem)?;
    let mut text = String::new();
    write!(text, "{}", start.format(format)).map_err(|_| problem())?;
    Ok(out.write(&text)?)
}

fn explain(cause: &RenderError) -> Error {
    match cause.reason() {
        RenderErrorReason::MissingVariable(Some(name))
        | RenderErrorReason::HelperNotFound(name) => {
            let mut known = NameFacts::default().all();
            known.remove(START);
            let known = known.keys().map(String::as_str).chain(["now", "field"]);
            Error::bad_job(format!("unknown placeholder `{name}`"))
                .fix(suggest(name, known).unwrap_or_default())
        }
        RenderErrorReason::TemplateError(cause) => {
            Error::bad_job(format!("the name is not a valid template: {}", cause.reason()))
                .fix("write each placeholder in double braces, as in {{run}}")
        }
        other => Error::bad_job(format!("the name is not a valid template: {other}"))
            .fix("correct the placeholder"),
    }
}

/// A value from data as part of a name.
pub(super) fn spell(value: Value) -> String {
    let mut bare = Vec::new();
    match value.typed() {
        Typed::Null | Typed::Undefined => "_null".to_owned(),
        Typed::String([]) => "_empty".to_owned(),
        Typed::String(text) => escape(text),
        _ if text::bare(&mut bare, value) => {
            bare.retain(|&byte| value.kind != Kind::DateTime || byte != b':');
            escape(&bare)
        }
        _ => escape(shell::display(value).as_bytes()),
    }
}

/// Percent-encodes whatever could add a folder, leave one, hide the file or upset a file system.
fn escape(text: &[u8]) -> String {
    let mut escaped = String::new();
    let encode = |escaped: &mut String, bytes: &[u8]| {
        escaped.extend(bytes.iter().map(|byte| format!("%{byte:02X}")));
    };
    for chunk in text.utf8_chunks() {
        for c in chunk.valid().chars() {
            if c.is_control() || r#"/\:*?"<>|%="#.contains(c) || (c == '.' && escaped.is_empty()) {
                encode(&mut escaped, c.encode_utf8(&mut [0; 4]).as_bytes());
            } else {
                escaped.push(c);
            }
        }
        encode(&mut escaped, chunk.invalid());
    }
    if escaped.len() > MAX_VALUE_BYTES {
        escaped.truncate(escaped.floor_char_boundary(MAX_VALUE_BYTES - 9));
        escaped += &format!("~{:08x}", crc32fast::hash(text));
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    fn facts() -> NameFacts {
        NameFacts {
            job: "orders".into(),
            collection: "a/b".into(),
            run: 7,
            start: DateTime::parse_from_rfc3339("2027-01-01T00:30:00+01:00").unwrap(),
            first: Some(Key("../../x".into())),
            ..NameFacts::default()
        }
    }

    fn template(text: &str) -> NameTemplate {
        NameTemplate::parse(text, Path::new("/jobs"), Tz::UTC).unwrap()
    }

    #[test]
    fn dates_are_in_the_schedules_zone() {
        let name = template(r#"../{{now "%Y/%m"}}/{{yesterday}}-{{run}}.csv"#).render(&facts());
        assert_eq!(name.unwrap(), Path::new("/2027/01/2026-12-31-000007.csv"));
    }

    #[test]
    fn a_value_from_data_never_adds_or_leaves_a_folder() {
        let name = template("{{collection}}/{{first}}/{{last}}").render(&facts());
        assert_eq!(name.unwrap(), Path::new("/jobs/a%2Fb/%2E.%2F..%2Fx/_null"));
    }

    #[test]
    fn the_root_ends_before_the_first_folder_that_changes() {
        let root = template(r#"out/{{job}}/{{now "%Y/%m"}}/x/{{run}}.csv"#).root(&facts());
        assert_eq!(root, Path::new("/jobs/out/orders"));
    }

    #[test]
    fn fuzz_file_name_templates() {
        let samples = [
            r#"out/{{job}}/{{now "%Y/%m"}}-{{run}}-{{first}}.csv"#,
            r#"{{field "a.b" "%Y-%m-%d"}}/{{field "c"}}-{{part}}"#,
        ];
        let record = crate::value::samples::shell("{ a: { b: ISODate('2026-01-02') }, c: '../x' }");
        crate::fuzz::run_text_target(&samples, |text| {
            let Ok(template) = NameTemplate::parse(text, Path::new("/jobs"), Tz::UTC) else {
                return false;
            };
            let mut values = Vec::new();
            template.fields().write(crate::value::Doc::new(&record.bytes), &mut values);
            let facts = NameFacts { values: String::from_utf8(values).unwrap(), ..facts() };
            assert!(template.root(&facts).is_absolute());
            template.render(&facts).is_ok()
        });
    }
}
