//! The structs and codes of `dlpack.h`. `c_tests/dlpack.c` holds them to the official header.

use crate::dtype::DType;
use std::ffi::c_void;

/// The first version that has the 8-bit floats.
pub(super) const VERSION: DLPackVersion = DLPackVersion { major: 1, minor: 1 };
pub(super) const DEVICE_CPU: i32 = 1;
pub(super) const FLAG_READ_ONLY: u64 = 1;

#[repr(C)]
pub(crate) struct DLManagedTensorVersioned {
    pub(super) version: DLPackVersion,
    pub(super) manager_ctx: *mut c_void,
    pub(super) deleter: Option<unsafe extern "C" fn(*mut Self)>,
    pub(super) flags: u64,
    pub(super) dl_tensor: DLTensor,
}

#[repr(C)]
pub(super) struct DLPackVersion {
    pub major: u32,
    pub minor: u32,
}

#[repr(C)]
pub(super) struct DLTensor {
    pub data: *mut c_void,
    pub device: DLDevice,
    pub ndim: i32,
    pub dtype: DLDataType,
    pub shape: *mut i64,
    pub strides: *mut i64,
    pub byte_offset: u64,
}

#[repr(C)]
pub(super) struct DLDevice {
    pub device_type: i32,
    pub device_id: i32,
}

#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct DLDataType {
    pub code: u8,
    pub bits: u8,
    pub lanes: u16,
}

impl DLDataType {
    pub fn of(dtype: DType) -> Option<Self> {
        use DType::*;
        let code = match dtype {
            I8 | I16 | I32 | I64 => 0,
            U8 | U16 | U32 | U64 => 1,
            F16 | F32 | F64 => 2,
            BF16 => 4,
            Bool => 6,
            F8E4M3Fn => 10,
            F8E4M3Fnuz => 11,
            F8E5M2 => 12,
            F8E5M2Fnuz => 13,
            _ => return None,
        };
        Some(Self { code, bits: dtype.bits() as u8, lanes: 1 })
    }
}
