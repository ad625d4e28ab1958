//! ggml's blocks on a matrix. Its blocks are a second matrix, with a block for each element.

use super::encode::{EncodeParams, Encoding};
use super::table::GgmlType;
use crate::convert::floats::{FLOAT_STRIP, FloatScratch, Sink, Source, reads_f32, writes_f32};
use crate::convert::{ConvertOptions, Rounding};
use crate::cpu::memory::Upcoming;
use crate::cpu::{DefaultFloatEnv, Kernel, Scratch};
use crate::dtype::DType;
use crate::error::{Result, ensure, error};
use crate::execute::{Matrix, Order, Window, Work};
use crate::loss::{FloatMeter, Loss, MEASURED_STRIP};
use crate::search::SEARCH_COST;
use std::cell::Cell;

/// The most f32 that a kernel reads or writes in place in one call. A job of up to this size, such as a row of a KV
/// cache, skips the driver.
pub(crate) const DIRECT_STRIP: usize = 4 * FLOAT_STRIP;

/// How many elements ahead the encoders prefetch the values. That keeps memory busy with a single stream.
const LOOKAHEAD: usize = 1024;

const LONGEST_BLOCK: usize = 256;

pub(crate) struct GgmlCodec {
    pub ggml_type: GgmlType,
    /// It is numeric.
    pub value_type: DType,
    /// A whole number of blocks.
    pub columns: usize,
    pub options: ConvertOptions,
}

/// A codec that has been checked for writing.
#[derive(Clone, Copy)]
pub(crate) struct GgmlEncoder<'a> {
    codec: &'a GgmlCodec,
    pub kernel: Kernel<Encoding>,
    /// A weight for each column.
    importance: Option<&'a [f32]>,
}

impl GgmlCodec {
    /// The blocks that a window touches.
    #[inline(always)]
    pub fn blocks_of(&self, window: Window) -> Window {
        let shift = self.ggml_type.block_len().trailing_zeros();
        let column = window.column >> shift;
        Window { column, columns: ((window.end_column() - 1) >> shift) + 1 - column, ..window }
    }

    #[inline(always)]
    pub fn encoder<'a>(&'a self, importance: Option<&'a [f32]>) -> Result<GgmlEncoder<'a>> {
        let (ggml_type, rounding) = (self.ggml_type, self.options.rounding);
        let kernel = ggml_type.encoder(importance.is_some());
        let kernel =
            kernel.ok_or_else(move || error!(Unsupported, "type is {ggml_type}, which is dequantised only"))?;
        ensure!(
            rounding == Rounding::Default,
            InvalidArgument,
            "rounding is {:?}, but {} fixes its own",
            { rounding },
            { ggml_type }
        );
        Ok(GgmlEncoder { codec: self, kernel, importance })
    }

    /// Encodes an array that is one row, unless `blocks` is null, and adds to `loss`.
    ///
    /// # Safety
    /// The values are readable, and their blocks are writable and apart from them.
    #[inline(always)]
    pub unsafe fn encode_whole(&self, values: *const u8, blocks: *mut u8, loss: Option<&mut Loss>) -> Result<()> {
        let (encoder, (values, blocks)) = (self.encoder(None)?, self.one_row(values, blocks));
        if self.columns > 0 && (loss.is_some() || !blocks.is_missing()) {
            let _env = DefaultFloatEnv::enter();
            // SAFETY: the caller's promise.
            unsafe { encoder.encode(values, blocks, Window::whole(1, self.columns), loss) };
        }
        Ok(())
    }

    /// Decodes an array that is one row.
    ///
    /// # Safety
    /// The blocks are readable, and their values are writable and apart from them.
    #[inline(always)]
    pub unsafe fn decode_whole(&self, blocks: *const u8, values: *mut u8) {
        if self.columns > 0 {
            let ((values, blocks), _env) = (self.one_row(values, blocks), DefaultFloatEnv::enter());
            // SAFETY: the caller's promise.
            unsafe { self.decode(blocks, values, Window::whole(1, self.columns)) };
        }
    }

    #[inline(always)]
    fn one_row(&self, values: *const u8, blocks: *const u8) -> (Matrix, Matrix) {
        (Matrix::new(values, self.value_type.bits(), 0), Matrix::new(blocks, 8 * self.ggml_type.block_bytes(), 0))
    }

