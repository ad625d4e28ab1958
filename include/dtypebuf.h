/*
 * dtypebuf: exact numeric conversion, quantisation and typed buffers. SPDX-License-Identifier: MIT
 * Generated from src/ffi. To update it: UPDATE_HEADER=1 cargo test --test header
 *
 * These conventions hold for every function:
 * - A call that can fail returns dtb_status. After a failure it has changed nothing, its handle outputs are NULL, and
 *   dtb_last_error() names the function and the cause: for a bad argument, its name and its value.
 * - Enumerations are fixed-width integers, checked on entry. Zero is the default; for a dtype it is invalid.
 * - An options struct starts with struct_size: zero the struct, then set that field to its sizeof. Zeroed fields and a
 *   NULL pointer mean the defaults. A shorter struct from an older header works, and a longer one works while the
 *   fields that this library does not know are zero. A size below that of the struct's first release is refused.
 * - Counts, offsets and strides are in elements, but in bytes for a plan and where their name starts with byte_.
 * - Data needs no padding, and but for a plan's importance no alignment. Its pointer may be NULL when the count is 0.
 * - There is no initialisation call and no background thread.
 */

#ifndef DTYPEBUF_H
#define DTYPEBUF_H

#include <stddef.h>
#include <stdint.h>

/* Defined by <dlpack/dlpack.h>. */
struct DLManagedTensorVersioned;
struct DLManagedTensor;

