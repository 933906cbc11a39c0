//! The man page, the help's exit codes and the completions, made from what the program defines.

use std::io;

use clap::Command;
use clap_complete::Shell;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

use crate::error::{Error, Result};
use crate::exit::Exit;

const DESCRIPTION: &str = "\
A job is a TOML file with a [source] and a [target]. Each run exports the source's documents that \
earlier runs have not, to files, a bucket, SQL or MongoDB, and remembers where it stopped.

`exporter init` writes a first job, and `exporter schema` describes every key. Relative paths in a \
job start at its file's folder.

Data and --json go to stdout. Summaries, logs and progress go to stderr.";

const ENVIRONMENT: [(&str, &str); 7] = [
    ("EXPORTER_JOB", "The job file, when a command names none."),
    ("EXPORTER_CONNECTIONS", "A file to read in place of connections.toml."),
    ("EXPORTER_MASK_KEY", "The secret for the masks `hash` and `email`."),
    (
        "EXPORTER_TOKEN",
        "The token of the dashboard and the metrics. `serve` makes one up without it.",
    ),
    ("AWS_*, AZURE_*, GOOGLE_*", "Each cloud's usual credentials, for buckets."),
    ("TMPDIR", "Where a job with shared state keeps its temporary files."),
    ("${NAME}", "Any variable that a job names in a URI, a password, `state` or a path."),
];

const FILES: [(&str, &str); 5] = [
    ("*.toml, jobs/*.toml", "Where a command that names no job looks for one."),
    ("connections.toml", "Named connections, beside the job."),
    (
        "state/NAME.db",
        "The job's memory, beside the job unless `state` says otherwise. Back it up.",
    ),
    ("state/NAME.lock", "Locked while the job runs. It need never be removed."),
    ("rejects/NAME-RUN.jsonl", r#"The documents that a run set aside, with on_error = "reject"."#),
];

pub fn exit_codes() -> String {
    let lines = Exit::MEANINGS.map(|(exit, meaning)| format!("\n  {:<4}{meaning}", exit.code()));
    format!("Exit codes:{}", lines.concat())
}

pub fn completions(mut cli: Command, shell: Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut cli, env!("CARGO_PKG_NAME"), &mut script);
    String::from_utf8_lossy(&script).into_owned()
}

/// One page for all the commands, in roff.
pub fn page(cli: Command) -> Result<String> {
    let mut page = Vec::new();
    write_page(cli, &mut page)
        .map_err(|cause| Error::failed(format!("cannot make the manual page: {cause}")))?;
    Ok(String::from_utf8_lossy(&page).trim_end().to_owned())
}

fn write_page(cli: Command, page: &mut Vec<u8>) -> io::Result<()> {
    // An empty date would let the title's other arguments slip out of their places.
    let man = Man::new(cli.clone().long_about(DESCRIPTION)).date(r#""""#);
    man.render_title(page)?;
    man.render_name_section(page)?;
    man.render_synopsis_section(page)?;
    man.render_description_section(page)?;
    man.render_options_section(page)?;
    Roff::new().control("SH", ["COMMANDS"]).to_writer(page)?;
    write_commands(cli.get_name(), &cli, page)?;
    let exits = Exit::MEANINGS.map(|(exit, meaning)| (exit.code(), meaning));
    write_list("EXIT STATUS", &exits, page)?;
    write_list("ENVIRONMENT", &ENVIRONMENT, page)?;
    write_list("FILES", &FILES, page)
}

fn write_commands(words: &str, parent: &Command, page: &mut Vec<u8>) -> io::Result<()> {
    for command in parent.get_subcommands() {
        let words = format!("{words} {}", command.get_name());
        if command.has_subcommands() {
            write_commands(&words, command, page)?;
            continue;
        }
        let mut command = command.clone().bin_name(&words).disable_help_flag(true);
        let usage = command.render_usage().to_string().replace("Usage: ", "");
        let about = command.get_about().unwrap_or_default().to_string();
        Roff::new().control("SS", [usage.as_str()]).text([roman(about)]).to_writer(page)?;
        let mut options = Vec::new();
        Man::new(command).render_options_section(&mut options)?;
        // Here the options are part of a subsection, so they lose their own headings.
        let lines = options.split_inclusive(|&byte| byte == b'\n');
        page.extend(lines.filter(|line| !line.starts_with(b".SH")).flatten());
    }
    Ok(())
}

fn write_list(title: &str, items: &[(impl ToString, &str)], page: &mut Vec<u8>) -> io::Result<()> {
    let mut roff = Roff::new();
    roff.control("SH", [title]);
    for (term, meaning) in items {
        roff.control("TP", []).text([bold(term.to_string())]).text([roman(*meaning)]);
    }
    roff.to_writer(page)
}
