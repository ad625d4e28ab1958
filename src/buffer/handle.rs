//! The buffer itself: making one, and asking about it.

use crate::dtype::{DType, Element};
use crate::error::{Result, ensure, error};
use crate::storage::{MapMode, Placement, Release, Storage};
use crate::strided::{BitPointer, Elements, Layout};
use std::ffi::CStr;
use std::ptr::{self, NonNull};

/// An n-dimensional array of one [`DType`].
///
/// Clones and views share the elements and keep them alive. The elements can be changed only while nothing else
/// shares them.
///
/// [`view_mut`](Self::view_mut) lends the elements for writing, and a [`View`](crate::View) borrows a slice's.
/// Booleans and packed types have no [`Element`] type: convert them, or use their [bytes](Self::as_bytes).
#[derive(Clone)]
pub struct Buffer {
    /// Holds every element of the layout.
    pub(super) storage: Storage,
    /// The element at `[0, .., 0]`.
    pub(super) data: *mut u8,
    pub(super) dtype: DType,
    pub(super) is_read_only: bool,
    pub(super) layout: Layout,
}

// SAFETY: the storage counts its references atomically, and safe code cannot write to shared elements.
unsafe impl Send for Buffer {}
// SAFETY: as above.
unsafe impl Sync for Buffer {}

/// An element of a UTF-8 buffer: text elsewhere in the same storage, followed by a NUL. All zero is the empty string.
#[derive(Clone, Copy)]
pub(super) struct StringSlot {
    pub text: *const u8,
    pub len: usize,
}

/// The bytes of a lone element, which bound how many a layout may have.
#[inline]
pub(super) fn slot_size(dtype: DType) -> usize {
    if dtype == DType::Utf8 { size_of::<StringSlot>() } else { dtype.size() }
}

/// The bytes of a row-major layout.
#[inline]
fn byte_count(dtype: DType, layout: &Layout) -> usize {
    if dtype.is_packed() { dtype.bytes_of(layout.count()) } else { layout.count() * slot_size(dtype) }
}

/// A checked shape for [`Buffer::reset_to`]. It is a copy, because C callers may pass the buffer's own.
pub(crate) struct Reshaped(DType, Layout);

impl Buffer {
    /// A row-major buffer of zeros, or of empty strings. A shape has at most 32 axes.
    pub fn zeros(dtype: DType, shape: &[usize]) -> Result<Self> {
        // SAFETY: it is zeroed.
        unsafe { Self::allocate(dtype, shape, Placement::default(), true) }
    }

    /// A row-major buffer. Strings always start empty.
    ///
    /// # Safety
    /// Unless `zeroed`, each element is written before it is read.
    #[inline]
    pub(crate) unsafe fn allocate(dtype: DType, shape: &[usize], placement: Placement, zeroed: bool) -> Result<Self> {
        let layout = Layout::row_major(shape, slot_size(dtype))?;
        // A write to a packed type reads the bytes that it shares with its neighbours.
        let zeroed = zeroed || dtype == DType::Utf8 || dtype.is_packed();
        let storage = Storage::allocate(byte_count(dtype, &layout), placement, zeroed)?;
        // SAFETY: the storage has the layout's size, and strings are zeroed.
        Ok(unsafe { Self::over(storage, dtype, layout) })
    }

    /// The whole of `storage`.
    ///
    /// # Safety
    /// It holds the row-major `layout` of `dtype`, and for strings their slots are valid.
    #[inline]
    pub(super) unsafe fn over(storage: Storage, dtype: DType, layout: Layout) -> Self {
        Self { data: storage.data(), storage, dtype, is_read_only: dtype == DType::Utf8, layout }
    }

    /// Wraps memory whose element `[0, .., 0]` is at `data`. Strides are in elements, and `None` is row-major.
    /// If elements may alias each other, the buffer is read-only. Those of a packed type must be row-major.
    /// A failure does not call `release`.
    ///
    /// # Safety
    /// The elements stay readable, and writable unless `read_only`, until `release` is called on any thread.
    pub(crate) unsafe fn from_foreign(
        data: *mut u8,
        dtype: DType,
        shape: &[usize],
        strides: Option<&[isize]>,
        read_only: bool,
        release: Option<Release>,
    ) -> Result<Self> {
        let size = dtype.byte_count(1)?;
        let layout = match strides {
            Some(strides) => Layout::strided(shape, strides, size)?,
            None => Layout::row_major(shape, size)?,
        };
        let count = layout.count();
        ensure!(count == 0 || !data.is_null(), NullPointer, "data is NULL, but the count is {count}");
        layout.check_packing(dtype)?;
        let data = if data.is_null() { ptr::dangling_mut::<u64>().cast() } else { data };
        let span = layout.span();
        let below = span.start.unsigned_abs() * size;
        let len = if dtype.is_packed() { dtype.bytes_of(count) } else { span.len() * size };
        let fits = data.addr().checked_sub(below).and_then(|lowest| lowest.checked_add(len)).is_some();
        let lowest = NonNull::new(data.wrapping_sub(below)).filter(|_| fits);
        let lowest =
            lowest.ok_or_else(|| error!(OutOfRange, "data is {data:p}, and the elements leave the address space"))?;
        // SAFETY: the caller's promise.
        let storage = unsafe { Storage::foreign(lowest, len, release) }?;
        Ok(Self { storage, data, dtype, is_read_only: read_only || layout.may_alias(), layout })
    }

