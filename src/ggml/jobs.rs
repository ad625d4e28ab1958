//! The jobs that pass strips between blocks and an array of numbers.

use crate::convert::floats::{FLOAT_STRIP, FloatScratch, Output, Sink, Source};
use crate::convert::{ConvertOptions, Rounding};
use crate::cpu::memory::Upcoming;
use crate::cpu::{Kernel, Room, Scratch, with_default_float_env};
use crate::dtype::DType;
use crate::error::{Result, ensure, error};
use crate::execute::{Access, Order, Task, Workload, execute};
use crate::ggml::{EncodeParams, Encoding, GgmlType};
use crate::loss::FloatMeter;
use crate::loss::Loss;
use std::cell::Cell;
use std::ops::Range;

/// A strip of f32 that are used in place. A call for no more, such as a row of a KV cache, is just its kernel.
const DIRECT_STRIP: usize = 4 * FLOAT_STRIP;

/// How many elements ahead the encoders ask for the numbers. That keeps memory busy with a single stream.
const LOOKAHEAD: usize = 1024;

/// Some whole blocks, and as many elements of a numeric type.
#[derive(Clone, Copy)]
pub(crate) struct Sides {
    pub ggml_type: GgmlType,
    pub dtype: DType,
    pub count: usize,
}

impl Sides {
    /// `blocks` and `dst` are as long as the sides.
    #[inline]
    pub fn dequantize(self, blocks: &[u8], dst: &mut Room, options: &ConvertOptions) {
        if self.count <= DIRECT_STRIP && Sink::is_direct(self.dtype, options) {
            with_default_float_env(|| self.ggml_type.decoder().run(blocks, dst, &Upcoming::NONE, 0));
        } else {
            self.dequantize_strips(blocks, dst, options);
        }
    }

    /// `src` and `blocks` are as long as the sides.
    #[inline]
    pub fn quantize(
        self,
        src: &[u8],
        blocks: Option<&mut Room>,
        options: &ConvertOptions,
        loss: Option<&mut Loss>,
    ) -> Result<()> {
        let (ggml_type, rounding) = (self.ggml_type, options.rounding);
        let encoder = ggml_type.encoder(false);
        let encoder = encoder.ok_or_else(|| error!(Unsupported, "type is {ggml_type}, which is dequantised only"))?;
        ensure!(
            rounding == Rounding::Default,
            InvalidArgument,
            "rounding is {rounding:?}, but {ggml_type} fixes its own"
        );
        match (blocks, loss) {
            (blocks, Some(loss)) => self.measure_strips(encoder, src, blocks, options, loss),
            (Some(blocks), None)
                if self.count <= DIRECT_STRIP && Source::is_direct(self.dtype, options.src_byte_order) =>
            {
                let params = EncodeParams { upcoming: Upcoming::NONE, overflowed: None, importance: None };
                with_default_float_env(|| encoder.run(src, blocks, &params, 0));
            }
            (Some(blocks), None) => self.quantize_strips(encoder, src, blocks, options),
            (None, None) => {}
        }
        Ok(())
    }

    #[inline(never)]
    fn dequantize_strips(self, blocks: &[u8], dst: &mut Room, options: &ConvertOptions) {
        assert_eq!(dst.len(), self.dtype.bytes_of(self.count));
        let (decoder, sink) = (self.ggml_type.decoder(), Sink::new(dst, self.dtype, options));
        let is_direct = Sink::is_direct(self.dtype, options);
        let job = Task::new(self.workload(), |parts, access| {
            let length = if is_direct && access == Access::Cached { DIRECT_STRIP } else { FLOAT_STRIP };
            for (elements, bytes) in self.strips(parts, length) {
                let blocks = &blocks[bytes];
                access.will_read(blocks);
                let upcoming = sink.upcoming(elements.clone(), access);
                // SAFETY: the strip is in the array and is this thread's alone, and it starts on a byte.
                unsafe { sink.write(elements, access, |room| decoder.convert(blocks, room, &upcoming, 0)) };
            }
        });
        // SAFETY: the job borrows its memory.
        unsafe { execute(&job, options.threads, &mut ()) };
    }

