//! Scaled conversion: each block of an array shares a scale, and perhaps a zero point.

mod codec;
mod decode;
mod encode;
mod extremes;
mod find;
mod format;
mod geometry;
mod loops;
mod overflow;
mod scheme;
mod search;
mod short;
mod whole;

pub(crate) use codec::{Arrays, ScaledCodec};
pub use extremes::abs_max;
pub(crate) use format::Direction;
pub(crate) use geometry::Geometry;
pub use scheme::{ScaleRule, Scaled, Scheme};
pub(crate) use short::ShortKernel;

use crate::convert::ConvertOptions;
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::loss::Loss;
use std::ptr;

/// The arithmetic is in f32, one IEEE operation at a time, and any source is first converted to f32:
///
/// ```text
/// s     = scale * tensor_scale
/// code  = saturate(round(x / s) + zero_point)
/// value = (code - zero_point) * s
/// ```
///
/// Every array must have exactly the length that the shape calls for.
impl Scheme {
    /// How many scales an array of this shape has, and so how many zero points.
    pub fn scale_count(&self, shape: &[usize]) -> Result<usize> {
        Ok(ScaledCodec::new(self, DType::F32, Geometry::of_shape(shape, self.block)?, &ConvertOptions::default())?
            .block_count())
    }

    /// Finds the scales, and the zero points of [`ScaleRule::Range`], which is the default for unsigned codes.
    /// It also writes the codes if there is room for them, and adds to `loss` if there is one.
    /// The default rounding is nearest-even, to integers too.
    pub fn quantize(
        &self,
        src: &[u8],
        src_type: DType,
        shape: &[usize],
        out: Scaled<Option<&mut [u8]>, &mut [u8]>,
        options: &ConvertOptions,
        loss: Option<&mut Loss>,
    ) -> Result<()> {
        let Scaled { codes, scales, zero_points } = out;
        let arrays = [Some(ptr::from_ref(src)), codes.map(writable), Some(writable(scales)), zero_points.map(writable)];
        // SAFETY: they are borrowed, and mutably where they are written.
        unsafe { self.run(Direction::Find, src_type.numeric("src_type")?, shape, arrays, options, loss) }
    }

    /// As [`Scheme::quantize`], with the caller's scales and zero points, whatever their values.
    pub fn quantize_with_scales(
        &self,
        src: &[u8],
        src_type: DType,
        shape: &[usize],
        arrays: Scaled<Option<&mut [u8]>, &[u8]>,
        options: &ConvertOptions,
        loss: Option<&mut Loss>,
    ) -> Result<()> {
        let Scaled { codes, scales, zero_points } = arrays;
        let arrays = [Some(ptr::from_ref(src)), codes.map(writable), Some(scales), zero_points.map(ptr::from_ref)];
        // SAFETY: they are borrowed, and mutably where they are written.
        unsafe { self.run(Direction::Encode, src_type.numeric("src_type")?, shape, arrays, options, loss) }
    }

    /// Computes each value as f32, and converts that to `dst_type` by the options.
    pub fn dequantize(
        &self,
        stored: Scaled<&[u8], &[u8]>,
        shape: &[usize],
        dst: &mut [u8],
        dst_type: DType,
        options: &ConvertOptions,
    ) -> Result<()> {
        let Scaled { codes, scales, zero_points } = stored;
        let arrays = [Some(writable(dst)), Some(codes), Some(scales), zero_points.map(ptr::from_ref)];
        // SAFETY: they are borrowed, and mutably where they are written.
        unsafe { self.run(Direction::Decode, dst_type.numeric("dst_type")?, shape, arrays, options, None) }
    }

    /// # Safety
    /// The values, the codes, the scales and the zero points are readable and apart. Those that the direction writes
    /// are writable.
    unsafe fn run(
        &self,
        direction: Direction,
        value_type: DType,
        shape: &[usize],
        arrays: [Option<*const [u8]>; 4],
        options: &ConvertOptions,
        loss: Option<&mut Loss>,
    ) -> Result<()> {
        let codec = ScaledCodec::new(self, value_type, Geometry::of_shape(shape, self.block)?, options)?;
        let byte_counts = codec.check_whole(direction, arrays[3].is_some())?;
        let names = [if direction == Direction::Decode { "dst" } else { "src" }, "codes", "scales", "zero_points"];
        for ((name, array), needed) in names.into_iter().zip(arrays).zip(byte_counts) {
            let given = array.map_or(needed, <*const [u8]>::len);
            ensure!(
                given == needed,
                InvalidArgument,
                "{name} has {given} bytes, but shape {shape:?} calls for {needed}"
            );
        }
        // SAFETY: the caller's promise, and the checks.
        unsafe { codec.run_whole(direction, arrays.map(|array| array.map_or(ptr::null(), <*const [u8]>::cast)), loss) };
        Ok(())
    }
}

/// A pointer that keeps the right to write.
fn writable(bytes: &mut [u8]) -> *const [u8] {
    ptr::from_mut(bytes)
}
