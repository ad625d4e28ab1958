//! A scheme and a shape that have been checked, and the jobs on them.

use super::encode::Encoder;
use super::find::Finder;
use super::geometry::Geometry;
use super::scaled::{SCALED_STRIP, ScaledKernel, Scaling};
use super::scheme::{Scaled, Scheme};
use super::strips::{Scales, UnpackedScratch};
use crate::convert::ConvertOptions;
use crate::convert::floats::{Sink, Source};
use crate::cpu::Room;
use crate::dtype::DType;
use crate::error::{Result, error};
use crate::execute::{Access, Order, Task, Workload, execute};
use crate::loss::Loss;
use crate::scalar::Rules;
use std::ops::Range;

/// A part's elements stay in a core's own caches between finding their scales and encoding them.
const PART: usize = 8192;

/// Every array that the jobs are given has the length that [`Tensor::byte_counts`] states.
pub(crate) struct Tensor<'s> {
    scheme: &'s Scheme,
    geometry: Geometry,
}

impl<'s> Tensor<'s> {
    #[inline(always)]
    pub fn new(scheme: &'s Scheme, shape: &[usize]) -> Result<Self> {
        if let Some(fault) = scheme.fault() {
            return Err(scheme.explain(fault));
        }
        Ok(Self { scheme, geometry: Geometry::new(shape, scheme.block)? })
    }

    pub fn scale_count(&self) -> usize {
        self.geometry.block_count
    }

    /// Of the unquantised array, the codes, the scales and the zero points.
    #[inline(always)]
    pub fn byte_counts(&self, dtype: DType) -> Result<[usize; 4]> {
        let (&Scheme { code_type, scale_type, .. }, Geometry { count, block_count, .. }) = (self.scheme, self.geometry);
        let bytes = |dtype: DType, of| {
            dtype
                .byte_count(of)
                .map_err(|_| error!(OutOfRange, "shape has {count} elements, whose byte size overflows"))
        };
        Ok([
            bytes(dtype, count)?,
            bytes(code_type, count)?,
            bytes(scale_type, block_count)?,
            code_type.bytes_of(block_count),
        ])
    }

    /// Checks whether zero points go with the scheme, where they are given or else to be found.
    #[inline(always)]
    pub fn check_zero_points(&self, are_present: bool, are_to_be_found: bool) -> Result<()> {
        self.scheme.check_zero_points(are_present, are_to_be_found, self.scale_count())
    }

    #[inline(always)]
    fn workload(&self, dtype: DType, part_len: usize) -> Workload {
        let count = self.geometry.count;
        let bytes_moved = dtype.bytes_of(count).saturating_add(self.scheme.code_type.bytes_of(count));
        let parts = if count <= part_len { count.min(1) } else { count.div_ceil(part_len) };
        // The kernels ask for lines as they go, which keeps memory busier than taking turns between streams.
        Workload { parts, part_len, bytes_moved, order: Order::Ascending }
    }

    #[inline(always)]
    pub fn quantize(
        &self,
        source: &Source,
        out: Scaled<Option<&mut Room>, &mut Room>,
        options: &ConvertOptions,
        loss: Option<&mut Loss>,
    ) {
        let Geometry { count, block_count, .. } = self.geometry;
        let finder = Finder::new(self.scheme, &self.geometry, source, out.scales, out.zero_points, options);
        let mut encoder = Encoder::new(self.scheme, source, out.codes, options);
        let Some((part_len, part_blocks)) = self.cached_part(&finder) else {
            self.find_all(&finder, source.dtype(), options.threads);
            // SAFETY: every block has been found.
            return self.encode_all(&encoder, &unsafe { finder.found(0..block_count) }, options.threads, loss);
        };
        // While one part is encoded, the next comes in.
        if part_len <= 4 * PART {
            encoder.lookahead = part_len;
        }
        execute_with_loss(self.workload(source.dtype(), part_len), options.threads, loss, |parts, access, mut loss| {
            for part in parts {
                let blocks = span(part..part + 1, part_blocks, block_count);
                // SAFETY: each part runs once, and starts on a byte of every array.
                unsafe {
                    finder.run(blocks.clone());
                    encoder.run(
                        span(part..part + 1, part_len, count),
                        &finder.found(blocks),
                        access,
                        loss.as_deref_mut(),
                    );
                }
            }
        });
    }

