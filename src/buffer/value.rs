//! One element to and from a 64-bit value, by the default rules. Planning a conversion would cost ten times as much.
//! The float arithmetic assumes the default floating-point environment.

use crate::convert::{Conversion, ConvertOptions};
use crate::dtype::{DType, Element};
use crate::scalar::cast::{Bool, Cast};
use crate::scalar::decode::{decode, decode_bf16};
use crate::scalar::encode::{encode_bf16, encode_nearest};
use crate::scalar::float::{E4M3Fn, E4M3Fnuz, E5M2, E5M2Fnuz, F16};
use crate::scalar::narrow::Wide;

/// Valgrind rounds twice in the CPU's own conversion from a 64-bit integer to f32, so this does without it.
const WIDE: bool = false;

/// A packed element is given alone, in the low bits of a byte.
pub(crate) trait Value: Element {
    /// # Safety
    /// `element` is readable as the numeric `dtype`.
    unsafe fn load(element: *const u8, dtype: DType) -> Self;

    /// # Safety
    /// `element` is writable as the numeric `dtype`.
    unsafe fn store(self, element: *mut u8, dtype: DType);
}

macro_rules! value {
    ($value:ty) => {
        value!(
            $value,
            [I8: i8, I16: i16, I32: i32, I64: i64, U8: u8, U16: u16, U32: u32, U64: u64, F32: f32, F64: f64],
            [F16: F16, F8E4M3Fn: E4M3Fn, F8E5M2: E5M2, F8E4M3Fnuz: E4M3Fnuz, F8E5M2Fnuz: E5M2Fnuz]
        );
    };
    ($value:ty, [$($native:ident: $type:ty),+], [$($small:ident: $format:ty),+]) => {
        impl Value for $value {
            #[inline(always)]
            unsafe fn load(element: *const u8, dtype: DType) -> Self {
                // SAFETY: the caller's promise.
                let bits = unsafe {
                    match dtype {
                        $(DType::$native => return read::<$type>(element).cast::<WIDE>(),)+
                        DType::Bool => return read::<Bool>(element).cast::<WIDE>(),
                        $(DType::$small => decode::<$format>(read(element)),)+
                        DType::BF16 => decode_bf16(read(element)),
                        _ => {
                            let mut value = Self::default();
                            convert_rarely(element, dtype, (&raw mut value).cast(), Self::DTYPE);
                            return value;
                        }
                    }
                };
                f32::from_bits(bits).cast::<WIDE>()
            }

            #[inline(always)]
            unsafe fn store(self, element: *mut u8, dtype: DType) {
                let bits = || self.to_odd_f32().to_bits();
                // SAFETY: the caller's promise.
                unsafe {
                    match dtype {
                        $(DType::$native => write::<$type>(element, self.cast::<WIDE>()),)+
                        DType::Bool => write(element, self != Self::default()),
                        $(DType::$small => write(element, encode_nearest::<$format>(bits())),)+
                        DType::BF16 => write(element, encode_bf16(bits())),
                        _ => convert_rarely(Self::to_ne_bytes(self).as_ptr(), Self::DTYPE, element, dtype),
                    }
                }
            }
        }
    };
}

value!(f64);
value!(i64);
value!(u64);

/// For the packed types and e8m0, whose elements are seldom reached one by one.
#[cold]
unsafe fn convert_rarely(src: *const u8, from: DType, dst: *mut u8, to: DType) {
    // SAFETY: as for `load` and `store`.
    unsafe { Conversion::numeric(from, to, &ConvertOptions::default()).run(src, dst, 1, 0) }
}

unsafe fn read<T>(element: *const u8) -> T {
    // SAFETY: as for `load`.
    unsafe { element.cast::<T>().read_unaligned() }
}

unsafe fn write<T>(element: *mut u8, value: T) {
    // SAFETY: as for `store`.
    unsafe { element.cast::<T>().write_unaligned(value) }
}
