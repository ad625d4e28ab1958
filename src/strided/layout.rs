//! Shapes and strides.

#![forbid(unsafe_code)]

use crate::dtype::DType;
use crate::error::{Result, ensure, error};
use std::ops::Range;

pub(crate) const MAX_RANK: usize = 32;

/// Where each element lies, counted in elements from the one at `[0, .., 0]`.
///
/// Neither the elements' bytes nor the span that they cover exceed `isize::MAX`. An axis of length 1 may have any
/// stride.
#[derive(Clone)]
pub(crate) struct Layout {
    rank: usize,
    count: usize,
    is_contiguous: bool,
    shape: [usize; MAX_RANK],
    strides: [isize; MAX_RANK],
}

impl Layout {
    const SCALAR: Self = Self { rank: 0, count: 1, is_contiguous: true, shape: [0; MAX_RANK], strides: [0; MAX_RANK] };

    /// For elements of `size` bytes.
    #[inline]
    pub(crate) fn row_major(shape: &[usize], size: usize) -> Result<Self> {
        check_rank(shape.len())?;
        let mut layout = Self { rank: shape.len(), ..Self::SCALAR };
        // An empty axis counts as 1 here, so that the strides of an empty buffer fit too.
        let mut bytes = size as isize;
        let mut stride = 1;
        for (axis, &len) in shape.iter().enumerate().rev() {
            let grown = isize::try_from(len.max(1)).ok().and_then(|len| bytes.checked_mul(len));
            bytes = grown.ok_or_else(move || error!(OutOfRange, "shape is {shape:?}, whose byte size overflows"))?;
            (layout.shape[axis], layout.strides[axis]) = (len, stride);
            stride *= len.max(1) as isize;
            layout.count *= len;
        }
        Ok(layout)
    }

    /// Checks strides that come from outside.
    pub(crate) fn strided(shape: &[usize], strides: &[isize], size: usize) -> Result<Self> {
        let dense = Self::row_major(shape, size)?;
        ensure!(strides.len() == shape.len(), InvalidArgument, "strides is {strides:?}, but shape is {shape:?}");
        if dense.count == 0 {
            return Ok(dense);
        }
        let axes = shape.iter().copied().zip(strides.iter().copied());
        let add =
            |span: usize, (len, stride): (usize, isize)| span.checked_add(stride.unsigned_abs().checked_mul(len - 1)?);
        let bytes = axes.clone().try_fold(1, add).and_then(|span| span.checked_mul(size));
        let fits = bytes.is_some_and(|bytes| bytes <= isize::MAX as usize);
        ensure!(fits, OutOfRange, "strides is {strides:?}, whose span overflows with shape {shape:?}");
        Ok(Self::from_axes(axes))
    }

    /// From each axis's length and stride, which the caller has derived from a valid layout.
    pub(crate) fn from_axes(axes: impl Iterator<Item = (usize, isize)>) -> Self {
        let mut layout = Self::SCALAR;
        for (len, stride) in axes {
            (layout.shape[layout.rank], layout.strides[layout.rank]) = (len, stride);
            layout.rank += 1;
        }
        for axis in (0..layout.rank).rev() {
            layout.is_contiguous &= layout.shape[axis] == 1 || layout.strides[axis] == layout.count as isize;
            layout.count *= layout.shape[axis];
        }
        layout.is_contiguous |= layout.count == 0;
        layout
    }

    pub(crate) fn shape(&self) -> &[usize] {
        &self.shape[..self.rank]
    }

    pub(crate) fn strides(&self) -> &[isize] {
        &self.strides[..self.rank]
    }

    /// Each axis's length and stride.
    pub(crate) fn axes(&self) -> impl DoubleEndedIterator<Item = (usize, isize)> + ExactSizeIterator {
        self.shape().iter().copied().zip(self.strides().iter().copied())
    }

    /// The length and the stride of an axis that a caller names.
    pub(crate) fn axis(&self, axis: usize) -> Result<(usize, isize)> {
        let rank = self.rank;
        self.axes().nth(axis).ok_or_else(|| error!(OutOfRange, "axis is {axis}, but the buffer's rank is {rank}"))
    }

    /// With one axis replaced by a part of itself.
    pub(crate) fn with_axis(&self, axis: usize, len: usize, stride: isize) -> Self {
        Self::from_axes(self.axes().enumerate().map(|(at, old)| if at == axis { (len, stride) } else { old }))
    }

    pub(crate) fn count(&self) -> usize {
        self.count
    }

    /// Whether the elements lie in row-major order with no gaps.
    pub(crate) fn is_contiguous(&self) -> bool {
        self.is_contiguous
    }

    pub(crate) fn check_packing(&self, dtype: DType) -> Result<()> {
        ensure!(
            self.is_contiguous || !dtype.is_packed(),
            Unsupported,
            "{dtype} is packed, so it must be row-major with no gaps, but shape {:?} has strides {:?}",
            self.shape(),
            self.strides()
        );
        Ok(())
    }

    #[inline]
    pub(crate) fn offset_of_index(&self, index: &[usize]) -> Result<isize> {
        let (given, rank) = (index.len(), self.rank);
        ensure!(given == rank, InvalidArgument, "rank is {}, but the buffer's is {}", { given }, { rank });
        let mut offset = 0;
        for (axis, (&at, (len, stride))) in index.iter().zip(self.axes()).enumerate() {
            ensure!(at < len, OutOfRange, "index[{}] is {}, but that axis has length {}", { axis }, { at }, { len });
            offset += at as isize * stride;
        }
        Ok(offset)
    }

    /// The index of the element that is `position`th in row-major order, in the first `rank` entries.
    pub(crate) fn index_of_position(&self, mut position: usize) -> [usize; MAX_RANK] {
        let mut index = [0; MAX_RANK];
        for (at, &len) in index.iter_mut().zip(self.shape()).rev() {
            (position, *at) = (position / len, position % len);
        }
        index
    }

    pub(crate) fn offset_of_position(&self, position: usize) -> isize {
        if self.is_contiguous {
            return position as isize;
        }
        self.index_of_position(position).iter().zip(self.strides()).map(|(&at, stride)| at as isize * stride).sum()
    }

    /// Checks a run of row-major positions, whose first the caller calls `name`.
    pub(crate) fn range(&self, name: &str, start: usize, count: usize) -> Result<Range<usize>> {
        let all = self.count;
        let fits = start <= all && count <= all - start;
        ensure!(fits, OutOfRange, "{name} is {start} and count is {count}, but the buffer has {all} elements");
        Ok(start..start + count)
    }

    /// From the lowest offset to one past the highest.
    pub(crate) fn span(&self) -> Range<isize> {
        if self.count == 0 {
            return 0..0;
        }
        let reaches = self.axes().map(|(len, stride)| (len - 1) as isize * stride);
        reaches.fold(0..1, |span, reach| span.start + reach.min(0)..span.end + reach.max(0))
    }

    /// False only if the axes nest: each stride passes all that the finer ones cover.
    pub(crate) fn may_alias(&self) -> bool {
        let axes = || self.axes().enumerate().map(|(axis, (len, stride))| (stride.unsigned_abs(), axis, len));
        let covered = |coarse| axes().filter(|&fine| fine < coarse).map(|(stride, _, len)| stride * (len - 1)).sum();
        self.count > 0 && axes().any(|axis @ (stride, _, len)| len > 1 && stride <= covered(axis))
    }
}

#[inline]
pub(crate) fn check_rank(rank: usize) -> Result<()> {
    ensure!(rank <= MAX_RANK, OutOfRange, "rank is {}, but the limit is {MAX_RANK}", { rank });
    Ok(())
}
