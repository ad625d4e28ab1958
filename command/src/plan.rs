//! Deciding what becomes of each tensor and where it goes, before any data is read.

use crate::arguments::Arguments;
use crate::config::{Config, QUANTIZATION_KEY};
use crate::convention::{Declared, check_unquantized, scaled_activation};
use crate::format::{Float, Format, Quantization};
use crate::header::{Header, byte_count, is_own_hash};
use crate::layers::{Kept, Layers};
use crate::model::{Model, Shard};
use crate::weights::{Weights, find_weights};
use anyhow::{Context, Result};
use glob::Pattern;
use safetensors::Dtype;
use safetensors::tensor::TensorInfo;
use serde_json::Value;
use std::cmp::Reverse;

pub struct Plan<'a> {
    /// In the order of the shards.
    pub tasks: Vec<Task<'a>>,
    /// The type that the output is loaded in.
    pub model_type: Float,
    pub quantization_config: Option<Value>,
    pub unmatched_patterns: Vec<&'a Pattern>,
}

pub struct Task<'a> {
    pub weights: Weights<'a>,
    pub action: Action,
    pub kept: Option<Kept>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Copy,
    Cast(Float),
    Quantize(Quantization),
}

/// Where a task writes in its file. Only a quantised layer has more than `values`, which are then its codes.
#[derive(Clone, Copy, Default)]
pub struct Places {
    pub values: u64,
    pub scales: u64,
    /// int4's shape, or NVFP4's global scale.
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

impl<'a> Plan<'a> {
    pub fn new(model: &'a Model, arguments: &'a Arguments) -> Result<Self> {
        let weights = find_weights(model)?;
        let input_type = model.config.as_ref().and_then(Config::dtype).unwrap_or_else(|| commonest_type(&weights));
        let (model_type, layers) = match arguments.format {
            // No loader computes in a narrow type, so such weights are widened to the type that the model had.
            Format::Cast(float) => (if float.is_narrow() { input_type } else { float }, None),
            Format::Quantized(quantization) => {
                let layers = Layers::new(quantization, model.config.as_ref(), &weights)?;
                (if quantization.needs_bf16() { Float::BF16 } else { input_type }, Some(layers))
            }
        };
        let is_unmatched = |pattern: &&Pattern| !weights.iter().any(|each| each.matches(pattern));
        let unmatched_patterns = arguments.keep.iter().filter(is_unmatched).collect();
        let task = |weights| Task::new(weights, arguments, layers.as_ref(), input_type);
        let tasks: Vec<_> = weights.into_iter().map(task).collect();

        let mut quantization_config = None;
        if let Some(layers) = layers {
            let quantized: Vec<_> = tasks.iter().filter(|task| task.kept.is_none()).map(|task| &task.weights).collect();
            let kept: Vec<_> = tasks.iter().filter_map(|task| Some((&task.weights, task.kept?))).collect();
            quantization_config = Some(layers.config(&quantized, &kept)?);
        }
        check_readable(&tasks, quantization_config.as_ref())?;
        Ok(Self { tasks, model_type, quantization_config, unmatched_patterns })
    }

    pub fn tasks_of(&self, shard: usize) -> &[Task<'a>] {
        let first_of = |shard| self.tasks.partition_point(|task| task.weights.shard < shard);
        &self.tasks[first_of(shard)..first_of(shard + 1)]
    }

