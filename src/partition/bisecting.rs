//! Bisecting k-means: one cluster after another is split in two.

use std::collections::HashMap;

use fearless_simd::{Simd, dispatch};
use ndarray::{Array2, Axis};

use super::kmeans::{Partition, Problem};
use crate::fit::{Outcome, Points, numbering, require_distinct};
use crate::hierarchy::tree::{Merge, Tree};
use crate::numeric::moments::{Moments, median_row};
use crate::numeric::simd::squared_distance;
use crate::numeric::{Real, Rows, Weights};
use crate::run::{Run, Stream, zeroed};
use crate::{Result, nearest, require};

/// Clusters of up to this many rows are split side by side, as one alone leaves threads idle.
const MOST_ROWS_SIDE_BY_SIDE: usize = 50_000;

/// What a fit is told.
#[derive(Debug, Clone)]
pub struct Options {
    /// The number of clusters, and how each split is searched for.
    pub problem: Problem,
    /// The starts of each split.
    pub starts: Option<usize>,
    /// Whether the heaviest cluster is split next, or that with the largest sum of squares.
    pub by_weight: bool,
}

/// The splits, as a tree whose leaves are the clusters.
pub struct Splits {
    /// A node's height is its sum of squares.
    pub merges: Vec<Merge>,
    /// A row for each node.
    pub centres: Array2<f64>,
}

#[derive(Default)]
struct Node {
    centre: Vec<f64>,
    /// Only a leaf keeps its rows.
    rows: Vec<u32>,
    weight: f64,
    squares: f64,
    is_final: bool,
}

/// The halves of a cluster, unless its rows are all alike; how the search for them ended; and the
/// number of rows that its starts ran on.
type Halved = Option<([Node; 2], Outcome, usize)>;

/// Splits the table into clusters.
pub fn fit<T: Real>(
    run: &Run,
    table: (Rows<'_, T>, Weights<'_>),
    options: &Options,
) -> Result<(Partition<T>, Splits)> {
    let ((rows, weights), clusters) = (table, options.problem.clusters);
    require!(u32::try_from(rows.len()).is_ok(), "a table in memory can have {} rows", u32::MAX);
    run.reserve(
        rows.len() as f64 * ((size_of::<T>() + 4) * rows.width() + 48) as f64,
        &format!("bisecting k-means on {} rows of {} columns", rows.len(), rows.width()),
        "fit on a sample of the rows and predict the rest",
    )?;
    rows.require_usable(run)?;
    require_distinct(run, table, "n_clusters", clusters)?;
    let Moments { means, variances, weight } =
        Moments::about(run, rows, weights, &median_row(rows))?;
    let (squares, all) = (weight * variances.iter().sum::<f64>(), (0..rows.len() as u32).collect());
    let centre = means.iter().map(|&mean| T::narrow(mean).wide()).collect();
    let mut nodes = vec![Node { centre, rows: all, weight, squares, is_final: false }];
    // Split number `i` makes nodes `2i + 1` and `2i + 2`.
    let (mut parents, mut searched_rows) = (Vec::new(), rows.len());
    let (mut buffer, mut outcome) = (Vec::new(), Outcome { iterations: 0, converged: true });
    let mut ready: HashMap<usize, Halved> = HashMap::new();
    while parents.len() + 1 < clusters {
        let size = |node| options.size(node);
        let open = nodes.iter().enumerate().filter(|(_, node)| !node.is_final);
        let next = open.rev().max_by(|a, b| size(a.1).total_cmp(&size(b.1))).map(|(next, _)| next);
        require!(next.is_some(), "the rows are too alike for n_clusters={clusters}; ask for fewer");
        let next = next.unwrap_or_default();
        let halve = |buffer: &mut Vec<T>, node: usize| {
            let stream = run.stream().branch(node);
            Ok((node, options.halve(run, stream, table, &nodes[node].rows, buffer)?))
        };
        if nodes[next].rows.len() > MOST_ROWS_SIDE_BY_SIDE {
            ready.extend([halve(&mut buffer, next)?]);
        } else if !ready.contains_key(&next) {
            // A split depends on its node alone, so making it early changes nothing.
            let mut due = options.soon_due(&nodes, next, clusters - 1 - parents.len());
            due.retain(|node| !ready.contains_key(node));
            run.scan_with(due.into_iter(), Vec::new, halve, |found| ready.extend([found]))?;
        }
        nodes[next].is_final = true;
        if let Some((halves, ended, searched)) = ready.remove(&next).flatten() {
            nodes[next].rows = Vec::new();
            nodes.extend(halves);
            searched_rows = if next == 0 { searched } else { searched_rows };
            parents.push(next);
            outcome.iterations += ended.iterations;
            outcome.converged &= ended.converged;
        }
        run.report((parents.len() as f64).ln_1p() / (clusters as f64).ln());
    }

    let leaves: Vec<usize> =
        (0..nodes.len()).filter(|&node| !nodes[node].rows.is_empty()).collect();
    let mut labels = zeroed(rows.len())?;
    for (label, &leaf) in (0..).zip(&leaves) {
        nodes[leaf].rows.iter().for_each(|&row| labels[row as usize] = label);
    }
    let mut sizes: Vec<f64> = leaves.iter().map(|&leaf| nodes[leaf].weight).collect();
    let order = numbering::largest_first(&sizes, &labels);
    numbering::renumber(&mut labels, &order);
    sizes.sort_by(|a, b| b.total_cmp(a));
    let splits = as_tree(&nodes, order.iter().map(|&label| leaves[label]), &parents);
    let centres = splits.centres.slice_axis(Axis(0), (..clusters).into()).mapv(T::narrow);
    let inertia = leaves.iter().map(|&leaf| nodes[leaf].squares).sum();
    Ok((Partition { centres, labels, sizes, inertia, outcome, searched_rows }, splits))
}

