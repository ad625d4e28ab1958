//! Carrying out one task, a strip at a time, so that memory does not grow with the model.

use crate::arguments::Options;
use crate::dequantize::ReadBuffers;
use crate::format::{Float, Quantization, largest, little_endian};
use crate::harm;
use crate::layers::Kept;
use crate::names::split_name;
use crate::output::OutputFile;
use crate::plan::{Action, Plan, Task};
use crate::weights::Weights;
use anyhow::Result;
use dtypebuf::{ConvertOptions, DType, Loss, Overflow, Scaled, Scheme};
use dtypebuf::{abs_max, convert_bytes, convert_bytes_with_loss};
use indicatif::ProgressBar;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Mutex;

/// Elements in a strip, unless its scales need more. Sources and results then stay in a core's own cache.
const STRIP: usize = 1 << 17;

/// What all the tasks of a plan share.
pub struct Streamer<'a> {
    plan: &'a Plan<'a>,
    options: &'a Options,
    progress: &'a ProgressBar,
    /// The layers that share each global scale.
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

pub struct Outcome {
    pub loss: Loss,
    /// Why the model would not work, as the rest of a sentence about the tensor.
    pub harm: Option<String>,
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

/// A multiple of `granule` elements that ends on a byte.
fn strip_of(weights: &Weights, granule: usize) -> usize {
    let granule = if weights.stored.dtype.bitsize() < 8 && !granule.is_multiple_of(4) { granule * 4 } else { granule };
    (STRIP / granule).max(1) * granule
}

fn strip_length(Task { weights, action, .. }: &Task) -> usize {
    match action {
        Action::Quantize(format) => strip_of(weights, format.block()[0] * weights.shape()[1]),
        _ => strip_of(weights, weights.granule()),
    }
}

/// A bound on the memory that a task takes.
pub fn buffer_bytes(task: &Task) -> usize {
    // An f64 result, or codes and scales, beside an f32 that is dequantised from the same.
    strip_length(task).min(task.weights.count()) * 16
}

impl<'a> Streamer<'a> {
    pub fn new(plan: &'a Plan<'a>, options: &'a Options, progress: &'a ProgressBar) -> Self {
        let mut fused = HashMap::<_, Fused>::new();
        for Task { weights, action, .. } in &plan.tasks {
            if matches!(action, Action::Quantize(format) if format.has_tensor_scale()) {
                fused.entry(plan.fusion.set_of(split_name(weights.name).0)).or_default().layers.push(weights);
            }
        }
        Self { plan, options, progress, fused }
    }

    pub fn run(
        &self,
        task: &Task,
        places: [u64; 3],
        file: Option<&OutputFile>,
        buffers: &mut Buffers,
    ) -> Result<Outcome> {
        let [values, scales, extra] = places.map(|offset| Cursor { file, offset });
        let mut outcome = match task.action {
            Action::Copy => self.copy(&task.weights, values, buffers),
            Action::Cast(target) => self.cast(task, target, values, buffers),
            Action::Quantize(format) => self.quantize(task, format, [values, scales, extra], buffers),
        }?;
        if let Some(loaded_as) = task.loaded_as.filter(|_| outcome.harm.is_none()) {
            // A loader made a wide mask infinite before, too.
            let cast =
                Cast { target: loaded_as.dtype, options: little_endian(), spares_masks: task.kept == Some(Kept::Wide) };
            let loss = cast.run(task, buffers, |_, _| Ok(()))?;
            outcome.harm = harm::of_loading(&loss, loaded_as, self.options);
        }
        Ok(outcome)
    }

    fn copy(&self, weights: &Weights, mut values: Cursor, buffers: &mut Buffers) -> Result<Outcome> {
        for elements in strips(weights.count(), STRIP) {
            if values.file.is_some() {
                values.write(weights.read(elements.clone(), &mut buffers.read)?)?;
            }
            self.progress.inc(elements.len() as u64);
        }
        Ok(Outcome { loss: Loss::default(), harm: None })
    }

    fn cast(&self, task: &Task, target: Float, mut values: Cursor, buffers: &mut Buffers) -> Result<Outcome> {
        let overflow = if self.options.saturate { Overflow::SaturateFinite } else { Overflow::Default };
        let cast = Cast { target: target.dtype, options: little_endian().with_overflow(overflow), spares_masks: true };
        let loss = cast.run(task, buffers, |results, count| {
            values.write(results)?;
            self.progress.inc(count as u64);
            Ok(())
        })?;
        Ok(Outcome { loss, harm: harm::of_cast(&loss, target, task.weights.is_quantized(), self.options) })
    }

