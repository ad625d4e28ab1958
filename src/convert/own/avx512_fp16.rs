//! AVX-512's f16 instructions, which convert at once what otherwise goes through f32.

use crate::convert::small_floats::map_lanes;
use crate::cpu::avx512::Avx512Fp16;
use crate::cpu::{Lanes, Loop, Room};
use crate::scalar::Rules;
use bytemuck::must_cast as cast;
use std::arch::x86_64::*;

pub(super) struct F64ToF16;

// SAFETY: `map_lanes` counts what it writes.
unsafe impl Loop<Avx512Fp16> for F64ToF16 {
    #[inline(always)]
    fn run(cpu: Avx512Fp16, src: &[u8], dst: &mut Room, _: &Rules, _: u64) -> usize {
        map_lanes(
            cpu.base(),
            src,
            dst,
            #[inline(always)]
            |tile: Lanes<f64>| -> Lanes<u16> {
                let [a, b, c, d] = cast(tile);
                let (narrow, bits) = (_mm512_cvtpd_ph, _mm_castph_si128);
                // SAFETY: `cpu` proves the instruction set.
                cast(unsafe { [bits(narrow(a)), bits(narrow(b)), bits(narrow(c)), bits(narrow(d))] })
            },
        )
    }
}

pub(super) struct ShortToF16<const SIGNED: bool>;

// SAFETY: `map_lanes` counts what it writes.
unsafe impl<const SIGNED: bool> Loop<Avx512Fp16> for ShortToF16<SIGNED> {
    #[inline(always)]
    fn run(cpu: Avx512Fp16, src: &[u8], dst: &mut Room, _: &Rules, _: u64) -> usize {
        map_lanes(
            cpu.base(),
            src,
            dst,
            #[inline(always)]
            |tile: Lanes<u16>| -> Lanes<u16> {
                let shorts = cast(tile);
                // SAFETY: `cpu` proves the instruction set.
                cast(unsafe {
                    _mm512_castph_si512(if SIGNED { _mm512_cvtepi16_ph(shorts) } else { _mm512_cvtepu16_ph(shorts) })
                })
            },
        )
    }
}
