//! The numbers that other libraries give to each dtype.

use super::{DType, NO_CODE};
use crate::error::{Result, error};

/// A library that numbers the dtypes in its own way.
///
/// ```
/// use dtypebuf::{CodeSystem, DType};
///
/// assert_eq!(CodeSystem::Onnx.encode(DType::BF16)?, 16);
/// assert_eq!(CodeSystem::Onnx.decode(22)?, DType::I4);
/// # Ok::<(), dtypebuf::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CodeSystem {
    /// libnd4j's `DataType`.
    Libnd4j,
    /// Paddle's first `DataType`, from 0 to 7.
    Paddle,
    /// ONNX's `TensorProto.DataType`.
    Onnx,
}

impl CodeSystem {
    fn name(self) -> &'static str {
        ["libnd4j", "Paddle", "ONNX"][self as usize]
    }

    fn code(self, dtype: DType) -> Option<i32> {
        let code = dtype.row().codes[self as usize];
        (code != NO_CODE).then_some(code.into())
    }

    /// The system's code for `dtype`, or [`Unsupported`](crate::Error::Unsupported) if it has none.
    pub fn encode(self, dtype: DType) -> Result<i32> {
        self.code(dtype).ok_or_else(|| error!(Unsupported, "type is {dtype}, which has no {} code", self.name()))
    }

    /// The type that has `code`, or [`InvalidArgument`](crate::Error::InvalidArgument) if none has.
    pub fn decode(self, code: i32) -> Result<DType> {
        let dtype = DType::all().find(|&dtype| self.code(dtype) == Some(code));
        dtype.ok_or_else(|| error!(InvalidArgument, "code is {code}, which is no dtype's {} code", self.name()))
    }
}
