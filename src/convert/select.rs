//! Which loop does each stage.

#![forbid(unsafe_code)]

use super::own::own_kernel;
use super::stage::Stage;
use super::{packing, plain, shortcuts, small_floats, tiny_floats};
use crate::cpu::Kernel;
use crate::dtype::DType;
use crate::scalar::cast::Bool;
use crate::scalar::with::with;

impl Stage {
    /// Its kernel on the active path.
    pub(crate) fn kernel(self) -> Option<Kernel> {
        own_kernel(self).or_else(|| common_kernel(self))
    }
}

fn common_kernel(stage: Stage) -> Option<Kernel> {
    macro_rules! kernel {
        ($loop:ty) => {
            Some(Kernel::plain::<$loop>())
        };
    }
    macro_rules! small {
        ($dtype:expr, $loop:ident) => {
            with!(F = half($dtype), kernel!(small_floats::$loop<F>))
                .or_else(|| with!(F = tiny($dtype), Some(Kernel::vector::<tiny_floats::$loop<F>>())))
        };
    }
    macro_rules! from_integer {
        ($dtype:expr, $to:ty) => {
            with!(S = integer($dtype), kernel!(plain::Native<S, $to>)).or_else(|| kernel!(plain::Native<Bool, $to>))
        };
    }
    match stage {
        Stage::Copy => kernel!(plain::Duplicate),
        Stage::SwapBytes(of) => with!(W = word(of), kernel!(plain::SwapBytes<W>)),
        Stage::Unpack(DType::I4) => kernel!(packing::UnpackFours<true>),
        Stage::Unpack(of) if of.bits() == 4 => kernel!(packing::UnpackFours<false>),
        Stage::Unpack(_) => Some(Kernel::vector::<packing::UnpackSixes>()),
        Stage::Pack(of) if of.bits() == 4 => kernel!(packing::PackFours),
        Stage::Pack(_) => Some(Kernel::vector::<packing::PackSixes>()),
        Stage::IsNonzero(of) if of.has_negative_zero() => with!(W = word(of), kernel!(plain::IsNonzero<W, true>)),
        Stage::IsNonzero(of) => with!(W = word(of), kernel!(plain::IsNonzero<W, false>)),
        Stage::Cast(from, to) if from.is_float() => {
            with!(S = carrier(from), with!(D = number(to), kernel!(plain::Native<S, D>)))
        }
        Stage::Cast(from, to) if to.is_float() => with!(D = carrier(to), from_integer!(from, D)),
        // Integers wrap, so the target's sign makes no difference.
        Stage::Cast(from, to) => with!(D = word(to), from_integer!(from, D)),
        Stage::Clamp(of) => with!(T = integer(of), kernel!(plain::Clamp<T>)),
        Stage::ClampFinite(of) => with!(F = carrier(of), kernel!(plain::ClampFinite<F>)),
        Stage::Decode(DType::F8E8M0) => kernel!(plain::DecodeE8M0),
        Stage::Decode(from) => small!(from, Decode),
        Stage::Encode(to) => small!(to, Encode),
        Stage::EncodeAdjusted(to) => small!(to, EncodeAdjusted),
        Stage::ToOdd(from) => with!(
            S = from,
            [DType::I32 => i32, DType::U32 => u32, DType::I64 => i64, DType::U64 => u64, DType::F64 => f64],
            kernel!(plain::ToOdd<S>)
        ),
        Stage::Round { from, to: DType::F8E8M0, rounding } => {
            with!(F = carrier(from), with!(R = unusual_rounder(rounding), kernel!(plain::RoundToE8M0<F, R>)))
        }
        Stage::Round { from: DType::F32, to, rounding } => {
            with!(R = unusual_rounder(rounding), with!(F = small(to), kernel!(small_floats::Round<F, R>)))
        }
        Stage::Round { to: DType::F32, rounding, .. } => {
            with!(R = unusual_rounder(rounding), kernel!(plain::Round<f32, R>))
        }
        Stage::Round { to, rounding, .. } => {
            with!(F = small(to), with!(R = unusual_rounder(rounding), kernel!(plain::Round<F, R>)))
        }
        Stage::ToIntegral { of, rounding } => {
            with!(F = carrier(of), with!(R = rounder(rounding), kernel!(plain::ToIntegral<F, R>)))
        }
        Stage::ToPrecision { from: DType::I64, rounding } => {
            with!(R = unusual_rounder(rounding), kernel!(plain::ToPrecision<R, true>))
        }
        Stage::ToPrecision { rounding, .. } => {
            with!(R = unusual_rounder(rounding), kernel!(plain::ToPrecision<R, false>))
        }
        Stage::ReplaceSpecials(of) => with!(W = word(of), kernel!(plain::ReplaceSpecials<W>)),
        Stage::LongRun(..) => None,
        Stage::Shortcut(from, to) => shortcuts::shortcut(from, to),
    }
}
