//! The element types, and all that is known about each, in one table.

#![forbid(unsafe_code)]

mod code;
mod element;
mod foreign;
mod format;
mod limits;
mod list;
mod names;

pub use element::Element;
pub(crate) use element::Sealed;
pub use foreign::CodeSystem;
pub(crate) use format::{FloatFormat, Specials};
pub use limits::Limit;
pub(crate) use list::dtypes;

use crate::error::{Result, ensure, error};
use std::ffi::CStr;
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Bool,
    Signed,
    Unsigned,
    Float(FloatFormat),
    Text,
}

struct Row {
    dtype: DType,
    name: &'static CStr,
    bits: usize,
    kind: Kind,
    /// Empty where C has no such type.
    c_name: &'static CStr,
    /// By [`CodeSystem`]: libnd4j, Paddle, ONNX.
    codes: [i8; 3],
    /// Other spellings, in lower case and separated by commas.
    aliases: &'static str,
}

const NO_CODE: i8 = -1;

macro_rules! define_dtypes {
    ([] $(#[$doc:meta] $variant:ident = $number:literal, $constant:ident, $kernels:tt, $name:literal, $bits:literal,
          $kind:expr, $c_name:literal, $codes:expr, $aliases:literal;)+) => {
        /// The type of an element. The discriminants are the C API's `DTB_*` constants.
        ///
        /// An array of a *packed* type is one stream of bits from the start of a byte, lowest bits first.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum DType {
            $(#[$doc] $variant = $number,)+
        }

        impl DType {
            /// The type whose discriminant is `value`.
            #[inline(always)]
            pub(crate) const fn from_discriminant(value: u32) -> Option<Self> {
                const ALL: [DType; DType::COUNT] = [$(DType::$variant),+];
                let row = value.wrapping_sub(1) as usize;
                if row < ALL.len() { Some(ALL[row]) } else { None }
            }
        }

        const TABLE: &[Row] = {
            use {FloatFormat as F, Kind::*, NO_CODE as NO};
            &[$(Row {
                dtype: DType::$variant, name: $name, bits: $bits, kind: $kind, c_name: $c_name, codes: $codes,
                aliases: $aliases,
            },)+]
        };
    };
}
dtypes!(define_dtypes![]);

/// A constant table with an entry for each dtype.
macro_rules! by_dtype {
    (|$dtype:ident| $entry:expr) => {{
        let $dtype = $crate::dtype::DType::Bool;
        let (mut table, mut row) = ([$entry; $crate::dtype::DType::COUNT], 0);
        while let Some($dtype) = $crate::dtype::DType::from_discriminant(row as u32 + 1) {
            (table[row], row) = ($entry, row + 1);
        }
        table
    }};
}
pub(crate) use by_dtype;

// Packing and the loops support only these widths.
const _: [(); DType::COUNT] = by_dtype!(|dtype| assert!(matches!(dtype.bits(), 0 | 4 | 6 | 8 | 16 | 32 | 64)));

impl DType {
    pub(crate) const COUNT: usize = TABLE.len();

    /// Every type, in the order of the discriminants.
    pub fn all() -> impl Iterator<Item = Self> {
        TABLE.iter().map(|row| row.dtype)
    }

    #[inline]
    const fn row(self) -> &'static Row {
        &TABLE[self.row_number()]
    }

    /// Its place in a table with an entry for each dtype.
    #[inline(always)]
    pub(crate) const fn row_number(self) -> usize {
        self as usize - 1
    }

    /// The name that numpy and ml_dtypes use, such as `bfloat16`.
    pub fn name(self) -> &'static str {
        self.row().name.to_str().unwrap_or_default()
    }

    pub(crate) fn name_for_c(self) -> &'static CStr {
        self.row().name
    }

    /// The name of the C type, or the ordinary name where C has no such type.
    pub(crate) fn c_type_name(self) -> &'static CStr {
        if self.row().c_name.is_empty() { self.row().name } else { self.row().c_name }
    }

    /// The name of the C type, such as `int8_t`, or the ordinary name where C has no such type.
    pub fn c_name(self) -> &'static str {
        self.c_type_name().to_str().unwrap_or_default()
    }

    /// The width of one element in bits; 0 for [`DType::Utf8`].
    #[inline]
    pub const fn bits(self) -> usize {
        // A separate byte table takes one load. Indexing the rows of `TABLE` would take a multiplication too.
        const BITS: [u8; DType::COUNT] = by_dtype!(|dtype| dtype.row().bits as u8);
        BITS[self.row_number()] as usize
    }

    /// Whether it is a floating-point type.
    pub const fn is_float(self) -> bool {
        matches!(self.kind(), Kind::Float(_))
    }

    /// Whether it is a signed integer type.
    pub const fn is_signed_integer(self) -> bool {
        matches!(self.kind(), Kind::Signed)
    }

    /// Whether it is an unsigned integer type, which bool is not.
    pub const fn is_unsigned_integer(self) -> bool {
        matches!(self.kind(), Kind::Unsigned)
    }

    /// Whether elements share bytes.
    #[inline]
    pub const fn is_packed(self) -> bool {
        !self.bits().is_multiple_of(8)
    }

    /// The bytes of a lone element; 0 for [`DType::Utf8`]. It is no stride for a packed type.
    #[inline]
    pub(crate) const fn size(self) -> usize {
        self.bits().div_ceil(8)
    }

    /// The fewest elements that fill whole bytes: 1, 2 or 4. An array can be cut only at multiples of it.
    #[inline]
    pub(crate) const fn group_len(self) -> usize {
        8 >> (self.bits() | 8).trailing_zeros()
    }

    /// As [`DType::byte_count`], for elements that are known to fit in memory.
    #[inline(always)]
    pub(crate) const fn bytes_of(self, count: usize) -> usize {
        bytes_for(count, self.bits()) as usize
    }

    #[inline]
    pub(crate) const fn kind(self) -> Kind {
        self.row().kind
    }

    #[inline]
    pub(crate) const fn float_format(self) -> Option<FloatFormat> {
        match self.kind() {
            Kind::Float(format) => Some(format),
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn has_negative_zero(self) -> bool {
        self.float_format().is_some_and(FloatFormat::has_negative_zero)
    }

    /// Refuses text as the argument `name`.
    #[inline(always)]
    pub(crate) fn numeric(self, name: &str) -> Result<Self> {
        ensure!(self != Self::Utf8, Unsupported, "{} is {}, which has no fixed width", { name }, Self::Utf8);
        Ok(self)
    }

    /// The bytes that `count` elements take, the last perhaps in part. No object is larger than `isize::MAX` bytes, so
    /// more is an error.
    #[inline(always)]
    pub fn byte_count(self, count: usize) -> Result<usize> {
        self.numeric("type")?.checked_bytes_of(count).ok_or_else(move || {
            error!(OutOfRange, "count is {}, and the byte size of that many {} overflows", { count }, { self })
        })
    }

    #[inline(always)]
    pub(crate) fn checked_bytes_of(self, count: usize) -> Option<usize> {
        const SURE_TO_FIT: usize = usize::MAX / 128 + 1;
        match count {
            ..SURE_TO_FIT => Some((count * self.bits() + 7) >> 3),
            _ => isize::try_from(bytes_for(count, self.bits())).ok().map(isize::cast_unsigned),
        }
    }
}

/// The bytes of `count` elements of so many bits, the last perhaps in part.
#[inline(always)]
pub(crate) const fn bytes_for(count: usize, bits: usize) -> u128 {
    (count as u128 * bits as u128 + 7) >> 3
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}
