//! Lowering the scale of a block whose values are so near their type's limit that they could dequantise to infinity.

#![forbid(unsafe_code)]

use super::format::Format;
use super::scheme::ScaleRule;
use crate::dtype::{DType, FloatFormat, by_dtype};
use crate::scalar::scale::limits;
use crate::scalar::single::convert_value;
use crate::scalar::{Rounding, Rules};

/// The type in which results must be finite. Integers saturate, so only the arithmetic's f32 can overflow for them.
const fn result_type(value_type: DType) -> DType {
    match value_type.float_format() {
        Some(format) if format.has_sign() && format.bits() < FloatFormat::F32.bits() => value_type,
        _ => DType::F32,
    }
}

/// The largest magnitude that is sure to come back finite. Quantising never doubles a block's extreme.
#[inline(always)]
pub(super) fn safe_magnitude(value_type: DType) -> f32 {
    static RESULT_TYPES: [DType; DType::COUNT] = by_dtype!(|dtype| result_type(dtype));
    limits(RESULT_TYPES[value_type.row_number()]).1 * 0.5
}

/// Lowers a stored `scale` until the block's extremes, `above` and `-below`, dequantise to finite values. It stops at
/// `smallest`.
#[cold]
pub(super) fn lowered(format: &Format, rule: ScaleRule, mut scale: f32, smallest: f32, above: f32, below: f32) -> f32 {
    let result_type = result_type(format.value_type);
    // A lower scale can give the extreme a farther level, so it may take a few rounds.
    while scale > smallest {
        let step = scale * format.tensor_scale;
        let level = farthest_level(format, rule, step, above, below);
        if round_to(result_type, level * step, Rounding::NearestEven).is_finite() {
            break;
        }
        let fitting = limits(result_type).1 / level / format.tensor_scale;
        scale = round_to(format.scale_type, fitting.clamp(smallest, scale.next_down()), Rounding::Down);
    }
    scale
}

/// The largest magnitude of `code - zero_point` that a block's extremes can get.
fn farthest_level(format: &Format, rule: ScaleRule, step: f32, above: f32, below: f32) -> f32 {
    let (lowest, max) = format.levels(rule);
    let outward = matches!(format.rounding, Rounding::Up | Rounding::Down | Rounding::Stochastic);
    let rounding = if outward { Rounding::Up } else { Rounding::NearestAway };
    let levels = if format.has_integer_codes() { DType::I32 } else { format.code_type };
    let level = |magnitude: f32, limit: f32| round_to(levels, magnitude / step, rounding).min(limit);
    if rule != ScaleRule::Range {
        // The sign of the extreme is not known.
        return level(above, max.max(-lowest));
    }
    let zero_point = if step > 0.0 { (lowest + below / step).round_ties_even().min(max) } else { 0.0 };
    level(above, max - zero_point).max(level(below, zero_point - lowest))
}

/// Rounds a value that is not negative to another type, and gives it as f32: infinity if it overflows.
fn round_to(dtype: DType, value: f32, rounding: Rounding) -> f32 {
    let rules = Rules { rounding: Rules::rounding_for(dtype, rounding), ..Rules::default_for(dtype) };
    let code = convert_value(value.to_bits().into(), DType::F32, &rules, 0);
    let back = f32::from_bits(convert_value(code, dtype, &Rules::default_for(DType::F32), 0) as u32);
    if back.is_nan() || value.is_infinite() { f32::INFINITY } else { back }
}
