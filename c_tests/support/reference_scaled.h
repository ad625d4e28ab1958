/*
 * Scaled conversion, one element at a time, with C's own float arithmetic and the reference's rounding. It is held to
 * the values in quantize_examples.c. Each statement has one operation, so that no compiler fuses or widens any.
 */
#ifndef REFERENCE_SCALED_H
#define REFERENCE_SCALED_H

#include "../check.h"
#include "reference_loss.h"

enum { QUIET_NAN_BITS = 0x7fc00000 };

static inline uint32_t bits_of_float(float value) { return (uint32_t)load(&value, DTB_F32, DTB_ORDER_NATIVE, 0); }

static inline float float_of_bits(uint64_t bits) {
    float value;
    store(&value, DTB_F32, DTB_ORDER_NATIVE, 0, bits);
    return value;
}

static inline uint32_t result_bits(float value) { return isnan(value) ? QUIET_NAN_BITS : bits_of_float(value); }

static inline float as_float(dtb_dtype type, uint64_t code) {
    return float_of_bits(type == DTB_F32 ? code : reference(type, DTB_F32, &(dtb_convert_options){0}, code, 0).code);
}

static inline float float_at(const void *elements, dtb_dtype type, size_t position) {
    return as_float(type, load(elements, type, DTB_ORDER_NATIVE, position));
}

static inline uint64_t saturated(dtb_dtype type, float value, dtb_rounding rounding) {
    const dtb_convert_options options = {.rounding = rounding, .overflow = DTB_OVERFLOW_SATURATE};
    return reference(DTB_F32, type, &options, result_bits(value), 0).code;
}

static inline float highest_of(dtb_dtype type) { return as_float(type, max_code(&FORMATS[type])); }
static inline float lowest_of(dtb_dtype type) { return as_float(type, saturated(type, -INFINITY, DTB_ROUND_DEFAULT)); }

/* The lowest code that a scheme writes. */
static inline float lowest_code_of(const dtb_scheme *scheme) {
    return lowest_of(scheme->code_type) + (scheme->narrow_range ? 1 : 0);
}

/* The batch, the rows and the columns of an array, and how its blocks divide them. */
typedef struct {
    uint32_t lengths[3], block[3], blocks[3];
    size_t count, scale_count;
} blocking;

static inline blocking blocking_of(const dtb_scheme *scheme, const size_t *shape, size_t rank) {
    blocking b = {.lengths = {1, 1, 1}, .count = 1, .scale_count = 1};
    for (size_t axis = 0; axis < rank; axis++)
        b.lengths[axis + 3 > rank ? axis + 3 - rank : 0] *= (uint32_t)shape[axis];
    for (size_t axis = 0; axis < 3; axis++) {
        size_t asked = scheme->block[axis], length = b.lengths[axis];
        b.block[axis] = (uint32_t)(asked == 0 || asked > length ? length : asked);
        b.blocks[axis] = length ? (b.lengths[axis] - 1) / b.block[axis] + 1 : 0;
        b.count *= length, b.scale_count *= b.blocks[axis];
    }
    return b;
}

static inline size_t block_at(const blocking *b, size_t position) {
    uint32_t line = (uint32_t)position / b->lengths[2], column = (uint32_t)position % b->lengths[2];
    uint32_t batch = line / b->lengths[1], row = line % b->lengths[1];
    return (batch / b->block[0] * b->blocks[1] + row / b->block[1]) * b->blocks[2] + column / b->block[2];
}

static inline dtb_dtype scale_type_of(const dtb_scheme *scheme) {
    return scheme->scale_type ? scheme->scale_type : DTB_F32;
}

static inline float tensor_scale_of(const dtb_scheme *scheme) {
    return scheme->tensor_scale ? scheme->tensor_scale : 1;
}

/* The rule that finds scales. DTB_SCALE_DEFAULT remains for the corrected DTB_SCALE_ABS_MAX. */
static inline dtb_scale_rule rule_of(const dtb_scheme *scheme) {
    if (scheme->scale_rule) return scheme->scale_rule;
    if (FORMATS[scheme->code_type].family == UNSIGNED && !scheme->zero_point) return DTB_SCALE_RANGE;
    return scheme->scale_type == DTB_F8_E8M0 ? DTB_SCALE_MX : DTB_SCALE_DEFAULT;
}

/* What a block's elements are divided by. */
static inline float step_at(const dtb_scheme *scheme, const void *scales, size_t block) {
    float step = float_at(scales, scale_type_of(scheme), block) * tensor_scale_of(scheme);
    return step;
}

