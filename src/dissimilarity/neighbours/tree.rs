//! Neighbours by a k-d tree. A leaf of rows walks it together, one row to a lane.

use fearless_simd::{dispatch, prelude::*};

use super::shortlist::Shortlist;
use super::{Neighbours, Quest, tiles};
use crate::Result;
use crate::dissimilarity::kdtree::KdTree;
use crate::dissimilarity::{Column, Geometry, Norm, STRIP};
use crate::numeric::simd::{set_lanes, store};
use crate::run::{Run, blocks};

/// With up to this many columns, a tree always beats measuring every pair.
const SURELY_NARROW: usize = 5;
/// Building a tree costs about as much as measuring every target against this many rows.
const LEAST_ROWS: usize = 100;
/// With more columns a tree may not prune at all, so the search must dwarf the cost of trying.
const LEAST_WIDE_ROWS: usize = 4000;
const LEAVES_IN_A_TASK: usize = 8;

pub struct Search<'a> {
    quest: Quest<'a>,
    norm: Norm,
    targets: KdTree,
    /// The rows' own tree, which puts them in compact groups, if they are not the targets.
    rows: Option<KdTree>,
}

impl<'a> Search<'a> {
    pub fn new(run: &Run, quest: Quest<'a>, points: Geometry<'_>) -> Result<Self> {
        let rows = (!quest.others_only).then(|| KdTree::new(run, points.rows)).transpose()?;
        Ok(Self { quest, norm: points.norm, targets: KdTree::new(run, points.targets)?, rows })
    }

    /// A search, unless the shape or a trial on a few leaves says that tiles are quicker.
    pub fn if_it_pays(run: &Run, quest: Quest<'a>) -> Result<Option<Self>> {
        const TRIALS: usize = 5;
        let Some(points) = quest.dissimilarity.geometry() else { return Ok(None) };
        let (len, width) = (points.rows.len(), points.rows.width());
        let least = if width <= SURELY_NARROW { LEAST_ROWS } else { LEAST_WIDE_ROWS };
        if len.min(points.targets.len()) < least || points.targets.len() < 16 * quest.k {
            return Ok(None);
        }
        let search = Self::new(run, quest, points)?;
        let mut allowance = TRIALS * STRIP * tiles::cycles_per_row(quest) / (12 + 4 * width);
        let mut walk = Walk::new(&search);
        let within_allowance = |trial| {
            walk.answer(run, len * (2 * trial + 1) / (2 * TRIALS), allowance);
            allowance = allowance.saturating_sub(walk.steps);
            walk.lists.fill(Shortlist::new(quest.k));
            allowance > 0
        };
        let pays = width <= SURELY_NARROW || (0..TRIALS).all(within_allowance);
        Ok(pays.then_some(search))
    }

    fn rows(&self) -> &KdTree {
        self.rows.as_ref().unwrap_or(&self.targets)
    }

    pub fn find(&self, run: &Run, found: &mut Neighbours) -> Result<()> {
        let (k, order) = (self.quest.k, self.rows().order());
        let answer = |walk: &mut Walk<'_>, positions: std::ops::Range<usize>| {
            let (mut indices, mut distances) =
                (vec![0; positions.len() * k], vec![0.0; positions.len() * k]);
            let places = indices.chunks_exact_mut(k).zip(distances.chunks_exact_mut(k));
            for (position, (indices, distances)) in positions.clone().zip(places) {
                if position % STRIP == 0 {
                    run.check()?;
                    walk.answer(run, position, usize::MAX);
                }
                walk.lists[position % STRIP].drain_into(indices, distances);
            }
            Ok((positions, Neighbours { indices, distances }))
        };
        let tasks = blocks(order.len(), LEAVES_IN_A_TASK * STRIP);
        run.scan_with(
            tasks,
            || Walk::new(self),
            answer,
            |(positions, part)| {
                run.report_from_task(positions.end as f64 / order.len() as f64);
                let lists = part.indices.chunks_exact(k).zip(part.distances.chunks_exact(k));
                for (&row, (indices, distances)) in order[positions].iter().zip(lists) {
                    found.indices[row as usize * k..][..k].copy_from_slice(indices);
                    found.distances[row as usize * k..][..k].copy_from_slice(distances);
                }
            },
        )
    }
}

