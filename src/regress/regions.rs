//! The genome of a clustered regression, its operators, and its held-out error.

use ndarray::{Array2, s};
use rand::RngExt;
use rand::seq::IndexedRandom;

use super::clusters::assign;
use crate::Result;
use crate::fit::genetic::{Fitness, Species};
use crate::numeric::Rows;
use crate::numeric::cholesky::{Cholesky, dot};
use crate::numeric::products::{Picked, crossed};
use crate::run::{Random, Run, Stream};

const FOLDS: usize = 5;
const RIDGES: (f64, f64) = (1e-6, 1e4);

/// Centres and weights that divide the rows, and how far each part may stray from the whole.
#[derive(Debug, Clone)]
pub struct Genome {
    pub centres: Array2<f64>,
    pub weights: Vec<f64>,
    pub ridge: f64,
    /// The held-out mean squared error.
    pub error: f64,
}

/// Rows in random order, each as its standardised columns, a 1 and its standardised response.
pub struct Regions<'a> {
    rows: Rows<'a, f64>,
    clusters: usize,
    /// For each fold, the one linear model of the other folds' rows.
    overall: Vec<Vec<f64>>,
}

/// The linear model of all the rows whose sums of products are `sums`.
pub fn overall_model(sums: &Array2<f64>) -> Vec<f64> {
    let width = sums.nrows() - 2;
    let ridge = 1e-3 + (width * width) as f64 / sums[(width, width)].max(1.0);
    local_model(sums, ridge, &vec![0.0; width + 1])
}

/// Slopes and then an intercept, with the slopes drawn towards those of a `prior` model.
pub fn local_model(sums: &Array2<f64>, ridge: f64, prior: &[f64]) -> Vec<f64> {
    let size = prior.len();
    let penalty = |i| if i + 1 < size { ridge } else { 1e-9 };
    let mut model: Vec<f64> = (0..size).map(|i| sums[(size, i)] + penalty(i) * prior[i]).collect();
    let cell = |i, j| sums[(i, j)] + if i == j { penalty(i) } else { 0.0 };
    Cholesky::new(size, cell).solve(&mut model);
    model
}

fn squared_error(sums: &Array2<f64>, mut model: Vec<f64>) -> f64 {
    model.push(-1.0);
    Rows::of(sums).iter().zip(&model).map(|(row, factor)| factor * dot(row, &model)).sum()
}

impl<'a> Regions<'a> {
    pub fn new(run: &Run, rows: Rows<'a, f64>, clusters: usize) -> Result<Self> {
        let mut regions = Self { rows, clusters, overall: Vec::new() };
        let (folds, total) = regions.sums(run, &(0..rows.len()).collect::<Vec<_>>())?;
        regions.overall = folds.iter().map(|fold| overall_model(&(&total - fold))).collect();
        Ok(regions)
    }

    fn width(&self) -> usize {
        self.rows.width() - 2
    }

    /// The sums of products of the `members` in each fold, and of them all.
    fn sums(&self, run: &Run, members: &[usize]) -> Result<(Vec<Array2<f64>>, Array2<f64>)> {
        let mut total = Array2::zeros((self.rows.width(), self.rows.width()));
        let mut folds = Vec::with_capacity(FOLDS);
        for fold in 0..FOLDS {
            let start = |fold| members.partition_point(|row| row * FOLDS < fold * self.rows.len());
            folds.push(crossed(run, &Picked(self.rows, &members[start(fold)..start(fold + 1)]))?);
            total += &folds[fold];
        }
        Ok((folds, total))
    }

    fn judged(&self, run: &Run, mut genome: Genome) -> Result<Genome> {
        let labels = assign(run, self.rows, Rows::of(&genome.centres), &genome.weights)?;
        let mut clusters = vec![Vec::new(); self.clusters];
        labels.iter().enumerate().for_each(|(row, &label)| clusters[label as usize].push(row));
        let mut error = 0.0;
        for members in clusters.iter().filter(|members| !members.is_empty()) {
            let (folds, total) = self.sums(run, members)?;
            for (fold, prior) in folds.iter().zip(&self.overall) {
                error += squared_error(fold, local_model(&(&total - fold), genome.ridge, prior));
            }
        }
        genome.error = error.max(0.0) / self.rows.len() as f64;
        Ok(genome)
    }

