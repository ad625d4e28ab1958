//! Between packed elements and a byte for each.

use super::lane_map::{ByLanes, LaneMap};
use super::plain::{Duplicate, map};
use crate::cpu::unaligned::{Unaligned, slots};
use crate::cpu::{Cpu, Kernel, LANES, Lanes, Loop, Room, Vectors, each_at};
use crate::dtype::DType;
use crate::scalar::Rules;
use fearless_simd::prelude::*;
use fearless_simd::{u8x16, u8x32, u8x64, u16x32, u32x8};
use std::mem::MaybeUninit;

/// One kernel for the whole of a conversion that would take two, for elements that fill whole bytes.
#[inline]
pub(super) fn direct_kernel(from: DType, rules: &Rules) -> Option<Kernel> {
    use DType::{Bool, I4, I8, U4, U8};
    Some(match (from, rules.target) {
        (from, to) if from == to && from.is_packed() => Kernel::plain::<Duplicate>(),
        (I4 | U4, I4 | U4) if !rules.saturate => Kernel::plain::<Duplicate>(),
        (I4, to @ (I8 | U8)) if to == I8 || !rules.saturate => Kernel::plain::<UnpackFours<true>>(),
        (U4, I8 | U8) => Kernel::plain::<UnpackFours<false>>(),
        (I4 | U4, Bool) => Kernel::plain::<FoursToBools>(),
        (Bool, I4 | U4) => Kernel::vector::<ByLanes<BoolsToFours>>(),
        _ => return None,
    })
}

struct FoursToBools;

// SAFETY: `map` counts what it writes.
unsafe impl<C: Cpu> Loop<C> for FoursToBools {
    #[inline(always)]
    fn run(_: C, src: &[u8], dst: &mut Room, _: &Rules, _: u64) -> usize {
        map(src, dst, |byte: u8, _| [(byte & 0xf).min(1), (byte & 0xf0).min(1)])
    }
}

struct BoolsToFours;

impl<C: Vectors> LaneMap<C> for BoolsToFours {
    type Src = u16;
    type Dst = u8;

    #[inline(always)]
    fn convert(cpu: C, pairs: Lanes<u16>, _: &Rules) -> Lanes<u8> {
        let pairs: u16x32<C> = u8x64::load_array(cpu, bytemuck::must_cast(pairs)).min(1).bitcast();
        let (low, high) =
            (if cfg!(target_endian = "big") { pairs >> 8 | pairs << 4 } else { pairs | pairs >> 4 }).split();
        low.narrow(high).to_array()
    }
}

pub(super) struct UnpackFours<const SIGNED: bool>;

// SAFETY: `map` counts what it writes.
unsafe impl<C: Cpu, const SIGNED: bool> Loop<C> for UnpackFours<SIGNED> {
    #[inline(always)]
    fn run(_: C, src: &[u8], dst: &mut Room, _: &Rules, _: u64) -> usize {
        map(src, dst, |byte: u8, _| {
            let pair = (u16::from(byte) | u16::from(byte) << 4) & 0x0f0f;
            (if SIGNED { pair | ((pair & 0x0808) * 0x1e) } else { pair }).to_le()
        })
    }
}

pub(super) struct PackFours;

// SAFETY: `map` counts what it writes, and an odd element's byte follows that.
unsafe impl<C: Cpu> Loop<C> for PackFours {
    #[inline(always)]
    fn run(_: C, src: &[u8], dst: &mut Room, _: &Rules, _: u64) -> usize {
        let pairs = map(src, dst, |pair: u16, _| (u16::from_le(pair) & 0xf | u16::from_le(pair) >> 4 & 0xf0) as u8);
        if let Some(last) = src.get(2 * pairs) {
            dst[pairs].write(last & 0xf);
        }
        src.len().div_ceil(2)
    }
}

/// The bytes that `LANES` six-bit elements take. Each three of them hold four elements, and move to a word of their
/// own.
const SIXES: usize = LANES / 4 * 3;
const HALF: usize = LANES / 2;

pub(super) struct UnpackSixes;

