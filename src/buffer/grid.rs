//! Moving elements, unchanged, between rectangles in memory.

use super::run::Pattern;
use crate::kernel::memory::{LINE, prefetch};

/// Elements of `size` bytes in rows and columns. Steps are in bytes.
#[derive(Clone, Copy)]
pub(super) struct Grid {
    pub data: *mut u8,
    pub size: usize,
    pub rows: usize,
    pub columns: usize,
    pub row_step: isize,
    pub column_step: isize,
}

/// A loop shorter than this costs more to start than to run.
const SHORT: usize = 8;

impl Grid {
    pub fn count(self) -> usize {
        self.rows * self.columns
    }

    fn has_dense_rows(self) -> bool {
        self.columns == 1 || self.column_step == self.size as isize
    }

    /// Whether the elements form one run.
    pub fn is_dense(self) -> bool {
        self.has_dense_rows() && (self.rows == 1 || self.row_step == (self.columns * self.size) as isize)
    }

    /// A dense grid of the same shape.
    pub fn dense_at(self, data: *mut u8) -> Self {
        Self { data, row_step: (self.columns * self.size) as isize, column_step: self.size as isize, ..self }
    }

    pub fn row(self, row: usize) -> *mut u8 {
        self.data.wrapping_offset(self.row_step.wrapping_mul(row as isize))
    }

    /// The CPU does not follow long jumps between rows by itself. The rows after the last are the next tile's.
    #[inline(always)]
    fn prefetch_after(self, row: usize) {
        const ROWS_AHEAD: usize = 8;
        const MOST_BYTES: usize = 8 * LINE;
        let len = self.columns * self.size;
        if self.has_dense_rows() && self.row_step.unsigned_abs() >= len + LINE {
            prefetch(self.row(row + ROWS_AHEAD), len.min(MOST_BYTES));
        }
    }

    fn transposed(self) -> Self {
        Self { rows: self.columns, columns: self.rows, row_step: self.column_step, column_step: self.row_step, ..self }
    }

    /// Whether the inner loop should run down the columns: it should be long, and then follow memory.
    fn is_better_transposed(self) -> bool {
        if self.rows.min(self.columns) < SHORT {
            return self.rows > self.columns;
        }
        self.row_step.unsigned_abs() < self.column_step.unsigned_abs()
    }

    /// Copies the elements to a dense run.
    ///
    /// # Safety
    /// The grid is readable, and `run` is writable and apart from it.
    pub unsafe fn gather(self, run: *mut u8) {
        // SAFETY: the caller's promise.
        unsafe { copy(self, self.dense_at(run), self.is_better_transposed()) }
    }

    /// Copies the elements from a dense run.
    ///
    /// # Safety
    /// The grid is writable, and `run` is readable and apart from it.
    pub unsafe fn scatter(self, run: *mut u8) {
        // SAFETY: the caller's promise.
        unsafe { copy(self.dense_at(run), self, self.is_better_transposed()) }
    }

    /// # Safety
    /// The grid is writable, and its elements have the pattern's size.
    pub unsafe fn fill(self, pattern: Pattern) {
        // SAFETY: the caller's promise.
        unsafe {
            if self.is_dense() {
                pattern.fill(self.data, self.count());
            } else if self.has_dense_rows() && self.columns >= SHORT {
                (0..self.rows).for_each(|row| pattern.fill(self.row(row), self.columns));
            } else {
                let repeated = Self { data: pattern.element().cast_mut(), row_step: 0, column_step: 0, ..self };
                copy(repeated, self, self.is_better_transposed());
            }
        }
    }
}

/// # Safety
/// The grids have the same shape and size, and are apart. `src` is readable and `dst` is writable.
unsafe fn copy(src: Grid, dst: Grid, transpose: bool) {
    unsafe fn copy_rows<T>(src: Grid, dst: Grid) {
        let are_dense = src.has_dense_rows() && dst.has_dense_rows();
        for row in 0..src.rows {
            src.prefetch_after(row);
            dst.prefetch_after(row);
            let (from, to) = (src.row(row), dst.row(row));
            // SAFETY: the caller's promise.
            unsafe {
                if are_dense {
                    to.copy_from_nonoverlapping(from, src.columns * size_of::<T>());
                    continue;
                }
                for column in 0..src.columns as isize {
                    let element = from.offset(column * src.column_step).cast::<T>().read_unaligned();
                    to.offset(column * dst.column_step).cast::<T>().write_unaligned(element);
                }
            }
        }
    }
    let (src, dst) = if transpose { (src.transposed(), dst.transposed()) } else { (src, dst) };
    // SAFETY: the caller's promise.
    unsafe {
        match src.size {
            1 => copy_rows::<u8>(src, dst),
            2 => copy_rows::<u16>(src, dst),
            4 => copy_rows::<u32>(src, dst),
            8 => copy_rows::<u64>(src, dst),
            size => unreachable!("no numeric dtype has {size} bytes"),
        }
    }
}
