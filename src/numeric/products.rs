//! Products of matrices that are made a piece at a time, such as a table less its means.
//!
//! Pieces are multiplied in the type `E` and their products are summed in `f64`, so the rounding
//! error of `f32` does not grow with the table.

use std::mem;
use std::ops::Range;
use std::sync::{Mutex, mpsc};

use fearless_simd::{dispatch, prelude::*};
use ndarray::{Array2, ArrayView2};

use super::multiply::{Padded, Product, padded};
use super::simd::{load_wide, prefetch_one};
use super::{Real, Rows, Weights};
use crate::run::{Run, blocks, written_zeros, zeroed};
use crate::{Result, require};

/// The most columns in a piece of a product with a thin matrix.
const PIECE_COLUMNS: usize = 256;

/// A matrix that is never held whole.
pub trait Pieces<E>: Sync {
    /// Its rows and columns.
    fn shape(&self) -> (usize, usize);

    /// Writes some of its cells to the corner of `out`, and anything to the padding.
    fn fill(&self, run: &Run, rows: Range<usize>, columns: Range<usize>, out: &mut Padded<E>);
}

/// Rows less a centre, each times the root of its weight.
#[derive(Debug, Clone, Copy)]
pub struct Centred<'a, T> {
    /// The rows.
    pub rows: Rows<'a, T>,
    /// Their weights.
    pub weights: Weights<'a>,
    /// What is subtracted from each.
    pub centre: &'a [f64],
}

impl<T: Real> Centred<'_, T> {
    #[inline(always)]
    fn root(&self, row: usize) -> f64 {
        self.weights.given().map_or(1.0, |weights| weights[row].sqrt())
    }

    #[inline(always)]
    fn subtract<S: Simd, E: Real>(
        &self,
        simd: S,
        (rows, columns): (Range<usize>, Range<usize>),
        out: &mut Padded<E>,
    ) {
        let (lanes, len) = (S::f64s::LEN, columns.len().next_multiple_of(S::f64s::LEN));
        let mut centre = self.centre[columns.clone()].to_vec();
        centre.resize(len, 0.0);
        // The processor does not foresee a jump from part of one row to the same part of the next.
        let is_partial = columns.len() < self.rows.width();
        for (slot, row) in rows.enumerate() {
            let cells = &self.rows.values()[row * self.rows.width() + columns.start..];
            let later = cells.get(3 * self.rows.width()..).filter(|_| is_partial).unwrap_or(&[]);
            let (root, out) = (self.root(row), out.row_mut(slot)[..len].chunks_exact_mut(lanes));
            for (vector, (out, centre)) in out.zip(centre.chunks_exact(lanes)).enumerate() {
                if let Some(cell) = later.get(vector * lanes) {
                    prefetch_one(cell);
                }
                let gaps =
                    load_wide(simd, cells, vector * lanes) - S::f64s::from_slice(simd, centre);
                for (out, &gap) in out.iter_mut().zip((gaps * root).as_slice()) {
                    *out = E::narrow(gap);
                }
            }
        }
    }
}

impl<T: Real, E: Real> Pieces<E> for Centred<'_, T> {
    fn shape(&self) -> (usize, usize) {
        (self.rows.len(), self.rows.width())
    }

    fn fill(&self, run: &Run, rows: Range<usize>, columns: Range<usize>, out: &mut Padded<E>) {
        dispatch!(run.simd(), simd => self.subtract(simd, (rows, columns), out));
    }
}

/// [`Centred`] rows with the roots of their weights as a last column, whose products with the
/// other columns are their weighted sums. Pieces must be whole rows.
pub struct WithRoots<'a, T>(pub Centred<'a, T>);

impl<T: Real, E: Real> Pieces<E> for WithRoots<'_, T> {
    fn shape(&self) -> (usize, usize) {
        (self.0.rows.len(), self.0.rows.width() + 1)
    }

    fn fill(&self, run: &Run, rows: Range<usize>, _: Range<usize>, out: &mut Padded<E>) {
        let width = self.0.rows.width();
        self.0.fill(run, rows.clone(), 0..width, out);
        for (slot, row) in rows.enumerate() {
            out.row_mut(slot)[width] = E::narrow(self.0.root(row));
        }
    }
}

/// Some rows of a table, by their numbers.
pub struct Picked<'a>(pub Rows<'a, f64>, pub &'a [usize]);

impl Pieces<f64> for Picked<'_> {
    fn shape(&self) -> (usize, usize) {
        (self.1.len(), self.0.width())
    }

    fn fill(&self, _: &Run, rows: Range<usize>, columns: Range<usize>, out: &mut Padded<f64>) {
        for (slot, &row) in self.1[rows].iter().enumerate() {
            out.row_mut(slot)[..columns.len()].copy_from_slice(&self.0.row(row)[columns.clone()]);
        }
    }
}

