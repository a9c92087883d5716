//! The search for the landmarks' map: annealed nudges, then gradient steps.

use fearless_simd::dispatch;
use ndarray::{Array1, Array2};
use rand::RngExt;

use super::forces::{BLOCK, Forces, Lanes, Strain, from_lanes, to_lanes, wanted};
use crate::Result;
use crate::dissimilarity::Dissimilarity;
use crate::fit::descent::Descent;
use crate::fit::{Outcome, Stop};
use crate::run::{Run, Stream, blocks, zeroed};

/// Every wanted distance among rows in random order, a block at a time.
pub struct Layout {
    wanted: Vec<Lanes>,
    len: usize,
    dimensions: usize,
    inverse: bool,
    /// The mean weight of a pair that is not a mere bound, counting those that are as 0.
    mean_weight: f64,
    /// For each row, the first that is at no distance from it.
    twins: Vec<usize>,
}

/// How the learning rate falls.
#[derive(Debug, Clone, Copy)]
pub struct Cooling {
    /// The first rate.
    pub from: f64,
    /// The last rate.
    pub to: f64,
    /// How many times the pivots catch up with their rows.
    pub rounds: usize,
}

impl Layout {
    /// Measures `source` in `unit`s. A pair beyond the `reach` of either row is only a bound.
    pub fn new(
        run: &Run,
        source: &dyn Dissimilarity,
        (unit, reach): (f64, &[f64]),
        dimensions: usize,
        inverse: bool,
    ) -> Result<Self> {
        #[inline(always)]
        fn convert(tile: &[f64], per_unit: f64, reach: [&[f64]; 2], out: &mut [Lanes]) {
            for ((out, tile), &theirs) in
                out.iter_mut().zip(tile.as_chunks::<BLOCK>().0).zip(reach[0])
            {
                for ((out, &distance), &own) in out.0.iter_mut().zip(tile).zip(reach[1]) {
                    *out = wanted(distance, per_unit, if own < theirs { own } else { theirs });
                }
            }
        }
        let len = source.len();
        let mut cells = zeroed::<Lanes>(len.div_ceil(BLOCK) * len)?;
        let found = run.map(blocks(len, BLOCK).zip(cells.chunks_mut(len)), |(rows, out)| {
            let (targets, mut tile) =
                (source.pack(run, rows.clone().into()), vec![1.0; BLOCK * BLOCK]);
            let mut twins: Vec<usize> = rows.clone().collect();
            for pivots in blocks(len, BLOCK) {
                run.check()?;
                targets.fill(run, pivots.clone().into(), 0..rows.len(), &mut tile, BLOCK);
                let (reach, out) =
                    ([&reach[pivots.clone()], &reach[rows.clone()]], &mut out[pivots.clone()]);
                dispatch!(run.simd(), _ => convert(&tile, 1.0 / unit, reach, out));
                if pivots.start < rows.end && dispatch!(run.simd(), _ => has_zero(&tile)) {
                    for (pivot, tile) in pivots.zip(tile.as_chunks::<BLOCK>().0) {
                        let same =
                            twins.iter_mut().zip(tile).filter(|(_, distance)| **distance == 0.0);
                        same.for_each(|(twin, _)| *twin = pivot.min(*twin));
                    }
                }
            }
            Ok(twins)
        })?;
        // The rows are in random order, so the first block is a fair sample.
        let sample = cells[..len].iter().flat_map(|lanes| &lanes.0[..BLOCK.min(len)]);
        let (count, sum) = (sample.filter(|&&cell| cell > 0.0))
            .fold((0.0, 0.0), |(count, sum), &cell| (count + 1.0, sum + f64::from(cell)));
        let share = f64::max(count, 1.0) / (len * BLOCK.min(len)) as f64;
        let mean_weight = if inverse && sum > 0.0 { count / sum } else { share };
        Ok(Self { wanted: cells, len, dimensions, inverse, mean_weight, twins: found.concat() })
    }

    fn forces<'a>(&'a self, pivots: &'a [f32], block: usize) -> Forces<'a> {
        Forces {
            pivots,
            wanted: &self.wanted[block * self.len..][..self.len],
            inverse: self.inverse,
        }
    }

