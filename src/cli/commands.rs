//! The commands, and the function that carries out each.

use clap::{CommandFactory, Parser, Subcommand};

use super::args::{JobArg, ReportArgs};
use super::console::{Console, LogArgs};
use super::{check, history, init, manual, resend, rewind, run};
use super::{schedule, serve, state, status, switch, trial, verify};
use crate::error::Result;
use crate::exit::Exit;
use crate::job;

/// Incremental export jobs for MongoDB: each run exports what is new, exactly once.
#[derive(Parser)]
#[command(version, after_help = manual::exit_codes())]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub logs: LogArgs,
}

#[derive(Subcommand)]
pub enum Command {
    /// Export what is new
    Run(run::RunArgs),
    /// List the resume points, newest first
    History(history::HistoryArgs),
    /// Choose where the next run starts
    Resume(rewind::ResumeArgs),
    /// Make the next run start afresh; the resume points stay
    Reset(rewind::ResetArgs),
    /// Export an earlier run's documents again, as they are now
    Resend(resend::ResendArgs),
    /// Show how a job, or each job in a folder, is doing
    Status(status::StatusArgs),
    /// Validate the job, connect to both ends and advise on indexes
    Check(ReportArgs),
    /// List what the source has that was never exported
    Verify(ReportArgs),
    /// Show one source document and the writes that it would cause
    Test(trial::TestArgs),
    /// Write a job file, from questions or from mongoexport's flags
    Init(init::InitArgs),
    /// Run a folder's jobs on their schedules, with a dashboard and metrics
    Serve(serve::ServeArgs),
    /// Print a ready entry for another scheduler
    Schedule(schedule::ScheduleArgs),
    /// Let a job run again
    Enable(JobArg),
    /// Keep a job from running
    Disable(JobArg),
    /// Print a completion script for a shell
    Completions {
        /// The shell to write it for
        shell: clap_complete::Shell,
    },
    /// Print the job file's JSON Schema, for editors
    Schema,
    /// Print the manual page, for man(1)
    Man,
    /// Say how a commit ended, when a run reports that it cannot tell
    Settle(state::SettleArgs),
    /// Work on a job's state
    #[command(subcommand)]
    State(StateCommand),
}

#[derive(Subcommand)]
pub enum StateCommand {
    /// Copy a job's state to a folder or a MongoDB database
    Copy(state::CopyArgs),
}

impl Command {
    pub fn execute(self, console: &Console) -> Result<Exit> {
        match self {
            Self::Run(args) => return run::run(console, args),
            Self::Resend(args) => return resend::resend(console, args),
            Self::Status(args) => return status::status(console, args),
            Self::Verify(args) => return verify::verify(console, args),
            Self::History(args) => history::history(console, args)?,
            Self::Resume(args) => rewind::resume(args)?,
            Self::Reset(args) => rewind::reset(args)?,
            Self::Check(args) => check::check(console, args)?,
            Self::Test(args) => trial::test(console, args)?,
            Self::Init(args) => init::init(console, args)?,
            Self::Serve(args) => serve::serve(console, args)?,
            Self::Schedule(args) => schedule::schedule(console, args)?,
            Self::Enable(job) => switch::switch(job, true)?,
            Self::Disable(job) => switch::switch(job, false)?,
            Self::Completions { shell } => {
                console.print(manual::completions(Cli::command(), shell))
            }
            Self::Schema => console.print(job::json_schema()?),
            Self::Man => console.print(manual::page(Cli::command())?),
            Self::Settle(args) => state::settle(args)?,
            Self::State(StateCommand::Copy(args)) => state::copy(args)?,
        }
        Ok(Exit::Done)
    }
}