/// One thread's scratch memory, and the state of the leaf of rows that it is answering.
struct Walk<'a> {
    search: &'a Search<'a>,
    lists: Vec<Shortlist>,
    /// For each row, a sum beyond which no target can get on its list.
    limits: [f64; STRIP],
    /// For each row, where the leaf that it met first begins.
    homes: [usize; STRIP],
    stack: Vec<usize>,
    /// How many strips were measured.
    steps: usize,
}

impl<'a> Walk<'a> {
    fn new(search: &'a Search<'a>) -> Self {
        let lists = vec![Shortlist::new(search.quest.k); STRIP];
        let (limits, homes) = ([0.0; STRIP], [0; STRIP]);
        Self { search, lists, limits, homes, stack: Vec::new(), steps: 0 }
    }

    /// Fills the lists of the leaf that holds `position`, or gives up after `most_steps`.
    fn answer(&mut self, run: &Run, position: usize, most_steps: usize) {
        let first = position / STRIP * STRIP;
        dispatch!(run.simd(), simd => self.walk(simd, first, most_steps));
    }

    #[inline(always)]
    fn walk<S: Simd>(&mut self, simd: S, first: usize, most_steps: usize) {
        let (tree, norm) = (&self.search.targets, self.search.norm);
        let count = STRIP.min(self.search.rows().order().len() - first);
        let rows = self.search.rows().strip(first);
        self.steps = 0;
        self.limits.fill(-1.0);
        for lane in 0..count {
            let home = match self.search.rows {
                Some(_) => tree.nodes()[home_of(tree, rows, lane)].positions().start,
                None => first,
            };
            self.homes[lane] = home;
            self.limits[lane] = f64::INFINITY;
            self.meet(simd, first + lane, home);
        }
        let middle = rows.iter().map(|column| (column.0[0] + column.0[count - 1]) / 2.0);
        self.stack.clear();
        self.stack.push(0);
        while let Some(node) = self.stack.pop().filter(|_| self.steps < most_steps) {
            self.steps += 1;
            let bounds = tree.bounds(node);
            let gaps = lengths(
                simd,
                norm,
                rows,
                #[inline(always)]
                |column, cells| {
                    let [low, high] = bounds[column];
                    cells - cells.max(low).min(high)
                },
            );
            let wanting = at_most(simd, &gaps, &self.limits);
            let lowest = tree.nodes()[node].lowest_row;
            let wants = |lists: &[Shortlist], lane: usize| {
                lists[lane].would_take(distance(norm, gaps[lane]), lowest)
            };
            if let Some(children) = tree.children(node) {
                if set_lanes(wanting).any(|lane| wants(&self.lists, lane)) {
                    let [a, b] = children.map(|child| gap_to(tree, child, middle.clone()));
                    let nearer = usize::from(b < a);
                    self.stack.extend([children[1 - nearer], children[nearer]]);
                }
                continue;
            }
            let start = tree.nodes()[node].positions().start;
            for lane in set_lanes(wanting) {
                if self.homes[lane] != start {
                    self.meet(simd, first + lane, start);
                }
            }
        }
    }

    /// Offers the leaf of targets that begins at `start` to the row at `position`.
    #[inline(always)]
    fn meet<S: Simd>(&mut self, simd: S, position: usize, start: usize) {
        let Search { targets, norm, quest, .. } = self.search;
        let (row, lane) = (self.search.rows().strip(position), position % STRIP);
        let sums = lengths(
            simd,
            *norm,
            targets.strip(start),
            #[inline(always)]
            |column, cells| cells - row[column].0[lane],
        );
        self.steps += 1;
        let names = &targets.order()[start..targets.order().len().min(start + STRIP)];
        let mut open = u64::MAX >> (64 - names.len());
        if quest.others_only && position - lane == start {
            open &= !(1 << lane);
        }
        let (list, limit) = (&mut self.lists[lane], &mut self.limits[lane]);
        let mut close = open & at_most(simd, &sums, &[*limit; STRIP]);
        if close.count_ones() as usize > quest.k.min(8) {
            // Nearest first, each goes to the end of the list, and the rest need no offer.
            for slot in in_rough_order(simd, &sums) {
                if close >> slot & 1 == 1 && sums[slot] <= *limit {
                    list.offer(distance(*norm, sums[slot]), names[slot]);
                    *limit = limit_of(*norm, list.reach());
                }
            }
            close = 0;
        }
        for slot in set_lanes(close) {
            list.offer(distance(*norm, sums[slot]), names[slot]);
        }
        *limit = limit_of(*norm, list.reach());
    }
}

