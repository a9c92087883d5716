//! The register-blocked kernel behind matrix products.
//!
//! Cells of the left factor are broadcast and rows of the right one are read as vectors, so
//! `AB`, `AᵀB` and `AᵀA` all run on row-major data with no transposition.

use fearless_simd::{Level, dispatch, prelude::*};

use super::Real;
use super::simd::prefetch_one;
use super::tile::{STACK, stack};
use crate::run::written_zeros;

/// `width` rounded up to whole cache lines of `E`, which are whole vectors on any CPU.
pub const fn padded<E>(width: usize) -> usize {
    width.next_multiple_of(64 / size_of::<E>())
}

/// A row-major matrix of zeros whose rows start on cache lines and are [`padded`].
#[derive(Debug)]
pub struct Padded<E> {
    buffer: Vec<E>,
    offset: usize,
    stride: usize,
}

impl<E: Real> Padded<E> {
    /// Room for `rows` rows of `width` cells.
    pub fn new(rows: usize, width: usize) -> Self {
        // With an odd number of lines in a row, a column is spread over all the cache's sets.
        let line = padded::<E>(1);
        let lines = width.div_ceil(line);
        let stride = line * if lines > 2 { lines | 1 } else { lines };
        let buffer = written_zeros::<E>(rows * stride + line);
        let offset = buffer.as_ptr().align_offset(64).min(line);
        Self { buffer, offset, stride }
    }

    /// The matrix whose cells `cell(row, column)` gives.
    pub fn from_fn(rows: usize, width: usize, cell: impl Fn(usize, usize) -> f64) -> Self {
        let mut matrix = Self::new(rows, width);
        for row in 0..rows {
            for (column, out) in matrix.row_mut(row)[..width].iter_mut().enumerate() {
                *out = E::narrow(cell(row, column));
            }
        }
        matrix
    }

    /// The step from one row to the next.
    #[inline(always)]
    pub fn stride(&self) -> usize {
        self.stride
    }

    /// The cells from the start of `row` to the end of the matrix.
    #[inline(always)]
    pub fn row(&self, row: usize) -> &[E] {
        &self.buffer[self.offset + row * self.stride..]
    }

    /// The cells from the start of `row` to the end of the matrix.
    #[inline(always)]
    pub fn row_mut(&mut self, row: usize) -> &mut [E] {
        &mut self.buffer[self.offset + row * self.stride..]
    }
}

/// A product to be added to a matrix.
#[derive(Debug, Clone, Copy)]
pub struct Product<'a, E> {
    left: &'a [E],
    /// The steps in `left` from one row of the result, and from one term, to the next.
    steps: (usize, usize),
    right: &'a [E],
    right_stride: usize,
    rows: usize,
    terms: usize,
    columns: usize,
    lower: bool,
}

