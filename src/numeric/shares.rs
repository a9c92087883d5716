//! Sums over rows that belong to each centre by a share, which a band's scores hold.

use fearless_simd::{dispatch, prelude::*};
use ndarray::{Array1, Array2};

use super::band::{Anchors, BAND, Band, lanes};
use super::elementary::constant;
use super::multiply::{Padded, Product};
use super::simd::{load_wide, store};
use super::{Real, Rows};
use crate::run::Run;

/// For each centre, the weighted sums of 1, of the gaps from its pivot, and of their products.
/// Sums over different rows merge as long as they are about the same centres.
#[derive(Debug, Clone)]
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
        if self.products.is_empty() {
            dispatch!(run.simd(), simd => self.add_columns::<_, T::Native<_>, 8, false>(simd, band));
        } else {
            dispatch!(run.simd(), simd => self.add_columns::<_, T::Native<_>, 4, true>(simd, band));
        }
    }

    /// Works on `COLUMNS` at a time, which hides the latency of each sum.
    #[inline(always)]
    fn add_columns<S, V, const COLUMNS: usize, const SQUARES: bool>(
        &mut self,
        simd: S,
        band: &Band<'_, V::Element>,
    ) where
        S: Simd,
        V: SimdFloat<S, Element: Real>,
    {
        let (centres, slots) = (band.anchors.centres(), band.slots());
        let (width, zero) = (centres.width(), constant::<S, V>(simd, 0.0));
        for first in (0..width).step_by(COLUMNS) {
            let (mut columns, mut units) = ([&[][..]; COLUMNS], [0.0; COLUMNS]);
            for i in 0..COLUMNS {
                let j = (first + i).min(width - 1);
                (columns[i], units[i]) =
                    (&band.columns.row(j)[..BAND], 1.0 / band.anchors.scale(j));
            }
            for (index, centre) in centres.iter().enumerate() {
                let [mut pivots, mut gaps, mut squares] = [[zero; COLUMNS]; 3];
                for (i, pivot) in pivots.iter_mut().enumerate() {
                    *pivot = V::splat(simd, centre[(first + i).min(width - 1)]);
                }
                let (shares, mut weight) = (&band.scores.row(index)[..BAND], zero);
                for vector in 0..slots.min(BAND) / V::LEN {
                    let share: V = lanes(simd, shares, vector * V::LEN);
                    weight += share;
                    for i in 0..COLUMNS {
                        let gap = lanes::<S, V>(simd, columns[i], vector * V::LEN) - pivots[i];
                        if SQUARES {
                            gaps[i] += gap * share;
                            squares[i] = (gap * share).mul_add(gap, squares[i]);
                        } else {
                            gaps[i] = gap.mul_add(share, gaps[i]);
                        }
                    }
                }
                if first == 0 {
                    self.weights[index] += weight.reduce_sum().wide() * band.unit;
                }
                let mut sums = [[0.0; 2]; COLUMNS];
                for i in 0..COLUMNS {
                    sums[i] = [gaps[i].reduce_sum().wide(), squares[i].reduce_sum().wide()];
                }
                for (j, ([gap, square], unit)) in (first..width).zip(sums.into_iter().zip(units)) {
                    self.gaps[(index, j)] += gap * unit * band.unit;
                    if SQUARES {
                        self.products[(index, j)] += square * unit * unit * band.unit;
                    }
                }
            }
        }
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
