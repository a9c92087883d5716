//! Powers and logarithms of whole vectors, good to a few units in the last place.

use std::f64::consts::{LN_2, LOG2_E, SQRT_2};

use fearless_simd::prelude::*;

use super::Real;

/// The Taylor series of `2^x`.
const POWER_SERIES: [f64; 13] = {
    let (mut terms, mut degree) = ([1.0; 13], 1);
    while degree < terms.len() {
        terms[degree] = terms[degree - 1] * LN_2 / degree as f64;
        degree += 1;
    }
    terms
};

/// The Taylor series of `log2((1 + z) / (1 - z)) / z`, in the square of `z`.
const LOG_SERIES: [f64; 10] = {
    let (mut terms, mut degree) = ([0.0; 10], 0);
    while degree < terms.len() {
        terms[degree] = 2.0 * LOG2_E / (2 * degree + 1) as f64;
        degree += 1;
    }
    terms
};

/// `single` if `T` is `f32`, and otherwise `double`.
#[inline(always)]
pub const fn by_precision<T, C: Copy>(single: C, double: C) -> C {
    if size_of::<T>() == 4 { single } else { double }
}

/// `value` in every lane.
#[inline(always)]
pub fn constant<S: Simd, V: SimdFloat<S, Element: Real>>(simd: S, value: f64) -> V {
    V::splat(simd, Real::narrow(value))
}

/// The bits of the mantissa, and the bias of the exponent.
#[inline(always)]
const fn format<T>() -> (u32, f64) {
    by_precision::<T, _>((23, 127.0), (52, 1023.0))
}

/// Four terms at a time, since in Horner's form each step would wait for the last.
#[inline(always)]
fn polynomial<S: Simd, V: SimdFloat<S, Element: Real>>(simd: S, x: V, terms: &[f64]) -> V {
    let (fours, rest) = terms[..terms.len() - 1].as_chunks::<4>();
    let (mut sum, square): (V, V) = (constant(simd, terms[terms.len() - 1]), x * x);
    for &term in rest.iter().rev() {
        sum = sum.mul_add(x, constant::<S, V>(simd, term));
    }
    for &[a, b, c, d] in fours.iter().rev() {
        let low = x.mul_add(constant::<S, V>(simd, b), constant::<S, V>(simd, a));
        let high = x.mul_add(constant::<S, V>(simd, d), constant::<S, V>(simd, c));
        sum = sum.mul_add(square * square, high.mul_add(square, low));
    }
    sum
}

/// `2^x` for `x` up to 0. It is exactly 0 below `least`, and wherever it would be subnormal.
#[inline(always)]
pub fn exp2<S: Simd, V: SimdFloat<S, Element: Real>>(simd: S, x: V, least: f64) -> V {
    let (mantissa, bias) = format::<V::Element>();
    let least: V = constant(simd, least.max(3.0 - bias));
    // Adding this rounds to a whole number, and leaves it, biased, in the lowest bits.
    let rounder: V = constant(simd, 1.5 * (1u64 << mantissa) as f64 + bias);
    let bounded = x.max(least);
    let whole = bounded + rounder;
    let fraction = bounded - (whole - rounder);
    let sum = polynomial(simd, fraction, &POWER_SERIES[..by_precision::<V::Element, _>(7, 13)]);
    x.simd_lt(least).select(constant(simd, 0.0), sum * V::from_bits(whole.to_bits() << mantissa))
}

/// The binary logarithm of positive, normal numbers.
#[inline(always)]
pub fn log2<S: Simd, V: SimdFloat<S, Element: Real>>(simd: S, x: V) -> V {
    let (mantissa, bias) = format::<V::Element>();
    let [one, whole_numbers]: [V; 2] =
        [constant(simd, 1.0), constant(simd, (1u64 << mantissa) as f64)];
    // Splits x into a power of two and a rest between the roots of a half and of two.
    let biased = (x * constant::<S, V>(simd, SQRT_2)).to_bits() >> mantissa;
    let rest = V::from_bits(x.to_bits() - (biased << mantissa) + one.to_bits());
    let exponent = V::from_bits(biased | whole_numbers.to_bits()) - whole_numbers;
    // ln(rest) = 2 atanh(z).
    let z = (rest - one) / (rest + one);
    let sum = polynomial(simd, z * z, &LOG_SERIES[..by_precision::<V::Element, _>(5, 10)]);
    sum.mul_add(z, exponent - constant::<S, V>(simd, bias))
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;

    use super::*;
    use crate::testing::every_simd_level;

    fn agree_with_the_standard_library<T: Real>(tolerance: f64) {
        for run in every_simd_level() {
            for step in 0..2000 {
                let x = T::narrow(f64::from(step) * -0.0537).wide();
                let (power, back) = dispatch!(run.simd(), simd => {
                    let power = exp2(simd, constant::<_, T::Native<_>>(simd, x), f64::MIN);
                    (power[0].wide(), log2(simd, power)[0].wide())
                });
                assert!((power / x.exp2() - 1.0).abs() < tolerance, "2^{x}");
                assert!((back - power.log2()).abs() < tolerance * (1.0 - x), "log2({power})");
            }
        }
    }

    #[test]
    fn powers_and_logarithms_are_accurate() {
        agree_with_the_standard_library::<f32>(4e-7);
        agree_with_the_standard_library::<f64>(1e-15);
    }
}
