//! From the links that an algorithm finds to a tree.

use super::tree::Merge;
use crate::Result;
use crate::numeric::simd::prefetch_one;
use crate::run::zeroed;

/// Says that the clusters of two rows merge at a height.
#[derive(Debug, Clone, Copy)]
pub struct Link {
    pub rows: [u32; 2],
    pub height: f64,
}

impl Link {
    pub fn new(a: usize, b: usize, height: f64) -> Self {
        Self { rows: [a as u32, b as u32], height }
    }
}

/// Sorts by height. Links of one height keep their order.
pub fn sort(links: &mut [Link]) {
    // The bits of non-negative floats order as the floats do.
    links.sort_by_key(|link| link.height.to_bits());
}

/// Sorts links that were made from the leaves up, each cluster going by one of its parts' rows.
pub fn sort_nested(links: &mut [Link]) {
    // Rounding can leave a link just below one that it rests on.
    let mut tops = vec![0.0; links.len() + 1];
    for link in links.iter_mut() {
        let (a, b) = (link.rows[0] as usize, link.rows[1] as usize);
        link.height = link.height.max(tops[a]).max(tops[b]);
        (tops[a], tops[b]) = (link.height, link.height);
    }
    sort(links);
}

/// The linkage matrix of links that span the rows, in their order.
pub fn assemble(links: &[Link]) -> Result<Vec<Merge>> {
    /// Links come from all over the table, so their sets are fetched this many steps early.
    const AHEAD: usize = 12;
    let leaves = links.len() + 1;
    let mut sets = Sets::new(leaves);
    let mut nodes: Vec<u32> = (0..leaves as u32).collect();
    let mut merges = zeroed::<Merge>(links.len())?;
    for (step, (link, merge)) in links.iter().zip(&mut merges).enumerate() {
        let rows_in = |steps: usize| links.get(step + steps).unwrap_or(link).rows;
        for (soon, later) in rows_in(AHEAD).into_iter().zip(rows_in(2 * AHEAD)) {
            prefetch_one(&sets.parents[later as usize]);
            let above = usize::try_from(sets.parents[soon as usize]).unwrap_or(soon as usize);
            prefetch_one(&sets.parents[above]);
            prefetch_one(&nodes[above]);
        }
        let roots = [sets.root(link.rows[0]), sets.root(link.rows[1])];
        let (a, b) = (nodes[roots[0] as usize], nodes[roots[1] as usize]);
        let root = sets.join(roots).expect("links form no cycle");
        nodes[root as usize] = (leaves + step) as u32;
        *merge = [a.min(b).into(), a.max(b).into(), link.height, sets.size(root).into()];
    }
    Ok(merges)
}

/// Disjoint sets of numbers.
pub struct Sets {
    /// A member's parent, or a root's size negated.
    parents: Vec<i32>,
}

impl Sets {
    pub fn new(len: usize) -> Self {
        Self { parents: vec![-1; len] }
    }

    pub fn root(&mut self, mut member: u32) -> u32 {
        while let Ok(parent) = u32::try_from(self.parents[member as usize]) {
            let Ok(above) = u32::try_from(self.parents[parent as usize]) else { return parent };
            self.parents[member as usize] = above as i32;
            member = above;
        }
        member
    }

    pub fn size(&self, root: u32) -> u32 {
        self.parents[root as usize].unsigned_abs()
    }

    /// Unites the sets of two members and returns the root, unless they were one set already.
    pub fn join(&mut self, [a, b]: [u32; 2]) -> Option<u32> {
        let (a, b) = (self.root(a), self.root(b));
        let (large, small) = if self.size(a) < self.size(b) { (b, a) } else { (a, b) };
        (a != b).then(|| {
            self.parents[large as usize] += self.parents[small as usize];
            self.parents[small as usize] = large as i32;
            large
        })
    }
}
