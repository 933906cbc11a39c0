//! Arguments in; text and exit codes out.
//!
//! `commands` lists the commands. Each has a file with its own arguments and what it prints.

mod args;
mod check;
mod commands;
mod console;
mod history;
mod init;
mod layout;
mod manual;
mod report;
mod resend;
mod rewind;
mod run;
mod schedule;
mod serve;
mod signals;
mod state;
mod status;
mod switch;
mod trial;
mod verify;

use std::process::ExitCode;

use clap::Parser;
use clap::error::{ContextKind, ContextValue};

use commands::Cli;
use console::Console;

/// The `exporter` command.
pub fn main() -> ExitCode {
    let cli = Cli::try_parse().unwrap_or_else(|error| without_uris(error).exit());
    let console = Console::start(&cli.logs);
    let exit = cli.command.execute(&console).unwrap_or_else(|error| {
        console.report(&error);
        error.exit()
    });
    ExitCode::from(exit.code())
}

/// A misplaced argument is quoted in the message, and a URI may hold a password.
fn without_uris(mut error: clap::Error) -> clap::Error {
    let quoted =
        [ContextKind::InvalidArg, ContextKind::InvalidValue, ContextKind::InvalidSubcommand];
    for kind in quoted {
        if let Some(ContextValue::String(text)) = error.get(kind)
            && let Some((scheme, _)) = text.split_once("://")
        {
            error.insert(kind, ContextValue::String(format!("{scheme}://…")));
            error.remove(ContextKind::Suggested);
        }
    }
    error
}
