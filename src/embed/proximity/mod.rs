//! Maps that keep distances: stochastic proximity embedding and Sammon's mapping.
//!
//! Both lay out a bounded number of landmarks, and place every other row against those alone, so
//! their time and memory are linear in the rows.

mod forces;
mod layout;
mod placing;

use ndarray::{Array2, Axis};
use rand::RngExt;
use rand::seq::SliceRandom;

use layout::{Cooling, Layout};
pub use placing::place;

use super::classical::{Measured, Projection};
use super::graph::{Graph, Joining};
use super::isomap;
use crate::Result;
use crate::dissimilarity::{Dissimilarity, Subset, neighbours};
use crate::fit::{Outcome, Stop, best_of};
use crate::numeric::eigen;
use crate::run::{Run, Stream};

/// The landmarks of the classical scaling that gives the start.
const STARTING_LANDMARKS: usize = 64;
/// How many neighbours the automatic cutoff gives to nine rows in ten.
const NEIGHBOURS: usize = 12;
/// How many of a row's neighbours count as near, however far they are.
const TIES: usize = 3;

/// Which distances are kept.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Keeping {
    /// All, equally.
    All,
    /// All, each in inverse proportion to its length.
    Sammon,
    /// Those up to a cutoff. Other pairs are only kept from coming too close.
    Within(f64),
}

/// A map of landmarks.
pub struct Arranged {
    /// Their coordinates, centred and turned to their principal axes.
    pub map: Array2<f64>,
    /// The distances that were kept.
    pub keeping: Keeping,
    /// How the last gradient steps ended.
    pub outcome: Outcome,
}

/// Lays out the `landmarks` of a table. Without `keeping`, their neighbours set a cutoff.
pub fn arrange(
    run: &Run,
    (table, landmarks): (&dyn Dissimilarity, &[u32]),
    keeping: Option<Keeping>,
    dimensions: usize,
    stop: Stop,
) -> Result<Arranged> {
    let len = landmarks.len();
    run.reserve(
        len as f64 * (4.0 * len as f64 + 200.0 * dimensions as f64),
        &format!("a matrix of the distances among {len} landmarks"),
        "set n_landmarks to a smaller number",
    )?;
    let mut order: Vec<usize> = (0..len).collect();
    order.shuffle(&mut run.stream().branch(0).random());
    let shuffled: Vec<u32> = order.iter().map(|&position| landmarks[position]).collect();
    let source = Subset { whole: table, members: &shuffled };
    let Start { map: start, keeping, reach } = Start::new(run, &source, keeping, dimensions)?;
    let mut from_first = vec![0.0; len];
    source.tile(run, (0..1).into(), (0..len).into(), &mut from_first);
    let unit = unit_of(start.iter().copied().chain(from_first));
    let layout = Layout::new(run, &source, (unit, &reach), dimensions, keeping == Keeping::Sammon)?;
    let cooling = match keeping {
        // Few pairs pull, so a round costs a whole pass, but the start has the right shape.
        Keeping::Within(_) => Cooling { from: 0.9, to: 0.2, rounds: 30 },
        _ => Cooling { from: 0.3, to: 0.01, rounds: (len / 3).clamp(300, 1500) },
    };
    let attempt = |stream: Stream| {
        // Without a little noise, rows that start on one spot or line could never leave it.
        let mut random = stream.random();
        let shaken = |cell: &f64| (cell / unit + 1e-5 * (random.random::<f64>() - 0.5)) as f32;
        let mut map: Vec<f32> = start.iter().map(shaken).collect();
        layout.anneal(run, stream, cooling, &mut map)?;
        let (map, stress, outcome) = layout.polish(run, &map, stop)?;
        Ok((stress, (map, outcome)))
    };
    // Few rows have the most to lose from one bad place, and cost the least to try again.
    let tries = (600 / len).clamp(1, 8);
    let (found, outcome) = best_of(run, run.stream().branch(1), tries, len, attempt)?.1;
    let centred = &found - found.sum_axis(Axis(0)) / len as f64;
    let (spreads, axes) = eigen::symmetric(run, &centred.t().dot(&centred))?;
    // What is left of the noise is no dimension.
    let units = spreads.mapv(|spread| if spread > 1e-10 * len as f64 { unit } else { 0.0 });
    let mut map = Array2::zeros((len, dimensions));
    for (row, &position) in centred.rows().into_iter().zip(&order) {
        map.row_mut(position).assign(&(axes.dot(&row) * &units));
    }
    Ok(Arranged { map, keeping, outcome })
}

/// A length that brings `cells` into the range of `f32`.
fn unit_of(cells: impl Iterator<Item = f64>) -> f64 {
    Some(cells.fold(0.0, |largest, cell| cell.abs().max(largest)))
        .filter(|&unit| unit > 1e-300)
        .unwrap_or(1.0)
}

/// Where the search begins.
struct Start {
    map: Array2<f64>,
    keeping: Keeping,
    /// How far from each row a distance is still kept.
    reach: Vec<f64>,
}

impl Start {
    /// Classical scaling of the distances, or with a cutoff, of the paths through near rows.
    fn new(
        run: &Run,
        source: &dyn Dissimilarity,
        keeping: Option<Keeping>,
        dimensions: usize,
    ) -> Result<Self> {
        let len = source.len();
        let first: Vec<u32> = (0..len.min(STARTING_LANDMARKS.max(4 * dimensions)) as u32).collect();
        let straight = |keeping| {
            let projection = Projection::of_landmarks(run, source, &first, dimensions)?;
            let map = projection.place(run, &Measured::new(run, source, first[..].into()))?;
            Ok(Self { map, keeping, reach: vec![f64::INFINITY; len] })
        };
        if len == 1 || matches!(keeping, Some(Keeping::All | Keeping::Sammon)) {
            return straight(keeping.unwrap_or(Keeping::All));
        }
        let count = NEIGHBOURS.min(len - 1);
        let found = neighbours::nearest(run, source, count, true)?;
        let cutoff = if let Some(Keeping::Within(cutoff)) = keeping {
            cutoff
        } else {
            let radii = found.distances.chunks(count).map(|row| row[count - 1]);
            let mut radii: Vec<f64> = radii.filter(|&radius| radius > 0.0).collect();
            if radii.is_empty() {
                // Every row is one of many copies, which trace no surface.
                return straight(Keeping::All);
            }
            let rank = radii.len() * 9 / 10;
            *radii.select_nth_unstable_by(rank, f64::total_cmp).1
        };
        let near = isomap::ranked_links(&found, count)
            .filter(|&(rank, link)| rank < TIES || link.2 <= cutoff);
        let (graph, _) =
            Graph::connected(run, source, near.map(|(_, link)| link).collect(), Joining::Nearest)?;
        // Every edge is kept, or outliers and separate groups would be free to drift away.
        let longest =
            |row| graph.edges(row).iter().fold(cutoff, |longest, edge| edge.1.max(longest));
        let reach = (0..len as u32).map(longest).collect();
        let map = isomap::unfold(run, &graph, Some(&first), dimensions)?.map;
        Ok(Self { map, keeping: Keeping::Within(cutoff), reach })
    }
}
