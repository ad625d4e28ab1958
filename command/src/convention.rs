//! What a quantised input says of itself, and recognising the conventions that cannot be read.

use crate::config::{Config, QUANTIZATION_KEY, is_blank, read_json};
use crate::input_file::InputFile;
use crate::model::{CONFIG_NAME, Model};
use anyhow::{Context, Result, bail, ensure};
use dtypebuf::DType;
use safetensors::Dtype;
use serde::Deserialize;
use serde_json::Value;
use std::collections::{HashMap, HashSet};

const KNOWN_FORMATS: [&str; 8] = [
    "float-quantized",
    "int-quantized",
    "naive-quantized",
    "pack-quantized",
    "mxfp8-quantized",
    "mxfp4-pack-quantized",
    "nvfp4-pack-quantized",
    "mixed-precision",
];

/// The endings of names that give a convention away.
const FOREIGN_TENSORS: [(&str, &str); 12] = [
    ("weight_scale_2", "ModelOpt's NVFP4"),
    ("_proj_blocks", "gpt-oss's MXFP4"),
    ("qweight", "GPTQ or AWQ"),
    ("qzeros", "GPTQ or AWQ"),
    ("weight_g_idx", "compressed-tensors' activation order"),
    (".absmax", "bitsandbytes"),
    (".SCB", "bitsandbytes"),
    ("_proj.biases", "MLX"),
    (".W_q", "HQQ"),
    (".trellis", "EXL3"),
    ("weight._scale", "Quanto"),
    ("scale_weight", "ComfyUI's scaled fp8"),
];

/// A block's length along an axis that it covers whole.
pub const WHOLE: usize = usize::MAX;

/// One of the ways in which a model's layers are quantised.
#[derive(Clone, Copy, PartialEq)]
pub struct Encoding {
    pub code_type: DType,
    /// The rows and columns that share a scale.
    pub block: [usize; 2],
    pub has_zero_points: bool,
    pub has_global_scale: bool,
}

impl Encoding {
    fn symmetric(code_type: DType, block: [usize; 2]) -> Self {
        Self { code_type, block, has_zero_points: false, has_global_scale: false }
    }

    /// Those that need no config, since the shape of the scales leaves no doubt.
    pub fn evident() -> Vec<Self> {
        let by_tensor_and_row = |code_type| [[WHOLE, WHOLE], [1, WHOLE]].map(|block| Self::symmetric(code_type, block));
        [DType::F8E4M3Fn, DType::I8].map(by_tensor_and_row).concat()
    }
}

/// What a `quantization_config` says.
pub struct Declared {
    pub encodings: Vec<Encoding>,
    pub has_quantized_cache: bool,
    /// Modules that are not quantised, as far as they are listed by name.
    ignored: HashSet<String>,
}

impl Declared {
    pub fn new(config: &Value) -> Result<Self> {
        Ok(Self {
            encodings: encodings(config)?,
            has_quantized_cache: !is_blank(&config["kv_cache_scheme"]),
            ignored: HashSet::deserialize(&config["ignore"]).unwrap_or_default(),
        })
    }
}

/// `None` if the input has no `quantization_config`.
pub fn read_declared(model: &Model) -> Result<Option<Declared>> {
    let declared = find_quantization_config(model)?.as_ref().map(Declared::new).transpose()?;
    ensure!(!model.path.join("hf_quant_config.json").exists(), unknown("ModelOpt, as hf_quant_config.json shows"));
    for tensor in model.tensors() {
        if let Some((_, convention)) = FOREIGN_TENSORS.iter().find(|(ending, _)| tensor.name.ends_with(ending)) {
            bail!(unknown(&format!("{convention}, as tensor {:?} shows", tensor.name)));
        }
    }
    Ok(declared)
}

fn unknown(convention: &str) -> String {
    format!("the input is quantised as {convention}; only compressed-tensors and DeepSeek's fp8 can be dequantised")
}

