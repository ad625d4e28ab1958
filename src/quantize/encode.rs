//! From the values of a window to its codes, and to the loss.

use super::codec::{Arrays, Piece, ScaledCodec};
use super::loops::{
    Checks, ELEMENTWISE_RUN, Elementwise, ElementwiseScratch, Factors, FactorsOf, Run, count_overflows, encoder,
};
use crate::convert::ConvertOptions;
use crate::convert::floats::{FLOAT_STRIP, FloatScratch, Source};
use crate::cpu::Scratch;
use crate::cpu::memory::Upcoming;
use crate::execute::{Access, Matrix, Window, Work};
use crate::loss::{FloatMeter, Loss, MEASURED_STRIP};
use crate::scalar::Rounding;

/// The elements whose scales are found together. The first-level cache holds them and the prefetched next strip.
const STRIP: usize = 2048;

const _: () = assert!(ELEMENTWISE_RUN <= MEASURED_STRIP);

/// The report that a call adds to, if it has one.
pub(super) type Tally<'a, 'b> = Option<&'a mut (FloatMeter, &'b mut Loss)>;

impl ScaledCodec {
    /// Encodes a window that is not empty, unless the codes are missing, and adds to `loss`. If it `finds` the scales,
    /// the window holds whole blocks. The floating-point environment must be the default.
    ///
    /// # Safety
    /// The window's values are readable. Its codes are writable, and its blocks' scales and zero points are readable
    /// and, if it finds them, writable. The arrays are apart.
    #[inline(always)]
    pub unsafe fn encode(&self, arrays: Arrays, window: Window, finds: bool, loss: Option<&mut Loss>) {
        // SAFETY: the caller's promise.
        unsafe {
            if finds && self.format.searches {
                return self.encode_searched(arrays, window, None, loss);
            }
            if loss.is_none() && window.len() <= STRIP && self.geometry.has_flat_blocks() {
                let cells = self.geometry.flat_cells(window);
                if cells.len() <= Factors::MOST_CELLS {
                    return self.encode_alone(arrays, window, cells, finds);
                }
            }
            self.encode_in_parts(arrays, window, finds, loss);
        }
    }

    /// A window that is one strip. It is out of line, so that longer ones do not have its scratch on their stack too.
    #[inline(never)]
    unsafe fn encode_alone(&self, arrays: Arrays, strip: Window, cells: Window, finds: bool) {
        let (source, mut scratch) =
            (Source::new(arrays.values, self.format.value_type, &self.options), FloatScratch::new());
        // SAFETY: as for `encode`.
        unsafe {
            let arrays = Arrays { values: source.read(strip, &mut scratch), ..arrays };
            self.encode_flat_strip(arrays, strip, cells, finds, Upcoming::NONE, None);
        }
    }

    #[inline(never)]
    unsafe fn encode_in_parts(&self, arrays: Arrays, window: Window, finds: bool, loss: Option<&mut Loss>) {
        let source = Source::new(arrays.values, self.format.value_type, &self.options);
        let is_flat = self.geometry.has_flat_blocks() && self.format.block_len <= source.longest_read().min(1 << 16);
        // SAFETY: as for `encode`, and parts are apart.
        unsafe {
            if finds && !is_flat {
                return self.encode_large_blocks(&source, arrays, window, loss);
            }
            let mut work = self.work(window);
            if finds {
                work.part_cells = work.part_cells.next_multiple_of(self.format.block_len);
            }
            drive_with_tally(work, loss, &|part, mut tally| {
                let (most, mut scratch) = (self.strip_len(finds), FloatScratch::new());
                self.geometry.for_each_strip(
                    part,
                    most.min(source.longest_read()),
                    Factors::MOST_CELLS,
                    |strip, cells| {
                        let arrays = Arrays { values: source.read(strip, &mut scratch), ..arrays };
                        let upcoming = source.upcoming(strip, if finds { strip.len() } else { STRIP / 2 }, window);
                        self.encode_flat_strip(arrays, strip, cells, finds, upcoming, tally.as_deref_mut());
                    },
                );
            });
        }
    }

