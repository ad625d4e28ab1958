//! From f32 to blocks: what ggml's reference rules and the searches have in common.

use crate::cpu::memory::Upcoming;
use crate::cpu::unaligned::{Unaligned, slots};
use crate::cpu::{Loop, Room, Signature, Vectors};
use bytemuck::Pod;
use std::cell::Cell;
use std::marker::PhantomData;
use std::mem::MaybeUninit;

pub(crate) enum Encoding {}

impl Signature for Encoding {
    type Dst = Room;
    type Params<'a> = EncodeParams<'a>;
    type Output = usize;
}

#[derive(Clone, Copy)]
pub(crate) struct EncodeParams<'a> {
    pub upcoming: Upcoming,
    /// Where to count the sources that overflow, as the loss report defines it.
    pub overflowed: Option<&'a Cell<u64>>,
    /// A weight for each source, finite and not negative.
    pub importance: Option<&'a [f32]>,
}

impl EncodeParams<'_> {
    pub const PLAIN: Self = Self { upcoming: Upcoming::NONE, overflowed: None, importance: None };

    /// Calls `count` only if there is a loss report.
    #[inline(always)]
    pub(super) fn count_overflows(&self, count: impl FnOnce() -> usize) {
        if let Some(total) = self.overflowed {
            total.set(total.get() + count() as u64);
        }
    }
}

pub(super) trait Encode {
    type Block: Pod;

    /// `src` has the f32 of whole blocks.
    fn encode<C: Vectors>(cpu: C, src: &[u8], params: EncodeParams, blocks: &mut BlockWriter<Self::Block>);
}

/// The room for the blocks that are still to come.
pub(super) struct BlockWriter<'a, B>(std::slice::IterMut<'a, MaybeUninit<Unaligned<B>>>);

impl<B> BlockWriter<'_, B> {
    #[inline(always)]
    pub fn push(&mut self, block: B) {
        self.0.next().expect("there is room for the blocks").write(Unaligned(block));
    }
}

pub(super) struct Encoder<E>(PhantomData<E>);

// SAFETY: only `push` uses up room, and it writes what it uses.
unsafe impl<C: Vectors, E: Encode> Loop<C, Encoding> for Encoder<E> {
    #[inline(always)]
    fn run(cpu: C, src: &[u8], dst: &mut Room, params: &EncodeParams, _: u64) -> usize {
        let (start, mut blocks) = (dst.as_ptr().addr(), BlockWriter(slots(dst).iter_mut()));
        E::encode(cpu, src, *params, &mut blocks);
        blocks.0.as_slice().as_ptr().addr() - start
    }
}