    /// Stochastic proximity embedding. In a round, each block of rows meets a random run of
    /// pivots, which stand where their rows began the round, so that blocks are independent.
    pub fn anneal(
        &self,
        run: &Run,
        stream: Stream,
        cooling: Cooling,
        map: &mut [f32],
    ) -> Result<()> {
        let (len, dimensions) = (self.len, self.dimensions);
        for round in 0..cooling.rounds {
            let rate = cooling.from
                * (cooling.to / cooling.from).powf(round as f64 / (cooling.rounds - 1) as f64);
            let rate = if self.inverse { rate / self.mean_weight } else { rate };
            // Enough pivots for a row to reach its place among them, and no more.
            let count = ((2.5 / (rate * self.mean_weight)) as usize).max(8).min(len);
            // Rounds follow so closely that threads stay awake, and far smaller tasks pay.
            let (pivots, task) = (map.to_vec(), Run::block_len(len, 16 * count));
            run.each(map.chunks_mut(task * dimensions).enumerate(), |(index, map)| {
                let mut random = stream.branch(round).branch(index).random();
                for (block, map) in map.chunks_mut(BLOCK * dimensions).enumerate() {
                    let forces = self.forces(&pivots, index * task / BLOCK + block);
                    let (mut at, first) = (to_lanes(map, dimensions), random.random_range(0..len));
                    forces.nudge(run, &mut at, first..len.min(first + count), rate as f32);
                    forces.nudge(run, &mut at, 0..(first + count).saturating_sub(len), rate as f32);
                    from_lanes(&at, map, |cell| cell);
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    fn strains(&self, run: &Run, map: &[f32]) -> Result<Vec<Strain>> {
        let task = Run::block_len(self.len, self.len / 2);
        let found = run.map(map.chunks(task * self.dimensions).enumerate(), |(index, rows)| {
            let strain = |(block, rows)| {
                self.forces(map, index * task / BLOCK + block)
                    .strain(run, &to_lanes(rows, self.dimensions))
            };
            Ok(rows.chunks(BLOCK * self.dimensions).enumerate().map(strain).collect::<Vec<_>>())
        })?;
        Ok(found.into_iter().flatten().collect())
    }

    /// Follows the gradient over all pairs. Returns the map, its weighted error and the outcome.
    pub fn polish(
        &self,
        run: &Run,
        map: &[f32],
        stop: Stop,
    ) -> Result<(Array2<f64>, f64, Outcome)> {
        let dimensions = self.dimensions;
        let loss = |point: &Array1<f64>| {
            let map: Vec<f32> = point.iter().map(|&cell| cell as f32).collect();
            let (mut stress, mut gradient) = (0.0, vec![0.0; map.len()]);
            for (strain, out) in
                self.strains(run, &map)?.iter().zip(gradient.chunks_mut(BLOCK * dimensions))
            {
                stress += strain.stress.0[..out.len() / dimensions]
                    .iter()
                    .map(|&sum| f64::from(sum))
                    .sum::<f64>();
                from_lanes(&strain.pull, out, |pull| -f64::from(pull));
            }
            // Each pair was met from both ends, and the slope of a square is twice its root.
            Ok((stress / 4.0, Array1::from(gradient)))
        };
        let strains = self.strains(run, map)?;
        let scale =
            |row: usize| 1.0 / f64::from(strains[row / BLOCK].weight.0[row % BLOCK]).max(1.0);
        let scales = Array1::from_shape_fn(map.len(), |cell| scale(cell / dimensions));
        let negligible = 1e-8 * self.mean_weight * (self.len * self.len) as f64;
        let mut point: Array1<f64> = map.iter().map(|&cell| f64::from(cell)).collect();
        let (stress, outcome) =
            Descent { loss: &loss, scales, stop, negligible }.minimise(run, &mut point)?;
        let mut map = point.into_shape_with_order((self.len, dimensions)).expect("whole rows");
        for (row, &twin) in self.twins.iter().enumerate() {
            (0..dimensions).for_each(|column| map[(row, column)] = map[(twin, column)]);
        }
        Ok((map, stress, outcome))
    }
}

/// No early exit, so that it vectorises.
#[inline(always)]
fn has_zero(cells: &[f64]) -> bool {
    let mut found = false;
    for &cell in cells {
        found |= cell == 0.0;
    }
    found
}