impl<'a, E: Real> Product<'a, E> {
    /// `left · right[first..]`, of shape `(rows, terms, columns)`.
    pub fn new(
        left: &'a Padded<E>,
        (right, first): (&'a Padded<E>, usize),
        (rows, terms, columns): (usize, usize, usize),
    ) -> Self {
        let (steps, right_stride) = ((left.stride, 1), right.stride);
        let (left, right) = (left.row(0), right.row(first));
        Self { left, steps, right, right_stride, rows, terms, columns, lower: false }
    }

    /// The same with `leftᵀ` in the place of `left`.
    pub fn left_transposed(self) -> Self {
        Self { steps: (self.steps.1, self.steps.0), ..self }
    }

    /// Leaves out most of what lies above the diagonal.
    pub fn lower_triangle(self) -> Self {
        Self { lower: true, ..self }
    }

    /// Adds the product to `out`. Its padding gains the product with the right factor's padding.
    pub fn add_to<O: Real>(&self, level: Level, out: &mut Padded<O>) {
        if self.rows == 0 || self.terms == 0 {
            return;
        }
        let last_left = (self.rows - 1) * self.steps.0 + (self.terms - 1) * self.steps.1;
        let right_end = (self.terms - 1) * self.right_stride + padded::<E>(self.columns);
        assert!(last_left < self.left.len() && right_end <= self.right.len(), "factors too small");
        assert!(padded::<E>(self.columns) <= out.stride, "result too narrow");
        dispatch!(level, simd => self.blocks::<_, E::Native<_>, O>(simd, out));
    }

    #[inline(always)]
    fn blocks<S: Simd, V: SimdFloat<S, Element = E>, O: Real>(&self, simd: S, out: &mut Padded<O>) {
        let roomy = const { stack::<S>() == STACK };
        for column in (0..self.columns).step_by(stack::<S>() * V::LEN) {
            let mut first = if self.lower { column } else { 0 };
            while first < self.rows {
                let end = if self.lower { self.columns.min(first + 8) } else { self.columns };
                first += match (end - column).div_ceil(V::LEN) {
                    1 => self.block::<S, V, O, 8, 1>(simd, (first, column), out),
                    3 if roomy => self.block::<S, V, O, 8, 3>(simd, (first, column), out),
                    4.. if roomy => self.block::<S, V, O, 6, 4>(simd, (first, column), out),
                    _ if roomy => self.block::<S, V, O, 8, 2>(simd, (first, column), out),
                    _ => self.block::<S, V, O, 6, 2>(simd, (first, column), out),
                };
            }
        }
    }

    /// Adds `ROWS` rows of `VECTORS` vectors to the result, and returns `ROWS`.
    #[inline(always)]
    fn block<S, V, O, const ROWS: usize, const VECTORS: usize>(
        &self,
        simd: S,
        (first, column): (usize, usize),
        out: &mut Padded<O>,
    ) -> usize
    where
        S: Simd,
        V: SimdFloat<S, Element = E>,
        O: Real,
    {
        let zero = V::splat(simd, E::zero());
        let mut starts = [0; ROWS];
        for (row, start) in starts.iter_mut().enumerate() {
            *start = (first + row).min(self.rows - 1) * self.steps.0;
        }
        if self.lower {
            // A whole triangle may not fit the cache, and its cells can arrive during the sums.
            for row in first..self.rows.min(first + ROWS) {
                let cells = &out.row(row)[column..][..VECTORS * V::LEN];
                cells.iter().step_by(padded::<O>(1)).for_each(prefetch_one);
            }
        }
        let mut sums = [[zero; VECTORS]; ROWS];
        for term in 0..self.terms {
            let mut right = [zero; VECTORS];
            for (vector, right) in right.iter_mut().enumerate() {
                let at = term * self.right_stride + column + vector * V::LEN;
                // SAFETY: the vector lies within the padded columns of a row below `terms`,
                // and `add_to` checked that the last such row is there.
                *right = V::from_slice(simd, unsafe { self.right.get_unchecked(at..at + V::LEN) });
            }
            for (sums, start) in sums.iter_mut().zip(starts) {
                // SAFETY: `add_to` checked the index of the last row's last term.
                let cell = unsafe { *self.left.get_unchecked(start + term * self.steps.1) };
                for (sum, right) in sums.iter_mut().zip(right) {
                    *sum = right.mul_add(V::splat(simd, cell), *sum);
                }
            }
        }
        // Spelled out, because a loop that is not unrolled would keep `sums` in memory.
        macro_rules! add_rows {
            ($($row:literal)+) => {$(
                if $row < ROWS && first + $row < self.rows {
                    add_vectors(sums[$row % ROWS], &mut out.row_mut(first + $row)[column..]);
                }
            )+};
        }
        add_rows!(0 1 2 3 4 5 6 7);
        ROWS
    }
}

#[inline(always)]
fn add_vectors<S: Simd, V: SimdFloat<S, Element: Real>, O: Real, const VECTORS: usize>(
    vectors: [V; VECTORS],
    out: &mut [O],
) {
    let out = &mut out[..VECTORS * V::LEN];
    macro_rules! add {
        ($($vector:literal)+) => {$(
            if $vector < VECTORS {
                let out = &mut out[$vector * V::LEN..][..V::LEN];
                for (out, cell) in out.iter_mut().zip(vectors[$vector % VECTORS].as_slice()) {
                    *out += O::narrow(cell.wide());
                }
            }
        )+};
    }
    add!(0 1 2 3);
}
