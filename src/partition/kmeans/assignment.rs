//! Each row's nearest centre, kept up to date as the centres move.

use fearless_simd::{dispatch, prelude::*};
use ndarray::{Array2, Axis};

use crate::Result;
use crate::fit::{Metric, Points, numbering};
use crate::nearest::manhattan::{self, Manhattan, Room};
use crate::nearest::{Found, Search, Targets};
use crate::numeric::simd::{load, store};
use crate::numeric::totals::{Move, Totals};
use crate::numeric::{Real, Rows, medians};
use crate::run::{Run, zeroed};

/// Labels, with the bounds and sums that make the next labels cheap.
///
/// Each row has a margin: how much farther, at least, its second centre is than its first. When
/// centres move, the triangle inequality says how much of it may be lost, and only rows whose
/// margin is used up are searched again (Hamerly's bound, in one number).
pub struct Assignment<'a, T> {
    pub(super) points: &'a Points<'a, T>,
    /// The centres that the labels were found for; none before the first [`Self::update`].
    pub(super) centres: Array2<f64>,
    pub(super) labels: Vec<u32>,
    pub(super) margins: Vec<f32>,
    pub(super) totals: Totals,
}

impl<T> Clone for Assignment<'_, T> {
    fn clone(&self) -> Self {
        Self {
            points: self.points,
            centres: self.centres.clone(),
            labels: self.labels.clone(),
            margins: self.margins.clone(),
            totals: self.totals.clone(),
        }
    }
}

impl<'a, T: Real> Assignment<'a, T> {
    /// An assignment to no centres yet.
    pub fn new(points: &'a Points<'a, T>) -> Result<Self> {
        Ok(Self {
            points,
            centres: Array2::zeros((0, points.rows.width())),
            labels: zeroed(points.len())?,
            margins: zeroed(points.len())?,
            totals: Totals::empty(points.sketch.encoding().origin(), 0),
        })
    }

    /// The rows.
    pub fn points(&self) -> &'a Points<'a, T> {
        self.points
    }

    /// The nearest centre of each row.
    pub fn labels(&self) -> &[u32] {
        &self.labels
    }

    /// The sums of each centre's rows.
    pub fn totals(&self) -> &Totals {
        &self.totals
    }

    /// The centre at which each cluster's rows cost least.
    pub fn middles(&self, run: &Run) -> Result<Array2<f64>> {
        let Points { rows, weights, metric, .. } = *self.points;
        let mut middles = self.totals.means();
        if metric == Metric::Manhattan {
            medians::write(run, (rows, weights), &self.labels, &mut middles)?;
        }
        metric.normalise(&mut middles);
        Ok(middles)
    }

    /// The weighted sum of each row's cost at its one of `centres`.
    pub fn cost(&self, run: &Run, centres: &Array2<f64>) -> Result<f64> {
        let Points { rows, weights, metric, .. } = *self.points;
        metric.total(run, (rows, weights), Rows::of(centres), &self.labels)
    }

    /// Gives each row the nearest of `centres`. Returns how many rows changed their label.
    pub fn update(&mut self, run: &Run, centres: &Array2<f64>) -> Result<usize> {
        let Points { rows, weights, sketch, metric } = self.points;
        let losses = (self.centres.dim() == centres.dim()).then(|| self.margin_losses(centres));
        let targets = Targets::new(run, sketch.encoding(), Rows::of(centres));
        let cityblock = (*metric == Metric::Manhattan)
            .then(|| Manhattan::new(Rows::of(centres), sketch.encoding().scale()));
        let len = Run::block_len(rows.len(), targets.cycles_per_row());
        // Past this many moves, counting from scratch is quicker than following them.
        let most_moves = if losses.is_some() { rows.len() / 4 } else { 0 };
        let (mut moves, mut moved) = (Vec::new(), 0);
        run.scan_with(
            self.labels.chunks_mut(len).zip(self.margins.chunks_mut(len)).enumerate(),
            || {
                (
                    Search::new(&targets),
                    vec![0; len.min(rows.len()) + 16],
                    Vec::new(),
                    Room::default(),
                )
            },
            |(search, picks, changed, room), (index, (labels, margins))| {
                let block = index * len..index * len + labels.len();
                let picks = pick_uncertain(run, labels, margins, losses.as_deref(), picks);
                let words = sketch.words().slice(block.clone());
                let found = match &cityblock {
                    Some(centres) => centres.find(run, rows.slice(block.clone()), picks, room),
                    None => search.find(run, rows.slice(block.clone()), words, picks),
                };
                if losses.is_none() {
                    labels.copy_from_slice(found.labels);
                    margins.copy_from_slice(found.margins);
                    return Ok(Vec::new());
                }
                changed.resize(changed.len().max(picks.len()), 0);
                let count = note_changes(picks, &found, labels, margins, changed);
                let relabel = |&position: &u32| {
                    let (pick, to) = (picks[position as usize], found.labels[position as usize]);
                    let from = std::mem::replace(&mut labels[pick as usize], to);
                    Move { row: block.start as u32 + pick, from, to }
                };
                Ok(changed[..count].iter().map(relabel).collect())
            },
            |block_moves| {
                moved += block_moves.len();
                if moved <= most_moves {
                    moves.extend(block_moves);
                }
            },
        )?;
        self.centres.clone_from(centres);
        if losses.is_none() {
            self.totals = Totals::empty(sketch.encoding().origin(), centres.nrows());
            moved = rows.len();
        }
        if moved > most_moves {
            self.totals.recount(run, (*rows, *weights), &self.labels)?;
        } else {
            self.totals.follow(run, (*rows, *weights), &moves, &self.labels)?;
        }
        Ok(moved)
    }

