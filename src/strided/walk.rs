//! The one way to visit strided elements: sort the axes, merge them, and cut them into patches that fit the cache.

#![forbid(unsafe_code)]

use super::layout::MAX_RANK;
use crate::cpu::memory::LINE;
use std::array;
use std::ops::Range;

/// A number for each axis of a walk, from the innermost out.
pub(super) type PerAxis<T> = [T; MAX_RANK];

/// How a walk keeps its offsets and strides: in the source, in the destination, and among the row-major positions.
pub(super) type Offsets = [isize; 3];
pub(super) const SRC: usize = 0;
pub(super) const DST: usize = 1;
pub(super) const POSITION: usize = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum AxisOrder {
    /// Forward through the destination's memory. Positions are all 0.
    Any,
    RowMajor,
}

/// The axes of a source and a destination of one shape. Everything is counted in elements.
pub(super) struct Walk {
    /// At least 1.
    rank: usize,
    lens: PerAxis<usize>,
    strides: [PerAxis<isize>; 3],
    /// Where the walk starts, from the element at `[0, .., 0]`.
    pub start: Offsets,
    /// The lengths of a [`Patch`]. Those at the far edges may be shorter.
    patch: PerAxis<usize>,
    /// The strides of a patch that is laid out with no gaps, in the order of the walk.
    gathered: PerAxis<isize>,
}

/// The box of elements that is worked on at a time.
#[derive(Clone, Copy)]
pub(super) struct Patch<'a> {
    pub lens: &'a [usize],
    pub start: Offsets,
    /// The distance from its start to that of the next patch.
    pub to_next: Offsets,
}

impl Walk {
    /// `shape` has no empty axis. A side without strides is row-major. It has patches once it is [cut](Self::cut).
    pub fn new(shape: &[usize], sides: [Option<&[isize]>; 2], order: AxisOrder) -> Self {
        let mut axes = [(1, [0; 3]); MAX_RANK];
        let (mut rank, mut start, mut row_major) = (0, [0; 3], 1);
        for (axis, &len) in shape.iter().enumerate().rev().filter(|&(_, &len)| len > 1) {
            let [src, dst] = sides.map(|strides| strides.map_or(row_major, |strides| strides[axis]));
            axes[rank] = match order {
                AxisOrder::RowMajor => (len, [src, dst, row_major]),
                AxisOrder::Any if dst >= 0 => (len, [src, dst, 0]),
                AxisOrder::Any => {
                    start = advanced(start, len as isize - 1, [src, dst, 0]);
                    (len, [-src, -dst, 0])
                }
            };
            (rank, row_major) = (rank + 1, row_major * len as isize);
        }
        if order == AxisOrder::Any {
            axes[..rank].sort_unstable_by_key(|(_, strides)| strides[DST]);
        }
        let (lens, strides) = ([1; MAX_RANK], [[0; MAX_RANK]; 3]);
        let mut walk = Self { rank: 0, lens, strides, start, patch: lens, gathered: [1; MAX_RANK] };
        axes[..rank].iter().for_each(|&(len, strides)| walk.push(len, strides));
        if rank == 0 {
            walk.push(1, [1; 3]);
        }
        walk
    }

    /// Adds an outer axis, or lengthens the last one if this continues it on every side.
    fn push(&mut self, len: usize, strides: Offsets) {
        match self.rank.checked_sub(1) {
            Some(last) if advanced([0; 3], self.lens[last] as isize, self.strides_of(last)) == strides => {
                self.lens[last] *= len;
            }
            _ => {
                self.lens[self.rank] = len;
                self.strides.iter_mut().zip(strides).for_each(|(side, stride)| side[self.rank] = stride);
                self.rank += 1;
            }
        }
    }

    fn strides_of(&self, axis: usize) -> Offsets {
        self.strides.each_ref().map(|side| side[axis])
    }

    pub fn strides(&self, side: usize) -> &[isize] {
        &self.strides[side][..self.rank]
    }

    /// The length of the innermost axis.
    pub fn inner_len(&self) -> usize {
        self.lens[0]
    }

    pub fn count(&self) -> usize {
        self.lens[..self.rank].iter().product()
    }

    /// Where the elements start, if they are one run in the same order on both sides.
    pub fn as_run(&self) -> Option<Offsets> {
        (self.strides(SRC) == [1] && self.strides(DST) == [1]).then_some(self.start)
    }

    /// Limits a patch to `capacity` elements, given the bits of an element on each side.
    pub fn cut(&mut self, capacity: usize, bits: [usize; 3]) {
        if self.count() <= capacity {
            self.patch = self.lens;
        } else {
            self.grow_patch(capacity, bits);
        }
        self.gather(|_| true);
    }

    /// Leaves the axes on which the source repeats out of a gathered patch, and gives how many elements remain.
    pub fn gather_distinct(&mut self) -> usize {
        let strides = self.strides[SRC];
        self.gather(|axis| strides[axis] != 0)
    }

    fn gather(&mut self, keeps: impl Fn(usize) -> bool) -> usize {
        (0..self.rank).fold(1, |count, axis| {
            self.gathered[axis] = if keeps(axis) { count as isize } else { 0 };
            if keeps(axis) { count * self.patch[axis] } else { count }
        })
    }

