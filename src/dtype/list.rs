//! The one list of the dtypes. The enum, its table, the choice of kernels and the C constants all come from it.

/// Calls the macro `$with` on the arguments that follow, in brackets, and then on a row for each dtype:
///
/// `Variant = number, C_CONSTANT, (family of kernels, the type that they see), name, bits, kind, C type,
/// [libnd4j, Paddle and ONNX codes], other spellings;`
///
/// Numbers never change, and have no gaps. Spellings are in lower case.
#[rustfmt::skip]
macro_rules! dtypes {
    ($($with:tt)::+ ! $arguments:tt) => { $($with)::+! { $arguments
        /// One byte. Any nonzero byte reads as true, and true is written as 1.
        Bool = 1, DTB_BOOL, (other, ()), c"bool", 8, Bool, c"bool", [1, 0, 9], "bool_,_bool,boolean";
        /// 8-bit signed integer.
        I8 = 2, DTB_I8, (integer, i8), c"int8", 8, Signed, c"int8_t", [7, 1, 3], "i8,byte,signed char";
        /// 16-bit signed integer.
        I16 = 3, DTB_I16, (integer, i16), c"int16", 16, Signed, c"int16_t", [8, 3, 5], "i16,short";
        /// 32-bit signed integer.
        I32 = 4, DTB_I32, (integer, i32), c"int32", 32, Signed, c"int32_t", [9, 4, 6], "i32,int,intc";
        /// 64-bit signed integer.
        I64 = 5, DTB_I64, (integer, i64), c"int64", 64, Signed, c"int64_t", [10, 5, 7], "i64,long,longlong,long long";
        /// 8-bit unsigned integer.
        U8 = 6, DTB_U8, (integer, u8), c"uint8", 8, Unsigned, c"uint8_t", [11, 2, 2], "u8,ubyte,unsigned char";
        /// 16-bit unsigned integer.
        U16 = 7, DTB_U16, (integer, u16), c"uint16", 16, Unsigned, c"uint16_t", [12, NO, 4], "u16,ushort,unsigned short";
        /// 32-bit unsigned integer.
        U32 = 8, DTB_U32, (integer, u32), c"uint32", 32, Unsigned, c"uint32_t", [13, NO, 12],
            "u32,uint,uintc,unsigned,unsigned int";
        /// 64-bit unsigned integer.
        U64 = 9, DTB_U64, (integer, u64), c"uint64", 64, Unsigned, c"uint64_t", [14, NO, 13],
            "u64,ulong,ulonglong,unsigned long,unsigned long long";
        /// IEEE 754 binary16.
        F16 = 10, DTB_F16, (half, F16), c"float16", 16, Float(F::F16), c"", [3, NO, 10], "f16,fp16,half,_float16,__fp16";
        /// bfloat16: the upper half of a binary32.
        BF16 = 11, DTB_BF16, (half, Bf16), c"bfloat16", 16, Float(F::BF16), c"", [17, NO, 16], "bf16,__bf16";
        /// IEEE 754 binary32.
        F32 = 12, DTB_F32, (carrier, f32), c"float32", 32, Float(F::F32), c"float", [5, 6, 1], "f32,fp32,single";
        /// IEEE 754 binary64.
        F64 = 13, DTB_F64, (carrier, f64), c"float64", 64, Float(F::F64), c"double", [6, 7, 11], "f64,fp64";
        /// 8-bit float up to 448, with no infinity.
        F8E4M3Fn = 14, DTB_F8_E4M3FN, (tiny, E4M3Fn), c"float8_e4m3fn", 8, Float(F::E4M3FN), c"", [NO, NO, 17],
            "e4m3,e4m3fn,f8_e4m3,f8_e4m3fn,fp8_e4m3,fp8_e4m3fn,float8e4m3fn";
        /// 8-bit float up to 57344, with infinities.
        F8E5M2 = 15, DTB_F8_E5M2, (tiny, E5M2), c"float8_e5m2", 8, Float(F::E5M2), c"", [NO, NO, 19],
            "e5m2,f8_e5m2,fp8_e5m2,float8e5m2";
        /// 8-bit float up to 240, with no infinity and no negative zero.
        F8E4M3Fnuz = 16, DTB_F8_E4M3FNUZ, (tiny, E4M3Fnuz), c"float8_e4m3fnuz", 8, Float(F::E4M3FNUZ), c"", [NO, NO, 18],
            "e4m3fnuz,f8_e4m3fnuz,fp8_e4m3fnuz,float8e4m3fnuz";
        /// 8-bit float up to 57344, with no infinity and no negative zero.
        F8E5M2Fnuz = 17, DTB_F8_E5M2FNUZ, (tiny, E5M2Fnuz), c"float8_e5m2fnuz", 8, Float(F::E5M2FNUZ), c"", [NO, NO, 20],
            "e5m2fnuz,f8_e5m2fnuz,fp8_e5m2fnuz,float8e5m2fnuz";
        /// A UTF-8 string. It has no fixed width, so it lives only in buffers.
        Utf8 = 18, DTB_UTF8, (other, ()), c"utf8", 0, Text, c"", [50, NO, 8], "utf-8,str,string";
        /// 4-bit signed integer, packed.
        I4 = 19, DTB_I4, (other, ()), c"int4", 4, Signed, c"", [NO, NO, 22], "i4";
        /// 4-bit unsigned integer, packed.
        U4 = 20, DTB_U4, (other, ()), c"uint4", 4, Unsigned, c"", [NO, NO, 21], "u4";
        /// 4-bit float from 0.5 to 6, packed, with no infinity and no NaN.
        F4E2M1 = 21, DTB_F4_E2M1, (tiny, E2M1), c"float4_e2m1fn", 4, Float(F::E2M1), c"", [NO, NO, 23],
            "f4,fp4,e2m1,e2m1fn,f4_e2m1,f4_e2m1fn,fp4_e2m1,float4_e2m1,float4e2m1";
        /// 6-bit float from 0.125 to 7.5, packed, with no infinity and no NaN.
        F6E2M3 = 22, DTB_F6_E2M3, (tiny, E2M3), c"float6_e2m3fn", 6, Float(F::E2M3), c"", [NO, NO, 27],
            "e2m3,e2m3fn,f6_e2m3,f6_e2m3fn,fp6_e2m3,float6_e2m3,float6e2m3";
        /// 6-bit float from 0.0625 to 28, packed, with no infinity and no NaN.
        F6E3M2 = 23, DTB_F6_E3M2, (tiny, E3M2), c"float6_e3m2fn", 6, Float(F::E3M2), c"", [NO, NO, 28],
            "e3m2,e3m2fn,f6_e3m2,f6_e3m2fn,fp6_e3m2,float6_e3m2,float6e3m2";
        /// 8-bit power of two from 2^-127 to 2^127, or NaN. It has no sign and no zero.
        F8E8M0 = 24, DTB_F8_E8M0, (other, ()), c"float8_e8m0fnu", 8, Float(F::E8M0), c"", [NO, NO, 24],
            "e8m0,e8m0fnu,f8_e8m0,f8_e8m0fnu,fp8_e8m0,float8_e8m0,float8e8m0";
    } };
}
pub(crate) use dtypes;
