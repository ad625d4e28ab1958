//! The description of a scaled format.

#![forbid(unsafe_code)]

use crate::dtype::DType;

/// How a block's scale follows from its elements. Below, `a` is the block's largest magnitude, `max` and `lowest` are
/// the limits of `code - zero_point`, and `g` is the tensor scale or 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ScaleRule {
    /// [`ScaleRule::Range`] for unsigned codes with no [`Scheme::zero_point`], and else [`ScaleRule::Mx`] for an e8m0
    /// scale. Otherwise it is [`ScaleRule::AbsMax`], but a subnormal scale is rounded up, and a scale is lowered if a
    /// finite value would come back infinite in the source's type.
    #[default]
    Default,
    /// `a / (max * g)`, rounded to the nearest scale.
    AbsMax,
    /// The same, rounded up, so that a coarse scale type does not clamp the largest values.
    AbsMaxUp,
    /// `2^(floor(log2(a / g)) - floor(log2(max)))`, as the OCP microscaling formats have it.
    Mx,
    /// The span from the lowest to the highest element and 0, over `(max - lowest) * g`, with a zero point.
    /// It takes integer codes only, and every call needs the zero points. A subnormal or e8m0 scale is rounded up, and
    /// a scale is lowered as under [`ScaleRule::Default`].
    Range,
    /// The first element of the largest magnitude, with its sign, over `lowest * g`, rounded to the nearest scale: the
    /// rule of ggml's Q4_0 and ONNX Runtime's `MatMulNBits`. It takes integer codes, and a scale type that has a sign.
    SignedPeak,
    /// A positive scale that is searched for the least squared error, which may clamp the largest values. No block
    /// loses more than under [`ScaleRule::Default`]. It takes signed codes or a [`Scheme::zero_point`], and rounding to
    /// nearest. The bits are the same on every CPU, and a later release may find better ones.
    LeastError,
}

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
    /// An integer of 4, 8 or 16 bits, or a signed float of 4, 6 or 8. int32 codes can be dequantised too.
    pub code_type: DType,
    /// f32, f16, bf16, e4m3fn or e8m0.
    pub scale_type: DType,
    /// How scales are found.
    pub scale_rule: ScaleRule,
    /// It multiplies every scale, and is positive and finite. Zero, as from an array of zeros, stands for none.
    pub tensor_scale: Option<f32>,
    /// The zero point of every block, in a call that is given no zero points. Unsigned codes then take the symmetric
    /// rules: uint4 with 8 is how GPTQ, compressed-tensors and `MatMulNBits` store int4.
    pub zero_point: i32,
    /// Whether the lowest integer code is never written, so that int8 stays within ±127.
    pub narrow_range: bool,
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
        Self {
            block,
            code_type,
            scale_type: DType::F32,
            scale_rule: ScaleRule::Default,
            tensor_scale: None,
            zero_point: 0,
            narrow_range: false,
        }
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

    /// The same scheme with one zero point for every block.
    #[must_use]
    pub const fn with_zero_point(self, zero_point: i32) -> Self {
        Self { zero_point, ..self }
    }

    /// The same scheme, with or without the lowest integer code.
    #[must_use]
    pub const fn with_narrow_range(self, narrow_range: bool) -> Self {
        Self { narrow_range, ..self }
    }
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

/// The codes alone, which are all that a [`Plan`](crate::Plan) for a cast or for ggml's blocks has.
impl<'a> From<&'a [u8]> for Scaled<&'a [u8], &'a [u8]> {
    fn from(codes: &'a [u8]) -> Self {
        Self { codes, scales: &[], zero_points: None }
    }
}

/// The same, to be written.
impl<'a> From<&'a mut [u8]> for Scaled<&'a mut [u8], &'a mut [u8]> {
    fn from(codes: &'a mut [u8]) -> Self {
        Self { codes, scales: &mut [], zero_points: None }
    }
}