/// The transpose of another matrix.
pub struct Transposed<'a, E>(pub &'a dyn Pieces<E>);

impl<E: Real> Pieces<E> for Transposed<'_, E> {
    fn shape(&self) -> (usize, usize) {
        let (rows, columns) = self.0.shape();
        (columns, rows)
    }

    fn fill(&self, run: &Run, rows: Range<usize>, columns: Range<usize>, out: &mut Padded<E>) {
        const BAND: usize = 16;
        let mut band = Padded::new(BAND, rows.len());
        for part in blocks(columns.len(), BAND) {
            let source = columns.start + part.start..columns.start + part.end;
            self.0.fill(run, source, rows.clone(), &mut band);
            for slot in 0..rows.len() {
                let column = band.row(0)[slot..].iter().step_by(band.stride());
                let out = &mut out.row_mut(slot)[part.clone()];
                out.iter_mut().zip(column).for_each(|(out, &cell)| *out = cell);
            }
        }
    }
}

/// `AᵀA`.
pub fn crossed<E: Real>(run: &Run, matrix: &dyn Pieces<E>) -> Result<Array2<f64>> {
    const PIECE: usize = 128;
    let (len, width) = matrix.shape();
    // Sums that were merged are used again, as fresh pages cost as much as many rows do.
    let (spent, spare) = mpsc::channel();
    let spare = Mutex::new(spare);
    let fold = |piece: &mut Padded<E>, block: Range<usize>| {
        let reused = spare.lock().ok().and_then(|spare| spare.try_recv().ok());
        let mut sum = reused.unwrap_or_else(|| Padded::<f64>::new(width, padded::<E>(width)));
        for part in blocks(block.len(), PIECE) {
            run.check()?;
            matrix.fill(run, block.start + part.start..block.start + part.end, 0..width, piece);
            let product = Product::new(piece, (piece, 0), (width, part.len(), width));
            product.left_transposed().lower_triangle().add_to(run.simd(), &mut sum);
        }
        Ok(sum)
    };
    let mut total =
        Array2::from_shape_vec((width, width), written_zeros(width * width)).expect("a square");
    let merge = |mut sum: Padded<f64>| {
        for (i, mut row) in total.rows_mut().into_iter().enumerate() {
            let row = &mut row.as_slice_mut().expect("arrays made here are C-ordered")[..=i];
            row.iter_mut().zip(sum.row_mut(i)).for_each(|(total, more)| *total += mem::take(more));
        }
        spent.send(sum).expect("the receiver outlives the scan");
    };
    // Each task has a whole sum to clear and to merge, so tasks are few.
    let share = (len / 8).clamp(2 * PIECE, 32 * PIECE).next_multiple_of(PIECE);
    let tasks = blocks(len, Run::block_len(len, width + width * width / 32).max(share));
    run.scan_with(tasks, || Padded::new(PIECE, width), fold, merge)?;
    for band in blocks(width, 16) {
        for j in 0..band.end {
            (band.start.max(j)..band.end).for_each(|i| total[(j, i)] = total[(i, j)]);
        }
    }
    Ok(total)
}

/// `A · right + after`, row after row.
pub fn times<E: Real, O: Real>(
    run: &Run,
    matrix: &dyn Pieces<E>,
    right: ArrayView2<'_, f64>,
    after: &[f64],
) -> Result<Array2<O>> {
    let ((len, width), outputs) = (matrix.shape(), right.ncols());
    let right = Padded::<E>::from_fn(width, outputs, |i, j| right[(i, j)]);
    let height = if width > 64 { 48 } else { 96 };
    let cycles = width + width * outputs / 16;
    let task = if cycles > 1000 { height } else { Run::block_len(len, cycles) };
    let mut out = zeroed(len * outputs)?;
    let scratch = || {
        let piece = Padded::new(height, width.min(PIECE_COLUMNS));
        (piece, Padded::<f64>::new(height, padded::<E>(outputs)))
    };
    let fold = |(piece, sum): &mut (Padded<E>, Padded<f64>), (index, out): (usize, &mut [O])| {
        for (part, out) in out.chunks_mut(height * outputs).enumerate() {
            let (first, count) = (index * task + part * height, out.len() / outputs);
            sum.row_mut(0).fill(0.0);
            for columns in blocks(width, PIECE_COLUMNS) {
                matrix.fill(run, first..first + count, columns.clone(), piece);
                Product::new(piece, (&right, columns.start), (count, columns.len(), outputs))
                    .add_to(run.simd(), sum);
            }
            for (slot, out) in out.chunks_exact_mut(outputs).enumerate() {
                for ((out, cell), shift) in out.iter_mut().zip(sum.row(slot)).zip(after) {
                    *out = O::narrow(cell + shift);
                }
            }
        }
        Ok(())
    };
    run.scan_with(out.chunks_mut(task * outputs).enumerate(), scratch, fold, |()| {})?;
    Ok(Array2::from_shape_vec((len, outputs), out).expect("whole rows"))
}

