//! Matrix products over blocks of rows, in `f64`.

use faer::linalg::matmul::matmul;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::{Accum, MatMut, MatRef, Par};
use ndarray::Array2;

use super::{Real, Rows, Weights};
use crate::run::{Run, blocks, zeroed};
use crate::{Result, require};

/// Rows that are centred and multiplied together.
const PIECE: usize = 256;

/// The weighted mean of `(row - centre)ᵀ (row - centre)`.
pub fn covariance<T: Real>(
    run: &Run,
    (rows, weights): (Rows<'_, T>, Weights<'_>),
    centre: &[f64],
) -> Result<Array2<f64>> {
    let width = rows.width();
    let fold = |block: std::ops::Range<usize>| {
        let (mut sum, mut centred) = (vec![0.0; width * width], Vec::new());
        for piece in blocks(block.len(), PIECE) {
            run.check()?;
            centred.clear();
            for row in block.start + piece.start..block.start + piece.end {
                let root = weights.of(row).sqrt();
                centred
                    .extend(rows.row(row).iter().zip(centre).map(|(x, c)| (x.wide() - c) * root));
            }
            let centred = MatRef::from_row_major_slice(&centred, piece.len(), width);
            triangular::matmul(
                MatMut::from_row_major_slice_mut(&mut sum, width, width),
                BlockStructure::TriangularLower,
                Accum::Add,
                centred.transpose(),
                BlockStructure::Rectangular,
                centred,
                BlockStructure::Rectangular,
                1.0,
                Par::Seq,
            );
        }
        Ok(sum)
    };
    let mut lower = vec![0.0; width * width];
    let len = Run::block_len(rows.len(), width + width * width / 32).max(2 * PIECE);
    run.scan(blocks(rows.len(), len), fold, |sum| {
        lower.iter_mut().zip(sum).for_each(|(total, more)| *total += more);
    })?;
    let weight: f64 = (0..rows.len()).map(|row| weights.of(row)).sum();
    Ok(Array2::from_shape_fn((width, width), |(i, j)| lower[i.max(j) * width + i.min(j)] / weight))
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
    let matrix = MatRef::from_row_major_slice(matrix.values(), width, outputs);
    let len = Run::block_len(rows.len(), width + width * outputs / 16);
    let mut out = zeroed(rows.len() * outputs)?;
    run.each(out.chunks_mut(len * outputs).enumerate(), |(index, out)| {
        let (mut centred, mut product) = (Vec::new(), vec![0.0; PIECE * outputs]);
        for (piece, out) in out.chunks_mut(PIECE * outputs).enumerate() {
            let (first, count) = (index * len + piece * PIECE, out.len() / outputs);
            rows.require_usable_in(run, first..first + count)?;
            centred.clear();
            for row in rows.slice(first..first + count).iter() {
                centred.extend(row.iter().zip(before).map(|(cell, at)| cell.wide() - at));
            }
            let left = MatRef::from_row_major_slice(&centred, count, width);
            let result =
                MatMut::from_row_major_slice_mut(&mut product[..out.len()], count, outputs);
            matmul(result, Accum::Replace, left, matrix, 1.0, Par::Seq);
            for (out, product) in out.chunks_exact_mut(outputs).zip(product.chunks_exact(outputs)) {
                let cells = product.iter().zip(after).map(|(cell, shift)| T::narrow(cell + shift));
                out.iter_mut().zip(cells).for_each(|(out, cell)| *out = cell);
            }
        }
        Ok(())
    })?;
    Ok(out)
}
