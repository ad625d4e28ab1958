//! The scales that a type can store.

use crate::cpu::Vectors;
use crate::dtype::FloatFormat;
use crate::scalar::float::largest_of;
use fearless_simd::f32x16;
use fearless_simd::prelude::*;

#[derive(Clone, Copy)]
pub(crate) struct ScaleGrid {
    /// A mask of the low mantissa bits of an f32 that the scale type lacks.
    dropped: u32,
    pub smallest_normal: f32,
    pub smallest: f32,
    pub largest: f32,
}

impl ScaleGrid {
    pub const F16: Self = Self::new(FloatFormat::F16);

    pub const fn new(format: FloatFormat) -> Self {
        // e8m0 has no sign and no zero, and so starts an exponent lower.
        let first = format.has_sign() as i32 - format.bias as i32;
        let smallest_normal = f32::from_bits(FloatFormat::F32.power_of_two(first) as u32);
        Self {
            dropped: (1 << (23 - format.mantissa_bits)) - 1,
            smallest_normal,
            smallest: smallest_normal / (1 << format.mantissa_bits) as f32,
            largest: largest_of(format),
        }
    }

    #[inline(always)]
    pub fn is_f32(&self) -> bool {
        self.dropped == 0
    }

    #[inline(always)]
    pub fn has_only_powers(&self) -> bool {
        self.smallest == self.smallest_normal
    }

    /// The positive scales that are nearest to `magnitudes`.
    #[inline(always)]
    pub fn nearest<C: Vectors>(&self, magnitudes: f32x16<C>) -> f32x16<C> {
        let clamped = magnitudes.max(self.smallest).min(self.largest);
        let normal = f32x16::from_bits((clamped.to_bits() + self.dropped / 2) & !self.dropped);
        // This number's last place is the smallest scale, so adding it rounds there.
        let anchor = self.smallest * (1 << 23) as f32;
        clamped.simd_lt(self.smallest_normal.max(f32::MIN_POSITIVE)).select(clamped + anchor - anchor, normal)
    }
}
