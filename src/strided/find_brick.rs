//! Finding a *brick*: a small box of elements that is made of whole vectors on both sides of a copy.
//!
//! Sixteen RGB pixels are three vectors both as pixels and as planes; 4 x 4 floats are four both as rows and as
//! columns. Every brick of a layout is rearranged alike, so where its bytes go is worked out once.

#![forbid(unsafe_code)]

use super::layout::MAX_RANK;
use super::rearrange::{Lane, Rearrangement, VECTOR};
use super::walk::{PerAxis, for_each_offset};
use std::iter;

pub(super) struct Brick {
    pub lens: PerAxis<usize>,
    pub rearrangement: Rearrangement,
}

impl Brick {
    /// For patches of `patch` elements of `size` bytes, with the strides of the source and of the destination.
    pub fn find(patch: &[usize], sides: [&[isize]; 2], size: usize) -> Option<Self> {
        let mut lens = [1; MAX_RANK];
        for strides in sides {
            let (mut axes, mut bytes) = (adjoining_axes(patch, strides), size);
            while !bytes.is_multiple_of(VECTOR) {
                let axis = axes.next()?;
                let len = patch[axis].min(VECTOR >> bytes.trailing_zeros());
                (lens[axis], bytes) = (lens[axis].max(len), bytes * len);
            }
        }
        let brick = &lens[..patch.len()];
        let byte_count = brick.iter().product::<usize>() * size;
        if byte_count > Rearrangement::MOST_BYTES {
            return None;
        }
        let [src, dst] = [BrickRuns::of(brick, sides[0], size)?, BrickRuns::of(brick, sides[1], size)?];
        let rearrangement = Rearrangement::new(byte_count, size, &|note| {
            let strides = |axis| [sides[0][axis], src.strides[axis], sides[1][axis], dst.strides[axis]];
            for_each_offset(brick, strides, |[from, in_src_run, to, in_dst_run]| {
                note(src.lane(from, in_src_run), dst.lane(to, in_dst_run));
            });
        })?;
        Some(Self { lens, rearrangement })
    }
}

/// The axes of a box that leave no gap in memory, forward or backward, from the finest out.
fn adjoining_axes(lens: &[usize], strides: &[isize]) -> impl Iterator<Item = usize> {
    let mut covered = 1;
    iter::from_fn(move || {
        let axis = (0..lens.len()).find(|&axis| lens[axis] > 1 && strides[axis].unsigned_abs() == covered)?;
        covered *= lens[axis];
        Some(axis)
    })
}

/// One side of a brick, as runs of whole vectors.
struct BrickRuns {
    /// The side's strides on the axes that lie within a run, and 0 on the others.
    strides: PerAxis<isize>,
    /// How far into its run the brick's first element is.
    first: isize,
    size: isize,
}

impl BrickRuns {
    fn of(brick: &[usize], strides: &[isize], size: usize) -> Option<Self> {
        let (mut runs, mut bytes) = (Self { strides: [0; MAX_RANK], first: 0, size: size as isize }, size);
        for axis in adjoining_axes(brick, strides) {
            runs.strides[axis] = strides[axis];
            runs.first -= strides[axis].min(0) * (brick[axis] - 1) as isize;
            bytes *= brick[axis];
        }
        bytes.is_multiple_of(VECTOR).then_some(runs)
    }

    /// Where an element lies. `offset` is its distance from the brick's first element, and `in_run` the part of that
    /// distance which is along the axes of a run.
    fn lane(&self, offset: isize, in_run: isize) -> Lane {
        let byte = ((self.first + in_run) * self.size) as usize % VECTOR;
        Lane { vector: offset * self.size - byte as isize, byte }
    }
}
