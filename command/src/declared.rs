//! What a quantised input says of itself in its `quantization_config`.

use crate::config::{Config, QUANTIZATION_KEY};
use crate::json::{Document, Json};
use crate::model::Model;
use anyhow::{Context, Result, bail, ensure};
use dtypebuf::DType;
use serde::Deserialize;
use std::collections::HashSet;

const KNOWN_FORMATS: &str = "float-quantized int-quantized naive-quantized pack-quantized mxfp8-quantized \
    mxfp4-pack-quantized nvfp4-pack-quantized mixed-precision";

// The keys that are read here, or that have no bearing on the values of the weights. Any other is refused.
const COMPRESSED_TENSORS_KEYS: &str = "quant_method format config_groups ignore quantization_status kv_cache_scheme \
    global_compression_ratio sparsity_config version dequantize run_compressed use_optimized_inference";
const GROUP_KEYS: &str = "targets format weights input_activations output_activations";
const WEIGHTS_KEYS: &str = "num_bits type symmetric strategy group_size block_structure dynamic actorder scale_dtype \
    zp_dtype observer observer_kwargs";
const FP8_KEYS: &str = "quant_method fmt scale_fmt weight_block_size activation_scheme activation_scale_ub dequantize \
    modules_to_not_convert modules_to_convert ignored_layers weight_per_tensor act_per_tensor qformat_weight \
    qscheme_act";

/// Each layer is tried against each encoding, so this keeps the time linear.
const MAX_ENCODINGS: usize = 64;
/// Only version 1.1.0 of the command wrote this in `ignore`.
const MARK_OF_1_1: &str = r"re:(?!(.*\.)?\d+(\.|$)).*";

/// A block's length along an axis that it covers whole.
pub const WHOLE: usize = usize::MAX;
const DEFAULT_TILE: [usize; 2] = [128, 128];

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

    fn fp8(blocks: &[[usize; 2]]) -> Vec<Self> {
        blocks.iter().map(|&block| Self::symmetric(DType::F8E4M3Fn, block)).collect()
    }

    /// Those that need no config, since the shape of the scales leaves no doubt.
    pub fn evident() -> Vec<Self> {
        let mut encodings = Self::fp8(&[[WHOLE, WHOLE], [1, WHOLE], DEFAULT_TILE]);
        encodings.extend([[WHOLE, WHOLE], [1, WHOLE]].map(|block| Self::symmetric(DType::I8, block)));
        encodings
    }
}

#[derive(Default)]
pub struct Declared {
    pub encodings: Vec<Encoding>,
    /// The most elements that a scale of the KV cache has, or 0 if the cache has none.
    pub cache_scale_len: usize,
    /// Whether a layer may have plain weights, beside scales that are yet to be applied.
    pub may_be_dense: bool,
    /// Modules that are not quantised, as far as they are listed by name.
    pub ignored: HashSet<String>,
}

pub fn unknown(convention: &str) -> String {
    format!("the input is quantised as {convention}; only compressed-tensors and fp8 can be dequantised")
}

impl Declared {
    /// `None` if the input has no `quantization_config`.
    pub fn read(model: &Model) -> Result<Option<Self>> {
        if let Some(config) = model.own_config().and_then(Config::quantization) {
            return Self::new(config).map(Some);
        }
        if let Some(text) = model.shards.iter().find_map(|shard| shard.metadata.get(QUANTIZATION_KEY)) {
            let config = Document::new(text.clone()).context("the quantization_config in the metadata is not valid")?;
            return Self::new(config.root()).map(Some);
        }
        model
            .config
            .as_ref()
            .and_then(Config::quantization)
            .filter(|_| model.may_be_quantized())
            .map(Self::new)
            .transpose()
    }

    fn new(config: Json) -> Result<Self> {
        match word(config, "quant_method").map(|method| method.replace('_', "-")).as_deref() {
            Some("compressed-tensors") => Self::compressed_tensors(config),
            Some("fp8" | "fbgemm-fp8") => Self::fp8(config),
            Some(method) => bail!(unknown(&format!("{method:?}"))),
            _ if config.get("qformat_weight").is_some() => Self::fp8(config),
            _ if config.get("bits").is_some() => bail!(unknown("MLX or the like, with no quant_method")),
            _ => bail!(unknown("something that has no quant_method")),
        }
    }

    /// DeepSeek's, FBGEMM's and Mistral's.
    fn fp8(config: Json) -> Result<Self> {
        check_keys(config, FP8_KEYS)?;
        if let Some(name) = word(config, "fmt").or_else(|| word(config, "qformat_weight")) {
            ensure!(name.ends_with("e4m3") || name.ends_with("e4m3fn"), "its fp8 is {name:?}, and only e4m3 is known");
        }
        let encodings = match config.get("weight_block_size") {
            Some(size) => Encoding::fp8(&[tile(size)?]),
            None => Encoding::evident(),
        };
        Ok(Self { encodings, cache_scale_len: 1, ..Self::default() })
    }

