//! Sums over rows that belong to each centre by a share, which a band's scores hold.

use fearless_simd::{dispatch, prelude::*};
use ndarray::{Array1, Array2};
use serde::{Deserialize, Serialize};

use super::band::{Anchors, BAND, Band, lanes};
use super::elementary::constant;
use super::multiply::{Padded, Product};
use super::simd::{load_wide, store};
use super::tile::{STACK, stack};
use super::{Real, Rows};
use crate::run::{Run, blocks};

/// How many columns are summed side by side, which hides the latency of each sum.
const COLUMNS: usize = 4;

/// For each centre, the weighted sums of 1, of the gaps from its pivot, and of their products.
/// Sums over different rows merge as long as they are about the same centres.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Shares {
    /// What the gaps are from: the centres, as a band rounds them.
    pub pivots: Array2<f64>,
    /// The sums of the shares.
    pub weights: Array1<f64>,
    /// The sums of the gaps.
    pub gaps: Array2<f64>,
    /// Nothing, the squared gaps, or a square matrix of which the lower triangle is filled.
    pub products: Array2<f64>,
}

impl Shares {
    /// The sums of no rows, with `products` cells for each centre: 0, the width or its square.
    pub fn empty<T: Real>(anchors: &Anchors<T>, products: usize) -> Self {
        let pivots = anchors.pivots();
        let (weights, gaps) = (Array1::zeros(pivots.nrows()), Array2::zeros(pivots.dim()));
        Self { products: Array2::zeros((pivots.nrows(), products)), pivots, weights, gaps }
    }

    /// Takes in the sums of other rows.
    pub fn merge(&mut self, other: &Self) {
        self.weights += &other.weights;
        self.gaps += &other.gaps;
        self.products += &other.products;
    }

    /// The weighted means. A centre without weight stays at its pivot.
    pub fn means(&self) -> Array2<f64> {
        Array2::from_shape_fn(self.gaps.dim(), |at| match self.weights[at.0] {
            weight if weight > 0.0 => self.pivots[at] + self.gaps[at] / weight,
            _ => self.pivots[at],
        })
    }

    /// Takes in a band, with its squared gaps if there is room for products.
    pub fn add<T: Real>(&mut self, run: &Run, band: &Band<'_, T>) {
        match self.products.is_empty() {
            true => dispatch!(run.simd(), simd => self.add_means::<_, T::Native<_>>(simd, band)),
            false => dispatch!(run.simd(), simd => self.add_squares::<_, T::Native<_>>(simd, band)),
        }
    }

    /// Means alone do not cancel, so they are a plain product of the shares and the columns.
    #[inline(always)]
    fn add_means<S: Simd, V: SimdFloat<S, Element: Real>>(
        &mut self,
        simd: S,
        band: &Band<'_, V::Element>,
    ) {
        let (count, width) = self.gaps.dim();
        let (vectors, zero) = (band.slots().min(BAND) / V::LEN, constant::<S, V>(simd, 0.0));
        let mut weights = Vec::with_capacity(count);
        for centre in 0..count {
            let (shares, mut sums) = (&band.scores.row(centre)[..BAND], [zero; 4]);
            for four in 0..vectors / 4 {
                for (i, sum) in sums.iter_mut().enumerate() {
                    *sum += lanes::<S, V>(simd, shares, (4 * four + i) * V::LEN);
                }
            }
            weights.push(((sums[0] + sums[1]) + (sums[2] + sums[3])).reduce_sum().wide());
            self.weights[centre] += weights[centre] * band.unit;
        }
        let (centres, together) = (band.anchors.centres(), stack::<S>());
        let gaps = self.gaps.as_slice_mut().expect("arrays made here are C-ordered");
        for first in (0..width).step_by(COLUMNS) {
            let (columns, units) = columns_from(band, first);
            for one in (0..count).step_by(together) {
                let (mut shares, mut sums) = ([&[][..]; STACK], [[zero; COLUMNS]; STACK]);
                for (c, shares) in shares[..together].iter_mut().enumerate() {
                    *shares = &band.scores.row((one + c).min(count - 1))[..BAND];
                }
                for vector in 0..vectors {
                    for c in 0..together {
                        let share: V = lanes(simd, shares[c], vector * V::LEN);
                        for i in 0..COLUMNS {
                            sums[c][i] = lanes::<S, V>(simd, columns[i], vector * V::LEN)
                                .mul_add(share, sums[c][i]);
                        }
                    }
                }
                let mut totals = [[0.0; COLUMNS]; STACK];
                for c in 0..together {
                    totals[c] = across(sums[c]);
                }
                for (centre, mut totals) in (one..count.min(one + together)).zip(totals) {
                    for (total, pivot) in totals.iter_mut().zip(&centres.row(centre)[first..]) {
                        *total -= weights[centre] * pivot.wide();
                    }
                    add_scaled(
                        &mut gaps[centre * width + first..(centre + 1) * width],
                        totals,
                        units,
                        band.unit,
                    );
                }
            }
        }
    }