impl Options {
    fn size(&self, node: &Node) -> f64 {
        if self.by_weight { node.weight } else { node.squares }
    }

    /// `next`, and the other small leaves that are likely to be among the `remaining` splits.
    fn soon_due(&self, nodes: &[Node], next: usize, remaining: usize) -> Vec<usize> {
        let size = |node: usize| self.size(&nodes[node]);
        let is_close =
            |&node: &usize| node != next && !nodes[node].is_final && 2.0 * size(node) > size(next);
        let mut due: Vec<usize> = (0..nodes.len()).filter(is_close).collect();
        due.sort_by(|&a, &b| size(b).total_cmp(&size(a)));
        due.insert(0, next);
        due.truncate(remaining);
        due.retain(|&node| nodes[node].rows.len() <= MOST_ROWS_SIDE_BY_SIDE);
        due
    }

    fn halve<T: Real>(
        &self,
        run: &Run,
        stream: Stream,
        (rows, weights): (Rows<'_, T>, Weights<'_>),
        members: &[u32],
        buffer: &mut Vec<T>,
    ) -> Result<Halved> {
        let part =
            if members.len() == rows.len() { rows } else { gather(run, rows, members, buffer)? };
        let pick = |all: &[f64]| members.iter().map(|&row| all[row as usize]).collect::<Vec<_>>();
        let weights = weights.given().map(pick);
        let points = Points::new(run, part, Weights::new(weights.as_deref(), part.len())?)?;
        if points.distinct_rows(run, 2)? < 2 {
            return Ok(None);
        }
        let problem = Problem { clusters: 2, ..self.problem.clone() };
        let mut found = problem.descend(run, stream, &points, self.starts)?;
        found.centres.mapv_inplace(|cell| T::narrow(cell).wide());
        found.assignment.update_leaving_none_empty(run, &mut found.centres)?;
        let labels = found.assignment.labels();
        let distances = points.distances(run, Rows::of(&found.centres), labels)?;
        let (mut sides, mut counts) = ([(); 2].map(|()| vec![0; members.len()]), [0; 2]);
        let mut squares = [0.0; 2];
        for (slot, ((&row, &label), distance)) in
            members.iter().zip(labels).zip(distances).enumerate()
        {
            // Written to both, since a branch here would often be mispredicted.
            for side in 0..2 {
                let belongs = label as usize == side;
                sides[side][counts[side]] = row;
                counts[side] += usize::from(belongs);
                squares[side] += f64::from(belongs) * points.weights.of(slot) * distance;
            }
        }
        let half = |side: usize| Node {
            centre: found.centres.row(side).to_vec(),
            rows: sides[side][..counts[side]].to_vec(),
            weight: found.assignment.totals().weight(side),
            squares: squares[side],
            is_final: false,
        };
        Ok(Some(([half(0), half(1)], found.outcome, found.searched_rows)))
    }
}

