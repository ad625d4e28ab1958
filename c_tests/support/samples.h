/* Inputs for a pair of types, the same on every machine. */
#ifndef SAMPLES_H
#define SAMPLES_H

#include "../check.h"
#include "reference.h"

/* Call it once in an expression: compilers differ in their order of evaluation. */
static inline uint64_t random_bits(void) {
    static uint64_t state;
    return mix(state += UINT64_C(0x9e3779b97f4a7c15));
}

static inline uint32_t random_below(uint64_t limit) { return (uint32_t)((random_bits() >> 32) * limit >> 32); }

/* TEST_THINNING=n keeps about one in n of the bulk cases, for emulators and checkers. */
static inline uint32_t thinning(uint32_t at_most) {
    const char *text = getenv("TEST_THINNING");
    uint32_t factor = text ? (uint32_t)atoi(text) : 1;
    CHECK(factor > 0);
    return factor < at_most ? factor : at_most;
}

typedef struct {
    dtb_dtype from, to;
    size_t count;
    uint64_t codes[1 << 17];
} samples;

static inline void start_samples(samples *s, dtb_dtype from, dtb_dtype to) { s->from = from, s->to = to, s->count = 0; }

static inline void add_code(samples *s, uint64_t code) {
    CHECK(s->count < COUNT_OF(s->codes));
    s->codes[s->count++] = code & low_bits(FORMATS[s->from].bits);
}

/* The code of `type` at x, or else the next one toward zero. */
static inline uint64_t code_near(dtb_dtype type, number x) {
    const format *f = &FORMATS[type];
    return (is_float(f) ? to_float(f, x, DTB_ROUND_TOWARD_ZERO, 0, true, DTB_NAN_PRESERVE)
                        : to_integer(f, x, DTB_ROUND_TOWARD_ZERO, 0, false)).code;
}

/* x cut down to a value of `type`, plus fraction / 2^64 of the step to the next one. */
static inline number between_steps(dtb_dtype type, number x, uint64_t fraction) {
    int place = last_place(&FORMATS[type], x.exponent), kept_bits = x.exponent - place + 1;
    if (x.kind == ZERO || kept_bits <= 0) return scaled(x.negative, fraction, last_place(&FORMATS[type], -2000) - 64);
    if (kept_bits < 64) x.significand = (x.significand & ~low_bits(64 - kept_bits)) | fraction >> kept_bits;
    return x;
}

static inline void add_with_neighbours(samples *s, number x) {
    for (int sign = 0; sign < 2; sign++) {
        x.negative = sign;
        uint64_t code = code_near(s->from, x);
        for (int step = -1; step <= 1; step++) add_code(s, code + (uint64_t)step);
    }
}

static inline int compare_codes(const void *a, const void *b) {
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

/* Starts with the hundred or so inputs that no run leaves out: those at and beside the limits of both types. */
static inline void start_with_landmarks(samples *s, dtb_dtype from, dtb_dtype to) {
    const format *source = &FORMATS[from], *target = &FORMATS[to];
    start_samples(s, from, to);
    uint64_t min_normal = UINT64_C(1) << target->mantissa_bits, one = code_near(to, scaled(false, 1, 0));
    const uint64_t steps[] = {0, 1, min_normal - 1, min_normal, one, one + 1, max_code(target)};
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        number x = decode(target, steps[i]);
        add_with_neighbours(s, x);
        add_with_neighbours(s, between_steps(to, x, TOP_BIT));
    }
    add_with_neighbours(s, between_steps(to, decode(target, max_code(target)), UINT64_MAX));
    if (target->family == SIGNED)
        add_with_neighbours(s, between_steps(to, scaled(false, 1, target->bits - 1), TOP_BIT));

    /* The source's extremes, then its infinity and NaNs where it has them. */
    uint64_t max = max_code(source), quiet = UINT64_C(1) << source->mantissa_bits >> 1;
    const uint64_t own[] = {0, 1, quiet, 2 * quiet - 1, 2 * quiet, max, max + 1, max + 2, max + 1 + quiet / 2,
                            max + quiet, max + quiet + 1, max + quiet + 2, sign_bit(source) - 1};
    for (size_t i = 0; i < COUNT_OF(own); i++) {
        add_code(s, own[i]);
        add_code(s, own[i] ^ sign_bit(source));
    }
    qsort(s->codes, s->count, sizeof *s->codes, compare_codes);
    size_t distinct = 1;
    for (size_t i = 1; i < s->count; i++)
        if (s->codes[i] != s->codes[i - 1]) s->codes[distinct++] = s->codes[i];
    s->count = distinct;
}

