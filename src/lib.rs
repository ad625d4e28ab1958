//! Numeric conversion, quantisation and typed buffers: rounded once, with the same bits on every CPU.
//!
//! [`convert()`] converts one slice into another. A [`Scheme`] quantises an array with a scale for each block, and a
//! [`GgmlType`] reads and writes the blocks of GGUF files. A [`Plan`] does any of these for rows and windows of a
//! matrix.
//!
//! A [`Buffer`] adds a shape, views, and a type chosen at run time. [`View`] and [`ViewMut`] give the same to a
//! borrowed slice, and a [`Workspace`] recycles the memory of buffers.
//!
//! ```
//! use dtypebuf::{Buffer, ConvertOptions, DType};
//!
//! let options = ConvertOptions::default();
//! let matrix = Buffer::from_slice(&[1.0f32, 2.0, 3.0, 4.0, 5.0, 257.0], &[2, 3])?;
//! let rounded = matrix.permute(&[1, 0])?.cast(DType::BF16, &options)?;
//! assert_eq!(rounded.shape(), [3, 2]);
//! assert_eq!(rounded.cast(DType::Utf8, &options)?.string(&[0, 1])?, "4.0");
//!
//! let mut widened = rounded.slice(0, 1, 2)?.cast(DType::F64, &options)?;
//! widened.as_mut_slice::<f64>()?[0] = -2.0;
//! assert_eq!(widened.as_slice::<f64>()?, [-2.0, 5.0, 3.0, 256.0]);
//! # Ok::<(), dtypebuf::Error>(())
//! ```

// Some private items serve only the C exports. The default build reports what nothing uses.
#![cfg_attr(any(test, not(feature = "capi")), allow(dead_code, unused_imports))]

// A module imports only from those above it.
mod error;
mod cancellation;
mod environment;
mod dtype;
mod scalar;
mod cpu;
mod search;
mod execute;
mod convert;
mod loss;
mod quantize;
mod ggml;
mod plan;
mod text;
mod float8;
mod storage;
mod strided;
mod buffer;
mod dlpack;

// The unit tests need no export, and would compile every kernel again for them.
#[cfg(all(feature = "capi", not(test)))]
mod ffi;

pub use buffer::{Buffer, View, ViewMut};
pub use convert::{ByteOrder, ConvertOptions, Nan, Overflow, Rounding, convert, convert_bytes};
pub use cpu::cpu_path;
pub use dlpack::{DLManagedTensor, DLManagedTensorVersioned};
pub use dtype::{CodeSystem, DType, Element, Limit};
pub use error::{Error, Message, Result};
pub use execute::Window;
pub use float8::{F8E4M3Fn, F8E4M3Fnuz, F8E5M2, F8E5M2Fnuz, F8E8M0};
pub use ggml::GgmlType;
pub use loss::{Loss, convert_bytes_with_loss, measure_loss};
pub use plan::{Plan, PlanOptions};
pub use quantize::{ScaleRule, Scaled, Scheme, abs_max};
pub use storage::{Allocation, MapMode, Placement, WhenFull, Workspace, WorkspaceStats};
