//! One test's own database of states.

use std::sync::atomic::{AtomicU32, Ordering};

use bson::{DateTime, Document, doc};
use mongodb::sync::{Collection, Database};

use super::{Deployment, Project, ReplicaSet};

pub struct SharedState {
    pub uri: String,
    pub database: Database,
}

impl SharedState {
    pub fn on(deployment: &impl Deployment) -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(1);
        let name = format!("states{}", NEXT.fetch_add(1, Ordering::Relaxed));
        Self {
            uri: format!("mongodb://{}/{name}", deployment.hosts()),
            database: deployment.client().database(&name),
        }
    }

    /// A new one on the shared replica set, in which the project keeps its state.
    pub fn for_project<Source>(project: &Project<Source>) -> Self {
        let state = Self::on(ReplicaSet::shared());
        project.set("name", "nightly");
        project.set("state", state.uri.as_str());
        state
    }

    pub fn collection(&self, kind: &str) -> Collection<Document> {
        self.database.collection(&format!("_exporter_{kind}"))
    }

    /// Saves a test the wait.
    pub fn expire_leases(&self) {
        self.collection("heads")
            .update_many(doc! {}, doc! {"$set": {"until": DateTime::from_millis(0)}})
            .run()
            .unwrap();
    }
}
