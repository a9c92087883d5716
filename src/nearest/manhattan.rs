//! The nearest centre by the sum of absolute differences, which no dot product can screen.

use fearless_simd::{dispatch, prelude::*};

use super::Found;
use crate::Result;
use crate::numeric::elementary::constant;
use crate::numeric::tile::{Panels, STACK, Tile, stack, sweep, tile_rows};
use crate::numeric::{Real, Rows};
use crate::run::{Run, zeroed};

/// Centres, rounded to the rows' type.
pub struct Manhattan<T> {
    panels: Panels<T>,
    /// What margins are multiplied by.
    scale: f64,
    cycles_per_row: usize,
}

/// One thread's room for labels and margins.
pub type Room = (Vec<u32>, Vec<f32>);

impl<T: Real> Manhattan<T> {
    /// Packs `centres`.
    pub fn new(centres: Rows<'_, f64>, scale: f64) -> Self {
        let (count, width) = (centres.len(), centres.width());
        let panels = Panels::new(count, width, |centre, j| T::narrow(centres.row(centre)[j]));
        Self { panels, scale, cycles_per_row: 6 + width + count * (width + 4) / 8 }
    }

    /// The nearest centre of each row; of equally near ones, the lowest.
    pub fn labels(&self, run: &Run, rows: Rows<'_, T>) -> Result<Vec<u32>> {
        rows.require_usable(run)?;
        let (len, mut labels) =
            (Run::block_len(rows.len(), self.cycles_per_row), zeroed(rows.len())?);
        run.each(labels.chunks_mut(len).enumerate(), |(task, labels)| {
            let (picks, room) = (Vec::from_iter(0..labels.len() as u32), &mut Room::default());
            labels.copy_from_slice(
                self.find(run, rows.slice(task * len..rows.len()), &picks, room).labels,
            );
            Ok(())
        })?;
        Ok(labels)
    }

    /// Finds the nearest centre of the `picks` among `rows`.
    pub fn find<'a>(
        &self,
        run: &Run,
        rows: Rows<'_, T>,
        picks: &[u32],
        room: &'a mut Room,
    ) -> Found<'a> {
        room.0.clear();
        room.1.clear();
        dispatch!(run.simd(), simd => self.search::<_, T::Native<_>>(simd, rows, picks, room));
        Found { labels: &room.0[..picks.len()], margins: &room.1[..picks.len()] }
    }

    #[inline(always)]
    fn search<S: Simd, V: SimdFloat<S, Element = T>>(
        &self,
        simd: S,
        rows: Rows<'_, T>,
        picks: &[u32],
        (labels, margins): &mut Room,
    ) {
        let mut tile = Tile::new(rows.width());
        let rounding = 4.0 * (rows.width() + 2) as f64 * T::epsilon().wide();
        let [zero, far]: [V; 2] = [constant(simd, 0.0), constant(simd, f64::INFINITY)];
        for picks in picks.chunks(tile_rows::<S, V>()) {
            tile.fill::<S, V>(simd, rows, |slot| picks[slot.min(picks.len() - 1)] as usize);
            let (mut best, mut least, mut next) = ([zero; STACK], [far; STACK], [far; STACK]);
            sweep::<S, V, V>(
                simd,
                tile.columns::<S, V>(),
                &self.panels,
                #[inline(always)]
                |_| zero,
                #[inline(always)]
                |sum, cells, centre| sum + (cells - centre).abs(),
                #[inline(always)]
                |centre, at, sum| {
                    best[at] =
                        sum.simd_lt(least[at]).select(constant(simd, centre as f64), best[at]);
                    (least[at], next[at]) = (least[at].min(sum), next[at].min(least[at].max(sum)));
                },
            );
            for at in 0..stack::<S>() {
                let gaps = next[at] * T::narrow(1.0 - rounding) - least[at];
                labels.extend(best[at].as_slice().iter().map(|centre| centre.wide() as u32));
                margins.extend(
                    gaps.as_slice().iter().map(|gap| (gap.wide() * self.scale).min(1e30) as f32),
                );
            }
        }
    }
}

/// The distance between a row and a centre.
pub fn distance<T: Real>(row: &[T], centre: &[f64]) -> f64 {
    row.iter().zip(centre).map(|(cell, at)| (cell.wide() - at).abs()).sum()
}

/// The distance from each row to the centre that `labels` gives it.
pub fn distances<T: Real>(
    run: &Run,
    rows: Rows<'_, T>,
    centres: Rows<'_, f64>,
    labels: &[u32],
) -> Result<Vec<f64>> {
    let (len, mut distances) =
        (Run::block_len(rows.len(), 4 + rows.width()), zeroed(labels.len())?);
    run.each(distances.chunks_mut(len).enumerate(), |(task, distances)| {
        for (row, out) in (task * len..).zip(distances) {
            *out = distance(rows.row(row), centres.row(labels[row] as usize));
        }
        Ok(())
    })?;
    Ok(distances)
}
