//! What the command can write: a float type, or one of compressed-tensors' formats.

use dtypebuf::{ByteOrder, ConvertOptions, DType, Scheme};
use safetensors::Dtype;
use serde_json::{Value, json};
use std::fmt;
use std::str::FromStr;

/// The most elements that are held at once for one scale's sake, which bounds the memory.
pub const MAX_STRIP: usize = 1 << 23;

/// Each float type, as the library and as safetensors name it.
const FLOATS: [(DType, Dtype); 12] = [
    (DType::F64, Dtype::F64),
    (DType::F32, Dtype::F32),
    (DType::F16, Dtype::F16),
    (DType::BF16, Dtype::BF16),
    (DType::F8E4M3Fn, Dtype::F8_E4M3),
    (DType::F8E5M2, Dtype::F8_E5M2),
    (DType::F8E4M3Fnuz, Dtype::F8_E4M3FNUZ),
    (DType::F8E5M2Fnuz, Dtype::F8_E5M2FNUZ),
    (DType::F8E8M0, Dtype::F8_E8M0),
    (DType::F6E2M3, Dtype::F6_E2M3),
    (DType::F6E3M2, Dtype::F6_E3M2),
    (DType::F4E2M1, Dtype::F4),
];

/// A float type that both the library and safetensors have.
#[derive(Clone, Copy, PartialEq)]
pub struct Float {
    pub dtype: DType,
    pub stored: Dtype,
}

impl Float {
    pub const F32: Self = Self { dtype: DType::F32, stored: Dtype::F32 };
    pub const BF16: Self = Self { dtype: DType::BF16, stored: Dtype::BF16 };

    fn find(is_wanted: impl Fn(&Self) -> bool) -> Option<Self> {
        FLOATS.into_iter().map(|(dtype, stored)| Self { dtype, stored }).find(is_wanted)
    }

    pub fn stored_as(stored: Dtype) -> Option<Self> {
        Self::find(|float| float.stored == stored)
    }

    pub fn named(name: &str) -> Option<Self> {
        let dtype = name.parse().ok()?;
        Self::find(|float| float.dtype == dtype)
    }

