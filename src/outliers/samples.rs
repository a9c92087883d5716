//! How far a row lies from the nearest row in each of several small samples.
//!
//! A few outliers that lie together hide each other from their neighbours, but are seldom in one
//! small sample. The cost is linear in the rows.

use fearless_simd::{dispatch, prelude::*};

use crate::numeric::Rows;
use crate::numeric::simd::store;
use crate::numeric::tile::{MOST_ROWS, Panels, STACK, Tile, stack, sweep, tile_rows};
use crate::run::{Run, zeroed};
use crate::{Result, require};

/// A row's place in its sample rides in these low bits of its squared distance.
const PLACE: u32 = 31;
/// The nearest rows of this many samples settle which column is to blame.
const WITNESSES: usize = 5;

/// Samples of equal size, one after another.
struct Samples<'a> {
    rows: Rows<'a, f32>,
    size: usize,
    panels: Vec<Panels<f32>>,
}

/// Each row's mean distance to the nearest in each `size` rows of `samples`, where one copy of the
/// row itself does not count; and which of the `owners` of the columns adds most to it.
pub fn isolation(
    run: &Run,
    rows: Rows<'_, f32>,
    (samples, size): (Rows<'_, f32>, usize),
    owners: &[u32],
) -> Result<(Vec<f64>, Vec<u32>)> {
    let width = rows.width();
    require!(
        (2..=PLACE as usize + 1).contains(&size)
            && samples.len() >= size
            && (samples.width(), owners.len()) == (width, width),
        "the samples do not suit the rows"
    );
    let pack = |sample| Panels::new(size, width, |i, j| samples.row(sample * size + i)[j]);
    let samples =
        Samples { rows: samples, size, panels: (0..samples.len() / size).map(pack).collect() };
    let task = Run::block_len(rows.len(), samples.rows.len() * (width + 4) / 32);
    let (mut scores, mut blamed) = (zeroed(rows.len())?, zeroed(rows.len())?);
    run.scan_with(
        scores.chunks_mut(task).zip(blamed.chunks_mut(task)).enumerate(),
        || Tile::new(width),
        |tile, (index, (scores, blamed))| {
            let rows = rows.slice(index * task..index * task + scores.len());
            dispatch!(run.simd(), simd => samples.judge(simd, tile, rows, owners, (scores, blamed)));
            Ok(())
        },
        |()| {},
    )?;
    Ok((scores, blamed))
}

impl Samples<'_> {
    #[inline(always)]
    fn judge<S: Simd>(
        &self,
        simd: S,
        tile: &mut Tile<f32>,
        rows: Rows<'_, f32>,
        owners: &[u32],
        (scores, blamed): (&mut [f64], &mut [u32]),
    ) {
        let (height, lanes) = (tile_rows::<S, S::f32s>(), S::f32s::LEN);
        let witnesses = WITNESSES.min(self.panels.len());
        let mut squares = vec![0.0; rows.width()];
        for first in (0..rows.len()).step_by(height) {
            tile.fill::<S, S::f32s>(simd, rows, |slot| (first + slot).min(rows.len() - 1));
            let mut totals = [S::f32s::splat(simd, 0.0); STACK];
            let mut places = [[0; MOST_ROWS]; WITNESSES];
            for (sample, panels) in self.panels.iter().enumerate() {
                let nearest = nearest_other(simd, tile.columns::<S, S::f32s>(), panels);
                for vector in 0..stack::<S>() {
                    totals[vector] += (nearest[vector] & !PLACE).bitcast::<S::f32s>().sqrt();
                    if let Some(places) = places.get_mut(sample) {
                        store(nearest[vector] & PLACE, places, vector * lanes);
                    }
                }
            }
            for slot in 0..height.min(rows.len() - first) {
                let total = totals[slot / lanes].as_slice()[slot % lanes];
                scores[first + slot] = f64::from(total) / self.panels.len() as f64;
                let near = (0..witnesses).map(|s| s * self.size + places[s][slot] as usize);
                let near = near.map(|row| self.rows.row(row));
                blamed[first + slot] = culprit(rows.row(first + slot), near, owners, &mut squares);
            }
        }
    }
}

