//! Hierarchical clustering. Each algorithm finds the links of a tree, and [`linkage`] picks the
//! fastest one that the method and the dissimilarity allow.

mod closest;
pub mod cophenetic;
pub mod diana;
mod least;
mod links;
mod matrix;
mod method;
pub mod newick;
mod points;
mod single;
pub mod tree;

pub use method::Method;

use crate::Result;
use crate::dissimilarity::Dissimilarity;
use crate::run::Run;
use tree::Merge;

/// This many clusters are quick to merge one at a time, which also breaks ties as SciPy does.
const FEW: usize = 500;

/// The agglomerative tree of the rows.
pub fn linkage(run: &Run, source: &dyn Dissimilarity, method: Method) -> Result<Vec<Merge>> {
    if source.len() < 2 {
        return Ok(Vec::new());
    }
    // In very many columns the matrix is much quicker, and no more than a few times the table.
    let len = source.len();
    let has_room = (len as f64).powi(2) * 8.0 <= run.memory_limit() as f64;
    let is_small = |width: usize| len <= FEW || (len <= 8 * width && has_room);
    let links = match (method, source.euclidean().filter(|rows| !is_small(rows.width()))) {
        (Method::Single, _) => single::links(run, source)?,
        (Method::Ward | Method::Centroid | Method::Median, Some(rows)) => {
            points::links(run, rows, method)?
        }
        _ => matrix::links(run, source, method)?,
    };
    links::assemble(&links)
}
