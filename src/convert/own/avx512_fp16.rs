//! AVX-512's f16 instructions, which convert at once what otherwise goes through f32.

use crate::convert::lane_map::LaneMap;
use crate::cpu::Lanes;
use crate::cpu::avx512::Avx512Fp16;
use crate::scalar::Rules;
use bytemuck::must_cast as cast;
use std::arch::x86_64::*;

pub(super) struct F64ToF16;

impl LaneMap<Avx512Fp16> for F64ToF16 {
    type Src = f64;
    type Dst = u16;

    #[inline(always)]
    fn convert(_: Avx512Fp16, lanes: Lanes<f64>, _: &Rules) -> Lanes<u16> {
        let [a, b, c, d] = cast(lanes);
        let (narrow, bits) = (_mm512_cvtpd_ph, _mm_castph_si128);
        // SAFETY: the first argument proves the instruction set.
        cast(unsafe { [bits(narrow(a)), bits(narrow(b)), bits(narrow(c)), bits(narrow(d))] })
    }
}

pub(super) struct ShortToF16<const SIGNED: bool>;

impl<const SIGNED: bool> LaneMap<Avx512Fp16> for ShortToF16<SIGNED> {
    type Src = u16;
    type Dst = u16;

    #[inline(always)]
    fn convert(_: Avx512Fp16, lanes: Lanes<u16>, _: &Rules) -> Lanes<u16> {
        let shorts = cast(lanes);
        // SAFETY: as above.
        cast(unsafe {
            _mm512_castph_si512(if SIGNED { _mm512_cvtepi16_ph(shorts) } else { _mm512_cvtepu16_ph(shorts) })
        })
    }
}
