//! Ward linkage in rounds: every pair of mutual neighbours merges, and only the clusters that
//! this touches search again. The others keep their neighbours, since a union is never nearer.

use super::Centres;
use crate::Result;
use crate::hierarchy::closest::{Neighbour, Space};
use crate::run::Run;

const NOBODY: u32 = u32::MAX;

/// Merges all clusters.
pub fn merge_all(run: &Run, centres: &mut Centres) -> Result<()> {
    let len = centres.sizes.len();
    let mut graph = Graph { vertices: vec![Vertex::ALONE; len] };
    let mut stale: Vec<u32> = (0..len as u32).collect();
    let mut waiting: Vec<Neighbour> = Vec::new();
    while centres.links.len() + 1 < len {
        // With many columns, outlying clusters lose their neighbours round after round, long
        // before they merge themselves. So those whose last neighbours were far wait their turn.
        let is_wide = centres.index.width > 8;
        let patient = if is_wide { waiting.len().saturating_sub(64) * 4 / 5 } else { 0 };
        if patient > 0 {
            waiting.select_nth_unstable_by(patient, |a, b| b.cost.total_cmp(&a.cost));
        }
        stale.extend(waiting.drain(patient..).map(|last| last.cluster));
        centres.index.tidy(run)?;
        centres.index.sort_by_slot(&mut stale);
        for (&cluster, found) in stale.iter().zip(centres.nearest(run, &stale)?) {
            graph.point(cluster, found);
        }
        let mut pairs = Vec::new();
        for cluster in stale.drain(..) {
            let found = graph.at(cluster).neighbour;
            // Equal costs will do, or ties could leave no two clusters pointing at each other.
            let theirs = (found.cluster != NOBODY).then(|| graph.at(found.cluster).neighbour);
            if theirs.is_some_and(|theirs| theirs.cluster != NOBODY && theirs.cost >= found.cost) {
                graph.unpoint(cluster);
                graph.unpoint(found.cluster);
                pairs.push(([cluster, found.cluster], found.cost));
            }
        }
        assert!(patient > 0 || !pairs.is_empty(), "the closest pair is always mutual");
        for (pair, cost) in pairs {
            stale.push(centres.merge(run, pair, cost)?);
            pair.into_iter().for_each(|part| graph.release_followers(part, &mut waiting));
        }
    }
    Ok(())
}

/// Who points at whom. Each cluster lists its followers, so that a round of few merges is quick.
struct Graph {
    vertices: Vec<Vertex>,
}

#[derive(Clone, Copy)]
struct Vertex {
    neighbour: Neighbour,
    first_follower: u32,
    /// The clusters before and after it among its neighbour's followers.
    before: u32,
    after: u32,
}

impl Vertex {
    const ALONE: Self = Self {
        neighbour: Neighbour { cost: 0.0, cluster: NOBODY },
        first_follower: NOBODY,
        before: NOBODY,
        after: NOBODY,
    };
}

impl Graph {
    fn at(&mut self, cluster: u32) -> &mut Vertex {
        &mut self.vertices[cluster as usize]
    }

    fn point(&mut self, cluster: u32, neighbour: Neighbour) {
        let after = std::mem::replace(&mut self.at(neighbour.cluster).first_follower, cluster);
        let vertex = self.at(cluster);
        *vertex = Vertex { neighbour, before: NOBODY, after, ..*vertex };
        if after != NOBODY {
            self.at(after).before = cluster;
        }
    }

    fn unpoint(&mut self, cluster: u32) {
        let Vertex { neighbour, before, after, .. } = *self.at(cluster);
        self.at(cluster).neighbour.cluster = NOBODY;
        match before {
            NOBODY => self.at(neighbour.cluster).first_follower = after,
            _ => self.at(before).after = after,
        }
        if after != NOBODY {
            self.at(after).before = before;
        }
    }

    /// Lists each follower, with what its neighbour cost.
    fn release_followers(&mut self, cluster: u32, released: &mut Vec<Neighbour>) {
        let mut follower = std::mem::replace(&mut self.at(cluster).first_follower, NOBODY);
        while follower != NOBODY {
            let vertex = self.at(follower);
            released.push(Neighbour { cluster: follower, ..vertex.neighbour });
            (vertex.neighbour.cluster, follower) = (NOBODY, vertex.after);
        }
    }
}
