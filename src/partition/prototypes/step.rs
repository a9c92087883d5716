//! Huang's iteration: each centre moves to the modes and means of its rows.

use ndarray::{Array1, Array2};
use serde::{Deserialize, Serialize};

use super::{Mixed, Prototypes};
use crate::Result;
use crate::fit::passes::{Parts, Pass};
use crate::fit::{Shards, Step};
use crate::run::Run;

/// The step of k-modes and k-prototypes. Its change is the sum of the means' squared shifts, and
/// is infinite if a mode changed.
#[derive(Clone, Serialize, Deserialize)]
pub struct Huang {
    /// The number of codes in each column of categories.
    pub levels: Vec<usize>,
    /// A value amid each column of numbers.
    pub origin: Vec<f64>,
}

/// What a pass tells about each cluster.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Tally {
    /// For each column of categories, the weight of every code, cluster after cluster.
    counts: Vec<Vec<f64>>,
    /// For each column of numbers and cluster, the weight that is not null, and the weighted sum
    /// of its gaps from the origin.
    weights: Array2<f64>,
    sums: Array2<f64>,
    /// The rows of each cluster that have a weight.
    rows: Array1<usize>,
    /// The weight of each cluster.
    pub(super) sizes: Array1<f64>,
    /// The weighted sum of the rows' costs.
    pub(super) cost: f64,
    /// The costliest row and its cost, if any cluster is empty.
    spare: Option<(f64, Prototypes)>,
}

impl Tally {
    /// Takes in a pass over other rows.
    pub fn merge(&mut self, other: Self) {
        let counts = self.counts.iter_mut().flatten().zip(other.counts.iter().flatten());
        counts.for_each(|(count, more)| *count += more);
        self.weights += &other.weights;
        self.sums += &other.sums;
        self.rows += &other.rows;
        self.sizes += &other.sizes;
        self.cost += other.cost;
        let spares = self.spare.take().into_iter().chain(other.spare);
        self.spare = spares.rev().max_by(|a, b| a.0.total_cmp(&b.0));
    }

    /// The number of clusters that have rows.
    pub fn filled(&self) -> usize {
        self.rows.iter().filter(|&&rows| rows > 0).count()
    }

    /// Puts the first empty cluster's centre on the costliest row. Returns whether it could.
    pub fn refill(&self, centres: &mut Prototypes) -> bool {
        let vacancy = self.rows.iter().position(|&rows| rows == 0).zip(self.spare.as_ref());
        vacancy.map(|(cluster, (_, spare))| centres.replace(cluster, spare)).is_some()
    }
}

impl Step for Huang {
    type Model = Prototypes;
    type Stats = Tally;

    fn advance(&self, centres: &mut Prototypes, tally: Tally) -> Result<f64> {
        let mut change = 0.0;
        for cluster in (0..centres.count()).filter(|&cluster| tally.rows[cluster] > 0) {
            for (column, (counts, &levels)) in tally.counts.iter().zip(&self.levels).enumerate() {
                let mode = &mut centres.modes[(cluster, column)];
                let counts = &counts[cluster * levels..][..levels];
                // A tie keeps the mode, so that the iteration cannot cycle.
                let mut most = counts.get(*mode as usize).copied().unwrap_or(0.0);
                for (code, &count) in (0..).zip(counts) {
                    if count > most {
                        (*mode, most, change) = (code, count, f64::INFINITY);
                    }
                }
            }
            for (column, origin) in self.origin.iter().enumerate() {
                let weight = tally.weights[(column, cluster)];
                if weight > 0.0 {
                    let mean = origin + tally.sums[(column, cluster)] / weight;
                    let before = std::mem::replace(&mut centres.means[(cluster, column)], mean);
                    change += (mean - before).powi(2);
                }
            }
        }
        Ok(if tally.refill(centres) { f64::INFINITY } else { change })
    }
}

/// A table in memory, with each row's cluster and cost at the last pass.
pub struct Members<'a> {
    table: &'a Mixed<'a>,
    /// The cluster of each row.
    pub labels: Vec<u32>,
    /// The cost of each row, before its weight.
    pub costs: Vec<f64>,
    counts: Vec<Vec<f64>>,
}

impl<'a> Members<'a> {
    /// Before any pass.
    pub fn new(table: &'a Mixed<'a>) -> Self {
        Self { table, labels: Vec::new(), costs: Vec::new(), counts: Vec::new() }
    }

