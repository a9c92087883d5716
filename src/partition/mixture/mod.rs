//! Gaussian mixtures, by expectation and maximisation.

mod density;
mod em;
mod gaussians;
mod scouting;

use ndarray::{Array1, Array2};
use rand::RngExt;

pub use density::{Density, Expectation};
pub use em::{Climb, Count, Em, Expect};
pub use gaussians::{Family, Gaussians, Shape};

use super::kmeans::{Problem, Start};
use crate::fit::{Outcome, Points, Stop, Table, best_of, iterate, numbering, require_distinct};
use crate::numeric::elementary::by_precision;
use crate::numeric::moments::median_row;
use crate::numeric::{Real, Rows, Weights};
use crate::run::{Run, Stream};
use crate::{Error, Result, require};

/// How the rows are first split among the components.
#[derive(Debug, Clone)]
pub enum Split {
    /// By k-means.
    KMeans,
    /// By the nearest of some starting means.
    Nearest(Start),
    /// At random.
    Random,
}

/// What a fit is told.
#[derive(Debug, Clone)]
pub struct Options {
    /// The number of components.
    pub components: usize,
    /// Their covariances.
    pub shape: Shape,
    /// What is added to the variances of each column; by default, a share of the column's own.
    pub floor: Option<Vec<f64>>,
    /// The most passes from one start.
    pub max_iter: usize,
    /// The gain in mean log-likelihood at which plain EM stops. Without one, EM leaps, and goes on
    /// until almost nothing is left to gain.
    pub tolerance: Option<f64>,
    /// How many starts to try.
    pub starts: usize,
    /// Where the starting parameters come from.
    pub split: Split,
    /// Starting weights, in the place of the split's.
    pub weights: Option<Array1<f64>>,
    /// Starting covariances, in the place of the split's.
    pub covariances: Option<Array2<f64>>,
}

/// A fitted mixture.
#[derive(Debug, Clone)]
pub struct Fit {
    /// Its parameters, with the means rounded to the table's type.
    pub gaussians: Gaussians,
    /// Exactly what [`Density::labels`] gives; none for a table in parts.
    pub labels: Vec<u32>,
    /// The mean log-likelihood before each step.
    pub history: Vec<f64>,
    /// How the steps ended.
    pub outcome: Outcome,
}

/// The likeliest mixture that EM reaches from the starts.
pub fn fit<T: Real>(run: &Run, table: Table<'_, T>, options: &Options) -> Result<Fit> {
    let (rows, weights) = table.held;
    options.check(run, table.held)?;
    let moments = table.moments(run, &median_row(rows))?;
    let family = Family::new(options.shape, &moments, options.floor.clone()).resolving(rows);
    let em = Em { run, family: &family, leaps: options.tolerance.is_none() };
    let tolerance = options.tolerance.unwrap_or(by_precision::<T, _>(1e-6, 1e-7));
    // As in scikit-learn, a tolerance of 0 is never met.
    let stop = Stop { max_iter: options.max_iter, tolerance: tolerance.next_down() };
    let climb_from = |start, mut table: Table<'_, T>| {
        let mut climb = Climb::new(start);
        let outcome = iterate(run, &em, &mut table, &mut climb, stop)?;
        let (gaussians, history) = climb.finish();
        Ok((-history[history.len() - 1], (gaussians, history, outcome)))
    };
    let attempt = |stream, table| climb_from(options.start(run, stream, table, &family)?, table);
    let (_, (mut gaussians, history, outcome)) = if options.means().is_some() {
        attempt(run.stream().branch(0), table)?
    } else {
        let on_held = |stream| attempt(stream, table.held.into());
        let best = match options.scout(&em, table.held)? {
            Some(start) => climb_from(start, table.held.into())?,
            None => best_of(run, run.stream(), options.starts, rows.len(), on_held)?,
        };
        if table.parts.is_some() { climb_from(best.1.0, table)? } else { best }
    };

    gaussians.means.mapv_inplace(|cell| T::narrow(cell).wide());
    if let Some(parts) = table.parts {
        if options.means().is_none() {
            let by_weight = numbering::largest_first(&gaussians.weights.to_vec(), &[]);
            numbering::settle_sizes(by_weight, true, |order| {
                gaussians.reorder(order);
                parts.pass(&Count(gaussians.clone()))
            })?;
        }
        return Ok(Fit { gaussians, labels: Vec::new(), history, outcome });
    }
    let mut labels = gaussians.density()?.labels(run, rows)?;
    if options.means().is_none() {
        numbering::settle(&mut labels, weights, options.components, |order| {
            gaussians.reorder(order);
            gaussians.density()?.labels(run, rows)
        })?;
    }
    Ok(Fit { gaussians, labels, history, outcome })
}

