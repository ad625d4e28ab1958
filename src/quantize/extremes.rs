//! The extremes of a whole array or window.

use super::loops::{Extremes, Scan};
use crate::convert::ConvertOptions;
use crate::convert::floats::{FloatScratch, Source};
use crate::cpu::DefaultFloatEnv;
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::execute::{Matrix, Order, Outcome, Window, Work};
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
    if count == 0 {
        return Ok(0.0);
    }
    let (source, _env) =
        (Source::new(Matrix::new(src.as_ptr(), dtype.bits(), 0), dtype, options), DefaultFloatEnv::enter());
    // SAFETY: the slice has those elements.
    let bits = unsafe { extremes_of(&source, dtype, Window::whole(1, count), options.threads) }.magnitude();
    Ok(f32::from_bits(if bits > F32_INFINITY { F32_NAN } else { bits }))
}

/// # Safety
/// The window is readable, and not empty.
#[inline(never)]
pub(super) unsafe fn extremes_of(source: &Source, dtype: DType, window: Window, threads: u32) -> Extremes {
    let bytes_moved = dtype.bytes_of(window.len());
    let work = Work { window, cell_len: 1, part_cells: 256, bytes_moved, element_cost: 0, order: Order::Any, threads };
    let mut total = Extremes::default();
    // SAFETY: the caller's promise.
    unsafe {
        work.drive(&mut total, |part, access| {
            let (mut extremes, mut scratch) = ([Extremes::default()], FloatScratch::new());
            for strip in part.strips_of(source.longest_read(), 1) {
                source.will_read(strip, access);
                let floats = source.read(strip, &mut scratch);
                Scan { floats, strip, block_len: usize::MAX, first_len: usize::MAX }.update(&mut extremes);
            }
            extremes[0]
        });
    }
    total
}

impl Outcome for Extremes {
    fn absorb(&mut self, other: Self) {
        *self = self.with(other);
    }
}
