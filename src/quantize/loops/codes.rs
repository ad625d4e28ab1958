//! Each kind of code, to and from vectors.

#![forbid(unsafe_code)]

use crate::convert::packing::{spread_sixes, squeeze_sixes};
use crate::convert::tiny_floats::{attach_signs, round_magnitudes, shortfall, widen_finite};
use crate::cpu::Vectors;
use crate::quantize::format::Format;
use crate::scalar::float::{Float, largest_of};
use bytemuck::{Pod, must_cast as cast};
use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i8x16, i8x32, i16x16, i32x8, i32x16, mask32x16, u8x16, u8x32, u16x16, u32x4, u64x2};
use std::marker::PhantomData;

/// Sixteen values, with their quotients by the scale and their zero points.
#[derive(Clone, Copy)]
pub(super) struct Quotients<C: Vectors> {
    pub values: f32x16<C>,
    /// Below 2<sup>23</sup> in magnitude.
    pub quotients: f32x16<C>,
    pub zero_points: i32x16<C>,
}

pub(super) trait Encode {
    /// The bytes of sixteen codes.
    type Packed: Pod;

    fn encode<C: Vectors>(cpu: C, halves: [Quotients<C>; 2], format: &Format) -> [Self::Packed; 2];

    /// What a block's largest magnitude becomes.
    #[inline(always)]
    fn peak_level(format: &Format) -> f32 {
        format.peak_level as f32
    }

    /// Which are out of the codes' range after rounding.
    #[inline(always)]
    fn overflows<C: Vectors>(cpu: C, half: Quotients<C>, format: &Format) -> mask32x16<C> {
        let codes = unclamped(cpu, half, 0);
        codes.simd_lt(format.lowest_code) | codes.simd_gt(format.highest_code)
    }
}

pub(super) trait Decode {
    /// The bytes of sixteen codes, with no alignment.
    type Packed: Pod;

    /// `code - zero_point`, over [`Decode::shortfall`]. It takes a reference, so that each piece is loaded where it is
    /// used.
    fn levels<C: Vectors>(cpu: C, codes: &Self::Packed, zero_points: i32x16<C>) -> f32x16<C>;

    /// Raises some byte of `faults` to 0xff if a code is not finite.
    #[inline(always)]
    fn check<C: Vectors>(_: [&Self::Packed; 2], faults: u8x32<C>) -> u8x32<C> {
        faults
    }

    /// A power of two.
    #[inline(always)]
    fn shortfall<C: Vectors>() -> f32 {
        1.0
    }
}

/// The integer codes, less `bias`.
#[inline(always)]
fn unclamped<C: Vectors>(cpu: C, half: Quotients<C>, bias: i32) -> i32x16<C> {
    cpu.round_to_i32(half.quotients) + (half.zero_points - bias)
}

/// The integer codes, less a `bias` that brings them within a signed byte.
#[inline(always)]
fn clamped_bytes<C: Vectors>(cpu: C, [low, high]: [Quotients<C>; 2], bias: i32, format: &Format) -> i8x32<C> {
    let codes = cpu.pack_i8([unclamped(cpu, low, bias), unclamped(cpu, high, bias)]);
    codes.max((format.lowest_code - bias) as i8).min((format.highest_code - bias) as i8)
}

/// Subtracts the zero points if there can be any.
#[inline(always)]
fn integer_levels<C: Vectors, const OFFSET: bool>(codes: i32x16<C>, zero_points: i32x16<C>) -> f32x16<C> {
    (if OFFSET { codes - zero_points } else { codes }).to_float()
}

/// int8 with its full range and no zero point. The saturating packs clamp it at no extra cost.
pub(super) struct PlainInt8;

impl Encode for PlainInt8 {
    type Packed = [i8; 16];

    #[inline(always)]
    fn encode<C: Vectors>(cpu: C, [low, high]: [Quotients<C>; 2], _: &Format) -> [[i8; 16]; 2] {
        cast(cpu.pack_i8([cpu.round_to_i32(low.quotients), cpu.round_to_i32(high.quotients)]).to_array())
    }
}

/// Integers of `BITS` bits. Encoding reads their range from the format, and so ignores the other two parameters.
pub(super) struct Integers<const BITS: usize, const SIGNED: bool = true, const OFFSET: bool = true>;