    #[inline(never)]
    fn quantize_strips(self, encoder: Kernel<Encoding>, src: &[u8], blocks: &mut Room, options: &ConvertOptions) {
        let (source, output) = (Source::new(src, self.dtype, options.src_byte_order), self.output(blocks));
        let job = Task::new(self.workload(), |parts, _| {
            let mut floats = FloatScratch::new();
            for (elements, bytes) in self.strips(parts, source.longest_read().min(DIRECT_STRIP)) {
                let upcoming = source.upcoming(elements.clone(), LOOKAHEAD);
                let params = EncodeParams { upcoming, overflowed: None, importance: None };
                let sources = source.read(elements, &mut floats);
                // SAFETY: the bytes are in the array, and are this thread's alone.
                unsafe { output.write(bytes, Access::Cached, |room| encoder.convert(sources, room, &params, 0)) };
            }
        });
        // SAFETY: the job borrows its memory.
        unsafe { execute(&job, options.threads, &mut ()) };
    }

    /// Decodes each strip's blocks again while the cache holds them, and compares.
    #[inline(never)]
    fn measure_strips(
        self,
        encoder: Kernel<Encoding>,
        src: &[u8],
        blocks: Option<&mut Room>,
        options: &ConvertOptions,
        loss: &mut Loss,
    ) {
        let (source, output) =
            (Source::new(src, self.dtype, options.src_byte_order), blocks.map(|room| self.output(room)));
        let job = Task::new(self.workload(), |parts, _| {
            let (decoder, meter, overflowed) = (self.ggml_type.decoder(), FloatMeter::new(), Cell::new(0));
            let (mut floats, mut results) = (FloatScratch::new(), FloatScratch::new());
            let (mut encoded, mut total) = (Scratch::<{ 2 * FLOAT_STRIP }>::new(), Loss::default());
            for (elements, bytes) in self.strips(parts, FLOAT_STRIP) {
                let upcoming = source.upcoming(elements.clone(), LOOKAHEAD);
                let sources = source.read(elements, &mut floats);
                let params = EncodeParams { upcoming, overflowed: Some(&overflowed), importance: None };
                let blocks = encoder.convert(sources, encoded.room(), &params, 0);
                total += meter.measure(sources, decoder.convert(blocks, results.room(), &upcoming, 0));
                if let Some(output) = output {
                    // SAFETY: the bytes are in the array, and are this thread's alone.
                    unsafe { output.write(bytes, Access::Cached, |room| room.write_copy_of_slice(blocks)) };
                }
            }
            Loss { overflowed: overflowed.get(), ..total }
        });
        // SAFETY: the job borrows its memory.
        unsafe { execute(&job, options.threads, loss) };
    }

    /// Blocks are so small a share of the traffic that neither prefetching nor streaming them gains.
    #[inline(always)]
    fn output(self, blocks: &mut Room) -> Output<'_> {
        assert_eq!(blocks.len(), self.offset(self.count));
        Output::new(blocks, DType::U8)
    }

    /// Of the block that starts with this element.
    #[inline(always)]
    fn offset(self, element: usize) -> usize {
        (element >> self.ggml_type.block_len().ilog2()) * self.ggml_type.block_bytes()
    }

    #[inline(always)]
    fn workload(self) -> Workload {
        let bytes_moved = self.dtype.bytes_of(self.count) + self.offset(self.count);
        Workload {
            parts: self.count.div_ceil(FLOAT_STRIP),
            part_len: FLOAT_STRIP,
            bytes_moved,
            order: Order::Ascending,
        }
    }

    /// The elements of each strip of some parts, and the bytes of its blocks.
    #[inline(always)]
    fn strips(self, parts: Range<usize>, length: usize) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
        let last = self.count.min(parts.end.saturating_mul(FLOAT_STRIP));
        (parts.start * FLOAT_STRIP..last).step_by(length).map(move |start| {
            let end = last.min(start + length);
            (start..end, self.offset(start)..self.offset(end))
        })
    }
}
