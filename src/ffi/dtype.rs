//! Data types.

use super::boundary::{c_string, choose, elements, guard, output};
use super::status::dtb_status;
use crate::dtype::{CodeSystem, DType, Kind, Limit};
use crate::error::{Result, error};
use std::ffi::{c_char, c_void};

/// The type of an element: one of the constants that follow. Zero is invalid.
/// An array of a packed type is one stream of bits from the start of a byte, lowest bits first.
pub type dtb_dtype = u32;

/// The family of a dtype: a DTB_KIND_* constant.
pub type dtb_kind = u32;

/// Kind: not a dtype.
pub const DTB_KIND_INVALID: dtb_kind = 0;
/// Kind: DTB_BOOL.
pub const DTB_KIND_BOOL: dtb_kind = 1;
/// Kind: a signed integer.
pub const DTB_KIND_SIGNED: dtb_kind = 2;
/// Kind: an unsigned integer.
pub const DTB_KIND_UNSIGNED: dtb_kind = 3;
/// Kind: a floating-point number.
pub const DTB_KIND_FLOAT: dtb_kind = 4;
/// Kind: DTB_UTF8.
pub const DTB_KIND_TEXT: dtb_kind = 5;

/// An extreme value of a dtype: a DTB_LIMIT_* constant.
pub type dtb_limit = u32;

/// Limit: the lowest finite value.
pub const DTB_LIMIT_LOWEST: dtb_limit = 0;
/// Limit: the largest finite value.
pub const DTB_LIMIT_MAX: dtb_limit = 1;
/// Limit: the smallest positive normal value; 1 for integers and bool.
pub const DTB_LIMIT_MIN_NORMAL: dtb_limit = 2;
/// Limit: the smallest positive value.
pub const DTB_LIMIT_MIN_POSITIVE: dtb_limit = 3;
/// Limit: the gap between 1 and the next value; 1 for integers and bool.
pub const DTB_LIMIT_EPSILON: dtb_limit = 4;

/// Another library's numbering of dtypes: a DTB_CODES_* constant.
pub type dtb_code_system = u32;

/// Code system: libnd4j's sd::DataType.
pub const DTB_CODES_LIBND4J: dtb_code_system = 0;
/// Code system: paddle::DataType of 2021, from bool (0) to float64 (7); later releases renumbered it.
pub const DTB_CODES_PADDLE: dtb_code_system = 1;
/// Code system: ONNX's TensorProto.DataType.
pub const DTB_CODES_ONNX: dtb_code_system = 2;

#[inline]
pub(super) fn read_dtype(name: &str, value: dtb_dtype) -> Result<DType> {
    DType::from_discriminant(value)
        .ok_or_else(move || error!(InvalidArgument, "{name} is {value}, which is not a dtype"))
}

/// Reads the type of a caller's array, which strings cannot be.
#[inline]
pub(super) fn read_numeric_dtype(name: &str, value: dtb_dtype) -> Result<DType> {
    read_dtype(name, value)?.numeric(name)
}

fn read_code_system(value: dtb_code_system) -> Result<CodeSystem> {
    use CodeSystem::*;
    choose("system", value, &[(DTB_CODES_LIBND4J, Libnd4j), (DTB_CODES_PADDLE, Paddle), (DTB_CODES_ONNX, Onnx)])
}

