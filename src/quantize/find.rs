//! Finding the scales and the zero points of a window's blocks.

use super::codec::{Arrays, ScaledCodec};
use super::encode::drive_with_tally;
use super::extremes::extremes_of;
use super::geometry::ROWS_AT_ONCE;
use super::loops::{Blocks, Extremes, Factors, Scan};
use super::scheme::ScaleRule;
use crate::convert::floats::{FLOAT_STRIP, FloatScratch, Source};
use crate::convert::{Conversion, ConvertOptions, Sides};
use crate::dtype::DType;
use crate::execute::{Matrix, Window, Work, divide};
use crate::loss::Loss;
use crate::scalar::float::F32_SIGN;

impl ScaledCodec {
    /// Finds, stores and gives the factors of a strip of f32 whose blocks each lie in one of its rows.
    ///
    /// # Safety
    /// As for [`ScaledCodec::encode`].
    #[inline(always)]
    pub(super) unsafe fn find_flat(
        &self,
        Arrays { values, scales, zero_points, .. }: Arrays,
        strip: Window,
        factors: &mut Factors,
    ) {
        let (cells, len) = (factors.cells, self.format.block_len.min(strip.columns));
        let last_len = strip.columns - (cells.columns - 1) * len;
        // One call can take all the rows if their blocks are evenly spaced: each row has one block, or there are no
        // gaps.
        let (height, value_step, scale_step) = match cells.columns {
            1 => (strip.rows, values.byte_stride(), scales.byte_stride()),
            _ => {
                let is_gapless = last_len == len && values.is_gapless(strip) && scales.is_gapless(cells);
                (if is_gapless { strip.rows } else { 1 }, 4 * len, scales.element_bits() / 8)
            }
        };
        let mut row = strip.row;
        while row < strip.end_row() {
            let (values, scales) = (values.address(Window { row, ..strip }), scales.address(Window { row, ..cells }));
            let blocks =
                Blocks { values, value_step, count: height * cells.columns, len, last_len, scales, scale_step };
            // SAFETY: the caller's promise.
            unsafe { blocks.find(&self.format, factors, (row - strip.row) * cells.columns) };
            row += height;
        }
        if factors.has_zero_points {
            // SAFETY: as above.
            unsafe { self.store_zero_points(factors, zero_points) };
        }
    }

    #[inline(never)]
    unsafe fn store_zero_points(&self, factors: &Factors, dst: Matrix) {
        let narrow = Conversion::numeric(DType::I32, self.format.code_type, &ConvertOptions::default());
        // SAFETY: the callers' cells are writable.
        unsafe { narrow.run_window(Sides { src: factors.zero_points(), dst, columns: 0 }, factors.cells) };
    }

    /// As [`ScaledCodec::encode`] where it finds the scales, for blocks that span rows or are longer than a strip.
    ///
    /// # Safety
    /// The same.
    #[inline(never)]
    pub(super) unsafe fn encode_large_blocks(
        &self,
        source: &Source,
        arrays: Arrays,
        window: Window,
        loss: Option<&mut Loss>,
    ) {
        let (geometry, cells) = (&self.geometry, self.geometry.cells(window));
        let (cell_len, len) = (window.len().div_ceil(cells.len()), self.format.block_len);
        // A part is a strip wide at least, so that it reads each of its rows in one run.
        let width = (FLOAT_STRIP / 2).div_ceil(len);
        let work = Work { window: cells, cell_len, part_cells: width.max(8192 / cell_len), ..self.work(window) };
        // SAFETY: the caller's promise, and parts are apart.
        unsafe {
            // Where it can, it encodes some blocks while the cache still holds them, and prefetches the next.
            if cell_len * width.min(cells.columns) <= (window.len() / 4).clamp(1 << 16, 1 << 22) {
                return drive_with_tally(work, loss, &|part, mut tally| {
                    for cells in part.strips(1, work.part_cells.min(Factors::MOST_CELLS), 1) {
                        self.find_large(source, arrays, cells, window);
                        for elements in geometry.elements_of(cells, window) {
                            let distance =
                                if elements.columns == window.columns { elements.len() } else { elements.columns };
                            self.encode_found(source, arrays, elements, (distance, window), tally.as_deref_mut());
                        }
                    }
                });
            }
            if cells.len() == 1 {
                // A lone block is all the work that there is to share among threads.
                let extremes = extremes_of(source, self.format.value_type, window, self.options.threads);
                self.store_found(source, arrays, cells, window, &[extremes]);
            } else {
                work.drive_dyn(&|part, _| {
                    part.strips(1, Factors::MOST_CELLS, 1)
                        .for_each(|cells| self.find_large(source, arrays, cells, window));
                });
            }
            if loss.is_some() || !arrays.codes.is_missing() {
                drive_with_tally(self.work(window), loss, &|part, tally| {
                    self.encode_found(source, arrays, part, (0, window), tally)
                });
            }
        }
    }

