//! Fuzzy c-means (Bezdek): every row belongs to every cluster, the more the nearer it is.

use fearless_simd::{dispatch, prelude::*};
use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::kmeans::{Partition, Problem, squared_shift};
use crate::fit::passes::{Pass, RowPass};
use crate::fit::{Points, Shards, Step, Stop, Table, iterate, require_distinct};
use crate::numeric::band::{Anchors, BAND, Band, lanes};
use crate::numeric::elementary::{by_precision, constant, exp2, log2};
use crate::numeric::moments::median_row;
use crate::numeric::shares::Shares;
use crate::numeric::simd::store;
use crate::numeric::{Real, Rows, Weights};
use crate::run::Run;
use crate::{Result, nearest, require};

/// The step of fuzzy c-means. Its change is the sum of the centres' squared shifts.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Fuzzy {
    /// The power to which memberships are raised; above 1.
    pub fuzziness: f64,
    /// A typical column's standard deviation.
    pub spread: f64,
}

/// What a pass tells. Passes over different rows, for the same centres, merge.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Pull {
    /// The sums of the raised memberships, and of the rows weighted by them.
    pub shares: Shares,
    /// The sum of squared distances, weighted likewise.
    pub objective: f64,
    /// The weighted sum of the squared memberships.
    pub crispness: f64,
}

impl Pull {
    /// Takes in a pass over other rows.
    pub fn merge(&mut self, other: &Self) {
        self.shares.merge(&other.shares);
        self.objective += other.objective;
        self.crispness += other.crispness;
    }
}

impl Step for Fuzzy {
    type Model = Array2<f64>;
    type Stats = Pull;

    fn advance(&self, centres: &mut Array2<f64>, pull: Pull) -> Result<f64> {
        let before = std::mem::replace(centres, pull.shares.means());
        Ok(squared_shift(&before, centres))
    }
}

/// The pass of fuzzy c-means.
#[derive(Serialize, Deserialize)]
pub struct Attract(Fuzzy, Array2<f64>);

impl Pass for Attract {
    const NAME: &str = "attract";
    type Stats = Pull;

    fn merge(&self, pull: &mut Pull, later: Pull) {
        pull.merge(&later);
    }
}

impl RowPass for Attract {
    fn over<T: Real>(&self, run: &Run, table: (Rows<'_, T>, Weights<'_>)) -> Result<Pull> {
        self.0.pull(run, table, Rows::of(&self.1))
    }
}

impl<T: Real> Shards<Fuzzy> for Table<'_, T> {
    fn measure(&mut self, run: &Run, fuzzy: &Fuzzy, centres: &Array2<f64>) -> Result<Pull> {
        self.pass(run, &Attract(*fuzzy, centres.clone()))
    }
}

/// Fits the centres, from those of k-means unless some are given. Also returns a pass over them.
pub fn fit<T: Real>(
    run: &Run,
    mut table: Table<'_, T>,
    problem: &Problem,
    fuzziness: f64,
) -> Result<(Partition<T>, Fuzzy, Pull)> {
    let (rows, weights) = table.held;
    rows.require_usable(run)?;
    require_distinct(run, table.held, "n_clusters", problem.clusters)?;
    let variance = table.moments(run, &median_row(rows))?.typical_variance();
    let fuzzy = Fuzzy { fuzziness, spread: variance.sqrt() };
    let mut centres = match problem.given() {
        Some(centres) => centres.clone(),
        None => Problem::rough(problem.clusters, problem.start.clone()).centres(
            run,
            run.stream(),
            &Points::new(run, rows, weights)?,
        )?,
    };
    // Below this, centres only flicker with the rounding of the rows.
    let least = if problem.tolerance > 0.0 { 100.0 * T::epsilon().wide().powi(2) } else { 0.0 };
    let stop =
        Stop { max_iter: problem.max_iter, tolerance: problem.tolerance.max(least) * variance };
    if table.parts.is_some() && problem.given().is_none() {
        iterate(run, &fuzzy, &mut Table::from(table.held), &mut centres, stop)?;
    }
    let outcome = iterate(run, &fuzzy, &mut table, &mut centres, stop)?;
    let partition = Partition::around(run, table, centres, outcome, problem.given().is_none())?;
    let pull = table.measure(run, &fuzzy, &partition.centres.mapv(T::wide))?;
    Ok((partition, fuzzy, pull))
}

