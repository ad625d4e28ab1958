//! The unquantised side of a job that computes in f32: any numeric array, a strip of f32 at a time.

use super::conversion::Conversion;
use super::options::{ByteOrder, ConvertOptions, Nan, Overflow};
use crate::cpu::memory::Upcoming;
use crate::cpu::{Room, Scratch};
use crate::dtype::DType;
use crate::execute::Access;
use crate::loss::MEASURED_STRIP;
use std::marker::PhantomData;
use std::ops::Range;
use std::slice;

/// The most elements that a [`Source`] or a [`Sink`] takes at a time.
pub(crate) const FLOAT_STRIP: usize = MEASURED_STRIP;

/// Room for a strip of f32, and for the packed elements that share its first bytes.
pub(crate) type FloatScratch = Scratch<{ 4 * (FLOAT_STRIP + 3) }>;

/// The bytes of an array that are `distance` elements on from a strip, or else its last.
#[inline(always)]
fn upcoming(array: *const [u8], dtype: DType, strip: Range<usize>, distance: usize) -> Upcoming {
    let start = dtype.bytes_of(strip.start + distance).min(array.len() - dtype.bytes_of(strip.len()));
    Upcoming::new(array.cast::<u8>().wrapping_add(start), dtype.bits())
}

/// An array that is read as f32, by the default rules.
pub(crate) struct Source<'a> {
    data: &'a [u8],
    dtype: DType,
    /// `None` for f32 in the machine's byte order.
    conversion: Option<Conversion>,
}

impl<'a> Source<'a> {
    /// `dtype` is numeric.
    #[inline(always)]
    pub fn new(data: &'a [u8], dtype: DType, order: ByteOrder) -> Self {
        let options = ConvertOptions::default().with_src_byte_order(order);
        let is_direct = Self::is_direct(dtype, order);
        Self {
            data,
            dtype,
            conversion: if is_direct { None } else { Some(Conversion::numeric(dtype, DType::F32, &options)) },
        }
    }

    /// Whether the array is read as it is.
    #[inline(always)]
    pub fn is_direct(dtype: DType, order: ByteOrder) -> bool {
        dtype == DType::F32 && !order.is_foreign()
    }

    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The bytes that hold some elements, from the start of the first one's group.
    #[inline(always)]
    pub fn bytes(&self, elements: Range<usize>) -> &'a [u8] {
        self.dtype.groups_of(self.data, elements).0
    }

    #[inline(always)]
    pub fn upcoming(&self, strip: Range<usize>, distance: usize) -> Upcoming {
        upcoming(self.data, self.dtype, strip, distance)
    }

    /// The most elements that [`Source::read`] takes.
    #[inline(always)]
    pub fn longest_read(&self) -> usize {
        if self.conversion.is_some() { FLOAT_STRIP } else { usize::MAX }
    }

    /// The bytes of the f32 for each of a strip of elements.
    #[inline(always)]
    pub fn read<'s>(&'s self, elements: Range<usize>, scratch: &'s mut FloatScratch) -> &'s [u8] {
        let Some(conversion) = &self.conversion else { return &self.data[4 * elements.start..4 * elements.end] };
        let (bytes, lead) = self.dtype.groups_of(self.data, elements.clone());
        &conversion.convert(bytes, scratch.room(), lead + elements.len(), 0)[4 * lead..]
    }
}

/// An array that threads write in strips. Each thread goes up through a range that starts on a byte.
#[derive(Clone, Copy)]
pub(crate) struct Output<'a> {
    data: *mut [u8],
    pub dtype: DType,
    lifetime: PhantomData<&'a mut Room>,
}

// SAFETY: those who write keep their ranges apart.
unsafe impl Sync for Output<'_> {}

impl<'a> Output<'a> {
    #[inline(always)]
    pub fn new(data: &'a mut Room, dtype: DType) -> Self {
        Self { data: std::ptr::from_mut(data) as *mut [u8], dtype, lifetime: PhantomData }
    }

