//! Choosing the layers to quantise.
//!
//! A checkpoint does not say what a matrix is for. So a layer counts as linear only if it is in one of the model's
//! numbered blocks, under a name that linear layers are known to have.

use crate::architectures::{Architecture, Experts};
use crate::foreign::holders;
use crate::format::{MAX_STRIP, Quantization};
use crate::names::{is_in_block, module_of, owner_of_expert, scaled_activation, split_name};
use crate::weights::Weights;
use anyhow::{Result, bail, ensure};
use std::collections::{HashMap, HashSet};

const LINEAR_NAMES: &str = "
    q_proj k_proj v_proj o_proj out_proj qkv_proj gate_proj up_proj down_proj gate_up_proj
    q_a_proj q_b_proj kv_a_proj_with_mqa kv_b_proj in_proj in_proj_qkv in_proj_qkvz in_proj_z qkv proj
    query key value dense query_proj key_proj value_proj intermediate_dense output_dense
    query_key_value dense_h_to_4h dense_4h_to_h q_lin k_lin v_lin out_lin lin1 lin2
    fc1 fc2 fc_in fc_out linear1 linear2 linear_fc1 linear_fc2 c_attn c_proj c_fc
    q k v o wi wi_0 wi_1 wq wk wv wo w1 w2 w3 Wqkv Wi Wo";

/// Engines multiply by each of these sets as one matrix, in whatever architecture they find them.
const FUSED_SETS: [&str; 7] = [
    "q_proj+k_proj+v_proj",
    "query+key+value",
    "wq+wk+wv",
    "q_a_proj+kv_a_proj_with_mqa",
    "in_proj_qkv+in_proj_z",
    "gate_proj+up_proj",
    "w1+w3",
];

/// Why a tensor stays in its own type.
#[derive(Clone, Copy, PartialEq)]
pub enum Kept {
    Asked,
    NotFloat,
    Scale,
    Wide,
    Vector,
    NotLinear,
    ByEngines,
    Fused,
    Undivided,
    PartTiles,
    TooLong,
}

impl Kept {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Asked => "matched by --keep",
            Self::NotFloat => "not a float",
            Self::Scale => "a scale for activations",
            Self::Wide => "held wide by the model",
            Self::Vector => "not a matrix",
            Self::NotLinear => "not a known linear layer",
            Self::ByEngines => "not quantised in vLLM",
            Self::Fused => "fused with a layer that is kept",
            Self::Undivided => "not divided by the groups",
            Self::PartTiles => "not in whole tiles, as engines need",
            Self::TooLong => "too wide",
        }
    }
}

/// Which layers engines fuse. Such layers share one global scale, and are quantised all or none.
pub struct Fusion {
    /// For each name, one that stands for its set.
    leaders: HashMap<&'static str, &'static str>,
    /// The names of layers whose rows another's follow.
    followed: HashSet<&'static str>,
}

impl Fusion {
    pub fn of(architecture: &Architecture) -> Self {
        let mut fusion = Self { leaders: HashMap::new(), followed: HashSet::new() };
        for set in FUSED_SETS.into_iter().chain(architecture.fused_sets()) {
            let names: Vec<_> = set.split('+').collect();
            fusion.followed.extend(&names[..names.len() - 1]);
            // Sets that share a layer become one.
            let joined: Vec<_> = names.iter().filter_map(|name| fusion.leaders.get(name).copied()).collect();
            fusion.leaders.values_mut().filter(|leader| joined.contains(leader)).for_each(|leader| *leader = names[0]);
            fusion.leaders.extend(names.iter().map(|&name| (name, names[0])));
        }
        fusion
    }

    /// The same for all the modules of one set.
    pub fn set_of<'a>(&self, module: &'a str) -> (&'a str, &'a str) {
        let (parent, layer) = split_name(module);
        (parent, self.leaders.get(layer).copied().unwrap_or(layer))
    }
}

/// A matrix that is a module's `weight`, and its place among the model's weights.
struct Matrix<'a> {
    index: usize,
    module: &'a str,
    rows: usize,
    columns: usize,
}

fn matrices<'a>(weights: &[Weights<'a>]) -> impl Iterator<Item = Matrix<'a>> {
    weights.iter().enumerate().filter_map(|(index, each)| match *each.shape() {
        [rows @ (1..), columns @ (1..)] => Some(Matrix { index, module: module_of(each.name)?, rows, columns }),
        _ => None,
    })
}