impl Encode for Integers<8> {
    type Packed = [i8; 16];

    #[inline(always)]
    fn encode<C: Vectors>(cpu: C, halves: [Quotients<C>; 2], format: &Format) -> [[i8; 16]; 2] {
        let bias = format.highest_code - i32::from(i8::MAX);
        cast((clamped_bytes(cpu, halves, bias, format) ^ bias as i8).to_array())
    }
}

impl Encode for Integers<4> {
    type Packed = [u8; 8];

    #[inline(always)]
    fn encode<C: Vectors>(cpu: C, halves: [Quotients<C>; 2], format: &Format) -> [[u8; 8]; 2] {
        <[u8; 8]>::pack(cpu, (clamped_bytes(cpu, halves, 0, format) & 0xf).cast_unsigned())
    }
}

impl Encode for Integers<16> {
    type Packed = [i16; 16];

    #[inline(always)]
    fn encode<C: Vectors>(cpu: C, [low, high]: [Quotients<C>; 2], format: &Format) -> [[i16; 16]; 2] {
        let bias = format.highest_code - i32::from(i16::MAX);
        let codes = unclamped(cpu, low, bias).saturating_narrow(unclamped(cpu, high, bias));
        cast((codes.max((format.lowest_code - bias) as i16) ^ bias as i16).to_array())
    }
}

impl<const SIGNED: bool, const OFFSET: bool> Decode for Integers<8, SIGNED, OFFSET> {
    type Packed = [u8; 16];

    #[inline(always)]
    fn levels<C: Vectors>(cpu: C, &codes: &[u8; 16], zero_points: i32x16<C>) -> f32x16<C> {
        let codes: u8x16<C> = codes.simd_into(cpu);
        let codes = if SIGNED { cpu.widen_i8(codes.bitcast::<i8x16<C>>()) } else { cpu.widen_u8(codes) };
        integer_levels::<C, OFFSET>(codes, zero_points)
    }
}

impl<const SIGNED: bool, const OFFSET: bool> Decode for Integers<4, SIGNED, OFFSET> {
    type Packed = [[u8; 4]; 2];

    #[inline(always)]
    fn levels<C: Vectors>(cpu: C, [low, high]: &[[u8; 4]; 2], zero_points: i32x16<C>) -> f32x16<C> {
        // Each lane gets a copy of its word and shifts its own code to the top, which needs no shuffle.
        let words = i32x8::splat(cpu, i32::from_le_bytes(*low)).combine(i32x8::splat(cpu, i32::from_le_bytes(*high)));
        let shifts: i32x16<C> = [28, 24, 20, 16, 12, 8, 4, 0, 28, 24, 20, 16, 12, 8, 4, 0].simd_into(cpu);
        let on_top = words << shifts;
        let codes = if SIGNED { on_top >> 28 } else { (on_top.cast_unsigned() >> 28).cast_signed() };
        integer_levels::<C, OFFSET>(codes, zero_points)
    }
}

impl<const SIGNED: bool> Decode for Integers<16, SIGNED> {
    type Packed = [u8; 32];

    #[inline(always)]
    fn levels<C: Vectors>(cpu: C, &codes: &[u8; 32], zero_points: i32x16<C>) -> f32x16<C> {
        let codes: u16x16<C> = u8x32::load_array(cpu, codes).bitcast();
        let codes = if SIGNED { cpu.widen_i16(codes.bitcast::<i16x16<C>>()) } else { cpu.widen_u16(codes) };
        integer_levels::<C, true>(codes, zero_points)
    }
}

/// The floats `F`, sixteen of which are packed in `P`. Their scales are positive.
pub(super) struct Floats<F, P>(PhantomData<(F, P)>);

impl<F: Float, P: Packing> Encode for Floats<F, P> {
    type Packed = P;

