//! What a swap does to the cost, as sums over rows with a lane for each candidate.
//!
//! Swapping the medoid of cluster `m` for candidate `c` changes the cost by `joining[c]`, which
//! sums over all rows, plus `leaving[m][c]`, which sums over those of `m`.

use fearless_simd::prelude::*;

use crate::dissimilarity::matrix::Scale;
use crate::numeric::Real;
use crate::numeric::simd::{prefetch, store};

/// The candidates in a [`Block`].
pub const BLOCK: usize = 16;

/// A sum for each of a few candidates. Those past the last candidate collect junk.
#[derive(Debug, Clone, Copy, Default)]
#[repr(align(64))]
pub struct Block(pub [f32; BLOCK]);

/// Zeros for `candidates`.
pub fn blank(candidates: usize) -> Vec<Block> {
    vec![Block::default(); candidates.div_ceil(BLOCK)]
}

/// The sum of one candidate.
#[inline(always)]
pub fn at(blocks: &[Block], candidate: usize) -> f32 {
    blocks[candidate / BLOCK].0[candidate % BLOCK]
}

/// [`at`], to change it.
pub fn at_mut(blocks: &mut [Block], candidate: usize) -> &mut f32 {
    &mut blocks[candidate / BLOCK].0[candidate % BLOCK]
}

/// Adds `more` to `sums`, candidate by candidate.
#[inline(always)]
pub fn add_all(sums: &mut [Block], more: &[Block]) {
    for (sums, more) in sums.iter_mut().zip(more) {
        sums.0.iter_mut().zip(more.0).for_each(|(sum, more)| *sum += more);
    }
}

/// A row's two nearest medoids.
#[derive(Debug, Clone, Copy)]
pub struct Standing {
    pub cluster: u32,
    pub runner_up: u32,
    pub first: f32,
    pub second: f32,
}

impl Standing {
    pub const UNSERVED: Self = Self { cluster: 0, runner_up: 0, first: f32::MAX, second: f32::MAX };

    /// Takes in the medoid of `cluster`.
    #[inline(always)]
    pub fn meet(&mut self, cluster: u32, distance: f32) {
        if distance < self.first {
            *self = Self { cluster, runner_up: self.cluster, first: distance, second: self.first };
        } else if distance < self.second {
            (self.runner_up, self.second) = (cluster, distance);
        }
    }
}

/// A row's cells with the candidates, straight from where they lie.
#[derive(Clone, Copy)]
pub struct Line<'a, T> {
    /// They may run on past the candidates, which saves padding the last block.
    pub cells: &'a [T],
    /// The scale to put them on, unless they are on it.
    pub scale: Option<Scale>,
    /// The cells that will be read next, which memory can fetch meanwhile.
    pub next: &'a [T],
}

/// Adds a row's share.
#[inline(always)]
pub fn add_row<S: Simd, T: Real>(
    simd: S,
    line: Line<'_, T>,
    (standing, weight): (Standing, f32),
    joining: &mut [Block],
    leaving: &mut [Block],
) {
    let splat = S::f32s::splat;
    let (first, second) = (splat(simd, standing.first), splat(simd, standing.second));
    let (zero, weight) = (splat(simd, 0.0), splat(simd, weight));
    let leaving = &mut leaving[..joining.len()];
    each_vector(
        simd,
        line,
        joining.len(),
        #[inline(always)]
        |block, lane, cells| {
            let gap = cells.min(second) - first;
            add(simd, gap.min(zero), weight, &mut joining[block], lane);
            add(simd, gap.max(zero), weight, &mut leaving[block], lane);
        },
    );
}

/// Corrects a row's share when only its second nearest medoid has changed.
#[inline(always)]
pub fn move_second<S: Simd>(
    simd: S,
    line: Line<'_, f32>,
    [old, new]: [f32; 2],
    weight: f32,
    leaving: &mut [Block],
) {
    let weight = S::f32s::splat(simd, weight);
    each_vector(
        simd,
        line,
        leaving.len(),
        #[inline(always)]
        |block, lane, cells| {
            add(simd, cells.min(new) - cells.min(old), weight, &mut leaving[block], lane)
        },
    );
}

/// The least of `open + leaving`, or 0.
#[inline(always)]
pub fn least<S: Simd>(simd: S, open: &[Block], leaving: &[Block]) -> f32 {
    let (mut even, mut odd) = (S::f32s::splat(simd, 0.0), S::f32s::splat(simd, 0.0));
    for (open, leaving) in open.iter().zip(leaving) {
        for lane in (0..BLOCK).step_by(S::f32s::LEN) {
            (even, odd) = (odd, even.min(lanes(simd, open, lane) + lanes(simd, leaving, lane)));
        }
    }
    even.min(odd).reduce_min()
}

/// The first candidate at which `open + leaving` is `change`.
#[inline(always)]
pub fn find<S: Simd>(simd: S, open: &[Block], leaving: &[Block], change: f32) -> usize {
    for (block, (open, leaving)) in open.iter().zip(leaving).enumerate() {
        for lane in (0..BLOCK).step_by(S::f32s::LEN) {
            let hits = (lanes(simd, open, lane) + lanes(simd, leaving, lane)).simd_eq(change);
            if hits.any_true() {
                return block * BLOCK + lane + hits.to_bitmask().trailing_zeros() as usize;
            }
        }
    }
    0
}

#[inline(always)]
fn lanes<S: Simd>(simd: S, block: &Block, first: usize) -> S::f32s {
    S::f32s::from_slice(simd, &block.0[first..first + S::f32s::LEN])
}

#[inline(always)]
fn add<S: Simd>(simd: S, more: S::f32s, weight: S::f32s, block: &mut Block, first: usize) {
    store(more.mul_add(weight, lanes(simd, block, first)), &mut block.0, first);
}

/// Calls `take(block, first lane, cells)` for `count` blocks.
#[inline(always)]
fn each_vector<S: Simd, T: Real>(
    simd: S,
    line: Line<'_, T>,
    count: usize,
    mut take: impl FnMut(usize, usize, S::f32s),
) {
    macro_rules! take_block {
        ($block:expr, $cells:expr) => {
            for first in (0..BLOCK).step_by(S::f32s::LEN) {
                let cells = S::f32s::from_fn(
                    simd,
                    #[inline(always)]
                    |lane| match line.scale {
                        Some(scale) => scale.apply($cells[first + lane]),
                        None => $cells[first + lane].wide() as f32,
                    },
                );
                take($block, first, cells);
            }
        };
    }
    let (whole, rest) = line.cells.as_chunks::<BLOCK>();
    let next = line.next.as_chunks::<BLOCK>().0;
    for (block, cells) in whole.iter().enumerate().take(count) {
        if let Some(next) = next.get(block) {
            prefetch(next);
        }
        take_block!(block, cells);
    }
    if whole.len() < count {
        let mut padded = [T::zero(); BLOCK];
        padded[..rest.len()].copy_from_slice(rest);
        take_block!(whole.len(), padded);
    }
}
