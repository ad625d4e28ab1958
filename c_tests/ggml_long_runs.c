/* Arrays long enough for threads, and too long for the cache. Neither changes a bit of the results or the loss. */
#define _GNU_SOURCE
#include "support/conversion.h"
#include "support/fenced.h"
#include "support/ggml_samples.h"
#include "support/threads.h"

/* The blocks repeat with a prime period, so that the model has little to do and one in the wrong place shows. */
enum { PERIOD = 67 };
static fenced number_pages, block_pages;

static uint8_t *repeat(const void *pattern, size_t period, uint8_t *end, size_t byte_count) {
    uint8_t *start = end - byte_count;
    for (size_t done = 0; done < byte_count; done += period) memcpy(start + done, pattern, period);
    return start;
}

static void check_repeats(const block_type *t, const uint8_t *actual, size_t byte_count, const void *pattern,
                          size_t period) {
    for (size_t done = 0; done < byte_count; done += period)
        if (memcmp(actual + done, pattern, period))
            FAIL("%s: the bytes from %zu of %zu are wrong", t->name, done, byte_count);
    CHECK_EQ(actual[-1], 0xa5);
}

static uint8_t *cleared(fenced pages, size_t byte_count, size_t gap) {
    return (uint8_t *)memset(pages.end - gap - byte_count - 1, 0xa5, byte_count + 1) + 1;
}

static void dequantize(const block_type *t, size_t count, conversion c, size_t gap) {
    static uint8_t pattern[PERIOD * LARGEST_BLOCK_BYTES], expected[PERIOD * LONGEST_BLOCK * 8];
    static uint64_t codes[PERIOD * LONGEST_BLOCK];
    size_t period = PERIOD * t->elements, periods = count / period;
    size_t period_bytes = bytes_of(c.to, period);
    for (size_t i = 0; i < PERIOD; i++) roll_block(t, pattern + i * t->bytes);
    for (size_t i = 0; i < period; i++) codes[i] = model_value(t, pattern, i);
    uint8_t *blocks = repeat(pattern, PERIOD * t->bytes, block_pages.end, periods * PERIOD * t->bytes);
    uint8_t *dst = cleared(number_pages, periods * period_bytes, gap);
    CHECK_OK(dtb_ggml_dequantize(blocks, t->type, periods * period, dst, c.to, &c.options));

    /* Stochastic rounding does not repeat, so there the last period stands for all. */
    size_t skipped = c.options.rounding == DTB_ROUND_STOCHASTIC ? periods - 1 : 0;
    if (skipped) dst += skipped * period_bytes, dst[-1] = 0xa5;
    c.options.first_index += skipped * period;
    predict(&c, codes, period, expected, NULL);
    check_repeats(t, dst, (periods - skipped) * period_bytes, expected, period_bytes);
}

static void quantize(const block_type *t, size_t count, conversion c, size_t gap) {
    static float x[PERIOD * LONGEST_BLOCK];
    static uint8_t pattern[sizeof x], expected[PERIOD * LARGEST_BLOCK_BYTES];
    size_t period = PERIOD * t->elements, periods = count / period, period_bytes = bytes_of(c.from, period);
    for (size_t i = 0; i < period; i += t->elements) roll_values(t, x + i);
    for (size_t i = 0; i < period; i++) {
        uint64_t code = plain_reference(DTB_F32, c.from, bits_of_float(x[i]));
        store(pattern, c.from, DTB_ORDER_NATIVE, i, code);
        x[i] = float_of_bits((uint32_t)plain_reference(c.from, DTB_F32, code));
    }
    dtb_loss of_period = NO_LOSS, alone = NO_LOSS, together = NO_LOSS;
    model_quantize_all(t, x, period, expected, &of_period);
    uint8_t *src = repeat(pattern, period_bytes, number_pages.end - gap, periods * period_bytes);
    for (int measures = 0; measures < 2; measures++) {
        uint8_t *blocks = cleared(block_pages, periods * PERIOD * t->bytes, 0);
        dtb_loss *loss = measures ? &together : NULL;
        CHECK_OK(dtb_ggml_quantize(src, c.from, periods * period, blocks, t->type, &c.options, loss));
        check_repeats(t, blocks, periods * PERIOD * t->bytes, expected, PERIOD * t->bytes);
    }

    CHECK_OK(dtb_ggml_quantize(src, c.from, periods * period, NULL, t->type, NULL, &alone));
    if (!same_loss(&together, &alone)) fail_with_loss(&c, &together, &alone);
    CHECK(alone.count == periods * period && alone.overflowed == periods * of_period.overflowed);
    CHECK(alone.inexact == periods * of_period.inexact && alone.zeroed == periods * of_period.zeroed);
    add_loss_to_digest(&alone);
}

static conversion on_threads(dtb_dtype from, dtb_dtype to, uint32_t threads) {
    conversion c = plain(from, to);
    c.options.threads = threads;
    return c;
}

static void test(void) {
    size_t for_threads = 4 << 20, for_streaming = cache_size(32 << 20) / 6;
    if (for_streaming < for_threads) for_streaming = for_threads;
    number_pages = new_fenced(4 * for_streaming + 64);
    block_pages = new_fenced(3 * for_streaming);

#ifndef __SANITIZE_THREAD__
    /* An emulator gets a few chunks, which start no thread. */
    if (thinning(2) > 1) for_threads /= 16;
#endif
    quantize(find_type(DTB_GGML_Q4_0), for_threads, on_threads(DTB_BF16, DTB_F32, 3), 0);
    int quantizing_threads = attempts;
    conversion stochastic = on_threads(DTB_F32, DTB_BF16, 3);
    stochastic.options.rounding = DTB_ROUND_STOCHASTIC;
    dequantize(find_type(DTB_GGML_Q4_K), for_threads, stochastic, 0);
    if (thinning(2) > 1) return;
    CHECK((quantizing_threads >= 2 && attempts > quantizing_threads) || !has_several_cpus());
    CHECK_EQ(running, 0);

    static const size_t gaps[] = {0, 16, 4, 1};
    /* The driver is the same for all, so a type of each length will do. */
    static const dtb_ggml_type types[] = {DTB_GGML_Q5_1, DTB_GGML_NVFP4, DTB_GGML_Q1_0, DTB_GGML_Q8_K};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        conversion c = on_threads(DTB_F32, DTB_F32, (uint32_t)i % 3);
        dequantize(find_type(types[i]), for_streaming, c, gaps[i]);
    }
    quantize(find_type(DTB_GGML_Q8_K), for_streaming, on_threads(DTB_F32, DTB_F32, 2), 1);
    dequantize(find_type(DTB_GGML_Q8_0), 2 * for_streaming, on_threads(DTB_F32, DTB_F16, 1), 2);
    dequantize(find_type(DTB_GGML_Q6_K), for_streaming, on_threads(DTB_F32, DTB_I4, 2), 0);
}

int main(void) { return on_every_path(test); }