    #[inline(always)]
    fn add_squares<S: Simd, V: SimdFloat<S, Element: Real>>(
        &mut self,
        simd: S,
        band: &Band<'_, V::Element>,
    ) {
        let (centres, slots) = (band.anchors.centres(), band.slots());
        let (width, zero) = (centres.width(), constant::<S, V>(simd, 0.0));
        let all_gaps = self.gaps.as_slice_mut().expect("arrays made here are C-ordered");
        let all_squares = self.products.as_slice_mut().expect("arrays made here are C-ordered");
        // A group's shares stay in the first cache while the columns pass.
        for group in blocks(centres.len(), 12) {
            for first in (0..width).step_by(COLUMNS) {
                let (columns, units) = columns_from(band, first);
                for index in group.clone() {
                    let (centre, [mut pivots, mut gaps, mut squares]) =
                        (centres.row(index), [[zero; COLUMNS]; 3]);
                    for (i, pivot) in pivots.iter_mut().enumerate() {
                        *pivot = V::splat(simd, centre[(first + i).min(width - 1)]);
                    }
                    let (shares, mut weight) = (&band.scores.row(index)[..BAND], zero);
                    for vector in 0..slots.min(BAND) / V::LEN {
                        let share: V = lanes(simd, shares, vector * V::LEN);
                        weight += share;
                        for i in 0..COLUMNS {
                            let gap = lanes::<S, V>(simd, columns[i], vector * V::LEN) - pivots[i];
                            gaps[i] += gap * share;
                            squares[i] = (gap * share).mul_add(gap, squares[i]);
                        }
                    }
                    if first == 0 {
                        self.weights[index] += weight.reduce_sum().wide() * band.unit;
                    }
                    let cells = index * width + first..(index + 1) * width;
                    add_scaled(&mut all_gaps[cells.clone()], across(gaps), units, band.unit);
                    add_scaled(
                        &mut all_squares[cells],
                        across(squares),
                        units.map(|unit| unit * unit),
                        band.unit,
                    );
                }
            }
        }
    }
}