    /// Decodes any window that is not empty. The floating-point environment must be the default.
    ///
    /// # Safety
    /// The blocks that it touches are readable, and its values are writable and apart from them.
    #[inline(always)]
    pub unsafe fn decode(&self, blocks: Matrix, values: Matrix, window: Window) {
        // SAFETY: the caller's promise.
        unsafe {
            if window.len() <= DIRECT_STRIP && writes_f32(self.value_type, &self.options) {
                self.decode_strip(blocks, values, window, Upcoming::NONE);
            } else {
                self.decode_in_strips(blocks, values, window);
            }
        }
    }

    #[inline(never)]
    unsafe fn decode_in_strips(&self, blocks: Matrix, values: Matrix, window: Window) {
        let sink = Sink::new(values, self.value_type, self.columns, &self.options);
        // SAFETY: as for `decode`, and strips are apart.
        unsafe {
            self.work(window, 0).drive(&mut (), |part, access| {
                for strip in part.strips_of(sink.longest_write(access), LONGEST_BLOCK) {
                    access.will_read(blocks.bytes(self.blocks_of(Window { rows: 1, ..strip })));
                    sink.write(strip, part, access, |floats, upcoming| {
                        self.decode_strip(blocks, floats, strip, upcoming)
                    });
                }
            });
        }
    }

    #[inline(always)]
    unsafe fn decode_strip(&self, blocks: Matrix, floats: Matrix, strip: Window, upcoming: Upcoming) {
        let (cells, has_whole_blocks) =
            (self.blocks_of(strip), (strip.column | strip.columns) & (self.ggml_type.block_len() - 1) == 0);
        // SAFETY: as for `decode`.
        unsafe {
            if has_whole_blocks && blocks.is_gapless(cells) && floats.is_gapless(strip) {
                self.ggml_type.decoder().run(blocks.bytes(cells), floats.room(strip), &upcoming, 0);
            } else {
                self.decode_rows(blocks, floats, strip);
            }
        }
    }

    /// Decodes row by row. A block that the strip covers only in part is decoded on the stack, and that part copied.
    #[inline(never)]
    unsafe fn decode_rows(&self, blocks: Matrix, floats: Matrix, strip: Window) {
        let (kernel, odd) = (self.ggml_type.decoder(), self.ggml_type.block_len() - 1);
        let start = ((strip.column + odd) & !odd).min(strip.end_column());
        let end = (strip.end_column() & !odd).max(start);
        let mut scratch = Scratch::<{ 4 * LONGEST_BLOCK }>::new();
        for row in strip.each_row() {
            for (column, end, is_cut) in
                [(strip.column, start, true), (start, end, false), (end, strip.end_column(), true)]
            {
                let run = Window { column, columns: end - column, ..row };
                if run.columns == 0 {
                    continue;
                }
                // SAFETY: as for `decode`.
                let (src, dst) = unsafe { (blocks.bytes(self.blocks_of(run)), floats.room(run)) };
                if is_cut {
                    let block = kernel.convert(src, scratch.room(), &Upcoming::NONE, 0);
                    dst.write_copy_of_slice(&block[4 * (column & odd)..][..dst.len()]);
                } else {
                    kernel.run(src, dst, &Upcoming::NONE, 0);
                }
            }
        }
    }

    fn work(&self, window: Window, element_cost: usize) -> Work {
        let bytes_moved =
            self.value_type.bytes_of(window.len()) + self.blocks_of(window).len() * self.ggml_type.block_bytes();
        let (order, threads) = (Order::Ascending, self.options.threads);
        Work { window, cell_len: 1, part_cells: FLOAT_STRIP, bytes_moved, element_cost, order, threads }
    }
}