    /// The elements and the blocks of a part that is found and then encoded while the cache holds it. There is none
    /// where blocks span too much memory for that, or would leave too few parts for threads.
    #[inline(always)]
    fn cached_part(&self, finder: &Finder) -> Option<(usize, usize)> {
        let (count, (period_len, period_blocks)) = (self.geometry.count, self.geometry.period());
        if count <= PART {
            return Some((PART, self.geometry.block_count));
        }
        let code_group = self.scheme.code_type.group_len();
        let fills_bytes = period_len.is_multiple_of(code_group) && period_blocks.is_multiple_of(finder.group_len());
        let periods = PART.div_ceil(period_len).next_multiple_of(if fills_bytes { 1 } else { code_group });
        let part_len = period_len.saturating_mul(periods);
        (part_len <= (count / 4).clamp(1 << 16, 1 << 22)).then(|| (part_len, period_blocks * periods))
    }

    #[inline(never)]
    fn find_all(&self, finder: &Finder, dtype: DType, threads: u32) {
        let Geometry { count, block_count, columns, .. } = self.geometry;
        // A part is a strip wide at least, so that it reads each of its rows in one run.
        let part_blocks = SCALED_STRIP.div_ceil(columns.block).next_multiple_of(finder.group_len());
        let parts = block_count.div_ceil(part_blocks);
        let workload =
            Workload { parts, part_len: count / parts, bytes_moved: dtype.bytes_of(count), order: Order::Ascending };
        // SAFETY: each part runs once, and starts on a byte of the zero points.
        unsafe {
            execute(
                &Task::new(workload, |parts, _| finder.run(span(parts, part_blocks, block_count))),
                threads,
                &mut (),
            )
        };
    }

    #[inline(never)]
    fn encode_all(&self, encoder: &Encoder, scales: &Scales, threads: u32, loss: Option<&mut Loss>) {
        let workload = self.workload(encoder.source.dtype(), SCALED_STRIP);
        execute_with_loss(workload, threads, loss, |parts, access, loss| {
            // SAFETY: each part runs once, and starts on a byte.
            unsafe { encoder.run(span(parts, SCALED_STRIP, self.geometry.count), scales, access, loss) };
        });
    }

    pub fn quantize_with_scales(
        &self,
        source: &Source,
        arrays: Scaled<Option<&mut Room>, &[u8]>,
        options: &ConvertOptions,
        loss: Option<&mut Loss>,
    ) {
        let scales = Scales::new(self.scheme, &self.geometry, arrays.scales, arrays.zero_points, 0);
        self.encode_all(&Encoder::new(self.scheme, source, arrays.codes, options), &scales, options.threads, loss);
    }

    #[inline(always)]
    pub fn dequantize(&self, stored: Scaled<&[u8], &[u8]>, sink: &Sink, threads: u32) {
        let code_type = self.scheme.code_type;
        let scales = Scales::new(self.scheme, &self.geometry, stored.scales, stored.zero_points, 0);
        let dequantize = ScaledKernel::new(Scaling::Dequantize(code_type));
        let unpack = self.scheme.unpacking();
        let task = Task::new(
            self.workload(sink.output.dtype, SCALED_STRIP),
            #[inline(never)]
            |parts, access| {
                scales.for_each_strip(span(parts, SCALED_STRIP, self.geometry.count), |strip, factors| {
                    let mut scratch = UnpackedScratch::new();
                    let (mut codes, lead) = code_type.groups_of(stored.codes, strip.clone());
                    access.will_read(codes);
                    if let Some(unpack) = unpack {
                        codes = &unpack.convert(codes, scratch.room(), &Rules::default_for(code_type), 0)[lead..]
                            [..strip.len()];
                    }
                    factors.upcoming = sink.upcoming(strip.clone(), access);
                    // SAFETY: each part runs once, starts on a byte, and has ascending strips.
                    unsafe { sink.write(strip, access, |room| dequantize.run(codes, room, factors)) };
                });
            },
        );
        // SAFETY: the arrays are borrowed.
        unsafe { execute(&task, threads, &mut ()) };
    }
}

/// The items in some parts of `count` items.
#[inline(always)]
fn span(parts: Range<usize>, part_len: usize, count: usize) -> Range<usize> {
    parts.start * part_len..count.min(parts.end.saturating_mul(part_len))
}

/// Runs a job on borrowed arrays, which adds to a report if it is given one.
#[inline(always)]
fn execute_with_loss(
    workload: Workload,
    threads: u32,
    loss: Option<&mut Loss>,
    run: impl Fn(Range<usize>, Access, Option<&mut Loss>) + Sync,
) {
    let measure = |parts, access| {
        let mut loss = Loss::default();
        run(parts, access, Some(&mut loss));
        loss
    };
    // SAFETY: the arrays are borrowed.
    unsafe {
        match loss {
            Some(total) => execute(&Task::new(workload, measure), threads, total),
            None => execute(&Task::new(workload, |parts, access| run(parts, access, None)), threads, &mut ()),
        }
    }
}
