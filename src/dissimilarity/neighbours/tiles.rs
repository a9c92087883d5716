//! Neighbours by looking at every pair: exactly, or first on a sketch whose error is bounded.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};

use super::shortlist::Shortlist;
use super::{Neighbours, Quest};
use crate::Result;
use crate::dissimilarity::{Geometry, Norm, Packed, matrix};
use crate::nearest::{Catch, Encoding, Sieve};
use crate::numeric::simd::{load, set_lanes};
use crate::numeric::tile::MOST_ROWS;
use crate::run::{Run, blocks};

/// The targets in one exact tile.
const REACH: usize = 512;

/// The points, if a sketch of them is likely to rule out most pairs.
fn sketchable(quest: Quest<'_>) -> Option<Geometry<'_>> {
    let round = |points: &Geometry<'_>| matches!(points.norm, Norm::Euclidean | Norm::Squared);
    let pays = quest.dissimilarity.target_len() >= 32 * quest.k && quest.dissimilarity.len() >= 16;
    quest.dissimilarity.geometry().filter(|points| pays && round(points))
}

/// The rough cost of answering one row.
pub fn cycles_per_row(quest: Quest<'_>) -> usize {
    let len = quest.dissimilarity.target_len();
    match sketchable(quest) {
        Some(points) => len * (Encoding::stride_for(points.rows.width()) + 4) / 32 + 400 * quest.k,
        None => len * quest.dissimilarity.cycles_per_pair(),
    }
}

pub fn find(run: &Run, quest: Quest<'_>, found: &mut Neighbours) -> Result<()> {
    let Some(points) = sketchable(quest) else { return find_exactly(run, quest, found) };
    // Short pieces come first, while each still improves the bounds much.
    let (len, mut pieces) = (points.targets.len(), Vec::new());
    let mut start = 0;
    while start < len {
        let end = len.min(start + start.max(2 * quest.k).clamp(16, 2048).next_multiple_of(4));
        pieces.push(std::mem::replace(&mut start, end)..end);
    }
    let sieve = Sieve::new(run, points.targets, &pieces)?;
    let scratch = || Screen::new(quest, &sieve, points);
    each_block(run, quest, sieve.height(), found, scratch, |screen, rows, lists| {
        screen.answer(run, &pieces, rows, lists)
    })
}

fn find_exactly(run: &Run, quest: Quest<'_>, found: &mut Neighbours) -> Result<()> {
    let (dissimilarity, len) = (quest.dissimilarity, quest.dissimilarity.target_len());
    let height = matrix::band_len(dissimilarity, len).min(MOST_ROWS);
    // One task is better off packing a piece at a time, in the cache.
    let packed = (dissimilarity.len() > height).then(|| dissimilarity.pack(run, (0..len).into()));
    each_block(run, quest, height, found, Vec::new, |tile, rows, lists| {
        offer_exactly(run, quest, packed.as_deref(), (rows, 0..len), lists, tile)
    })
}

/// Has `answer` fill the lists of each block of `height` rows, and writes them out.
fn each_block<W>(
    run: &Run,
    quest: Quest<'_>,
    height: usize,
    found: &mut Neighbours,
    scratch: impl Fn() -> W + Sync,
    answer: impl Fn(&mut W, Range<usize>, &mut [Shortlist]) -> Result<()> + Sync,
) -> Result<()> {
    let (len, k) = (quest.dissimilarity.len(), quest.k);
    let places = found.indices.chunks_mut(height * k).zip(found.distances.chunks_mut(height * k));
    run.scan_with(
        blocks(len, height).zip(places),
        || (scratch(), vec![Shortlist::new(k); height.min(len)]),
        |(scratch, lists), (rows, (indices, distances))| {
            answer(scratch, rows.clone(), &mut lists[..rows.len()])?;
            let places = indices.chunks_exact_mut(k).zip(distances.chunks_exact_mut(k));
            for (list, (indices, distances)) in lists.iter_mut().zip(places) {
                list.drain_into(indices, distances);
            }
            Ok(rows.end as f64 / len as f64)
        },
        |done| run.report_from_task(done),
    )
}

/// Measures `rows` against `targets`, which must come after all that their lists have met.
fn offer_exactly(
    run: &Run,
    quest: Quest<'_>,
    every_target: Option<&dyn Packed>,
    (rows, targets): (Range<usize>, Range<usize>),
    lists: &mut [Shortlist],
    tile: &mut Vec<f64>,
) -> Result<()> {
    #[inline(always)]
    fn offer_line<S: Simd>(simd: S, line: &[f64], first: usize, own: usize, list: &mut Shortlist) {
        for start in (0..line.len()).step_by(S::f64s::LEN) {
            let close = load::<S, S::f64s>(simd, line, start).simd_lt(list.reach());
            for place in set_lanes(close.to_bitmask()).map(|lane| start + lane) {
                if place < line.len() && first + place != own {
                    list.offer(line[place], (first + place) as u32);
                }
            }
        }
    }
    tile.resize(rows.len() * REACH.min(targets.len()), 0.0);
    for first in targets.clone().step_by(REACH) {
        run.check()?;
        let span = first..targets.end.min(first + REACH);
        match every_target {
            Some(packed) => packed.fill(run, rows.clone().into(), span.clone(), tile, span.len()),
            None => quest.dissimilarity.tile(run, rows.clone().into(), span.clone().into(), tile),
        }
        for ((row, list), line) in rows.clone().zip(&mut *lists).zip(tile.chunks_exact(span.len()))
        {
            let own = if quest.others_only { row } else { usize::MAX };
            dispatch!(run.simd(), simd => offer_line(simd, line, first, own, list));
        }
    }
    Ok(())
}

/// One thread's scratch memory for a search on the sketch.
struct Screen<'a> {
    quest: Quest<'a>,
    points: Geometry<'a>,
    sieve: &'a Sieve,
    catch: Catch,
    /// For each row, the estimate and number of each target that is not yet measured or ruled out.
    suspects: Vec<Vec<(f32, u32)>>,
    /// For each row, an estimate that `k` targets do not exceed.
    kth: [f32; MOST_ROWS],
    /// For each row, a true square that `k` measured targets do not exceed.
    settled: [f32; MOST_ROWS],
    tile: Vec<f64>,
}

