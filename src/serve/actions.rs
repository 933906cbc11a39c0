//! What the dashboard's buttons do.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::{Value, json};

use super::board::Board;
use super::view;
use crate::error::{Error, ErrorKind, Result};
use crate::job::JobFile;
use crate::patience::Stop;
use crate::run::{self, Rewind, Watch};

/// Most runs are over by then.
const LOCK_WAIT: Duration = Duration::from_secs(3);

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "lowercase")]
pub enum Action {
    Run,
    Pause,
    Enable,
    /// The point is named by its run, since a new one may have been made since the page was drawn.
    Resume {
        run: u64,
    },
    Reset,
    Test {
        id: String,
        #[serde(default)]
        delete: bool,
    },
}

pub fn file_of(board: &Board, id: &str) -> Result<Arc<JobFile>> {
    match board.slots().get(id) {
        Some(slot) => slot.job.clone().map(|loaded| loaded.file),
        None => Err(Error::bad_job("there is no such job").fix("reload the page")),
    }
}

pub fn perform(board: &Board, id: &str, action: Action) -> Result<Value> {
    // The file may have been edited within the last second.
    board.rescan();
    let file = file_of(board, id)?;
    match action {
        Action::Run if !file.enabled => {
            return Err(Error::bad_job("the job is paused").fix("enable it first"));
        }
        Action::Run
            if let Some(node) = board
                .slots()
                .get(id)
                .filter(|slot| !board.has(slot))
                .and_then(|slot| slot.node.clone()) =>
        {
            return Err(Error::bad_job(format!("the job is on {node}"))
                .fix("use that node's dashboard, or `exporter run`"));
        }
        Action::Run => _ = board.update(id, |slot| slot.is_requested = true),
        Action::Pause | Action::Enable => {
            file.set_enabled(matches!(action, Action::Enable))?;
            board.rescan();
        }
        Action::Resume { run } => rewind(board, id, &file, &Rewind::EndOfRun(run))?,
        Action::Reset => {
            rewind(board, id, &file, &Rewind::Fresh { collection: None, script: None })?
        }
        Action::Test { id, delete } => {
            let trials = run::trial(&file, &file.validate(&Stop::default())?, &id, delete)?;
            return Ok(json!({ "trials": trials.iter().map(view::trial).collect::<Vec<_>>() }));
        }
    }
    Ok(json!({}))
}

fn rewind(board: &Board, id: &str, file: &JobFile, to: &Rewind) -> Result<()> {
    let began = Instant::now();
    while let Err(error) = run::rewind(file, to.clone()) {
        if error.kind != ErrorKind::Busy || began.elapsed() > LOCK_WAIT {
            return Err(error);
        }
    }
    let status = Arc::new(run::status(file)?);
    board.update(id, |slot| {
        (slot.status, slot.surveyed_at, slot.watch) = (Some(status), None, Watch::default())
    });
    Ok(())
}
