//! The steps that conversions are made of, and the loop that does each.

use super::cpu::{Cpu, InstructionSet, Kernel};
use super::{lanes, tiles};
use crate::dtype::DType;
use crate::scalar::cast::Bool;
use crate::scalar::float::{Bf16, E4M3Fn, E4M3Fnuz, E5M2, E5M2Fnuz, F16};
use crate::scalar::{Deterministic, Stochastic};

/// A *native* type is one that C has; a *small* float is narrower than f32.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Step {
    Copy,
    SwapBytes(DType),
    /// From any type to bool.
    IsNonzero(DType),
    /// Between native types, by the default rules.
    Cast(DType, DType),
    /// Holds an integer to the target's range.
    Clamp(DType),
    /// From a small float to f32.
    Decode(DType),
    /// From f32 to a small float, by the default rules.
    Encode(DType),
    /// From f32 to a small float, by any rules that round to nearest.
    EncodeAdjusted(DType),
    /// From f64 or an integer of 32 or 64 bits to an f32 that rounds to nearest as the source would.
    ToOdd(DType),
    /// From f32 or f64 to a narrower float, in any mode and with any overflow rule.
    Round {
        from: DType,
        to: DType,
        stochastic: bool,
    },
    /// From f32 or f64 to a whole number of the same type, in any mode.
    ToIntegral {
        of: DType,
        stochastic: bool,
    },
    /// From a 64-bit integer to an f64 with the target's precision, in any mode.
    ToPrecision {
        from: DType,
        stochastic: bool,
    },
    /// Applies saturation and canonical NaN to codes of the target.
    Tidy(DType),
    /// A whole conversion by the default rules, which only some paths have.
    Shortcut(DType, DType),
}

/// Evaluates the body with `$T` as the type that the selector stands for. Any other selector gives `None`.
macro_rules! with {
    ($T:ident = integer($dtype:expr), $body:expr) => {
        with!($T = $dtype, [DType::I8 => i8, DType::I16 => i16, DType::I32 => i32, DType::I64 => i64,
                            DType::U8 => u8, DType::U16 => u16, DType::U32 => u32, DType::U64 => u64], $body)
    };
    ($T:ident = carrier($dtype:expr), $body:expr) => {
        with!($T = $dtype, [DType::F32 => f32, DType::F64 => f64], $body)
    };
    ($T:ident = number($dtype:expr), $body:expr) => {
        with!($T = integer($dtype), $body).or_else(|| with!($T = carrier($dtype), $body))
    };
    ($T:ident = small($dtype:expr), $body:expr) => {
        with!($T = $dtype, [DType::F16 => F16, DType::BF16 => Bf16, DType::F8E4M3Fn => E4M3Fn, DType::F8E5M2 => E5M2,
                            DType::F8E4M3Fnuz => E4M3Fnuz, DType::F8E5M2Fnuz => E5M2Fnuz], $body)
    };
    ($T:ident = word($dtype:expr), $body:expr) => {
        with!($T = $dtype.bits(), [8 => u8, 16 => u16, 32 => u32, 64 => u64], $body)
    };
    ($T:ident = rounder($stochastic:expr), $body:expr) => {
        with!($T = u8::from($stochastic), [0 => Deterministic, 1 => Stochastic], $body)
    };
    ($T:ident = $selector:expr, [$($case:pat => $type:ty),+], $body:expr) => {
        match $selector {
            $($case => {
                type $T = $type;
                $body
            })+
            _ => None,
        }
    };
}
pub(super) use with;

/// The kernel of a step, on a path that has no better one.
pub(super) fn generic<C: Cpu>(cpu: C, step: Step) -> Option<Kernel> {
    macro_rules! kernel {
        ($loop:ty) => {
            Some(Kernel::new::<C, $loop>(cpu))
        };
    }
    match step {
        Step::Copy => kernel!(lanes::Duplicate),
        Step::SwapBytes(of) => with!(W = word(of), kernel!(lanes::SwapBytes<W>)),
        Step::IsNonzero(of) if of.has_negative_zero() => with!(W = word(of), kernel!(lanes::IsNonzero<W, true>)),
        Step::IsNonzero(of) => with!(W = word(of), kernel!(lanes::IsNonzero<W, false>)),
        Step::Cast(DType::Bool, to) => with!(D = number(to), kernel!(lanes::Native<Bool, D>)),
        Step::Cast(from, to) => with!(S = number(from), with!(D = number(to), kernel!(lanes::Native<S, D>))),
        Step::Clamp(of) => with!(T = integer(of), kernel!(lanes::Clamp<T>)),
        Step::Decode(from) => with!(F = small(from), kernel!(tiles::Decode<F>)),
        Step::Encode(to) => with!(F = small(to), kernel!(tiles::Encode<F>)),
        Step::EncodeAdjusted(to) => with!(F = small(to), kernel!(tiles::EncodeAdjusted<F>)),
        Step::ToOdd(from) => with!(
            S = from,
            [DType::I32 => i32, DType::U32 => u32, DType::I64 => i64, DType::U64 => u64, DType::F64 => f64],
            kernel!(lanes::ToOdd<S>)
        ),
        Step::Round { from: DType::F64, to: DType::F32, stochastic } => {
            with!(R = rounder(stochastic), kernel!(lanes::Round<f64, f32, R>))
        }
        Step::Round { from, to, stochastic } => {
            with!(
                S = carrier(from),
                with!(D = small(to), with!(R = rounder(stochastic), kernel!(lanes::Round<S, D, R>)))
            )
        }
        Step::ToIntegral { of, stochastic } => {
            with!(F = carrier(of), with!(R = rounder(stochastic), kernel!(lanes::ToIntegral<F, R>)))
        }
        Step::ToPrecision { from: DType::I64, stochastic } => {
            with!(R = rounder(stochastic), kernel!(lanes::ToPrecision<R, true>))
        }
        Step::ToPrecision { stochastic, .. } => with!(R = rounder(stochastic), kernel!(lanes::ToPrecision<R, false>)),
        Step::Tidy(of) => with!(W = word(of), kernel!(lanes::Tidy<W>)),
        Step::Shortcut(..) => None,
    }
}

/// A few instructions on top of another path.
#[allow(dead_code, reason = "some targets have only the portable path")]
pub(super) trait Extension: InstructionSet {
    /// A part of this instruction set.
    type Base: Cpu;

    #[inline(always)]
    fn base(self) -> Self::Base {
        // SAFETY: `self` proves the whole, and so the part.
        unsafe { Self::Base::assume() }
    }

    /// The kernel of a step that these instructions do better.
    fn kernel(self, step: Step) -> Option<Kernel>;
}
