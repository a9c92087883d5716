//! The kernels: a block of rows, one in each lane, against pivots that stand still.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};

use crate::run::Run;

/// The rows in a block.
pub const BLOCK: usize = 64;
/// How many vectors are in flight, to hide the wait for a root and a division.
const DEPTH: usize = 4;
/// Distances are about 1, so this stands for none in a divisor.
const TINY: f32 = 1e-12;

/// A number for each row of a block.
#[derive(Debug, Clone, Copy)]
#[repr(C, align(64))]
pub struct Lanes(pub [f32; BLOCK]);

// SAFETY: an array of floats, for which zero bits are a value.
unsafe impl bytemuck::Zeroable for Lanes {}

impl Lanes {
    /// All zeros.
    pub const ZERO: Self = Self([0.0; BLOCK]);

    #[inline(always)]
    fn load<S: Simd>(&self, simd: S, first: usize, vector: usize) -> S::f32s {
        S::f32s::from_slice(simd, &self.0[first + vector * S::f32s::LEN..][..S::f32s::LEN])
    }

    #[inline(always)]
    fn store<S: Simd>(&mut self, first: usize, vector: usize, value: S::f32s) {
        value.store_slice(&mut self.0[first + vector * S::f32s::LEN..][..S::f32s::LEN]);
    }
}

/// What the pivots do to a block.
#[derive(Debug, Clone, Copy)]
pub struct Forces<'a> {
    /// Each pivot's coordinates in turn.
    pub pivots: &'a [f32],
    /// For each pivot, the distance wanted from each row. A negative one is only a lower bound.
    pub wanted: &'a [Lanes],
    /// Whether a pair weighs the inverse of its distance, as in Sammon's stress, or 1.
    pub inverse: bool,
}

/// The state of a block's stress.
pub struct Strain {
    /// Each row's weighted sum of squared errors.
    pub stress: Lanes,
    /// The weight of the pairs that act on each row.
    pub weight: Lanes,
    /// In each dimension, the weighted sum of the moves that would correct those pairs.
    pub pull: Vec<Lanes>,
}

impl Forces<'_> {
    /// Moves each row, whose coordinates are `at`, by `rate` of its error with each pivot in turn.
    pub fn nudge(&self, run: &Run, at: &mut [Lanes], pivots: Range<usize>, rate: f32) {
        // With a constant length, the plane's coordinates stay in registers.
        dispatch!(run.simd(), simd => match at {
            [_, _] => self.nudge_with(simd, &mut at[..2], pivots, rate),
            _ => self.nudge_with(simd, at, pivots, rate),
        });
    }

    /// Measures rows whose coordinates are `at` against every pivot.
    pub fn strain(&self, run: &Run, at: &[Lanes]) -> Strain {
        let mut pull = vec![Lanes::ZERO; at.len()];
        let [stress, weight] = dispatch!(run.simd(), simd => match at {
            [_, _] => self.strain_with(simd, &at[..2], &mut pull[..2]),
            _ => self.strain_with(simd, at, &mut pull),
        });
        Strain { stress, weight, pull }
    }

    /// One vector's distance on the map, how much longer it should be, and the pair's weight.
    #[inline(always)]
    fn pair<S: Simd>(
        &self,
        simd: S,
        (at, pivot, wanted): (&[Lanes], &[f32], &Lanes),
        first: usize,
        vector: usize,
    ) -> [S::f32s; 3] {
        let (zero, one) = (S::f32s::splat(simd, 0.0), S::f32s::splat(simd, 1.0));
        let mut square = S::f32s::splat(simd, TINY * TINY);
        for (at, &pivot) in at.iter().zip(pivot) {
            let gap = at.load(simd, first, vector) - pivot;
            square = gap.mul_add(gap, square);
        }
        let (apart, wanted) = (square.sqrt(), wanted.load(simd, first, vector));
        let error = wanted.abs() - apart;
        let weight = match self.inverse {
            true => wanted.simd_gt(TINY).select(one / wanted, zero),
            false => (wanted.simd_lt(zero) & error.simd_lt(zero)).select(zero, one),
        };
        [apart, error, weight]
    }

    #[inline(always)]
    fn nudge_with<S: Simd>(&self, simd: S, at: &mut [Lanes], span: Range<usize>, rate: f32) {
        let dimensions = at.len();
        let pivots = &self.pivots[span.start * dimensions..];
        for first in (0..BLOCK).step_by(DEPTH * S::f32s::LEN) {
            for (pivot, wanted) in pivots.chunks_exact(dimensions).zip(&self.wanted[span.clone()]) {
                for vector in 0..DEPTH {
                    let [apart, error, weight] =
                        self.pair(simd, (at, pivot, wanted), first, vector);
                    let share = (weight * rate).min(1.0) * error / apart;
                    for (at, &pivot) in at.iter_mut().zip(pivot) {
                        let now = at.load(simd, first, vector);
                        at.store::<S>(first, vector, (now - pivot).mul_add(share, now));
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn strain_with<S: Simd>(&self, simd: S, at: &[Lanes], pull: &mut [Lanes]) -> [Lanes; 2] {
        let mut sums = [Lanes::ZERO; 2];
        for first in (0..BLOCK).step_by(DEPTH * S::f32s::LEN) {
            let mut stress = [S::f32s::splat(simd, 0.0); DEPTH];
            let mut weights = stress;
            for (pivot, wanted) in self.pivots.chunks_exact(at.len()).zip(self.wanted) {
                for vector in 0..DEPTH {
                    let [apart, error, weight] =
                        self.pair(simd, (at, pivot, wanted), first, vector);
                    let force = weight * error;
                    stress[vector] = force.mul_add(error, stress[vector]);
                    weights[vector] += weight;
                    let share = force / apart;
                    for ((pull, at), &pivot) in pull.iter_mut().zip(at).zip(pivot) {
                        let gap = at.load(simd, first, vector) - pivot;
                        pull.store::<S>(
                            first,
                            vector,
                            gap.mul_add(share, pull.load(simd, first, vector)),
                        );
                    }
                }
            }
            for vector in 0..DEPTH {
                sums[0].store::<S>(first, vector, stress[vector]);
                sums[1].store::<S>(first, vector, weights[vector]);
            }
        }
        sums
    }
}

/// A distance in `unit`s, as [`Forces::wanted`] holds it: negated if it is beyond `reach`.
#[inline(always)]
pub fn wanted(distance: f64, per_unit: f64, reach: f64) -> f32 {
    // The cap keeps squares finite.
    let scaled = (distance * per_unit) as f32;
    let capped = if scaled < 1e15 { scaled } else { 1e15 };
    if distance > reach { -capped } else { capped }
}

/// The coordinates of up to a block of rows, a dimension at a time.
pub fn to_lanes(rows: &[f32], dimensions: usize) -> Vec<Lanes> {
    let mut lanes = vec![Lanes::ZERO; dimensions];
    for (lane, row) in rows.chunks_exact(dimensions).enumerate() {
        lanes.iter_mut().zip(row).for_each(|(lanes, &cell)| lanes.0[lane] = cell);
    }
    lanes
}

/// Undoes [`to_lanes`], and converts each cell.
pub fn from_lanes<T>(lanes: &[Lanes], rows: &mut [T], convert: impl Fn(f32) -> T) {
    for (lane, row) in rows.chunks_exact_mut(lanes.len()).enumerate() {
        row.iter_mut().zip(lanes).for_each(|(cell, lanes)| *cell = convert(lanes.0[lane]));
    }
}
