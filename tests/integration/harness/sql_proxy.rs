//! A loopback relay in front of a SQL server, which can lose a commit or play dead.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use super::wait_until;

pub struct SqlProxy {
    pub port: u16,
    shared: Arc<Shared>,
}

/// What becomes of the statement that springs a trap. Its client sees the connection close.
#[derive(Clone, Copy, PartialEq)]
pub enum Loss {
    /// The server carries it out.
    Reply,
    /// The server never hears of it, nor that the client has gone.
    Request,
    /// As `Request`, but the client is left waiting.
    Stall,
    /// The server carries it out, and the client gets the first half of the reply.
    HalfReply,
}

#[derive(Default)]
struct Shared {
    is_down: AtomicBool,
    /// The texts that must still pass, in order. The last springs the trap.
    trap: Mutex<Option<(Vec<&'static str>, Loss)>>,
}

impl SqlProxy {
    /// Tells the commit of rows from that of a change to a table.
    pub const COMMIT_OF_ROWS: &[&str] = &["SET commit_id", "COMMIT"];

    pub fn to(server_port: u16) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let proxy = Self { port: listener.local_addr().unwrap().port(), shared: Arc::default() };
        let shared = Arc::downgrade(&proxy.shared);
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Some(shared) = shared.upgrade() else { return };
                if !shared.is_down.load(SeqCst) {
                    let server = TcpStream::connect((Ipv4Addr::LOCALHOST, server_port)).unwrap();
                    std::thread::spawn(move || relay(&client, &server, &shared));
                }
            }
        });
        proxy
    }

    pub fn set_down(&self, is_down: bool) {
        self.shared.is_down.store(is_down, SeqCst);
    }

    pub fn lose(&self, loss: Loss, after: &[&'static str]) {
        *self.shared.trap.lock().unwrap() = Some((after.to_vec(), loss));
    }

    #[track_caller]
    pub fn wait_for_the_loss(&self) {
        wait_until("the statement is lost", || self.shared.trap.lock().unwrap().is_none());
    }
}

impl Shared {
    fn springs(&self, request: &[u8]) -> Option<Loss> {
        let mut trap = self.trap.lock().unwrap();
        let (texts, _) = trap.as_mut()?;
        memchr::memmem::find(request, texts[0].as_bytes())?;
        texts.remove(0);
        trap.take_if(|(texts, _)| texts.is_empty()).map(|(_, loss)| loss)
    }
}

fn relay(client: &TcpStream, server: &TcpStream, shared: &Shared) {
    let (loses_reply, halves_reply) = (AtomicBool::new(false), AtomicBool::new(false));
    let _ = (client.set_nodelay(true), server.set_nodelay(true));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            copy_while(server, client, |reply| {
                let is_halved = halves_reply.load(SeqCst);
                if is_halved {
                    let _ = (&mut &*client).write_all(&reply[..reply.len() / 2]);
                }
                !is_halved && !loses_reply.load(SeqCst)
            });
            let _ = client.shutdown(Shutdown::Both);
        });
        let mut loss = None;
        copy_while(client, server, |request| {
            loss = shared.springs(request);
            loses_reply.fetch_or(loss == Some(Loss::Reply), SeqCst);
            halves_reply.fetch_or(loss == Some(Loss::HalfReply), SeqCst);
            matches!(loss, None | Some(Loss::Reply | Loss::HalfReply))
        });
        match loss {
            Some(Loss::Stall) => {}
            Some(Loss::Request) => drop(client.shutdown(Shutdown::Both)),
            _ => drop(server.shutdown(Shutdown::Both)),
        }
    });
}

fn copy_while(mut from: &TcpStream, mut to: &TcpStream, mut passes: impl FnMut(&[u8]) -> bool) {
    let mut buffer = vec![0; 1 << 16];
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        if !passes(&buffer[..length]) || to.write_all(&buffer[..length]).is_err() {
            return;
        }
    }
}
