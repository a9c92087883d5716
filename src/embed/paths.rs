//! Shortest paths through a connected graph.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use fearless_simd::{dispatch, prelude::*};

use super::graph::Graph;
use crate::Result;
use crate::run::{Run, blocks, zeroed};

/// How many sources are relaxed together, one in each lane.
const SOURCES: usize = 32;

/// A vertex's distances from a batch of sources.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Lanes([f64; SOURCES]);

/// Dijkstra's search. Returns the distances, and the vertices from nearest to farthest.
fn from_one(run: &Run, graph: &Graph, source: u32) -> Result<(Vec<f64>, Vec<u32>)> {
    let mut distances = vec![f64::INFINITY; graph.len()];
    let mut order = Vec::with_capacity(graph.len());
    // The bits of lengths order as the lengths do.
    let key = |distance: f64, vertex: u32| {
        Reverse(u128::from(distance.to_bits()) << 32 | u128::from(vertex))
    };
    let mut frontier = BinaryHeap::from([key(0.0, source)]);
    distances[source as usize] = 0.0;
    while let Some(Reverse(nearest)) = frontier.pop() {
        let (reached, vertex) = (f64::from_bits((nearest >> 32) as u64), nearest as u32);
        if reached > distances[vertex as usize] {
            continue;
        }
        order.push(vertex);
        if order.len() % 65_536 == 0 {
            run.check()?;
        }
        for &(next, length) in graph.edges(vertex) {
            if reached + length < distances[next as usize] {
                distances[next as usize] = reached + length;
                frontier.push(key(reached + length, next));
            }
        }
    }
    Ok((distances, order))
}

/// A row for each vertex, with its distance from each landmark.
pub fn from_landmarks(run: &Run, graph: &Graph, landmarks: &[u32]) -> Result<Vec<f64>> {
    // Numbered breadth first, neighbours lie near each other in memory.
    let (graph, numbers) = graph.renumbered(&graph.parts()[0]);
    let mut cells = zeroed(graph.len() * landmarks.len())?;
    let search = |&landmark: &u32| Ok(from_one(run, &graph, numbers[landmark as usize])?.0);
    // Eight landmarks fill a cache line of each row.
    for group in blocks(landmarks.len(), 8 * run.threads().div_ceil(8)) {
        let found = run.map(landmarks[group.clone()].iter(), search)?;
        let len = Run::block_len(graph.len(), 100);
        run.each(
            cells.chunks_mut(len * landmarks.len()).zip(numbers.chunks(len)),
            |(rows, numbers)| {
                for (row, &number) in rows.chunks_exact_mut(landmarks.len()).zip(numbers) {
                    let cells = row[group.clone()].iter_mut().zip(&found);
                    cells.for_each(|(cell, distances)| *cell = distances[number as usize]);
                }
                Ok(())
            },
        )?;
        run.report(group.end as f64 / landmarks.len() as f64);
    }
    Ok(cells)
}

/// The square matrix of all distances.
///
/// Sources that lie close together reach the vertices in nearly the same order. So one Dijkstra
/// search gives that order for a whole batch, and a few vectorised sweeps along it and back
/// settle every source exactly.
pub fn all_pairs(run: &Run, graph: &Graph) -> Result<Vec<f64>> {
    let len = graph.len();
    let mut cells = zeroed::<f64>(len * len)?;
    // Threads that first touch the same huge page would wait for each other.
    run.each(cells.chunks_mut(1 << 20), |part| {
        part.iter_mut().step_by(512).for_each(|cell| *cell = 1.0);
        Ok(())
    })?;
    let mut rows: Vec<&mut [f64]> = cells.chunks_exact_mut(len).collect();
    let tasks = batches(graph).into_iter().map(|sources| {
        let taken = sources.iter().map(|&source| std::mem::take(&mut rows[source as usize]));
        (taken.collect::<Vec<_>>(), sources)
    });
    let unreached = Lanes([f64::INFINITY; SOURCES]);
    let search = |known: &mut Vec<Lanes>, (mut rows, sources): (Vec<&mut [f64]>, Vec<u32>)| {
        let mut order = from_one(run, graph, sources[0])?.1;
        let mut stale = vec![false; len];
        known.clear();
        known.resize(len, unreached);
        for (lane, &source) in sources.iter().enumerate() {
            known[source as usize].0[lane] = 0.0;
            graph.edges(source).iter().for_each(|edge| stale[edge.0 as usize] = true);
        }
        // Settling the sources' surroundings first spares the far vertices most second visits.
        let wider = |&reach: &usize| (reach < len).then_some(reach + reach / 2);
        for reach in std::iter::successors(Some(2 * SOURCES), wider) {
            let near = &mut order[..reach.min(len)];
            let mut sweeps = 0;
            while dispatch!(run.simd(), simd => sweep(simd, graph, near, known, &mut stale)) {
                run.check()?;
                near.reverse();
                sweeps += 1;
            }
            if sweeps % 2 == 1 {
                near.reverse();
            }
        }
        for span in blocks(len, 64) {
            for (lane, row) in rows.iter_mut().enumerate() {
                let cells = row[span.clone()].iter_mut().zip(&known[span.clone()]);
                cells.for_each(|(cell, lanes)| *cell = lanes.0[lane]);
            }
        }
        Ok(sources.len())
    };
    let mut done = 0;
    run.scan_with(tasks, Vec::new, search, |count| {
        done += count;
        run.report_from_task(done as f64 / len as f64);
    })?;
    Ok(cells)
}

