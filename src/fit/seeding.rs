//! Starting centres.

use fearless_simd::{dispatch, prelude::*};
use ndarray::Array2;
use rand::RngExt;

use super::Points;
use crate::Result;
use crate::nearest::{Search, Targets};
use crate::numeric::simd::{load, set_lanes, squared_distance};
use crate::numeric::tile::{MOST_ROWS, PANEL};
use crate::numeric::{Real, Rows, Weights};
use crate::run::{Random, Run, blocks};

/// `count` different rows, drawn in proportion to their weight.
pub fn random_rows(
    random: &mut Random,
    rows: usize,
    weights: Weights<'_>,
    count: usize,
) -> Vec<usize> {
    let Some(weights) = weights.given() else {
        return rand::seq::index::sample(random, rows, count).into_vec();
    };
    // The first arrivals of a race with exponential waiting times are such a draw.
    let wait = |(row, weight): (usize, &f64)| (-random.random::<f64>().ln() / weight, row);
    let mut waits: Vec<_> = weights.iter().enumerate().map(wait).collect();
    waits.select_nth_unstable_by(count - 1, |a, b| a.0.total_cmp(&b.0));
    waits[..count].iter().map(|&(_, row)| row).collect()
}

/// The index at which the running sum of `shares` passes `target`, and what is left of `target`
/// there. Rounding never makes it an index whose share is 0, unless all are.
pub fn locate(shares: impl Iterator<Item = f64>, mut target: f64) -> (usize, f64) {
    let mut last = (0, 0.0);
    for (index, share) in shares.enumerate() {
        if share > 0.0 {
            last = (index, target);
            if target < share {
                break;
            }
            target -= share;
        }
    }
    last
}

/// Greedy k-means++: each centre is the best of a few rows drawn by squared distance.
pub fn greedy_plus_plus<T: Real>(
    run: &Run,
    random: &mut Random,
    points: &Points<'_, T>,
    count: usize,
) -> Result<Array2<f64>> {
    // The kernel takes candidates a panel at a time, so a whole panel costs no more.
    let trials = (2 + (count as f64).ln() as usize).next_multiple_of(PANEL);
    let len = Run::block_len(points.len(), 4 + points.sketch.encoding().stride()).min(4096);
    let mut parts: Vec<Part> =
        blocks(points.len(), len).map(|b| Part::new(points, b, trials)).collect();
    let mut chosen = vec![(0, 0)];
    chosen[0].0 = draw(random, &parts);
    while chosen.len() < count {
        let &(newest, trial) = chosen.last().expect("one centre is drawn before the loop");
        let newest = points.rows.select(&[newest], T::wide);
        run.each(parts.iter_mut(), |part| {
            dispatch!(run.simd(), simd => part.admit(simd, points, Rows::of(&newest), trial));
            Ok(())
        })?;

        let rows: Vec<usize> = (0..trials).map(|_| draw(random, &parts)).collect();
        let candidates = points.rows.select(&rows, T::wide);
        let targets = Targets::new(run, points.sketch.encoding(), Rows::of(&candidates));
        let mut remaining = vec![0.0; trials];
        run.scan_with(
            parts.iter_mut(),
            || Search::new(&targets),
            |search, part| Ok(part.try_candidates(run, points, search)),
            |costs| remaining.iter_mut().zip(costs).for_each(|(sum, cost)| *sum += cost),
        )?;
        let best = (0..trials).min_by(|&a, &b| remaining[a].total_cmp(&remaining[b])).unwrap_or(0);
        chosen.push((rows[best], best));
    }
    let rows: Vec<usize> = chosen.iter().map(|&(row, _)| row).collect();
    Ok(points.rows.select(&rows, T::wide))
}

fn draw(random: &mut Random, parts: &[Part]) -> usize {
    let total = |part: &Part| part.group_costs.iter().sum::<f64>();
    let target = random.random::<f64>() * parts.iter().map(total).sum::<f64>();
    let (part, target) = locate(parts.iter().map(total), target);
    let part = &parts[part];
    let (group, target) = locate(part.group_costs.iter().copied(), target);
    let costs = part.costs[group * MOST_ROWS..][..MOST_ROWS].iter().copied();
    part.rows.start + group * MOST_ROWS + locate(costs, target).0
}

