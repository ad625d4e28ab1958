//! Buffers.

// The header declares things in this order.
mod handle;

mod create;

mod view;

mod copy;

mod element;

mod strings;

pub(super) use handle::{dtb_buffer, emit_buffer, read_buffer};
