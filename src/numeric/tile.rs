//! The register-blocked kernel that compares many rows with many others.
//!
//! One side is a [`Tile`]: a few dozen rows, transposed so that each lane holds one. The other is
//! [`Panels`], whose cells are broadcast. [`sweep`] folds every pair with any elementwise step,
//! and needs neither horizontal sums nor padded columns.

use fearless_simd::prelude::*;

use super::Rows;
use super::simd::{padded, store};

/// The most vectors that a tile has side by side.
pub const STACK: usize = 4;
/// The most rows that a tile holds under any instruction set and element type.
pub const MOST_ROWS: usize = STACK * 16;
/// How many rows of [`Panels`] are in registers at once.
pub const PANEL: usize = 4;

/// How many vectors a tile has side by side: as many as the registers of `S` allow.
#[inline(always)]
pub const fn stack<S: Simd>() -> usize {
    if S::f32s::LEN == 16 || cfg!(target_arch = "aarch64") { STACK } else { 2 }
}

/// How many rows a tile of vectors `V` holds.
#[inline(always)]
pub const fn tile_rows<S: Simd, V: SimdBase<S>>() -> usize {
    stack::<S>() * V::LEN
}

/// Scratch memory for transposed rows, aligned to a cache line.
pub struct Tile<E> {
    buffer: Vec<E>,
    offset: usize,
    width: usize,
}

impl<E: SimdElement> Tile<E> {
    /// Room for rows of `width` cells.
    pub fn new(width: usize) -> Self {
        let buffer = vec![E::default(); width.next_multiple_of(4) * MOST_ROWS + 16];
        let offset = buffer.as_ptr().align_offset(64).min(16);
        Self { buffer, offset, width }
    }

    /// Takes in row `pick(slot)` of `rows` for each slot below [`tile_rows`].
    #[inline(always)]
    pub fn fill<S: Simd, V: SimdBase<S, Element = E>>(
        &mut self,
        simd: S,
        rows: Rows<'_, E>,
        pick: impl Fn(usize) -> usize,
    ) {
        let (lanes, height) = (V::LEN, tile_rows::<S, V>());
        let cells = &mut self.buffer[self.offset..];
        for vector in 0..stack::<S>() {
            let mut starts = [0; 16];
            for (lane, start) in starts[..lanes].iter_mut().enumerate() {
                *start = pick(vector * lanes + lane) * rows.width();
            }
            let last_start = starts.into_iter().fold(0, usize::max);
            let mut first = 0;
            while first < self.width {
                let source = &rows.values()[first..];
                let spare;
                // Near the end of the rows, a whole vector can be read only from a padded copy.
                let (source, starts) = if last_start < source.len().saturating_sub(lanes - 1) {
                    (source, &starts)
                } else {
                    spare = padded_rows(source, &starts[..lanes]);
                    (spare.as_flattened(), &SPARE_STARTS)
                };
                let target = &mut cells[first * height + vector * lanes..];
                // Each arm lets the compiler drop the shuffles of the columns that it leaves out.
                // SAFETY: either way, `source` holds a whole vector at each of `starts`.
                unsafe {
                    match (self.width - first).min(lanes) {
                        ..=2 => transpose::<S, V, 2>(simd, source, starts, target),
                        3..=4 => transpose::<S, V, 4>(simd, source, starts, target),
                        5..=8 => transpose::<S, V, 8>(simd, source, starts, target),
                        9..=12 => transpose::<S, V, 12>(simd, source, starts, target),
                        _ => transpose::<S, V, 16>(simd, source, starts, target),
                    }
                }
                first += lanes;
            }
        }
    }

    /// The tile's columns, one after another, each of [`tile_rows`] cells.
    #[inline(always)]
    pub fn columns<S: Simd, V: SimdBase<S, Element = E>>(&self) -> &[E] {
        &self.buffer[self.offset..][..self.width * tile_rows::<S, V>()]
    }
}

const SPARE_STARTS: [usize; 16] =
    [0, 16, 32, 48, 64, 80, 96, 112, 128, 144, 160, 176, 192, 208, 224, 240];

#[cold]
fn padded_rows<E: SimdElement>(source: &[E], starts: &[usize]) -> [[E; 16]; 16] {
    let mut rows = [[E::default(); 16]; 16];
    for (row, &start) in rows.iter_mut().zip(starts) {
        *row = match source[start..].first_chunk() {
            Some(&whole) => whole,
            None => padded(source, start),
        };
    }
    rows
}

