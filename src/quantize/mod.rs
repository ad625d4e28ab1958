//! Scaled conversion: each block of an array shares a scale, and perhaps a zero point.

mod encode;
mod extremes;
mod find;
mod geometry;
mod scaled;
mod scheme;
mod short;
mod strips;
mod tensor;

pub use crate::scalar::scale::ScaleRule;
pub use extremes::abs_max;
pub use scheme::{Scaled, Scheme};
pub(crate) use short::ShortTensor;
pub(crate) use tensor::Tensor;

use crate::convert::floats::{Sink, Source};
use crate::convert::{ConvertOptions, Loss};
use crate::cpu::as_room;
use crate::dtype::DType;
use crate::error::{Result, ensure};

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
        Ok(Tensor::new(self, shape)?.scale_count())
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
        let arrays = [Some(src), codes.as_deref(), Some(scales), zero_points.as_deref()];
        let tensor = self.tensor(shape, ("src", src_type.numeric("src_type")?), arrays, true)?;
        // SAFETY: the job writes only bytes that are initialised.
        let room = |bytes| unsafe { as_room(bytes) };
        let out = Scaled { codes: codes.map(room), scales: room(scales), zero_points: zero_points.map(room) };
        tensor.quantize(&Source::new(src, src_type, options.src_byte_order), out, options, loss);
        Ok(())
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
        let arrays = [Some(src), codes.as_deref(), Some(scales), zero_points];
        let tensor = self.tensor(shape, ("src", src_type.numeric("src_type")?), arrays, false)?;
        // SAFETY: the job writes only bytes that are initialised.
        let arrays = Scaled { codes: codes.map(|bytes| unsafe { as_room(bytes) }), scales, zero_points };
        tensor.quantize_with_scales(&Source::new(src, src_type, options.src_byte_order), arrays, options, loss);
        Ok(())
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
        let arrays = [Some(&*dst), Some(stored.codes), Some(stored.scales), stored.zero_points];
        let tensor = self.tensor(shape, ("dst", dst_type.numeric("dst_type")?), arrays, false)?;
        // SAFETY: the job writes only bytes that are initialised.
        tensor.dequantize(stored, &Sink::new(unsafe { as_room(dst) }, dst_type, options), options.threads);
        Ok(())
    }

    /// Checks a call. The arrays are in the order of [`Tensor::byte_counts`], and the first has this name and type.
    fn tensor(
        &self,
        shape: &[usize],
        (name, dtype): (&str, DType),
        arrays: [Option<&[u8]>; 4],
        finds_scales: bool,
    ) -> Result<Tensor<'_>> {
        let tensor = Tensor::new(self, shape)?;
        tensor.check_zero_points(arrays[3].is_some(), finds_scales)?;
        let names = [name, "codes", "scales", "zero_points"];
        for ((name, array), needed) in names.into_iter().zip(arrays).zip(tensor.byte_counts(dtype)?) {
            let given = array.map_or(needed, <[u8]>::len);
            ensure!(
                given == needed,
                InvalidArgument,
                "{name} has {given} bytes, but shape {shape:?} calls for {needed}"
            );
        }
        Ok(tensor)
    }
}
