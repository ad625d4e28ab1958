/* What DTB_SCALE_LEAST_ERROR promises, for random schemes, shapes, data and importance, and for some known blocks. */
#define _GNU_SOURCE
#include "support/fenced.h"
#include "support/importance.h"
#include "support/random_scaling.h"

enum { MOST = 40000 };
static fenced source_pages, code_pages, scale_pages;
static float values[MOST], importance[MOST];
static uint32_t other_scales[MOST];

static dtb_scheme searched(dtb_dtype code_type, dtb_dtype scale_type, size_t rows, size_t columns) {
    const dtb_scheme scheme = DTB_SCHEME(code_type, scale_type, DTB_SCALE_LEAST_ERROR, 1, rows, columns, 0);
    return scheme;
}

static float restored(const dtb_scheme *scheme, float value, float step) {
    static const dtb_convert_options nearest;
    const outcome code = quantized(scheme, value, step, (float)scheme->zero_point, &nearest, 0);
    return float_of_bits(dequantized(scheme->code_type, code.code, step, scheme->zero_point));
}

/* Each block's squared error, by the weights of the columns if it has any that are not zero. The caller frees them. */
static double *block_errors(const scaling *s, const void *scales, const float *weights) {
    const blocking b = blocking_in(s);
    double *plain = calloc(3 * b.scale_count, sizeof *plain), *weighted = plain + b.scale_count;
    double *total_weights = weighted + b.scale_count;
    for (size_t i = 0; i < b.count; i++) {
        const size_t block = block_at(&b, i);
        const double error = (double)restored(&s->scheme, values[i], step_at(&s->scheme, scales, block)) - values[i];
        const double weight = weights ? weights[i % b.lengths[2]] : 0;
        plain[block] += error * error, weighted[block] += weight * error * error, total_weights[block] += weight;
    }
    for (size_t block = 0; block < b.scale_count; block++)
        if (total_weights[block] > 0) plain[block] = weighted[block];
    return plain;
}

static void check_against_default(const scaling *s, const void *scales, const float *weights) {
    const blocking b = blocking_in(s);
    dtb_scheme by_default = s->scheme;
    by_default.scale_rule = DTB_SCALE_DEFAULT;
    find_scales(&by_default, &b, values, s->type, s->options.rounding, other_scales, NULL);
    double *ours = block_errors(s, scales, weights), *theirs = block_errors(s, other_scales, weights);
    for (size_t block = 0; block < b.scale_count; block++) {
        const dtb_dtype type = scale_type_of(&s->scheme);
        const uint64_t code = load(scales, type, DTB_ORDER_NATIVE, block);
        add_to_digest(code);
        if (code == load(other_scales, type, DTB_ORDER_NATIVE, block)) continue;
        if (!(as_float(type, code) > 0 && isfinite(as_float(type, code)) && ours[block] <= theirs[block]))
            FAIL_SCALING(s, "block %zu loses %a with %a, and %a with the default %a", block, ours[block],
                         as_float(type, code), theirs[block], float_at(other_scales, type, block));
    }
    for (size_t i = 0; i < b.count && is_float(&FORMATS[s->type]) && has_sign(&FORMATS[s->type]); i++) {
        const float result = restored(&s->scheme, values[i], step_at(&s->scheme, scales, block_at(&b, i)));
        const float usual = restored(&s->scheme, values[i], step_at(&s->scheme, other_scales, block_at(&b, i)));
        if (fabsf(result) > highest_of(s->type) && result != usual) FAIL_SCALING(s, "%a comes back as %a", values[i], result);
    }
    free(ours), free(theirs);
}

/* Each block has a magnitude of its own, and some are all zero or have a value that is not finite. */
static void choose_values(const blocking *b) {
    const int centre = one_in(6) ? (int)roll(280) - 150 : (int)roll(16) - 6;
    const size_t rarity = ONE_OF(0, 0, 0, 300);
    const uint64_t salt = roll_bits();
    for (size_t i = 0; i < b->count; i++) {
        const uint64_t block = mix(salt + block_at(b, i));
        values[i] = block % 16 ? ldexpf(roll_weight(), centre + (int)(block >> 8 & 3)) : 0;
        if (one_in(rarity)) values[i] = float_of_bits(ONE_OF(0x7f800000, 0xffc00001, 0x7f7fffff, 0x80000000, 1));
    }
}

