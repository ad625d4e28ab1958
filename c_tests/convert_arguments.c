/* What the conversion calls refuse, with the destination untouched, and the edge cases that they accept. */
#define _GNU_SOURCE
#include "support/conversion.h"

static unsigned char memory[256];
static void *const src = memory, *const dst = memory + 128;

static void check_untouched(void) {
    for (size_t i = 0; i < sizeof memory; i++) CHECK_EQ(memory[i], i);
}

static void reset(void) {
    for (size_t i = 0; i < sizeof memory; i++) memory[i] = (unsigned char)i;
}

#define CHECK_CONVERTER(function, widens)                                                        \
    do {                                                                                         \
        CHECK_OK(function(NULL, 0, NULL));                                                       \
        CHECK_OK(function(src, 0, src));                                                         \
        CHECK_FAILS(function(NULL, 3, dst), DTB_ERROR_NULL_POINTER, #function ": src is NULL");  \
        CHECK_FAILS(function(src, 3, NULL), DTB_ERROR_NULL_POINTER, #function ": dst is NULL");  \
        CHECK_FAILS(function(src, SIZE_MAX, dst), DTB_ERROR_OUT_OF_RANGE, "count");              \
        CHECK_FAILS(function(src, SIZE_MAX / 4 + 2, dst), DTB_ERROR_OUT_OF_RANGE, "count");      \
        CHECK_FAILS(function(src, 8, (void *)(memory + 4)), DTB_ERROR_OVERLAP, #function);       \
        CHECK_FAILS(function((void *)(memory + 4), 8, src), DTB_ERROR_OVERLAP, #function);       \
        if (widens) CHECK_FAILS(function(src, 1, src), DTB_ERROR_OVERLAP, #function);            \
    } while (0)

static void named_converters(void) {
    CHECK_CONVERTER(convert_f32_to_f16, false);
    CHECK_CONVERTER(convert_f32_to_bf16, false);
    CHECK_CONVERTER(convert_f16_to_f32, true);
    CHECK_CONVERTER(convert_bf16_to_f32, true);
}

/* Every distance between the buffers, from just apart on one side to just apart on the other. */
static void overlap(dtb_dtype from, dtb_dtype to) {
    enum { COUNT = 3 };
    ptrdiff_t src_bytes = (ptrdiff_t)bytes_of(from, COUNT), dst_bytes = (ptrdiff_t)bytes_of(to, COUNT);
    unsigned char *middle = memory + 128;
    for (ptrdiff_t distance = -dst_bytes; distance <= src_bytes; distance++) {
        bool allowed = distance == -dst_bytes || distance == src_bytes || (distance == 0 && fits_in_place(from, to));
        dtb_status expected = allowed ? DTB_OK : DTB_ERROR_OVERLAP;
        dtb_loss loss = NO_LOSS;
        CHECK_EQ(dtb_convert(middle, from, COUNT, middle + distance, to, NULL), expected);
        CHECK_EQ(dtb_convert_with_loss(middle, from, COUNT, middle + distance, to, NULL, &loss), expected);
        CHECK_EQ(loss.count, allowed ? COUNT : 0);
        (allowed ? reset : check_untouched)();
    }
}

static void types_and_sizes(void) {
    dtb_loss loss = NO_LOSS;
    CHECK_FAILS(dtb_convert(src, DTB_UTF8, 1, dst, DTB_F32, NULL), DTB_ERROR_UNSUPPORTED, "utf8");
    CHECK_FAILS(dtb_convert(src, DTB_F32, 1, dst, DTB_UTF8, NULL), DTB_ERROR_UNSUPPORTED, "utf8");
    CHECK_FAILS(dtb_convert_with_loss(src, DTB_F32, 1, NULL, DTB_UTF8, NULL, &loss), DTB_ERROR_UNSUPPORTED, "utf8");
    CHECK_FAILS(dtb_convert(NULL, 0, 0, NULL, DTB_F32, NULL), DTB_ERROR_INVALID_ARGUMENT, "src_type is 0");
    CHECK_FAILS(dtb_convert(src, DTB_U8, SIZE_MAX / 8 + 2, dst, DTB_F64, NULL), DTB_ERROR_OUT_OF_RANGE, "count");
    CHECK_FAILS(dtb_convert(src, DTB_F64, SIZE_MAX / 8 + 2, dst, DTB_U8, NULL), DTB_ERROR_OUT_OF_RANGE, "count");
    CHECK_FAILS(dtb_convert(src, DTB_F32, 2, (void *)(UINTPTR_MAX - 3), DTB_F32, NULL), DTB_ERROR_OUT_OF_RANGE, "dst");
    CHECK_FAILS(dtb_convert(src, DTB_I4, SIZE_MAX, dst, DTB_F32, NULL), DTB_ERROR_OUT_OF_RANGE, "count");
    CHECK_FAILS(dtb_convert(src, DTB_F6_E2M3, SIZE_MAX, dst, DTB_I4, NULL), DTB_ERROR_OUT_OF_RANGE, "count");
    CHECK_OK(dtb_convert(NULL, DTB_F32, 0, NULL, DTB_I8, NULL));
    CHECK_OK(dtb_convert_with_loss(NULL, DTB_F32, 0, NULL, DTB_I8, NULL, &loss));
    CHECK(same_loss(&loss, &NO_LOSS));
}

#define CHECK_OPTION(field, last)                                                                          \
    do {                                                                                                   \
        dtb_convert_options options = {.struct_size = sizeof options, .field = (last) + 1};                \
        CHECK_FAILS(dtb_convert(src, DTB_F32, 4, dst, DTB_F16, &options), DTB_ERROR_INVALID_ARGUMENT, #field " is "); \
    } while (0)

static void options(void) {
    CHECK_OPTION(rounding, DTB_ROUND_STOCHASTIC);
    CHECK_OPTION(overflow, DTB_OVERFLOW_SATURATE_FINITE);
    CHECK_OPTION(nan, DTB_NAN_CANONICAL);
    CHECK_OPTION(src_byte_order, DTB_ORDER_BIG);
    CHECK_OPTION(dst_byte_order, DTB_ORDER_BIG);
}

/* Worked by hand. In e4m3fn, 17 gives 16 and 2^-11 gives 0; 1000 and infinity give NaN. */
static void loss_adds_up(void) {
    const float values[] = {1.5f, 17, 0x1p-11f, 1000, INFINITY, NAN, -0.0f};
    dtb_loss loss = NO_LOSS;
    for (int calls = 1; calls <= 2; calls++) {
        CHECK_OK(dtb_convert_with_loss(values, DTB_F32, COUNT_OF(values), NULL, DTB_F8_E4M3FN, NULL, &loss));
        dtb_loss expected = {.count = 7 * calls, .inexact = 4 * calls, .overflowed = calls, .zeroed = calls,
                             .nans = calls, .infinities = calls, .max_error = 1,
                             .sum_squared_error = (1 + 0x1p-22) * calls,
                             .sum_squared_source = (291.25 + 0x1p-22) * calls};
        CHECK(same_loss(&loss, &expected));
    }
    CHECK_EQ(loss.struct_size, sizeof loss);

    loss.struct_size = sizeof &loss;
    CHECK_FAILS(dtb_convert_with_loss(values, DTB_F32, COUNT_OF(values), NULL, DTB_F8_E4M3FN, NULL, &loss),
                DTB_ERROR_INVALID_ARGUMENT, "struct_size");
}

int main(void) {
    reset();
    named_converters();
    types_and_sizes();
    options();
    loss_adds_up();
    check_untouched();
    FOR_EACH_PAIR(from, to) overlap(from, to);
    return 0;
}
