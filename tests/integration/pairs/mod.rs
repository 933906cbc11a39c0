//! Features in pairs and triples. Each combination works exactly once, or is refused with the reason.

mod changes;
mod child_tables;
mod collections;
mod masks;
mod parts;
mod shards;

use bson::Document;

use crate::harness::Project;

/// Exports every collection, each of which starts with one document.
fn of_collections<const N: usize>(collections: [(&str, Document); N]) -> Project {
    let project = Project::new().with("source.collections", ["*"]);
    project.unset("source.collection");
    for (name, document) in collections {
        project.orders.database.collection(name).insert_one(document).run().unwrap();
    }
    project
}
