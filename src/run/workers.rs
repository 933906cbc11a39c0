//! Reads, works and writes at once, in order and in bounded memory.

use std::sync::mpsc::{Receiver, Sender, channel, sync_channel};
use std::thread;

use crate::error::{Error, Result};
use crate::job::Job;
use crate::threads::joined;

/// Items between the reader and the writer. What is made of them takes about as much again.
const IN_FLIGHT_BYTES: usize = 8 << 20;

/// The results that a worker of [`in_ordered_parts`] may have ready before it waits.
const READY_PARTS: usize = 4;
/// For [`in_order`], whose results are bounded by the items in flight instead.
const READY_RESULTS: usize = 256;

/// What a worker sends for an item: any number of results, and then the item's size.
enum Message<T> {
    Part(T),
    End { item_bytes: usize },
}

/// Reads `items` on one thread, works on them on the job's others, each with its own `worker`, and
/// hands the results to `consume` on this one, in their order. A failure stops the job, to wake the
/// reader.
pub fn in_order<I: Send, T: Send, W: FnMut(&I) -> T>(
    job: &Job,
    items: impl Iterator<Item = Result<I>> + Send,
    size: impl Fn(&I) -> usize + Sync,
    worker: impl Fn() -> Result<W> + Sync,
    mut consume: impl FnMut(I, T) -> Result<()>,
) -> Result<()> {
    let worker = || {
        let mut work = worker()?;
        Ok(move |item: I, emit: &mut dyn FnMut((T, I)) -> Result<()>| emit((work(&item), item)))
    };
    run_workers(job, items, size, READY_RESULTS, worker, |(result, item)| consume(item, result))
}

/// As [`in_order`], for work whose results can be far larger than its items. It emits them in parts.
pub fn in_ordered_parts<
    I: Send,
    T: Send,
    W: FnMut(I, &mut dyn FnMut(T) -> Result<()>) -> Result<()>,
>(
    job: &Job,
    items: impl Iterator<Item = Result<I>> + Send,
    size: impl Fn(&I) -> usize + Sync,
    worker: impl Fn() -> Result<W> + Sync,
    consume: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    run_workers(job, items, size, READY_PARTS, worker, consume)
}

fn run_workers<I: Send, T: Send, W: FnMut(I, &mut dyn FnMut(T) -> Result<()>) -> Result<()>>(
    job: &Job,
    items: impl Iterator<Item = Result<I>> + Send,
    size: impl Fn(&I) -> usize + Sync,
    outbox_capacity: usize,
    worker: impl Fn() -> Result<W> + Sync,
    mut consume: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    let no_thread =
        |cause| Error::failed(format!("cannot start a thread: {cause}")).fix("lower `parallelism`");
    let (stop, size) = (&job.patience.stop, &size);
    thread::scope(|scope| {
        // Items are dealt round the workers, and collected in the same turns.
        let (mut inboxes, mut outboxes) = (Vec::new(), Vec::new());
        for _ in 0..job.parallelism {
            let ((inbox, inputs), (outputs, outbox)) =
                (channel::<I>(), sync_channel(outbox_capacity));
            let worker = &worker;
            let work = move || {
                let send = |message| outputs.send(Ok(message)).map_err(|_| writer_ended());
                let ended = worker().and_then(|mut work| {
                    inputs.into_iter().try_for_each(|item| {
                        let item_bytes = size(&item);
                        work(item, &mut |part| send(Message::Part(part)))?;
                        send(Message::End { item_bytes })
                    })
                });
                if let Err(error) = ended {
                    // The consumer may have ended first, with its own error.
                    let _ = outputs.send(Err(error));
                }
            };
            thread::Builder::new().spawn_scoped(scope, work).map_err(no_thread)?;
            inboxes.push(inbox);
            outboxes.push(outbox);
        }
        let (free, freed) = channel();
        let reader = move || deal(items, size, &inboxes, &freed);
        let reader = thread::Builder::new().spawn_scoped(scope, reader).map_err(no_thread)?;
        let mut turn = 0;
        while let Ok(message) = outboxes[turn % outboxes.len()].recv() {
            let consumed = stop.check().and(message).and_then(|message| match message {
                Message::Part(part) => consume(part),
                Message::End { item_bytes } => {
                    // The reader may have finished.
                    let _ = free.send(item_bytes);
                    turn += 1;
                    Ok(())
                }
            });
            consumed.inspect_err(|error| stop.request_for(error))?;
        }
        drop((free, outboxes));
        joined(reader.join())
    })
}

pub fn writer_ended() -> Error {
    Error::failed("the writer has ended")
}

fn deal<I>(
    items: impl Iterator<Item = Result<I>>,
    size: impl Fn(&I) -> usize,
    inboxes: &[Sender<I>],
    freed: &Receiver<usize>,
) -> Result<()> {
    let (mut in_flight, mut count) = (0, 0);
    for (item, inbox) in items.zip(inboxes.iter().cycle()) {
        let item = item?;
        (in_flight, count) = (in_flight + size(&item), count + 1);
        inbox.send(item).map_err(|_| writer_ended())?;
        // However large they are, the next is read while one is written.
        while in_flight > IN_FLIGHT_BYTES && count > 1 {
            (in_flight, count) = (in_flight - freed.recv().map_err(|_| writer_ended())?, count - 1);
        }
    }
    Ok(())
}
