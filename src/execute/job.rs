//! What the executor knows of a job: work that may be cut between its *parts*.

#![forbid(unsafe_code)]

#[derive(Clone, Copy)]
pub(super) struct Workload {
    pub parts: usize,
    /// About how many elements a part has; at least 1. Beyond the cache, parts of a few hundred bytes work best.
    pub part_len: usize,
    /// Read and written, in all.
    pub bytes_moved: usize,
    /// Its time, where a byte of memory traffic takes 1. That decides how many threads it repays.
    pub cost: usize,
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
