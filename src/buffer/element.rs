//! One element at a time, by an index whose every axis is checked. Nothing here allocates.

use super::handle::Buffer;
use crate::cpu::with_default_float_env;
use crate::dtype::{DType, Element, Kind, dtypes};
use crate::error::Result;
use crate::scalar::Rules;
use crate::scalar::cast::Cast;
use crate::scalar::float::F64_NAN;
use crate::scalar::single::convert_value;
use crate::strided::BitPointer;
use crate::text::{self, Printed};
use std::fmt;
use std::ops::Deref;

/// An element as text.
pub(crate) enum ElementText<'a> {
    Stored(&'a str),
    Printed(Printed),
}

impl Deref for ElementText<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        match self {
            Self::Stored(text) => text,
            Self::Printed(text) => text,
        }
    }
}

impl fmt::Display for ElementText<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self)
    }
}

/// Evaluates the body in an arm for each dtype, where `$dtype` is a constant. A conversion then folds to its own few
/// instructions.
macro_rules! specialised {
    ([$dtype:ident, $body:expr] $(#[$doc:meta] $variant:ident = $number:literal, $constant:ident, $family:tt, $($facts:expr),+;)+) => {
        match $dtype {
            $(DType::$variant if DType::$variant != DType::Utf8 => {
                let $dtype = DType::$variant;
                $body
            })+
            _ => unreachable!("the type is numeric"),
        }
    };
}

/// Reads an element as a type of 64 bits, by the default rules.
///
/// # Safety
/// An element of the numeric `dtype` is readable at `element`.
#[inline(never)]
unsafe fn load<T: Element>(element: BitPointer, dtype: DType) -> T {
    let rules = &const { Rules::default_for(T::DTYPE) };
    // SAFETY: the caller's promise.
    bytemuck::cast(dtypes!(specialised![dtype, convert_value(unsafe { element.read_code(dtype) }, dtype, rules, 0)]))
}

/// Writes a value of 64 bits to an element, by the default rules.
///
/// # Safety
/// An element of the numeric `dtype` is writable at `element`, and no other thread uses its bytes.
#[inline(never)]
unsafe fn store<T: Element>(element: BitPointer, dtype: DType, value: T) {
    let code = bytemuck::cast(value);
    // SAFETY: the caller's promise.
    unsafe {
        dtypes!(specialised![
            dtype,
            element.write_code(dtype, convert_value(code, T::DTYPE, &Rules::default_for(dtype), 0))
        ])
    }
}

impl Buffer {
    /// Converts to f64, i64 or u64 by the default rules; a string is parsed.
    #[inline(always)]
    pub(crate) fn get<T: Element>(&self, index: &[usize]) -> Result<T> {
        let offset = self.layout.offset_of_index(index)?;
        // SAFETY: the index is checked.
        unsafe {
            match self.dtype {
                DType::Utf8 => text::parse(T::DTYPE, self.string_at_offset(offset).as_bytes()).map(bytemuck::cast),
                dtype => Ok(load(self.pointer_to(offset), dtype)),
            }
        }
    }

    /// Converts from f64, i64 or u64 by the default rules.
    ///
    /// # Safety
    /// No other thread uses the element's bytes.
    #[inline(always)]
    pub(crate) unsafe fn set<T: Element>(&self, index: &[usize], value: T) -> Result<()> {
        // SAFETY: the caller's promise.
        self.writable_element(index).map(|element| unsafe { store(element, self.dtype, value) })
    }

    /// A float is added to in f64 and then narrowed. An integer gets the exact sum, truncated and saturated.
    ///
    /// # Safety
    /// As for [`Self::set`].
    #[inline(always)]
    pub(crate) unsafe fn add_f64(&self, index: &[usize], delta: f64) -> Result<()> {
        let (element, dtype) = (self.writable_element(index)?, self.dtype);
        // SAFETY: the caller's promise.
        with_default_float_env(move || unsafe {
            let value = match dtype.kind() {
                Kind::Signed => load::<i64>(element, dtype).into(),
                Kind::Unsigned => load::<u64>(element, dtype).into(),
                // The CPU's own conversions are quicker than `load` and `store`.
                _ if dtype == DType::F32 => {
                    let (element, widen) = (element.byte.cast::<f32>(), Cast::<f64>::cast::<true>);
                    return element
                        .write_unaligned(portable_sum(widen(element.read_unaligned()), delta).cast::<true>());
                }
                _ => return store(element, dtype, portable_sum(load(element, dtype), delta)),
            };
            let (lowest, max) = dtype.integer_range();
            store(element, dtype, truncated_sum(value, delta).clamp(lowest.into(), max.into()) as i64);
        });
        Ok(())
    }

    /// An integer wraps. A float gets the exact sum, rounded once.
    ///
    /// # Safety
    /// As for [`Self::set`].
    #[inline(always)]
    pub(crate) unsafe fn add_i64(&self, index: &[usize], delta: i64) -> Result<()> {
        let (element, dtype) = (self.writable_element(index)?, self.dtype);
        // SAFETY: the caller's promise.
        unsafe {
            if dtype.is_float() {
                with_default_float_env(move || {
                    let (large, small) = split_sum(load(element, dtype), delta);
                    store(element, dtype, if dtype == DType::F64 { large + small } else { odd_sum(large, small) });
                });
            } else {
                store(element, dtype, load::<i64>(element, dtype).wrapping_add(delta));
            }
        }
        Ok(())
    }

    /// A buffer that is writable is numeric too.
    #[inline(always)]
    fn writable_element(&self, index: &[usize]) -> Result<BitPointer> {
        self.check_writable("buffer")?;
        Ok(self.pointer_to(self.layout.offset_of_index(index)?))
    }

    pub(crate) fn get_text(&self, index: &[usize]) -> Result<ElementText<'_>> {
        // SAFETY: the index is checked.
        Ok(unsafe { self.text_at_offset(self.layout.offset_of_index(index)?) })
    }

    /// # Safety
    /// `offset` comes from the layout.
    pub(super) unsafe fn text_at_offset(&self, offset: isize) -> ElementText<'_> {
        // SAFETY: the caller's promise.
        unsafe {
            match self.dtype {
                DType::Utf8 => ElementText::Stored(self.string_at_offset(offset)),
                dtype => ElementText::Printed(text::print(dtype, self.pointer_to(offset).read_code(dtype))),
            }
        }
    }

    /// # Safety
    /// As for [`Self::set`].
    pub(crate) unsafe fn set_text(&self, index: &[usize], text: &[u8]) -> Result<()> {
        let element = self.writable_element(index)?;
        // SAFETY: the caller's promise.
        text::parse(self.dtype, text).map(|code| unsafe { element.write_code(self.dtype, code) })
    }
}

