//! Numbering clusters from the largest down.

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

/// Gives the cluster `order[i]` the number `i`.
pub fn renumber(labels: &mut [u32], order: &[usize]) {
    let mut numbers = vec![0; order.len()];
    for (number, &cluster) in order.iter().enumerate() {
        numbers[cluster] = number as u32;
    }
    labels.iter_mut().for_each(|label| *label = numbers[*label as usize]);
}
