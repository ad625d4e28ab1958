//! The input as values: a plain tensor, or the tensors of a quantised layer taken as one.

use crate::declared::{Declared, Encoding};
use crate::dequantize::{ReadBuffers, Scaling, Unclaimed, claim_layer};
use crate::foreign::{Plain, check_conventions, check_layers, check_unquantized};
use crate::format::Float;
use crate::model::{Model, Tensor};
use crate::names::{Activation, scaled_activation, split_name};
use anyhow::{Context, Result};
use safetensors::Dtype;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

pub struct Weights<'a> {
    pub name: &'a str,
    pub shard: usize,
    /// The values, or the codes.
    pub stored: &'a Tensor,
    scaling: Option<Box<Scaling<'a>>>,
}

/// All of a model's values, in the order of its files. Scales for activations are left out of a quantised model.
pub fn find_weights(model: &Model) -> Result<Vec<Weights<'_>>> {
    let declared = Declared::read(model)?;
    check_conventions(model)?;
    let encodings = declared.as_ref().map_or_else(Encoding::evident, |declared| declared.encodings.clone());
    let mut unclaimed: Unclaimed = model.tensors().map(|tensor| (tensor.name.as_str(), tensor)).collect();
    let (mut layers, mut dense_modules) = (HashMap::new(), HashSet::new());
    // The scales with the usual names go first, so that it is any other that is left over.
    let usual = model.tensors().filter_map(|scales| Some((scales, Some(usually_scaled(&scales.name)?))));
    for (scales, name) in usual.chain(model.tensors().map(|scales| (scales, None))) {
        let Some(name) = name.or_else(|| otherwise_scaled(scales, &unclaimed, declared.is_some())) else { continue };
        let is_plain = |weights: &&Tensor| Float::stored_as(weights.dtype).is_some_and(|float| !float.is_narrow());
        if declared.as_ref().is_some_and(|declared| declared.may_be_dense) && unclaimed.get(name).is_some_and(is_plain)
        {
            for suffix in ["scale", "zero_point", "global_scale", "g_idx"] {
                unclaimed.remove(format!("{name}_{suffix}").as_str());
            }
            dense_modules.insert(split_name(name).0);
        } else {
            let layer = claim_layer(name, scales, &mut unclaimed, &encodings, declared.is_some());
            let (codes, scaling) = layer.with_context(|| format!("cannot dequantise {name:?}"))?;
            layers.insert(codes.name.as_str(), (name, Box::new(scaling)));
        }
    }
    let modules: HashSet<_> = layers.values().map(|(name, _)| split_name(name).0).collect();
    unclaimed.retain(|name, tensor| match scaled_activation(name) {
        Some(Activation::Layer) => ![&modules, &dense_modules].iter().any(|set| set.contains(split_name(name).0)),
        Some(Activation::Cache) => declared.as_ref().is_none_or(|declared| tensor.count() > declared.cache_scale_len),
        None => true,
    });
    let mut weights = Vec::with_capacity(layers.len() + unclaimed.len());
    for (shard, tensors) in model.shards.iter().map(|shard| &shard.tensors).enumerate() {
        for stored in tensors {
            if let Some((name, scaling)) = layers.remove(stored.name.as_str()) {
                weights.push(Weights { name, shard, stored, scaling: Some(scaling) });
            } else if unclaimed.contains_key(stored.name.as_str()) {
                weights.push(Weights { name: &stored.name, shard, stored, scaling: None });
            }
        }
    }
    let plain = weights.iter().filter(|each| !each.is_quantized());
    let plain: Vec<_> = plain.map(|each| each.as_plain(each.stored.dtype)).collect();
    if !modules.is_empty() && !declared.as_ref().is_some_and(Declared::is_from_1_1) {
        check_layers(model, &plain, &modules)?;
    }
    let ignored = declared.map(|declared| declared.ignored).or((!modules.is_empty()).then(HashSet::new));
    check_unquantized(&plain, ignored.as_ref())?;
    Ok(weights)
}

/// The name of the weights that a `weight_scale` or `weight_scale_inv` is for.
fn usually_scaled(name: &str) -> Option<&str> {
    let is_usual = matches!(split_name(name).1, "weight_scale" | "weight_scale_inv");
    is_usual.then(|| name.trim_end_matches("_inv").trim_end_matches("_scale"))
}

/// The name of the fp8 codes that a tensor scales: Mistral's, DeepSeek-V4's, or a stack of experts.
fn otherwise_scaled<'a>(scales: &Tensor, unclaimed: &Unclaimed<'a>, is_declared: bool) -> Option<&'a str> {
    let part = split_name(&scales.name).1;
    let name = match part {
        "qscale_weight" | "scale" => format!("{}weight", scales.name.strip_suffix(part)?),
        _ => scales.name.trim_end_matches("_inv").strip_suffix("_scale")?.to_owned(),
    };
    let codes =
        unclaimed.get(name.as_str()).filter(|codes| codes.dtype == Dtype::F8_E4M3 && codes.dtype != scales.dtype)?;
    let is_known = match part {
        "qscale_weight" => true,
        "scale" => is_declared || scales.dtype == Dtype::F8_E8M0,
        _ => is_declared || codes.shape.len() == 3,
    };
    (is_known && codes.shape.len() >= 2).then_some(&codes.name)
}

impl Weights<'_> {
    pub fn is_quantized(&self) -> bool {
        self.scaling.is_some()
    }

    pub fn shape(&self) -> &[usize] {
        self.scaling.as_ref().map_or(&self.stored.shape, |scaling| &scaling.shape)
    }

    pub fn as_plain(&self, dtype: Dtype) -> Plain<'_> {
        Plain { name: self.name, dtype, rank: self.shape().len() }
    }

    pub fn count(&self) -> usize {
        self.shape().iter().product()
    }

    /// The type in which `read` gives the values; `None` if they are not floats.
    pub fn float(&self) -> Option<Float> {
        if self.is_quantized() { Some(Float::F32) } else { Float::stored_as(self.stored.dtype) }
    }

    /// Ranges for `read` start and end at multiples of this, and on whole bytes.
    pub fn granule(&self) -> usize {
        self.scaling.as_ref().map_or(1, |scaling| scaling.matrix_shape()[1])
    }

    /// A range of the elements, in little-endian order.
    pub fn read<'b>(&self, elements: Range<usize>, buffers: &'b mut ReadBuffers) -> Result<&'b [u8]> {
        if let Some(scaling) = &self.scaling {
            let columns = scaling.matrix_shape()[1];
            scaling.dequantize(self.stored, elements.start / columns..elements.end / columns, buffers)?;
        } else {
            let bits = self.stored.dtype.bitsize();
            self.stored.read(elements.start * bits / 8..elements.end * bits / 8, &mut buffers.values)?;
        }
        Ok(&buffers.values)
    }
}
