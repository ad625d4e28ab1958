//! The limits and constants that scaled conversion and ggml's blocks share.

#![forbid(unsafe_code)]

use super::float::{F32_NAN, largest_of};
use crate::dtype::{DType, by_dtype};

/// The lowest and the largest value of a code type or a scale type.
#[inline(always)]
pub(crate) fn limits(dtype: DType) -> (f32, f32) {
    static LIMITS: [(f32, f32); DType::COUNT] = by_dtype!(|dtype| match dtype.float_format() {
        Some(format) if format.bits() <= 32 => {
            let max = largest_of(format);
            (-max, max)
        }
        _ => (dtype.integer_range().0 as f32, dtype.integer_range().1 as f32),
    });
    LIMITS[dtype.row_number()]
}

/// Replaces any NaN by the canonical one, because CPUs differ in the NaN that their arithmetic gives.
#[inline(always)]
pub(crate) fn with_canonical_nan(value: f32) -> f32 {
    f32::from_bits(if value.is_nan() { F32_NAN } else { value.to_bits() })
}

/// Adding this rounds to a whole number, nearest-even, which then stands in the sum's low bits as two's complement.
/// Beyond 2<sup>22</sup> the sum is only sure to be out of any code's range.
pub(crate) const WHOLE: f32 = 12_582_912.0;
