//! Between packed elements and a byte for each.

use super::plain::map;
use crate::cpu::unaligned::{Unaligned, elements, slots};
use crate::cpu::{Cpu, LANES, Lanes, each, each_at};
use crate::cpu::{Loop, Room};
use crate::scalar::Rules;
use bytemuck::must_cast as cast;
use std::mem::MaybeUninit;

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

/// The bytes of a tile of six-bit elements. Each three of them hold four elements, and move to a word of their own.
const SIXES: usize = LANES / 4 * 3;
const HALF: usize = LANES / 2;

pub(super) struct UnpackSixes;

// SAFETY: it fills the slots that it counts.
unsafe impl<C: Cpu> Loop<C> for UnpackSixes {
    #[inline(always)]
    fn run(cpu: C, src: &[u8], dst: &mut Room, _: &Rules, _: u64) -> usize {
        let (tiles, rest) = src.as_chunks::<SIXES>();
        let slots = &mut slots::<Lanes<u8>>(dst)[..src.len().div_ceil(SIXES)];
        for (packed, slot) in tiles.iter().zip(&mut *slots) {
            slot.write(Unaligned(unpack_sixes(cpu, packed)));
        }
        if let Some(slot) = slots.get_mut(tiles.len()) {
            slot.write(Unaligned(unpack_sixes(cpu, &padded(rest))));
        }
        size_of_val(slots)
    }
}

#[inline(always)]
fn unpack_sixes(cpu: impl Cpu, packed: &[u8; SIXES]) -> Lanes<u8> {
    // The second half of the vector ends with the array, so its bytes start four lanes in.
    let spread = each_at([(); LANES], |(), lane| (lane % HALF / 4 * 3 + (lane % 4).min(2) + lane / HALF * 4) as u8);
    let halves = [&packed[..HALF], &packed[SIXES - HALF..]].map(|half| elements::<[u8; HALF]>(half)[0].0);
    cast(each::<u32, _, 8>(cast(cpu.shuffle(cast(halves), spread)), |word| {
        let word = u32::from_le(word);
        let pairs = word & 0xfff | word << 4 & 0x0fff_0000;
        (pairs & 0x003f_003f | pairs << 2 & 0x3f00_3f00).to_le()
    }))
}

pub(super) struct PackSixes;

// SAFETY: it fills the bytes that it counts.
unsafe impl<C: Cpu> Loop<C> for PackSixes {
    #[inline(always)]
    fn run(cpu: C, src: &[u8], dst: &mut Room, _: &Rules, _: u64) -> usize {
        let (tiles, rest) = src.as_chunks::<LANES>();
        let dst = &mut dst[..src.len() - src.len() / 4];
        let (whole, last) = dst.split_at_mut(tiles.len() * SIXES);
        for (&tile, room) in tiles.iter().zip(whole.as_chunks_mut::<SIXES>().0) {
            pack_sixes(cpu, tile, room);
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
fn pack_sixes(cpu: impl Cpu, tile: Lanes<u8>, room: &mut [MaybeUninit<u8>; SIXES]) {
    let words = each::<u32, _, 8>(cast(tile), |word| {
        let word = u32::from_le(word);
        let pairs = word & 0x003f_003f | word >> 2 & 0x0fc0_0fc0;
        (pairs & 0xfff | pairs >> 4 & 0xff_f000).to_le()
    });
    let squeeze = each_at([(); LANES], |(), lane| ((lane % HALF / 3 * 4 + lane % HALF % 3) % HALF) as u8);
    let [first, second]: [[u8; HALF]; 2] = cast(cpu.shuffle(cast(words), squeeze));
    room[..HALF].write_copy_of_slice(&first);
    room[SIXES / 2..].write_copy_of_slice(&second[..SIXES / 2]);
}

/// Fewer than `N` bytes, then zeros.
#[inline(always)]
fn padded<const N: usize>(bytes: &[u8]) -> [u8; N] {
    let mut all = [0; N];
    all[..bytes.len()].copy_from_slice(bytes);
    all
}
