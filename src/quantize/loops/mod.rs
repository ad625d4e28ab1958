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

pub(super) use decode::Decoding;
pub(super) use elementwise::{ELEMENTWISE_RUN, Elementwise, ElementwiseScratch, count_overflows};
pub(super) use encode::{Checks, Encoding};
pub(super) use extremes::{Extremes, Scan};
pub(super) use factors::{Factors, FactorsOf};
pub(super) use find::Blocks;
pub(super) use search::search_scales;

use crate::cpu::memory::Upcoming;
use crate::execute::{Matrix, Window};
use bytemuck::Pod;

/// The elements in a vector of f32. The blockwise loops take no fewer neighbours than this.
pub(super) const VECTOR_LEN: usize = 16;

/// The rows that a blockwise loop converts. Each starts with a block or lies within one, its last block has at least
/// [`VECTOR_LEN`] columns, and each block's codes fill whole bytes.
#[derive(Clone, Copy)]
pub(super) struct Patch {
    values: *mut u8,
    value_stride: usize,
    codes: *mut u8,
    code_stride: usize,
    rows: usize,
    columns: usize,
    factors: FactorsOf,
    upcoming: Upcoming,
}

impl Patch {
    #[inline(always)]
    pub fn new(floats: Matrix, codes: Matrix, window: Window, factors: FactorsOf, upcoming: Upcoming) -> Self {
        Self {
            values: floats.address(window),
            value_stride: floats.byte_stride(),
            codes: codes.address(window),
            code_stride: codes.byte_stride(),
            rows: window.rows,
            columns: window.columns,
            factors,
            upcoming,
        }
    }

    /// Drops the first row, and tells whether any is left.
    #[inline(always)]
    fn next_row(&mut self) -> bool {
        self.rows -= 1;
        if self.rows == 0 {
            return false;
        }
        self.values = self.values.wrapping_add(self.value_stride);
        self.codes = self.codes.wrapping_add(self.code_stride);
        self.factors = self.factors.next_row();
        true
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