static inline number random_in_binade(int exponent) {
    uint64_t bits = random_bits();
    return (number){FINITE, bits >> 63, exponent, bits | TOP_BIT};
}

/* The binades in which the source has values and the target's rounding or range matters. */
static inline void binades(dtb_dtype from, dtb_dtype to, int *lowest, int *highest) {
    const format *source = &FORMATS[from], *target = &FORMATS[to];
    int source_low = last_place(source, -2000), source_high = decode(source, max_code(source)).exponent;
    int target_low = last_place(target, -2000) - 3, target_high = decode(target, max_code(target)).exponent + 2;
    *lowest = source_low > target_low ? source_low : target_low;
    *highest = source_high < target_high || !is_float(source) ? source_high : target_high;
}

/* Values of the target and its ties, each missed by every single bit of the source that rounding discards. */
static inline void add_binade(samples *s, int exponent) {
    int discarded_bits = last_place(&FORMATS[s->to], exponent) - last_place(&FORMATS[s->from], exponent);
    if (discarded_bits > 52) discarded_bits = 52;
    const number ends[] = {scaled(false, 1, exponent), {FINITE, false, exponent, UINT64_MAX}};
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        add_with_neighbours(s, between_steps(s->to, ends[i], 0));
        if (discarded_bits > 0) add_with_neighbours(s, between_steps(s->to, ends[i], TOP_BIT));
    }
    for (int bit = -2; bit < discarded_bits; bit++) {
        number x = random_in_binade(exponent);
        uint64_t miss = bit < 0 ? 0 : UINT64_C(1) << bit, tie = code_near(s->from, between_steps(s->to, x, TOP_BIT));
        add_code(s, code_near(s->from, between_steps(s->to, x, 0)) + miss);
        add_code(s, tie + miss);
        add_code(s, tie - miss);
        add_code(s, code_near(s->from, x));
    }
}

/* Adds every input of a source of up to 16 bits, and ties and random inputs of a wider one; but only one in `thin`. */
static inline void add_bulk(samples *s, uint32_t thin) {
    const format *source = &FORMATS[s->from];
    if (source->bits <= 16) {
        /* Packed codes come round again, one place further each time, so that they fill whole vectors. */
        for (uint64_t i = 0; i <= (low_bits(source->bits) | 0xff); i += thin)
            add_code(s, i + (i >> source->bits) + random_below(thin));
        return;
    }
    size_t first = s->count;
    int lowest, highest;
    binades(s->from, s->to, &lowest, &highest);
    for (int exponent = lowest; exponent <= highest; exponent++) add_binade(s, exponent);
    size_t end = s->count;
    s->count = first;
    for (size_t i = first; i + thin <= end; i += thin) add_code(s, s->codes[i + random_below(thin)]);
    for (uint32_t i = 0; i < 4096; i += thin) add_code(s, random_bits());
    /* NaNs with each single bit of payload. */
    for (int bit = 0; bit < source->mantissa_bits && thin == 1; bit++)
        add_code(s, max_code(source) + 1 + (UINT64_C(1) << bit));
}

static inline void shuffle(samples *s) {
    for (size_t i = s->count; i > 1; i--) {
        size_t other = random_below(i);
        uint64_t code = s->codes[other];
        s->codes[other] = s->codes[i - 1];
        s->codes[i - 1] = code;
    }
}

/* A value that both types hold with room to spare (but for bool), so that kernels stay on their fast routes. */
static inline uint64_t ordinary_code(dtb_dtype from, dtb_dtype to) {
    const format *sides[] = {&FORMATS[from], &FORMATS[to]};
    int binade_count = 6;
    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        int highest = decode(sides[i], max_code(sides[i])).exponent;
        if (highest > 0 && highest < binade_count) binade_count = highest;
    }
    number x = random_in_binade((int)random_below((uint64_t)binade_count));
    x.negative &= has_sign(sides[0]) && has_sign(sides[1]);
    return code_near(from, x);
}

/* Ordinary values in which about one in `rarity` is a landmark. */
static inline void start_with_mixture(samples *s, dtb_dtype from, dtb_dtype to, size_t count, uint32_t rarity) {
    uint64_t landmarks[160];
    start_with_landmarks(s, from, to);
    size_t landmark_count = s->count;
    CHECK(landmark_count <= COUNT_OF(landmarks));
    memcpy(landmarks, s->codes, landmark_count * sizeof *landmarks);
    for (s->count = 0; s->count < count;)
        add_code(s, random_below(rarity) ? ordinary_code(from, to) : landmarks[random_below(landmark_count)]);
}

#endif
