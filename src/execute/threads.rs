//! Sharing a job among threads, a chunk of parts at a time.

#![forbid(unsafe_code)]

use super::job::{Order, Outcome, Workload};
use super::os;
use crate::cancellation;
use crate::cpu::DefaultFloatEnv;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

/// The elements that a thread takes at a time. Sums are rounded by chunk, so this must not depend on the machine.
pub(super) const CHUNK: usize = 1 << 17;

/// A lower cost than this does not repay starting a thread.
const COST_PER_THREAD: usize = 4 << 20;

/// Gives `run` each chunk of parts once, in the default floating-point environment, and adds its outcomes to `total`.
#[inline(never)]
pub(super) fn share<T: Outcome>(
    workload: &Workload,
    allowed: u32,
    total: &mut T,
    run: &(dyn Fn(Range<usize>) -> T + Sync),
) {
    let useful = (workload.cost / COST_PER_THREAD).min(allowed as usize).min(workload.parts);
    let threads = if useful < 2 { 1 } else { useful.min(os::cpu_count()) };
    let is_whole = threads == 1 && !T::DEPENDS_ON_ORDER;
    let chunk_parts = if is_whole { workload.parts } else { (CHUNK / workload.part_len).max(1) };
    let turns = Turns::new(workload.parts.div_ceil(chunk_parts), workload.order, T::DEPENDS_ON_ORDER);
    let total = Mutex::new(total);
    let commit = |outcome| total.lock().unwrap_or_else(PoisonError::into_inner).absorb(outcome);
    let worker = || {
        let _env = DefaultFloatEnv::enter();
        // Where the order does not matter, each thread sums privately and takes the lock only once.
        let mut own = T::default();
        while let Some(chunk) = turns.take() {
            let first = chunk * chunk_parts;
            let outcome = run(first..workload.parts.min(first.saturating_add(chunk_parts)));
            if turns.finish_in_order { turns.finish(chunk, || commit(outcome)) } else { own.absorb(outcome) }
        }
        if !turns.finish_in_order {
            commit(own);
        }
    };
    if threads == 1 { worker() } else { cancellation::postponed(|| os::run_on(threads, &worker)) }
}

/// Which chunk comes next, and which have ended.
struct Turns {
    chunks: usize,
    /// The widths of the source and of the results, where results overwrite the sources of earlier chunks.
    narrowing: Option<(usize, usize)>,
    finish_in_order: bool,
    taken: AtomicUsize,
    finished: AtomicUsize,
}

impl Turns {
    fn new(chunks: usize, order: Order, sums_in_order: bool) -> Self {
        let narrowing = match order {
            Order::InPlace { src_bits, dst_bits } if dst_bits < src_bits => Some((src_bits, dst_bits)),
            _ => None,
        };
        let finish_in_order = sums_in_order || narrowing.is_some();
        Self { chunks, narrowing, finish_in_order, taken: AtomicUsize::new(0), finished: AtomicUsize::new(0) }
    }

    /// The next chunk, once the sources that it overwrites have been read.
    fn take(&self) -> Option<usize> {
        let chunk = Some(self.taken.fetch_add(1, Ordering::Relaxed)).filter(|&chunk| chunk < self.chunks)?;
        if let Some((src_bits, dst_bits)) = self.narrowing {
            self.wait_until_finished(chunk.min(((chunk + 1) * dst_bits).div_ceil(src_bits)));
        }
        Some(chunk)
    }

    fn finish(&self, chunk: usize, commit: impl FnOnce()) {
        self.wait_until_finished(chunk);
        commit();
        self.finished.store(chunk + 1, Ordering::Release);
    }

    fn wait_until_finished(&self, chunks: usize) {
        while self.finished.load(Ordering::Acquire) < chunks {
            std::thread::yield_now();
        }
    }
}
