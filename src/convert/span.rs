//! A run of source elements together with the place for their results.

use crate::cpu::Room;
use crate::cpu::memory::LINE;
use crate::dtype::{DType, bytes_for};
use crate::execute::Order;
use std::ops::Range;
use std::slice;

/// Raw pointers, because the two sides may be the same memory.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub src: *const u8,
    pub dst: *mut u8,
    src_bits: usize,
    dst_bits: usize,
    pub count: usize,
    /// Of the first element, within the caller's data.
    pub position: u64,
}

// SAFETY: it is only addresses; those who use them keep their parts apart.
unsafe impl Sync for Span {}

/// So many elements of any type fill whole bytes.
const ANY_GROUP: usize = 4;

#[inline(always)]
fn bytes(count: usize, bits: usize) -> usize {
    bytes_for(count, bits) as usize
}

impl Span {
    #[inline(always)]
    pub fn new(src: *const u8, src_type: DType, dst: *mut u8, dst_type: DType, count: usize, position: u64) -> Self {
        Self { src, dst, src_bits: src_type.bits(), dst_bits: dst_type.bits(), count, position }
    }

    /// The elements in `range`, which starts on a byte on both sides and may reach past the end.
    #[inline(always)]
    pub fn slice(self, Range { start, end }: Range<usize>) -> Self {
        Self {
            src: self.src.wrapping_add(bytes(start, self.src_bits)),
            dst: self.dst.wrapping_add(bytes(start, self.dst_bits)),
            count: end.min(self.count) - start,
            position: self.position.wrapping_add(start as u64),
            ..self
        }
    }

    /// Consecutive strips of `length` elements, the last perhaps shorter.
    #[inline(always)]
    pub fn strips(self, length: usize) -> impl Iterator<Item = Self> {
        (0..self.count.div_ceil(length)).map(move |strip| self.slice(strip * length..(strip + 1) * length))
    }

    #[inline(always)]
    pub fn order(self) -> Order {
        if self.src == self.dst {
            Order::InPlace { src_bits: self.src_bits, dst_bits: self.dst_bits }
        } else {
            Order::Any
        }
    }

    /// How many elements to convert apart, so that the vectors of the rest do not straddle the wider side's lines.
    #[inline(always)]
    pub fn unaligned_head(self) -> usize {
        /// Shorter runs gain less than a second call costs.
        const WORTH_ALIGNING: usize = 1024;
        if self.count < WORTH_ALIGNING {
            return 0;
        }
        let wider =
            if self.src_bits > self.dst_bits { (self.src, self.src_bits) } else { (self.dst as _, self.dst_bits) };
        self.elements_before_line(wider)
    }

    /// As [`Span::unaligned_head`] for the destination, whose whole lines can then be streamed.
    #[inline(always)]
    pub fn unaligned_dst_head(self) -> usize {
        self.elements_before_line((self.dst, self.dst_bits)).min(self.count)
    }

    #[inline(always)]
    fn elements_before_line(self, (start, bits): (*const u8, usize)) -> usize {
        let elements = (8 * (start.addr().wrapping_neg() % LINE)) >> bits.ilog2();
        if (self.src_bits | self.dst_bits).is_multiple_of(8) { elements } else { elements & !(ANY_GROUP - 1) }
    }

    #[inline(always)]
    pub fn src_bytes(self) -> usize {
        bytes(self.count, self.src_bits)
    }

    #[inline(always)]
    pub fn dst_bytes(self) -> usize {
        bytes(self.count, self.dst_bits)
    }

    #[inline(always)]
    pub fn bytes_moved(self) -> usize {
        self.src_bytes() + self.dst_bytes()
    }

    /// # Safety
    /// The source is readable, and nothing writes to it during `'a`.
    #[inline(always)]
    pub unsafe fn source<'a>(self) -> &'a [u8] {
        // SAFETY: the caller's promise.
        unsafe { slice::from_raw_parts(self.src, self.src_bytes()) }
    }

    /// # Safety
    /// The destination is writable, and nothing else uses it during `'a`.
    #[inline(always)]
    pub unsafe fn destination<'a>(self) -> &'a mut Room {
        // SAFETY: the caller's promise.
        unsafe { slice::from_raw_parts_mut(self.dst.cast(), self.dst_bytes()) }
    }
}
