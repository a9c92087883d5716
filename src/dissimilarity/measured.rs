//! Dissimilarities that are worked out from rows.

use std::ops::Range;

use fearless_simd::{Simd, dispatch};

use super::formulas::{Chebyshev, Hamming, Jaccard, Manhattan, Minkowski, Squares};
use super::kernel::{self, Column, Formula};
use super::{Dissimilarity, Geometry, Gower, Norm, Packed, Picks, STRIP};
use crate::numeric::AnyRows;
use crate::numeric::multiply::Padded;
use crate::numeric::tile::{PANEL, tile_rows};
use crate::run::{Run, blocks};
use crate::{Result, require};

/// A way to compare two rows. Some take rows as [`super::prepare`] leaves them.
#[derive(Debug, Clone)]
pub enum Metric {
    /// The straight-line distance.
    Euclidean,
    /// Its square.
    SquaredEuclidean,
    /// The sum of absolute differences.
    Manhattan,
    /// The largest absolute difference.
    Chebyshev,
    /// The norm with this power.
    Minkowski(f64),
    /// One minus the dot product of rows of length 1.
    Cosine,
    /// The angle between points on the unit sphere.
    Haversine,
    /// The share of columns that differ.
    Hamming,
    /// The share that differ of the flags that either row has, 64 to a cell.
    Jaccard,
    /// Gower's coefficient.
    Gower(Gower),
}

/// The dissimilarities from `rows` to `targets`, or else among `rows`. Cells are not checked.
pub fn measure<'a>(
    metric: Metric,
    rows: AnyRows<'a>,
    targets: Option<AnyRows<'a>>,
) -> Result<Box<dyn Dissimilarity + 'a>> {
    let (within, targets, width) = (targets.is_none(), targets.unwrap_or(rows), rows.width());
    require!(width == targets.width(), "the tables have {width} and {} columns", targets.width());
    require!(rows.len().max(targets.len()) < 1 << 31, "a table has over 2,147,483,647 rows");
    macro_rules! with {
        ($formula:expr, $norm:expr) => {
            Box::new(Measured { formula: $formula, rows, targets, within, norm: $norm })
        };
    }
    Ok(match metric {
        Metric::Euclidean => with!(Squares::Root, Some(Norm::Euclidean)),
        Metric::SquaredEuclidean => with!(Squares::Times(1.0), Some(Norm::Squared)),
        Metric::Cosine => with!(Squares::Times(0.5), Some(Norm::Squared)),
        Metric::Haversine => with!(Squares::Angle, Some(Norm::Squared)),
        Metric::Manhattan => with!(Manhattan, Some(Norm::Manhattan)),
        Metric::Chebyshev => with!(Chebyshev, Some(Norm::Chebyshev)),
        Metric::Minkowski(power) => with!(Minkowski(power), None),
        Metric::Hamming => with!(Hamming(width as f64), None),
        Metric::Jaccard => with!(Jaccard, None),
        Metric::Gower(gower) => {
            require!(gower.width() == width, "there must be one weight for each column");
            with!(gower, None)
        }
    })
}

struct Measured<'a, F> {
    formula: F,
    rows: AnyRows<'a>,
    targets: AnyRows<'a>,
    within: bool,
    norm: Option<Norm>,
}

impl<F: Formula> Measured<'_, F> {
    #[cold]
    fn carefully(&self, row: usize, target: usize) -> f64 {
        if self.within && row == target {
            return 0.0;
        }
        self.formula.carefully(&self.rows.wide_row(row), &self.targets.wide_row(target))
    }
}

/// Transposes up to a strip of rows.
pub(super) fn lay_strip(
    rows: AnyRows<'_>,
    picks: impl Iterator<Item = usize>,
    strip: &mut [Column],
) {
    for (slot, row) in picks.enumerate() {
        rows.read_row(row, strip.iter_mut().map(|column| &mut column.0[slot % STRIP]));
    }
}