    /// Finds and stores the scales of part of a row of cells.
    #[inline(never)]
    unsafe fn find_large(&self, source: &Source, arrays: Arrays, cells: Window, bounds: Window) {
        let (mut extremes, block_len) = ([Extremes::default(); Factors::MOST_CELLS], self.format.block_len);
        // SAFETY: as for `encode`.
        unsafe {
            self.for_each_read(source, cells, bounds, |floats, strip| {
                let (block, offset) = divide(strip.column, block_len);
                Scan { floats, strip, block_len, first_len: block_len - offset }
                    .update(&mut extremes[block - cells.column..]);
            });
            self.store_found(source, arrays, cells, bounds, &extremes[..cells.columns]);
        }
    }

    /// Gives `visit` the f32 of part of a row of cells, a strip at a time in row-major order.
    #[inline(always)]
    pub(super) unsafe fn for_each_read(
        &self,
        source: &Source,
        cells: Window,
        bounds: Window,
        mut visit: impl FnMut(Matrix, Window),
    ) {
        let (mut scratch, most) = (FloatScratch::new(), source.longest_read());
        for elements in self.geometry.elements_of(cells, bounds) {
            for strip in
                elements.strips(divide(most, elements.columns).0.min(ROWS_AT_ONCE), most, self.format.block_len)
            {
                // SAFETY: the callers' blocks are readable.
                visit(unsafe { source.read(strip, &mut scratch) }, strip);
            }
        }
    }

    /// Stores the scales of blocks whose extremes are known. A scale depends only on those, so each block goes to the
    /// usual loop as a block of two elements.
    #[inline(never)]
    unsafe fn store_found(
        &self,
        source: &Source,
        arrays: Arrays,
        cells: Window,
        bounds: Window,
        extremes: &[Extremes],
    ) {
        let (mut pairs, has_zero_points) = ([[0; 2]; Factors::MOST_CELLS], !arrays.zero_points.is_missing());
        for (column, (pair, &Extremes { above, below })) in (cells.column..).zip(pairs.iter_mut().zip(extremes)) {
            *pair = [above as u32, below];
            if self.format.rule == ScaleRule::SignedPeak && above > 0 && pair[0] ^ pair[1] == F32_SIGN {
                // SAFETY: as for `encode`.
                pair[0] =
                    unsafe { self.first_of_magnitude(source, Window { column, columns: 1, ..cells }, bounds, pair[0]) };
            }
        }
        let (scales, scale_step) = (arrays.scales.address(cells), self.format.scale_type.size());
        let blocks = Blocks {
            values: pairs.as_ptr().cast(),
            value_step: 8,
            count: cells.columns,
            len: 2,
            last_len: 2,
            scales,
            scale_step,
        };
        let mut factors = Factors::new(cells, has_zero_points);
        // SAFETY: as for `encode`.
        unsafe {
            blocks.find(&self.format, &mut factors, 0);
            if has_zero_points {
                self.store_zero_points(&factors, arrays.zero_points);
            }
        }
    }

    /// The code of the first element in a block that has this magnitude.
    #[cold]
    unsafe fn first_of_magnitude(&self, source: &Source, cell: Window, bounds: Window, magnitude: u32) -> u32 {
        let mut first = None;
        // SAFETY: as for `encode`.
        unsafe {
            self.for_each_read(source, cell, bounds, |floats, strip| {
                let rows = strip.each_row().flat_map(|row| floats.bytes(row).as_chunks().0);
                first = first.or_else(|| {
                    rows.map(|&bytes| u32::from_ne_bytes(bytes)).find(|bits| bits & !F32_SIGN == magnitude)
                });
            });
        }
        first.unwrap_or(magnitude)
    }
}
