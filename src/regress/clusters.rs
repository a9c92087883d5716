//! Clusters that are evolved to predict a response, with a linear model in each.

use fearless_simd::dispatch;
use ndarray::Array2;
use rand::seq::index;

use super::regions::{Genome, Regions, local_model, overall_model};
use crate::fit::genetic::{Plan, Species, evolve};
use crate::fit::{Points, numbering, require_distinct};
use crate::numeric::moments::{Moments, median_row};
use crate::numeric::products::{Picked, crossed};
use crate::numeric::{Real, Rows, Weights};
use crate::run::{Run, blocks, zeroed};
use crate::{Result, require};

/// Each candidate costs the cube of the width.
const MOST_COLUMNS: usize = 500;
/// The search runs on this many rows, or on more if there are many slopes to fit.
const SAMPLE: usize = 4000;

/// A fitted model, in the table's units, with the largest cluster first.
#[derive(Debug, Clone)]
pub struct Model {
    /// The centres.
    pub centres: Array2<f64>,
    /// What each column is multiplied by before distances are taken.
    pub weights: Vec<f64>,
    /// The slopes in each cluster.
    pub slopes: Array2<f64>,
    /// The intercept in each cluster.
    pub intercepts: Vec<f64>,
    /// The cluster of each row.
    pub labels: Vec<u32>,
    /// How many rows the search ran on.
    pub searched_rows: usize,
}

