//! The description of a scaled format.

use crate::convert::Stage;
use crate::cpu::{Kernel, with_default_float_env};
use crate::dtype::{DType, Kind, by_dtype};
use crate::error::{Error, Result, ensure, error};
use crate::scalar::float::F32_INFINITY;
use crate::scalar::scale::ScaleRule;
use std::hint::black_box;

/// How an array is quantised: which elements share a scale, and the types of the codes and of the scales.
///
/// An array is taken as *batch x rows x columns*: its last two axes, and all earlier ones merged.
///
/// ```
/// use dtypebuf::{ConvertOptions, DType, Scaled, Scheme};
///
/// let (scheme, shape, options) = (Scheme::new(DType::I8, [1, 1, 0]), [2, 2], ConvertOptions::default());
/// let values = [127.0f32, -3.2, 254.0, 5.0];
/// let (mut codes, mut scales) = ([0; 4], [0; 8]);
/// let out = Scaled { codes: Some(&mut codes[..]), scales: &mut scales[..], zero_points: None };
/// scheme.quantize(bytemuck::cast_slice(&values), DType::F32, &shape, out, &options, None)?;
/// assert_eq!(codes.map(u8::cast_signed), [127, -3, 127, 2]);
///
/// let mut back = [0.0f32; 4];
/// let stored = Scaled { codes: &codes[..], scales: &scales[..], zero_points: None };
/// scheme.dequantize(stored, &shape, bytemuck::cast_slice_mut(&mut back), DType::F32, &options)?;
/// assert_eq!(back, [127.0, -3.0, 254.0, 4.0]);
/// # Ok::<(), dtypebuf::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Scheme {
    /// The elements of a block along the batch, the rows and the columns; 0 is the whole axis.
    /// Blocks at the far edges may be short.
    pub block: [usize; 3],
    /// An integer of 4, 8 or 16 bits, or a signed float of 4, 6 or 8.
    pub code_type: DType,
    /// f32, f16, bf16, e4m3fn or e8m0.
    pub scale_type: DType,
    /// How scales are found.
    pub scale_rule: ScaleRule,
    /// It multiplies every scale, and is positive and finite. Zero, as from an array of zeros, stands for none.
    pub tensor_scale: Option<f32>,
}

impl Scheme {
    /// OCP's MXFP8, with e4m3fn codes.
    pub const MXFP8: Self = Self::new(DType::F8E4M3Fn, [1, 1, 32]).with_scale_type(DType::F8E8M0);
    /// OCP's MXFP4.
    pub const MXFP4: Self = Self::new(DType::F4E2M1, [1, 1, 32]).with_scale_type(DType::F8E8M0);
    /// OCP's MXINT8.
    pub const MXINT8: Self =
        Self::new(DType::I8, [1, 1, 32]).with_scale_type(DType::F8E8M0).with_tensor_scale(1.0 / 64.0);
    /// NVFP4. Its usual tensor scale is the array's [`abs_max`](crate::abs_max) over 2688.
    pub const NVFP4: Self = Self::new(DType::F4E2M1, [1, 1, 16]).with_scale_type(DType::F8E4M3Fn);

    /// With f32 scales, the default rule, and no tensor scale.
    pub const fn new(code_type: DType, block: [usize; 3]) -> Self {
        Self { block, code_type, scale_type: DType::F32, scale_rule: ScaleRule::Default, tensor_scale: None }
    }

    /// The same scheme with another type of scale.
    #[must_use]
    pub const fn with_scale_type(self, scale_type: DType) -> Self {
        Self { scale_type, ..self }
    }

    /// The same scheme with another rule.
    #[must_use]
    pub const fn with_scale_rule(self, scale_rule: ScaleRule) -> Self {
        Self { scale_rule, ..self }
    }

    /// The same scheme with a tensor scale.
    #[must_use]
    pub const fn with_tensor_scale(self, tensor_scale: f32) -> Self {
        Self { tensor_scale: Some(tensor_scale), ..self }
    }

    /// What is wrong with it, if anything.
    #[inline(always)]
    pub(super) fn fault(&self) -> Option<Fault> {
        static IS_CODE: [bool; DType::COUNT] = by_dtype!(|dtype| match dtype.kind() {
            Kind::Signed | Kind::Unsigned => dtype.bits() <= 16,
            Kind::Float(format) => format.has_sign() && dtype.bits() <= 8,
            _ => false,
        });
        // By its bits, hidden from the compiler, because the caller may have subnormals flushed or traps on.
        let is_positive = |scale: f32| (1..F32_INFINITY).contains(&black_box(scale.to_bits()));
        if !IS_CODE[self.code_type.row_number()] {
            Some(Fault::CodeType)
        } else if !matches!(self.scale_type, DType::F32 | DType::F16 | DType::BF16 | DType::F8E4M3Fn | DType::F8E8M0) {
            Some(Fault::ScaleType)
        } else if self.scale_rule == ScaleRule::Range && !self.has_integer_codes() {
            Some(Fault::ScaleRule)
        } else {
            self.given_tensor_scale().filter(|&scale| !is_positive(scale)).map(|_| Fault::TensorScale)
        }
    }

