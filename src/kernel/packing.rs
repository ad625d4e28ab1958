//! Between packed elements and a byte for each.

use super::cpu::Cpu;
use super::entry::{Loop, Room};
use super::lanes::map;
use super::memory::Scratch;
use crate::scalar::Rules;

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

/// Six bytes hold eight elements of six bits. Each such group moves as one word, and vectors shift the fields within.
const GROUP_BYTES: usize = 6;
const WORD: usize = size_of::<u64>();
const WORDS_AT_A_TIME: usize = 64;

pub(super) struct UnpackSixes;

// SAFETY: `map` counts what it writes, and the result is no more than that.
unsafe impl<C: Cpu> Loop<C> for UnpackSixes {
    #[inline(always)]
    fn run(_: C, src: &[u8], dst: &mut Room, _: &Rules, _: u64) -> usize {
        let (mut scratch, mut written) = (Scratch::<{ WORDS_AT_A_TIME * WORD }>::new(), 0);
        for packed in src.chunks(WORDS_AT_A_TIME * GROUP_BYTES) {
            let words = &mut scratch.room().as_chunks_mut::<WORD>().0[..packed.len().div_ceil(GROUP_BYTES)];
            let mut rest = packed;
            for word in &mut *words {
                word.write_copy_of_slice(&rest.first_chunk().copied().unwrap_or_else(|| padded(rest)));
                rest = &rest[rest.len().min(GROUP_BYTES)..];
            }
            // SAFETY: the loop wrote every word.
            written += map(unsafe { words.as_flattened().assume_init_ref() }, &mut dst[written..], |word: u64, _| {
                let word = u64::from_le(word);
                let fours = word & 0xff_ffff | word << 8 & 0xff_ffff_0000_0000;
                let pairs = fours & 0x0000_0fff_0000_0fff | fours << 4 & 0x0fff_0000_0fff_0000;
                (pairs & 0x003f_003f_003f_003f | pairs << 2 & 0x3f00_3f00_3f00_3f00).to_le()
            });
        }
        written
    }
}

pub(super) struct PackSixes;

// SAFETY: each group's bytes follow those of the one before, and it counts them.
unsafe impl<C: Cpu> Loop<C> for PackSixes {
    #[inline(always)]
    fn run(_: C, src: &[u8], dst: &mut Room, _: &Rules, _: u64) -> usize {
        let squeeze = |word: u64| {
            let word = u64::from_le(word);
            let pairs = word & 0x003f_003f_003f_003f | word >> 2 & 0x0fc0_0fc0_0fc0_0fc0;
            let fours = pairs & 0x0000_0fff_0000_0fff | pairs >> 4 & 0x00ff_f000_00ff_f000;
            (fours & 0xff_ffff | fours >> 8 & 0xffff_ff00_0000).to_le()
        };
        let dst = &mut dst[..src.len() - src.len() / 4];
        let (mut scratch, mut written) = (Scratch::<{ WORDS_AT_A_TIME * WORD }>::new(), 0);
        for bytes in src.chunks(WORDS_AT_A_TIME * WORD) {
            let length = map(bytes, scratch.room(), |word, _| squeeze(word));
            // SAFETY: `map` wrote that many bytes.
            for word in unsafe { scratch.room()[..length].assume_init_ref() }.as_chunks::<WORD>().0 {
                // A whole word is one store, and the next group overwrites its last two bytes.
                match dst.get_mut(written..written + WORD) {
                    Some(room) => room.write_copy_of_slice(word),
                    None => dst[written..][..GROUP_BYTES].write_copy_of_slice(&word[..GROUP_BYTES]),
                };
                written += GROUP_BYTES;
            }
        }
        if written < dst.len() {
            let last = squeeze(u64::from_ne_bytes(padded(src.as_chunks::<WORD>().1))).to_ne_bytes();
            let rest = &mut dst[written..];
            rest.write_copy_of_slice(&last[..rest.len()]);
        }
        dst.len()
    }
}

/// Fewer bytes than a word's, then zeros.
#[inline(always)]
fn padded(bytes: &[u8]) -> [u8; WORD] {
    bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)).to_le_bytes()
}