    /// # Safety
    /// The file does not shrink while it is mapped, and writes to it are ordered like any others to the elements.
    pub(crate) unsafe fn map_c_path(
        path: &CStr,
        byte_offset: u64,
        dtype: DType,
        shape: &[usize],
        mode: MapMode,
    ) -> Result<Self> {
        let layout = Layout::row_major(shape, dtype.byte_count(1)?)?;
        let storage = Storage::map_file(path, byte_offset, byte_count(dtype, &layout), mode)?;
        // SAFETY: the mapping has the layout's size, and `byte_count` has refused strings.
        Ok(Self { is_read_only: mode == MapMode::ReadOnly, ..unsafe { Self::over(storage, dtype, layout) } })
    }

    /// Writes to its file the whole [`MapMode::Shared`] mapping that the buffer is part of, and waits for that.
    /// Any other buffer is [`InvalidArgument`](crate::Error::InvalidArgument).
    pub fn flush(&self) -> Result<()> {
        self.storage.flush()
    }

    pub(crate) fn reshaped(&self, shape: &[usize]) -> Result<Reshaped> {
        Layout::row_major(shape, slot_size(self.dtype)).map(|layout| Reshaped(self.dtype, layout))
    }

    /// Becomes a zeroed row-major buffer. It keeps storage that the library allocated, that fits and that nothing
    /// shares; any other is left as it is.
    pub(crate) fn reset_to(&mut self, Reshaped(dtype, layout): Reshaped) -> Result<()> {
        let len = byte_count(dtype, &layout);
        let allocation = self.storage.allocation();
        let storage = if allocation.is_some() && self.storage.is_unique() && len <= self.storage.len() {
            // SAFETY: the storage is writable, long enough, and ours alone.
            unsafe { self.storage.data().write_bytes(0, len) };
            self.storage.clone()
        } else {
            Storage::allocate(len, Placement { allocation: allocation.unwrap_or_default(), workspace: None }, true)?
        };
        // SAFETY: the storage is zeroed, and long enough.
        *self = unsafe { Self::over(storage, dtype, layout) };
        Ok(())
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        self.layout.shape()
    }

    /// The number of elements.
    pub fn count(&self) -> usize {
        self.layout.count()
    }

    /// Whether the elements lie in row-major order with no gaps.
    pub fn is_contiguous(&self) -> bool {
        self.layout.is_contiguous()
    }

    /// The distance in elements between neighbours on each axis. It may be zero or negative.
    pub fn strides(&self) -> &[isize] {
        self.layout.strides()
    }

    /// The number of elements that the whole storage has room for.
    pub fn capacity(&self) -> usize {
        let (len, bits) = (self.storage.len(), self.dtype.bits());
        if self.dtype.is_packed() { len / bits * 8 + len % bits * 8 / bits } else { len / slot_size(self.dtype) }
    }

    /// The element at `[0, .., 0]`; null for strings, whose layout is private.
    pub(crate) fn data(&self) -> *mut u8 {
        if self.dtype == DType::Utf8 { ptr::null_mut() } else { self.data }
    }

    /// Whether writes are refused.
    pub fn is_read_only(&self) -> bool {
        self.is_read_only
    }

    /// The elements, which must be of type `T`, row-major with no gaps, and aligned, as after a [cast](Self::cast).
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        // SAFETY: the storage holds the slice, and safe code cannot write while this borrow shares it.
        Ok(unsafe { &*self.raw_slice()? })
    }

    /// Like [`as_slice`](Self::as_slice), but fails with [`Busy`](crate::Error::Busy) while a clone or a view lives.
    pub fn as_mut_slice<T: Element>(&mut self) -> Result<&mut [T]> {
        self.check_exclusive()?;
        // SAFETY: the storage holds the slice, and nothing else can reach it during this borrow.
        Ok(unsafe { &mut *self.raw_slice()? })
    }

    /// Checks that the elements are writable, and that nothing else can reach them while this borrow lasts.
    pub(super) fn check_exclusive(&mut self) -> Result<()> {
        self.check_writable("buffer")?;
        ensure!(self.storage.is_unique(), Busy, "buffer shares its elements with a clone or a view");
        Ok(())
    }

    pub(super) fn raw_slice<T: Element>(&self) -> Result<*mut [T]> {
        let data = if self.count() == 0 { ptr::dangling_mut() } else { self.data.cast::<T>() };
        ensure!(T::DTYPE == self.dtype, InvalidArgument, "T is {}, but the buffer holds {}", T::DTYPE, self.dtype);
        self.check_contiguous("a slice")?;
        ensure!(data.is_aligned(), Unsupported, "buffer starts at {data:p}, so an aligned slice would need a copy");
        Ok(ptr::slice_from_raw_parts_mut(data, self.count()))
    }

    pub(super) fn check_contiguous(&self, wanted: &str) -> Result<()> {
        let strides = self.strides();
        ensure!(
            self.layout.is_contiguous(),
            Unsupported,
            "buffer has strides {strides:?}, so {wanted} would need a copy"
        );
        Ok(())
    }

    #[inline]
    pub(super) fn check_writable(&self, name: &str) -> Result<()> {
        let why = || if self.dtype == DType::Utf8 { "holds strings, which are read-only" } else { "is read-only" };
        ensure!(!self.is_read_only, ReadOnly, "{} {}", { name }, why());
        Ok(())
    }

    /// The address of an element, in a buffer that is not packed.
    #[inline]
    pub(super) fn at_offset(&self, offset: isize) -> *mut u8 {
        self.data.wrapping_offset(offset * slot_size(self.dtype) as isize)
    }

    /// The address of an element, in any buffer.
    #[inline]
    pub(super) fn pointer_to(&self, offset: isize) -> BitPointer {
        match self.dtype.is_packed() {
            true => BitPointer::of(self.data).offset(offset, self.dtype),
            false => BitPointer::of(self.at_offset(offset)),
        }
    }

    /// The elements of a numeric buffer.
    pub(super) fn elements(&self) -> Elements<'_> {
        Elements::new(self.data, self.dtype, &self.layout)
    }
}
