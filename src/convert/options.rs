//! What a caller can choose about a conversion.

use crate::scalar::Rounding;

/// What becomes of a value beyond the target's range.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Overflow {
    /// Floats overflow as IEEE 754 says, an integer wraps into an integer, and a float saturates into one.
    #[default]
    Default,
    /// The nearest finite value, for an infinity too.
    Saturate,
}

/// Which NaN a float target gets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Nan {
    /// One with the source's sign and leading payload bits.
    #[default]
    Preserve,
    /// The positive quiet NaN with no payload.
    Canonical,
}

/// The order of the bytes in an element.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ByteOrder {
    /// This machine's.
    #[default]
    Native,
    /// Least significant first.
    Little,
    /// Most significant first.
    Big,
}

impl ByteOrder {
    pub(crate) fn is_foreign(self) -> bool {
        self == if cfg!(target_endian = "little") { Self::Big } else { Self::Little }
    }
}

/// The choices for a conversion. Start from the default and assign to the fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ConvertOptions {
    /// How to round.
    pub rounding: Rounding,
    /// What to do beyond the target's range.
    pub overflow: Overflow,
    /// Which NaN to write.
    pub nan: Nan,
    /// The byte order of the source.
    pub src_byte_order: ByteOrder,
    /// The byte order of the destination.
    pub dst_byte_order: ByteOrder,
    /// The most threads to use, the caller's included; 0 means 1.
    pub threads: u32,
    /// For stochastic rounding: the draw of element `i` depends on `seed` and `first_index + i` alone.
    pub seed: u64,
    /// For stochastic rounding: the index of the first element within the whole job.
    pub first_index: u64,
}