    fn strip_len(&self, holds_blocks: bool) -> usize {
        if holds_blocks { STRIP.max(self.format.block_len) } else { 8 * STRIP }
    }

    /// Encodes a strip of f32. If it `finds` the scales, each block lies in one of the strip's rows.
    #[inline(always)]
    unsafe fn encode_flat_strip(
        &self,
        arrays: Arrays,
        strip: Window,
        cells: Window,
        finds: bool,
        upcoming: Upcoming,
        tally: Tally,
    ) {
        let mut factors = Factors::new(cells, !arrays.zero_points.is_missing());
        // SAFETY: as for `encode`.
        unsafe {
            if finds {
                self.find_flat(arrays, strip, &mut factors);
            } else {
                factors.load(&self.format, arrays.scales, arrays.zero_points);
            }
            let checks = if finds { Checks::None } else { Checks::Quotients };
            Strip { codec: self, floats: arrays.values, codes: arrays.codes, factors: &factors, were_found: finds }
                .encode(strip, checks, upcoming, tally);
        }
    }

    /// Encodes a window whose scales have been found and stored. It prefetches `distance` elements ahead within
    /// `whole`.
    ///
    /// # Safety
    /// As for [`ScaledCodec::encode`].
    #[inline(never)]
    pub(super) unsafe fn encode_found(
        &self,
        source: &Source,
        arrays: Arrays,
        window: Window,
        (distance, whole): (usize, Window),
        mut tally: Tally,
    ) {
        let mut scratch = FloatScratch::new();
        self.geometry.for_each_strip(window, FLOAT_STRIP / 2, Factors::MOST_CELLS, |strip, cells| {
            let mut factors = Factors::new(cells, !arrays.zero_points.is_missing());
            // SAFETY: the caller's promise.
            unsafe {
                factors.load(&self.format, arrays.scales, arrays.zero_points);
                let floats = source.read(strip, &mut scratch);
                let upcoming = source.upcoming(strip, distance.max(strip.len()), whole);
                Strip { codec: self, floats, codes: arrays.codes, factors: &factors, were_found: true }.encode(
                    strip,
                    Checks::Quotients,
                    upcoming,
                    tally.as_deref_mut(),
                );
            }
        });
    }
}

/// Drives work that adds to a report if it is given one.
///
/// # Safety
/// As for [`Work::drive`].
pub(super) unsafe fn drive_with_tally(work: Work, loss: Option<&mut Loss>, run: &(dyn Fn(Window, Tally) + Sync)) {
    // SAFETY: the caller's promise.
    unsafe {
        work.drive_with_loss(loss, &|part, _, loss| run(part, loss.map(|loss| (FloatMeter::new(), loss)).as_mut()));
    }
}

/// The f32 of a strip with their factors, and the place for their codes.
#[derive(Clone, Copy)]
struct Strip<'a> {
    codec: &'a ScaledCodec,
    floats: Matrix,
    codes: Matrix,
    factors: &'a Factors,
    were_found: bool,
}

