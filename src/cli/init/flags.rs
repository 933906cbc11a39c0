//! mongoexport's flags, and the job whose first run gives what mongoexport would.

use clap::Arg;
use clap::builder::UnknownArgumentValueParser;

use super::address::Address;
use super::draft::{Draft, Table, names};
use super::home::{Home, literal};
use crate::error::{Error, Result};
use crate::job::{Cloud, Kinds};

pub const LOCAL_SERVER: &str = "mongodb://localhost:27017";

const TYPES: [&str; 6] = ["json", "csv", "tsv", "bson", "parquet", "xlsx"];
/// mongoexport's other flags, and what to do instead.
const NOT_TAKEN: [(&[&str], &str); 8] = [
    (&["sort"], "documents come in the order of the job's `track.field`"),
    (&["skip"], "set `track.start_after` in the job to the last key to leave out"),
    (&["queryFile"], r#"write --query "$(cat FILE)""#),
    (&["fieldFile"], r#"write --fields "$(paste -s -d , FILE)""#),
    (&["pretty"], "use --jsonArray, and set `pretty = true` under the job's [target]"),
    (&["ssl", "readPreference", "authenticationMechanism"], "make it a parameter of --uri"),
    (&["sslCAFile", "sslPEMKeyFile"], "set `tls_ca` and `tls_cert` under the job's [source]"),
    (&["assertExists"], "leave it out: a collection that does not exist always fails the run"),
];

#[derive(clap::Args)]
#[command(args = not_taken())]
#[command(next_help_heading = "mongoexport's flags (with --collection, nothing is asked)")]
pub struct Flags {
    /// The server [default: mongodb://localhost:27017]
    #[arg(long, conflicts_with_all = ["host", "port"])]
    uri: Option<String>,
    /// The server, as HOST, HOST:PORT or SET/HOST,HOST
    #[arg(long)]
    host: Option<String>,
    /// The port of each host that names none
    #[arg(long)]
    port: Option<u16>,
    /// The user to sign in as
    #[arg(short, long)]
    username: Option<String>,
    /// Never saved: the job takes it from a variable
    #[arg(short, long)]
    password: Option<String>,
    /// Where the user is defined [default: with --username, --db]
    #[arg(long = "authenticationDatabase", value_name = "DB")]
    authentication_database: Option<String>,
    /// The database [default: the URI's]
    #[arg(short, long)]
    pub db: Option<String>,
    /// The collection
    #[arg(short, long)]
    pub collection: Option<String>,
    /// Which documents, in shell syntax or Extended JSON
    #[arg(long, requires = "collection")]
    query: Option<String>,
    /// Which fields, with commas between them
    #[arg(short, long, requires = "collection")]
    fields: Option<String>,
    /// The format; json is one document a line [default: by --out's extension, else json]
    #[arg(long = "type", value_name = "TYPE", requires = "collection", ignore_case = true)]
    #[arg(value_parser = TYPES)]
    format: Option<String>,
    /// The file to write, or a database's URI [default: stdout]
    #[arg(short, long, requires = "collection")]
    out: Option<String>,
    /// Documents per run
    #[arg(long, value_name = "N", requires = "collection")]
    #[arg(value_parser = clap::value_parser!(i64).range(0..))]
    limit: Option<i64>,
    /// Write one JSON array
    #[arg(long = "jsonArray", requires = "collection")]
    json_array: bool,
    /// Extended JSON: relaxed or canonical
    #[arg(long = "jsonFormat", value_name = "FORMAT", requires = "collection")]
    json_format: Option<String>,
    /// Leave out the CSV header
    #[arg(long = "noHeaderLine", requires = "collection")]
    no_header_line: bool,
}

fn not_taken() -> impl Iterator<Item = Arg> {
    NOT_TAKEN.into_iter().flat_map(|(flags, advice)| {
        flags.iter().map(move |flag| {
            let flag = Arg::new(flag).long(flag).hide(true).num_args(0..=1);
            flag.default_missing_value("").value_parser(UnknownArgumentValueParser::suggest(advice))
        })
    })
}

impl Flags {
    pub fn names_a_server(&self) -> bool {
        self.uri.is_some() || self.host.is_some() || self.port.is_some()
    }

    /// The source's address. `typed` stands in for `--uri`.
    pub fn address(&self, typed: Option<&str>) -> Result<Address> {
        let uri = typed.or(self.uri.as_deref()).map_or_else(|| self.uri_of_hosts(), str::to_owned);
        let mut address = Address::parse("source", &uri)?;
        if let Some(user) = self.username.as_ref().filter(|_| !address.has_user()) {
            address.set_user(user)?;
        }
        if let Some(password) = self.password.as_ref().filter(|_| address.password.is_none()) {
            address.set_password(Some(password));
        }
        let users_database = self.db.as_ref().filter(|_| self.username.is_some());
        if let Some(database) = self.authentication_database.as_ref().or(users_database) {
            address.set_auth_source(database);
        }
        Ok(address)
    }

    pub fn draft(&self, collection: &str, home: &Home) -> Result<Draft> {
        let mut address = self.address(None)?;
        if address.lacks_password() {
            address.set_password(None);
        }
        let in_uri = || crate::job::parse_mongo_uri(&address.uri).map(|uri| uri.default_database);
        if self.db.is_none() && matches!(in_uri(), Ok(None)) {
            return Err(
                Error::bad_job("no database is named").fix("add --db, or put it in the URI")
            );
        }
        let mut draft = Draft::new(&address, self.db.as_deref(), collection);
        if let Some(query) = &self.query {
            draft.source = draft.source.with("query", query.as_str());
        }
        if let Some(limit) = self.limit {
            let note = "Documents per run. The next run goes on from there.";
            draft.source = draft.source.note(note).with("limit", limit);
        }
        let has_columns;
        (draft.target, has_columns) = self.target(home)?;
        if let Some(fields) = self.fields.as_deref().map(names) {
            draft.source = draft.source.with("projection", projection(&fields));
            if has_columns {
                draft.target = draft.target.with("columns", fields);
            }
        }
        Ok(draft)
    }

    fn uri_of_hosts(&self) -> String {
        let host = self.host.as_deref().unwrap_or("localhost");
        let (set, hosts) = host.split_once('/').unwrap_or(("", host));
        let hosts = hosts.split(',').map(|host| match self.port {
            Some(port) if !host.contains(':') || host.ends_with(']') => format!("{host}:{port}"),
            _ => host.to_owned(),
        });
        let options = if set.is_empty() { String::new() } else { format!("/?replicaSet={set}") };
        format!("mongodb://{}{options}", hosts.collect::<Vec<_>>().join(","))
    }

    /// The target, and whether it has columns.
    fn target(&self, home: &Home) -> Result<(Table, bool)> {
        let out = self.out.as_deref().unwrap_or("-");
        if out.starts_with("sqlite:") || (out.contains("://") && Cloud::of(out).is_none()) {
            return Ok((Table::at(&home.database(out)?), !out.starts_with("mongodb")));
        }
        let named = Kinds::of(out).extension;
        let named = TYPES.into_iter().find(|format| *format == named).unwrap_or("json");
        let format = self.format.as_deref().unwrap_or(named).to_lowercase();
        let format = if format == "json" && !self.json_array { "jsonl" } else { &format };
        let table = if out == "-" { Table::stdout() } else { home.files(&literal(out)?)? };
        let mut table = table.with("format", format);
        if let Some(flavor) = &self.json_format {
            table = table.with("json", flavor.as_str());
        }
        if ["csv", "tsv"].contains(&format) {
            table = table
                .note("As mongoexport has it. `true` keeps spreadsheets from running text as formulas.")
                .with("formula_guard", false);
        }
        if self.no_header_line {
            table = table.with("header", false);
        }
        Ok((table, ["csv", "tsv", "parquet", "xlsx"].contains(&format)))
    }
}

/// For `a.b`, mongoexport reads all of `a`.
fn projection(fields: &[&str]) -> String {
    let mut entries: Vec<String> = Vec::new();
    for top in fields.iter().filter_map(|field| field.split('.').next()) {
        let entry = format!("{}: 1", serde_json::Value::from(top));
        if !entries.contains(&entry) {
            entries.push(entry);
        }
    }
    format!("{{ {} }}", entries.join(", "))
}
