//! What the executor asks of a job.

use super::access::Access;
use std::ops::Range;

/// Work that may be cut between its *parts*. No two parts write the same byte, unless it is given one thread.
pub(crate) trait Job: Sync {
    type Outcome: Outcome;

    fn workload(&self) -> Workload;

    /// Its time, where a byte of memory traffic takes 1. That decides how many threads it repays.
    fn cost(&self) -> usize {
        self.workload().bytes_moved
    }

    /// Does some parts, in the default floating-point environment. Float arithmetic belongs in kernels, because the
    /// compiler may move what it inlines out of that environment.
    ///
    /// # Safety
    /// The job's memory is valid, and each part runs once, in an order that the workload allows.
    unsafe fn run(&self, parts: Range<usize>, access: Access) -> Self::Outcome;
}

/// A job that is a closure.
pub(crate) struct Task<F>(Workload, F);

impl<F> Task<F> {
    /// `run` may rely on all that [`Job::run`] may.
    #[inline(always)]
    pub fn new<T>(workload: Workload, run: F) -> Self
    where
        F: Fn(Range<usize>, Access) -> T,
    {
        Self(workload, run)
    }
}

impl<T: Outcome, F: Fn(Range<usize>, Access) -> T + Sync> Job for Task<F> {
    type Outcome = T;

    #[inline(always)]
    fn workload(&self) -> Workload {
        self.0
    }

    #[inline(always)]
    unsafe fn run(&self, parts: Range<usize>, access: Access) -> T {
        self.1(parts, access)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Workload {
    pub parts: usize,
    /// About how many elements a part has; at least 1. Beyond the cache, parts of a few hundred bytes work best.
    pub part_len: usize,
    /// Read and written, in all.
    pub bytes_moved: usize,
    pub order: Order,
}

/// How the parts may be ordered.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Order {
    Any,
    /// Each chunk runs in one call, from its first part to its last.
    Ascending,
    /// As `Ascending`, and the results overwrite their sources, which are at least as wide.
    InPlace {
        src_bits: usize,
        dst_bits: usize,
    },
}

/// What the parts of a job add up to.
pub(crate) trait Outcome: Default + Send {
    /// Whether the sum is rounded. The executor then adds the same chunks in the same order on any machine.
    const DEPENDS_ON_ORDER: bool = false;

    fn absorb(&mut self, other: Self);
}

impl Outcome for () {
    #[inline(always)]
    fn absorb(&mut self, (): Self) {}
}

impl Outcome for usize {
    #[inline(always)]
    fn absorb(&mut self, other: Self) {
        *self += other;
    }
}
