//! Takes masked keys out of what the state says about a job, before a report shows it.

use super::record::{Checkpoints, RunRecord, position_of};
use crate::identity::Key;
use crate::job::JobFile;

/// The position of `checkpoints`, as reports may show it.
pub fn get_visible_position(file: &JobFile, checkpoints: &Checkpoints) -> Option<Key> {
    let field = checkpoints.values().next()?.tracked_field();
    position_of(checkpoints).map(|key| if file.hides_position(field) { Key::masked() } else { key })
}

pub fn redact_runs(file: &JobFile, runs: &mut [RunRecord]) {
    for runs in runs.chunk_by_mut(|a, b| a.field == b.field) {
        let hides_position = file.hides_position(&runs[0].field);
        for run in runs {
            for key in
                [&mut run.after, &mut run.position].into_iter().flatten().filter(|_| hides_position)
            {
                *key = Key::masked();
            }
            if let Some(error) = run.error.as_mut().filter(|_| file.has_masks() && !run.is_redacted)
            {
                "hidden, since the error may quote a value that the job now masks"
                    .clone_into(error);
            }
        }
    }
}
