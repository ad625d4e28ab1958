/* Random lengths, schemes and options. */
#ifndef RANDOM_SCALING_H
#define RANDOM_SCALING_H

#include "rounds.h"
#include "scaling.h"

#define ONE_OF(...) pick((const size_t[]){__VA_ARGS__}, COUNT_OF(((const size_t[]){__VA_ARGS__})))

static inline size_t pick(const size_t *choices, size_t count) { return choices[roll(count)]; }
static inline bool one_in(size_t odds) { return odds && roll(odds) == 0; }

static inline dtb_dtype any_type_that(bool (*fits)(dtb_dtype)) {
    for (;;) {
        dtb_dtype type = (dtb_dtype)roll(TYPE_LIMIT);
        if (fits(type)) return type;
    }
}

/* Short, or whole vectors, or beside those, or longer than anything that the library keeps on its stack. */
static inline size_t any_length(void) {
    size_t vectors = 16 * (1 + roll(one_in(3) ? 40 : 8));
    switch (roll(8)) {
    case 0: return 1 + roll(one_in(4) ? 20000 : 300);
    case 1: return vectors + roll(5) - 2;
    case 2:
    case 3: return vectors;
    case 4: return (size_t)32 << roll(one_in(4) ? 10 : 4);
    default: return 1 + roll(9);
    }
}

static inline float any_tensor_scale(void) {
    if (one_in(10)) return float_of_bits(ONE_OF(1, 0x007fffff, 0x7f7fffff, 0x10000000, 0x70000000));
    return one_in(3) ? 1.0f / 64 : float_of_bits(0x3a000000 + roll(0x08000000));
}

static inline void choose_integer_fields(dtb_scheme *scheme) {
    scheme->narrow_range = one_in(5);
    int32_t lowest = (int32_t)lowest_code_of(scheme), highest = (int32_t)highest_of(scheme->code_type);
    if (one_in(4)) {
        int32_t inner = lowest + 1 + (int32_t)roll((size_t)(highest - lowest - 1));
        scheme->zero_point = one_in(2) ? inner : lowest < 0 ? 1 : (highest + 1) / 2;
    }
    if (one_in(4)) scheme->scale_rule = DTB_SCALE_RANGE;
    else if (one_in(4) && scheme->scale_type != DTB_F8_E8M0 && lowest < scheme->zero_point)
        scheme->scale_rule = DTB_SCALE_SIGNED_PEAK;
    if (scheme->zero_point < lowest && scheme->scale_rule != DTB_SCALE_RANGE) scheme->narrow_range = 0;
}

static inline dtb_scheme any_scheme(void) {
    static const size_t usual_blocks[][3] = {
        {0, 0, 0}, {1, 1, 0},  {1, 1, 0},  {0, 0, 1},  {0, 1, 0},   {1, 0, 0},     {1, 0, 1},  {1, 1, 1},  {1, 1, 16},
        {1, 1, 16}, {1, 1, 32}, {1, 1, 32}, {1, 1, 64}, {1, 1, 128}, {1, 128, 128}, {1, 32, 1}, {1, 4, 32},
    };
    dtb_scheme scheme = {.struct_size = sizeof scheme};
    memcpy(scheme.block, usual_blocks[roll(COUNT_OF(usual_blocks))], sizeof scheme.block);
    for (size_t axis = 0; axis < 3; axis++)
        if (one_in(6)) scheme.block[axis] = one_in(2) ? ONE_OF(0, 1, 2, 3, SIZE_MAX) : any_length();
    scheme.code_type = one_in(2) ? any_type_that(is_code_type)
                                 : (dtb_dtype)ONE_OF(DTB_I8, DTB_I4, DTB_F8_E4M3FN, DTB_F4_E2M1);
    scheme.scale_type = one_in(6) ? 0 : SCALE_TYPES[roll(COUNT_OF(SCALE_TYPES))];
    scheme.scale_rule = (dtb_scale_rule)ONE_OF(DTB_SCALE_DEFAULT, DTB_SCALE_DEFAULT, DTB_SCALE_ABS_MAX,
                                               DTB_SCALE_ABS_MAX_UP, DTB_SCALE_MX);
    if (!is_float(&FORMATS[scheme.code_type])) choose_integer_fields(&scheme);
    if (one_in(3)) scheme.tensor_scale = any_tensor_scale();
    return scheme;
}

/* Half of the time it is what the fastest kernels take. */
static inline void choose_type_and_options(scaling *s) {
    s->type = one_in(4) ? any_type_that(is_numeric) : (dtb_dtype)ONE_OF(DTB_F32, DTB_F32, DTB_F16, DTB_BF16);
    s->float_state = one_in(2) ? roll_bits() % COUNT_OF(FLOAT_STATES) : 0;
    dtb_convert_options *o = &s->options;
    *o = (dtb_convert_options){.struct_size = sizeof *o};
    if (one_in(2)) return;
    o->rounding = (dtb_rounding)roll(DTB_ROUND_STOCHASTIC + 1);
    o->overflow = (dtb_overflow)roll(DTB_OVERFLOW_SATURATE_FINITE + 1);
    o->nan = (dtb_nan)roll(DTB_NAN_CANONICAL + 1);
    o->src_byte_order = one_in(3) ? (dtb_byte_order)ONE_OF(DTB_ORDER_LITTLE, DTB_ORDER_BIG) : 0;
    o->dst_byte_order = one_in(3) ? (dtb_byte_order)ONE_OF(DTB_ORDER_LITTLE, DTB_ORDER_BIG) : 0;
    o->threads = (uint32_t)roll(4);
    o->seed = roll_bits();
    o->first_index = one_in(2) ? roll_bits() : (UINT64_C(1) << 32) - roll(1000);
}

#endif
