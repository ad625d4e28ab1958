//! Visiting the elements of one layout, in whatever order suits memory.

use super::bit_pointer::BitPointer;
use super::walk::{DST, Walk};
use crate::cpu::memory::LINE;
use crate::dtype::DType;
use crate::execute::{Access, Order, Outcome, Task, Workload, execute};
use std::ops::Range;

/// The bytes of a contiguous layout that make one part. A longer burst of prefetches stalls the CPU.
pub(super) const PIECE: usize = 8 * LINE;
pub(super) const PATCH_BYTES: usize = 16 << 10;

/// # Safety
/// `visit` may be given each piece of the `len` bytes at `data`, or several together, once.
#[inline(always)]
pub(super) unsafe fn for_each_piece<O: Outcome>(
    data: *mut u8,
    len: usize,
    visit: impl Fn(*mut u8, usize, Access) -> O + Sync,
) -> O {
    let data = &BitPointer::of(data);
    let visit_pieces = |pieces: Range<usize>, access| {
        let start = pieces.start * PIECE;
        visit(data.byte.wrapping_add(start), len.min(pieces.end * PIECE) - start, access)
    };
    // SAFETY: the caller's promise.
    unsafe { scan(len.div_ceil(PIECE), PIECE, len, visit_pieces) }
}

/// # Safety
/// `visit` may be given each patch once: its lengths, its start, and how far on the next one starts.
pub(super) unsafe fn for_each_patch<O: Outcome>(
    walk: &Walk,
    dtype: DType,
    data: BitPointer,
    visit: impl Fn(&[usize], *mut u8, isize) -> O + Sync,
) -> O {
    let visit_patches = |patches, _| {
        let mut total = O::default();
        walk.for_each_patch(patches, |patch| {
            total.absorb(visit(patch.lens, data.offset(patch.start[DST], dtype).byte, patch.to_next[DST]))
        });
        total
    };
    // SAFETY: the caller's promise.
    unsafe { scan(walk.patch_count(), walk.patch_len(), dtype.bytes_of(walk.count()), visit_patches) }
}

/// Runs a job on one thread, because fills and counts take no options.
///
/// # Safety
/// `work` may be given each part once.
#[inline(always)]
pub(super) unsafe fn scan<O: Outcome>(
    parts: usize,
    part_len: usize,
    bytes_moved: usize,
    work: impl Fn(Range<usize>, Access) -> O + Sync,
) -> O {
    let workload = Workload { parts, part_len, bytes_moved, order: Order::Any };
    let mut total = O::default();
    // SAFETY: the caller's promise.
    unsafe { execute(&Task::new(workload, work), 1, &mut total) };
    total
}
