//! Classical scaling of some landmarks, and the linear rule that places any row among them.

use std::ops::Range;

use fearless_simd::dispatch;
use ndarray::{Array1, Array2, ArrayView2, Axis, s};

use crate::dissimilarity::{Dissimilarity, Packed, Picks, Subset, matrix};
use crate::numeric::Rows;
use crate::numeric::eigen::{self, Leading};
use crate::numeric::multiply::Padded;
use crate::numeric::products::{self, Pieces};
use crate::run::Run;
use crate::{Result, require};

/// Eigenvalues below this share of the largest are rounding noise.
const NOISE: f64 = 1e-12;

/// Distances from rows to landmarks.
pub trait ToLandmarks: Sync {
    /// The number of rows, and of landmarks.
    fn shape(&self) -> (usize, usize);

    /// Writes some of the distances to the corner of `out`.
    fn fill(&self, run: &Run, rows: Range<usize>, landmarks: Range<usize>, out: &mut Padded<f64>);
}

impl ToLandmarks for Rows<'_, f64> {
    fn shape(&self) -> (usize, usize) {
        (self.len(), self.width())
    }

    fn fill(&self, _: &Run, rows: Range<usize>, landmarks: Range<usize>, out: &mut Padded<f64>) {
        for (slot, row) in rows.enumerate() {
            out.row_mut(slot)[..landmarks.len()].copy_from_slice(&self.row(row)[landmarks.clone()]);
        }
    }
}

/// Distances that are measured when they are needed.
pub struct Measured<'a> {
    landmarks: Box<dyn Packed + 'a>,
    shape: (usize, usize),
}

impl<'a> Measured<'a> {
    /// From every row of `source` to those of its targets that are `landmarks`.
    pub fn new(run: &Run, source: &'a dyn Dissimilarity, landmarks: Picks<'_>) -> Self {
        Self { shape: (source.len(), landmarks.len()), landmarks: source.pack(run, landmarks) }
    }
}

impl ToLandmarks for Measured<'_> {
    fn shape(&self) -> (usize, usize) {
        self.shape
    }

    fn fill(&self, run: &Run, rows: Range<usize>, landmarks: Range<usize>, out: &mut Padded<f64>) {
        let stride = out.stride();
        self.landmarks.fill(run, rows.into(), landmarks, out.row_mut(0), stride);
    }
}

/// Squared distances, less a number for each landmark.
struct Squares<'a>(&'a dyn ToLandmarks, &'a [f64]);

impl Pieces<f64> for Squares<'_> {
    fn shape(&self) -> (usize, usize) {
        self.0.shape()
    }

    fn fill(&self, run: &Run, rows: Range<usize>, columns: Range<usize>, out: &mut Padded<f64>) {
        #[inline(always)]
        fn square(out: &mut Padded<f64>, rows: usize, less: &[f64]) {
            for slot in 0..rows {
                for (cell, less) in out.row_mut(slot).iter_mut().zip(less) {
                    *cell = *cell * *cell - less;
                }
            }
        }
        self.0.fill(run, rows.clone(), columns.clone(), out);
        dispatch!(run.simd(), _ => square(out, rows.len(), &self.1[columns]));
    }
}

/// Maps a row's distances from the landmarks to `(distances² - mean_squares) · factors`.
#[derive(Debug, Clone)]
pub struct Projection {
    /// Each landmark's mean squared distance from the landmarks.
    pub mean_squares: Vec<f64>,
    /// A row for each landmark, and a column for each dimension.
    pub factors: Array2<f64>,
    /// The landmarks' sum of squares in each dimension; 0 where no positive eigenvalue is left.
    pub eigenvalues: Array1<f64>,
}

impl Projection {
    /// Scales the landmarks, given the distances `among` them.
    pub fn fit(run: &Run, among: &dyn ToLandmarks, dimensions: usize) -> Result<Self> {
        let size = among.shape().0;
        let (count, zeros) = (dimensions.min(size), vec![0.0; size]);
        let product = |less: &[f64], columns: ArrayView2<'_, f64>| {
            products::times::<f64, f64>(run, &Squares(among, less), columns, &zeros)
        };
        let shares = Array2::from_elem((size, 1), 1.0 / size as f64);
        let mean_squares = product(&zeros, shares.view())?.into_raw_vec_and_offset().0;
        require!(
            mean_squares.iter().sum::<f64>().is_finite(),
            "the dissimilarities are too large to square; rescale the table"
        );
        let doubly_centred = |columns: ArrayView2<'_, f64>| {
            let centred = &columns - columns.sum_axis(Axis(0)) / size as f64;
            Ok(product(&mean_squares, centred.view())? * -0.5)
        };
        let (values, vectors) = if size <= 8 * Leading::block(count) {
            eigen::symmetric(run, &doubly_centred(Array2::eye(size).view())?)?
        } else {
            let search = Leading { size, count, tolerance: 1e-10, most_passes: 300 };
            search.solve(run, &doubly_centred)?.0
        };
        let mut factors = Array2::zeros((size, dimensions));
        let mut eigenvalues = Array1::zeros(dimensions);
        for i in (0..count).take_while(|&i| values[i] > NOISE * values[0].abs()) {
            let centred = &vectors.row(i) - vectors.row(i).sum() / size as f64;
            factors.slice_mut(s![.., i]).assign(&(centred * (-0.5 / values[i].sqrt())));
            eigenvalues[i] = values[i];
        }
        Ok(Self { mean_squares, factors, eigenvalues })
    }

    /// Scales the `landmarks` of a table.
    pub fn of_landmarks(
        run: &Run,
        source: &dyn Dissimilarity,
        landmarks: &[u32],
        dimensions: usize,
    ) -> Result<Self> {
        let among = Subset { whole: source, members: landmarks };
        let cells = matrix::full::<f64>(run, &among, "set n_landmarks to a smaller number")?;
        Self::fit(run, &Rows::new(&cells, landmarks.len()), dimensions)
    }

    /// The coordinates of rows.
    pub fn place(&self, run: &Run, distances: &dyn ToLandmarks) -> Result<Array2<f64>> {
        let (landmarks, dimensions) = self.factors.dim();
        require!(
            distances.shape().1 == landmarks && self.mean_squares.len() == landmarks,
            "the model does not suit its landmarks"
        );
        let squares = Squares(distances, &self.mean_squares);
        products::times::<f64, f64>(run, &squares, self.factors.view(), &vec![0.0; dimensions])
    }
}
