//! Nearest neighbours for a packet of nearby points, one in each lane.
//!
//! The packet walks the tree together and enters any box that a lane needs. With few columns the
//! boxes prune nearly everything; with many, what is left is a register-blocked pass over all
//! points. Boxes and points are measured by the same steps, so rounding never hides a neighbour.

use fearless_simd::{dispatch, f64x8, mask64x8, prelude::*, u64x8};

use super::index::{Index, TOGETHER};
use crate::hierarchy::closest::Neighbour;
use crate::numeric::simd::is_wide;
use crate::run::Run;

const LANES: usize = 8;

/// What a pair of points costs, given their squared distance and their tags.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rule {
    /// The square divided by the sum of the tags.
    Weighted,
    /// The square, for points of different tags only.
    Apart,
}

/// A point, and the best neighbour found for it.
#[derive(Debug, Clone, Copy)]
pub struct Query {
    pub slot: usize,
    pub found: Neighbour,
}

impl Query {
    /// A search for what costs less than `limit`. If nothing does, the point finds itself.
    pub fn new(slot: usize, limit: f64) -> Self {
        Self { slot, found: Neighbour { cost: limit, cluster: 0 } }
    }
}

impl Index {
    /// The most queries in a packet. A larger one prunes less, and pays only if it reuses each load
    /// for sums that all stay in registers.
    pub fn packet_len(&self, run: &Run) -> usize {
        if self.width > 5 && is_wide(run.simd()) { 2 * LANES } else { LANES }
    }

    /// How many queries are worth a task, and yet keep Ctrl-C prompt.
    pub fn queries_per_task(&self) -> usize {
        (256 >> (self.width / 2).saturating_sub(1).min(4)).max(2 * LANES)
    }

    /// Answers a packet of queries, and says how many points it compared them with.
    pub fn search(&self, run: &Run, rule: Rule, queries: &mut [Query]) -> usize {
        match (queries.len().div_ceil(LANES), self.width) {
            (0, _) => 0,
            (1, 2) => dispatch!(run.simd(), simd => search::<_, 1, 2>(simd, self, rule, queries)),
            (1, 3) => dispatch!(run.simd(), simd => search::<_, 1, 3>(simd, self, rule, queries)),
            (1, _) => dispatch!(run.simd(), simd => search::<_, 1, 0>(simd, self, rule, queries)),
            _ => dispatch!(run.simd(), simd => search::<_, 2, 0>(simd, self, rule, queries)),
        }
    }
}

/// `V` vectors of queries. `WIDTH` is the number of columns, or 0 if only `columns` knows it.
struct Packet<'a, S: Simd, const V: usize, const WIDTH: usize> {
    simd: S,
    index: &'a Index,
    rule: Rule,
    columns: &'a [[f64x8<S>; V]],
    tags: [f64x8<S>; V],
    names: [u64x8<S>; V],
    costs: [f64x8<S>; V],
    /// Each neighbour's name, XOR the query's. Ties go to the lowest, which both ends of a pair
    /// agree on; the lowest name would have a whole grid point one way.
    keys: [u64x8<S>; V],
}

#[inline(always)]
fn search<S: Simd, const V: usize, const WIDTH: usize>(
    simd: S,
    index: &Index,
    rule: Rule,
    queries: &mut [Query],
) -> usize {
    let width = if WIDTH > 0 { WIDTH } else { index.width };
    let zeros = [f64x8::splat(simd, 0.0); V];
    let (mut few, mut many) = ([zeros; WIDTH], vec![zeros; if WIDTH > 0 { 0 } else { width }]);
    let columns = if WIDTH > 0 { &mut few[..] } else { &mut many[..] };
    let (mut tags, mut costs, mut names) = (zeros, zeros, [u64x8::splat(simd, 0); V]);
    let (keys, mut homes, mut home_count) = (names, [0; 2 * LANES], 0);
    for place in 0..V * LANES {
        // Spare lanes repeat the last query.
        let Query { slot, found } = queries[place.min(queries.len() - 1)];
        let (vector, lane) = (place / LANES, place % LANES);
        for (column, &cell) in columns.iter_mut().zip(&index.cells[slot * width..][..width]) {
            column[vector][lane] = cell;
        }
        (tags[vector][lane], costs[vector][lane]) = (index.tags[slot], found.cost);
        names[vector][lane] = index.names[slot].into();
        homes[home_count] = index.homes[slot] as usize;
        home_count += usize::from(home_count == 0 || homes[home_count] != homes[home_count - 1]);
    }
    let columns = &*columns;
    let mut packet = Packet::<S, V, WIDTH> { simd, index, rule, columns, tags, names, costs, keys };
    let compared = packet.walk(&homes[..home_count]);
    for (place, query) in queries.iter_mut().enumerate() {
        let (vector, lane) = (place / LANES, place % LANES);
        let cluster = (packet.keys[vector][lane] ^ names[vector][lane]) as u32;
        query.found = Neighbour { cost: packet.costs[vector][lane], cluster };
    }
    compared
}

