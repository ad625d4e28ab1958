//! Which loop does each step.

use super::cpu::{Cpu, Kernel};
use super::step::Step;
use super::{lanes, tiles};
use crate::dtype::DType;
use crate::scalar::cast::Bool;
use crate::scalar::float::{Bf16, E4M3Fn, E4M3Fnuz, E5M2, E5M2Fnuz, F16};
use crate::scalar::{BySign, Rounding, Stochastic, TiesToEven};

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
    ($T:ident = rounder($mode:expr), $body:expr) => {
        with!($T = $mode, [Rounding::NearestEven => TiesToEven], $body).or_else(|| with!($T = unusual_rounder($mode), $body))
    };
    ($T:ident = unusual_rounder($mode:expr), $body:expr) => {
        with!($T = $mode, [Rounding::NearestAway | Rounding::TowardZero | Rounding::Up | Rounding::Down => BySign,
                           Rounding::Stochastic => Stochastic], $body)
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

pub(super) fn kernel<C: Cpu>(cpu: C, step: Step) -> Option<Kernel> {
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
        Step::Round { from: DType::F32, to, rounding } => {
            with!(F = small(to), with!(R = unusual_rounder(rounding), kernel!(tiles::Round<F, R>)))
        }
        Step::Round { to: DType::F32, rounding, .. } => {
            with!(R = unusual_rounder(rounding), kernel!(lanes::Round<f32, R>))
        }
        Step::Round { to, rounding, .. } => {
            with!(F = small(to), with!(R = unusual_rounder(rounding), kernel!(lanes::Round<F, R>)))
        }
        Step::ToIntegral { of, rounding } => {
            with!(F = carrier(of), with!(R = rounder(rounding), kernel!(lanes::ToIntegral<F, R>)))
        }
        Step::ToPrecision { from: DType::I64, rounding } => {
            with!(R = unusual_rounder(rounding), kernel!(lanes::ToPrecision<R, true>))
        }
        Step::ToPrecision { rounding, .. } => {
            with!(R = unusual_rounder(rounding), kernel!(lanes::ToPrecision<R, false>))
        }
        Step::Tidy(of) => with!(W = word(of), kernel!(lanes::Tidy<W>)),
        Step::Shortcut(..) => None,
    }
}
