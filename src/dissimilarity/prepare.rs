//! Rows in the form that a metric measures, worked out once rather than for every pair.

use std::f64::consts::FRAC_PI_2;

use crate::numeric::AnyRows;
use crate::run::{Run, zeroed};
use crate::{Result, require};

/// Each row scaled to length 1, for the cosine; `centred` first, for the correlation.
pub fn unit_rows(run: &Run, rows: AnyRows<'_>, centred: bool) -> Result<Vec<f64>> {
    rewrite(run, rows, rows.width(), |row, cells, out| {
        // Measured from the first cell, a constant row is exactly zero.
        let origin = if centred { cells[0] } else { 0.0 };
        let total = if centred { cells.iter().map(|cell| cell - origin).sum() } else { 0.0 };
        let mean = total / cells.len() as f64;
        out.iter_mut().zip(cells).for_each(|(out, cell)| *out = cell - origin - mean);
        let largest = out.iter().fold(0.0, |most, cell| cell.abs().max(most));
        let (fault, metric) =
            if centred { ("constant", "correlation") } else { ("all zeros", "cosine") };
        require!(
            largest > 0.0,
            "row {row} (counting from 0) is {fault}, so it has no {metric} with any other; \
             drop it, or choose another metric"
        );
        out.iter_mut().for_each(|cell| *cell /= largest);
        let length = out.iter().map(|cell| cell * cell).sum::<f64>().sqrt();
        out.iter_mut().for_each(|cell| *cell /= length);
        Ok(())
    })
}

/// Each latitude and longitude, in radians, as a point on the unit sphere.
pub fn sphere_points(run: &Run, rows: AnyRows<'_>) -> Result<Vec<f64>> {
    require!(
        rows.width() == 2,
        "haversine takes two columns, latitude and longitude in radians, not {}",
        rows.width()
    );
    rewrite(run, rows, 3, |row, cells, out| {
        require!(
            cells[0].abs() <= FRAC_PI_2 + 1e-6,
            "row {row} (counting from 0) has latitude {}, which is past the pole; haversine takes \
             latitude and then longitude, in radians (numpy.radians converts degrees)",
            cells[0]
        );
        let ((up, ring), (east, front)) = (cells[0].sin_cos(), cells[1].sin_cos());
        out.copy_from_slice(&[ring * front, ring * east, up]);
        Ok(())
    })
}

/// Whether each cell is non-zero, as the bits of cells that hold 64 each.
pub fn flag_words(run: &Run, rows: AnyRows<'_>) -> Result<Vec<f64>> {
    rewrite(run, rows, rows.width().div_ceil(64), |_, cells, out| {
        for (out, cells) in out.iter_mut().zip(cells.chunks(64)) {
            let bits = cells.iter().fold(0, |bits, &cell| bits << 1 | u64::from(cell != 0.0));
            *out = f64::from_bits(bits);
        }
        Ok(())
    })
}

/// New rows of `width` cells, each written by `convert(row, cells, out)`.
fn rewrite(
    run: &Run,
    rows: AnyRows<'_>,
    width: usize,
    convert: impl Fn(usize, &[f64], &mut [f64]) -> Result<()> + Sync,
) -> Result<Vec<f64>> {
    let bytes = rows.len() as f64 * width as f64 * 8.0;
    run.reserve(bytes, "a copy of the table for this metric", "use fewer rows or columns")?;
    let len = Run::block_len(rows.len(), 20 + 8 * rows.width());
    let mut out = zeroed(rows.len() * width)?;
    run.each(out.chunks_mut(len * width).enumerate(), |(index, out)| {
        let mut cells = vec![0.0; rows.width()];
        for (row, out) in (index * len..).zip(out.chunks_exact_mut(width)) {
            rows.read_row(row, cells.iter_mut());
            convert(row, &cells, out)?;
        }
        Ok(())
    })?;
    Ok(out)
}
