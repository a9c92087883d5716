//! The Euclidean minimum spanning tree by Borůvka's rounds: each component of the forest takes
//! its shortest link to another, found on a k-d tree whose nodes know which components they hold.

use crate::Result;
use crate::dissimilarity::STRIP;
use crate::hierarchy::closest::Neighbour;
use crate::hierarchy::links::Sets;
use crate::hierarchy::points::{Index, Query, Rule};
use crate::numeric::AnyRows;
use crate::run::{Run, blocks};

/// The pairs of rows that the tree links, unless measuring all pairs would be quicker.
pub fn span(run: &Run, rows: AnyRows<'_>) -> Result<Option<Vec<(u32, u32)>>> {
    let len = rows.len();
    // A point's name is its slot, as the index is never rebuilt.
    let (mut index, originals) = Index::new(run, rows, &vec![0.0; rows.width()], 0.5)?;
    if rows.width() > 4 && !prunes_well(run, &index, len)? {
        return Ok(None);
    }
    let mut forest = Forest {
        components: (0..len as u32).collect(),
        sizes: vec![1; len],
        neighbours: (0..len as u32).map(|cluster| Neighbour { cost: 0.0, cluster }).collect(),
    };
    let mut pairs = Vec::with_capacity(len - 1);
    while forest.sizes.len() > 1 {
        index.retag(&forest.components);
        let shortest = forest.shortest_links(run, &index)?;
        let mut sets = Sets::new(shortest.len());
        for link in shortest.iter().filter(|link| link.cost < f64::INFINITY) {
            let ends = [link.from, forest.neighbours[link.from as usize].cluster];
            // Links of one length can form a cycle, and any one of them may go.
            if sets.join(ends.map(|end| forest.components[end as usize])).is_some() {
                pairs.push((originals[ends[0] as usize], originals[ends[1] as usize]));
            }
        }
        forest.renumber(sets);
        run.report(1.0 - (forest.sizes.len() as f64).ln() / (len as f64).ln());
    }
    Ok(Some(pairs))
}

/// Tries some searches. All rounds together cost several times what the first does.
fn prunes_well(run: &Run, index: &Index, len: usize) -> Result<bool> {
    const TRIALS: usize = 32;
    let trial = |trial: usize| {
        // From the start of a leaf, as a packet that straddles two may be far apart.
        let slots = (trial * len / TRIALS / STRIP * STRIP..len).take(index.packet_len(run));
        let mut packet: Vec<_> = slots.map(|slot| Query::new(slot, f64::INFINITY)).collect();
        Ok(index.search(run, Rule::Weighted, &mut packet))
    };
    Ok(run.map(0..TRIALS, trial)?.into_iter().sum::<usize>() / TRIALS < len / 4)
}

struct Forest {
    /// The component of each point.
    components: Vec<u32>,
    sizes: Vec<u32>,
    /// Each point's nearest in another component. If that is in its own by now, the cost is still
    /// a lower bound.
    neighbours: Vec<Neighbour>,
}

/// The point at which a component's shortest link starts.
#[derive(Clone, Copy)]
struct Shortest {
    cost: f64,
    from: u32,
}

impl Forest {
    /// The largest component does not search: it would take longest, and the others reach it.
    fn shortest_links(&mut self, run: &Run, index: &Index) -> Result<Vec<Shortest>> {
        /// A task remembers what it found for this many components at once.
        const RECENT: usize = 256;
        let Self { components, sizes, neighbours } = self;
        let len = components.len();
        let is_foreign = |point: usize, found: &Neighbour| {
            components[found.cluster as usize] != components[point]
        };
        let mut shortest = vec![Shortest { cost: f64::INFINITY, from: 0 }; sizes.len()];
        let offer = |shortest: &mut [Shortest], point: usize, cost: f64| {
            let best = &mut shortest[components[point] as usize];
            if cost < best.cost {
                *best = Shortest { cost, from: point as u32 };
            }
        };
        for (point, found) in neighbours.iter().enumerate() {
            if is_foreign(point, found) {
                offer(&mut shortest, point, found.cost);
            }
        }
        let mut limits: Vec<f64> = shortest.iter().map(|link| link.cost).collect();
        let largest = (0..sizes.len()).max_by_key(|&component| sizes[component]).unwrap_or(0);
        limits[largest] = 0.0;

        // Tasks share no bounds while they run, so that threads cannot change how ties fall.
        let (block_len, packet_len) = ((len / 64).clamp(256, 8192), index.packet_len(run));
        let search = |(block, neighbours): (std::ops::Range<usize>, &mut [Neighbour])| {
            let mut recent = [(u32::MAX, 0.0); RECENT];
            let (mut packet, mut links) = (Vec::with_capacity(packet_len), Vec::new());
            for point in block.clone() {
                let component = components[point];
                let limit = match recent[component as usize % RECENT] {
                    (known, limit) if known == component => limit,
                    _ => limits[component as usize],
                };
                if neighbours[point - block.start].cost < limit {
                    packet.push(Query::new(point, limit));
                }
                if packet.len() == packet_len || point + 1 == block.end {
                    if index.search(run, Rule::Apart, &mut packet) > 4096 {
                        run.check()?;
                    }
                    for Query { slot, found } in packet.drain(..) {
                        neighbours[slot - block.start] = found;
                        let component = components[slot];
                        let known = &mut recent[component as usize % RECENT];
                        let improves = known.0 != component || found.cost < known.1;
                        if found.cluster as usize != slot && improves {
                            *known = (component, found.cost);
                            links.push((slot, found.cost));
                        }
                    }
                }
            }
            Ok(links)
        };
        run.scan(blocks(len, block_len).zip(neighbours.chunks_mut(block_len)), search, |links| {
            links.into_iter().for_each(|(point, cost)| offer(&mut shortest, point, cost));
        })?;
        shortest[largest].cost = f64::INFINITY;
        Ok(shortest)
    }

    /// Numbers the joined components in order of their first points, so that near ones stay near.
    fn renumber(&mut self, mut sets: Sets) {
        let mut numbers = vec![u32::MAX; self.sizes.len()];
        let mut sizes = Vec::new();
        for (old, &size) in self.sizes.iter().enumerate() {
            let root = sets.root(old as u32) as usize;
            if numbers[root] == u32::MAX {
                numbers[root] = sizes.len() as u32;
                sizes.push(0);
            }
            numbers[old] = numbers[root];
            sizes[numbers[old] as usize] += size;
        }
        self.components.iter_mut().for_each(|component| *component = numbers[*component as usize]);
        self.sizes = sizes;
    }
}