// SAFETY: it fills the slots that it counts.
unsafe impl<C: Vectors> Loop<C> for UnpackSixes {
    #[inline(always)]
    fn run(cpu: C, src: &[u8], dst: &mut Room, _: &Rules, _: u64) -> usize {
        let (groups, rest) = src.as_chunks::<SIXES>();
        let slots = &mut slots::<Lanes<u8>>(dst)[..src.len().div_ceil(SIXES)];
        for (packed, slot) in groups.iter().zip(&mut *slots) {
            slot.write(Unaligned(unpack_sixes(cpu, packed)));
        }
        if let Some(slot) = slots.get_mut(groups.len()) {
            slot.write(Unaligned(unpack_sixes(cpu, &padded(rest))));
        }
        size_of_val(slots)
    }
}

#[inline(always)]
fn unpack_sixes<C: Vectors>(cpu: C, packed: &[u8; SIXES]) -> Lanes<u8> {
    // The second half of the vector ends with the array, so its bytes start four lanes in.
    let spread = each_at([(); LANES], |(), lane| (lane % HALF / 4 * 3 + (lane % 4).min(2) + lane / HALF * 4) as u8);
    let bytes = u8x16::from_slice(cpu, &packed[..HALF]).combine(u8x16::from_slice(cpu, &packed[SIXES - HALF..]));
    spread_sixes::<C>(bytes.swizzle_dyn_within_blocks(spread).bitcast()).to_bytes().to_array()
}

/// Gives a byte to each of the four codes in the first three bytes of a word.
#[inline(always)]
pub(crate) fn spread_sixes<C: Vectors>(triples: u32x8<C>) -> u32x8<C> {
    let words = little_endian(triples);
    let pairs = words & 0xfff | words << 4 & 0x0fff_0000;
    little_endian(pairs & 0x003f_003f | pairs << 2 & 0x3f00_3f00)
}

/// The packed codes of each half of a vector, at the start of that half.
#[inline(always)]
pub(crate) fn squeeze_sixes<C: Vectors>(codes: u8x32<C>) -> u8x32<C> {
    let words = little_endian::<C>(codes.bitcast());
    let pairs = words & 0x003f_003f | words >> 2 & 0x0fc0_0fc0;
    let squeeze = each_at([(); LANES], |(), lane| ((lane % HALF / 3 * 4 + lane % HALF % 3) % HALF) as u8);
    little_endian(pairs & 0xfff | pairs >> 4 & 0xff_f000).to_bytes().swizzle_dyn_within_blocks(squeeze)
}

pub(super) struct PackSixes;

// SAFETY: it fills the bytes that it counts.
unsafe impl<C: Vectors> Loop<C> for PackSixes {
    #[inline(always)]
    fn run(cpu: C, src: &[u8], dst: &mut Room, _: &Rules, _: u64) -> usize {
        let (groups, rest) = src.as_chunks::<LANES>();
        let dst = &mut dst[..src.len() - src.len() / 4];
        let (whole, last) = dst.split_at_mut(groups.len() * SIXES);
        for (&codes, room) in groups.iter().zip(whole.as_chunks_mut::<SIXES>().0) {
            pack_sixes(cpu, codes, room);
        }
        if !rest.is_empty() {
            let mut room = [MaybeUninit::uninit(); SIXES];
            pack_sixes(cpu, padded(rest), &mut room);
            last.copy_from_slice(&room[..last.len()]);
        }
        dst.len()
    }
}

#[inline(always)]
fn pack_sixes<C: Vectors>(cpu: C, codes: Lanes<u8>, room: &mut [MaybeUninit<u8>; SIXES]) {
    let (first, second) = squeeze_sixes(u8x32::load_array(cpu, codes)).split();
    room[..HALF].write_copy_of_slice(&first.to_array());
    room[SIXES / 2..].write_copy_of_slice(&second.to_array()[..SIXES / 2]);
}

/// Between little-endian words and the machine's.
#[inline(always)]
fn little_endian<C: Vectors>(words: u32x8<C>) -> u32x8<C> {
    if cfg!(target_endian = "big") { words.swap_bytes() } else { words }
}

/// Fewer than `N` bytes, then zeros.
#[inline(always)]
fn padded<const N: usize>(bytes: &[u8]) -> [u8; N] {
    let mut all = [0; N];
    all[..bytes.len()].copy_from_slice(bytes);
    all
}
