//! DIANA, the divisive method of Kaufman and Rousseeuw.
//!
//! Each member's summed dissimilarity to both sides of a split is kept up to date, so moving one
//! costs a single pass over the cluster.

use super::links::{self, Link};
use super::tree::Merge;
use crate::Result;
use crate::dissimilarity::{Dissimilarity, matrix};
use crate::numeric::Rows;
use crate::run::Run;

/// In clusters this small exact ties are common, so sums are made afresh rather than updated.
const SMALL: usize = 16;

/// The tree of splits. A cluster's height is its diameter.
pub fn diana(run: &Run, source: &dyn Dissimilarity) -> Result<Vec<Merge>> {
    let len = source.len();
    if len < 2 {
        return Ok(Vec::new());
    }
    let way_out = "use ward or single linkage, or BisectingKMeans, which need no matrix";
    let cells = run.stage(0.0..0.2, || matrix::full::<f64>(run, source, way_out))?;
    let matrix = Rows::new(&cells, len);
    let members = (0..len).map(|row| Member { row, ..Member::default() }).collect();
    let mut pending = vec![Cluster { members, surveyed_diameter: f64::INFINITY, surveyed_len: 0 }];
    let mut links = Vec::with_capacity(len - 1);
    while let Some(mut cluster) = pending.pop() {
        let height = cluster.diameter(run, matrix)?;
        let splinter = cluster.split(run, matrix)?;
        links.push(Link::new(cluster.members[0].row, splinter.members[0].row, height));
        pending.extend([cluster, splinter].into_iter().filter(|part| part.members.len() > 1));
        run.report(0.2 + 0.8 * links.len() as f64 / len as f64);
    }
    links.reverse();
    links::sort(&mut links);
    links::assemble(&links)
}

#[derive(Debug, Clone, Copy, Default)]
struct Member {
    row: usize,
    /// The sum of its dissimilarities within its cluster.
    total: f64,
    /// No member of its cluster is farther away than this.
    reach: f64,
    /// During a split, the sum of its dissimilarities to the splinter group.
    to_splinter: f64,
}

/// Members in the order of their rows, and how things stood when all their pairs were last read.
struct Cluster {
    members: Vec<Member>,
    surveyed_diameter: f64,
    surveyed_len: usize,
}

impl Cluster {
    /// Also leaves the members' totals fit for a split.
    fn diameter(&mut self, run: &Run, matrix: Rows<'_, f64>) -> Result<f64> {
        let rows: Vec<u32> = self.members.iter().map(|member| member.row as u32).collect();
        // A cluster that has lost only a few members keeps its totals, or peeling rows off one
        // by one would take cubic time. Losing a distant member cancels their digits, though.
        if rows.len() > SMALL
            && rows.len() <= self.surveyed_len
            && 2 * rows.len() > self.surveyed_len
        {
            loop {
                run.check()?;
                let place = first_greatest(self.members.iter().map(|member| member.reach)).0;
                let member = &mut self.members[place];
                let reach = sum_and_greatest(matrix.row(member.row), &rows).1;
                if reach < member.reach {
                    member.reach = reach;
                } else if 16.0 * reach >= self.surveyed_diameter {
                    return Ok(reach);
                } else {
                    break;
                }
            }
        }
        let band = Run::block_len(rows.len(), rows.len());
        run.each(self.members.chunks_mut(band), |members| {
            for member in members {
                (member.total, member.reach) = sum_and_greatest(matrix.row(member.row), &rows);
            }
            Ok(())
        })?;
        self.surveyed_diameter = first_greatest(self.members.iter().map(|member| member.reach)).1;
        self.surveyed_len = rows.len();
        Ok(self.surveyed_diameter)
    }

    /// Takes out the most remote member, and then those who are nearer to it and its followers
    /// than to the rest, the keenest first.
    fn split(&mut self, run: &Run, matrix: Rows<'_, f64>) -> Result<Self> {
        let small = self.members.len() <= SMALL;
        let mut splinter: Vec<Member> = Vec::new();
        self.members.iter_mut().for_each(|member| member.to_splinter = 0.0);
        let mut leaver = first_greatest(self.members.iter().map(|member| member.total)).0;
        loop {
            run.check()?;
            let member = self.members.remove(leaver);
            splinter.insert(splinter.partition_point(|other| other.row < member.row), member);
            let distances = matrix.row(member.row);
            for member in &mut self.members {
                member.total -= distances[member.row];
                member.to_splinter += distances[member.row];
            }
            if self.members.len() == 1 {
                break;
            }
            if small {
                self.sum_afresh(matrix, &splinter);
            }
            let (rest, gone) = ((self.members.len() - 1) as f64, splinter.len() as f64);
            let gain = |member: &Member| member.total / rest - member.to_splinter / gone;
            match first_greatest(self.members.iter().map(gain)) {
                (keenest, gain) if gain > 0.0 => leaver = keenest,
                _ => break,
            }
        }
        Ok(Self { members: splinter, surveyed_diameter: f64::INFINITY, surveyed_len: 0 })
    }

    fn sum_afresh(&mut self, matrix: Rows<'_, f64>, splinter: &[Member]) {
        for place in 0..self.members.len() {
            let distances = matrix.row(self.members[place].row);
            let sum = |side: &[Member]| side.iter().map(|other| distances[other.row]).sum();
            (self.members[place].total, self.members[place].to_splinter) =
                (sum(&self.members), sum(splinter));
        }
    }
}

fn first_greatest(values: impl Iterator<Item = f64>) -> (usize, f64) {
    let greater =
        |best: (usize, f64), next: (usize, f64)| if next.1 > best.1 { next } else { best };
    values.enumerate().fold((0, f64::NEG_INFINITY), greater)
}

fn sum_and_greatest(distances: &[f64], rows: &[u32]) -> (f64, f64) {
    let take = |(sum, greatest): (f64, f64), &row: &u32| {
        let distance = distances[row as usize];
        (sum + distance, if distance > greatest { distance } else { greatest })
    };
    // Four at a time, so that additions need not wait for each other.
    let (fours, rest) = if rows.len() > SMALL { rows.as_chunks::<4>() } else { (&[][..], rows) };
    let lanes = fours.iter().fold([(0.0, 0.0); 4], |lanes, rows| {
        std::array::from_fn(|lane| take(lanes[lane], &rows[lane]))
    });
    let start = lanes.iter().fold((0.0, 0.0), |all, lane| (all.0 + lane.0, lane.1.max(all.1)));
    rest.iter().fold(start, take)
}