/* `overflowed` says only that the code was out of range. */
static inline outcome quantized(const dtb_scheme *scheme, float value, float step, float zero_point,
                                const dtb_convert_options *options, size_t position) {
    dtb_dtype code_type = scheme->code_type;
    dtb_convert_options rules = {.overflow = DTB_OVERFLOW_SATURATE, .seed = options->seed};
    rules.rounding = options->rounding ? options->rounding : DTB_ROUND_NEAREST_EVEN;
    float quotient = step == 0 ? 0 : value / step;
    bool is_integer = !is_float(&FORMATS[code_type]);
    outcome result = reference(DTB_F32, is_integer ? DTB_I32 : code_type, &rules, result_bits(quotient),
                               options->first_index + position);
    if (is_integer) {
        float sum = as_float(DTB_I32, result.code) + zero_point;
        result = reference(DTB_F32, code_type, &rules, bits_of_float(fmaxf(sum, lowest_code_of(scheme))), 0);
        result.overflowed |= sum < lowest_code_of(scheme);
    }
    result.overflowed |= isinf(quotient) != 0;
    return result;
}

/* The bits of an f32. */
static inline uint32_t dequantized(dtb_dtype code_type, uint64_t code, float step, double zero_point) {
    double level = code_type == DTB_I32 ? (double)(int32_t)code : as_float(code_type, code);
    float difference = (float)(level - zero_point);
    float value = difference * step;
    return result_bits(value);
}

/* A block's extremes, widened to include 0, and its first element of the largest magnitude. */
typedef struct {
    float low, high, peak;
    bool has_special;
} extremes;

/* What the symmetric rules make of a block's largest magnitude. The default rule keeps it on either side. */
static inline float highest_level_of(const dtb_scheme *scheme) {
    float above = highest_of(scheme->code_type) - (float)scheme->zero_point;
    bool is_default = scheme->scale_rule == DTB_SCALE_DEFAULT || scheme->scale_rule == DTB_SCALE_LEAST_ERROR;
    return is_default && scheme->zero_point ? fminf(above, (float)scheme->zero_point - lowest_code_of(scheme)) : above;
}

/* A double holds the powers of two that a float does not. */
static inline double mx_scale(const dtb_scheme *scheme, float span) {
    float unscaled = span / tensor_scale_of(scheme);
    /* Beyond a float's range, the quotient still has a float's precision and a logarithm. */
    int excess = isinf(unscaled) ? 160 : 0;
    if (excess) unscaled = (float)ldexp((double)span / tensor_scale_of(scheme), -excess);
    return unscaled == 0 ? 0 : ldexp(1, ilogb(unscaled) + excess - ilogb(highest_level_of(scheme)));
}

static inline uint64_t held_scale(dtb_dtype type, double wanted, dtb_rounding rounding) {
    double smallest = as_float(type, type == DTB_F8_E8M0 ? 0 : 1);
    return saturated(type, (float)fmin(fmax(wanted, smallest), highest_of(type)), rounding);
}

static inline uint64_t found_zero_point(const dtb_scheme *scheme, float low, float step) {
    float quotient = low / step, zero_point = lowest_code_of(scheme) - quotient;
    return step > 0 ? saturated(scheme->code_type, zero_point, DTB_ROUND_NEAREST_EVEN) : 0;
}

/* The largest magnitude of code - zero_point among a block's extremes. Without zero points, either sign may occur. */
static inline float farthest_level(const dtb_scheme *scheme, extremes e, float step, dtb_rounding rounding) {
    dtb_dtype type = scheme->code_type;
    bool is_range = rule_of(scheme) == DTB_SCALE_RANGE;
    bool is_outward = rounding == DTB_ROUND_UP || rounding == DTB_ROUND_DOWN || rounding == DTB_ROUND_STOCHASTIC;
    const dtb_convert_options up = {.rounding = is_outward ? DTB_ROUND_UP : DTB_ROUND_NEAREST_AWAY};
    const dtb_convert_options down = {.rounding = is_outward ? DTB_ROUND_DOWN : DTB_ROUND_NEAREST_AWAY};
    float zero_point = is_range ? as_float(type, found_zero_point(scheme, e.low, step)) : (float)scheme->zero_point;
    float low = is_range ? e.low : fminf(e.low, -e.high);
    float highest = as_float(type, quantized(scheme, e.high, step, zero_point, &up, 0).code);
    float lowest = as_float(type, quantized(scheme, low, step, zero_point, &down, 0).code);
    return fmaxf(highest - zero_point, zero_point - lowest);
}

