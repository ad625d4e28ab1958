//! Work on every element, in whatever order suits memory.

use super::grid::Grid;
use super::handle::Buffer;
use super::run::{Pattern, count_nonzero};
use super::walk::{Order, Scratch, for_each_tile};
use crate::convert::{ConvertOptions, Plan};
use crate::dtype::DType;
use crate::error::{Result, ensure};
use std::slice;

impl Buffer {
    /// Sets every element to `value`, one element of `value_type`, converted once.
    ///
    /// # Safety
    /// `value` is readable, and no other thread uses the elements.
    pub(crate) unsafe fn fill(&self, value: *const u8, value_type: DType) -> Result<()> {
        self.check_writable("buffer")?;
        let (mut converted, size) = ([0; 8], self.dtype.size());
        // SAFETY: the caller's promise, and the elements are writable.
        unsafe {
            let mut element = value;
            if value_type != self.dtype || value_type == DType::Bool {
                Plan::new(value_type, self.dtype, &ConvertOptions::default())?.run(value, converted.as_mut_ptr(), 1, 0);
                element = converted.as_ptr();
            }
            let pattern = Pattern::of(slice::from_raw_parts(element, size));
            if self.layout.is_contiguous() {
                pattern.fill(self.data, self.count());
            } else {
                self.for_each_grid(|grid| grid.fill(pattern));
            }
        }
        Ok(())
    }

    /// NaN counts, and -0 does not.
    pub(crate) fn count_nonzero(&self) -> Result<usize> {
        ensure!(self.dtype != DType::Utf8, Unsupported, "buffer holds {}, which has no zero", self.dtype);
        let (mut count, mut scratch) = (0, Scratch::new());
        // SAFETY: a grid is readable, and fits the scratch unless it is dense.
        self.for_each_grid(|grid| unsafe {
            let mut run = grid.data;
            if !grid.is_dense() {
                run = scratch.data();
                grid.gather(run);
            }
            count += count_nonzero(self.dtype, slice::from_raw_parts(run, grid.count() * grid.size));
        });
        Ok(count)
    }

    fn for_each_grid(&self, mut visit: impl FnMut(Grid)) {
        let all = self.elements().operand(0, 0);
        for_each_tile(self.shape(), all, all, Order::Any, &mut |tile| visit(tile.dst));
    }
}