impl<S: Simd, const V: usize, const WIDTH: usize> Packet<'_, S, V, WIDTH> {
    /// Starts in the queries' own leaves, which gives every lane a tight bound.
    #[inline(always)]
    fn walk(&mut self, homes: &[usize]) -> usize {
        let mut compared = 0;
        for &home in homes {
            if self.wants(self.bounds(home)) {
                compared += self.scan(home);
            }
        }
        let (mut waiting, mut depth) = ([0; 64], 0);
        let mut node = 0;
        loop {
            if let Some([left, right]) = self.index.children(node) {
                let (to_left, to_right) = (self.bounds(left), self.bounds(right));
                let wanted = (self.wants(to_left), self.wants(to_right));
                if wanted == (true, true) {
                    let mut votes = 0;
                    for vector in 0..V {
                        votes +=
                            to_left[vector].simd_le(to_right[vector]).to_bitmask().count_ones();
                    }
                    let left_first = 2 * votes as usize >= V * LANES;
                    (node, waiting[depth]) = if left_first { (left, right) } else { (right, left) };
                    depth += 1;
                    continue;
                } else if wanted != (false, false) {
                    node = if wanted.0 { left } else { right };
                    continue;
                }
            } else if !homes.contains(&node) {
                compared += self.scan(node);
            }
            loop {
                if depth == 0 {
                    return compared;
                }
                depth -= 1;
                node = waiting[depth];
                if self.wants(self.bounds(node)) {
                    break;
                }
            }
        }
    }

    #[inline(always)]
    fn columns(&self) -> &[[f64x8<S>; V]] {
        if WIDTH > 0 { &self.columns[..WIDTH] } else { self.columns }
    }

    #[inline(always)]
    fn wants(&self, bounds: [f64x8<S>; V]) -> bool {
        let mut wanted = false;
        for (bound, cost) in bounds.into_iter().zip(self.costs) {
            wanted |= bound.simd_lt(cost).any_true();
        }
        wanted
    }

    /// For each lane, a cost that no point under `node` is below.
    #[inline(always)]
    fn bounds(&self, node: usize) -> [f64x8<S>; V] {
        let (simd, columns) = (self.simd, self.columns());
        let extents = &self.index.extents[node * (columns.len() + 1)..][..columns.len() + 1];
        let mut sums = [f64x8::splat(simd, 0.0); V];
        for (column, &[low, high]) in columns.iter().zip(extents) {
            for vector in 0..V {
                let gap = column[vector] - column[vector].max(low).min(high);
                sums[vector] = gap.mul_add(gap, sums[vector]);
            }
        }
        let [least_tag, most_tag] = extents[columns.len()];
        for (sum, tags) in sums.iter_mut().zip(self.tags) {
            *sum = match self.rule {
                Rule::Weighted => *sum / (tags + most_tag),
                Rule::Apart => (tags.simd_eq(least_tag) & tags.simd_eq(most_tag))
                    .select(f64x8::splat(simd, f64::INFINITY), *sum),
            };
        }
        sums
    }

    /// Compares every lane with the points of a leaf, and perhaps a few after it.
    #[inline(always)]
    fn scan(&mut self, leaf: usize) -> usize {
        let index = self.index;
        let slots = index.nodes[leaf].slots();
        for first in slots.clone().step_by(TOGETHER) {
            let squares = self.squares(first);
            let tags = &index.tags[first..first + TOGETHER];
            // With very few columns the test fails too often for the branch to be foreseen.
            if WIDTH > 0 || self.any_within_reach(&squares, tags) {
                let names = &index.names[first..first + TOGETHER];
                for point in 0..TOGETHER {
                    self.offer(squares[point], tags[point], names[point]);
                }
            }
        }
        slots.len()
    }

    #[inline(always)]
    fn squares(&self, first: usize) -> [[f64x8<S>; V]; TOGETHER] {
        let columns = self.columns();
        let cells = &self.index.cells[first * columns.len()..][..TOGETHER * columns.len()];
        let (first, second) = cells.split_at(2 * columns.len());
        let ((a, b), (c, d)) = (first.split_at(columns.len()), second.split_at(columns.len()));
        let mut sums = [[f64x8::splat(self.simd, 0.0); V]; TOGETHER];
        for ((((column, &a), &b), &c), &d) in columns.iter().zip(a).zip(b).zip(c).zip(d) {
            for (sums, cell) in sums.iter_mut().zip([a, b, c, d]) {
                for vector in 0..V {
                    let gap = column[vector] - cell;
                    sums[vector] = gap.mul_add(gap, sums[vector]);
                }
            }
        }
        sums
    }

    /// Errs towards yes, and needs no division.
    #[inline(always)]
    fn any_within_reach(&self, squares: &[[f64x8<S>; V]; TOGETHER], tags: &[f64]) -> bool {
        let mut any = mask64x8::splat(self.simd, false);
        for vector in 0..V {
            let (own, best) = (self.tags[vector], self.costs[vector]);
            let reach = best * (1.0 + 1e-15) + 1e-290;
            for (squares, &tag) in squares.iter().zip(tags) {
                any |= match self.rule {
                    Rule::Weighted => squares[vector].simd_le(reach * (own + tag)),
                    Rule::Apart => squares[vector].simd_lt(best) & own.simd_ne(tag),
                };
            }
        }
        any.any_true()
    }

    #[inline(always)]
    fn offer(&mut self, squares: [f64x8<S>; V], tag: f64, name: u32) {
        for (vector, square) in squares.into_iter().enumerate() {
            let (best, key) = (self.costs[vector], self.names[vector] ^ u64::from(name));
            let (cost, better) = match self.rule {
                Rule::Apart => (square, square.simd_lt(best) & self.tags[vector].simd_ne(tag)),
                Rule::Weighted => {
                    let cost = square / (self.tags[vector] + tag);
                    let wins_tie = cost.simd_eq(best) & key.simd_lt(self.keys[vector]);
                    (cost, (cost.simd_lt(best) | wins_tie) & key.simd_ne(0))
                }
            };
            self.costs[vector] = better.select(cost, best);
            self.keys[vector] = better.select(key, self.keys[vector]);
        }
    }
}
