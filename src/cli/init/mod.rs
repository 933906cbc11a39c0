//! `init`: writes a job file, from questions or from mongoexport's flags.
//!
//! Invariant: what is saved is a valid job, holds no password, and replaces no file.

mod address;
mod draft;
mod flags;
mod home;
mod prompt;
mod tracking;
mod wizard;

use std::io::IsTerminal;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use clap::builder::TypedValueParser;

use super::args::local_path;
use super::console::Console;
use crate::error::{Error, IoContext, Result};
use draft::Draft;
use flags::Flags;
use home::Home;

#[derive(clap::Args)]
pub struct InitArgs {
    /// The job file to write [default: <collection>.toml]
    #[arg(value_name = "JOB")]
    #[arg(value_parser = local_path("put --uri before it").try_map(not_a_query))]
    path: Option<PathBuf>,
    #[command(flatten)]
    flags: Box<Flags>,
}

/// mongoexport's `-q QUERY` leaves its query where the job's path is expected.
fn not_a_query(path: PathBuf) -> Result<PathBuf> {
    match path.to_string_lossy().trim_start().starts_with('{') {
        true => Err(Error::bad_job("a query stands where a path belongs")
            .fix("write --query; -q is --quiet here")),
        false => Ok(path),
    }
}

pub fn init(console: &Console, args: InitArgs) -> Result<()> {
    let chosen = args.path.map(Home::at).transpose()?;
    if let Some(collection) = &args.flags.collection {
        let home = chosen.map_or_else(|| Home::named_after(collection), Ok)?;
        return save(&args.flags.draft(collection, &home)?, &home);
    }
    if !std::io::stdin().is_terminal() || !std::io::stderr().is_terminal() {
        return Err(Error::bad_job("there is no terminal to ask questions on, and no --collection")
            .fix("give mongoexport's flags, as in `exporter init --uri URI --db shop --collection orders`"));
    }
    prompt::restore_cursor_on_interrupt()?;
    let (draft, home) = wizard::interview(&args.flags, chosen)?;
    console.print_to_stderr(format_args!("\n{}", draft.text()));
    if !prompt::confirm(&format!("Save it as {}?", home.path.display()))? {
        tracing::info!("nothing was written");
        return Ok(());
    }
    save(&draft, &home)?;
    if prompt::confirm("Run it now?")? { run(&draft, &home.path) } else { Ok(()) }
}

fn save(draft: &Draft, home: &Home) -> Result<()> {
    draft.validate(home)?;
    home.create(&draft.text())?;
    tracing::info!("wrote {}, ready for `exporter run`", home.path.display());
    for secret in draft.secrets() {
        tracing::warn!("the job holds no password: set {} to {}", secret.variable, secret.meaning);
    }
    Ok(())
}

/// Becomes `exporter run`, since only a new program can safely be given the passwords' variables.
fn run(draft: &Draft, job: &Path) -> Result<()> {
    let program = std::env::current_exe().doing("find this program", Path::new("exporter"))?;
    let known =
        draft.secrets().filter_map(|secret| Some((&secret.variable, secret.value.as_ref()?)));
    let cause = Command::new(&program).args(["run", "--"]).arg(job).envs(known).exec();
    Err(Error::io("start the run", &program, &cause))
}
