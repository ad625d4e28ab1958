//! The memory behind buffers.
