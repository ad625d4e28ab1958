//! The jobs that pass strips between blocks and an array of numbers.

use crate::convert::floats::{FLOAT_STRIP, FloatMeter, FloatScratch, Output, Sink, Source};
use crate::convert::{ConvertOptions, Rounding};
use crate::dtype::DType;
use crate::error::{Result, ensure, error};
use crate::execute::{Access, Order, Task, Workload, execute};
use crate::kernel::{GgmlType, Loss, Room, Scratch};
use std::cell::Cell;
use std::ops::Range;

/// Some whole blocks, and as many elements of a numeric type.
#[derive(Clone, Copy)]
pub(crate) struct Sides {
    pub ggml_type: GgmlType,
    pub dtype: DType,
    pub count: usize,
}

impl Sides {
    /// `blocks` and `dst` are as long as the sides.
    pub fn dequantize(self, blocks: &[u8], dst: &mut Room, options: &ConvertOptions) {
        assert_eq!(dst.len(), self.dtype.bytes_of(self.count));
        let (decoder, sink) = (self.ggml_type.decoder(), Sink::new(dst, self.dtype, options));
        let job = Task::new(self.workload(), |parts, access| {
            for (elements, bytes) in self.strips(parts) {
                let blocks = &blocks[bytes];
                access.will_read(blocks);
                // The decoder itself asks for the f32 that it writes in place.
                let access =
                    if access == Access::Prefetched && self.dtype == DType::F32 { Access::Cached } else { access };
                // SAFETY: the strip is in the array and is this thread's alone, and it starts on a byte.
                unsafe { sink.write(elements, access, |room| decoder.convert(blocks, room, &(), 0)) };
            }
        });
        // SAFETY: the job borrows its memory.
        unsafe { execute(&job, options.threads, &mut ()) };
    }

    /// `src` and `blocks` are as long as the sides.
    pub fn quantize(
        self,
        src: &[u8],
        blocks: Option<&mut Room>,
        options: &ConvertOptions,
        loss: Option<&mut Loss>,
    ) -> Result<()> {
        let (ggml_type, rounding) = (self.ggml_type, options.rounding);
        let encoder = ggml_type.encoder();
        let encoder = encoder.ok_or_else(|| error!(Unsupported, "type is {ggml_type}, which is dequantised only"))?;
        ensure!(
            rounding == Rounding::Default,
            InvalidArgument,
            "rounding is {rounding:?}, but {ggml_type} fixes its own"
        );
        assert!(blocks.as_ref().is_none_or(|blocks| blocks.len() == self.offset(self.count)));
        let source = Source::new(src, self.dtype, options.src_byte_order);
        let output = blocks.map(|room| Output::new(room, DType::U8));

        let plain = Task::new(self.workload(), |parts, access| {
            let (Some(output), mut floats) = (output, FloatScratch::new()) else { return };
            for (elements, bytes) in self.strips(parts) {
                let sources = read(&source, elements, access, &mut floats);
                // SAFETY: the bytes are in the array, and are this thread's alone.
                unsafe { output.write(bytes, unstreamed(access), |room| encoder.convert(sources, room, &None, 0)) };
            }
        });
        // This decodes each strip's blocks again while the cache holds them.
        let measured = Task::new(self.workload(), |parts, access| {
            let (decoder, meter, overflowed) = (ggml_type.decoder(), FloatMeter::new(), Cell::new(0));
            let (mut floats, mut results) = (FloatScratch::new(), FloatScratch::new());
            let (mut encoded, mut total) = (Scratch::<{ 2 * FLOAT_STRIP }>::new(), Loss::default());
            for (elements, bytes) in self.strips(parts) {
                let sources = read(&source, elements, access, &mut floats);
                let blocks = encoder.convert(sources, encoded.room(), &Some(&overflowed), 0);
                total += meter.measure(sources, decoder.convert(blocks, results.room(), &(), 0));
                if let Some(output) = output {
                    // SAFETY: as above.
                    unsafe { output.write(bytes, unstreamed(access), |room| room.write_copy_of_slice(blocks)) };
                }
            }
            Loss { overflowed: overflowed.get(), ..total }
        });
        // SAFETY: the jobs borrow their memory.
        unsafe {
            match loss {
                Some(loss) => execute(&measured, options.threads, loss),
                None => execute(&plain, options.threads, &mut ()),
            }
        }
        Ok(())
    }

    /// Of the block that starts with this element.
    #[inline(always)]
    fn offset(self, element: usize) -> usize {
        (element >> self.ggml_type.block_len().ilog2()) * self.ggml_type.block_bytes()
    }

    #[inline(always)]
    fn workload(self) -> Workload {
        let bytes_moved = self.dtype.bytes_of(self.count) + self.offset(self.count);
        // The kernels ask for their f32 ahead, a tile at a time, so one stream keeps memory busy.
        Workload {
            parts: self.count.div_ceil(FLOAT_STRIP),
            part_len: FLOAT_STRIP,
            bytes_moved,
            order: Order::Ascending,
        }
    }

    /// The elements of each part, and the bytes of its blocks.
    #[inline(always)]
    fn strips(self, parts: Range<usize>) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
        parts.map(move |part| {
            let (start, end) = (part * FLOAT_STRIP, self.count.min((part + 1) * FLOAT_STRIP));
            (start..end, self.offset(start)..self.offset(end))
        })
    }
}

#[inline(always)]
fn read<'s>(source: &'s Source, elements: Range<usize>, access: Access, floats: &'s mut FloatScratch) -> &'s [u8] {
    // The encoder itself asks for the f32 that it reads in place.
    if source.dtype() != DType::F32 {
        access.will_read(source.bytes(elements.clone()));
    }
    source.read(elements, floats)
}

/// A part's blocks cover too few whole cache lines to gain by streaming.
#[inline(always)]
fn unstreamed(access: Access) -> Access {
    if access == Access::Streamed { Access::Prefetched } else { access }
}
