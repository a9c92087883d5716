//! Placing rows on a finished map of landmarks, each on its own.

use std::ops::Range;

use fearless_simd::dispatch;
use ndarray::Array2;

use super::Keeping;
use super::forces::{BLOCK, Forces, Lanes, from_lanes, to_lanes, wanted};
use crate::dissimilarity::{Dissimilarity, Picks};
use crate::numeric::Rows;
use crate::run::{Run, blocks, zeroed};
use crate::{Result, require};

/// The rows that are measured and transposed together: a cache line of each pivot's lanes.
const BAND: usize = 16;
/// A step that averages a row's corrections covers about half the way, and twice it never hurts.
const STRIDE: f32 = 1.6;

/// The coordinates of every row of `source`, given the `map` of those targets that are `landmarks`.
///
/// A row starts on its nearest landmark, and stays there if it is that landmark's twin.
pub fn place(
    run: &Run,
    (source, landmarks): (&dyn Dissimilarity, Picks<'_>),
    map: Rows<'_, f64>,
    keeping: Keeping,
) -> Result<Array2<f64>> {
    let (len, count, dimensions) = (source.len(), map.len(), map.width());
    require!(landmarks.len() == count && count > 0, "the model does not suit its landmarks");
    let unit = super::unit_of(map.values().iter().copied());
    let pivots: Vec<f32> = map.values().iter().map(|cell| (cell / unit) as f32).collect();
    let targets = source.pack(run, landmarks);
    let steps =
        (16_384 / count).clamp(if matches!(keeping, Keeping::Within(_)) { 8 } else { 5 }, 60);
    let scratch = || (vec![0.0; BAND * count], vec![0.0; BAND * count], vec![Lanes::ZERO; count]);
    let fold = |(tile, band, lanes): &mut (Vec<f64>, Vec<f32>, Vec<Lanes>),
                (rows, out): (Range<usize>, &mut [f64])| {
        let mut nearest = Vec::with_capacity(BLOCK);
        for part in blocks(rows.len(), BAND) {
            targets.fill(
                run,
                (rows.start + part.start..rows.start + part.end).into(),
                0..count,
                tile,
                count,
            );
            for (distances, band) in
                tile.chunks_exact_mut(count).zip(band.chunks_exact_mut(count)).take(part.len())
            {
                nearest.push(dispatch!(run.simd(), _ => prepare(distances, unit, (keeping, dimensions), band)));
            }
            for (pivot, lanes) in lanes.iter_mut().enumerate() {
                for (slot, lane) in lanes.0[part.start..][..BAND].iter_mut().enumerate() {
                    *lane = band[slot * count + pivot];
                }
            }
        }
        let starts =
            nearest.iter().flat_map(|&(pivot, _)| &pivots[pivot * dimensions..][..dimensions]);
        let mut at = to_lanes(&starts.copied().collect::<Vec<_>>(), dimensions);
        let forces = Forces { pivots: &pivots, wanted: lanes, inverse: keeping == Keeping::Sammon };
        for _ in 0..steps {
            let strain = forces.strain(run, &at);
            for (at, pull) in at.iter_mut().zip(&strain.pull) {
                for ((at, pull), weight) in at.0.iter_mut().zip(pull.0).zip(strain.weight.0) {
                    *at += STRIDE * pull / weight.max(f32::MIN_POSITIVE);
                }
            }
        }
        from_lanes(&at, out, |cell| f64::from(cell) * unit);
        for (out, (pivot, is_twin)) in out.chunks_exact_mut(dimensions).zip(nearest) {
            if is_twin {
                out.copy_from_slice(map.row(pivot));
            }
        }
        Ok(rows.end)
    };
    let mut out = zeroed(len * dimensions)?;
    let tasks = blocks(len, BLOCK).zip(out.chunks_mut(BLOCK * dimensions));
    run.scan_with(tasks, scratch, fold, |done| run.report_from_task(done as f64 / len as f64))?;
    Ok(Array2::from_shape_vec((len, dimensions), out).expect("whole rows"))
}

/// Writes what one row wants. Returns its nearest landmark, and whether that is its twin.
#[inline(always)]
fn prepare(
    distances: &[f64],
    unit: f64,
    (keeping, dimensions): (Keeping, usize),
    out: &mut [f32],
) -> (usize, bool) {
    let mut reach = if let Keeping::Within(cutoff) = keeping { cutoff } else { f64::INFINITY };
    // The bits of distances order as the distances do, and integers vectorise.
    let (mut least, mut near) = (u64::MAX, 0);
    for &distance in distances {
        least = least.min(distance.to_bits());
        near += usize::from(distance <= reach);
    }
    // It takes one landmark more than there are dimensions to fix a place.
    if near <= dimensions {
        let rank = dimensions.min(distances.len() - 1);
        reach = *distances.to_vec().select_nth_unstable_by(rank, f64::total_cmp).1;
    }
    let mut nearest = usize::MAX;
    for (index, (out, &distance)) in out.iter_mut().zip(distances).enumerate() {
        *out = wanted(distance, 1.0 / unit, reach);
        nearest = nearest.min(if distance.to_bits() == least { index } else { usize::MAX });
    }
    (nearest, least == 0)
}