/// The slots of a strip, by the leading bits of their sums.
#[inline(always)]
fn in_rough_order<S: Simd>(simd: S, sums: &[f64; STRIP]) -> impl Iterator<Item = usize> {
    let mut keys = [0u32; STRIP];
    for (slot, (key, sum)) in keys.iter_mut().zip(sums).enumerate() {
        *key = (sum.to_bits() >> 31) as u32 & !(STRIP as u32 - 1) | slot as u32;
    }
    let mut order = [0u8; STRIP];
    for first in (0..STRIP).step_by(S::u32s::LEN) {
        let own = S::u32s::from_slice(simd, &keys[first..][..S::u32s::LEN]);
        let mut ranks = S::u32s::splat(simd, 0);
        for &key in &keys {
            ranks = own.simd_gt(key).select(ranks + 1, ranks);
        }
        for (lane, &rank) in ranks.as_slice().iter().enumerate() {
            order[rank as usize % STRIP] = (first + lane) as u8;
        }
    }
    order.into_iter().map(|slot| slot as usize % STRIP)
}

/// For each lane of `strip`, the sum that `norm` makes of `gap(column, cells)`. The steps are
/// those of the metric's own formula, and so are the bits.
#[inline(always)]
fn lengths<S: Simd>(
    simd: S,
    norm: Norm,
    strip: &[Column],
    gap: impl Fn(usize, S::f64s) -> S::f64s,
) -> [f64; STRIP] {
    let lanes = S::f64s::LEN;
    let mut out = [0.0; STRIP];
    for first in (0..STRIP).step_by(4 * lanes) {
        let mut sums = [S::f64s::splat(simd, 0.0); 4];
        macro_rules! fold {
            (|$sum:ident, $gap:ident| $step:expr) => {
                for (column, cells) in strip.iter().enumerate() {
                    for (vector, sum) in sums.iter_mut().enumerate() {
                        let cells = &cells.0[first + vector * lanes..][..lanes];
                        let ($sum, $gap) = (*sum, gap(column, S::f64s::from_slice(simd, cells)));
                        *sum = $step;
                    }
                }
            };
        }
        match norm {
            Norm::Euclidean | Norm::Squared => fold!(|sum, gap| gap.mul_add(gap, sum)),
            Norm::Manhattan => fold!(|sum, gap| sum + gap.abs()),
            Norm::Chebyshev => fold!(|sum, gap| sum.max(gap.abs())),
        }
        for (vector, sum) in sums.into_iter().enumerate() {
            store(sum, &mut out, first + vector * lanes);
        }
    }
    out
}

/// The lanes whose value is within their limit, as bits.
#[inline(always)]
fn at_most<S: Simd>(simd: S, values: &[f64; STRIP], limits: &[f64; STRIP]) -> u64 {
    let (lanes, mut bits) = (S::f64s::LEN, 0);
    for first in (0..STRIP).step_by(lanes) {
        let values = S::f64s::from_slice(simd, &values[first..][..lanes]);
        let limits = S::f64s::from_slice(simd, &limits[first..][..lanes]);
        bits |= values.simd_le(limits).to_bitmask() << first;
    }
    bits
}

#[inline(always)]
fn distance(norm: Norm, sum: f64) -> f64 {
    if norm == Norm::Euclidean { sum.sqrt() } else { sum }
}

/// Several sums have the same root, and all of them tie.
#[inline(always)]
fn limit_of(norm: Norm, reach: f64) -> f64 {
    if norm == Norm::Euclidean { reach * reach * (1.0 + 4.0 * f64::EPSILON) } else { reach }
}

/// How far a node's box is from a point. It only steers the order of a walk.
#[inline(always)]
fn gap_to(tree: &KdTree, node: usize, point: impl Iterator<Item = f64>) -> f64 {
    let mut sum = 0.0;
    for (&[low, high], cell) in tree.bounds(node).iter().zip(point) {
        let (below, above) = (low - cell, cell - high);
        let gap = if below > above { below } else { above };
        sum += gap + gap.abs();
    }
    sum
}

/// The leaf that is likely to hold the nearest targets of the row in `lane`.
#[inline(always)]
fn home_of(tree: &KdTree, rows: &[Column], lane: usize) -> usize {
    let mut node = 0;
    while let Some([left, right]) = tree.children(node) {
        let point = rows.iter().map(|column| column.0[lane]);
        let nearer_right = gap_to(tree, right, point.clone()) < gap_to(tree, left, point);
        node = if nearer_right { right } else { left };
    }
    node
}
