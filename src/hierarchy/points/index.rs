//! Points on a k-d tree that move, vanish and carry a tag.
//!
//! A point keeps its *name* for good. Its *slot* is its place in the tree as last built.

use std::mem;
use std::ops::Range;

use crate::Result;
use crate::dissimilarity::kdtree::{KdTree, widened};
use crate::numeric::simd::set_lanes;
use crate::numeric::{AnyRows, Rows};
use crate::run::{Run, zeroed};

/// How many points a search measures at once. The slots are padded to allow it.
pub(super) const TOGETHER: usize = 4;

#[derive(Default)]
pub struct Index {
    pub(super) width: usize,
    /// The point in each slot. An empty slot lies at infinity.
    pub(super) cells: Vec<f64>,
    pub(super) tags: Vec<f64>,
    pub(super) names: Vec<u32>,
    /// The leaf of each slot.
    pub(super) homes: Vec<u32>,
    /// The root is first, and parents come before their children.
    pub(super) nodes: Vec<Node>,
    /// For each node, bounds on each column and then on the tags.
    pub(super) extents: Vec<[f64; 2]>,
    /// The slot of each name.
    slots: Vec<u32>,
    remaining: usize,
    /// The nodes whose extents are out of date.
    changed: Vec<u32>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Node {
    /// A leaf's range shrinks as its points go.
    slots: [u32; 2],
    /// The first child is the next node. A leaf has 0 here.
    second_child: u32,
    parent: u32,
    changed: bool,
}

impl Node {
    #[inline(always)]
    pub fn slots(&self) -> Range<usize> {
        self.slots[0] as usize..self.slots[1] as usize
    }
}

impl Index {
    /// Holds `rows - origin`, all with one tag and named by slot. Also returns each name's row.
    pub fn new(run: &Run, rows: AnyRows<'_>, origin: &[f64], tag: f64) -> Result<(Self, Vec<u32>)> {
        let len = rows.len();
        let bytes = len as f64 * (28.0 * rows.width() as f64 + 120.0);
        run.reserve(bytes, &format!("a tree of {len} rows"), "use fewer rows or columns")?;
        let tree = KdTree::new(run, rows)?;
        let mut index = Self::lay_out(run, &tree, rows, origin)?;
        index.slots = (0..len as u32).collect();
        index.names[..len].copy_from_slice(&index.slots);
        index.tags.fill(tag);
        index.fit_all_tags();
        Ok((index, tree.order().to_vec()))
    }

    /// The points of `tree`, as yet without names or tags.
    fn lay_out(run: &Run, tree: &KdTree, rows: AnyRows<'_>, origin: &[f64]) -> Result<Self> {
        let (len, width) = (rows.len(), rows.width());
        let mut cells = zeroed((len + TOGETHER) * width)?;
        cells[len * width..].fill(f64::INFINITY);
        let block = Run::block_len(len, 8 + width);
        run.each(
            cells.chunks_mut(block * width).zip(tree.order().chunks(block)),
            |(cells, order)| {
                for (point, &row) in cells.chunks_exact_mut(width).zip(order) {
                    rows.read_row(row as usize, point.iter_mut());
                    point.iter_mut().zip(origin).for_each(|(cell, origin)| *cell -= origin);
                }
                Ok(())
            },
        )?;
        let count = tree.nodes().len();
        let mut nodes = vec![Node::default(); count];
        let (mut homes, mut extents) = (vec![0; len], Vec::with_capacity(count * (width + 1)));
        for (node, slots) in tree.nodes().iter().map(|node| node.positions()).enumerate() {
            nodes[node].slots = [slots.start as u32, slots.end as u32];
            match tree.children(node) {
                Some(children) => {
                    nodes[node].second_child = children[1] as u32;
                    children.into_iter().for_each(|child| nodes[child].parent = node as u32);
                }
                None => homes[slots].fill(node as u32),
            }
            let bounds = tree.bounds(node).iter().zip(origin);
            extents.extend(bounds.map(|([low, high], origin)| [low - origin, high - origin]));
            extents.push([0.0; 2]);
        }
        let (tags, names) = (vec![1.0; len + TOGETHER], vec![0; len + TOGETHER]);
        Ok(Self {
            width,
            cells,
            tags,
            names,
            homes,
            nodes,
            extents,
            remaining: len,
            ..Self::default()
        })
    }

    #[inline(always)]
    pub(super) fn children(&self, node: usize) -> Option<[usize; 2]> {
        let second = self.nodes[node].second_child as usize;
        (second > 0).then_some([node + 1, second])
    }

    pub fn slot_of(&self, name: u32) -> usize {
        self.slots[name as usize] as usize
    }

    /// Puts points that are near each other next to each other.
    pub fn sort_by_slot(&self, names: &mut Vec<u32>) {
        if names.len() * 512 < self.homes.len() {
            return names.sort_unstable_by_key(|&name| self.slot_of(name));
        }
        let mut marks = vec![0u64; self.homes.len().div_ceil(64)];
        for slot in names.drain(..).map(|name| self.slot_of(name)) {
            marks[slot / 64] |= 1 << (slot % 64);
        }
        for (marks, slots) in marks.into_iter().zip(self.names.chunks(64)) {
            names.extend(set_lanes(marks).map(|lane| slots[lane]));
        }
    }

