//! Few centres that leave every row within a given distance.
//!
//! Taking the farthest row as the next centre, until none is too far, gives a cover. The search
//! then bisects on how many of those centres are needed once they may move.

use fearless_simd::{Simd, dispatch};
use ndarray::{Array2, ArrayView1, Axis, Zip};

use super::kmeans::{Assignment, Lloyd, Partition};
use crate::fit::{Outcome, Points, Shards, Step, Stop, iterate};
use crate::numeric::simd::squared_distance;
use crate::numeric::{Real, Rows, Weights};
use crate::run::Run;
use crate::{Result, nearest, require};

/// How often centres are pulled before their number is taken to be too small.
const PULLS: usize = 40;

/// Each centre that leaves a row too far moves towards that row. The change is 0 once none does.
pub struct Cover {
    /// How far a row may be from its centre.
    pub threshold: f64,
    /// Rounds a cell of a centre to the table's type.
    pub round: fn(f64) -> f64,
}

/// Centres, and how often they have been pulled.
pub type Pulled = (Array2<f64>, usize);

/// Each cluster's farthest row. Passes over different rows merge by keeping the farther.
pub struct Farthest {
    squares: Vec<f64>,
    rows: Array2<f64>,
}

impl Step for Cover {
    type Model = Pulled;
    type Stats = Farthest;

    fn advance(&self, (centres, pulls): &mut Pulled, farthest: Farthest) -> Result<f64> {
        // Going further than needed shakes the centres out of a deadlock, and must then fade.
        let reach = self.threshold * (1.0 - 0.1 * 0.9f64.powi(*pulls as i32));
        let mut change = 0.0;
        for (cluster, &square) in farthest.squares.iter().enumerate() {
            if square > self.threshold * self.threshold {
                let pull = 1.0 - reach / square.sqrt();
                Zip::from(centres.row_mut(cluster))
                    .and(farthest.rows.row(cluster))
                    .for_each(|cell, far| *cell = (self.round)(*cell + pull * (far - *cell)));
                change = f64::INFINITY;
            }
        }
        *pulls += 1;
        Ok(change)
    }
}

impl<T: Real> Shards<Cover> for Assignment<'_, T> {
    fn measure(&mut self, run: &Run, _: &Cover, (centres, _): &Pulled) -> Result<Farthest> {
        self.update(run, centres)?;
        farthest(run, self, centres)
    }
}

/// The row of each cluster that is farthest from its one of `centres`.
fn farthest<T: Real>(
    run: &Run,
    assignment: &Assignment<'_, T>,
    centres: &Array2<f64>,
) -> Result<Farthest> {
    let (points, labels) = (assignment.points(), assignment.labels());
    let (mut squares, mut rows) = (vec![0.0; centres.nrows()], vec![0; centres.nrows()]);
    let distances = points.distances(run, Rows::of(centres), labels)?;
    for (row, (square, &label)) in distances.into_iter().zip(labels).enumerate() {
        if square > squares[label as usize] {
            (squares[label as usize], rows[label as usize]) = (square, row);
        }
    }
    Ok(Farthest { squares, rows: points.rows.select(&rows, T::wide) })
}

/// Covers the rows with few centres, each as near to its rows' mean as the threshold allows.
pub fn fit<T: Real>(run: &Run, rows: Rows<'_, T>, threshold: f64) -> Result<Partition<T>> {
    require!(threshold > 0.0, "threshold must be above 0");
    require!(u32::try_from(rows.len()).is_ok(), "a table in memory can have {} rows", u32::MAX);
    run.reserve(
        rows.len() as f64 * (4 * rows.width() + 48) as f64,
        &format!("a cover of {} rows of {} columns", rows.len(), rows.width()),
        "use a sample of the rows",
    )?;
    let points = Points::new(run, rows, Weights::default())?;
    let cover = Cover { threshold, round: |cell| T::narrow(cell).wide() };
    let mut assignment = Assignment::new(&points)?;
    let mean = ArrayView1::from(&points.moments(run)?.means).insert_axis(Axis(0)).to_owned();
    assignment.update(run, &mean)?;
    let mut traversal = farthest(run, &assignment, &mean)?.rows;
    cover.complete(run, rows, &mut traversal, usize::MAX)?;

    let (mut best, mut too_few, mut iterations) = (traversal.clone(), 0, 0);
    while too_few + 1 + best.nrows() / 50 < best.nrows() {
        let count = (too_few + best.nrows()) / 2;
        let mut centres = traversal.slice_axis(Axis(0), (..count).into()).to_owned();
        iterate(run, &Lloyd, &mut assignment, &mut centres, Stop { max_iter: 3, tolerance: 0.0 })?;
        let mut pulled = (centres.mapv(cover.round), 0);
        let stop = Stop { max_iter: PULLS, tolerance: 0.0 };
        iterations += iterate(run, &cover, &mut assignment, &mut pulled, stop)?.iterations;
        let mut centres = pulled.0;
        cover.complete(run, rows, &mut centres, best.nrows())?;
        if centres.nrows() > count {
            too_few = count;
        }
        if centres.nrows() < best.nrows() {
            best = centres;
        }
    }
    cover.recentre(run, &mut assignment, &mut best)?;
    let outcome = Outcome { iterations, converged: true };
    let mut partition =
        Partition::around(run, (rows, Weights::default()).into(), best, outcome, true)?;
    // Any centre without rows is numbered last.
    let used = partition.labels.iter().max().map_or(0, |&last| last as usize + 1);
    partition.centres = partition.centres.slice_axis(Axis(0), (..used).into()).to_owned();
    partition.sizes.truncate(used);
    Ok(partition)
}

