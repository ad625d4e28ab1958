//! Elements that are borrowed for reading.

use super::{forward, forward_views};
use crate::buffer::Buffer;
use crate::convert::ConvertOptions;
use crate::dtype::{DType, Element};
use crate::error::Result;
use crate::storage::Placement;
use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::ops::Deref;

/// A dtype, a shape and strides over the elements of a slice or of a [`Buffer`], which it borrows for reading.
///
/// ```
/// use dtypebuf::{ConvertOptions, DType, View};
///
/// let pixels: [u8; 6] = [10, 20, 30, 11, 21, 31];
/// let planes = View::from_slice(&pixels, &[2, 3])?.permute(&[1, 0])?.cast(DType::F32, &ConvertOptions::default())?;
/// assert_eq!(planes.as_slice::<f32>()?, [10.0, 11.0, 20.0, 21.0, 30.0, 31.0]);
/// # Ok::<(), dtypebuf::Error>(())
/// ```
///
/// Nothing that is made from it outlives the borrow:
///
/// ```compile_fail,E0505
/// let data = vec![1.0f32; 4];
/// let tail = dtypebuf::View::from_slice(&data, &[4]).unwrap().slice(0, 2, 2).unwrap();
/// drop(data);
/// tail.get_f64(&[0]).unwrap();
/// ```
#[derive(Clone)]
pub struct View<'a> {
    pub(super) buffer: Buffer,
    borrow: PhantomData<&'a [u8]>,
}

impl Buffer {
    /// Borrows the elements for reading.
    pub fn view(&self) -> View<'_> {
        // SAFETY: the view lives no longer than our claim.
        View { buffer: unsafe { self.unowned() }, borrow: PhantomData }
    }
}

impl<'a> View<'a> {
    /// Borrows `data`, which holds the elements of `shape` in row-major order.
    pub fn from_slice<T: Element>(data: &'a [T], shape: &[usize]) -> Result<Self> {
        Self::from_bytes(bytemuck::must_cast_slice(data), T::DTYPE, shape)
    }

    /// As [`from_slice`](Self::from_slice), for a type that is packed, or chosen at run time.
    /// The bytes need no alignment.
    pub fn from_bytes(bytes: &'a [u8], dtype: DType, shape: &[usize]) -> Result<Self> {
        // SAFETY: the view lives no longer than the borrow.
        Ok(Self { buffer: unsafe { Buffer::unowned_over(bytes.into(), dtype, shape, true) }?, borrow: PhantomData })
    }

    forward_views!(&Self);

    forward! {
        fn dtype(&self) -> DType;
        fn shape(&self) -> &[usize];
        fn strides(&self) -> &[isize];
        fn count(&self) -> usize;
        fn is_contiguous(&self) -> bool;
        fn as_slice<T: Element>(&self) -> Result<&[T]>;
        fn as_bytes(&self) -> Result<&[u8]>;
        fn as_ptr(&self) -> *const u8;
        fn get_f64(&self, index: &[usize]) -> Result<f64>;
        fn get_i64(&self, index: &[usize]) -> Result<i64>;
        fn get_u64(&self, index: &[usize]) -> Result<u64>;
        fn text(&self, index: &[usize]) -> Result<impl Deref<Target = str> + Display + use<'_>>;
        fn string(&self, index: &[usize]) -> Result<&str>;
        fn count_nonzero(&self) -> Result<usize>;
        fn to_vec<T: Element>(&self) -> Result<Vec<T>>;
        fn to_packed_utf8(&self) -> Result<Vec<u8>>;
        fn read_slice<T: Element>(&self, start: usize, dst: &mut [T], options: &ConvertOptions) -> Result<()>;
        fn read_bytes(&self, start: usize, count: usize, dst: &mut [u8], dst_type: DType, options: &ConvertOptions)
            -> Result<()>;
        fn cast(&self, dtype: DType, options: &ConvertOptions) -> Result<Buffer>;
    }

    /// As [`Buffer::cast_in`].
    pub fn cast_in<'w>(
        &self,
        dtype: DType,
        options: &ConvertOptions,
        placement: impl Into<Placement<'w>>,
    ) -> Result<Buffer> {
        self.buffer.cast_in(dtype, options, placement)
    }
}

impl<'a> From<&'a Buffer> for View<'a> {
    fn from(buffer: &'a Buffer) -> Self {
        buffer.view()
    }
}

impl<'a> From<&View<'a>> for View<'a> {
    fn from(view: &View<'a>) -> Self {
        view.clone()
    }
}

impl fmt::Debug for View<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(&self.buffer, f)
    }
}
