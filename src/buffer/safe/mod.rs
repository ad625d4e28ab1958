//! The Rust API over the pointers that serve C.
//!
//! A [`Buffer`](super::Buffer) owns or shares its elements, and writes them only while nothing shares them. A [`View`]
//! and a [`ViewMut`] borrow theirs, as `&` and `&mut` do. Each wraps a buffer that owns nothing, and must never hand
//! that out.

mod create;
mod read;
mod view;
mod view_mut;

pub use view::View;
pub use view_mut::ViewMut;

use super::handle::Buffer;
use crate::dtype::{DType, Element};
use crate::error::{Result, ensure, error};
use crate::storage::Storage;
use std::ptr::NonNull;

impl Buffer {
    /// The same elements, with no claim on their storage.
    ///
    /// # Safety
    /// The result, and the views of it, are used only while the elements live.
    unsafe fn unowned(&self) -> Self {
        Self { storage: Storage::NONE, layout: self.layout.clone(), ..*self }
    }

    /// # Safety
    /// The result, and the views of it, are used only while `bytes` are valid, for writing too unless `read_only`.
    unsafe fn unowned_over(bytes: NonNull<[u8]>, dtype: DType, shape: &[usize], read_only: bool) -> Result<Self> {
        check_len(bytes.len(), dtype, Self::count_of(dtype, shape)?)?;
        // SAFETY: the caller's promise, and the bytes hold the shape.
        unsafe { Ok(Self::from_foreign(bytes.as_ptr().cast(), dtype, shape, None, read_only, None)?.unowned()) }
    }
}

/// Checks that a slice of `given` bytes is an array of `count` elements.
fn check_len(given: usize, dtype: DType, count: usize) -> Result<()> {
    let needed = dtype.byte_count(count)?;
    ensure!(given == needed, InvalidArgument, "the slice has {given} bytes, but {count} {dtype} take {needed}");
    Ok(())
}

fn try_zeros<T: Element>(count: usize) -> Result<Vec<T>> {
    let mut zeros = Vec::new();
    zeros.try_reserve_exact(count).map_err(|_| error!(OutOfMemory, "cannot allocate {count} {}", T::DTYPE))?;
    zeros.resize(count, T::zeroed());
    Ok(zeros)
}

/// Gives a view those methods of its buffer that neither return nor keep a claim on the elements.
macro_rules! forward {
    ($(fn $name:ident $(<$generic:ident: $bound:path>)? (&self $(, $argument:ident: $type:ty)*) -> $result:ty;)+) => {$(
        #[doc = concat!("As [`Buffer::", stringify!($name), "`].")]
        pub fn $name $(<$generic: $bound>)? (&self $(, $argument: $type)*) -> $result {
            self.buffer.$name($($argument),*)
        }
    )+};
}

/// Gives a view those methods of its buffer that pick from the elements or rearrange them.
macro_rules! forward_views {
    ($receiver:ty) => {
        forward_views! { $receiver;
            fn slice(axis: usize, start: usize, count: usize);
            fn step(axis: usize, step: isize);
            fn flat_view(offset: usize, count: usize);
            fn permute(axes: &[usize]);
            fn reshape(shape: &[usize]);
            fn bitcast(dtype: DType);
        }
    };
    ($receiver:ty; $(fn $name:ident($($argument:ident: $type:ty),+);)+) => {$(
        #[doc = concat!("As [`Buffer::", stringify!($name), "`].")]
        pub fn $name(self: $receiver, $($argument: $type),+) -> Result<Self> {
            Ok(Self { buffer: self.buffer.$name($($argument),+)?, borrow: PhantomData })
        }
    )+};
}

use {forward, forward_views};
