//! Cancellation and progress.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use crate::{Error, Result};

const POLL_MILLIS: u64 = 50;

/// Takes the time spent and the share done, and says whether to go on.
pub type Observer = Box<dyn Fn(Duration, f64) -> bool + Send + Sync>;

pub(super) struct Watch {
    observer: Option<Observer>,
    /// Python delivers signals to one thread only, so only the caller's thread polls.
    caller: ThreadId,
    started: Instant,
    next_poll_millis: AtomicU64,
    done_bits: AtomicU64,
    /// Where the present stage starts on the bar, and how much of the bar it has.
    stage_bits: [AtomicU64; 2],
    cancelled: AtomicBool,
}

impl Watch {
    pub fn new(observer: Option<Observer>) -> Self {
        Self {
            observer,
            caller: thread::current().id(),
            started: Instant::now(),
            next_poll_millis: POLL_MILLIS.into(),
            done_bits: 0.into(),
            stage_bits: [0.0, 1.0].map(|share: f64| share.to_bits().into()),
            cancelled: false.into(),
        }
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    pub fn report(&self, done: f64) {
        // The bits of non-negative floats order as the floats do, so the bar never falls back.
        if done > 0.0 {
            let [start, len] = self.stage();
            self.done_bits.fetch_max((start + len * done.min(1.0)).to_bits(), Relaxed);
        }
    }

    pub fn stage(&self) -> [f64; 2] {
        self.stage_bits.each_ref().map(|bits| f64::from_bits(bits.load(Relaxed)))
    }

    pub fn set_stage(&self, stage: [f64; 2]) {
        for (bits, share) in self.stage_bits.iter().zip(stage) {
            bits.store(share.to_bits(), Relaxed);
        }
    }

    pub fn check(&self) -> Result<()> {
        if let Some(observer) = &self.observer
            && thread::current().id() == self.caller
            && !self.cancelled.load(Relaxed)
        {
            let spent = self.started.elapsed();
            let millis = spent.as_millis() as u64;
            if millis >= self.next_poll_millis.load(Relaxed) {
                self.next_poll_millis.store(millis + POLL_MILLIS, Relaxed);
                let go_on = observer(spent, f64::from_bits(self.done_bits.load(Relaxed)));
                self.cancelled.store(!go_on, Relaxed);
            }
        }
        if self.cancelled.load(Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }
}
