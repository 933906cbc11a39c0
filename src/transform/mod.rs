//! Records to records: scripts, transforms, ids and metadata. Knows nothing of where they go.

mod ids;
mod metadata;
mod refusal;
mod routed;
mod router;
mod script;
mod step;

pub use ids::IdTransform;
pub use metadata::with_operation;
pub use routed::{Output, Routed};
pub use router::Route;
pub use step::has_path;

use crate::source::Lookup;
use refusal::Refusal;
use script::Script;
use step::Steps;