/// A band's columns from `first` on, the last repeated if need be, and what turns each back into
/// the table's units.
#[inline(always)]
fn columns_from<'a, T: Real>(
    band: &'a Band<'_, T>,
    first: usize,
) -> ([&'a [T]; COLUMNS], [f64; COLUMNS]) {
    let (mut columns, mut units) = ([&[][..]; COLUMNS], [0.0; COLUMNS]);
    for i in 0..COLUMNS {
        let j = (first + i).min(band.anchors.centres().width() - 1);
        (columns[i], units[i]) = (&band.columns.row(j)[..BAND], 1.0 / band.anchors.scale(j));
    }
    (columns, units)
}

/// The sum of each vector's lanes. Interleaving adds up several vectors for the price of one.
#[inline(always)]
fn across<S: Simd, V: SimdFloat<S, Element: Real>, const COUNT: usize>(
    mut vectors: [V; COUNT],
) -> [f64; COUNT] {
    let rounds = COUNT.min(V::LEN).ilog2();
    for round in 1..=rounds {
        // Where a vector has too few lanes for all the sums, each of several groups fills one.
        let (group, half) = (1 << rounds, (1 << rounds) >> round);
        for first in (0..COUNT).step_by(group) {
            for i in first..first + half {
                let (low, high) = vectors[i].interleave(vectors[i + half]);
                vectors[i] = low + high;
            }
        }
    }
    let (group, mut sums) = (1 << rounds, [0.0; COUNT]);
    for first in (0..COUNT).step_by(group) {
        for (lane, cell) in vectors[first].as_slice().iter().enumerate() {
            sums[first + lane % group] += cell.wide();
        }
    }
    sums
}

/// Adds to as many of `totals` as there are, up to `COUNT`.
#[inline(always)]
fn add_scaled<const COUNT: usize>(
    totals: &mut [f64],
    sums: [f64; COUNT],
    units: [f64; COUNT],
    weight: f64,
) {
    let scaled: [f64; COUNT] = std::array::from_fn(|i| sums[i] * units[i] * weight);
    match totals.first_chunk_mut::<COUNT>() {
        Some(totals) => (0..COUNT).for_each(|i| totals[i] += scaled[i]),
        None => totals.iter_mut().zip(scaled).for_each(|(total, more)| *total += more),
    }
}

/// [`Shares`] with every product of two gaps, while they are being added up.
///
/// In many columns most shares are exactly 0, so each centre gathers the rows that count for it.
/// Products are always in `f64`: the small eigenvalues of collinear columns need the digits.
pub struct Scatters {
    /// The last row of each holds the sums of the gaps, and then the weight.
    sums: Vec<Padded<f64>>,
    piece: Padded<f64>,
}

impl Scatters {
    /// The sums of no rows.
    pub fn empty(centres: usize, width: usize) -> Self {
        let sums = (0..centres).map(|_| Padded::new(width + 1, width + 1)).collect();
        Self { sums, piece: Padded::new(BAND, width + 1) }
    }

    /// Takes in a band of `table`.
    pub fn add<T: Real>(
        &mut self,
        run: &Run,
        table: Rows<'_, T>,
        band: &Band<'_, T>,
        pivots: Rows<'_, f64>,
    ) {
        let (rows, size) = (table.slice(band.rows.start..table.len()), table.width() + 1);
        let mut picks = ([0; BAND], [0.0; BAND]);
        for (centre, sum) in self.sums.iter_mut().enumerate() {
            let shares = (&band.scores.row(centre)[..band.rows.len()], band.unit);
            let pivot = &pivots.values()[centre * table.width()..];
            let piece = &mut self.piece;
            let count =
                dispatch!(run.simd(), simd => gather(simd, rows, shares, pivot, &mut picks, piece));
            let product = Product::new(piece, (piece, 0), (size, count, size));
            product.left_transposed().lower_triangle().add_to(run.simd(), sum);
        }
    }

    /// Adds these sums to `shares`, whose pivots they were about.
    pub fn merge_into(&self, shares: &mut Shares) {
        let width = shares.gaps.ncols();
        let add = |totals: &mut [f64], more: &[f64]| {
            totals.iter_mut().zip(more).for_each(|(total, more)| *total += more);
        };
        let gaps = shares.gaps.as_slice_mut().expect("arrays made here are C-ordered");
        let products = shares.products.as_slice_mut().expect("arrays made here are C-ordered");
        for (centre, sum) in self.sums.iter().enumerate() {
            shares.weights[centre] += sum.row(width)[width];
            add(&mut gaps[centre * width..][..width], sum.row(width));
            for i in 0..width {
                add(&mut products[(centre * width + i) * width..][..=i], sum.row(i));
            }
        }
    }
}

/// Writes `[row - pivot, 1]` times the root of its share for each row that has one.
#[inline(always)]
fn gather<S: Simd, T: Real>(
    simd: S,
    rows: Rows<'_, T>,
    (shares, unit): (&[T], f64),
    pivot: &[f64],
    (slots, roots): &mut ([usize; BAND], [f64; BAND]),
    piece: &mut Padded<f64>,
) -> usize {
    let mut count = 0;
    for (slot, share) in shares.iter().enumerate() {
        // Written either way, since a branch here would often be mispredicted.
        (slots[count % BAND], roots[count % BAND]) = (slot, share.wide());
        count += usize::from(*share > T::zero());
    }
    for root in &mut roots[..count] {
        *root = (*root * unit).sqrt();
    }
    let (width, stride, picks) = (rows.width(), piece.stride(), slots[..count].iter().zip(&*roots));
    let out = piece.row_mut(0);
    for first in (0..width).step_by(S::f64s::LEN) {
        let pivot = load_wide(simd, pivot, first);
        for (place, (slot, &root)) in picks.clone().enumerate() {
            let gap = load_wide(simd, rows.values(), slot * width + first) - pivot;
            store(gap * root, out, place * stride + first);
        }
    }
    for (place, (_, &root)) in picks.enumerate() {
        out[place * stride + width] = root;
    }
    count
}
