//! [`ScaleRule::LeastError`](super::ScaleRule::LeastError): searching for the scales of a window's blocks, of any
//! shape.

use super::codec::{Arrays, ScaledCodec};
use super::encode::drive_with_tally;
use super::loops::{Factors, search_scales};
use crate::convert::floats::{FLOAT_STRIP, Source};
use crate::execute::{Window, Work, divide};
use crate::loss::Loss;
use crate::search::{Pieces, SEARCH_COST, WIDTH};

/// The elements that are searched and then encoded, while the cache still holds them.
const STRIP: usize = 8192;

impl ScaledCodec {
    /// As [`ScaledCodec::encode`] where it finds the scales. `importance` has a weight for each column.
    ///
    /// # Safety
    /// The same.
    #[inline(never)]
    pub unsafe fn encode_searched(
        &self,
        arrays: Arrays,
        window: Window,
        importance: Option<&[f32]>,
        loss: Option<&mut Loss>,
    ) {
        let (source, cells) =
            (Source::new(arrays.values, self.format.value_type, &self.options), self.geometry.cells(window));
        let cell_len = window.len().div_ceil(cells.len());
        // Narrow blocks go together, to use the whole of each cache line.
        let part_cells = match (STRIP / cell_len).max(64usize.div_ceil(self.format.block_len)) {
            few @ ..WIDTH => few,
            many => many - many % WIDTH,
        };
        let work = Work { window: cells, cell_len, part_cells, element_cost: SEARCH_COST, ..self.work(window) };
        // SAFETY: the caller's promise, and parts are apart.
        unsafe {
            drive_with_tally(work, loss, &|part, mut tally| {
                for cells in part.strips_of(part_cells.min(Factors::MOST_CELLS), 1) {
                    self.search_cells(&source, arrays, cells, window, importance);
                    if tally.is_some() || !arrays.codes.is_missing() {
                        for elements in cells.each_row().flat_map(|row| self.geometry.elements_of(row, window)) {
                            self.encode_found(&source, arrays, elements, (STRIP, window), tally.as_deref_mut());
                        }
                    }
                }
            });
        }
    }

    /// Finds and stores the scales of at most [`Factors::MOST_CELLS`] cells.
    #[inline(never)]
    unsafe fn search_cells(
        &self,
        source: &Source,
        arrays: Arrays,
        cells: Window,
        bounds: Window,
        importance: Option<&[f32]>,
    ) {
        let mut codes = [[0; WIDTH]; Factors::MOST_CELLS / WIDTH];
        search_scales(&self.format, &mut codes[..cells.len().div_ceil(WIDTH)], &|batch, visit| {
            let (start, end) = (batch * WIDTH, cells.len().min((batch + 1) * WIDTH));
            let mut next = start;
            while next < end {
                let (row, column) = divide(next, cells.columns);
                let columns = (end - next).min(cells.columns - column);
                let run = Window { row: cells.row + row, rows: 1, column: cells.column + column, columns };
                // SAFETY: as for `encode`.
                unsafe { self.read_pieces(source, run, bounds, next - start, importance, visit) };
                next += columns;
            }
        });
        let (size, mut codes) = (self.format.scale_type.size(), codes.as_flattened().iter());
        for row in cells.each_row() {
            // SAFETY: as for `encode`.
            for (room, &code) in unsafe { arrays.scales.room(row) }.chunks_exact_mut(size).zip(&mut codes) {
                match size {
                    4 => room.write_copy_of_slice(&code.to_ne_bytes()),
                    2 => room.write_copy_of_slice(&(code as u16).to_ne_bytes()),
                    _ => room.write_copy_of_slice(&[code as u8]),
                };
            }
        }
    }

    /// Gives `visit` the elements of part of a row of cells. The search numbers those blocks from `first` on.
    #[inline(always)]
    unsafe fn read_pieces(
        &self,
        source: &Source,
        cells: Window,
        bounds: Window,
        first: usize,
        importance: Option<&[f32]>,
        visit: &mut dyn FnMut(Pieces),
    ) {
        let len = self.format.block_len;
        let are_whole = self.geometry.has_flat_blocks() && len <= FLOAT_STRIP;
        // SAFETY: as for `encode`.
        unsafe {
            self.for_each_read(source, cells, bounds, |floats, strip| {
                for mut rest in strip.each_row() {
                    while rest.columns > 0 {
                        // Only a strip of very long blocks starts inside one.
                        let (block, offset) = divide(rest.column, len);
                        let run = Window {
                            columns: if offset == 0 { rest.columns } else { rest.columns.min(len - offset) },
                            ..rest
                        };
                        let weights = importance.map(|weights| &weights[run.column..run.end_column()]);
                        visit(Pieces {
                            first: first + block - cells.column,
                            len,
                            are_whole,
                            floats: floats.bytes(run),
                            weights,
                        });
                        rest = Window { column: run.end_column(), columns: rest.columns - run.columns, ..rest };
                    }
                }
            });
        }
    }
}
