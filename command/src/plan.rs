//! Deciding what becomes of each tensor, before any data is read.

use crate::architectures::Architecture;
use crate::arguments::Options;
use crate::config::Config;
use crate::foreign::check_unquantized;
use crate::format::{Float, Format, Quantization};
use crate::ignore::ignore_list;
use crate::input::Input;
use crate::layers::{self, Fusion, Kept};
use crate::model::Model;
use crate::names::scaled_activation;
use crate::weights::{Weights, find_weights};
use anyhow::{Context, Result, anyhow, bail, ensure};
use glob::Pattern;
use safetensors::Dtype;
use serde_json::Value;
use std::collections::HashSet;

pub struct Plan<'a> {
    pub model: &'a Model,
    /// In the order of the shards.
    pub tasks: Vec<Task<'a>>,
    /// The type that the output is loaded in.
    pub model_type: Float,
    pub quantization_config: Option<Value>,
    pub fusion: Fusion,
}

pub struct Task<'a> {
    pub weights: Weights<'a>,
    pub action: Action,
    pub kept: Option<Kept>,
    /// The type that a loader will cast a kept tensor to, if it is not the one that it did.
    pub loaded_as: Option<Float>,
}

#[derive(Clone, Copy)]
pub enum Action {
    Copy,
    Cast(Float),
    Quantize(&'static Quantization),
}

/// By the name of the weights or of their packed codes, with or without that of a pipeline's part.
pub fn matches(pattern: &Pattern, model: &Model, weights: &Weights) -> bool {
    let is_match =
        |name: &str| pattern.matches(name) || (model.part().is_some() && pattern.matches(&model.full_name(name)));
    is_match(weights.name) || is_match(&weights.stored.name)
}

pub fn unverified(cause: anyhow::Error) -> anyhow::Error {
    anyhow!("{cause:#}; --unverified quantises it regardless")
}

impl<'a> Plan<'a> {
    pub fn for_each_model(input: &'a Input, format: Format, options: &Options) -> Result<Vec<Self>> {
        let plan = |model: &'a Model| match (model.part(), format) {
            (None, _) => Self::new(model, format, options),
            (Some(part), Format::Cast(_)) => Self::new(model, format, options).with_context(|| format!("in {part:?}")),
            (Some(_), Format::Quantized(_)) => {
                bail!("a pipeline can only be cast: diffusers loads no compressed-tensors")
            }
        };
        input.models.iter().map(plan).collect()
    }

    fn new(model: &'a Model, format: Format, options: &Options) -> Result<Self> {
        let weights = find_weights(model)?;
        let architecture = Architecture::of(model.config.as_ref());
        let (input_type, fusion) = (input_type(model.config.as_ref(), &weights), Fusion::of(&architecture));
        let reason = |each: &Weights| match () {
            _ if each.float().is_none() => Some(Kept::NotFloat),
            _ if options.keep.iter().any(|pattern| matches(pattern, model, each)) => Some(Kept::Asked),
            _ => scaled_activation(each.name).map(|_| Kept::Scale),
        };
        let mut kept: Vec<_> = weights.iter().map(reason).collect();
        let model_type = match format {
            Format::Cast(target) => {
                for (kept, each) in kept.iter_mut().zip(&weights).filter(|_| !options.cast_all) {
                    *kept = kept.or_else(|| reason_not_to_cast(each, input_type, target, &architecture));
                }
                // No loader computes in a narrow type, so such weights are widened to the type that the model had.
                if target.is_narrow() { input_type } else { target }
            }
            Format::Quantized(format) => {
                let verified = model.config.as_ref().filter(|_| !options.unverified);
                verified.map_or(Ok(()), |config| check_model(model, config, &architecture)).map_err(unverified)?;
                layers::choose(format, &architecture, &weights, &mut kept);
                if !kept.contains(&None) && kept.contains(&Some(Kept::ByEngines)) {
                    ensure!(options.unverified, unverified(anyhow!("vLLM takes scales for none of its linear layers")));
                    kept.iter_mut().for_each(|kept| *kept = kept.filter(|&kept| kept != Kept::ByEngines));
                }
                if model.config.is_some() {
                    layers::fit_engines(format, &fusion, &weights, &mut kept);
                }
                layers::check_gain(&weights, &kept)?;
                let experts = layers::experts(&weights, &kept);
                let checked = verified.map_or(Ok(()), |config| architecture.check_format(config, format.name, experts));
                checked.map_err(unverified)?;
                let model_type = quantized_type(format, input_type, &weights, &architecture);
                if verified.is_some() && experts.are_any_kept && model_type != input_type {
                    let (old, new) = (input_type.dtype, model_type.dtype);
                    let cause = anyhow!("transformers would leave the kept experts as {old}: cast it to {new} first");
                    return Err(unverified(cause));
                }
                model_type
            }
        };

        let names_type =
            model.own_config().is_some_and(|config| config.model_type().is_some() || config.dtype().is_some());
        let narrows = names_type && model_type != input_type && model_type.bits() <= input_type.bits();
        let task = |(weights, kept): (Weights<'a>, Option<Kept>)| {
            let is_wide = architecture.is_wide(weights.name)
                || (model_type == Float::F16 && architecture.is_wide_in_f16(weights.name));
            let is_narrowed = !is_wide && weights.float().is_some_and(|float| float != model_type);
            let loaded_as =
                Some(model_type).filter(|_| narrows && is_narrowed && kept.is_some_and(|kept| kept != Kept::Scale));
            Task { action: action(&weights, kept, format, input_type), weights, kept, loaded_as }
        };
        let tasks: Vec<_> = weights.into_iter().zip(kept).map(task).collect();

        let with_fate = |is_kept: bool| -> Vec<_> {
            tasks.iter().filter(|task| task.kept.is_some() == is_kept).map(|task| &task.weights).collect()
        };
        let (mut quantization_config, mut ignored) = (None, None);
        if let Format::Quantized(format) = format {
            let ignore = ignore_list(&with_fate(false), &with_fate(true));
            ignored = Some(ignore.iter().cloned().collect());
            quantization_config = Some(format.config(ignore));
        }
        check_readable(&tasks, ignored.as_ref())?;
        Ok(Self { model, tasks, model_type, quantization_config, fusion })
    }

