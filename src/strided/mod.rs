//! Elements that lie at strides: their layouts, and converting, filling and counting them.
//!
//! A [`walk`] sorts and merges the axes of two layouts, and cuts them into *patches*: boxes that fit the cache. A patch
//! is made of *runs* of contiguous elements. The innermost loops take two axes of runs at a time, which is a [`grid`].
//! Conversion kernels take only runs, so short runs are first gathered on the stack.

// A module imports only from those above it.
mod layout;
mod bit_pointer;
mod elements;
mod walk;
mod parts;
mod grid;
mod move_runs;
mod rearrange;
mod find_brick;
mod move_patch;
mod convert_runs;
mod convert_patches;
mod transfer;
mod take;
mod fill;
mod count;

pub(crate) use bit_pointer::BitPointer;
pub(crate) use count::count_nonzero;
pub(crate) use elements::{Elements, overlap};
pub(crate) use fill::fill;
pub(crate) use layout::{Layout, MAX_RANK, check_rank};
pub(crate) use take::{Indices, take_rows};
pub(crate) use transfer::transfer;
