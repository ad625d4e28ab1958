//! What the command can write: a float type, or one of compressed-tensors' formats.

use dtypebuf::{ByteOrder, ConvertOptions, DType, Overflow, ScaleRule, Scheme, convert_bytes};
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
    pub const F16: Self = Self { dtype: DType::F16, stored: Dtype::F16 };
    pub const BF16: Self = Self { dtype: DType::BF16, stored: Dtype::BF16 };

    fn find(is_wanted: impl Fn(&Self) -> bool) -> Option<Self> {
        FLOATS.into_iter().map(|(dtype, stored)| Self { dtype, stored }).find(is_wanted)
    }

    pub fn stored_as(stored: Dtype) -> Option<Self> {
        Self::find(|float| float.stored == stored)
    }

    pub fn of(dtype: DType) -> Option<Self> {
        Self::find(|float| float.dtype == dtype)
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::of(name.parse().ok()?)
    }

    pub fn bits(self) -> usize {
        self.dtype.bits()
    }

    pub fn has_infinity(self) -> bool {
        !self.is_narrow() || self.dtype == DType::F8E5M2
    }

    /// Whether it has 8 bits or fewer: too few to hold weights without scales, or for a model to compute in.
    pub fn is_narrow(self) -> bool {
        self.bits() <= 8
    }
}

#[derive(Clone, Copy)]
pub enum Format {
    Cast(Float),
    Quantized(&'static Quantization),
}

/// A format with scales, such as `nvfp4`. How compressed-tensors stores a layer follows from the scheme.
pub struct Quantization {
    /// As the command spells it.
    pub name: &'static str,
    /// Where it has scales of f32, a model gets scales of its own type.
    pub scheme: Scheme,
    /// compressed-tensors' name for it.
    layout: &'static str,
}

const fn searched(name: &'static str, scheme: Scheme, layout: &'static str) -> Quantization {
    Quantization { name, scheme: scheme.with_scale_rule(ScaleRule::LeastError), layout }
}

static QUANTIZATIONS: [Quantization; 7] = [
    searched("fp8", Scheme::new(DType::F8E4M3Fn, [1, 1, 0]), "float-quantized"),
    searched("fp8-block", Scheme::new(DType::F8E4M3Fn, [1, 128, 128]), "float-quantized"),
    searched("int8", Scheme::new(DType::I8, [1, 1, 0]), "pack-quantized"),
    searched("int4", Scheme::new(DType::I4, [1, 1, 32]), "pack-quantized"),
    searched("mxfp8", Scheme::MXFP8, "mxfp8-quantized"),
    searched("mxfp4", Scheme::MXFP4, "mxfp4-pack-quantized"),
    searched("nvfp4", Scheme::NVFP4, "nvfp4-pack-quantized"),
];

/// How compressed-tensors stores a layer's codes.
pub struct Codes {
    pub suffix: &'static str,
    pub stored: Dtype,
    pub per_element: usize,
}

impl Quantization {
    /// Every format, in the order of the manual.
    pub fn all() -> &'static [Self] {
        &QUANTIZATIONS
    }