/// CPUs differ in which NaN a sum gives. This gives the first operand that is one, or else the canonical one.
#[inline(always)]
fn portable_sum(value: f64, delta: f64) -> f64 {
    if !(value + delta).is_nan() {
        return value + delta;
    }
    f64::from_bits([value, delta].into_iter().find(|operand| operand.is_nan()).map_or(0, f64::to_bits) | F64_NAN)
}

/// The exact sum, rounded toward zero; NaN gives 0.
fn truncated_sum(value: i128, delta: f64) -> i128 {
    let (low, high) = (value.saturating_add(delta.floor() as i128), value.saturating_add(delta.ceil() as i128));
    match low {
        _ if delta.is_nan() => 0,
        0.. => low,
        _ => high,
    }
}

/// Two floats whose sum rounds as `value + delta` does, although f64 may not hold `delta`. This is Boldo and
/// Melquiond's sum of three floats, but for its last addition.
fn split_sum(value: f64, delta: i64) -> (f64, f64) {
    let nearest = delta as f64;
    let (sum, error) = two_sum(value, nearest);
    let rest = (i128::from(delta) - nearest as i128) as f64;
    (sum, if sum.is_finite() { odd_sum(error, rest) } else { 0.0 })
}

/// The sum, rounded to odd. A later rounding to fewer bits then acts as if on the exact sum.
fn odd_sum(a: f64, b: f64) -> f64 {
    match two_sum(a, b) {
        (sum, error) if sum.to_bits() & 1 == 0 && error > 0.0 => sum.next_up(),
        (sum, error) if sum.to_bits() & 1 == 0 && error < 0.0 => sum.next_down(),
        (sum, _) => sum,
    }
}

/// Knuth's TwoSum: the rounded sum, and its exact rounding error.
fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let b_part = sum - a;
    (sum, (a - (sum - b_part)) + (b - b_part))
}