    /// Where the model has no config, the `quantization_config` goes in the metadata.
    pub fn lay_out(&self, shard: &Shard, tasks: &[Task], has_config: bool) -> Result<Layout> {
        let mut header = Header { metadata: shard.metadata.clone(), tensors: Vec::new() };
        header.metadata.remove(QUANTIZATION_KEY);
        if let Some(config) = self.quantization_config.as_ref().filter(|_| !has_config) {
            header.metadata.insert(QUANTIZATION_KEY.into(), config.to_string());
        }
        let mut tensors = Vec::new();
        for (index, task) in tasks.iter().enumerate() {
            let outputs = task.outputs(self.model_type).into_iter().enumerate();
            tensors.extend(outputs.map(|(part, output)| (index, part, output)));
        }
        if tasks.len() != shard.tensors.len() || tasks.iter().any(|task| task.action != Action::Copy) {
            header.metadata.retain(|key, _| !is_own_hash(key));
            // The widest types come first, which aligns every tensor.
            tensors.sort_by_key(|(.., (_, dtype, _))| Reverse(dtype.bitsize()));
        }
        let (mut starts, mut end) = (vec![[0; 3]; tasks.len()], 0usize);
        for (index, part, (name, dtype, shape)) in tensors {
            let start = end;
            end = byte_count(dtype, &shape).and_then(|bytes| start.checked_add(bytes)).with_context(|| {
                format!("tensor {name:?} of shape {shape:?} would end inside a byte as {dtype}: use --keep for it")
            })?;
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

impl<'a> Task<'a> {
    fn new(weights: Weights<'a>, arguments: &Arguments, layers: Option<&Layers>, input_type: Float) -> Self {
        let kept = if weights.float().is_none() {
            Some(Kept::NotFloat)
        } else if arguments.keep.iter().any(|pattern| weights.matches(pattern)) {
            Some(Kept::Asked)
        } else if scaled_activation(weights.name).is_some() {
            Some(Kept::Scale)
        } else {
            layers.and_then(|layers| layers.reason_to_keep(&weights))
        };
        let action = match (kept, arguments.format) {
            // Codes mean nothing without the config that they came with.
            (Some(_), _) if weights.is_quantized() => Action::Cast(input_type),
            (Some(_), _) => Action::Copy,
            (None, Format::Cast(float)) if !weights.is_quantized() && weights.float() == Some(float) => Action::Copy,
            (None, Format::Cast(float)) => Action::Cast(float),
            (None, Format::Quantized(quantization)) => Action::Quantize(quantization),
        };
        Self { weights, action, kept }
    }

    /// The name, type and shape of each tensor that it writes, in the order of [`Places`].
    fn outputs(&self, model_type: Float) -> Vec<(String, Dtype, Vec<usize>)> {
        let shape = self.weights.shape();
        let tensor = |suffix, dtype, shape: &[usize]| (format!("{}{suffix}", self.weights.name), dtype, shape.to_vec());
        let quantization = match self.action {
            Action::Copy => return vec![tensor("", self.weights.stored.dtype, shape)],
            Action::Cast(float) => return vec![tensor("", float.stored, shape)],
            Action::Quantize(quantization) => quantization,
        };
        let codes = quantization.codes();
        let mut outputs = vec![
            tensor(codes.suffix, codes.stored, &[shape[0], shape[1] / codes.per_element]),
            tensor(
                "_scale",
                quantization.stored_scale_type(model_type),
                &quantization.scale_shape([shape[0], shape[1]]),
            ),
        ];
        match quantization {
            Quantization::Int4 => outputs.push(tensor("_shape", Dtype::I64, &[2])),
            Quantization::Nvfp4 => outputs.push(tensor("_global_scale", Dtype::F32, &[1])),
            _ => {}
        }
        outputs
    }
}

/// Holds the output to the rule for inputs, so that the command writes nothing that it would refuse to read.
fn check_readable(tasks: &[Task], quantization_config: Option<&Value>) -> Result<()> {
    let plain = tasks.iter().filter_map(|Task { weights, action, .. }| match action {
        Action::Copy => Some(weights.as_plain(weights.stored.dtype)),
        Action::Cast(float) => Some(weights.as_plain(float.stored)),
        Action::Quantize(_) => None,
    });
    let declared = quantization_config.map(Declared::new).transpose()?;
    check_unquantized(&plain.collect::<Vec<_>>(), declared.as_ref())
        .context("the output could not be read again, so choose another format or change what --keep matches")
}

/// The type of most of the plain weights, among those that a model can compute in.
fn commonest_type(weights: &[Weights]) -> Float {
    let counted = [Dtype::F64, Dtype::F32, Dtype::F16, Dtype::BF16].map(|dtype| {
        let of_type = weights.iter().filter(|each| each.stored.dtype == dtype);
        (of_type.map(Weights::count).sum::<usize>(), dtype)
    });
    let commonest = counted.into_iter().max_by_key(|&(count, _)| count);
    commonest.and_then(|(_, dtype)| Float::stored_as(dtype)).unwrap_or(Float::BF16)
}
