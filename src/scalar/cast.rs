//! Between the types that C has, by the default rules: integers wrap, floats round to nearest-even, and a float
//! truncates and saturates into an integer.

use super::float::{Carrier, F32_NAN, F32_SIGN, F64_NAN};
use super::word::Word;

pub(crate) trait Cast<D>: bytemuck::Pod {
    /// `WIDE` tells whether the CPU's own conversions between floats and 64-bit integers are the quicker way.
    fn cast<const WIDE: bool>(self) -> D;
}

/// One byte, of which any nonzero value is true.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Bool(u8);

// SAFETY: it is a transparent wrapper of a byte.
unsafe impl bytemuck::Zeroable for Bool {}
// SAFETY: as above.
unsafe impl bytemuck::Pod for Bool {}

impl<D> Cast<D> for Bool
where
    u8: Cast<D>,
{
    #[inline(always)]
    fn cast<const WIDE: bool>(self) -> D {
        self.0.min(1).cast::<WIDE>()
    }
}

/// Implements [`Cast`] from each type of the first list to each of the second.
macro_rules! casts {
    ([$($from:ty),+] => $to:tt, |$value:ident| $body:expr) => {$(
        casts!($from => $to, |$value| $body);
    )+};
    ($from:ty => [$($to:ty),+], |$value:ident| $body:expr) => {$(
        impl Cast<$to> for $from {
            #[inline(always)]
            fn cast<const WIDE: bool>(self) -> $to {
                let $value = self;
                $body
            }
        }
    )+};
}

casts!([i8, i16, i32, i64, u8, u16, u32, u64] => [i8, i16, i32, i64, u8, u16, u32, u64], |value| value as _);
casts!([i8, i16, i32, u8, u16, u32] => [f32, f64], |value| value as _);
casts!(i64 => [f64], |value| if WIDE { value as _ } else { i64_to_f64(value) });
casts!(u64 => [f64], |value| if WIDE { value as _ } else { u64_to_f64(value) });
casts!(i64 => [f32], |value| if WIDE { value as _ } else { i64_to_odd_f64(value) as _ });
casts!(u64 => [f32], |value| if WIDE { value as _ } else { u64_to_odd_f64(value) as _ });
casts!(f32 => [f32], |value| value);
casts!(f64 => [f64], |value| value);
casts!(f32 => [f64], |value| widen(value));
casts!(f64 => [f32], |value| narrow(value));

/// Whether the CPU's conversions between f32 and f64 keep a NaN's payload. Others may give their default NaN.
const KEEPS_NAN_PAYLOADS: bool = cfg!(any(target_arch = "x86_64", target_arch = "aarch64"));

#[inline(always)]
fn widen(value: f32) -> f64 {
    let bits = u64::from(value.to_bits());
    let nan = f64::from_bits(((bits >> 31) << 63) | (bits << 29) | F64_NAN);
    if !KEEPS_NAN_PAYLOADS && value.is_nan() { nan } else { value.into() }
}

#[inline(always)]
fn narrow(value: f64) -> f32 {
    let bits = value.to_bits();
    let nan = f32::from_bits(((bits >> 32) as u32 & F32_SIGN) | ((bits >> 29) as u32 & !F32_SIGN) | F32_NAN);
    if !KEEPS_NAN_PAYLOADS && value.is_nan() { nan } else { value as f32 }
}

/// `as` has the right meaning, but on x86 it does not vectorise; a clamp and an unchecked conversion do.
macro_rules! float_to_integer {
    ($float:ty => $($integer:ty),+) => {$(
        casts!($float => [$integer], |value| {
            if !cfg!(target_arch = "x86_64") {
                return value as _;
            }
            const LOWEST: $float = <$integer>::MIN as $float;
            const LIMIT: $float = <$integer>::MAX as $float;
            // A limit that the float cannot hold has rounded up, out of the range.
            const HOLDS_MAX: bool = <$integer>::BITS < <$float>::MANTISSA_DIGITS;
            const HIGHEST: $float = if HOLDS_MAX { LIMIT } else { LIMIT.next_down() };
            let number = if LOWEST < 0.0 && value.is_nan() { 0.0 } else { value };
            let above = if number > LOWEST { number } else { LOWEST };
            let within = if above < HIGHEST { above } else { HIGHEST };
            let whole = if <$integer>::BITS == 64 && !WIDE {
                truncate(within.into()) as $integer
            } else {
                // SAFETY: `within` is a number in the integer's range.
                unsafe { within.to_int_unchecked() }
            };
            if !HOLDS_MAX && value >= LIMIT { <$integer>::MAX } else { whole }
        });
    )+};
}

float_to_integer!(f32 => i8, i16, i32, i64, u8, u16, u32, u64);
float_to_integer!(f64 => i8, i16, i32, i64, u8, u16, u32, u64);

/// The whole part of a value below 2<sup>64</sup> in magnitude, as two's complement.
#[inline(always)]
fn truncate(value: f64) -> u64 {
    let bits = value.to_bits();
    let significand = (bits << 11) | (1 << 63);
    let magnitude = significand.shift_out((1023 + 63u64).wrapping_sub((bits >> 52) & 0x7ff));
    if bits.has_top_bit() { magnitude.wrapping_neg() } else { magnitude }
}

/// The upper and the lower 32 bits as two exact floats, whose sum is the integer. Each half becomes the mantissa of a
/// power of two, which is then subtracted.
#[inline(always)]
fn halves_as_f64<const SIGNED: bool>(bits: u64) -> (f64, f64) {
    let (upper_base, lower_base) = (f64::power_of_two(84), f64::power_of_two(52));
    let upper_base = upper_base.to_bits() | (u64::from(SIGNED) << 31);
    let upper = f64::from_bits(upper_base ^ (bits >> 32)) - f64::from_bits(upper_base);
    (upper, f64::from_bits(lower_base.to_bits() | (bits & 0xffff_ffff)) - lower_base)
}

#[inline(always)]
fn i64_to_f64(value: i64) -> f64 {
    let (upper, lower) = halves_as_f64::<true>(value as u64);
    upper + lower
}

#[inline(always)]
pub(super) fn u64_to_f64(value: u64) -> f64 {
    let (upper, lower) = halves_as_f64::<false>(value);
    upper + lower
}

/// The value, with its low 11 bits rounded to odd where f64 cannot hold them all.
#[inline(always)]
pub(super) fn i64_to_odd_f64(value: i64) -> f64 {
    let fits = value.wrapping_add(1 << 53) >> 54 == 0;
    i64_to_f64(if fits { value } else { (value as u64).round_to_odd(11) as i64 })
}

#[inline(always)]
pub(super) fn u64_to_odd_f64(value: u64) -> f64 {
    u64_to_f64(if value >> 53 == 0 { value } else { value.round_to_odd(11) })
}
