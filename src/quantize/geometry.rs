//! Which block each element of an array belongs to.
//!
//! The array is a matrix whose rows run through the whole batch. Its scales are a second matrix, with a *cell* for each
//! block.

#![forbid(unsafe_code)]

use crate::error::{Result, error};
use crate::execute::{Window, divide};
use std::ops::Range;

/// The rows of a block that are read side by side.
pub(super) const ROWS_AT_ONCE: usize = 8;

/// An axis, cut into blocks.
#[derive(Clone, Copy)]
pub(crate) struct Axis {
    pub len: usize,
    /// The length of a block, from 1 to `len`.
    pub block: usize,
    /// How many there are.
    pub blocks: usize,
}

impl Axis {
    const SINGLE: Self = Self { len: 1, block: 1, blocks: 1 };

    #[inline(always)]
    fn new(len: usize, block: usize) -> Self {
        if block == 0 || block >= len {
            return Self { len, block: len.max(1), blocks: len.min(1) };
        }
        Self { len, block, blocks: divide(len - 1, block).0 + 1 }
    }

    /// Merges this axis with the next, if each block of the two is contiguous and only the last may be short.
    #[inline(always)]
    fn merge(self, inner: Self) -> Option<Self> {
        let block = match self {
            Self { len: 1, .. } => inner.block,
            _ if inner.blocks == 1 => self.block * inner.len,
            Self { block: 1, .. } if inner.blocks.checked_mul(inner.block) == Some(inner.len) => inner.block,
            _ => return None,
        };
        Some(Self { len: self.len * inner.len, block, blocks: self.blocks * inner.blocks })
    }

    /// The indices in some blocks.
    #[inline(always)]
    pub fn span(self, blocks: Range<usize>) -> Range<usize> {
        blocks.start * self.block..self.len.min(blocks.end.saturating_mul(self.block))
    }

