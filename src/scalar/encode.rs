//! From a float to the code of a narrower one.

#![forbid(unsafe_code)]

use super::float::{Carrier, F32_INFINITY, F32_NAN, F32_SIGN, Float, largest_of, normal_to_f32};
use super::rounding::{Rounder, Rounding};
use super::rules::Rules;
use super::word::Word;
use crate::dtype::{FloatFormat, Specials};

/// What becomes of values that are too large, by sign. A source whose magnitude is below its ceiling gives at most the
/// target's largest finite value. Any other may overflow to infinity or NaN.
#[derive(Clone, Copy)]
pub(crate) struct Ceilings<W> {
    positive: W,
    negative: W,
}

impl<W: Word> Ceilings<W> {
    /// For a nearest mode without saturation.
    #[inline(always)]
    pub fn none() -> Self {
        Self { positive: W::of(0), negative: W::of(0) }
    }

    #[inline(always)]
    pub fn new<S: Carrier<Code = W>>(rules: &Rules) -> Self {
        let limits = &const { [0, S::FORMAT.overflow(), S::FORMAT.overflow() + 1, S::FORMAT.overflow() + 1] };
        let ceiling = |inward| {
            let rounds_inward = [Rounding::TowardZero, inward].contains(&rules.rounding);
            W::of(limits[2 * usize::from(rules.saturate) + usize::from(rounds_inward)])
        };
        Self { positive: ceiling(Rounding::Down), negative: ceiling(Rounding::Up) }
    }
}

/// Any rounding mode, in integer arithmetic.
#[inline(always)]
pub(crate) fn encode<S: Float, D: Float>(bits: S::Code, rounder: impl Rounder, ceilings: Ceilings<S::Code>) -> D::Code {
    let (from, to, word) = (S::FORMAT, D::FORMAT, S::Code::of);
    let (is_negative, magnitude) = (bits.has_top_bit(), bits & S::Code::SIGNED_MAX);
    let point = word(from.mantissa_bits.into());

    // Lowering the exponent field to the target's bias leaves the target's code above the bits to discard. Below the
    // target's normal range the field stops at 1, which is the implicit bit, and the shift grows instead.
    let lowest_normal = word((from.bias - to.bias).into());
    let lowering = ((magnitude >> point).max(word(1)) - word(1)).min(lowest_normal);
    let shift = word((from.mantissa_bits - to.mantissa_bits).into()) + lowest_normal - lowering;
    let unbounded = rounder.shift_right(magnitude - (lowering << point), shift, is_negative);

    let ceiling = if is_negative { ceilings.negative } else { ceilings.positive };
    let code = unbounded.min(word(if ceiling.exceeds(magnitude) { to.max_finite() } else { to.overflow() }));
    attach_sign_and_nan::<S, D>(bits, code)
}

/// Whether an f32 is zero or in the target's normal range, where rounding always drops the same number of bits.
#[inline(always)]
pub(crate) fn is_ordinary<D: Float>(bits: u32) -> bool {
    let (to, magnitude) = (D::FORMAT, bits & !F32_SIGN);
    let lowest = if to.bias == FloatFormat::F32.bias { 1 } else { normal_to_f32(to, 1 << to.mantissa_bits) };
    // Subtracting 1 wraps zero to `u32::MAX`, so zero passes the lower bound too.
    (magnitude.wrapping_sub(1) >= lowest - 1) & !magnitude.exceeds(largest_of(to).to_bits())
}

/// Rounds an f32 that [`is_ordinary`] to one that the target holds.
#[inline(always)]
pub(crate) fn round_ordinary<D: Float>(bits: u32, rounder: impl Rounder) -> u32 {
    let dropped = 23 - D::FORMAT.mantissa_bits;
    // No carry reaches the sign.
    rounder.shift_right(bits, dropped, bits.has_top_bit()) << dropped
}

/// Nearest-even, for f16 and the signed floats of 8 bits or fewer.
#[inline(always)]
pub(crate) fn encode_nearest<D: Float>(bits: u32) -> D::Code {
    let magnitude = ((bits & !F32_SIGN) as i32).min(normal_to_f32(D::FORMAT, D::FORMAT.overflow() as u32) as i32);
    attach_sign_and_nan::<f32, D>(bits, round_magnitude::<D>(magnitude))
}

/// The low bits of the result are the code that the f32 `magnitude` rounds to, as if the exponent had no upper limit.
#[inline(always)]
fn round_magnitude<D: Float>(magnitude: i32) -> u32 {
    let to = D::FORMAT;
    let dropped = 23 - to.mantissa_bits;
    let lowest_normal = normal_to_f32(to, 1 << to.mantissa_bits) as i32;
    let binade = (magnitude & F32_INFINITY as i32).max(lowest_normal);
    // The last place of `anchor` is the target's last place, so the FPU's own addition rounds there, and the sum's low
    // bits count those places. The anchor's exponent then supplies the target's, and its low bits the change of bias.
    let lift = dropped << 23;
    let rebias = ((lowest_normal as u32 + lift) >> dropped).wrapping_neg() & (2 * to.sign_mask() as u32 - 1);
    let anchor = binade as u32 + lift + rebias;
    (f32::from_bits(magnitude as u32) + f32::from_bits(anchor)).to_bits() + (anchor >> dropped)
}

