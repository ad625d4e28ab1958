//! Walking through a job's parts in the order that suits memory.

#![forbid(unsafe_code)]

use super::access::Access;
use super::job::{Order, Outcome, Workload};
use crate::cpu::memory::finish_streaming;
use std::ops::Range;

/// No cache that matters is smaller, so shorter jobs need not ask.
pub(crate) const ALWAYS_CACHED: usize = 1 << 20;

/// In elements, unless a part is longer. Longer bursts of prefetches fill the CPU's queue of misses.
const BURST: usize = 128;

/// What keeps a CPU's memory busy, beyond the cache.
struct Manner {
    /// The streams that take turns, and how each reaches memory.
    streams: &'static [Access],
    /// How many bursts a stream takes at its turn.
    bursts: usize,
}

/// Gives `run` each of some parts once, on this thread.
pub(super) fn walk<T: Outcome>(workload: &Workload, parts: Range<usize>, run: impl Fn(Range<usize>, Access) -> T) -> T {
    let Some(Manner { streams, bursts }) = manner(workload.bytes_moved) else { return run(parts, Access::Cached) };
    let (mut total, mut rest) = (T::default(), parts);
    if workload.order == Order::Any && !T::DEPENDS_ON_ORDER {
        let turn = bursts * (BURST / workload.part_len).max(1);
        // An odd number of turns keeps the streams out of each other's cache sets.
        let rounds = (rest.len() / turn / streams.len()).checked_sub(1).map_or(0, |fewer| fewer | 1);
        for round in 0..rounds {
            for (stream, &access) in streams.iter().enumerate() {
                let first = rest.start + (stream * rounds + round) * turn;
                total.absorb(run(first..first + turn, access));
            }
        }
        rest.start += streams.len() * rounds * turn;
    }
    if !rest.is_empty() {
        let is_in_place = matches!(workload.order, Order::InPlace { .. });
        total.absorb(run(rest, if is_in_place { Access::Prefetched } else { streams[streams.len() - 1] }));
    }
    finish_streaming();
    total
}

/// `None` where the cache holds the job.
#[cfg(target_arch = "x86_64")]
fn manner(bytes_moved: usize) -> Option<Manner> {
    use crate::cpu::machine::{is_amd, is_skylake_server, last_level_cache_bytes};
    use Access::*;
    if bytes_moved <= ALWAYS_CACHED || bytes_moved <= last_level_cache_bytes() / 2 {
        return None;
    }
    Some(if is_amd() && is_x86_feature_detected!("avx512f") {
        // From Zen 4 on, its own prefetcher keeps up with one stream, and ours would only take its place in the queue.
        Manner { streams: &[Streamed], bursts: 2 }
    } else if is_amd() {
        Manner { streams: &[PrefetchedAndStreamed; 2], bursts: 2 }
    } else if is_skylake_server() {
        // A core streams more slowly than it stores, though a mix beats both.
        Manner { streams: &[PrefetchedAndStreamed, Prefetched, Prefetched, Prefetched], bursts: 1 }
    } else {
        Manner { streams: &[PrefetchedAndStreamed; 4], bursts: 1 }
    })
}

/// Arm's cores notice a stream of whole lines by themselves, and stop caching it.
#[cfg(not(target_arch = "x86_64"))]
fn manner(_: usize) -> Option<Manner> {
    None
}
