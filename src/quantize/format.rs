//! A scheme that has been checked, in the form that the loops need.

#![forbid(unsafe_code)]

use super::scheme::{ScaleRule, Scheme};
use crate::cpu::with_default_float_env;
use crate::dtype::{DType, Kind, by_dtype};
use crate::error::{Error, Result, ensure, error};
use crate::scalar::Rounding;
use crate::scalar::float::F32_INFINITY;
use crate::scalar::scale::limits;
use std::hint::black_box;

/// What a call does.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Direction {
    /// It finds the scales, and writes the codes.
    Find,
    /// It writes the codes, with the caller's scales.
    Encode,
    Decode,
}

#[derive(Clone, Copy)]
pub(crate) struct Format {
    pub value_type: DType,
    pub code_type: DType,
    pub scale_type: DType,
    /// The rule for a call that finds no zero points. [`ScaleRule::Default`] here means [`ScaleRule::AbsMax`] with the
    /// corrections for subnormal scales and for overflow.
    pub rule: ScaleRule,
    /// Whether the scheme asks for [`ScaleRule::LeastError`]. `rule` then gives the scale that the search must beat.
    pub searches: bool,
    /// Whether a call that is given room for zero points finds them, by [`ScaleRule::Range`].
    pub finds_zero_points: bool,
    /// How codes are rounded. Never [`Rounding::Default`].
    pub rounding: Rounding,
    /// 1 if there is none.
    pub tensor_scale: f32,
    /// Whether the stored scales are f32 with no tensor scale, so that the loops can read them where they lie.
    pub has_plain_scales: bool,
    /// Whether f32 scales are the largest magnitude over the highest level, and codes are rounded by nearest-even.
    pub is_nearest_abs_max: bool,
    pub zero_point: i32,
    /// The lowest and the highest integer code that is written; 0 for float codes.
    pub lowest_code: i32,
    pub highest_code: i32,
    /// The level that a block's largest magnitude gets under the symmetric rules; 0 for float codes.
    pub peak_level: i32,
    /// The columns of a block.
    pub block_len: usize,
}

impl Format {
    #[inline(always)]
    pub fn new(scheme: &Scheme, value_type: DType, block_len: usize, rounding: Rounding) -> Result<Self> {
        /// The lowest and the highest code of each type that can be one.
        static CODES: [Option<[i32; 2]>; DType::COUNT] = by_dtype!(|dtype| match dtype.kind() {
            Kind::Signed | Kind::Unsigned if dtype.bits() <= 16 || matches!(dtype, DType::I32) => {
                Some([dtype.integer_range().0 as i32, dtype.integer_range().1 as i32])
            }
            Kind::Float(format) if format.has_sign() && dtype.bits() <= 8 => Some([0, 0]),
            _ => None,
        });
        let &Scheme { code_type, scale_type, scale_rule, zero_point, narrow_range, .. } = scheme;
        let [lowest, highest_code] = CODES[code_type.row_number()].ok_or_else(move || {
            error!(
                InvalidArgument,
                "code_type is {code_type}, but codes are integers of 4, 8 or 16 bits, or signed floats of 4, 6 or 8"
            )
        })?;
        ensure!(
            matches!(scale_type, DType::F32 | DType::F16 | DType::BF16 | DType::F8E4M3Fn | DType::F8E8M0),
            InvalidArgument,
            "scale_type is {}, but scales are float32, float16, bfloat16, float8_e4m3fn or float8_e8m0fnu",
            { scale_type }
        );
        let lowest_code = lowest + i32::from(narrow_range);
        if zero_point != 0 || narrow_range || matches!(scale_rule, ScaleRule::Range | ScaleRule::SignedPeak) {
            check_integer_fields(*scheme, lowest_code, highest_code)?;
        }
        // The scale is tested as an integer, because the caller may have flush-to-zero or traps on. `black_box` keeps
        // the compiler from turning that back into a comparison of floats.
        let tensor_bits = scheme.tensor_scale.map(|scale| black_box(scale.to_bits())).filter(|bits| bits << 1 != 0);
        if let Some(bits @ F32_INFINITY..) = tensor_bits {
            return Err(bad_tensor_scale(bits));
        }
        // Only int32 codes can overflow, and those are never encoded.
        let highest_level = highest_code.saturating_sub(zero_point);
        let is_unsigned = lowest == 0 && highest_code > 0;
        Ok(Self {
            value_type,
            code_type,
            scale_type,
            rule: match scale_rule {
                ScaleRule::Default | ScaleRule::LeastError if scale_type == DType::F8E8M0 => ScaleRule::Mx,
                ScaleRule::LeastError => ScaleRule::Default,
                rule => rule,
            },
            searches: scale_rule == ScaleRule::LeastError,
            finds_zero_points: scale_rule == ScaleRule::Range || (scale_rule == ScaleRule::Default && is_unsigned),
            rounding: if rounding == Rounding::Default { Rounding::NearestEven } else { rounding },
            tensor_scale: tensor_bits.map_or(1.0, f32::from_bits),
            has_plain_scales: scale_type == DType::F32 && tensor_bits.is_none_or(|bits| bits == 1f32.to_bits()),
            is_nearest_abs_max: matches!(scale_rule, ScaleRule::Default | ScaleRule::AbsMax | ScaleRule::AbsMaxUp)
                && matches!(rounding, Rounding::Default | Rounding::NearestEven),
            zero_point,
            lowest_code,
            highest_code,
            // The default rule uses the shorter side of the zero point, so that neither sign is clamped. The other
            // rules match other libraries, which use the highest level.
            peak_level: match scale_rule {
                ScaleRule::Default | ScaleRule::LeastError if zero_point != 0 => {
                    highest_level.min(zero_point.saturating_sub(lowest_code))
                }
                _ => highest_level,
            },
            block_len,
        })
    }