    pub fn tasks_of(&self, shard: usize) -> &[Task<'a>] {
        let first_of = |shard| self.tasks.partition_point(|task| task.weights.shard < shard);
        &self.tasks[first_of(shard)..first_of(shard + 1)]
    }
}

fn check_model(model: &Model, config: &Config, architecture: &Architecture) -> Result<()> {
    match &model.folder {
        None => {
            Err(anyhow!("a loader would go by {:?}, which would not have the format: give the folder", config.path))
        }
        Some(_) => architecture.check(config),
    }
}

fn reason_not_to_cast(
    weights: &Weights,
    input_type: Float,
    target: Float,
    architecture: &Architecture,
) -> Option<Kept> {
    let own = weights.float().filter(|&own| own != target && own.bits() >= target.bits() && !weights.is_quantized())?;
    if target.bits() < 32 && !own.is_narrow() && architecture.is_wide(weights.name) {
        return Some(Kept::Wide);
    }
    if own.bits() == target.bits() {
        return None;
    }
    if own.bits() > input_type.bits() {
        return Some(Kept::Wide);
    }
    // Norms, biases and variances need more than a narrow type, and weigh nothing.
    let is_vector = weights.shape().iter().filter(|&&length| length > 1).count() < 2;
    (target.is_narrow() && is_vector).then_some(Kept::Vector)
}

fn action(weights: &Weights, kept: Option<Kept>, format: Format, input_type: Float) -> Action {
    match (kept, format) {
        // Codes mean nothing without the config that they came with.
        (Some(_), _) if weights.is_quantized() => Action::Cast(input_type),
        (Some(_), _) => Action::Copy,
        (None, Format::Cast(float)) if !weights.is_quantized() && weights.float() == Some(float) => Action::Copy,
        (None, Format::Cast(float)) => Action::Cast(float),
        (None, Format::Quantized(format)) => Action::Quantize(format),
    }
}

/// The type that a quantised model is to be loaded in.
fn quantized_type(format: &Quantization, input_type: Float, weights: &[Weights], architecture: &Architecture) -> Float {
    // As it dequantises, transformers gives every `weight` the model's type, even one that would overflow in f16.
    let needs_f32 = |each: &Weights| each.name.ends_with("weight") && architecture.is_wide_in_f16(each.name);
    match input_type {
        _ if format.has_narrow_scales() => Float::BF16,
        Float::F16 if weights.iter().any(needs_f32) => Float::F32,
        _ => input_type,
    }
}

/// Holds the output to the rule for inputs, so that the command writes nothing that it would refuse to read.
fn check_readable(tasks: &[Task], ignored: Option<&HashSet<String>>) -> Result<()> {
    let plain = tasks.iter().filter_map(|Task { weights, action, .. }| match action {
        Action::Copy => Some(weights.as_plain(weights.stored.dtype)),
        Action::Cast(float) => Some(weights.as_plain(float.stored)),
        Action::Quantize(_) => None,
    });
    check_unquantized(&plain.collect::<Vec<_>>(), ignored)
        .context("the output could not be read again, so choose another format, or change what --keep matches")
}

/// The model's own type: the config's, unless no tensor bears that out, and else that of most of the plain weights.
fn input_type(config: Option<&Config>, weights: &[Weights]) -> Float {
    let is_in_use = |float: &Float| {
        weights
            .iter()
            .any(|each| each.is_quantized() || each.float().is_some_and(|own| own == *float || own.is_narrow()))
    };
    config.and_then(Config::dtype).filter(is_in_use).unwrap_or_else(|| {
        let counted = [Dtype::F64, Dtype::F32, Dtype::F16, Dtype::BF16].map(|dtype| {
            let of_type = weights.iter().filter(|each| each.stored.dtype == dtype);
            (of_type.map(Weights::count).sum::<usize>(), dtype)
        });
        let commonest = counted.into_iter().max_by_key(|&(count, _)| count);
        commonest.and_then(|(_, dtype)| Float::stored_as(dtype)).unwrap_or(Float::BF16)
    })
}
