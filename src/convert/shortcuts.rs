//! Between 16-bit floats and narrower ones, in narrow lanes. By way of f32 it would take twice as many vectors.

use super::small_floats::map_lanes;
use crate::cpu::InstructionSet;
use crate::cpu::{Cpu, Lanes, each, each_at};
use crate::cpu::{Kernel, Loop, Room};
use crate::dtype::DType;
use crate::scalar::encode::{Ceilings, encode};
use crate::scalar::float::{Bf16, F16, Float};
use crate::scalar::with::with;
use crate::scalar::{Rules, TiesToEven};
use std::marker::PhantomData;

/// The kernel of a whole conversion by the default rules, where these loops can do it and this CPU gains by them.
pub(crate) fn shortcut(from: DType, to: DType) -> Option<Kernel> {
    #[cfg(target_arch = "x86_64")]
    return (crate::cpu::avx512::Avx512::active().map(|cpu| shortcut_on(cpu, from, to)))
        .or_else(|| crate::cpu::avx2::Avx2::active().map(|cpu| shortcut_on(cpu, from, to)))?;
    #[cfg(all(target_arch = "aarch64", target_endian = "little"))]
    return shortcut_on(crate::cpu::neon::Neon::active()?, from, to);
    #[allow(unreachable_code)]
    None
}

fn shortcut_on<C: Cpu>(cpu: C, from: DType, to: DType) -> Option<Kernel> {
    macro_rules! half {
        ($H:ident = $dtype:expr, $body:expr) => {
            with!($H = $dtype, [DType::F16 => F16, DType::BF16 => Bf16], $body)
        };
    }
    half!(
        H = from,
        with!(T = tiny(to), {
            if const { C::SHIFTS_SHORTS && T::FORMAT.bias <= H::FORMAT.bias } {
                Some(Kernel::new::<C, Narrow<H, T>>(cpu))
            } else {
                None
            }
        })
    )
    .or_else(|| {
        half!(
            H = to,
            with!(T = tiny(from), {
                if const { C::SHUFFLES_BYTES && Widen::<T, H>::SERVES } {
                    Some(Kernel::new::<C, Widen<T, H>>(cpu))
                } else {
                    None
                }
            })
        )
    })
}

struct Narrow<H, T>(PhantomData<(H, T)>);

// SAFETY: `map_lanes` counts what it writes.
unsafe impl<C: Cpu, H: Float<Code = u16>, T: Float<Code = u8>> Loop<C> for Narrow<H, T> {
    #[inline(always)]
    fn run(cpu: C, src: &[u8], dst: &mut Room, _: &Rules, _: u64) -> usize {
        map_lanes(
            cpu,
            src,
            dst,
            #[inline(always)]
            |tile| each(tile, |bits| encode::<H, T>(bits, TiesToEven, Ceilings::none())),
        )
    }
}

/// A normal code widens by a shift and a change of bias, a byte at a time. The others are the highest and the lowest
/// magnitudes, which are neighbours when they wrap round, so one table of 16 corrects them all.
pub(crate) struct Widen<T, H>(PhantomData<(T, H)>);

impl<T: Float<Code = u8>, H: Float<Code = u16>> Widen<T, H> {
    const MAGNITUDE: u8 = T::FORMAT.sign_mask() as u8 - 1;
    const NOT_FINITE: u8 = Self::MAGNITUDE - T::FORMAT.max_finite() as u8;
    /// Whether the sign needs no correction, and the table has room for every magnitude that does.
    const SERVES: bool = T::FORMAT.has_negative_zero() && Self::NOT_FINITE + (1 << T::FORMAT.mantissa_bits) < 16;

    /// The low and the high byte of a normal magnitude.
    #[inline(always)]
    pub const fn shifted(magnitude: u8) -> [u8; 2] {
        let (from, to) = (T::FORMAT, H::FORMAT);
        let shift = to.mantissa_bits - from.mantissa_bits;
        let rebias = (to.bias.saturating_sub(from.bias) << to.mantissa_bits >> 8) as u8;
        match shift {
            ..8 => [magnitude << shift, (magnitude >> (8 - shift)) + rebias],
            _ => [0, (magnitude << (shift - 8)) + rebias],
        }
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

// SAFETY: `map_lanes` counts what it writes.
unsafe impl<C: Cpu, T: Float<Code = u8>, H: Float<Code = u16>> Loop<C> for Widen<T, H> {
    #[inline(always)]
    fn run(cpu: C, src: &[u8], dst: &mut Room, _: &Rules, _: u64) -> usize {
        let tables = Self::CORRECTIONS;
        map_lanes(
            cpu,
            src,
            dst,
            #[inline(always)]
            |codes: Lanes<u8>| {
                let entries = each(codes, |code| (code.wrapping_add(Self::NOT_FINITE) & Self::MAGNITUDE).min(15));
                let (low, high) = (cpu.look_up(tables[0], entries), cpu.look_up(tables[1], entries));
                let low = each_at(codes, |code, lane| Self::shifted(code & Self::MAGNITUDE)[0] ^ low[lane]);
                let high = each_at(codes, |code, lane| {
                    (Self::shifted(code & Self::MAGNITUDE)[1] ^ high[lane]) | (code << (8 - T::FORMAT.bits()) & 0x80)
                });
                cpu.join_bytes(low, high)
            },
        )
    }
}