impl Cover {
    /// Adds the farthest row to `centres` until no row is too far, or there are `most`.
    fn complete<T: Real>(
        &self,
        run: &Run,
        rows: Rows<'_, T>,
        centres: &mut Array2<f64>,
        most: usize,
    ) -> Result<()> {
        let labels = nearest::labels(run, rows, Rows::of(centres))?;
        let squares = nearest::squared_distances(run, rows, Rows::of(centres), &labels)?;
        let limit = self.threshold * self.threshold;
        let len = Run::block_len(rows.len(), 4 + rows.width() / 4);
        let too_far = |(block, squares): (usize, &[f64])| {
            (block * len..).zip(squares.iter().copied()).filter(|far| far.1 > limit).collect()
        };
        let mut parts: Vec<Vec<(usize, f64)>> =
            squares.chunks(len).enumerate().map(too_far).collect();
        let mut far = parts.iter().flatten().fold((0, 0.0), |far, &other| farther(far, other));
        while far.1 > limit && centres.nrows() < most {
            let newest = rows.select(&[std::mem::take(&mut far).0], T::wide);
            centres.append(Axis(0), newest.view()).expect("centres are as wide as rows");
            let centre = Rows::of(&newest);
            let admit =
                |part| Ok(dispatch!(run.simd(), simd => admit(simd, rows, centre, limit, part)));
            run.scan(parts.iter_mut(), admit, |other| far = farther(far, other))?;
        }
        Ok(())
    }

    /// Moves each centre to its rows' mean, or as far towards it as leaves them all covered.
    fn recentre<T: Real>(
        &self,
        run: &Run,
        assignment: &mut Assignment<'_, T>,
        centres: &mut Array2<f64>,
    ) -> Result<()> {
        for _ in 0..8 {
            assignment.update(run, centres)?;
            let (means, before) = (assignment.totals().means(), centres.clone());
            for part in [1.0, 0.5, 0.2] {
                let trial = (&means + (&*centres - &means) * (1.0 - part)).mapv(self.round);
                let squares = farthest(run, assignment, &trial)?.squares;
                for (cluster, square) in squares.into_iter().enumerate() {
                    if square <= self.threshold * self.threshold {
                        centres.row_mut(cluster).assign(&trial.row(cluster));
                    }
                }
            }
            if before == *centres {
                break;
            }
        }
        Ok(())
    }
}

#[inline(always)]
fn farther(a: (usize, f64), b: (usize, f64)) -> (usize, f64) {
    if b.1 > a.1 { b } else { a }
}

/// Drops the `uncovered` rows that a new centre covers, and returns the farthest that is left.
#[inline(always)]
fn admit<S: Simd, T: Real>(
    simd: S,
    rows: Rows<'_, T>,
    centre: Rows<'_, f64>,
    limit: f64,
    uncovered: &mut Vec<(usize, f64)>,
) -> (usize, f64) {
    let (mut far, mut kept) = ((0, 0.0), 0);
    for index in 0..uncovered.len() {
        let (row, square) = uncovered[index];
        let now = (row, square.min(squared_distance(simd, (rows, row), (centre, 0))));
        uncovered[kept] = now;
        kept += usize::from(now.1 > limit);
        far = farther(far, now);
    }
    uncovered.truncate(kept);
    far
}
