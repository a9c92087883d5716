//! Exact weighted quantiles of columns: by selection in memory, and digit by digit in parts.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::fit::passes::{Pass, RowPass, Table, add_up};
use crate::numeric::medians::flip;
use crate::numeric::{Real, Rows, Weights};
use crate::run::Run;

const DIGIT_BITS: u32 = 8;
const DIGITS: usize = 1 << DIGIT_BITS;
const SIGN: u64 = 1 << 63;

/// For each column, the values at which the running weight of its sorted cells passes `targets`.
pub fn at_weights<T: Real>(
    run: &Run,
    table: Table<'_, T>,
    targets: &[f64],
) -> Result<Vec<Vec<f64>>> {
    let (rows, weights) = table.held;
    let Some(parts) = table.parts else {
        return run.map(0..rows.width(), |column| {
            let mut cells: Vec<(f64, f64)> = (0..rows.len())
                .map(|row| (rows.row(row)[column].wide(), weights.of(row)))
                .filter(|cell| cell.1 > 0.0)
                .collect();
            Ok(targets.iter().map(|&target| select(&mut cells, target)).collect())
        });
    };
    let mut left = targets.repeat(rows.width());
    let mut pass = Digits { prefixes: vec![0; left.len()], shift: 0 };
    for place in (0..u64::BITS / DIGIT_BITS).rev() {
        pass.shift = place * DIGIT_BITS;
        let counts = parts.pass(&pass)?;
        for ((prefix, left), counts) in
            pass.prefixes.iter_mut().zip(&mut left).zip(counts.chunks(DIGITS))
        {
            let last = counts.iter().rposition(|&count| count > 0.0).unwrap_or(0);
            let mut digit = 0;
            while digit < last && *left >= counts[digit] {
                (*left, digit) = (*left - counts[digit], digit + 1);
            }
            *prefix = *prefix << DIGIT_BITS | digit as u64;
        }
    }
    let value = |&key: &u64| f64::from_bits(flip((key ^ SIGN) as i64) as u64);
    Ok(pass.prefixes.chunks(targets.len()).map(|keys| keys.iter().map(value).collect()).collect())
}

fn select(mut cells: &mut [(f64, f64)], mut target: f64) -> f64 {
    loop {
        let (below, middle, above) =
            cells.select_nth_unstable_by(cells.len() / 2, |a, b| a.0.total_cmp(&b.0));
        let weight_below: f64 = below.iter().map(|cell| cell.1).sum();
        if target < weight_below && !below.is_empty() {
            cells = below;
        } else if target < weight_below + middle.1 || above.is_empty() {
            return middle.0;
        } else {
            target -= weight_below + middle.1;
            cells = above;
        }
    }
}

/// Weighs each next digit among the cells whose sort keys start with one of a column's prefixes.
#[derive(Serialize, Deserialize)]
pub struct Digits {
    prefixes: Vec<u64>,
    shift: u32,
}

impl Pass for Digits {
    const NAME: &str = "digits";
    type Stats = Vec<f64>;

    fn merge(&self, counts: &mut Vec<f64>, later: Vec<f64>) {
        add_up(counts, &later);
    }
}

impl RowPass for Digits {
    fn over<T: Real>(&self, _: &Run, table: (Rows<'_, T>, Weights<'_>)) -> Result<Vec<f64>> {
        let each = self.prefixes.len() / table.0.width();
        let mut counts = vec![0.0; self.prefixes.len() * DIGITS];
        for (row, cells) in table.0.iter().enumerate() {
            for (column, cell) in cells.iter().enumerate() {
                let start = (flip(cell.wide().to_bits() as i64) as u64 ^ SIGN) >> self.shift;
                for target in column * each..(column + 1) * each {
                    if start >> DIGIT_BITS == self.prefixes[target] {
                        counts[target * DIGITS + start as usize % DIGITS] += table.1.of(row);
                    }
                }
            }
        }
        Ok(counts)
    }
}