    /// Gives the cluster `order[i]` the number `i`. Ties are settled anew at the next update.
    pub fn reorder(&mut self, order: &[usize]) {
        self.centres = self.centres.select(Axis(0), order);
        self.totals.reorder(order);
        numbering::renumber(&mut self.labels, order);
    }

    /// For each cluster, the most margin that its rows lose if the centres move to `centres`.
    fn margin_losses(&self, centres: &Array2<f64>) -> Vec<f32> {
        // A little over the true scale, to cover rounding.
        let scale = self.points.sketch.encoding().scale() * (1.0 + 1e-6);
        let drift = |(old, new): (&[f64], &[f64])| {
            if self.points.metric == Metric::Manhattan {
                // That search rounds the centres, and its sums.
                let [old, new] = [old, new]
                    .map(|cells| Vec::from_iter(cells.iter().map(|&cell| T::narrow(cell).wide())));
                return (manhattan::distance(&old, &new) * scale * 1.01) as f32;
            }
            let square: f64 = old.iter().zip(new).map(|(a, b)| (a - b) * (a - b)).sum();
            (square.sqrt() * scale) as f32
        };
        let pairs = Rows::of(&self.centres).iter().zip(Rows::of(centres).iter());
        let drifts: Vec<f32> = pairs.map(drift).collect();
        let (mut largest, mut second) = (0.0f32, 0.0f32);
        for &drift in &drifts {
            (largest, second) = (largest.max(drift), second.max(largest.min(drift)));
        }
        drifts.iter().map(|&own| own + if own == largest { second } else { largest }).collect()
    }
}

/// Stores the new margins of `picks`, and lists the positions among them whose label changed.
fn note_changes(
    picks: &[u32],
    found: &Found<'_>,
    labels: &[u32],
    margins: &mut [f32],
    changed: &mut [u32],
) -> usize {
    let margins = &mut margins[..labels.len()];
    let mut count = 0;
    for (position, (&pick, (&label, &margin))) in
        (0..).zip(picks.iter().zip(found.labels.iter().zip(found.margins)))
    {
        margins[pick as usize] = margin;
        // Written either way, since a branch here would often be mispredicted.
        changed[count] = position;
        count += usize::from(labels[pick as usize] != label);
    }
    count
}

/// Takes `losses` from the margins, and lists the rows that have none left; without, every row.
fn pick_uncertain<'a>(
    run: &Run,
    labels: &[u32],
    margins: &mut [f32],
    losses: Option<&[f32]>,
    picks: &'a mut [u32],
) -> &'a [u32] {
    let Some(losses) = losses else {
        picks.iter_mut().zip(0..).for_each(|(pick, row)| *pick = row);
        return &picks[..labels.len()];
    };
    let count = dispatch!(run.simd(), simd => shrink_margins(simd, labels, margins, losses, picks));
    &picks[..count]
}

#[inline(always)]
fn shrink_margins<S: Simd>(
    simd: S,
    labels: &[u32],
    margins: &mut [f32],
    losses: &[f32],
    picks: &mut [u32],
) -> usize {
    /// Just under 1, so that a rounded difference is still a lower bound.
    const SHRINK: f32 = 1.0 - 2.0 * f32::EPSILON;
    let lanes = S::f32s::LEN;
    let table: [S::f32s; 2] = [load(simd, losses, 0), load(simd, losses, lanes)];
    let mut rows = S::u32s::from_fn(simd, |lane| lane as u32);
    let mut count = 0;
    for (labels, margins) in labels.chunks_exact(lanes).zip(margins.chunks_exact_mut(lanes)) {
        let loss = if losses.len() <= 2 * lanes {
            // The four bytes of each row's entry, picked straight from the registers.
            let bytes = S::u32s::from_slice(simd, labels) * 0x0404_0404 + 0x0302_0100;
            table[0].concat_swizzle_dyn(table[1], bytes.bitcast::<S::u8s>())
        } else {
            S::f32s::from_fn(
                simd,
                #[inline(always)]
                |lane| losses[labels[lane] as usize],
            )
        };
        let margin = S::f32s::from_slice(simd, margins).mul_sub(SHRINK, loss);
        margin.store_slice(margins);
        let uncertain = !margin.simd_gt(0.0);
        store(rows.compress(uncertain), picks, count);
        count += uncertain.to_bitmask().count_ones() as usize;
        rows += lanes as u32;
    }
    // The few rows past the last whole vector are simply searched.
    for row in labels.len() / lanes * lanes..labels.len() {
        picks[count] = row as u32;
        count += 1;
    }
    count
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::numeric::Weights;
    use crate::testing::{awkward_tables, every_simd_level, naive_labels};

    #[test]
    fn bounds_never_change_a_label() {
        for run in every_simd_level() {
            let mut random = run.stream().random();
            for (table, count) in awkward_tables() {
                let rows = Rows::of(&table);
                let points = Points::new(&run, rows, Weights::default()).unwrap();
                let mut assignment = Assignment::new(&points).unwrap();
                let mut centres = table.slice(ndarray::s![..count, ..]).to_owned();
                for round in 0..6 {
                    assignment.update(&run, &centres).unwrap();
                    assert_eq!(assignment.labels, naive_labels(&run, rows, Rows::of(&centres)));
                    centres = assignment.totals.means();
                    if round == 3 {
                        centres.row_mut(0).assign(&table.row(random.random_range(0..rows.len())));
                    }
                }
            }
        }
    }
}
