//! Exact nearest neighbours. Three searches give the same answer, and the cheapest is taken.

mod shortlist;
mod tiles;
mod tree;

use super::{Dissimilarity, Norm};
use crate::run::{Run, zeroed};
use crate::{Result, require};

/// For each row in turn, its `k` nearest targets: the nearest first, and of equals the lowest.
#[derive(Debug, Clone, PartialEq)]
pub struct Neighbours {
    /// The targets.
    pub indices: Vec<u32>,
    /// Their dissimilarities.
    pub distances: Vec<f64>,
}

/// What is asked for.
#[derive(Clone, Copy)]
struct Quest<'a> {
    dissimilarity: &'a dyn Dissimilarity,
    k: usize,
    others_only: bool,
}

/// The `k` nearest targets of each row. With `others_only`, the rows are the targets, and none is
/// its own neighbour.
pub fn nearest(
    run: &Run,
    dissimilarity: &dyn Dissimilarity,
    k: usize,
    others_only: bool,
) -> Result<Neighbours> {
    let (len, most) = (dissimilarity.len(), dissimilarity.target_len() - usize::from(others_only));
    let others = if others_only { "other " } else { "" };
    require!(
        (1..=most).contains(&k),
        "{k} neighbours were asked for, but there are {most} {others}rows"
    );
    let purpose = format!("a list of {k} neighbours for each of {len} rows");
    run.reserve(20.0 * len as f64 * k as f64, &purpose, "ask for fewer, or query in batches")?;
    let mut found = Neighbours { indices: zeroed(len * k)?, distances: zeroed(len * k)? };
    let quest = Quest { dissimilarity, k, others_only };
    match tree::Search::if_it_pays(run, quest)? {
        Some(search) => {
            search.find(run, &mut found)?;
            if dissimilarity.geometry().is_some_and(|points| points.norm == Norm::Squared) {
                measure_again(run, quest, &mut found)?;
            }
        }
        None => tiles::find(run, quest, &mut found)?,
    }
    Ok(found)
}

/// Replaces lengths by the dissimilarities that grow with them.
fn measure_again(run: &Run, quest: Quest<'_>, found: &mut Neighbours) -> Result<()> {
    const ROWS: usize = 256;
    let tasks =
        found.indices.chunks(ROWS * quest.k).zip(found.distances.chunks_mut(ROWS * quest.k));
    run.each(tasks.enumerate(), |(task, (indices, distances))| {
        let rows = ((task * ROWS) as u32..).flat_map(|row| std::iter::repeat_n(row, quest.k));
        let pairs: Vec<_> = rows.zip(indices.iter().copied()).collect();
        quest.dissimilarity.pairs(run, &pairs, distances);
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dissimilarity::{Metric, matrix, measure};
    use crate::numeric::Rows;
    use crate::testing::{awkward_tables, every_simd_level};

    #[test]
    fn every_search_agrees_with_sorting_the_matrix() {
        let metrics = [Metric::Euclidean, Metric::Manhattan, Metric::Euclidean, Metric::Chebyshev];
        for run in every_simd_level() {
            for ((table, k), metric) in awkward_tables().into_iter().zip(metrics.iter().cycle()) {
                let dissimilarity =
                    &*measure(metric.clone(), Rows::of(&table).into(), None).unwrap();
                let (len, others_only) = (table.nrows(), k % 3 > 0);
                let cells: Vec<f64> = matrix::full(&run, dissimilarity, "").unwrap();
                let mut expected = Neighbours { indices: vec![], distances: vec![] };
                for (row, cells) in cells.chunks(len).enumerate() {
                    let mut order: Vec<_> =
                        (0..len).filter(|&it| !others_only || it != row).collect();
                    order.sort_by(|&a, &b| cells[a].total_cmp(&cells[b]));
                    expected.indices.extend(order[..k].iter().map(|&target| target as u32));
                    expected.distances.extend(order[..k].iter().map(|&target| cells[target]));
                }
                let quest = Quest { dissimilarity, k, others_only };
                let blank = Neighbours { indices: vec![0; len * k], distances: vec![0.0; len * k] };
                let (mut by_tiles, mut by_tree) = (blank.clone(), blank);
                tiles::find(&run, quest, &mut by_tiles).unwrap();
                let search = tree::Search::new(&run, quest, dissimilarity.geometry().unwrap());
                search.unwrap().find(&run, &mut by_tree).unwrap();
                assert_eq!(by_tiles, expected);
                assert_eq!(by_tree, expected);
            }
        }
    }
}