/* Lowers a scale until the block's extremes come back finite in the source's type. */
static inline uint64_t finite_scale(const dtb_scheme *scheme, extremes e, uint64_t scale, dtb_dtype source,
                                    dtb_rounding rounding) {
    const format *f = &FORMATS[source];
    dtb_dtype type = scale_type_of(scheme), result = is_float(f) && has_sign(f) && f->bits < 32 ? source : DTB_F32;
    if (fmaxf(e.high, -e.low) <= highest_of(result) / 2) return scale;
    while (scale > held_scale(type, 0, DTB_ROUND_DOWN)) {
        float step = as_float(type, scale) * tensor_scale_of(scheme);
        float level = farthest_level(scheme, e, step, rounding), back = level * step;
        uint64_t returned = reference(DTB_F32, result, &(dtb_convert_options){0}, result_bits(back), 0).code;
        if (isfinite(back) && isfinite(as_float(result, returned))) break;
        float fitting_step = highest_of(result) / level, fitting = fitting_step / tensor_scale_of(scheme);
        uint64_t lower = held_scale(type, fitting, DTB_ROUND_DOWN);
        scale = lower < scale ? lower : scale - 1;
    }
    return scale;
}

static inline uint64_t found_scale(const dtb_scheme *scheme, extremes e, dtb_dtype source, dtb_rounding rounding) {
    dtb_dtype type = scale_type_of(scheme);
    bool is_power = type == DTB_F8_E8M0;
    if (e.has_special) return saturated(type, NAN, DTB_ROUND_DEFAULT);
    if (e.low == e.high) return is_power ? 0 : saturated(type, 1, DTB_ROUND_DEFAULT);

    dtb_scale_rule rule = rule_of(scheme);
    float span = fmaxf(e.high, -e.low), codes = highest_level_of(scheme);
    if (rule == DTB_SCALE_MX) return held_scale(type, mx_scale(scheme, span), DTB_ROUND_NEAREST_EVEN);
    if (rule == DTB_SCALE_RANGE) span = e.high - e.low, codes = highest_of(scheme->code_type) - lowest_code_of(scheme);
    if (rule == DTB_SCALE_SIGNED_PEAK) codes = (float)scheme->zero_point - lowest_code_of(scheme);
    float divisor = codes * tensor_scale_of(scheme);
    if (isinf(divisor)) {
        span = rule == DTB_SCALE_RANGE ? ldexpf(e.high, -17) - ldexpf(e.low, -17) : ldexpf(span, -17);
        divisor = ldexpf(codes, -17) * tensor_scale_of(scheme);
    }
    if (isinf(span)) span = (float)(((double)e.high - e.low) / 2), divisor /= 2;
    float quotient = span / divisor;
    bool rounds_up = rule == DTB_SCALE_ABS_MAX_UP || (rule == DTB_SCALE_RANGE && is_power);
    uint64_t scale = held_scale(type, quotient, rounds_up ? DTB_ROUND_UP : DTB_ROUND_NEAREST_EVEN);
    if (rule == DTB_SCALE_SIGNED_PEAK && e.peak > 0) scale |= sign_bit(&FORMATS[type]);
    if (rule != DTB_SCALE_DEFAULT && rule != DTB_SCALE_RANGE) return scale;

    bool is_subnormal = !is_power && quotient < ldexpf(1, 1 - FORMATS[type].bias);
    float covered = as_float(type, scale) * divisor;
    return finite_scale(scheme, e, scale + (is_subnormal && covered < span), source, rounding);
}

/* zero_points is NULL unless the rule is DTB_SCALE_RANGE. `values` were of the type `source`. */
static inline void find_scales(const dtb_scheme *scheme, const blocking *b, const float *values, dtb_dtype source,
                               dtb_rounding rounding, void *scales, void *zero_points) {
    extremes *all = calloc(b->scale_count + 1, sizeof *all);
    CHECK(all);
    for (size_t i = 0; i < b->count; i++) {
        extremes *e = &all[block_at(b, i)];
        e->has_special |= !isfinite(values[i]);
        if (values[i] < e->low) e->low = values[i];
        if (values[i] > e->high) e->high = values[i];
        if (fabsf(values[i]) > fabsf(e->peak)) e->peak = values[i];
    }
    for (size_t block = 0; block < b->scale_count; block++) {
        uint64_t scale = found_scale(scheme, all[block], source, rounding);
        store(scales, scale_type_of(scheme), DTB_ORDER_NATIVE, block, scale);
        if (!zero_points) continue;
        uint64_t code = found_zero_point(scheme, all[block].low, step_at(scheme, scales, block));
        store(zero_points, scheme->code_type, DTB_ORDER_NATIVE, block, code);
    }
    free(all);
}

static inline void add_scaled_loss(dtb_loss *loss, float value, bool was_clamped, uint32_t returned) {
    bool overflowed = isfinite(value) && (was_clamped || !isfinite(float_of_bits(returned)));
    add_loss(loss, DTB_F32, bits_of_float(value), DTB_F32, (outcome){returned, overflowed});
}

#endif
