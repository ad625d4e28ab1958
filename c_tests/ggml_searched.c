/*
 * The types whose scales are searched, with and without importance. Any input gives sound blocks, which depend on
 * nothing but their own values and weights. .ci/quick/peers compares their error with ggml's.
 */
#define _GNU_SOURCE
#include "support/conversion.h"
#include "support/fenced.h"
#include "support/ggml_samples.h"
#include "support/importance.h"

enum { MOST = 21 * LONGEST_BLOCK };
static fenced source_pages, block_pages;
static float x[MOST], importance[MOST];

static void encode(const block_type *t, conversion c, const void *src, size_t count, const float *weights, void *blocks) {
    const dtb_plan_options options = {.struct_size = sizeof options, .convert = &c.options, .importance = weights};
    dtb_plan *plan;
    set_float_control(FLOAT_STATES[c.float_state]);
    CHECK_OK(dtb_plan_new_ggml(c.from, t->type, count, &options, &plan));
    CHECK_OK(dtb_plan_encode(plan, src, 0, blocks, NULL, NULL, &(dtb_window){0, 1, 0, count}));
    set_float_control(FLOAT_STATES[0]);
    dtb_plan_free(plan);
}

static float result_at(const block_type *t, const uint8_t *blocks, size_t i) { return float_of_bits(model_value(t, blocks, i)); }

/* The RMS error of bell-shaped values is well within this share of theirs. Each bit of the codes halves it. */
static double tolerance(const block_type *t) { return ldexp(2.4, -(int)(8 * (t->bytes - 2 * t->factor_count) / t->elements)); }

static double relative_error(const block_type *t, const uint8_t *blocks, size_t start, size_t end) {
    double error = 0, power = 0;
    for (size_t i = start; i < end; i++) error += pow((double)result_at(t, blocks, i) - x[i], 2), power += pow(x[i], 2);
    return sqrt(error / power);
}

/* A value that is not finite spoils its block, or in NVFP4 its sixteen. No other value does, and zeros stay zeros. */
static void check_sound(const block_type *t, const uint8_t *blocks, size_t count) {
    const size_t length = t->type == DTB_GGML_NVFP4 ? 16 : t->elements;
    for (size_t start = 0; start < count; start += length) {
        bool is_spoilt = false, is_zero = true;
        for (size_t i = start; i < start + length; i++) is_spoilt |= !isfinite(x[i]), is_zero &= x[i] == 0;
        for (size_t i = start; i < start + length; i++) {
            const float result = result_at(t, blocks, i);
            const bool is_marked = t->type == DTB_GGML_NVFP4   ? blocks[i / 64 * t->bytes + i / 16 % 4] == 0x7f
                                   : t->type == DTB_GGML_MXFP4 ? isinf(result)
                                                               : isnan(result);
            if (is_spoilt ? !is_marked : is_marked || !isfinite(result) || (is_zero && result != 0))
                FAIL("%s: element %zu is %a, and comes back as %a", t->name, i, x[i], result);
        }
    }
}

static void check_loss_report(const block_type *t, conversion c, const void *src, size_t count, const uint8_t *blocks) {
    dtb_loss loss = NO_LOSS, expected = NO_LOSS;
    CHECK_OK(dtb_ggml_quantize(src, c.from, count, NULL, t->type, &c.options, &loss));
    for (size_t i = 0; i < count; i++) {
        const outcome result = {model_value(t, blocks, i), isfinite(x[i]) && !isfinite(result_at(t, blocks, i))};
        add_loss(&expected, DTB_F32, bits_of_float(x[i]), DTB_F32, result);
    }
    /* Clamped values count too. */
    CHECK(expected.overflowed <= loss.overflowed && loss.overflowed <= count);
    expected.overflowed = loss.overflowed;
    if (!loss_agrees(&loss, &expected)) fail_with_loss(&c, &loss, &expected);
    add_loss_to_digest(&loss);
}

static void one_round(void) {
    const block_type *t = roll_type(roll(4) ? SEARCHED : SEARCHED_IF_WEIGHTED);
    static const dtb_dtype sources[] = {DTB_F32, DTB_F32, DTB_F32, DTB_BF16, DTB_F16, DTB_F64, DTB_I8};
    conversion c = plain(sources[roll(COUNT_OF(sources))], DTB_F32);
    c.float_state = roll(COUNT_OF(FLOAT_STATES));
    const size_t block_count = 1 + roll(roll(4) ? 5 : MOST / t->elements), count = block_count * t->elements;
    for (size_t start = 0; start < count; start += t->elements) {
        const block_type *pieces = roll(2) ? t : find_type(DTB_GGML_Q4_0);
        for (size_t at = 0; at < t->elements; at += pieces->elements) roll_values(pieces, x + start + at);
    }
    uint8_t *src = source_pages.end - bytes_of(c.from, count), *blocks = block_pages.end - block_count * t->bytes;
    for (size_t i = 0; i < count; i++) {
        const uint64_t code = plain_reference(DTB_F32, c.from, bits_of_float(x[i]));
        store(src, c.from, DTB_ORDER_NATIVE, i, code);
        x[i] = float_of_bits((uint32_t)plain_reference(c.from, DTB_F32, code));
    }
    const float *weights = t->writer != SEARCHED || roll(2) ? roll_importance(importance, count) : NULL;
    encode(t, c, src, count, weights, blocks);
    check_sound(t, blocks, count);
    for (size_t i = 0; i < block_count * t->bytes; i++) add_to_digest(blocks[i]);
    if (!weights) check_loss_report(t, c, src, count, blocks);

    uint8_t alone[LARGEST_BLOCK_BYTES];
    const size_t block = roll(block_count), first = block * t->elements;
    encode(t, plain(DTB_F32, DTB_F32), x + first, t->elements, weights ? weights + first : NULL, alone);
    if (memcmp(alone, blocks + block * t->bytes, t->bytes)) FAIL("%s: block %zu is different alone", t->name, block);
}

