//! `man`, and the manual's page of commands, against the help.

use std::collections::BTreeSet;
use std::path::Path;

use regex::Regex;

use crate::harness::{Invocation, tools};

const CHECKOUT: &str = env!("CARGO_MANIFEST_DIR");

fn output_of(args: &str) -> String {
    Invocation::new(Path::new(CHECKOUT), args).finish().ok().stdout
}

fn matches(pattern: &str, text: &str) -> BTreeSet<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()).collect()
}

fn commands() -> BTreeSet<String> {
    let mut commands = matches(r"(?m)^  ([a-z]+) ", &output_of("--help"));
    assert!(commands.remove("help") && commands.remove("state"), "{commands:?}");
    commands.insert("state copy".into());
    commands
}

fn manual_page(name: &str) -> String {
    std::fs::read_to_string(Path::new(CHECKOUT).join("docs").join(name)).unwrap()
}

#[test]
fn groff_sets_the_man_page_with_every_command_flag_exit_code_and_variable() {
    let groff = Invocation::of(tools::program("groff", "groff"), Path::new(CHECKOUT));
    let groff = groff.args(["-k", "-man", "-ww", "-Tutf8", "-P-cbou", "-rLL=500n"]);
    let page = groff.stdin(output_of("man")).finish().ok();
    assert_eq!(page.stderr, "");
    for command in commands() {
        let mut sections = page.stdout.split("\n   exporter ");
        let section = sections.find(|section| section.starts_with(&command)).expect(&command);
        for flag in matches(r"(?m)^ +(?:-\w, )?(--[\w-]+)", &output_of(&format!("{command} -h"))) {
            let is_global = ["--quiet", "--verbose", "--log-format", "--help"].contains(&&*flag);
            assert_eq!(section.contains(&flag), !is_global, "{flag} in {section}");
        }
    }
    let codes = matches(r"(?m)^\| (\d+) \|", &manual_page("commands.md"));
    assert_eq!(matches(r"(?m)^ +(\d+) ", &page.stdout), codes);
    let pages = ["commands.md", "job-file.md", "operations.md", "transforms.md"].map(manual_page);
    let variables = |text: &str| matches(r"(EXPORTER_\w+)", text);
    assert_eq!(variables(&page.stdout), variables(&pages.concat()));
}

#[test]
fn the_manual_lists_every_command() {
    let page = manual_page("commands.md");
    for command in commands() {
        assert!(page.contains(&format!("`{command}")), "{command} is not in commands.md");
    }
}
