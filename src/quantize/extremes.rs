//! How far a whole array reaches from zero.

use super::scaled::{Maxima, Side};
use crate::convert::ConvertOptions;
use crate::convert::floats::{FLOAT_STRIP, FloatScratch, Source};
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::execute::{Order, Outcome, Task, Workload, execute};
use crate::scalar::float::{F32_INFINITY, F32_NAN};

/// The largest magnitude among the `count` elements of `src`, as f32: 0 for none, and NaN if any is NaN.
/// Of the options it takes the source's byte order and the threads.
///
/// ```
/// use dtypebuf::{ConvertOptions, DType, abs_max};
///
/// assert_eq!(abs_max(bytemuck::cast_slice(&[3i16, -7]), DType::I16, 2, &ConvertOptions::default())?, 7.0);
/// # Ok::<(), dtypebuf::Error>(())
/// ```
pub fn abs_max(src: &[u8], dtype: DType, count: usize, options: &ConvertOptions) -> Result<f32> {
    let (given, needed) = (src.len(), dtype.byte_count(count)?);
    ensure!(given == needed, InvalidArgument, "src has {given} bytes, but {count} {dtype} take {needed}");
    let bits = farthest(&Source::new(src, dtype, options.src_byte_order), count, Side::BOTH, options.threads) as u32;
    Ok(f32::from_bits(if bits > F32_INFINITY { F32_NAN } else { bits }))
}

/// The code of the largest magnitude on one side of zero.
#[inline(never)]
pub(super) fn farthest(source: &Source, count: usize, side: Side, threads: u32) -> i32 {
    const PART: usize = 256;
    let bytes_moved = source.dtype().bytes_of(count);
    let workload = Workload { parts: count.div_ceil(PART), part_len: PART, bytes_moved, order: Order::Any };
    let (maxima, mut total) = (Maxima::new(), Farthest::default());
    let task = Task::new(workload, |parts, access| {
        let (end, mut farthest, mut scratch) = (count.min(parts.end.saturating_mul(PART)), [0], FloatScratch::new());
        for start in (parts.start * PART..end).step_by(FLOAT_STRIP) {
            let strip = start..end.min(start + FLOAT_STRIP);
            access.will_read(source.bytes(strip.clone()));
            maxima.raise(&mut farthest, source.read(strip, &mut scratch), FLOAT_STRIP, side);
        }
        Farthest(farthest[0])
    });
    // SAFETY: it only reads a slice.
    unsafe { execute(&task, threads, &mut total) };
    total.0
}

#[derive(Default)]
struct Farthest(i32);

impl Outcome for Farthest {
    fn absorb(&mut self, other: Self) {
        self.0 = self.0.max(other.0);
    }
}
