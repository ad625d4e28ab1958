//! The Rust types that store each dtype.

use super::DType;

/// A Rust type that stores one element. Booleans and packed types have none: pass them as bytes.
pub trait Element: bytemuck::Pod + Sealed {
    /// The dtype that this type stores.
    const DTYPE: DType;
}

pub(crate) use sealed::Sealed;

mod sealed {
    pub trait Sealed {}
}

macro_rules! elements {
    ($($type:ty => $dtype:ident),+) => {$(
        impl Sealed for $type {}
        impl Element for $type {
            const DTYPE: DType = DType::$dtype;
        }
    )+};
}

elements!(i8 => I8, i16 => I16, i32 => I32, i64 => I64, u8 => U8, u16 => U16, u32 => U32, u64 => U64);
elements!(half::f16 => F16, half::bf16 => BF16, f32 => F32, f64 => F64);