    /// Brings the counts up to date with `labels`, from the rows that moved if those are few.
    fn count(&mut self, run: &Run, step: &Huang, clusters: usize, labels: &[u32]) -> Result<()> {
        let (table, before) = (self.table, &self.labels);
        let moved: Vec<usize> =
            (0..before.len()).filter(|&row| labels[row] != before[row]).collect();
        // Taking a weight away again would leave rounding noise.
        let afresh =
            before.is_empty() || 3 * moved.len() > table.len || table.weights.given().is_some();
        self.counts.resize(step.levels.len(), Vec::new());
        let together = (100_000 / if afresh { table.len } else { 3 * moved.len() + 1 }).max(1);
        run.each(self.counts.chunks_mut(together).enumerate(), |(task, counts)| {
            for (column, counts) in (task * together..).zip(counts) {
                let (codes, levels) = (table.codes[column], step.levels[column]);
                let place = |label: u32, code: u32| label as usize * levels + code as usize;
                if afresh {
                    counts.clear();
                    counts.resize(clusters * levels, 0.0);
                    for (row, (&label, &code)) in labels.iter().zip(codes).enumerate() {
                        counts[place(label, code)] += table.weights.of(row);
                    }
                } else {
                    for &row in &moved {
                        counts[place(before[row], codes[row])] -= 1.0;
                        counts[place(labels[row], codes[row])] += 1.0;
                    }
                }
            }
            Ok(())
        })
    }
}

impl Shards<Huang> for Members<'_> {
    fn measure(&mut self, run: &Run, step: &Huang, centres: &Prototypes) -> Result<Tally> {
        let (table, clusters) = (self.table, centres.count());
        let (labels, costs) = table.nearest(run, centres)?;
        self.count(run, step, clusters, &labels)?;
        let add_up = |(numbers, origin): (&&[f64], &f64)| {
            let mut sums = vec![[0.0; 2]; clusters];
            for (row, (&label, number)) in labels.iter().zip(*numbers).enumerate() {
                if !number.is_nan() {
                    let (weight, sum) = (table.weights.of(row), &mut sums[label as usize]);
                    *sum = [sum[0] + weight, sum[1] + weight * (number - origin)];
                }
            }
            Ok(sums)
        };
        let columns = run.map(table.numbers.iter().zip(&step.origin), add_up)?;
        let part = |part: usize| {
            Array2::from_shape_fn((columns.len(), clusters), |(j, cluster)| {
                columns[j][cluster][part]
            })
        };
        let (mut rows, mut sizes) = (vec![0; clusters], vec![0.0; clusters]);
        let weighted = || (0..table.len).filter(|&row| table.weights.of(row) > 0.0);
        for row in weighted() {
            rows[labels[row] as usize] += 1;
            sizes[labels[row] as usize] += table.weights.of(row);
        }
        let (sizes, cost) = (sizes.into(), table.total_of_least(&costs, &costs));
        let spare = rows
            .contains(&0)
            .then(|| weighted().rev().max_by(|&a, &b| costs[a].total_cmp(&costs[b])));
        let spare = spare.flatten().filter(|&row| costs[row] > 0.0);
        let spare = spare.map(|row| (costs[row], table.prototypes(&[row], &step.origin)));
        (self.labels, self.costs) = (labels, costs);
        let (counts, rows) = (self.counts.clone(), rows.into());
        Ok(Tally { counts, weights: part(0), sums: part(1), rows, sizes, cost, spare })
    }
}

/// The pass of Huang's iteration over one part of a table.
#[derive(Serialize, Deserialize)]
pub struct Vote {
    step: Huang,
    centres: Prototypes,
    gamma: f64,
}

impl Pass for Vote {
    const NAME: &str = "vote";
    type Stats = Tally;

    fn merge(&self, tally: &mut Tally, later: Tally) {
        tally.merge(later);
    }
}

impl Vote {
    /// The statistics of some rows.
    pub fn over(&self, run: &Run, table: Mixed<'_>) -> Result<Tally> {
        let table = Mixed { gamma: self.gamma, ..table };
        Members::new(&table).measure(run, &self.step, &self.centres)
    }
}

/// A table in parts, with the cost of a mismatch.
impl Shards<Huang> for (&dyn Parts, f64) {
    fn measure(&mut self, _: &Run, step: &Huang, centres: &Prototypes) -> Result<Tally> {
        self.0.pass(&Vote { step: step.clone(), centres: centres.clone(), gamma: self.1 })
    }
}
