//! What the loops and the executor need of memory: stack room, prefetches, and stores that go past the cache.

use super::kernel::Room;
use super::lanes::{LANES, Lanes};
use std::mem::MaybeUninit;

pub(crate) const LINE: usize = 64;

/// Room on the stack that starts on a cache line.
#[repr(C, align(64))]
pub(crate) struct Scratch<const BYTES: usize>([MaybeUninit<u8>; BYTES]);

impl<const BYTES: usize> Scratch<BYTES> {
    #[inline(always)]
    pub fn new() -> Self {
        Self([MaybeUninit::uninit(); BYTES])
    }

    #[inline(always)]
    pub fn room(&mut self) -> &mut Room {
        &mut self.0
    }
}

#[inline(always)]
pub(crate) fn prefetch(start: *const u8, byte_count: usize) {
    for line in 0..byte_count.div_ceil(LINE) {
        hardware::prefetch(start.wrapping_add(line * LINE));
    }
}

/// How many bytes ahead of itself a loop prefetches.
pub(crate) const PREFETCH_DISTANCE: usize = 768;

/// Prefetches the bytes that lie [`PREFETCH_DISTANCE`] beyond these.
#[inline(always)]
pub(crate) fn prefetch_after(start: *const u8, byte_count: usize) {
    prefetch(start.wrapping_add(PREFETCH_DISTANCE), byte_count);
}

/// A prefetch cursor over elements that will be needed soon. A loop with much to compute prefetches [`LANES`] of them
/// in each iteration, which keeps memory busy without filling the CPU's queue of cache misses.
#[derive(Clone, Copy)]
pub(crate) struct Upcoming {
    next: *const u8,
    step: usize,
}

impl Upcoming {
    pub const NONE: Self = Self { next: std::ptr::null(), step: 0 };

    /// For elements of so many bits.
    #[inline(always)]
    pub fn new(start: *const u8, bits: usize) -> Self {
        Self { next: start, step: bits * LANES / 8 }
    }

    #[inline(always)]
    pub fn is_none(self) -> bool {
        self.step == 0
    }

    /// Those that lie `count` elements later.
    #[inline(always)]
    pub fn after(self, count: usize) -> Self {
        Self { next: self.next.wrapping_add(count / LANES * self.step), ..self }
    }

    #[inline(always)]
    pub(crate) fn prefetch_next(&mut self) {
        // The branch is cheaper than prefetching a dummy address, which would miss the TLB every time because no load
        // touches its page.
        if !self.is_none() {
            prefetch(self.next, size_of::<Lanes<f32>>());
            self.next = self.next.wrapping_add(self.step);
        }
    }
}

/// Copies `src` to `dst`. Whole cache lines get non-temporal stores, which save reading them first.
///
/// # Safety
/// Nothing touches `dst` again until this thread has called [`finish_streaming`].
#[inline(always)]
pub(crate) unsafe fn stream(src: &[u8], dst: &mut Room) {
    let head = (dst.as_ptr().addr().wrapping_neg() % LINE).min(src.len());
    let tail = src.len() - (src.len() - head) % LINE;
    // SAFETY: the caller's promise, and `head` reaches a line unless nothing follows it.
    unsafe { hardware::stream_lines(&src[head..tail], &mut dst[head..tail]) };
    if tail - head < src.len() {
        dst[..head].write_copy_of_slice(&src[..head]);
        dst[tail..].write_copy_of_slice(&src[tail..]);
    }
}

pub(crate) fn finish_streaming() {
    hardware::fence();
}

#[cfg(target_arch = "x86_64")]
mod hardware {
    use super::{LINE, Room};
    use bytemuck::Pod;
    use std::arch::x86_64::*;

    #[inline(always)]
    pub fn prefetch(address: *const u8) {
        // SAFETY: a prefetch accesses nothing, whatever the address.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) };
    }

    /// Uses AVX where the CPU has it. Fewer, wider stores leave more of the store buffer to the loop that computes the
    /// results.
    ///
    /// # Safety
    /// As for [`super::stream`], and `dst` starts on a line.
    #[inline(always)]
    pub unsafe fn stream_lines(src: &[u8], dst: &mut Room) {
        #[target_feature(enable = "avx")]
        unsafe fn with_avx(src: &[u8], dst: &mut Room) {
            // SAFETY: as below.
            for_each_vector(src, dst, |to, vector| unsafe { _mm256_stream_si256(to, vector) });
        }
        // SAFETY: the CPU has the instruction, each store is aligned and within `dst`, and the caller of `stream`
        // fences it.
        unsafe {
            match is_x86_feature_detected!("avx") {
                true => with_avx(src, dst),
                false => for_each_vector(src, dst, |to, vector| _mm_stream_si128(to, vector)),
            }
        }
    }

    #[inline(always)]
    fn for_each_vector<V: Pod>(src: &[u8], dst: &mut Room, store: impl Fn(*mut V, V)) {
        for (from, to) in src.as_chunks::<LINE>().0.iter().zip(dst.as_chunks_mut::<LINE>().0) {
            for (from, to) in from.chunks_exact(size_of::<V>()).zip(to.chunks_exact_mut(size_of::<V>())) {
                store(to.as_mut_ptr().cast(), bytemuck::pod_read_unaligned(from));
            }
        }
    }

    pub fn fence() {
        // SAFETY: every x86-64 CPU has it.
        unsafe { _mm_sfence() };
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod hardware {
    use super::Room;

    pub fn prefetch(_: *const u8) {}

    pub unsafe fn stream_lines(src: &[u8], dst: &mut Room) {
        dst.write_copy_of_slice(src);
    }

    pub fn fence() {}
}
