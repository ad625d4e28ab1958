//! The element types, and all that is known about each, in one table.

mod element;
mod foreign;
mod format;
mod limits;
mod names;

pub use element::Element;
pub(crate) use foreign::CodeSystem;
pub(crate) use format::{FloatFormat, Specials};
pub(crate) use limits::Limit;

use crate::error::{Result, ensure, error};
use std::ffi::CStr;
use std::fmt;

/// The type of an element. The discriminants are the C API's `DTB_*` constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DType {
    /// One byte. Any nonzero byte reads as true, and true is written as 1.
    Bool = 1,
    /// 8-bit signed integer.
    I8,
    /// 16-bit signed integer.
    I16,
    /// 32-bit signed integer.
    I32,
    /// 64-bit signed integer.
    I64,
    /// 8-bit unsigned integer.
    U8,
    /// 16-bit unsigned integer.
    U16,
    /// 32-bit unsigned integer.
    U32,
    /// 64-bit unsigned integer.
    U64,
    /// IEEE 754 binary16.
    F16,
    /// bfloat16: the upper half of a binary32.
    BF16,
    /// IEEE 754 binary32.
    F32,
    /// IEEE 754 binary64.
    F64,
    /// 8-bit float up to 448, with no infinity.
    F8E4M3Fn,
    /// 8-bit float up to 57344, with infinities.
    F8E5M2,
    /// 8-bit float up to 240, with no infinity and no negative zero.
    F8E4M3Fnuz,
    /// 8-bit float up to 57344, with no infinity and no negative zero.
    F8E5M2Fnuz,
    /// A UTF-8 string. It has no fixed width, so it lives only in buffers.
    Utf8,
}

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
    c_name: Option<&'static CStr>,
    /// By [`CodeSystem`]: libnd4j, Paddle, ONNX.
    codes: [i8; 3],
    /// Other spellings, in lower case and apart by commas.
    aliases: &'static str,
}

const NO_CODE: i8 = -1;

#[rustfmt::skip]
const TABLE: [Row; 18] = {
    use {DType as T, FloatFormat as F, Kind::*};
    const NO: i8 = NO_CODE;
    const fn row(
        dtype: DType, name: &'static CStr, bits: usize, kind: Kind, c_name: Option<&'static CStr>, codes: [i8; 3],
        aliases: &'static str,
    ) -> Row {
        Row { dtype, name, bits, kind, c_name, codes, aliases }
    }
    [
        row(T::Bool,       c"bool",             8, Bool,               Some(c"bool"),     [ 1,  0,  9], "bool_,_bool,boolean"),
        row(T::I8,         c"int8",             8, Signed,             Some(c"int8_t"),   [ 7,  1,  3], "i8,byte,signed char"),
        row(T::I16,        c"int16",           16, Signed,             Some(c"int16_t"),  [ 8,  3,  5], "i16,short"),
        row(T::I32,        c"int32",           32, Signed,             Some(c"int32_t"),  [ 9,  4,  6], "i32,int,intc"),
        row(T::I64,        c"int64",           64, Signed,             Some(c"int64_t"),  [10,  5,  7], "i64,long,longlong,long long"),
        row(T::U8,         c"uint8",            8, Unsigned,           Some(c"uint8_t"),  [11,  2,  2], "u8,ubyte,unsigned char"),
        row(T::U16,        c"uint16",          16, Unsigned,           Some(c"uint16_t"), [12, NO,  4], "u16,ushort,unsigned short"),
        row(T::U32,        c"uint32",          32, Unsigned,           Some(c"uint32_t"), [13, NO, 12], "u32,uint,uintc,unsigned,unsigned int"),
        row(T::U64,        c"uint64",          64, Unsigned,           Some(c"uint64_t"), [14, NO, 13], "u64,ulong,ulonglong,unsigned long,unsigned long long"),
        row(T::F16,        c"float16",         16, Float(F::F16),      None,              [ 3, NO, 10], "f16,fp16,half,_float16,__fp16"),
        row(T::BF16,       c"bfloat16",        16, Float(F::BF16),     None,              [17, NO, 16], "bf16,__bf16"),
        row(T::F32,        c"float32",         32, Float(F::F32),      Some(c"float"),    [ 5,  6,  1], "f32,fp32,single"),
        row(T::F64,        c"float64",         64, Float(F::F64),      Some(c"double"),   [ 6,  7, 11], "f64,fp64"),
        row(T::F8E4M3Fn,   c"float8_e4m3fn",    8, Float(F::E4M3FN),   None,              [NO, NO, 17], "e4m3,e4m3fn,f8_e4m3,f8_e4m3fn,fp8_e4m3,fp8_e4m3fn,float8e4m3fn"),
        row(T::F8E5M2,     c"float8_e5m2",      8, Float(F::E5M2),     None,              [NO, NO, 19], "e5m2,f8_e5m2,fp8_e5m2,float8e5m2"),
        row(T::F8E4M3Fnuz, c"float8_e4m3fnuz",  8, Float(F::E4M3FNUZ), None,              [NO, NO, 18], "e4m3fnuz,f8_e4m3fnuz,fp8_e4m3fnuz,float8e4m3fnuz"),
        row(T::F8E5M2Fnuz, c"float8_e5m2fnuz",  8, Float(F::E5M2FNUZ), None,              [NO, NO, 20], "e5m2fnuz,f8_e5m2fnuz,fp8_e5m2fnuz,float8e5m2fnuz"),
        row(T::Utf8,       c"utf8",             0, Text,               None,              [50, NO,  8], "utf-8,str,string"),
    ]
};

impl DType {
    pub(crate) const COUNT: usize = TABLE.len();

    /// Every type, in the order of the discriminants.
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        TABLE.iter().map(|row| row.dtype)
    }

    /// The type whose discriminant is `value`.
    #[inline]
    pub(crate) const fn from_discriminant(value: u32) -> Option<Self> {
        let row = value.wrapping_sub(1) as usize;
        if row < TABLE.len() { Some(TABLE[row].dtype) } else { None }
    }

    #[inline]
    const fn row(self) -> &'static Row {
        &TABLE[self as usize - 1]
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
        self.row().c_name.unwrap_or(self.row().name)
    }

    /// The width of one element in bits; 0 for [`DType::Utf8`].
    #[inline]
    pub const fn bits(self) -> usize {
        self.row().bits
    }

    /// The width of one element in bytes; 0 for [`DType::Utf8`].
    #[inline]
    pub(crate) const fn size(self) -> usize {
        self.bits() / 8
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

    /// The bytes that `count` elements take. No object is larger than `isize::MAX` bytes, so more is an error.
    #[inline(always)]
    pub fn byte_count(self, count: usize) -> Result<usize> {
        ensure!(self.kind() != Kind::Text, Unsupported, "type is {self}, which has no fixed width");
        let bytes = count.checked_mul(self.size()).filter(|&bytes| bytes <= isize::MAX as usize);
        bytes
            .ok_or_else(move || error!(OutOfRange, "count is {count}, and the byte size of that many {self} overflows"))
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}
