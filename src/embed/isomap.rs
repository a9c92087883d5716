//! Isomap: classical scaling of the distances along a graph of neighbours.

use std::ops::Range;

use ndarray::Array2;

use super::classical::{Projection, ToLandmarks};
use super::graph::{Graph, Joining, Link};
use super::paths;
use crate::dissimilarity::Dissimilarity;
use crate::dissimilarity::neighbours::{self, Neighbours};
use crate::numeric::Rows;
use crate::numeric::multiply::Padded;
use crate::run::Run;
use crate::{Result, require};

/// A graph, scaled.
pub struct Unfolded {
    /// A row for each vertex, with the length of its shortest path to each landmark.
    pub geodesics: Vec<f64>,
    /// From those lengths to coordinates.
    pub projection: Projection,
    /// The coordinates.
    pub map: Array2<f64>,
}

/// Each row's links to its `count` neighbours, with the rank of each.
pub fn ranked_links(found: &Neighbours, count: usize) -> impl Iterator<Item = (usize, Link)> {
    let pairs = found.indices.iter().zip(&found.distances).enumerate();
    pairs.map(move |(at, (&to, &length))| (at % count, ((at / count) as u32, to, length)))
}

/// Isomap of a table, and the sizes of the parts that its graph had before they were joined.
pub fn fit(
    run: &Run,
    source: &dyn Dissimilarity,
    count: usize,
    landmarks: Option<&[u32]>,
    dimensions: usize,
) -> Result<(Unfolded, Vec<usize>)> {
    let (len, width) = (source.len(), landmarks.map_or(source.len(), <[u32]>::len));
    run.reserve(
        len as f64 * (8.0 * width as f64 + 96.0 * count as f64),
        &format!("a matrix of {len} by {width} path lengths, with its graph,"),
        "set n_landmarks or n_neighbors to a smaller number",
    )?;
    let found = neighbours::nearest(run, source, count, true)?;
    let links = ranked_links(&found, count).map(|(_, link)| link).collect();
    drop(found);
    let (graph, parts) = Graph::connected(run, source, links, Joining::EveryPair)?;
    Ok((unfold(run, &graph, landmarks, dimensions)?, parts))
}

/// Scales a connected graph by its `landmarks`, or else by all its vertices.
pub fn unfold(
    run: &Run,
    graph: &Graph,
    landmarks: Option<&[u32]>,
    dimensions: usize,
) -> Result<Unfolded> {
    let geodesics = match landmarks {
        Some(landmarks) => paths::from_landmarks(run, graph, landmarks)?,
        None => paths::all_pairs(run, graph)?,
    };
    let rows = Rows::new(&geodesics, geodesics.len() / graph.len());
    let among = landmarks.map(|landmarks| {
        let picks: Vec<usize> = landmarks.iter().map(|&row| row as usize).collect();
        rows.select(&picks, |cell| cell)
    });
    let projection = Projection::fit(run, &among.as_ref().map_or(rows, Rows::of), dimensions)?;
    let map = projection.place(run, &rows)?;
    Ok(Unfolded { geodesics, projection, map })
}

/// The coordinates of new rows, whose targets in `source` are the fitted rows.
pub fn place(
    run: &Run,
    (source, count): (&dyn Dissimilarity, usize),
    geodesics: Rows<'_, f64>,
    projection: &Projection,
) -> Result<Array2<f64>> {
    require!(source.target_len() == geodesics.len(), "the model does not suit its rows");
    let found = neighbours::nearest(run, source, count, false)?;
    projection.place(run, &ByNeighbours { found, count, geodesics })
}

/// Paths that enter the graph at whichever neighbour makes them shortest.
struct ByNeighbours<'a> {
    found: Neighbours,
    count: usize,
    geodesics: Rows<'a, f64>,
}

impl ToLandmarks for ByNeighbours<'_> {
    fn shape(&self) -> (usize, usize) {
        (self.found.indices.len() / self.count, self.geodesics.width())
    }

    fn fill(&self, run: &Run, rows: Range<usize>, landmarks: Range<usize>, out: &mut Padded<f64>) {
        #[inline(always)]
        fn shorten(best: &mut [f64], first_leg: f64, onward: &[f64]) {
            for (best, onward) in best.iter_mut().zip(onward) {
                *best = if first_leg + onward < *best { first_leg + onward } else { *best };
            }
        }
        for (slot, row) in rows.enumerate() {
            let best = &mut out.row_mut(slot)[..landmarks.len()];
            best.fill(f64::INFINITY);
            for at in row * self.count..(row + 1) * self.count {
                let onward =
                    &self.geodesics.row(self.found.indices[at] as usize)[landmarks.clone()];
                fearless_simd::dispatch!(run.simd(), _ => shorten(best, self.found.distances[at], onward));
            }
        }
    }
}
