//! Kernels on single rows, and the choice of instruction set.

use fearless_simd::{Level, dispatch, prelude::*};

use super::{Real, Rows};

/// Every instruction set that this CPU has, best first, by name.
pub fn levels() -> Vec<(&'static str, Level)> {
    let best = Level::new();
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    let named = [
        ("avx512", best.as_avx512().map(Level::Avx512)),
        ("avx2", best.as_avx2().map(Level::Avx2)),
        ("sse2", Some(Level::baseline())),
    ];
    #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
    let named = [(if cfg!(target_arch = "aarch64") { "neon" } else { "scalar" }, Some(best))];
    named.into_iter().filter_map(|(name, level)| Some((name, level?))).collect()
}

/// Whether a vector of `level` holds eight `f64`.
pub fn is_wide(level: Level) -> bool {
    #[inline(always)]
    fn lanes<S: Simd>(_: S) -> usize {
        S::f64s::LEN
    }
    dispatch!(level, simd => lanes(simd)) >= 8
}

/// The vector that starts at `values[start]`, with zeros past the end of `values`.
///
/// Reading on into the next row and ignoring those lanes is how kernels avoid scalar tails.
#[inline(always)]
pub fn load<S: Simd, V: SimdBase<S>>(simd: S, values: &[V::Element], start: usize) -> V {
    match values.get(start..start + V::LEN) {
        Some(whole) => V::from_slice(simd, whole),
        None => V::from_slice(simd, &padded(values, start)[..V::LEN]),
    }
}

/// [`load`], widened to `f64`.
#[inline(always)]
pub fn load_wide<S: Simd, T: Real>(simd: S, values: &[T], start: usize) -> S::f64s {
    #[inline(always)]
    fn widen<S: Simd, T: Real>(simd: S, values: &[T]) -> S::f64s {
        S::f64s::from_fn(
            simd,
            #[inline(always)]
            |lane| values[lane].wide(),
        )
    }
    match values.get(start..start + S::f64s::LEN) {
        Some(whole) => widen(simd, whole),
        None => widen(simd, &padded(values, start)),
    }
}

#[cold]
pub(super) fn padded<E: SimdElement>(values: &[E], start: usize) -> [E; 16] {
    std::array::from_fn(|lane| values.get(start + lane).copied().unwrap_or_default())
}

/// Writes `vector` from `values[start]` on.
#[inline(always)]
pub fn store<S: Simd, V: SimdBase<S>>(vector: V, values: &mut [V::Element], start: usize) {
    vector.store_slice(&mut values[start..start + V::LEN]);
}

/// Starts to load `values` into the cache, for a loop that jumps about in a large table.
#[inline(always)]
pub fn prefetch<E>(values: &[E]) {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // Kernels read whole vectors. Past a few lines the processor sees the pattern, and goes on by itself.
        let (start, bytes) =
            (values.as_ptr().cast::<i8>(), size_of_val(values).next_multiple_of(64).min(512));
        let mut offset = 0;
        // SAFETY: a prefetch is a hint that reads nothing, and every x86-64 CPU has it.
        unsafe {
            while offset < bytes {
                _mm_prefetch::<_MM_HINT_T0>(start.wrapping_add(offset));
                offset += 64;
            }
            _mm_prefetch::<_MM_HINT_T0>(start.wrapping_add(bytes.saturating_sub(1)));
        }
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = values;
}

/// [`prefetch`] for the one cache line that holds `value`.
#[inline(always)]
pub fn prefetch_one<E>(value: &E) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint that reads nothing, and every x86-64 CPU has it.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(value).cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = value;
}

/// A mask of the first `count` lanes, for `count` up to 16.
#[inline(always)]
pub fn first_lanes<S: Simd, V: SimdBase<S>>(simd: S, count: usize) -> V::Mask {
    V::Mask::from_bitmask(simd, (1 << count) - 1)
}

/// The lanes that are set in a mask's bits, lowest first.
#[inline(always)]
pub fn set_lanes(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        lane
    })
}

/// The squared Euclidean distance from row `i` of `a` to row `j` of `b`, from differences in
/// `f64`. Faster estimates only ever decide what this would decide.
#[inline(always)]
pub fn squared_distance<S: Simd, A: Real, B: Real>(
    simd: S,
    (a, i): (Rows<'_, A>, usize),
    (b, j): (Rows<'_, B>, usize),
) -> f64 {
    let (width, lanes) = (a.width(), S::f64s::LEN);
    if width <= 3 {
        let mut sum = 0.0;
        for (x, y) in a.row(i).iter().zip(b.row(j)) {
            sum += (x.wide() - y.wide()) * (x.wide() - y.wide());
        }
        return sum;
    }
    let (a, b) = (&a.values()[i * width..], &b.values()[j * width..]);
    let zero = S::f64s::splat(simd, 0.0);
    let (mut even, mut odd) = (zero, zero);
    let mut start = 0;
    while start + lanes < width {
        let gap = load_wide(simd, a, start) - load_wide(simd, b, start);
        (even, odd) = (odd, gap.mul_add(gap, even));
        start += lanes;
    }
    let gap = load_wide(simd, a, start) - load_wide(simd, b, start);
    let gap = first_lanes::<S, S::f64s>(simd, width - start).select(gap, zero);
    (gap.mul_add(gap, even) + odd).reduce_sum()
}