    /// The first of the blocks that hold `count` indices from `start` on, and how many they are.
    #[inline(always)]
    pub fn blocks_of(self, start: usize, count: usize) -> (usize, usize) {
        let (first, offset) = divide(start, self.block);
        (first, divide(offset + count - 1, self.block).0 + 1)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Geometry {
    pub batch: Axis,
    pub rows: Axis,
    pub columns: Axis,
}

/// Consecutive rows of the array. If `is_shared`, they all use the row of cells `cell_row`. Otherwise each has its own,
/// from `cell_row` on.
#[derive(Clone, Copy)]
pub(crate) struct Band {
    pub cell_row: usize,
    pub rows: usize,
    pub is_shared: bool,
}

impl Geometry {
    /// The usual case of [`Geometry::of_shape`]: blocks of `len` that divide the rows, and no size near overflowing.
    #[inline(always)]
    pub fn of_runs(shape: &[usize], len: usize) -> Option<Self> {
        let (&columns, outer) = shape.split_last()?;
        let rows = outer.iter().try_fold(1u32, |rows, &len| rows.checked_mul(len.try_into().ok()?))?;
        let count = rows.checked_mul(columns.try_into().ok()?).filter(|&count| count > 0 && count <= u32::MAX / 8)?;
        let (block, blocks) = match len {
            _ if len == 0 || len >= columns => (columns, rows),
            _ if divide(columns, len).1 == 0 => (len, divide(count as usize, len).0 as u32),
            _ => return None,
        };
        let columns = Axis { len: count as usize, block, blocks: blocks as usize };
        Some(Self { batch: Axis::SINGLE, rows: Axis::SINGLE, columns })
    }

    /// The axes of an array, merged where they can be. So groups and whole rows both make one long row.
    #[inline(always)]
    pub fn of_shape(shape: &[usize], block: [usize; 3]) -> Result<Self> {
        if let [1, 1, len] = block
            && let Some(geometry) = Self::of_runs(shape, len)
        {
            return Ok(geometry);
        }
        let single = Axis::SINGLE;
        let count = shape.iter().try_fold(1usize, |count, &len| count.checked_mul(len));
        let count = match count.filter(|count| (1..=isize::MAX as usize).contains(count)) {
            Some(count) => count,
            None if shape.contains(&0) => 0,
            None => return Err(error!(OutOfRange, "the size of shape overflows: it is {:?}", { shape })),
        };
        let lens = match *shape {
            [.., rows, columns] if rows.wrapping_mul(columns) == count && count > 0 => [1, rows, columns],
            [ref batch @ .., rows, columns] if count > 0 => [batch.iter().product(), rows, columns],
            _ => [1, 1, count],
        };
        let [mut batch, mut rows, mut columns] =
            [Axis::new(lens[0], block[0]), Axis::new(lens[1], block[1]), Axis::new(lens[2], block[2])];
        if let Some(merged) = batch.merge(rows) {
            (batch, rows) = (single, merged);
        }
        for _ in 0..2 {
            if let Some(merged) = rows.merge(columns) {
                (batch, rows, columns) = (single, batch, merged);
            }
        }
        Ok(Self { batch, rows, columns })
    }

    /// A matrix with any number of rows.
    pub fn of_matrix(columns: usize, [_, block_rows, block_columns]: [usize; 3]) -> Self {
        Self {
            batch: Axis::SINGLE,
            rows: Axis::new(usize::MAX, block_rows),
            columns: Axis::new(columns, block_columns),
        }
    }

    /// All the elements of an array that has a shape.
    #[inline(always)]
    pub fn elements(&self) -> Window {
        Window::whole(self.batch.len * self.rows.len, self.columns.len)
    }

    #[inline(always)]
    pub fn block_count(&self) -> usize {
        self.batch.blocks * self.rows.blocks * self.columns.blocks
    }

    /// Whether each block lies in one row. The rows of the cells are then those of the elements.
    #[inline(always)]
    pub fn has_flat_blocks(&self) -> bool {
        self.rows.block | self.batch.block == 1
    }

    /// The band that starts with `row`.
    #[inline(always)]
    pub fn band(&self, row: usize) -> Band {
        let (batch, row) = divide(row, self.rows.len);
        let (block_row, offset) = divide(row, self.rows.block);
        let (rest, is_shared) = (self.rows.len - row, self.rows.block > 1);
        let cell_row = divide(batch, self.batch.block).0 * self.rows.blocks + block_row;
        Band { cell_row, rows: if is_shared { rest.min(self.rows.block - offset) } else { rest }, is_shared }
    }

    /// The cells of a window of flat blocks.
    #[inline(always)]
    pub fn flat_cells(&self, window: Window) -> Window {
        let (column, columns) = self.columns.blocks_of(window.column, window.columns);
        Window { column, columns, ..window }
    }

    /// The cells of a window of whole blocks.
    pub fn cells(&self, window: Window) -> Window {
        let [row, last] = [window.row, window.end_row() - 1].map(|row| self.band(row).cell_row);
        Window { row, rows: last - row + 1, ..self.flat_cells(window) }
    }

    /// The elements, within `bounds`, of one row of cells: a window for each matrix of the batch that they reach.
    pub fn elements_of(&self, cells: Window, bounds: Window) -> impl Iterator<Item = Window> {
        let (batch_block, row_block) = divide(cells.row, self.rows.blocks);
        let (rows, columns) =
            (self.rows.span(row_block..row_block + 1), self.columns.span(cells.column..cells.end_column()));
        self.batch.span(batch_block..batch_block + 1).map(move |batch| {
            let row = batch * self.rows.len + rows.start;
            Window { row, rows: rows.len().min(bounds.end_row() - row), column: columns.start, columns: columns.len() }
        })
    }

    /// Cuts a window into strips of at most `most_elements`, and gives `visit` each strip with its cells. The cells are
    /// one row that the whole strip shares, or a row for each of its rows. There are at most `most_cells + 1` of them.
    #[inline(always)]
    pub fn for_each_strip(
        &self,
        window: Window,
        most_elements: usize,
        most_cells: usize,
        mut visit: impl FnMut(Window, Window),
    ) {
        let width = most_elements.min(most_cells.saturating_mul(self.columns.block));
        let height = |most, per_row| if window.rows == 1 { 1 } else { divide(most, per_row).0 };
        let own_height = height(most_elements, window.columns).min(height(most_cells, self.flat_cells(window).columns));
        // A strip takes several rows that share their cells, so that each scale is loaded once for all of them.
        let shared_height = if window.columns <= width {
            height(most_elements, window.columns)
        } else {
            height(most_elements, width).min(ROWS_AT_ONCE)
        };
        let mut row = window.row;
        while row < window.end_row() {
            let band = self.band(row);
            let rows = Window { row, rows: band.rows.min(window.end_row() - row), ..window };
            let height = if band.is_shared {
                shared_height
            } else if window.columns <= width {
                own_height
            } else {
                1
            };
            for group in rows.strips(height, usize::MAX, 1) {
                for strip in (Window { rows: 1, ..group }).strips(1, width, self.columns.block) {
                    let (offset, rows) = if band.is_shared { (0, 1) } else { (group.row - row, group.rows) };
                    visit(
                        Window { rows: group.rows, ..strip },
                        Window { row: band.cell_row + offset, rows, ..self.flat_cells(strip) },
                    );
                }
            }
            row = rows.end_row();
        }
    }
}
