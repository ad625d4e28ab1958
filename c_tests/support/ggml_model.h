/*
 * ggml's blocks, one element at a time. It shares nothing with the library, and both are held to ggml's own functions:
 * this model by the bytes in ggml_cases.c, and the library by tests/python/ggml.
 */
#ifndef GGML_MODEL_H
#define GGML_MODEL_H

#include "reference_loss.h"
#include <string.h>

/* Without importance, a type that is SEARCHED_IF_WEIGHTED is written by the reference. */
typedef enum { ONLY_READ, BY_REFERENCE, SEARCHED_IF_WEIGHTED, SEARCHED } block_writer;

typedef struct {
    dtb_ggml_type type;
    const char *name;
    size_t elements, bytes;
    size_t factors_at, factor_count; /* where the f16 fields are */
    block_writer writer;
} block_type;

enum { LONGEST_BLOCK = 256, LARGEST_BLOCK_BYTES = 292 };
#define BLOCK_TYPE(name, ...) {DTB_GGML_##name, #name, __VA_ARGS__}
static const block_type BLOCK_TYPES[] = {
    BLOCK_TYPE(Q4_0, 32, 18, 0, 1, SEARCHED_IF_WEIGHTED),
    BLOCK_TYPE(Q4_1, 32, 20, 0, 2, SEARCHED_IF_WEIGHTED),
    BLOCK_TYPE(Q5_0, 32, 22, 0, 1, SEARCHED_IF_WEIGHTED),
    BLOCK_TYPE(Q5_1, 32, 24, 0, 2, SEARCHED_IF_WEIGHTED),
    BLOCK_TYPE(Q8_0, 32, 34, 0, 1, BY_REFERENCE),
    BLOCK_TYPE(Q8_1, 32, 36, 0, 1, BY_REFERENCE),
    BLOCK_TYPE(Q8_K, 256, 292, 0, 0, BY_REFERENCE),
    BLOCK_TYPE(Q2_K, 256, 84, 80, 2, SEARCHED),
    BLOCK_TYPE(Q3_K, 256, 110, 108, 1, SEARCHED),
    BLOCK_TYPE(Q4_K, 256, 144, 0, 2, SEARCHED),
    BLOCK_TYPE(Q5_K, 256, 176, 0, 2, SEARCHED),
    BLOCK_TYPE(Q6_K, 256, 210, 208, 1, SEARCHED),
    BLOCK_TYPE(IQ4_NL, 32, 18, 0, 1, SEARCHED),
    BLOCK_TYPE(IQ4_XS, 256, 136, 0, 1, SEARCHED),
    BLOCK_TYPE(MXFP4, 32, 17, 0, 0, SEARCHED),
    BLOCK_TYPE(NVFP4, 64, 36, 0, 0, SEARCHED),
    BLOCK_TYPE(TQ1_0, 256, 54, 52, 1, ONLY_READ),
    BLOCK_TYPE(TQ2_0, 256, 66, 64, 1, ONLY_READ),
    BLOCK_TYPE(Q1_0, 128, 18, 0, 1, ONLY_READ),
    BLOCK_TYPE(Q2_0, 64, 18, 0, 1, ONLY_READ),
};

static inline const block_type *find_type(dtb_ggml_type type) {
    const block_type *t = BLOCK_TYPES;
    while (t->type != type) t++;
    return t;
}

static inline uint32_t bits_of_float(float value) {
    uint32_t bits;
    return memcpy(&bits, &value, sizeof bits), bits;
}

static inline float float_of_bits(uint32_t bits) {
    float value;
    return memcpy(&value, &bits, sizeof value), value;
}

static inline uint64_t plain_reference(dtb_dtype from, dtb_dtype to, uint64_t code) {
    static const dtb_convert_options defaults;
    return reference(from, to, &defaults, code, 0).code;
}

static inline double read_half(const uint8_t *bytes) {
    return float_of_bits((uint32_t)plain_reference(DTB_F16, DTB_F32, bytes[0] + 256u * bytes[1]));
}

static inline void write_half(uint8_t *bytes, float value) {
    uint64_t code = plain_reference(DTB_F32, DTB_F16, bits_of_float(value));
    bytes[0] = (uint8_t)code, bytes[1] = (uint8_t)(code >> 8);
}

/* Field i of runs of `length` bytes, each of which holds 8 / bits stretches of `length` fields. */
static inline int run_field(const uint8_t *runs, size_t length, size_t bits, size_t i) {
    size_t stretch = i / length, per_run = 8 / bits;
    return runs[stretch / per_run * length + i % length] >> stretch % per_run * bits & ((1 << bits) - 1);
}

