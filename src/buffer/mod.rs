//! Buffers: a dtype, a shape and strides over shared storage.
//!
//! Views share their elements, so whatever writes through `&Buffer` is `unsafe` and serves the C API, whose callers
//! order their own writes. Safe code writes only through the sole handle to a storage.

// A module imports only from those above it.
mod handle;
mod view;
mod strings;
mod text_cast;
mod copy;
mod element;
mod summary;
mod safe;

pub(crate) use crate::strided::{MAX_RANK, check_rank};
pub use handle::Buffer;
pub use safe::{View, ViewMut};
