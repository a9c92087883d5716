//! The least of many numbers.

use fearless_simd::prelude::*;

/// The position and value of the first of the least `values`, none of which is NaN.
#[inline(always)]
pub fn least<S: Simd>(simd: S, values: &[f64]) -> (usize, f64) {
    /// Only the piece that holds the least is read a second time.
    const PIECE: usize = 64;
    let (pieces, rest) = values.as_chunks::<PIECE>();
    let (mut start, mut lowest) = (0, f64::INFINITY);
    for (index, piece) in pieces.iter().enumerate() {
        let mut lows = S::f64s::splat(simd, f64::INFINITY);
        for lanes in piece.chunks_exact(S::f64s::LEN) {
            lows = lows.min(S::f64s::from_slice(simd, lanes));
        }
        if lows.simd_lt(lowest).any_true() {
            (start, lowest) = (index * PIECE, lows.reduce_min());
        }
    }
    for (position, &value) in (pieces.len() * PIECE..).zip(rest) {
        if value < lowest {
            (start, lowest) = (position, value);
        }
    }
    (start + values[start..].iter().take_while(|&&value| value > lowest).count(), lowest)
}
