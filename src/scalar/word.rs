//! Unsigned integers of any width, so that one function serves lanes of each.

#![forbid(unsafe_code)]

use std::ops::{Add, BitAnd, BitOr, Not, Shl, Shr, Sub};

pub(crate) trait Word:
    bytemuck::Pod
    + Ord
    + Into<u64>
    + Add<Output = Self>
    + Sub<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + Not<Output = Self>
    + Shl<Output = Self>
    + Shr<Output = Self>
{
    const BITS: u32;
    const SIGNED_MAX: Self;

    /// The low bits of `value`.
    fn of(value: u64) -> Self;

    /// `self > other`, compared as signed integers.
    fn exceeds(self, other: Self) -> bool;

    fn swap_bytes(self) -> Self;

    /// A right shift by any amount.
    #[inline(always)]
    fn shift_out(self, bits: Self) -> Self {
        if bits < Self::of(Self::BITS.into()) { self >> bits } else { Self::of(0) }
    }

    #[inline(always)]
    fn has_top_bit(self) -> bool {
        Self::of(0).exceeds(self)
    }

    /// Rounds the low `bits` away, and sets the bit above them unless they were zero. A later rounding that is at
    /// least two bits coarser then acts as if on the original. It suits two's complement as well as magnitudes.
    #[inline(always)]
    fn round_to_odd(self, bits: u32) -> Self {
        let low = Self::of((1 << bits) - 1);
        (self | ((self & low) + low)) & !low
    }
}

macro_rules! words {
    ($($unsigned:ty),+) => {$(
        impl Word for $unsigned {
            const BITS: u32 = Self::BITS;
            const SIGNED_MAX: Self = Self::MAX >> 1;

            #[inline(always)]
            fn of(value: u64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn exceeds(self, other: Self) -> bool {
                self.cast_signed() > other.cast_signed()
            }

            #[inline(always)]
            fn swap_bytes(self) -> Self {
                self.swap_bytes()
            }
        }
    )+};
}

words!(u8, u16, u32, u64);
