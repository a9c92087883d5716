//! The one parallel loop: tasks run in any order, and their results merge in task order.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::Run;
use super::pool::Lease;
use crate::Result;

/// Work of fewer cycles than this is done sooner than another thread can be told of it.
const CYCLES_WORTH_A_TASK: usize = 60_000;
/// Work of more cycles than this would keep Ctrl-C waiting.
const MOST_CYCLES_IN_A_TASK: usize = 100_000_000;

thread_local! {
    static IN_TASK: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread is inside a scan of several tasks.
pub(super) fn in_task() -> bool {
    IN_TASK.get()
}

/// Consecutive ranges of at most `len` that cover `0..total`.
pub fn blocks(total: usize, len: usize) -> impl ExactSizeIterator<Item = Range<usize>> + Send {
    (0..total).step_by(len).map(move |start| start..total.min(start + len))
}

impl Run {
    /// How many rows make a task, given a rough cost for each: a multiple of 64 that depends on
    /// the shape alone, so that sums merged block by block have the same bits on any thread count.
    pub fn block_len(rows: usize, cycles_per_row: usize) -> usize {
        let cycles = cycles_per_row.max(1);
        let worth_sharing = (CYCLES_WORTH_A_TASK / cycles).max(256);
        let len = (rows / 64).min(16_384).max(worth_sharing).min(MOST_CYCLES_IN_A_TASK / cycles);
        len.max(1).next_multiple_of(64)
    }

    /// Runs `work` on every task.
    pub fn each<I>(&self, tasks: I, work: impl Fn(I::Item) -> Result<()> + Sync) -> Result<()>
    where
        I: ExactSizeIterator + Send,
    {
        self.scan(tasks, work, |()| {})
    }

    /// The result of every task, in order.
    pub fn map<I, R>(&self, tasks: I, work: impl Fn(I::Item) -> Result<R> + Sync) -> Result<Vec<R>>
    where
        I: ExactSizeIterator + Send,
        R: Send,
    {
        let mut results = Vec::with_capacity(tasks.len());
        self.scan(tasks, work, |result| results.push(result))?;
        Ok(results)
    }

    /// Folds every task and hands the results to `merge` in task order.
    pub fn scan<I, R>(
        &self,
        tasks: I,
        fold: impl Fn(I::Item) -> Result<R> + Sync,
        merge: impl FnMut(R) + Send,
    ) -> Result<()>
    where
        I: ExactSizeIterator + Send,
        R: Send,
    {
        self.scan_with(tasks, || (), |(), task| fold(task), merge)
    }

    /// [`Self::scan`], with scratch memory that each thread makes once and reuses.
    ///
    /// The error returned is that of the first task, in order, to fail. A scan inside a task of
    /// another stays on its thread.
    pub fn scan_with<I, W, R>(
        &self,
        tasks: I,
        scratch: impl Fn() -> W + Sync,
        fold: impl Fn(&mut W, I::Item) -> Result<R> + Sync,
        merge: impl FnMut(R) + Send,
    ) -> Result<()>
    where
        I: ExactSizeIterator + Send,
        R: Send,
    {
        let count = tasks.len();
        let queue = Mutex::new(tasks.enumerate());
        let order = Mutex::new(InOrder { next: 0, early: BTreeMap::new(), merge, outcome: Ok(()) });
        let failed = AtomicBool::new(false);
        self.share(count, &|| {
            let mut workspace = None;
            while !failed.load(Relaxed) {
                let Some((index, task)) = lock(&queue).next() else { break };
                let workspace = workspace.get_or_insert_with(&scratch);
                let result = self.check().and_then(|()| fold(workspace, task));
                if result.is_err() {
                    failed.store(true, Relaxed);
                }
                lock(&order).accept(index, result);
            }
        });
        order.into_inner().unwrap_or_else(PoisonError::into_inner).outcome
    }

    /// Runs `worker` on this thread, and on as many others as `tasks` can keep busy.
    fn share(&self, tasks: usize, worker: &(dyn Fn() + Sync)) {
        if tasks < 2 || in_task() {
            return worker();
        }
        let flagged = || {
            let _flag = TaskFlag::raise();
            worker();
        };
        let others = self.threads() - 1;
        let Some(lease) = self.pool.get_or_init(|| (others > 0).then(|| Lease::new(others))?)
        else {
            return flagged();
        };
        let unfinished = Arc::new(());
        lease.pool().in_place_scope(|scope| {
            for _ in 0..others.min(tasks - 1) {
                let (token, flagged) = (Arc::clone(&unfinished), &flagged);
                scope.spawn(move |_| {
                    let _token = token;
                    flagged();
                });
            }
            flagged();
            // Waiting here rather than in rayon keeps Ctrl-C alive, and spares short scans the
            // cost of sleeping.
            let waiting_since = Instant::now();
            while Arc::strong_count(&unfinished) > 1 {
                if waiting_since.elapsed() < Duration::from_millis(1) {
                    std::thread::yield_now();
                } else {
                    std::thread::sleep(Duration::from_micros(100));
                    let _ = self.check(); // a cancellation is remembered, and the tasks see it
                }
            }
        });
    }
}

struct TaskFlag;

impl TaskFlag {
    fn raise() -> Self {
        IN_TASK.set(true);
        Self
    }
}

impl Drop for TaskFlag {
    fn drop(&mut self) {
        IN_TASK.set(false);
    }
}

struct InOrder<R, M> {
    next: usize,
    early: BTreeMap<usize, Result<R>>,
    merge: M,
    outcome: Result<()>,
}

impl<R, M: FnMut(R)> InOrder<R, M> {
    fn accept(&mut self, index: usize, result: Result<R>) {
        if index != self.next {
            self.early.insert(index, result);
            return;
        }
        let mut due = Some(result);
        while let Some(result) = due {
            if self.outcome.is_ok() {
                self.outcome = result.map(&mut self.merge);
            }
            self.next += 1;
            due = self.early.remove(&self.next);
        }
    }
}

/// A task that panics ends the scan with that panic, so a poisoned lock has nothing to add.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use crate::Error;
    use crate::testing::run_on;

    #[test]
    fn results_merge_in_task_order() {
        for threads in [1, 2, 7] {
            let squares = run_on(threads).map(0..500usize, |i| Ok(i * i)).unwrap();
            assert!(squares.into_iter().eq((0..500).map(|i| i * i)));
        }
    }

    #[test]
    fn the_first_failure_wins() {
        let fail_late = |row| match row {
            ..40 => Ok(()),
            _ => Err(Error::UnusableValue { row, column: 0 }),
        };
        let outcome = run_on(7).each(0..100usize, fail_late);
        assert_eq!(outcome, Err(Error::UnusableValue { row: 40, column: 0 }));
    }

    #[test]
    fn an_observer_stops_tasks_on_every_thread() {
        let run = run_on(3).observed_by(Box::new(|_, _| false));
        let endless = |_| loop {
            run.check()?;
        };
        assert_eq!(run.each(0..3, endless), Err(Error::Cancelled));
    }
}
