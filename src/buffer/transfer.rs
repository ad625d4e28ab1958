//! Converting a range of elements between two layouts of one shape.

use super::layout::{Layout, MAX_RANK};
use super::walk::{Operand, Order, Scratch, Tile, for_each_tile};
use crate::convert::{ConvertOptions, Plan, Rounding};
use crate::dtype::DType;
use crate::error::Result;
use crate::storage::{Placement, Storage};
use std::ops::Range;

/// Numeric elements that are addressed by row-major position.
#[derive(Clone, Copy)]
pub(super) struct Elements<'a> {
    /// Where position 0 lies, or would lie.
    origin: *mut u8,
    pub dtype: DType,
    /// `None` when each position follows the one before.
    layout: Option<&'a Layout>,
}

impl<'a> Elements<'a> {
    pub fn new(origin: *mut u8, dtype: DType, layout: &'a Layout) -> Self {
        Self { origin, dtype, layout: (!layout.is_contiguous()).then_some(layout) }
    }

    /// An array whose first element has the position `start`.
    pub fn array(data: *const u8, dtype: DType, start: usize) -> Self {
        Self { origin: data.cast_mut().wrapping_sub(start.wrapping_mul(dtype.size())), dtype, layout: None }
    }

    fn at_offset(self, offset: isize) -> *mut u8 {
        self.origin.wrapping_offset(offset.wrapping_mul(self.dtype.size() as isize))
    }

    pub fn at(self, position: usize) -> *mut u8 {
        self.at_offset(self.layout.map_or(position as isize, |layout| layout.offset_of_position(position)))
    }

    /// The axes from `first_axis` on, starting at `position`.
    pub fn operand(self, position: usize, first_axis: usize) -> Operand<'a> {
        let strides = self.layout.map(|layout| &layout.strides()[first_axis..]);
        Operand { data: self.at(position), size: self.dtype.size(), strides }
    }

    /// Addresses that cover the range.
    fn bounds(self, range: &Range<usize>) -> Range<*mut u8> {
        let span = self.layout.map_or(range.start as isize..range.end as isize, Layout::span);
        self.at_offset(span.start)..self.at_offset(span.end)
    }

    /// Whether writing `dst` could change an element of ours before it is read.
    fn is_clobbered_by(self, dst: Self, range: &Range<usize>) -> bool {
        let (ours, theirs) = (self.bounds(range), dst.bounds(range));
        let is_in_place = (self.origin, self.dtype.size()) == (dst.origin, dst.dtype.size())
            && self.layout.map(Layout::strides) == dst.layout.map(Layout::strides);
        ours.start < theirs.end && theirs.start < ours.end && !is_in_place
    }
}

/// Converts the elements at the positions in `range`. The two sides may overlap. Stochastic rounding numbers the
/// elements from the start of the range.
///
/// # Safety
/// Both sides have `shape` and hold the range, `dst` is writable, and no other thread writes either or reads `dst`.
pub(super) unsafe fn transfer(
    shape: &[usize],
    range: Range<usize>,
    src: Elements,
    dst: Elements,
    options: &ConvertOptions,
) -> Result<()> {
    let plan = Plan::new(src.dtype, dst.dtype, options)?;
    if range.is_empty() {
        return Ok(());
    }
    if src.is_clobbered_by(dst, &range) {
        let staging = Storage::allocate(dst.dtype.byte_count(range.len())?, Placement::default(), false)?;
        let staged = Elements::array(staging.data(), dst.dtype, range.start);
        // SAFETY: the caller's promise, and the new storage holds the range.
        return unsafe {
            transfer(shape, range.clone(), src, staged, options)?;
            transfer(shape, range, staged, dst, &ConvertOptions::default())
        };
    }
    if src.layout.is_none() && dst.layout.is_none() {
        // SAFETY: the caller's promise; the runs are apart or the same.
        unsafe { plan.run(src.at(range.start), dst.at(range.start), range.len(), 0) };
        return Ok(());
    }
    let order = if options.rounding == Rounding::Stochastic { Order::RowMajor } else { Order::Any };
    for_each_block(shape, range.clone(), |block, start| {
        let first_axis = shape.len() - block.len();
        for_each_tile(block, src.operand(start, first_axis), dst.operand(start, first_axis), order, &mut |tile| {
            // SAFETY: the caller's promise; the tiles are apart or the same.
            unsafe { convert_tile(&plan, &tile, order, start - range.start) };
        });
    });
    Ok(())
}

/// Cuts a range of positions into blocks, at most two for each axis: part of one axis with the whole of the later
/// ones. Gives each block's shape and first position.
fn for_each_block(shape: &[usize], Range { mut start, end }: Range<usize>, mut visit: impl FnMut(&[usize], usize)) {
    let mut block = [0; MAX_RANK];
    while start < end {
        let (mut axis, mut unit) = (shape.len() - 1, 1);
        while axis > 0 && start.is_multiple_of(unit * shape[axis]) && unit * shape[axis] <= end - start {
            unit *= shape[axis];
            axis -= 1;
        }
        let block = &mut block[..shape.len() - axis];
        block.copy_from_slice(&shape[axis..]);
        block[0] = ((end - start) / unit).min(shape[axis] - start / unit % shape[axis]);
        visit(block, start);
        start += block[0] * unit;
    }
}

/// Gathers the source and scatters the destination unless they are dense, so that the kernel sees only runs.
///
/// # Safety
/// `tile.src` is readable and `tile.dst` is writable; they are apart or the same.
unsafe fn convert_tile(plan: &Plan, tile: &Tile, order: Order, base_position: usize) {
    let (mut before, mut after) = (Scratch::new(), Scratch::new());
    let src = if tile.src.is_dense() { tile.src } else { tile.src.dense_at(before.data()) };
    let dst = if tile.dst.is_dense() { tile.dst } else { tile.dst.dense_at(after.data()) };
    let is_one_run = order == Order::Any || tile.row_distance == src.columns;
    let (runs, len) = if is_one_run { (1, src.count()) } else { (src.rows, src.columns) };
    // SAFETY: the caller's promise, and a tile that is not dense fits the scratch.
    unsafe {
        if !tile.src.is_dense() {
            tile.src.gather(src.data);
        }
        for run in 0..runs {
            let position = base_position + tile.position + run * tile.row_distance;
            plan.run(src.row(run), dst.row(run), len, position as u64);
        }
        if !tile.dst.is_dense() {
            tile.dst.scatter(dst.data);
        }
    }
}