    /// Gives each slot a new tag.
    pub fn retag(&mut self, tags: &[u32]) {
        self.tags.iter_mut().zip(tags).for_each(|(tag, &new)| *tag = new.into());
        self.fit_all_tags();
    }

    fn fit_all_tags(&mut self) {
        (0..self.nodes.len()).rev().for_each(|node| self.fit_tags(node));
    }

    fn fit_tags(&mut self, node: usize) {
        let place = |node: usize| node * (self.width + 1) + self.width;
        self.extents[place(node)] = match self.children(node) {
            Some([a, b]) => hull(self.extents[place(a)], self.extents[place(b)]),
            None => self.tags[self.nodes[node].slots()].iter().fold(EMPTY, widened),
        };
    }

    fn fit_columns(&mut self, node: usize) {
        let (width, children) = (self.width, self.children(node));
        let place = |node: usize| node * (width + 1)..node * (width + 1) + width;
        if let Some([a, b]) = children {
            let places = [place(node), place(a), place(b)];
            let [own, a, b] = self.extents.get_disjoint_mut(places).expect("three nodes");
            return own.iter_mut().zip(&*a).zip(&*b).for_each(|((own, &a), &b)| *own = hull(a, b));
        }
        let own = &mut self.extents[place(node)];
        own.fill(EMPTY);
        for point in Rows::new(&self.cells, width).slice(self.nodes[node].slots()).iter() {
            own.iter_mut().zip(point).for_each(|(own, cell)| *own = widened(*own, cell));
        }
    }

    /// Moves `kept` the share `pull` of the way to `gone`, which vanishes.
    pub fn absorb(&mut self, kept: u32, gone: u32, pull: f64, tag: f64) {
        let (width, kept, gone) = (self.width, self.slot_of(kept), self.slot_of(gone));
        let place = |slot: usize| slot * width..(slot + 1) * width;
        let [point, other] = self.cells.get_disjoint_mut([place(kept), place(gone)]).expect("two");
        point.iter_mut().zip(&*other).for_each(|(cell, other)| *cell += pull * (other - *cell));
        self.tags[kept] = tag;
        self.mark_changed(self.homes[kept]);
        self.mark_changed(self.homes[gone]);

        // The last point of the leaf fills the gap.
        let leaf = &mut self.nodes[self.homes[gone] as usize];
        leaf.slots[1] -= 1;
        let last = leaf.slots[1] as usize;
        self.cells.copy_within(place(last), gone * width);
        self.cells[last * width] = f64::INFINITY;
        (self.tags[gone], self.names[gone]) = (self.tags[last], self.names[last]);
        self.slots[self.names[gone] as usize] = gone as u32;
        self.remaining -= 1;
    }

    fn mark_changed(&mut self, mut node: u32) {
        while !mem::replace(&mut self.nodes[node as usize].changed, true) {
            self.changed.push(node);
            node = self.nodes[node as usize].parent;
        }
    }

    /// Readies the index for searches after points have moved. If many have gone, it builds the
    /// tree anew, which pays sooner where searches cost more.
    pub fn tidy(&mut self, run: &Run) -> Result<()> {
        if self.remaining * 100 < self.homes.len() * if self.width <= 5 { 25 } else { 60 } {
            return self.rebuild(run);
        }
        self.changed.sort_unstable();
        while let Some(node) = self.changed.pop() {
            self.nodes[node as usize].changed = false;
            self.fit_columns(node as usize);
            self.fit_tags(node as usize);
        }
        Ok(())
    }

    fn rebuild(&mut self, run: &Run) -> Result<()> {
        let (len, width) = (self.homes.len(), self.width);
        let Self { cells, tags, names, mut slots, .. } = mem::take(self);
        let kept: Vec<usize> =
            (0..len).filter(|slot| cells[slot * width] < f64::INFINITY).collect();
        let points = Rows::new(&cells, width).select(&kept, |cell| cell);
        drop(cells);
        let rows = Rows::of(&points).into();
        let tree = KdTree::new(run, rows)?;
        *self = Self::lay_out(run, &tree, rows, &vec![0.0; width])?;
        for (slot, old) in tree.order().iter().map(|&row| kept[row as usize]).enumerate() {
            (self.tags[slot], self.names[slot]) = (tags[old], names[old]);
            slots[names[old] as usize] = slot as u32;
        }
        self.slots = slots;
        self.fit_all_tags();
        Ok(())
    }
}

const EMPTY: [f64; 2] = [f64::INFINITY, f64::NEG_INFINITY];

fn hull(a: [f64; 2], b: [f64; 2]) -> [f64; 2] {
    [a[0].min(b[0]), a[1].max(b[1])]
}
