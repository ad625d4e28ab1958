//! The one driver of casts, schemes, ggml's blocks and strided work. It cuts a window into parts, and makes a job of
//! them.

use super::access::Access;
use super::job::{Order, Outcome, Workload};
use super::threads::{CHUNK, share};
use super::traffic::{ALWAYS_CACHED, walk};
use super::window::{Window, divide};

/// The work on a window, which is counted in *cells*: elements, or whole blocks where those cannot be cut.
#[derive(Clone, Copy)]
pub(crate) struct Work {
    pub window: Window,
    /// The elements in a cell.
    pub cell_len: usize,
    /// About how many cells a part should have; at least 1.
    pub part_cells: usize,
    /// Read and written, in all.
    pub bytes_moved: usize,
    /// The time for an element's arithmetic, where a byte of memory traffic takes 1.
    pub element_cost: usize,
    pub order: Order,
    pub threads: u32,
}

impl Work {
    /// Calls `run` on windows that cover the work's own, and adds their outcomes to `total`. Long rows are cut at
    /// multiples of `part_cells`. Other threads get the default floating-point environment, as the caller has.
    ///
    /// # Safety
    /// `run` may be called once for each cell, from any thread, in an order that `order` allows.
    #[inline(always)]
    pub unsafe fn drive<T: Outcome>(self, total: &mut T, run: impl Fn(Window, Access) -> T + Sync) {
        let count = self.window.len().saturating_mul(self.cell_len);
        let cost = count.saturating_mul(self.element_cost).saturating_add(self.bytes_moved);
        if cost <= ALWAYS_CACHED && (!T::DEPENDS_ON_ORDER || count <= CHUNK) {
            return total.absorb(run(self.window, Access::Cached));
        }
        let lead = divide(self.window.column, self.part_cells).1;
        let (height, per_row) = match divide(self.part_cells, self.window.columns).0 {
            0 => (1, (lead + self.window.columns).div_ceil(self.part_cells)),
            height => (height, 1),
        };
        let Self { window, cell_len, part_cells, bytes_moved, order, .. } = self;
        let (parts, part_len) = (window.rows.div_ceil(height) * per_row, part_cells.saturating_mul(cell_len));
        let workload = Workload { parts, part_len, bytes_moved, cost, order };
        let job = Partition { window, part_cells, height, per_row, lead, run };
        share(&workload, self.threads, total, &|chunk| walk(&workload, chunk, |parts, access| job.run(parts, access)));
    }

    /// As [`Work::drive`], with no outcome. Callers that can afford a call for each part share this one copy.
    ///
    /// # Safety
    /// The same.
    #[inline(never)]
    pub unsafe fn drive_dyn(self, run: &(dyn Fn(Window, Access) + Sync)) {
        // SAFETY: the caller's promise.
        unsafe { self.drive(&mut (), run) }
    }
}

/// A part is `height` whole rows, or else one of the `per_row` pieces of a row.
struct Partition<F> {
    window: Window,
    part_cells: usize,
    height: usize,
    per_row: usize,
    /// By how many cells the first piece of a row is short.
    lead: usize,
    run: F,
}

impl<T: Outcome, F: Fn(Window, Access) -> T> Partition<F> {
    /// Neighbouring parts are joined, so there are at most three calls: a row's end, whole rows, and a row's start.
    #[inline(always)]
    fn run(&self, mut parts: std::ops::Range<usize>, access: Access) -> T {
        let (&Self { window, part_cells, .. }, mut total) = (self, T::default());
        while !parts.is_empty() {
            let (band, piece) = divide(parts.start, self.per_row);
            let (row, bands) = (band * self.height, if piece == 0 { divide(parts.len(), self.per_row).0 } else { 0 });
            let pieces = if bands > 0 { bands * self.per_row } else { parts.len().min(self.per_row - piece) };
            let offset = |piece: usize| (piece * part_cells).saturating_sub(self.lead).min(window.columns);
            let (start, end) = if bands > 0 { (0, window.columns) } else { (offset(piece), offset(piece + pieces)) };
            let rows = (bands.max(1) * self.height).min(window.rows - row);
            let joined = Window { row: window.row + row, rows, column: window.column + start, columns: end - start };
            total.absorb((self.run)(joined, access));
            parts.start += pieces;
        }
        total
    }
}