    /// Clusters that are equal slices of one column.
    pub fn sliced(&self, run: &Run, column: usize) -> Result<Genome> {
        let mut values: Vec<f64> = self.rows.iter().map(|row| row[column]).collect();
        values.sort_unstable_by(f64::total_cmp);
        let mut centres = Array2::zeros((self.clusters, self.width()));
        for (cluster, cell) in centres.column_mut(column).iter_mut().enumerate() {
            *cell = values[(2 * cluster + 1) * values.len() / (2 * self.clusters)];
        }
        let weights = (0..self.width()).map(|j| f64::from(j == column)).collect();
        self.judged(run, Genome { centres, weights, ridge: 0.1, error: 0.0 })
    }

    fn any_row(&self, random: &mut Random) -> ndarray::ArrayView1<'a, f64> {
        self.rows.row(random.random_range(0..self.rows.len()))[..self.width()].into()
    }

    fn mutate(&self, random: &mut Random, genome: &mut Genome) {
        let used: Vec<usize> = (0..self.width()).filter(|&j| genome.weights[j] > 0.0).collect();
        let column = *used.choose(random).expect("some column always has a weight");
        let cluster = random.random_range(0..self.clusters);
        // Steps of every size, from a nudge to a leap.
        let step = random.random_range(-1.5..1.5) * 0.02f64.powf(random.random());
        match random.random_range(0..12) {
            0 => genome.centres.row_mut(cluster).assign(&self.any_row(random)),
            1 => genome.centres.slice_mut(s![.., column]).mapv_inplace(|cell| cell + step),
            2 => genome.weights[column] *= (2.0 * step).exp(),
            3 | 4 => {
                genome.weights[random.random_range(0..self.width())] = random.random_range(0.1..1.0)
            }
            5 if used.len() > 1 => genome.weights[column] = 0.0,
            6 => {
                let factor = 30f64.powf(random.random_range(-1.0..1.0));
                genome.ridge = (genome.ridge * factor).clamp(RIDGES.0, RIDGES.1);
            }
            _ => genome.centres[(cluster, column)] += step,
        }
    }
}

impl Species for Regions<'_> {
    type Individual = Genome;

    fn found(&self, run: &Run, stream: Stream) -> Result<Genome> {
        let random = &mut stream.random();
        let mut centres = Array2::zeros((self.clusters, self.width()));
        centres.rows_mut().into_iter().for_each(|mut row| row.assign(&self.any_row(random)));
        let mut weights = vec![0.0; self.width()];
        for _ in 0..random.random_range(1..=4) {
            weights[random.random_range(0..self.width())] = 1.0;
        }
        self.judged(run, Genome { centres, weights, ridge: 1.0, error: 0.0 })
    }

    fn breed(
        &self,
        run: &Run,
        random: &mut Random,
        base: &Genome,
        donor: &Genome,
    ) -> Result<Genome> {
        let mut child = base.clone();
        let cluster = random.random_range(0..self.clusters);
        match random.random_range(0..8) {
            0 => child.centres.row_mut(cluster).assign(&donor.centres.row(cluster)),
            1 => {
                for j in (0..self.width()).filter(|&j| donor.weights[j] > 0.0) {
                    if random.random() {
                        child.weights[j] = donor.weights[j];
                        child.centres.column_mut(j).assign(&donor.centres.column(j));
                    }
                }
            }
            _ => {}
        }
        for _ in 0..random.random_range(1..=2) {
            self.mutate(random, &mut child);
        }
        self.judged(run, child)
    }

    fn fitness(&self, genome: &Genome) -> Fitness {
        // The search sees the folds thousands of times, so each column must pay for its genes.
        let genes = genome.weights.iter().filter(|&&weight| weight > 0.0).count() * self.clusters;
        let penalty = 1.0 + 3.0 * genes as f64 / self.rows.len() as f64;
        Fitness::settled((genome.error + 1e-9) * penalty)
    }
}
