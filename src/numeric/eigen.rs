//! Symmetric eigenproblems.

use faer::{MatRef, Side};
use ndarray::{Array1, Array2, ArrayView2, ArrayViewMut1, Axis, s};
use rand::{RngExt, SeedableRng};

use crate::run::{Random, Run};
use crate::{Error, Result};

/// Eigenvalues, largest first, and their eigenvectors as rows.
pub type Pairs = (Array1<f64>, Array2<f64>);

/// Multiplies a symmetric matrix by some columns.
pub type Operator<'a> = &'a dyn Fn(ArrayView2<'_, f64>) -> Result<Array2<f64>>;

/// Every eigenpair of a symmetric matrix.
pub fn symmetric(run: &Run, matrix: &Array2<f64>) -> Result<Pairs> {
    let size = matrix.nrows();
    // The solver squares cells and has absolute thresholds, so it is given cells of about 1.
    let unit = matrix.iter().fold(f64::MIN_POSITIVE, |unit, cell| cell.abs().max(unit));
    let cells: Vec<f64> = matrix.iter().map(|cell| cell / unit).collect();
    let solve = move || {
        let eigen = MatRef::from_row_major_slice(&cells, size, size)
            .self_adjoint_eigen(Side::Lower)
            .map_err(|_| Error::Invalid("the eigenvalues did not converge".into()))?;
        let values = Array1::from_shape_fn(size, |i| eigen.S()[size - 1 - i] * unit);
        let vectors = Array2::from_shape_fn((size, size), |(i, j)| eigen.U()[(j, size - 1 - i)]);
        Ok((values, vectors))
    };
    if size < 1000 { solve() } else { run.abandonable(solve)? }
}

/// The search for a few leading eigenpairs.
#[derive(Debug, Clone, Copy)]
pub struct Leading {
    /// The order of the matrix.
    pub size: usize,
    /// How many pairs are wanted.
    pub count: usize,
    /// The relative residual at which a pair is done.
    pub tolerance: f64,
    /// The most products with the matrix.
    pub most_passes: usize,
}

impl Leading {
    /// How many vectors are multiplied at once: a few spare ones speed up the last wanted pair.
    pub fn block(count: usize) -> usize {
        (count + 3).next_multiple_of(8)
    }

    /// The largest eigenvalues, not the largest in size, and whether they met the tolerance.
    ///
    /// This is block Lanczos with thick restarts: a basis grows by the residuals of its best
    /// approximations, and is cut back to those approximations when it is full.
    pub fn solve(self, run: &Run, apply: Operator<'_>) -> Result<(Pairs, bool)> {
        let block = Self::block(self.count).min(self.size);
        let room = (4 * block).max(48);
        let mut basis = Array2::zeros((room, self.size));
        let mut images = Array2::zeros((room, self.size));
        let mut small = Array2::zeros((room, room));
        // The start only has to be generic, so `random_state` has no say in the result.
        let mut random = Random::seed_from_u64(0);
        let mut fresh = Array2::from_shape_fn((block, self.size), |_| random.random::<f64>() - 0.5);
        let (mut len, mut passes) = (0, 0);
        loop {
            run.check()?;
            let end = extend_basis(&mut basis, len, fresh);
            if end > len {
                let product = apply(basis.slice(s![len..end, ..]).t())?;
                images.slice_mut(s![len..end, ..]).assign(&product.t());
                let border = basis.slice(s![..end, ..]).dot(&product);
                small.slice_mut(s![..end, len..end]).assign(&border);
                small.slice_mut(s![len..end, ..end]).assign(&border.t());
            }
            let (values, mixes) = symmetric(run, &small.slice(s![..end, ..end]).to_owned())?;
            let full = end + block > room;
            let kept = if full { 2 * block } else { block };
            let mixes = mixes.slice(s![..kept, ..]);
            let vectors = mixes.dot(&basis.slice(s![..end, ..]));
            let products = mixes.dot(&images.slice(s![..end, ..]));
            let scaled =
                &vectors.slice(s![..block, ..]) * &values.slice(s![..block, ndarray::NewAxis]);
            let norm = values[0].abs().max(values[end - 1].abs()).max(f64::MIN_POSITIVE);
            fresh = (&products.slice(s![..block, ..]) - scaled) / norm;
            let done = (0..self.count).all(|i| {
                let allowed = self.tolerance * (values[i] / norm).abs().sqrt() + 1e-14;
                fresh.row(i).dot(&fresh.row(i)).sqrt() <= allowed
            });
            passes += 1;
            if done || end == len || passes >= self.most_passes {
                return Ok((first(self.count, (values, vectors)), done || end == len));
            }
            len = end;
            if full {
                len = kept;
                basis.slice_mut(s![..len, ..]).assign(&vectors);
                images.slice_mut(s![..len, ..]).assign(&products);
                small.fill(0.0);
                small.diag_mut().slice_mut(s![..len]).assign(&values.slice(s![..len]));
            }
        }
    }
}

/// The first `count` pairs.
pub fn first(count: usize, (values, vectors): Pairs) -> Pairs {
    let vectors = vectors.slice(s![..count, ..]).as_standard_layout().into_owned();
    (values.slice(s![..count]).to_owned(), vectors)
}

/// Appends to the first `len` rows of `basis`, which are orthonormal, whatever is new in the rows
/// of `fresh`. Returns the new number of rows.
pub fn extend_basis(basis: &mut Array2<f64>, len: usize, mut fresh: Array2<f64>) -> usize {
    let mut end = len;
    // The second round removes what rounding left of the old directions, and drops any row that
    // turns out to have been nothing else.
    for least in [0.0, 0.1] {
        let old = basis.slice(s![..len, ..]);
        fresh -= &fresh.dot(&old.t()).dot(&old);
        end = len;
        for mut row in fresh.rows_mut() {
            for other in basis.slice(s![len..end, ..]).rows() {
                let overlap = row.dot(&other);
                row.scaled_add(-overlap, &other);
            }
            let norm = row.dot(&row).sqrt();
            if norm > least && end < basis.nrows().min(basis.ncols()) {
                basis.row_mut(end).assign(&(&row / norm));
                end += 1;
            }
        }
        fresh = basis.slice_axis(Axis(0), (len..end).into()).to_owned();
    }
    end
}

/// Flips a vector so that its largest entry is positive. Of entries that tie up to rounding, the
/// first counts.
pub fn orient(mut vector: ArrayViewMut1<'_, f64>) {
    let largest = vector.fold(0.0, |largest, cell| cell.abs().max(largest));
    if vector
        .iter()
        .find(|cell| cell.abs() >= largest * (1.0 - 1e-9))
        .is_some_and(|&cell| cell < 0.0)
    {
        vector.mapv_inplace(|cell| 0.0 - cell);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::run_on;

    #[test]
    fn leading_pairs_are_the_largest_of_all_pairs() {
        let (run, mut random) = (run_on(1), Random::seed_from_u64(3));
        for (size, rank, count) in [(1, 1, 1), (5, 5, 5), (20, 3, 6), (150, 150, 2), (150, 40, 11)]
        {
            let factor = Array2::from_shape_fn((size, rank), |_| random.random::<f64>() - 0.5);
            // The negative eigenvalues are the largest in size.
            let signs = Array1::from_shape_fn(rank, |i| if i % 3 == 1 { -9.0 } else { 1.0 });
            let matrix = (&factor * &signs).dot(&factor.t());
            let search = Leading { size, count, tolerance: 1e-10, most_passes: 500 };
            let ((values, vectors), done) = search.solve(&run, &|v| Ok(matrix.dot(&v))).unwrap();
            let expected = first(count, symmetric(&run, &matrix).unwrap()).0;
            assert!(done && (&values - expected).iter().all(|gap| gap.abs() < 1e-9));
            let residuals = matrix.dot(&vectors.t()) - &vectors.t() * &values;
            assert!(residuals.iter().all(|gap| gap.abs() < 1e-7));
            let overlaps = vectors.dot(&vectors.t()) - Array2::<f64>::eye(count);
            assert!(overlaps.iter().all(|gap| gap.abs() < 1e-12));
        }
    }
}
