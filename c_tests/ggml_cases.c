/* Blocks whose bytes and values are known from ggml, or from the rules where it has none, at each place in a call. */
#define _GNU_SOURCE
#include "support/conversion.h"
#include "support/ggml_model.h"

enum { BLOCKS = 19 };

typedef struct {
    dtb_ggml_type type;
    float values[32];
    const char *start; /* the block's first bytes, in hex */
    uint8_t rest;
    uint64_t overflowed;
} known_block;

static const known_block KNOWN[] = {
    /* Ties go away from zero, and the float below a half is no tie. */
    {DTB_GGML_Q8_0, {127, 0.5f, 2.5f, -2.5f, 0.49999997f}, "00 3c 7f 01 03 fd 00", 0, 0},
    /* d overflows f16, so the whole block comes back as infinity and NaN. */
    {DTB_GGML_Q8_0, {1e7f}, "00 7c 7f", 0, 32},
    /* The first of two equal magnitudes decides, and the other is clamped. */
    {DTB_GGML_Q4_0, {8, -8}, "00 bc 80 8f", 0x88, 1},
    {DTB_GGML_Q4_0, {-8, 8}, "00 3c 80 8f", 0x88, 1},
    {DTB_GGML_Q5_0, {16, -16}, "00 bc fe ff ff ff 00 0f", 0, 1},
    /* Zeros of either sign give d = -0. */
    {DTB_GGML_Q4_0, {0}, "00 80", 0x88, 0},
    {DTB_GGML_Q4_0, {-0.0f}, "00 80", 0x88, 0},
    /* m is the first of the zeros. */
    {DTB_GGML_Q4_1, {-0.0f, 15}, "00 3c 00 80 00 0f", 0, 0},
    {DTB_GGML_Q4_1, {0, 15, -0.0f}, "00 3c 00 00 00 0f", 0, 0},
    {DTB_GGML_Q5_1, {31, 15.5f, 0.5f}, "00 3c 00 00 03 00 00 00 0f 00 01", 0, 0},
    /* The sum is of the codes, times d. */
    {DTB_GGML_Q8_1, {254, -4, 1}, "00 40 e0 5b 7f fe 01", 0, 0},
    /* 1 / d overflows, and is taken as 0. */
    {DTB_GGML_Q8_0, {1e-38f}, "00 00", 0, 0},
    {DTB_GGML_Q4_0, {1e-38f}, "00 80", 0x88, 0},
    /* The range overflows f32. */
    {DTB_GGML_Q4_1, {3e38f, -3e38f}, "00 7c 00 fc", 0, 32},
    /* A value that is not finite. */
    {DTB_GGML_Q8_0, {1, -INFINITY}, "00 7e", 0, 31},
    {DTB_GGML_Q4_0, {1, -NAN}, "00 7e", 0, 31},
    {DTB_GGML_Q5_1, {-1, INFINITY}, "00 7e", 0, 31},
};

static void spell_block(const char *hex, uint8_t rest, size_t byte_count, uint8_t *block) {
    memset(block, rest, byte_count);
    for (char *next; *hex; hex = next) *block++ = (uint8_t)strtoul(hex, &next, 16);
}

static void check_quantized(const known_block *known) {
    const block_type *t = find_type(known->type);
    uint8_t wanted[36], blocks[BLOCKS * sizeof wanted];
    spell_block(known->start, known->rest, t->bytes, wanted);
    model_quantize(t, known->values, blocks);
    if (memcmp(blocks, wanted, t->bytes)) FAIL("the model misses %s %s", t->name, known->start);

    for (size_t place = 0; place < BLOCKS; place++) {
        float values[BLOCKS][32] = {{0}};
        memcpy(values[place], known->values, sizeof known->values);
        dtb_loss loss = NO_LOSS;
        CHECK_OK(dtb_ggml_quantize(values, DTB_F32, BLOCKS * 32, blocks, t->type, NULL, &loss));
        if (memcmp(blocks + place * t->bytes, wanted, t->bytes))
            FAIL("block %zu is not %s %s", place, t->name, known->start);
        CHECK_EQ(loss.overflowed, known->overflowed);
    }
}

static void check_value(dtb_ggml_type type, const char *start, uint8_t rest, size_t element, uint32_t bits) {
    const block_type *t = find_type(type);
    uint8_t block[LARGEST_BLOCK_BYTES];
    uint32_t values[LONGEST_BLOCK];
    spell_block(start, rest, t->bytes, block);
    CHECK_OK(dtb_ggml_dequantize(block, type, t->elements, values, DTB_F32, NULL));
    CHECK_EQ(values[element], bits);
    CHECK_EQ(model_value(t, block, element), bits);
}

static void check_dequantized(void) {
    /* A byte's nibbles are 16 elements apart. */
    check_value(DTB_GGML_Q4_0, "00 3c a0 b9", 0x88, 0, bits_of_float(-8));
    check_value(DTB_GGML_Q4_0, "00 3c a0 b9", 0x88, 1, bits_of_float(1));
    check_value(DTB_GGML_Q4_0, "00 3c a0 b9", 0x88, 16, bits_of_float(2));
    check_value(DTB_GGML_Q4_0, "00 3c a0 b9", 0x88, 17, bits_of_float(3));
    /* Zero takes the sign of d. */
    check_value(DTB_GGML_Q4_0, "00 bc", 0x88, 5, bits_of_float(-0.0f));
    /* Zero times infinity, and a NaN with a sign and a payload. */
    check_value(DTB_GGML_Q8_0, "00 7c 7f", 0, 0, bits_of_float(INFINITY));
    check_value(DTB_GGML_Q8_0, "00 7c 7f", 0, 31, 0x7fc00000);
    check_value(DTB_GGML_Q4_K, "00 3c 01 fd", 0x11, 255, 0x7fc00000);
    /* MXFP4's exponent 255 is a number, its exponent 0 is subnormal, and its code 8 is +0. */
    check_value(DTB_GGML_MXFP4, "ff 21", 0, 0, bits_of_float(0x1p127f));
    check_value(DTB_GGML_MXFP4, "ff 21", 0, 16, bits_of_float(INFINITY));
    check_value(DTB_GGML_MXFP4, "00 01", 0, 0, bits_of_float(0x1p-128f));
    check_value(DTB_GGML_MXFP4, "7f 08", 0, 0, 0);
    /* NVFP4's scale has no sign, and its NaN is read as 0. A byte's nibbles are 8 elements apart. */
    check_value(DTB_GGML_NVFP4, "b8 00 00 00 71", 0, 8, bits_of_float(6));
    check_value(DTB_GGML_NVFP4, "7f 00 00 00 71", 0, 8, 0);
    check_value(DTB_GGML_Q8_K, "00 00 80 ff 01", 0, 1, 0x7fc00000);
}

static void test(void) {
    for (size_t i = 0; i < COUNT_OF(KNOWN); i++) check_quantized(&KNOWN[i]);
    check_dequantized();
}

int main(void) { return on_every_path(test); }
