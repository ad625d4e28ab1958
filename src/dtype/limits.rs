//! The extreme values of each dtype.

use super::{DType, Element, Kind, by_dtype};
use crate::error::{Result, error};

/// An extreme value of a numeric type. For an integer type, the last three are 1.
///
/// ```
/// use dtypebuf::{DType, F8E4M3Fn, Limit};
///
/// assert_eq!(Limit::Max.of::<F8E4M3Fn>().to_f32(), 448.0);
/// assert_eq!(DType::I4.limit(Limit::Lowest)?, 0b1000);
/// # Ok::<(), dtypebuf::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Limit {
    /// The lowest finite value.
    Lowest,
    /// The largest finite value.
    Max,
    /// The smallest positive value that has full precision.
    MinNormal,
    /// The smallest positive value.
    MinPositive,
    /// The gap between 1 and the next value.
    Epsilon,
}

impl Limit {
    /// This limit of `T`.
    pub fn of<T: Element>(self) -> T {
        let mut value = T::zeroed();
        T::DTYPE.store_code(T::DTYPE.limit(self).expect("an element is a number"), bytemuck::bytes_of_mut(&mut value));
        value
    }
}

impl DType {
    /// The limit's bit pattern, in the low [`DType::bits`] bits. [`DType::Utf8`] has no limits.
    pub fn limit(self, which: Limit) -> Result<u64> {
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
    #[inline(always)]
    pub(crate) const fn integer_range(self) -> (i64, u64) {
        const RANGES: &[(i64, u64); DType::COUNT] = &by_dtype!(|dtype| match dtype.kind() {
            Kind::Signed => (i64::MIN >> (64 - dtype.bits()), u64::MAX >> (65 - dtype.bits())),
            Kind::Unsigned => (0, u64::MAX >> (64 - dtype.bits())),
            _ => (0, 1),
        });
        RANGES[self.row_number()]
    }
}
