//! The unquantised side of a codec that computes in f32: a matrix of any numeric type, a strip of f32 at a time.

use super::conversion::Conversion;
use super::options::{ByteOrder, ConvertOptions, Overflow};
use super::window::Sides;
use crate::cpu::Scratch;
use crate::cpu::memory::Upcoming;
use crate::dtype::DType;
use crate::execute::{Access, Matrix, Window};

/// The most elements that are converted from or to f32 at a time. That is a whole row in many language models, and
/// fills half of a first-level cache.
pub(crate) const FLOAT_STRIP: usize = 4096;

pub(crate) type FloatScratch = Scratch<{ 4 * FLOAT_STRIP }>;

/// The strip of f32 that is made at a time for a destination beyond the cache.
const STREAMED_STRIP: usize = Access::STREAMED_BYTES / size_of::<f32>();

/// Whether values of this type are read as they are.
#[inline(always)]
pub(crate) fn reads_f32(dtype: DType, options: &ConvertOptions) -> bool {
    dtype == DType::F32 && !options.src_byte_order.is_foreign()
}

/// Whether f32 results are stored as they are. A codec's NaNs are canonical already.
#[inline(always)]
pub(crate) fn writes_f32(dtype: DType, options: &ConvertOptions) -> bool {
    dtype == DType::F32 && options.overflow != Overflow::Saturate && !options.dst_byte_order.is_foreign()
}

/// A matrix that is read as f32, by the default rules.
pub(crate) struct Source {
    matrix: Matrix,
    /// `None` where it is read as it is.
    conversion: Option<Conversion>,
}

impl Source {
    #[inline(always)]
    pub fn new(matrix: Matrix, dtype: DType, options: &ConvertOptions) -> Self {
        let by_default = ConvertOptions::default().with_src_byte_order(options.src_byte_order);
        let conversion = (!reads_f32(dtype, options)).then(|| Conversion::numeric(dtype, DType::F32, &by_default));
        Self { matrix, conversion }
    }

    /// The most elements that [`Source::read`] takes.
    #[inline(always)]
    pub fn longest_read(&self) -> usize {
        if self.conversion.is_some() { FLOAT_STRIP } else { usize::MAX }
    }

    /// A matrix that has the f32 of `strip`.
    ///
    /// # Safety
    /// The strip is readable.
    #[inline(always)]
    pub unsafe fn read(&self, strip: Window, scratch: &mut FloatScratch) -> Matrix {
        let Some(conversion) = &self.conversion else { return self.matrix };
        let floats = Matrix::holding(strip, scratch.room()[..4 * strip.len()].as_mut_ptr().cast(), 32);
        // SAFETY: the caller's promise, and the scratch has room.
        unsafe {
            convert_strip(conversion, Sides { src: self.matrix, dst: floats, columns: 0 }, strip, Access::Cached)
        };
        floats
    }

    /// The bytes to prefetch while `strip` is worked on: those that lie `distance` elements later, if `window` has any.
    #[inline(always)]
    pub fn upcoming(&self, strip: Window, distance: usize, window: Window) -> Upcoming {
        upcoming(self.matrix, strip, distance, window)
    }

    /// Prefetches beyond `strip`, if `access` prefetches. The caller is reading in ascending order.
    ///
    /// # Safety
    /// The strip is readable.
    #[inline(always)]
    pub unsafe fn will_read(&self, strip: Window, access: Access) {
        // SAFETY: the caller's promise.
        access.will_read(unsafe { self.matrix.bytes(Window { rows: 1, ..strip }) });
    }
}

/// A matrix that is written from f32, by the options.
pub(crate) struct Sink {
    matrix: Matrix,
    /// `None` where the f32 are stored as they are.
    conversion: Option<Conversion>,
    columns: usize,
}

impl Sink {
    /// The whole matrix has so many `columns`.
    #[inline(always)]
    pub fn new(matrix: Matrix, dtype: DType, columns: usize, options: &ConvertOptions) -> Self {
        let from_native = options.with_src_byte_order(ByteOrder::Native);
        let conversion = (!writes_f32(dtype, options)).then(|| Conversion::numeric(DType::F32, dtype, &from_native));
        Self { matrix, conversion, columns }
    }

    /// The most elements that [`Sink::write`] takes.
    #[inline(always)]
    pub fn longest_write(&self, access: Access) -> usize {
        if self.conversion.is_some() || access.is_streamed() { STREAMED_STRIP } else { usize::MAX }
    }

    /// Stores a strip, whose f32 `fill` writes into the matrix that it is given. `fill` also gets the lines to prefetch
    /// meanwhile, within `window`.
    ///
    /// # Safety
    /// The strip is writable, nothing else uses it, and `fill` writes all of it.
    #[inline(always)]
    pub unsafe fn write(&self, strip: Window, window: Window, access: Access, fill: impl FnOnce(Matrix, Upcoming)) {
        const DISTANCE: usize = 512;
        let is_streamed = access.is_streamed() && self.matrix.is_gapless(strip);
        // A destination that gets streaming stores must not be prefetched. Otherwise `fill` prefetches as it goes,
        // because prefetching a whole strip at once would stall it.
        let upcoming =
            if access == Access::Prefetched { upcoming(self.matrix, strip, DISTANCE, window) } else { Upcoming::NONE };
        let mut scratch = Scratch::<{ 4 * STREAMED_STRIP }>::new();
        let floats = match self.conversion.is_some() || is_streamed {
            true => Matrix::holding(strip, scratch.room()[..4 * strip.len()].as_mut_ptr().cast(), 32),
            false => self.matrix,
        };
        fill(floats, upcoming);
        let sides = Sides { src: floats, dst: self.matrix, columns: self.columns };
        // SAFETY: the caller's promise.
        unsafe {
            match &self.conversion {
                Some(conversion) => {
                    convert_strip(
                        conversion,
                        sides,
                        strip,
                        if is_streamed { Access::Streamed } else { Access::Cached },
                    );
                }
                None if is_streamed => crate::cpu::memory::stream(floats.bytes(strip), self.matrix.room(strip)),
                None => {}
            }
        }
    }
}

/// Out of line, so that the codecs share one copy.
#[inline(never)]
unsafe fn convert_strip(conversion: &Conversion, sides: Sides, strip: Window, access: Access) {
    // SAFETY: the callers' promises.
    unsafe {
        if strip.rows == 1 && access == Access::Cached && conversion.only_kernel().is_some() {
            conversion.convert(sides.src.bytes(strip), sides.dst.room(strip), strip.columns, sides.position(strip));
        } else {
            conversion.convert_window(sides, strip, access);
        }
    }
}

#[inline(always)]
fn upcoming(matrix: Matrix, strip: Window, distance: usize, window: Window) -> Upcoming {
    let done = (strip.row - window.row) * window.columns + (strip.column - window.column);
    // After a strip whose rows have gaps between them, the next is the one to its right.
    let distance = if matrix.is_gapless(strip) { distance } else { strip.columns };
    if done + distance >= window.len() {
        return Upcoming::NONE;
    }
    Upcoming::new(matrix.address(Window { column: strip.column + distance, ..strip }), matrix.element_bits())
}
