//! The questions of `init`, in order. An answer that makes the job invalid is asked for again.

use std::path::PathBuf;
use std::time::Duration;

use super::address::Address;
use super::draft::{Draft, Table, names};
use super::flags::{Flags, LOCAL_SERVER};
use super::home::Home;
use super::prompt::{self, choose, until_valid};
use super::tracking;
use crate::cli::args::refuse_uri;
use crate::error::Result;
use crate::mongo::{Database, Server};
use crate::patience::{Patience, Stop};

const FIELDS_SHOWN: usize = 30;

pub fn interview(flags: &Flags, home: Option<Home>) -> Result<(Draft, Home)> {
    let (address, server) = match flags.names_a_server() {
        true => connect(flags.address(None)?)?,
        false => until_valid(|| {
            connect(flags.address(Some(&prompt::uri("MongoDB URI", Some(LOCAL_SERVER))?))?)
        })?,
    };
    let database = Database { name: database(flags, &address, &server)?, server };
    let collection = pick("Collection", database.collection_names()?)?;
    let sample = database.sample(&collection)?;
    let home = home.map_or_else(|| free_home(&collection), Ok)?;

    let mut draft = Draft::new(&address, Some(&database.name), &collection);
    draft.track = choose("Track by", tracking::ways(&database, &collection, &sample)?)?;
    draft = amend(&draft, &home, |draft| {
        let query = prompt::text("Query (Enter for every document)", None)?;
        if !query.is_empty() {
            draft.source = draft.source.clone().with("query", query);
        }
        Ok(())
    })?;
    draft = amend(&draft, &home, |draft| target(&home).map(|table| draft.target = table))?;
    let fields = tracking::field_names(&sample);
    loop {
        let amended = amend(&draft, &home, |draft| {
            transform(&fields).map(|table| draft.transforms.extend(table))
        })?;
        if amended.transforms.len() == draft.transforms.len() {
            break;
        }
        draft = amended;
    }
    draft.top = error_policy()?;
    Ok((draft, home))
}

fn amend(draft: &Draft, home: &Home, ask: impl Fn(&mut Draft) -> Result<()>) -> Result<Draft> {
    until_valid(|| {
        let mut amended = draft.clone();
        ask(&mut amended)?;
        amended.validate(home).map(|()| amended)
    })
}

fn connect(mut address: Address) -> Result<(Address, Server)> {
    if address.lacks_password() {
        address.set_password(Some(&prompt::password("Password")?));
    }
    let patience = Patience {
        timeout: Duration::from_secs(30),
        retry_for: Duration::ZERO,
        stop: Stop::default(),
    };
    let server = Server::connect(&address.connection()?, &patience)?;
    tracing::info!("connected to {}", server.address);
    Ok((address, server))
}

fn database(flags: &Flags, address: &Address, server: &Server) -> Result<String> {
    if let Some(name) = &flags.db {
        return Ok(name.clone());
    }
    let in_uri = crate::job::parse_mongo_uri(&address.connection()?.uri)?.default_database;
    let mut names = server.database_names()?;
    names.sort_by_key(|name| Some(name) != in_uri.as_ref());
    pick("Database", names)
}

/// One of `names`, or whatever the user types if there are none to offer.
fn pick(question: &str, names: Vec<String>) -> Result<String> {
    if names.is_empty() {
        return prompt::required(&format!("{question} (this user can list none)"));
    }
    choose(question, names.into_iter().map(|name| (name.clone(), name)).collect())
}

fn free_home(collection: &str) -> Result<Home> {
    until_valid(|| {
        let path = PathBuf::from(prompt::text("Job file", Some(&Home::usual_name(collection)))?);
        refuse_uri(&path, "name a new file")?;
        Home::at(path)
    })
}

fn target(home: &Home) -> Result<Table> {
    type Questions = fn(&Home) -> Result<Table>;
    let kinds: Vec<(&str, Questions)> = vec![
        ("Files, here or in a bucket", files),
        ("A database: SQLite, PostgreSQL, MySQL or MongoDB", target_database),
        ("Standard output", |_| Ok(Table::stdout().with("format", format()?))),
    ];
    choose("Target", kinds)?(home)
}

fn files(home: &Home) -> Result<Table> {
    let format = format()?;
    let usual = ["out/{{job}}-{{date}}-{{run}}.", format].concat();
    let path = prompt::text("Path, or s3://, az:// or gs:// and a bucket", Some(&usual))?;
    let table = home.files(&path)?;
    let is_implied = path.ends_with(&format!(".{format}"));
    Ok(if is_implied { table } else { table.with("format", format) })
}

fn format() -> Result<&'static str> {
    let formats = vec![
        ("JSON Lines", "jsonl"),
        ("CSV", "csv"),
        ("Parquet", "parquet"),
        ("A JSON array", "json"),
        ("BSON, for mongorestore", "bson"),
        ("Excel", "xlsx"),
    ];
    choose("Format", formats)
}

fn target_database(home: &Home) -> Result<Table> {
    let question = "URI, with its database (postgres://, mysql://, mongodb://)";
    let mut address = home.database(&prompt::uri(question, Some("sqlite:export.db"))?)?;
    if address.has_user() && address.secrets.is_empty() {
        let password = prompt::password("Password (Enter for none)")?;
        if !password.is_empty() {
            address.set_password(Some(&password));
        }
    }
    Ok(Table::at(&address).note("The table or collection gets the source collection's name."))
}

fn transform(fields: &[&str]) -> Result<Option<Table>> {
    let actions = vec![
        ("No more", None),
        ("Leave out fields", Some("ignore")),
        ("Keep only some fields", Some("include")),
        ("Rename a field", Some("rename")),
        ("Mask a field", Some("mask")),
    ];
    let Some(action) = choose("Transforms", actions)? else { return Ok(None) };
    let shown = fields[..fields.len().min(FIELDS_SHOWN)].join(", ");
    tracing::info!("some of the fields: {}", prompt::printable(&shown));
    let value = match action {
        "rename" | "mask" => {
            let field = prompt::required("Field")?;
            let to = if action == "mask" { mask()?.into() } else { prompt::required("New name")? };
            toml::Value::Table([(field, to.into())].into_iter().collect())
        }
        _ => names(&prompt::required("Fields, with commas between them")?).into(),
    };
    Ok(Some(Table::default().with(action, value)))
}

fn mask() -> Result<&'static str> {
    let masks = vec![
        ("Null", "redact"),
        ("A digest (needs EXPORTER_MASK_KEY)", "hash"),
        ("A made-up address (needs EXPORTER_MASK_KEY)", "email"),
    ];
    choose("Replace it with", masks)
}

fn error_policy() -> Result<Table> {
    let policies =
        vec![("Stop the run", "stop"), ("Set it aside in rejects/, and go on", "reject")];
    let policy = choose("When a record cannot be written", policies)?;
    Ok(Table::default()
        .note(r#"When a record cannot be written: "stop", or "reject" to set it aside and go on."#)
        .with("on_error", policy))
}
