//! Passes over a table that is in memory, or in parts that are read elsewhere.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::numeric::moments::Moments;
use crate::numeric::{Real, Rows, Weights};
use crate::run::Run;
use crate::{Error, Result};

/// A question about rows. It travels to each part of a table, and only its statistics come back.
pub trait Pass: Serialize + DeserializeOwned {
    /// How the far end knows which pass it has been sent.
    const NAME: &str;
    /// The answer. Its size does not depend on the number of rows.
    type Stats: Serialize + DeserializeOwned;

    /// Takes in the statistics of later rows.
    fn merge(&self, stats: &mut Self::Stats, later: Self::Stats);
}

/// A pass over rows of numbers.
pub trait RowPass: Pass {
    /// The statistics of some rows.
    fn over<T: Real>(&self, run: &Run, table: (Rows<'_, T>, Weights<'_>)) -> Result<Self::Stats>;
}

/// The rows of a table that is streamed from files, or spread over workers.
pub trait Parts: Sync {
    /// The merged statistics of all parts for the pass of this `name`, both [`pack`]ed.
    fn ask(&self, name: &str, pass: &[u8]) -> Result<Vec<u8>>;
}

impl dyn Parts + '_ {
    /// The statistics of all parts.
    pub fn pass<P: Pass>(&self, pass: &P) -> Result<P::Stats> {
        unpack(&self.ask(P::NAME, &pack(pass)?)?)
    }
}

/// Bytes for the same version of the crate in another process.
pub fn pack(value: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_vec(value).map_err(garbled)
}

/// The reverse of [`pack`].
pub fn unpack<V: DeserializeOwned>(bytes: &[u8]) -> Result<V> {
    postcard::from_bytes(bytes).map_err(garbled)
}

fn garbled(error: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("a pass was garbled ({error}); do all workers run the same covey?"))
}

/// The rows of a fit, wherever they are.
#[derive(Clone, Copy)]
pub struct Table<'a, T> {
    /// All the rows; or, beside `parts`, some from which a fit takes its start.
    pub held: (Rows<'a, T>, Weights<'a>),
    /// The way to all the rows, if they are not held.
    pub parts: Option<&'a dyn Parts>,
}

impl<'a, T> From<(Rows<'a, T>, Weights<'a>)> for Table<'a, T> {
    fn from(held: (Rows<'a, T>, Weights<'a>)) -> Self {
        Self { held, parts: None }
    }
}

impl<T: Real> Table<'_, T> {
    /// The statistics of all the rows.
    pub fn pass<P: RowPass>(&self, run: &Run, pass: &P) -> Result<P::Stats> {
        self.parts.map_or_else(|| pass.over(run, self.held), |parts| parts.pass(pass))
    }

    /// The means and variances of the columns, measured about a `pivot` amid the rows.
    pub fn moments(&self, run: &Run, pivot: &[f64]) -> Result<Moments> {
        self.pass(run, &Spread { pivot: pivot.to_vec() })
    }
}

/// The pass of [`Table::moments`].
#[derive(Serialize, Deserialize)]
pub struct Spread {
    pivot: Vec<f64>,
}

impl Pass for Spread {
    const NAME: &str = "spread";
    type Stats = Moments;

    fn merge(&self, moments: &mut Moments, later: Moments) {
        moments.weight += later.weight;
        let share = later.weight / moments.weight;
        let ours = moments.means.iter_mut().zip(&mut moments.variances);
        for ((mean, variance), theirs) in ours.zip(later.means.iter().zip(later.variances)) {
            let gap = theirs.0 - *mean;
            *mean += share * gap;
            *variance += share * (theirs.1 - *variance + (1.0 - share) * gap * gap);
        }
    }
}

impl RowPass for Spread {
    fn over<T: Real>(&self, run: &Run, table: (Rows<'_, T>, Weights<'_>)) -> Result<Moments> {
        Moments::about(run, table.0, table.1, &self.pivot)
    }
}

/// Adds `later` to `sums`.
pub fn add_up(sums: &mut [f64], later: &[f64]) {
    sums.iter_mut().zip(later).for_each(|(sum, more)| *sum += more);
}