    fn compressed_tensors(config: Json) -> Result<Self> {
        check_keys(config, COMPRESSED_TENSORS_KEYS)?;
        if let Some(sparsity) = config.get("sparsity_config").and_then(|sparsity| word(sparsity, "format")) {
            ensure!(sparsity == "dense", unknown(&format!("compressed-tensors' sparse {sparsity:?}")));
        }
        let (format, status) = (word(config, "format"), word(config, "quantization_status"));
        let is_dense = |format: &Option<String>| matches!(format.as_deref(), None | Some("dense" | "fakequant"));
        let mut declared = Self {
            cache_scale_len: if config.get("kv_cache_scheme").is_some() { usize::MAX } else { 0 },
            may_be_dense: matches!(status.as_deref(), Some("initialized" | "calibration" | "frozen" | "decompressed")),
            ..Self::default()
        };
        let members = |key| config.get(key).into_iter().flat_map(Json::members);
        declared.ignored.extend(members("ignore").filter_map(|(_, module)| module.string()));
        for (name, group) in members("config_groups") {
            ensure!(group.is_object(), unknown(&format!("compressed-tensors' preset {name:?}")));
            check_keys(group, GROUP_KEYS)?;
            let Some(weights) = group.get("weights") else { continue };
            let format = word(group, "format").or_else(|| format.clone());
            if is_dense(&format) {
                declared.may_be_dense = true;
                continue;
            }
            let format = format.unwrap_or_default();
            ensure!(is_listed(KNOWN_FORMATS, &format), unknown(&format!("the format {format:?}")));
            let encoding = encoding(weights);
            let encoding =
                encoding.with_context(|| format!("cannot read the group {name:?} of the quantization_config"))?;
            if !declared.encodings.contains(&encoding) {
                declared.encodings.push(encoding);
            }
            ensure!(
                declared.encodings.len() <= MAX_ENCODINGS,
                "the config has more than {MAX_ENCODINGS} kinds of group"
            );
        }
        Ok(declared)
    }

    /// That version quantised a layer whatever other tensors it had, so those are known to be the model's own.
    pub fn is_from_1_1(&self) -> bool {
        self.ignored.contains(MARK_OF_1_1)
    }
}

fn is_listed(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

fn word(object: Json, key: &str) -> Option<String> {
    Some(object.get(key)?.string()?.to_ascii_lowercase())
}

fn check_keys(object: Json, known: &str) -> Result<()> {
    match object.members().find(|(key, value)| !is_listed(known, key) && !value.is_blank()) {
        Some((key, _)) => {
            bail!("the quantization_config has the setting {key:?}, which is not known and may change the values")
        }
        None => Ok(()),
    }
}

/// The fields of compressed-tensors' `QuantizationArgs` that are numbers or flags.
#[derive(Deserialize)]
struct WeightArguments {
    num_bits: Option<u32>,
    symmetric: Option<bool>,
    group_size: Option<i64>,
}

/// Absent fields have compressed-tensors' defaults.
fn encoding(weights: Json) -> Result<Encoding> {
    check_keys(weights, WEIGHTS_KEYS)?;
    let WeightArguments { num_bits, symmetric, group_size } = serde_json::from_str(weights.text())?;
    let code_type = match (word(weights, "type").as_deref().unwrap_or("int"), num_bits.unwrap_or(8)) {
        ("int", 8) => DType::I8,
        ("int", 4) => DType::I4,
        ("float", 8) => DType::F8E4M3Fn,
        ("float", 4) => DType::F4E2M1,
        (kind, bits) => bail!("it has {bits}-bit {kind:?} codes, and only int and float of 4 or 8 bits are known"),
    };
    let strategy = word(weights, "strategy");
    let block = match (strategy.as_deref(), group_size) {
        (Some("tensor"), _) | (None, None) => [WHOLE, WHOLE],
        (Some("channel"), _) | (None, Some(-1)) => [1, WHOLE],
        (Some("group" | "tensor_group") | None, Some(length @ 1..)) => [1, length.try_into()?],
        (Some("block"), _) => tile(weights.get("block_structure").context("it needs a block_structure")?)?,
        (Some("group" | "tensor_group") | None, _) => bail!("it needs a positive group_size"),
        (Some(other), _) => bail!("its strategy {other:?} is not known"),
    };
    let has_global_scale = strategy.as_deref() == Some("tensor_group");
    Ok(Encoding { code_type, block, has_zero_points: symmetric == Some(false), has_global_scale })
}

/// Reads `[128, 128]`, or the older `"128x128"`.
fn tile(size: Json) -> Result<[usize; 2]> {
    let lengths = match size.string().as_deref().and_then(|text| text.split_once('x')) {
        Some((rows, columns)) => rows.parse().ok().zip(columns.parse().ok()).map(<[usize; 2]>::from),
        None => serde_json::from_str(size.text()).ok(),
    };
    lengths.filter(|lengths| !lengths.contains(&0)).with_context(|| format!("the block size {size} is not two lengths"))
}
