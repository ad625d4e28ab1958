//! Elements that are borrowed for writing.

use super::view::View;
use super::{check_len, forward, forward_views};
use crate::buffer::Buffer;
use crate::convert::ConvertOptions;
use crate::dtype::{DType, Element};
use crate::error::Result;
use crate::loss::Loss;
use crate::strided::Indices;
use std::fmt;
use std::marker::PhantomData;

/// A dtype, a shape and strides over the elements of a slice or of a [`Buffer`], which it alone may use.
///
/// A method that narrows or rearranges it consumes it. To keep it, [`reborrow`](Self::reborrow) first.
///
/// ```
/// use dtypebuf::{Buffer, ConvertOptions, DType, View};
///
/// let mut cache = Buffer::zeros(DType::BF16, &[2, 3])?;
/// let column = View::from_slice(&[1.0f32, 257.0], &[2, 1])?;
/// cache.view_mut()?.slice(1, 2, 1)?.copy_from(column, &ConvertOptions::default())?;
/// assert_eq!(cache.to_vec::<f32>()?, [0.0, 0.0, 1.0, 0.0, 0.0, 256.0]);
/// # Ok::<(), dtypebuf::Error>(())
/// ```
///
/// Nothing else can read the elements meanwhile:
///
/// ```compile_fail,E0502
/// let mut buffer = dtypebuf::Buffer::zeros(dtypebuf::DType::U8, &[4]).unwrap();
/// let mut tail = buffer.view_mut().unwrap().slice(0, 2, 2).unwrap();
/// let bytes = buffer.as_bytes().unwrap();
/// tail.fill(1).unwrap();
/// ```
pub struct ViewMut<'a> {
    /// It is writable, and nothing else reaches its elements. So `&mut self` is enough to call the buffer's unsafe
    /// methods.
    buffer: Buffer,
    borrow: PhantomData<&'a mut [u8]>,
}

impl Buffer {
    /// Borrows the elements for writing.
    ///
    /// # Errors
    /// [`ReadOnly`](crate::Error::ReadOnly), or [`Busy`](crate::Error::Busy) while another buffer or a DLPack export
    /// shares the storage.
    pub fn view_mut(&mut self) -> Result<ViewMut<'_>> {
        self.check_exclusive()?;
        // SAFETY: the view lives no longer than our claim.
        Ok(ViewMut { buffer: unsafe { self.unowned() }, borrow: PhantomData })
    }
}

impl<'a> ViewMut<'a> {
    /// Borrows `data`, which holds the elements of `shape` in row-major order.
    pub fn from_slice<T: Element>(data: &'a mut [T], shape: &[usize]) -> Result<Self> {
        Self::from_bytes(bytemuck::must_cast_slice_mut(data), T::DTYPE, shape)
    }

    /// As [`from_slice`](Self::from_slice), for a type that is packed, or chosen at run time.
    /// The bytes need no alignment.
    pub fn from_bytes(bytes: &'a mut [u8], dtype: DType, shape: &[usize]) -> Result<Self> {
        // SAFETY: the view lives no longer than the borrow.
        Ok(Self { buffer: unsafe { Buffer::unowned_over(bytes.into(), dtype, shape, false) }?, borrow: PhantomData })
    }

