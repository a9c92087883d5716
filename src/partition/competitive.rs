//! Competitive learning: row by row, the nearest unit wins and moves towards it.

use fearless_simd::{Simd, dispatch};
use ndarray::{Array2, Axis};
use rand::seq::SliceRandom;

use super::kmeans::{Assignment, Partition, Problem, squared_shift};
use crate::fit::{Outcome, Shards, Step, iterate, numbering};
use crate::numeric::simd::squared_distance;
use crate::numeric::{Real, Rows, Weights};
use crate::run::{Random, Run};
use crate::{Result, nearest, require};

/// The conscience favours units that have won less than this part of an equal share.
const NEEDY_SHARE: f64 = 0.25;
/// A unit is dead if it has won nothing when there have been this many rows for each unit.
const PATIENCE: f64 = 20.0;

/// The units, and how often each has won.
#[derive(Debug, Clone)]
pub struct Units {
    /// A row for each unit.
    pub centres: Array2<f64>,
    /// The rows that each has won.
    pub wins: Vec<f64>,
}

impl Units {
    /// Moves each unit that has won nothing, and is nearest to none of `rows`, onto one of `picks`.
    fn revive<T: Real>(&mut self, run: &Run, rows: Rows<'_, T>, picks: &[usize]) -> Result<()> {
        let (count, seen) = (self.wins.len(), self.wins.iter().sum::<f64>() + rows.len() as f64);
        if self.wins.contains(&0.0) && seen >= PATIENCE * count as f64 {
            let labels = nearest::labels(run, rows, Rows::of(&self.centres))?;
            let sizes = numbering::sizes(&labels, Weights::default(), count);
            let dead = (0..count).filter(|&unit| self.wins[unit] + sizes[unit] == 0.0);
            for (unit, &row) in dead.zip(picks) {
                self.centres.row_mut(unit).assign(&rows.select(&[row], T::wide).row(0));
            }
        }
        Ok(())
    }
}

/// One pass over the rows in random order. Its change is the sum of the units' squared shifts.
#[derive(Debug, Clone, Copy)]
pub struct Contest {
    /// The part of the way that a winner moves. By default it falls with the unit's wins.
    pub rate: Option<f64>,
}

impl Step for Contest {
    type Model = Units;
    /// The units after the pass. Each row depends on those before, so shards take turns.
    type Stats = Units;

    fn advance(&self, units: &mut Units, after: Units) -> Result<f64> {
        let before = std::mem::replace(units, after);
        Ok(squared_shift(&before.centres, &units.centres))
    }
}

struct Shuffled<'a, T> {
    rows: Rows<'a, T>,
    random: Random,
}

impl<T: Real> Shards<Contest> for Shuffled<'_, T> {
    fn measure(&mut self, run: &Run, contest: &Contest, units: &Units) -> Result<Units> {
        let (mut units, mut order) = (units.clone(), Vec::from_iter(0..self.rows.len()));
        order.shuffle(&mut self.random);
        units.revive(run, self.rows, &order)?;
        for picks in order.chunks(256) {
            run.check()?;
            // Gathered first, so that the cache misses overlap.
            let rows = self.rows.select(picks, T::wide);
            dispatch!(run.simd(), simd => contest.present(simd, Rows::of(&rows), &mut units));
        }
        Ok(units)
    }
}

impl Contest {
    #[inline(always)]
    fn present<S: Simd>(&self, simd: S, rows: Rows<'_, f64>, Units { centres, wins }: &mut Units) {
        let cells = centres.as_slice_mut().expect("arrays made here are C-ordered");
        let mut seen: f64 = wins.iter().sum();
        for (index, row) in rows.iter().enumerate() {
            let (centres, average) = (Rows::new(cells, row.len()), seen / wins.len() as f64);
            let per_win = 1.0 / (NEEDY_SHARE * (average + 1.0));
            let (mut winner, mut least) = (0, f64::INFINITY);
            for (unit, &won) in wins.iter().enumerate() {
                let handicap = ((won + 1.0) * per_win).min(1.0);
                let distance = handicap * squared_distance(simd, (rows, index), (centres, unit));
                (winner, least) = if distance < least { (unit, distance) } else { (winner, least) };
            }
            // Faster than a running mean, so that the rows won from a poor start are forgotten.
            let rate = self.rate.unwrap_or(2.0 / (wins[winner] + 3.0));
            for (cell, target) in cells[winner * row.len()..].iter_mut().zip(row) {
                *cell += rate * (target - *cell);
            }
            wins[winner] += 1.0;
            seen += 1.0;
        }
    }

    /// Trains new units until they rest. Also returns their wins.
    pub fn fit<T: Real>(
        &self,
        run: &Run,
        rows: Rows<'_, T>,
        problem: &Problem,
    ) -> Result<(Partition<T>, Vec<f64>)> {
        let points = problem.prepare(run, (rows, Weights::default()))?;
        let centres = match problem.given() {
            Some(centres) => centres.clone(),
            None => problem.draw_centres(run, run.stream().branch(0), &points)?,
        };
        let mut units = Units { centres, wins: vec![0.0; problem.clusters] };
        let mut shuffled = Shuffled { rows, random: run.stream().random() };
        let outcome = iterate(run, self, &mut shuffled, &mut units, problem.stop(run, &points)?)?;
        let assignment = Assignment::new(&points)?;
        let partition =
            problem.conclude(run, assignment, units.centres.clone(), outcome, rows.len())?;
        let order =
            numbering::like(Rows::of(&partition.centres.mapv(T::wide)), Rows::of(&units.centres));
        Ok((partition, ndarray::aview1(&units.wins).select(Axis(0), &order).to_vec()))
    }

    /// Shows `rows` to `units` once.
    pub fn resume<T: Real>(
        &self,
        run: &Run,
        rows: Rows<'_, T>,
        units: &Units,
    ) -> Result<(Partition<T>, Units)> {
        nearest::require_matching(rows, Rows::of(&units.centres))?;
        require!(units.wins.len() == units.centres.nrows(), "each unit must have its wins");
        rows.require_usable(run)?;
        let random = run.stream().branch(units.wins.iter().sum::<f64>() as usize).random();
        let units = Shuffled { rows, random }.measure(run, self, units)?;
        let (table, outcome) = ((rows, Weights::default()), Outcome::ONE_PASS);
        Ok((Partition::around(run, table.into(), units.centres.clone(), outcome, false)?, units))
    }
}