    /// Stores a strip of elements, which `fill` writes as an array of their own. Spare bits after them become zero.
    /// Nothing is prefetched: a burst as long as a strip would stall the loop.
    ///
    /// # Safety
    /// The elements are in the array, no other thread uses their bytes, and any that share the first byte are written.
    #[inline(always)]
    pub unsafe fn write(self, elements: Range<usize>, access: Access, fill: impl FnOnce(&mut Room) -> &mut [u8]) {
        let (first, shift) = self.dtype.bit_place(elements.start);
        // SAFETY: the caller's promise.
        let dst: &mut Room = unsafe {
            slice::from_raw_parts_mut(
                self.data.cast::<u8>().add(first).cast(),
                self.dtype.bytes_of(elements.end) - first,
            )
        };
        let mut scratch = Scratch::<FLOAT_STRIP>::new();
        let length = self.dtype.bytes_of(elements.len());
        let (room, shifted) = if shift == 0 { (dst, None) } else { (&mut scratch.room()[..length], Some(dst)) };
        // The next strip reads a byte that it shares with this one, so that cannot be streamed.
        let is_whole = shift == 0 && self.dtype.bit_place(elements.end).1 == 0;
        (if is_whole { access.without_prefetch() } else { Access::Cached }).write(
            room,
            #[inline(always)]
            |room| {
                let packed = fill(room);
                if let Some(dst) = shifted {
                    // SAFETY: the caller's promise.
                    write_shifted(unsafe { dst[0].assume_init() }, packed, shift, dst);
                }
                packed
            },
        );
    }

    /// Elements that were written, as an array of their own.
    ///
    /// # Safety
    /// They start on a byte, were written with no streaming, and nothing writes them during `'s`.
    #[inline(always)]
    pub unsafe fn written<'s>(self, elements: Range<usize>) -> &'s [u8] {
        // SAFETY: the caller's promise.
        unsafe {
            slice::from_raw_parts(
                self.data.cast::<u8>().add(self.dtype.bytes_of(elements.start)),
                self.dtype.bytes_of(elements.len()),
            )
        }
    }
}

/// Writes the bits of `packed` after the low `shift` bits of `before`.
#[inline(never)]
fn write_shifted(before: u8, packed: &[u8], shift: usize, dst: &mut Room) {
    dst[0].write(before | packed[0] << shift);
    for (slot, pair) in dst[1..].iter_mut().zip(packed.windows(2)) {
        slot.write(pair[0] >> (8 - shift) | pair[1] << shift);
    }
    if let Some(slot) = dst.get_mut(packed.len()) {
        slot.write(packed[packed.len() - 1] >> (8 - shift));
    }
}

/// An array that is written from f32, by the options.
pub(crate) struct Sink<'a> {
    pub output: Output<'a>,
    /// `None` where the f32 stay as they are.
    conversion: Option<Conversion>,
}

impl<'a> Sink<'a> {
    /// `dtype` is numeric.
    #[inline(always)]
    pub fn new(data: &'a mut Room, dtype: DType, options: &ConvertOptions) -> Self {
        let is_direct = Self::is_direct(dtype, options);
        let options = options.with_src_byte_order(ByteOrder::Native);
        let conversion = if is_direct { None } else { Some(Conversion::numeric(DType::F32, dtype, &options)) };
        Self { output: Output::new(data, dtype), conversion }
    }

    /// Whether the f32 are stored as they are. A strip may then have any length.
    #[inline(always)]
    pub fn is_direct(dtype: DType, options: &ConvertOptions) -> bool {
        let changes_f32 = options.overflow == Overflow::Saturate || options.nan == Nan::Canonical;
        dtype == DType::F32 && !changes_f32 && !options.dst_byte_order.is_foreign()
    }

    /// The lines that a kernel should ask for while it makes a strip. Those that go past the cache must not be fetched.
    #[inline(always)]
    pub fn upcoming(&self, strip: Range<usize>, access: Access) -> Upcoming {
        const DISTANCE: usize = 512;
        let Output { data, dtype, .. } = self.output;
        if access.is_streamed() { Upcoming::NONE } else { upcoming(data, dtype, strip, DISTANCE) }
    }

    /// Stores a strip of elements, whose f32 `fill` writes.
    ///
    /// # Safety
    /// As for [`Output::write`].
    #[inline(always)]
    pub unsafe fn write(&self, elements: Range<usize>, access: Access, fill: impl FnOnce(&mut Room) -> &mut [u8]) {
        let (count, position) = (elements.len(), elements.start as u64);
        let mut scratch = FloatScratch::new();
        // SAFETY: the caller's promise.
        unsafe {
            self.output.write(
                elements,
                access,
                #[inline(always)]
                |room| match &self.conversion {
                    None => fill(room),
                    Some(conversion) => {
                        conversion.convert(fill(&mut scratch.room()[..4 * count]), room, count, position)
                    }
                },
            );
        }
    }
}
