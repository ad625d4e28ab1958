//! One element at a time, by an index whose every axis is checked. Nothing here allocates.

use super::handle::Buffer;
use crate::convert::{ConvertOptions, Plan};
use crate::dtype::{DType, Element, Kind};
use crate::error::Result;
use crate::kernel::with_default_float_env;
use crate::text::{self, Printed};
use std::hint::black_box;
use std::ops::{Deref, RangeInclusive};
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

impl Buffer {
    /// Converts by the default rules; a string is parsed.
    #[inline]
    pub(crate) fn get<T: Element>(&self, index: &[usize]) -> Result<T> {
        let offset = self.layout.offset_of_index(index)?;
        let mut value = T::zeroed();
        if self.dtype == DType::Utf8 {
            text::parse(T::DTYPE, self.string_at_offset(offset).as_bytes(), bytemuck::bytes_of_mut(&mut value))?;
        } else {
            // SAFETY: the index is checked.
            unsafe { convert_one(self.at_offset(offset), self.dtype, (&raw mut value).cast(), T::DTYPE) }?;
        }
        Ok(value)
    }

    /// # Safety
    /// No other thread uses the element.
    #[inline]
    pub(crate) unsafe fn set<T: Element>(&self, index: &[usize], value: T) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { convert_one((&raw const value).cast(), T::DTYPE, self.writable_element(index)?, self.dtype) }
    }

    /// A float is added to in f64 and then narrowed. An integer gets the exact sum, truncated and saturated.
    ///
    /// # Safety
    /// No other thread uses the element.
    pub(crate) unsafe fn add_f64(&self, index: &[usize], delta: f64) -> Result<()> {
        self.check_writable("buffer")?;
        // SAFETY: the caller's promise.
        unsafe {
            let Some(range) = integer_range(self.dtype) else {
                let value: f64 = self.get(index)?;
                return self.set(index, in_default_env(value, delta, |value, delta| value + delta));
            };
            let sum = in_default_env(self.get_integer(index)?, delta, truncated_sum);
            self.set(index, sum.clamp(*range.start(), *range.end()) as i64)
        }
    }

    /// An integer wraps. A float is added to as by [`Self::add_f64`], but `delta` is never rounded first.
    ///
    /// # Safety
    /// No other thread uses the element.
    pub(crate) unsafe fn add_i64(&self, index: &[usize], delta: i64) -> Result<()> {
        self.check_writable("buffer")?;
        // SAFETY: the caller's promise.
        unsafe {
            if integer_range(self.dtype).is_some() {
                return self.set(index, self.get::<i64>(index)?.wrapping_add(delta));
            }
            let is_narrowed = self.dtype != DType::F64;
            self.set(
                index,
                in_default_env(self.get(index)?, delta, |value, delta| mixed_sum(value, delta, is_narrowed)),
            )
        }
    }

    fn get_integer(&self, index: &[usize]) -> Result<i128> {
        if self.dtype == DType::U64 {
            self.get::<u64>(index).map(i128::from)
        } else {
            self.get::<i64>(index).map(i128::from)
        }
    }

    pub(crate) fn get_text(&self, index: &[usize]) -> Result<ElementText<'_>> {
        Ok(self.text_at_offset(self.layout.offset_of_index(index)?))
    }

    /// `offset` comes from the layout.
    pub(super) fn text_at_offset(&self, offset: isize) -> ElementText<'_> {
        if self.dtype == DType::Utf8 {
            return ElementText::Stored(self.string_at_offset(offset));
        }
        // SAFETY: the storage holds the element.
        let element = unsafe { slice::from_raw_parts(self.at_offset(offset), self.dtype.size()) };
        ElementText::Printed(text::print(self.dtype, element))
    }

    /// # Safety
    /// No other thread uses the element.
    pub(crate) unsafe fn set_text(&self, index: &[usize], text: &[u8]) -> Result<()> {
        let element = self.writable_element(index)?;
        let parsed = &mut [0; 8][..self.dtype.size()];
        text::parse(self.dtype, text, parsed)?;
        // SAFETY: the caller's promise.
        unsafe { element.copy_from_nonoverlapping(parsed.as_ptr(), parsed.len()) };
        Ok(())
    }

    #[inline]
    fn writable_element(&self, index: &[usize]) -> Result<*mut u8> {
        self.check_writable("buffer")?;
        Ok(self.at_offset(self.layout.offset_of_index(index)?))
    }
}

/// # Safety
/// Each pointer is valid for one element of its type, and they are apart.
#[inline]
pub(super) unsafe fn convert_one(src: *const u8, src_type: DType, dst: *mut u8, dst_type: DType) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe { Plan::new(src_type, dst_type, &ConvertOptions::default())?.run(src, dst, 1, 0) };
    Ok(())
}

/// The compiler knows nothing of the floating-point environment, so the operands and the result are pinned inside it.
fn in_default_env<A, B, R>(a: A, b: B, compute: impl FnOnce(A, B) -> R) -> R {
    with_default_float_env(|| black_box(compute(black_box(a), black_box(b))))
}

fn integer_range(dtype: DType) -> Option<RangeInclusive<i128>> {
    match dtype.kind() {
        Kind::Signed => Some(-1 << (dtype.bits() - 1)..=(1 << (dtype.bits() - 1)) - 1),
        Kind::Unsigned => Some(0..=(1 << dtype.bits()) - 1),
        _ => None,
    }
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

/// The sum in f64, even where f64 cannot hold `delta`. Such a sum is rounded to odd if it `is_narrowed` afterwards,
/// so that only the narrowing counts.
fn mixed_sum(value: f64, delta: i64, is_narrowed: bool) -> f64 {
    /// A value with a fraction cannot cancel such a delta, so a few bits below the point and a sticky bit suffice.
    const SCALE: f64 = 256.0;
    /// From here on no delta changes the value.
    const HUGE: f64 = (1u128 << 118) as f64;
    if delta.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS || value.abs() >= HUGE || value.is_nan() {
        return value + delta as f64;
    }
    let scaled = value * SCALE;
    let mut sum = i128::from(delta) * SCALE as i128 + (scaled.floor() as i128 | i128::from(scaled.floor() != scaled));
    if is_narrowed {
        let dropped = (i128::BITS - sum.unsigned_abs().leading_zeros()).saturating_sub(f64::MANTISSA_DIGITS);
        sum = (sum >> dropped | i128::from(sum.trailing_zeros() < dropped)) << dropped;
    }
    sum as f64 / SCALE
}
