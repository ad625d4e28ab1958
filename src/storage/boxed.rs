//! A box whose allocation can fail without aborting.

use crate::error::{Result, error};
use std::alloc::{Layout, alloc};
use std::mem::MaybeUninit;
use std::ptr::NonNull;

/// `Box::new_uninit`, but exhausted memory is an error. Fill it with [`Box::write`].
#[inline]
pub(crate) fn try_box_uninit<T>() -> Result<Box<MaybeUninit<T>>> {
    const { assert!(size_of::<T>() > 0) };
    // SAFETY: the size is not zero.
    let memory = NonNull::new(unsafe { alloc(Layout::new::<T>()) });
    let memory = memory.ok_or_else(|| error!(OutOfMemory, "cannot allocate {} bytes", size_of::<T>()))?;
    // SAFETY: a box may own memory that the global allocator gave for its type's layout.
    Ok(unsafe { Box::from_raw(memory.as_ptr().cast()) })
}

/// `Box::new`, but exhausted memory is an error, which drops `value`.
#[inline]
pub(crate) fn try_box<T>(value: T) -> Result<Box<T>> {
    Ok(Box::write(try_box_uninit()?, value))
}
