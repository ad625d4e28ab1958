//! What a caller can choose about a conversion.

#![forbid(unsafe_code)]

use crate::dtype::DType;
use crate::scalar::{Rounding, Rules};

/// What becomes of a value beyond the target's range.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Overflow {
    /// Floats overflow as IEEE 754 says, an integer wraps into an integer, and a float saturates into one.
    #[default]
    Default,
    /// The nearest finite value, for an infinity too.
    Saturate,
    /// As [`Overflow::Saturate`], but an infinity stays one where the target has infinities.
    SaturateFinite,
}

/// Which NaN a float target gets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Nan {
    /// One with the source's sign and leading payload bits.
    #[default]
    Preserve,
    /// The positive quiet NaN with no payload.
    Canonical,
}

/// The order of the bytes in an element.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ByteOrder {
    /// This machine's.
    #[default]
    Native,
    /// Least significant first.
    Little,
    /// Most significant first.
    Big,
}

impl ByteOrder {
    pub(crate) fn is_foreign(self) -> bool {
        self == if cfg!(target_endian = "little") { Self::Big } else { Self::Little }
    }

    /// Takes a code of `dtype` from this order to the machine's, or back.
    #[inline(always)]
    pub(crate) fn reorder(self, code: u64, dtype: DType) -> u64 {
        if self.is_foreign() && dtype.bits() > 8 { code.swap_bytes() >> (64 - dtype.bits()) } else { code }
    }
}

/// The choices for a conversion. Start from the default, and assign to the fields or chain the `with_` methods.
///
/// ```
/// use dtypebuf::{ConvertOptions, Overflow, convert};
///
/// let mut halves = [half::f16::ZERO; 2];
/// let options = ConvertOptions::default().with_overflow(Overflow::SaturateFinite).with_threads(4);
/// convert(&[f32::MIN, f32::NEG_INFINITY], &mut halves, &options)?;
/// assert_eq!(halves, [half::f16::MIN, half::f16::NEG_INFINITY]);
/// # Ok::<(), dtypebuf::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ConvertOptions {
    /// How to round.
    pub rounding: Rounding,
    /// What to do beyond the target's range.
    pub overflow: Overflow,
    /// Which NaN to write.
    pub nan: Nan,
    /// The byte order of the source.
    pub src_byte_order: ByteOrder,
    /// The byte order of the destination.
    pub dst_byte_order: ByteOrder,
    /// The most threads to use, the caller's included; 0 means 1.
    pub threads: u32,
    /// For stochastic rounding: the draw of element `i` depends on `seed` and `first_index + i` alone.
    pub seed: u64,
    /// For stochastic rounding: the index of the first element within the whole job.
    pub first_index: u64,
}

macro_rules! builders {
    ($($method:ident: $field:ident: $type:ty),+) => {$(
        #[doc = concat!("The same options with another [`", stringify!($field), "`](Self::", stringify!($field), ").")]
        #[must_use]
        pub const fn $method(self, $field: $type) -> Self {
            Self { $field, ..self }
        }
    )+};
}

impl ConvertOptions {
    builders!(
        with_rounding: rounding: Rounding,
        with_overflow: overflow: Overflow,
        with_nan: nan: Nan,
        with_src_byte_order: src_byte_order: ByteOrder,
        with_dst_byte_order: dst_byte_order: ByteOrder,
        with_threads: threads: u32,
        with_seed: seed: u64,
        with_first_index: first_index: u64
    );

    const ROUNDINGS: usize = Rounding::Stochastic as usize + 1;
    const OVERFLOWS: usize = Overflow::SaturateFinite as usize + 1;
    pub(super) const VARIANTS: usize = Self::ROUNDINGS * Self::OVERFLOWS * (Nan::Canonical as usize + 1);

    /// A number for the choices that decide a route.
    #[inline(always)]
    pub(super) fn variant(&self) -> usize {
        self.rounding as usize + Self::ROUNDINGS * (self.overflow as usize + Self::OVERFLOWS * self.nan as usize)
    }

    /// Whether they differ from the defaults only in what cannot change a result.
    #[inline(always)]
    pub(crate) fn give_default_results(&self) -> bool {
        self.variant() == 0 && !self.swaps_bytes()
    }

    #[inline(always)]
    pub(super) fn swaps_bytes(&self) -> bool {
        self.src_byte_order.is_foreign() || self.dst_byte_order.is_foreign()
    }

    #[inline(always)]
    pub(crate) fn rules(&self, src: DType, target: DType) -> Rules {
        let has_infinity = |dtype: DType| dtype.float_format().is_some_and(|format| format.has_infinity());
        let saturate_finite = self.overflow == Overflow::SaturateFinite && has_infinity(src) && has_infinity(target);
        Rules {
            target,
            rounding: Rules::rounding_for(target, self.rounding),
            saturate: self.overflow != Overflow::Default && !saturate_finite,
            saturate_finite,
            canonical_nan: self.nan == Nan::Canonical,
            seed: self.seed,
        }
    }
}
