//! Checking the arguments that the calls of scaled conversion share.

use super::boundary::{are_apart, bytes, check_apart, read_per_axis};
use super::dtype::{dtb_dtype, read_numeric_dtype};
use super::options::{dtb_convert_options, read_convert_options};
use super::scheme::{dtb_scheme, read_scheme};
use crate::buffer::MAX_RANK;
use crate::convert::ConvertOptions;
use crate::dtype::DType;
use crate::error::Result;
use crate::quantize::{Scaled, ShortTensor, Tensor};
use std::ffi::c_void;
use std::ptr::NonNull;
use std::slice;

pub(super) type Bytes = NonNull<[u8]>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Work {
    FindScales,
    TakeScales,
    Dequantize,
}

#[derive(Clone, Copy)]
pub(super) struct ScaledCall {
    /// The unquantised array, and its type.
    pub values: (*const c_void, dtb_dtype),
    /// The codes, the scales and the zero points.
    pub stored: [*const c_void; 3],
    pub shape: (*const usize, usize),
    pub scheme: *const dtb_scheme,
    pub options: *const dtb_convert_options,
}

impl ScaledCall {
    /// Runs `body` on the type, the unquantised array, the codes and the scales, if the call is valid and suits a
    /// [`ShortTensor`].
    ///
    /// # Safety
    /// The shape, the scheme and the options are NULL or readable.
    #[inline(always)]
    pub unsafe fn try_short(self, body: impl FnOnce(&ShortTensor, DType, [Bytes; 3]) -> Option<()>) -> Option<()> {
        let Self { values: (values, dtype), stored: [codes, scales, zero_points], shape: (shape, rank), .. } = self;
        if !zero_points.is_null() || shape.is_null() || rank > MAX_RANK {
            return None;
        }
        // SAFETY: the caller's promise.
        let (scheme, shape) = unsafe {
            read_convert_options("options", self.options).ok().filter(ConvertOptions::give_default_results)?;
            (read_scheme(self.scheme).ok()?, slice::from_raw_parts(shape, rank))
        };
        let (tensor, dtype) = (ShortTensor::new(&scheme, shape)?, DType::from_discriminant(dtype)?);
        let values = bytes("values", values, dtype.bytes_of(tensor.count)).ok()?;
        let codes = bytes("codes", codes, scheme.code_type.bytes_of(tensor.count)).ok()?;
        let scales = bytes("scales", scales, scheme.scale_type.bytes_of(tensor.block_count)).ok()?;
        let are_apart = are_apart(values, codes) && are_apart(values, scales) && are_apart(codes, scales);
        if are_apart { body(&tensor, dtype, [values, codes, scales]) } else { None }
    }

    /// Checks everything, and runs `body` on the type, the unquantised array and the quantised ones.
    ///
    /// # Safety
    /// As for [`ScaledCall::try_short`].
    #[inline(always)]
    pub unsafe fn run(
        self,
        work: Work,
        body: impl FnOnce(&Tensor, DType, Bytes, Scaled<Option<Bytes>, Bytes>, &ConvertOptions) -> Result<()>,
    ) -> Result<()> {
        let Self { values: (values, dtype), stored: [codes, scales, zero_points], shape: (shape, rank), .. } = self;
        let (name, type_name) = if work == Work::Dequantize { ("dst", "dst_type") } else { ("src", "src_type") };
        // SAFETY: the caller's promise.
        let (scheme, options, shape) = unsafe {
            (
                read_scheme(self.scheme)?,
                read_convert_options("options", self.options)?,
                read_per_axis("shape", shape, rank)?,
            )
        };
        let (dtype, tensor) = (read_numeric_dtype(type_name, dtype)?, Tensor::new(&scheme, shape)?);
        let (has_codes, has_zero_points) = (work == Work::Dequantize || !codes.is_null(), !zero_points.is_null());
        tensor.check_zero_points(has_zero_points, work == Work::FindScales)?;
        let [value_bytes, code_bytes, scale_bytes, zero_point_bytes] = tensor.byte_counts(dtype)?;
        let values = bytes(name, values, value_bytes)?;
        let codes = has_codes.then(|| bytes("codes", codes, code_bytes)).transpose()?;
        let scales = bytes("scales", scales, scale_bytes)?;
        let zero_points = has_zero_points.then(|| bytes("zero_points", zero_points, zero_point_bytes)).transpose()?;
        check_apart(&[(name, Some(values)), ("codes", codes), ("scales", Some(scales)), ("zero_points", zero_points)])?;
        body(&tensor, dtype, values, Scaled { codes, scales, zero_points }, &options)
    }
}