    fn quantize(
        &self,
        task: &Task,
        format: &Quantization,
        cursors: [Cursor; 3],
        buffers: &mut Buffers,
    ) -> Result<Outcome> {
        let (weights, model_type, [mut codes, mut scales, mut extra]) = (&task.weights, self.plan.model_type, cursors);
        let (mut scheme, mut loss, mut overflows) = (format.scheme_for(model_type), Loss::default(), false);
        if format.has_integer_codes() {
            weights.shape().iter().try_for_each(|&length| extra.write(&(length as u64).to_le_bytes()))?;
        }
        if format.has_tensor_scale() {
            let global_scale =
                self.fused[&self.plan.fusion.set_of(split_name(weights.name).0)].global_scale(&scheme, buffers)?;
            extra.write(&global_scale.to_le_bytes())?;
            scheme = scheme.with_tensor_scale(global_scale.recip());
        }
        let (columns, safe_norm) = (weights.shape()[1], largest(model_type.dtype)? / 2.0);
        for elements in strips(weights.count(), strip_length(task)) {
            let (shape, mut in_strip) = ([elements.len() / columns, columns], Loss::default());
            let source = weights.read(elements.clone(), &mut buffers.read)?;
            buffers.values.resize(scheme.code_type.byte_count(elements.len())?, 0);
            buffers.scales.resize(scheme.scale_type.byte_count(scheme.scale_count(&shape)?)?, 0);
            let (values, found) = (&mut buffers.values[..], &mut buffers.scales[..]);
            let results = Scaled { codes: Some(values), scales: found, zero_points: None };
            scheme.quantize(source, source_type(weights), &shape, results, &little_endian(), Some(&mut in_strip))?;
            loss += in_strip;
            if in_strip.sum_squared_source.sqrt() > safe_norm {
                overflows |= !is_finite_in(model_type.dtype, &scheme, &shape, buffers)?;
            }
            if cfg!(target_endian = "big") {
                buffers.scales.chunks_mut(scheme.scale_type.bits() / 8).for_each(<[u8]>::reverse);
            }
            codes.write(&buffers.values)?;
            scales.write(&buffers.scales)?;
            self.progress.inc(elements.len() as u64);
        }
        Ok(Outcome { loss, harm: harm::of_quantizing(&loss, format.name, overflows.then_some(model_type)) })
    }
}

fn source_type(weights: &Weights) -> DType {
    weights.float().expect("only floats are converted").dtype
}

/// Whether the codes and scales in the buffers stand for values that a type can hold.
fn is_finite_in(dtype: DType, scheme: &Scheme, shape: &[usize; 2], buffers: &mut Buffers) -> Result<bool> {
    let (count, values) = (shape[0] * shape[1], &mut buffers.read.values);
    values.resize(dtype.byte_count(count)?, 0);
    let stored = Scaled { codes: &buffers.values[..], scales: &buffers.scales[..], zero_points: None };
    scheme.dequantize(stored, shape, values, dtype, &little_endian())?;
    Ok(abs_max(values, dtype, count, &little_endian())?.is_finite())
}

struct Cast {
    target: DType,
    options: ConvertOptions,
    /// Whether the lowest value of a wider type, which is what a mask holds, becomes the lowest of the target.
    spares_masks: bool,
}

impl Cast {
    /// Gives `write` the results, a strip at a time, with their number.
    fn run(
        &self,
        task: &Task,
        buffers: &mut Buffers,
        mut write: impl FnMut(&[u8], usize) -> Result<()>,
    ) -> Result<Loss> {
        let (weights, dtype, mut loss) = (&task.weights, source_type(&task.weights), Loss::default());
        for elements in strips(weights.count(), strip_length(task)) {
            // One row of a quantised layer can be longer than a strip.
            for source in weights.read(elements, &mut buffers.read)?.chunks(dtype.byte_count(STRIP)?) {
                let count = source.len() * 8 / dtype.bits();
                buffers.values.resize(self.target.byte_count(count)?, 0);
                let in_strip = self.convert(source, dtype, &mut buffers.values)?;
                loss += match in_strip.overflowed > 0 && self.spares_masks {
                    true => self.convert_mask(source, dtype, count, &mut buffers.values)?,
                    false => in_strip,
                };
                write(&buffers.values, count)?;
            }
        }
        Ok(loss)
    }

    fn convert(&self, source: &[u8], dtype: DType, results: &mut [u8]) -> Result<Loss> {
        let mut loss = Loss::default();
        convert_bytes_with_loss(source, dtype, Some(results), self.target, &self.options, &mut loss)?;
        Ok(loss)
    }

    /// A masked value counts as inexact, but has no error: it means the same as it did.
    fn convert_mask(&self, source: &[u8], dtype: DType, count: usize, results: &mut [u8]) -> Result<Loss> {
        let (mut values, mut masked, lowest) = (vec![[0; 8]; count], 0, -largest(self.target)?);
        convert_bytes(source, dtype, values.as_flattened_mut(), DType::F64, &little_endian())?;
        for wider in [DType::F64, DType::F32, DType::BF16, DType::F16] {
            let mask = -largest(wider)?;
            for value in values.iter_mut().filter(|value| mask < lowest && **value == mask.to_le_bytes()) {
                (*value, masked) = (lowest.to_le_bytes(), masked + 1);
            }
        }
        let mut loss = self.convert(values.as_flattened(), DType::F64, results)?;
        loss.inexact += masked;
        Ok(loss)
    }
}

impl Fused<'_> {
    /// What the largest magnitude of the layers is multiplied by to fill the range of the codes and scales.
    fn global_scale(&self, scheme: &Scheme, buffers: &mut Buffers) -> Result<f32> {
        let mut found = self.global_scale.lock().expect("no task panics");
        if let Some(scale) = *found {
            return Ok(scale);
        }
        let range = (largest(scheme.code_type)? * largest(scheme.scale_type)?) as f32;
        let mut peak = 0f32;
        for weights in &self.layers {
            for elements in strips(weights.count(), strip_of(weights, weights.granule())) {
                let source = weights.read(elements.clone(), &mut buffers.read)?;
                let in_strip = abs_max(source, source_type(weights), elements.len(), &little_endian())?;
                // A layer that is not finite fails in its own turn.
                peak = if in_strip.is_finite() { peak.max(in_strip) } else { peak };
            }
        }
        // The scale and its inverse must both be normal numbers.
        Ok(*found.insert(if peak == 0.0 { 1.0 } else { (range / peak).min(f32::MIN_POSITIVE.recip()) }))
    }
}
