//! The two element types.

use std::fmt::Debug;

use fearless_simd::SimdFloatElement;

/// `f32` or `f64`. `T::Native<S>` is its widest vector under the instruction set `S`.
pub trait Real: SimdFloatElement + num_traits::Float + bytemuck::Pod + Debug + Send + Sync {
    /// The largest magnitude that a cell may have: sums of squares must stay finite in `f64`.
    const LARGEST: Self;

    /// The same value as an `f64`.
    fn wide(self) -> f64;

    /// The nearest value of this type.
    fn narrow(value: f64) -> Self;

    /// Whether the value is finite and within [`Self::LARGEST`].
    #[inline(always)]
    fn is_usable(self) -> bool {
        self.abs() <= Self::LARGEST
    }
}

impl Real for f32 {
    const LARGEST: Self = f32::MAX;

    #[inline(always)]
    fn wide(self) -> f64 {
        self.into()
    }

    #[inline(always)]
    fn narrow(value: f64) -> Self {
        value as f32
    }
}

impl Real for f64 {
    const LARGEST: Self = 1e140;

    #[inline(always)]
    fn wide(self) -> f64 {
        self
    }

    #[inline(always)]
    fn narrow(value: f64) -> Self {
        value
    }
}
