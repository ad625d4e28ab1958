//! Walking through a job's parts in the order that suits memory.

#![forbid(unsafe_code)]

use super::access::Access;
use super::job::{Order, Outcome, Workload};
use crate::cpu::memory::finish_streaming;
use std::ops::Range;

/// Jobs of up to this many bytes are assumed to fit the cache, without asking the CPU for its size.
pub(crate) const ALWAYS_CACHED: usize = 1 << 20;

/// In elements, unless a part is longer. Longer bursts of prefetches fill the CPU's queue of misses.
const BURST: usize = 128;

/// The access pattern that gives a CPU its best memory bandwidth, for jobs that exceed the cache.
struct Manner {
    /// The job is split into this many sequential streams, which are interleaved. Each has its own kind of access.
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
        // An odd number of rounds keeps the streams from lying a power of two apart, which causes cache-set conflicts.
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
    if bytes_moved <= ALWAYS_CACHED {
        return None;
    }
    // Intel's servers share one large cache among dozens of cores, so a job cannot count on half of it.
    let most_cached = if is_amd() { usize::MAX } else { 16 << 20 };
    if bytes_moved <= most_cached.min(last_level_cache_bytes() / 2) {
        return None;
    }
    Some(if is_amd() && is_x86_feature_detected!("avx512f") {
        // From Zen 4 on, the hardware prefetcher keeps up with one stream, and software prefetches only compete with
        // it.
        Manner { streams: &[Streamed], bursts: 2 }
    } else if is_amd() {
        Manner { streams: &[PrefetchedAndStreamed; 2], bursts: 2 }
    } else if is_skylake_server() {
        // Here streaming stores are slower than ordinary ones, but a mix of the two beats either.
        Manner { streams: &[PrefetchedAndStreamed, Prefetched, Prefetched, Prefetched], bursts: 1 }
    } else {
        Manner { streams: &[PrefetchedAndStreamed; 4], bursts: 1 }
    })
}

/// Arm's cores detect sequential writes of whole cache lines, and bypass the cache by themselves.
#[cfg(not(target_arch = "x86_64"))]
fn manner(_: usize) -> Option<Manner> {
    None
}