    /// Borrows the elements for reading.
    pub fn view(&self) -> View<'_> {
        self.buffer.view()
    }

    /// The same elements for a shorter time.
    pub fn reborrow(&mut self) -> ViewMut<'_> {
        ViewMut { buffer: self.buffer.clone(), borrow: PhantomData }
    }

    /// The indices of `axis` before `index`, and the rest. Two threads may write them at once.
    pub fn split_at(self, axis: usize, index: usize) -> Result<(Self, Self)> {
        let head = self.buffer.slice(axis, 0, index)?;
        // A packed view starts on a byte, so the two share none.
        let tail = self.buffer.slice(axis, index, self.shape()[axis] - index)?;
        Ok([head, tail].map(|buffer| Self { buffer, borrow: PhantomData }).into())
    }

    forward_views!(Self);

    forward! {
        fn dtype(&self) -> DType;
        fn shape(&self) -> &[usize];
        fn strides(&self) -> &[isize];
        fn count(&self) -> usize;
        fn is_contiguous(&self) -> bool;
    }

    /// As [`Buffer::as_slice`], for writing.
    pub fn as_mut_slice<T: Element>(&mut self) -> Result<&mut [T]> {
        // SAFETY: the elements are ours alone.
        Ok(unsafe { &mut *self.buffer.raw_slice()? })
    }

    /// As [`Buffer::as_bytes`], for writing.
    pub fn as_bytes_mut(&mut self) -> Result<&mut [u8]> {
        // SAFETY: the elements are ours alone, and so is any other that shares a byte with them.
        Ok(unsafe { &mut *self.buffer.raw_bytes()? })
    }

    /// As [`Buffer::as_ptr`], for writing.
    pub fn as_mut_ptr(&mut self) -> *mut u8 {
        self.buffer.data()
    }

    /// Sets the element at `index`, converting by the default rules.
    #[inline]
    pub fn set_f64(&mut self, index: &[usize], value: f64) -> Result<()> {
        // SAFETY: the elements are ours alone.
        unsafe { self.buffer.set(index, value) }
    }

    /// As [`set_f64`](Self::set_f64). The integer is rounded at most once.
    #[inline]
    pub fn set_i64(&mut self, index: &[usize], value: i64) -> Result<()> {
        // SAFETY: the elements are ours alone.
        unsafe { self.buffer.set(index, value) }
    }

    /// As [`set_f64`](Self::set_f64). The integer is rounded at most once.
    #[inline]
    pub fn set_u64(&mut self, index: &[usize], value: u64) -> Result<()> {
        // SAFETY: the elements are ours alone.
        unsafe { self.buffer.set(index, value) }
    }

    /// Sets the element at `index` by parsing `text`, which is rounded once.
    pub fn set_text(&mut self, index: &[usize], text: &str) -> Result<()> {
        // SAFETY: the elements are ours alone.
        unsafe { self.buffer.set_text(index, text.as_bytes()) }
    }

    /// Adds to the element at `index`. A float gets the sum in f64, then narrowed. An integer gets the exact sum,
    /// truncated and saturated.
    #[inline]
    pub fn add_f64(&mut self, index: &[usize], delta: f64) -> Result<()> {
        // SAFETY: the elements are ours alone.
        unsafe { self.buffer.add_f64(index, delta) }
    }

    /// Adds to the element at `index`. A float gets the exact sum, rounded once. An integer wraps.
    #[inline]
    pub fn add_i64(&mut self, index: &[usize], delta: i64) -> Result<()> {
        // SAFETY: the elements are ours alone.
        unsafe { self.buffer.add_i64(index, delta) }
    }

    /// Sets every element to `value`, converted by the default rules.
    pub fn fill<T: Element>(&mut self, value: T) -> Result<()> {
        // SAFETY: the elements are ours alone.
        unsafe { self.buffer.fill((&raw const value).cast(), T::DTYPE) }
    }

    /// Converts `src` into the elements from the row-major position `start` on.
    pub fn write_slice<T: Element>(&mut self, start: usize, src: &[T], options: &ConvertOptions) -> Result<()> {
        self.write_bytes(start, src.len(), bytemuck::must_cast_slice(src), T::DTYPE, options)
    }

    /// As [`write_slice`](Self::write_slice), for a type that is packed, or chosen at run time.
    /// `src` is as long as `count` elements of `src_type`.
    pub fn write_bytes(
        &mut self,
        start: usize,
        count: usize,
        src: &[u8],
        src_type: DType,
        options: &ConvertOptions,
    ) -> Result<()> {
        check_len(src.len(), src_type, count)?;
        // SAFETY: the elements are ours alone, and `src` holds that many.
        unsafe { self.buffer.write(self.buffer.range(start, count)?, src.as_ptr(), src_type, options) }
    }

    /// Converts each element of `src`, which has the same shape, into ours. Strings are parsed.
    pub fn copy_from<'s>(&mut self, src: impl Into<View<'s>>, options: &ConvertOptions) -> Result<()> {
        // SAFETY: the elements are ours alone, and nothing writes those of a view.
        unsafe { src.into().buffer.copy_to(&self.buffer, options, None) }
    }

    /// As [`copy_from`](Self::copy_from), and gives what the conversion lost.
    pub fn copy_from_with_loss<'s>(&mut self, src: impl Into<View<'s>>, options: &ConvertOptions) -> Result<Loss> {
        let mut loss = Loss::default();
        // SAFETY: the elements are ours alone, and nothing writes those of a view.
        unsafe { src.into().buffer.copy_to(&self.buffer, options, Some(&mut loss)) }?;
        Ok(loss)
    }

    /// Converts the row `indices[i]` of `src` into our row `i`, as an embedding look-up does. A row is all that lies
    /// under one index of axis 0. The indices are integers, and all are checked first.
    ///
    /// ```
    /// use dtypebuf::{Buffer, ConvertOptions, ViewMut};
    ///
    /// let table = Buffer::from_slice(&[0i8, 1, 10, 11, 20, 21], &[3, 2])?;
    /// let mut rows = [0.0f32; 4];
    /// ViewMut::from_slice(&mut rows, &[2, 2])?.take_from(&table, &[2u32, 0], &ConvertOptions::default())?;
    /// assert_eq!(rows, [20.0, 21.0, 0.0, 1.0]);
    /// # Ok::<(), dtypebuf::Error>(())
    /// ```
    pub fn take_from<'s, I: Element>(
        &mut self,
        src: impl Into<View<'s>>,
        indices: &[I],
        options: &ConvertOptions,
    ) -> Result<()> {
        Indices::check_type(I::DTYPE)?;
        // SAFETY: the elements are ours alone, and nothing writes the indices or the elements of a view.
        unsafe {
            let indices = Indices::new(indices.as_ptr().cast(), I::DTYPE, indices.len());
            src.into().buffer.take_to(indices, &self.buffer, options)
        }
    }
}

impl fmt::Debug for ViewMut<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(&self.buffer, f)
    }
}
