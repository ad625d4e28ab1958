//! Giving the executor work that is made of numbered parts.

use super::bit_pointer::BitPointer;
use crate::cpu::DefaultFloatEnv;
use crate::cpu::memory::LINE;
use crate::execute::{Access, Order, Outcome, Window, Work};
use std::ops::Range;

/// The bytes of a contiguous layout that make one part. A longer burst of prefetches stalls the CPU.
pub(super) const PIECE: usize = 8 * LINE;

#[derive(Clone, Copy)]
pub(super) struct Parts {
    pub count: usize,
    /// About how many elements each has.
    pub len: usize,
    /// Read and written, in all.
    pub bytes_moved: usize,
    pub order: Order,
}

impl Parts {
    /// Gives `run` ranges that cover the parts, in the default floating-point environment, and adds their outcomes to
    /// `total`.
    ///
    /// # Safety
    /// `run` may be given each part once, on any thread if `threads` is above 1.
    pub unsafe fn drive<T: Outcome>(
        self,
        threads: u32,
        total: &mut T,
        run: &(dyn Fn(Range<usize>, Access) -> T + Sync),
    ) {
        let (Self { count, len, bytes_moved, order }, _env) = (self, DefaultFloatEnv::enter());
        let window = Window::whole(1, count);
        let work = Work { window, cell_len: len, part_cells: 1, bytes_moved, element_cost: 0, order, threads };
        // SAFETY: the caller's promise.
        unsafe { work.drive(total, |parts, access| run(parts.column..parts.end_column(), access)) }
    }

    /// As [`Parts::drive`] on this thread, since fills and counts take no options.
    ///
    /// # Safety
    /// The same.
    pub unsafe fn sum<T: Outcome>(self, run: impl Fn(Range<usize>, Access) -> T + Sync) -> T {
        let mut total = T::default();
        // SAFETY: the caller's promise.
        unsafe { self.drive(1, &mut total, &run) };
        total
    }
}

/// # Safety
/// `visit` may be given each piece of the `len` bytes at `data`, or several together, once.
pub(super) unsafe fn for_each_piece<T: Outcome>(
    data: *mut u8,
    len: usize,
    visit: impl Fn(*mut u8, usize, Access) -> T + Sync,
) -> T {
    let data = &BitPointer::of(data);
    let visit_pieces = |pieces: Range<usize>, access| {
        let start = pieces.start * PIECE;
        visit(data.byte.wrapping_add(start), len.min(pieces.end * PIECE) - start, access)
    };
    // SAFETY: the caller's promise.
    unsafe { Parts { count: len.div_ceil(PIECE), len: PIECE, bytes_moved: len, order: Order::Any }.sum(visit_pieces) }
}
