//! A few eigenpairs of a symmetric matrix, through its tridiagonal form.
//!
//! Unlike Lanczos, this takes the same time however close the eigenvalues are; unlike a full
//! decomposition, it spends none on unwanted eigenvectors.

use fearless_simd::{dispatch, prelude::*};
use ndarray::{Array1, Array2};
use rand::{RngExt, SeedableRng};

use super::eigen::Pairs;
use super::multiply::{Padded, padded};
use super::simd::first_lanes;
use crate::Result;
use crate::run::{Random, Run, blocks};

/// How many eigenpairs are worked on side by side.
const LANES: usize = 16;
type Lanes = [f64; LANES];

/// The `count` largest eigenvalues of `matrix`, with their eigenvectors.
pub fn leading(run: &Run, matrix: &Array2<f64>, count: usize) -> Result<Pairs> {
    let size = matrix.nrows();
    let unit = matrix.iter().fold(f64::MIN_POSITIVE, |unit, cell| cell.abs().max(unit));
    let form =
        Tridiagonal::new(run, Padded::from_fn(size, size, |i, j| matrix[(i, j)] / unit), size)?;
    let values = run.map(blocks(count, LANES), |ranks| {
        Ok(dispatch!(run.simd(), _ => form.bisect(ranks.start))[..ranks.len()].to_vec())
    })?;
    let values = values.concat();
    let mut vectors = Array2::zeros((count, size));
    let mut random = Random::seed_from_u64(0);
    for (index, &value) in values.iter().enumerate() {
        run.check()?;
        let mut vector = Array1::from_shape_fn(size, |_| random.random::<f64>() - 0.5);
        // Only the vectors of nearly equal values fail to come out orthogonal by themselves.
        let first_close = values.partition_point(|&other| other > value + 1e-4 * values[0].abs());
        let factors = form.factor(value);
        for _ in 0..3 {
            solve(&factors, vector.as_slice_mut().expect("a plain vector"));
            vector /= vector.fold(f64::MIN_POSITIVE, |largest, cell| cell.abs().max(largest));
            for other in (first_close..index).chain(first_close..index) {
                let overlap = vector.dot(&vectors.row(other));
                vector.scaled_add(-overlap, &vectors.row(other));
            }
            vector /= vector.dot(&vector).sqrt();
        }
        vectors.row_mut(index).assign(&vector);
    }
    let cells = vectors.as_slice_mut().expect("arrays made here are C-ordered");
    run.each(cells.chunks_mut(LANES * size), |rows| {
        let mut lanes = vec![[0.0; LANES]; size];
        rows.iter().enumerate().for_each(|(at, &cell)| lanes[at % size][at / size] = cell);
        dispatch!(run.simd(), simd => form.reflect_back(simd, &mut lanes));
        rows.iter_mut().enumerate().for_each(|(at, cell)| *cell = lanes[at % size][at / size]);
        Ok(())
    })?;
    Ok((Array1::from(values) * unit, vectors))
}

/// A matrix with cells of at most 1, reduced by Householder's reflections.
struct Tridiagonal {
    diagonal: Vec<f64>,
    /// What joins each row to the one before; 0 for the first.
    beside: Vec<f64>,
    /// Row `i` starts with the `i` cells of `v`, of the reflection `1 - v vᵀ` that cleared it.
    reflectors: Padded<f64>,
}

impl Tridiagonal {
    /// Clears the rows from the last up. Each reflection is applied in the same pass over the
    /// lower triangle that prepares the next, because those passes are bound by the cache.
    fn new(run: &Run, mut cells: Padded<f64>, size: usize) -> Result<Self> {
        let (mut diagonal, mut beside) = (vec![0.0; size], vec![0.0; size]);
        // The rows still lack the change `-(v wᵀ + w vᵀ)` from the previous reflection.
        let mut scratch = Padded::<f64>::new(4, size);
        let (stride, len) = (scratch.stride(), padded::<f64>(size));
        let mut parts = scratch.row_mut(0).chunks_mut(stride).map(|part| &mut part[..len]);
        let [mut v, mut w, mut next_v, mut next_w] =
            [(); 4].map(|()| parts.next().expect("four rows"));
        for last in (0..size).rev() {
            run.check()?;
            let row = &mut cells.row_mut(last)[..=last];
            for (j, cell) in row.iter_mut().enumerate() {
                *cell -= v[last] * w[j] + w[last] * v[j];
            }
            diagonal[last] = row[last];
            let row = &mut row[..last];
            let norm = ndarray::aview1(row).dot(&ndarray::aview1(row)).sqrt();
            if norm > 1e-100 {
                beside[last] = -norm.copysign(row[last - 1]);
                let scale = 1.0 / (norm * (norm + row[last - 1].abs())).sqrt();
                row[last - 1] -= beside[last];
                row.iter_mut().for_each(|cell| *cell *= scale);
            } else {
                row.fill(0.0);
            }
            next_v[..last].copy_from_slice(row);
            next_w.fill(0.0);
            dispatch!(run.simd(), simd => update_and_multiply(simd, (&mut cells, last), [v, w, next_v], next_w));
            let half =
                ndarray::aview1(&next_v[..last]).dot(&ndarray::aview1(&next_w[..last])) / 2.0;
            next_w.iter_mut().zip(&next_v[..last]).for_each(|(w, v)| *w -= half * v);
            (v, w, next_v, next_w) = (next_v, next_w, v, w);
        }
        Ok(Self { diagonal, beside, reflectors: cells })
    }

