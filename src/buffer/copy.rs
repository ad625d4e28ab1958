//! Work on many elements: converting between buffers and arrays, filling and counting.

use super::handle::Buffer;
use crate::convert::ConvertOptions;
use crate::dtype::{DType, Element};
use crate::error::{Result, ensure};
use crate::loss::Loss;
use crate::scalar::Rules;
use crate::scalar::single::convert_value;
use crate::storage::Placement;
use crate::strided::{self, Elements, Indices, Layout, overlap, take_rows, transfer};
use std::ops::Range;
use std::slice;

impl Buffer {
    /// A copy of `data`, which holds the elements of `shape` in row-major order.
    pub fn from_slice<T: Element>(data: &[T], shape: &[usize]) -> Result<Self> {
        let (given, needed) = (data.len(), Self::count_of(T::DTYPE, shape)?);
        ensure!(given == needed, InvalidArgument, "shape is {shape:?}, with {needed} elements, but data has {given}");
        // SAFETY: the slice holds the shape.
        unsafe { Self::from_array(data.as_ptr().cast(), T::DTYPE, T::DTYPE, shape, Placement::default()) }
    }

    /// The number of elements in an array of a numeric type.
    pub(crate) fn count_of(dtype: DType, shape: &[usize]) -> Result<usize> {
        Ok(Layout::row_major(shape, dtype.byte_count(1)?)?.count())
    }

    /// # Safety
    /// `data` is readable for the elements of `shape`, which are of the numeric `data_type`.
    pub(crate) unsafe fn from_array(
        data: *const u8,
        data_type: DType,
        dtype: DType,
        shape: &[usize],
        placement: Placement,
    ) -> Result<Self> {
        let src = Elements::array(data, data_type, 0);
        // SAFETY: the caller's promise.
        unsafe { Self::converted(src, shape, dtype, &ConvertOptions::default(), placement) }
    }

    /// A new row-major buffer with the same shape, and the elements converted to `dtype`.
    /// A cast to [`DType::Utf8`] prints them, and a cast from it parses them.
    pub fn cast(&self, dtype: DType, options: &ConvertOptions) -> Result<Self> {
        self.cast_in(dtype, options, Placement::default())
    }

