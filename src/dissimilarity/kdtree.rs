//! A k-d tree whose leaves are strips: rows across the lanes, ready for a SIMD kernel.

use std::ops::Range;

use super::measured::lay_strip;
use super::{Column, STRIP};
use crate::numeric::moments::scattered_rows;
use crate::numeric::simd::prefetch_one;
use crate::numeric::{AnyRows, Real, Rows};
use crate::run::Run;
use crate::{Result, with_any_rows};

/// A subtree of up to this many rows is built by one thread.
const MOST_ROWS_IN_A_TASK: usize = 4096;

/// The rows of a table, reordered so that those of each node have consecutive *positions*.
///
/// Leaf `i` holds the positions from `i * STRIP` on, and all but the last are full. Node 0 is the
/// root, and a node comes before its children, so a reverse pass works from the leaves up.
pub struct KdTree {
    width: usize,
    order: Vec<u32>,
    nodes: Vec<Node>,
    /// For each node, the least and greatest cell of each column.
    boxes: Vec<[f64; 2]>,
    strips: Vec<Column>,
}

/// A box of rows.
#[derive(Debug, Clone, Copy, Default)]
pub struct Node {
    start: u32,
    end: u32,
    /// The lowest row number in the node, which lets a search skip ties.
    pub lowest_row: u32,
}

impl Node {
    /// The positions of its rows.
    #[inline(always)]
    pub fn positions(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

impl KdTree {
    /// Splits `rows`, of which there must be one, at the median of the most spread column.
    pub fn new(run: &Run, rows: AnyRows<'_>) -> Result<Self> {
        let (len, width) = (rows.len(), rows.width());
        let leaves = len.div_ceil(STRIP);
        let bytes = len as f64 * (9.0 * width as f64 + 13.0);
        run.reserve(bytes, "a k-d tree of the rows", "use fewer rows or columns")?;
        let order = with_any_rows!(rows, rows => arrange(run, rows))?;
        let mut strips = vec![Column([0.0; STRIP]); leaves * width];
        let tasks = strips.chunks_mut(64 * width).zip(order.chunks(64 * STRIP));
        let leaf_boxes = run.map(tasks, |(strips, order)| {
            for (strip, order) in strips.chunks_exact_mut(width).zip(order.chunks(STRIP)) {
                // The last row repeats to the end of its strip, which leaves the box as it is.
                let rows_in_lanes =
                    (0..STRIP).map(|lane| order[lane.min(order.len() - 1)] as usize);
                lay_strip(rows, rows_in_lanes, strip);
            }
            Ok(strips.iter().map(extent).collect::<Vec<_>>())
        })?;
        let count = 2 * leaves - 1;
        let (nodes, boxes) = (vec![Node::default(); count], vec![[0.0; 2]; count * width]);
        let mut tree = Self { width, order, nodes, boxes, strips };
        tree.describe(0, 0..len, &leaf_boxes.concat());
        Ok(tree)
    }

    fn describe(&mut self, node: usize, positions: Range<usize>, leaf_boxes: &[[f64; 2]]) {
        let (Range { start, end }, width) = (positions, self.width);
        self.nodes[node] = Node { start: start as u32, end: end as u32, lowest_row: 0 };
        let Some([left, right]) = self.children(node) else {
            let own = &leaf_boxes[start / STRIP * width..][..width];
            self.boxes[node * width..][..width].copy_from_slice(own);
            self.nodes[node].lowest_row = self.order[start..end].iter().copied().min().unwrap_or(0);
            return;
        };
        let middle = start + left_len(end - start);
        self.describe(left, start..middle, leaf_boxes);
        self.describe(right, middle..end, leaf_boxes);
        self.nodes[node].lowest_row = self.nodes[left].lowest_row.min(self.nodes[right].lowest_row);
        for column in 0..width {
            let (a, b) = (self.bounds(left)[column], self.bounds(right)[column]);
            self.boxes[node * width + column] = [a[0].min(b[0]), a[1].max(b[1])];
        }
    }

    /// The number of columns.
    #[inline(always)]
    pub fn width(&self) -> usize {
        self.width
    }

    /// The row at each position.
    #[inline(always)]
    pub fn order(&self) -> &[u32] {
        &self.order
    }

    /// Every node.
    #[inline(always)]
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// A node's two halves, unless it is a leaf.
    #[inline(always)]
    pub fn children(&self, node: usize) -> Option<[usize; 2]> {
        let len = self.nodes[node].positions().len();
        (len > STRIP).then(|| [node + 1, node + 2 * left_len(len) / STRIP])
    }

    /// The least and greatest cell of each column in a node.
    #[inline(always)]
    pub fn bounds(&self, node: usize) -> &[[f64; 2]] {
        &self.boxes[node * self.width..][..self.width]
    }

    /// The columns of the leaf that holds `position`, whose lane is `position % STRIP`.
    #[inline(always)]
    pub fn strip(&self, position: usize) -> &[Column] {
        &self.strips[position / STRIP * self.width..][..self.width]
    }
}

/// How many of a node's `len` rows go to its first child: half of its leaves.
#[inline(always)]
fn left_len(len: usize) -> usize {
    len.div_ceil(2 * STRIP) * STRIP
}

fn extent(column: &Column) -> [f64; 2] {
    column.0.iter().fold([column.0[0]; 2], widened)
}

/// The least and greatest of a range and a cell.
#[inline(always)]
pub(crate) fn widened([low, high]: [f64; 2], &cell: &f64) -> [f64; 2] {
    [if cell < low { cell } else { low }, if cell > high { cell } else { high }]
}

/// The rows in the tree's order. While it works, each has a sort key in its upper half.
fn arrange<T: Real>(run: &Run, rows: Rows<'_, T>) -> Result<Vec<u32>> {
    fn split_fully<'r, T: Real>(
        rows: Rows<'r, T>,
        items: &mut [u64],
        scratch: &mut Scratch<'r, T>,
    ) {
        if items.len() > STRIP {
            for half in split(rows, items, scratch) {
                split_fully(rows, half, scratch);
            }
        }
    }
    let mut items: Vec<u64> = (0..rows.len() as u64).collect();
    let mut parts = vec![&mut items[..]];
    while !parts.is_empty() {
        let halves = run.map(parts.into_iter(), |part| {
            let scratch =
                &mut Scratch { sample: Vec::new(), moments: vec![[0.0; 2]; rows.width()] };
            if part.len() > MOST_ROWS_IN_A_TASK {
                return Ok(Some(split(rows, part, scratch)));
            }
            split_fully(rows, part, scratch);
            Ok(None)
        })?;
        parts = halves.into_iter().flatten().flatten().collect();
    }
    Ok(items.iter().map(|&item| item as u32).collect())
}

struct Scratch<'r, T> {
    sample: Vec<&'r [T]>,
    /// The mean and summed deviation of each column.
    moments: Vec<[f64; 2]>,
}

