//! `serve`: its arguments, and the link that it prints.

use std::net::{SocketAddr, ToSocketAddrs};
use std::num::NonZeroUsize;
use std::path::PathBuf;

use super::args::{URI_GOES_IN_THE_JOB, local_path};
use super::console::Console;
use super::signals::stop_on_signals;
use crate::error::{Error, Result};
use crate::serve::{self, Settings};

#[derive(clap::Args)]
pub struct ServeArgs {
    /// The folder of job files
    #[arg(value_parser = local_path(URI_GOES_IN_THE_JOB), value_name = "DIR")]
    folder: PathBuf,
    /// Where the dashboard and the metrics are served; port 0 takes a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7470", value_parser = address)]
    listen: SocketAddr,
    /// The most jobs that run at one time
    #[arg(long, value_name = "N", default_value = "8")]
    concurrency: NonZeroUsize,
    /// This node's name among those that serve the same jobs [default: the host's name]
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    node: Option<String>,
}

/// A port alone is on loopback.
fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let found = match text.trim_start_matches(':').parse::<u16>() {
        Ok(port) => ("127.0.0.1", port).to_socket_addrs(),
        Err(_) => text.to_socket_addrs(),
    };
    found.ok().and_then(|mut all| all.next()).ok_or("write a host and a port, as in 127.0.0.1:7470")
}

pub fn serve(console: &Console, args: ServeArgs) -> Result<()> {
    let stop = stop_on_signals()?;
    let token = std::env::var("EXPORTER_TOKEN").ok().filter(|token| !token.is_empty());
    if token.as_ref().is_some_and(|token| !token.bytes().all(|byte| byte.is_ascii_graphic())) {
        return Err(Error::bad_job("EXPORTER_TOKEN has a character that HTTP cannot send")
            .fix("use ASCII letters, digits and punctuation"));
    }
    let settings = Settings {
        folder: args.folder,
        listen: args.listen,
        has_peers: args.node.is_some(),
        node: args.node.map_or_else(host_name, Ok)?,
        concurrency: args.concurrency.get(),
        token,
    };
    serve::serve(settings, &stop, |link| console.print(format_args!("dashboard: {link}")))
}

fn host_name() -> Result<String> {
    whoami::hostname().map_err(|cause| {
        Error::failed(format!("cannot tell the host's name: {cause}")).fix("give one with --node")
    })
}
