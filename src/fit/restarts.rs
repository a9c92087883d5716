//! Keeping the best of several starts.

use crate::Result;
use crate::run::{Run, Stream};

/// Up to this many rows, starts run side by side; past it, each start uses every thread.
const MOST_ROWS_SIDE_BY_SIDE: usize = 50_000;

/// Whether `cost` beats `other` by more than rounding, which must never pick the winner.
pub fn is_lower(cost: f64, other: f64) -> bool {
    cost < other - 1e-11 * other.abs()
}

/// The cheapest of `starts` attempts on a table of `rows`, each with a random stream of its own.
pub fn best_of<M: Send>(
    run: &Run,
    stream: Stream,
    starts: usize,
    rows: usize,
    attempt: impl Fn(Stream) -> Result<(f64, M)> + Sync,
) -> Result<(f64, M)> {
    let mut best: Option<(f64, M)> = None;
    let together = if rows <= MOST_ROWS_SIDE_BY_SIDE { 4 * run.threads() } else { 1 };
    for batch in crate::run::blocks(starts.max(1), together) {
        let done = batch.end;
        let keep_better = |found: (f64, M)| {
            if best.as_ref().is_none_or(|best| is_lower(found.0, best.0)) {
                best = Some(found);
            }
        };
        run.scan(batch, |start| attempt(stream.branch(start)), keep_better)?;
        run.report(done as f64 / (starts + 1) as f64);
    }
    Ok(best.expect("there was at least one start"))
}
