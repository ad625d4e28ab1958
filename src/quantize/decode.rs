//! From the codes of a window to its values.

use super::codec::{Arrays, Piece, ScaledCodec};
use super::loops::{Checks, ELEMENTWISE_RUN, Elementwise, Factors, FactorsOf, Run, VECTOR_LEN, decoder};
use crate::convert::floats::Sink;
use crate::cpu::memory::Upcoming;
use crate::dtype::DType;
use crate::execute::{ALWAYS_CACHED, Access, Matrix, ShiftScratch, Window};

impl ScaledCodec {
    /// Decodes any window that is not empty. The floating-point environment must be the default.
    ///
    /// # Safety
    /// The window's codes and its blocks' scales are readable, and so are their zero points unless those are missing.
    /// Its values are writable, and apart from the rest.
    #[inline(never)]
    pub unsafe fn decode(&self, arrays: Arrays, window: Window) {
        let sink = Sink::new(arrays.values, self.format.value_type, self.geometry.columns.len, &self.options);
        // SAFETY: the caller's promise, and strips are apart.
        unsafe {
            if window.len() <= sink.longest_write(Access::Cached).min(ALWAYS_CACHED / 8)
                && self.geometry.has_flat_blocks()
            {
                return sink.write(window, window, Access::Cached, |values, upcoming| {
                    self.decode_strip(Arrays { values, ..arrays }, window, window, upcoming);
                });
            }
            // One load of factors serves several strips, unless the blocks are very narrow.
            let loads_ahead = !self.reads_scales_in_place(arrays) && self.format.block_len >= VECTOR_LEN;
            self.work(window).drive(&mut (), |part, access| {
                let longest = sink.longest_write(access);
                if loads_ahead {
                    return self.for_each_loaded(arrays, part, |loaded, factors| {
                        for strip in loaded.strips_of(longest, self.format.block_len) {
                            sink.write(strip, part, access, |values, upcoming| {
                                let first_row = strip.row - loaded.row;
                                self.decode_pieces(values, arrays.codes, strip, (factors, first_row), upcoming);
                            });
                        }
                    });
                }
                self.geometry.for_each_strip(part, longest, usize::MAX, |strip, cells| {
                    sink.write(strip, part, access, |values, upcoming| {
                        self.decode_strip(Arrays { values, ..arrays }, strip, cells, upcoming);
                    });
                });
            });
        }
    }

    #[inline(always)]
    fn reads_scales_in_place(&self, arrays: Arrays) -> bool {
        self.format.has_plain_scales && arrays.zero_points.is_missing()
    }

    /// Decodes to f32. Of `cells`, only the rows matter.
    #[inline(always)]
    unsafe fn decode_strip(&self, arrays: Arrays, strip: Window, cells: Window, upcoming: Upcoming) {
        // SAFETY: as for `decode`.
        unsafe {
            if self.reads_scales_in_place(arrays) {
                let piece = self.first_piece(strip);
                let factors = |row: usize| {
                    let row = cells.row + if cells.rows == 1 { 0 } else { row };
                    FactorsOf::stored(arrays.scales.address(Window { row, column: piece.block, ..cells }))
                };
                if piece.window.columns == strip.columns
                    && self.decode_blockwise(arrays.values, arrays.codes, piece, factors, upcoming)
                {
                    return;
                }
            }
            self.decode_with_factors(arrays, strip, upcoming);
        }
    }

    #[inline(never)]
    unsafe fn decode_with_factors(&self, arrays: Arrays, window: Window, mut upcoming: Upcoming) {
        // SAFETY: as for `decode`.
        unsafe {
            self.for_each_loaded(arrays, window, |loaded, factors| {
                self.decode_pieces(arrays.values, arrays.codes, loaded, (factors, 0), upcoming);
                upcoming = upcoming.after(loaded.len());
            });
        }
    }

    /// Cuts a window into the largest pieces whose factors can be loaded at once, and visits each with those.
    #[inline(always)]
    unsafe fn for_each_loaded(&self, arrays: Arrays, window: Window, mut visit: impl FnMut(Window, &Factors)) {
        self.geometry.for_each_strip(window, usize::MAX, Factors::MOST_CELLS, |loaded, cells| {
            let mut factors = Factors::new(cells, !arrays.zero_points.is_missing());
            // SAFETY: as for `decode`.
            unsafe { factors.load(&self.format, arrays.scales, arrays.zero_points) };
            visit(loaded, &factors);
        });
    }

    /// Decodes a strip to f32. Its first row has the number `first_row` within `factors`.
    #[inline(never)]
    unsafe fn decode_pieces(
        &self,
        floats: Matrix,
        codes: Matrix,
        strip: Window,
        (factors, first_row): (&Factors, usize),
        mut upcoming: Upcoming,
    ) {
        for piece in self.pieces(strip, usize::MAX) {
            // SAFETY: as for `decode`.
            unsafe {
                if !self.decode_blockwise(
                    floats,
                    codes,
                    piece,
                    |row| factors.of(first_row + row, piece.block),
                    upcoming,
                ) {
                    for (number, row) in piece.window.each_row().enumerate() {
                        for run in self.pieces(row, ELEMENTWISE_RUN) {
                            self.decode_run(floats, codes, run, factors.of(first_row + number, run.block));
                        }
                    }
                }
            }
            upcoming = upcoming.after(piece.window.len());
        }
    }

    /// Tells whether the blockwise loop could decode the piece where it lies.
    #[inline(always)]
    unsafe fn decode_blockwise(
        &self,
        floats: Matrix,
        codes: Matrix,
        piece: Piece,
        factors_of_row: impl Fn(usize) -> FactorsOf,
        upcoming: Upcoming,
    ) -> bool {
        let (format, columns) = (&self.format, piece.window.columns);
        if !(piece.is_blockwise && format.code_type != DType::I32 && codes.has_whole_bytes(piece.window)) {
            return false;
        }
        let kernel = decoder(format, factors_of_row(0).has_zero_points(), columns);
        piece.window.each_row().enumerate().all(|(row, window)| {
            let run = Run {
                format,
                factors: factors_of_row(row),
                upcoming: upcoming.after(row * self.geometry.columns.len),
                checks: Checks::None,
            };
            // SAFETY: as for `decode`, and each row of such a piece is a run.
            unsafe { run.with(kernel, codes.bytes(window), floats.room(window)) }.is_some()
        })
    }

    /// Decodes a piece of one row, of at most [`ELEMENTWISE_RUN`] elements, whatever it holds and wherever it starts.
    ///
    /// # Safety
    /// Its codes are readable, its f32 are writable, and `factors` has its blocks.
    #[inline(never)]
    pub(super) unsafe fn decode_run(&self, floats: Matrix, codes: Matrix, run: Piece, factors: FactorsOf) {
        let mut shifted = ShiftScratch::new();
        // SAFETY: the caller's promise.
        unsafe {
            let bytes = codes.read(run.window, &mut shifted);
            let aligned = Matrix::holding(run.window, bytes.as_ptr(), codes.element_bits());
            if !self.decode_blockwise(floats, aligned, run, |_| factors, Upcoming::NONE) {
                Elementwise::new(&self.format, factors, run.offset, run.window.columns)
                    .decode(bytes, floats.room(run.window));
            }
        }
    }
}
