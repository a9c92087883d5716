//! Merging the closest pair, again and again: the only safe order when heights can fall.
//!
//! Of any two clusters, the one that searched last has seen the other. So the least of the
//! remembered distances is never too high, and it is right if neither cluster has changed since.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::Result;
use crate::run::Run;

/// The nearest other cluster, and anything that grows with the distance to it.
#[derive(Debug, Clone, Copy)]
pub struct Neighbour {
    pub cost: f64,
    pub cluster: u32,
}

/// Numbered clusters that can be searched and merged.
pub trait Space {
    /// The neighbour of each of `clusters`.
    fn nearest(&mut self, run: &Run, clusters: &[u32]) -> Result<Vec<Neighbour>>;

    /// Merges two clusters, and says whose number the union takes.
    fn merge(&mut self, run: &Run, pair: [u32; 2], cost: f64) -> Result<u32>;
}

/// Merges all clusters, given each one's neighbour.
pub fn merge_all(run: &Run, space: &mut dyn Space, mut neighbours: Vec<Neighbour>) -> Result<()> {
    /// Clusters that search together, which costs little more than one alone.
    const BATCH: usize = 8;
    const GONE: usize = usize::MAX;
    let len = neighbours.len();
    // For each cluster, the steps at which it last searched and last changed.
    let (mut searched, mut changed) = (vec![0; len], vec![0; len]);
    let entry = |cluster: u32, found: &Neighbour| Reverse((found.cost.to_bits(), cluster));
    let mut queue: BinaryHeap<_> = (0..).zip(&neighbours).map(|(i, it)| entry(i, it)).collect();
    let mut stale = Vec::with_capacity(BATCH);
    let mut step = 0;
    while step + 1 < len {
        while stale.len() < BATCH
            && let Some(&Reverse((bits, cluster))) = queue.peek()
        {
            let (own, found) = (cluster as usize, neighbours[cluster as usize]);
            let superseded = changed[own] == GONE || bits != found.cost.to_bits();
            if superseded || stale.contains(&cluster) {
            } else if changed[found.cluster as usize] > searched[own] {
                stale.push(cluster);
            } else if stale.is_empty() {
                let union = space.merge(run, [cluster, found.cluster], found.cost)?;
                step += 1;
                (changed[own], changed[found.cluster as usize]) = (GONE, GONE);
                changed[union as usize] = step;
                stale.push(union);
            } else {
                break;
            }
            queue.pop();
        }
        if step + 1 < len {
            for (&cluster, found) in stale.iter().zip(space.nearest(run, &stale)?) {
                (neighbours[cluster as usize], searched[cluster as usize]) = (found, step);
                queue.push(entry(cluster, &found));
            }
        }
        stale.clear();
        run.report(step as f64 / len as f64);
    }
    Ok(())
}
