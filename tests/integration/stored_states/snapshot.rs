//! Saves a project's files and databases as one JSON fixture, and restores them in another project.
//!
//! Paths, ports, database names and inodes differ between the two, and are stored as `${NAME}`.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use bson::{Bson, Document, doc};
use mongodb::sync::Database;
use rusqlite::Connection;
use serde_json::{Map, Value, json};

use crate::harness::buckets::Bucket;
use crate::harness::{Deployment, Engine, Project, ReplicaSet, SqlDatabase, file_name, sorted};

const STAGING_ID_HEADER: &str = "x-amz-meta-exporter";

/// A server that holds data outside the project's directory.
pub trait Service {
    fn dump(&self) -> Value;
    fn load(&self, dump: &Value);
    /// The names and current values of its placeholders.
    fn list_variables(&self, role: &str) -> Vec<(String, String)>;
}

pub struct Environment<'a, Source> {
    pub project: &'a Project<Source>,
    pub services: Vec<(&'static str, &'a dyn Service)>,
}

impl<Source> Environment<'_, Source> {
    /// Returns `None` after `record` has created a missing fixture, which leaves the project used.
    pub fn read_fixture(&self, name: &str, record: impl FnOnce()) -> Option<Value> {
        let path = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join(format!("tests/fixtures/state-format-1/snapshots/{name}.json"));
        if let Ok(text) = fs::read_to_string(&path) {
            return Some(serde_json::from_str(&text).unwrap());
        }
        assert!(std::env::var_os("TESTED_BINARY").is_some(), "{} is missing", path.display());
        record();
        let mut snapshot = self.dump();
        for (name, value) in self.list_variables() {
            replace_text(&mut snapshot, &value, &format!("${{{name}}}"));
        }
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, format!("{snapshot:#}\n")).unwrap();
        None
    }

    /// Brings the project to the state that `record` left when the release ran it.
    pub fn restore(&self, name: &str, record: impl FnOnce()) {
        if let Some(snapshot) = self.read_fixture(name, record) {
            self.load(snapshot);
        }
    }

    pub fn load(&self, mut snapshot: Value) {
        for (path, text) in snapshot["files"].as_object().unwrap() {
            self.project.write(path, text.as_str().unwrap());
        }
        for (name, value) in self.list_variables() {
            replace_text(&mut snapshot, &format!("${{{name}}}"), &value);
        }
        assert!(!snapshot.to_string().contains("${"), "an unresolved placeholder: {snapshot}");
        for (path, statements) in snapshot["sqlite"].as_object().unwrap() {
            self.project.write(path, "");
            let database = Connection::open(self.project.path(path)).unwrap();
            database.execute_batch(&join_lines(statements)).unwrap();
        }
        self.services.iter().for_each(|(role, service)| service.load(&snapshot[role]));
    }

    fn dump(&self) -> Value {
        let (mut files, mut sqlite) = (Map::new(), Map::new());
        for path in ["out", "rejects", "state"].iter().flat_map(|it| self.project.files_under(it)) {
            let (name, relative) = (file_name(&path), self.format_relative(&path));
            if name.ends_with(".db") {
                sqlite.insert(relative, dump_sqlite(&path).into());
            } else if !name.contains(".db-") && !name.contains(".lock") {
                files.insert(relative, fs::read_to_string(&path).unwrap().into());
            }
        }
        let mut snapshot = json!({"files": files, "sqlite": sqlite});
        self.services.iter().for_each(|(role, service)| snapshot[role] = service.dump());
        snapshot
    }

    fn list_variables(&self) -> Vec<(String, String)> {
        let mut variables = vec![("ROOT".to_owned(), self.project.root().display().to_string())];
        let directories = ["out", "rejects"].map(|name| self.project.path(name));
        for path in self.project.files_under("out").into_iter().chain(directories) {
            let Ok(metadata) = path.metadata() else { continue };
            let created = serde_json::to_string(&metadata.created().ok()).unwrap();
            let identity = format!(r#"{{"inode":{},"created":{created}}}"#, metadata.ino());
            variables.push((format!("IDENTITY:{}", self.format_relative(&path)), identity));
        }
        let of_services = self.services.iter().flat_map(|(role, it)| it.list_variables(role));
        variables.into_iter().chain(of_services).collect()
    }

    fn format_relative(&self, path: &Path) -> String {
        path.strip_prefix(self.project.root()).unwrap().display().to_string()
    }
}

