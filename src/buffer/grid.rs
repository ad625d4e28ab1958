//! Moving elements, unchanged, between rectangles in memory.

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

/// Calls a function that is generic over the width of an element.
macro_rules! by_size {
    ($size:expr, $function:ident($($argument:expr),*)) => {
        match $size {
            1 => $function::<u8>($($argument),*),
            2 => $function::<u16>($($argument),*),
            4 => $function::<u32>($($argument),*),
            8 => $function::<u64>($($argument),*),
            size => unreachable!("no numeric dtype has {size} bytes"),
        }
    };
}

/// A loop shorter than this costs more to start than to run.
const SHORT: usize = 8;
/// A fill stores this much itself, and then copies what it has.
const SEED_BYTES: usize = 1 << 10;
/// It copies no more at a time than stays in the first-level cache.
const PATTERN_BYTES: usize = 16 << 10;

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
        self.data.wrapping_offset(row as isize * self.row_step)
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
    /// The grid is writable, and `element` has its size.
    pub unsafe fn fill(self, element: &[u8]) {
        let repeated = Self { data: element.as_ptr().cast_mut(), row_step: 0, column_step: 0, ..self };
        // SAFETY: the caller's promise.
        unsafe {
            if self.is_dense() {
                fill_run(self.data, self.count(), element);
            } else if self.has_dense_rows() && self.columns >= SHORT {
                (0..self.rows).for_each(|row| fill_run(self.row(row), self.columns, element));
            } else {
                copy(repeated, self, self.is_better_transposed());
            }
        }
    }
}

/// # Safety
/// `run` is writable for `count` elements.
#[inline]
pub(super) unsafe fn fill_run(run: *mut u8, count: usize, element: &[u8]) {
    unsafe fn repeat<T: bytemuck::Pod>(run: *mut u8, count: usize, element: &[u8]) {
        let value: T = bytemuck::pod_read_unaligned(element);
        // SAFETY: the caller's promise.
        (0..count).for_each(|index| unsafe { run.cast::<T>().add(index).write_unaligned(value) });
    }
    let byte_count = count * element.len();
    // SAFETY: the caller's promise.
    unsafe {
        if element.iter().all(|&byte| byte == element[0]) {
            return run.write_bytes(element[0], byte_count);
        }
        let mut filled = byte_count.min(SEED_BYTES);
        by_size!(element.len(), repeat(run, filled / element.len(), element));
        // The C library's copy has the CPU's widest stores, and writes long runs without reading them first.
        while filled < byte_count {
            let len = filled.min(PATTERN_BYTES).min(byte_count - filled);
            run.add(filled).copy_from_nonoverlapping(run, len);
            filled += len;
        }
    }
}

/// # Safety
/// The grids have the same shape and size, and are apart. `src` is readable and `dst` is writable.
unsafe fn copy(src: Grid, dst: Grid, transpose: bool) {
    unsafe fn copy_each<T>(src: Grid, dst: Grid) {
        for row in 0..src.rows {
            let (from, to) = (src.row(row), dst.row(row));
            for column in 0..src.columns as isize {
                // SAFETY: the caller's promise.
                unsafe {
                    let element = from.offset(column * src.column_step).cast::<T>().read_unaligned();
                    to.offset(column * dst.column_step).cast::<T>().write_unaligned(element);
                }
            }
        }
    }
    let (src, dst) = if transpose { (src.transposed(), dst.transposed()) } else { (src, dst) };
    // SAFETY: the caller's promise.
    unsafe {
        if src.has_dense_rows() && dst.has_dense_rows() {
            (0..src.rows).for_each(|row| dst.row(row).copy_from_nonoverlapping(src.row(row), src.columns * src.size));
        } else {
            by_size!(src.size, copy_each(src, dst));
        }
    }
}
