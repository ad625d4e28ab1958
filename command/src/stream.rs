//! Carrying out one task, a strip at a time, so that memory does not grow with the model.

use crate::dequantize::ReadBuffers;
use crate::format::{Float, Quantization, flip_sign_bits, little_endian};
use crate::layers::fused_set;
use crate::output::OutputFile;
use crate::plan::{Action, Places, Plan, Task};
use crate::weights::Weights;
use anyhow::Result;
use dtypebuf::{ConvertOptions, DType, Loss, Overflow, Scaled, abs_max, convert_bytes, convert_bytes_with_loss};
use indicatif::ProgressBar;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Mutex;

/// Elements in a strip, unless its scales need more. Sources and results then stay in a core's own cache.
const STRIP: usize = 1 << 17;
/// The largest e2m1 code times the largest e4m3 scale.
const NVFP4_RANGE: f32 = 6.0 * 448.0;

/// What all the tasks of a run share.
pub struct Streamer<'a> {
    model_type: Float,
    cast_options: ConvertOptions,
    progress: ProgressBar,
    /// For NVFP4, by [`fused_set`].
    fused: HashMap<(&'a str, &'a str), Fused<'a>>,
}

#[derive(Default)]
struct Fused<'a> {
    layers: Vec<&'a Weights<'a>>,
    /// Found by the first task that needs it.
    global_scale: Mutex<Option<f32>>,
}

/// One thread's memory.
#[derive(Default)]
pub struct Buffers {
    read: ReadBuffers,
    values: Vec<u8>,
    scales: Vec<u8>,
}

/// Writes one tensor from its start to its end. A dry run has no file.
struct Cursor<'a> {
    file: Option<&'a OutputFile>,
    offset: u64,
}

impl Cursor<'_> {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.map_or(Ok(()), |file| file.write(self.offset, bytes))?;
        self.offset += bytes.len() as u64;
        Ok(())
    }
}

fn strips(count: usize, length: usize) -> impl Iterator<Item = Range<usize>> {
    (0..count).step_by(length).map(move |start| start..count.min(start + length))
}

fn strip_length(task: &Task) -> usize {
    let granule = match task.action {
        Action::Copy => 1,
        // Four packed elements end on a byte.
        Action::Cast(_) => task.weights.granule() * 4,
        Action::Quantize(quantization) => quantization.block()[0] * task.weights.shape()[1],
    };
    (STRIP / granule).max(1) * granule
}

/// A bound on the memory that a task takes.
pub fn buffer_bytes(task: &Task) -> usize {
    // An f64 result, or codes and scales, beside an f32 that is dequantised from the same.
    strip_length(task).min(task.weights.count()) * 16
}

impl<'a> Streamer<'a> {
    pub fn new(plan: &'a Plan<'a>, saturates: bool, progress: ProgressBar) -> Self {
        let mut cast_options = little_endian();
        if saturates {
            cast_options.overflow = Overflow::SaturateFinite;
        }
        let mut fused = HashMap::<_, Fused>::new();
        for task in plan.tasks.iter().filter(|task| task.action == Action::Quantize(Quantization::Nvfp4)) {
            fused.entry(fused_set(task.weights.name)).or_default().layers.push(&task.weights);
        }
        Self { model_type: plan.model_type, cast_options, progress, fused }
    }

    pub fn run(&self, task: &Task, places: Places, file: Option<&OutputFile>, buffers: &mut Buffers) -> Result<Loss> {
        let [values, scales, extra] =
            [places.values, places.scales, places.extra].map(|offset| Cursor { file, offset });
        match task.action {
            Action::Copy => self.copy(&task.weights, values, buffers),
            Action::Cast(target) => self.cast(task, target.dtype, values, buffers),
            Action::Quantize(quantization) => self.quantize(task, quantization, [values, scales, extra], buffers),
        }
    }

    fn copy(&self, weights: &Weights, mut values: Cursor, buffers: &mut Buffers) -> Result<Loss> {
        for elements in strips(weights.count(), STRIP) {
            if values.file.is_some() {
                values.write(weights.read(elements.clone(), &mut buffers.read)?)?;
            }
            self.progress.inc(elements.len() as u64);
        }
        Ok(Loss::default())
    }

