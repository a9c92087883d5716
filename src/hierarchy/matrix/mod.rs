//! Linkage on a condensed matrix, which is overwritten as clusters merge.
//!
//! Reading down a column misses the cache at every cell. So while many pairs can merge at once,
//! [`rounds`] streams through the matrix on every thread; only the rest go one by one.

mod lookup;
mod rounds;

use super::links::{self, Link};
use super::{FEW, Method, closest};
use crate::Result;
use crate::dissimilarity::{Dissimilarity, matrix};
use crate::run::Run;
use lookup::Lookup;

/// The clusters that are left, by position.
struct Clusters<'a> {
    method: Method,
    /// Each one's dissimilarities to those after it.
    lines: Vec<&'a mut [f64]>,
    sizes: Vec<f64>,
    /// One row of each.
    rows: Vec<u32>,
    links: Vec<Link>,
}

impl Clusters<'_> {
    fn len(&self) -> usize {
        self.lines.len()
    }

    fn record(&mut self, run: &Run, pair: [usize; 2], height: f64) {
        self.links.push(Link { rows: pair.map(|position| self.rows[position]), height });
        run.report(0.4 + 0.6 * self.links.len() as f64 / self.links.capacity() as f64);
    }
}

/// The links of the tree, in order.
pub fn links(run: &Run, source: &dyn Dissimilarity, method: Method) -> Result<Vec<Link>> {
    let len = source.len();
    let way_out = "use single linkage, or ward on numeric rows, which need no matrix";
    let mut cells = run.stage(0.0..0.4, || matrix::condensed::<f64>(run, source, way_out))?;
    let mut rest = &mut cells[..];
    let line = |count| rest.split_off_mut(..count).expect("the lines add up");
    let mut clusters = Clusters {
        method,
        lines: (0..len).rev().map(line).collect(),
        sizes: vec![1.0; len],
        rows: (0..len as u32).collect(),
        links: Vec::with_capacity(len - 1),
    };
    if !method.is_reducible() {
        let neighbours = rounds::merge(run, &mut clusters, &[])?;
        closest::merge_all(run, &mut Lookup::new(&mut clusters), neighbours)?;
        return Ok(clusters.links);
    }
    if len > FEW {
        rounds::merge_while_it_pays(run, &mut clusters)?;
    }
    follow_chains(run, Lookup::new(&mut clusters))?;
    links::sort_nested(&mut clusters.links);
    Ok(clusters.links)
}

/// The nearest-neighbour chain: walks from neighbour to neighbour until two are each other's.
fn follow_chains(run: &Run, mut lookup: Lookup<'_, '_>) -> Result<()> {
    let mut chain: Vec<usize> = Vec::new();
    while let [first, _, ..] = *lookup.remaining() {
        run.check()?;
        if chain.is_empty() {
            chain.push(first as usize);
        }
        let tip = chain[chain.len() - 1];
        let found = lookup.neighbour(run, tip);
        match chain[..] {
            [.., before, _] if lookup.row(run, tip)[before] <= found.cost => {
                lookup.unite(run, [before, tip]);
                // Not just the last two: rounding can lead a chain back to an earlier cluster.
                chain.retain(|&cluster| cluster != before && cluster != tip);
                chain.dedup();
            }
            _ => chain.push(found.cluster as usize),
        }
    }
    Ok(())
}
