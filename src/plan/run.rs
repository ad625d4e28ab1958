//! Checking a call of a plan, and handing its window to the codec.

use super::{Array, Codec, MOST_BITS, Plan};
use crate::convert::Sides;
use crate::cpu::DefaultFloatEnv;
use crate::error::{Result, ensure, error};
use crate::execute::{Matrix, Window, divide};
use crate::quantize::{Arrays, Direction};

/// The arrays of a call, any of which may be null.
#[derive(Clone, Copy)]
pub(crate) struct Pointers {
    pub values: *const u8,
    pub value_stride: usize,
    /// The codes, the scales and the zero points.
    pub stored: [*const u8; 3],
}

impl Plan {
    /// Encodes or decodes a window.
    ///
    /// # Safety
    /// If the checks pass, the window's elements are readable in each array that is not null, and writable in those
    /// that the direction writes.
    #[inline(always)]
    pub(crate) unsafe fn run(&self, direction: Direction, pointers: Pointers, window: Window) -> Result<()> {
        let encodes = direction != Direction::Decode;
        self.check_bounds(window)?;
        // SAFETY: the caller's promise.
        unsafe {
            if let Some(short) = &self.short[usize::from(!encodes)]
                && short.run(encodes, pointers, window, self.columns).is_some()
            {
                return Ok(());
            }
            let (
                Pointers { values, value_stride, stored: [codes, scales, zero_points] },
                Window { row, rows, column, columns },
            ) = (pointers, window);
            self.run_any(
                direction,
                (values, value_stride),
                (codes, scales),
                zero_points,
                (row, rows),
                (column, columns),
            )
        }
    }

    /// Runs any window. The arguments are pairs of words, which travel in registers. The caller would have to build a
    /// struct in memory, even for a short job that never comes here.
    #[inline(never)]
    unsafe fn run_any(
        &self,
        direction: Direction,
        (values, value_stride): (*const u8, usize),
        (codes, scales): (*const u8, *const u8),
        zero_points: *const u8,
        (row, rows): (usize, usize),
        (column, columns): (usize, usize),
    ) -> Result<()> {
        let (pointers, window) = (
            Pointers { values, value_stride, stored: [codes, scales, zero_points] },
            Window { row, rows, column, columns },
        );
        let encodes = direction != Direction::Decode;
        if window.rows == 0 || window.columns == 0 {
            return Ok(());
        }
        let (values, _) = self.values(pointers, window)?;
        let stored = |at: usize| {
            let Array { element_bits, stride } = self.arrays[at];
            Matrix::new(pointers.stored[at], element_bits, stride)
        };
        let codes = stored(0);
        ensure!(!codes.is_missing(), NullPointer, "codes is NULL");
        ensure!(values.is_apart(window, codes, self.code_window(window)), Overlap, "values and codes overlap");
        let _env = self.checks_fpu[usize::from(!encodes)].then(DefaultFloatEnv::enter);
        // SAFETY: the caller's promise, and the checks.
        unsafe {
            match &self.codec {
                Codec::Cast { encode, decode } => {
                    let (conversion, src, dst) =
                        if encodes { (encode, values, codes) } else { (decode, codes, values) };
                    conversion.run_window(Sides { src, dst, columns: self.columns }, window);
                }
                Codec::Scaled(codec) => {
                    let arrays = Arrays { values, codes, scales: stored(1), zero_points: stored(2) };
                    ensure!(!arrays.scales.is_missing(), NullPointer, "scales is NULL");
                    codec.check_call(direction, !arrays.zero_points.is_missing(), false)?;
                    if encodes {
                        self.check_blocks(window)?;
                    }
                    match self.importance.as_deref() {
                        _ if !encodes => codec.decode(arrays, window),
                        None => codec.encode(arrays, window, true, None),
                        importance => codec.encode_searched(arrays, window, importance, None),
                    }
                }
                Codec::Ggml(codec) if encodes => {
                    let encoder = codec.encoder(self.importance.as_deref())?;
                    self.check_blocks(window)?;
                    encoder.encode(values, codes, window, None);
                }
                Codec::Ggml(codec) => {
                    codec.decode(codes, values, window);
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn check_bounds(&self, Window { row, rows, column, columns }: Window) -> Result<()> {
        ensure!(
            columns <= self.columns && column <= self.columns - columns,
            OutOfRange,
            "window has {} columns from {} on, but the plan has {}",
            { columns },
            { column },
            { self.columns }
        );
        ensure!(
            rows <= self.most_rows && row <= self.most_rows - rows,
            OutOfRange,
            "window has {} rows from {} on, and the size of that matrix overflows",
            { rows },
            { row }
        );
        Ok(())
    }

    /// Checks that a window cuts no block. It may end on any row, because a plan does not know how many there are.
    #[inline(always)]
    fn check_blocks(&self, window: Window) -> Result<()> {
        let [block_rows, block_columns] = self.block;
        let starts_block = |index: usize, block: usize| index == 0 || block == 1 || divide(index, block).1 == 0;
        let ends_block = window.end_column() == self.columns || starts_block(window.end_column(), block_columns);
        ensure!(
            starts_block(window.row, block_rows) && starts_block(window.column, block_columns) && ends_block,
            InvalidArgument,
            "window has {} columns from row {}, column {}, which cuts the blocks of {} x {} that are encoded together",
            { window.columns },
            { window.row },
            { window.column },
            { block_rows },
            { block_columns }
        );
        Ok(())
    }

    /// The matrix of the values, and the bits from their start to their end.
    #[inline(always)]
    pub(super) fn values(
        &self,
        Pointers { values, value_stride, .. }: Pointers,
        window: Window,
    ) -> Result<(Matrix, u64)> {
        ensure!(!values.is_null(), NullPointer, "values is NULL");
        let row = window.columns as u64 * self.value_bits as u64;
        let (mut stride, mut span) = (row, row * window.rows as u64);
        if value_stride != 0 && window.rows > 1 {
            let all = (value_stride as u64).checked_mul(8 * window.rows as u64).filter(|&bits| bits <= MOST_BITS);
            let all = all.ok_or_else(move || {
                error!(OutOfRange, "value_stride is {value_stride}, and the size of the values overflows")
            })?;
            stride = 8 * value_stride as u64;
            ensure!(
                stride >= row,
                InvalidArgument,
                "value_stride is {}, but a row of the window takes {} bytes",
                { value_stride },
                row.div_ceil(8)
            );
            span = all - (stride - row);
        }
        Ok((Matrix::new(values, self.value_bits, stride).starting_at(window), span))
    }
}
