//! The stages that conversions are made of.

#![forbid(unsafe_code)]

use crate::dtype::DType;
use crate::scalar::Rounding;

/// A *native* type is one that C has. A *small* float is narrower than f32 and has a sign: a *half* float has 16 bits,
/// and a *tiny* one 8 or fewer.
/// Between `Unpack` and `Pack`, a packed element has a byte to itself.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stage {
    Copy,
    SwapBytes(DType),
    /// From a packed type to bytes, for all that the source's bytes hold. int4 becomes int8.
    Unpack(DType),
    /// From the low bits of bytes to a packed type, with the spare bits of the last byte zero.
    Pack(DType),
    /// From any type to bool.
    IsNonzero(DType),
    /// Between native types, by the default rules.
    Cast(DType, DType),
    /// Holds an integer to the target's range.
    Clamp(DType),
    /// Holds the finite values among f32 or f64 to the target's range.
    ClampFinite(DType),
    /// From a small float or e8m0 to f32.
    Decode(DType),
    /// From f32 to a small float, by the default rules.
    Encode(DType),
    /// From f32 to a small float, by any rules that round to nearest.
    EncodeAdjusted(DType),
    /// From f64 or an integer of 32 or 64 bits to an f32 that rounds to nearest as the source would.
    ToOdd(DType),
    /// From f32 or f64 to a narrower float, in any mode but nearest-even, with or without saturation.
    Round {
        from: DType,
        to: DType,
        rounding: Rounding,
    },
    /// From f32 or f64 to a whole number of the same type, in any mode.
    ToIntegral {
        of: DType,
        rounding: Rounding,
    },
    /// From a 64-bit integer to an f64 with the target's precision, in any mode but nearest-even.
    ToPrecision {
        from: DType,
        rounding: Rounding,
    },
    /// Applies saturation and canonical NaN to codes of the target.
    ReplaceSpecials(DType),
    /// A whole conversion by the default rules, which only some paths have.
    Shortcut(DType, DType),
    /// As `Shortcut`, where a path has a better kernel for runs beyond a core's own caches.
    LongRun(DType, DType),
}