impl Strip<'_> {
    #[inline(always)]
    unsafe fn encode(self, window: Window, checks: Checks, upcoming: Upcoming, tally: Tally) {
        // SAFETY: as for `ScaledCodec::encode`.
        unsafe {
            if tally.is_none() {
                let piece = self.codec.first_piece(window);
                let is_all = piece.window.columns == window.columns;
                if self.codes.is_missing()
                    || (is_all && self.blockwise(self.codes, piece, 0, checks, upcoming).is_some())
                {
                    return;
                }
            }
            self.encode_pieces(window, checks, upcoming, tally);
        }
    }

    #[inline(never)]
    unsafe fn encode_pieces(self, window: Window, checks: Checks, upcoming: Upcoming, mut tally: Tally) {
        for piece in self.codec.pieces(window, usize::MAX) {
            let upcoming = upcoming.after(piece.window.column - window.column);
            // SAFETY: as for `ScaledCodec::encode`.
            unsafe {
                if tally.is_some() || self.blockwise(self.codes, piece, 0, checks, upcoming).is_none() {
                    for (number, row) in piece.window.each_row().enumerate() {
                        for run in self.codec.pieces(row, ELEMENTWISE_RUN) {
                            let upcoming = upcoming.after(number * window.columns + run.window.column - row.column);
                            self.encode_run(run, number, upcoming, tally.as_deref_mut());
                        }
                    }
                }
            }
        }
    }

    /// Runs the blockwise [`encoder`] and returns its count of overflows, or `None` if it cannot take the piece. `row`
    /// counts from the strip's first.
    #[inline(always)]
    unsafe fn blockwise(
        self,
        codes: Matrix,
        piece: Piece,
        row: usize,
        checks: Checks,
        upcoming: Upcoming,
    ) -> Option<u64> {
        let (format, factors) = (&self.codec.format, self.factors);
        let is_ordinary = factors.are_ordinary && format.rounding == Rounding::NearestEven;
        if !(is_ordinary && piece.is_blockwise && codes.has_whole_bytes(piece.window)) {
            return None;
        }
        let (kernel, mut overflows) = (encoder(format, factors.has_zero_points), 0);
        for (number, window) in piece.window.each_row().enumerate() {
            let upcoming = upcoming.after(number * self.codec.geometry.columns.len);
            let run = Run { format, factors: factors.of(row + number, piece.block), upcoming, checks };
            // SAFETY: as for `ScaledCodec::encode`, and each row of such a piece is a run.
            overflows += unsafe { run.with(kernel, self.floats.bytes(window), codes.room(window)) }?;
        }
        Some(overflows)
    }

    /// Encodes a piece of one row through the stack, whatever it holds and wherever its codes start, and measures it.
    #[inline(never)]
    unsafe fn encode_run(self, run: Piece, row: usize, upcoming: Upcoming, tally: Tally) {
        let (ScaledCodec { format, geometry, options }, window) = (self.codec, run.window);
        let (mut scratch, mut levels) = (Scratch::<{ 2 * ELEMENTWISE_RUN }>::new(), ElementwiseScratch::new());
        let encoded = Matrix::holding(window, scratch.room().as_mut_ptr().cast(), format.code_type.bits());
        let position = (window.row as u64).wrapping_mul(geometry.columns.len as u64).wrapping_add(window.column as u64);
        let rounding = ConvertOptions::default().with_rounding(format.rounding).with_seed(options.seed);
        let rounding = rounding.with_first_index(options.first_index.wrapping_add(position));
        let factors: FactorsOf = self.factors.of(row, run.block);
        // SAFETY: as for `ScaledCodec::encode`, and the scratch has room for the run.
        unsafe {
            let values = self.floats.bytes(window);
            let checks = if tally.is_some() { Checks::Overflows } else { Checks::Quotients };
            let counted = self.blockwise(encoded, run, row, checks, upcoming).ok_or_else(|| {
                let elementwise = Elementwise::new(format, factors, run.offset, window.columns);
                elementwise.encode(values, self.were_found, &rounding, encoded.room(window), &mut levels)
            });
            if let Some((meter, loss)) = tally {
                let mut scratch = ElementwiseScratch::new();
                let decoded = Matrix::holding(window, scratch.room().as_mut_ptr().cast(), 32);
                self.codec.decode_run(decoded, encoded, run, factors);
                let results = decoded.bytes(window);
                let overflowed =
                    counted.unwrap_or_else(|levels| count_overflows(format, [values, levels, results], &rounding));
                **loss += Loss { overflowed, ..meter.measure(values, results) };
            }
            if !self.codes.is_missing() {
                self.codes.write(window, Access::Cached, |room| room.write_copy_of_slice(encoded.bytes(window)));
            }
        }
    }
}
