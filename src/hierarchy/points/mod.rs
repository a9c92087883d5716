//! Ward, centroid and median linkage on the clusters' centres, in linear memory.

mod index;
mod search;
mod ward;

use super::Method;
use super::closest::{self, Neighbour, Space};
use super::links::{self, Link};
use crate::numeric::AnyRows;
use crate::numeric::moments::median_row;
use crate::run::Run;
use crate::{Result, with_any_rows};
pub use index::Index;
pub use search::{Query, Rule};

/// The links of the tree, in order.
pub fn links(run: &Run, rows: AnyRows<'_>, method: Method) -> Result<Vec<Link>> {
    // Means of rows far from the origin would lose digits.
    let origin = with_any_rows!(rows, rows => median_row(rows));
    let (index, originals) = Index::new(run, rows, &origin, Centres::tag(method, 1.0))?;
    let (sizes, links) = (vec![1.0; rows.len()], Vec::with_capacity(rows.len()));
    let mut centres = Centres { method, index, sizes, links };
    if method.is_reducible() {
        ward::merge_all(run, &mut centres)?;
        links::sort_nested(&mut centres.links);
    } else {
        let neighbours = centres.nearest(run, &(0..rows.len() as u32).collect::<Vec<_>>())?;
        closest::merge_all(run, &mut centres, neighbours)?;
    }
    let mut links = centres.links;
    links.iter_mut().for_each(|link| link.rows = link.rows.map(|it| originals[it as usize]));
    Ok(links)
}

/// The clusters that are left. The cost of merging two is the square of its height.
struct Centres {
    method: Method,
    index: Index,
    sizes: Vec<f64>,
    links: Vec<Link>,
}

impl Centres {
    /// What makes [`Rule::Weighted`] the method's cost: Ward's is `d² / (1/2a + 1/2b)`.
    fn tag(method: Method, size: f64) -> f64 {
        if method == Method::Ward { 0.5 / size } else { 0.5 }
    }
}

impl Space for Centres {
    fn nearest(&mut self, run: &Run, clusters: &[u32]) -> Result<Vec<Neighbour>> {
        self.index.tidy(run)?;
        let index = &self.index;
        let query = |&cluster: &u32| Query::new(index.slot_of(cluster), f64::INFINITY);
        let mut queries: Vec<Query> = clusters.iter().map(query).collect();
        let search = |queries: &mut [Query]| {
            for packet in queries.chunks_mut(index.packet_len(run)) {
                index.search(run, Rule::Weighted, packet);
            }
            Ok(queries.len())
        };
        // A search by every row takes about a fifth of the whole time.
        let len = self.sizes.len() as f64;
        let mut done = self.links.len() as f64 / len;
        run.scan(queries.chunks_mut(index.queries_per_task()), search, |count| {
            done += 0.2 * count as f64 / len;
            run.report_from_task(done);
        })?;
        Ok(queries.into_iter().map(|query| query.found).collect())
    }

    fn merge(&mut self, _: &Run, [a, b]: [u32; 2], cost: f64) -> Result<u32> {
        // The larger cluster's centre moves less, and so stays nearer to its box.
        let (kept, gone) =
            if self.sizes[a as usize] < self.sizes[b as usize] { (b, a) } else { (a, b) };
        let size = self.sizes[kept as usize] + self.sizes[gone as usize];
        let pull =
            if self.method == Method::Median { 0.5 } else { self.sizes[gone as usize] / size };
        self.index.absorb(kept, gone, pull, Self::tag(self.method, size));
        self.sizes[kept as usize] = size;
        self.links.push(Link { rows: [kept, gone], height: cost.sqrt() });
        Ok(kept)
    }
}
