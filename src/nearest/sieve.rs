//! Passing a whole table of targets by a tile of rows, and catching those that may be near.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};

use super::{Encoding, Targets};
use crate::numeric::simd::{load, set_lanes, store};
use crate::numeric::tile::{MOST_ROWS, STACK, Tile, stack, tile_rows};
use crate::numeric::{AnyRows, Rows};
use crate::run::Run;
use crate::{Result, with_any_rows};

/// A sketch of targets in pieces, between which a search can tighten its bounds.
pub struct Sieve {
    encoding: Encoding,
    pieces: Vec<Targets<'static>>,
    height: usize,
}

/// One thread's rows, and what they caught in the last piece.
pub struct Catch {
    tile: Tile<f32>,
    /// For each vector of scores with a catch: its target and first slot, and its lanes that hit.
    marks: Vec<(u32, u16, u16)>,
    scores: Vec<f32>,
    count: usize,
    lanes: usize,
    squares: [f32; MOST_ROWS],
}

impl Sieve {
    /// Sketches each of the `pieces` of `targets`.
    pub fn new(run: &Run, targets: AnyRows<'_>, pieces: &[Range<usize>]) -> Result<Self> {
        let encoding = with_any_rows!(targets, rows => Encoding::suited_to(rows));
        let mut pieces = run.map(pieces.iter().cloned(), |piece| {
            Ok(with_any_rows!(targets, rows => Targets::unattached(run, &encoding, rows.slice(piece))))
        })?;
        // Estimates from different pieces are compared, so all need the same bound on error.
        let largest = pieces.iter().map(|piece| piece.largest_square).fold(0.0, f32::max);
        pieces.iter_mut().for_each(|piece| piece.largest_square = largest);
        #[inline(always)]
        fn height<S: Simd>(_: S) -> usize {
            tile_rows::<S, S::f32s>()
        }
        Ok(Self { encoding, pieces, height: dispatch!(run.simd(), simd => height(simd)) })
    }

    /// The most rows that a [`Catch`] holds.
    pub fn height(&self) -> usize {
        self.height
    }

    /// What a distance is multiplied by to be on the scale of the estimates' roots.
    pub fn scale(&self) -> f64 {
        self.encoding.scale()
    }

    /// Scratch memory for one thread.
    pub fn catch(&self) -> Catch {
        let room = self.pieces.iter().map(Targets::len).max().unwrap_or(0) * STACK + 1;
        Catch {
            tile: Tile::new(self.encoding.stride()),
            marks: vec![(0, 0, 0); room],
            scores: vec![0.0; room * 16],
            count: 0,
            lanes: 1,
            squares: [0.0; MOST_ROWS],
        }
    }

    /// Puts the `block` of `rows` in the slots of `catch`.
    pub fn load(&self, run: &Run, rows: AnyRows<'_>, block: Range<usize>, catch: &mut Catch) {
        #[inline(always)]
        fn kernel<S: Simd>(simd: S, any: &Targets<'_>, words: Rows<'_, f32>, catch: &mut Catch) {
            catch.tile.fill::<S, S::f32s>(simd, words, |slot| slot.min(words.len() - 1));
            catch.lanes = S::f32s::LEN;
            for (vector, square) in any.row_squares(simd, &catch.tile).into_iter().enumerate() {
                store(square, &mut catch.squares, vector * S::f32s::LEN);
            }
        }
        let mut words = vec![0.0; block.len() * self.encoding.stride()];
        with_any_rows!(rows, rows => self.encoding.encode(run, rows.slice(block), &mut words));
        let words = Rows::new(&words, self.encoding.stride());
        dispatch!(run.simd(), simd => kernel(simd, &self.pieces[0], words, catch));
    }

    /// Raises each slot's value by the most that estimates can be off there: from an estimate to a
    /// bound on the true square, or from that to a bound on the estimate.
    pub fn loosen(&self, run: &Run, catch: &Catch, values: &mut [f32; MOST_ROWS]) {
        #[inline(always)]
        fn kernel<S: Simd>(simd: S, any: &Targets<'_>, squares: &[f32], values: &mut [f32]) {
            for start in (0..tile_rows::<S, S::f32s>()).step_by(S::f32s::LEN) {
                let loose =
                    any.at_most(simd, load(simd, squares, start), load(simd, values, start));
                store(loose, values, start);
            }
        }
        dispatch!(run.simd(), simd => kernel(simd, &self.pieces[0], &catch.squares, values));
    }

    /// Catches the targets in a piece whose estimated square is within a slot's cutoff.
    pub fn pass(&self, run: &Run, piece: usize, cutoffs: &[f32; MOST_ROWS], catch: &mut Catch) {
        #[inline(always)]
        fn kernel<S: Simd>(simd: S, piece: &Targets<'_>, cutoffs: &[f32], catch: &mut Catch) {
            let lanes = S::f32s::LEN;
            let mut limits = [S::f32s::splat(simd, 0.0); STACK];
            for (vector, limit) in limits[..stack::<S>()].iter_mut().enumerate() {
                let squares: S::f32s = load(simd, &catch.squares, vector * lanes);
                *limit = load::<S, S::f32s>(simd, cutoffs, vector * lanes) - squares;
            }
            let (marks, kept, mut count) = (&mut catch.marks[..], &mut catch.scores[..], 0);
            piece.score(
                simd,
                &catch.tile,
                #[inline(always)]
                |target, vector, scores| {
                    let hits = scores.simd_le(limits[vector]);
                    if hits.any_true() {
                        marks[count] =
                            (target as u32, (vector * lanes) as u16, hits.to_bitmask() as u16);
                        store(scores, kept, count * lanes);
                        count += 1;
                    }
                },
            );
            catch.count = count;
        }
        dispatch!(run.simd(), simd => kernel(simd, &self.pieces[piece], cutoffs, catch));
    }
}

impl Catch {
    /// How many pairs were caught.
    pub fn pairs(&self) -> usize {
        self.marks[..self.count].iter().map(|mark| mark.2.count_ones() as usize).sum()
    }

    /// Calls `take(slot, target within the piece, estimated square)` for each pair.
    #[inline(always)]
    pub fn for_each(&self, mut take: impl FnMut(usize, usize, f32)) {
        let marks = self.marks[..self.count].iter().zip(self.scores.chunks_exact(self.lanes));
        for (&(target, first, hits), scores) in marks {
            for lane in set_lanes(hits.into()) {
                let slot = first as usize + lane;
                take(slot, target as usize, scores[lane] + self.squares[slot]);
            }
        }
    }
}
