//! A run of source elements together with the place for their results.

use crate::dtype::DType;
use crate::kernel::Space;
use std::slice;

/// Raw pointers, because the two sides may be the same memory.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub src: *const u8,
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
    pub fn skip(self, count: usize) -> Self {
        Self {
            src: self.src.wrapping_add(count * self.src_size),
            dst: self.dst.wrapping_add(count * self.dst_size),
            count: self.count - count,
            index: self.index.wrapping_add(count as u64),
            ..self
        }
    }

    #[inline(always)]
    pub fn take(self, most: usize) -> Self {
        Self { count: self.count.min(most), ..self }
    }

    /// Consecutive parts of `length` elements, the last perhaps shorter.
    #[inline(always)]
    pub fn parts(self, length: usize) -> impl Iterator<Item = Self> {
        let starts = std::iter::successors(Some(0), move |start| Some(start + length));
        starts.take_while(move |&start| start < self.count).map(move |start| self.skip(start).take(length))
    }

    #[inline(always)]
    pub fn src_bytes(self) -> usize {
        self.count * self.src_size
    }

    #[inline(always)]
    pub fn dst_bytes(self) -> usize {
        self.count * self.dst_size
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
    pub unsafe fn destination<'a>(self) -> &'a mut Space {
        // SAFETY: the caller's promise.
        unsafe { slice::from_raw_parts_mut(self.dst.cast(), self.dst_bytes()) }
    }
}
