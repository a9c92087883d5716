//! The expectation half of EM: how likely each row is under each component.

use std::f64::consts::{LN_2, LOG2_E, TAU};

use fearless_simd::{dispatch, prelude::*};
use ndarray::Array2;
use serde::{Deserialize, Serialize};

use crate::numeric::band::{Anchors, BAND, Band, bounded, lanes};
use crate::numeric::elementary::{by_precision, constant, exp2, log2};
use crate::numeric::shares::{Scatters, Shares};
use crate::numeric::simd::store;
use crate::numeric::tile::{PANEL, STACK, stack, tile_rows};
use crate::numeric::{Real, Rows, Weights};
use crate::run::Run;
use crate::{Result, nearest, require};

/// What a pass tells EM. Passes over different rows, for the same mixture, merge.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Expectation {
    /// The sums of each component's shares of the rows.
    pub shares: Shares,
    /// The weighted sum of the rows' log densities.
    pub log_likelihood: f64,
}

impl Expectation {
    /// Takes in a pass over other rows.
    pub fn merge(&mut self, other: &Self) {
        self.shares.merge(&other.shares);
        self.log_likelihood += other.log_likelihood;
    }
}

/// A mixture, laid out for scoring rows. A score is `-2 ln(weight × density)` plus a constant.
pub struct Density<T> {
    anchors: Anchors<T>,
    /// The precision of each column, or the panels of a triangular factor.
    factors: Array2<T>,
    offsets: Vec<T>,
    constant: f64,
    is_full: bool,
}

impl<T: Real> Density<T> {
    /// Each row of `factors` is the upper Cholesky factor of a precision matrix, or its diagonal.
    pub fn new(weights: &[f64], means: Rows<'_, f64>, factors: Rows<'_, f64>) -> Result<Self> {
        let (count, width) = (means.len(), means.width());
        let is_full = factors.width() != width;
        require!(
            weights.len() == count
                && factors.len() == count
                && (!is_full || factors.width() == width * width),
            "the weights, means and precisions of the mixture do not agree in shape"
        );
        let diagonal =
            |c: usize, j: usize| factors.row(c)[if is_full { j * (width + 1) } else { j }];
        let spread = |j| (0..count).map(|c| 1.0 / diagonal(c, j)).fold(0.0, f64::max);
        let anchors = Anchors::new(means, spread);
        let pack = |c: usize| -> Vec<T> {
            if !is_full {
                let precision = |j| T::narrow((diagonal(c, j) / anchors.scale(j)).powi(2));
                return (0..width).map(precision).collect();
            }
            let mut cells = Vec::with_capacity((width + PANEL).pow(2) / 2);
            for first in (0..width).step_by(PANEL) {
                for i in 0..width.min(first + PANEL) {
                    let (row, unit) =
                        (&factors.row(c)[i * width..][..width], 1.0 / anchors.scale(i));
                    let cell = |j| row.get(j).map_or(T::zero(), |cell| T::narrow(cell * unit));
                    cells.extend((first..first + PANEL).map(cell));
                }
            }
            cells
        };
        let cells = (0..count).map(pack).collect::<Vec<_>>().concat();
        let factors =
            Array2::from_shape_vec((count, cells.len() / count), cells).expect("whole rows");
        // From the factors as they were rounded, so that each density still integrates to 1.
        let rounded = |c: usize, j: usize| match is_full {
            true => 2.0 * T::narrow(diagonal(c, j) / anchors.scale(j)).wide().ln(),
            false => factors[(c, j)].wide().ln(),
        };
        let peak = |c: usize| {
            2.0 * weights[c].max(1e-300).ln() + (0..width).map(|j| rounded(c, j)).sum::<f64>()
        };
        let peaks: Vec<f64> = (0..count).map(peak).collect();
        require!(
            peaks.iter().all(|peak| peak.is_finite()),
            "a precision is not positive and finite"
        );
        let highest = peaks.iter().copied().fold(f64::MIN, f64::max);
        let offsets = peaks.iter().map(|peak| T::narrow(highest - peak)).collect();
        let stretch: f64 = (0..width).map(|j| anchors.scale(j).ln()).sum();
        let constant = 0.5 * highest + stretch - 0.5 * width as f64 * TAU.ln();
        Ok(Self { anchors, factors, offsets, constant, is_full })
    }