    /// The eigenvalues that have `first`, `first + 1`, … larger ones, by Sturm's counts.
    #[inline(always)]
    fn bisect(&self, first: usize) -> Lanes {
        let largest =
            |cells: &[f64]| cells.iter().fold(0.0, |largest, cell| cell.abs().max(largest));
        let mut step = largest(&self.diagonal) + 2.0 * largest(&self.beside);
        let mut values = [0.0; LANES];
        for _ in 0..58 {
            let (mut pivots, mut larger) = ([1.0; LANES], [0.0; LANES]);
            for (diagonal, beside) in self.diagonal.iter().zip(&self.beside) {
                for lane in 0..LANES {
                    let pivot = diagonal - values[lane] - beside * beside / pivots[lane];
                    pivots[lane] = if pivot.abs() < 1e-200 { -1e-200 } else { pivot };
                    larger[lane] += if pivots[lane] > 0.0 { 1.0 } else { 0.0 };
                }
            }
            step /= 2.0;
            for lane in 0..LANES {
                values[lane] += if larger[lane] > (first + lane) as f64 { step } else { -step };
            }
        }
        values
    }

    /// Gaussian elimination, with row exchanges, of the matrix less `shift`.
    fn factor(&self, shift: f64) -> Vec<Eliminated> {
        let beside = |row: usize| self.beside.get(row).copied().unwrap_or(0.0);
        let mut left = [self.diagonal[0] - shift, beside(1), 0.0];
        let eliminate = |row: usize| {
            let diagonal = self.diagonal.get(row).map_or(0.0, |cell| cell - shift);
            let below = [beside(row), diagonal, beside(row + 1)];
            let swapped = below[0].abs() > left[0].abs();
            let (mut upper, lower) = if swapped { (below, left) } else { (left, below) };
            // The matrix is singular on purpose.
            upper[0] = 1.0 / upper[0].abs().max(f64::EPSILON).copysign(upper[0]);
            let multiple = lower[0] * upper[0];
            left = [lower[1] - multiple * upper[1], lower[2] - multiple * upper[2], 0.0];
            Eliminated { upper, multiple, swapped }
        };
        (1..=self.diagonal.len()).map(eliminate).collect()
    }

    /// Turns eigenvectors of this form, one in each lane, into those of the matrix.
    #[inline(always)]
    fn reflect_back<S: Simd>(&self, simd: S, vectors: &mut [Lanes]) {
        for first in (0..LANES).step_by(S::f64s::LEN) {
            let lanes = first..first + S::f64s::LEN;
            for row in 1..vectors.len() {
                let reflector = &self.reflectors.row(row)[..row];
                let (mut even, mut odd) = (S::f64s::splat(simd, 0.0), S::f64s::splat(simd, 0.0));
                for (cells, &v) in vectors.iter().zip(reflector) {
                    let cells = S::f64s::from_slice(simd, &cells[lanes.clone()]);
                    (even, odd) = (odd, cells.mul_add(v, even));
                }
                let overlaps = even + odd;
                for (cells, &v) in vectors.iter_mut().zip(reflector) {
                    let cells = &mut cells[lanes.clone()];
                    overlaps.mul_add(-v, S::f64s::from_slice(simd, cells)).store_slice(cells);
                }
            }
        }
    }
}

/// One step of an elimination.
struct Eliminated {
    /// The inverse of the pivot, and the two cells after it.
    upper: [f64; 3],
    multiple: f64,
    swapped: bool,
}

