//! The stages that some CPUs do better with a loop of their own.

#[cfg(target_arch = "x86_64")]
mod avx2_casts;
#[cfg(target_arch = "x86_64")]
mod avx512_bf16;
#[cfg(target_arch = "x86_64")]
mod avx512_e4m3;
#[cfg(target_arch = "x86_64")]
mod avx512_fp16;
#[cfg(all(target_arch = "aarch64", target_endian = "little"))]
mod neon_bf16;

use super::stage::Stage;
use crate::cpu::Kernel;

/// It is inlined, so that a program with one constant stage links the loops of that stage alone.
#[inline(always)]
#[allow(unused_imports, unused_macros, clippy::match_single_binding, reason = "some targets have no such loops")]
pub(super) fn own_kernel(stage: Stage) -> Option<Kernel> {
    use super::lane_map::ByLanes;
    use super::small_floats::{Decode, Encode};
    use crate::cpu::InstructionSet;
    #[cfg(all(target_arch = "aarch64", target_endian = "little"))]
    use crate::cpu::neon::NeonBf16;
    #[cfg(target_arch = "x86_64")]
    use crate::cpu::{avx2::Avx2, avx512::*, machine::is_skylake_server};
    use crate::dtype::DType::{BF16, F8E4M3Fn, F16, F32, F64, I16, U16};
    use crate::scalar::float;

    macro_rules! on {
        ($set:ty, $loop:ty) => {
            <$set>::active().map(Kernel::new::<$set, $loop>)
        };
    }
    match stage {
        #[cfg(target_arch = "x86_64")]
        Stage::Cast(from, to) if Avx512::active().is_none() => avx2_casts::kernel(Avx2::active()?, from, to),
        #[cfg(target_arch = "x86_64")]
        Stage::Decode(F8E4M3Fn) => on!(Avx512, avx512_e4m3::DecodeByTables),
        #[cfg(target_arch = "x86_64")]
        Stage::Encode(BF16) => on!(Avx512Bf16, avx512_bf16::EncodeBf16),
        #[cfg(target_arch = "x86_64")]
        Stage::Shortcut(F64, F16) => on!(Avx512Fp16, ByLanes<avx512_fp16::F64ToF16>),
        #[cfg(target_arch = "x86_64")]
        Stage::Shortcut(I16, F16) => on!(Avx512Fp16, ByLanes<avx512_fp16::ShortToF16<true>>),
        #[cfg(target_arch = "x86_64")]
        Stage::Shortcut(U16, F16) => on!(Avx512Fp16, ByLanes<avx512_fp16::ShortToF16<false>>),
        // Beyond a core's own caches, these loops are limited by memory. AVX-512 lowers a Skylake server's clock, which
        // makes them a tenth slower than with AVX2.
        #[cfg(target_arch = "x86_64")]
        Stage::LongRun(from, to) if is_skylake_server() => match (from, to) {
            (F32, F16) => on!(Avx2, Encode<float::F16>),
            (F32, BF16) => on!(Avx2, Encode<float::Bf16>),
            (F16, F32) => on!(Avx2, Decode<float::F16>),
            (BF16, F32) => on!(Avx2, Decode<float::Bf16>),
            _ => None,
        },
        #[cfg(all(target_arch = "aarch64", target_endian = "little"))]
        Stage::Encode(BF16) => on!(NeonBf16, ByLanes<neon_bf16::EncodeBf16>),
        _ => None,
    }
}