    /// The likeliest component of each row; of equally likely ones, the lowest.
    pub fn labels(&self, run: &Run, rows: Rows<'_, T>) -> Result<Vec<u32>> {
        self.map(run, rows, 1, |band, out| out.copy_from_slice(&band.best_two(run)[0][..out.len()]))
    }

    /// Each component's share of each row.
    pub fn probabilities(&self, run: &Run, rows: Rows<'_, T>) -> Result<Vec<T>> {
        self.map(run, rows, self.offsets.len(), |band, out| {
            share_out(run, band, f64::MIN);
            band.write_scores(out);
        })
    }

    /// The logarithm of the density at each row.
    pub fn log_densities(&self, run: &Run, rows: Rows<'_, T>) -> Result<Vec<T>> {
        self.map(run, rows, 1, |band, out: &mut [T]| {
            let densities = share_out(run, band, negligible::<T>());
            for (out, density) in out.iter_mut().zip(densities) {
                *out = T::narrow(density.wide() + self.constant);
            }
        })
    }

    /// One pass over the rows. With `labels`, each row belongs wholly to the component named.
    pub fn expect(
        &self,
        run: &Run,
        table: (Rows<'_, T>, Weights<'_>),
        labels: Option<&[u32]>,
    ) -> Result<Expectation> {
        let (count, width) = (self.offsets.len(), table.0.width());
        let share = |band: &mut Band<'_, T>| {
            let Some(labels) = labels else {
                self.score(run, band);
                let densities = share_out(run, band, negligible::<T>());
                return band.total(&densities);
            };
            band.scores.row_mut(0).fill(T::zero());
            for (slot, &label) in labels[band.rows.clone()].iter().enumerate() {
                band.scores.row_mut(label as usize)[slot] = band.weights[slot];
            }
            0.0
        };
        let empty =
            || Shares::empty(&self.anchors, if self.is_full { width * width } else { width });
        let (mut shares, mut log_likelihood) = (empty(), 0.0);
        if self.is_full {
            let pivots = shares.pivots.clone();
            let visit = |(scatters, sum): &mut (Scatters, f64), band: &mut Band<'_, T>| {
                *sum += share(band);
                scatters.add(run, table.0, band, Rows::of(&pivots));
            };
            let start = || (Scatters::empty(count, width), 0.0);
            self.anchors.fold(run, table, start, visit, |(scatters, sum)| {
                scatters.merge_into(&mut shares);
                log_likelihood += sum;
            })?;
        } else {
            let visit = |(shares, sum): &mut (Shares, f64), band: &mut Band<'_, T>| {
                *sum += share(band);
                shares.add(run, band);
            };
            self.anchors.fold(
                run,
                table,
                || (empty(), 0.0),
                visit,
                |(more, sum)| {
                    shares.merge(&more);
                    log_likelihood += sum;
                },
            )?;
        }
        log_likelihood += self.constant * table.1.total(table.0.len());
        Ok(Expectation { shares, log_likelihood })
    }

    fn map<O: bytemuck::Zeroable + Send>(
        &self,
        run: &Run,
        rows: Rows<'_, T>,
        per_row: usize,
        write: impl Fn(&mut Band<'_, T>, &mut [O]) + Sync,
    ) -> Result<Vec<O>> {
        nearest::require_matching(rows, Rows::of(&self.anchors.pivots()))?;
        self.anchors.map(run, rows, per_row, |band, out| {
            self.score(run, band);
            write(band, out);
        })
    }

    fn score(&self, run: &Run, band: &mut Band<'_, T>) {
        if self.is_full {
            dispatch!(run.simd(), simd => self.whiten::<_, T::Native<_>>(simd, band));
        } else {
            band.measure_stretched(run, Rows::of(&self.factors), &self.offsets);
        }
    }

    /// Multiplies the gaps by each triangular factor, a panel of outputs at a time, and keeps only
    /// the sum of their squares.
    #[inline(always)]
    fn whiten<S: Simd, V: SimdFloat<S, Element = T>>(&self, simd: S, band: &mut Band<'_, T>) {
        let (means, height) = (self.anchors.centres(), tile_rows::<S, V>());
        let (zero, stride) = (constant::<S, V>(simd, 0.0), band.columns.stride());
        for first in (0..band.slots()).step_by(height) {
            let columns = &band.columns.row(0)[first..];
            for (component, factor) in Rows::of(&self.factors).iter().enumerate() {
                let (mean, mut panels) = (means.row(component), factor.as_chunks::<PANEL>().0);
                let mut squares = [V::splat(simd, self.offsets[component]); STACK];
                for output in (0..mean.len()).step_by(PANEL) {
                    let panel;
                    (panel, panels) = panels.split_at(mean.len().min(output + PANEL));
                    let mut sums = [[zero; PANEL]; STACK];
                    for (i, (cells, &mean)) in panel.iter().zip(mean).enumerate() {
                        let column = &columns[i * stride..][..height];
                        for (vector, sums) in sums[..stack::<S>()].iter_mut().enumerate() {
                            let gap = lanes::<S, V>(simd, column, vector * V::LEN) - mean;
                            for (sum, &cell) in sums.iter_mut().zip(cells) {
                                *sum = gap.mul_add(V::splat(simd, cell), *sum);
                            }
                        }
                    }
                    for (square, [a, b, c, d]) in squares[..stack::<S>()].iter_mut().zip(sums) {
                        *square += a.mul_add(a, b * b) + c.mul_add(c, d * d);
                    }
                }
                let out = &mut band.scores.row_mut(component)[first..first + height];
                for (vector, &square) in squares[..stack::<S>()].iter().enumerate() {
                    store(bounded(simd, square), out, vector * V::LEN);
                }
            }
        }
    }
}

