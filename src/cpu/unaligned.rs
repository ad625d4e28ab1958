//! Seeing bytes at any address as elements.

use bytemuck::Pod;
use std::mem::MaybeUninit;
use std::slice;

#[derive(Clone, Copy)]
#[repr(C, packed)]
pub(crate) struct Unaligned<T>(pub T);

/// The whole elements in `bytes`.
#[inline(always)]
pub(crate) fn elements<T: Pod>(bytes: &[u8]) -> &[Unaligned<T>] {
    // SAFETY: the elements lie within `bytes`, need no alignment, and are valid with any bits.
    unsafe { slice::from_raw_parts(bytes.as_ptr().cast(), bytes.len() / size_of::<T>()) }
}

/// The room for whole elements in `room`.
#[inline(always)]
pub(crate) fn slots<T: Pod>(room: &mut [MaybeUninit<u8>]) -> &mut [MaybeUninit<Unaligned<T>>] {
    // SAFETY: as above.
    unsafe { slice::from_raw_parts_mut(room.as_mut_ptr().cast(), room.len() / size_of::<T>()) }
}
