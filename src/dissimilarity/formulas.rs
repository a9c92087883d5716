//! The metrics on numbers. All work from differences, so that an offset costs no digits and
//! identical rows are at exactly 0.

use fearless_simd::prelude::*;

use super::kernel::Formula;

/// A function of the sum of squared differences.
#[derive(Debug, Clone, Copy)]
pub enum Squares {
    /// Its root.
    Root,
    /// A multiple of it.
    Times(f64),
    /// The angle between two points on the unit sphere.
    Angle,
}

impl Formula for Squares {
    #[inline(always)]
    fn step<S: Simd>(&self, _: S, _: usize, sum: S::f64s, [a, b]: [S::f64s; 2]) -> S::f64s {
        (a - b).mul_add(a - b, sum)
    }

    #[inline(always)]
    fn finish<S: Simd>(&self, _: S, mut sum: S::f64s, _: S::f64s) -> S::f64s {
        #[inline(never)]
        fn to_angles(squares: &mut [f64]) {
            for square in squares {
                *square = 2.0 * (square.sqrt() / 2.0).min(1.0).asin();
            }
        }
        match *self {
            Self::Root => sum.sqrt(),
            Self::Times(factor) => sum * factor,
            Self::Angle => {
                to_angles(sum.as_mut_slice());
                sum
            }
        }
    }

    fn cycles(&self, width: usize) -> usize {
        if matches!(self, Self::Angle) { 40 } else { 2 + width / 12 }
    }
}

pub struct Manhattan;

impl Formula for Manhattan {
    #[inline(always)]
    fn step<S: Simd>(&self, _: S, _: usize, sum: S::f64s, [a, b]: [S::f64s; 2]) -> S::f64s {
        sum + (a - b).abs()
    }
}

pub struct Chebyshev;

impl Formula for Chebyshev {
    #[inline(always)]
    fn step<S: Simd>(&self, _: S, _: usize, most: S::f64s, [a, b]: [S::f64s; 2]) -> S::f64s {
        most.max((a - b).abs())
    }
}

/// Holds the power.
pub struct Minkowski(pub f64);

#[inline(never)]
fn raise(values: &mut [f64], power: f64) {
    values.iter_mut().for_each(|value| *value = value.powf(power));
}

impl Formula for Minkowski {
    const DEFERS: bool = true;

    #[inline(always)]
    fn step<S: Simd>(&self, _: S, _: usize, sum: S::f64s, [a, b]: [S::f64s; 2]) -> S::f64s {
        let mut gap = (a - b).abs();
        raise(gap.as_mut_slice(), self.0);
        sum + gap
    }

    #[inline(always)]
    fn finish<S: Simd>(&self, simd: S, sum: S::f64s, _: S::f64s) -> S::f64s {
        let mut root = sum;
        raise(root.as_mut_slice(), self.0.recip());
        let in_range = sum.simd_gt(1e-280) & sum.simd_lt(1e280);
        in_range.select(root, S::f64s::splat(simd, f64::NAN))
    }

    /// In units of the largest difference, no power overflows or vanishes.
    fn carefully(&self, a: &[f64], b: &[f64]) -> f64 {
        let gaps = a.iter().zip(b).map(|(a, b)| (a - b).abs());
        let unit = gaps.clone().fold(0.0, f64::max);
        if unit == 0.0 {
            return 0.0;
        }
        unit * gaps.map(|gap| (gap / unit).powf(self.0)).sum::<f64>().powf(self.0.recip())
    }

    fn cycles(&self, width: usize) -> usize {
        40 * (width + 1)
    }
}

/// Holds the number of columns.
pub struct Hamming(pub f64);

impl Formula for Hamming {
    #[inline(always)]
    fn step<S: Simd>(&self, _: S, _: usize, sum: S::f64s, [a, b]: [S::f64s; 2]) -> S::f64s {
        a.simd_eq(b).select(sum, sum + 1.0)
    }

    #[inline(always)]
    fn finish<S: Simd>(&self, _: S, sum: S::f64s, _: S::f64s) -> S::f64s {
        sum / self.0
    }
}

/// Each cell holds 64 flags. The sum counts those that differ in its low half, and those that
/// either row has in its high half.
pub struct Jaccard;

impl Formula for Jaccard {
    #[inline(always)]
    fn step<S: Simd>(&self, _: S, _: usize, sum: S::f64s, [a, b]: [S::f64s; 2]) -> S::f64s {
        let (a, b) = (a.bitcast::<S::u64s>(), b.bitcast::<S::u64s>());
        (sum.bitcast::<S::u64s>() + (a ^ b).count_ones() + ((a | b).count_ones() << 32)).bitcast()
    }

    #[inline(always)]
    fn finish<S: Simd>(&self, _: S, sum: S::f64s, _: S::f64s) -> S::f64s {
        // A count in the low bits of 2⁵² adds itself to that number.
        const BASE: f64 = (1u64 << 52) as f64;
        let counts = sum.bitcast::<S::u64s>();
        let differing = ((counts & 0xffff_ffff) | BASE.to_bits()).bitcast::<S::f64s>() - BASE;
        let either = ((counts >> 32) | BASE.to_bits()).bitcast::<S::f64s>() - BASE;
        differing / either.max(1.0)
    }
}
