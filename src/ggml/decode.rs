//! From blocks to f32.

use super::layouts::Block;
use crate::cpu::memory::Upcoming;
use crate::cpu::unaligned::{Unaligned, slots};
use crate::cpu::{LANES, Lanes, Loop, Room, Signature, Vectors, each, inlined};
use crate::scalar::scale::with_canonical_nan;
use bytemuck::must_cast as cast;
use fearless_simd::prelude::*;
use fearless_simd::{f32x8, f32x16};
use std::marker::PhantomData;

pub(crate) enum Decoding {}

impl Signature for Decoding {
    type Dst = Room;
    type Params<'a> = Upcoming;
    type Output = usize;
}

/// The values of a *slab*: 32 consecutive elements of a block.
pub(super) type Values<C> = [f32x16<C>; 2];

pub(super) trait Decode: Block {
    /// Unpacks the block's scales, and gives the function from a slab's number to its values.
    fn slabs<C: Vectors>(&self, cpu: C) -> impl Fn(usize) -> Values<C>;
}

pub(super) struct Decoder<B>(PhantomData<B>);

// SAFETY: it writes every slab of every block.
unsafe impl<C: Vectors, B: Decode> Loop<C, Decoding> for Decoder<B> {
    #[inline(always)]
    fn run(cpu: C, src: &[u8], dst: &mut Room, &(mut upcoming): &Upcoming, _: u64) -> usize {
        let blocks: &[B] = bytemuck::cast_slice(src);
        let room = &mut slots::<Lanes<f32>>(dst)[..blocks.len() * (B::LEN / LANES)];
        // Only a scale that is not finite can give a NaN, and then none of its values is finite. So it is enough to
        // test some lanes of each block.
        let mut zero_if_finite = f32x8::splat(cpu, 0.0);
        let Some(mut values) = blocks.first().map(inlined!(|block| B::slabs(block, cpu))) else { return 0 };
        // In one loop over all the slabs, a block's unpacked fields stay in memory. They are widened and broadcast
        // faster from there than from registers.
        for (number, slot) in room.iter_mut().enumerate() {
            let (block, slab) = (number / (B::LEN / LANES), number % (B::LEN / LANES));
            if slab == 0 {
                values = blocks[block].slabs(cpu);
            }
            upcoming.prefetch_next();
            let [low, high] = values(slab);
            slot.write(Unaligned(cast([low.to_array(), high.to_array()])));
            if slab == 0 {
                zero_if_finite = high.split().1.mul_add(0.0, zero_if_finite);
            }
        }
        if zero_if_finite.is_nan().any_true() {
            // SAFETY: as above.
            return make_nans_positive(unsafe { room.assume_init_mut() });
        }
        size_of_val(room)
    }
}

/// Makes every NaN canonical, since CPUs differ in its bits. Returns the size of `slabs` in bytes.
#[cold]
#[inline(never)]
fn make_nans_positive(slabs: &mut [Unaligned<Lanes<f32>>]) -> usize {
    for slab in &mut *slabs {
        slab.0 = each(slab.0, with_canonical_nan);
    }
    size_of_val(slabs)
}