fn solve(factors: &[Eliminated], vector: &mut [f64]) {
    for (row, step) in factors[..vector.len() - 1].iter().enumerate() {
        if step.swapped {
            vector.swap(row, row + 1);
        }
        vector[row + 1] -= step.multiple * vector[row];
    }
    let mut after = [0.0; 2];
    for (cell, Eliminated { upper, .. }) in vector.iter_mut().zip(factors).rev() {
        *cell = (*cell - upper[1] * after[0] - upper[2] * after[1]) * upper[0];
        after = [*cell, after[0]];
    }
}

/// Subtracts `v wᵀ + w vᵀ` from the first rows of a lower triangle, and adds the product of the
/// symmetric matrix that they then stand for, and `next`, to `out`.
#[inline(always)]
fn update_and_multiply<S: Simd>(
    simd: S,
    (cells, rows): (&mut Padded<f64>, usize),
    [v, w, next]: [&[f64]; 3],
    out: &mut [f64],
) {
    let (lanes, load) = (
        S::f64s::LEN,
        #[inline(always)]
        |cells: &[f64]| S::f64s::from_slice(simd, cells),
    );
    for i in 0..rows {
        let row = &mut cells.row_mut(i)[..padded::<f64>(i + 1)];
        let [own_v, own_w, own_next] = [-v[i], -w[i], next[i]].map(
            #[inline(always)]
            |cell| S::f64s::splat(simd, cell),
        );
        let (zero, whole) = (S::f64s::splat(simd, 0.0), i / lanes * lanes);
        let (mut even, mut odd) = (zero, zero);
        let vectors =
            v.chunks_exact(lanes).zip(w.chunks_exact(lanes)).zip(next.chunks_exact(lanes));
        let changed = row[..whole].chunks_exact_mut(lanes).zip(out.chunks_exact_mut(lanes));
        for ((row, out), ((v, w), next)) in changed.zip(vectors) {
            let cell = load(v).mul_add(own_w, load(w).mul_add(own_v, load(row)));
            cell.store_slice(row);
            cell.mul_add(own_next, load(out)).store_slice(out);
            (even, odd) = (odd, cell.mul_add(load(next), even));
        }
        // The vector that holds the diagonal, which counts once.
        let end = whole..whole + lanes;
        let cell = load(&w[end.clone()]).mul_add(own_v, load(&row[end.clone()]));
        let cell = load(&v[end.clone()]).mul_add(own_w, cell);
        cell.store_slice(&mut row[end.clone()]);
        let [before, through] = [i - whole, i - whole + 1].map(
            #[inline(always)]
            |count| first_lanes::<S, S::f64s>(simd, count),
        );
        let own = through.select(cell * load(&next[end.clone()]), zero) + even + odd;
        let more = before
            .select(cell * own_next, through.select(S::f64s::splat(simd, own.reduce_sum()), zero));
        (load(&out[end.clone()]) + more).store_slice(&mut out[end]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::eigen;
    use crate::testing::every_simd_level;

    #[test]
    fn pairs_are_right_however_the_values_repeat_or_spread() {
        let spectra: [fn(usize) -> f64; 6] = [
            |i| i as f64 - 9.0,
            |i| (i / 7) as f64,
            |i| 0.1f64.powi(i as i32),
            |i| 1.0 + 1e-14 * i as f64,
            |i| f64::from(i < 2),
            |_| 0.0,
        ];
        for run in every_simd_level() {
            for (size, count) in [(1, 1), (2, 2), (9, 9), (60, 35)] {
                let wavy =
                    Array2::from_shape_fn((size, size), |(i, j)| ((i * j * (i + j)) as f64).cos());
                let turned = eigen::symmetric(&run, &wavy).unwrap().1;
                for (axes, spectrum) in
                    [turned, Array2::eye(size)].iter().flat_map(|axes| spectra.map(|it| (axes, it)))
                {
                    let matrix = (&axes.t() * &Array1::from_shape_fn(size, spectrum)).dot(axes);
                    let (values, vectors) = leading(&run, &matrix, count).unwrap();
                    let expected = eigen::first(count, eigen::symmetric(&run, &matrix).unwrap()).0;
                    let residuals = matrix.dot(&vectors.t()) - &vectors.t() * &values;
                    let overlaps = vectors.dot(&vectors.t()) - Array2::<f64>::eye(count);
                    let errors = (values - expected).into_iter().chain(residuals).chain(overlaps);
                    assert!(errors.into_iter().all(|error| error.abs() < 1e-10));
                }
            }
        }
    }
}
