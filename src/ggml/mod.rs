//! Quantising to ggml's blocks and dequantising from them.

mod codec;
mod decode;
mod encode;
mod extremes;
mod layouts;
mod others;
mod reference;
mod searched;
mod table;

pub(crate) use codec::{DIRECT_STRIP, GgmlCodec};
pub(crate) use decode::Decoding;
pub(crate) use encode::{EncodeParams, Encoding};
pub use table::GgmlType;

use crate::convert::ConvertOptions;
use crate::dtype::DType;
use crate::error::{Error, Result, ensure, error};
use crate::loss::Loss;
use std::ptr;

impl TryFrom<u32> for GgmlType {
    type Error = Error;

    /// Takes GGUF's number for a type. The error names any other type that GGUF has.
    #[inline]
    fn try_from(number: u32) -> Result<Self> {
        Self::from_number(number).ok_or_else(|| others::refusal(number))
    }
}

impl GgmlType {
    /// The bytes that `count` elements take, which must be a whole number of blocks.
    #[inline(always)]
    pub fn byte_count(self, count: usize) -> Result<usize> {
        let len = self.block_len();
        ensure!(
            count & (len - 1) == 0,
            InvalidArgument,
            "count is {count}, but a block of {self} holds {len} elements"
        );
        let bytes =
            (count >> len.ilog2()).checked_mul(self.block_bytes()).filter(|&bytes| bytes <= isize::MAX as usize);
        bytes.ok_or_else(|| error!(OutOfRange, "count is {count}, and the byte size of that many {self} overflows"))
    }

    /// Writes `src`, taken as f32, as blocks, and adds to `loss` what they lose. Without `blocks` it only measures.
    /// Q4_0 to Q8_1 and Q8_K get the bytes of ggml's reference, and the other types' scales are searched for. The
    /// format fixes the rounding, so `options` must have the default.
    ///
    /// ```
    /// use dtypebuf::{ConvertOptions, DType, GgmlType, Loss};
    ///
    /// let mut weights = [0.0f32; 32];
    /// weights[..3].copy_from_slice(&[127.0, 2.5, -2.5]);
    /// let (src, mut block, mut loss) = (weights.map(f32::to_ne_bytes), [0; 34], Loss::default());
    /// let options = ConvertOptions::default();
    /// GgmlType::Q8_0.quantize(src.as_flattened(), DType::F32, Some(&mut block), &options, Some(&mut loss))?;
    /// // The step is 1 as an f16, and ties go away from zero.
    /// assert_eq!(block[..5], [0x00, 0x3c, 127, 3, -3i8 as u8]);
    /// assert_eq!((loss.inexact, loss.max_error), (2, 0.5));
    /// # Ok::<(), dtypebuf::Error>(())
    /// ```
    pub fn quantize(
        self,
        src: &[u8],
        src_type: DType,
        blocks: Option<&mut [u8]>,
        options: &ConvertOptions,
        loss: Option<&mut Loss>,
    ) -> Result<()> {
        let codec = self.codec("src", src.len(), src_type.numeric("src_type")?, blocks.as_deref(), options)?;
        // SAFETY: the slices have the lengths that the codec calls for.
        unsafe { codec.encode_whole(src.as_ptr(), blocks.map_or(ptr::null_mut(), <[u8]>::as_mut_ptr), loss) }
    }

    /// Converts the f32 that `blocks` stand for into `dst`, by the options. Any bytes are valid blocks.
    ///
    /// ```
    /// use dtypebuf::{ConvertOptions, DType, GgmlType};
    ///
    /// // A step of 2 as an f16, then codes of 8 for zero. A byte holds elements j and j + 16.
    /// let mut block = [0x88; 18];
    /// block[..3].copy_from_slice(&[0x00, 0x40, 0xa0]);
    /// let mut values = [0; 32];
    /// GgmlType::Q4_0.dequantize(&block, &mut values, DType::I8, &ConvertOptions::default())?;
    /// assert_eq!([values[0], values[1], values[16]].map(u8::cast_signed), [-16, 0, 4]);
    /// # Ok::<(), dtypebuf::Error>(())
    /// ```
    pub fn dequantize(self, blocks: &[u8], dst: &mut [u8], dst_type: DType, options: &ConvertOptions) -> Result<()> {
        let codec = self.codec("dst", dst.len(), dst_type.numeric("dst_type")?, Some(blocks), options)?;
        // SAFETY: the slices have the lengths that the codec calls for.
        unsafe { codec.decode_whole(blocks.as_ptr(), dst.as_mut_ptr()) };
        Ok(())
    }

    /// Checks that the `bytes` of the array `name` are whole blocks, and as many as `blocks` holds.
    fn codec(
        self,
        name: &str,
        bytes: usize,
        dtype: DType,
        blocks: Option<&[u8]>,
        options: &ConvertOptions,
    ) -> Result<GgmlCodec> {
        let block_bytes = dtype.bytes_of(self.block_len());
        ensure!(
            bytes.is_multiple_of(block_bytes),
            InvalidArgument,
            "{name} has {bytes} bytes, but a block of {self} takes {block_bytes} as {dtype}"
        );
        let count = bytes / block_bytes * self.block_len();
        let needed = self.byte_count(count)?;
        let given = blocks.map_or(needed, <[u8]>::len);
        ensure!(given == needed, InvalidArgument, "blocks has {given} bytes, but {count} {self} take {needed}");
        Ok(GgmlCodec { ggml_type: self, value_type: dtype, columns: count, options: *options })
    }
}