#ifdef __cplusplus
extern "C" {
#endif

/* ==== The four converters ========================================================================================= */

/** The outcome of a call: DTB_OK or one of the DTB_ERROR_* constants. */
typedef int32_t dtb_status;

/**
 * Converts floats to IEEE half precision: to nearest with ties to even, subnormals kept, overflow to infinity.
 * It never allocates, and `dst` may equal `src`.
 *
 * Safety:
 * `src` holds `count` floats, and `dst` has room for 2 * `count` bytes.
 */
dtb_status convert_f32_to_f16(const float *src, size_t count, void *dst);

/**
 * Converts IEEE half precision to floats, exactly. It never allocates.
 *
 * Safety:
 * `src` holds 2 * `count` bytes, and `dst` has room for `count` floats.
 */
dtb_status convert_f16_to_f32(const void *src, size_t count, float *dst);

/**
 * Converts floats to bfloat16: to nearest with ties to even, subnormals kept, overflow to infinity.
 * It never allocates, and `dst` may equal `src`.
 *
 * Safety:
 * `src` holds `count` floats, and `dst` has room for 2 * `count` bytes.
 */
dtb_status convert_f32_to_bf16(const float *src, size_t count, void *dst);

/**
 * Converts bfloat16 to floats, which is a shift by 16 bits. It never allocates.
 *
 * Safety:
 * `src` holds 2 * `count` bytes, and `dst` has room for `count` floats.
 */
dtb_status convert_bf16_to_f32(const void *src, size_t count, float *dst);

/* ==== Status codes and the last error ============================================================================= */

/** Status: the call succeeded. */
#define DTB_OK 0

/** Status: a required pointer is NULL. */
#define DTB_ERROR_NULL_POINTER 1

/** Status: an argument has a value that the call cannot take. */
#define DTB_ERROR_INVALID_ARGUMENT 2

/** Status: the request is well formed, but the library does not do it. */
#define DTB_ERROR_UNSUPPORTED 3

/** Status: an index, a range or a size is past its limit. */
#define DTB_ERROR_OUT_OF_RANGE 4

/** Status: the source and the destination overlap in a way that the call does not allow. */
#define DTB_ERROR_OVERLAP 5

/** Status: memory or a workspace is exhausted. */
#define DTB_ERROR_OUT_OF_MEMORY 6

/** Status: the storage cannot be written. */
#define DTB_ERROR_READ_ONLY 7

/** Status: the object is still in use. */
#define DTB_ERROR_BUSY 8

/** Status: text or packed data is malformed. */
#define DTB_ERROR_PARSE 9

/** Status: the operating system refused a file operation. */
#define DTB_ERROR_IO 10

/** Status: the library has a bug. */
#define DTB_ERROR_INTERNAL 11

/** The name of a status's constant, such as "DTB_ERROR_OVERLAP", or "unknown". The string is static. */
const char *dtb_status_name(dtb_status status);

/**
 * The message of this thread's latest failure, or "" before the first. A success does not clear it.
 * The string is valid until this thread's next failure or its end.
 */
const char *dtb_last_error(void);

/* ==== Data types ================================================================================================== */

/**
 * The type of an element: one of the constants that follow. Zero is invalid.
 * An array of a packed type is one stream of bits from the start of a byte, lowest bits first.
 */
typedef uint32_t dtb_dtype;

/** Dtype: One byte. Any nonzero byte reads as true, and true is written as 1. */
#define DTB_BOOL 1

/** Dtype: 8-bit signed integer. */
#define DTB_I8 2

/** Dtype: 16-bit signed integer. */
#define DTB_I16 3

/** Dtype: 32-bit signed integer. */
#define DTB_I32 4

/** Dtype: 64-bit signed integer. */
#define DTB_I64 5

/** Dtype: 8-bit unsigned integer. */
#define DTB_U8 6

/** Dtype: 16-bit unsigned integer. */
#define DTB_U16 7

/** Dtype: 32-bit unsigned integer. */
#define DTB_U32 8

/** Dtype: 64-bit unsigned integer. */
#define DTB_U64 9

/** Dtype: IEEE 754 binary16. */
#define DTB_F16 10

/** Dtype: bfloat16: the upper half of a binary32. */
#define DTB_BF16 11

/** Dtype: IEEE 754 binary32. */
#define DTB_F32 12

/** Dtype: IEEE 754 binary64. */
#define DTB_F64 13

/** Dtype: 8-bit float up to 448, with no infinity. */
#define DTB_F8_E4M3FN 14

/** Dtype: 8-bit float up to 57344, with infinities. */
#define DTB_F8_E5M2 15

/** Dtype: 8-bit float up to 240, with no infinity and no negative zero. */
#define DTB_F8_E4M3FNUZ 16

/** Dtype: 8-bit float up to 57344, with no infinity and no negative zero. */
#define DTB_F8_E5M2FNUZ 17

/** Dtype: A UTF-8 string. It has no fixed width, so it lives only in buffers. */
#define DTB_UTF8 18

/** Dtype: 4-bit signed integer, packed. */
#define DTB_I4 19

/** Dtype: 4-bit unsigned integer, packed. */
#define DTB_U4 20

/** Dtype: 4-bit float from 0.5 to 6, packed, with no infinity and no NaN. */
#define DTB_F4_E2M1 21

/** Dtype: 6-bit float from 0.125 to 7.5, packed, with no infinity and no NaN. */
#define DTB_F6_E2M3 22

/** Dtype: 6-bit float from 0.0625 to 28, packed, with no infinity and no NaN. */
#define DTB_F6_E3M2 23

/** Dtype: 8-bit power of two from 2^-127 to 2^127, or NaN. It has no sign and no zero. */
#define DTB_F8_E8M0 24

/** The family of a dtype: a DTB_KIND_* constant. */
typedef uint32_t dtb_kind;

/** Kind: not a dtype. */
#define DTB_KIND_INVALID 0

/** Kind: DTB_BOOL. */
#define DTB_KIND_BOOL 1

/** Kind: a signed integer. */
#define DTB_KIND_SIGNED 2

/** Kind: an unsigned integer. */
#define DTB_KIND_UNSIGNED 3

/** Kind: a floating-point number. */
#define DTB_KIND_FLOAT 4

/** Kind: DTB_UTF8. */
#define DTB_KIND_TEXT 5

/** An extreme value of a dtype: a DTB_LIMIT_* constant. */
typedef uint32_t dtb_limit;

/** Limit: the lowest finite value. */
#define DTB_LIMIT_LOWEST 0

/** Limit: the largest finite value. */
#define DTB_LIMIT_MAX 1

/** Limit: the smallest positive normal value; 1 for integers and bool. */
#define DTB_LIMIT_MIN_NORMAL 2

/** Limit: the smallest positive value. */
#define DTB_LIMIT_MIN_POSITIVE 3

/** Limit: the gap between 1 and the next value; 1 for integers and bool. */
#define DTB_LIMIT_EPSILON 4

/** Another library's numbering of dtypes: a DTB_CODES_* constant. */
typedef uint32_t dtb_code_system;

/** Code system: libnd4j's sd::DataType. */
#define DTB_CODES_LIBND4J 0

/** Code system: paddle::DataType of 2021, from bool (0) to float64 (7); later releases renumbered it. */
#define DTB_CODES_PADDLE 1

/** Code system: ONNX's TensorProto.DataType. */
#define DTB_CODES_ONNX 2

/** The name that numpy and ml_dtypes use, such as "int8" or "bfloat16", or "unknown". The string is static. */
const char *dtb_dtype_name(dtb_dtype type);

/**
 * The name of the C type, such as "int8_t" or "float", as Paddle's ToString gives it.
 * Where C has no such type, it is dtb_dtype_name(). The string is static.
 */
const char *dtb_dtype_c_name(dtb_dtype type);

/** The width of one element in bits; 0 for DTB_UTF8 and for an invalid dtype. */
size_t dtb_dtype_bits(dtb_dtype type);

/** The family of a dtype. */
dtb_kind dtb_dtype_kind(dtb_dtype type);

/**
 * Finds a dtype by its numpy, Rust, C, ND4J or safetensors name, in any letter case and with any white space around.
 * Digits count bits, so "i8" is int8. "int", "uint" and "float" have 32 bits, and "long" has 64.
 *
 * Safety:
 * `name` is NUL-terminated.
 */
dtb_status dtb_dtype_from_name(const char *name, dtb_dtype *out);

/**
 * Finds the dtype that another library numbers `code`.
 *
 * Safety:
 * `out` is writable.
 */
dtb_status dtb_dtype_from_code(dtb_code_system system, int32_t code, dtb_dtype *out);

/**
 * Gives another library's number for a dtype, or DTB_ERROR_UNSUPPORTED where it has none.
 *
 * Safety:
 * `out` is writable.
 */
dtb_status dtb_dtype_to_code(dtb_code_system system, dtb_dtype type, int32_t *out);

/**
 * Gives the bytes that `count` elements take, the last perhaps in part. More than PTRDIFF_MAX is
 * DTB_ERROR_OUT_OF_RANGE.
 *
 * Safety:
 * `out` is writable.
 */
dtb_status dtb_dtype_byte_count(dtb_dtype type, size_t count, size_t *out);

/**
 * Writes a limit of a numeric dtype, as one element of that dtype.
 *
 * Safety:
 * `out` has room for one element.
 */
dtb_status dtb_dtype_limit(dtb_dtype type, dtb_limit which, void *out);

/* ==== The options of a conversion ================================================================================= */

/** Which neighbour stands in for a value that the target cannot hold: a DTB_ROUND_* constant. */
typedef uint32_t dtb_rounding;

/** Rounding: nearest-even to a float, toward zero to an integer. */
#define DTB_ROUND_DEFAULT 0

/** Rounding: to nearest, ties to even. */
#define DTB_ROUND_NEAREST_EVEN 1

/** Rounding: to nearest, ties away from zero. */
#define DTB_ROUND_NEAREST_AWAY 2

/** Rounding: toward zero. */
#define DTB_ROUND_TOWARD_ZERO 3

/** Rounding: toward positive infinity. */
#define DTB_ROUND_UP 4

/** Rounding: toward negative infinity. */
#define DTB_ROUND_DOWN 5

/** Rounding: either way, with the odds that make the expected result equal the source. */
#define DTB_ROUND_STOCHASTIC 6

/** What becomes of a value beyond the target's range: a DTB_OVERFLOW_* constant. */
typedef uint32_t dtb_overflow;

/** Overflow: as IEEE 754 to a float; an integer wraps into an integer, and a float saturates into one. */
#define DTB_OVERFLOW_DEFAULT 0

/** Overflow: the nearest finite value, for an infinity too. */
#define DTB_OVERFLOW_SATURATE 1

/** Overflow: as DTB_OVERFLOW_SATURATE, but an infinity stays one where the target has infinities. */
#define DTB_OVERFLOW_SATURATE_FINITE 2

/** Which NaN a float target gets: a DTB_NAN_* constant. */
typedef uint32_t dtb_nan;

/** NaN: one with the source's sign and leading payload bits. */
#define DTB_NAN_PRESERVE 0

/** NaN: the positive quiet NaN with no payload. */
#define DTB_NAN_CANONICAL 1

/** The order of the bytes in an element: a DTB_ORDER_* constant. */
typedef uint32_t dtb_byte_order;

/** Byte order: this machine's. */
#define DTB_ORDER_NATIVE 0

/** Byte order: least significant first. */
#define DTB_ORDER_LITTLE 1

/** Byte order: most significant first. */
#define DTB_ORDER_BIG 2

/** The choices for a conversion. */
typedef struct dtb_convert_options {
    /** sizeof(dtb_convert_options). */
    size_t struct_size;
    /** How to round. */
    dtb_rounding rounding;
    /** What to do beyond the target's range. */
    dtb_overflow overflow;
    /** Which NaN to write. */
    dtb_nan nan;
    /** The byte order of the source. */
    dtb_byte_order src_byte_order;
    /** The byte order of the destination. */
    dtb_byte_order dst_byte_order;
    /** 0 or 1: the caller's thread only. Otherwise at most this many, all ended when the call returns. */
    uint32_t threads;
    /** For stochastic rounding: the draw of element i depends on seed and first_index + i alone. */
    uint64_t seed;
    /** For stochastic rounding: the index of the first element within the whole job. */
    uint64_t first_index;
} dtb_convert_options;

/* ==== The loss report ============================================================================================= */

/** What conversions have lost. Zero it and set struct_size before the first call. */
typedef struct dtb_loss {
    /** sizeof(dtb_loss). */
    size_t struct_size;
    /** The elements converted. */
    uint64_t count;
    /** Results whose value differs from the source's. A NaN that stays a NaN does not count. */
    uint64_t inexact;
    /** Finite sources that round to a value outside the target's range. */
    uint64_t overflowed;
    /** Sources that were not zero and became zero. */
    uint64_t zeroed;
    /** NaNs in the source. */
    uint64_t nans;
    /** Infinities in the source. */
    uint64_t infinities;
    /** The largest absolute error, where source and result are both finite. */
    double max_error;
    /** The sum of the squared errors, where source and result are both finite. */
    double sum_squared_error;
    /** The sum of the squared sources, where source and result are both finite. */
    double sum_squared_source;
} dtb_loss;

/* ==== Converting arrays =========================================================================================== */

/**
 * Converts `count` elements from any numeric dtype to any other, rounding once.
 * `dst` may equal `src` when the target is no wider; any other overlap is DTB_ERROR_OVERLAP.
 * The spare bits in the last byte of a packed array are ignored in `src`, and written as 0 in `dst`.
 *
 * Safety:
 * `src` holds `count` elements of `src_type`, and `dst` has room for as many of `dst_type`.
 */
dtb_status dtb_convert(const void *src,
                       dtb_dtype src_type,
                       size_t count,
                       void *dst,
                       dtb_dtype dst_type,
                       const struct dtb_convert_options *options);

/**
 * As dtb_convert(), and adds to `*loss` what the conversion lost, so that chunks sum up.
 * With `dst` NULL it only measures.
 *
 * Safety:
 * As for dtb_convert().
 */
dtb_status dtb_convert_with_loss(const void *src,
                                 dtb_dtype src_type,
                                 size_t count,
                                 void *dst,
                                 dtb_dtype dst_type,
                                 const struct dtb_convert_options *options,
                                 struct dtb_loss *loss);

/* ==== Scaled conversion: schemes ================================================================================== */

/**
 * How a block's scale follows from its elements: a DTB_SCALE_* constant. Below, a is the block's largest magnitude,
 * max and lowest are the limits of code - zero_point, and g is the tensor scale or 1.
 * A scale is held between its type's smallest positive and largest values. A block of zeros gets 1, or 00 in e8m0.
 * A block that holds a NaN or an infinity gets NaN, with zero codes.
 */
typedef uint32_t dtb_scale_rule;

/**
 * Scale: DTB_SCALE_RANGE for unsigned codes with no zero_point, and else DTB_SCALE_MX for an e8m0 scale. Otherwise it
 * is DTB_SCALE_ABS_MAX, but a subnormal scale is rounded up, and a scale is lowered if a finite value would come back
 * infinite in the source's type.
 */
#define DTB_SCALE_DEFAULT 0

/** Scale: a / (max * g), rounded to nearest. */
#define DTB_SCALE_ABS_MAX 1

/** Scale: a / (max * g), rounded up. */
#define DTB_SCALE_ABS_MAX_UP 2

/** Scale: 2^(floor(log2(a / g)) - floor(log2(max))). */
#define DTB_SCALE_MX 3

/**
 * Scale: the span of the block and 0, over (max - lowest) * g, with a zero point. For integer codes only.
 * A subnormal or e8m0 scale is rounded up, and a scale is lowered as under DTB_SCALE_DEFAULT.
 */
#define DTB_SCALE_RANGE 4

/**
 * Scale: the first element of the largest magnitude, with its sign, over lowest * g, rounded to nearest: the rule of
 * ggml's Q4_0 and ONNX Runtime's MatMulNBits. For integer codes, and a scale type that has a sign.
 */
#define DTB_SCALE_SIGNED_PEAK 5

/**
 * Scale: positive, and searched for the least squared error, which may clamp the largest values. No block loses more
 * than under DTB_SCALE_DEFAULT. For signed codes or a zero_point, and rounding to nearest. The bits are the same on
 * every CPU, and a later release may find better ones.
 */
#define DTB_SCALE_LEAST_ERROR 6

/**
 * How an array is quantised. It is taken as batch x rows x columns: its last two axes, and all earlier ones merged.
 * Each block shares one scale, and blocks at the far edges may be short. Scales and zero points are row-major over the
 * blocks, and codes over the elements. In f32, with s = scale * tensor_scale:
 * code = saturate(round(x / s) + zero_point), and value = (code - zero_point) * s.
 */
typedef struct dtb_scheme {
    /** sizeof(dtb_scheme). */
    size_t struct_size;
    /** The elements of a block along the batch, the rows and the columns; 0 is the whole axis. */
    size_t block[3];
    /**
     * An integer of 4, 8 or 16 bits, or a signed float of 4, 6 or 8. Zero points have this type too.
     * DTB_I32 is dequantised only.
     */
    dtb_dtype code_type;
    /** DTB_F32 (also for 0), DTB_F16, DTB_BF16, DTB_F8_E4M3FN or DTB_F8_E8M0. */
    dtb_dtype scale_type;
    /** How scales are found. */
    dtb_scale_rule scale_rule;
    /** It multiplies every scale: positive and finite, or 0 for none. */
    float tensor_scale;
    /**
     * The zero point of every block, where zero_points is NULL. With it, unsigned codes take the symmetric rules:
     * uint4 with 8 is how GPTQ, compressed-tensors and MatMulNBits store int4.
     */
    int32_t zero_point;
    /** 1 if the lowest integer code is never written, so that int8 stays within -127 and 127. */
    uint32_t narrow_range;
} dtb_scheme;

/**
 * Gives how many scales an array of this shape has, and so how many zero points.
 *
 * Safety:
 * `shape` holds `rank` lengths, and `out` is writable.
 */
dtb_status dtb_scheme_scale_count(const struct dtb_scheme *scheme, const size_t *shape, size_t rank, size_t *out);

/** Initialises a dtb_scheme, in C or C++. */
#define DTB_SCHEME(code_type, scale_type, scale_rule, batch, rows, columns, tensor_scale) \
    {sizeof(dtb_scheme), {batch, rows, columns}, code_type, scale_type, scale_rule, tensor_scale, 0, 0}

/** Scheme: a float scale for each row. */
#define DTB_SCHEME_BY_ROW(code_type) DTB_SCHEME(code_type, DTB_F32, DTB_SCALE_DEFAULT, 1, 1, 0, 0)

/** Scheme: a float scale for each `length` neighbours in a row. */
#define DTB_SCHEME_BY_GROUP(code_type, length) DTB_SCHEME(code_type, DTB_F32, DTB_SCALE_DEFAULT, 1, 1, length, 0)

/** Scheme: a float scale for each tile of `rows` x `columns`. */
#define DTB_SCHEME_BY_TILE(code_type, rows, columns) \
    DTB_SCHEME(code_type, DTB_F32, DTB_SCALE_DEFAULT, 1, rows, columns, 0)

/** Scheme: OCP's MXFP8, with e4m3fn codes. */
#define DTB_SCHEME_MXFP8 DTB_SCHEME(DTB_F8_E4M3FN, DTB_F8_E8M0, DTB_SCALE_DEFAULT, 1, 1, 32, 0)

/** Scheme: OCP's MXFP4. */
#define DTB_SCHEME_MXFP4 DTB_SCHEME(DTB_F4_E2M1, DTB_F8_E8M0, DTB_SCALE_DEFAULT, 1, 1, 32, 0)

/** Scheme: OCP's MXINT8. */
#define DTB_SCHEME_MXINT8 DTB_SCHEME(DTB_I8, DTB_F8_E8M0, DTB_SCALE_DEFAULT, 1, 1, 32, 0.015625f)

/** Scheme: NVFP4. The usual `tensor_scale` is the array's dtb_abs_max() over 2688. */
#define DTB_SCHEME_NVFP4(tensor_scale) \
    DTB_SCHEME(DTB_F4_E2M1, DTB_F8_E4M3FN, DTB_SCALE_DEFAULT, 1, 1, 16, tensor_scale)

/* ==== Scaled conversion: calls ==================================================================================== */

/**
 * Finds the scales, writes them and the codes, and adds to `*loss` what the codes lose. `codes` and `loss` may be
 * NULL. `zero_points` is needed by DTB_SCALE_RANGE, the default for unsigned codes with no zero_point, and is
 * otherwise NULL. The default rounding is nearest-even, to integers too. It allocates nothing, and refuses arrays
 * that overlap.
 *
 * Safety:
 * `shape` holds `rank` lengths, and each array has the size that they and the scheme call for.
 */
dtb_status dtb_quantize(const void *src,
                        dtb_dtype src_type,
                        const size_t *shape,
                        size_t rank,
                        const struct dtb_scheme *scheme,
                        void *codes,
                        void *scales,
                        void *zero_points,
                        const struct dtb_convert_options *options,
                        struct dtb_loss *loss);

/**
 * As dtb_quantize(), with the caller's scales, whatever their values. `codes` and `loss` may be NULL, and so may
 * `zero_points` unless the rule is DTB_SCALE_RANGE. Where a scale is 0, the quotient is +0.
 *
 * Safety:
 * As for dtb_quantize().
 */
dtb_status dtb_quantize_with_scales(const void *src,
                                    dtb_dtype src_type,
                                    const size_t *shape,
                                    size_t rank,
                                    const struct dtb_scheme *scheme,
                                    void *codes,
                                    const void *scales,
                                    const void *zero_points,
                                    const struct dtb_convert_options *options,
                                    struct dtb_loss *loss);

/**
 * Computes each value as a float, and converts that to `dst_type` by the options. `zero_points` may be NULL unless the
 * rule is DTB_SCALE_RANGE. It allocates nothing, and refuses arrays that overlap.
 *
 * Safety:
 * As for dtb_quantize().
 */
dtb_status dtb_dequantize(const void *codes,
                          const void *scales,
                          const void *zero_points,
                          const struct dtb_scheme *scheme,
                          const size_t *shape,
                          size_t rank,
                          void *dst,
                          dtb_dtype dst_type,
                          const struct dtb_convert_options *options);

/**
 * Gives the largest magnitude, as a float: 0 for no elements, and NaN if any is NaN.
 *
 * Safety:
 * `src` holds `count` elements, and `out` is writable.
 */
dtb_status dtb_abs_max(const void *src,
                       dtb_dtype type,
                       size_t count,
                       const struct dtb_convert_options *options,
                       float *out);

/* ==== ggml blocks ================================================================================================= */

/**
 * A type of block in GGUF files, by GGUF's own number: a DTB_GGML_* constant.
 * Blocks are little-endian and need no alignment. A count is in elements, and must be a whole number of blocks.
 */
typedef uint32_t dtb_ggml_type;

/** ggml type: 32 elements in 18 bytes. */
#define DTB_GGML_Q4_0 2

/** ggml type: 32 elements in 20 bytes. */
#define DTB_GGML_Q4_1 3

/** ggml type: 32 elements in 22 bytes. */
#define DTB_GGML_Q5_0 6

/** ggml type: 32 elements in 24 bytes. */
#define DTB_GGML_Q5_1 7

/** ggml type: 32 elements in 34 bytes. */
#define DTB_GGML_Q8_0 8

/** ggml type: 32 elements in 36 bytes. */
#define DTB_GGML_Q8_1 9

/** ggml type: 256 elements in 84 bytes. */
#define DTB_GGML_Q2_K 10

/** ggml type: 256 elements in 110 bytes. */
#define DTB_GGML_Q3_K 11

/** ggml type: 256 elements in 144 bytes. */
#define DTB_GGML_Q4_K 12

/** ggml type: 256 elements in 176 bytes. */
#define DTB_GGML_Q5_K 13

/** ggml type: 256 elements in 210 bytes. */
#define DTB_GGML_Q6_K 14

/** ggml type: 256 elements in 292 bytes. */
#define DTB_GGML_Q8_K 15

/** ggml type: 32 elements in 18 bytes. */
#define DTB_GGML_IQ4_NL 20

/** ggml type: 256 elements in 136 bytes. */
#define DTB_GGML_IQ4_XS 23

/** ggml type: 256 elements in 54 bytes. Dequantised only. */
#define DTB_GGML_TQ1_0 34

/** ggml type: 256 elements in 66 bytes. Dequantised only. */
#define DTB_GGML_TQ2_0 35

/** ggml type: 32 elements in 17 bytes. */
#define DTB_GGML_MXFP4 39

/** ggml type: 64 elements in 36 bytes. */
#define DTB_GGML_NVFP4 40

/** ggml type: 128 elements in 18 bytes. Dequantised only. */
#define DTB_GGML_Q1_0 41

/** ggml type: 64 elements in 18 bytes. Dequantised only. */
#define DTB_GGML_Q2_0 42

/**
 * The bytes that the blocks of `count` elements take.
 *
 * Safety:
 * `out` is writable.
 */
dtb_status dtb_ggml_byte_count(dtb_ggml_type type, size_t count, size_t *out);

/**
 * Writes `src`, taken as f32, as blocks, and adds to `*loss` what they lose. Q4_0 to Q8_1 and Q8_K get the bytes of
 * ggml's reference. The other types' scales are searched for, and a later release may find better ones.
 * `blocks` and `loss` may be NULL. The format fixes the rounding, so any but the default is refused.
 * A block that holds a NaN or an infinity comes back as NaNs, if its type has any. The arrays may not overlap.
 *
 * Safety:
 * `src` holds `count` elements of `src_type`, and `blocks` has room for dtb_ggml_byte_count() bytes.
 */
dtb_status dtb_ggml_quantize(const void *src,
                             dtb_dtype src_type,
                             size_t count,
                             void *blocks,
                             dtb_ggml_type type,
                             const struct dtb_convert_options *options,
                             struct dtb_loss *loss);

/**
 * Converts the f32 that `blocks` stand for into `dst`, by the options. Any bytes are valid blocks.
 * The arrays may not overlap.
 *
 * Safety:
 * `blocks` holds dtb_ggml_byte_count() bytes, and `dst` has room for `count` elements of `dst_type`.
 */
dtb_status dtb_ggml_dequantize(const void *blocks,
                               dtb_ggml_type type,
                               size_t count,
                               void *dst,
                               dtb_dtype dst_type,
                               const struct dtb_convert_options *options);

/* ==== Plans ======================================================================================================= */

/**
 * A way to store a matrix with a given number of columns, checked once. It holds no data and never changes, so many
 * threads may use it at once. Any window gets the bits that one call for the whole matrix would give it.
 */
typedef struct dtb_plan dtb_plan;

/** The choices for a plan. It copies what they point to. */
typedef struct dtb_plan_options {
    /** sizeof(dtb_plan_options). */
    size_t struct_size;
    /** As for a call on the whole matrix, or NULL for the defaults. */
    const struct dtb_convert_options *convert;
    /** The bytes from one row of codes or ggml blocks to the next, or 0 for no gaps. */
    size_t code_stride;
    /** The bytes from one row of blocks' scales to the next, or 0 for no gaps. */
    size_t scale_stride;
    /** The bytes from one row of blocks' zero points to the next, or 0 for no gaps. */
    size_t zero_point_stride;
    /**
     * NULL, or a weight for each column's squared error, finite and not negative. It needs a rule or a ggml type that
     * searches.
     */
    const float *importance;
    /** 1 if the caller promises the default floating-point controls in every call, so that they need not be read. */
    uint32_t assumes_default_fpu;
    /** 0. A later release may give it a meaning. */
    uint32_t reserved;
} dtb_plan_options;

/** A rectangle of a matrix, in elements. */
typedef struct dtb_window {
    /** Its first row. */
    size_t row;
    /** How many rows it has. */
    size_t rows;
    /** Its first column. */
    size_t column;
    /** How many columns it has. */
    size_t columns;
} dtb_window;

/**
 * Makes a plan that converts each value to one code, as dtb_convert() does, and back.
 *
 * Safety:
 * `out` is writable, and any `options->importance` holds `columns` weights.
 */
dtb_status dtb_plan_new_cast(dtb_dtype value_type,
                             dtb_dtype code_type,
                             size_t columns,
                             const struct dtb_plan_options *options,
                             struct dtb_plan **out);

/**
 * Makes a plan that does as dtb_quantize() and dtb_dequantize() do. The scheme's `block[1]` may not be 0, because a
 * plan does not know how many rows there are.
 *
 * Safety:
 * As for dtb_plan_new_cast().
 */
dtb_status dtb_plan_new_scaled(dtb_dtype value_type,
                               const struct dtb_scheme *scheme,
                               size_t columns,
                               const struct dtb_plan_options *options,
                               struct dtb_plan **out);

/**
 * Makes a plan whose codes are ggml's blocks. `columns` is a whole number of them.
 *
 * Safety:
 * As for dtb_plan_new_cast().
 */
dtb_status dtb_plan_new_ggml(dtb_dtype value_type,
                             dtb_ggml_type type,
                             size_t columns,
                             const struct dtb_plan_options *options,
                             struct dtb_plan **out);

/**
 * Frees a plan.
 *
 * Safety:
 * `plan` is NULL or a live handle, which no other thread is using.
 */
void dtb_plan_free(struct dtb_plan *plan);

/**
 * Stores a window, and finds its scales. It starts on a block and holds whole blocks, but for short ones at the
 * matrix's far edges. Nothing outside it is changed, not even bits that share its bytes. On one thread it allocates
 * nothing.
 *
 * `values` points at the window's first element, with `value_stride` bytes from row to row, or 0 for no gaps.
 * `codes`, `scales` and `zero_points` point at the start of the whole matrix. A cast and ggml's blocks have only
 * `codes`, and `zero_points` is as for dtb_quantize().
 *
 * Safety:
 * `plan` is a live handle, and each array holds the window. No two of them share an element.
 */
dtb_status dtb_plan_encode(const struct dtb_plan *plan,
                           const void *values,
                           size_t value_stride,
                           void *codes,
                           void *scales,
                           void *zero_points,
                           const struct dtb_window *window);

/**
 * Reads any window into `values`, even one that starts inside a byte or a block. On one thread it allocates nothing.
 *
 * Safety:
 * As for dtb_plan_encode(), whose layout the arrays have.
 */
dtb_status dtb_plan_decode(const struct dtb_plan *plan,
                           const void *codes,
                           const void *scales,
                           const void *zero_points,
                           void *values,
                           size_t value_stride,
                           const struct dtb_window *window);

/* ==== Where memory comes from ===================================================================================== */

/** Where the library gets memory: a DTB_ALLOC_* constant. On Linux, either kind asks for huge pages from 2 MiB up. */
typedef uint32_t dtb_allocation;

/** Allocation: what DTYPEBUF_ALLOC names ("heap" or "direct"; read once), or else whichever is quicker at the size. */
#define DTB_ALLOC_DEFAULT 0

/** Allocation: from malloc. */
#define DTB_ALLOC_HEAP 1

/** Allocation: pages of its own, which go back to the system when it is freed. */
#define DTB_ALLOC_DIRECT 2

/* ==== Buffers: the handle ========================================================================================= */

/**
 * A dtype, a shape and strides over shared storage.
 *
 * Each handle is freed once, in any order and on any thread; the storage lives until its last handle or export goes.
 * Only dtb_buffer_reset and dtb_buffer_free change a handle, so all other calls may use it on many threads at once.
 * The caller orders a write to an element with every other use of that element. Packed elements that share a byte
 * count as one.
 */
typedef struct dtb_buffer dtb_buffer;

/** The most axes that a buffer can have. */
#define DTB_MAX_RANK 32

/**
 * Frees a handle, and its storage if nothing else shares that.
 *
 * Safety:
 * `buffer` is NULL or a live handle, which no other thread is using.
 */
void dtb_buffer_free(struct dtb_buffer *buffer);

/**
 * The type of the elements.
 *
 * Safety:
 * `buffer` is a live handle, or NULL, which gives 0.
 */
dtb_dtype dtb_buffer_dtype(const struct dtb_buffer *buffer);

/**
 * The number of elements: the product of the shape.
 *
 * Safety:
 * `buffer` is a live handle, or NULL, which gives 0.
 */
size_t dtb_buffer_count(const struct dtb_buffer *buffer);

/**
 * The number of elements that the whole storage has room for; see dtb_buffer_reset.
 *
 * Safety:
 * `buffer` is a live handle, or NULL, which gives 0.
 */
size_t dtb_buffer_capacity(const struct dtb_buffer *buffer);

/**
 * The number of axes.
 *
 * Safety:
 * `buffer` is a live handle, or NULL, which gives 0.
 */
size_t dtb_buffer_rank(const struct dtb_buffer *buffer);

/**
 * The length of each axis, valid until the handle is reset or freed.
 *
 * Safety:
 * `buffer` is a live handle, or NULL, which gives NULL.
 */
const size_t *dtb_buffer_shape(const struct dtb_buffer *buffer);

/**
 * The stride of each axis, valid until the handle is reset or freed. It may be zero or negative.
 *
 * Safety:
 * `buffer` is a live handle, or NULL, which gives NULL.
 */
const ptrdiff_t *dtb_buffer_strides(const struct dtb_buffer *buffer);

/**
 * 1 if the elements lie in row-major order with no gaps, and otherwise 0. The strides of axes of length 1 do not
 * matter, and an empty buffer is contiguous.
 *
 * Safety:
 * `buffer` is a live handle, or NULL, which gives 0.
 */
int32_t dtb_buffer_is_contiguous(const struct dtb_buffer *buffer);

/**
 * The element at index 0 of every axis; NULL for DTB_UTF8.
 *
 * Safety:
 * `buffer` is a live handle, or NULL, which gives NULL.
 */
const void *dtb_buffer_data(const struct dtb_buffer *buffer);

/**
 * The element at index 0 of every axis; NULL if the buffer is read-only.
 *
 * Safety:
 * `buffer` is a live handle, or NULL, which gives NULL.
 */
void *dtb_buffer_data_mut(struct dtb_buffer *buffer);

/* ==== Buffers: making, wrapping and mapping ======================================================================= */

/** An arena for short-lived buffers. Every call but dtb_workspace_free may run on many threads at once. */
typedef struct dtb_workspace dtb_workspace;

/** The choices for a new buffer, which is row-major and aligned to 64 bytes. */
typedef struct dtb_buffer_options {
    /** sizeof(dtb_buffer_options). */
    size_t struct_size;
    /** Where the memory comes from, unless it comes from the workspace. */
    dtb_allocation allocation;
    /** Nonzero: the elements start undefined, and must be written before they are read. */
    uint32_t skip_zeroing;
    /** The workspace to take the memory from, or NULL. */
    struct dtb_workspace *workspace;
} dtb_buffer_options;

/** The choices for wrapping the caller's memory. */
typedef struct dtb_wrap_options {
    /** sizeof(dtb_wrap_options). */
    size_t struct_size;
    /** Called once, by the thread that lets go of the memory last; never when the wrap fails. May be NULL. */
    void (*release)(void *context);
    /** The argument of `release`. */
    void *context;
    /** Nonzero: writes through the buffer and its views are refused. */
    uint32_t read_only;
    /** Zero. */
    uint32_t reserved;
} dtb_wrap_options;

/** How a file is mapped: a DTB_MAP_* constant. */
typedef uint32_t dtb_map_mode;

/** Map mode: writes are refused. */
#define DTB_MAP_READ_ONLY 0

/** Map mode: writes stay in this mapping, and the file does not change. */
#define DTB_MAP_COPY_ON_WRITE 1

/** Map mode: writes reach the file. */
#define DTB_MAP_SHARED 2

/**
 * Makes a buffer of zeros (2^-127 in e8m0, which has no zero), or of empty strings. Rank 0 gives one element.
 *
 * Safety:
 * `shape` has `rank` entries.
 */
dtb_status dtb_buffer_new(dtb_dtype type,
                          const size_t *shape,
                          size_t rank,
                          const struct dtb_buffer_options *options,
                          struct dtb_buffer **out);

/**
 * Makes a buffer as dtb_buffer_new does, with the dtype and the shape of `model`.
 *
 * Safety:
 * `model` is a live handle.
 */
dtb_status dtb_buffer_new_like(const struct dtb_buffer *model,
                               const struct dtb_buffer_options *options,
                               struct dtb_buffer **out);

/**
 * Makes a buffer of `type` from a row-major array of the numeric `data_type`, converted by the default rules.
 *
 * Safety:
 * `shape` has `rank` entries, and `data` has that shape.
 */
dtb_status dtb_buffer_from_data(const void *data,
                                dtb_dtype data_type,
                                dtb_dtype type,
                                const size_t *shape,
                                size_t rank,
                                const struct dtb_buffer_options *options,
                                struct dtb_buffer **out);

/**
 * Makes a buffer over the caller's row-major array of a numeric type, with no copy.
 *
 * Safety:
 * `shape` has `rank` entries. `data` has that shape, and stays valid while the buffer or any view of it lives.
 */
dtb_status dtb_buffer_wrap(void *data,
                           dtb_dtype type,
                           const size_t *shape,
                           size_t rank,
                           const struct dtb_wrap_options *options,
                           struct dtb_buffer **out);

/**
 * Makes a buffer over a row-major array of a numeric type that starts at any byte of a regular file.
 * A file that is too short is DTB_ERROR_OUT_OF_RANGE; it is never created or extended.
 *
 * Safety:
 * `path` is NUL-terminated, `shape` has `rank` entries, and the file does not shrink while it is mapped.
 */
dtb_status dtb_buffer_map_file(const char *path,
                               uint64_t byte_offset,
                               dtb_dtype type,
                               const size_t *shape,
                               size_t rank,
                               dtb_map_mode mode,
                               struct dtb_buffer **out);

/**
 * Writes to its file the whole DTB_MAP_SHARED mapping that the buffer is part of, and waits for that.
 * Any other buffer is DTB_ERROR_INVALID_ARGUMENT.
 *
 * Safety:
 * `buffer` is a live handle.
 */
dtb_status dtb_buffer_flush(const struct dtb_buffer *buffer);

/**
 * Gives the buffer a new shape, row-major, zeroed and, for numbers, writable. It keeps its storage if the library
 * allocated that, nothing shares it, and the capacity suffices. Otherwise it takes new storage, outside any workspace,
 * and leaves the old contents alone: views keep them, and wrapped or mapped memory is let go unwritten.
 *
 * Safety:
 * `buffer` is a live handle that no other thread is using, and `shape` has `rank` entries.
 */
dtb_status dtb_buffer_reset(struct dtb_buffer *buffer, const size_t *shape, size_t rank);

/* ==== Buffers: views ============================================================================================== */

/**
 * Makes a view, with one axis, of `count` elements from the row-major position `offset` of this buffer.
 * A view shares the storage and may outlive its parent. One that would need a copy is DTB_ERROR_UNSUPPORTED;
 * this one needs a buffer that is row-major with no gaps. Every view of a packed type must be so itself, and start on
 * a byte.
 *
 * Safety:
 * `buffer` is a live handle.
 */
dtb_status dtb_buffer_view(const struct dtb_buffer *buffer, size_t offset, size_t count, struct dtb_buffer **out);

/**
 * Makes a view of `count` indices of one axis, from `start`. The rank stays the same.
 *
 * Safety:
 * `buffer` is a live handle.
 */
dtb_status dtb_buffer_slice(const struct dtb_buffer *buffer,
                            size_t axis,
                            size_t start,
                            size_t count,
                            struct dtb_buffer **out);

/**
 * Makes a view of every `step`th index of one axis, from the first. A negative step runs back from the last, so -1
 * reverses the axis. The rank stays the same, and `step` is not 0.
 *
 * Safety:
 * `buffer` is a live handle.
 */
dtb_status dtb_buffer_step(const struct dtb_buffer *buffer, size_t axis, ptrdiff_t step, struct dtb_buffer **out);

/**
 * Makes a view that refuses writes, as do the views that are made from it. Writes through other handles show in it.
 *
 * Safety:
 * `buffer` is a live handle.
 */
dtb_status dtb_buffer_read_only(const struct dtb_buffer *buffer, struct dtb_buffer **out);

/**
 * Makes a view of the same elements in the same row-major order, with another shape, if strides can describe it.
 *
 * Safety:
 * `buffer` is a live handle, and `shape` has `rank` entries.
 */
dtb_status dtb_buffer_reshape(const struct dtb_buffer *buffer,
                              const size_t *shape,
                              size_t rank,
                              struct dtb_buffer **out);

/**
 * Makes a view whose axis i is the buffer's axis `axes[i]`.
 *
 * Safety:
 * `buffer` is a live handle, and `axes` has `rank` entries.
 */
dtb_status dtb_buffer_permute(const struct dtb_buffer *buffer,
                              const size_t *axes,
                              size_t rank,
                              struct dtb_buffer **out);

/**
 * Makes a view of the same bytes as another numeric type. An equal width keeps the shape. A narrower type adds a
 * last axis, as long as the ratio of the widths; a wider type needs such an axis, and drops it.
 * The 6-bit types have a whole ratio only with each other.
 *
 * Safety:
 * `buffer` is a live handle.
 */
dtb_status dtb_buffer_bitcast(const struct dtb_buffer *buffer, dtb_dtype type, struct dtb_buffer **out);

/* ==== Buffers: converting copies, and work on every element ======================================================= */

/**
 * Makes a row-major buffer with the same shape, and the elements converted to `type`.
 * A cast to DTB_UTF8 prints them. A cast from it parses them, and a failure names the index.
 * A buffer does not remember a byte order: later calls take its elements as native unless their options say otherwise.
 *
 * Safety:
 * `buffer` is a live handle.
 */
dtb_status dtb_buffer_cast(const struct dtb_buffer *buffer,
                           dtb_dtype type,
                           const struct dtb_convert_options *convert,
                           const struct dtb_buffer_options *options,
                           struct dtb_buffer **out);

/**
 * Converts each element of `src` into `dst`, which has the same shape. They may overlap, in memory or in a file
 * that dtb_buffer_map_file() has mapped for both.
 *
 * Safety:
 * `src` and `dst` are live handles.
 */
dtb_status dtb_buffer_copy(const struct dtb_buffer *src,
                           struct dtb_buffer *dst,
                           const struct dtb_convert_options *options);

/**
 * As dtb_buffer_copy from a numeric buffer, and adds to `*loss` what the conversion lost.
 *
 * Safety:
 * `src` and `dst` are live handles.
 */
dtb_status dtb_buffer_copy_with_loss(const struct dtb_buffer *src,
                                     struct dtb_buffer *dst,
                                     const struct dtb_convert_options *options,
                                     struct dtb_loss *loss);

/**
 * Converts row `indices[i]` of `src` into row `i` of `dst`, as an embedding look-up does. Rows lie along axis 0, so
 * `dst` has the shape of `src` with `count` on that axis. Every index is checked first, and none is negative.
 * For stochastic rounding, elements are numbered as in `dst`.
 *
 * Safety:
 * `src` and `dst` are live handles. `indices` has `count` integers of `index_type`, which has 8 to 64 bits.
 * All three may overlap.
 */
dtb_status dtb_buffer_take(const struct dtb_buffer *src,
                           const void *indices,
                           dtb_dtype index_type,
                           size_t count,
                           struct dtb_buffer *dst,
                           const struct dtb_convert_options *options);

/**
 * Converts `count` elements, from the row-major position `start`, into an array of a numeric type.
 * For stochastic rounding, the element at `start` has the index `options->first_index`.
 * An array of a packed type keeps the spare bits of its last byte.
 *
 * Safety:
 * `buffer` is a live handle, and `dst` has room for `count` elements. They may overlap.
 */
dtb_status dtb_buffer_read(const struct dtb_buffer *buffer,
                           size_t start,
                           size_t count,
                           void *dst,
                           dtb_dtype dst_type,
                           const struct dtb_convert_options *options);

/**
 * Converts an array of a numeric type into `count` elements, from the row-major position `start`.
 * For stochastic rounding, the element at `start` has the index `options->first_index`.
 *
 * Safety:
 * `buffer` is a live handle, and `src` has `count` elements. They may overlap.
 */
dtb_status dtb_buffer_write(struct dtb_buffer *buffer,
                            size_t start,
                            size_t count,
                            const void *src,
                            dtb_dtype src_type,
                            const struct dtb_convert_options *options);

/**
 * Sets every element to `value`, converted by the default rules.
 *
 * Safety:
 * `buffer` is a live handle, and `value` is one element of the numeric `value_type`. They may overlap.
 */
dtb_status dtb_buffer_fill(struct dtb_buffer *buffer, const void *value, dtb_dtype value_type);

/**
 * Counts the elements of a numeric buffer that are not zero. NaN counts, and -0 does not.
 *
 * Safety:
 * `buffer` is a live handle.
 */
dtb_status dtb_buffer_count_nonzero(const struct dtb_buffer *buffer, size_t *out);

/* ==== Buffers: single elements as numbers ========================================================================= */

/**
 * Gets an element, converted by the default rules; a string is parsed. Each axis of the index is checked.
 *
 * Safety:
 * `buffer` is a live handle, and `index` has `rank` entries.
 */
dtb_status dtb_buffer_get_f64(const struct dtb_buffer *buffer, const size_t *index, size_t rank, double *out);

/**
 * As dtb_buffer_get_f64. A float truncates and saturates; an integer wraps, and never passes through a double.
 *
 * Safety:
 * `buffer` is a live handle, and `index` has `rank` entries.
 */
dtb_status dtb_buffer_get_i64(const struct dtb_buffer *buffer, const size_t *index, size_t rank, int64_t *out);

/**
 * As dtb_buffer_get_i64.
 *
 * Safety:
 * `buffer` is a live handle, and `index` has `rank` entries.
 */
dtb_status dtb_buffer_get_u64(const struct dtb_buffer *buffer, const size_t *index, size_t rank, uint64_t *out);

/**
 * Sets an element, converted by the default rules. Each axis of the index is checked.
 *
 * Safety:
 * `buffer` is a live handle, and `index` has `rank` entries.
 */
dtb_status dtb_buffer_set_f64(struct dtb_buffer *buffer, const size_t *index, size_t rank, double value);

/**
 * As dtb_buffer_set_f64. The value is rounded once into a float, and wraps into an integer.
 *
 * Safety:
 * `buffer` is a live handle, and `index` has `rank` entries.
 */
dtb_status dtb_buffer_set_i64(struct dtb_buffer *buffer, const size_t *index, size_t rank, int64_t value);

/**
 * As dtb_buffer_set_i64.
 *
 * Safety:
 * `buffer` is a live handle, and `index` has `rank` entries.
 */
dtb_status dtb_buffer_set_u64(struct dtb_buffer *buffer, const size_t *index, size_t rank, uint64_t value);

/**
 * Adds to an element; not atomically. A float or a bool is added to as a double, which is then converted back.
 * An integer gets the exact sum, truncated and saturated.
 *
 * Safety:
 * `buffer` is a live handle, and `index` has `rank` entries.
 */
dtb_status dtb_buffer_add_f64(struct dtb_buffer *buffer, const size_t *index, size_t rank, double delta);

/**
 * As dtb_buffer_add_f64, but an integer wraps, and a float gets the exact sum, rounded once.
 *
 * Safety:
 * `buffer` is a live handle, and `index` has `rank` entries.
 */
dtb_status dtb_buffer_add_i64(struct dtb_buffer *buffer, const size_t *index, size_t rank, int64_t delta);

/* ==== Buffers: elements as text, and UTF-8 strings ================================================================ */

/**
 * Gets an element as text: a string itself, or the shortest digits that read back as the same number.
 * As with snprintf, at most `capacity` bytes are written, the last of them a NUL, and `*length` is the length of the
 * whole text without its NUL. A cut falls between characters. `length` may be NULL, and so may `text` with capacity 0.
 *
 * Safety:
 * `buffer` is a live handle, `index` has `rank` entries, and `text` has room for `capacity` bytes.
 */
dtb_status dtb_buffer_get_string(const struct dtb_buffer *buffer,
                                 const size_t *index,
                                 size_t rank,
                                 char *text,
                                 size_t capacity,
                                 size_t *length);

/**
 * Sets a numeric element by parsing `length` bytes of text, rounded once.
 *
 * Safety:
 * `buffer` is a live handle, `index` has `rank` entries, and `text` has `length` bytes.
 */
dtb_status dtb_buffer_set_string(struct dtb_buffer *buffer,
                                 const size_t *index,
                                 size_t rank,
                                 const char *text,
                                 size_t length);

/**
 * Describes a buffer for debugging, as numpy prints an array: its values, or the edges of more than 1000, then its
 * shape and dtype. The text is written as by dtb_buffer_get_string. Its layout may change between releases.
 *
 * Safety:
 * `buffer` is a live handle, and `text` has room for `capacity` bytes.
 */
dtb_status dtb_buffer_summary(const struct dtb_buffer *buffer, char *text, size_t capacity, size_t *length);

/**
 * Makes a DTB_UTF8 buffer, with one axis, from copies of `count` strings. Invalid UTF-8 is DTB_ERROR_PARSE.
 *
 * Safety:
 * `strings` has `count` entries. So has `lengths`, in bytes, unless it is NULL and the strings are NUL-terminated.
 */
dtb_status dtb_buffer_from_strings(const char *const *strings,
                                   const size_t *lengths,
                                   size_t count,
                                   const struct dtb_buffer_options *options,
                                   struct dtb_buffer **out);

/**
 * Makes a DTB_UTF8 buffer, with one axis, from a copy of ND4J's packed layout: `count` + 1 native-endian int64_t
 * offsets that start at 0 and count from their own end, then the text. Bytes after the last string are ignored.
 * A bad offset or invalid UTF-8 is DTB_ERROR_PARSE.
 *
 * Safety:
 * `bytes` has `byte_count` bytes.
 */
dtb_status dtb_buffer_from_packed_utf8(const void *bytes,
                                       size_t byte_count,
                                       size_t count,
                                       const struct dtb_buffer_options *options,
                                       struct dtb_buffer **out);

/**
 * Writes the strings of a DTB_UTF8 buffer, in row-major order, in ND4J's packed layout, and gives its size.
 * With `bytes` NULL and `byte_capacity` 0 it only gives the size. Too little room is DTB_ERROR_OUT_OF_RANGE.
 *
 * Safety:
 * `buffer` is a live handle, and `bytes` has room for `byte_capacity` bytes.
 */
dtb_status dtb_buffer_to_packed_utf8(const struct dtb_buffer *buffer,
                                     void *bytes,
                                     size_t byte_capacity,
                                     size_t *byte_count);

/**
 * Points `*text` at a string of a DTB_UTF8 buffer, with no copy. It is NUL-terminated, and valid until the handle is
 * reset or freed. `length`, which may be NULL, gets its bytes; a string can hold NULs of its own.
 *
 * Safety:
 * `buffer` is a live handle, and `index` has `rank` entries.
 */
dtb_status dtb_buffer_borrow_string(const struct dtb_buffer *buffer,
                                    const size_t *index,
                                    size_t rank,
                                    const char **text,
                                    size_t *length);

/* ==== Workspaces ================================================================================================== */

/** What a workspace does with a buffer that does not fit: a DTB_FULL_* constant. */
typedef uint32_t dtb_when_full;

/** When full: allocate the buffer outside the workspace. */
#define DTB_FULL_SPILL 0

/** When full: fail with DTB_ERROR_OUT_OF_MEMORY. */
#define DTB_FULL_FAIL 1

/** When full: spill, and at the next reset grow to what the cycle needed. */
#define DTB_FULL_GROW 2

/** The choices for a workspace. */
typedef struct dtb_workspace_options {
    /** sizeof(dtb_workspace_options). */
    size_t struct_size;
    /** What to do with a buffer that does not fit. */
    dtb_when_full when_full;
    /** Where the workspace's own memory comes from. */
    dtb_allocation allocation;
} dtb_workspace_options;

/** The state of a workspace. Each buffer counts as its bytes rounded up to a multiple of 64. */
typedef struct dtb_workspace_stats {
    /** sizeof(dtb_workspace_stats); the caller sets it. */
    size_t struct_size;
    /** The size of the workspace. */
    size_t byte_capacity;
    /** Taken from the workspace since the last reset. */
    size_t byte_used;
    /** Allocated outside it since the last reset. */
    size_t byte_spilled;
    /** The most that any cycle has used and spilled together. */
    size_t byte_peak;
    /** Its buffers that are alive, spilled ones too. A buffer and its views count as one. */
    size_t live_buffers;
} dtb_workspace_stats;

/**
 * Makes a workspace of `byte_count` bytes, rounded up to a multiple of 64.
 *
 * Safety:
 * `out` is writable.
 */
dtb_status dtb_workspace_new(size_t byte_count,
                             const struct dtb_workspace_options *options,
                             struct dtb_workspace **out);

/**
 * Starts a new cycle, in which the whole workspace is free again. DTB_ERROR_BUSY while a buffer of its is alive.
 * If it cannot grow as DTB_FULL_GROW asks, that is DTB_ERROR_OUT_OF_MEMORY, and a second reset succeeds either way.
 *
 * Safety:
 * `workspace` is a live handle.
 */
dtb_status dtb_workspace_reset(struct dtb_workspace *workspace);

/**
 * Fills in `stats`.
 *
 * Safety:
 * `workspace` is a live handle, and `*stats` is zero but for its struct_size.
 */
dtb_status dtb_workspace_get_stats(const struct dtb_workspace *workspace, struct dtb_workspace_stats *stats);

/**
 * Frees a workspace. Its live buffers stay valid, and its memory goes with the last of them.
 *
 * Safety:
 * `workspace` is NULL or a live handle, which no other thread is using.
 */
void dtb_workspace_free(struct dtb_workspace *workspace);

/* ==== DLPack import and export ==================================================================================== */

/**
 * Shares a numeric buffer as a DLPack 1.x tensor, which keeps the storage alive until its deleter is called.
 * The tensor has the read-only flag if the buffer is read-only. PyTorch ignores that flag.
 *
 * Safety:
 * `buffer` is a live handle.
 */
dtb_status dtb_buffer_to_dlpack(const struct dtb_buffer *buffer, struct DLManagedTensorVersioned **out);

/**
 * Takes over a DLPack 1.x tensor, with no copy, and calls its deleter once, after the last view goes. The memory is
 * the CPU's, pinned CUDA or ROCm host memory, or CUDA managed memory, and no device may still be writing it.
 * A failure leaves the tensor with the caller. The buffer is read-only if the tensor has that flag, or if its strides
 * may bring two indices to one element.
 *
 * Safety:
 * `tensor` truly describes its memory, and its deleter may run on any thread.
 */
dtb_status dtb_buffer_from_dlpack(struct DLManagedTensorVersioned *tensor, struct dtb_buffer **out);

/**
 * As dtb_buffer_to_dlpack, for DLPack before 1.0, which ONNX Runtime and TVM speak. That has no read-only flag, so a
 * read-only buffer is DTB_ERROR_READ_ONLY.
 *
 * Safety:
 * `buffer` is a live handle.
 */
dtb_status dtb_buffer_to_dlpack_unversioned(const struct dtb_buffer *buffer, struct DLManagedTensor **out);

/**
 * As dtb_buffer_from_dlpack, for DLPack before 1.0.
 *
 * Safety:
 * `tensor` truly describes its memory, and its deleter may run on any thread.
 */
dtb_status dtb_buffer_from_dlpack_unversioned(struct DLManagedTensor *tensor, struct dtb_buffer **out);

/* ==== Facts about the library itself ============================================================================== */

/** The library's version, such as "1.2.0". The string is static. */
const char *dtb_version(void);

/**
 * The CPU path in use: "portable", "avx2", "avx512", "avx512-bf16", "avx512-fp16", "neon" or "neon-bf16".
 * The environment variable DTYPEBUF_CPU, read once, caps it at the path that it names; any other name is ignored.
 * The string is static.
 */
const char *dtb_cpu_path(void);

#ifdef __cplusplus
}
#endif

#endif