impl<'a> Screen<'a> {
    fn new(quest: Quest<'a>, sieve: &'a Sieve, points: Geometry<'a>) -> Self {
        let (suspects, kth) = (vec![Vec::new(); MOST_ROWS], [0.0; MOST_ROWS]);
        let (catch, tile) = (sieve.catch(), Vec::new());
        Self { quest, points, sieve, catch, suspects, kth, settled: kth, tile }
    }

    fn answer(
        &mut self,
        run: &Run,
        pieces: &[Range<usize>],
        rows: Range<usize>,
        lists: &mut [Shortlist],
    ) -> Result<()> {
        let Quest { k, others_only, .. } = self.quest;
        self.sieve.load(run, self.points.rows, rows.clone(), &mut self.catch);
        self.kth.fill(f32::INFINITY);
        self.settled.fill(f32::INFINITY);
        for (index, piece) in pieces.iter().enumerate() {
            run.check()?;
            let mut cutoffs = self.tighten(run, k + k / 2 + 1);
            if self.suspects.iter().any(|suspects| suspects.len() > 3 * k + 64) {
                self.settle(run, rows.clone(), lists);
            }
            for (slot, cutoff) in cutoffs.iter_mut().enumerate() {
                // Later targets lose ties, so a list of twins is final.
                if lists.get(slot).is_none_or(|list| list.reach() == 0.0) {
                    *cutoff = f32::NEG_INFINITY;
                }
            }
            self.sieve.pass(run, index, &cutoffs, &mut self.catch);
            if piece.start > 32 * k && 8 * self.catch.pairs() > rows.len() * piece.len() {
                // The sketch is too coarse here, and a tile costs less than single pairs.
                self.settle(run, rows.clone(), lists);
                let pairs = (rows.clone(), piece.clone());
                offer_exactly(run, self.quest, None, pairs, lists, &mut self.tile)?;
                self.note_reaches(lists);
                continue;
            }
            self.catch.for_each(|slot, target, estimate| {
                if !others_only || rows.start + slot != piece.start + target {
                    self.suspects[slot].push((estimate, (piece.start + target) as u32));
                }
            });
        }
        self.tighten(run, k);
        self.settle(run, rows, lists);
        Ok(())
    }

    /// Thins the rows that have `enough` suspects. Returns the estimates that rule a target out.
    fn tighten(&mut self, run: &Run, enough: usize) -> [f32; MOST_ROWS] {
        let by_estimate = |suspect: &(f32, u32)| suspect.0.max(0.0).to_bits();
        for (suspects, kth) in self.suspects.iter_mut().zip(&mut self.kth) {
            if suspects.len() >= enough {
                let found = suspects.select_nth_unstable_by_key(self.quest.k - 1, by_estimate).1;
                *kth = kth.min(found.0.max(0.0));
            }
        }
        let mut cutoffs = self.kth;
        self.sieve.loosen(run, &self.catch, &mut cutoffs);
        cutoffs.iter_mut().zip(self.settled).for_each(|(bound, other)| *bound = bound.min(other));
        self.sieve.loosen(run, &self.catch, &mut cutoffs);
        for (suspects, cutoff) in self.suspects.iter_mut().zip(cutoffs) {
            if suspects.len() >= enough {
                suspects.retain(|suspect| suspect.0 <= cutoff);
            }
        }
        cutoffs
    }

    /// Measures every suspect.
    fn settle(&mut self, run: &Run, rows: Range<usize>, lists: &mut [Shortlist]) {
        let mut pairs = Vec::new();
        for (row, suspects) in rows.clone().zip(&mut self.suspects) {
            pairs.extend(suspects.drain(..).map(|(_, target)| (row as u32, target)));
        }
        self.tile.resize(pairs.len(), 0.0);
        self.quest.dissimilarity.pairs(run, &pairs, &mut self.tile);
        for (&(row, target), &distance) in pairs.iter().zip(&self.tile) {
            lists[row as usize - rows.start].offer(distance, target);
        }
        self.note_reaches(lists);
    }

    fn note_reaches(&mut self, lists: &[Shortlist]) {
        if self.points.norm == Norm::Euclidean {
            for (settled, list) in self.settled.iter_mut().zip(lists) {
                *settled = ((list.reach() * self.sieve.scale()).powi(2) as f32).next_up();
            }
        }
    }
}
