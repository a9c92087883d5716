//! Private thread pools, lent to one run at a time so that no call waits behind another.

use std::process;
use std::sync::Mutex;

use rayon::{ThreadPool, ThreadPoolBuilder};

/// The pool that the last run gave back, and the process that owns its threads.
/// Only ever `try_lock`ed: a fork can leave the lock held for good.
static IDLE: Mutex<Option<(u32, ThreadPool)>> = Mutex::new(None);

pub(super) struct Lease(Option<ThreadPool>);

impl Lease {
    /// `None` if the system refuses more threads; the caller then works alone.
    pub fn new(threads: usize) -> Option<Self> {
        match IDLE.try_lock().ok().and_then(|mut idle| idle.take()) {
            // A forked child has the pool's memory but none of its threads.
            Some((owner, pool)) if owner != process::id() => std::mem::forget(pool),
            Some((_, pool)) if pool.current_num_threads() == threads => {
                return Some(Self(Some(pool)));
            }
            _ => {}
        }
        let builder = ThreadPoolBuilder::new().num_threads(threads);
        builder.thread_name(|i| format!("covey-{i}")).build().ok().map(|pool| Self(Some(pool)))
    }

    pub fn pool(&self) -> &ThreadPool {
        self.0.as_ref().expect("a lease holds its pool until it is dropped")
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Ok(mut idle) = IDLE.try_lock()
            && idle.is_none()
        {
            *idle = self.0.take().map(|pool| (process::id(), pool));
        }
    }
}
