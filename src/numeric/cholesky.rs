//! Small positive definite systems, solved in place and many thousands of times a second.

use faer::linalg::solvers::DenseSolveCore;
use faer::{MatRef, Side};

use super::Rows;
use crate::run::Run;
use crate::{Result, require};

/// The inverses of symmetric matrices, a row for each, unless one is not positive definite.
pub fn invert_each(run: &Run, matrices: Rows<'_, f64>) -> Result<Option<Vec<f64>>> {
    let size = matrices.width().isqrt();
    require!(size * size == matrices.width(), "the matrices are not square");
    let inverses = run.map(0..matrices.len(), |index| {
        let matrix = MatRef::from_column_major_slice(matrices.row(index), size, size);
        let inverse = matrix.llt(Side::Lower).ok().map(|factor| factor.inverse());
        Ok(inverse.map(|it| Vec::from_iter((0..size).flat_map(|j| it.col_as_slice(j).to_vec()))))
    })?;
    Ok(inverses.into_iter().collect::<Option<Vec<_>>>().map(|inverses| inverses.concat()))
}

/// The lower factor `L` of a matrix `L Lᵀ`.
#[derive(Debug, Clone)]
pub struct Cholesky {
    cells: Vec<f64>,
    size: usize,
}

impl Cholesky {
    /// Factors the matrix whose lower triangle `cell(row, column)` gives. It never fails: a pivot
    /// that rounding has eaten is raised to the size of that rounding.
    #[inline(always)]
    pub fn new(size: usize, cell: impl Fn(usize, usize) -> f64) -> Self {
        let mut cells = vec![0.0; size * size];
        for i in 0..size {
            let (above, row) = cells.split_at_mut(i * size);
            for (j, other) in above.chunks_exact(size).enumerate() {
                row[j] = (cell(i, j) - dot(&row[..j], other)) / other[j];
            }
            let diagonal = cell(i, i);
            let least = (1e-13 * diagonal).max(f64::MIN_POSITIVE);
            row[i] = (diagonal - dot(&row[..i], row)).max(least).sqrt();
        }
        Self { cells, size }
    }

    /// A diagonal cell of `L`.
    pub fn pivot(&self, index: usize) -> f64 {
        self.cells[index * (self.size + 1)]
    }

    /// Replaces `vector` by `L⁻¹ vector`.
    #[inline(always)]
    pub fn whiten(&self, vector: &mut [f64]) {
        for (i, row) in self.cells.chunks_exact(self.size).enumerate() {
            vector[i] = (vector[i] - dot(&row[..i], vector)) / row[i];
        }
    }

    /// Replaces `vector` by `(L Lᵀ)⁻¹ vector`.
    #[inline(always)]
    pub fn solve(&self, vector: &mut [f64]) {
        self.whiten(vector);
        for (i, row) in self.cells.chunks_exact(self.size).enumerate().rev() {
            vector[i] /= row[i];
            let solved = vector[i];
            vector[..i].iter_mut().zip(row).for_each(|(cell, factor)| *cell -= factor * solved);
        }
    }
}

/// The dot product of `a` with the start of `b`, in sums that the compiler can vectorise.
#[inline(always)]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<4>(), b[..a.len()].as_chunks::<4>());
    let mut sums = [0.0; 4];
    for (a, b) in a.iter().zip(b) {
        (0..4).for_each(|lane| sums[lane] += a[lane] * b[lane]);
    }
    let whole = (sums[0] + sums[2]) + (sums[1] + sums[3]);
    a_rest.iter().zip(b_rest).fold(whole, |sum, (a, b)| sum + a * b)
}

#[cfg(test)]
mod tests {
    use ndarray::{Array1, Array2};

    use super::*;

    #[test]
    fn a_solution_satisfies_its_system() {
        for size in [1, 2, 7, 30] {
            let root = Array2::from_shape_fn((40, size), |(i, j)| ((i * i * (j + 1)) as f64).cos());
            let (matrix, right) = (root.t().dot(&root), Array1::linspace(1.0, 2.0, size));
            let mut solution = right.to_vec();
            Cholesky::new(size, |i, j| matrix[(i, j)]).solve(&mut solution);
            assert!((matrix.dot(&Array1::from(solution)) - right).iter().all(|e| e.abs() < 1e-9));
        }
    }
}
