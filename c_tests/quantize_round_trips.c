/* What the default scale rules promise about values that are quantised and read back. */
#define _GNU_SOURCE
#include "support/rounds.h"
#include "support/scaling.h"

/* Sends two values of `type` through one block, and gives them back as floats. */
static void round_trip(dtb_scheme scheme, dtb_dtype type, dtb_rounding rounding, float values[2]) {
    uint64_t pair[2], codes, scale, zero_point;
    scaling s = scaling_of(scheme, type, 1, 1, 2);
    scaled_arrays a = {&codes, &scale, rule_of(&scheme) == DTB_SCALE_RANGE ? &zero_point : NULL};
    CHECK_OK(dtb_convert(values, DTB_F32, 2, pair, type, NULL));
    s.options.rounding = rounding, s.options.seed = roll_bits();
    run_quantize(&s, pair, a, NULL);
    widen_source(&s, pair, values);
    check_scales(&s, values, a);
    s.options.rounding = DTB_ROUND_DEFAULT;
    run_dequantize(&s, a, pair);
    CHECK_OK(dtb_convert(pair, type, 2, values, DTB_F32, NULL));
}

static dtb_scheme scheme_of(dtb_dtype code_type, dtb_dtype scale_type, dtb_scale_rule rule) {
    return (dtb_scheme)DTB_SCHEME(code_type, scale_type, rule, 1, 1, 0, 0);
}

static const struct {
    dtb_dtype type, code_type, scale_type;
    dtb_scale_rule rule;
    float values[2], tolerance;
} EXAMPLES[] = {
    {DTB_F32, DTB_U8, DTB_F32, DTB_SCALE_DEFAULT, {-1, 1}, 1.001f / 255},
    {DTB_F32, DTB_I16, DTB_F16, DTB_SCALE_DEFAULT, {0.0029f, 0}, 0x1p-24f},
    {DTB_F32, DTB_U16, DTB_F16, DTB_SCALE_RANGE, {0.0058f, 0}, 0x1p-24f},
    {DTB_F32, DTB_I8, DTB_F32, DTB_SCALE_DEFAULT, {190 * 0x1p-149f, 0}, 0},
    {DTB_F32, DTB_U8, DTB_F8_E8M0, DTB_SCALE_RANGE, {370, 0}, 0},
    {DTB_F32, DTB_I8, DTB_F32, DTB_SCALE_DEFAULT, {-FLT_MAX, FLT_MAX}, FLT_MAX * 0x1p-23f},
    {DTB_F32, DTB_U8, DTB_F32, DTB_SCALE_DEFAULT, {-FLT_MAX, FLT_MAX / 3}, FLT_MAX / 190},
    {DTB_F16, DTB_I8, DTB_F16, DTB_SCALE_DEFAULT, {-65504, 65504}, 32},
    {DTB_F16, DTB_U8, DTB_F32, DTB_SCALE_DEFAULT, {-65504, 65504}, 512},
    {DTB_F8_E4M3FN, DTB_I4, DTB_F32, DTB_SCALE_DEFAULT, {-448, 448}, 0},
};

static void examples(void) {
    for (size_t i = 0; i < COUNT_OF(EXAMPLES); i++) {
        float back[] = {EXAMPLES[i].values[0], EXAMPLES[i].values[1]};
        dtb_scheme scheme = scheme_of(EXAMPLES[i].code_type, EXAMPLES[i].scale_type, EXAMPLES[i].rule);
        round_trip(scheme, EXAMPLES[i].type, DTB_ROUND_DEFAULT, back);
        for (size_t k = 0; k < 2; k++)
            if (!(fabsf(back[k] - EXAMPLES[i].values[k]) <= EXAMPLES[i].tolerance))
                FAIL("in example %zu, %a came back as %a", i, EXAMPLES[i].values[k], back[k]);
    }

    /* This tensor scale times the highest level is beyond f32. */
    float large[] = {1e38f, -3e38f};
    round_trip((dtb_scheme)DTB_SCHEME(DTB_I8, DTB_F32, DTB_SCALE_DEFAULT, 1, 1, 0, 1e37f), DTB_F32, DTB_ROUND_DEFAULT, large);
    CHECK(fabsf(large[0] - 1e38f) < 3e38f / 254 && fabsf(large[1] + 3e38f) < 1e33f);

    /* The rule that other libraries share keeps their faults. */
    float small[] = {0.0029f, 0};
    round_trip(scheme_of(DTB_I16, DTB_F16, DTB_SCALE_ABS_MAX), DTB_F32, DTB_ROUND_DEFAULT, small);
    CHECK(small[0] == 32767 * 0x1p-24f);
}

/* A scheme that corrects its scales. */
static dtb_scheme any_scheme(void) {
    for (;;) {
        dtb_dtype code_type = (dtb_dtype)roll(TYPE_LIMIT);
        if (!is_code_type(code_type)) continue;
        dtb_scale_rule rule = !is_float(&FORMATS[code_type]) && roll(3) == 0 ? DTB_SCALE_RANGE : DTB_SCALE_DEFAULT;
        dtb_scheme scheme = scheme_of(code_type, SCALE_TYPES[roll(COUNT_OF(SCALE_TYPES))], rule);
        if (rule_of(&scheme) != DTB_SCALE_MX) return scheme;
    }
}

static void large_values_stay_finite(void) {
    static const dtb_dtype types[] = {DTB_F32, DTB_F16, DTB_BF16, DTB_F8_E5M2, DTB_F8_E4M3FN, DTB_F8_E4M3FNUZ};
    dtb_dtype type = types[roll(COUNT_OF(types))];
    dtb_scheme scheme = any_scheme();
    /* A large tensor scale could leave no scale that is low enough. */
    if (roll(3) == 0) scheme.tensor_scale = 0.03f * (float)(1 + roll(30));
    float top = as_float(type, max_code(&FORMATS[type]) - roll((size_t)1 << roll(FORMATS[type].mantissa_bits + 1)));
    if (roll(2)) top = -top;
    float back[] = {top, top * ((float)roll(9) / -8)};
    round_trip(scheme, type, (dtb_rounding)roll(DTB_ROUND_STOCHASTIC + 1), back);
    if (!isfinite(back[0]) || !isfinite(back[1])) FAIL("%a came back as %a and %a", top, back[0], back[1]);
}

static void small_scales_clamp_nothing(void) {
    dtb_scheme scheme = any_scheme();
    dtb_dtype scale_type = scheme.scale_type;
    if (scale_type == DTB_F8_E8M0) return;
    float smallest = as_float(scale_type, 1), steps = 1 + (float)roll(600) / 100;
    float value = highest_of(scheme.code_type) * steps * smallest, scale_room, zero_point;
    dtb_loss loss = NO_LOSS;
    CHECK_OK(dtb_quantize(&value, DTB_F32, NULL, 0, &scheme, NULL, &scale_room,
                          rule_of(&scheme) == DTB_SCALE_RANGE ? &zero_point : NULL, NULL, &loss));
    CHECK_EQ(loss.overflowed, 0);
}

static void test(void) {
    examples();
    run_rounds(large_values_stay_finite, 20000);
    run_rounds(small_scales_clamp_nothing, 2000);
}

int main(void) { return on_every_path(test); }
