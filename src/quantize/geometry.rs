//! Which block each element of an array belongs to.

use crate::error::{Result, error};
use std::ops::Range;

/// An axis, cut into blocks.
#[derive(Clone, Copy)]
pub(super) struct Axis {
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
            return Self { len, block: len, blocks: 1 };
        }
        Self { len, block, blocks: divide(len - 1, block).0 + 1 }
    }

    /// One axis that does the work of this and the next, if the blocks of the two are runs of equal length.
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
}

/// The quotient and the remainder. Most calls need no division, which costs more than the rest of a short call.
#[inline(always)]
pub(super) fn divide(number: usize, divisor: usize) -> (usize, usize) {
    if number < divisor {
        (0, number)
    } else if divisor.is_power_of_two() {
        (number >> divisor.trailing_zeros(), number & (divisor - 1))
    } else {
        (number / divisor, number % divisor)
    }
}

/// The axes, merged where they can be and then moved to the end. So groups and whole rows both make one long row.
#[derive(Clone, Copy)]
pub(super) struct Geometry {
    pub batch: Axis,
    pub rows: Axis,
    pub columns: Axis,
    pub count: usize,
    pub block_count: usize,
}

impl Geometry {
    #[inline(always)]
    pub fn new(shape: &[usize], block: [usize; 3]) -> Result<Self> {
        let single = Axis::SINGLE;
        if shape.contains(&0) {
            return Ok(Self { batch: single, rows: single, columns: single, count: 0, block_count: 0 });
        }
        let count = shape.iter().try_fold(1usize, |count, &len| count.checked_mul(len));
        let count = count
            .filter(|&count| count <= isize::MAX as usize)
            .ok_or_else(|| error!(OutOfRange, "the size of shape overflows: it is {shape:?}"))?;
        let lens = match *shape {
            [] => [1, 1, 1],
            [columns] => [1, 1, columns],
            [ref batch @ .., rows, columns] => [batch.iter().product(), rows, columns],
        };
        let [mut batch, mut rows, mut columns] = [0, 1, 2].map(|axis| Axis::new(lens[axis], block[axis]));
        if let Some(merged) = batch.merge(rows) {
            (batch, rows) = (single, merged);
        }
        for _ in 0..2 {
            if let Some(merged) = rows.merge(columns) {
                (batch, rows, columns) = (single, batch, merged);
            }
        }
        Ok(Self { batch, rows, columns, count, block_count: batch.blocks * rows.blocks * columns.blocks })
    }

    /// The elements and the blocks of a *period*: the shortest run of memory that is whole blocks and that repeats.
    #[inline(always)]
    pub fn period(&self) -> (usize, usize) {
        let Self { batch, rows, columns, .. } = *self;
        match (batch.len, rows.len) {
            (1, 1) => (columns.block, 1),
            (1, _) => (rows.block * columns.len, columns.blocks),
            _ => (batch.block * rows.len * columns.len, rows.blocks * columns.blocks),
        }
    }

    /// The number of the first block in a row, where rows are counted through the whole batch.
    #[inline(always)]
    pub fn first_block(&self, row: usize) -> usize {
        let (batch, row) = divide(row, self.rows.len);
        (divide(batch, self.batch.block).0 * self.rows.blocks + divide(row, self.rows.block).0) * self.columns.blocks
    }

    /// Gives `visit` the position at which each row starts that crosses a line of blocks.
    #[inline(always)]
    pub fn for_each_row(&self, line: usize, mut visit: impl FnMut(usize)) {
        let (batch_block, row_block) = divide(line, self.rows.blocks);
        for batch in self.batch.span(batch_block..batch_block + 1) {
            for row in self.rows.span(row_block..row_block + 1) {
                visit((batch * self.rows.len + row) * self.columns.len);
            }
        }
    }
}
