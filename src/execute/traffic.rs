//! Walking through a job's parts in the order that suits memory.

use super::access::Access;
use super::job::{Job, Order, Outcome, Workload};
use crate::kernel::memory::finish_streaming;
use std::ops::Range;

/// No cache that matters is smaller, so shorter jobs need not ask.
pub(crate) const ALWAYS_CACHED: usize = 1 << 20;

/// The interleaved streams of accesses that it takes to keep memory busy.
const STREAMS: usize = 4;

/// The elements that a stream takes at its turn. Longer bursts of prefetches fill the CPU's queue of misses.
const TURN: usize = 128;

/// Runs some parts of a job on this thread.
///
/// # Safety
/// As for [`Job::run`].
pub(super) unsafe fn walk<J: Job>(job: &J, workload: &Workload, parts: Range<usize>) -> J::Outcome {
    // SAFETY: the caller's promise, and each part is given once.
    let run = |parts, access| unsafe { job.run(parts, access) };
    let Some(streamed) = hardware::streamed_streams(workload.bytes_moved) else { return run(parts, Access::Cached) };
    let access = |stream| if stream < streamed { Access::Streamed } else { Access::Prefetched };
    let (mut total, mut rest) = (J::Outcome::default(), parts);
    if workload.order == Order::Any && !J::Outcome::DEPENDS_ON_ORDER {
        let turn = (TURN / workload.part_len).max(1);
        // An odd number of turns keeps the streams out of each other's cache sets.
        let rounds = (rest.len() / turn / STREAMS).checked_sub(1).map_or(0, |fewer| fewer | 1);
        for round in 0..rounds {
            for stream in 0..STREAMS {
                let first = rest.start + (stream * rounds + round) * turn;
                total.absorb(run(first..first + turn, access(stream)));
            }
        }
        rest.start += STREAMS * rounds * turn;
    }
    if !rest.is_empty() {
        let is_in_place = matches!(workload.order, Order::InPlace { .. });
        total.absorb(run(rest, if is_in_place { Access::Prefetched } else { access(STREAMS - 1) }));
    }
    finish_streaming();
    total
}

#[cfg(target_arch = "x86_64")]
mod hardware {
    use super::{ALWAYS_CACHED, STREAMS};
    use std::arch::x86_64::{__cpuid, __cpuid_count, CpuidResult};
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    /// How many of the streams should store past the cache; `None` where the cache holds the job.
    pub fn streamed_streams(bytes_moved: usize) -> Option<usize> {
        static CACHE_BYTES: AtomicUsize = AtomicUsize::new(0);
        static MODEL: AtomicUsize = AtomicUsize::new(0);
        /// Cascade Lake and Cooper Lake are the same model.
        const SKYLAKE_SERVER: usize = 0x5_0650;
        if bytes_moved <= ALWAYS_CACHED || bytes_moved <= remembered(&CACHE_BYTES, last_level_cache_bytes) / 2 {
            return None;
        }
        // A core of a Skylake server streams more slowly than it stores, though a mix beats both.
        let model = remembered(&MODEL, || __cpuid(1).eax as usize & 0xfff_0ff0);
        Some(if model == SKYLAKE_SERVER { 1 } else { STREAMS })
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
}

#[cfg(not(target_arch = "x86_64"))]
mod hardware {
    /// Arm's cores notice a stream of whole lines by themselves, and stop caching it.
    pub fn streamed_streams(_: usize) -> Option<usize> {
        None
    }
}
