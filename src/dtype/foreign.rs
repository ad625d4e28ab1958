//! The numbers that other libraries give to each dtype.

use super::{DType, NO_CODE};
use crate::error::{Result, error};

#[derive(Clone, Copy, Debug)]
pub(crate) enum CodeSystem {
    Libnd4j,
    Paddle,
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

    pub fn encode(self, dtype: DType) -> Result<i32> {
        self.code(dtype).ok_or_else(|| error!(Unsupported, "type is {dtype}, which has no {} code", self.name()))
    }

    pub fn decode(self, code: i32) -> Result<DType> {
        let dtype = DType::all().find(|&dtype| self.code(dtype) == Some(code));
        dtype.ok_or_else(|| error!(InvalidArgument, "code is {code}, which is no dtype's {} code", self.name()))
    }
}
