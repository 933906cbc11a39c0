//! MongoDB as a target.

mod copied_options;
mod copies;
mod exactly_once;
mod metadata;
mod operations;
mod refusals;
mod results;
mod templates;

use bson::Document;
use serde_json::Value;

use crate::harness::{MongoDatabase, Project, json_lines};

/// A job from these documents to a new database.
fn copying(documents: impl IntoIterator<Item = Document>) -> (Project, MongoDatabase) {
    let project = Project::of(documents);
    let target = MongoDatabase::for_project(&project);
    (project, target)
}

/// An empty template is left out.
fn operate<Source>(project: &Project<Source>, operation: &str, query: &str, value: &str) {
    project.set("target.operation", operation);
    for (key, template) in [("target.query", query), ("target.value", value)] {
        project.set(key, Some(template).filter(|template| !template.is_empty()));
    }
}

/// Has the job write its results to `results`, and its failures to `rejects`.
fn account(project: &Project) {
    project.set("target.results", "results/{{run}}.jsonl");
    project.set("on_error", "reject");
}

fn lines(project: &Project, folder: &str) -> Vec<Value> {
    json_lines(&project.files_under(folder))
}