/// Transposes one square of lanes, and stores its first `KEEP` columns.
///
/// # Safety
/// `source` must hold a whole vector at each of `starts`. Checking each load would cost as much
/// as the shuffles do.
#[inline(always)]
unsafe fn transpose<S: Simd, V: SimdBase<S>, const KEEP: usize>(
    simd: S,
    source: &[V::Element],
    starts: &[usize; 16],
    target: &mut [V::Element],
) {
    macro_rules! unrolled {
        ($i:ident < $end:expr, $body:expr) => {
            unrolled!($i < $end, $body, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
        };
        ($i:ident < $end:expr, $body:expr, $($value:literal)+) => {
            {$(if const { $value < $end } { let $i: usize = $value; $body; })+}
        };
    }
    let mut square = [V::splat(simd, V::Element::default()); 16];
    unrolled!(i < V::LEN, {
        // SAFETY: the caller's promise.
        let cells = unsafe { source.get_unchecked(starts[i]..starts[i] + V::LEN) };
        square[i] = V::from_slice(simd, cells);
    });
    // Each perfect shuffle rotates one bit from a cell's row number into its column number.
    unrolled!(_round < V::LEN.ilog2(), {
        let before = square;
        unrolled!(i < V::LEN / 2, {
            (square[2 * i % 16], square[(2 * i + 1) % 16]) =
                before[i].interleave(before[(i + V::LEN / 2) % 16]);
        }, 0 1 2 3 4 5 6 7)
    }, 0 1 2 3);
    let height = tile_rows::<S, V>();
    let target = &mut target[..(KEEP.min(V::LEN) - 1) * height + V::LEN];
    unrolled!(i < if KEEP < V::LEN { KEEP } else { V::LEN }, store(square[i], target, i * height));
}

/// Rows interleaved [`PANEL`] at a time, in the order that [`sweep`] reads them.
#[derive(Debug, Clone)]
pub struct Panels<E> {
    cells: Vec<[E; PANEL]>,
    len: usize,
    width: usize,
}

impl<E: SimdElement> Panels<E> {
    /// Packs `len` rows of `width` cells, given by `cell(row, column)`.
    pub fn new(len: usize, width: usize, cell: impl Fn(usize, usize) -> E) -> Self {
        let mut cells = Vec::with_capacity(len.div_ceil(PANEL) * width);
        for first in (0..len).step_by(PANEL) {
            let column = |column| std::array::from_fn(|i| cell((first + i).min(len - 1), column));
            cells.extend((0..width).map(column));
        }
        Self { cells, len, width }
    }
}

/// For each row `j` of `panels` in turn, folds `sum = step(sum, tile_cells, panel_cell)` over the
/// columns from `start(j)`, and calls `emit(j, vector, sum)` for each of the tile's vectors.
#[inline(always)]
pub fn sweep<S: Simd, V: SimdBase<S>, A: Copy>(
    simd: S,
    columns: &[V::Element],
    panels: &Panels<V::Element>,
    start: impl Fn(usize) -> A,
    step: impl Fn(A, V, V) -> A,
    mut emit: impl FnMut(usize, usize, A),
) {
    let mut first = 0;
    for panel in panels.cells.chunks_exact(panels.width) {
        let mut sums = [[start(first); STACK]; PANEL];
        for (i, sums) in sums.iter_mut().enumerate().skip(1) {
            *sums = [start((first + i).min(panels.len - 1)); STACK];
        }
        for (column, cells) in columns.chunks_exact(tile_rows::<S, V>()).zip(panel) {
            for (sums, &cell) in sums.iter_mut().zip(cells) {
                let cell = V::splat(simd, cell);
                for (vector, sum) in sums[..stack::<S>()].iter_mut().enumerate() {
                    let lanes = V::from_slice(simd, &column[vector * V::LEN..][..V::LEN]);
                    *sum = step(*sum, lanes, cell);
                }
            }
        }
        // Spelled out, because a loop that is not unrolled would keep `sums` in memory.
        macro_rules! emit_rows {
            ($($i:literal)+) => {$(
                if first + $i < panels.len {
                    emit(first + $i, 0, sums[$i][0]);
                    emit(first + $i, 1, sums[$i][1]);
                    if const { stack::<S>() == STACK } {
                        emit(first + $i, 2, sums[$i][2]);
                        emit(first + $i, 3, sums[$i][3]);
                    }
                }
            )+};
        }
        emit_rows!(0 1 2 3);
        first += PANEL;
    }
}
