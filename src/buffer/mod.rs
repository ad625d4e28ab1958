//! Buffers: a dtype, a shape and strides over shared storage.
//!
//! Views share their elements, so whatever writes through `&Buffer` is `unsafe` and serves the C API, whose callers
//! order their own writes. Safe code writes only through the sole handle to a storage.

// A module imports only from those above it.
mod layout;

mod place;

mod operand;

mod walk;

mod cell;

mod mover;

mod runs;

mod strided;

mod transfer;

mod handle;

mod view;

mod strings;

mod text_cast;

mod copy;

mod take;

mod value;

mod element;

mod scan;

mod summary;

mod safe;

pub use handle::Buffer;
pub(crate) use layout::{MAX_RANK, check_rank};
pub use safe::{View, ViewMut};
pub(crate) use take::Indices;
