//! Converting runs of elements from one dtype to another.

mod options;

pub use options::{ByteOrder, ConvertOptions, Nan, Overflow, Rounding};
