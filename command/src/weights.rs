//! The input as values: a plain tensor, or the tensors of a quantised layer taken as one.

use crate::convention::{Activation, Encoding, Plain, check_unquantized, read_declared, scaled_activation, split_name};
use crate::dequantize::{ReadBuffers, Scaling, Unclaimed, claim_layer};
use crate::format::Float;
use crate::model::{Model, Tensor};
use anyhow::{Context, Result};
use glob::Pattern;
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
    let declared = read_declared(model)?;
    let encodings = declared.as_ref().map_or_else(Encoding::evident, |declared| declared.encodings.clone());
    let mut unclaimed: Unclaimed = model.tensors().map(|tensor| (tensor.name.as_str(), tensor)).collect();
    let mut layers = HashMap::new();
    for scales in model.tensors() {
        if matches!(split_name(&scales.name).1, "weight_scale" | "weight_scale_inv") {
            let name = scales.name.trim_end_matches("_inv").trim_end_matches("_scale");
            let layer = claim_layer(name, scales, &mut unclaimed, &encodings, declared.is_some());
            let (codes, scaling) = layer.with_context(|| format!("cannot dequantise {name:?}"))?;
            layers.insert(codes.name.as_str(), (name, Box::new(scaling)));
        }
    }
    let modules: HashSet<_> = layers.values().map(|(name, _)| split_name(name).0).collect();
    unclaimed.retain(|name, _| match scaled_activation(name) {
        Some(Activation::Layer) => !modules.contains(split_name(name).0),
        Some(Activation::Cache) => !declared.as_ref().is_some_and(|declared| declared.has_quantized_cache),
        None => true,
    });
    let mut weights = Vec::new();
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
    check_unquantized(&plain, declared.as_ref())?;
    Ok(weights)
}

impl Weights<'_> {
    pub fn is_quantized(&self) -> bool {
        self.scaling.is_some()
    }

    /// By its own name, or by that of its packed codes.
    pub fn matches(&self, pattern: &Pattern) -> bool {
        pattern.matches(self.name) || pattern.matches(&self.stored.name)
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
        self.scaling.as_ref().map_or(1, |scaling| scaling.shape[1])
    }

    /// A range of the elements, in little-endian order.
    pub fn read<'b>(&self, elements: Range<usize>, buffers: &'b mut ReadBuffers) -> Result<&'b [u8]> {
        if let Some(scaling) = &self.scaling {
            let columns = scaling.shape[1];
            scaling.dequantize(self.stored, elements.start / columns..elements.end / columns, buffers)?;
        } else {
            let bits = self.stored.dtype.bitsize();
            self.stored.read(elements.start * bits / 8..elements.end * bits / 8, &mut buffers.values)?;
        }
        Ok(&buffers.values)
    }
}
