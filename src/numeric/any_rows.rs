//! Rows whose element type is known only at run time.

use super::{Real, Rows};

/// Rows of either float type, for code behind a `dyn`.
#[derive(Debug, Clone, Copy)]
pub enum AnyRows<'a> {
    /// `f32` rows.
    Single(Rows<'a, f32>),
    /// `f64` rows.
    Double(Rows<'a, f64>),
}

/// Evaluates `$body` with `$rows` bound to the [`Rows`] inside an [`AnyRows`].
#[macro_export]
macro_rules! with_any_rows {
    ($any:expr, $rows:ident => $body:expr) => {
        match $any {
            $crate::numeric::AnyRows::Single($rows) => $body,
            $crate::numeric::AnyRows::Double($rows) => $body,
        }
    };
}

impl AnyRows<'_> {
    /// The number of rows.
    pub fn len(&self) -> usize {
        with_any_rows!(self, rows => rows.len())
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of columns.
    pub fn width(&self) -> usize {
        with_any_rows!(self, rows => rows.width())
    }

    /// Writes a row's cells to `places`.
    #[inline(always)]
    pub fn read_row<'p>(&self, row: usize, places: impl Iterator<Item = &'p mut f64>) {
        with_any_rows!(self, rows => for (place, cell) in places.zip(rows.row(row)) {
            *place = cell.wide();
        })
    }

    /// A copy of a row.
    pub fn wide_row(&self, row: usize) -> Vec<f64> {
        with_any_rows!(self, rows => rows.row(row).iter().map(|cell| cell.wide()).collect())
    }
}

impl<'a, T: Real> From<Rows<'a, T>> for AnyRows<'a> {
    fn from(rows: Rows<'a, T>) -> Self {
        match size_of::<T>() {
            4 => Self::Single(Rows::new(bytemuck::cast_slice(rows.values()), rows.width())),
            _ => Self::Double(Rows::new(bytemuck::cast_slice(rows.values()), rows.width())),
        }
    }
}
