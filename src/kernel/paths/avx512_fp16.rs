//! AVX-512 with its f16 instructions, which convert in one instruction what otherwise goes through f32: Sapphire Rapids and
//! later.

use super::avx512::Avx512;
use super::avx512_bf16::Avx512Bf16;
use crate::dtype::DType;
use crate::kernel::cpu::{Extension, Tile};
use crate::kernel::entry::{InstructionSet, Kernel, Loop, Room, define_cpu};
use crate::kernel::stage::Stage;
use crate::kernel::tiles::map_tiles;
use crate::scalar::Rules;
use bytemuck::must_cast as cast;
use std::arch::x86_64::*;

define_cpu!(
    Avx512Fp16,
    is_x86_feature_detected: "avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl", "avx512bf16", "avx512fp16"
);

// SAFETY: its features include those of the base.
unsafe impl Extension for Avx512Fp16 {
    type Base = Avx512;

    fn own_kernel(self, stage: Stage) -> Option<Kernel> {
        match stage {
            Stage::Shortcut(DType::F64, DType::F16) => Some(Kernel::new::<Self, F64ToF16>(self)),
            Stage::Shortcut(DType::I16, DType::F16) => Some(Kernel::new::<Self, ShortToF16<true>>(self)),
            Stage::Shortcut(DType::U16, DType::F16) => Some(Kernel::new::<Self, ShortToF16<false>>(self)),
            // SAFETY: this instruction set includes that one.
            Stage::Encode(DType::BF16) => unsafe { Avx512Bf16::assume() }.own_kernel(stage),
            _ => None,
        }
    }
}

struct F64ToF16;

// SAFETY: `map_tiles` counts what it writes.
unsafe impl Loop<Avx512Fp16> for F64ToF16 {
    #[inline(always)]
    fn run(cpu: Avx512Fp16, src: &[u8], dst: &mut Room, _: &Rules, _: u64) -> usize {
        map_tiles(
            cpu.base(),
            src,
            dst,
            #[inline(always)]
            |tile: Tile<f64>| -> Tile<u16> {
                let [a, b, c, d] = cast(tile);
                let (narrow, bits) = (_mm512_cvtpd_ph, _mm_castph_si128);
                // SAFETY: `cpu` proves the instruction set.
                cast(unsafe { [bits(narrow(a)), bits(narrow(b)), bits(narrow(c)), bits(narrow(d))] })
            },
        )
    }
}

struct ShortToF16<const SIGNED: bool>;

// SAFETY: `map_tiles` counts what it writes.
unsafe impl<const SIGNED: bool> Loop<Avx512Fp16> for ShortToF16<SIGNED> {
    #[inline(always)]
    fn run(cpu: Avx512Fp16, src: &[u8], dst: &mut Room, _: &Rules, _: u64) -> usize {
        map_tiles(
            cpu.base(),
            src,
            dst,
            #[inline(always)]
            |tile: Tile<u16>| -> Tile<u16> {
                let shorts = cast(tile);
                // SAFETY: `cpu` proves the instruction set.
                cast(unsafe {
                    _mm512_castph_si512(if SIGNED { _mm512_cvtepi16_ph(shorts) } else { _mm512_cvtepu16_ph(shorts) })
                })
            },
        )
    }
}
