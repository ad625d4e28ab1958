//! Choosing the layers to quantise, and telling a loader which they are.
//!
//! A checkpoint does not say what a matrix is for. So a layer counts as linear only if it is in one of the model's
//! numbered blocks, under a name that linear layers are known to have. The loader expects scales for all of its own
//! linear layers but those that the config tells it to ignore, and goes on without them if they are missing.

use crate::architectures::{NEED_PLAIN_WEIGHTS, REARRANGED, RENAMED, UNTRANSPOSED_GPT, find_in};
use crate::config::Config;
use crate::convention::split_name;
use crate::format::{MAX_STRIP, Quantization};
use crate::weights::Weights;
use anyhow::{Result, bail, ensure};
use serde_json::Value;
use std::collections::{BTreeSet, HashSet};
use std::iter;

const LINEAR_NAMES: &str = "
    q_proj k_proj v_proj o_proj out_proj qkv_proj gate_proj up_proj down_proj gate_up_proj
    q_a_proj q_b_proj kv_a_proj_with_mqa kv_b_proj in_proj in_proj_qkv in_proj_z qkv proj
    query key value dense query_proj key_proj value_proj intermediate_dense output_dense
    query_key_value dense_h_to_4h dense_4h_to_h q_lin k_lin v_lin out_lin lin1 lin2
    fc1 fc2 fc_in fc_out linear1 linear2 linear_fc1 linear_fc2
    q k v o wi wi_0 wi_1 wq wk wv wo w1 w2 w3 Wqkv Wi Wo";
const GPT_NAMES: [&str; 3] = ["c_attn", "c_proj", "c_fc"];

/// Engines multiply by each of these sets as one matrix, with one global scale.
const FUSED_NAMES: [&[&str]; 6] = [
    &["q_proj", "k_proj", "v_proj"],
    &["query", "key", "value"],
    &["wq", "wk", "wv"],
    &["q_a_proj", "kv_a_proj_with_mqa"],
    &["gate_proj", "up_proj"],
    &["w1", "w3"],
];

/// Every module with no number in its name. That covers heads that are tied or added later, and so are not in the file.
const OUTSIDE_BLOCKS: &str = r"re:(?!(.*\.)?\d+(\.|$)).*";

/// Why a tensor stays in its own type.
#[derive(Clone, Copy, PartialEq)]
pub enum Kept {
    Asked,
    NotFloat,
    Scale,
    NotLinear,
    Undivided,
    TooWide,
}

impl Kept {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Asked => "matched by --keep",
            Self::NotFloat => "not a float",
            Self::Scale => "a scale for activations",
            Self::NotLinear => "not a known linear layer",
            Self::Undivided => "not divided by the groups",
            Self::TooWide => "too wide",
        }
    }
}

pub struct Layers<'a> {
    quantization: Quantization,
    architectures: Vec<&'a str>,
    is_encoder_decoder: bool,
    linear_names: HashSet<&'static str>,
}

fn module_of(name: &str) -> Option<&str> {
    name.strip_suffix(".weight")
}

