//! A scheme on a matrix, checked and ready to run.

use super::format::{Direction, Format};
use super::geometry::Geometry;
use super::loops::VECTOR_LEN;
use super::scheme::Scheme;
use crate::convert::ConvertOptions;
use crate::dtype::DType;
use crate::error::{Result, ensure, error};
use crate::execute::{Matrix, Order, Window, Work, divide};

/// The arrays of a call. Those that it does not have are missing.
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
    /// For a whole array. `value_type` is numeric.
    #[inline(always)]
    pub fn for_shape(scheme: &Scheme, value_type: DType, shape: &[usize], options: &ConvertOptions) -> Result<Self> {
        let format = Format::new(scheme, value_type, 0, options.rounding)?;
        let geometry = Geometry::of_shape(shape, scheme.block)?;
        Ok(Self { format: Format { block_len: geometry.columns.block, ..format }, geometry, options: *options })
    }

    /// For any number of rows. `value_type` is numeric.
    pub fn for_matrix(scheme: &Scheme, value_type: DType, columns: usize, options: &ConvertOptions) -> Result<Self> {
        let geometry = Geometry::of_matrix(columns, scheme.block);
        let format = Format::new(scheme, value_type, geometry.columns.block, options.rounding)?;
        ensure!(
            scheme.block[1] != 0,
            InvalidArgument,
            "block[1] is 0, but a plan does not know how many rows there are"
        );
        Ok(Self { format, geometry, options: *options })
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

    /// Of a whole array's values, codes, scales and zero points.
    #[inline(always)]
    pub fn byte_counts(&self) -> Result<[usize; 4]> {
        let Format { value_type, code_type, scale_type, .. } = self.format;
        let (count, blocks) = (self.geometry.elements().len(), self.block_count());
        let arrays = [(value_type, count), (code_type, count), (scale_type, blocks), (code_type, blocks)];
        // No element has more than 64 bits, so only a huge array needs a closer look.
        if count > usize::MAX / 128 {
            return huge_byte_counts(arrays);
        }
        Ok(arrays.map(|(dtype, count)| (count * dtype.bits()).div_ceil(8)))
    }

    /// Runs a call on a whole array, and adds to `loss`. The floating-point environment must be the default.
    ///
    /// # Safety
    /// The values, the codes, the scales and the zero points are apart, and each is null or has the length that
    /// [`ScaledCodec::byte_counts`] gives. Those that the direction writes are writable. [`ScaledCodec::check_call`]
    /// has passed, and only the codes of a call that encodes and the zero points are null.
    #[inline(always)]
    pub unsafe fn run_whole(&self, direction: Direction, starts: [*const u8; 4], loss: Option<&mut crate::loss::Loss>) {
        let (Format { value_type, code_type, scale_type, .. }, window) = (self.format, self.geometry.elements());
        if window.columns == 0 {
            return;
        }
        let ([values, codes, scales, zero_points], cells) = (starts, self.geometry.columns.blocks);
        let gapless =
            |start, dtype: DType, columns| Matrix::new(start, dtype.bits(), columns as u64 * dtype.bits() as u64);
        let arrays = Arrays {
            values: gapless(values, value_type, window.columns),
            codes: gapless(codes, code_type, window.columns),
            scales: gapless(scales, scale_type, cells),
            zero_points: gapless(zero_points, code_type, cells),
        };
        // SAFETY: the caller's promise.
        unsafe {
            if direction == Direction::Decode {
                arrays.values.clear_spare_bits(window.len());
                return self.decode(arrays, window);
            }
            arrays.codes.clear_spare_bits(window.len());
            if direction == Direction::Find {
                arrays.zero_points.clear_spare_bits(self.block_count());
            }
            self.encode(arrays, window, direction == Direction::Find, loss);
        }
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
        /// Shorter blocks that end inside a byte cost less elementwise than one by one.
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

#[cold]
fn huge_byte_counts(arrays: [(DType, usize); 4]) -> Result<[usize; 4]> {
    let fit = arrays.iter().all(|&(dtype, count)| dtype.byte_count(count).is_ok());
    fit.then(|| arrays.map(|(dtype, count)| dtype.bytes_of(count)))
        .ok_or_else(|| error!(OutOfRange, "shape has {} elements, whose byte size overflows", arrays[0].1))
}
