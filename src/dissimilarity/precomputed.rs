//! Dissimilarities that a caller has worked out.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};

use super::matrix::condensed_index;
use super::{Dissimilarity, Packed, Picks};
use crate::numeric::moments::scattered_rows;
use crate::numeric::simd::{load, prefetch};
use crate::numeric::tile::{Tile, stack, tile_rows};
use crate::numeric::{AnyRows, Real, Rows};
use crate::run::{Run, blocks};
use crate::{Error, Result, require};

/// How the cells of a matrix are laid out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// Every row against every target. If these are the same rows, it is exactly symmetric.
    Full,
    /// Square, and right only up to rounding: the cells above the diagonal speak for all.
    Upper,
    /// One row that holds the cells above the diagonal, as SciPy's `pdist` gives them.
    Condensed,
}

/// A stored matrix. Cells are not checked: see [`check_square`] and [`check_cells`].
pub struct Precomputed<'a, T> {
    cells: Rows<'a, T>,
    layout: Layout,
    len: usize,
    target_len: usize,
}

impl<'a, T: Real> Precomputed<'a, T> {
    /// Reads `cells` as `layout` says.
    pub fn new(cells: Rows<'a, T>, layout: Layout) -> Result<Self> {
        let count = cells.values().len();
        let (len, target_len) = match layout {
            Layout::Full => (cells.len(), cells.width()),
            Layout::Upper => (count.isqrt(), count.isqrt()),
            Layout::Condensed => {
                let len = (2 * count).isqrt() + 1;
                require!(
                    len * (len - 1) == 2 * count,
                    "a condensed matrix of n rows has n(n-1)/2 entries, and {count} is no such number"
                );
                (len, len)
            }
        };
        Ok(Self { cells, layout, len, target_len })
    }

    #[inline(always)]
    fn get(&self, row: usize, target: usize) -> f64 {
        let (low, high) = (row.min(target), row.max(target));
        let index = match self.layout {
            Layout::Full => row * self.target_len + target,
            _ if low == high => return 0.0,
            Layout::Upper => low * self.len + high,
            Layout::Condensed => condensed_index(self.len, low, high),
        };
        tidy(self.cells.values()[index])
    }

    /// The first target from which on a row's cells lie side by side, and those cells.
    fn stretch(&self, row: usize) -> (usize, &'a [T]) {
        let (first, start) = match self.layout {
            Layout::Full => (0, row * self.target_len),
            Layout::Upper => (row + 1, row * self.len + row + 1),
            Layout::Condensed => (row + 1, condensed_index(self.len, row, row + 1)),
        };
        (first, &self.cells.values()[start..][..self.target_len - first])
    }
}

/// Rounding may have left a cell just below zero.
#[inline(always)]
fn tidy<T: Real>(cell: T) -> f64 {
    if cell.wide() > 0.0 { cell.wide() } else { 0.0 }
}

impl<T: Real> Dissimilarity for Precomputed<'_, T> {
    fn len(&self) -> usize {
        self.len
    }

    fn target_len(&self) -> usize {
        self.target_len
    }

    fn cycles_per_pair(&self) -> usize {
        if self.layout == Layout::Full { 2 } else { 6 }
    }

    fn is_looked_up(&self) -> bool {
        true
    }

    fn pack(&self, _: &Run, targets: Picks<'_>) -> Box<dyn Packed + '_> {
        Box::new(match targets {
            Picks::Between(first, _) => Chosen { matrix: self, first, listed: None },
            Picks::Listed(listed) => Chosen { matrix: self, first: 0, listed: Some(listed.into()) },
        })
    }

    fn pairs(&self, _: &Run, pairs: &[(u32, u32)], out: &mut [f64]) {
        for (out, &(row, target)) in out.iter_mut().zip(pairs) {
            *out = self.get(row as usize, target as usize);
        }
    }

    fn stored(&self) -> Option<AnyRows<'_>> {
        (self.layout != Layout::Condensed).then(|| self.cells.into())
    }
}

struct Chosen<'a, T> {
    matrix: &'a Precomputed<'a, T>,
    first: usize,
    listed: Option<Vec<u32>>,
}

