/*
 * Kinds of fault that other libraries have had, with results from ONNX's reference evaluator, torchao, or the rules
 * worked by hand. Each runs at every position of several vectors and in a tail. They test the reference too.
 */
#define _GNU_SOURCE
#include "support/scaling.h"

enum { LONGEST = 2000 };

static float values[LONGEST];
static uint64_t src[LONGEST], codes[LONGEST], scales[LONGEST], zero_points[LONGEST];

static dtb_scheme by_blocks(dtb_dtype code_type, size_t rows, size_t columns) {
    return (dtb_scheme){.struct_size = sizeof(dtb_scheme), .block = {1, rows, columns}, .code_type = code_type};
}

/* Quantises `values`, rounded to the source's type. */
static void quantize(const scaling *s) {
    scaled_arrays a = {codes, scales, NULL};
    for (size_t i = 0, count = blocking_in(s).count; i < count; i++)
        store(src, s->type, DTB_ORDER_NATIVE, i, values[i] ? saturated(s->type, values[i], DTB_ROUND_DEFAULT) : 0);
    run_quantize(s, src, a, NULL);
}

static void check_against_reference(const scaling *s) {
    scaled_arrays a = {codes, scales, NULL};
    widen_source(s, src, values);
    if (s->finds_scales) check_scales(s, values, a);
    check_codes(s, values, a, 1);
}

static void check_at(const scaling *s, const char *what, const void *array, dtb_dtype type, size_t position,
                     int64_t expected) {
    uint64_t actual = load(array, type, DTB_ORDER_NATIVE, position);
    if (actual != ((uint64_t)expected & low_bits(FORMATS[type].bits)))
        FAIL_SCALING(s, "%s: at %zu is %#" PRIx64 ", not %" PRId64, what, position, actual, expected);
}

static const struct given {
    const char *fault;
    dtb_dtype type, code_type;
    float scale;
    size_t count;
    float inputs[7];
    int codes[7];
} GIVEN[] = {
    {"ties away", DTB_F32, DTB_I8, 0.5f, 4, {0.25f, 1.25f, -0.25f, -1.25f}, {0, 2, 0, -2}},
    {"an f16 source truncated", DTB_F16, DTB_I8, 1, 3, {2.6f, 5.5f, -2.6f}, {3, 6, -3}},
    {"a reciprocal for the division", DTB_F32, DTB_I8, 15, 1, {37.5f}, {2}},
    {"fp4 ties", DTB_F32, DTB_F4_E2M1, 1, 7, {0.25f, 0.75f, 1.25f, 1.75f, 2.5f, 3.5f, 5}, {0, 2, 2, 4, 4, 6, 6}},
};

/* The scale is that of the row, of each column, and of each group. */
static const size_t BLOCK_COLUMNS[] = {0, 1, 16, 32};
enum { ROW = 4 * 32 + 11 };

static void check_given(const struct given *example, size_t block_columns) {
    scaling s = scaling_of(by_blocks(example->code_type, 1, block_columns), example->type, 1, 1, ROW);
    s.finds_scales = false;
    for (size_t block = 0; block < ROW; block++)
        store(scales, DTB_F32, DTB_ORDER_NATIVE, block, bits_of_float(example->scale));
    for (size_t start = 0; start + example->count <= ROW; start++) {
        memset(values, 0, ROW * sizeof *values);
        memcpy(values + start, example->inputs, example->count * sizeof *values);
        quantize(&s);
        for (size_t i = 0; i < example->count; i++)
            check_at(&s, example->fault, codes, example->code_type, start + i, example->codes[i]);
    }
    check_against_reference(&s);
}

/* One value among zeros. */
static void check_found(const char *fault, dtb_scheme scheme, float input, int64_t scale, int64_t code) {
    size_t length = scheme.block[2], count = 17 * length + 5;
    scaling s = scaling_of(scheme, DTB_F32, 1, 1, count);
    for (size_t position = count - 1, step = thinning(7); position < count; position -= step) {
        memset(values, 0, count * sizeof *values);
        values[position] = input;
        quantize(&s);
        check_at(&s, fault, scales, scale_type_of(&scheme), position / length, scale);
        check_at(&s, fault, codes, scheme.code_type, position, code);
    }
    check_against_reference(&s);
}

