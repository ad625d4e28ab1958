//! From blocks to f32.
//!
//! A value is a product of an f16 and small integers, which is exact in f32, and at most one addition. So it is rounded
//! once, whether or not the CPU fuses the two.

use super::GgmlType;
use crate::cpu::memory::Upcoming;
use crate::cpu::unaligned::{Unaligned, slots};
use crate::cpu::{Cpu, LANES, Lanes, each, each_at};
use crate::cpu::{Loop, Room, Signature};
use crate::scalar::float::F32_NAN;
use bytemuck::Pod;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::sync::atomic::{Ordering, compiler_fence};

pub(crate) struct Decoding(pub(super) GgmlType);

impl Signature for Decoding {
    type Dst = Room;
    type Params<'a> = Upcoming;
    type Output = usize;
}

pub(super) trait Decode: Pod {
    const TILES: usize = 1;

    /// Unpacks the codes and their factors. Only `values` can make the proof that they were written.
    fn decode<C: Cpu>(&self, cpu: C, values: Values<C>) -> Filled;
}

pub(super) struct Blocks<B>(PhantomData<B>);

// SAFETY: each block gives the proof that it has filled its values.
unsafe impl<C: Cpu, B: Decode> Loop<C, Decoding> for Blocks<B> {
    #[inline(always)]
    fn run(cpu: C, src: &[u8], dst: &mut Room, &(mut upcoming): &Upcoming, _: u64) -> usize {
        let blocks: &[B] = bytemuck::cast_slice(src);
        let tiles = &mut slots(dst)[..blocks.len() * B::TILES];
        for (block, tiles) in blocks.iter().zip(tiles.chunks_exact_mut(B::TILES)) {
            block.decode(cpu, Values { tiles, upcoming: &mut upcoming, cpu: PhantomData });
        }
        size_of_val(tiles)
    }
}

/// The room for one block's values. Codes are signed bytes, and each of `GROUPS` equal groups has its own factors.
pub(super) struct Values<'a, C> {
    tiles: &'a mut [MaybeUninit<Unaligned<Lanes<f32>>>],
    upcoming: &'a mut Upcoming,
    cpu: PhantomData<C>,
}

pub(super) struct Filled(());

impl<C: Cpu> Values<'_, C> {
    #[inline(always)]
    pub fn scaled<const TILES: usize, const GROUPS: usize>(
        self,
        codes: &[Lanes<u8>; TILES],
        scales: &[f32; GROUPS],
    ) -> Filled {
        let scales = in_memory::<TILES, _>(scales);
        self.fill::<TILES, GROUPS>(codes, |code, group| code * scales[group])
    }

    #[inline(always)]
    pub fn scaled_and_shifted<const TILES: usize, const GROUPS: usize>(
        self,
        codes: &[Lanes<u8>; TILES],
        scales: &[f32; GROUPS],
        offsets: &[f32; GROUPS],
    ) -> Filled {
        let (scales, offsets) = (in_memory::<TILES, _>(scales), in_memory::<TILES, _>(offsets));
        self.fill::<TILES, GROUPS>(codes, |code, group| match C::HAS_FMA {
            true => code.mul_add(scales[group], offsets[group]),
            false => code * scales[group] + offsets[group],
        })
    }

    #[inline(always)]
    fn fill<const TILES: usize, const GROUPS: usize>(
        self,
        codes: &[Lanes<u8>; TILES],
        value: impl Fn(f32, usize) -> f32,
    ) -> Filled {
        assert_eq!(self.tiles.len(), TILES);
        let (codes, groups) = (in_memory::<TILES, _>(codes), GROUPS / TILES);
        for (tile, &codes) in codes.iter().enumerate() {
            let values = each_at(codes, |code, lane| value((code as i8).into(), tile * groups + lane * groups / LANES));
            self.upcoming.prefetch_tile();
            self.tiles[tile].write(Unaligned(values));
            // No instruction, but it keeps the compiler from making vectors across the tiles.
            compiler_fence(Ordering::SeqCst);
        }
        // SAFETY: the loop wrote every tile.
        let tiles = unsafe { self.tiles.assume_init_mut() };
        // A NaN needs an f16 factor that is not finite, and that leaves no value of the block finite.
        if !{ tiles[0].0 }[0].is_finite() {
            make_nans_positive(tiles);
        }
        Filled(())
    }
}

/// Hides where a long block's arrays came from. A load widens or broadcasts their parts with fewer shuffles than it
/// takes to pick them out of registers.
#[inline(always)]
fn in_memory<const TILES: usize, T>(array: &T) -> &T {
    if TILES > 1 { std::hint::black_box(array) } else { array }
}

#[cold]
#[inline(never)]
fn make_nans_positive(tiles: &mut [Unaligned<Lanes<f32>>]) {
    for tile in tiles {
        tile.0 = each(tile.0, |value| if value.is_nan() { f32::from_bits(F32_NAN) } else { value });
    }
}

/// Multiplies signed bytes.
#[inline(always)]
pub(super) fn scale<const N: usize>(factors: [u8; N], by: f32) -> [f32; N] {
    each(factors, |factor| f32::from(factor as i8) * by)
}