/* Codes times some scale, where the first element of each block has the code of an end, and the largest magnitude. */
static void choose_exact_values(const scaling *s, const blocking *b) {
    const dtb_scheme *scheme = &s->scheme;
    const float zero_point = (float)scheme->zero_point;
    const float ends[] = {highest_of(scheme->code_type) - zero_point, lowest_code_of(scheme) - zero_point};
    static float peaks[MOST], steps[MOST];
    memset(peaks, 0, b->scale_count * sizeof *peaks);
    for (size_t i = 0; i < b->count; i++) {
        const size_t block = block_at(b, i);
        if (peaks[block] == 0) {
            const float wanted = float_of_bits(0x3b000000 + roll(0x06000000));
            store(other_scales, scale_type_of(scheme), DTB_ORDER_NATIVE, 0, saturated(scale_type_of(scheme), wanted, 0));
            steps[block] = step_at(scheme, other_scales, 0);
            values[i] = peaks[block] = ends[roll(2)] * steps[block];
        } else {
            values[i] = restored(scheme, fmaxf(-1, fminf(1, roll_weight())) * peaks[block], steps[block]);
        }
    }
}

static scaling any_search(void) {
    scaling s = {.rank = 3, .finds_scales = true};
    do s.scheme = any_scheme();
    while (lowest_code_of(&s.scheme) >= (float)s.scheme.zero_point);
    s.scheme.scale_rule = DTB_SCALE_LEAST_ERROR;
    choose_type_and_options(&s);
    s.options.rounding = (dtb_rounding)ONE_OF(DTB_ROUND_DEFAULT, DTB_ROUND_NEAREST_EVEN);
    const size_t most = one_in(20) ? MOST : 2000;
    do {
        s.shape[0] = one_in(4) ? 1 + roll(4) : 1;
        s.shape[1] = one_in(4) ? any_length() : 1 + roll(20);
        s.shape[2] = any_length();
    } while (s.shape[0] * s.shape[1] * s.shape[2] > most);
    return s;
}

static void encode_by_plan(scaling *s, const void *src, scaled_arrays a, const float *weights) {
    const dtb_plan_options options = {.struct_size = sizeof options, .convert = &s->options, .importance = weights};
    const dtb_window whole = {0, s->shape[1], 0, s->shape[2]};
    dtb_plan *plan;
    if (!s->scheme.block[1]) s->scheme.block[1] = s->shape[1];
    CHECK_SCALING_CALL(s, dtb_plan_new_scaled(s->type, &s->scheme, s->shape[2], &options, &plan));
    CHECK_SCALING_CALL(s, dtb_plan_encode(plan, src, 0, a.codes, a.scales, NULL, &whole));
    dtb_plan_free(plan);
}

static void one_round(void) {
    scaling s = any_search();
    const blocking b = blocking_in(&s);
    const bool is_exact = one_in(3) && tensor_scale_of(&s.scheme) > 1e-9 && tensor_scale_of(&s.scheme) < 1e9;
    if (is_exact) s.type = DTB_F32, choose_exact_values(&s, &b);
    else choose_values(&b);
    void *src = source_pages.end - bytes_of(s.type, b.count);
    for (size_t i = 0; i < b.count; i++)
        store(src, s.type, s.options.src_byte_order, i, saturated(s.type, values[i], DTB_ROUND_DEFAULT));
    widen_source(&s, src, values);
    const size_t code_bytes = bytes_of(s.scheme.code_type, b.count);
    const size_t scale_bytes = bytes_of(scale_type_of(&s.scheme), b.scale_count);
    const scaled_arrays a = {memset(code_pages.end - code_bytes, 0, code_bytes), scale_pages.end - scale_bytes, NULL};

    const float *weights = s.shape[0] == 1 && one_in(2) ? roll_importance(importance, s.shape[2]) : NULL;
    dtb_loss reported = NO_LOSS;
    if (weights) encode_by_plan(&s, src, a, weights);
    else run_quantize(&s, src, a, &reported);
    const dtb_loss expected = check_codes(&s, values, a, 1);
    if (!weights && !loss_agrees(&reported, &expected)) fail_with_scaled_loss(&s, &reported, &expected);
    if (is_exact && expected.inexact) FAIL_SCALING(&s, "%" PRIu64 " exact values were changed", expected.inexact);
    check_against_default(&s, a.scales, weights);

    /* A plan whose weights are all zero searches as one call does. */
    if (weights || s.shape[0] > 1) return;
    encode_by_plan(&s, src, (scaled_arrays){a.codes, other_scales, NULL}, memset(importance, 0, 4 * s.shape[2]));
    check_block_array(&s, "scale", scale_type_of(&s.scheme), other_scales, a.scales);
}

static void round_trip(dtb_scheme scheme, float block[32]) {
    const scaling s = scaling_of(scheme, DTB_F32, 1, 1, 32);
    const scaled_arrays a = {code_pages.start, scale_pages.start, NULL};
    run_quantize(&s, block, a, NULL);
    run_dequantize(&s, a, block);
}

