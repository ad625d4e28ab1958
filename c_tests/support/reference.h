/*
 * The conversion rules, one value at a time, in exact integer arithmetic. It shares nothing with the library, and is
 * itself held to rustc_apfloat, numpy, ml_dtypes and the values in convert_reports.c.
 */
#ifndef REFERENCE_H
#define REFERENCE_H

#include "types.h"

#define TOP_BIT (UINT64_C(1) << 63)

/* If FINITE, significand * 2^(exponent - 63), with the top bit set. A NaN has its payload at the significand's top. */
typedef struct {
    enum { ZERO, FINITE, INFINITE, NOT_A_NUMBER } kind;
    bool negative;
    int exponent;
    uint64_t significand;
} number;

typedef struct {
    uint64_t code;
    bool overflowed;
} outcome;

static inline uint64_t low_bits(int count) { return count < 64 ? (UINT64_C(1) << count) - 1 : UINT64_MAX; }
static inline bool is_float(const format *f) { return f->family >= IEEE; }
static inline bool has_sign(const format *f) { return is_float(f) ? f->family != POWER_OF_TWO : f->family == SIGNED; }
static inline uint64_t sign_bit(const format *f) { return UINT64_C(1) << (f->bits - 1); }

/* The code of the largest finite value. */
static inline uint64_t max_code(const format *f) {
    switch (f->family) {
    case BOOLEAN: return 1;
    case UNSIGNED: return low_bits(f->bits);
    case IEEE: return sign_bit(f) - low_bits(f->mantissa_bits) - 2;
    case FN: return sign_bit(f) - 2;
    case POWER_OF_TWO: return low_bits(f->bits) - 1;
    default: return sign_bit(f) - 1;
    }
}

/* The exponent of a unit in the last place, for values from 2^exponent up to twice that. */
static inline int last_place(const format *f, int exponent) {
    int lowest_normal = f->family == POWER_OF_TWO ? -f->bias : 1 - f->bias;
    return is_float(f) ? (exponent > lowest_normal ? exponent : lowest_normal) - f->mantissa_bits : 0;
}

/* units * 2^place */
static inline number scaled(bool negative, uint64_t units, int place) {
    if (units == 0) return (number){ZERO, negative, 0, 0};
    int zeros = __builtin_clzll(units);
    return (number){FINITE, negative, place + 63 - zeros, units << zeros};
}

static inline number decode(const format *f, uint64_t code) {
    if (f->family == BOOLEAN) return scaled(false, code != 0, 0);
    if (f->family == POWER_OF_TWO)
        return code > max_code(f) ? (number){NOT_A_NUMBER, false, 0, 0} : scaled(false, 1, (int)code - f->bias);
    bool negative = has_sign(f) && code & sign_bit(f);
    if (!is_float(f)) return scaled(negative, negative ? -code & low_bits(f->bits) : code, 0);

    uint64_t magnitude = code & ~sign_bit(f), mantissa = code & low_bits(f->mantissa_bits);
    if (f->family == FNUZ && code == sign_bit(f)) return (number){NOT_A_NUMBER, false, 0, 0};
    if (magnitude > max_code(f)) {
        if (f->family == FN) return (number){NOT_A_NUMBER, negative, 0, 0};
        return (number){mantissa ? NOT_A_NUMBER : INFINITE, negative, 0, mantissa << (64 - f->mantissa_bits)};
    }
    int field = (int)(magnitude >> f->mantissa_bits);
    if (field > 0) mantissa |= UINT64_C(1) << f->mantissa_bits;
    return scaled(negative, mantissa, last_place(f, field - f->bias));
}