static void check_sizes(const block_type *t, const float *weights) {
    float size = 1e38f;
    for (int exponent = 38; exponent >= -45; exponent--, size /= 10) {
        for (size_t i = 0; i < 256; i++) x[i] = roll_weight() / 8 * size;
        encode(t, plain(DTB_F32, DTB_F32), x, 256, weights, block_pages.start);
        check_sound(t, block_pages.start, 256);
        /* Where the type's scales do not reach, no value is made up. */
        const double error = relative_error(t, block_pages.start, 0, 256);
        if (error > (exponent >= 0 && exponent <= 3 ? tolerance(t) : 1.01))
            FAIL("%s: values of 1e%d have an error of %g", t->name, exponent, error);
    }
    for (size_t i = 0; i < 256; i++) x[i] = 1.2e-38f;
    encode(t, plain(DTB_F32, DTB_F32), x, 256, weights, block_pages.start);
    check_sound(t, block_pages.start, 256);
}

/* Columns of no importance still come back about right, and those of much importance come back better. */
static void check_importance(const block_type *t, float least) {
    for (size_t i = 0; i < 4096; i++) x[i] = roll_weight(), importance[i] = i < 256 ? least : i % 16 ? 1 : 100;
    encode(t, plain(DTB_F32, DTB_F32), x, 4096, importance, block_pages.start);
    CHECK(relative_error(t, block_pages.start, 0, 256) < tolerance(t));
    double errors[2] = {0};
    for (int is_weighted = 0; is_weighted < 2; is_weighted++) {
        encode(t, plain(DTB_F32, DTB_F32), x, 4096, is_weighted ? importance : NULL, block_pages.start);
        for (size_t i = 256; i < 4096; i++) errors[is_weighted] += importance[i] * pow(result_at(t, block_pages.start, i) - x[i], 2);
    }
    /* Scales that are powers of two leave little to choose from. */
    const double most = t->type == DTB_GGML_MXFP4 ? 0.99 : 0.97;
    if (errors[1] > most * errors[0]) FAIL("%s: importance leaves %g of the error", t->name, errors[1] / errors[0]);
}

static void check_no_importance(const block_type *t) {
    const size_t bytes = 4096 / t->elements * t->bytes;
    for (size_t i = 0; i < 4096; i++) x[i] = roll_weight(), importance[i] = 0;
    encode(t, plain(DTB_F32, DTB_F32), x, 4096, importance, block_pages.start);
    encode(t, plain(DTB_F32, DTB_F32), x, 4096, NULL, block_pages.end - bytes);
    CHECK(!memcmp(block_pages.start, block_pages.end - bytes, bytes));
}

/* Uneven levels are found by tables, and no other code is nearer. A block's codes start at `byte`. */
static void check_nearest(dtb_ggml_type type, size_t byte) {
    const block_type *t = find_type(type);
    for (size_t i = 0; i < MOST; i++) x[i] = roll_weight();
    encode(t, plain(DTB_F32, DTB_F32), x, MOST, NULL, block_pages.start);
    for (size_t start = 0; start < MOST; start += 32) {
        uint8_t *block = block_pages.start + start / 32 * t->bytes;
        for (size_t i = 0; i < 32; i++) {
            const uint8_t kept = block[byte + i % 16];
            const float error = fabsf(result_at(t, block, i) - x[start + i]);
            for (int code = 0; code < 16; code++) {
                block[byte + i % 16] = (uint8_t)(17 * code);
                CHECK(error <= 1.001f * fabsf(result_at(t, block, i) - x[start + i]));
            }
            block[byte + i % 16] = kept;
        }
    }
}

/* A block of zeros is the same after others, on any thread. */
static void check_threads(const block_type *t) {
    enum { COUNT = 1 << 18 };
    static float long_row[COUNT];
    static uint8_t blocks[2][COUNT];
    for (size_t i = 0; i < COUNT; i++) long_row[i] = i / 256 % 3 == 2 ? 0 : roll_weight();
    conversion c = plain(DTB_F32, DTB_F32);
    for (uint32_t turn = 0; turn < 2; turn++) c.options.threads = 1 + 3 * turn, encode(t, c, long_row, COUNT, NULL, blocks[turn]);
    CHECK(memcmp(blocks[0], blocks[1], COUNT) == 0);
    const size_t bytes = 256 / t->elements * t->bytes;
    encode(t, c, long_row + 512, 256, NULL, block_pages.start);
    for (size_t run = 2; run < COUNT / 256; run += 3) CHECK(memcmp(blocks[1] + run * bytes, block_pages.start, bytes) == 0);
}

static void test(void) {
    source_pages = new_fenced(8 * MOST), block_pages = new_fenced(MOST);
    run_rounds(one_round, 1000);
    dice = 0;
    if (thinning(2) > 1) return;
    check_nearest(DTB_GGML_IQ4_NL, 2), check_nearest(DTB_GGML_MXFP4, 1);
    for (const block_type *t = BLOCK_TYPES; t < BLOCK_TYPES + COUNT_OF(BLOCK_TYPES); t++) {
        if (t->writer < SEARCHED_IF_WEIGHTED) continue;
        if (t->writer > SEARCHED_IF_WEIGHTED) check_no_importance(t);
        check_sizes(t, memset(importance, 0, sizeof importance));
        check_importance(t, 0), check_importance(t, 1e-30f);
        if (t->writer == SEARCHED) check_sizes(t, NULL), check_threads(t);
    }
}

int main(void) { return on_every_path(test) || report_digest(); }