/// Evolves centres and weights for the least held-out error, and fits each cluster's model.
pub fn fit<T: Real>(
    run: &Run,
    (rows, response): (Rows<'_, T>, &[f64]),
    clusters: usize,
    plan: &Plan,
) -> Result<Model> {
    let (len, width) = (rows.len(), rows.width());
    require!(response.len() == len, "there must be one response for each row");
    require!(
        width <= MOST_COLUMNS,
        "the table has {width} columns, and the limit is {MOST_COLUMNS}; select some, or use PCA"
    );
    let points = Points::new(run, rows, Weights::default())?;
    require_distinct(run, (points.rows, points.weights), "n_clusters", clusters)?;
    let x = points.moments(run)?;
    let response_rows = Rows::new(response, 1);
    let y = Moments::about(run, response_rows, Weights::default(), &median_row(response_rows))?;
    let (level, unit) = (y.means[0], y.variances[0].sqrt().max(f64::MIN_POSITIVE));
    let mut used: Vec<usize> = (0..width).filter(|&j| x.variances[j] > 0.0).collect();
    used.resize(used.len().max(1), 0);
    let scales: Vec<f64> = x
        .variances
        .iter()
        .map(|&variance| if variance > 0.0 { variance.sqrt() } else { 1.0 })
        .collect();
    let design = |chosen: &[usize]| {
        Array2::from_shape_fn((chosen.len(), used.len() + 2), |(i, place)| match used.get(place) {
            Some(&j) => (rows.row(chosen[i])[j].wide() - x.means[j]) / scales[j],
            None if place == used.len() => 1.0,
            None => (response[chosen[i]] - level) / unit,
        })
    };

    let searched_rows = len.min(SAMPLE.max(10 * clusters * used.len()));
    let sample = index::sample(&mut run.stream().random(), len, searched_rows).into_vec();
    let genome = search(run, Rows::of(&design(&sample)), clusters, plan)?;

    let mut centres = Array2::from_shape_fn((clusters, width), |(_, j)| x.means[j]);
    let mut weights = vec![0.0; width];
    let heaviest = genome.weights.iter().copied().fold(0.0, f64::max);
    for (place, &j) in used.iter().enumerate() {
        weights[j] = genome.weights[place] / heaviest / scales[j];
        centres.column_mut(j).scaled_add(scales[j], &genome.centres.column(place));
    }
    let labels = assign(run, rows, Rows::of(&centres), &weights)?;
    let mut sizes = vec![0.0; clusters];
    labels.iter().for_each(|&label| sizes[label as usize] += 1.0);
    let centres =
        Rows::of(&centres).select(&numbering::largest_first(&sizes, &labels), |cell| cell);
    // Again, because a row that lies between two centres goes to the lower number.
    let labels = assign(run, rows, Rows::of(&centres), &weights)?;

    let mut members = vec![Vec::new(); clusters];
    labels.iter().enumerate().for_each(|(row, &label)| members[label as usize].push(row));
    let nothing = Array2::zeros((used.len() + 2, used.len() + 2));
    let sums = run.map(members.iter(), |members| {
        blocks(members.len(), SAMPLE).try_fold(nothing.clone(), |sums, block| {
            let (part, all): (_, Vec<_>) =
                (design(&members[block.clone()]), (0..block.len()).collect());
            Ok(sums + crossed(run, &Picked(Rows::of(&part), &all))?)
        })
    })?;
    let overall = overall_model(&sums.iter().fold(nothing, |total, sums| total + sums));
    let (mut slopes, mut intercepts) = (Array2::zeros((clusters, width)), vec![level; clusters]);
    for (cluster, sums) in sums.iter().enumerate() {
        let model = local_model(sums, genome.ridge, &overall);
        intercepts[cluster] += unit * model[used.len()];
        for (slope, &j) in model.iter().zip(&used) {
            slopes[(cluster, j)] = slope * unit / scales[j];
            intercepts[cluster] -= slopes[(cluster, j)] * x.means[j];
        }
    }
    Ok(Model { centres, weights, slopes, intercepts, labels, searched_rows })
}

fn search(run: &Run, design: Rows<'_, f64>, clusters: usize, plan: &Plan) -> Result<Genome> {
    let regions = Regions::new(run, design, clusters)?;
    // Trying every column alone finds the one that matters, however many do not.
    let mut slicings = run.map(0..design.width() - 2, |column| regions.sliced(run, column))?;
    slicings.sort_by(|a, b| regions.fitness(a).cost.total_cmp(&regions.fitness(b).cost));
    slicings.truncate(plan.population / 2);
    Ok(evolve(run, run.stream().branch(0), &regions, plan, slicings)?.0.swap_remove(0))
}

/// The nearest centre of each row under `weights`, most of which are 0. Columns past those of the
/// centres are ignored.
pub fn assign<T: Real>(
    run: &Run,
    rows: Rows<'_, T>,
    centres: Rows<'_, f64>,
    weights: &[f64],
) -> Result<Vec<u32>> {
    const BLOCK: usize = 256;
    #[inline(always)]
    fn nearest(
        columns: &[(usize, [f64; BLOCK])],
        centres: Rows<'_, f64>,
        weights: &[f64],
    ) -> [f64; BLOCK] {
        let (mut least, mut labels) = ([f64::INFINITY; BLOCK], [0.0; BLOCK]);
        for (label, centre) in centres.iter().enumerate() {
            let mut squares = [0.0; BLOCK];
            for (j, cells) in columns {
                for (square, cell) in squares.iter_mut().zip(cells) {
                    *square += ((cell - centre[*j]) * weights[*j]).powi(2);
                }
            }
            for i in 0..BLOCK {
                labels[i] = if squares[i] < least[i] { label as f64 } else { labels[i] };
                least[i] = if squares[i] < least[i] { squares[i] } else { least[i] };
            }
        }
        labels
    }
    let width = centres.width();
    require!(weights.len() == width && width <= rows.width(), "the centres do not suit the rows");
    let mut labels = zeroed(rows.len())?;
    let scratch = || -> Vec<_> {
        (0..width).filter(|&j| weights[j] > 0.0).map(|j| (j, [0.0; BLOCK])).collect()
    };
    let fold = |columns: &mut Vec<(usize, [f64; BLOCK])>, (task, labels): (usize, &mut [u32])| {
        for (index, labels) in labels.chunks_mut(BLOCK).enumerate() {
            let first = task * SAMPLE + index * BLOCK;
            let block = rows.slice(first..first + labels.len());
            for (j, cells) in columns.iter_mut() {
                cells.iter_mut().zip(block.iter()).for_each(|(cell, row)| *cell = row[*j].wide());
            }
            let found = dispatch!(run.simd(), _ => nearest(columns, centres, weights));
            labels.iter_mut().zip(found).for_each(|(label, found)| *label = found as u32);
        }
        Ok(())
    };
    run.scan_with(labels.chunks_mut(SAMPLE).enumerate(), scratch, fold, |()| {})?;
    Ok(labels)
}