    /// As [`cast`](Self::cast), in a [`Workspace`](crate::Workspace) or from an [`Allocation`](crate::Allocation).
    pub fn cast_in<'a>(
        &self,
        dtype: DType,
        options: &ConvertOptions,
        placement: impl Into<Placement<'a>>,
    ) -> Result<Self> {
        let placement = placement.into();
        // SAFETY: our elements have our shape. Parsing writes every element of the new buffer.
        unsafe {
            match (self.dtype, dtype) {
                (DType::Utf8, DType::Utf8) => {
                    Self::build_strings(self.shape(), placement, |position| Ok(self.string_at(position)))
                }
                (DType::Utf8, _) => {
                    let strings = self.check_parsable(0..self.count(), dtype, options)?;
                    let new = Self::allocate(dtype, self.shape(), placement, false)?;
                    strings.parse_into(new.elements())?;
                    Ok(new)
                }
                _ => Self::converted(self.elements(), self.shape(), dtype, options, placement),
            }
        }
    }

    /// # Safety
    /// `src` has `shape` and is readable.
    unsafe fn converted(
        src: Elements,
        shape: &[usize],
        dtype: DType,
        options: &ConvertOptions,
        placement: Placement,
    ) -> Result<Self> {
        // SAFETY: the caller's promise; the transfer writes every element of the new buffer.
        unsafe {
            if dtype == DType::Utf8 {
                return Self::print_all(src, shape, options, placement);
            }
            let new = Self::allocate(dtype, shape, placement, false)?;
            transfer(shape, 0..new.count(), src, new.elements(), options, None)?;
            Ok(new)
        }
    }

    /// Converts each element into `dst`, and adds to any `loss`.
    ///
    /// # Safety
    /// No other thread writes our elements or uses those of `dst`.
    pub(crate) unsafe fn copy_to(&self, dst: &Self, options: &ConvertOptions, loss: Option<&mut Loss>) -> Result<()> {
        dst.check_writable("dst")?;
        let (ours, theirs, all) = (self.shape(), dst.shape(), 0..self.count());
        ensure!(ours == theirs, InvalidArgument, "src has shape {ours:?}, but dst has shape {theirs:?}");
        // SAFETY: the caller's promise, and the shapes are equal.
        unsafe {
            if self.is_mapped_again_by(dst) {
                self.cast(self.dtype, &ConvertOptions::default())?.copy_to(dst, options, loss)
            } else if self.dtype == DType::Utf8 {
                ensure!(loss.is_none(), Unsupported, "src holds utf8, whose loss is not measured");
                self.send(all, dst.elements(), options)
            } else {
                transfer(ours, all, self.elements(), dst.elements(), options, loss)
            }
        }
    }

    /// Whether `dst` overlaps us in a file, although it lies at other addresses.
    fn is_mapped_again_by(&self, dst: &Self) -> bool {
        self.storage.distance_to_alias(&dst.storage).is_some_and(|distance| {
            let [ours, theirs] = [self, dst].map(|side| side.elements().bounds(&(0..side.count())));
            let [start, end] = [ours.start, ours.end].map(|address| address.addr() as i128 + distance);
            start < theirs.end.addr() as i128 && (theirs.start.addr() as i128) < end
        })
    }

    /// Converts our row `indices[i]` into row `i` of `dst`. Stochastic rounding numbers the elements of `dst`.
    ///
    /// # Safety
    /// No other thread writes our elements or uses those of `dst`.
    pub(crate) unsafe fn take_to(&self, indices: Indices, dst: &Self, options: &ConvertOptions) -> Result<()> {
        dst.check_writable("dst")?;
        let (ours, theirs, count) = (self.shape(), dst.shape(), indices.count);
        ensure!(!ours.is_empty(), InvalidArgument, "src has rank 0, and so no rows");
        ensure!(
            theirs.split_first() == Some((&count, &ours[1..])),
            InvalidArgument,
            "count is {count} and src has shape {ours:?}, but dst has shape {theirs:?}"
        );
        indices.check(ours[0])?;
        let all = 0..dst.count();
        if all.is_empty() {
            return Ok(());
        }
        let (row_len, written) = (all.len() / count, dst.elements().bounds(&all));
        let is_clobbered = |bounds| overlap(&bounds, &written);
        let is_text = self.dtype == DType::Utf8;
        let needs_temporary = is_text
            || is_clobbered(indices.bounds())
            || is_clobbered(self.elements().bounds(&(0..self.count())))
            || self.is_mapped_again_by(dst);
        // SAFETY: the caller's promise, and the checks above. The temporary has the shape of `dst`.
        unsafe {
            if !needs_temporary {
                take_rows(self.elements(), &self.layout, indices, dst.elements(), options);
                return Ok(());
            }
            // Text may fail to parse, which must leave `dst` as it was.
            let (staged, _storage) = Elements::temporary(dst.dtype, &all)?;
            if is_text {
                for row in 0..count {
                    let start = indices.code(row) as usize * row_len;
                    self.send(start..start + row_len, staged.renumbered(row * row_len, start), options)?;
                }
            } else {
                take_rows(self.elements(), &self.layout, indices, staged, options);
            }
            transfer(
                theirs,
                all,
                staged,
                dst.elements(),
                &ConvertOptions::default().with_threads(options.threads),
                None,
            )
        }
    }

    /// Sets every element to `value`, one element of the numeric `value_type`, converted once.
    ///
    /// # Safety
    /// `value` is readable, and no other thread uses the elements.
    pub(crate) unsafe fn fill(&self, value: *const u8, value_type: DType) -> Result<()> {
        self.check_writable("buffer")?;
        // SAFETY: the caller's promise.
        let mut code = value_type.read_code(unsafe { slice::from_raw_parts(value, value_type.size()) }, 0);
        if value_type != self.dtype || value_type == DType::Bool {
            code = convert_value(code, value_type, &Rules::default_for(self.dtype), 0);
        }
        // SAFETY: as above, and the elements are writable.
        unsafe { strided::fill(self.data, self.dtype, &self.layout, code) };
        Ok(())
    }

    /// The number of numeric elements that are not zero. NaN counts, and -0 does not.
    pub fn count_nonzero(&self) -> Result<usize> {
        ensure!(self.dtype != DType::Utf8, Unsupported, "buffer holds {}, which has no zero", self.dtype);
        // SAFETY: the storage holds the elements.
        Ok(unsafe { strided::count_nonzero(self.data, self.dtype, &self.layout) })
    }

    /// Checks a run of row-major positions.
    pub(crate) fn range(&self, start: usize, count: usize) -> Result<Range<usize>> {
        self.layout.range("start", start, count)
    }

    /// # Safety
    /// `range` comes from [`Self::range`], and `dst` is writable for that many elements of the numeric `dst_type`.
    pub(crate) unsafe fn read(
        &self,
        range: Range<usize>,
        dst: *mut u8,
        dst_type: DType,
        options: &ConvertOptions,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.send(range.clone(), Elements::array(dst, dst_type, range.start), options) }
    }

    /// # Safety
    /// `range` comes from [`Self::range`], and `src` is readable for that many elements of the numeric `src_type`.
    /// No other thread uses the elements in the range.
    pub(crate) unsafe fn write(
        &self,
        range: Range<usize>,
        src: *const u8,
        src_type: DType,
        options: &ConvertOptions,
    ) -> Result<()> {
        self.check_writable("buffer")?;
        let src = Elements::array(src, src_type, range.start);
        // SAFETY: the caller's promise.
        unsafe { transfer(self.shape(), range, src, self.elements(), options, None) }
    }

    /// # Safety
    /// As for [`transfer`].
    pub(super) unsafe fn send(&self, range: Range<usize>, dst: Elements, options: &ConvertOptions) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match self.dtype {
                DType::Utf8 => self.check_parsable(range, dst.dtype, options)?.parse_into(dst),
                _ => transfer(self.shape(), range, self.elements(), dst, options, None),
            }
        }
    }
}
