//! Where memory comes from.

use super::boundary::choose;
use crate::error::Result;
use crate::storage::Allocation;

/// Where the library gets memory: a DTB_ALLOC_* constant. On Linux, either kind asks for huge pages from 2 MiB up.
pub type dtb_allocation = u32;

/// Allocation: what DTYPEBUF_ALLOC names ("heap" or "direct"; read once), or else whichever is quicker at the size.
pub const DTB_ALLOC_DEFAULT: dtb_allocation = 0;
/// Allocation: from malloc.
pub const DTB_ALLOC_HEAP: dtb_allocation = 1;
/// Allocation: pages of its own, which go back to the system when it is freed.
pub const DTB_ALLOC_DIRECT: dtb_allocation = 2;

#[inline]
pub(super) fn read_allocation(value: dtb_allocation) -> Result<Allocation> {
    use Allocation::*;
    choose("allocation", value, &[(DTB_ALLOC_DEFAULT, Default), (DTB_ALLOC_HEAP, Heap), (DTB_ALLOC_DIRECT, Direct)])
}