/// The name that numpy and ml_dtypes use, such as "int8" or "bfloat16", or "unknown". The string is static.
#[unsafe(no_mangle)]
pub extern "C" fn dtb_dtype_name(r#type: dtb_dtype) -> *const c_char {
    DType::from_discriminant(r#type).map_or(c"unknown", DType::name_for_c).as_ptr()
}

/// The name of the C type, such as "int8_t" or "float", as Paddle's ToString gives it.
/// Where C has no such type, it is dtb_dtype_name(). The string is static.
#[unsafe(no_mangle)]
pub extern "C" fn dtb_dtype_c_name(r#type: dtb_dtype) -> *const c_char {
    DType::from_discriminant(r#type).map_or(c"unknown", DType::c_type_name).as_ptr()
}

/// The width of one element in bits; 0 for DTB_UTF8 and for an invalid dtype.
#[unsafe(no_mangle)]
pub extern "C" fn dtb_dtype_bits(r#type: dtb_dtype) -> usize {
    DType::from_discriminant(r#type).map_or(0, DType::bits)
}

/// The family of a dtype.
#[unsafe(no_mangle)]
pub extern "C" fn dtb_dtype_kind(r#type: dtb_dtype) -> dtb_kind {
    match DType::from_discriminant(r#type).map(DType::kind) {
        None => DTB_KIND_INVALID,
        Some(Kind::Bool) => DTB_KIND_BOOL,
        Some(Kind::Signed) => DTB_KIND_SIGNED,
        Some(Kind::Unsigned) => DTB_KIND_UNSIGNED,
        Some(Kind::Float(_)) => DTB_KIND_FLOAT,
        Some(Kind::Text) => DTB_KIND_TEXT,
    }
}

/// Finds a dtype by its numpy, Rust, C, ND4J or safetensors name, in any letter case and with any white space around.
/// Digits count bits, so "i8" is int8. "int", "uint" and "float" have 32 bits, and "long" has 64.
///
/// # Safety
/// `name` is NUL-terminated.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_dtype_from_name(name: *const c_char, out: *mut dtb_dtype) -> dtb_status {
    // SAFETY: the caller's promise.
    guard("dtb_dtype_from_name", || unsafe {
        output(out, || Ok(DType::from_name(c_string("name", name)?.to_bytes())? as dtb_dtype))
    })
}

/// Finds the dtype that another library numbers `code`.
///
/// # Safety
/// `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_dtype_from_code(system: dtb_code_system, code: i32, out: *mut dtb_dtype) -> dtb_status {
    // SAFETY: the caller's promise.
    guard("dtb_dtype_from_code", || unsafe { output(out, || Ok(read_code_system(system)?.decode(code)? as dtb_dtype)) })
}

/// Gives another library's number for a dtype, or DTB_ERROR_UNSUPPORTED where it has none.
///
/// # Safety
/// `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_dtype_to_code(system: dtb_code_system, r#type: dtb_dtype, out: *mut i32) -> dtb_status {
    // SAFETY: the caller's promise.
    guard("dtb_dtype_to_code", || unsafe {
        output(out, || read_code_system(system)?.encode(read_dtype("type", r#type)?))
    })
}

/// Gives the bytes that `count` elements take, the last perhaps in part. More than PTRDIFF_MAX is
/// DTB_ERROR_OUT_OF_RANGE.
///
/// # Safety
/// `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_dtype_byte_count(r#type: dtb_dtype, count: usize, out: *mut usize) -> dtb_status {
    // SAFETY: the caller's promise.
    guard("dtb_dtype_byte_count", || unsafe { output(out, || read_dtype("type", r#type)?.byte_count(count)) })
}

/// Writes a limit of a numeric dtype, as one element of that dtype.
///
/// # Safety
/// `out` has room for one element.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_dtype_limit(r#type: dtb_dtype, which: dtb_limit, out: *mut c_void) -> dtb_status {
    guard("dtb_dtype_limit", || {
        let limits = [
            (DTB_LIMIT_LOWEST, Limit::Lowest),
            (DTB_LIMIT_MAX, Limit::Max),
            (DTB_LIMIT_MIN_NORMAL, Limit::MinNormal),
            (DTB_LIMIT_MIN_POSITIVE, Limit::MinPositive),
            (DTB_LIMIT_EPSILON, Limit::Epsilon),
        ];
        let dtype = read_dtype("type", r#type)?;
        let code = dtype.limit(choose("which", which, &limits)?)?;
        // SAFETY: the caller's promise.
        dtype.store_code(code, unsafe { elements("out", out, dtype, 1)?.as_mut() });
        Ok(())
    })
}
