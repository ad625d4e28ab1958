//! From e4m3fn to f32 by byte tables, 64 elements at a time. It makes the two bytes of each one's bf16 as
//! [`Widen`] does, with half the instructions of the way through f16.

use crate::convert::shortcuts::Widen;
use crate::convert::tiny_floats::Decode;
use crate::cpu::avx512::Avx512;
use crate::cpu::unaligned::{Unaligned, slots};
use crate::cpu::{Kernel, Loop, Room, each_at};
use crate::scalar::Rules;
use crate::scalar::float::{Bf16, E4M3Fn};
use bytemuck::must_cast as cast;
use std::arch::x86_64::*;

pub(super) struct DecodeByTables;

// SAFETY: it fills the slots that it counts, and the rest follow them.
unsafe impl Loop<Avx512> for DecodeByTables {
    #[inline(always)]
    fn run(_: Avx512, src: &[u8], dst: &mut Room, rules: &Rules, index: u64) -> usize {
        let (vectors, rest) = src.as_chunks::<64>();
        let whole = &mut slots::<[__m512i; 4]>(dst)[..vectors.len()];
        // SAFETY: the first argument proves the instruction set.
        unsafe {
            let tables = Tables::new();
            for (&codes, slot) in vectors.iter().zip(&mut *whole) {
                slot.write(Unaligned(tables.decode(cast(codes))));
            }
        }
        let written = size_of_val(whole);
        if rest.is_empty() {
            written
        } else {
            written + Kernel::vector::<Decode<E4M3Fn>>().run(rest, &mut dst[written..], rules, index)
        }
    }
}

struct Tables {
    /// The final unpacking works within 128-bit lanes, so these two permutations first move each code to where it is
    /// needed.
    to_quarters: __m512i,
    within_quarters: __m512i,
    /// The high byte of a normal code, by its upper nibble.
    high_bytes: __m512i,
    corrections: [__m512i; 2],
}

impl Tables {
    #[inline]
    #[target_feature(enable = "avx512bw")]
    fn new() -> Self {
        type Bytes = Widen<E4M3Fn, Bf16>;
        let table = |entries: [u8; 16]| _mm512_broadcast_i32x4(cast(entries));
        Self {
            to_quarters: _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15),
            within_quarters: table([0, 4, 1, 5, 2, 6, 3, 7, 8, 12, 9, 13, 10, 14, 11, 15]),
            high_bytes: table(each_at([(); 16], |(), at| Bytes::shifted((at as u8 & 7) << 4)[1] | (at as u8 & 8) << 4)),
            corrections: [table(Bytes::CORRECTIONS[0]), table(Bytes::CORRECTIONS[1])],
        }
    }

    #[inline]
    #[target_feature(enable = "avx512bw")]
    fn decode(&self, codes: __m512i) -> [__m512i; 4] {
        let splat = |byte: u8| _mm512_set1_epi8(byte.cast_signed());
        let codes = _mm512_shuffle_epi8(_mm512_permutexvar_epi32(self.to_quarters, codes), self.within_quarters);
        let high = _mm512_shuffle_epi8(self.high_bytes, _mm512_and_si512(_mm512_srli_epi16::<4>(codes), splat(0x0f)));
        let low = _mm512_and_si512(_mm512_slli_epi16::<4>(codes), splat(0xf0));
        let entries = _mm512_min_epu8(_mm512_and_si512(_mm512_add_epi8(codes, splat(1)), splat(0x7f)), splat(15));
        let low = _mm512_xor_si512(low, _mm512_shuffle_epi8(self.corrections[0], entries));
        let high = _mm512_xor_si512(high, _mm512_shuffle_epi8(self.corrections[1], entries));
        let (first, second) = (_mm512_unpacklo_epi8(low, high), _mm512_unpackhi_epi8(low, high));
        let odd = |pairs| _mm512_and_si512(pairs, _mm512_set1_epi32(!0xffff));
        [_mm512_slli_epi32::<16>(first), odd(first), _mm512_slli_epi32::<16>(second), odd(second)]
    }
}
