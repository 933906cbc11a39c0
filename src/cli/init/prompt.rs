//! One question on the terminal.

use dialoguer::console::Term;
use dialoguer::{Confirm, Input, Password, Select};

use crate::error::{Error, ErrorKind, Result};
use crate::exit::Exit;
use crate::patience::runtime;

const ROWS: usize = 12;

/// With no `default`, an empty answer is allowed.
pub fn text(question: &str, default: Option<&str>) -> Result<String> {
    answer(input(question, default).interact_text()).map(|text| text.trim().to_owned())
}

pub fn required(question: &str) -> Result<String> {
    answer(input(question, None).allow_empty(false).interact_text()).map(|text| text.trim().into())
}

/// The answer is taken off the screen, since it may hold a password.
pub fn uri(question: &str, default: Option<&str>) -> Result<String> {
    answer(input(question, default).report(false).interact_text()).map(|uri| uri.trim().to_owned())
}

pub fn password(question: &str) -> Result<String> {
    answer(
        Password::new().with_prompt(question).allow_empty_password(true).with_mask('*').interact(),
    )
}

/// Enter means yes.
pub fn confirm(question: &str) -> Result<bool> {
    answer(Confirm::new().with_prompt(question).default(true).wait_for_newline(true).interact())
}

/// The first choice is the suggested one.
pub fn choose<T>(question: &str, choices: Vec<(impl AsRef<str>, T)>) -> Result<T> {
    let labels = choices.iter().map(|(label, _)| printable(label.as_ref()));
    let menu = Select::new().with_prompt(question).items(labels).default(0).max_length(ROWS);
    let chosen = answer(menu.interact())?;
    choices.into_iter().nth(chosen).map(|(_, choice)| choice).ok_or_else(cancelled)
}

/// Asks again for as long as the answers lead to an error.
pub fn until_valid<T>(mut ask: impl FnMut() -> Result<T>) -> Result<T> {
    loop {
        match ask() {
            Err(error) if error.kind != ErrorKind::Stopped => tracing::error!("{error}"),
            outcome => return outcome,
        }
    }
}

/// A name from a server could otherwise steer the terminal.
pub fn printable(name: &str) -> String {
    name.replace(char::is_control, "?")
}

/// A menu hides the cursor, and Ctrl-C would leave it hidden.
pub fn restore_cursor_on_interrupt() -> Result<()> {
    runtime()?.spawn(async {
        if tokio::signal::ctrl_c().await.is_ok() {
            let _ = Term::stderr().show_cursor();
            std::process::exit(Exit::Failed.code().into());
        }
    });
    Ok(())
}

fn input(question: &str, default: Option<&str>) -> Input<'static, String> {
    let input = Input::new().with_prompt(question);
    match default {
        Some(default) => input.default(default.to_owned()),
        None => input.allow_empty(true),
    }
}

fn answer<T>(answer: dialoguer::Result<T>) -> Result<T> {
    answer.map_err(|_| {
        let _ = Term::stderr().show_cursor();
        cancelled()
    })
}

fn cancelled() -> Error {
    Error::new(ErrorKind::Stopped, "the questions were cancelled")
}