/// Gives a reason in `kept` to each of the weights that is not to be quantised.
pub fn choose(format: &Quantization, architecture: &Architecture, weights: &[Weights], kept: &mut [Option<Kept>]) {
    let linear_names: HashSet<_> = LINEAR_NAMES.split_whitespace().collect();
    // A linear layer holds only its weight and bias.
    let mut not_linear = HashSet::new();
    for each in weights {
        not_linear.extend(holders(each.name).skip(module_of(each.name).is_some().into()));
    }
    let is_router_or_embedding = |part: &str| part == "gate" || part.contains("rout") || part.contains("embed");
    let mut reasons = vec![Some(Kept::NotLinear); weights.len()];
    for Matrix { index, module, rows, columns } in matrices(weights) {
        let is_linear = is_in_block(module)
            && linear_names.contains(split_name(module).1)
            && !not_linear.contains(module)
            && !module.split('.').any(is_router_or_embedding);
        reasons[index] = match () {
            _ if !is_linear => continue,
            _ if architecture.is_wide(weights[index].name) => Some(Kept::Wide),
            _ if architecture.keeps(module) => Some(Kept::ByEngines),
            _ if columns % format.column_multiple() != 0 => Some(Kept::Undivided),
            _ if format.block()[0].min(rows) * columns > MAX_STRIP => Some(Kept::TooLong),
            _ => None,
        };
    }
    kept.iter_mut().zip(reasons).for_each(|(kept, reason)| *kept = kept.or(reason));
}

/// Keeps the layers that an engine could not load or run quantised, given those that are kept already.
pub fn fit_engines(format: &Quantization, fusion: &Fusion, weights: &[Weights], kept: &mut [Option<Kept>]) {
    if let [height @ (2..), width] = format.block() {
        let mut set_sizes = HashMap::new();
        matrices(weights).for_each(|matrix| *set_sizes.entry(fusion.set_of(matrix.module)).or_insert(0) += 1);
        // The kernels take only whole groups of activations. A model that has none is left for transformers to run.
        let suits_kernels = matrices(weights).any(|matrix| kept[matrix.index].is_none() && matrix.columns % width == 0);
        for Matrix { index, module, rows, columns } in matrices(weights) {
            let layer = split_name(module).1;
            let is_followed = fusion.followed.contains(layer) && set_sizes[&fusion.set_of(module)] > 1;
            // No tile may span two parts of a fused layer, also where the checkpoint has them as one.
            let parts_fit = match layer {
                // Mamba's has five parts, whose sizes its shape does not show.
                "in_proj" => false,
                "gate_up_proj" => rows % (2 * height) == 0,
                "qkv" | "qkv_proj" | "Wqkv" | "c_attn" | "query_key_value" => {
                    rows % height == 0 && rows.abs_diff(columns) % (2 * height) == 0
                }
                _ => !is_followed || rows % height == 0,
            };
            if !parts_fit || (suits_kernels && columns % width != 0) {
                kept[index].get_or_insert(Kept::PartTiles);
            }
        }
    }
    // A block's experts are one array to every loader.
    let set_of = |module| owner_of_expert(module).map_or(fusion.set_of(module), |owner| (owner, "experts"));
    let kept_sets: HashSet<_> =
        matrices(weights).filter(|matrix| kept[matrix.index].is_some()).map(|matrix| set_of(matrix.module)).collect();
    for matrix in matrices(weights).filter(|matrix| kept_sets.contains(&set_of(matrix.module))) {
        kept[matrix.index].get_or_insert(Kept::Fused);
    }
}

pub fn experts(weights: &[Weights], kept: &[Option<Kept>]) -> Experts {
    let experts = || matrices(weights).filter(|matrix| owner_of_expert(matrix.module).is_some());
    Experts {
        are_any_quantized: experts().any(|matrix| kept[matrix.index].is_none()),
        are_any_kept: experts().any(|matrix| kept[matrix.index].is_some()),
    }
}

/// Fails if nothing is quantised, or if most of the model is in layers that are not known.
pub fn check_gain(weights: &[Weights], kept: &[Option<Kept>]) -> Result<()> {
    let reasons = || weights.iter().zip(kept).filter_map(|(weights, kept)| Some((weights, (*kept)?)));
    if kept.iter().all(Option::is_some) {
        let is_layer = |weights: &Weights| weights.shape().len() == 2 && scaled_activation(weights.name).is_none();
        match reasons().find(|(each, kept)| is_layer(each) && !matches!(kept, Kept::NotLinear | Kept::NotFloat)) {
            Some((Weights { name, .. }, kept)) => {
                bail!("nothing to quantise: every linear layer is kept, such as {name:?} ({})", kept.reason())
            }
            None => {
                bail!("nothing to quantise: no linear layer is recognised, such as \"layers.0.mlp.up_proj.weight\"")
            }
        }
    }
    let unknown =
        reasons().filter(|(each, kept)| *kept == Kept::NotLinear && each.shape().len() >= 2 && is_in_block(each.name));
    let unknown: Vec<_> = unknown.map(|(weights, _)| weights).collect();
    let Some(largest) = unknown.iter().max_by_key(|each| each.count()) else { return Ok(()) };
    let count = |each: &Weights| each.count() as f64;
    let share = unknown.iter().copied().map(count).sum::<f64>() / weights.iter().map(count).sum::<f64>();
    ensure!(
        share <= 2.0 / 3.0,
        "little would be gained: {:.0}% of the model is not in known linear layers, such as {:?} of shape {:?}; to \
         quantise the rest, name those with --keep",
        100.0 * share,
        largest.name,
        largest.shape()
    );
    Ok(())
}
