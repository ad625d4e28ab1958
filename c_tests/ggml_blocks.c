/*
 * Random calls against the model: any type, length, alignment and options, with guard pages beside the arrays.
 * .ci/slow/fuzz runs it for longer.
 */
#define _GNU_SOURCE
#include "support/conversion.h"
#include "support/fenced.h"
#include "support/ggml_samples.h"

enum { MOST = 21 * LONGEST_BLOCK, MARGIN = 64, ROOM = 8 * MOST + 2 * MARGIN };
static fenced input_pages, output_pages;
static uint8_t expected[ROOM];

/* Against one guard page or the other, or a few bytes from it. The bytes around it get a pattern. */
static uint8_t *place(fenced pages, size_t byte_count) {
    memset(pages.start, 0xa5, (size_t)(pages.end - pages.start));
    size_t gap = roll(2) ? 0 : roll(MARGIN);
    return roll(2) ? pages.start + gap : pages.end - gap - byte_count;
}

static void check_surroundings(const uint8_t *start, size_t byte_count) {
    for (const uint8_t *at = output_pages.start; at < output_pages.end; at++)
        if ((at < start || at >= start + byte_count) && *at != 0xa5) FAIL("byte %td was written", at - start);
}

static size_t roll_count(const block_type *t) { return t->elements * roll(roll(3) ? 10 : MOST / t->elements + 1); }

static conversion roll_conversion(void) {
    dtb_dtype type = (dtb_dtype)roll(2 * TYPE_LIMIT);
    if (!is_numeric(type)) type = DTB_F32;
    conversion c = plain(type, type);
    if (roll(2)) return c;
    c.options.rounding = (dtb_rounding)roll(DTB_ROUND_STOCHASTIC + 1);
    c.options.overflow = (dtb_overflow)roll(DTB_OVERFLOW_SATURATE_FINITE + 1);
    c.options.nan = (dtb_nan)roll(DTB_NAN_CANONICAL + 1);
    c.options.src_byte_order = (dtb_byte_order)roll(DTB_ORDER_BIG + 1);
    c.options.dst_byte_order = (dtb_byte_order)roll(DTB_ORDER_BIG + 1);
    c.options.threads = (uint32_t)roll(3);
    c.options.seed = roll_bits();
    c.options.first_index = roll_bits();
    c.float_state = roll(COUNT_OF(FLOAT_STATES));
    return c;
}

/* Makes the call in the conversion's floating-point state, which it must leave as it is. */
#define CHECK_OK_IN(c, call)                              \
    do {                                                  \
        set_float_control(FLOAT_STATES[(c).float_state]); \
        uint32_t before = float_control();                \
        CHECK_OK(call);                                   \
        CHECK_EQ(float_control(), before);                \
        set_float_control(FLOAT_STATES[0]);               \
    } while (0)

static void dequantize(void) {
    static uint64_t codes[MOST];
    static uint32_t values[MOST];
    const block_type *t = &BLOCK_TYPES[roll(COUNT_OF(BLOCK_TYPES))];
    conversion c = roll_conversion();
    c.from = DTB_F32;
    size_t count = roll_count(t), block_bytes = count / t->elements * t->bytes;
    size_t dst_bytes = bytes_of(c.to, count), *stated_bytes = (size_t *)output_pages.end - 1;
    CHECK_OK(dtb_ggml_byte_count(t->type, count, stated_bytes));
    CHECK_EQ(*stated_bytes, block_bytes);
    uint8_t *blocks = place(input_pages, block_bytes), *dst = place(output_pages, dst_bytes);
    for (size_t start = 0; start < block_bytes; start += t->bytes) roll_block(t, blocks + start);
    for (size_t i = 0; i < count; i++) codes[i] = model_value(t, blocks, i);

    CHECK_OK_IN(c, dtb_ggml_dequantize(blocks, t->type, count, dst, c.to, &c.options));
    predict(&c, codes, count, expected, NULL);
    if (memcmp(dst, expected, dst_bytes)) fprintf(stderr, "dequantising %s, as if by ", t->name);
    store_source(&c, codes, count, values);
    check_results(&c, values, count, dst, expected);
    check_surroundings(dst, dst_bytes);
}

static void quantize(void) {
    static uint64_t codes[MOST];
    static float x[MOST];
    const block_type *t = roll_type(roll(2) ? BY_REFERENCE : SEARCHED_IF_WEIGHTED);
    conversion c = roll_conversion();
    c.options.rounding = DTB_ROUND_DEFAULT;
    size_t count = roll_count(t), block_bytes = count / t->elements * t->bytes;
    uint8_t *src = place(input_pages, bytes_of(c.from, count)), *blocks = place(output_pages, block_bytes);
    for (size_t start = 0; start < count; start += t->elements) roll_values(t, x + start);
    for (size_t i = 0; i < count; i++) {
        codes[i] = plain_reference(DTB_F32, c.from, bits_of_float(x[i]));
        /* Digits beyond f32's, which are rounded off first. */
        if (FORMATS[c.from].bits == 64 && isnormal(x[i])) codes[i] ^= roll(1 << 29);
        x[i] = float_of_bits((uint32_t)plain_reference(c.from, DTB_F32, codes[i]));
    }
    store_source(&c, codes, count, src);
    dtb_loss loss = NO_LOSS, expected_loss = NO_LOSS;
    model_quantize_all(t, x, count, expected, &expected_loss);

    bool writes = roll(4), measures = roll(2);
    CHECK_OK_IN(c, dtb_ggml_quantize(src, c.from, count, writes ? blocks : NULL, t->type, &c.options,
                                     measures ? &loss : NULL));
    for (size_t i = 0; i < block_bytes && writes; i++)
        if (blocks[i] != expected[i])
            FAIL_IN(&c, "%s: byte %zu of block %zu is %#x, not %#x", t->name, i % t->bytes, i / t->bytes,
                    blocks[i], expected[i]);
    check_surroundings(blocks, writes ? block_bytes : 0);
    if (measures && !loss_agrees(&loss, &expected_loss)) {
        fprintf(stderr, "quantising to %s\n", t->name);
        fail_with_loss(&c, &loss, &expected_loss);
    }
    add_loss_to_digest(&loss);
}

static void one_round(void) { dequantize(), dequantize(), quantize(); }

static void test(void) {
    input_pages = new_fenced(ROOM);
    output_pages = new_fenced(ROOM);
    run_rounds(one_round, 1200);
    /* In a given time, each path gets through a different number of rounds. */
    if (getenv("FUZZ_SECONDS")) digest = 0;
}

int main(void) { return on_every_path(test) || report_digest(); }
