//! A connected graph of neighbours.

use std::collections::VecDeque;
use std::ops::Range;

use crate::Result;
use crate::dissimilarity::Dissimilarity;
use crate::run::{Run, blocks};

/// The most rows among which the links between parts are sought, besides one from each part.
const MOST_CANDIDATES: usize = 20_000;
/// Past this many parts, a link between every two would swamp the neighbours.
const MOST_PAIRED_PARTS: usize = 64;

/// Two rows and their distance.
pub type Link = (u32, u32, f64);

/// Which parts of a graph are joined by their shortest link.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Joining {
    /// Every two, if the parts are few.
    EveryPair,
    /// Each and its nearest, again and again.
    Nearest,
}

/// An undirected graph with lengths.
pub struct Graph {
    starts: Vec<usize>,
    edges: Vec<(u32, f64)>,
}

impl Graph {
    /// The graph of `len` vertices with these links, which may repeat in either direction.
    pub fn new(len: usize, links: &[Link]) -> Self {
        let mut ends = vec![0; len + 1];
        for &(a, b, _) in links {
            ends[a as usize + 1] += 1;
            ends[b as usize + 1] += 1;
        }
        (1..=len).for_each(|vertex| ends[vertex] += ends[vertex - 1]);
        let mut edges = vec![(0, 0.0); 2 * links.len()];
        for &(a, b, length) in links {
            for (from, to) in [(a, b), (b, a)] {
                edges[ends[from as usize]] = (to, length);
                ends[from as usize] += 1;
            }
        }
        let (mut starts, mut last_reached_from) = (vec![0], vec![usize::MAX; len]);
        let (mut kept, mut start) = (0, 0);
        for (vertex, &end) in ends[..len].iter().enumerate() {
            for edge in start..end {
                let mark = &mut last_reached_from[edges[edge].0 as usize];
                if std::mem::replace(mark, vertex) != vertex {
                    edges[kept] = edges[edge];
                    kept += 1;
                }
            }
            starts.push(kept);
            start = end;
        }
        edges.truncate(kept);
        Self { starts, edges }
    }

    /// The graph of `links` with its parts joined, and the sizes of those parts, largest first.
    pub fn connected(
        run: &Run,
        source: &dyn Dissimilarity,
        mut links: Vec<Link>,
        joining: Joining,
    ) -> Result<(Self, Vec<usize>)> {
        let mut first_sizes = None;
        loop {
            run.check()?;
            let graph = Self::new(source.len(), &links);
            let parts = graph.parts();
            let sizes =
                first_sizes.get_or_insert_with(|| parts.iter().map(Vec::len).collect::<Vec<_>>());
            if parts.len() == 1 {
                sizes.sort_unstable_by(|a, b| b.cmp(a));
                return Ok((graph, std::mem::take(sizes)));
            }
            links.extend(shortest_links(run, source, &parts, joining)?);
        }
    }

    /// The number of vertices.
    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    /// Whether there are no vertices.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The neighbours of a vertex, each with the length of its edge.
    #[inline(always)]
    pub fn edges(&self, vertex: u32) -> &[(u32, f64)] {
        &self.edges[self.starts[vertex as usize]..self.starts[vertex as usize + 1]]
    }

    /// The vertices of each connected part, in breadth-first order.
    pub fn parts(&self) -> Vec<Vec<u32>> {
        let mut seen = vec![false; self.len()];
        let part = |first| {
            let mut part = Vec::new();
            self.spread(
                first,
                &mut |vertex| !std::mem::replace(&mut seen[vertex as usize], true),
                &mut |vertex| {
                    part.push(vertex);
                    true
                },
            );
            Some(part).filter(|part| !part.is_empty())
        };
        (0..self.len() as u32).filter_map(part).collect()
    }

    /// Visits breadth first those vertices that `is_new` accepts, until `visit` returns false.
    pub fn spread(
        &self,
        first: u32,
        is_new: &mut impl FnMut(u32) -> bool,
        visit: &mut impl FnMut(u32) -> bool,
    ) {
        let mut queue: VecDeque<u32> = is_new(first).then_some(first).into_iter().collect();
        while let Some(vertex) = queue.pop_front()
            && visit(vertex)
        {
            queue.extend(self.edges(vertex).iter().map(|edge| edge.0).filter(|&next| is_new(next)));
        }
    }

    /// The same graph with `order[i]` as vertex `i`, and each old vertex's new number.
    pub fn renumbered(&self, order: &[u32]) -> (Self, Vec<u32>) {
        let mut numbers = vec![0; self.len()];
        order.iter().enumerate().for_each(|(new, &old)| numbers[old as usize] = new as u32);
        let (mut starts, mut edges) = (vec![0], Vec::with_capacity(self.edges.len()));
        for &old in order {
            edges
                .extend(self.edges(old).iter().map(|&(to, length)| (numbers[to as usize], length)));
            starts.push(edges.len());
        }
        (Self { starts, edges }, numbers)
    }
}

/// Links that join every part to at least one other.
fn shortest_links(
    run: &Run,
    source: &dyn Dissimilarity,
    parts: &[Vec<u32>],
    joining: Joining,
) -> Result<Vec<Link>> {
    const BAND: usize = 8;
    const NONE: Link = (0, 0, f64::INFINITY);
    let step = source.len().div_ceil(MOST_CANDIDATES);
    let (mut rows, mut owners, mut spans) = (Vec::new(), Vec::new(), Vec::new());
    for (owner, part) in parts.iter().enumerate() {
        rows.extend(part.iter().step_by(step));
        spans.push(owners.len()..rows.len());
        owners.resize(rows.len(), owner);
    }
    let paired = joining == Joining::EveryPair && parts.len() <= MOST_PAIRED_PARTS;
    let targets = source.pack(run, rows[..].into());
    let fold = |tile: &mut Vec<f64>, band: Range<usize>| {
        targets.fill(run, rows[band.clone()].into(), 0..rows.len(), tile, rows.len());
        let mut found = Vec::new();
        for (from, distances) in band.zip(tile.chunks_exact(rows.len())) {
            let nearest = |span: Range<usize>| {
                span.fold(NONE, |best, to| match distances[to] < best.2 {
                    true => (rows[from], rows[to], distances[to]),
                    false => best,
                })
            };
            let own = owners[from];
            if paired {
                let earlier = spans[..own].iter().enumerate();
                found.extend(
                    earlier.map(|(other, span)| (own * parts.len() + other, nearest(span.clone()))),
                );
            } else {
                found.extend(
                    [0..spans[own].start, spans[own].end..rows.len()]
                        .map(|span| (own, nearest(span))),
                );
            }
        }
        Ok(found)
    };
    let mut best = vec![NONE; parts.len() * if paired { parts.len() } else { 1 }];
    let scratch = || vec![0.0; BAND * rows.len()];
    run.scan_with(blocks(rows.len(), BAND), scratch, fold, |found| {
        for (slot, link) in found {
            if link.2 < best[slot].2 {
                best[slot] = link;
            }
        }
    })?;
    best.retain(|link| link.2.is_finite());
    Ok(best)
}