    #[inline(always)]
    fn encode<C: Vectors>(cpu: C, [low, high]: [Quotients<C>; 2], _: &Format) -> [P; 2] {
        let magnitudes =
            [round_magnitudes::<F, C>(cpu, low.quotients.abs()), round_magnitudes::<F, C>(cpu, high.quotients.abs())];
        let magnitudes = cpu.pack_i8(magnitudes).min(F::FORMAT.max_finite() as i8);
        let signs = cpu.pack_i8([low.values.bitcast(), high.values.bitcast()]);
        P::pack(cpu, attach_signs::<F, C>(magnitudes, signs).cast_unsigned())
    }

    #[inline(always)]
    fn peak_level(_: &Format) -> f32 {
        const { largest_of(F::FORMAT) }
    }

    #[inline(always)]
    fn overflows<C: Vectors>(cpu: C, half: Quotients<C>, _: &Format) -> mask32x16<C> {
        round_magnitudes::<F, C>(cpu, half.quotients.abs()).simd_gt(F::FORMAT.max_finite() as i32)
    }
}

impl<F: Float, P: Packing> Decode for Floats<F, P> {
    type Packed = P;

    #[inline(always)]
    fn levels<C: Vectors>(cpu: C, codes: &P, _: i32x16<C>) -> f32x16<C> {
        widen_finite::<F, C>(cpu, codes.unpack(cpu))
    }

    #[inline(always)]
    fn check<C: Vectors>([low, high]: [&P; 2], faults: u8x32<C>) -> u8x32<C> {
        if !F::FORMAT.has_nan() {
            return faults;
        }
        // In the fnuz formats the only NaN is the code `first`. In the others, a code is not finite if it has all the
        // bits of `first`.
        let (codes, first) =
            (low.unpack(faults.token()).combine(high.unpack(faults.token())), F::FORMAT.overflow() as u8);
        faults.max(if F::FORMAT.has_negative_zero() { codes | !first } else { codes ^ !first })
    }

    #[inline(always)]
    fn shortfall<C: Vectors>() -> f32 {
        shortfall::<F, C>()
    }
}

/// The bytes of sixteen codes of 8, 6 or 4 bits. Unpacked, each has a byte whose other bits are zero.
pub(super) trait Packing: Pod {
    fn pack<C: Vectors>(cpu: C, codes: u8x32<C>) -> [Self; 2];
    fn unpack<C: Vectors>(self, cpu: C) -> u8x16<C>;
}

impl Packing for [u8; 16] {
    #[inline(always)]
    fn pack<C: Vectors>(_: C, codes: u8x32<C>) -> [Self; 2] {
        cast(codes.to_array())
    }

    #[inline(always)]
    fn unpack<C: Vectors>(self, cpu: C) -> u8x16<C> {
        self.simd_into(cpu)
    }
}

impl Packing for [u8; 8] {
    #[inline(always)]
    fn pack<C: Vectors>(_: C, codes: u8x32<C>) -> [Self; 2] {
        let pairs: u16x16<C> = codes.bitcast();
        let pairs = if cfg!(target_endian = "big") { pairs.swap_bytes() } else { pairs };
        let (low, high) = (pairs | pairs >> 4).split();
        cast(low.narrow(high).to_array())
    }

    #[inline(always)]
    fn unpack<C: Vectors>(self, cpu: C) -> u8x16<C> {
        let bytes: u8x16<C> = u64x2::splat(cpu, u64::from_ne_bytes(self)).bitcast();
        bytes.zip_low(bytes >> 4) & 0xf
    }
}

/// Each three bytes hold four codes.
impl Packing for [u8; 12] {
    #[inline(always)]
    fn pack<C: Vectors>(_: C, codes: u8x32<C>) -> [Self; 2] {
        let [[a, b, c, _], [d, e, f, _]]: [[u32; 4]; 2] = cast(squeeze_sixes(codes).to_array());
        cast([a, b, c, d, e, f])
    }

    #[inline(always)]
    fn unpack<C: Vectors>(self, cpu: C) -> u8x16<C> {
        let [a, b, c]: [u32; 3] = cast(self);
        let bytes: u8x16<C> = u32x4::load_array(cpu, [a, b, c, 0]).bitcast();
        let triples = bytes.swizzle_dyn_within_blocks([0, 1, 2, 2, 3, 4, 5, 5, 6, 7, 8, 8, 9, 10, 11, 11]);
        spread_sixes::<C>(triples.combine(triples).bitcast()).to_bytes().split().0
    }
}
