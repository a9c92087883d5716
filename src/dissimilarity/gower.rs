//! Gower's coefficient: a weighted mean over the columns that both rows have.

use fearless_simd::prelude::*;

use super::kernel::Formula;
use crate::{Result, require};

/// How the columns of encoded rows count.
///
/// Cells come multiplied by their column's weight, with NaN for a gap. A number is first divided
/// by its range, a category is its code, and an asymmetric flag is 0 or 1.
#[derive(Debug, Clone)]
pub struct Gower {
    columns: Vec<Rule>,
    tallied: Vec<usize>,
    total_weight: f64,
}

#[derive(Debug, Clone, Copy)]
struct Rule {
    weight: f64,
    /// The most that a difference counts for: any two categories are equally far apart.
    cap: f64,
    /// The column drops out unless the two cells sum to more than this.
    floor: f64,
}

impl Gower {
    /// Takes, for each column: its weight, and whether it is nominal, is asymmetric, has gaps.
    pub fn new(columns: &[(f64, bool, bool, bool)]) -> Result<Self> {
        let total_weight: f64 = columns.iter().map(|column| column.0).sum();
        require!(total_weight > 0.0 && total_weight.is_finite(), "no column has a usable weight");
        let rule = |&(weight, nominal, asymmetric, _): &(f64, bool, bool, bool)| Rule {
            weight,
            cap: if nominal { weight } else { f64::INFINITY },
            floor: if asymmetric { 0.0 } else { f64::NEG_INFINITY },
        };
        let tallied = (0..columns.len()).filter(|&at| columns[at].2 || columns[at].3).collect();
        Ok(Self { columns: columns.iter().map(rule).collect(), tallied, total_weight })
    }

    pub(super) fn width(&self) -> usize {
        self.columns.len()
    }
}

impl Formula for Gower {
    const DEFERS: bool = true;

    #[inline(always)]
    fn step<S: Simd>(&self, _: S, column: usize, sum: S::f64s, [a, b]: [S::f64s; 2]) -> S::f64s {
        let gap = (a - b).abs();
        gap.is_nan().select(sum, sum + gap.min(self.columns[column].cap))
    }

    #[inline(always)]
    fn tallied(&self) -> &[usize] {
        &self.tallied
    }

    #[inline(always)]
    fn tally<S: Simd>(&self, _: S, column: usize, lost: S::f64s, [a, b]: [S::f64s; 2]) -> S::f64s {
        let rule = self.columns[column];
        (a + b).simd_gt(rule.floor).select(lost, lost + rule.weight)
    }

    /// With every column lost, this is 0 / 0.
    #[inline(always)]
    fn finish<S: Simd>(&self, simd: S, sum: S::f64s, lost: S::f64s) -> S::f64s {
        sum / (S::f64s::splat(simd, self.total_weight) - lost)
    }

    /// Rows that share only absences are alike, and rows that share nothing are not.
    fn carefully(&self, a: &[f64], b: &[f64]) -> f64 {
        if a.iter().zip(b).any(|(a, b)| a == b) { 0.0 } else { 1.0 }
    }

    fn cycles(&self, width: usize) -> usize {
        2 + (width + self.tallied.len()) / 6
    }
}
