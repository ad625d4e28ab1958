//! ggml's block types: their numbers, sizes and kernels.

#![forbid(unsafe_code)]

use super::decode::{Decoder, Decoding};
use super::encode::{Encoder, Encoding};
use super::layouts::{self, Block};
use super::reference::Reference;
use super::searched::Searched;
use crate::cpu::Kernel;
use std::fmt;

/// Defines [`GgmlType`]. A row has the name of the type's struct in `layouts`, GGUF's number, and how it is
/// written: without importance, and with it.
macro_rules! table {
    ($($(#[$doc:meta])* $name:ident = $number:literal, $plain:tt, $weighted:tt;)+) => {
        /// A type of block that GGUF files hold. It converts to and from GGUF's own number, by `as u32` and `try_from`.
        ///
        /// ```
        /// use dtypebuf::GgmlType;
        ///
        /// assert_eq!(GgmlType::try_from(12)?, GgmlType::Q4_K);
        /// assert_eq!(GgmlType::Q4_K.byte_count(512)?, 288);
        /// assert!(GgmlType::try_from(16).unwrap_err().to_string().contains("IQ2_XXS"));
        /// # Ok::<(), dtypebuf::Error>(())
        /// ```
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        #[repr(u32)]
        #[allow(non_camel_case_types, clippy::upper_case_acronyms, reason = "these are the names that everyone uses")]
        pub enum GgmlType {
            $($(#[$doc])* $name = $number,)+
        }

        impl GgmlType {
            #[inline]
            pub(crate) fn from_number(number: u32) -> Option<Self> {
                match number {
                    $($number => Some(Self::$name),)+
                    _ => None,
                }
            }

            /// The elements in a block: 32, 64, 128 or 256.
            #[inline]
            pub const fn block_len(self) -> usize {
                match self {
                    $(Self::$name => layouts::$name::LEN,)+
                }
            }

            #[inline]
            pub(crate) const fn block_bytes(self) -> usize {
                match self {
                    $(Self::$name => size_of::<layouts::$name>(),)+
                }
            }

            #[inline]
            pub(crate) fn decoder(self) -> Kernel<Decoding> {
                match self {
                    $(Self::$name => Kernel::vector::<Decoder<layouts::$name>>(),)+
                }
            }

            /// None for a type that is only read, or that has no search to use the importance.
            #[inline]
            pub(crate) fn encoder(self, has_importance: bool) -> Option<Kernel<Encoding>> {
                match (self, has_importance) {
                    $((Self::$name, false) => table!(@encoder $name $plain),
                      (Self::$name, true) => table!(@encoder $name $weighted),)+
                }
            }

            #[inline]
            pub(crate) fn searches(self, has_importance: bool) -> bool {
                match (self, has_importance) {
                    $((Self::$name, false) => table!(@searches $plain),
                      (Self::$name, true) => table!(@searches $weighted),)+
                }
            }
        }
    };
    (@encoder $name:ident None) => { None };
    (@encoder $name:ident $way:ident) => { Some(Kernel::vector::<Encoder<$way<layouts::$name>>>()) };
    (@searches Searched) => { true };
    (@searches $other:tt) => { false };
}

table! {
    /// 4-bit codes and a step.
    Q4_0 = 2, Reference, Searched;
    /// 4-bit codes, a step and an offset.
    Q4_1 = 3, Reference, Searched;
    /// 5-bit codes and a step.
    Q5_0 = 6, Reference, Searched;
    /// 5-bit codes, a step and an offset.
    Q5_1 = 7, Reference, Searched;
    /// 8-bit codes and a step.
    Q8_0 = 8, Reference, None;
    /// 8-bit codes, a step and the sum of the values.
    Q8_1 = 9, Reference, None;
    /// 2-bit codes, with a step and an offset for each 16.
    Q2_K = 10, Searched, Searched;
    /// 3-bit codes, with a step for each 16.
    Q3_K = 11, Searched, Searched;
    /// 4-bit codes, with a step and an offset for each 32.
    Q4_K = 12, Searched, Searched;
    /// 5-bit codes, with a step and an offset for each 32.
    Q5_K = 13, Searched, Searched;
    /// 6-bit codes, with a step for each 16.
    Q6_K = 14, Searched, Searched;
    /// 8-bit codes, an f32 step, and the sum of each 16 codes.
    Q8_K = 15, Reference, None;
    /// 4-bit codes of unevenly spaced levels, and a scale.
    IQ4_NL = 20, Searched, Searched;
    /// The same codes, with a scale for each 32.
    IQ4_XS = 23, Searched, Searched;
    /// Codes of -1, 0 and 1, five to a byte, and a step. Dequantised only.
    TQ1_0 = 34, None, None;
    /// The same, four to a byte. Dequantised only.
    TQ2_0 = 35, None, None;
    /// fp4 codes and a power of two.
    MXFP4 = 39, Searched, Searched;
    /// fp4 codes, with an e4m3 scale for each 16.
    NVFP4 = 40, Searched, Searched;
    /// Signs and a magnitude. Dequantised only.
    Q1_0 = 41, None, None;
    /// 2-bit codes and a step. Dequantised only.
    Q2_0 = 42, None, None;
}

impl fmt::Display for GgmlType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
