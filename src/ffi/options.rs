//! The options of a conversion.

use super::boundary::{Versioned, choose, read_current, read_versioned};
use crate::convert::{ByteOrder, ConvertOptions, Nan, Overflow, Rounding};
use crate::error::Result;
use std::mem::offset_of;

/// Which neighbour stands in for a value that the target cannot hold: a DTB_ROUND_* constant.
pub type dtb_rounding = u32;

/// Rounding: nearest-even to a float, toward zero to an integer.
pub const DTB_ROUND_DEFAULT: dtb_rounding = 0;
/// Rounding: to nearest, ties to even.
pub const DTB_ROUND_NEAREST_EVEN: dtb_rounding = 1;
/// Rounding: to nearest, ties away from zero.
pub const DTB_ROUND_NEAREST_AWAY: dtb_rounding = 2;
/// Rounding: toward zero.
pub const DTB_ROUND_TOWARD_ZERO: dtb_rounding = 3;
/// Rounding: toward positive infinity.
pub const DTB_ROUND_UP: dtb_rounding = 4;
/// Rounding: toward negative infinity.
pub const DTB_ROUND_DOWN: dtb_rounding = 5;
/// Rounding: either way, with the odds that make the expected result equal the source.
pub const DTB_ROUND_STOCHASTIC: dtb_rounding = 6;

/// What becomes of a value beyond the target's range: a DTB_OVERFLOW_* constant.
pub type dtb_overflow = u32;

/// Overflow: as IEEE 754 to a float; an integer wraps into an integer, and a float saturates into one.
pub const DTB_OVERFLOW_DEFAULT: dtb_overflow = 0;
/// Overflow: the nearest finite value, for an infinity too.
pub const DTB_OVERFLOW_SATURATE: dtb_overflow = 1;
/// Overflow: as DTB_OVERFLOW_SATURATE, but an infinity stays one where the target has infinities.
pub const DTB_OVERFLOW_SATURATE_FINITE: dtb_overflow = 2;

/// Which NaN a float target gets: a DTB_NAN_* constant.
pub type dtb_nan = u32;

/// NaN: one with the source's sign and leading payload bits.
pub const DTB_NAN_PRESERVE: dtb_nan = 0;
/// NaN: the positive quiet NaN with no payload.
pub const DTB_NAN_CANONICAL: dtb_nan = 1;

/// The order of the bytes in an element: a DTB_ORDER_* constant.
pub type dtb_byte_order = u32;

/// Byte order: this machine's.
pub const DTB_ORDER_NATIVE: dtb_byte_order = 0;
/// Byte order: least significant first.
pub const DTB_ORDER_LITTLE: dtb_byte_order = 1;
/// Byte order: most significant first.
pub const DTB_ORDER_BIG: dtb_byte_order = 2;

/// The choices for a conversion.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct dtb_convert_options {
    /// sizeof(dtb_convert_options).
    pub struct_size: usize,
    /// How to round.
    pub rounding: dtb_rounding,
    /// What to do beyond the target's range.
    pub overflow: dtb_overflow,
    /// Which NaN to write.
    pub nan: dtb_nan,
    /// The byte order of the source.
    pub src_byte_order: dtb_byte_order,
    /// The byte order of the destination.
    pub dst_byte_order: dtb_byte_order,
    /// 0 or 1: the caller's thread only. Otherwise at most this many, all ended when the call returns.
    pub threads: u32,
    /// For stochastic rounding: the draw of element i depends on seed and first_index + i alone.
    pub seed: u64,
    /// For stochastic rounding: the index of the first element within the whole job.
    pub first_index: u64,
}

// SAFETY: it is made of integers, and starts with its size.
unsafe impl Versioned for dtb_convert_options {
    const FIRST_SIZE: usize = offset_of!(Self, first_index) + size_of::<u64>();
}

const ROUNDINGS: [(dtb_rounding, Rounding); 7] = [
    (DTB_ROUND_DEFAULT, Rounding::Default),
    (DTB_ROUND_NEAREST_EVEN, Rounding::NearestEven),
    (DTB_ROUND_NEAREST_AWAY, Rounding::NearestAway),
    (DTB_ROUND_TOWARD_ZERO, Rounding::TowardZero),
    (DTB_ROUND_UP, Rounding::Up),
    (DTB_ROUND_DOWN, Rounding::Down),
    (DTB_ROUND_STOCHASTIC, Rounding::Stochastic),
];
const OVERFLOWS: [(dtb_overflow, Overflow); 3] = [
    (DTB_OVERFLOW_DEFAULT, Overflow::Default),
    (DTB_OVERFLOW_SATURATE, Overflow::Saturate),
    (DTB_OVERFLOW_SATURATE_FINITE, Overflow::SaturateFinite),
];
const NANS: [(dtb_nan, Nan); 2] = [(DTB_NAN_PRESERVE, Nan::Preserve), (DTB_NAN_CANONICAL, Nan::Canonical)];
const ORDERS: [(dtb_byte_order, ByteOrder); 3] =
    [(DTB_ORDER_NATIVE, ByteOrder::Native), (DTB_ORDER_LITTLE, ByteOrder::Little), (DTB_ORDER_BIG, ByteOrder::Big)];

/// # Safety
/// As for [`read_versioned`].
#[inline(always)]
pub(super) unsafe fn read_convert_options(name: &str, options: *const dtb_convert_options) -> Result<ConvertOptions> {
    // SAFETY: the caller's promise.
    unsafe {
        if let Some(threads) = threads_if_default(options) {
            return Ok(ConvertOptions::default().with_threads(threads));
        }
        let options = read_versioned(name, options)?;
        Ok(ConvertOptions {
            rounding: choose("rounding", options.rounding, &ROUNDINGS)?,
            overflow: choose("overflow", options.overflow, &OVERFLOWS)?,
            nan: choose("nan", options.nan, &NANS)?,
            src_byte_order: choose("src_byte_order", options.src_byte_order, &ORDERS)?,
            dst_byte_order: choose("dst_byte_order", options.dst_byte_order, &ORDERS)?,
            threads: options.threads,
            seed: options.seed,
            first_index: options.first_index,
        })
    }
}

/// The threads that the options allow. `None` if they choose anything that can change a result, or are of another
/// release.
///
/// # Safety
/// As for [`read_versioned`].
#[inline(always)]
pub(super) unsafe fn threads_if_default(options: *const dtb_convert_options) -> Option<u32> {
    if options.is_null() {
        return Some(0);
    }
    // SAFETY: the caller's promise.
    let given = unsafe { read_current(options) }?;
    (given.rounding | given.overflow | given.nan | given.src_byte_order | given.dst_byte_order == 0)
        .then_some(given.threads)
}