/// `Aᵀ · right`.
pub fn transposed_times<E: Real>(
    run: &Run,
    matrix: &dyn Pieces<E>,
    right: ArrayView2<'_, f64>,
) -> Result<Array2<f64>> {
    const HEIGHT: usize = 64;
    let ((len, width), outputs) = (matrix.shape(), right.ncols());
    let right = Padded::<E>::from_fn(len, outputs, |i, j| right[(i, j)]);
    let strip = (width / 8).clamp(48, 2 * PIECE_COLUMNS).next_multiple_of(48);
    let mut out = zeroed(width * outputs)?;
    run.each(out.chunks_mut(strip * outputs).enumerate(), |(index, out)| {
        let columns = index * strip..index * strip + out.len() / outputs;
        let mut piece = Padded::new(HEIGHT, strip);
        let mut sum = Padded::<f64>::new(strip, padded::<E>(outputs));
        for rows in blocks(len, HEIGHT) {
            run.check()?;
            matrix.fill(run, rows.clone(), columns.clone(), &mut piece);
            Product::new(&piece, (&right, rows.start), (columns.len(), rows.len(), outputs))
                .left_transposed()
                .add_to(run.simd(), &mut sum);
        }
        for (slot, out) in out.chunks_exact_mut(outputs).enumerate() {
            out.copy_from_slice(&sum.row(slot)[..outputs]);
        }
        Ok(())
    })?;
    Ok(Array2::from_shape_vec((width, outputs), out).expect("whole rows"))
}

/// `(row - before) · matrix + after` for every row.
pub fn project<T: Real>(
    run: &Run,
    rows: Rows<'_, T>,
    before: &[f64],
    matrix: Rows<'_, f64>,
    after: &[f64],
) -> Result<Vec<T>> {
    let (width, outputs) = (rows.width(), matrix.width());
    require!(
        matrix.len() == width && before.len() == width && after.len() == outputs,
        "the model's matrix does not suit rows of {width} columns"
    );
    let bytes = rows.len() as f64 * (outputs * size_of::<T>()) as f64;
    run.reserve(bytes, "the transformed table", "transform the rows in batches")?;
    rows.require_usable(run)?;
    let matrix = ArrayView2::from_shape((width, outputs), matrix.values()).expect("whole rows");
    let centred = Centred { rows, weights: Weights::default(), centre: before };
    Ok(times::<f64, T>(run, &centred, matrix, after)?.into_raw_vec_and_offset().0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::every_simd_level;

    fn agree_with_naive_products<E: Real>(tolerance: f64) {
        let wavy = |(i, j): (usize, usize)| ((i * 31 + j * j * 7) as f64).sin();
        for run in every_simd_level() {
            for (len, width, outputs) in [(1, 1, 1), (300, 7, 3), (70, 41, 20), (131, 300, 70)] {
                let table = Array2::from_shape_fn((len, width), wavy);
                let (rows, centre) = (Rows::of(&table), vec![0.5; width]);
                let pieces = Centred { rows, weights: Weights::default(), centre: &centre };
                let (a, right) = (&table - 0.5, Array2::from_shape_fn((width, outputs), wavy));
                let forward = times::<E, f64>(&run, &pieces, right.view(), &vec![0.0; outputs]);
                let tall = a.dot(&right);
                for (fast, naive) in [
                    (crossed::<E>(&run, &pieces), a.t().dot(&a)),
                    (crossed::<E>(&run, &Transposed(&pieces)), a.dot(&a.t())),
                    (transposed_times::<E>(&run, &pieces, tall.view()), a.t().dot(&tall)),
                    (forward, tall),
                ] {
                    let size = naive.iter().fold(1.0, |size, cell| cell.abs().max(size));
                    assert!((fast.unwrap() - naive).iter().all(|gap| gap.abs() < tolerance * size));
                }
            }
        }
    }

    #[test]
    fn products_agree_with_naive_ones() {
        agree_with_naive_products::<f64>(1e-13);
        agree_with_naive_products::<f32>(1e-5);
    }
}