/// The binary logarithm of a share that is lost in rounding, and so is left out of the sums.
const fn negligible<T>() -> f64 {
    by_precision::<T, _>(-27.0, -50.0)
}

/// Turns scores into shares of each row's weight. Returns the log densities, less the constant.
fn share_out<T: Real>(run: &Run, band: &mut Band<'_, T>, least_share: f64) -> [T; BAND] {
    #[inline(always)]
    fn kernel<S: Simd, V: SimdFloat<S, Element: Real>>(
        simd: S,
        band: &mut Band<'_, V::Element>,
        least_share: f64,
        densities: &mut [V::Element; BAND],
    ) {
        let (count, slots) = (band.centres(), band.slots().min(BAND));
        let lowest = band.lowest_scores::<S, V>(simd);
        let mut totals = [Real::narrow(0.0); BAND];
        for centre in 0..count {
            let scores = &mut band.scores.row_mut(centre)[..BAND];
            for at in (0..slots / V::LEN).map(|vector| vector * V::LEN) {
                let behind = lanes::<S, V>(simd, &lowest, at) - lanes::<S, V>(simd, scores, at);
                let share = exp2(simd, behind * constant::<S, V>(simd, 0.5 * LOG2_E), least_share);
                store(share, scores, at);
                store(share + lanes::<S, V>(simd, &totals, at), &mut totals, at);
            }
        }
        for at in (0..slots / V::LEN).map(|vector| vector * V::LEN) {
            let total: V = lanes(simd, &totals, at);
            let half = lanes::<S, V>(simd, &lowest, at) * constant::<S, V>(simd, 0.5);
            store(log2(simd, total).mul_sub(constant::<S, V>(simd, LN_2), half), densities, at);
            store(lanes::<S, V>(simd, &band.weights, at) / total, &mut totals, at);
        }
        band.multiply_scores(&totals);
    }
    let mut densities = [T::zero(); BAND];
    dispatch!(run.simd(), simd => kernel::<_, T::Native<_>>(simd, band, least_share, &mut densities));
    densities
}