impl GgmlEncoder<'_> {
    /// Encodes a window of whole blocks that is not empty, and adds to `loss`. With a `loss`, the blocks may be
    /// missing. The floating-point environment must be the default.
    ///
    /// # Safety
    /// Its values are readable, and its blocks are writable and apart from them.
    #[inline(always)]
    pub unsafe fn encode(self, values: Matrix, blocks: Matrix, window: Window, loss: Option<&mut Loss>) {
        // SAFETY: the caller's promise.
        unsafe {
            if window.len() <= DIRECT_STRIP && loss.is_none() && reads_f32(self.codec.value_type, &self.codec.options) {
                self.encode_strip(values, blocks, window, Upcoming::NONE, None);
            } else {
                self.encode_in_strips(values, blocks, window, loss);
            }
        }
    }

    #[inline(never)]
    unsafe fn encode_in_strips(self, values: Matrix, blocks: Matrix, window: Window, loss: Option<&mut Loss>) {
        let GgmlCodec { ggml_type, value_type, ref options, .. } = *self.codec;
        let (source, cost) = (
            Source::new(values, value_type, options),
            if ggml_type.searches(self.importance.is_some()) { SEARCH_COST } else { 0 },
        );
        // SAFETY: as for `encode`, and strips are apart.
        unsafe {
            self.codec.work(window, cost).drive_with_loss(loss, &|part, _, mut loss| {
                let (meter, mut scratch) = (loss.is_some().then(FloatMeter::new), FloatScratch::new());
                let strips = match meter {
                    Some(_) => part.strips(1, MEASURED_STRIP, LONGEST_BLOCK),
                    None => part.strips_of(source.longest_read().min(DIRECT_STRIP), LONGEST_BLOCK),
                };
                for strip in strips {
                    let (floats, upcoming) =
                        (source.read(strip, &mut scratch), source.upcoming(strip, LOOKAHEAD, window));
                    match meter.as_ref().zip(loss.as_deref_mut()) {
                        Some((meter, loss)) => *loss += self.measure_run(floats, blocks, strip, upcoming, meter),
                        None => self.encode_strip(floats, blocks, strip, upcoming, None),
                    }
                }
            });
        }
    }

    #[inline(always)]
    unsafe fn encode_strip(
        self,
        floats: Matrix,
        blocks: Matrix,
        strip: Window,
        upcoming: Upcoming,
        overflowed: Option<&Cell<u64>>,
    ) {
        let params = EncodeParams { upcoming, overflowed, importance: None };
        // SAFETY: as for `encode`.
        unsafe {
            match self.importance {
                Some(weights) => self.encode_weighted(floats, blocks, strip, weights, params),
                None => self.encode_rows(floats, blocks, strip, params),
            }
        }
    }

    /// Rows that follow one another take one call of the kernel, unless their columns have weights.
    #[inline(always)]
    unsafe fn encode_rows(self, floats: Matrix, blocks: Matrix, strip: Window, params: EncodeParams) {
        let is_one_run =
            params.importance.is_none() && floats.is_gapless(strip) && blocks.is_gapless(self.codec.blocks_of(strip));
        let mut run = Window { rows: if is_one_run { strip.rows } else { 1 }, ..strip };
        while run.row < strip.end_row() {
            let upcoming = params.upcoming.after((run.row - strip.row) * strip.columns);
            // SAFETY: as for `encode`.
            let (src, dst) = unsafe { (floats.bytes(run), blocks.room(self.codec.blocks_of(run))) };
            self.kernel.run(src, dst, &EncodeParams { upcoming, ..params }, 0);
            run.row += run.rows;
        }
    }

    /// Blocks whose weights are all zero are searched without any.
    #[inline(never)]
    unsafe fn encode_weighted(
        self,
        floats: Matrix,
        blocks: Matrix,
        strip: Window,
        weights: &[f32],
        params: EncodeParams,
    ) {
        let (len, mut column) = (self.codec.ggml_type.block_len(), strip.column);
        let has_weight = |block: &[f32]| block.iter().any(|&weight| weight > 0.0);
        while column < strip.end_column() {
            let rest = &weights[column..strip.end_column()];
            let is_weighted = has_weight(&rest[..len]);
            let columns = len * rest.chunks(len).take_while(|block| has_weight(block) == is_weighted).count();
            let importance = is_weighted.then_some(&rest[..columns]);
            let params = EncodeParams { upcoming: params.upcoming.after(column - strip.column), importance, ..params };
            // SAFETY: as for `encode`.
            unsafe { self.encode_rows(floats, blocks, Window { column, columns, ..strip }, params) };
            column += columns;
        }
    }

    /// Encodes part of a row, decodes it again while the cache holds it, and compares.
    #[inline(never)]
    unsafe fn measure_run(
        self,
        floats: Matrix,
        blocks: Matrix,
        run: Window,
        upcoming: Upcoming,
        meter: &FloatMeter,
    ) -> Loss {
        let (mut spare, mut results) =
            (Scratch::<{ 2 * MEASURED_STRIP }>::new(), Scratch::<{ 4 * MEASURED_STRIP }>::new());
        let (cells, overflowed) = (self.codec.blocks_of(run), Cell::new(0));
        let blocks = match blocks.is_missing() {
            true => Matrix::holding(cells, spare.room().as_mut_ptr().cast(), blocks.element_bits()),
            false => blocks,
        };
        // SAFETY: as for `encode`, and no block takes two bytes for each element.
        unsafe {
            self.encode_strip(floats, blocks, run, upcoming, Some(&overflowed));
            let results =
                self.codec.ggml_type.decoder().convert(blocks.bytes(cells), results.room(), &Upcoming::NONE, 0);
            Loss { overflowed: overflowed.get(), ..meter.measure(floats.bytes(run), results) }
        }
    }
}
