//! Numbering clusters from the largest down, or like earlier ones.

use crate::Result;
use crate::numeric::{Rows, Weights};

/// The clusters in the order of their new numbers: by size, then by their first row.
pub fn largest_first(sizes: &[f64], labels: &[u32]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..sizes.len()).collect();
    order.sort_by(|&a, &b| sizes[b].total_cmp(&sizes[a]));
    if order.windows(2).any(|pair| sizes[pair[0]] == sizes[pair[1]]) {
        let mut first_rows = vec![usize::MAX; sizes.len()];
        for (row, &label) in labels.iter().enumerate().rev() {
            first_rows[label as usize] = row;
        }
        order.sort_by(|&a, &b| {
            sizes[b].total_cmp(&sizes[a]).then(first_rows[a].cmp(&first_rows[b]))
        });
    }
    order
}

/// The weight of each cluster.
pub fn sizes(labels: &[u32], weights: Weights<'_>, clusters: usize) -> Vec<f64> {
    let mut sizes = vec![0.0; clusters];
    for (row, &label) in labels.iter().enumerate() {
        sizes[label as usize] += weights.of(row);
    }
    sizes
}

/// Numbers a model's clusters from the largest down, and returns their sizes. `relabel(order)`
/// reorders the model and labels the rows anew, since ties go to the lower number. That only ever
/// makes the larger cluster larger, and so comes to rest.
pub fn settle(
    labels: &mut Vec<u32>,
    weights: Weights<'_>,
    clusters: usize,
    mut relabel: impl FnMut(&[usize]) -> Result<Vec<u32>>,
) -> Result<Vec<f64>> {
    for _ in 0..clusters + 8 {
        let sizes = sizes(labels, weights, clusters);
        let order = largest_first(&sizes, labels);
        if order.is_sorted() {
            return Ok(sizes);
        }
        *labels = relabel(&order)?;
    }
    Ok(sizes(labels, weights, clusters))
}

/// [`settle`] for rows that are not held. `measure(order)` reorders the model, unless the order
/// is empty, and weighs its clusters: first in the order given, and just once if not `ranked`.
pub fn settle_sizes(
    order: Vec<usize>,
    ranked: bool,
    mut measure: impl FnMut(&[usize]) -> Result<Vec<f64>>,
) -> Result<Vec<f64>> {
    let mut sizes = measure(&order)?;
    for _ in 0..sizes.len() + 8 {
        let order = largest_first(&sizes, &[]);
        if !ranked || order.is_sorted() {
            break;
        }
        sizes = measure(&order)?;
    }
    Ok(sizes)
}

/// Gives the cluster `order[i]` the number `i`.
pub fn renumber(labels: &mut [u32], order: &[usize]) {
    let mut numbers = vec![0; order.len()];
    for (number, &cluster) in order.iter().enumerate() {
        numbers[cluster] = number as u32;
    }
    labels.iter_mut().for_each(|label| *label = numbers[*label as usize]);
}

/// The order that gives each of `centres` the number of its counterpart among `earlier` ones.
/// The closest pairs are matched first, so a cluster that stayed put always keeps its number.
pub fn like(earlier: Rows<'_, f64>, centres: Rows<'_, f64>) -> Vec<usize> {
    let gap = |old: usize, new: usize| -> f64 {
        earlier.row(old).iter().zip(centres.row(new)).map(|(a, b)| (a - b) * (a - b)).sum()
    };
    let mut free: Vec<usize> = (0..centres.len()).collect();
    let nearest = |old: usize, free: &[usize]| {
        let gaps = free.iter().map(|&new| (gap(old, new), old, new));
        gaps.min_by(|a, b| a.0.total_cmp(&b.0)).expect("as many centres are free as are waiting")
    };
    let mut waiting: Vec<_> = (0..earlier.len()).map(|old| nearest(old, &free)).collect();
    let mut order = vec![0; centres.len()];
    while let Some(next) = (0..waiting.len()).min_by(|&a, &b| waiting[a].0.total_cmp(&waiting[b].0))
    {
        let (_, old, new) = waiting[next];
        if let Ok(place) = free.binary_search(&new) {
            order[old] = free.remove(place);
            waiting.swap_remove(next);
        } else {
            waiting[next] = nearest(old, &free);
        }
    }
    order
}
