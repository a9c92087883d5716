//! What a call needs from its surroundings: threads, cancellation, progress, randomness, memory.

mod memory;
mod pool;
mod random;
mod scan;
mod watch;

use std::num::NonZero;
use std::ops::Range;
use std::sync::OnceLock;
use std::time::Duration;

use fearless_simd::Level;

pub use memory::{release_memory, written_zeros, zeroed};
pub use random::{Random, Stream};
pub use scan::blocks;
pub use watch::Observer;

use crate::Result;

/// The context of one call. Methods reach threads, signals and randomness only through it.
pub struct Run {
    threads: OnceLock<usize>,
    memory_limit: Option<u64>,
    seed: u64,
    simd: Level,
    pool: OnceLock<Option<pool::Lease>>,
    watch: watch::Watch,
}

/// The choices behind a [`Run`]. `None` means what the machine offers.
#[derive(Debug, Clone, Copy, Default)]
pub struct Settings {
    /// How many threads work, the calling one included.
    pub threads: Option<NonZero<usize>>,
    /// The most that the call may allocate, in bytes.
    pub memory_limit: Option<u64>,
    /// The root of every random stream.
    pub seed: u64,
    /// The instruction set that kernels use.
    pub simd: Option<Level>,
}

impl Run {
    /// A run that nothing watches.
    pub fn new(settings: Settings) -> Self {
        Self {
            threads: settings.threads.map_or_else(OnceLock::new, |count| count.get().into()),
            memory_limit: settings.memory_limit,
            seed: settings.seed,
            simd: settings.simd.unwrap_or_else(Level::new),
            pool: OnceLock::new(),
            watch: watch::Watch::new(None),
        }
    }

    /// Has `observer` called on this thread, several times a second, while the run works.
    pub fn observed_by(self, observer: Observer) -> Self {
        Self { watch: watch::Watch::new(Some(observer)), ..self }
    }

    /// How many threads work. Only speed may depend on it, never a result.
    pub fn threads(&self) -> usize {
        // Asking reads the container's limits from files, which a tiny call never needs to.
        *self.threads.get_or_init(|| std::thread::available_parallelism().map_or(1, NonZero::get))
    }

    /// The instruction set to hand to `dispatch!`, inside each task.
    pub fn simd(&self) -> Level {
        self.simd
    }

    /// The root random stream.
    pub fn stream(&self) -> Stream {
        Stream::new(self.seed)
    }

    /// Fails if the caller has asked to stop. Scans check between tasks; any other loop that
    /// can take a tenth of a second calls this.
    pub fn check(&self) -> Result<()> {
        self.watch.check()
    }

    /// Does long `work` that cannot check for cancellation, such as a library's. On Ctrl-C this
    /// returns at once, and leaves the work to finish unseen on a thread of its own.
    pub fn abandonable<R: Send + 'static>(
        &self,
        work: impl FnOnce() -> R + Send + 'static,
    ) -> Result<R> {
        let worker = std::thread::Builder::new().spawn(work).map_err(|error| {
            crate::Error::OutOfMemory(format!("the system refused a thread: {error}"))
        })?;
        while !worker.is_finished() {
            self.check()?;
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        Ok(worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    }

    /// The age of the run. Only a user's time limit may let it decide anything.
    pub fn elapsed(&self) -> Duration {
        self.watch.elapsed()
    }

    /// Records the share of the work that is done. Calls from inside a task are ignored, so
    /// that the outermost loop speaks for the whole.
    pub fn report(&self, done: f64) {
        if !scan::in_task() {
            self.watch.report(done);
        }
    }

    /// Does `work`, whose progress fills `share` of the bar. Not for use inside a task.
    pub fn stage<R>(&self, share: Range<f64>, work: impl FnOnce() -> R) -> R {
        let [start, len] = self.watch.stage();
        self.watch.set_stage([start + len * share.start, len * (share.end - share.start)]);
        let result = work();
        self.watch.set_stage([start, len]);
        result
    }

    /// [`Self::report`] for a scan that is the whole of the call's work.
    pub fn report_from_task(&self, done: f64) {
        self.watch.report(done);
    }
}
