//! Stepwise regression by F test, as sweeps of the correlation matrix.
//!
//! Only the rows of the chosen columns are swept, so a step costs their number times the width.

use std::collections::HashSet;

use ndarray::Array1;
use statrs::function::beta::beta_reg;

use super::Correlations;
use crate::Result;
use crate::fit::is_lower;
use crate::run::Run;

/// A column may not enter if the chosen ones explain all but this share of it.
const TOLERANCE: f64 = 1e-10;
/// The share of a sum of squares that may be rounding.
const ROUNDING: f64 = 1e-13;

/// When columns enter and leave.
#[derive(Debug, Clone, Copy)]
pub struct Rules {
    /// Whether to start from all the columns that can be told apart, rather than from none.
    pub start_full: bool,
    /// The best column enters if its p-value is below this.
    pub enter: f64,
    /// The worst column leaves if its p-value is above this.
    pub remove: f64,
    /// The most columns to end with.
    pub most: usize,
}

/// One column entering or leaving.
#[derive(Debug, Clone, Copy)]
pub struct Step {
    /// The column.
    pub column: usize,
    /// Whether it entered.
    pub entered: bool,
    /// Its partial F statistic.
    pub f: f64,
    /// The p-value of that.
    pub p: f64,
    /// The share of the response's variance that is explained after the step.
    pub r2: f64,
}

/// The model that the steps end at.
#[derive(Debug, Clone)]
pub struct Regression {
    /// The steps.
    pub steps: Vec<Step>,
    /// The chosen columns.
    pub chosen: Vec<usize>,
    /// A slope for every column; 0 for one left out.
    pub slopes: Vec<f64>,
    /// The intercept.
    pub intercept: f64,
}

/// Takes steps until no column may enter or leave. Leaving comes first.
pub fn select(run: &Run, table: &Correlations, rules: Rules) -> Result<Regression> {
    let mut model = Swept::new(table);
    while let Some(step) = rules.start_full.then(|| model.best_entry()).flatten() {
        run.check()?;
        model.sweep(step.column);
    }
    let (mut steps, mut visited) = (Vec::new(), HashSet::new());
    // Thresholds in order cannot cycle, but rounding at a threshold could.
    while visited.insert(model.chosen()) {
        run.check()?;
        let size = model.rows.len();
        let leaving = model.best_exit().filter(|s| s.p > rules.remove || size > rules.most);
        let entering = || model.best_entry().filter(|s| s.p < rules.enter && size < rules.most);
        let Some(step) = leaving.or_else(entering) else { break };
        model.sweep(step.column);
        steps.push(step);
    }
    let (width, chosen) = (table.width(), model.chosen());
    let (mut slopes, mut intercept) = (vec![0.0; width], table.means[width]);
    for &j in &chosen {
        slopes[j] = model.response[j] * table.spreads[width] / table.spreads[j];
        intercept -= slopes[j] * table.means[j];
    }
    Ok(Regression { steps, chosen, slopes, intercept })
}

/// Parts of the correlation matrix, swept on the chosen columns.
struct Swept<'a> {
    table: &'a Correlations,
    /// Each chosen column and its row.
    rows: Vec<(usize, Array1<f64>)>,
    /// The response's row: slopes at the chosen columns, and last its unexplained share.
    response: Array1<f64>,
    /// Negative at a chosen column; elsewhere the column's unexplained share.
    diagonal: Vec<f64>,
}

impl<'a> Swept<'a> {
    fn new(table: &'a Correlations) -> Self {
        let diagonal = table.spreads.iter().map(|&spread| f64::from(spread > 0.0)).collect();
        Self { table, rows: Vec::new(), response: table.with(table.width()), diagonal }
    }

    fn chosen(&self) -> Vec<usize> {
        let mut chosen: Vec<usize> = self.rows.iter().map(|&(column, _)| column).collect();
        chosen.sort_unstable();
        chosen
    }

    /// By how much the unexplained share changes if `column` enters or leaves.
    fn worth(&self, column: usize) -> f64 {
        self.response[column].powi(2) / self.diagonal[column].abs()
    }

    fn best_entry(&self) -> Option<Step> {
        let freedom = self.table.len.checked_sub(self.rows.len() + 2).filter(|&left| left > 0)?;
        let open = (0..self.table.width()).filter(|&j| self.diagonal[j] > TOLERANCE);
        let best = open.reduce(|a, b| if is_lower(self.worth(a), self.worth(b)) { b } else { a });
        Some(self.test(best?, true, freedom))
    }

    fn best_exit(&self) -> Option<Step> {
        let chosen = self.chosen().into_iter();
        let worst =
            chosen.reduce(|a, b| if is_lower(self.worth(a), self.worth(b)) { a } else { b });
        Some(self.test(worst?, false, self.table.len - self.rows.len() - 1))
    }

    /// `freedom` is that of the residuals of the model with the column.
    fn test(&self, column: usize, entered: bool, freedom: usize) -> Step {
        let (worth, before) = (self.worth(column), self.response[self.table.width()]);
        let after = if entered { before - worth } else { before + worth };
        let slopes: f64 = self.rows.iter().map(|&(j, _)| self.response[j].powi(2)).sum();
        let noise = ROUNDING * (1.0 + slopes);
        let (freedom, left) = (freedom as f64, before.min(after).max(noise));
        let f = if worth > noise { worth / left * freedom } else { 0.0 };
        let p = beta_reg(freedom / 2.0, 0.5, freedom / (freedom + f));
        Step { column, entered, f, p, r2: (1.0 - after).clamp(0.0, 1.0) }
    }

    /// Brings `column` in, or takes it out.
    fn sweep(&mut self, column: usize) {
        let place = self.rows.iter().position(|&(chosen, _)| chosen == column);
        let mut own = match place {
            Some(place) => self.rows.remove(place).1,
            None => self.row_of_outsider(column),
        };
        let pivot = self.diagonal[column];
        for row in self.rows.iter_mut().map(|(_, row)| row).chain([&mut self.response]) {
            let shared = row[column];
            row.scaled_add(-shared / pivot, &own);
            row[column] = shared / pivot.abs();
        }
        self.diagonal.iter_mut().zip(&own).for_each(|(cell, own)| *cell -= own * own / pivot);
        self.diagonal[column] = -1.0 / pivot;
        if place.is_none() {
            own /= pivot;
            own[column] = -1.0 / pivot;
            self.rows.push((column, own));
        }
    }

    fn row_of_outsider(&self, column: usize) -> Array1<f64> {
        let plain = self.table.with(column);
        let mut row = plain.clone();
        self.rows.iter().for_each(|(j, swept)| row.scaled_add(-plain[*j], swept));
        self.rows.iter().for_each(|(j, swept)| row[*j] = swept[column]);
        row
    }
}
