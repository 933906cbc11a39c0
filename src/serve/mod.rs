//! Runs a folder's jobs on their schedules, with a dashboard and metrics.
//!
//! The supervisor decides what runs when, the surveyor looks at states and backlogs, and the web
//! server shows the board that both of them keep.

mod access;
mod actions;
mod board;
mod failover;
mod metrics;
mod supervisor;
mod surveyor;
mod timing;
mod view;
mod web;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::patience::Stop;
use board::Board;

pub struct Settings {
    pub folder: PathBuf,
    pub listen: SocketAddr,
    pub node: String,
    /// Whether the user has named the node, as one of several.
    pub has_peers: bool,
    /// The most runs at one time.
    pub concurrency: usize,
    /// Set by the user, so never shown. Otherwise one is made up.
    pub token: Option<String>,
}

/// Returns once `stop` is requested and the runs have ended. `announce` gets the dashboard's link.
pub fn serve(settings: Settings, stop: &Stop, announce: impl FnOnce(&str)) -> Result<()> {
    if !settings.folder.is_dir() {
        return Err(Error::bad_job("this is not a folder")
            .at(settings.folder.display())
            .fix("name the folder that holds the job files"));
    }
    let board =
        Arc::new(Board::new(settings.folder.clone(), settings.node.clone(), settings.has_peers));
    board.rescan();
    announce(&web::start(board.clone(), &settings)?);
    // It only looks, so it need not be waited for.
    let (surveyed, stop_surveying) = (board.clone(), stop.clone());
    std::thread::spawn(move || surveyor::run(&surveyed, &stop_surveying));
    supervisor::run(&board, settings.concurrency, stop);
    Ok(())
}
