//! Views: other shapes, strides and types over the same storage.

use super::handle::{Buffer, slot_size};
use super::layout::{Layout, MAX_RANK};
use crate::dtype::DType;
use crate::error::{Result, ensure, error};

impl Buffer {
    /// `layout` picks from our elements, starting at `offset`.
    fn derive(&self, offset: isize, dtype: DType, layout: Layout) -> Self {
        // An empty view has no first element, and its offset may lie outside the storage.
        let data = if layout.count() == 0 { self.data } else { self.at_offset(offset) };
        Self { storage: self.storage.clone(), data, dtype, is_read_only: self.is_read_only, layout }
    }

    /// `count` elements of a contiguous buffer, on one axis.
    pub(crate) fn flat_view(&self, offset: usize, count: usize) -> Result<Self> {
        self.layout.range("offset", offset, count)?;
        self.check_contiguous("a flat view")?;
        Ok(self.derive(offset as isize, self.dtype, Layout::from_axes([(count, 1)].into_iter())))
    }

    /// A view of `count` indices of one axis, from `start`.
    pub fn slice(&self, axis: usize, start: usize, count: usize) -> Result<Self> {
        let rank = self.shape().len();
        ensure!(axis < rank, OutOfRange, "axis is {axis}, but the buffer's rank is {rank}");
        let len = self.shape()[axis];
        let fits = start <= len && count <= len - start;
        ensure!(fits, OutOfRange, "start is {start} and count is {count}, but axis {axis} has length {len}");
        let axes =
            self.layout.axes().enumerate().map(|(at, (len, stride))| (if at == axis { count } else { len }, stride));
        Ok(self.derive((start as isize).wrapping_mul(self.strides()[axis]), self.dtype, Layout::from_axes(axes)))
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
        Ok(self.derive(0, self.dtype, Layout::from_axes(permuted)))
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
        Ok(self.derive(0, self.dtype, layout))
    }

    /// A view of the same bytes as another type. A narrower type adds a last axis, as long as the ratio of the widths;
    /// a wider type takes such an axis away.
    pub fn bitcast(&self, dtype: DType) -> Result<Self> {
        ensure!(self.dtype != DType::Utf8, Unsupported, "buffer holds {}, which has no fixed width", self.dtype);
        let (old, new) = (self.dtype.size(), dtype.byte_count(1)?);
        let layout = match old.cmp(&new) {
            std::cmp::Ordering::Equal => self.layout.clone(),
            std::cmp::Ordering::Greater => self.split_elements(dtype, old / new)?,
            std::cmp::Ordering::Less => self.join_elements(dtype, new / old)?,
        };
        Ok(self.derive(0, dtype, layout))
    }

    fn split_elements(&self, dtype: DType, ratio: usize) -> Result<Layout> {
        let has_room = self.shape().len() < MAX_RANK;
        ensure!(
            has_room,
            OutOfRange,
            "type is {dtype}, which adds an axis, but the rank is at its limit of {MAX_RANK}"
        );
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
    let (mut run, mut step) = (1, 1isize);
    let mut strides = [0; MAX_RANK];
    for (stride, &len) in strides.iter_mut().zip(shape).rev() {
        while !usize::is_multiple_of(run, len) {
            let (old_len, old_stride) = old_axes.next()?;
            if run == 1 {
                step = old_stride;
            } else if step.checked_mul(run as isize)? != old_stride {
                return None;
            }
            run *= old_len;
        }
        *stride = step;
        (run, step) = (run / len, step.wrapping_mul(len as isize));
    }
    Some(Layout::from_axes(shape.iter().copied().zip(strides)))
}