static inline uint64_t mix(uint64_t z) {
    z = (z ^ z >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    z = (z ^ z >> 27) * UINT64_C(0x94d049bb133111eb);
    return z ^ z >> 31;
}

/* The 31 random bits of stochastic rounding. */
static inline uint32_t draw(uint64_t seed, uint64_t index) {
    uint64_t key = mix(mix(seed + UINT64_C(0x9e3779b97f4a7c15)) + (index >> 32));
    uint32_t x = (uint32_t)index * 0x9e3779b9u + (uint32_t)key;
    x = (x ^ x >> 16) * 0x21f0aaadu;
    x = (x ^ x >> 15 ^ (uint32_t)(key >> 32)) * 0x735a2d97u;
    return x >> 1;
}

/* Rounds a FINITE number to a multiple of 2^place. */
static inline number round_at(number x, int place, dtb_rounding rounding, uint32_t random) {
    int kept_bits = x.exponent - place + 1;
    if (kept_bits >= 64) return x;
    uint64_t kept = kept_bits > 0 ? x.significand >> (64 - kept_bits) : 0;
    /* The discarded part times 2^64. Far below a half, its lowest bit only says that it is not zero. */
    uint64_t fraction = kept_bits >= 0 ? x.significand << kept_bits : kept_bits > -64 ? x.significand >> -kept_bits : 1;
    bool up = false;
    switch (rounding) {
    case DTB_ROUND_NEAREST_EVEN: up = fraction > TOP_BIT || (fraction == TOP_BIT && kept % 2); break;
    case DTB_ROUND_NEAREST_AWAY: up = fraction >= TOP_BIT; break;
    case DTB_ROUND_UP: up = fraction && !x.negative; break;
    case DTB_ROUND_DOWN: up = fraction && x.negative; break;
    case DTB_ROUND_STOCHASTIC: up = fraction >> 33 > random; break;
    }
    return scaled(x.negative, kept + up, place);
}

static inline outcome to_integer(const format *f, number x, dtb_rounding rounding, uint32_t random, bool wraps) {
    if (x.kind == FINITE) x = round_at(x, 0, rounding, random);
    if (x.kind == ZERO || x.kind == NOT_A_NUMBER) return (outcome){0, false};
    uint64_t limit = !x.negative ? max_code(f) : f->family == SIGNED ? sign_bit(f) : 0;
    if (x.kind == INFINITE || x.exponent > 63) return (outcome){limit, x.kind == FINITE};
    uint64_t magnitude = x.significand >> (63 - x.exponent);
    if (magnitude > limit && !wraps) return (outcome){limit, true};
    return (outcome){(x.negative ? -magnitude : magnitude) & low_bits(f->bits), magnitude > limit};
}

static inline uint64_t quiet_nan(const format *f, bool negative, uint64_t payload, dtb_nan rule) {
    if (f->family == NO_SPECIALS) return 0;
    if (f->family == POWER_OF_TWO) return max_code(f) + 1;
    if (f->family == FNUZ) return sign_bit(f);
    if (rule == DTB_NAN_CANONICAL) negative = false, payload = 0;
    uint64_t code = (negative ? sign_bit(f) : 0) | (max_code(f) + 1);
    return f->family == FN ? code : code | (payload | TOP_BIT) >> (64 - f->mantissa_bits);
}

/* Unlike the other floats, it tests the range before it rounds. x is not a NaN. */
static inline outcome to_power_of_two(const format *f, number x, dtb_rounding rounding, uint32_t random,
                                      bool saturates) {
    bool too_low = x.kind == ZERO || x.negative || (x.kind == FINITE && x.exponent < -f->bias);
    bool too_high = x.kind == INFINITE || x.exponent + (x.significand > TOP_BIT) > f->bias;
    if (too_low || too_high)
        return (outcome){!saturates ? max_code(f) + 1 : too_low ? 0 : max_code(f), x.kind != INFINITE};
    return (outcome){(uint64_t)(round_at(x, x.exponent, rounding, random).exponent + f->bias), false};
}

static inline outcome to_float(const format *f, number x, dtb_rounding rounding, uint32_t random, bool saturates,
                               dtb_nan nan) {
    uint64_t sign = x.negative ? sign_bit(f) : 0;
    if (x.kind == NOT_A_NUMBER) return (outcome){quiet_nan(f, x.negative, x.significand, nan), false};
    if (f->family == POWER_OF_TWO) return to_power_of_two(f, x, rounding, random, saturates);
    saturates |= f->family == NO_SPECIALS;
    if (x.kind == FINITE) x = round_at(x, last_place(f, x.exponent), rounding, random);
    if (x.kind == ZERO) return (outcome){f->family == FNUZ ? 0 : sign, false};
    if (x.kind == FINITE) {
        int place = last_place(f, x.exponent);
        uint64_t binades_above_lowest = (uint64_t)(place - last_place(f, -f->bias));
        uint64_t magnitude = (binades_above_lowest << f->mantissa_bits) + (x.significand >> (63 - x.exponent + place));
        if (magnitude <= max_code(f)) return (outcome){sign | magnitude, false};
        saturates |= rounding == DTB_ROUND_TOWARD_ZERO || rounding == (x.negative ? DTB_ROUND_UP : DTB_ROUND_DOWN);
    }
    uint64_t infinity = f->family == IEEE ? sign | (max_code(f) + 1) : quiet_nan(f, x.negative, 0, nan);
    return (outcome){saturates ? sign | max_code(f) : infinity, x.kind == FINITE};
}

/* What dtb_convert must make of `code` at `position` in its source. */
static inline outcome reference(dtb_dtype from, dtb_dtype to, const dtb_convert_options *options, uint64_t code,
                                uint64_t position) {
    const format *source = &FORMATS[from], *target = &FORMATS[to];
    number x = decode(source, code);
    if (target->family == BOOLEAN) return (outcome){x.kind != ZERO, false};

    dtb_rounding rounding = options->rounding;
    if (rounding == DTB_ROUND_DEFAULT) rounding = is_float(target) ? DTB_ROUND_NEAREST_EVEN : DTB_ROUND_TOWARD_ZERO;
    uint32_t random = rounding == DTB_ROUND_STOCHASTIC ? draw(options->seed, options->first_index + position) : 0;
    bool keeps_infinity = options->overflow == DTB_OVERFLOW_SATURATE_FINITE && target->family == IEEE;
    bool saturates = options->overflow != DTB_OVERFLOW_DEFAULT && !(keeps_infinity && x.kind == INFINITE);
    if (!is_float(target)) return to_integer(target, x, rounding, random, !saturates && !is_float(source));

    bool copies_nan = (from == to || (from == DTB_BF16 && to == DTB_F32)) && options->nan == DTB_NAN_PRESERVE;
    if (x.kind == NOT_A_NUMBER && copies_nan) return (outcome){code << (target->bits - source->bits), false};
    return to_float(target, x, rounding, random, saturates, options->nan);
}

#endif