    #[cold]
    pub(super) fn explain(&self, fault: Fault) -> Error {
        let &Self { code_type, scale_type, .. } = self;
        match fault {
            Fault::CodeType => error!(
                InvalidArgument,
                "code_type is {code_type}, but codes are integers of 4, 8 or 16 bits, or signed floats of 4, 6 or 8"
            ),
            Fault::ScaleType => error!(
                InvalidArgument,
                "scale_type is {scale_type}, but scales are float32, float16, bfloat16, float8_e4m3fn or float8_e8m0fnu"
            ),
            Fault::ScaleRule => {
                error!(InvalidArgument, "scale_rule is the range rule, which takes integer codes and not {code_type}")
            }
            Fault::TensorScale => with_default_float_env(|| {
                error!(InvalidArgument, "tensor_scale is {:?}, but must be positive and finite", self.multiplier())
            }),
        }
    }

    #[inline(always)]
    pub(super) fn has_integer_codes(&self) -> bool {
        !self.code_type.is_float()
    }

    /// The tensor scale, unless it is zero.
    #[inline(always)]
    pub(super) fn given_tensor_scale(&self) -> Option<f32> {
        // By its bits, hidden from the compiler, because the caller may have subnormals flushed or traps on.
        self.tensor_scale.filter(|scale| black_box(scale.to_bits()) << 1 != 0)
    }

    #[inline(always)]
    pub(super) fn multiplier(&self) -> f32 {
        self.given_tensor_scale().unwrap_or(1.0)
    }

    /// Checks that a call on `block_count` blocks has zero points if and only if it can use them.
    #[inline(always)]
    pub(super) fn check_zero_points(&self, are_present: bool, finds_scales: bool, block_count: usize) -> Result<()> {
        let code_type = self.code_type;
        // Given scales may be another library's, whose unsigned codes need no zero points.
        let is_range = if finds_scales { self.rule() } else { self.scale_rule } == ScaleRule::Range;
        if are_present {
            ensure!(self.has_integer_codes(), InvalidArgument, "zero_points is set, but {} codes take none", {
                code_type
            });
            ensure!(
                is_range || !finds_scales,
                InvalidArgument,
                "zero_points is set, but only the range rule finds any"
            );
        } else if is_range && block_count > 0 {
            ensure!(
                self.scale_rule == ScaleRule::Range,
                NullPointer,
                "zero_points is missing, and {} codes need them for negative values; for data that is never negative, \
                 use the ABS_MAX rule",
                { code_type }
            );
            return Err(error!(NullPointer, "zero_points is missing, and the range rule needs them"));
        }
        Ok(())
    }

    /// The kernel that packs its codes, if they are of a packed type.
    #[inline(always)]
    pub(super) fn packing(&self) -> Option<Kernel> {
        self.code_type.is_packed().then(|| Stage::Pack(self.code_type).kernel())?
    }

    #[inline(always)]
    pub(super) fn unpacking(&self) -> Option<Kernel> {
        self.code_type.is_packed().then(|| Stage::Unpack(self.code_type).kernel())?
    }

    /// The rule that finds its scales. [`ScaleRule::Default`] remains only for the corrected [`ScaleRule::AbsMax`].
    #[inline(always)]
    pub(super) fn rule(&self) -> ScaleRule {
        match (self.scale_rule, self.scale_type) {
            (ScaleRule::Default, _) if self.code_type.is_unsigned_integer() => ScaleRule::Range,
            (ScaleRule::Default, DType::F8E8M0) => ScaleRule::Mx,
            (rule, _) => rule,
        }
    }
}

/// The field of a scheme that is at fault.
#[derive(Clone, Copy)]
pub(super) enum Fault {
    CodeType,
    ScaleType,
    ScaleRule,
    TensorScale,
}

/// The arrays of a quantised tensor, as bytes that need no alignment. Each is row-major, in the machine's byte order.
#[derive(Clone, Copy, Debug)]
pub struct Scaled<Codes, Scales> {
    /// One for each element.
    pub codes: Codes,
    /// One for each block.
    pub scales: Scales,
    /// One for each block, of the codes' type. Only integer codes take them.
    pub zero_points: Option<Scales>,
}
