//! Which loop does each stage.

use super::cpu::Cpu;
use super::entry::Kernel;
use super::paths::{Select, active_path};
use super::stage::Stage;
use super::with::with;
use super::{halves, lanes, packing, tiles};
use crate::dtype::DType;
use crate::scalar::cast::Bool;

impl Stage {
    /// Its kernel on the active path.
    pub(crate) fn kernel(self) -> Option<Kernel> {
        active_path().own_kernel(self).or_else(|| active_path().select(self))
    }
}

impl Select for Stage {
    type Kernel = Option<Kernel>;

    fn select<C: Cpu>(self, cpu: C) -> Option<Kernel> {
        cpu.special_kernel(self).or_else(|| kernel(cpu, self))
    }
}

fn kernel<C: Cpu>(cpu: C, stage: Stage) -> Option<Kernel> {
    macro_rules! kernel {
        ($loop:ty) => {
            Some(Kernel::new::<C, $loop>(cpu))
        };
    }
    match stage {
        Stage::Copy => kernel!(lanes::Duplicate),
        Stage::SwapBytes(of) => with!(W = word(of), kernel!(lanes::SwapBytes<W>)),
        Stage::Unpack(DType::I4) => kernel!(packing::UnpackFours<true>),
        Stage::Unpack(of) if of.bits() == 4 => kernel!(packing::UnpackFours<false>),
        Stage::Unpack(_) => kernel!(packing::UnpackSixes),
        Stage::Pack(of) if of.bits() == 4 => kernel!(packing::PackFours),
        Stage::Pack(_) => kernel!(packing::PackSixes),
        Stage::IsNonzero(of) if of.has_negative_zero() => with!(W = word(of), kernel!(lanes::IsNonzero<W, true>)),
        Stage::IsNonzero(of) => with!(W = word(of), kernel!(lanes::IsNonzero<W, false>)),
        Stage::Cast(DType::Bool, to) => with!(D = number(to), kernel!(lanes::Native<Bool, D>)),
        Stage::Cast(from, to) => with!(S = number(from), with!(D = number(to), kernel!(lanes::Native<S, D>))),
        Stage::Clamp(of) => with!(T = integer(of), kernel!(lanes::Clamp<T>)),
        Stage::ClampFinite(of) => with!(F = carrier(of), kernel!(lanes::ClampFinite<F>)),
        Stage::Decode(DType::F8E8M0) => kernel!(lanes::DecodeE8M0),
        Stage::Decode(from) => with!(F = small(from), kernel!(tiles::Decode<F>)),
        Stage::Encode(to) => with!(F = small(to), kernel!(tiles::Encode<F>)),
        Stage::EncodeAdjusted(to) => with!(F = small(to), kernel!(tiles::EncodeAdjusted<F>)),
        Stage::ToOdd(from) => with!(
            S = from,
            [DType::I32 => i32, DType::U32 => u32, DType::I64 => i64, DType::U64 => u64, DType::F64 => f64],
            kernel!(lanes::ToOdd<S>)
        ),
        Stage::Round { from, to: DType::F8E8M0, rounding } => {
            with!(F = carrier(from), with!(R = unusual_rounder(rounding), kernel!(lanes::RoundToE8M0<F, R>)))
        }
        Stage::Round { from: DType::F32, to, rounding } => {
            with!(F = small(to), with!(R = unusual_rounder(rounding), kernel!(tiles::Round<F, R>)))
        }
        Stage::Round { to: DType::F32, rounding, .. } => {
            with!(R = unusual_rounder(rounding), kernel!(lanes::Round<f32, R>))
        }
        Stage::Round { to, rounding, .. } => {
            with!(F = small(to), with!(R = unusual_rounder(rounding), kernel!(lanes::Round<F, R>)))
        }
        Stage::ToIntegral { of, rounding } => {
            with!(F = carrier(of), with!(R = rounder(rounding), kernel!(lanes::ToIntegral<F, R>)))
        }
        Stage::ToPrecision { from: DType::I64, rounding } => {
            with!(R = unusual_rounder(rounding), kernel!(lanes::ToPrecision<R, true>))
        }
        Stage::ToPrecision { rounding, .. } => {
            with!(R = unusual_rounder(rounding), kernel!(lanes::ToPrecision<R, false>))
        }
        Stage::ReplaceSpecials(of) => with!(W = word(of), kernel!(lanes::ReplaceSpecials<W>)),
        Stage::LongRun(..) => None,
        Stage::Shortcut(from, to) => halves::shortcut(cpu, from, to),
    }
}