/// The bits of the least squared distance, or of the next if that is 0, with the [`PLACE`].
#[inline(always)]
fn nearest_other<S: Simd>(simd: S, columns: &[f32], panels: &Panels<f32>) -> [S::u32s; STACK] {
    let mut least = [S::u32s::splat(simd, u32::MAX); STACK];
    let mut second = least;
    sweep::<S, S::f32s, S::f32s>(
        simd,
        columns,
        panels,
        #[inline(always)]
        |_| S::f32s::splat(simd, 0.0),
        #[inline(always)]
        |sum, cells, cell| (cells - cell).mul_add(cells - cell, sum),
        #[inline(always)]
        |place, vector, sum| {
            let bits = (sum.bitcast::<S::u32s>() & !PLACE) | place as u32;
            second[vector] = second[vector].min(least[vector].max(bits));
            least[vector] = least[vector].min(bits);
        },
    );
    for vector in 0..stack::<S>() {
        least[vector] = least[vector].simd_gt(PLACE).select(least[vector], second[vector]);
    }
    least
}

/// For each row, the owner of the columns in which it differs most from its `near` ones of `others`.
pub fn blame(
    run: &Run,
    (rows, others): (Rows<'_, f32>, Rows<'_, f32>),
    near: Rows<'_, usize>,
    owners: &[u32],
) -> Result<Vec<u32>> {
    let width = rows.width();
    require!(
        (others.width(), owners.len(), near.len()) == (width, width, rows.len())
            && near.values().iter().all(|&row| row < others.len()),
        "the neighbours do not suit the rows"
    );
    let task = Run::block_len(rows.len(), near.width() * width);
    let mut blamed = zeroed(rows.len())?;
    run.each(blamed.chunks_mut(task).enumerate(), |(index, blamed)| {
        let mut squares = vec![0.0; width];
        for (row, blamed) in (index * task..).zip(blamed) {
            let near = near.row(row).iter().map(|&other| others.row(other));
            *blamed = culprit(rows.row(row), near, owners, &mut squares);
        }
        Ok(())
    })?;
    Ok(blamed)
}

/// Columns with one owner, such as a category's indicators, stand together and count together.
#[inline(always)]
fn culprit<'a>(
    row: &[f32],
    near: impl Iterator<Item = &'a [f32]>,
    owners: &[u32],
    squares: &mut [f32],
) -> u32 {
    squares.fill(0.0);
    for other in near {
        for ((square, a), b) in squares.iter_mut().zip(row).zip(other) {
            *square += (a - b) * (a - b);
        }
    }
    if owners.last().is_some_and(|&last| last as usize + 1 < owners.len()) {
        let (mut sum, mut last) = (0.0, u32::MAX);
        for (square, &owner) in squares.iter_mut().zip(owners) {
            sum = if owner == last { sum + *square } else { *square };
            (*square, last) = (sum, owner);
        }
    }
    // As one integer, so that the greatest is found in vectors and without a branch.
    let joined = |(sum, owner): (&f32, &u32)| u64::from(sum.to_bits()) << 32 | u64::from(!owner);
    !(squares.iter().zip(owners).map(joined).fold(0, u64::max) as u32)
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;

    use super::*;
    use crate::testing::every_simd_level;

    #[test]
    fn scores_agree_with_measuring_every_pair() {
        for run in every_simd_level() {
            for (len, width, size) in [(6, 1, 2), (150, 3, 7), (200, 37, 32)] {
                let wavy = |(i, j): (usize, usize)| (((i % 90) * (j + 3)) as f32).sin();
                let table = Array2::from_shape_fn((len, width), wavy);
                let (rows, owners) = (Rows::of(&table), Vec::from_iter(0..width as u32));
                let samples = rows.slice(0..3 * size);
                let (scores, _) = isolation(&run, rows, (samples, size), &owners).unwrap();
                for (row, score) in rows.iter().zip(scores) {
                    let nearest = |sample: usize| {
                        let gap = |other: &[f32]| -> f32 {
                            row.iter().zip(other).map(|(a, b)| (a - b) * (a - b)).sum()
                        };
                        let sample = rows.slice(sample * size..(sample + 1) * size);
                        let mut gaps: Vec<f32> = sample.iter().map(gap).collect();
                        gaps.sort_by(f32::total_cmp);
                        f64::from(gaps[usize::from(gaps[0] == 0.0)].sqrt())
                    };
                    assert!((score - (0..3).map(nearest).sum::<f64>() / 3.0).abs() < 1e-4);
                }
            }
        }
    }
}