/// Boxes are measured afterwards, so a split need only be roughly right.
fn split<'a, 'r, T: Real>(
    rows: Rows<'r, T>,
    items: &'a mut [u64],
    Scratch { sample, moments }: &mut Scratch<'r, T>,
) -> [&'a mut [u64]; 2] {
    let row_of = |item: u64| rows.row(item as u32 as usize);
    // Mean deviations, because a long tail widens a column that its median hardly divides.
    sample.clear();
    sample.extend(scattered_rows(4 * items.len()).map(|index| row_of(items[index / 4])));
    let share = 1.0 / sample.len() as f64;
    moments.fill([0.0; 2]);
    for &row in &*sample {
        moments.iter_mut().zip(row).for_each(|([mean, _], cell)| *mean += share * cell.wide());
    }
    for &row in &*sample {
        for ([mean, deviation], cell) in moments.iter_mut().zip(row) {
            *deviation += (cell.wide() - *mean).abs();
        }
    }
    let span = |column: usize| moments[column][1];
    let column = (0..rows.width()).max_by(|&a, &b| span(a).total_cmp(&span(b))).unwrap_or(0);
    let origin = row_of(items[items.len() / 2])[column].wide();
    let scale = span(column).max(1e-300).recip();
    for index in 0..items.len() {
        if let Some(&later) = items.get(index + 64) {
            prefetch_one(&row_of(later)[column]);
        }
        let item = &mut items[index];
        let bits = (((row_of(*item)[column].wide() - origin) * scale) as f32).to_bits();
        let ordered = bits ^ (((bits as i32 >> 31) as u32) | 1 << 31);
        *item = u64::from(ordered) << 32 | *item & 0xffff_ffff;
    }
    let middle = left_len(items.len());
    items.select_nth_unstable(middle);
    items.split_at_mut(middle).into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{awkward_tables, run_on};

    #[test]
    fn every_row_lies_once_in_the_tree_and_within_its_boxes() {
        for (table, _) in awkward_tables() {
            let tree = KdTree::new(&run_on(2), Rows::of(&table).into()).unwrap();
            let mut order = tree.order().to_vec();
            order.sort_unstable();
            assert!(order.into_iter().eq(0..table.nrows() as u32));
            for (index, node) in tree.nodes().iter().enumerate() {
                assert_eq!(Some(&node.lowest_row), tree.order()[node.positions()].iter().min());
                for position in node.positions() {
                    for (column, &[low, high]) in tree.bounds(index).iter().enumerate() {
                        let cell = table[(tree.order()[position] as usize, column)];
                        assert_eq!(cell, tree.strip(position)[column].0[position % STRIP]);
                        assert!((low..=high).contains(&cell));
                    }
                }
            }
        }
    }
}
