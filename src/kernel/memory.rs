//! Moving data that the cache does not hold.

use super::cpu::Space;
#[cfg(target_arch = "x86_64")]
pub(super) use hardware::is_skylake_server;

pub(crate) const LINE: usize = 64;

/// The interleaved streams of accesses that it takes to keep memory busy.
const STREAMS: usize = 4;

/// How a run of elements should go through memory.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Traffic {
    /// From start to end.
    Cached,
    /// In [`STREAMS`] streams. The stores of `streamed` of them go past the cache, which saves reading the destination.
    #[cfg_attr(not(target_arch = "x86_64"), expect(dead_code))]
    Interleaved { streamed: usize },
}

impl Traffic {
    /// No cache that matters is smaller, so shorter runs need not ask.
    pub const ALWAYS_CACHED: usize = 1 << 20;

    /// For a job that reads and writes `byte_count` bytes in all.
    #[inline]
    pub fn of(byte_count: usize) -> Self {
        if byte_count <= Self::ALWAYS_CACHED { Self::Cached } else { hardware::traffic(byte_count) }
    }
}

/// Gives `visit` the stream and the number of nearly all of so many pieces, taking them from the streams in turn.
/// It returns how many; the few that are left are the last.
#[inline(always)]
pub(crate) fn interleave(pieces: usize, mut visit: impl FnMut(usize, usize)) -> usize {
    // An odd number of pieces in each keeps the streams out of each other's cache sets.
    let rounds = (pieces / STREAMS).checked_sub(1).map_or(0, |fewer| fewer | 1);
    for round in 0..rounds {
        for stream in 0..STREAMS {
            visit(stream, stream * rounds + round);
        }
    }
    rounds * STREAMS
}

#[inline(always)]
pub(crate) fn prefetch(start: *const u8, byte_count: usize) {
    for line in 0..byte_count.div_ceil(LINE) {
        hardware::prefetch(start.wrapping_add(line * LINE));
    }
}

/// Asks for the lines that a loop will need after it has moved on a little from these.
#[inline(always)]
pub(crate) fn prefetch_after(start: *const u8, byte_count: usize) {
    const DISTANCE: usize = 768;
    prefetch(start.wrapping_add(DISTANCE), byte_count);
}

/// Copies past the cache, and makes the copies visible to other threads when it is dropped.
pub(crate) struct Streamer;

impl Streamer {
    #[inline(always)]
    pub fn copy(&mut self, src: &[u8], dst: &mut Space) {
        if dst.as_ptr().addr().is_multiple_of(LINE) && src.len().is_multiple_of(LINE) {
            hardware::stream_lines(src, dst);
        } else {
            dst.write_copy_of_slice(src);
        }
    }
}

impl Drop for Streamer {
    fn drop(&mut self) {
        hardware::fence();
    }
}

#[cfg(target_arch = "x86_64")]
mod hardware {
    use super::{LINE, STREAMS, Space, Traffic};
    use std::arch::x86_64::*;
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    pub fn traffic(byte_count: usize) -> Traffic {
        static CACHE_BYTES: AtomicUsize = AtomicUsize::new(0);
        if byte_count <= remembered(&CACHE_BYTES, last_level_cache_bytes) / 2 {
            return Traffic::Cached;
        }
        // A core of a Skylake server streams more slowly than it stores, though a mix beats both.
        Traffic::Interleaved { streamed: if is_skylake_server() { 1 } else { STREAMS } }
    }

    /// Cascade Lake and Cooper Lake are the same model.
    pub fn is_skylake_server() -> bool {
        static MODEL: AtomicUsize = AtomicUsize::new(0);
        remembered(&MODEL, || __cpuid(1).eax as usize & 0xfff_0ff0) == 0x5_0650
    }

    /// CPUID takes microseconds under a hypervisor. Racing threads agree.
    fn remembered(cell: &AtomicUsize, find: fn() -> usize) -> usize {
        if cell.load(Relaxed) == 0 {
            cell.store(find(), Relaxed);
        }
        cell.load(Relaxed)
    }

    /// Intel and AMD describe each cache in the same layout, under a leaf of their own.
    fn last_level_cache_bytes() -> usize {
        const TYPICAL: usize = 8 << 20;
        let mut largest = 0;
        for leaf in [4, 0x8000_001d].into_iter().filter(|&leaf| __cpuid(leaf & 0x8000_0000).eax >= leaf) {
            for CpuidResult { ebx, ecx, .. } in (0..8).map(|n| __cpuid_count(leaf, n)).take_while(|c| c.eax & 31 != 0) {
                let (ways, partitions, line, sets) = (ebx >> 22, (ebx >> 12) & 0x3ff, ebx & 0xfff, ecx);
                largest = largest.max([ways, partitions, line, sets].iter().map(|&n| n as usize + 1).product());
            }
        }
        if largest == 0 { TYPICAL } else { largest }
    }

    #[inline(always)]
    pub fn prefetch(address: *const u8) {
        // SAFETY: a prefetch accesses nothing, whatever the address.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) };
    }

    /// `dst` starts on a line.
    #[inline(always)]
    pub fn stream_lines(src: &[u8], dst: &mut Space) {
        for (from, to) in src.as_chunks::<LINE>().0.iter().zip(dst.as_chunks_mut::<LINE>().0) {
            for (quarter, vector) in bytemuck::must_cast::<_, [__m128i; 4]>(*from).into_iter().enumerate() {
                // SAFETY: the store is aligned and within the line, and the `Streamer` fences it.
                unsafe { _mm_stream_si128(to.as_mut_ptr().cast::<__m128i>().add(quarter), vector) };
            }
        }
    }

    pub fn fence() {
        // SAFETY: every x86-64 CPU has it.
        unsafe { _mm_sfence() };
    }
}

/// Arm's cores notice a stream of whole lines by themselves, and stop caching it.
#[cfg(not(target_arch = "x86_64"))]
mod hardware {
    use super::{Space, Traffic};

    pub fn traffic(_: usize) -> Traffic {
        Traffic::Cached
    }

    pub fn prefetch(_: *const u8) {}

    pub fn stream_lines(src: &[u8], dst: &mut Space) {
        dst.write_copy_of_slice(src);
    }

    pub fn fence() {}
}