/// A block of rows, and how far each is from the centres chosen so far. Draws follow exact
/// distances, so that a duplicate of a centre is never drawn; estimates only rank the candidates.
struct Part {
    rows: std::ops::Range<usize>,
    /// Weight times squared distance, and its sums over groups of [`MOST_ROWS`].
    costs: Vec<f64>,
    group_costs: Vec<f64>,
    /// On the sketch's scale: the squared distance, and what [`Search::estimate`] last wrote.
    closest: Vec<f32>,
    estimates: Vec<f32>,
    errors: Vec<f32>,
    /// The weights in `f32`, with zeros as padding.
    shares: Vec<f32>,
    is_fresh: bool,
}

impl Part {
    fn new<T: Real>(points: &Points<'_, T>, rows: std::ops::Range<usize>, trials: usize) -> Self {
        let len = rows.len().next_multiple_of(MOST_ROWS);
        let mut costs: Vec<f64> = rows.clone().map(|row| points.weights.of(row)).collect();
        costs.resize(len, 0.0);
        let group_costs = costs.chunks(MOST_ROWS).map(|group| group.iter().sum()).collect();
        let shares = costs.iter().map(|&weight| weight as f32).collect();
        let mut closest = vec![f32::INFINITY; rows.len()];
        closest.resize(len, 0.0);
        let (estimates, errors) = (vec![0.0; trials * len], vec![0.0; len]);
        Self { rows, costs, group_costs, closest, estimates, errors, shares, is_fresh: true }
    }

    /// Takes in a new centre, which was candidate number `trial`.
    #[inline(always)]
    fn admit<S: Simd, T: Real>(
        &mut self,
        simd: S,
        points: &Points<'_, T>,
        centre: Rows<'_, f64>,
        trial: usize,
    ) {
        let scale = points.sketch.encoding().scale();
        let estimates = &self.estimates[trial * self.closest.len()..];
        for (group, group_cost) in self.group_costs.iter_mut().enumerate() {
            let first = group * MOST_ROWS;
            let mut maybe_closer = 0;
            for offset in (0..MOST_ROWS).step_by(S::f32s::LEN) {
                let closest: S::f32s = load(simd, &self.closest, first + offset);
                let reach = closest + load::<S, S::f32s>(simd, &self.errors, first + offset);
                let farther = load::<S, S::f32s>(simd, estimates, first + offset).simd_gt(reach);
                maybe_closer |= (!farther).to_bitmask() << offset;
            }
            maybe_closer &= u64::MAX >> (first + MOST_ROWS).saturating_sub(self.rows.len());
            for slot in set_lanes(maybe_closer) {
                let (slot, row) = (first + slot, self.rows.start + first + slot);
                let distance = squared_distance(simd, (points.rows, row), (centre, 0));
                let cost = points.weights.of(row) * distance;
                if self.is_fresh || cost < self.costs[slot] {
                    self.costs[slot] = cost;
                    self.closest[slot] = ((distance * scale * scale) as f32).min(1e30);
                }
            }
            if maybe_closer != 0 {
                let mut sum = S::f64s::splat(simd, 0.0);
                for offset in (0..MOST_ROWS).step_by(S::f64s::LEN) {
                    sum += load::<S, S::f64s>(simd, &self.costs, first + offset);
                }
                *group_cost = sum.reduce_sum();
            }
        }
        self.is_fresh = false;
    }

    /// For each candidate, the estimated cost of these rows if it became a centre.
    fn try_candidates<T: Real>(
        &mut self,
        run: &Run,
        points: &Points<'_, T>,
        search: &mut Search<'_>,
    ) -> Vec<f64> {
        #[inline(always)]
        fn cost<S: Simd>(simd: S, estimates: &[f32], closest: &[f32], shares: &[f32]) -> f64 {
            let lanes = S::f32s::LEN;
            let mut sum = S::f32s::splat(simd, 0.0);
            let rows = closest.chunks_exact(lanes).zip(shares.chunks_exact(lanes));
            for (estimates, (closest, shares)) in estimates.chunks_exact(lanes).zip(rows) {
                let estimates = S::f32s::from_slice(simd, estimates).max(0.0);
                let distances = estimates.min(S::f32s::from_slice(simd, closest));
                sum += distances * S::f32s::from_slice(simd, shares);
            }
            sum.reduce_sum().into()
        }
        let words = points.sketch.words().slice(self.rows.clone());
        search.estimate(run, words, &self.closest, &mut self.estimates, &mut self.errors);
        let cost = |estimates| dispatch!(run.simd(), simd => cost(simd, estimates, &self.closest, &self.shares));
        self.estimates.chunks_exact(self.closest.len()).map(cost).collect()
    }
}
