//! Searching chosen rows of one block: estimate, then settle what is in doubt.

use fearless_simd::{dispatch, prelude::*};

use super::Targets;
use crate::numeric::simd::{load, prefetch, set_lanes, squared_distance, store};
use crate::numeric::tile::{MOST_ROWS, STACK, Tile, stack, tile_rows};
use crate::numeric::{Real, Rows};
use crate::run::Run;

/// Doubts are settled once there are this many, which bounds their memory.
const MOST_DOUBTS: usize = 1 << 14;

/// One thread's scratch memory for searching among the same centres.
pub struct Search<'a> {
    targets: &'a Targets<'a>,
    tile: Tile<f32>,
    /// The current tile's scores, centre by centre.
    scores: Vec<f32>,
    labels: Vec<u32>,
    margins: Vec<f32>,
    /// A position among the picked rows, and a centre that may be its nearest.
    doubts: Vec<(u32, u32)>,
}

/// For each picked row, in order:
pub struct Found<'a> {
    /// its nearest centre,
    pub labels: &'a [u32],
    /// and how much farther, at least, every other is, on the sketch's scale. 0 for a tie.
    pub margins: &'a [f32],
}

impl<'a> Search<'a> {
    /// Scratch memory for `targets`.
    pub fn new(targets: &'a Targets<'a>) -> Self {
        Self {
            targets,
            tile: Tile::new(targets.stride),
            scores: vec![0.0; targets.centres.len() * MOST_ROWS],
            labels: Vec::new(),
            margins: Vec::new(),
            doubts: Vec::new(),
        }
    }