static void found_scales(void) {
    const dtb_scheme mxfp8 = DTB_SCHEME_MXFP8, mxfp4 = DTB_SCHEME_MXFP4, nvfp4 = DTB_SCHEME_NVFP4(0);
    const dtb_scheme mxint8 = DTB_SCHEME_MXINT8;
    dtb_scheme rounded_up = mxfp8;
    rounded_up.scale_rule = DTB_SCALE_ABS_MAX_UP;
    check_found("0 / 0 in a block of zeros", by_blocks(DTB_F8_E4M3FN, 1, 32), 0, bits_of_float(1), 0);
    check_found("a block scale that underflows", nvfp4, 0.001f, 0x01, 1);
    check_found("an MX maximum that becomes NaN", mxfp8, 957, 128, 0x7e);
    check_found("an MX maximum that becomes NaN", rounded_up, 957, 129, 0x77);
    check_found("an MX exponent from a rounded log2", mxfp8, float_of_bits(0x42ffffff), 125, 0x7e);
    check_found("an MX scale a binade too small", mxfp4, 2.7f, 126, 7);
    check_found("MXINT8 without its six fraction bits", mxint8, -1.5f, 127, -96);
    check_found("an MX quotient that overflows", mxint8, 0x1.4cp122f, 127 + 122, 83);
    check_found("a NaN that a maximum skips", mxfp4, NAN, 0xff, 0);
}

static void zero_point_subtracted_in_8_bits(size_t block_columns) {
    scaling s = scaling_of(by_blocks(DTB_I8, 1, block_columns), DTB_F32, 1, 1, ROW);
    scaled_arrays a = {memset(codes, 127, ROW), scales, memset(zero_points, -128, ROW)};
    for (size_t block = 0; block < ROW; block++) store(scales, DTB_F32, DTB_ORDER_NATIVE, block, bits_of_float(0.5f));
    run_dequantize(&s, a, values);
    for (size_t i = 0; i < ROW; i++) CHECK(values[i] == 127.5f);
    check_dequantized(&s, a, values, 1);
}

/* Rows of five, so that many of them put the example at every position. */
static void short_last_block(void) {
    enum { ROWS = 67 };
    int8_t row_codes[ROWS][5], row_zero_points[ROWS][3];
    float row_scales[ROWS][3];
    for (size_t row = 0; row < ROWS; row++) {
        memcpy(row_codes[row], (int8_t[]){1, 2, 3, 4, 5}, sizeof *row_codes);
        memcpy(row_scales[row], (float[]){1, 10, 100}, sizeof *row_scales);
        memcpy(row_zero_points[row], (int8_t[]){0, 1, 0}, sizeof *row_zero_points);
    }
    for (size_t rows = 1; rows <= ROWS; rows += ROWS - 1) {
        scaling s = scaling_of(by_blocks(DTB_I8, 1, 2), DTB_F32, 1, rows, 5);
        scaled_arrays a = {row_codes, row_scales, row_zero_points};
        run_dequantize(&s, a, values);
        for (size_t i = 0; i < rows * 5; i++) CHECK(values[i] == ((float[]){1, 2, 20, 30, 500})[i % 5]);
        check_dequantized(&s, a, values, 1);
    }
}

/* 130 rows by 128 are 128 and 2, not 65 and 65. */
static void tile_size_from_the_scheme(void) {
    enum { ROWS = 130, COLUMNS = 15 };
    const dtb_scheme tiles = DTB_SCHEME_BY_TILE(DTB_I8, 128, 128);
    scaling s = scaling_of(tiles, DTB_F32, 1, ROWS, COLUMNS);
    scaled_arrays a = {memset(codes, 1, ROWS * COLUMNS), (float[]){3, 5}, NULL};
    size_t scale_count;
    CHECK_OK(dtb_scheme_scale_count(&tiles, s.shape, s.rank, &scale_count));
    CHECK_EQ(scale_count, 2);
    run_dequantize(&s, a, values);
    for (size_t i = 0; i < ROWS * COLUMNS; i++) CHECK(values[i] == (i / COLUMNS < 128 ? 3 : 5));
    check_dequantized(&s, a, values, 1);
}

