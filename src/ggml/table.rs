//! ggml's block types: one table, and for each direction one loop that every type and CPU shares.

use super::encode::{self, Encoding};
use super::{decode, layouts};
use crate::cpu::Kernel;
use crate::cpu::LANES;
use decode::{Decode, Decoding};
use std::fmt;

/// Defines [`GgmlType`]. A row has the name of the type's struct in `layouts`, GGUF's number, and the directions.
macro_rules! table {
    ($($(#[$doc:meta])* $name:ident = $number:literal, $directions:ident;)+) => {
        /// A type of block that GGUF files hold. It converts to and from GGUF's own number, by `as u32` and `try_from`.
        ///
        /// ```
        /// use dtypebuf::GgmlType;
        ///
        /// assert_eq!(GgmlType::try_from(12)?, GgmlType::Q4_K);
        /// assert_eq!(GgmlType::Q4_K.byte_count(512)?, 288);
        /// assert!(GgmlType::try_from(23).unwrap_err().to_string().contains("IQ4_XS"));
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

            /// The elements in a block: 256 for the K types, and otherwise 32.
            #[inline]
            pub const fn block_len(self) -> usize {
                match self {
                    $(Self::$name => LANES * layouts::$name::TILES,)+
                }
            }

            #[inline]
            pub(crate) const fn block_bytes(self) -> usize {
                match self {
                    $(Self::$name => size_of::<layouts::$name>(),)+
                }
            }
        }

        // Strips are powers of two, and hold whole blocks.
        $(const _: () = assert!(layouts::$name::TILES.is_power_of_two());)+

        impl Decoding {
            fn select(self) -> Kernel<Self> {
                match self.0 {
                    $(GgmlType::$name => Kernel::plain::<decode::Blocks<layouts::$name>>(),)+
                }
            }
        }

        impl Encoding {
            fn select(self) -> Option<Kernel<Self>> {
                match self.0 {
                    $(GgmlType::$name => table!(@$directions Kernel::plain::<encode::Blocks<layouts::$name>>()),)+
                }
            }
        }
    };
    (@both_ways $encoder:expr) => { Some($encoder) };
    (@read_only $encoder:expr) => { None };
}

table! {
    /// 4-bit codes and a step.
    Q4_0 = 2, both_ways;
    /// 4-bit codes, a step and an offset.
    Q4_1 = 3, both_ways;
    /// 5-bit codes and a step.
    Q5_0 = 6, both_ways;
    /// 5-bit codes, a step and an offset.
    Q5_1 = 7, both_ways;
    /// 8-bit codes and a step.
    Q8_0 = 8, both_ways;
    /// 2-bit codes, with a step and an offset for each 16. Dequantised only.
    Q2_K = 10, read_only;
    /// 3-bit codes, with a step for each 16. Dequantised only.
    Q3_K = 11, read_only;
    /// 4-bit codes, with a step and an offset for each 32. Dequantised only.
    Q4_K = 12, read_only;
    /// 5-bit codes, with a step and an offset for each 32. Dequantised only.
    Q5_K = 13, read_only;
    /// 6-bit codes, with a step for each 16. Dequantised only.
    Q6_K = 14, read_only;
    /// 4-bit codes of unevenly spaced levels, and a scale. Dequantised only.
    IQ4_NL = 20, read_only;
    /// fp4 codes and a power of two. Dequantised only.
    MXFP4 = 39, read_only;
}

impl GgmlType {
    #[inline]
    pub(crate) fn decoder(self) -> Kernel<Decoding> {
        Decoding(self).select()
    }

    #[inline]
    pub(crate) fn encoder(self) -> Option<Kernel<Encoding>> {
        Encoding(self).select()
    }
}

impl fmt::Display for GgmlType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