    /// Finds the nearest centre of the ascending `picks` among `rows`, whose sketch is `words`.
    pub fn find<T: Real>(
        &mut self,
        run: &Run,
        rows: Rows<'_, T>,
        words: Rows<'_, f32>,
        picks: &[u32],
    ) -> Found<'_> {
        let room = picks.len().next_multiple_of(MOST_ROWS).max(self.labels.len());
        self.labels.resize(room, 0);
        self.margins.resize(room, 0.0);
        let mut done = 0;
        while done < picks.len() {
            done = self.screen(run, words, picks, done);
            dispatch!(run.simd(), simd => self.settle(simd, rows, picks));
        }
        Found { labels: &self.labels[..picks.len()], margins: &self.margins[..picks.len()] }
    }

    /// Writes, for each centre in turn, a run of `estimates.len() / centres` estimated squared
    /// distances from the rows of `words`, and into `errors` how wrong any of a row's can be if
    /// it is truly below `within[row]`. Lengths are padded to a multiple of [`MOST_ROWS`].
    pub fn estimate(
        &mut self,
        run: &Run,
        words: Rows<'_, f32>,
        within: &[f32],
        estimates: &mut [f32],
        errors: &mut [f32],
    ) {
        dispatch!(run.simd(), simd => self.estimate_tiles(simd, words, within, estimates, errors));
    }

    #[inline(always)]
    fn estimate_tiles<S: Simd>(
        &mut self,
        simd: S,
        words: Rows<'_, f32>,
        within: &[f32],
        estimates: &mut [f32],
        errors: &mut [f32],
    ) {
        let (lanes, height, last) = (S::f32s::LEN, tile_rows::<S, S::f32s>(), words.len() - 1);
        for first in (0..words.len()).step_by(height) {
            self.tile.fill::<S, S::f32s>(simd, words, |slot| (first + slot).min(last));
            let squares = self.targets.row_squares(simd, &self.tile);
            self.targets.score(
                simd,
                &self.tile,
                #[inline(always)]
                |centre, vector, scores| {
                    let at = centre * within.len() + first + vector * lanes;
                    store(scores + squares[vector], estimates, at);
                },
            );
            for (vector, &square) in squares[..stack::<S>()].iter().enumerate() {
                let within: S::f32s = load(simd, within, first + vector * lanes);
                let error = self.targets.at_most(simd, square, within) - within;
                store(error, errors, first + vector * lanes);
            }
        }
    }

    /// Screens the picks from `first` on, and returns where it stopped.
    fn screen(&mut self, run: &Run, words: Rows<'_, f32>, picks: &[u32], first: usize) -> usize {
        dispatch!(run.simd(), simd => self.screen_tiles(simd, words, picks, first))
    }

    #[inline(always)]
    fn screen_tiles<S: Simd>(
        &mut self,
        simd: S,
        words: Rows<'_, f32>,
        picks: &[u32],
        mut first: usize,
    ) -> usize {
        let height = tile_rows::<S, S::f32s>();
        let is_sparse = picks.len() < words.len() && words.values().len() > 1 << 12;
        while first < picks.len() && self.doubts.len() < MOST_DOUBTS {
            let count = height.min(picks.len() - first);
            let mut padded = [0; MOST_ROWS];
            let slots = picks.get(first..first + height).unwrap_or_else(|| {
                padded[..count].copy_from_slice(&picks[first..]);
                &padded[..height]
            });
            self.tile.fill::<S, S::f32s>(simd, words, |slot| slots[slot] as usize);
            if is_sparse {
                let later = &picks[first + count..];
                prefetch_rows(words, &later[..height.min(later.len())]);
            }
            self.screen_tile(simd, first, count);
            first += count;
        }
        first
    }

    #[inline(always)]
    fn screen_tile<S: Simd>(&mut self, simd: S, first: usize, count: usize) {
        let (lanes, height) = (S::f32s::LEN, tile_rows::<S, S::f32s>());
        let (targets, scores) = (self.targets, self.scores.as_mut_slice());
        // Finite, so that with one centre the runner-up is far away rather than NaN.
        let mut best = [S::f32s::splat(simd, f32::MAX / 16.0); STACK];
        let mut second = best;
        let mut labels = [S::u32s::splat(simd, 0); STACK];
        targets.score(
            simd,
            &self.tile,
            #[inline(always)]
            |centre, vector, score| {
                store(score, &mut scores[centre * height..][..height], vector * lanes);
                let label = S::u32s::splat(simd, centre as u32);
                labels[vector] = score.simd_lt(best[vector]).select(label, labels[vector]);
                second[vector] = second[vector].min(best[vector].max(score));
                best[vector] = best[vector].min(score);
            },
        );
        let squares = targets.row_squares(simd, &self.tile);
        let mut cutoffs = best;
        let mut doubtful = 0;
        for vector in 0..stack::<S>() {
            let square = squares[vector];
            let near = targets.at_most(simd, square, square + best[vector]);
            let next = square + second[vector];
            let far = next - targets.error::<S>(square, next);
            let sure = far.simd_gt(near);
            let margin = sure.select(far.sqrt() - near.sqrt(), S::f32s::splat(simd, 0.0));
            store(labels[vector], &mut self.labels, first + vector * lanes);
            store(margin, &mut self.margins, first + vector * lanes);
            cutoffs[vector] = targets.at_most(simd, square, near) - square;
            doubtful |= (!sure).to_bitmask() << (vector * lanes);
        }
        doubtful &= u64::MAX >> (64 - count);
        if doubtful == 0 {
            return;
        }
        for (centre, scores) in scores.chunks_exact(height).take(targets.centres.len()).enumerate()
        {
            let mut close = 0;
            for (vector, &cutoff) in cutoffs[..stack::<S>()].iter().enumerate() {
                let scores: S::f32s = load(simd, scores, vector * lanes);
                close |= scores.simd_le(cutoff).to_bitmask() << (vector * lanes);
            }
            for slot in set_lanes(close & doubtful) {
                self.doubts.push(((first + slot) as u32, centre as u32));
            }
        }
    }

    /// Measures each doubt exactly. Those of one tile are adjacent, with centres ascending.
    #[inline(always)]
    fn settle<S: Simd, T: Real>(&mut self, simd: S, rows: Rows<'_, T>, picks: &[u32]) {
        let mut best = [(u32::MAX, 0.0); MOST_ROWS];
        for (index, &(position, centre)) in self.doubts.iter().enumerate() {
            if let Some(&(later, _)) = self.doubts.get(index + 8) {
                prefetch(rows.row(picks[later as usize] as usize));
            }
            let row = (rows, picks[position as usize] as usize);
            let distance = squared_distance(simd, row, (self.targets.centres, centre as usize));
            let best = &mut best[position as usize % MOST_ROWS];
            if best.0 != position || distance < best.1 {
                *best = (position, distance);
                self.labels[position as usize] = centre;
            }
        }
        self.doubts.clear();
    }
}

/// Starts to load the ascending `picks` of `words`, which the processor cannot foresee.
#[inline(always)]
fn prefetch_rows(words: Rows<'_, f32>, picks: &[u32]) {
    let [from, .., to] = *picks else { return };
    let span = words.slice(from as usize..to as usize + 1).values();
    // Narrow rows share cache lines, and then the whole span takes fewer requests.
    if words.width() <= 8 && span.len() < 32 * picks.len() {
        span.chunks(128).for_each(prefetch);
    } else {
        picks.iter().for_each(|&pick| prefetch(words.row(pick as usize)));
    }
}
