//! ggml blocks.

use super::boundary::{bytes, check_apart, elements, guard, out_of_line, output};
use super::dtype::{dtb_dtype, read_numeric_dtype};
use super::loss::{dtb_loss, with_optional_loss};
use super::options::{dtb_convert_options, read_convert_options, threads_if_default};
use super::status::dtb_status;
use crate::convert::ConvertOptions;
use crate::dtype::DType;
use crate::error::Result;
use crate::ggml::{GgmlCodec, GgmlType};
use crate::loss::Loss;
use std::ffi::c_void;

/// A type of block in GGUF files, by GGUF's own number: a DTB_GGML_* constant.
/// Blocks are little-endian and need no alignment. A count is in elements, and must be a whole number of blocks.
pub type dtb_ggml_type = u32;

/// ggml type: 32 elements in 18 bytes.
pub const DTB_GGML_Q4_0: dtb_ggml_type = 2;
/// ggml type: 32 elements in 20 bytes.
pub const DTB_GGML_Q4_1: dtb_ggml_type = 3;
/// ggml type: 32 elements in 22 bytes.
pub const DTB_GGML_Q5_0: dtb_ggml_type = 6;
/// ggml type: 32 elements in 24 bytes.
pub const DTB_GGML_Q5_1: dtb_ggml_type = 7;
/// ggml type: 32 elements in 34 bytes.
pub const DTB_GGML_Q8_0: dtb_ggml_type = 8;
/// ggml type: 32 elements in 36 bytes.
pub const DTB_GGML_Q8_1: dtb_ggml_type = 9;
/// ggml type: 256 elements in 84 bytes.
pub const DTB_GGML_Q2_K: dtb_ggml_type = 10;
/// ggml type: 256 elements in 110 bytes.
pub const DTB_GGML_Q3_K: dtb_ggml_type = 11;
/// ggml type: 256 elements in 144 bytes.
pub const DTB_GGML_Q4_K: dtb_ggml_type = 12;
/// ggml type: 256 elements in 176 bytes.
pub const DTB_GGML_Q5_K: dtb_ggml_type = 13;
/// ggml type: 256 elements in 210 bytes.
pub const DTB_GGML_Q6_K: dtb_ggml_type = 14;
/// ggml type: 256 elements in 292 bytes.
pub const DTB_GGML_Q8_K: dtb_ggml_type = 15;
/// ggml type: 32 elements in 18 bytes.
pub const DTB_GGML_IQ4_NL: dtb_ggml_type = 20;
/// ggml type: 256 elements in 136 bytes.
pub const DTB_GGML_IQ4_XS: dtb_ggml_type = 23;
/// ggml type: 256 elements in 54 bytes. Dequantised only.
pub const DTB_GGML_TQ1_0: dtb_ggml_type = 34;
/// ggml type: 256 elements in 66 bytes. Dequantised only.
pub const DTB_GGML_TQ2_0: dtb_ggml_type = 35;
/// ggml type: 32 elements in 17 bytes.
pub const DTB_GGML_MXFP4: dtb_ggml_type = 39;
/// ggml type: 64 elements in 36 bytes.
pub const DTB_GGML_NVFP4: dtb_ggml_type = 40;
/// ggml type: 128 elements in 18 bytes. Dequantised only.
pub const DTB_GGML_Q1_0: dtb_ggml_type = 41;
/// ggml type: 64 elements in 18 bytes. Dequantised only.
pub const DTB_GGML_Q2_0: dtb_ggml_type = 42;

// The header needs each number spelled out, so these check them against the table.
const _: () = {
    assert!(DTB_GGML_Q4_0 == GgmlType::Q4_0 as u32);
    assert!(DTB_GGML_Q4_1 == GgmlType::Q4_1 as u32);
    assert!(DTB_GGML_Q5_0 == GgmlType::Q5_0 as u32);
    assert!(DTB_GGML_Q5_1 == GgmlType::Q5_1 as u32);
    assert!(DTB_GGML_Q8_0 == GgmlType::Q8_0 as u32);
    assert!(DTB_GGML_Q8_1 == GgmlType::Q8_1 as u32);
    assert!(DTB_GGML_Q2_K == GgmlType::Q2_K as u32);
    assert!(DTB_GGML_Q3_K == GgmlType::Q3_K as u32);
    assert!(DTB_GGML_Q4_K == GgmlType::Q4_K as u32);
    assert!(DTB_GGML_Q5_K == GgmlType::Q5_K as u32);
    assert!(DTB_GGML_Q6_K == GgmlType::Q6_K as u32);
    assert!(DTB_GGML_Q8_K == GgmlType::Q8_K as u32);
    assert!(DTB_GGML_IQ4_NL == GgmlType::IQ4_NL as u32);
    assert!(DTB_GGML_IQ4_XS == GgmlType::IQ4_XS as u32);
    assert!(DTB_GGML_TQ1_0 == GgmlType::TQ1_0 as u32);
    assert!(DTB_GGML_TQ2_0 == GgmlType::TQ2_0 as u32);
    assert!(DTB_GGML_MXFP4 == GgmlType::MXFP4 as u32);
    assert!(DTB_GGML_NVFP4 == GgmlType::NVFP4 as u32);
    assert!(DTB_GGML_Q1_0 == GgmlType::Q1_0 as u32);
    assert!(DTB_GGML_Q2_0 == GgmlType::Q2_0 as u32);
};

