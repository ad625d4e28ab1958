//! Between 16-bit floats and narrower ones, in narrow lanes. By way of f32 it would take twice as many vectors.

use super::lane_map::{ByLanes, LaneMap};
use super::plain::map;
use crate::cpu::{Cpu, Kernel, Lanes, Loop, Room, Vectors, each};
use crate::dtype::DType;
use crate::scalar::encode::{Ceilings, encode};
use crate::scalar::float::Float;
use crate::scalar::with::with;
use crate::scalar::{Rules, TiesToEven};
use fearless_simd::prelude::*;
use fearless_simd::{u8x16, u8x32};
use std::marker::PhantomData;

/// The kernel of a whole conversion by the default rules, where these loops can do it and this CPU gains by them.
pub(super) fn shortcut(from: DType, to: DType) -> Option<Kernel> {
    with!(H = half(from), with!(T = tiny(to), Kernel::plain_if_it_pays::<Narrow<H, T>>()))
        .or_else(|| with!(H = half(to), with!(T = tiny(from), Kernel::vector_if_it_pays::<ByLanes<Widen<T, H>>>())))
}

struct Narrow<H, T>(PhantomData<(H, T)>);

// SAFETY: `map` counts what it writes.
unsafe impl<C: Cpu, H: Float<Code = u16>, T: Float<Code = u8>> Loop<C> for Narrow<H, T> {
    const PAYS: bool = C::SHIFTS_SHORTS && T::FORMAT.bias <= H::FORMAT.bias;

    #[inline(always)]
    fn run(_: C, src: &[u8], dst: &mut Room, _: &Rules, _: u64) -> usize {
        map(src, dst, |code, _| encode::<H, T>(code, TiesToEven, Ceilings::none()))
    }
}

/// Widens a normal code by a shift and a change of bias, computing the low and the high byte separately. The other
/// codes are zero, subnormals, infinities and NaNs. Adding `NOT_FINITE` wraps their magnitudes into one short range
/// from 0, so a table of 16 entries corrects them all.
pub(crate) struct Widen<T, H>(PhantomData<(T, H)>);

impl<T: Float<Code = u8>, H: Float<Code = u16>> Widen<T, H> {
    const MAGNITUDE: u8 = T::FORMAT.sign_mask() as u8 - 1;
    const NOT_FINITE: u8 = Self::MAGNITUDE - T::FORMAT.max_finite() as u8;
    /// How far a normal magnitude moves up, and what its high byte then gains.
    const SHIFT: u32 = H::FORMAT.mantissa_bits - T::FORMAT.mantissa_bits;
    const REBIAS: u8 = (H::FORMAT.bias.saturating_sub(T::FORMAT.bias) << H::FORMAT.mantissa_bits >> 8) as u8;

    /// The low and the high byte of a normal magnitude.
    pub const fn shifted(magnitude: u8) -> [u8; 2] {
        (((magnitude as u16) << Self::SHIFT) + ((Self::REBIAS as u16) << 8)).to_le_bytes()
    }

    /// What to flip in the low and in the high byte of the first magnitudes after the wrap. The last entry, which flips
    /// nothing, serves all the rest.
    pub const CORRECTIONS: [[u8; 16]; 2] = {
        let (mut tables, mut entry) = ([[0; 16]; 2], 0);
        while entry < 16 {
            let magnitude = (entry as u8).wrapping_sub(Self::NOT_FINITE) & Self::MAGNITUDE;
            let (right, shifted) =
                (T::FORMAT.widen(magnitude as u64, H::FORMAT).to_le_bytes(), Self::shifted(magnitude));
            (tables[0][entry], tables[1][entry]) = (right[0] ^ shifted[0], right[1] ^ shifted[1]);
            entry += 1;
        }
        tables
    };
}

impl<C: Vectors, T: Float<Code = u8>, H: Float<Code = u16>> LaneMap<C> for Widen<T, H> {
    type Src = u8;
    type Dst = u16;
    /// The sign must need no correction, and the table must have room for every magnitude that does.
    const PAYS: bool =
        C::SHUFFLES_BYTES && T::FORMAT.has_negative_zero() && Self::NOT_FINITE + (1 << T::FORMAT.mantissa_bits) < 16;

    #[inline(always)]
    fn convert(cpu: C, codes: Lanes<u8>, _: &Rules) -> Lanes<u16> {
        let codes = u8x32::load_array(cpu, codes);
        let (magnitudes, signs) = (codes & Self::MAGNITUDE, codes << (8 - T::FORMAT.bits()) & 0x80);
        let (low, high) = match Self::SHIFT {
            shift @ ..8 => (magnitudes << shift, magnitudes >> (8 - shift)),
            shift => (u8x32::splat(cpu, 0), magnitudes << (shift - 8)),
        };
        let entries = ((codes + Self::NOT_FINITE) & Self::MAGNITUDE).min(15);
        let low_flips = u8x32::block_splat(u8x16::load_array(cpu, Self::CORRECTIONS[0]));
        let high_flips = u8x32::block_splat(u8x16::load_array(cpu, Self::CORRECTIONS[1]));
        let low = low ^ low_flips.swizzle_dyn_within_blocks(entries);
        let high = ((high + Self::REBIAS) ^ high_flips.swizzle_dyn_within_blocks(entries)) | signs;
        let (first, second) = low.interleave(high);
        each(bytemuck::must_cast([first.to_array(), second.to_array()]), u16::from_le)
    }
}
