//! One element at a time, by an index whose every axis is checked. Nothing here allocates.

use super::handle::Buffer;
use super::value::Value;
use crate::cpu::with_default_float_env;
use crate::dtype::{DType, Kind};
use crate::error::Result;
use crate::scalar::float::F64_NAN;
use crate::text::{self, Printed};
use std::fmt;
use std::ops::Deref;
use std::slice;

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

impl Buffer {
    /// Converts by the default rules; a string is parsed.
    #[inline(always)]
    pub(crate) fn get<T: Value>(&self, index: &[usize]) -> Result<T> {
        let (offset, dtype) = (self.layout.offset_of_index(index)?, self.dtype);
        if dtype == DType::Utf8 {
            let mut value = T::zeroed();
            // SAFETY: the index is checked.
            let code = text::parse(T::DTYPE, unsafe { self.string_at_offset(offset) }.as_bytes())?;
            T::DTYPE.store_code(code, bytemuck::bytes_of_mut(&mut value));
            return Ok(value);
        }
        let mut unpacked = 0;
        // SAFETY: the index is checked.
        unsafe {
            let element = self.lone_element(offset, &mut unpacked);
            Ok(with_default_float_env(move || T::load(element, dtype)))
        }
    }

    /// # Safety
    /// No other thread uses the element.
    #[inline(always)]
    pub(crate) unsafe fn set<T: Value>(&self, index: &[usize], value: T) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.update(index, move |element, dtype| value.store(element, dtype)) }
    }

    /// A float is added to in f64 and then narrowed. An integer gets the exact sum, truncated and saturated.
    ///
    /// # Safety
    /// No other thread uses the element.
    #[inline(always)]
    pub(crate) unsafe fn add_f64(&self, index: &[usize], delta: f64) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            self.update(index, move |element, dtype| {
                let value = match dtype.kind() {
                    Kind::Signed => i64::load(element, dtype).into(),
                    Kind::Unsigned => u64::load(element, dtype).into(),
                    _ => return portable_sum(f64::load(element, dtype), delta).store(element, dtype),
                };
                let (lowest, max) = dtype.integer_range();
                (truncated_sum(value, delta).clamp(lowest.into(), max.into()) as i64).store(element, dtype);
            })
        }
    }

    /// An integer wraps. A float gets the exact sum, rounded once.
    ///
    /// # Safety
    /// No other thread uses the element.
    #[inline(always)]
    pub(crate) unsafe fn add_i64(&self, index: &[usize], delta: i64) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            self.update(index, move |element, dtype| {
                if !dtype.is_float() {
                    return i64::load(element, dtype).wrapping_add(delta).store(element, dtype);
                }
                let (large, small) = split_sum(f64::load(element, dtype), delta);
                if dtype == DType::F64 { large + small } else { odd_sum(large, small) }.store(element, dtype);
            })
        }
    }

    /// Lends a writable, and so numeric, element to `change`, which runs in the default floating-point environment.
    ///
    /// # Safety
    /// No other thread uses the element's bytes.
    #[inline(always)]
    unsafe fn update(&self, index: &[usize], change: impl FnOnce(*mut u8, DType)) -> Result<()> {
        self.check_writable("buffer")?;
        let (offset, dtype, mut unpacked) = (self.layout.offset_of_index(index)?, self.dtype, 0);
        // SAFETY: the index is checked.
        let element = unsafe { self.lone_element(offset, &mut unpacked) };
        with_default_float_env(move || change(element, dtype));
        if dtype.is_packed() {
            // SAFETY: as above, and the caller's promise.
            unsafe { self.place_of(offset).write_bits(dtype.bits(), unpacked) };
        }
        Ok(())
    }

    /// A numeric element. A packed one is copied to a byte of its own.
    ///
    /// # Safety
    /// `offset` comes from the layout.
    #[inline(always)]
    unsafe fn lone_element(&self, offset: isize, unpacked: &mut u8) -> *mut u8 {
        if !self.dtype.is_packed() {
            return self.at_offset(offset);
        }
        // SAFETY: the storage holds the element.
        *unpacked = unsafe { self.place_of(offset).read_bits(self.dtype.bits()) };
        unpacked
    }

    pub(crate) fn get_text(&self, index: &[usize]) -> Result<ElementText<'_>> {
        // SAFETY: the index is checked.
        Ok(unsafe { self.text_at_offset(self.layout.offset_of_index(index)?) })
    }

    /// # Safety
    /// `offset` comes from the layout.
    pub(super) unsafe fn text_at_offset(&self, offset: isize) -> ElementText<'_> {
        if self.dtype == DType::Utf8 {
            // SAFETY: the caller's promise.
            return ElementText::Stored(unsafe { self.string_at_offset(offset) });
        }
        let mut unpacked = 0;
        // SAFETY: the storage holds the element.
        let element = unsafe { slice::from_raw_parts(self.lone_element(offset, &mut unpacked), self.dtype.size()) };
        ElementText::Printed(text::print(self.dtype, self.dtype.read_code(element, 0)))
    }

    /// # Safety
    /// No other thread uses the element.
    pub(crate) unsafe fn set_text(&self, index: &[usize], text: &[u8]) -> Result<()> {
        self.check_writable("buffer")?;
        self.layout.offset_of_index(index)?;
        let parsed = &mut [0; 8][..self.dtype.size()];
        self.dtype.store_code(text::parse(self.dtype, text)?, parsed);
        // SAFETY: the caller's promise.
        unsafe { self.update(index, |element, _| element.copy_from_nonoverlapping(parsed.as_ptr(), parsed.len())) }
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

/// The sum, with its last bit set unless it is exact. A later rounding to fewer bits is then the only one that counts.
fn odd_sum(a: f64, b: f64) -> f64 {
    match two_sum(a, b) {
        (sum, error) if sum.to_bits() & 1 == 0 && error > 0.0 => sum.next_up(),
        (sum, error) if sum.to_bits() & 1 == 0 && error < 0.0 => sum.next_down(),
        (sum, _) => sum,
    }
}

/// The rounded sum, and exactly what it lacks.
fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let b_part = sum - a;
    (sum, (a - (sum - b_part)) + (b - b_part))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(20_000) })]

        /// In units of 2^-40 the sum is an integer, which `as` rounds once. Numbers with few bits make ties.
        #[test]
        fn adding_an_integer_rounds_once(
            units in -9..9i128, shift in 0..122, bits in [0..63, 0..63, 0..63], sign: bool,
        ) {
            let unit = 2f64.powi(-40);
            let delta = bits.iter().fold(0, |delta: i64, bit| delta | 1i64 << bit) * if sign { -1 } else { 1 };
            let (value, exact) = ((units << shift) as f64 * unit, (units << shift) + (i128::from(delta) << 40));
            for (dtype, expected) in [(DType::F64, exact as f64), (DType::F32, f64::from(exact as f32))] {
                let scalar = Buffer::zeros(dtype, &[])?;
                // SAFETY: no other thread has the buffer.
                unsafe { scalar.set(&[], value).and_then(|()| scalar.add_i64(&[], delta)) }?;
                prop_assert_eq!(scalar.get::<f64>(&[])?, expected * unit);
            }
        }
    }
}
