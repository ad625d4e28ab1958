//! A scheme on a matrix, checked and ready to run.

use super::format::{Direction, Format};
use super::geometry::Geometry;
use super::loops::VECTOR_LEN;
use super::scheme::Scheme;
use crate::convert::ConvertOptions;
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::execute::{Matrix, Order, Window, Work, divide};

/// The arrays of a call. An array that the call lacks is null: see [`Matrix::is_missing`].
#[derive(Clone, Copy)]
pub(crate) struct Arrays {
    pub values: Matrix,
    pub codes: Matrix,
    pub scales: Matrix,
    pub zero_points: Matrix,
}

pub(crate) struct ScaledCodec {
    pub(super) format: Format,
    pub(super) geometry: Geometry,
    pub(super) options: ConvertOptions,
}

/// Neighbouring columns that one kind of loop takes.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    pub window: Window,
    /// The first block along the row, and how many columns into it the piece starts.
    pub block: usize,
    pub offset: usize,
    pub is_blockwise: bool,
}

impl ScaledCodec {
    /// `value_type` is numeric.
    #[inline(always)]
    pub fn new(scheme: &Scheme, value_type: DType, geometry: Geometry, options: &ConvertOptions) -> Result<Self> {
        let format = Format::new(scheme, value_type, geometry.columns.block, options.rounding)?;
        Ok(Self { format, geometry, options: *options })
    }

    /// For any number of rows. `value_type` is numeric.
    pub fn for_matrix(scheme: &Scheme, value_type: DType, columns: usize, options: &ConvertOptions) -> Result<Self> {
        let codec = Self::new(scheme, value_type, Geometry::of_matrix(columns, scheme.block), options)?;
        ensure!(
            scheme.block[1] != 0,
            InvalidArgument,
            "block[1] is 0, but a plan does not know how many rows there are"
        );
        Ok(codec)
    }

    #[inline(always)]
    pub fn block_count(&self) -> usize {
        self.geometry.block_count()
    }

    /// The rows and the columns of a block, and the blocks in a row.
    #[inline(always)]
    pub fn blocking(&self) -> [usize; 3] {
        [self.geometry.rows.block, self.geometry.columns.block, self.geometry.columns.blocks]
    }

    /// The blocks that a window touches.
    pub fn cells(&self, window: Window) -> Window {
        self.geometry.cells(window)
    }

    #[inline(always)]
    pub fn check_call(&self, direction: Direction, has_zero_points: bool, is_empty: bool) -> Result<()> {
        self.format.check_call(direction, has_zero_points, is_empty)
    }

    /// The work of coding a window, cut between elements.
    pub(super) fn work(&self, window: Window) -> Work {
        const PART: usize = 8192;
        let Format { value_type, code_type, block_len, .. } = self.format;
        Work {
            window,
            cell_len: 1,
            // Parts end with a block where they can, and with a byte.
            part_cells: if block_len <= PART / 4 { PART - PART % (4 * block_len) } else { PART },
            bytes_moved: value_type.bytes_of(window.len()).saturating_add(code_type.bytes_of(window.len())),
            element_cost: 0,
            // The loops prefetch as they go, which keeps memory busier than taking turns between streams.
            order: Order::Ascending,
            threads: self.options.threads,
        }
    }

    /// The first piece of a window. The blockwise loops take as much as they can, and leave what is too short for a
    /// vector or does not fill a byte.
    #[inline(always)]
    pub(super) fn first_piece(&self, window: Window) -> Piece {
        /// A block that ends inside a byte needs a piece of its own. Below this length, the elementwise loops are
        /// quicker.
        const WORTH_A_PIECE: usize = 256;
        let (len, rest, odd) = (self.format.block_len, window.columns, self.format.code_type.group_len() - 1);
        let (block, offset) = divide(window.column, len);
        let usable = |count: usize| if count >= VECTOR_LEN { count & !odd } else { 0 };
        let (blockwise, otherwise) = match () {
            _ if rest <= len - offset => (usable(rest), rest),
            _ if len == 1 => (usable(rest), rest),
            _ if len < VECTOR_LEN || (len & odd != 0 && len < WORTH_A_PIECE) => (0, rest),
            _ if offset != 0 || len & odd != 0 => (usable(len - offset), len - offset),
            _ => {
                let stray = divide(rest, len).1;
                (rest - stray + usable(stray), rest)
            }
        };
        let columns = if blockwise > 0 { blockwise } else { otherwise };
        Piece { window: Window { columns, ..window }, block, offset, is_blockwise: blockwise > 0 }
    }

    /// The pieces of a window, from left to right, with at most `most` columns in each.
    #[inline(always)]
    pub(super) fn pieces(&self, mut rest: Window, most: usize) -> impl Iterator<Item = Piece> {
        std::iter::from_fn(move || {
            let piece =
                (rest.columns > 0).then(|| self.first_piece(Window { columns: rest.columns.min(most), ..rest }))?;
            rest = Window { column: piece.window.end_column(), columns: rest.columns - piece.window.columns, ..rest };
            Some(piece)
        })
    }
}
