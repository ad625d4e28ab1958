//! One side of a copy: a buffer's elements, or an array's.

#![forbid(unsafe_code)]

use super::bit_pointer::BitPointer;
use super::layout::Layout;
use crate::dtype::DType;
use crate::error::Result;
use crate::storage::{Placement, Storage};
use std::ops::Range;

/// Numeric elements that are addressed by row-major position.
#[derive(Clone, Copy)]
pub(crate) struct Elements<'a> {
    /// Where position 0 lies, or would lie.
    origin: BitPointer,
    pub dtype: DType,
    /// `None` when each position follows the one before, as it does for every packed type.
    layout: Option<&'a Layout>,
}

impl<'a> Elements<'a> {
    pub fn new(origin: *mut u8, dtype: DType, layout: &'a Layout) -> Self {
        Self { origin: BitPointer::of(origin), dtype, layout: (!layout.is_contiguous()).then_some(layout) }
    }

    /// An array whose first element has the position `start`.
    pub fn array(data: *const u8, dtype: DType, start: usize) -> Self {
        Self { origin: BitPointer::of(data).offset((start as isize).wrapping_neg(), dtype), dtype, layout: None }
    }

    /// A new array for the positions in `range`, and the storage that holds it.
    pub fn temporary(dtype: DType, range: &Range<usize>) -> Result<(Self, Storage)> {
        // Writing a packed element reads its byte.
        let storage = Storage::allocate(dtype.byte_count(range.len())?, Placement::default(), dtype.is_packed())?;
        Ok((Self::array(storage.data(), dtype, range.start), storage))
    }

    /// The same contiguous elements, numbered so that the one at `position` is at `renamed`.
    pub fn renumbered(self, position: usize, renamed: usize) -> Self {
        Self { origin: self.at(position).offset((renamed as isize).wrapping_neg(), self.dtype), ..self }
    }

    #[inline]
    pub fn at(self, position: usize) -> BitPointer {
        let offset = self.layout.map_or(position as isize, |layout| layout.offset_of_position(position));
        self.origin.offset(offset, self.dtype)
    }

    pub fn is_contiguous(self) -> bool {
        self.layout.is_none()
    }

    /// The strides of the axes from `first_axis` on; `None` is row-major.
    pub fn strides(self, first_axis: usize) -> Option<&'a [isize]> {
        self.layout.map(|layout| &layout.strides()[first_axis..])
    }

    /// Addresses that cover the range.
    pub fn bounds(self, range: &Range<usize>) -> Range<*mut u8> {
        let span = self.layout.map_or(range.start as isize..range.end as isize, Layout::span);
        self.origin.offset(span.start, self.dtype).byte..self.origin.offset(span.end, self.dtype).next_whole_byte()
    }

    /// Whether writing `dst` could change an element of ours before it is read.
    pub fn is_clobbered_by(self, dst: Self, range: &Range<usize>) -> bool {
        let identity = |side: Self| (side.origin, side.dtype.bits(), side.strides(0));
        overlap(&self.bounds(range), &dst.bounds(range)) && identity(self) != identity(dst)
    }
}

pub(crate) fn overlap(a: &Range<*mut u8>, b: &Range<*mut u8>) -> bool {
    a.start < b.end && b.start < a.end
}
