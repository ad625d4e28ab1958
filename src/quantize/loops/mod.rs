//! The loops of scaled conversion.
//!
//! The *blockwise* loops, `encode` and `decode`, take blocks of 16 columns or more, or of one, with ordinary scales and
//! values. They say so when they meet anything else, and the *elementwise* loops then do the work again.

mod codes;
mod decode;
mod elementwise;
mod encode;
mod extremes;
mod factors;
mod find;
mod scale_types;
mod scales;
mod search;

pub(super) use decode::decoder;
pub(super) use elementwise::{ELEMENTWISE_RUN, Elementwise, ElementwiseScratch, count_overflows};
pub(super) use encode::{Checks, encoder, finding_encoder};
pub(super) use extremes::{Extremes, Scan};
pub(super) use factors::{Factors, FactorsOf};
pub(super) use find::Blocks;
pub(super) use search::search_scales;

use super::format::Format;
use crate::cpu::memory::Upcoming;
use crate::cpu::{Kernel, Room, Signature};
use bytemuck::Pod;

/// The elements in a vector of f32. The blockwise loops take no fewer neighbours than this.
pub(super) const VECTOR_LEN: usize = 16;

/// The signature of the blockwise loops. They give `None` if they met something that is not ordinary.
pub(crate) enum Blockwise {}

impl Signature for Blockwise {
    type Dst = Room;
    type Params<'a> = Run<'a>;
    type Output = Option<u64>;
}

/// Neighbouring elements that a blockwise loop converts. They start with a block or lie within one, the last block has
/// at least [`VECTOR_LEN`] of them, and each block's codes fill whole bytes.
#[derive(Clone, Copy)]
pub(crate) struct Run<'a> {
    pub format: &'a Format,
    pub factors: FactorsOf,
    pub upcoming: Upcoming,
    /// Only the encoder reads it.
    pub checks: Checks,
}

impl Run<'_> {
    /// # Safety
    /// The slices hold the f32 and the codes of such a run, `factors` has its blocks, and the kernel is for its format.
    #[inline(always)]
    pub unsafe fn with(&self, kernel: Kernel<Blockwise>, src: &[u8], dst: &mut Room) -> Option<u64> {
        kernel.run(src, dst, self, 0)
    }
}

/// # Safety
/// A `T` is readable `offset` bytes after `start`.
#[inline(always)]
unsafe fn read<T: Pod>(start: *const u8, offset: usize) -> T {
    // SAFETY: the caller's promise.
    unsafe { start.add(offset).cast::<T>().read_unaligned() }
}

/// # Safety
/// A `T` is writable `offset` bytes after `start`.
#[inline(always)]
unsafe fn write<T: Pod>(start: *mut u8, offset: usize, value: T) {
    // SAFETY: the caller's promise.
    unsafe { start.add(offset).cast::<T>().write_unaligned(value) }
}

/// The bytes of `count` codes that fill whole bytes, where sixteen are a `P`.
#[inline(always)]
fn packed_bytes<P>(count: usize) -> usize {
    match size_of::<P>() {
        8 => count / 2,
        12 => count / 4 * 3,
        bytes => count * (bytes / VECTOR_LEN),
    }
}
