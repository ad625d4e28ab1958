//! The tensors that a plan writes, and where each goes in its file.

use crate::config::QUANTIZATION_KEY;
use crate::foreign::is_about_layers;
use crate::format::Float;
use crate::header::{Metadata, byte_count, header_bytes, is_own_hash};
use crate::model::Shard;
use crate::names::module_of;
use crate::plan::{Action, Plan, Task};
use anyhow::{Context, Result};
use safetensors::Dtype;
use safetensors::tensor::TensorInfo;
use std::cmp::Reverse;
use std::collections::HashSet;

/// An output file, but for the tensors' data.
pub struct Layout {
    pub header: Vec<u8>,
    /// For each task, the offsets in the file of its [`outputs`].
    pub places: Vec<[u64; 3]>,
    pub data_bytes: u64,
}

pub struct OutputTensor {
    pub name: String,
    dtype: Dtype,
    shape: Vec<usize>,
}

/// What a task writes: its values, or else its codes, its scales, and perhaps its shape or its global scale.
pub fn outputs(task: &Task, model_type: Float) -> Vec<OutputTensor> {
    let Task { weights, action, .. } = task;
    let tensor = |suffix, dtype, shape: &[usize]| OutputTensor {
        name: [weights.name, suffix].concat(),
        dtype,
        shape: shape.to_vec(),
    };
    let format = match action {
        Action::Copy => return vec![tensor("", weights.stored.dtype, weights.shape())],
        Action::Cast(float) => return vec![tensor("", float.stored, weights.shape())],
        Action::Quantize(format) => format,
    };
    let (codes, [rows, columns]) = (format.codes(), [0, 1].map(|axis| weights.shape()[axis]));
    let mut outputs = vec![
        tensor(codes.suffix, codes.stored, &[rows, columns / codes.per_element]),
        tensor("_scale", format.stored_scale_type(model_type), &format.scale_shape([rows, columns])),
    ];
    outputs.extend(format.has_integer_codes().then(|| tensor("_shape", Dtype::I64, &[2])));
    outputs.extend(format.has_tensor_scale().then(|| tensor("_global_scale", Dtype::F32, &[1])));
    outputs
}

/// The modules whose layers a plan quantises.
pub fn quantized_modules<'a>(plan: &Plan<'a>) -> HashSet<&'a str> {
    let quantized = plan.tasks.iter().filter(|task| matches!(task.action, Action::Quantize(_)));
    quantized.filter_map(|task| module_of(task.weights.name)).collect()
}

impl Layout {
    pub fn new(plan: &Plan, shard: &Shard, tasks: &[Task], quantized: &HashSet<&str>) -> Result<Self> {
        let (mut metadata, mut order) = (converted_metadata(plan, shard, quantized), Vec::new());
        for (index, task) in tasks.iter().enumerate() {
            let outputs = outputs(task, plan.model_type).into_iter().enumerate();
            order.extend(outputs.map(|(part, output)| (index, part as u8, output.dtype)));
        }
        if tasks.len() != shard.tensors.len() || tasks.iter().any(|task| !matches!(task.action, Action::Copy)) {
            metadata.retain(|key, _| !is_own_hash(key));
            // The widest types come first, which aligns every tensor.
            order.sort_by_key(|(.., dtype)| Reverse(dtype.bitsize()));
        }
        let (mut places, mut end) = (vec![[0; 3]; tasks.len()], 0usize);
        let tensors = order.into_iter().map(|(index, part, _)| {
            let OutputTensor { name, dtype, shape } = outputs(&tasks[index], plan.model_type).swap_remove(part.into());
            let start = end;
            let checked_end = byte_count(dtype, &shape).and_then(|bytes| start.checked_add(bytes));
            end = checked_end.with_context(|| format!("tensor {name:?} of shape {shape:?} is too large as {dtype}"))?;
            places[index][usize::from(part)] = start as u64;
            Ok((name, TensorInfo { dtype, shape, data_offsets: (start, end) }))
        });
        let header = header_bytes(&metadata, tensors)?;
        places.as_flattened_mut().iter_mut().for_each(|place| *place += header.len() as u64);
        Ok(Self { header, places, data_bytes: end as u64 })
    }
}

/// Where the model has no config, the `quantization_config` goes in the metadata.
fn converted_metadata(plan: &Plan, shard: &Shard, quantized: &HashSet<&str>) -> Metadata {
    let mut metadata = shard.metadata.clone();
    metadata.remove(QUANTIZATION_KEY);
    if let Some(config) = &plan.quantization_config {
        // What it said of those layers is no longer true.
        metadata.retain(|key, value| !is_about_layers(key, value, quantized));
        if plan.model.own_config().is_none() {
            metadata.insert(QUANTIZATION_KEY.into(), config.to_string());
        }
    }
    metadata
}