/// Splits the vertices into batches of near ones.
fn batches(graph: &Graph) -> Vec<Vec<u32>> {
    let (mut taken, mut seen_from) = (vec![false; graph.len()], vec![u32::MAX; graph.len()]);
    let batch = |&seed: &u32| {
        let mut batch = Vec::new();
        if !taken[seed as usize] {
            let mut is_new =
                |vertex: u32| std::mem::replace(&mut seen_from[vertex as usize], seed) != seed;
            graph.spread(seed, &mut is_new, &mut |vertex| {
                if !std::mem::replace(&mut taken[vertex as usize], true) {
                    batch.push(vertex);
                }
                batch.len() < SOURCES
            });
        }
        Some(batch).filter(|batch| !batch.is_empty())
    };
    graph.parts()[0].iter().filter_map(batch).collect()
}

/// Relaxes the stale vertices in `order`, and says whether any came closer to a source.
#[inline(always)]
fn sweep<S: Simd>(
    simd: S,
    graph: &Graph,
    order: &[u32],
    known: &mut [Lanes],
    stale: &mut [bool],
) -> bool {
    let lanes = S::f64s::LEN;
    let mut changed = false;
    for &vertex in order {
        if !std::mem::take(&mut stale[vertex as usize]) {
            continue;
        }
        let edges = graph.edges(vertex);
        let mut closer = S::mask64s::splat(simd, false);
        for first in (0..SOURCES).step_by(4 * lanes) {
            let mut best = [S::f64s::splat(simd, f64::INFINITY); 4];
            for &(other, length) in edges {
                let theirs = known[other as usize].0[first..].chunks_exact(lanes);
                for (best, theirs) in best.iter_mut().zip(theirs) {
                    *best = best.min(S::f64s::from_slice(simd, theirs) + length);
                }
            }
            let own = known[vertex as usize].0[first..].chunks_exact_mut(lanes);
            for (best, own) in best.into_iter().zip(own) {
                let before = S::f64s::from_slice(simd, own);
                closer |= best.simd_lt(before);
                best.min(before).store_slice(own);
            }
        }
        if closer.any_true() {
            edges.iter().for_each(|edge| stale[edge.0 as usize] = true);
            changed = true;
        }
    }
    changed
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::run::Random;
    use crate::testing::every_simd_level;

    #[test]
    fn both_searches_agree_with_floyd_and_warshall() {
        let mut random = Random::seed_from_u64(5);
        for (len, extra) in [(1, 0), (2, 0), (33, 0), (70, 15), (150, 400)] {
            let mut links: Vec<_> = (1..len).map(|to| (to - 1, to)).collect();
            links.extend(
                (0..extra).map(|_| (random.random_range(0..len), random.random_range(0..len))),
            );
            // Lengths depend on the ends alone, and include ties and zeros.
            let links: Vec<_> =
                links.into_iter().map(|(a, b)| (a, b, f64::from(a * b % 5))).collect();
            let (all, len): (Vec<u32>, _) = ((0..len).collect(), len as usize);
            let mut naive = vec![f64::INFINITY; len * len];
            for &(a, b, length) in &links {
                naive[a as usize * len + b as usize] = length;
                naive[b as usize * len + a as usize] = length;
            }
            (0..len).for_each(|vertex| naive[vertex * len + vertex] = 0.0);
            for (via, cell) in (0..len).flat_map(|via| (0..len * len).map(move |cell| (via, cell)))
            {
                naive[cell] =
                    naive[cell].min(naive[cell / len * len + via] + naive[via * len + cell % len]);
            }
            let graph = Graph::new(len, &links);
            for run in every_simd_level() {
                assert_eq!(all_pairs(&run, &graph).unwrap(), naive);
                assert_eq!(from_landmarks(&run, &graph, &all).unwrap(), naive);
            }
        }
    }
}
