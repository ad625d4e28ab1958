//! Views: other shapes, strides and types over the same storage.

use super::handle::{Buffer, slot_size};
use crate::dtype::DType;
use crate::error::{Result, ensure, error};
use crate::strided::{BitPointer, Layout, MAX_RANK};

impl Buffer {
    /// # Safety
    /// `layout` picks from our own bytes, starting at our element `offset`. It has strings only where we have.
    unsafe fn derive(&self, offset: isize, dtype: DType, layout: Layout) -> Result<Self> {
        layout.check_packing(dtype)?;
        // An empty view has no first element, and its offset may lie outside the storage.
        let BitPointer { byte: data, bit } = self.pointer_to(if layout.count() == 0 { 0 } else { offset });
        ensure!(bit == 0, Unsupported, "the view would start at element {offset}, which is inside a byte of {dtype}");
        Ok(Self { storage: self.storage.clone(), data, dtype, is_read_only: self.is_read_only, layout })
    }

    /// A view with one axis of `count` elements of a contiguous buffer, from the row-major position `offset`.
    pub fn flat_view(&self, offset: usize, count: usize) -> Result<Self> {
        self.layout.range("offset", offset, count)?;
        self.check_contiguous("a flat view")?;
        // SAFETY: the range is checked, and the elements are contiguous.
        unsafe { self.derive(offset as isize, self.dtype, Layout::from_axes([(count, 1)].into_iter())) }
    }

    /// A view of `count` indices of one axis, from `start`.
    pub fn slice(&self, axis: usize, start: usize, count: usize) -> Result<Self> {
        let (len, stride) = self.layout.axis(axis)?;
        let fits = start <= len && count <= len - start;
        ensure!(fits, OutOfRange, "start is {start} and count is {count}, but axis {axis} has length {len}");
        // SAFETY: the indices are checked.
        unsafe {
            self.derive((start as isize).wrapping_mul(stride), self.dtype, self.layout.with_axis(axis, count, stride))
        }
    }

    /// A view of every `step`th index of one axis, from the first. A negative step runs back from the last.
    pub fn step(&self, axis: usize, step: isize) -> Result<Self> {
        let (len, stride) = self.layout.axis(axis)?;
        ensure!(step != 0, InvalidArgument, "step is 0, but it must be positive or negative");
        let count = len.div_ceil(step.unsigned_abs());
        let first = if step < 0 { (len as isize - 1).wrapping_mul(stride) } else { 0 };
        // With one index the stride is never used, and multiplying it by a huge step could overflow.
        let stride = if count > 1 { stride.wrapping_mul(step) } else { stride };
        // SAFETY: the steps stay within the axis.
        unsafe { self.derive(first, self.dtype, self.layout.with_axis(axis, count, stride)) }
    }

    /// A view that refuses writes, as do the views that are made from it.
    pub fn read_only(&self) -> Self {
        Self { is_read_only: true, ..self.clone() }
    }

    /// A view whose axis `i` is our axis `axes[i]`.
    pub fn permute(&self, axes: &[usize]) -> Result<Self> {
        let rank = self.shape().len();
        ensure!(axes.len() == rank, InvalidArgument, "rank is {}, but the buffer's is {rank}", axes.len());
        for (at, axis) in axes.iter().enumerate() {
            ensure!(*axis < rank, OutOfRange, "axes[{at}] is {axis}, but the buffer's rank is {rank}");
            ensure!(!axes[..at].contains(axis), InvalidArgument, "axes is {axes:?}, which repeats {axis}");
        }
        let permuted = axes.iter().map(|&axis| (self.shape()[axis], self.strides()[axis]));
        // SAFETY: each axis is taken once.
        unsafe { self.derive(0, self.dtype, Layout::from_axes(permuted)) }
    }