pub fn replace_text(value: &mut Value, from: &str, to: &str) {
    match value {
        Value::String(text) => *text = text.replace(from, to),
        Value::Array(items) => items.iter_mut().for_each(|item| replace_text(item, from, to)),
        Value::Object(fields) => fields.values_mut().for_each(|item| replace_text(item, from, to)),
        _ => {}
    }
}

fn join_lines(lines: &Value) -> String {
    Vec::from_iter(lines.as_array().unwrap().iter().map(|line| line.as_str().unwrap())).join("\n")
}

fn dump_sqlite(path: &Path) -> Vec<String> {
    let database = Connection::open(path).unwrap();
    let query = |sql: &str| -> Vec<String> {
        let mut statement = database.prepare(sql).unwrap();
        statement.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    };
    let mut statements = vec!["PRAGMA foreign_keys = OFF;".to_owned()];
    for name in ["auto_vacuum", "journal_mode", "application_id", "user_version"] {
        statements.extend(query(&format!(
            "SELECT 'PRAGMA {name} = ' || {name} || ';' FROM pragma_{name}"
        )));
    }
    statements.extend(query("SELECT sql || ';' FROM sqlite_master WHERE name NOT LIKE 'sqlite_%'"));
    for table in query("SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY name") {
        let cells =
            query(&format!("SELECT 'quote(\"' || name || '\")' FROM pragma_table_info('{table}')"));
        let row = cells.join(" || ', ' || ");
        statements.extend((table == "sqlite_sequence").then(|| format!("DELETE FROM {table};")));
        statements.extend(query(&format!(
            "SELECT 'INSERT INTO {table} VALUES (' || {row} || ');' FROM {table}"
        )));
    }
    statements
}

impl Service for SqlDatabase {
    fn dump(&self) -> Value {
        self.dump_statements().lines().collect()
    }

    fn load(&self, dump: &Value) {
        self.execute(&join_lines(dump));
    }

    fn list_variables(&self, role: &str) -> Vec<(String, String)> {
        let location = || format!("127.0.0.1:{}/{}", self.port(), self.name);
        Vec::from_iter((self.engine != Engine::Sqlite).then(|| (role.to_uppercase(), location())))
    }
}

impl Service for Bucket {
    fn dump(&self) -> Value {
        let dump_object = |key: String| {
            let reply = self.get(&key);
            (key, json!({"body": reply.text(), "staging_id": reply.header(STAGING_ID_HEADER)}))
        };
        self.keys().into_iter().map(dump_object).collect()
    }

    fn load(&self, dump: &Value) {
        for (key, object) in dump.as_object().unwrap() {
            let [body, id] = ["body", "staging_id"].map(|name| object[name].as_str().unwrap());
            self.put_with_header(key, body, STAGING_ID_HEADER, id);
        }
    }

    fn list_variables(&self, _: &str) -> Vec<(String, String)> {
        let host = format!("127.0.0.1:{}", self.relay.port);
        vec![("BUCKET".to_owned(), format!("s3://{}", self.name)), ("HOST".to_owned(), host)]
    }
}

impl Service for Database {
    fn dump(&self) -> Value {
        let dump_collection = |name: String| {
            let documents = self.collection::<Document>(&name).find(doc! {}).run().unwrap();
            let to_json = |mut document: Document| {
                // A lease names the machine that holds it.
                document.remove("machine");
                if let Ok(packed) = document.get_binary_generic("head") {
                    let text = String::from_utf8(zstd::decode_all(&packed[..]).unwrap()).unwrap();
                    document.insert("head", text);
                }
                Bson::from(document).into_canonical_extjson()
            };
            (name, documents.map(Result::unwrap).map(to_json).collect::<Value>())
        };
        let names = sorted(self.list_collection_names().run().unwrap());
        names.into_iter().map(dump_collection).collect()
    }

    fn load(&self, dump: &Value) {
        for (name, documents) in dump.as_object().unwrap() {
            self.create_collection(name).run().unwrap();
            for document in documents.as_array().unwrap() {
                let mut document = document.clone();
                // A head is stored compressed, and is text here so that it can hold placeholders.
                if let Some(text) = document["head"].as_str() {
                    let bytes = zstd::encode_all(text.as_bytes(), 1).unwrap();
                    let subtype = bson::spec::BinarySubtype::Generic;
                    document["head"] = Bson::from(bson::Binary { subtype, bytes }).into();
                }
                let document = Bson::try_from(document).unwrap();
                self.collection::<Bson>(name).insert_one(document).run().unwrap();
            }
        }
    }

    fn list_variables(&self, role: &str) -> Vec<(String, String)> {
        let location = format!("{}/{}", ReplicaSet::shared().hosts(), self.name());
        vec![(role.to_uppercase(), location)]
    }
}