    /// Whether it has 8 bits or fewer: too few to hold weights without scales, or for a model to compute in.
    pub fn is_narrow(self) -> bool {
        self.dtype.bits() <= 8
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Cast(Float),
    Quantized(Quantization),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Quantization {
    Fp8,
    Fp8Block,
    Int8,
    Int4,
    Mxfp8,
    Mxfp4,
    Nvfp4,
}

/// How compressed-tensors stores a layer's codes.
pub struct Codes {
    pub suffix: &'static str,
    pub stored: Dtype,
    pub per_element: usize,
}

impl Quantization {
    const ALL: [Self; 7] = [Self::Fp8, Self::Fp8Block, Self::Int8, Self::Int4, Self::Mxfp8, Self::Mxfp4, Self::Nvfp4];

    pub fn name(self) -> &'static str {
        ["fp8", "fp8-block", "int8", "int4", "mxfp8", "mxfp4", "nvfp4"][self as usize]
    }

    /// Loaders round a float scale to the model's type, so the codes are found with scales of that type.
    pub fn scheme(self, model_type: Float) -> Scheme {
        let scaled = |code_type, block| Scheme::new(code_type, block).with_scale_type(scale_type_for(model_type).dtype);
        match self {
            Self::Fp8 => scaled(DType::F8E4M3Fn, [1, 1, 0]),
            Self::Fp8Block => scaled(DType::F8E4M3Fn, [1, 128, 128]),
            Self::Int8 => scaled(DType::I8, [1, 1, 0]),
            Self::Int4 => scaled(DType::I4, [1, 1, 32]),
            Self::Mxfp8 => Scheme::MXFP8,
            Self::Mxfp4 => Scheme::MXFP4,
            Self::Nvfp4 => Scheme::NVFP4,
        }
    }

    /// The rows and columns that share a scale; 0 columns are the whole row.
    pub fn block(self) -> [usize; 2] {
        let [_, rows, columns] = self.scheme(Float::F32).block;
        [rows, columns]
    }

    pub fn scale_shape(self, [rows, columns]: [usize; 2]) -> [usize; 2] {
        let [height, width] = self.block();
        [rows.div_ceil(height), if width == 0 { 1 } else { columns.div_ceil(width) }]
    }

    /// The length of a group, which must divide a row. Tiles may be short.
    pub fn group_length(self) -> Option<usize> {
        match self.block() {
            [1, length @ (1..)] => Some(length),
            _ => None,
        }
    }

    pub fn codes(self) -> Codes {
        let (suffix, stored, per_element) = match self {
            Self::Fp8 | Self::Fp8Block | Self::Mxfp8 => ("", Dtype::F8_E4M3, 1),
            Self::Int8 => ("", Dtype::I8, 1),
            Self::Int4 => ("_packed", Dtype::I32, 8),
            Self::Mxfp4 | Self::Nvfp4 => ("_packed", Dtype::U8, 2),
        };
        Codes { suffix, stored, per_element }
    }

    pub fn stored_scale_type(self, model_type: Float) -> Dtype {
        match self {
            Self::Mxfp8 | Self::Mxfp4 => Dtype::U8,
            Self::Nvfp4 => Dtype::F8_E4M3,
            _ => scale_type_for(model_type).stored,
        }
    }

    /// compressed-tensors dequantises these to bf16 whatever the model's type, so no other model can run them.
    pub fn needs_bf16(self) -> bool {
        matches!(self, Self::Mxfp8 | Self::Mxfp4 | Self::Nvfp4)
    }

    /// The `quantization_config` of a model whose linear layers are quantised, but for those in `ignore`.
    pub fn config(self, ignore: Vec<String>) -> Value {
        let (format, num_bits, kind, strategy) = match self {
            Self::Fp8 => ("float-quantized", 8, "float", "channel"),
            Self::Fp8Block => ("float-quantized", 8, "float", "block"),
            Self::Int8 => ("int-quantized", 8, "int", "channel"),
            Self::Int4 => ("pack-quantized", 4, "int", "group"),
            Self::Mxfp8 => ("mxfp8-quantized", 8, "float", "group"),
            Self::Mxfp4 => ("mxfp4-pack-quantized", 4, "float", "group"),
            Self::Nvfp4 => ("nvfp4-pack-quantized", 4, "float", "tensor_group"),
        };
        let mut weights =
            json!({"num_bits": num_bits, "type": kind, "strategy": strategy, "symmetric": true, "dynamic": false});
        if let Some(length) = self.group_length() {
            weights["group_size"] = length.into();
        }
        match self {
            Self::Fp8Block => weights["block_structure"] = self.block()[..].into(),
            Self::Mxfp8 | Self::Mxfp4 => weights["scale_dtype"] = "torch.uint8".into(),
            Self::Nvfp4 => weights["scale_dtype"] = "torch.float8_e4m3fn".into(),
            _ => {}
        }
        json!({
            "quant_method": "compressed-tensors",
            "quantization_status": "compressed",
            "format": format,
            "config_groups": {"group_0": {"targets": ["Linear"], "format": format, "weights": weights}},
            "ignore": ignore,
        })
    }
}

fn scale_type_for(model_type: Float) -> Float {
    if model_type.dtype == DType::F64 { Float::F32 } else { model_type }
}

/// The byte order of safetensors.
pub fn little_endian() -> ConvertOptions {
    ConvertOptions::default().with_src_byte_order(ByteOrder::Little).with_dst_byte_order(ByteOrder::Little)
}

/// Turns two's complement codes of `bits` bits into compressed-tensors' packed ones, which count from the lowest
/// value, and back.
pub fn flip_sign_bits(codes: &mut [u8], bits: usize) {
    let signs = if bits == 4 { 0x88 } else { 0x80 };
    codes.iter_mut().for_each(|byte| *byte ^= signs);
}

impl FromStr for Format {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let spelling = name.trim().to_ascii_lowercase().replace('_', "-");
        let quantized = Quantization::ALL.into_iter().find(|format| format.name() == spelling);
        quantized.map(Self::Quantized).or_else(|| Float::named(name).map(Self::Cast)).ok_or_else(|| {
            let formats = Quantization::ALL.map(Quantization::name).join(", ");
            format!("a format is a float type such as bf16, f16, f32 or e4m3, or one of {formats}")
        })
    }
}

impl fmt::Display for Format {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(match self {
            Self::Cast(float) => float.dtype.name(),
            Self::Quantized(quantization) => quantization.name(),
        })
    }
}
