//! Columns of categories and of numbers, and their distances from prototypes.

use std::ops::Range;

use fearless_simd::dispatch;
use ndarray::{Array2, ArrayView2, Axis};
use serde::{Deserialize, Serialize};

use crate::numeric::Weights;
use crate::run::{Run, zeroed};
use crate::{Result, require};

/// Rows whose costs stay in the first cache while each column passes.
const PIECE: usize = 512;

/// A centre for each cluster.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Prototypes {
    /// The code of each category. One that no row has matches nothing.
    pub modes: Array2<u32>,
    /// The value of each number.
    pub means: Array2<f64>,
}

impl Prototypes {
    /// The number of clusters.
    pub fn count(&self) -> usize {
        self.modes.nrows()
    }

    /// Some of the prototypes, in the order given.
    pub fn select(&self, picks: &[usize]) -> Self {
        Self { modes: self.modes.select(Axis(0), picks), means: self.means.select(Axis(0), picks) }
    }

    /// Puts the first of `other` in a cluster's place.
    pub fn replace(&mut self, cluster: usize, other: &Self) {
        self.modes.row_mut(cluster).assign(&other.modes.row(0));
        self.means.row_mut(cluster).assign(&other.means.row(0));
    }
}

/// A table by columns. A null category has a code like any other; a null number is NaN, and adds
/// nothing to a distance.
#[derive(Debug, Clone)]
pub struct Mixed<'a> {
    /// The columns of categories.
    pub codes: Vec<&'a [u32]>,
    /// The columns of numbers.
    pub numbers: Vec<&'a [f64]>,
    /// The rows' weights.
    pub weights: Weights<'a>,
    /// The cost of one mismatch.
    pub gamma: f64,
    /// The number of rows.
    pub len: usize,
}

impl<'a> Mixed<'a> {
    /// Borrows C-ordered arrays that have a row for each column of the table.
    pub fn new(
        (codes, numbers): (ArrayView2<'a, u32>, ArrayView2<'a, f64>),
        weights: Weights<'a>,
        gamma: f64,
    ) -> Result<Self> {
        let len = codes.ncols();
        let (Some(codes), Some(cells)) = (codes.to_slice(), numbers.to_slice()) else {
            return Err(crate::Error::Invalid("the columns are not C-ordered".into()));
        };
        require!(len > 0 && numbers.ncols() == len, "the columns must have the same rows");
        let (codes, numbers) = (codes.chunks(len).collect(), cells.chunks(len).collect());
        Ok(Self { codes, numbers, weights, gamma, len })
    }

    /// Some rows as prototypes, with `fill` for their null numbers.
    pub fn prototypes(&self, rows: &[usize], fill: &[f64]) -> Prototypes {
        let mode = |(i, j): (usize, usize)| self.codes[j][rows[i]];
        let mean = |(i, j): (usize, usize)| match self.numbers[j][rows[i]] {
            null if null.is_nan() => fill[j],
            number => number,
        };
        Prototypes {
            modes: Array2::from_shape_fn((rows.len(), self.codes.len()), mode),
            means: Array2::from_shape_fn((rows.len(), self.numbers.len()), mean),
        }
    }

    /// The nearest prototype of each row, the lowest of equals, and the cost of the row there.
    pub fn nearest(&self, run: &Run, prototypes: &Prototypes) -> Result<(Vec<u32>, Vec<f64>)> {
        let count = prototypes.count();
        require!(
            count > 0
                && prototypes.modes.ncols() == self.codes.len()
                && prototypes.means.dim() == (count, self.numbers.len()),
            "the centres do not have the columns of the table"
        );
        let cycles = count * (8 + self.codes.len() + 3 * self.numbers.len()) / 16;
        let len = Run::block_len(self.len, cycles).next_multiple_of(PIECE);
        let (mut labels, mut costs) = (zeroed(self.len)?, zeroed(self.len)?);
        run.each(labels.chunks_mut(len).zip(costs.chunks_mut(len)).enumerate(), |(task, out)| {
            let pieces = out.0.chunks_mut(PIECE).zip(out.1.chunks_mut(PIECE));
            for (first, (labels, costs)) in (task * len..).step_by(PIECE).zip(pieces) {
                let rows = first..first + labels.len();
                dispatch!(run.simd(), _ => self.search(prototypes, rows, labels, costs));
            }
            Ok(())
        })?;
        Ok((labels, costs))
    }

    /// Plain loops down the columns, which the compiler vectorises.
    #[inline(always)]
    fn search(
        &self,
        centres: &Prototypes,
        rows: Range<usize>,
        labels: &mut [u32],
        least: &mut [f64],
    ) {
        let (mut misses, mut costs) = ([0i32; PIECE], [0.0; PIECE]);
        least.fill(f64::INFINITY);
        for cluster in 0..centres.count() {
            misses.fill(0);
            let (fours, rest) = self.codes.as_chunks::<4>();
            for (four, [a, b, c, d]) in fours.iter().enumerate() {
                let modes: [u32; 4] =
                    std::array::from_fn(|i| centres.modes[(cluster, 4 * four + i)]);
                let (a, b) = (a[rows.clone()].iter(), &b[rows.clone()]);
                let codes = a.zip(b).zip(c[rows.clone()].iter().zip(&d[rows.clone()]));
                for (misses, ((&a, &b), (&c, &d))) in misses.iter_mut().zip(codes) {
                    *misses += i32::from(a != modes[0]) + i32::from(b != modes[1]);
                    *misses += i32::from(c != modes[2]) + i32::from(d != modes[3]);
                }
            }
            for (column, codes) in (4 * fours.len()..).zip(rest) {
                let mode = centres.modes[(cluster, column)];
                for (misses, &code) in misses.iter_mut().zip(&codes[rows.clone()]) {
                    *misses += i32::from(code != mode);
                }
            }
            for (cost, &misses) in costs[..rows.len()].iter_mut().zip(&misses) {
                *cost = self.gamma * f64::from(misses);
            }
            for (numbers, &mean) in self.numbers.iter().zip(centres.means.row(cluster)) {
                for (cost, number) in costs.iter_mut().zip(&numbers[rows.clone()]) {
                    let square = (number - mean) * (number - mean);
                    *cost += if square > 0.0 { square } else { 0.0 };
                }
            }
            for ((least, label), &cost) in least.iter_mut().zip(labels.iter_mut()).zip(&costs) {
                *label = if cost < *least { cluster as u32 } else { *label };
                *least = if cost < *least { cost } else { *least };
            }
        }
    }

    /// The weighted sum of the lesser of two costs for each row.
    pub fn total_of_least(&self, a: &[f64], b: &[f64]) -> f64 {
        let mut sums = [0.0; 8];
        let least = |(a, b): (&f64, &f64)| if a < b { *a } else { *b };
        if let Some(weights) = self.weights.given() {
            return a
                .iter()
                .zip(b)
                .map(least)
                .zip(weights)
                .map(|(cost, weight)| cost * weight)
                .sum();
        }
        let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
        for (a, b) in a.iter().zip(b) {
            sums.iter_mut().zip(a.iter().zip(b)).for_each(|(sum, pair)| *sum += least(pair));
        }
        sums.into_iter().chain(a_rest.iter().zip(b_rest).map(least)).sum()
    }
}
