//! The structs and codes of `dlpack.h`. `c_tests/dlpack.c` checks them against the official header.

use crate::dtype::DType;
use std::ffi::c_void;

/// The first version that has the floats of 8 bits and fewer.
pub(super) const VERSION: DLPackVersion = DLPackVersion { major: 1, minor: 1 };
pub(super) const DEVICE_CPU: i32 = 1;
/// The devices whose memory the CPU can read: itself, pinned CUDA and ROCm host memory, and CUDA managed memory.
pub(super) const HOST_DEVICES: [i32; 4] = [DEVICE_CPU, 3, 11, 13];
pub(super) const FLAG_READ_ONLY: u64 = 1;
/// Each element of a sub-byte type has a byte to itself.
pub(super) const FLAG_PADDED: u64 = 4;

/// A tensor of DLPack 1.x, laid out as in `dlpack.h`. Cast a pointer to it to or from another crate's type.
#[repr(C)]
#[derive(Debug)]
pub struct DLManagedTensorVersioned {
    pub(super) version: DLPackVersion,
    pub(super) manager_ctx: *mut c_void,
    pub(super) deleter: Option<unsafe extern "C" fn(*mut Self)>,
    pub(super) flags: u64,
    pub(super) dl_tensor: DLTensor,
}

/// A tensor of DLPack before 1.0, laid out as in `dlpack.h`.
#[repr(C)]
#[derive(Debug)]
pub struct DLManagedTensor {
    pub(super) dl_tensor: DLTensor,
    pub(super) manager_ctx: *mut c_void,
    pub(super) deleter: Option<unsafe extern "C" fn(*mut Self)>,
}

#[repr(C)]
#[derive(Debug)]
pub(super) struct DLPackVersion {
    pub major: u32,
    pub minor: u32,
}

#[repr(C)]
#[derive(Debug)]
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
#[derive(Debug)]
pub(super) struct DLDevice {
    pub device_type: i32,
    pub device_id: i32,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct DLDataType {
    pub code: u8,
    pub bits: u8,
    pub lanes: u16,
}

impl DLDataType {
    pub fn of(dtype: DType) -> Option<Self> {
        use DType::*;
        let code = match dtype {
            I4 | I8 | I16 | I32 | I64 => 0,
            U4 | U8 | U16 | U32 | U64 => 1,
            F16 | F32 | F64 => 2,
            BF16 => 4,
            Bool => 6,
            F8E4M3Fn => 10,
            F8E4M3Fnuz => 11,
            F8E5M2 => 12,
            F8E5M2Fnuz => 13,
            F8E8M0 => 14,
            F6E2M3 => 15,
            F6E3M2 => 16,
            F4E2M1 => 17,
            Utf8 => return None,
        };
        Some(Self { code, bits: dtype.bits() as u8, lanes: 1 })
    }
}
