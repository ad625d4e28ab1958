//! Recognising quantised tensors that cannot be read. Taken as plain values, they would give a model that is wrong.

use crate::config::QUANTIZATION_KEY;
use crate::declared::unknown;
use crate::format::Float;
use crate::model::{Model, could_be_codes};
use crate::names::{scaled_activation, split_name};
use anyhow::{Result, bail, ensure};
use safetensors::Dtype;
use std::collections::{HashMap, HashSet};
use std::iter;

/// The endings of names that give a convention away.
const FOREIGN_TENSORS: [(&str, &str); 12] = [
    ("weight_scale_2", "ModelOpt's NVFP4"),
    ("_proj_blocks", "gpt-oss's MXFP4"),
    ("qweight", "GPTQ or AWQ"),
    ("qzeros", "GPTQ or AWQ"),
    (".absmax", "bitsandbytes"),
    (".SCB", "bitsandbytes"),
    ("_proj.biases", "MLX"),
    (".W_q", "HQQ"),
    (".trellis", "EXL3"),
    ("weight._scale", "Quanto"),
    ("scale_weight", "ComfyUI's scaled fp8"),
    ("comfy_quant", "one of ComfyUI's formats"),
];

/// Parameters of ordinary models, which scale no codes.
const LEARNED_SCALES: [&str; 4] = ["logit_scale", "layer_scale", "layerscale", "scale_shift_table"];

pub fn check_conventions(model: &Model) -> Result<()> {
    let is_model_opt = model.shards[0].file.path.with_file_name("hf_quant_config.json").exists();
    ensure!(!(is_model_opt && model.may_be_quantized()), unknown("ModelOpt, as hf_quant_config.json shows"));
    for tensor in model.tensors().filter(|tensor| !tensor.name.ends_with("qscale_weight")) {
        if let Some((_, convention)) = FOREIGN_TENSORS.iter().find(|(ending, _)| tensor.name.ends_with(ending)) {
            bail!(unknown(&format!("{convention}, as tensor {:?} shows", tensor.name)));
        }
    }
    Ok(())
}

/// A tensor of the input or the output that is not part of a quantised layer.
pub struct Plain<'a> {
    pub name: &'a str,
    pub dtype: Dtype,
    pub rank: usize,
}

/// The modules that hold a tensor, innermost first, unless it is their bias. No convention nests deeper than this.
pub fn holders(name: &str) -> impl Iterator<Item = &str> {
    let (module, part) = split_name(name);
    let is_bias = part == "bias" || part.ends_with("_proj_bias");
    let modules = iter::successors(Some(module), |module| Some(module.rsplit_once('.')?.0));
    modules.take(4).skip(is_bias.into())
}

/// Whether an entry of a file's metadata says something about quantising, or about one of these modules.
pub fn is_about_layers(key: &str, value: &str, quantized: &HashSet<&str>) -> bool {
    let mut words =
        [key, value].into_iter().flat_map(|text| text.split(|letter: char| "\"',;:=/ []{}".contains(letter)));
    let is_layer =
        |word: &str| [word, split_name(word).0].iter().any(|name| !name.is_empty() && quantized.contains(name));
    key.to_ascii_lowercase().contains("quant") || words.any(is_layer)
}

/// Refuses what else the input has about its quantised modules, since it may change their values.
pub fn check_layers(model: &Model, tensors: &[Plain], quantized: &HashSet<&str>) -> Result<()> {
    for Plain { name, .. } in tensors {
        if let Some(module) = holders(name).find(|module| quantized.contains(module)) {
            bail!("tensor {name:?} belongs to the quantised layer {module:?}, by a convention that is not known");
        }
    }
    let mut metadata =
        model.shards.iter().flat_map(|shard| &shard.metadata).filter(|(key, _)| *key != QUANTIZATION_KEY);
    match metadata.find(|(key, value)| is_about_layers(key, value, quantized)) {
        Some((key, _)) => bail!("the metadata {key:?} is about quantised layers, by a convention that is not known"),
        None => Ok(()),
    }
}

/// Refuses tensors that look like scales or codes. In a quantised model, `ignored` has the modules that have no scales.
pub fn check_unquantized(tensors: &[Plain], ignored: Option<&HashSet<String>>) -> Result<()> {
    const OWN_PARTS: [&str; 5] = ["scale", "global_scale", "zero_point", "packed", "shape"];
    let mut codes_by_owner = HashMap::new();
    for codes in tensors.iter().filter(|tensor| could_be_codes(tensor.dtype, tensor.rank)) {
        let part = split_name(codes.name).1;
        if !part.contains("scale") {
            codes_by_owner.insert(codes.name, codes);
            let of_module = codes_by_owner.entry(split_name(codes.name).0).or_insert(codes);
            *of_module = if part == "weight" { codes } else { of_module };
        }
    }
    for &Plain { name, dtype, .. } in tensors {
        let (module, part) = split_name(name);
        let is_own_part = |rest: &str| OWN_PARTS.iter().any(|own| rest.starts_with(own));
        if part.strip_prefix("weight_").is_some_and(is_own_part) {
            bail!("tensor {name:?} is part of a quantised layer whose codes or scales are missing");
        }
        // `k_scale` is for activations, unless there are codes named `k`.
        let owner = if scaled_activation(name).is_some() { name.trim_end_matches("_scale") } else { module };
        let Some(codes) = codes_by_owner.get(owner).filter(|codes| codes.name != name) else { continue };
        let is_scale = ["scale", "quant", "zero_point", "amax"].iter().any(|word| part.contains(word))
            && !LEARNED_SCALES.iter().any(|learned| part.contains(learned));
        // Integers are no weights as they stand, so whatever is beside them says what they mean.
        let explains =
            split_name(codes.name).1 == "weight" && Float::stored_as(codes.dtype).is_none() && part != "bias";
        // A plain cast of every tensor gives a parameter the float type of its neighbours.
        let is_plain_cast = codes.dtype == dtype && Float::stored_as(dtype).is_some();
        if (is_scale || explains) && !is_plain_cast {
            bail!("tensor {name:?} seems to scale {:?}, by a convention that is not known", codes.name);
        }
    }
    for Plain { name, .. } in tensors.iter().filter(|tensor| could_be_codes(tensor.dtype, tensor.rank)) {
        let (module, part) = split_name(name);
        let is_weights = part == "weight" || part.ends_with("_proj");
        let needs_scales = is_weights && ignored.is_some_and(|ignored| !ignored.contains(module));
        ensure!(!needs_scales, "the scales of tensor {name:?} are missing");
    }
    Ok(())
}