/// Nearest-even. A carry out of the discarded half moves up through the mantissa and, past the largest, to infinity.
#[inline(always)]
pub(crate) fn encode_bf16(bits: u32) -> u16 {
    let rounded = bits.wrapping_add(0x7fff + ((bits >> 16) & 1));
    ((if f32::from_bits(bits).is_nan() { bits | F32_NAN } else { rounded }) >> 16) as u16
}

/// Any rounding mode but nearest-even. What lies outside the range before rounding gives NaN, or the nearer end.
#[inline(always)]
pub(crate) fn encode_e8m0<S: Carrier>(bits: S::Code, rounder: impl Rounder, saturate: bool) -> u8 {
    let (from, to, word) = (S::FORMAT, FloatFormat::E8M0, S::Code::of);
    let (lowest, highest) = (word(from.power_of_two(-127)), word(from.power_of_two(127)));
    let (is_low, is_high) = (lowest.exceeds(bits), bits.exceeds(highest));
    let within = if is_low { lowest } else { bits.min(highest) };
    // The lowest binade is subnormal in f32. Doubled, it has the usual form.
    let above_lowest = match from.bias - to.bias {
        0 => within.min((within - lowest) << word(1)),
        _ => within - lowest,
    };
    let code = rounder.shift_right(above_lowest, word(from.mantissa_bits.into()), false);
    let is_nan = (bits & S::Code::SIGNED_MAX).exceeds(word(from.overflow()));
    (if is_nan | (!saturate & (is_low | is_high)) { word(to.nan()) } else { code }).into() as u8
}

/// Holds a finite value to the magnitude `largest`, and leaves infinities and NaNs alone.
#[inline(always)]
pub(crate) fn clamp_finite<S: Carrier>(bits: S::Code, largest: S::Code) -> S::Code {
    let magnitude = bits & S::Code::SIGNED_MAX;
    let is_beyond = magnitude.exceeds(largest) & S::Code::of(S::FORMAT.overflow()).exceeds(magnitude);
    if is_beyond { bits - magnitude + largest } else { bits }
}

/// Adds the sign of the source `bits` to its rounded `magnitude`, and handles NaN. For a NaN, `magnitude` must be the
/// target's overflow code.
#[inline(always)]
fn attach_sign_and_nan<S: Float, D: Float>(bits: S::Code, magnitude: S::Code) -> D::Code {
    let (from, to, word) = (S::FORMAT, D::FORMAT, S::Code::of);
    let payload = (bits >> word((from.mantissa_bits - to.mantissa_bits).into())) & word(to.mantissa_mask());
    let is_nan = (bits & S::Code::SIGNED_MAX).exceeds(word(from.overflow()));
    let magnitude = if to.has_infinity() & is_nan { word(to.nan()) | payload } else { magnitude };
    if !to.has_nan() & is_nan { D::Code::of(0) } else { attach_sign::<S, D>(bits, magnitude) }
}

#[inline(always)]
fn attach_sign<S: Float, D: Float>(bits: S::Code, magnitude: S::Code) -> D::Code {
    let (from, to, word) = (S::FORMAT, D::FORMAT, S::Code::of);
    let magnitude = if to.bits() < 8 { magnitude & word(to.sign_mask() - 1) } else { magnitude };
    let sign = (bits >> word((from.bits() - to.bits()).into())) & word(to.sign_mask());
    let is_signed = to.has_negative_zero() | (magnitude & word(to.sign_mask() - 1) != word(0));
    D::Code::of((magnitude | if is_signed { sign } else { word(0) }).into())
}

/// Changes an f32 so that plain nearest-even encoding gives ties away from zero, saturation or canonical NaNs.
#[derive(Clone, Copy)]
pub(crate) struct Adjustment {
    /// A set lowest bit lifts a tie just above the tie, and moves nothing else across one.
    nudge: u32,
    ceiling: u32,
    canonical_nan: bool,
}

impl Adjustment {
    #[inline(always)]
    pub fn new(to: FloatFormat, rules: &Rules) -> Self {
        let ceiling = if rules.saturate { largest_of(to).to_bits() } else { F32_INFINITY };
        Self { nudge: (rules.rounding == Rounding::NearestAway).into(), ceiling, canonical_nan: rules.canonical_nan }
    }

    #[inline(always)]
    pub fn apply(self, bits: u32) -> u32 {
        let number = (bits & F32_SIGN) | (((bits & !F32_SIGN) | self.nudge) as i32).min(self.ceiling as i32) as u32;
        let nan = (bits & if self.canonical_nan { 0 } else { u32::MAX }) | F32_NAN;
        if f32::from_bits(bits).is_nan() { nan } else { number }
    }
}

/// Replaces an infinity by the largest finite value, or a NaN by the canonical one, in a code of `format`.
#[inline(always)]
pub(crate) fn replace_specials<W: Word>(code: W, format: FloatFormat, saturate: bool, canonical_nan: bool) -> W {
    let magnitude = code & W::SIGNED_MAX;
    let is_infinite = format.has_infinity() & (magnitude == W::of(format.overflow()));
    // Where the only NaN is the code of negative zero, it is canonical already.
    let last_number = if format.specials == Specials::NanOnly { format.max_finite() } else { format.overflow() };
    let is_nan = magnitude > W::of(last_number);
    if canonical_nan & is_nan { W::of(format.nan()) } else { code - W::of((saturate & is_infinite).into()) }
}