impl<T: Real> Packed for Chosen<'_, T> {
    fn fill(&self, run: &Run, rows: Picks<'_>, span: Range<usize>, out: &mut [f64], stride: usize) {
        /// Cells below the diagonal are read down a column. This many of their cache lines stay
        /// at hand for the next row.
        const REACH: usize = 64;
        let matrix = self.matrix;
        let targets = match &self.listed {
            Some(listed) => Picks::Listed(&listed[span]),
            None => (self.first + span.start..self.first + span.end).into(),
        };
        let scattered = |row| match targets {
            Picks::Between(start, end) => matrix.stretch(row).0.clamp(start, end) - start,
            Picks::Listed(listed) => listed.len(),
        };
        let most = rows.iter().map(scattered).max().unwrap_or(0);
        for piece in blocks(most, if matrix.layout == Layout::Full { most.max(1) } else { REACH }) {
            for (slot, row) in rows.iter().enumerate() {
                for position in piece.start..piece.end.min(scattered(row)) {
                    out[slot * stride + position] = matrix.get(row, targets.get(position));
                }
            }
        }
        for (slot, row) in rows.iter().enumerate().filter(|it| scattered(it.1) < targets.len()) {
            let (done, (first, cells)) = (scattered(row), matrix.stretch(row));
            let out = &mut out[slot * stride..][done..targets.len()];
            let cells = &cells[targets.get(done) - first..];
            dispatch!(run.simd(), _ => for (out, &cell) in out.iter_mut().zip(cells) {
                *out = tidy(cell);
            });
        }
    }
}

/// How far rounding may have moved a cell: a share of the cell, or of a typical one.
struct Slack {
    share: f64,
    typical: f64,
}

impl Slack {
    fn of<T: Real>(cells: &[T]) -> Self {
        let sample = scattered_rows(cells.len()).map(|index| cells[index].wide());
        let mut sample: Vec<f64> = sample.filter(|&cell| cell > 0.0 && cell.is_finite()).collect();
        sample.sort_by(f64::total_cmp);
        let typical = sample.get(sample.len() / 2).copied().unwrap_or(0.0);
        Self { share: if size_of::<T>() == 4 { 1e-4 } else { 1e-6 }, typical }
    }

    fn at(&self, cell: f64) -> f64 {
        self.share * cell.max(self.typical)
    }

    fn require_usable<T: Real>(&self, cell: T, (row, column): (usize, usize)) -> Result<()> {
        require!(
            cell.is_usable() && cell.wide() >= -self.at(0.0),
            "entry ({row}, {column}) of the precomputed matrix is {cell:?}; dissimilarities must \
             be finite and not negative"
        );
        Ok(())
    }
}

/// Refuses a matrix with a cell that is NaN, infinite or negative, by naming the first.
pub fn check_cells<T: Real>(run: &Run, matrix: &Precomputed<'_, T>) -> Result<()> {
    let slack = Slack::of(matrix.cells.values());
    run.each(blocks(matrix.len, Run::block_len(matrix.len, matrix.target_len / 2)), |block| {
        for row in block {
            let (first, cells) = matrix.stretch(row);
            let plain = |all, cell: &T| all & (*cell >= T::zero()) & (*cell <= T::LARGEST);
            if !dispatch!(run.simd(), _ => cells.iter().fold(true, plain)) {
                for (column, &cell) in (first..).zip(cells) {
                    slack.require_usable(cell, (row, column))?;
                }
            }
        }
        Ok(())
    })
}