fn gather<'a, T: Real>(
    run: &Run,
    rows: Rows<'_, T>,
    members: &[u32],
    buffer: &'a mut Vec<T>,
) -> Result<Rows<'a, T>> {
    let (width, len) = (rows.width(), Run::block_len(members.len(), 8 + rows.width()));
    if buffer.len() < members.len() * width {
        *buffer = Vec::new(); // so that both are never held
        *buffer = zeroed(members.len() * width)?;
    }
    let cells = &mut buffer[..members.len() * width];
    run.each(cells.chunks_mut(len * width).zip(members.chunks(len)), |(cells, members)| {
        for (cells, &row) in cells.chunks_exact_mut(width).zip(members) {
            cells.copy_from_slice(rows.row(row as usize));
        }
        Ok(())
    })?;
    Ok(Rows::new(cells, width))
}

/// The last split is the first merge.
fn as_tree(nodes: &[Node], leaves: impl Iterator<Item = usize>, parents: &[usize]) -> Splits {
    let order: Vec<usize> = leaves.chain(parents.iter().rev().copied()).collect();
    let (mut numbers, mut sizes) = (vec![0.0; nodes.len()], vec![1.0; nodes.len()]);
    order.iter().enumerate().for_each(|(number, &node)| numbers[node] = number as f64);
    let merge = |(split, &parent): (usize, &usize)| {
        let (left, right) = (2 * split + 1, 2 * split + 2);
        sizes[parent] = sizes[left] + sizes[right];
        [numbers[left], numbers[right], nodes[parent].squares, sizes[parent]]
    };
    let merges = parents.iter().enumerate().rev().map(merge).collect();
    let shape = (nodes.len(), nodes[0].centre.len());
    Splits { merges, centres: Array2::from_shape_fn(shape, |(i, j)| nodes[order[i]].centre[j]) }
}

/// The leaf that each row reaches by taking the nearer centre at every split.
pub fn labels<T: Real>(
    run: &Run,
    rows: Rows<'_, T>,
    tree: Tree<'_>,
    centres: Rows<'_, f64>,
) -> Result<Vec<u32>> {
    #[inline(always)]
    fn descend<S: Simd, T: Real>(
        simd: S,
        rows: Rows<'_, T>,
        (children, centres): (&[[u32; 2]], Rows<'_, f64>),
        nodes: &mut [u32],
    ) {
        // Level by level, so that one row's comparison does not wait for the last.
        let leaves = children.len() as u32 + 1;
        while nodes.iter().any(|&node| node >= leaves) {
            for (row, node) in nodes.iter_mut().enumerate().filter(|(_, node)| **node >= leaves) {
                let pair = children[(*node - leaves) as usize];
                let left = squared_distance(simd, (rows, row), (centres, pair[0] as usize));
                let right = squared_distance(simd, (rows, row), (centres, pair[1] as usize));
                *node = pair[usize::from(right < left)];
            }
        }
    }
    nearest::require_matching(rows, centres)?;
    require!(centres.len() == tree.root() + 1, "there must be a centre for each node of the tree");
    rows.require_usable(run)?;
    let children: Vec<_> = tree.branches().map(|(_, pair)| pair.map(|node| node as u32)).collect();
    let (len, mut labels) =
        (Run::block_len(rows.len(), 60 + 2 * rows.width()), zeroed(rows.len())?);
    run.each(labels.chunks_mut(len).enumerate(), |(task, labels)| {
        labels.fill(tree.root() as u32);
        for (piece, nodes) in labels.chunks_mut(64).enumerate() {
            let rows = rows.slice(task * len + 64 * piece..rows.len());
            dispatch!(run.simd(), simd => descend(simd, rows, (&children, centres), nodes));
        }
        Ok(())
    })?;
    Ok(labels)
}
