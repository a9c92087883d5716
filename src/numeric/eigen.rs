//! Eigenproblems.

use faer::{MatRef, Side};
use ndarray::{Array1, Array2};

use crate::{Error, Result};

/// Every eigenvalue of a symmetric matrix, largest first, and the eigenvectors as rows.
pub fn symmetric(matrix: &Array2<f64>) -> Result<(Array1<f64>, Array2<f64>)> {
    let size = matrix.nrows();
    let cells = matrix.as_slice().expect("arrays made here are C-ordered");
    let eigen = MatRef::from_row_major_slice(cells, size, size)
        .self_adjoint_eigen(Side::Lower)
        .map_err(|_| Error::Invalid("the eigenvalues did not converge".into()))?;
    let values = Array1::from_shape_fn(size, |i| eigen.S()[size - 1 - i]);
    let vectors = Array2::from_shape_fn((size, size), |(i, j)| eigen.U()[(j, size - 1 - i)]);
    Ok((values, vectors))
}
