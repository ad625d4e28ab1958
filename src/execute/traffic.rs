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
    let Some(streamed) = streamed_streams(workload.bytes_moved) else { return run(parts, Access::Cached) };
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

/// How many of the streams should store past the cache; `None` where the cache holds the job.
#[cfg(target_arch = "x86_64")]
fn streamed_streams(bytes_moved: usize) -> Option<usize> {
    use crate::kernel::machine::{is_skylake_server, last_level_cache_bytes};
    let is_cached = bytes_moved <= ALWAYS_CACHED || bytes_moved <= last_level_cache_bytes() / 2;
    // A core of a Skylake server streams more slowly than it stores, though a mix beats both.
    (!is_cached).then(|| if is_skylake_server() { 1 } else { STREAMS })
}

/// Arm's cores notice a stream of whole lines by themselves, and stop caching it.
#[cfg(not(target_arch = "x86_64"))]
fn streamed_streams(_: usize) -> Option<usize> {
    None
}