/* The scale of Q4_K's or Q5_K's tile, or its min. */
static inline int six_bits(const uint8_t *packed, size_t tile, size_t is_min) {
    int shared = packed[tile % 4 + 4 * is_min];
    return tile < 4 ? shared % 64 : shared / 64 * 16 + run_field(packed + 8, 4, 4, tile % 4 + 4 * is_min);
}

/* The digit in base 3 of TQ1_0's element i. */
static inline int trit(const uint8_t *b, size_t i) {
    size_t first = i < 160 ? 0 : i < 240 ? 160 : 240, length = i < 160 ? 32 : i < 240 ? 16 : 4;
    int fraction = b[first / 5 + (i - first) % length];
    for (size_t digit = 0; digit < (i - first) / length; digit++) fraction = fraction * 3 % 256;
    return fraction * 3 / 256;
}

/* ggml ignores the sign, and takes only the positive NaN as special. */
static inline double nvfp4_scale(int code) {
    int exponent = code / 8 % 16;
    return code == 0x7f ? 0 : exponent ? ldexp(8 + code % 8, exponent - 10) : ldexp(code % 8, -9);
}

static inline uint32_t read_word(const uint8_t *b) { return b[0] | b[1] << 8 | b[2] << 16 | (uint32_t)b[3] << 24; }

static inline double exact_value(const block_type *t, const uint8_t *b, size_t i) {
    static const int levels[] = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
    static const double e2m1[] = {0, 0.5, 1, 1.5, 2, 3, 4, 6, 0, -0.5, -1, -1.5, -2, -3, -4, -6};
    double d = read_half(b + t->factors_at), m = t->factor_count == 2 ? read_half(b + t->factors_at + 2) : 0;
    size_t group = i / 16, tile = i / 32;
    switch (t->type) {
    case DTB_GGML_Q4_0: return (run_field(b + 2, 16, 4, i) - 8) * d;
    case DTB_GGML_Q4_1: return run_field(b + 4, 16, 4, i) * d + m;
    case DTB_GGML_Q5_0: return (run_field(b + 6, 16, 4, i) + 16 * run_field(b + 2, 1, 1, i) - 16) * d;
    case DTB_GGML_Q5_1: return (run_field(b + 8, 16, 4, i) + 16 * run_field(b + 4, 1, 1, i)) * d + m;
    case DTB_GGML_Q8_0: return (int8_t)b[2 + i] * d;
    case DTB_GGML_Q8_1: return (int8_t)b[4 + i] * d;
    case DTB_GGML_Q8_K: return (int8_t)b[4 + i] * (double)float_of_bits(read_word(b));
    case DTB_GGML_TQ1_0: return (trit(b, i) - 1) * d;
    case DTB_GGML_TQ2_0: return (run_field(b, 32, 2, i) - 1) * d;
    case DTB_GGML_Q1_0: return run_field(b + 2, 1, 1, i) ? d : -d;
    case DTB_GGML_Q2_0: return (run_field(b + 2, 1, 2, i) - 1) * d;
    case DTB_GGML_NVFP4: return e2m1[run_field(b + 4, 8, 4, i)] * nvfp4_scale(b[group]);
    case DTB_GGML_IQ4_XS:
        return d * (run_field(b + 4, 1, 4, tile) + 16 * run_field(b + 2, 1, 2, tile) - 32) *
               levels[run_field(b + 8, 16, 4, i)];
    case DTB_GGML_IQ4_NL: return levels[run_field(b + 2, 16, 4, i)] * d;
    case DTB_GGML_MXFP4: return ldexp(e2m1[run_field(b + 1, 16, 4, i)], b[0] - 127);
    case DTB_GGML_Q2_K: return d * (b[group] % 16) * run_field(b + 16, 32, 2, i) - m * (b[group] / 16);
    case DTB_GGML_Q3_K:
        return d * (run_field(b + 96, 8, 4, group) + 16 * run_field(b + 104, 4, 2, group) - 32) *
               (run_field(b + 32, 32, 2, i) + 4 * run_field(b, 32, 1, i) - 4);
    case DTB_GGML_Q4_K:
        return d * six_bits(b + 4, tile, 0) * run_field(b + 16, 32, 4, i) - m * six_bits(b + 4, tile, 1);
    case DTB_GGML_Q5_K:
        return d * six_bits(b + 4, tile, 0) * (run_field(b + 48, 32, 4, i) + 16 * run_field(b + 16, 32, 1, i)) -
               m * six_bits(b + 4, tile, 1);
    default: return d * (int8_t)b[192 + group] * (run_field(b, 64, 4, i) + 16 * run_field(b + 128, 32, 2, i) - 32);
    }
}