/* Nine elements a matrix, so that a batch puts it at every position. */
static void odd_rows_of_packed_codes(void) {
    static const float matrix[] = {1, -2, 7, 2, 4, -16, 4, 8, 12};
    static const unsigned char bytes[] = {0xe1, 0x17, 0x82, 0x21, 0x03};
    const dtb_scheme by_row = DTB_SCHEME_BY_ROW(DTB_I4);
    for (size_t batch = 1; batch <= 67; batch += 33) {
        scaling s = scaling_of(by_row, DTB_F32, batch, 3, 3);
        s.finds_scales = false;
        for (size_t i = 0; i < batch * 9; i++) values[i] = matrix[i % 9];
        for (size_t row = 0; row < batch * 3; row++)
            store(scales, DTB_F32, DTB_ORDER_NATIVE, row, bits_of_float((float)(1 << row % 3)));
        quantize(&s);
        for (size_t i = 0; i < batch * 9; i++)
            check_at(&s, "odd rows", codes, DTB_I4, i, (int64_t)load(bytes, DTB_I4, DTB_ORDER_NATIVE, i % 9));
        check_against_reference(&s);
    }
}

/* ONNX's example of DynamicQuantizeLinear, and the loss of a block that is clamped and of one that is not finite. */
static void range_and_loss(void) {
    dtb_scheme scheme = by_blocks(DTB_U8, 0, 0);
    scheme.scale_rule = DTB_SCALE_RANGE;
    uint8_t bytes[6], zero_point;
    float scale;
    CHECK_OK(dtb_quantize((float[]){0, 2, -3, -2.5f, 1.34f, 0.5f}, DTB_F32, (size_t[]){6}, 1, &scheme, bytes, &scale,
                          &zero_point, NULL, NULL));
    CHECK(scale == (float)(5.0 / 255) && zero_point == 153);
    CHECK(memcmp(bytes, (uint8_t[]){153, 255, 0, 26, 221, 179}, sizeof bytes) == 0);

    /* At scale 1, the first row gives 6, 1, 0 and -2. */
    const dtb_scheme mxfp4 = DTB_SCHEME_MXFP4;
    const float rows[] = {7.5f, 1, 0.125f, -2.5f, INFINITY, NAN, 1, 0};
    dtb_loss loss = NO_LOSS;
    for (int calls = 1; calls <= 2; calls++) {
        CHECK_OK(dtb_quantize(rows, DTB_F32, (size_t[]){2, 4}, 2, &mxfp4, NULL, scales, NULL, NULL, &loss));
        dtb_loss expected = {.count = 8 * calls, .inexact = 6 * calls, .overflowed = 3 * calls, .zeroed = calls,
                             .nans = calls, .infinities = calls, .max_error = 1.5,
                             .sum_squared_error = 2.515625 * calls, .sum_squared_source = 63.515625 * calls};
        if (!same_loss(&loss, &expected)) print_loss("actual", &loss), FAIL("the loss is wrong");
    }
}

static void test(void) {
    for (size_t b = 0; b < COUNT_OF(BLOCK_COLUMNS); b++) {
        for (size_t i = 0; i < COUNT_OF(GIVEN); i++) check_given(&GIVEN[i], BLOCK_COLUMNS[b]);
        zero_point_subtracted_in_8_bits(BLOCK_COLUMNS[b]);
    }
    found_scales();
    short_last_block();
    tile_size_from_the_scheme();
    odd_rows_of_packed_codes();
    range_and_loss();
}

int main(void) { return on_every_path(test); }
