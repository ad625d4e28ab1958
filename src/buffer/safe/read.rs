//! Reading a buffer.

use super::{check_len, try_zeros};
use crate::buffer::Buffer;
use crate::convert::ConvertOptions;
use crate::dtype::{DType, Element};
use crate::error::Result;
use std::fmt::Display;
use std::ops::Deref;
use std::ptr;

impl Buffer {
    /// The element at `index`, converted by the default rules. A string is parsed.
    #[inline]
    pub fn get_f64(&self, index: &[usize]) -> Result<f64> {
        self.get(index)
    }

    /// As [`get_f64`](Self::get_f64). An integer that fits stays exact.
    #[inline]
    pub fn get_i64(&self, index: &[usize]) -> Result<i64> {
        self.get(index)
    }

    /// As [`get_f64`](Self::get_f64). An integer that fits stays exact.
    #[inline]
    pub fn get_u64(&self, index: &[usize]) -> Result<u64> {
        self.get(index)
    }

    /// The element at `index` as text: a string itself, or the fewest digits that read back as the same number.
    ///
    /// ```
    /// let tenth = dtypebuf::Buffer::from_slice(&[half::f16::from_f32(0.1)], &[])?;
    /// assert_eq!(&*tenth.text(&[])?, "0.1");
    /// # Ok::<(), dtypebuf::Error>(())
    /// ```
    pub fn text(&self, index: &[usize]) -> Result<impl Deref<Target = str> + Display + use<'_>> {
        self.get_text(index)
    }

    /// All the elements in row-major order, converted by the default rules.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        let mut elements = try_zeros(self.count())?;
        self.read_slice(0, &mut elements, &ConvertOptions::default())?;
        Ok(elements)
    }

    /// Fills `dst` with the elements from the row-major position `start` on, converted.
    pub fn read_slice<T: Element>(&self, start: usize, dst: &mut [T], options: &ConvertOptions) -> Result<()> {
        self.read_bytes(start, dst.len(), bytemuck::must_cast_slice_mut(dst), T::DTYPE, options)
    }

    /// As [`read_slice`](Self::read_slice), for a type that is packed, or chosen at run time.
    /// `dst` is as long as `count` elements of `dst_type`.
    pub fn read_bytes(
        &self,
        start: usize,
        count: usize,
        dst: &mut [u8],
        dst_type: DType,
        options: &ConvertOptions,
    ) -> Result<()> {
        check_len(dst.len(), dst_type, count)?;
        // SAFETY: `dst` holds that many elements.
        unsafe { self.read(self.range(start, count)?, dst.as_mut_ptr(), dst_type, options) }
    }

    /// The bytes of a numeric buffer that is row-major with no gaps. Spare bits in the last byte of a packed buffer may
    /// belong to other elements.
    pub fn as_bytes(&self) -> Result<&[u8]> {
        // SAFETY: the storage holds the bytes, and safe code cannot write while this borrow shares them.
        Ok(unsafe { &*self.raw_bytes()? })
    }

    pub(super) fn raw_bytes(&self) -> Result<*mut [u8]> {
        let len = self.dtype.byte_count(self.count())?;
        self.check_contiguous("a slice")?;
        Ok(ptr::slice_from_raw_parts_mut(self.data, len))
    }

    /// The element at `[0, .., 0]`, from which the [strides](Self::strides) count. It may be unaligned, and is null for
    /// strings.
    pub fn as_ptr(&self) -> *const u8 {
        self.data()
    }

    /// The strings of a [`DType::Utf8`] buffer, in row-major order and [ND4J's layout](Self::from_packed_utf8).
    pub fn to_packed_utf8(&self) -> Result<Vec<u8>> {
        let mut bytes = try_zeros(self.packed_utf8_len()?)?;
        // SAFETY: the vector has that length.
        unsafe { self.pack_utf8(bytes.as_mut_ptr()) };
        Ok(bytes)
    }
}