fn is_number(part: &str) -> bool {
    !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_in_block(module: &str) -> bool {
    module.split('.').any(is_number)
}

fn is_expert(module: &str) -> bool {
    module.split('.').zip(module.split('.').skip(1)).any(|(part, next)| part == "experts" && is_number(next))
}

/// `c`, `b.c` and `a.b.c`, for `a.b.c`.
fn endings(module: &str) -> impl Iterator<Item = &str> {
    module.rmatch_indices('.').map(|(dot, _)| &module[dot + 1..]).chain([module])
}

/// The same for all the layers that must share a global scale.
pub fn fused_set(name: &str) -> (&str, &str) {
    let (parent, layer) = split_name(module_of(name).unwrap_or(name));
    (parent, FUSED_NAMES.iter().find(|set| set.contains(&layer)).map_or(layer, |set| set[0]))
}

impl<'a> Layers<'a> {
    pub fn new(quantization: Quantization, config: Option<&'a Config>, weights: &[Weights]) -> Result<Self> {
        let architectures: Vec<_> = config.into_iter().flat_map(Config::architectures).collect();
        if let Some(architecture) = find_in(REARRANGED, &architectures) {
            bail!(
                "cannot quantise a {architecture} model: transformers rearranges its linear layers as it loads them, \
                 and would lose their scales"
            );
        }
        let mut linear_names: HashSet<_> = LINEAR_NAMES.split_whitespace().collect();
        if find_in(UNTRANSPOSED_GPT, &architectures).is_some() {
            linear_names.extend(GPT_NAMES);
        } else if let Some(Weights { name, .. }) = weights.iter().find(|each| each.name.ends_with(".c_attn.weight")) {
            bail!(
                "cannot quantise this model: {name:?} is named as GPT-2's Conv1D layers are, whose weights are \
                 transposed and for which loaders read no scales; a cast to bf16 or f16 works"
            );
        }
        let is_encoder_decoder = config.is_some_and(Config::is_encoder_decoder);
        Ok(Self { quantization, architectures, is_encoder_decoder, linear_names })
    }

    fn is_linear(&self, weights: &Weights) -> bool {
        let (Some(module), [(1..), (1..)]) = (module_of(weights.name), weights.shape()) else { return false };
        let is_router_or_embedding = |part: &str| part == "gate" || part.contains("rout") || part.contains("embed");
        is_in_block(module)
            && self.linear_names.contains(split_name(module).1)
            && !module.split('.').any(is_router_or_embedding)
    }

    /// `None` for weights that can be quantised.
    pub fn reason_to_keep(&self, weights: &Weights) -> Option<Kept> {
        if !self.is_linear(weights) {
            return Some(Kept::NotLinear);
        }
        let (rows, columns) = (weights.shape()[0], weights.shape()[1]);
        if columns % self.quantization.group_length().unwrap_or(1) != 0 {
            return Some(Kept::Undivided);
        }
        (self.quantization.block()[0].min(rows) * columns > MAX_STRIP).then_some(Kept::TooWide)
    }

    /// The `quantization_config`, or an error if none would make the model load right.
    pub fn config(&self, quantized: &[&Weights], kept: &[(&Weights, Kept)]) -> Result<Value> {
        let kept_linear: Vec<_> = kept.iter().copied().filter(|(weights, _)| self.is_linear(weights)).collect();
        self.check_loadable(quantized, &kept_linear)?;
        let mut config = self.quantization.config(ignore_list(quantized, kept));
        // transformers otherwise dequantises when the whole model is first called. That is too late for some, and
        // `generate` calls an encoder by itself.
        let is_packed = self.quantization.codes().per_element > 1;
        if self.is_encoder_decoder || (is_packed && find_in(NEED_PLAIN_WEIGHTS, &self.architectures).is_some()) {
            config["dequantize"] = true.into();
        }
        Ok(config)
    }

    fn check_loadable(&self, quantized: &[&Weights], kept_linear: &[(&Weights, Kept)]) -> Result<()> {
        use Quantization::{Fp8, Fp8Block, Int4, Mxfp4, Mxfp8};
        let format = self.quantization.name();
        if let (Some(architecture), [(Weights { name, .. }, kept), ..]) =
            (find_in(RENAMED, &self.architectures), kept_linear)
        {
            bail!(
                "cannot keep {name:?} ({}) while quantising the rest: transformers renames the layers of a \
                 {architecture} model, so the config cannot list it",
                kept.reason()
            );
        }
        match kept_linear {
            _ if !quantized.is_empty() => {}
            [] => bail!("nothing to quantise: no linear layer is recognised, such as \"layers.0.mlp.up_proj.weight\""),
            [(Weights { name, .. }, kept), ..] => {
                bail!("nothing to quantise: every linear layer is kept, such as {name:?} ({})", kept.reason())
            }
        }
        // transformers joins a block's experts into one array, and dequantises them on a path of their own.
        if !self.architectures.is_empty() {
            if let Some(Weights { name, .. }) = quantized.iter().find(|each| is_expert(each.name)) {
                ensure!(
                    matches!(self.quantization, Fp8 | Int4 | Mxfp4),
                    "cannot quantise a mixture of experts to {format}: transformers reads the scales of experts such \
                     as {name:?} only in fp8, int4 and mxfp4"
                );
            }
            if let Some((Weights { name, .. }, kept)) = kept_linear.iter().find(|(each, _)| is_expert(each.name)) {
                let keeps_all = !quantized.iter().any(|each| is_expert(each.name));
                ensure!(
                    keeps_all && matches!(self.quantization, Fp8 | Fp8Block | Mxfp8),
                    "cannot keep the expert {name:?} ({}) in a {format} model: transformers would not load it",
                    kept.reason()
                );
            }
        }
        Ok(())
    }
}

fn ignore_list(quantized: &[&Weights], kept: &[(&Weights, Kept)]) -> Vec<String> {
    // Loaders add and drop prefixes, so a module in a block is also listed by its shortest distinct ending.
    let taken: HashSet<_> = quantized.iter().filter_map(|each| module_of(each.name)).flat_map(endings).collect();
    let (mut names, mut patterns) = (BTreeSet::from(["lm_head"]), BTreeSet::new());
    for (weights, _) in kept {
        let Some(module) = module_of(weights.name) else { continue };
        // A loader would take these for a pattern and a class.
        if !module.starts_with("re:") && !matches!(module, "Linear" | "Module") {
            names.insert(module);
        }
        if weights.shape().len() == 2 && is_in_block(module) {
            patterns.insert(pattern_for(module, endings(module).find(|ending| !taken.contains(ending))));
        }
    }
    names.into_iter().chain([OUTSIDE_BLOCKS]).map(String::from).chain(patterns).collect()
}

/// A Python regular expression for modules with that ending, or else for the module alone.
fn pattern_for(module: &str, ending: Option<&str>) -> String {
    let escaped = |text: &str| -> String {
        let backslash = |character: char| (character.is_ascii_punctuation() && character != '_').then_some('\\');
        text.chars().flat_map(|character| backslash(character).into_iter().chain(iter::once(character))).collect()
    };
    // transformers loads a multimodal model's `language_model.model` as `language_model`.
    match (module.strip_prefix("language_model.model."), ending) {
        (Some(rest), _) if ending.is_none_or(|ending| ending.len() > rest.len()) => {
            format!(r"re:(.*\.)?language_model(\.model)?\.{}$", escaped(rest))
        }
        (_, Some(ending)) => format!(r"re:(.*\.)?{}$", escaped(ending)),
        (_, None) => format!("re:{}$", escaped(module)),
    }
}