    /// A patch starts as one element, and repeatedly doubles along the axis on which it spans the fewest bytes on
    /// either side. So it uses whole cache lines on both sides of a transposition, and is one long run where both sides
    /// are contiguous.
    fn grow_patch(&mut self, capacity: usize, bits: [usize; 3]) {
        // A source gains little from runs of more than two cache lines, and nothing if its innermost axis repeats.
        let enough = [if self.strides[SRC][0] == 0 { 0 } else { 8 * 2 * LINE }, usize::MAX, usize::MAX];
        let bits_covered = |axis: usize, len: usize| {
            let on = |side: usize| self.strides[side][axis].unsigned_abs().saturating_mul(bits[side] * len);
            (0..3).filter(|&side| (1..enough[side]).contains(&on(side))).map(on).min().unwrap_or(usize::MAX)
        };
        let (mut patch, mut count) = ([1; MAX_RANK], 1);
        let mut covered: PerAxis<usize> =
            array::from_fn(|axis| if axis < self.rank { bits_covered(axis, 1) } else { 0 });
        while let Some(axis) = (0..self.rank).filter(|&at| patch[at] < self.lens[at]).min_by_key(|&at| covered[at]) {
            let grown = self.lens[axis].min(2 * patch[axis]);
            count = (count >> patch[axis].trailing_zeros()) * grown;
            if count > capacity {
                break;
            }
            (patch[axis], covered[axis]) = (grown, bits_covered(axis, grown));
        }
        self.patch = patch;
    }

    pub fn patch_lens(&self) -> &[usize] {
        &self.patch[..self.rank]
    }

    pub fn patch_len(&self) -> usize {
        self.patch_lens().iter().product()
    }

    /// The length of the runs that a patch is made of, on one side.
    pub fn run_len(&self, side: usize) -> usize {
        inner_run(self.patch_lens(), &[self.strides(side)]).1
    }

    pub fn patch_count(&self) -> usize {
        self.lens.iter().zip(self.patch_lens()).map(|(len, &patch)| len.div_ceil(patch)).product()
    }

    pub fn gathered(&self) -> &[isize] {
        &self.gathered[..self.rank]
    }

    /// Visits the patches that have these numbers.
    #[inline(always)]
    pub fn for_each_patch(&self, numbers: Range<usize>, mut visit: impl FnMut(Patch)) {
        let (mut index, mut lens, mut start, mut rest) = ([0; MAX_RANK], [0; MAX_RANK], self.start, numbers.start);
        for (axis, at) in index[..self.rank].iter_mut().enumerate() {
            if rest > 0 {
                let patches = self.lens[axis].div_ceil(self.patch[axis]);
                (*at, rest) = (rest % patches * self.patch[axis], rest / patches);
                start = advanced(start, *at as isize, self.strides_of(axis));
            }
        }
        for _ in numbers {
            let (mut to_next, mut carries) = ([0; 3], true);
            for axis in 0..self.rank {
                lens[axis] = self.patch[axis].min(self.lens[axis] - index[axis]);
                if carries {
                    carries = index[axis] + lens[axis] == self.lens[axis];
                    let next = if carries { 0 } else { index[axis] + lens[axis] };
                    to_next = advanced(to_next, next as isize - index[axis] as isize, self.strides_of(axis));
                    index[axis] = next;
                }
            }
            visit(Patch { lens: &lens[..self.rank], start, to_next });
            start = advanced(start, 1, to_next);
        }
    }
}

/// Wraps, because an offset past the end of an axis may be too far to count; it is never used.
#[inline(always)]
fn advanced<const N: usize>(offsets: [isize; N], times: isize, strides: [isize; N]) -> [isize; N] {
    array::from_fn(|side| offsets[side].wrapping_add(strides[side].wrapping_mul(times)))
}

/// Gives the offsets of each index of a box, on `N` sides. No length is 0.
#[inline(always)]
pub(super) fn for_each_offset<const N: usize>(
    lens: &[usize],
    strides: impl Fn(usize) -> [isize; N],
    mut visit: impl FnMut([isize; N]),
) {
    let (mut index, mut offsets) = ([0; MAX_RANK], [0; N]);
    'next: loop {
        visit(offsets);
        for (axis, (at, &len)) in index.iter_mut().zip(lens).enumerate().filter(|&(_, (_, &len))| len > 1) {
            *at += 1;
            if *at < len {
                offsets = advanced(offsets, 1, strides(axis));
                continue 'next;
            }
            (*at, offsets) = (0, advanced(offsets, 1 - len as isize, strides(axis)));
        }
        return;
    }
}

/// How many inner axes of a box make one run on all of the `sides`, and how many elements that run has.
#[inline]
pub(super) fn inner_run(lens: &[usize], sides: &[&[isize]]) -> (usize, usize) {
    let mut run = 1;
    for (axis, &len) in lens.iter().enumerate() {
        if len > 1 && sides.iter().any(|strides| strides[axis] != run as isize) {
            return (axis, run);
        }
        run *= len;
    }
    (lens.len(), run)
}
