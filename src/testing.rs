//! Inputs and naive references for the tests.

use std::num::NonZero;

use fearless_simd::dispatch;
use ndarray::Array2;
use rand::{RngExt, SeedableRng};

use crate::numeric::Rows;
use crate::numeric::simd::{levels, squared_distance};
use crate::run::{Random, Run, Settings};

pub fn run_on(threads: usize) -> Run {
    Run::new(Settings { threads: NonZero::new(threads), ..Settings::default() })
}

/// A run for each instruction set that this CPU has.
pub fn every_simd_level() -> impl Iterator<Item = Run> {
    levels()
        .into_iter()
        .map(|(_, simd)| Run::new(Settings { simd: Some(simd), ..Settings::default() }))
}

/// Seeded tables that strain estimates and bounds, each with a number of clusters.
pub fn awkward_tables() -> Vec<(Array2<f64>, usize)> {
    let mut random = Random::seed_from_u64(1);
    let mut tables = Vec::new();
    for width in [1, 2, 3, 5, 9, 16, 23, 24, 33, 130] {
        for kind in 0..7 {
            let (len, clusters) = (random.random_range(70..400), random.random_range(1..45));
            let table = Array2::from_shape_fn((len, width), |(row, column)| {
                let noise = random.random::<f64>() - 0.5;
                match kind {
                    0 => noise,
                    1 => (noise * 3.0).round(), // ties and duplicates
                    2 => noise + 1.7e9,         // a large offset
                    3 => noise + (row % 3) as f64 * 1e7, // groups far apart
                    4 => noise * if column == 0 { 1e6 } else { 1.0 }, // one column rules
                    5 => noise * 1e-60,         // below the range of f32
                    _ => noise * if row % 29 == 1 { 1e40 } else { 1.0 }, // and above it
                }
            });
            tables.push((table, clusters));
        }
    }
    tables
}

/// Each row's nearest centre, by measuring every distance.
pub fn naive_labels(run: &Run, rows: Rows<'_, f64>, centres: Rows<'_, f64>) -> Vec<u32> {
    let distance = |row, centre: u32| dispatch!(run.simd(), simd => squared_distance(simd, (rows, row), (centres, centre as usize)));
    let nearest = |row| {
        (0..centres.len() as u32).min_by(|&a, &b| distance(row, a).total_cmp(&distance(row, b)))
    };
    (0..rows.len()).map(|row| nearest(row).unwrap()).collect()
}