impl Options {
    fn means(&self) -> Option<&Array2<f64>> {
        match &self.split {
            Split::Nearest(Start::Given(means)) => Some(means),
            _ => None,
        }
    }

    fn check<T: Real>(&self, run: &Run, table: (Rows<'_, T>, Weights<'_>)) -> Result<()> {
        let (count, width) = (self.components, table.0.width());
        let cells = self.shape.cells(width);
        require!(
            self.max_iter > 0
                && self.floor.as_ref().is_none_or(|floor| floor.len() == width)
                && self.means().is_none_or(|means| means.dim() == (count, width))
                && self.weights.as_ref().is_none_or(|weights| weights.len() == count)
                && self.covariances.as_ref().is_none_or(|given| given.dim() == (count, cells)),
            "the starting parameters do not suit {count} components of {width} columns"
        );
        table.0.require_usable(run)?;
        require_distinct(run, table, "n_components", count)?;
        run.reserve(
            8.0 * (12 + 2 * run.threads()) as f64 * count as f64 * cells as f64,
            &format!("a mixture of {count} components in {width} columns"),
            "use covariance_type=\"diag\", or fewer columns",
        )
    }

    fn start<T: Real>(
        &self,
        run: &Run,
        stream: Stream,
        table: Table<'_, T>,
        family: &Family,
    ) -> Result<Gaussians> {
        let drawn = || self.split_rows(run, stream, table, family);
        let (weights, means, covariances) = match (&self.weights, self.means(), &self.covariances) {
            (Some(weights), Some(means), Some(covariances)) => {
                (weights.clone(), means.clone(), covariances.clone())
            }
            (None, None, None) => return drawn(),
            (weights, means, covariances) => {
                let drawn = drawn()?;
                let covariances = covariances.clone().unwrap_or(drawn.covariances);
                let means = means.cloned().unwrap_or(drawn.means);
                (weights.clone().unwrap_or(drawn.weights), means, covariances)
            }
        };
        Gaussians::new(run, weights, means, covariances)?
            .ok_or_else(|| Error::Invalid("precisions_init is not positive definite".into()))
    }

    /// The mixture whose components are the parts of a split.
    fn split_rows<T: Real>(
        &self,
        run: &Run,
        stream: Stream,
        table: Table<'_, T>,
        family: &Family,
    ) -> Result<Gaussians> {
        let (rows, weights) = table.held;
        let (count, points) = (self.components, || Points::new(run, rows, weights));
        let means = match &self.split {
            Split::KMeans => {
                Problem::rough(count, Start::PlusPlus).centres(run, stream, &points()?)?
            }
            Split::Nearest(Start::Given(means)) => means.clone(),
            Split::Nearest(start) => {
                Problem::rough(count, start.clone()).draw_centres(run, stream, &points()?)?
            }
            Split::Random => {
                let middle = median_row(rows);
                Array2::from_shape_fn((count, rows.width()), |(_, column)| middle[column])
            }
        };
        let broad = family.broad(run, means)?;
        let parts = if let Split::Random = self.split {
            let mut random = stream.random();
            let labels =
                Vec::from_iter((0..rows.len()).map(|_| random.random_range(0..count as u32)));
            broad.density()?.expect(run, table.held, Some(&labels))?
        } else {
            table.pass(run, &Expect { gaussians: broad.clone(), by_nearest_mean: true })?
        };
        family.maximise(run, parts.shares, &broad)
    }
}