/* The f32 code of element i of an array of blocks. */
static inline uint32_t model_value(const block_type *t, const uint8_t *blocks, size_t i) {
    double value = exact_value(t, blocks + i / t->elements * t->bytes, i % t->elements);
    return isnan(value) ? 0x7fc00000 : bits_of_float((float)value);
}

static inline void model_quantize_q8_k(const float x[256], uint8_t *block) {
    float peak = 0;
    for (int i = 0; i < 256; i++) {
        if (!isfinite(x[i])) {
            block[2] = 0xc0, block[3] = 0x7f;
            return;
        }
        if (fabsf(x[i]) > fabsf(peak)) peak = x[i];
    }
    float r = -127 / peak;
    if (!isfinite(r)) return;
    for (int byte = 0; byte < 4; byte++) block[byte] = (uint8_t)(bits_of_float(1 / r) >> 8 * byte);
    for (int group = 0; group < 16; group++) {
        int sum = 0;
        for (int i = 16 * group; i < 16 * group + 16; i++) {
            int code = (int)nearbyint((float)(x[i] * r));
            block[4 + i] = (uint8_t)code, sum += code;
        }
        block[260 + 2 * group] = (uint8_t)sum, block[261 + 2 * group] = (uint8_t)((unsigned)sum >> 8);
    }
}

/* Writes one block, and gives a bit for each element whose code had to be clamped. */
static inline uint32_t model_quantize(const block_type *t, const float *x, uint8_t *block) {
    memset(block, 0, t->bytes);
    if (t->type == DTB_GGML_Q8_K) return model_quantize_q8_k(x, block), 0;
    float peak = 0, lowest = x[0], highest = x[0];
    for (int i = 0; i < 32; i++) {
        if (!isfinite(x[i])) return block[1] = 0x7e, 0;
        if (fabsf(x[i]) > fabsf(peak)) peak = x[i];
        if (x[i] < lowest) lowest = x[i];
        if (x[i] > highest) highest = x[i];
    }
    bool is_bytes = t->type == DTB_GGML_Q8_0 || t->type == DTB_GGML_Q8_1, has_min = t->factor_count == 2;
    int levels = t->type == DTB_GGML_Q4_0 || t->type == DTB_GGML_Q4_1 ? 16 : 32;
    float d = is_bytes  ? fabsf(peak) / 127
              : has_min ? (highest - lowest) / (float)(levels - 1)
                        : peak / (float)(-levels / 2);
    float r = isfinite(1 / d) ? 1 / d : 0;
    write_half(block, d);
    if (has_min) write_half(block + 2, lowest);

    uint32_t clamped = 0;
    int sum = 0;
    for (int i = 0; i < 32; i++) {
        /* Volatile, so that no compiler fuses it with the addition. */
        volatile float product = (has_min ? x[i] - lowest : x[i]) * r;
        if (is_bytes) {
            /* Not roundf, which under Wine takes 0.49999997 to 1. */
            int code = (int)((double)product + copysign(0.5, product));
            block[t->bytes - 32 + i] = (uint8_t)code, sum += code;
            continue;
        }
        int q = isnan(product) ? 0 : (int)(product + (float)(has_min ? 0.5 : levels / 2 + 0.5));
        if (q >= levels) q = levels - 1, clamped |= UINT32_C(1) << i;
        block[t->bytes - 16 + i % 16] |= (uint8_t)(q % 16 << i / 16 * 4);
        if (q >= 16) block[t->bytes - 20 + i / 8] |= (uint8_t)(1 << i % 8);
    }
    if (t->type == DTB_GGML_Q8_1) write_half(block + 2, (float)sum * d);
    return clamped;
}

/* Quantises whole blocks, and adds to *loss. */
static inline void model_quantize_all(const block_type *t, const float *x, size_t count, uint8_t *block,
                                      dtb_loss *loss) {
    for (size_t start = 0; start < count; start += t->elements, block += t->bytes) {
        uint32_t clamped = model_quantize(t, x + start, block);
        for (size_t i = 0; i < t->elements; i++) {
            uint32_t result = model_value(t, block, i);
            bool overflowed = isfinite(x[start + i]) && (clamped >> i % 32 & 1 || !isfinite(float_of_bits(result)));
            add_loss(loss, DTB_F32, bits_of_float(x[start + i]), DTB_F32, (outcome){result, overflowed});
        }
    }
}

#endif
