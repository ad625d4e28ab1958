//! Rust types for the 8-bit floats.

use crate::convert::{ConvertOptions, convert};
use crate::dtype::{DType, Element, Sealed};
use crate::error::{Error, Result};
use crate::text;
use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

fn converted<S: Element, D: Element>(value: S) -> D {
    let mut result = [D::zeroed()];
    convert(&[value], &mut result, &ConvertOptions::default()).expect("any two elements convert by default");
    result[0]
}

macro_rules! float8 {
    ($($(#[$doc:meta])+ $name:ident;)+) => {$(
        $(#[$doc])+
        ///
        /// It compares and prints as the `f32` of the same value. [`Limit::of`](crate::Limit::of) gives its limits.
        #[derive(Clone, Copy, Default)]
        #[repr(transparent)]
        pub struct $name {
            bits: u8,
        }

        // SAFETY: it is a transparent `u8`.
        unsafe impl bytemuck::Zeroable for $name {}
        // SAFETY: as above.
        unsafe impl bytemuck::Pod for $name {}
        impl Sealed for $name {}
        impl Element for $name {
            const DTYPE: DType = DType::$name;
        }

        impl $name {
            /// The value with this bit pattern.
            pub const fn from_bits(bits: u8) -> Self {
                Self { bits }
            }

            /// The bit pattern.
            pub const fn to_bits(self) -> u8 {
                self.bits
            }

            /// Rounds by the default rules. For many values, or other rules, use [`convert()`].
            pub fn from_f32(value: f32) -> Self {
                converted(value)
            }

            /// Rounds once, by the default rules.
            pub fn from_f64(value: f64) -> Self {
                converted(value)
            }

            /// The exact value.
            pub fn to_f32(self) -> f32 {
                converted(self)
            }

            /// The exact value.
            pub fn to_f64(self) -> f64 {
                converted(self)
            }

            /// Whether it is not a number.
            pub fn is_nan(self) -> bool {
                self.to_f32().is_nan()
            }
        }

        impl From<$name> for f32 {
            fn from(value: $name) -> Self {
                value.to_f32()
            }
        }

        impl From<$name> for f64 {
            fn from(value: $name) -> Self {
                value.to_f64()
            }
        }

        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                self.to_f64() == other.to_f64()
            }
        }

        impl PartialOrd for $name {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                self.to_f64().partial_cmp(&other.to_f64())
            }
        }

        /// Rounds once, straight from the digits.
        impl FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self> {
                Ok(Self::from_bits(text::parse(Self::DTYPE, text.as_bytes())? as u8))
            }
        }

        float8!(@formats $name: Debug, Display, LowerExp, UpperExp);
    )+};
    (@formats $name:ident: $($format:ident),+) => {$(
        impl fmt::$format for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                fmt::$format::fmt(&self.to_f32(), f)
            }
        }
    )+};
}

float8! {
    /// An 8-bit float up to 448, with no infinity.
    ///
    /// ```
    /// use dtypebuf::{ConvertOptions, F8E4M3Fn, Overflow, convert};
    ///
    /// let mut codes = [F8E4M3Fn::default(); 2];
    /// convert(&[0.3f32, 1e6], &mut codes, &ConvertOptions::default().with_overflow(Overflow::Saturate))?;
    /// assert_eq!(codes.map(f32::from), [0.3125, 448.0]);
    /// # Ok::<(), dtypebuf::Error>(())
    /// ```
    F8E4M3Fn;
    /// An 8-bit float up to 57344, with infinities.
    F8E5M2;
    /// An 8-bit float up to 240, with no infinity and no negative zero.
    F8E4M3Fnuz;
    /// An 8-bit float up to 57344, with no infinity and no negative zero.
    F8E5M2Fnuz;
    /// A power of two from 2<sup>-127</sup> to 2<sup>127</sup>, or NaN. It has no zero, so its default is its lowest.
    F8E8M0;
}
