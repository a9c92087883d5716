//! The nearest centre of each row.
//!
//! The answer is defined by [`squared_distance`], with ties going to the lower centre. It is
//! found on a compact [`Sketch`] of the rows, whose error is bounded, and only the rows that the
//! bound leaves in doubt are measured exactly.

pub mod manhattan;
mod screen;
mod search;
mod sieve;
mod sketch;

use fearless_simd::{Simd, dispatch};

pub use screen::Targets;
pub use search::{Found, Search};
pub use sieve::{Catch, Sieve};
pub use sketch::{Encoding, Sketch};

use crate::numeric::simd::squared_distance;
use crate::numeric::{Real, Rows};
use crate::run::{Run, zeroed};
use crate::{Result, require};

/// The nearest centre of each row. No copy of the rows is made.
pub fn labels<T: Real>(run: &Run, rows: Rows<'_, T>, centres: Rows<'_, f64>) -> Result<Vec<u32>> {
    require_matching(rows, centres)?;
    let encoding = Encoding::suited_to(centres);
    let targets = Targets::new(run, &encoding, centres);
    let len = Run::block_len(rows.len(), targets.cycles_per_row());
    // Pieces that stay in the first two caches between being encoded and being searched.
    let piece_len = (16_384 / rows.width()).next_multiple_of(64).clamp(64, 1024);
    let every_row: Vec<u32> = (0..piece_len.min(rows.len()) as u32).collect();
    let mut labels = zeroed(rows.len())?;
    run.scan_with(
        labels.chunks_mut(len).enumerate(),
        || (Search::new(&targets), vec![0.0; every_row.len() * encoding.stride()]),
        |(search, words), (index, labels)| {
            for (piece, labels) in labels.chunks_mut(piece_len).enumerate() {
                let first = index * len + piece * piece_len;
                let piece = first..first + labels.len();
                let words = &mut words[..labels.len() * encoding.stride()];
                encoding.encode_checked(run, rows, piece.clone(), words)?;
                let words = Rows::new(words, encoding.stride());
                let found = search.find(run, rows.slice(piece), words, &every_row[..labels.len()]);
                labels.copy_from_slice(found.labels);
            }
            run.report((index * len) as f64 / rows.len() as f64);
            Ok(())
        },
        |()| {},
    )?;
    Ok(labels)
}

/// The squared distance from each row to the centre that `labels` gives it.
pub fn squared_distances<T: Real>(
    run: &Run,
    rows: Rows<'_, T>,
    centres: Rows<'_, f64>,
    labels: &[u32],
) -> Result<Vec<f64>> {
    let len = Run::block_len(rows.len(), 4 + rows.width() / 4);
    let mut distances = zeroed(labels.len())?;
    run.each(distances.chunks_mut(len).zip(labels.chunks(len)).enumerate(), |(index, task)| {
        measure(run, rows.slice(index * len..rows.len()), centres, task.1, task.0);
        Ok(())
    })?;
    Ok(distances)
}

/// [`squared_distances`] for the first `labels.len()` rows, on this thread.
pub fn measure<T: Real>(
    run: &Run,
    rows: Rows<'_, T>,
    centres: Rows<'_, f64>,
    labels: &[u32],
    distances: &mut [f64],
) {
    #[inline(always)]
    fn kernel<S: Simd, T: Real>(
        simd: S,
        rows: Rows<'_, T>,
        centres: Rows<'_, f64>,
        labels: &[u32],
        distances: &mut [f64],
    ) {
        for (row, (distance, &label)) in distances.iter_mut().zip(labels).enumerate() {
            *distance = squared_distance(simd, (rows, row), (centres, label as usize));
        }
    }
    dispatch!(run.simd(), simd => kernel(simd, rows, centres, labels, distances));
}

/// The distance from every row to every centre, row by row.
pub fn distances_to_all<T: Real>(
    run: &Run,
    rows: Rows<'_, T>,
    centres: Rows<'_, f64>,
) -> Result<Vec<T>> {
    #[inline(always)]
    fn kernel<S: Simd, T: Real>(simd: S, rows: Rows<'_, T>, centres: Rows<'_, f64>, out: &mut [T]) {
        for (row, out) in out.chunks_exact_mut(centres.len()).enumerate() {
            for (centre, out) in out.iter_mut().enumerate() {
                *out = T::narrow(squared_distance(simd, (rows, row), (centres, centre)).sqrt());
            }
        }
    }
    require_matching(rows, centres)?;
    run.reserve(
        rows.len() as f64 * centres.len() as f64 * size_of::<T>() as f64,
        &format!("a matrix of distances from {} rows to {} centres", rows.len(), centres.len()),
        "use nearest for the distance to one centre, or transform the rows in batches",
    )?;
    rows.require_usable(run)?;
    let len = Run::block_len(rows.len(), centres.len() * (6 + rows.width() / 8));
    let mut distances = zeroed(rows.len() * centres.len())?;
    run.each(distances.chunks_mut(len * centres.len()).enumerate(), |(index, out)| {
        let rows = rows.slice(index * len..rows.len());
        dispatch!(run.simd(), simd => kernel(simd, rows, centres, out));
        Ok(())
    })?;
    Ok(distances)
}

/// Refuses centres that cannot be compared with the rows.
pub fn require_matching<T: Real>(rows: Rows<'_, T>, centres: Rows<'_, f64>) -> Result<()> {
    require!(
        !centres.is_empty() && centres.width() == rows.width(),
        "there are {} centres of {} columns for rows of {} columns",
        centres.len(),
        centres.width(),
        rows.width()
    );
    require!(centres.values().iter().all(|value| value.is_usable()), "a centre is not finite");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{awkward_tables, every_simd_level, naive_labels};

    #[test]
    fn labels_are_those_of_exact_distances() {
        for run in every_simd_level() {
            for (table, count) in awkward_tables() {
                let rows = Rows::of(&table);
                let centres = rows.slice(0..count);
                assert_eq!(labels(&run, rows, centres).unwrap(), naive_labels(&run, rows, centres));
            }
        }
    }
}
