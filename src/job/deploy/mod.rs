//! Prepares a job for a scheduler, where its variables are not set yet and its secrets must not show.

mod bundle;
mod needs;
mod passwords;
mod portable;

pub use passwords::SECRET_ENDINGS;