fn find_quantization_config(model: &Model) -> Result<Option<Value>> {
    if let Some(config) = model.config.as_ref().and_then(Config::quantization) {
        return Ok(Some(config.clone()));
    }
    if let Some(json) = model.shards.iter().find_map(|shard| shard.metadata.get(QUANTIZATION_KEY)) {
        return serde_json::from_str(json).context("the quantization_config in the metadata is not JSON");
    }
    let beside = model.path.with_file_name(CONFIG_NAME);
    if !model.is_folder() && model.tensors().any(|tensor| tensor.name.contains("weight_scale")) && beside.exists() {
        return Ok(read_json::<Config>(&InputFile::open(&beside)?)?.quantization().cloned());
    }
    Ok(None)
}

fn encodings(config: &Value) -> Result<Vec<Encoding>> {
    match config["quant_method"].as_str().map(|method| method.to_ascii_lowercase().replace('_', "-")).as_deref() {
        Some("compressed-tensors") => compressed_tensors_encodings(config),
        Some("fp8") => match &config["weight_block_size"] {
            Value::Null => Ok(Encoding::evident()),
            size => Ok(vec![Encoding::symmetric(DType::F8E4M3Fn, tile(size)?)]),
        },
        Some(_) => bail!(unknown(&config["quant_method"].to_string())),
        None if config.get("bits").is_some() => bail!(unknown("MLX or the like, with no quant_method")),
        None => bail!(unknown("something that has no quant_method")),
    }
}

/// The fields of compressed-tensors' `QuantizationArgs` that bear on the values.
#[derive(Deserialize)]
struct WeightArguments {
    num_bits: Option<u32>,
    #[serde(rename = "type")]
    kind: Option<String>,
    strategy: Option<String>,
    symmetric: Option<bool>,
    group_size: Option<i64>,
    #[serde(default)]
    block_structure: Value,
}

fn compressed_tensors_encodings(config: &Value) -> Result<Vec<Encoding>> {
    let sparsity = &config["sparsity_config"]["format"];
    ensure!(sparsity.is_null() || sparsity == "dense", unknown(&format!("compressed-tensors' sparse {sparsity}")));
    ensure!(is_blank(&config["transform_config"]), unknown("compressed-tensors with a transform_config"));
    let groups = config["config_groups"].as_object().into_iter().flatten();
    let mut encodings = Vec::new();
    for (name, group) in groups {
        ensure!(group.is_object(), unknown(&format!("compressed-tensors' preset {name:?}")));
        if group["weights"].is_null() {
            continue;
        }
        let format = if group["format"].is_null() { &config["format"] } else { &group["format"] };
        ensure!(KNOWN_FORMATS.iter().any(|known| format == known), unknown(&format!("the format {format}")));
        let arguments = WeightArguments::deserialize(&group["weights"]).map_err(Into::into);
        let encoding = arguments.and_then(WeightArguments::encoding);
        let encoding =
            encoding.with_context(|| format!("cannot read the group {name:?} of the quantization_config"))?;
        encodings.push(encoding);
    }
    ensure!(encodings.len() <= 10_000, "the quantization_config has more than 10,000 groups");
    encodings.dedup();
    Ok(encodings)
}

impl WeightArguments {
    /// Absent fields have compressed-tensors' defaults.
    fn encoding(self) -> Result<Encoding> {
        let kind = self.kind.map_or("int".into(), |kind| kind.to_ascii_lowercase());
        let code_type = match (kind.as_str(), self.num_bits.unwrap_or(8)) {
            ("int", 8) => DType::I8,
            ("int", 4) => DType::I4,
            ("float", 8) => DType::F8E4M3Fn,
            ("float", 4) => DType::F4E2M1,
            (_, bits) => bail!("it has {bits}-bit {kind:?} codes, and only int and float of 4 or 8 bits are known"),
        };
        let strategy = self.strategy.map(|strategy| strategy.to_ascii_lowercase());
        let block = match (strategy.as_deref(), self.group_size) {
            (Some("tensor"), _) | (None, None) => [WHOLE, WHOLE],
            (Some("channel"), _) | (None, Some(-1)) => [1, WHOLE],
            (Some("group" | "tensor_group") | None, Some(length @ 1..)) => [1, length.try_into()?],
            (Some("block"), _) => tile(&self.block_structure)?,
            (Some("group" | "tensor_group") | None, _) => bail!("it needs a positive group_size"),
            (Some(other), _) => bail!("its strategy {other:?} is not known"),
        };
        let has_global_scale = strategy.as_deref() == Some("tensor_group");
        Ok(Encoding { code_type, block, has_zero_points: self.symmetric == Some(false), has_global_scale })
    }
}