    /// A view of the same elements, in the same row-major order, with another shape.
    /// It fails if no strides can describe that.
    pub fn reshape(&self, shape: &[usize]) -> Result<Self> {
        let mut layout = Layout::row_major(shape, slot_size(self.dtype))?;
        let (new, old) = (layout.count(), self.count());
        ensure!(new == old, InvalidArgument, "shape is {shape:?}, with {new} elements, but the buffer has {old}");
        if !self.layout.is_contiguous() {
            layout = restride(&self.layout, shape).ok_or_else(|| {
                error!(Unsupported, "shape is {shape:?}, which would need a copy of strides {:?}", self.strides())
            })?;
        }
        // SAFETY: the layout has the same elements.
        unsafe { self.derive(0, self.dtype, layout) }
    }

    /// A view of the same bytes as another type. A narrower type adds a last axis, as long as the ratio of the widths;
    /// a wider type takes such an axis away.
    pub fn bitcast(&self, dtype: DType) -> Result<Self> {
        ensure!(self.dtype != DType::Utf8, Unsupported, "buffer holds {}, which has no fixed width", self.dtype);
        let (old, new) = (self.dtype.bits(), dtype.numeric("type")?.bits());
        let divides = old.max(new).is_multiple_of(old.min(new));
        ensure!(divides, Unsupported, "type is {dtype}, but its {new} bits and the buffer's {old} have no whole ratio");
        let layout = match old.cmp(&new) {
            std::cmp::Ordering::Equal => self.layout.clone(),
            std::cmp::Ordering::Greater => self.split_elements(dtype, old / new)?,
            std::cmp::Ordering::Less => self.join_elements(dtype, new / old)?,
        };
        // SAFETY: the layout has the same bytes, and both types are numeric.
        unsafe { self.derive(0, dtype, layout) }
    }

    fn split_elements(&self, dtype: DType, ratio: usize) -> Result<Layout> {
        let has_room = self.shape().len() < MAX_RANK;
        ensure!(
            has_room,
            OutOfRange,
            "type is {dtype}, which adds an axis, but the rank is at its limit of {MAX_RANK}"
        );
        // Two packed elements for each byte may be more than a layout can count.
        let fits = self.shape().iter().try_fold(ratio as isize, |count, &len| count.checked_mul(len.max(1) as isize));
        ensure!(fits.is_some(), OutOfRange, "type is {dtype}, whose count overflows with shape {:?}", self.shape());
        let axes = self.layout.axes().map(|(len, stride)| (len, stride.wrapping_mul(ratio as isize)));
        Ok(Layout::from_axes(axes.chain([(ratio, 1)])))
    }

    fn join_elements(&self, dtype: DType, ratio: usize) -> Result<Layout> {
        let (shape, strides) = (self.shape(), self.strides());
        let matches = shape.last() == Some(&ratio);
        ensure!(
            matches,
            InvalidArgument,
            "type is {dtype}, which needs a last axis of {ratio}, but the shape is {shape:?}"
        );
        let (outer, ratio) = (|| self.layout.axes().take(shape.len() - 1), ratio as isize);
        let is_whole = strides.last() == Some(&1) && outer().all(|(len, stride)| len == 1 || stride % ratio == 0);
        ensure!(
            is_whole || self.count() == 0,
            Unsupported,
            "type is {dtype}, which would need a copy of strides {strides:?}"
        );
        Ok(Layout::from_axes(outer().map(|(len, stride)| (len, stride / ratio))))
    }
}

/// Finds strides for another shape of the same nonzero count. From the last axis back, each new axis divides up an
/// evenly spaced run of elements; the run takes in more of the old axes while they continue it.
fn restride(old: &Layout, shape: &[usize]) -> Option<Layout> {
    let mut old_axes = old.axes().rev().filter(|&(len, _)| len > 1);
    let (mut run, mut spacing) = (1, 1isize);
    let mut strides = [0; MAX_RANK];
    for (stride, &len) in strides.iter_mut().zip(shape).rev() {
        while !usize::is_multiple_of(run, len) {
            let (old_len, old_stride) = old_axes.next()?;
            if run == 1 {
                spacing = old_stride;
            } else if spacing.checked_mul(run as isize)? != old_stride {
                return None;
            }
            run *= old_len;
        }
        *stride = spacing;
        (run, spacing) = (run / len, spacing.wrapping_mul(len as isize));
    }
    Some(Layout::from_axes(shape.iter().copied().zip(strides)))
}
