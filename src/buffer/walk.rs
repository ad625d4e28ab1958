//! The one way to visit strided elements: merge the axes into the longest runs, and cut the rest into tiles.

use super::grid::Grid;
use super::layout::MAX_RANK;
use std::cmp::Reverse;
use std::mem::MaybeUninit;

/// Two tiles fill a first-level cache.
const TILE_BYTES: usize = 16 << 10;
/// The least width of a transposed tile, in elements: whole cache lines of any dtype.
const TILE_SIDE: usize = 64;
/// Runs of fewer elements are gathered, so that one call to a kernel serves many.
const LONG_RUN: usize = 128;

/// Room for any tile that is not dense.
#[repr(align(64))]
pub(super) struct Scratch(MaybeUninit<[u8; TILE_BYTES]>);

impl Scratch {
    #[inline(always)]
    pub fn new() -> Self {
        Self(MaybeUninit::uninit())
    }

    pub fn data(&mut self) -> *mut u8 {
        self.0.as_mut_ptr().cast()
    }
}

/// One side of a walk.
#[derive(Clone, Copy)]
pub(super) struct Operand<'a> {
    pub data: *mut u8,
    /// Of an element, in bytes.
    pub size: usize,
    /// In elements; `None` is row-major.
    pub strides: Option<&'a [isize]>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Order {
    /// Whatever suits the destination's memory. Positions are meaningless.
    Any,
    /// The elements of a tile's row have consecutive row-major positions.
    RowMajor,
}

/// The same rectangle of elements on both sides. It is dense on both, or else it fits a [`Scratch`].
pub(super) struct Tile {
    pub src: Grid,
    pub dst: Grid,
    /// The row-major position of the first element.
    pub position: usize,
    /// How far apart the positions of the rows are.
    pub row_distance: usize,
}

/// A move through both sides, in bytes, and through the row-major positions.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Step {
    src: isize,
    dst: isize,
    position: isize,
}

impl Step {
    /// Wraps, because a step past the end of an axis may be too far to count; it is never taken.
    fn plus(self, times: usize, step: Self) -> Self {
        let sum = |base: isize, step: isize| base.wrapping_add(step.wrapping_mul(times as isize));
        Self { src: sum(self.src, step.src), dst: sum(self.dst, step.dst), position: sum(self.position, step.position) }
    }
}

#[derive(Clone, Copy, Default)]
struct Axis {
    len: usize,
    step: Step,
}

impl Axis {
    const SINGLE: Self = Self { len: 1, step: Step { src: 0, dst: 0, position: 0 } };
}

/// Visits every element of `shape` once.
pub(super) fn for_each_tile(shape: &[usize], src: Operand, dst: Operand, order: Order, visit: &mut dyn FnMut(Tile)) {
    if shape.contains(&0) {
        return;
    }
    let mut axes = [Axis::SINGLE; MAX_RANK];
    let rank = merged_axes(shape, src, dst, order, &mut axes);
    let axes = &mut axes[..rank.max(2)];

    // Where a side jumps along the columns, the rows are the axis that it lies along, and tiles are near square.
    let jump = |axis: &Axis| match order {
        Order::RowMajor if axes[0].step.src == src.size as isize => axis.step.dst.unsigned_abs(),
        _ => axis.step.src.unsigned_abs(),
    };
    let finest = (0..rank).filter(|&axis| jump(&axes[axis]) > 0).min_by_key(|&axis| jump(&axes[axis])).unwrap_or(0);
    axes.swap(1, finest.max(1));
    let (columns, rows, outer) = (axes[0], axes[1], &axes[2..]);

    let has_runs = (columns.step.src, columns.step.dst) == (src.size as isize, dst.size as isize);
    let (height, width) = if has_runs && (columns.len >= LONG_RUN || rows.len == 1) {
        (1, columns.len)
    } else {
        let room = TILE_BYTES / src.size.max(dst.size);
        let width = columns.len.min(if finest > 0 { TILE_SIDE.max(room / rows.len) } else { room });
        (room / width, width)
    };

    for_each_step(outer, Step::default(), &mut |plane| {
        for row in (0..rows.len).step_by(height) {
            for column in (0..columns.len).step_by(width) {
                let at = plane.plus(row, rows.step).plus(column, columns.step);
                let grid = |side: Operand, part: fn(Step) -> isize| Grid {
                    data: side.data.wrapping_offset(part(at)),
                    size: side.size,
                    rows: height.min(rows.len - row),
                    columns: width.min(columns.len - column),
                    row_step: part(rows.step),
                    column_step: part(columns.step),
                };
                let (src, dst) = (grid(src, |step| step.src), grid(dst, |step| step.dst));
                visit(Tile { src, dst, position: at.position as usize, row_distance: rows.step.position as usize });
            }
        }
    });
}

/// Lists the axes from the innermost out, and counts them. It drops those of length 1, and joins each to the one
/// before it where it continues that one on both sides.
fn merged_axes(shape: &[usize], src: Operand, dst: Operand, order: Order, merged: &mut [Axis; MAX_RANK]) -> usize {
    let mut axes = [Axis::SINGLE; MAX_RANK];
    let (mut rank, mut row_major) = (0, 1);
    for (axis, &len) in shape.iter().enumerate().rev().filter(|&(_, &len)| len > 1) {
        let bytes = |side: Operand| side.strides.map_or(row_major, |strides| strides[axis]) * side.size as isize;
        let position = if order == Order::RowMajor { row_major } else { 0 };
        axes[rank] = Axis { len, step: Step { src: bytes(src), dst: bytes(dst), position } };
        rank += 1;
        row_major *= len as isize;
    }
    if order == Order::Any {
        // Axes that repeat one element go outermost.
        axes[..rank].sort_unstable_by_key(|axis| (Reverse(axis.step.dst != 0), axis.step.dst.unsigned_abs()));
    }
    let mut count = 0;
    for &axis in &axes[..rank] {
        match merged[..count].last_mut() {
            Some(inner) if Step::default().plus(inner.len, inner.step) == axis.step => inner.len *= axis.len,
            _ => (merged[count], count) = (axis, count + 1),
        }
    }
    count
}

fn for_each_step(axes: &[Axis], from: Step, visit: &mut dyn FnMut(Step)) {
    match axes.split_last() {
        None => visit(from),
        Some((outer, inner)) => (0..outer.len).for_each(|at| for_each_step(inner, from.plus(at, outer.step), visit)),
    }
}
