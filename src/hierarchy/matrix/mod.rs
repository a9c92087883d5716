//! Linkage on a condensed matrix, which is overwritten as clusters merge.
//!
//! Reading down a column misses the cache at every cell. So while many pairs can merge at once,
//! [`rounds`] streams through the matrix on every thread; only the rest go one by one.

mod lookup;
mod pairing;
mod rounds;

use super::links::{self, Link};
use super::{FEW, Method, closest};
use crate::Result;
use crate::dissimilarity::{Dissimilarity, matrix};
use crate::run::Run;
use lookup::Lookup;
use pairing::Pairing;

/// The clusters that are left, by position.
struct Clusters<'a> {
    method: Method,
    /// Each one's dissimilarities to those after it.
    lines: Vec<&'a mut [f64]>,
    sizes: Vec<f64>,
    /// One row of each.
    rows: Vec<u32>,
    links: Vec<Link>,
    leaves: usize,
}

impl Clusters<'_> {
    fn len(&self) -> usize {
        self.lines.len()
    }

    fn record(&mut self, run: &Run, pair: [usize; 2], height: f64) {
        self.links.push(Link { rows: pair.map(|position| self.rows[position]), height });
        run.report(0.4 + 0.6 * self.links.len() as f64 / self.leaves as f64);
    }
}

/// The links of the tree, in order.
pub fn links(run: &Run, source: &dyn Dissimilarity, method: Method) -> Result<Vec<Link>> {
    let len = source.len();
    let way_out = "use single linkage, or ward on numeric rows, which need no matrix";
    let (pairing, mut cells) = run.stage(0.0..0.4, || -> Result<_> {
        if !Pairing::pays(source, method) {
            return Ok((Pairing::none(len), matrix::condensed(run, source, way_out)?));
        }
        matrix::reserve_condensed::<f64>(run, len, way_out)?;
        let pairing = run.stage(0.0..0.2, || Pairing::new(run, source))?;
        let cells = run.stage(0.2..1.0, || pairing.matrix(run, source, method))?;
        Ok((pairing, cells))
    })?;
    let (lines, sizes) = (split_lines(&mut cells, pairing.firsts.len()), pairing.sizes());
    let mut clusters =
        Clusters { method, lines, sizes, rows: pairing.firsts, links: pairing.links, leaves: len };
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

fn split_lines(mut cells: &mut [f64], len: usize) -> Vec<&mut [f64]> {
    (0..len).rev().map(|count| cells.split_off_mut(..count).expect("the lines add up")).collect()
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
