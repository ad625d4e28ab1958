//! Making buffers.

use super::{check_len, try_zeros};
use crate::buffer::Buffer;
use crate::dtype::{DType, Element};
use crate::error::{Result, ensure};
use crate::storage::{MapMode, Placement, try_box};
use std::ffi::{CStr, c_void};
use std::path::Path;
use std::ptr;

impl Buffer {
    /// As [`zeros`](Self::zeros), in a [`Workspace`](crate::Workspace) or from an [`Allocation`](crate::Allocation).
    pub fn zeros_in<'a>(dtype: DType, shape: &[usize], placement: impl Into<Placement<'a>>) -> Result<Self> {
        // SAFETY: it is zeroed.
        unsafe { Self::allocate(dtype, shape, placement.into(), true) }
    }

    /// As [`zeros_in`](Self::zeros_in), but numbers start undefined.
    ///
    /// # Safety
    /// Each element is written, through [`view_mut`](Self::view_mut), before it is read, printed or lent in a slice.
    pub unsafe fn uninit_in<'a>(dtype: DType, shape: &[usize], placement: impl Into<Placement<'a>>) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::allocate(dtype, shape, placement.into(), false) }
    }

    /// Takes over `data`, which holds the elements of `shape` in row-major order, with no copy.
    pub fn from_vec<T: Element + Send>(data: Vec<T>, shape: &[usize]) -> Result<Self> {
        let bytes_of = |data: &mut Vec<T>| ptr::from_mut(bytemuck::must_cast_slice_mut(data));
        // SAFETY: a vector's elements are writable, and stay where they are while it is left alone.
        unsafe { Self::owning(data, bytes_of, T::DTYPE, shape, false) }
    }

    /// A read-only buffer over the row-major array in `owner`'s bytes, with no copy. The bytes need no alignment.
    /// The thread that lets go of them last drops `owner`; a panic in that drop aborts the process.
    ///
    /// ```
    /// use dtypebuf::{Buffer, DType};
    /// use std::sync::Arc;
    ///
    /// let bytes: Arc<[u8]> = Arc::new([0x21, 0x0f]);
    /// let nibbles = Buffer::from_owner(Arc::clone(&bytes), DType::I4, &[3])?;
    /// assert_eq!(nibbles.to_vec::<i8>()?, [1, 2, -1]);
    /// # Ok::<(), dtypebuf::Error>(())
    /// ```
    pub fn from_owner<O: AsRef<[u8]> + Send + 'static>(owner: O, dtype: DType, shape: &[usize]) -> Result<Self> {
        // SAFETY: the bytes stay borrowed from the owner, which is left alone.
        unsafe { Self::owning(owner, |owner| ptr::from_ref(O::as_ref(owner)).cast_mut(), dtype, shape, true) }
    }

    /// # Safety
    /// What `bytes_of` gives stays valid until `owner` is moved or dropped, for writing too unless `read_only`.
    unsafe fn owning<O: Send + 'static>(
        owner: O,
        bytes_of: impl FnOnce(&mut O) -> *mut [u8],
        dtype: DType,
        shape: &[usize],
        read_only: bool,
    ) -> Result<Self> {
        unsafe extern "C" fn release<O>(owner: *mut c_void) {
            // SAFETY: it is the box that was leaked below.
            drop(unsafe { Box::from_raw(owner.cast::<(O, u8)>()) });
        }
        // The extra byte is there because `try_box` does not take a type of size zero.
        let owner = Box::into_raw(try_box((owner, 0u8))?);
        // SAFETY: the caller's promise. The owner stays in its box until it is released, once.
        unsafe {
            let bytes = bytes_of(&mut (*owner).0);
            let wrap = || {
                check_len(bytes.len(), dtype, Self::count_of(dtype, shape)?)?;
                Self::from_foreign(bytes.cast(), dtype, shape, None, read_only, Some((release::<O>, owner.cast())))
            };
            wrap().inspect_err(|_| release::<O>(owner.cast()))
        }
    }

    /// A [`DType::Utf8`] buffer of copies of `strings`, which are the elements of `shape` in row-major order.
    ///
    /// ```
    /// use dtypebuf::Buffer;
    ///
    /// let fields = Buffer::from_strs(&["1.5", " -2e3\n"], &[2])?;
    /// assert_eq!(fields.to_vec::<f32>()?, [1.5, -2000.0]);
    /// # Ok::<(), dtypebuf::Error>(())
    /// ```
    pub fn from_strs(strings: &[impl AsRef<str>], shape: &[usize]) -> Result<Self> {
        let (given, needed) = (strings.len(), Self::count_of(DType::U8, shape)?);
        ensure!(
            given == needed,
            InvalidArgument,
            "shape is {shape:?}, with {needed} elements, but strings has {given}"
        );
        Self::build_strings(shape, Placement::default(), |position| Ok(strings[position].as_ref()))
    }

    /// A [`DType::Utf8`] buffer with one axis, from a copy of ND4J's packed layout: `count + 1` native-endian `i64`
    /// offsets that start at 0 and count from their own end, then the text.
    pub fn from_packed_utf8(bytes: &[u8], count: usize) -> Result<Self> {
        Self::unpack_strings(bytes, count, Placement::default())
    }

    /// A buffer over a row-major array of a numeric type that starts at any byte of a regular file.
    ///
    /// # Errors
    /// [`Io`](crate::Error::Io) if the file cannot be mapped, and [`OutOfRange`](crate::Error::OutOfRange) if it is too
    /// short. It is never created or extended.
    ///
    /// # Safety
    /// While the mapping lives, the file does not shrink, and nothing else changes those bytes: no other process, and
    /// no other mapping. With [`MapMode::Shared`], no other mapping is borrowed or read while this one writes.
    pub unsafe fn map_file(
        path: impl AsRef<Path>,
        byte_offset: u64,
        dtype: DType,
        shape: &[usize],
        mode: MapMode,
    ) -> Result<Self> {
        let path = path.as_ref().as_os_str().as_encoded_bytes();
        let mut ended = try_zeros(path.len() + 1)?;
        ended[..path.len()].copy_from_slice(path);
        let c_path = CStr::from_bytes_until_nul(&ended).unwrap_or_default();
        let len = c_path.count_bytes();
        ensure!(len == path.len(), InvalidArgument, "path has a NUL at byte {len}");
        // SAFETY: the caller's promise.
        unsafe { Self::map_c_path(c_path, byte_offset, dtype, shape, mode) }
    }

    /// Becomes a writable row-major buffer of zeros. It keeps its storage if the library allocated that, nothing shares
    /// it, and the [capacity](Self::capacity) suffices. Otherwise it leaves the old elements as they are.
    pub fn reset(&mut self, shape: &[usize]) -> Result<()> {
        self.reset_to(self.reshaped(shape)?)
    }
}