/// The bytes that the blocks of `count` elements take.
///
/// # Safety
/// `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_ggml_byte_count(r#type: dtb_ggml_type, count: usize, out: *mut usize) -> dtb_status {
    // SAFETY: the caller's promise.
    guard("dtb_ggml_byte_count", || unsafe { output(out, || GgmlType::try_from(r#type)?.byte_count(count)) })
}

/// Writes `src`, taken as f32, as blocks, and adds to `*loss` what they lose. Q4_0 to Q8_1 and Q8_K get the bytes of
/// ggml's reference. The other types' scales are searched for, and a later release may find better ones.
/// `blocks` and `loss` may be NULL. The format fixes the rounding, so any but the default is refused.
/// A block that holds a NaN or an infinity comes back as NaNs, if its type has any. The arrays may not overlap.
///
/// # Safety
/// `src` holds `count` elements of `src_type`, and `blocks` has room for dtb_ggml_byte_count() bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_ggml_quantize(
    src: *const c_void,
    src_type: dtb_dtype,
    count: usize,
    blocks: *mut c_void,
    r#type: dtb_ggml_type,
    options: *const dtb_convert_options,
    loss: *mut dtb_loss,
) -> dtb_status {
    // SAFETY: the caller's promise, and the checks.
    guard("dtb_ggml_quantize", || unsafe {
        // The call is compiled twice, and the copy for an engine's usual arguments has them as constants.
        if src_type == DType::F32 as dtb_dtype
            && loss.is_null()
            && let Some(threads) = threads_if_default(options)
        {
            return quantize(
                (src, DType::F32),
                count,
                (blocks, r#type),
                ConvertOptions::default().with_threads(threads),
                None,
            );
        }
        out_of_line(move || {
            let (dtype, options) =
                (read_numeric_dtype("src_type", src_type)?, read_convert_options("options", options)?);
            with_optional_loss(loss, |loss| quantize((src, dtype), count, (blocks, r#type), options, loss))
        })
    })
}

/// # Safety
/// As for [`dtb_ggml_quantize`].
#[inline(always)]
unsafe fn quantize(
    (src, value_type): (*const c_void, DType),
    count: usize,
    (blocks, ggml_type): (*mut c_void, dtb_ggml_type),
    options: ConvertOptions,
    loss: Option<&mut Loss>,
) -> Result<()> {
    let ggml_type = GgmlType::try_from(ggml_type)?;
    let (byte_count, src) = (ggml_type.byte_count(count)?, elements("src", src, value_type, count)?);
    if !blocks.is_null() {
        check_apart(("src", src), ("blocks", bytes("blocks", blocks, byte_count)?))?;
    }
    // SAFETY: the caller's promise, and the checks.
    unsafe {
        GgmlCodec { ggml_type, value_type, columns: count, options }.encode_whole(
            src.cast().as_ptr(),
            blocks.cast(),
            loss,
        )
    }
}

/// Converts the f32 that `blocks` stand for into `dst`, by the options. Any bytes are valid blocks.
/// The arrays may not overlap.
///
/// # Safety
/// `blocks` holds dtb_ggml_byte_count() bytes, and `dst` has room for `count` elements of `dst_type`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dtb_ggml_dequantize(
    blocks: *const c_void,
    r#type: dtb_ggml_type,
    count: usize,
    dst: *mut c_void,
    dst_type: dtb_dtype,
    options: *const dtb_convert_options,
) -> dtb_status {
    // SAFETY: the caller's promise, and the checks.
    guard("dtb_ggml_dequantize", || unsafe {
        let (ggml_type, dtype) = (GgmlType::try_from(r#type)?, read_numeric_dtype("dst_type", dst_type)?);
        let (options, byte_count) = (read_convert_options("options", options)?, ggml_type.byte_count(count)?);
        let (blocks, dst) = (bytes("blocks", blocks, byte_count)?, elements("dst", dst, dtype, count)?);
        check_apart(("blocks", blocks), ("dst", dst))?;
        let codec = GgmlCodec { ggml_type, value_type: dtype, columns: count, options };
        codec.decode_whole(blocks.cast().as_ptr(), dst.cast().as_ptr());
        Ok(())
    })
}
