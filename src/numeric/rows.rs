//! Borrowed rows, and their weights.

use std::ops::Range;

use fearless_simd::dispatch;
use ndarray::{Array2, ArrayView2};

use super::Real;
use crate::run::{Run, blocks};
use crate::{Error, Result, require};

/// A row-major matrix with at least one column.
#[derive(Debug, Clone, Copy)]
pub struct Rows<'a, T> {
    values: &'a [T],
    len: usize,
    width: usize,
}

impl<'a, T: Copy> Rows<'a, T> {
    /// Reads `values` as rows of `width`.
    pub fn new(values: &'a [T], width: usize) -> Self {
        assert!(width > 0 && values.len().is_multiple_of(width), "not whole rows");
        Self { values, len: values.len() / width, width }
    }

    /// Borrows a caller's array, which must be C-ordered and have a column.
    pub fn from_view(view: ArrayView2<'a, T>) -> Result<Self> {
        require!(view.ncols() > 0, "the table has no columns");
        let values = view.to_slice().ok_or(Error::Invalid("the array is not C-ordered".into()))?;
        Ok(Self::new(values, view.ncols()))
    }

    /// Borrows an array that this crate made.
    pub fn of(array: &'a Array2<T>) -> Self {
        Self::new(array.as_slice().expect("arrays made here are C-ordered"), array.ncols())
    }

    /// The number of rows.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The number of columns.
    #[inline(always)]
    pub fn width(&self) -> usize {
        self.width
    }

    /// Every cell, row after row.
    #[inline(always)]
    pub fn values(&self) -> &'a [T] {
        self.values
    }

    /// One row.
    #[inline(always)]
    pub fn row(&self, index: usize) -> &'a [T] {
        &self.values[index * self.width..][..self.width]
    }

    /// Some consecutive rows.
    #[inline(always)]
    pub fn slice(&self, rows: Range<usize>) -> Self {
        let values = &self.values[rows.start * self.width..rows.end * self.width];
        Self { values, len: rows.len(), width: self.width }
    }

    /// Each row in turn.
    #[inline(always)]
    pub fn iter(&self) -> std::slice::ChunksExact<'a, T> {
        self.values.chunks_exact(self.width)
    }

    /// A copy of the chosen rows, with `convert` applied to each cell.
    pub fn select<U>(&self, rows: &[usize], convert: impl Fn(T) -> U) -> Array2<U> {
        let mut values = Vec::with_capacity(rows.len() * self.width);
        for &row in rows {
            values.extend(self.row(row).iter().map(|&value| convert(value)));
        }
        Array2::from_shape_vec((rows.len(), self.width), values).expect("whole rows were copied")
    }
}

impl<T: Real> Rows<'_, T> {
    /// Fails at the first cell that is NaN, infinite or too large to square.
    pub fn require_usable(&self, run: &Run) -> Result<()> {
        let tasks = blocks(self.len, Run::block_len(self.len, self.width / 2));
        run.each(tasks, |block| self.require_usable_in(run, block))
    }

    /// [`Self::require_usable`] for one block, for a scan that is reading it anyway.
    pub fn require_usable_in(&self, run: &Run, block: Range<usize>) -> Result<()> {
        let cells = self.slice(block.clone()).values;
        if dispatch!(run.simd(), _ => all_usable(cells)) {
            return Ok(());
        }
        let cell = cells.iter().take_while(|value| value.is_usable()).count();
        Err(Error::UnusableValue {
            row: block.start + cell / self.width,
            column: cell % self.width,
        })
    }
}

/// No early exit, so that it vectorises.
#[inline(always)]
fn all_usable<T: Real>(cells: &[T]) -> bool {
    let mut usable = true;
    for cell in cells {
        usable &= cell.is_usable();
    }
    usable
}

/// A finite, non-negative weight for each row; by default, 1 for all.
#[derive(Debug, Clone, Copy, Default)]
pub struct Weights<'a>(Option<&'a [f64]>);

impl<'a> Weights<'a> {
    /// The weights of a table of `rows` rows.
    pub fn new(weights: Option<&'a [f64]>, rows: usize) -> Result<Self> {
        require!(weights.is_none_or(|w| w.len() == rows), "there must be one weight for each row");
        Ok(Self(weights))
    }

    /// The weight of one row.
    #[inline(always)]
    pub fn of(&self, row: usize) -> f64 {
        self.0.map_or(1.0, |weights| weights[row])
    }

    /// The weight of a table of `rows` rows.
    pub fn total(&self, rows: usize) -> f64 {
        self.0.map_or(rows as f64, |weights| weights.iter().sum())
    }

    /// The weights, unless all are 1.
    pub fn given(&self) -> Option<&'a [f64]> {
        self.0
    }
}
