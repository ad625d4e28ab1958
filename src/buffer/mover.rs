//! Moving a patch of elements, unchanged, from one layout to another.

use super::cell::Cell;
use super::layout::MAX_RANK;
use super::walk::{PerAxis, for_each_offset};
use crate::kernel::{Grid, Spacing, VECTOR};

/// A loop shorter than this costs more to start than to run.
const SHORT_LOOP: usize = 8;
/// Fewer elements than this do not repay the search for a cell.
const WORTH_A_CELL: usize = 2048;

/// The choice of loops for all the patches of a walk.
pub(super) struct Mover<'a> {
    /// The strides of the source and of the destination, in elements.
    sides: [&'a [isize]; 2],
    size: usize,
    cell: Option<Cell>,
}

impl<'a> Mover<'a> {
    /// For `count` elements of `size` bytes, in patches of at most the lengths `patch`.
    #[inline]
    pub fn new(patch: &[usize], sides: [&'a [isize]; 2], size: usize, count: usize) -> Self {
        let has_wide_runs = matches!(sides, [[0 | 1, ..], [1, ..]]) && patch[0] * size >= VECTOR;
        let cell = if count < WORTH_A_CELL || has_wide_runs { None } else { Cell::find(patch, sides, size) };
        Self { sides, size, cell }
    }

    /// # Safety
    /// The patch is readable at `src` and writable at `dst`, and the two are apart.
    pub unsafe fn run(&self, patch: &[usize], src: *const u8, dst: *mut u8) {
        let mut lens = [0; MAX_RANK];
        let lens = &mut lens[..patch.len()];
        lens.copy_from_slice(patch);
        let fits = |cell: &&Cell| patch.iter().zip(&cell.lens).all(|(patch, cell)| patch >= cell);
        // SAFETY: the caller's promise; the cells and the margins that they leave make up the patch.
        unsafe {
            let Some(cell) = self.cell.as_ref().filter(fits) else { return self.run_without_cells(lens, src, dst) };
            for axis in (0..patch.len()).filter(|&axis| cell.lens[axis] > 1) {
                let margin = patch[axis] % cell.lens[axis];
                if margin > 0 {
                    lens[axis] = margin;
                    let [from, to] = self.distances(axis, patch[axis] - margin);
                    self.run_without_cells(lens, src.offset(from), dst.offset(to));
                    lens[axis] = patch[axis] - margin;
                }
            }
            self.for_each_grid(lens, &cell.lens, src, dst, &|grid| cell.rearrangement.run(grid));
        }
    }

    unsafe fn run_without_cells(&self, lens: &[usize], src: *const u8, dst: *mut u8) {
        let (mut unit, size, len) = ([1; MAX_RANK], self.size, lens[0] * self.size);
        // SAFETY: as for `run`.
        let (unit_len, work): (usize, &dyn Fn(Grid)) = unsafe {
            match self.sides {
                [[1, ..], [1, ..]] => (lens[0], &|grid| grid.copy(len)),
                [[0, ..], [1, ..]] => (lens[0], &|grid| grid.repeat(size, len)),
                _ => (1, &|grid| grid.copy(size)),
            }
        };
        unit[0] = unit_len;
        self.for_each_grid(lens, &unit, src, dst, work);
    }

    /// In bytes, on both sides.
    fn distances(&self, axis: usize, elements: usize) -> [isize; 2] {
        self.sides.map(|strides| strides[axis].wrapping_mul((elements * self.size) as isize))
    }

    /// Covers a box with grids of units, whose lengths divide its own. Each grid takes the two best axes for a loop.
    fn for_each_grid(&self, lens: &[usize], unit: &PerAxis<usize>, src: *const u8, dst: *mut u8, work: &dyn Fn(Grid)) {
        let mut counts = [0; MAX_RANK];
        let counts = &mut counts[..lens.len()];
        for ((count, &len), &unit) in counts.iter_mut().zip(lens).zip(unit) {
            *count = if unit > 1 { len / unit } else { len };
        }
        let mut take_best = || {
            let is_better = |axis: usize, best: usize| counts[best] < counts[axis].min(SHORT_LOOP);
            let axis = (1..counts.len()).fold(0, |best, axis| if is_better(axis, best) { axis } else { best });
            let [src, dst] = self.distances(axis, unit[axis]);
            Spacing { count: std::mem::replace(&mut counts[axis], 1), src, dst }
        };
        let (columns, rows) = (take_best(), take_best());
        for_each_offset(
            counts,
            |axis| self.distances(axis, unit[axis]),
            |[from, to]| work(Grid { src: src.wrapping_offset(from), dst: dst.wrapping_offset(to), rows, columns }),
        );
    }
}