impl Fuzzy {
    /// One pass over the rows.
    pub fn pull<T: Real>(
        &self,
        run: &Run,
        table: (Rows<'_, T>, Weights<'_>),
        centres: Rows<'_, f64>,
    ) -> Result<Pull> {
        let anchors = self.anchors(table.0, centres)?;
        let empty = || Pull { shares: Shares::empty(&anchors, 0), objective: 0.0, crispness: 0.0 };
        let visit = |pull: &mut Pull, band: &mut Band<'_, T>| {
            let [objectives, crispness] = self.share_out(run, band, true);
            pull.objective += band.total(&objectives) / anchors.scale(0).powi(2);
            pull.crispness += band.total(&crispness);
            pull.shares.add(run, band);
        };
        let mut total = empty();
        anchors.fold(run, table, empty, visit, |pull| total.merge(&pull))?;
        Ok(total)
    }

    /// Each row's membership of each cluster.
    pub fn memberships<T: Real>(
        &self,
        run: &Run,
        rows: Rows<'_, T>,
        centres: Rows<'_, f64>,
    ) -> Result<Vec<T>> {
        self.anchors(rows, centres)?.map(run, rows, centres.len(), |band, out| {
            self.share_out(run, band, false);
            band.write_scores(out);
        })
    }

    fn anchors<T: Real>(&self, rows: Rows<'_, T>, centres: Rows<'_, f64>) -> Result<Anchors<T>> {
        require!(self.fuzziness > 1.0, "fuzziness must be above 1");
        nearest::require_matching(rows, centres)?;
        Ok(Anchors::new(centres, |_| self.spread))
    }

    /// Scores by membership, `raised` and weighted or not. Returns each row's part of the
    /// objective, and the sum of its squared memberships.
    fn share_out<T: Real>(
        &self,
        run: &Run,
        band: &mut Band<'_, T>,
        raised: bool,
    ) -> [[T; BAND]; 2] {
        band.measure(run);
        let mut sums = [[T::zero(); BAND]; 2];
        dispatch!(run.simd(), simd => self.kernel::<_, T::Native<_>>(simd, band, raised, &mut sums));
        sums
    }

    /// Works with each squared distance's ratio to the row's least, so that no power overflows.
    #[inline(always)]
    fn kernel<S: Simd, V: SimdFloat<S, Element: Real>>(
        &self,
        simd: S,
        band: &mut Band<'_, V::Element>,
        raised: bool,
        [totals, squares]: &mut [[V::Element; BAND]; 2],
    ) {
        let [zero, one, power]: [V; 3] = [
            constant(simd, 0.0),
            constant(simd, 1.0),
            constant(simd, 1.0 / (self.fuzziness - 1.0)),
        ];
        // Less would square to a subnormal number, which is slow.
        let least_bits = by_precision::<V::Element, f64>(-55.0, -400.0);
        let least: V = constant(simd, least_bits.exp2());
        let (vectors, mut lowest) =
            (band.slots().min(BAND) / V::LEN, band.lowest_scores::<S, V>(simd));
        let mut exponents = [Real::narrow(0.0); BAND];
        for centre in 0..band.centres() {
            let scores = &mut band.scores.row_mut(centre)[..BAND];
            // Two loops, each short enough for the processor to overlap several turns of it.
            for at in (0..vectors).map(|vector| vector * V::LEN) {
                let (distance, lowest): (V, V) =
                    (lanes(simd, scores, at), lanes(simd, &lowest, at));
                let ratio = distance.simd_eq(lowest).select(one, lowest / distance);
                store(ratio, scores, at);
                if self.fuzziness != 2.0 {
                    store(log2(simd, ratio.max(least)) * power, &mut exponents, at);
                }
            }
            for at in (0..vectors).map(|vector| vector * V::LEN) {
                let ratio: V = lanes(simd, scores, at);
                let pull = match self.fuzziness {
                    2.0 => ratio,
                    _ => exp2(simd, lanes::<S, V>(simd, &exponents, at), least_bits),
                };
                let pull = ratio.simd_lt(least).select(zero, pull);
                store(if raised { pull * ratio } else { pull }, scores, at);
                store(pull + lanes::<S, V>(simd, totals, at), totals, at);
                store(pull.mul_add(pull, lanes::<S, V>(simd, squares, at)), squares, at);
            }
        }
        for at in (0..vectors).map(|vector| vector * V::LEN) {
            let total: V = lanes(simd, totals, at);
            let nearest = one / total;
            let factor = match self.fuzziness {
                _ if !raised => nearest,
                2.0 => nearest * nearest,
                m => exp2(simd, log2(simd, total) * constant::<S, V>(simd, -m), f64::MIN),
            };
            store(lanes::<S, V>(simd, &lowest, at) * total * factor, totals, at);
            store(lanes::<S, V>(simd, squares, at) * nearest * nearest, squares, at);
            store(lanes::<S, V>(simd, &band.weights, at) * factor, &mut lowest, at);
        }
        band.multiply_scores(&lowest);
    }
}
