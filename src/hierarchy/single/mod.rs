//! Single linkage: the minimum spanning tree, in linear memory.

mod boruvka;
mod sieve;

use super::FEW;
use super::links::{self, Link};
use crate::Result;
use crate::dissimilarity::{Dissimilarity, Norm};
use crate::run::{Run, blocks};

/// The links of the tree, in order.
pub fn links(run: &Run, source: &dyn Dissimilarity) -> Result<Vec<Link>> {
    let len = source.len();
    let geometry = source
        .geometry()
        .filter(|it| matches!(it.norm, Norm::Euclidean | Norm::Squared) && len > FEW);
    let spanned = geometry.map(|geometry| boruvka::span(run, geometry.rows)).transpose()?;
    let Some(pairs) = spanned.flatten() else {
        return sieve::span(run, source, &(0..len as u32).collect::<Vec<_>>());
    };
    let mut links = Vec::with_capacity(len - 1);
    let measure = |block: std::ops::Range<usize>| {
        let mut heights = vec![0.0; block.len()];
        source.pairs(run, &pairs[block.clone()], &mut heights);
        Ok(pairs[block]
            .iter()
            .zip(heights)
            .map(|(&pair, height)| Link { rows: pair.into(), height }))
    };
    run.scan(blocks(len - 1, Run::block_len(len, 50)), measure, |block| links.extend(block))?;
    links::sort(&mut links);
    Ok(links)
}