impl<F: Formula> Dissimilarity for Measured<'_, F> {
    fn len(&self) -> usize {
        self.rows.len()
    }

    fn target_len(&self) -> usize {
        self.targets.len()
    }

    fn cycles_per_pair(&self) -> usize {
        self.formula.cycles(self.rows.width())
    }

    fn pack(&self, run: &Run, targets: Picks<'_>) -> Box<dyn Packed + '_> {
        fn height<S: Simd>(_: S) -> usize {
            tile_rows::<S, S::f64s>()
        }
        let (width, height) = (self.targets.width(), dispatch!(run.simd(), simd => height(simd)));
        let mut tiles = Padded::new(1, targets.len().next_multiple_of(height) * width);
        for (slot, target) in targets.iter().enumerate() {
            let tile = &mut tiles.row_mut(0)[slot / height * height * width..][..height * width];
            self.targets.read_row(target, tile[slot % height..].iter_mut().step_by(height));
        }
        let names = targets.iter().take(if F::DEFERS { usize::MAX } else { 0 }).collect();
        Box::new(Tiles { measured: self, tiles, names })
    }

    fn pairs(&self, run: &Run, pairs: &[(u32, u32)], out: &mut [f64]) {
        let mut strips = vec![Column([0.0; STRIP]); 2 * self.rows.width()];
        let (left, right) = strips.split_at_mut(self.rows.width());
        for (pairs, out) in pairs.chunks(STRIP).zip(out.chunks_mut(STRIP)) {
            lay_strip(self.rows, pairs.iter().map(|pair| pair.0 as usize), left);
            lay_strip(self.targets, pairs.iter().map(|pair| pair.1 as usize), right);
            let (formula, strips) = (&self.formula, [&*left, &*right]);
            let found = dispatch!(run.simd(), s => kernel::zip(s, formula, strips, pairs.len()));
            for ((out, value), &(row, target)) in out.iter_mut().zip(found).zip(pairs) {
                let deferred = F::DEFERS && value.is_nan();
                *out = if deferred { self.carefully(row as usize, target as usize) } else { value };
            }
        }
    }

    fn euclidean(&self) -> Option<AnyRows<'_>> {
        (self.norm == Some(Norm::Euclidean)).then_some(self.rows)
    }

    fn geometry(&self) -> Option<Geometry<'_>> {
        self.norm.map(|norm| Geometry { rows: self.rows, targets: self.targets, norm })
    }
}

struct Tiles<'a, F> {
    measured: &'a Measured<'a, F>,
    /// As [`kernel::fill`] takes them.
    tiles: Padded<f64>,
    /// Which target is at each position, if the formula may need to look at it again.
    names: Vec<usize>,
}

impl<F: Formula> Tiles<'_, F> {
    fn fill_by<const ROWS: usize>(
        &self,
        run: &Run,
        rows: Picks<'_>,
        span: Range<usize>,
        (out, stride): (&mut [f64], usize),
    ) {
        /// The tiles that every panel passes over should stay in the second cache.
        const CELLS_IN_CACHE: usize = 32_768;
        let Measured { formula, rows: table, .. } = self.measured;
        let width = table.width();
        let mut panels = vec![[0.0; ROWS]; rows.len().div_ceil(ROWS) * width];
        for (slot, row) in rows.iter().enumerate() {
            let panel = &mut panels[slot / ROWS * width..][..width];
            table.read_row(row, panel.iter_mut().map(|cells| &mut cells[slot % ROWS]));
        }
        let reach = (CELLS_IN_CACHE / width).max(1).next_multiple_of(STRIP);
        for start in (span.start / STRIP * STRIP..span.end).step_by(reach) {
            let piece = start.max(span.start)..span.end.min(start + reach);
            for (block, panel) in blocks(rows.len(), ROWS).zip(panels.chunks_exact(width)) {
                let out = &mut out[block.start * stride + piece.start - span.start..];
                let (panel, tiles) = ((panel, block.len()), (self.tiles.row(0), piece.clone()));
                let place = (&mut *out, stride);
                if dispatch!(run.simd(), simd => kernel::fill(simd, formula, panel, tiles, place)) {
                    self.mend(rows.slice(block), piece.clone(), out, stride);
                }
            }
        }
    }

    fn mend(&self, rows: Picks<'_>, span: Range<usize>, out: &mut [f64], stride: usize) {
        for (slot, row) in rows.iter().enumerate() {
            for (cell, &target) in out[slot * stride..].iter_mut().zip(&self.names[span.clone()]) {
                if cell.is_nan() {
                    *cell = self.measured.carefully(row, target);
                }
            }
        }
    }
}

impl<F: Formula> Packed for Tiles<'_, F> {
    fn fill(&self, run: &Run, rows: Picks<'_>, span: Range<usize>, out: &mut [f64], stride: usize) {
        match rows.len() {
            _ if span.is_empty() => {}
            ..=2 => self.fill_by::<1>(run, rows, span, (out, stride)),
            _ => self.fill_by::<PANEL>(run, rows, span, (out, stride)),
        }
    }
}
