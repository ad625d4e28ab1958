//! Deciding what becomes of each tensor and where it goes, before any data is read.

use crate::architectures::Architecture;
use crate::arguments::Options;
use crate::config::{Config, QUANTIZATION_KEY};
use crate::foreign::{check_unquantized, is_about_layers};
use crate::format::{Float, Format, Quantization};
use crate::header::{Header, byte_count, is_own_hash};
use crate::ignore::ignore_list;
use crate::input::Input;
use crate::layers::{self, Fusion, Kept};
use crate::model::{Model, Shard};
use crate::names::{module_of, scaled_activation};
use crate::weights::{Weights, find_weights};
use anyhow::{Context, Result, anyhow, bail, ensure};
use glob::Pattern;
use safetensors::Dtype;
use safetensors::tensor::TensorInfo;
use serde_json::Value;
use std::cmp::Reverse;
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

/// Where a task writes in its file. Only a quantised layer has more than `values`, which are then its codes.
#[derive(Clone, Copy, Default)]
pub struct Places {
    pub values: u64,
    pub scales: u64,
    /// The layer's shape, or its global scale.
    pub extra: u64,
}

/// An output file, but for the tensors' data.
pub struct Layout {
    pub header: Vec<u8>,
    pub names: Vec<String>,
    /// One for each task.
    pub places: Vec<Places>,
    pub data_bytes: u64,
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
                quantized_type(format, input_type, &weights, &architecture)
            }
        };

        let names_type = model.own_config().is_some_and(|config| config.model_type().is_some());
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

    /// The modules whose layers it quantises.
    pub fn quantized_modules(&self) -> HashSet<&'a str> {
        let quantized = self.tasks.iter().filter(|task| matches!(task.action, Action::Quantize(_)));
        quantized.filter_map(|task| module_of(task.weights.name)).collect()
    }

    /// Where the model has no config, the `quantization_config` goes in the metadata.
    pub fn lay_out(&self, shard: &Shard, tasks: &[Task], quantized: &HashSet<&str>) -> Result<Layout> {
        let mut header = Header { metadata: shard.metadata.clone(), tensors: Vec::new() };
        header.metadata.remove(QUANTIZATION_KEY);
        if let Some(config) = &self.quantization_config {
            // What it said of those layers is no longer true.
            header.metadata.retain(|key, value| !is_about_layers(key, value, quantized));
            if self.model.own_config().is_none() {
                header.metadata.insert(QUANTIZATION_KEY.into(), config.to_string());
            }
        }
        let mut tensors = Vec::new();
        for (index, task) in tasks.iter().enumerate() {
            let outputs = task.outputs(self.model_type).into_iter().enumerate();
            tensors.extend(outputs.map(|(part, output)| (index, part, output)));
        }
        if tasks.len() != shard.tensors.len() || tasks.iter().any(|task| !matches!(task.action, Action::Copy)) {
            header.metadata.retain(|key, _| !is_own_hash(key));
            // The widest types come first, which aligns every tensor.
            tensors.sort_by_key(|(.., (_, dtype, _))| Reverse(dtype.bitsize()));
        }
        let (mut starts, mut end) = (vec![[0; 3]; tasks.len()], 0usize);
        for (index, part, (name, dtype, shape)) in tensors {
            let start = end;
            let checked_end = byte_count(dtype, &shape).and_then(|bytes| start.checked_add(bytes));
            end = checked_end.with_context(|| format!("tensor {name:?} of shape {shape:?} is too large as {dtype}"))?;
            starts[index][part] = start as u64;
            header.tensors.push((name, TensorInfo { dtype, shape, data_offsets: (start, end) }));
        }
        let bytes = header.to_bytes()?;
        let in_file = starts.into_iter().map(|starts| starts.map(|start| start + bytes.len() as u64));
        Ok(Layout {
            places: in_file.map(|[values, scales, extra]| Places { values, scales, extra }).collect(),
            names: header.tensors.into_iter().map(|(name, _)| name).collect(),
            header: bytes,
            data_bytes: end as u64,
        })
    }
}

impl Task<'_> {
    /// The name, type and shape of each tensor that it writes, in the order of [`Places`].
    fn outputs(&self, model_type: Float) -> Vec<(String, Dtype, Vec<usize>)> {
        let shape = self.weights.shape();
        let tensor = |suffix, dtype, shape: &[usize]| (format!("{}{suffix}", self.weights.name), dtype, shape.to_vec());
        let format = match self.action {
            Action::Copy => return vec![tensor("", self.weights.stored.dtype, shape)],
            Action::Cast(float) => return vec![tensor("", float.stored, shape)],
            Action::Quantize(format) => format,
        };
        let codes = format.codes();
        let mut outputs = vec![
            tensor(codes.suffix, codes.stored, &[shape[0], shape[1] / codes.per_element]),
            tensor("_scale", format.stored_scale_type(model_type), &format.scale_shape([shape[0], shape[1]])),
        ];
        outputs.extend(format.has_integer_codes().then(|| tensor("_shape", Dtype::I64, &[2])));
        outputs.extend(format.has_tensor_scale().then(|| tensor("_global_scale", Dtype::F32, &[1])));
        outputs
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
    let bits = weights.float().filter(|float| float.bits() > target.bits() && !weights.is_quantized())?.bits();
    if bits > input_type.bits() || (target.bits() < 32 && architecture.is_wide(weights.name)) {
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
