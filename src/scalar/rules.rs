//! The choices of one conversion, as its arithmetic needs them.

#![forbid(unsafe_code)]

use super::rounding::Rounding;
use crate::dtype::{DType, FloatFormat};

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Rules {
    pub target: DType,
    /// Never [`Rounding::Default`].
    pub rounding: Rounding,
    /// Whether all that is out of range becomes the nearest finite value.
    pub saturate: bool,
    /// Whether finite values saturate while infinities stay. It is set only if both types have infinities, and
    /// `saturate` is then off.
    pub saturate_finite: bool,
    pub canonical_nan: bool,
    pub seed: u64,
}

impl Rules {
    #[inline(always)]
    pub const fn default_for(target: DType) -> Self {
        let rounding = Self::rounding_for(target, Rounding::Default);
        Self { target, rounding, saturate: false, saturate_finite: false, canonical_nan: false, seed: 0 }
    }

    /// What the mode that was asked for means for this target.
    #[inline(always)]
    pub const fn rounding_for(target: DType, asked: Rounding) -> Rounding {
        match (asked, target) {
            // An e8m0 significand is always 1, so neither neighbour is even.
            (Rounding::Default | Rounding::NearestEven, DType::F8E8M0) => Rounding::NearestAway,
            (Rounding::Default, _) if target.is_float() => Rounding::NearestEven,
            (Rounding::Default, _) => Rounding::TowardZero,
            _ => asked,
        }
    }

    #[inline]
    pub fn are_default(&self) -> bool {
        Self { seed: 0, ..*self } == Self::default_for(self.target)
    }

    #[inline(always)]
    pub fn target_format(&self) -> FloatFormat {
        self.target.float_format().unwrap_or(FloatFormat::F64)
    }
}