/// Refuses a square matrix that is no dissimilarity, and says how to read one that is.
pub fn check_square<T: Real>(run: &Run, cells: Rows<'_, T>) -> Result<Layout> {
    let len = cells.len();
    require!(
        len == cells.width(),
        "a precomputed matrix must be square, not {len} by {}",
        cells.width()
    );
    let slack = Slack::of(cells.values());
    // Long runs of a row miss the cache of page addresses less, and many squares share out better.
    let side = (len / 8 / 64 * 64).clamp(128, 512);
    let check_band = |tile: &mut Tile<T>, band: Range<usize>| {
        let mut exact = true;
        for first in (band.start..len).step_by(side) {
            let columns = first..len.min(first + side);
            let square = (band.start, first, side);
            let worst = dispatch!(run.simd(), simd => asymmetry(simd, cells, square, &slack, tile));
            exact &= worst.is_none_or(|worst| worst == 0.0);
            if worst.is_none() {
                for (row, column) in band.clone().flat_map(|i| columns.clone().map(move |j| (i, j)))
                {
                    exact &= require_mirrored(cells, &slack, row, column)?;
                }
            }
        }
        for row in band {
            let cell = cells.row(row)[row];
            exact &= cell == T::zero();
            require!(
                cell.wide().abs() <= slack.at(0.0),
                "entry ({row}, {row}) of the precomputed matrix is {cell:?}, but a row is at 0 \
                 from itself; if these are similarities, turn them into dissimilarities"
            );
        }
        Ok(exact)
    };
    let mut exact = true;
    run.scan_with(blocks(len, side), || Tile::new(side), check_band, |band| exact &= band)?;
    Ok(if exact { Layout::Full } else { Layout::Upper })
}

/// The largest difference between a square's cells and their mirror images, if all is well.
#[inline(always)]
fn asymmetry<S: Simd, T: Real>(
    simd: S,
    cells: Rows<'_, T>,
    (top, left, side): (usize, usize, usize),
    slack: &Slack,
    tile: &mut Tile<T>,
) -> Option<f64> {
    let (lanes, height) = (T::Native::<S>::LEN, tile_rows::<S, T::Native<S>>());
    // A square at the edge moves back to overlap its neighbours.
    let (last, width) = (cells.len().checked_sub(side)?, cells.width());
    let [rows, columns] = [top, left].map(|first| first.min(last)..first.min(last) + side);
    let zero = T::Native::<S>::splat(simd, T::zero());
    let (mut worst, mut plain) = (zero, zero.simd_eq(zero));
    let (share, typical) = (T::narrow(slack.share), T::narrow(slack.typical));
    for first in columns.step_by(height) {
        // As rows of one cell, a row's number is its offset.
        let mirror = Rows::new(&cells.values()[first * cells.width() + rows.start..], 1);
        tile.fill::<S, T::Native<S>>(simd, mirror, |slot| slot * cells.width());
        let (mut image_row, mut image_column) = (first + height, 0);
        for (row, images) in
            rows.clone().zip(tile.columns::<S, T::Native<S>>().chunks_exact(height))
        {
            // Short runs of many rows are more than the processor foresees. Each step asks for a
            // share of the next own cells, and of the next mirror images.
            let image = image_row * width + rows.start + image_column;
            image_column += height;
            if image_column == side {
                (image_row, image_column) = (image_row + 1, 0);
            }
            for start in [row * width + first + height, image] {
                if let Some(ahead) = cells.values().get(start..start + height) {
                    prefetch(ahead);
                }
            }
            let own = &cells.row(row)[first..first + height];
            for vector in 0..stack::<S>() {
                let own: T::Native<S> = load(simd, own, vector * lanes);
                let image: T::Native<S> = load(simd, images, vector * lanes);
                let gap = (own - image).abs();
                let close = gap.simd_le(own.max(typical) * share);
                plain = plain & close & own.simd_le(T::LARGEST) & own.min(image).simd_ge(zero);
                worst = worst.max(gap);
            }
        }
    }
    plain.all_true().then_some(worst.reduce_max().wide())
}

/// Whether an entry and its mirror image are exactly alike and not negative.
fn require_mirrored<T: Real>(
    cells: Rows<'_, T>,
    slack: &Slack,
    row: usize,
    column: usize,
) -> Result<bool> {
    let (own, image) = (cells.row(row)[column], cells.row(column)[row]);
    slack.require_usable(own, (row, column))?;
    slack.require_usable(image, (column, row))?;
    if (own - image).wide().abs() > slack.at(own.wide()) {
        return Err(Error::Invalid(format!(
            "the precomputed matrix is not symmetric: entry ({row}, {column}) is {own:?} but \
             ({column}, {row}) is {image:?}; if that is meant, pass (d + d.T) / 2"
        )));
    }
    Ok(own == image && own >= T::zero())
}
