//! The 4-bit types whose levels are not evenly spaced.

#![forbid(unsafe_code)]

use super::fields::{join_nibbles, look_up, scaled, split_nibbles, widen};
use super::{IQ4_NL, IQ4_XS, MXFP4, NVFP4};
use crate::cpu::{Vectors, each_at, inlined};
use crate::dtype::FloatFormat;
use crate::ggml::decode::{Decode, Values};
use crate::ggml::searched::{FoundBlock, Method, Searchable};
use crate::scalar::encode::encode_nearest;
use crate::scalar::float::E4M3Fn;
use crate::search::{Codes, IQ4_LEVELS, LeastError, Levels, Multiples, ScaleGrid, Shape, candidates};
use bytemuck::must_cast as cast;
use fearless_simd::prelude::*;
use fearless_simd::{f32x8, u8x32, u32x8, u64x4};

/// Twice e2m1's values, which are integers. The scales are halved to match.
const DOUBLED_FP4: [i8; 16] = [0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12];

/// Half of each e4m3 value, as ggml reads them: it ignores the sign, and takes the positive NaN as 0.
static HALVED_E4M3: [f32; 256] = {
    let (mut halves, mut code) = ([0.0; 256], 0);
    while code < 256 {
        let (exponent, mantissa) = (code >> 3 & 15, code & 7);
        let units = if exponent == 0 { mantissa } else { (8 + mantissa) << (exponent - 1) };
        halves[code] = if code == 0x7f { 0.0 } else { units as f32 / 1024.0 };
        code += 1;
    }
    halves
};

impl Decode for IQ4_NL {
    #[inline(always)]
    fn slabs<C: Vectors>(&self, cpu: C) -> impl Fn(usize) -> Values<C> {
        inlined!(|_| scaled(look_up(IQ4_LEVELS, split_nibbles(cpu, self.nibbles)), [widen(cpu, self.d); 2]))
    }
}

impl Searchable for IQ4_NL {
    const SUB_BLOCK: usize = 32;
    const METHOD: Method = iq4(1, Multiples::ONE);

    #[inline(always)]
    fn new<C: Vectors>(cpu: C, found: FoundBlock) -> Self {
        Self { d: found.bases()[0].to_le_bytes(), nibbles: join_nibbles(found.codes(cpu, 0)) }
    }
}

impl Decode for IQ4_XS {
    #[inline(always)]
    fn slabs<C: Vectors>(&self, cpu: C) -> impl Fn(usize) -> Values<C> {
        let slabs = u32x8::load_array(cpu, [0, 1, 2, 3, 4, 5, 6, 7]);
        let low = u32x8::splat(cpu, u32::from_le_bytes(self.scale_nibbles)) >> (slabs * 4) & 15;
        let high = u32x8::splat(cpu, u16::from_le_bytes(self.scale_pairs).into()) >> (slabs * 2) & 3;
        let scales = ((low | high << 4).cast_signed() - 32).to_float::<f32x8<C>>() * widen(cpu, self.d).split().0;
        inlined!(|slab: usize| scaled(look_up(IQ4_LEVELS, split_nibbles(cpu, self.nibbles[slab])), [scales[slab]; 2]))
    }
}

impl Searchable for IQ4_XS {
    const SUB_BLOCK: usize = 32;
    const METHOD: Method = iq4(8, Multiples(-32.0, 31.0));

    #[inline(always)]
    fn new<C: Vectors>(cpu: C, found: FoundBlock) -> Self {
        let (mut nibbles, mut pairs) = (0, 0);
        for (slab, scale) in found.multiples::<8>()[0].map(|scale| scale.wrapping_add(32)).into_iter().enumerate() {
            nibbles |= u32::from(scale & 15) << (4 * slab);
            pairs |= u16::from(scale >> 4) << (2 * slab);
        }
        Self {
            d: found.bases()[0].to_le_bytes(),
            scale_pairs: pairs.to_le_bytes(),
            scale_nibbles: nibbles.to_le_bytes(),
            nibbles: each_at([(); 8], inlined!(|(), slab| join_nibbles(found.codes(cpu, slab)))),
        }
    }
}

impl Decode for MXFP4 {
    #[inline(always)]
    fn slabs<C: Vectors>(&self, cpu: C) -> impl Fn(usize) -> Values<C> {
        let exponent = u32::from(self.exponent);
        let half_scale = f32::from_bits(if exponent < 2 { (exponent + 1) << 21 } else { (exponent - 1) << 23 });
        inlined!(|_| scaled(look_up(DOUBLED_FP4, split_nibbles(cpu, self.nibbles)), [half_scale; 2]))
    }
}

impl Searchable for MXFP4 {
    const SUB_BLOCK: usize = 32;
    const METHOD: Method = fp4(FloatFormat::E8M0);

    #[inline(always)]
    fn new<C: Vectors>(cpu: C, found: FoundBlock) -> Self {
        let nibbles = join_nibbles(found.codes(cpu, 0));
        Self { exponent: (found.scale(0).to_bits() >> 23) as u8, nibbles }
    }
}

impl Decode for NVFP4 {
    #[inline(always)]
    fn slabs<C: Vectors>(&self, cpu: C) -> impl Fn(usize) -> Values<C> {
        inlined!(|slab: usize| {
            let [first, second]: [u64; 2] = cast([self.nibbles[2 * slab], self.nibbles[2 * slab + 1]]);
            let codes = u64x4::load_array(cpu, [first, first >> 4, second, second >> 4]).bitcast::<u8x32<C>>() & 15;
            let scale = |half: usize| HALVED_E4M3[usize::from(self.scales[2 * slab + half])];
            scaled(look_up(DOUBLED_FP4, codes), [scale(0), scale(1)])
        })
    }
}

impl Searchable for NVFP4 {
    const SUB_BLOCK: usize = 16;
    const METHOD: Method = fp4(FloatFormat::E4M3FN);

    #[inline(always)]
    fn new<C: Vectors>(cpu: C, found: FoundBlock) -> Self {
        let nibbles = inlined!(|slab| {
            let [a, b, c, d]: [u64; 4] = cast(found.codes(cpu, slab).to_array());
            [a | b << 4, c | d << 4]
        });
        let scales = [0, 1, 2, 3].map(|sub_block| encode_nearest::<E4M3Fn>(found.scale(sub_block).to_bits()));
        Self { scales, nibbles: cast([nibbles(0), nibbles(1)]) }
    }
}

const fn iq4(group: usize, scales: Multiples) -> Method {
    Method::LeastSquares(Shape { levels: Levels::Iq4, group, scales, offsets: None }, candidates::IQ4)
}

const fn fp4(scales: FloatFormat) -> Method {
    let (codes, grid) = (Codes::float(FloatFormat::E2M1), ScaleGrid::new(scales));
    Method::LeastError(LeastError { codes, grid, tensor_scale: 1.0, safe_magnitude: f32::MAX / 2.0 })
}
