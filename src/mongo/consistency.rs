//! Chooses the member that a read goes to, and keeps reads from going back in time.
//!
//! Invariant: once a read has seen a cluster time, every later read sees at least that time. With a
//! read preference other than `primary`, each read would otherwise pick any member, however stale.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use mongodb::options::{ReadPreference, SelectionCriteria};

use super::Server;
use crate::error::Result;
use crate::value::{Doc, Kind, OwnedDoc, OwnedValue, Typed, Value};

/// How often the driver may pick a member at random, in search of one that has the required time.
const MEMBER_ATTEMPTS: usize = 12;

/// Shared by all the clones of a [`Server`].
#[derive(Default)]
pub struct ReadConsistency {
    /// Replaces the URI's read preference.
    criteria: Mutex<Option<SelectionCriteria>>,
    /// The latest cluster time that a read has seen, or 0.
    cluster_time: AtomicU64,
}

impl ReadConsistency {
    pub(super) fn primary_only() -> Self {
        Self { criteria: Mutex::new(Some(ReadPreference::Primary.into())), ..Self::default() }
    }

    /// After a failure, any member that the URI allows may take over.
    pub(super) fn unpin_member(&self) {
        self.lock_criteria().take_if(|it| matches!(it, SelectionCriteria::Predicate(_)));
    }

    fn lock_criteria(&self) -> MutexGuard<'_, Option<SelectionCriteria>> {
        self.criteria.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Server {
    pub(super) fn get_read_criteria(&self) -> Option<SelectionCriteria> {
        let own = self.consistency.lock_criteria().clone();
        own.or_else(|| self.client.selection_criteria().cloned())
    }

    fn may_read_secondaries(&self) -> bool {
        let primary = SelectionCriteria::from(ReadPreference::Primary);
        self.is_replicated() && self.client.selection_criteria().is_some_and(|it| *it != primary)
    }

    /// Makes later reads see `cluster_time`, from an earlier run. They all go to one member, if
    /// possible one that has that time already, so that none waits for a member that lags.
    pub fn continue_reads_after(&self, cluster_time: Option<u64>) -> Result<()> {
        let required = cluster_time.unwrap_or(0);
        self.consistency.cluster_time.fetch_max(required, Ordering::Relaxed);
        if !self.may_read_secondaries() || self.is_router() || self.is_direct {
            return Ok(());
        }
        let mut hello = OwnedDoc::clone(&self.hello);
        for _ in 0..MEMBER_ATTEMPTS {
            let member_time =
                hello.doc().find("lastWrite.majorityOpTime.ts").map_or(0, to_cluster_time);
            if let Some(member) = hello.doc().get("me").and_then(Value::as_str)
                && member_time >= required
            {
                let member = member.to_lowercase();

                let is_member =
                    move |server: &mongodb::ServerInfo| server.address().to_string() == member;
                *self.consistency.lock_criteria() =
                    Some(SelectionCriteria::Predicate(Arc::new(is_member)));
                break;
            }
            hello = self.ask("admin", OwnedDoc::of("hello", 1))??;
        }
        Ok(())
    }

    /// Records the time of a reply to a command that had [`Self::build_read_concern`].
    pub fn observe_reply(&self, reply: Doc) {
        let time = reply.get("operationTime").map_or(0, to_cluster_time);
        self.consistency.cluster_time.fetch_max(time, Ordering::Relaxed);
    }

    /// The latest cluster time that a read has seen.
    pub fn get_cluster_time(&self) -> Option<u64> {
        Some(self.consistency.cluster_time.load(Ordering::Relaxed)).filter(|&time| time > 0)
    }

    /// The URI's read concern, or else `majority`: a failover can undo any other write, and an export
    /// cannot be undone. `not_before` is a further cluster time that the member must have reached.
    pub fn build_read_concern(&self, not_before: Option<u64>) -> OwnedDoc {
        let from_uri = self.client.read_concern().and_then(|it| bson::serialize_to_vec(it).ok());
        let concern =
            from_uri.map_or_else(|| OwnedDoc::of("level", "majority"), |it| Doc::new(&it).into());
        let level = concern.doc().get("level").and_then(Value::as_str);
        let is_causal =
            self.may_read_secondaries() && !matches!(level, Some("available" | "linearizable"));
        let time = not_before.max(self.get_cluster_time().filter(|_| is_causal));
        let time =
            time.map(|time| OwnedValue { kind: Kind::Timestamp, bytes: time.to_le_bytes().into() });
        concern.with_optional("afterClusterTime", time)
    }
}

/// A BSON timestamp as one number, or 0 for any other value.
pub fn to_cluster_time(time: Value) -> u64 {
    match time.typed() {
        Typed::Timestamp { seconds, counter } => u64::from(seconds) << 32 | u64::from(counter),
        _ => 0,
    }
}
