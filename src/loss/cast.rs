//! Converting an array, and measuring what that loses.

use super::compare::MEASURED_STRIP;
use super::meter::Meter;
use super::report::Loss;
use crate::convert::{Conversion, ConvertOptions, possible_counts};
use crate::cpu::DefaultFloatEnv;
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::execute::{Order, SHIFTED_RUN, Window};
use std::ptr;

const _: () = assert!(SHIFTED_RUN <= MEASURED_STRIP);

/// As [`convert_bytes`](crate::convert_bytes), and adds to `loss` what the conversion lost. Without a `dst` it only
/// measures.
///
/// It refuses lengths that leave the count open, as two bytes hold three int4 or four. [`measure_loss`] takes a count.
pub fn convert_bytes_with_loss(
    src: &[u8],
    src_type: DType,
    dst: Option<&mut [u8]>,
    dst_type: DType,
    options: &ConvertOptions,
    loss: &mut Loss,
) -> Result<()> {
    let conversion = Conversion::new(src_type, dst_type, options)?;
    let (fewest, count) = possible_counts(src, src_type, dst.as_deref(), dst_type)?.into_inner();
    ensure!(
        fewest == count,
        InvalidArgument,
        "src has {} bytes, which may hold {fewest} or {count} {src_type}; measure_loss takes the count",
        src.len()
    );
    // SAFETY: both slices hold `count` elements, and the borrows keep them apart.
    unsafe { conversion.run_with_loss(src.as_ptr(), dst.map_or(ptr::null_mut(), <[u8]>::as_mut_ptr), count, loss) };
    Ok(())
}

/// What converting the `count` elements of `src` to `dst_type` would lose.
///
/// ```
/// use dtypebuf::{ConvertOptions, DType, measure_loss};
///
/// let loss = measure_loss(&[0x51, 0x07], DType::I4, 3, DType::F4E2M1, &ConvertOptions::default())?;
/// assert_eq!((loss.count, loss.inexact), (3, 2));
/// # Ok::<(), dtypebuf::Error>(())
/// ```
pub fn measure_loss(
    src: &[u8],
    src_type: DType,
    count: usize,
    dst_type: DType,
    options: &ConvertOptions,
) -> Result<Loss> {
    let (conversion, mut loss) = (Conversion::new(src_type, dst_type, options)?, Loss::default());
    let (given, needed) = (src.len(), src_type.byte_count(count)?);
    ensure!(given == needed, InvalidArgument, "src has {given} bytes, but {count} {src_type} take {needed}");
    dst_type.byte_count(count)?;
    // SAFETY: the slice holds `count` elements.
    unsafe { conversion.run_with_loss(src.as_ptr(), ptr::null_mut(), count, &mut loss) };
    Ok(loss)
}

impl Conversion {
    /// As [`Conversion::run`], and adds to `loss`. With `dst` null it only measures. Each strip is measured while the
    /// cache holds it, so memory is passed over once.
    ///
    /// # Safety
    /// As for [`Conversion::run`].
    pub unsafe fn run_with_loss(&self, src: *const u8, dst: *mut u8, count: usize, loss: &mut Loss) {
        let (sides, _env) = (self.sides_of_array(src, dst), DefaultFloatEnv::enter());
        let order = if src == dst { self.order_in_place() } else { Order::Any };
        let work = self.work(Window::whole(1, count), SHIFTED_RUN, order);
        // SAFETY: the caller's promise.
        unsafe {
            self.clearing_spare_bits(src, dst, count, || {
                work.drive_with_loss(Some(loss), &|part, _, loss| {
                    let (meter, Some(loss)) = (Meter::new(self), loss) else { return };
                    self.convert_through_stack(sides, part, |strip, sources, results| {
                        *loss += meter.measure(sources, results, strip.len(), sides.position(strip));
                    });
                });
            });
        }
    }
}