static void known_blocks(void) {
    /* The default rule has no code for -8 steps, and moves this to -0.857. */
    float block[32];
    for (int i = 0; i < 32; i++) block[i] = (float)(i % 16 - 8) / 8;
    round_trip(searched(DTB_I4, DTB_F32, 1, 32), block);
    for (int i = 0; i < 32; i++) CHECK(block[i] == (float)(i % 16 - 8) / 8);

    /* The MX rule clamps this to 1.75. */
    for (int i = 0; i < 32; i++) block[i] = i ? 0.5f : 1.9921875f;
    round_trip(searched(DTB_F8_E4M3FN, DTB_F8_E8M0, 1, 32), block);
    CHECK(block[0] == 2 && block[1] == 0.5f);
}

/* The search loses nearly as little as the best of many scales, each tried on every block. */
static void near_brute_force(dtb_scheme scheme, size_t rows, size_t columns, bool is_weighted, double share) {
    scaling s = scaling_of(scheme, DTB_F32, 1, rows, columns);
    const blocking b = blocking_in(&s);
    static float peaks[MOST], tried[MOST];
    memset(peaks, 0, sizeof peaks);
    for (size_t i = 0; i < b.count; i++) {
        values[i] = roll_weight(), importance[i] = is_weighted ? ldexpf(1, (int)roll(8)) : 1;
        peaks[block_at(&b, i)] = fmaxf(peaks[block_at(&b, i)], fabsf(values[i]));
    }
    encode_by_plan(&s, values, (scaled_arrays){code_pages.start, scale_pages.start, NULL}, is_weighted ? importance : NULL);
    double *ours = block_errors(&s, scale_pages.start, importance), *least = NULL, total = 0, least_total = 0;
    for (float ratio = 2; ratio > 0.15f; ratio *= 0.96f) {
        for (size_t block = 0; block < b.scale_count; block++) tried[block] = peaks[block] / highest_level_of(&scheme) * ratio;
        double *errors = block_errors(&s, tried, importance);
        for (size_t block = 0; least && block < b.scale_count; block++) errors[block] = fmin(errors[block], least[block]);
        free(least), least = errors;
    }
    for (size_t block = 0; block < b.scale_count; block++) total += ours[block], least_total += least[block];
    if (total > share * share * least_total) FAIL_SCALING(&s, "the error is %g of the least", sqrt(total / least_total));
    free(ours), free(least);
}

static void any_threads(dtb_scheme scheme) {
    enum { ROWS = 512, COLUMNS = 576, COUNT = ROWS * COLUMNS };
    static float matrix[COUNT], scales[2][COUNT / 16];
    static uint8_t codes[2][COUNT];
    dtb_loss losses[2] = {NO_LOSS, NO_LOSS};
    for (size_t i = 0; i < COUNT; i++) matrix[i] = roll_weight();
    for (uint32_t turn = 0; turn < 2; turn++) {
        scaling s = scaling_of(scheme, DTB_F32, 1, ROWS, COLUMNS);
        s.options.threads = 1 + 3 * turn;
        run_quantize(&s, matrix, (scaled_arrays){codes[turn], scales[turn], NULL}, &losses[turn]);
    }
    CHECK(!memcmp(codes[0], codes[1], sizeof *codes) && !memcmp(scales[0], scales[1], sizeof *scales));
    CHECK(same_loss(&losses[0], &losses[1]));
    add_loss_to_digest(&losses[0]);
}

static void test(void) {
    source_pages = new_fenced(8 * MOST), code_pages = new_fenced(2 * MOST), scale_pages = new_fenced(4 * MOST);
    run_rounds(one_round, 1000);
    dice = 0;
    known_blocks();
    if (thinning(2) > 1) return;
    near_brute_force(searched(DTB_I4, DTB_F32, 1, 32), 8, 512, false, 1.02);
    near_brute_force(searched(DTB_I4, DTB_F32, 1, 32), 8, 512, true, 1.03);
    near_brute_force(searched(DTB_I4, DTB_F32, 0, 1), 256, 20, false, 1.02);
    near_brute_force(searched(DTB_I4, DTB_F32, 0, 0), 20, 1000, false, 1.02);
    near_brute_force(searched(DTB_F4_E2M1, DTB_F32, 1, 16), 8, 512, false, 1.04);
    any_threads(searched(DTB_I4, DTB_F16, 1, 32));
    any_threads(searched(DTB_I4, DTB_F32, 100, 7));
}

int main(void) { return on_every_path(test) || report_digest(); }
