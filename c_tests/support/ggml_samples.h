/* Random blocks and values of the kinds that tell implementations of ggml's types apart. */
#ifndef GGML_SAMPLES_H
#define GGML_SAMPLES_H

#include "ggml_model.h"
#include "rounds.h"

/* Any bytes, with more than their share of extremes, and of f16 factors that are zero, subnormal or not finite. */
static inline void roll_block(const block_type *t, uint8_t *block) {
    static const uint8_t bytes[] = {0x00, 0xff, 0x80, 0x7f, 0x88, 0x01};
    static const uint16_t halves[] = {0, 1, 0x03ff, 0x0400, 0x3c00, 0x7bff, 0x7c00, 0x7c01, 0x7e00, 0x7fff};
    size_t extremes = roll(4);
    for (size_t i = 0; i < t->bytes; i++)
        block[i] = roll(3) < extremes ? bytes[roll(COUNT_OF(bytes))] : (uint8_t)roll(256);
    for (size_t i = 0; i < t->factor_count; i++) {
        if (roll(4)) continue;
        uint16_t half = halves[roll(COUNT_OF(halves))];
        block[t->factors_at + 2 * i] = (uint8_t)half;
        block[t->factors_at + 2 * i + 1] = (uint8_t)(half >> 8 | roll(2) << 7);
    }
}

static inline const block_type *roll_type(block_writer writer) {
    for (;;) {
        const block_type *t = &BLOCK_TYPES[roll(COUNT_OF(BLOCK_TYPES))];
        if (t->writer == writer) return t;
    }
}

static inline float roll_sign(float value) { return roll(2) ? -value : value; }
static inline float roll_fraction(void) { return (float)roll(1 << 24) / (1 << 24); }

/* At or beside a point half way between two codes, of which a block spans `steps`. */
static inline float roll_tie(size_t steps) {
    float tie = (float)roll(steps) + 0.5f;
    return float_of_bits(bits_of_float(tie) + (uint32_t)roll(3) - 1);
}

/* The values of one block. */
static inline void roll_values(const block_type *t, float *x) {
    enum { ORDINARY, ONE_SIGN, TIES, FEW_LEVELS, ZEROS, ANY_BITS, KINDS };
    static const size_t steps_by_type[] = {
        [DTB_GGML_Q4_0] = 8, [DTB_GGML_Q4_1] = 15, [DTB_GGML_Q5_0] = 16, [DTB_GGML_Q5_1] = 31,
    };
    /* Where d leaves f16, where 1 / d and the range overflow, and at the ends of f32. */
    static const int edges[] = {-149, -135, -128, -124, -22, -12, 15, 20, 120, 126};
    size_t kind = roll(KINDS), zeros = roll(33), count = t->elements;
    size_t steps = t->type < COUNT_OF(steps_by_type) ? steps_by_type[t->type] : 127;
    int exponent = roll(4) ? (int)roll(12) - 8 : edges[roll(COUNT_OF(edges))];
    exponent += (int)roll(3);
    float side = roll_sign(1);
    for (size_t i = 0; i < count; i++) {
        switch (kind) {
        case ORDINARY: x[i] = roll_sign(roll_fraction()); break;
        case ONE_SIGN: x[i] = side * roll_fraction(); break;
        case TIES: x[i] = t->factor_count == 2 ? roll_tie(steps) : roll_sign(roll_tie(steps)); break;
        case FEW_LEVELS: x[i] = roll_sign((float)roll(4) / 4); break;
        case ZEROS: x[i] = roll(32) < zeros ? roll_sign(0) : side * roll_fraction(); break;
        default: x[i] = float_of_bits((uint32_t)roll_bits());
        }
    }
    if (kind == TIES) x[roll(count)] = 0, x[roll(count)] = (float)steps;
    for (size_t i = 0; i < count && kind != ANY_BITS; i++) x[i] = ldexpf(x[i], exponent);
    if (roll(40) == 0) {
        float special = roll_sign(roll(2) ? INFINITY : NAN);
        x[roll(count)] = special;
    }
}

#endif
