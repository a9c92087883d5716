//! A first round before there is a matrix. With few columns it pairs over half of the rows, which
//! halves the memory that is then written, and the fresh pages are what costs most.

use std::ops::Range;

use fearless_simd::dispatch;

use super::rounds::mutual_pairs;
use super::split_lines;
use crate::Result;
use crate::dissimilarity::{Dissimilarity, Packed, Picks, STRIP, neighbours};
use crate::hierarchy::closest::Neighbour;
use crate::hierarchy::links::Link;
use crate::hierarchy::method::Union;
use crate::hierarchy::{FEW, Method};
use crate::run::{Run, blocks, zeroed};

/// The rows and the targets in one tile.
const HEIGHT: usize = 16;
const REACH: usize = 16 * STRIP;

/// Clusters of two rows, followed by those of one.
pub struct Pairing {
    /// A row of each cluster.
    pub firsts: Vec<u32>,
    /// The other row of those that have one.
    seconds: Vec<u32>,
    pub links: Vec<Link>,
}

impl Pairing {
    /// Every row on its own.
    pub fn none(len: usize) -> Self {
        Self { firsts: (0..len as u32).collect(), seconds: Vec::new(), links: Vec::new() }
    }

    /// Whether measuring twice is cheap, and the method needs nothing but the pairs' own distances.
    pub fn pays(source: &dyn Dissimilarity, method: Method) -> bool {
        matches!(method, Method::Complete | Method::Average | Method::Weighted)
            && source.len() > 4 * FEW
            && source.geometry().is_some_and(|points| points.rows.width() <= 32)
    }

    /// Pairs the mutual neighbours.
    pub fn new(run: &Run, source: &dyn Dissimilarity) -> Result<Self> {
        let len = source.len();
        let found = neighbours::nearest(run, source, 1, true)?;
        let found = found.indices.into_iter().zip(found.distances);
        let found: Vec<_> = found.map(|(cluster, cost)| Neighbour { cost, cluster }).collect();
        let pairs = mutual_pairs(&found, &vec![1.0; len]);
        let links: Vec<_> =
            pairs.iter().map(|it| Link::new(it.gone, it.kept, it.union.height)).collect();
        let (mut firsts, seconds): (Vec<u32>, _) =
            links.iter().map(|it| (it.rows[0], it.rows[1])).unzip();
        let mut alone = vec![true; len];
        links.iter().flat_map(|link| link.rows).for_each(|row| alone[row as usize] = false);
        firsts.extend((0..len as u32).filter(|&row| alone[row as usize]));
        Ok(Self { firsts, seconds, links })
    }

    /// The size of each cluster.
    pub fn sizes(&self) -> Vec<f64> {
        (0..self.firsts.len()).map(|i| if i < self.seconds.len() { 2.0 } else { 1.0 }).collect()
    }

    /// The condensed matrix of the clusters.
    pub fn matrix(
        &self,
        run: &Run,
        source: &dyn Dissimilarity,
        method: Method,
    ) -> Result<Vec<f64>> {
        let (len, paired) = (self.firsts.len(), self.seconds.len());
        let mut cells = zeroed(len * (len - 1) / 2)?;
        let mut lines = split_lines(&mut cells, len);
        let [firsts, seconds] =
            [&self.firsts, &self.seconds].map(|it| source.pack(run, it[..].into()));
        let measurer = Measurer { run, method, firsts: &*firsts, seconds: &*seconds, paired };
        let fill = |tiles: &mut [Vec<f64>; 3], (band, lines): (Range<usize>, &mut [&mut [f64]])| {
            let [tile, other, spare] = tiles;
            for (first, lines) in band.clone().step_by(HEIGHT).zip(lines.chunks_mut(HEIGHT)) {
                let own = first..first + lines.len();
                let partners = &self.seconds[own.start.min(paired)..own.end.min(paired)];
                for start in (first / STRIP * STRIP..len).step_by(REACH) {
                    let span = start..len.min(start + REACH);
                    measurer.fill(
                        Picks::Listed(&self.firsts[own.clone()]),
                        span.clone(),
                        tile,
                        spare,
                    );
                    measurer.fill(partners.into(), span.clone(), other, spare);
                    measurer.blend(other, tile, partners.len(), span.len());
                    for ((own, line), found) in own.clone().zip(&mut *lines).zip(tile.chunks(REACH))
                    {
                        let from = span.start.max(own + 1).min(span.end);
                        let place = from.saturating_sub(own + 1);
                        line[place..][..span.end - from]
                            .copy_from_slice(&found[from - start..span.len()]);
                    }
                }
            }
            Ok(1.0 - ((len - band.end) as f64 / len as f64).powi(2))
        };
        // Long bands, as threads that first touch the same huge page wait for each other.
        let band = (len / 32).min(256);
        let tasks = blocks(len, band).zip(lines.chunks_mut(band));
        let tiles = || std::array::from_fn(|_| vec![0.0; HEIGHT * REACH]);
        run.scan_with(tasks, tiles, fill, |done| run.report_from_task(done))?;
        Ok(cells)
    }
}

struct Measurer<'a> {
    run: &'a Run,
    method: Method,
    firsts: &'a dyn Packed,
    seconds: &'a dyn Packed,
    paired: usize,
}

impl Measurer<'_> {
    /// From single rows to a span of clusters.
    fn fill(&self, rows: Picks<'_>, span: Range<usize>, tile: &mut [f64], spare: &mut [f64]) {
        if !rows.is_empty() {
            let paired = span.start.min(self.paired)..span.end.min(self.paired);
            self.firsts.fill(self.run, rows, span, tile, REACH);
            self.seconds.fill(self.run, rows, paired.clone(), spare, REACH);
            self.blend(spare, tile, rows.len(), paired.len());
        }
    }

    /// Turns the dissimilarities of the two rows of pairs into those of the pairs.
    fn blend(&self, other: &[f64], tile: &mut [f64], rows: usize, columns: usize) {
        let pair = Union { sizes: [1.0; 2], height: 0.0 };
        let lines = other.chunks(REACH).zip(tile.chunks_mut(REACH)).take(rows);
        dispatch!(self.run.simd(), _ => for (other, line) in lines {
            pair.to_thirds(self.method, &other[..columns], line, &[1.0; REACH]);
        });
    }
}