/// Reads `[128, 128]`, or the older `"128x128"`.
fn tile(size: &Value) -> Result<[usize; 2]> {
    let lengths = match size.as_str().and_then(|text| text.split_once('x')) {
        Some((rows, columns)) => rows.parse().ok().zip(columns.parse().ok()).map(<[usize; 2]>::from),
        None => <[usize; 2]>::deserialize(size).ok(),
    };
    lengths.filter(|lengths| !lengths.contains(&0)).with_context(|| format!("the block size {size} is not two lengths"))
}

/// A name's module and its last part.
pub fn split_name(name: &str) -> (&str, &str) {
    name.rsplit_once('.').unwrap_or(("", name))
}

/// What a scale that is not for weights belongs to.
pub enum Activation {
    Layer,
    Cache,
}

/// `None` unless the name is that of a scale or zero point for activations.
pub fn scaled_activation(name: &str) -> Option<Activation> {
    let (activation, "scale" | "global_scale" | "zero_point") = split_name(name).1.split_once('_')? else {
        return None;
    };
    match activation {
        "input" | "output" | "activation" => Some(Activation::Layer),
        "q" | "k" | "v" | "kv" => Some(Activation::Cache),
        _ => None,
    }
}

/// A tensor of the input or the output that is not part of a quantised layer.
pub struct Plain<'a> {
    pub name: &'a str,
    pub dtype: Dtype,
    pub rank: usize,
}

/// Refuses tensors that no known encoding accounts for and that look like scales or codes, as a cast would ruin them.
pub fn check_unquantized(tensors: &[Plain], declared: Option<&Declared>) -> Result<()> {
    const OWN_PARTS: [&str; 5] = ["scale", "global_scale", "zero_point", "packed", "shape"];
    let could_be_codes = |tensor: &&Plain| {
        let is_narrow = tensor.dtype.bitsize() <= 8 && tensor.dtype != Dtype::BOOL;
        tensor.rank >= 2 && (is_narrow || matches!(tensor.dtype, Dtype::I32 | Dtype::U32))
    };
    let mut codes_by_owner = HashMap::new();
    for codes in tensors.iter().filter(could_be_codes) {
        let (module, part) = split_name(codes.name);
        let needs_scales = part == "weight" && declared.is_some_and(|declared| !declared.ignored.contains(module));
        ensure!(!needs_scales, "the scales of tensor {:?} are missing", codes.name);
        if !part.contains("scale") {
            codes_by_owner.extend([(module, codes), (codes.name, codes)]);
        }
    }
    for &Plain { name, dtype, .. } in tensors {
        let (module, part) = split_name(name);
        let is_own_part = |rest: &str| OWN_PARTS.iter().any(|own| rest.starts_with(own));
        if part.strip_prefix("weight_").is_some_and(is_own_part) {
            bail!("tensor {name:?} is part of a quantised layer whose codes or scales are missing");
        }
        // A plain cast gives a parameter such as CLIP's `logit_scale` the float type of its neighbours.
        let is_plain_cast = |codes: &Plain| codes.dtype == dtype && dtype != Dtype::U8;
        // `k_scale` is for activations, unless there are codes named `k`.
        let owner = if scaled_activation(name).is_some() { name.trim_end_matches("_scale") } else { module };
        if let Some(codes) = codes_by_owner.get(owner).filter(|codes| part.contains("scale") && !is_plain_cast(codes)) {
            bail!("tensor {name:?} seems to scale {:?}, by a convention that is not known", codes.name);
        }
    }
    Ok(())
}
