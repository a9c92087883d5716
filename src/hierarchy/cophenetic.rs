//! How well a tree keeps the dissimilarities that it was built from.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};

use super::tree::Tree;
use crate::dissimilarity::matrix::band_len;
use crate::dissimilarity::{Dissimilarity, STRIP};
use crate::run::{Run, blocks};
use crate::{Result, require};

/// The targets in one tile.
const REACH: usize = 16 * STRIP;

/// Over all pairs of rows, the correlation of their dissimilarity with the height at which they
/// join. NaN if either is the same for every pair. It needs no matrix.
pub fn correlation(run: &Run, tree: Tree<'_>, source: &dyn Dissimilarity) -> Result<f64> {
    let len = tree.leaves();
    require!(source.len() == len, "x has {} rows, but the tree has {len} leaves", source.len());
    let (starts, joints) = (tree.starts(), tree.joints());
    let mut order = vec![0; len];
    starts[..len].iter().zip(0..).for_each(|(&place, row)| order[place] = row);
    let targets = source.pack(run, order[..].into());

    let pairs = (len * (len - 1) / 2) as f64;
    let sum_over_pairs = |term: &dyn Fn(f64) -> f64| -> f64 {
        let joined = |[left, right]: [usize; 2]| (tree.size(left) * tree.size(right)) as f64;
        tree.branches().map(|(node, children)| term(tree.height(node)) * joined(children)).sum()
    };
    // Sums are taken about values near the means, or their squares would cancel. Starting from
    // a true height and a true dissimilarity leaves exact zeros if all are alike.
    let top = tree.height(tree.root());
    let mean_height = top + sum_over_pairs(&|height| height - top) / pairs;
    let height_squares = sum_over_pairs(&|height| (height - mean_height).powi(2));
    let origin = source.between(run, order[0] as usize, order[len / 2] as usize);

    let add_up = |tile: &mut Vec<f64>, band: Range<usize>| {
        tile.resize(band.len() * REACH, 0.0);
        let mut sums = [0.0; 3];
        // For each of the band's rows, the node that joins it to the last target so far.
        let mut latest = vec![0; band.len()];
        for first in (band.start..len).step_by(REACH) {
            let span = first..len.min(first + REACH);
            targets.fill(run, order[band.clone()].into(), span.clone(), tile, REACH);
            let rows = band.clone().zip(tile.as_chunks::<REACH>().0).zip(&mut latest);
            for ((own, found), node) in rows {
                // A node joins the row to all the leaves of its right child.
                let mut start = span.start.max(own + 1);
                while start < span.end {
                    *node = joints[start - 1].max(*node);
                    let end = span.end.min(starts[*node] + tree.size(*node));
                    let found = &found[start - first..end - first];
                    let [sum, squares] =
                        dispatch!(run.simd(), simd => moments(simd, found, origin));
                    let product = sum * (tree.height(*node) - mean_height);
                    sums = [sums[0] + sum, sums[1] + squares, sums[2] + product];
                    start = end;
                }
            }
        }
        Ok((sums, 1.0 - ((len - band.end) as f64 / len as f64).powi(2)))
    };
    let mut totals = [0.0; 3];
    run.scan_with(blocks(len, band_len(source, len).min(64)), Vec::new, add_up, |(sums, done)| {
        totals = std::array::from_fn(|i| totals[i] + sums[i]);
        run.report_from_task(done);
    })?;
    let [sum, squares, products] = totals;
    let spread = (squares - sum * (sum / pairs)).sqrt() * height_squares.sqrt();
    Ok(if spread > 0.0 { (products / spread).clamp(-1.0, 1.0) } else { f64::NAN })
}

/// The sum of `values - origin`, and that of its squares.
#[inline(always)]
fn moments<S: Simd>(simd: S, values: &[f64], origin: f64) -> [f64; 2] {
    let (mut sums, mut squares) = (S::f64s::splat(simd, 0.0), S::f64s::splat(simd, 0.0));
    let vectors = values.chunks_exact(S::f64s::LEN);
    let rest = vectors.remainder().iter().map(|value| value - origin);
    for lanes in vectors {
        let gaps = S::f64s::from_slice(simd, lanes) - origin;
        (sums, squares) = (sums + gaps, gaps.mul_add(gaps, squares));
    }
    let whole = [sums.reduce_sum(), squares.reduce_sum()];
    rest.fold(whole, |[sum, squares], gap| [sum + gap, squares + gap * gap])
}
