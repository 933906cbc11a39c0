//! `init`, `schedule`, `schema`, `completions` and `man`.

#[cfg(feature = "full-tests")]
mod api_server;
mod completions;
mod flags;
mod kubernetes;
mod manual;
mod schedule;
mod schema;
mod terminal;
mod wizard;

#[cfg(feature = "full-tests")]
pub use {api_server::ApiServer, terminal::Terminal};
