//! From the codes of a window to its values.

use super::codec::{Arrays, Piece, ScaledCodec};
use super::loops::{Decoding, ELEMENTWISE_RUN, Elementwise, Factors, FactorsOf, Patch};
use crate::convert::floats::{Sink, writes_f32};
use crate::cpu::memory::Upcoming;
use crate::dtype::DType;
use crate::execute::{ALWAYS_CACHED, Matrix, ShiftScratch, Window};

impl ScaledCodec {
    /// Decodes any window that is not empty. The floating-point environment must be the default.
    ///
    /// # Safety
    /// The window's codes and its blocks' scales are readable, and so are their zero points unless those are missing.
    /// Its values are writable, and apart from the rest.
    #[inline(always)]
    pub unsafe fn decode(&self, arrays: Arrays, window: Window) {
        let is_one_strip = window.len() <= ALWAYS_CACHED / 8 && self.geometry.has_flat_blocks();
        // SAFETY: the caller's promise.
        unsafe {
            if is_one_strip && writes_f32(self.format.value_type, &self.options) {
                self.decode_strip(arrays, window, window, Upcoming::NONE);
            } else {
                self.decode_in_strips(arrays, window);
            }
        }
    }

    #[inline(never)]
    unsafe fn decode_in_strips(&self, arrays: Arrays, window: Window) {
        let sink = Sink::new(arrays.values, self.format.value_type, self.geometry.columns.len, &self.options);
        // SAFETY: as for `decode`, and strips are apart.
        unsafe {
            self.work(window).drive(&mut (), |part, access| {
                self.geometry.for_each_strip(part, sink.longest_write(access), usize::MAX, |strip, cells| {
                    sink.write(strip, part, access, |values, upcoming| {
                        self.decode_strip(Arrays { values, ..arrays }, strip, cells, upcoming);
                    });
                });
            });
        }
    }

    /// Decodes to f32. Of `cells`, only the rows matter.
    #[inline(always)]
    unsafe fn decode_strip(&self, arrays: Arrays, strip: Window, cells: Window, upcoming: Upcoming) {
        // SAFETY: as for `decode`.
        unsafe {
            if self.format.has_plain_scales && arrays.zero_points.is_missing() {
                let piece = self.first_piece(strip);
                let factors = FactorsOf::stored(arrays.scales, Window { column: piece.block, ..cells });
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
        self.geometry.for_each_strip(window, usize::MAX, Factors::MOST_CELLS, |strip, cells| {
            let mut factors = Factors::new(cells, !arrays.zero_points.is_missing());
            // SAFETY: as for `decode`.
            unsafe {
                factors.load(&self.format, arrays.scales, arrays.zero_points);
                for piece in self.pieces(strip, usize::MAX) {
                    if !self.decode_blockwise(arrays.values, arrays.codes, piece, factors.of(0, piece.block), upcoming)
                    {
                        for (number, row) in piece.window.each_row().enumerate() {
                            for run in self.pieces(row, ELEMENTWISE_RUN) {
                                self.decode_run(arrays.values, arrays.codes, run, factors.of(number, run.block));
                            }
                        }
                    }
                    upcoming = upcoming.after(piece.window.len());
                }
            }
        });
    }

    /// Tells whether the blockwise loop could decode the piece where it lies.
    #[inline(always)]
    unsafe fn decode_blockwise(
        &self,
        floats: Matrix,
        codes: Matrix,
        piece: Piece,
        factors: FactorsOf,
        upcoming: Upcoming,
    ) -> bool {
        let fits = piece.is_blockwise && self.format.code_type != DType::I32 && codes.has_whole_bytes(piece.window);
        // SAFETY: as for `decode`, and such a piece is a patch.
        fits && unsafe { Decoding(Patch::new(floats, codes, piece.window, factors, upcoming)).run(&self.format) }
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
            if !self.decode_blockwise(floats, aligned, run, factors, Upcoming::NONE) {
                Elementwise::new(&self.format, factors, run.offset, run.window.columns)
                    .decode(bytes, floats.room(run.window));
            }
        }
    }
}
