//! The extreme values of each dtype.

use super::{DType, Kind};
use crate::error::{Result, error};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Limit {
    Lowest,
    Max,
    MinNormal,
    MinPositive,
    /// The gap between 1 and the next value.
    Epsilon,
}

impl DType {
    /// The limit's bit pattern, in the low [`DType::bits`] bits.
    pub(crate) fn limit(self, which: Limit) -> Result<u64> {
        Ok(match (self.kind(), which) {
            (Kind::Text, _) => return Err(error!(Unsupported, "type is {self}, which has no limits")),
            (Kind::Float(format), Limit::Lowest | Limit::MinNormal | Limit::MinPositive) if !format.has_sign() => 0,
            (Kind::Float(format), Limit::Lowest) => format.sign_mask() | format.max_finite(),
            (Kind::Float(format), Limit::Max) => format.max_finite(),
            (Kind::Float(format), Limit::MinNormal) => 1 << format.mantissa_bits,
            (Kind::Float(format), Limit::Epsilon) => format.power_of_two(-(format.mantissa_bits as i32)),
            (Kind::Signed | Kind::Unsigned | Kind::Bool, Limit::Lowest) => {
                self.integer_range().0 as u64 & self.code_mask()
            }
            (Kind::Signed | Kind::Unsigned | Kind::Bool, Limit::Max) => self.integer_range().1,
            _ => 1,
        })
    }

    /// The lowest and the largest value of an integer type or of bool.
    #[inline]
    pub(crate) fn integer_range(self) -> (i64, u64) {
        match self.kind() {
            Kind::Signed => (i64::MIN >> (64 - self.bits()), u64::MAX >> (65 - self.bits())),
            Kind::Unsigned => (0, u64::MAX >> (64 - self.bits())),
            _ => (0, 1),
        }
    }
}