    #[inline(always)]
    pub fn has_integer_codes(&self) -> bool {
        self.highest_code != 0
    }

    /// The lowest and the largest `code - zero_point` under a rule. [`ScaleRule::Range`] finds its own zero points.
    #[inline(always)]
    pub fn levels(&self, rule: ScaleRule) -> (f32, f32) {
        if !self.has_integer_codes() {
            return limits(self.code_type);
        }
        let zero_point = if rule == ScaleRule::Range { 0 } else { self.zero_point };
        (self.lowest_code.saturating_sub(zero_point) as f32, self.highest_code.saturating_sub(zero_point) as f32)
    }

    /// Checks that it can go in a direction, with or without an array of zero points.
    #[inline(always)]
    pub fn check_call(&self, direction: Direction, has_zero_points: bool, is_empty: bool) -> Result<()> {
        let code_type = self.code_type;
        ensure!(
            direction == Direction::Decode || code_type != DType::I32,
            Unsupported,
            "code_type is {}, which is dequantised only",
            DType::I32
        );
        if self.searches && direction == Direction::Find {
            check_search(code_type, self.zero_point, self.rounding)?;
        }
        if has_zero_points {
            ensure!(self.has_integer_codes(), InvalidArgument, "zero_points is set, but {} codes take none", {
                code_type
            });
            ensure!(
                self.finds_zero_points || direction != Direction::Find,
                InvalidArgument,
                "zero_points is set, but only the range rule finds any"
            );
            return Ok(());
        }
        ensure!(
            self.rule != ScaleRule::Range || is_empty,
            NullPointer,
            "zero_points is missing, and the range rule needs them"
        );
        // Given scales may be another library's, whose unsigned codes need no zero points.
        ensure!(
            direction != Direction::Find || !self.finds_zero_points || self.zero_point != 0 || is_empty,
            NullPointer,
            "zero_points is missing, and {} codes need them or a zero_point for negative values; for data that is never \
             negative, use the ABS_MAX rule",
            { code_type }
        );
        ensure!(
            direction == Direction::Decode || self.zero_point >= self.lowest_code || is_empty,
            InvalidArgument,
            "narrow_range is set, which leaves {} codes none for zero unless they have a zero point",
            { code_type }
        );
        ensure!(
            direction != Direction::Find
                || self.peak_level > 0
                || self.zero_point == 0
                || self.rule == ScaleRule::SignedPeak,
            InvalidArgument,
            "zero_point is {}, which leaves no {} code for a {}",
            { self.zero_point },
            { code_type },
            if self.zero_point == self.highest_code {
                "positive value"
            } else {
                "negative value; for data that has none, use the ABS_MAX rule"
            }
        );
        Ok(())
    }
}

/// Checks the fields and the rules that only integer codes take.
#[inline(never)]
fn check_integer_fields(scheme: Scheme, lowest: i32, highest: i32) -> Result<()> {
    let Scheme { code_type, scale_type, scale_rule, zero_point, narrow_range, .. } = scheme;
    if code_type.is_float() {
        ensure!(zero_point == 0, InvalidArgument, "zero_point is {zero_point}, but {code_type} codes take none");
        ensure!(!narrow_range, InvalidArgument, "narrow_range is set, but it takes integer codes and not {code_type}");
        let name = if scale_rule == ScaleRule::Range { "range" } else { "signed peak" };
        return Err(error!(
            InvalidArgument,
            "scale_rule is the {name} rule, which takes integer codes and not {code_type}"
        ));
    }
    ensure!(
        zero_point == 0 || (lowest..=highest).contains(&zero_point),
        InvalidArgument,
        "zero_point is {zero_point}, but the {code_type} codes run from {lowest} to {highest}"
    );
    if scale_rule == ScaleRule::SignedPeak {
        ensure!(
            scale_type != DType::F8E8M0,
            InvalidArgument,
            "scale_type is {scale_type}, but the signed peak rule needs scales that have a sign"
        );
        ensure!(
            lowest < zero_point,
            InvalidArgument,
            "zero_point is {zero_point}, but the signed peak rule needs {code_type} codes below it"
        );
    }
    Ok(())
}

#[inline(never)]
fn check_search(code_type: DType, zero_point: i32, rounding: Rounding) -> Result<()> {
    ensure!(
        code_type.kind() != Kind::Unsigned || zero_point != 0,
        InvalidArgument,
        "zero_point is 0, but the least error rule finds no zero points, and {code_type} codes need one for negative values"
    );
    ensure!(
        matches!(rounding, Rounding::NearestEven | Rounding::NearestAway),
        InvalidArgument,
        "rounding is {rounding:?}, but the least error rule rounds to nearest"
    );
    Ok(())
}

#[cold]
fn bad_tensor_scale(bits: u32) -> Error {
    with_default_float_env(|| {
        error!(InvalidArgument, "tensor_scale is {:?}, but must be positive and finite", f32::from_bits(bits))
    })
}
