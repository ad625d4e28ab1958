//! A run of source elements together with the place for their results.

use crate::dtype::DType;
use crate::kernel::Space;
use std::ops::Range;
use std::slice;

/// Raw pointers, because the two sides may be the same memory.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub src: *const u8,
    /// Null when the results are only measured.
    pub dst: *mut u8,
    pub src_size: usize,
    pub dst_size: usize,
    pub count: usize,
    /// Of the first element, within the whole job.
    pub index: u64,
    pub is_in_place: bool,
}

// SAFETY: it is only addresses; those who use them keep their parts apart.
unsafe impl Sync for Span {}

impl Span {
    #[inline(always)]
    pub fn new(src: *const u8, src_type: DType, dst: *mut u8, dst_type: DType, count: usize, index: u64) -> Self {
        Self { src, dst, src_size: src_type.size(), dst_size: dst_type.size(), count, index, is_in_place: src == dst }
    }

    #[inline(always)]
    pub fn part(self, Range { start, end }: Range<usize>) -> Self {
        Self {
            src: self.src.wrapping_add(start * self.src_size),
            dst: if self.dst.is_null() { self.dst } else { self.dst.wrapping_add(start * self.dst_size) },
            count: end.min(self.count) - start,
            index: self.index.wrapping_add(start as u64),
            ..self
        }
    }

    /// Consecutive parts of `length` elements, the last perhaps shorter.
    #[inline(always)]
    pub fn parts(self, length: usize) -> impl Iterator<Item = Self> {
        let starts = std::iter::successors(Some(0), move |start| Some(start + length));
        starts.take_while(move |&start| start < self.count).map(move |start| self.part(start..start + length))
    }

    #[inline(always)]
    pub fn src_bytes(self) -> usize {
        self.count * self.src_size
    }

    #[inline(always)]
    pub fn dst_bytes(self) -> usize {
        self.count * self.dst_size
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
    pub unsafe fn destination<'a>(self) -> &'a mut Space {
        // SAFETY: the caller's promise.
        unsafe { slice::from_raw_parts_mut(self.dst.cast(), self.dst_bytes()) }
    }
}
