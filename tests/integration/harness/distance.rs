//! A loopback proxy that makes a server seem far away, and counts round trips.
//!
//! Invariant: bytes are delayed, never throttled. Reading goes on while earlier bytes wait.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

const READ_BYTES: usize = 1 << 20;

pub struct Proxy {
    port: u16,
    server_port: u16,
    counts: Arc<Counts>,
}

/// Since the proxy started. A connection's TCP handshake is a round trip too.
#[derive(Default)]
pub struct Counts {
    pub connections: AtomicU64,
    pub round_trips: AtomicU64,
    /// The longest chain of round trips in which each began after the one before had ended.
    pub in_sequence: AtomicU64,
}

impl Proxy {
    pub fn start(server_port: u16, round_trip: Duration) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let port = listener.local_addr()?.port();
        let proxy = Self { port, server_port, counts: Arc::default() };
        let counts = Arc::downgrade(&proxy.counts);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Some(counts) = counts.upgrade() else { return };
                thread::spawn(move || relay(&client, server_port, round_trip, &counts));
            }
        });
        Ok(proxy)
    }

    /// The server's `uri`, with the proxy in its place.
    pub fn reroute(&self, uri: &str) -> String {
        let rerouted = uri.replace(&format!(":{}/", self.server_port), &format!(":{}/", self.port));
        assert_ne!(rerouted, uri, "the URI is not this server's");
        rerouted
    }

    pub fn counts(&self) -> &Counts {
        &self.counts
    }
}

fn relay(client: &TcpStream, port: u16, round_trip: Duration, counts: &Counts) -> io::Result<()> {
    let server = &TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let begin_round_trip = || {
        counts.round_trips.fetch_add(1, SeqCst);
        counts.in_sequence.load(SeqCst) + 1
    };
    // Loopback has already shaken hands, at no cost.
    counts.connections.fetch_add(1, SeqCst);
    let place_in_chain = AtomicU64::new(begin_round_trip());
    thread::sleep(round_trip);
    let is_answered = AtomicBool::new(true);
    let answer = || {
        counts.in_sequence.fetch_max(place_in_chain.load(SeqCst), SeqCst);
        is_answered.store(true, SeqCst);
    };
    answer();
    let request = || {
        if is_answered.swap(false, SeqCst) {
            place_in_chain.store(begin_round_trip(), SeqCst);
        }
    };
    thread::scope(|scope| {
        scope.spawn(|| carry(server, client, round_trip / 2, || (), answer));
        carry(client, server, round_trip / 2, request, || ());
    });
    Ok(())
}

fn carry(
    mut from: &TcpStream,
    mut to: &TcpStream,
    delay: Duration,
    on_departure: impl Fn(),
    on_arrival: impl Fn() + Send,
) {
    let (sender, in_flight) = mpsc::channel::<(Instant, Vec<u8>)>();
    thread::scope(|scope| {
        scope.spawn(move || {
            for (due, bytes) in in_flight {
                thread::sleep(due.saturating_duration_since(Instant::now()));
                on_arrival();
                if to.write_all(&bytes).is_err() {
                    break;
                }
            }
            let _ = to.shutdown(Shutdown::Both);
        });
        let mut buffer = vec![0; READ_BYTES];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            on_departure();
            if sender.send((Instant::now() + delay, buffer[..length].to_vec())).is_err() {
                break;
            }
        }
        drop(sender);
    });
}