    fn cast(&self, task: &Task, target: DType, mut values: Cursor, buffers: &mut Buffers) -> Result<Loss> {
        let (weights, mut loss) = (&task.weights, Loss::default());
        for elements in strips(weights.count(), strip_length(task)) {
            let source = weights.read(elements.clone(), &mut buffers.read)?;
            buffers.values.resize(target.byte_count(elements.len())?, 0);
            let results = Some(&mut buffers.values[..]);
            convert_bytes_with_loss(source, source_type(weights), results, target, &self.cast_options, &mut loss)?;
            values.write(&buffers.values)?;
            self.progress.inc(elements.len() as u64);
        }
        Ok(loss)
    }

    fn quantize(&self, task: &Task, format: Quantization, cursors: [Cursor; 3], buffers: &mut Buffers) -> Result<Loss> {
        let (weights, [mut codes, mut scales, mut extra]) = (&task.weights, cursors);
        let (mut scheme, mut loss) = (format.scheme(self.model_type), Loss::default());
        if format == Quantization::Int4 {
            weights.shape().iter().try_for_each(|&length| extra.write(&(length as u64).to_le_bytes()))?;
        } else if format == Quantization::Nvfp4 {
            let global_scale = self.fused[&fused_set(weights.name)].global_scale(buffers)?;
            extra.write(&global_scale.to_le_bytes())?;
            scheme = scheme.with_tensor_scale(global_scale.recip());
        }
        let columns = weights.shape()[1];
        for elements in strips(weights.count(), strip_length(task)) {
            let shape = [elements.len() / columns, columns];
            let source = weights.read(elements.clone(), &mut buffers.read)?;
            buffers.values.resize(scheme.code_type.byte_count(elements.len())?, 0);
            buffers.scales.resize(scheme.scale_type.byte_count(scheme.scale_count(&shape)?)?, 0);
            let (values, found) = (&mut buffers.values[..], &mut buffers.scales[..]);
            let results = Scaled { codes: Some(values), scales: found, zero_points: None };
            scheme.quantize(source, source_type(weights), &shape, results, &little_endian(), Some(&mut loss))?;
            if format == Quantization::Int4 {
                flip_sign_bits(&mut buffers.values, 4);
            }
            if cfg!(target_endian = "big") {
                buffers.scales.chunks_mut(scheme.scale_type.bits() / 8).for_each(<[u8]>::reverse);
            }
            codes.write(&buffers.values)?;
            scales.write(&buffers.scales)?;
            self.progress.inc(elements.len() as u64);
        }
        Ok(loss)
    }
}

fn source_type(weights: &Weights) -> DType {
    weights.float().expect("only floats are converted").dtype
}

impl Fused<'_> {
    /// What the largest magnitude of the layers is multiplied by to fill NVFP4's range.
    fn global_scale(&self, buffers: &mut Buffers) -> Result<f32> {
        let mut found = self.global_scale.lock().expect("no task panics");
        if let Some(scale) = *found {
            return Ok(scale);
        }
        let mut largest = 0f32;
        for weights in &self.layers {
            largest = largest.max(largest_finite(weights, buffers)?);
        }
        // The scale and its inverse must both be normal numbers.
        Ok(*found.insert(if largest == 0.0 { 1.0 } else { (NVFP4_RANGE / largest).min(f32::MIN_POSITIVE.recip()) }))
    }
}

/// A NaN or an infinity is left out, so that it spoils only its own block.
fn largest_finite(weights: &Weights, buffers: &mut Buffers) -> Result<f32> {
    let (dtype, options, mut largest) = (source_type(weights), little_endian(), 0f32);
    for elements in strips(weights.count(), STRIP.next_multiple_of(weights.granule())) {
        let source = weights.read(elements.clone(), &mut buffers.read)?;
        let in_strip = abs_max(source, dtype, elements.len(), &options)?;
        largest = if in_strip.is_finite() {
            largest.max(in_strip)
        } else {
            buffers.values.resize(elements.len() * size_of::<f32>(), 0);
            convert_bytes(source, dtype, &mut buffers.values, DType::F32, &options)?;
            let magnitudes = buffers.values.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes).abs());
            magnitudes.filter(|magnitude| magnitude.is_finite()).fold(largest, f32::max)
        };
    }
    Ok(largest)
}
