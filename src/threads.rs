//! Threads for tasks that mostly wait for a server.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::error::Result;

/// What a thread returned. Its panic goes on in this one.
pub fn joined<T>(ended: std::thread::Result<T>) -> T {
    ended.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Asks two questions: `at_once` for a server so far away that a thread costs less than a wait.
pub fn both<A: Send, B>(
    at_once: bool,
    first: impl FnOnce() -> Result<A> + Send,
    second: impl FnOnce() -> Result<B>,
) -> Result<(A, B)> {
    if !at_once {
        return Ok((first()?, second()?));
    }
    std::thread::scope(|scope| {
        let (first, second) = (scope.spawn(first), second());
        Ok((joined(first.join())?, second?))
    })
}

/// Does `task(0)` to `task(count - 1)`, and returns their results in that order. Each thread takes
/// the next task when it is free, and none is begun after a failure.
pub fn share_out<T: Send>(
    count: usize,
    threads: usize,
    task: impl Fn(usize) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let next = AtomicUsize::new(0);
    let take_turns = || -> Result<Vec<(usize, T)>> {
        std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))
            .take_while(|&number| number < count)
            .map(|number| Ok((number, task(number)?)))
            .collect::<Result<_>>()
            .inspect_err(|_| next.store(count, Ordering::Relaxed))
    };
    let mut done = Vec::new();
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..threads.min(count)).map(|_| scope.spawn(take_turns)).collect();
        threads.into_iter().try_for_each(|thread| {
            let turns = joined(thread.join());
            turns.map(|turns| done.extend(turns))
        })
    })?;
    done.sort_by_key(|(number, _)| *number);
    Ok(done.into_iter().map(|(_, result)| result).collect())
}