    /// Case does not matter, and `_` may stand for `-`.
    pub fn named(name: &str) -> Option<&'static Self> {
        let spelling = name.trim().to_ascii_lowercase().replace('_', "-");
        QUANTIZATIONS.iter().find(|format| format.name == spelling)
    }

    /// Whether a layer has a scale of f32 beside those of its blocks, which have too little range without one.
    pub fn has_tensor_scale(&self) -> bool {
        self.scheme.scale_type == DType::F8E4M3Fn
    }

    /// Loaders round a float scale to the model's type, so the codes are found with scales of that type.
    pub(crate) fn scheme_for(&self, model_type: Float) -> Scheme {
        let is_of_model = !self.has_narrow_scales() && model_type.dtype != DType::F64;
        packed(if is_of_model { self.scheme.with_scale_type(model_type.dtype) } else { self.scheme })
    }

    /// The rows and columns that share a scale; 0 columns are the whole row.
    pub(crate) fn block(&self) -> [usize; 2] {
        [self.scheme.block[1], self.scheme.block[2]]
    }

    pub(crate) fn scale_shape(&self, [rows, columns]: [usize; 2]) -> [usize; 2] {
        let [height, width] = self.block();
        [rows.div_ceil(height), if width == 0 { 1 } else { columns.div_ceil(width) }]
    }

    /// A row holds whole groups and whole words of codes. Tiles may be short.
    pub(crate) fn column_multiple(&self) -> usize {
        match self.block() {
            [1, length @ (1..)] => length,
            _ => self.codes().per_element,
        }
    }

    /// Integers are packed in words, beside a tensor with the layer's shape.
    pub(crate) fn has_integer_codes(&self) -> bool {
        Float::of(self.scheme.code_type).is_none()
    }

    /// The kernels for such formats compute in bf16.
    pub(crate) fn has_narrow_scales(&self) -> bool {
        self.scheme.scale_type.bits() == 8
    }

    pub(crate) fn codes(&self) -> Codes {
        match (self.has_integer_codes(), self.scheme.code_type.bits()) {
            (true, bits) => Codes { suffix: "_packed", stored: Dtype::I32, per_element: 32 / bits },
            (false, 4) => Codes { suffix: "_packed", stored: Dtype::U8, per_element: 2 },
            (false, _) => Codes { suffix: "", stored: Dtype::F8_E4M3, per_element: 1 },
        }
    }

    pub(crate) fn stored_scale_type(&self, model_type: Float) -> Dtype {
        match self.scheme_for(model_type).scale_type {
            DType::F8E8M0 => Dtype::U8,
            dtype => Float::of(dtype).expect("scales are floats").stored,
        }
    }

    /// The `quantization_config` of a model whose linear layers are quantised, but for those in `ignore`.
    pub(crate) fn config(&self, ignore: Vec<String>) -> Value {
        let arguments = |strategy: &str, is_dynamic: bool| {
            let (bits, kind) = (self.scheme.code_type.bits(), if self.has_integer_codes() { "int" } else { "float" });
            json!({"num_bits": bits, "type": kind, "strategy": strategy, "symmetric": true, "dynamic": is_dynamic})
        };
        let grouped = |strategy: &str, is_dynamic: bool| {
            let mut arguments = arguments(strategy, is_dynamic);
            arguments["group_size"] = self.block()[1].into();
            arguments
        };
        let mut weights = match self.block() {
            [1, 0] => arguments("channel", false),
            [1, _] => grouped(if self.has_tensor_scale() { "tensor_group" } else { "group" }, false),
            tile => {
                let mut weights = arguments("block", false);
                weights["block_structure"] = tile[..].into();
                weights
            }
        };
        match self.scheme.scale_type {
            DType::F8E8M0 => weights["scale_dtype"] = "torch.uint8".into(),
            DType::F8E4M3Fn => weights["scale_dtype"] = "torch.float8_e4m3fn".into(),
            _ => {}
        }
        let mut group = json!({"targets": ["Linear"], "format": self.layout, "weights": weights});
        // Engines multiply such weights by activations that they quantise alike as they go.
        if self.layout == "float-quantized" {
            let is_by_row = self.block()[1] == 0;
            group["input_activations"] = if is_by_row { arguments("token", true) } else { grouped("group", true) };
        }
        let mut config = json!({
            "quant_method": "compressed-tensors",
            "quantization_status": "compressed",
            "format": self.layout,
            // Otherwise transformers waits for a call of the whole model, which many of its users never make.
            "dequantize": true,
            "config_groups": {"group_0": group},
        });
        config["ignore"] = ignore.into();
        config
    }
}

/// The byte order of safetensors.
pub fn little_endian() -> ConvertOptions {
    ConvertOptions::default().with_src_byte_order(ByteOrder::Little).with_dst_byte_order(ByteOrder::Little)
}

/// The largest finite value of a float type.
pub fn largest(dtype: DType) -> dtypebuf::Result<f64> {
    let (mut value, mut code) = (f64::MAX.to_le_bytes(), vec![0; dtype.byte_count(1)?]);
    convert_bytes(&value, DType::F64, &mut code, dtype, &little_endian().with_overflow(Overflow::Saturate))?;
    convert_bytes(&code, dtype, &mut value, DType::F64, &little_endian())?;
    Ok(f64::from_le_bytes(value))
}

/// A scheme with its integer codes as compressed-tensors packs them, counted from the lowest value.
pub fn packed(mut scheme: Scheme) -> Scheme {
    (scheme.code_type, scheme.zero_point) = match scheme.code_type {
        DType::I4 => (DType::U4, 8),
        DType::I8 => (DType::U8, 128),
        float => (float, 0),
    };
    scheme
}

impl FromStr for Format {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        if let Some(quantization) = Quantization::named(name) {
            return Ok(Self::Quantized(quantization));
        }
        let formats = QUANTIZATIONS.each_ref().map(|format| format.name).join(", ");
        match Float::named(name) {
            Some(float) if float.bits() >= 8 && float.dtype != DType::F8E8M0 => Ok(Self::Cast(float)),
            Some(_) => Err(format!("no model works after a plain cast to that type: choose one of {formats}")),
            None => Err(format!("a format is a float type such as bf16, f16, f32 or e4m3, or one of {formats}")),
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(match self {
            Self::Cast(float) => float.dtype.name(),
            Self::Quantized(quantization) => quantization.name,
        })
    }
}
