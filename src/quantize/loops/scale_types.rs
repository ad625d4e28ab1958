//! Eight scales at a time, to and from the codes of their type.

#![forbid(unsafe_code)]

use crate::convert::tiny_floats::{round_magnitudes, shortfall, widen_finite};
use crate::cpu::Vectors;
use crate::dtype::{DType, FloatFormat, by_dtype};
use crate::scalar::float::{E4M3Fn, F32_NAN};
use crate::search::ScaleGrid;
use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i32x8};

/// The code in f32 of e8m0's lowest value, which is subnormal there.
const LOWEST_POWER: i32 = 1 << 22;

/// The values that a scale type has.
#[inline(always)]
pub(super) fn grid(scale_type: DType) -> &'static ScaleGrid {
    static GRIDS: [ScaleGrid; DType::COUNT] = by_dtype!(|dtype| match dtype.float_format() {
        Some(format) if format.bits() <= 32 => ScaleGrid::new(format),
        _ => ScaleGrid::new(FloatFormat::F32),
    });
    &GRIDS[scale_type.row_number()]
}

pub(super) const fn power_of_two(exponent: i32) -> f32 {
    f32::from_bits(FloatFormat::F32.power_of_two(exponent) as u32)
}

/// The codes nearest to `scales`, which are within the type's [`grid`]. A tie goes to even, or in e8m0 up.
#[inline(always)]
pub(super) fn nearest_codes<C: Vectors>(cpu: C, scale_type: DType, scales: f32x8<C>) -> i32x8<C> {
    let bits: i32x8<C> = scales.bitcast();
    match scale_type {
        DType::F16 => cpu.widen_u16(cpu.narrow_to_f16(scales.combine(scales))).split().0,
        DType::BF16 => (bits + 0x7fff + (bits >> 16 & 1)) >> 16,
        DType::F8E4M3Fn => round_magnitudes::<E4M3Fn, C>(cpu, scales.combine(scales)).split().0,
        // e8m0's lowest binade is subnormal in f32. Doubled, its bits round as those of a normal binade do.
        DType::F8E8M0 => (bits.simd_lt(1 << 23).select((bits - LOWEST_POWER) << 1, bits) + LOWEST_POWER) >> 23,
        _ => bits,
    }
}

/// The values of any codes.
#[inline(always)]
pub(super) fn values<C: Vectors>(cpu: C, scale_type: DType, codes: i32x8<C>) -> f32x8<C> {
    let nan = i32x8::splat(cpu, F32_NAN as i32);
    match scale_type {
        DType::F16 => cpu.widen_f16(codes.cast_unsigned().saturating_narrow(codes.cast_unsigned())).split().0,
        DType::BF16 => (codes << 16).bitcast(),
        DType::F8E4M3Fn => {
            let (shorts, _) = codes.saturating_narrow(codes).cast_unsigned().split();
            let finite = widen_finite::<E4M3Fn, C>(cpu, shorts.narrow(shorts)).split().0 * shortfall::<E4M3Fn, C>();
            (codes & 0x7f).simd_eq(0x7f).select(nan.bitcast(), finite)
        }
        DType::F8E8M0 => codes.simd_eq(0xff).select(nan, (codes << 23).max(LOWEST_POWER)).bitcast(),
        _ => codes.bitcast(),
    }
}
