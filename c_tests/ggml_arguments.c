/* The sizes of ggml's types, and what its calls refuse. None of them allocates. */
#define _GNU_SOURCE
#include "support/allocations.h"
#include "support/conversion.h"
#include "support/ggml_model.h"

enum { COUNT = 5 * LONGEST_BLOCK };
static struct {
    double numbers[COUNT];
    uint8_t blocks[2 * COUNT];
    dtb_loss loss;
    size_t size;
} memory, before;

/* The call fails, and changes nothing. */
#define CHECK_REFUSED(call, status, words)                    \
    do {                                                      \
        memcpy(&before, &memory, sizeof memory);              \
        CHECK_FAILS(call, DTB_ERROR_##status, words);         \
        CHECK(memcmp(&before, &memory, sizeof memory) == 0);  \
    } while (0)

static dtb_status quantize(dtb_ggml_type type, size_t count, const dtb_convert_options *options) {
    return dtb_ggml_quantize(memory.numbers, DTB_F64, count, memory.blocks, type, options, &memory.loss);
}

static dtb_status dequantize(dtb_ggml_type type, size_t count) {
    return dtb_ggml_dequantize(memory.blocks, type, count, memory.numbers, DTB_F64, NULL);
}

static void check_type(const block_type *t) {
    CHECK_OK(dtb_ggml_byte_count(t->type, 3 * t->elements, &memory.size));
    CHECK_EQ(memory.size, 3 * t->bytes);
    CHECK_OK(dtb_ggml_byte_count(t->type, 0, &memory.size));
    CHECK_EQ(memory.size, 0);
    CHECK_OK(dequantize(t->type, COUNT));
    CHECK_OK(dtb_ggml_dequantize(NULL, t->type, 0, NULL, DTB_F32, NULL));

    char words[100];
    size_t ragged = t->elements + t->elements / 2;
    snprintf(words, sizeof words, "count is %zu, but a block of %s holds %zu", ragged, t->name, t->elements);
    CHECK_REFUSED(dtb_ggml_byte_count(t->type, ragged, &memory.size), INVALID_ARGUMENT, words);
    CHECK_REFUSED(dequantize(t->type, ragged), INVALID_ARGUMENT, words);
    CHECK_REFUSED(dequantize(t->type, SIZE_MAX / 4 + 1), OUT_OF_RANGE, "count");
    if (t->writer == ONLY_READ) {
        CHECK_REFUSED(quantize(t->type, COUNT, NULL), UNSUPPORTED, t->name);
        CHECK_REFUSED(quantize(t->type, 0, NULL), UNSUPPORTED, t->name);
        return;
    }
    CHECK_OK(quantize(t->type, COUNT, NULL));
    CHECK_OK(dtb_ggml_quantize(NULL, DTB_F32, 0, NULL, t->type, NULL, NULL));
    CHECK_REFUSED(quantize(t->type, ragged, NULL), INVALID_ARGUMENT, words);
    CHECK_REFUSED(quantize(t->type, SIZE_MAX / 4 + 1, NULL), OUT_OF_RANGE, "count");
    for (dtb_rounding rounding = DTB_ROUND_NEAREST_EVEN; rounding <= DTB_ROUND_STOCHASTIC; rounding++) {
        dtb_convert_options options = {.struct_size = sizeof options, .rounding = rounding};
        CHECK_REFUSED(quantize(t->type, COUNT, &options), INVALID_ARGUMENT, "rounding");
    }
}

static void check_other_types(void) {
    static const struct {
        dtb_ggml_type type;
        const char *words;
    } lacking[] = {{0, "F32"}, {1, "F16"}, {30, "BF16"}, {16, "IQ2_XXS"}, {21, "IQ3_S"}, {29, "IQ1_M"}};
    for (size_t i = 0; i < COUNT_OF(lacking); i++) {
        CHECK_REFUSED(dtb_ggml_byte_count(lacking[i].type, COUNT, &memory.size), UNSUPPORTED, lacking[i].words);
        CHECK_REFUSED(quantize(lacking[i].type, COUNT, NULL), UNSUPPORTED, lacking[i].words);
        CHECK_REFUSED(dequantize(lacking[i].type, COUNT), UNSUPPORTED, lacking[i].words);
    }
    CHECK_REFUSED(dequantize(4, COUNT), INVALID_ARGUMENT, "type is 4");
    CHECK_REFUSED(dequantize(258, COUNT), INVALID_ARGUMENT, "type is 258");
    void *numbers = memory.numbers, *block = memory.blocks;
    CHECK_REFUSED(dtb_ggml_quantize(numbers, DTB_UTF8, 32, block, DTB_GGML_Q4_0, NULL, NULL), UNSUPPORTED, "src_type");
    CHECK_REFUSED(dtb_ggml_dequantize(block, DTB_GGML_Q4_0, 32, numbers, DTB_UTF8, NULL), UNSUPPORTED, "dst_type");
    /* Q8_0 takes more bytes than it has elements. */
    CHECK_REFUSED(dtb_ggml_byte_count(DTB_GGML_Q8_0, SIZE_MAX - 31, &memory.size), OUT_OF_RANGE, "count");
}

/* 32 floats take 128 bytes, and their block of Q4_0 takes 18. */
static void check_overlaps(void) {
    uint8_t *floats = memory.blocks + 18;
    for (int offset = -18; offset <= 128; offset++) {
        uint8_t *block = floats + offset;
        if (offset == -18 || offset == 128) {
            CHECK_OK(dtb_ggml_quantize(floats, DTB_F32, 32, block, DTB_GGML_Q4_0, NULL, NULL));
            CHECK_OK(dtb_ggml_dequantize(block, DTB_GGML_Q4_0, 32, floats, DTB_F32, NULL));
            continue;
        }
        CHECK_REFUSED(dtb_ggml_quantize(floats, DTB_F32, 32, block, DTB_GGML_Q4_0, NULL, NULL), OVERLAP, "blocks");
        CHECK_REFUSED(dtb_ggml_dequantize(block, DTB_GGML_Q4_0, 32, floats, DTB_F32, NULL), OVERLAP, "blocks");
    }
}

static void check_loss_adds_up(void) {
    memory.loss = NO_LOSS;
    memset(memory.numbers, 0, sizeof memory.numbers);
    memory.numbers[0] = 8, memory.numbers[1] = -8;
    for (int call = 0; call < 2; call++) CHECK_OK(quantize(DTB_GGML_Q4_0, 32, NULL));
    CHECK(memory.loss.count == 64 && memory.loss.inexact == 2 && memory.loss.overflowed == 2);
    CHECK(memory.loss.max_error == 1 && memory.loss.sum_squared_error == 2 && memory.loss.sum_squared_source == 256);
}

int main(void) {
    memset(&memory, 0x35, sizeof memory);
    memory.loss = NO_LOSS;
    long attempts = allocations.attempts;
    for (size_t i = 0; i < COUNT_OF(BLOCK_TYPES); i++) check_type(&BLOCK_TYPES[i]);
    check_other_types();
    check_overlaps();
    check_loss_adds_up();
    CHECK_EQ(allocations.attempts, attempts);
}
