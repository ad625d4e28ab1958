//! Whether a job prefetches and uses non-temporal (*streaming*) stores. The driver chooses, from the job's size.

use crate::cpu::memory::{prefetch_after, stream};
use crate::cpu::{Room, Scratch};

#[derive(Clone, Copy, PartialEq)]
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code, reason = "only x86-64 streams"))]
pub(crate) enum Access {
    /// The cache holds the job.
    Cached,
    /// The job exceeds the cache, and loops prefetch their sources and destinations.
    Prefetched,
    /// The job exceeds the cache, and results are written with streaming stores.
    Streamed,
    /// Loops prefetch their sources, and results are written with streaming stores.
    PrefetchedAndStreamed,
}

impl Access {
    /// The longest write that can be streamed, in bytes.
    pub const STREAMED_BYTES: usize = 4096;

    #[inline(always)]
    pub fn is_streamed(self) -> bool {
        matches!(self, Self::Streamed | Self::PrefetchedAndStreamed)
    }

    /// Prefetches beyond `src`, if this mode prefetches. The caller is reading in ascending order.
    #[inline(always)]
    pub fn will_read(self, src: &[u8]) {
        if matches!(self, Self::Prefetched | Self::PrefetchedAndStreamed) && src.len() <= Self::STREAMED_BYTES {
            prefetch_after(src.as_ptr(), src.len());
        }
    }

    /// Fills `dst`, which the job does not touch again. `fill` writes room of the same size, and gives it back.
    #[inline(always)]
    pub fn write(self, dst: &mut Room, fill: impl FnOnce(&mut Room) -> &mut [u8]) {
        let (mut scratch, length) = (Scratch::<{ Self::STREAMED_BYTES }>::new(), dst.len());
        let access = if length <= Self::STREAMED_BYTES { self } else { Self::Cached };
        if access == Self::Prefetched {
            prefetch_after(dst.as_ptr().cast(), length);
        }
        let (room, streamed) =
            if access.is_streamed() { (&mut scratch.room()[..length], Some(dst)) } else { (dst, None) };
        let results = fill(room);
        if let Some(dst) = streamed {
            // SAFETY: only the executor chooses to stream, and it finishes that before the job's outcome is seen.
            unsafe { stream(results, dst) };
        }
    }
}
