/* What SystemDS's dense blocks offer: elements, rows, rectangles and reset. */
#include "support/buffers.h"
#include "support/float_state.h"
#include <math.h>

#define POWER(exponent) (INT64_C(1) << (exponent))

static void every_type_gets_sets_and_adds(void) {
    FOR_EACH_NUMERIC_TYPE(type) {
        dtb_buffer *block = MAKE(new, type, AXES(2, 1, 3), NULL);
        CHECK_OK(dtb_buffer_set_f64(block, AXES(0, 0, 1), 1));
        CHECK_OK(dtb_buffer_set_i64(block, AXES(0, 0, 2), 2));
        CHECK_OK(dtb_buffer_set_u64(block, AXES(1, 0, 0), 3));
        CHECK_OK(dtb_buffer_set_string(block, AXES(1, 0, 1), "1", 1));
        CHECK_OK(dtb_buffer_add_f64(block, AXES(1, 0, 1), 3));
        CHECK_OK(dtb_buffer_add_i64(block, AXES(1, 0, 2), 5));
        if (type == DTB_BOOL) CHECK_VALUES(block, 0, 1, 1, 1, 1, 1);
        else CHECK_VALUES(block, 0, 1, 2, 3, 4, 5);
        dtb_buffer_free(block);
    }
}

static void each_axis_is_checked(void) {
    dtb_buffer *block = counting(DTB_F32, AXES(2, 3));
    double value = 7;
    CHECK_FAILS(dtb_buffer_get_f64(block, AXES(0, 3), &value), DTB_ERROR_OUT_OF_RANGE,
                "index[1] is 3, but that axis has length 3");
    CHECK_FAILS(dtb_buffer_set_f64(block, AXES(2, 0), 9), DTB_ERROR_OUT_OF_RANGE, "index[0] is 2");
    CHECK_FAILS(dtb_buffer_add_i64(block, AXES(1, SIZE_MAX), 9), DTB_ERROR_OUT_OF_RANGE, "index[1]");
    CHECK_FAILS(dtb_buffer_add_f64(block, AXES(1), 9), DTB_ERROR_INVALID_ARGUMENT, "rank is 1, but the buffer's is 2");
    CHECK_FAILS(dtb_buffer_get_f64(block, NULL, 2, &value), DTB_ERROR_NULL_POINTER, "index is NULL");
    CHECK_FAILS(dtb_buffer_get_f64(block, AXES(0, 0), NULL), DTB_ERROR_NULL_POINTER, "out is NULL");
    CHECK_FAILS(dtb_buffer_get_f64(NULL, AXES(0, 0), &value), DTB_ERROR_NULL_POINTER, "buffer is NULL");
    CHECK(value == 7);
    CHECK_VALUES(block, 0, 1, 2, 3, 4, 5);
    dtb_buffer_free(block);
}

/* Applies dtb_buffer_<verb> to one element of a C type, and compares bits. */
#define CHECK_BECOMES(type, dtype, before, verb, argument, after)            \
    do {                                                                     \
        type element = before, expected = after;                             \
        dtb_buffer *scalar = MAKE(wrap, &element, dtype, SCALAR, NULL);      \
        CHECK_OK(dtb_buffer_##verb(scalar, SCALAR, argument));               \
        CHECK(!memcmp(&element, &expected, sizeof element));                 \
        dtb_buffer_free(scalar);                                             \
    } while (0)

static void floats_round_as_in_systemds(void) {
    CHECK_BECOMES(uint32_t, DTB_F32, 0x3f800000, add_f64, 0x1p-24 + 0x1p-50, 0x3f800001);
    CHECK_BECOMES(uint32_t, DTB_F32, 0, set_i64, POWER(60) + POWER(36) + 1, 0x5d800001);
    CHECK_BECOMES(uint32_t, DTB_F32, 1, add_f64, 0x1p-149, 2);
    CHECK_BECOMES(uint32_t, DTB_F32, 0, set_f64, 0x1p-149, 1);
    CHECK_BECOMES(uint16_t, DTB_F16, 0, set_f64, 1 + 0x1p-11 + 0x1p-40, 0x3c01);
    CHECK_BECOMES(double, DTB_F64, 1, add_f64, 0x1p-53, 1);
    CHECK_BECOMES(uint32_t, DTB_F32, 0x7f800000, add_f64, -INFINITY, 0x7fc00000);
    CHECK_BECOMES(uint32_t, DTB_F32, 0xff800001, add_f64, NAN, 0xffc00001);
}

static void an_integer_is_added_to_a_float_exactly_and_rounded_once(void) {
    CHECK_BECOMES(float, DTB_F32, 0x1p60f, add_i64, POWER(36) + 1, 0x1.000002p60f);
    CHECK_BECOMES(float, DTB_F32, 0x1p60f, add_i64, POWER(36), 0x1p60f);
    CHECK_BECOMES(float, DTB_F32, 0x1p-100f, add_i64, POWER(24) + 1, 0x1.000002p24f);
    CHECK_BECOMES(float, DTB_F32, -0x1p-100f, add_i64, POWER(24) + 3, 0x1.000002p24f);
    CHECK_BECOMES(float, DTB_F32, 0x1p-100f, add_i64, POWER(60) + POWER(36), 0x1.000002p60f);
    CHECK_BECOMES(float, DTB_F32, -0x1p63f, add_i64, INT64_MAX, -1);
    CHECK_BECOMES(float, DTB_F32, -INFINITY, add_i64, INT64_MAX, -INFINITY);
    CHECK_BECOMES(double, DTB_F64, 0x1p-1000, add_i64, POWER(53) + 1, 0x1p53 + 2);
    CHECK_BECOMES(double, DTB_F64, -0x1p-1000, add_i64, POWER(53) + 3, 0x1p53 + 2);
    CHECK_BECOMES(double, DTB_F64, 0x1p115, add_i64, POWER(62) + 1, 0x1.0000000000001p115);
    CHECK_BECOMES(double, DTB_F64, 0.5, add_i64, INT64_MIN, -0x1p63);
}

static void integers_never_pass_through_a_double(void) {
    CHECK_BECOMES(int64_t, DTB_I64, 0, set_i64, INT64_MAX - 1, INT64_MAX - 1);
    CHECK_BECOMES(uint64_t, DTB_U64, 0, set_u64, UINT64_MAX - 1, UINT64_MAX - 1);
    CHECK_BECOMES(int64_t, DTB_I64, POWER(62) + 1, add_i64, POWER(60) + 1, POWER(62) + POWER(60) + 2);
    CHECK_BECOMES(int64_t, DTB_I64, POWER(62) + 1, add_f64, 1.5, POWER(62) + 2);
    CHECK_BECOMES(uint64_t, DTB_U64, UINT64_MAX, add_f64, -0.5, UINT64_MAX - 1);
}

static void an_integer_delta_wraps_and_a_float_one_saturates(void) {
    CHECK_BECOMES(int8_t, DTB_I8, 127, add_i64, 1, -128);
    CHECK_BECOMES(uint64_t, DTB_U64, 0, add_i64, -1, UINT64_MAX);
    CHECK_BECOMES(int8_t, DTB_I8, 127, add_f64, 1, 127);
    CHECK_BECOMES(int8_t, DTB_I8, -3, add_f64, 0.5, -2);
    CHECK_BECOMES(int8_t, DTB_I8, 3, add_f64, -0x1p-1074, 2);
    CHECK_BECOMES(int8_t, DTB_I8, 3, add_f64, NAN, 0);
    CHECK_BECOMES(uint8_t, DTB_U8, 3, add_f64, -4, 0);
    CHECK_BECOMES(int64_t, DTB_I64, -3, add_f64, -INFINITY, INT64_MIN);
    CHECK_BECOMES(uint64_t, DTB_U64, 3, add_f64, 1e300, UINT64_MAX);
    CHECK_BECOMES(uint8_t, DTB_BOOL, 200, add_i64, -1, 0);
}

static void a_float_read_as_an_integer_truncates_and_saturates(void) {
    float floats[] = {-2.9f, 1e30f, -INFINITY, NAN};
    const int64_t as_signed[] = {-2, INT64_MAX, INT64_MIN, 0};
    const uint64_t as_unsigned[] = {0, UINT64_MAX, 0, 0};
    dtb_buffer *block = MAKE(wrap, floats, DTB_F32, AXES(4), NULL);
    for (size_t i = 0; i < COUNT_OF(floats); i++) {
        int64_t i64;
        uint64_t u64;
        CHECK(dtb_buffer_get_i64(block, &i, 1, &i64) == DTB_OK && i64 == as_signed[i]);
        CHECK(dtb_buffer_get_u64(block, &i, 1, &u64) == DTB_OK && u64 == as_unsigned[i]);
    }
    dtb_buffer_free(block);
}

static void nan_counts_and_negative_zero_does_not(void) {
    const double values[] = {0, -0.0, NAN, 1, -0.0, -1, INFINITY, 0};
    for (dtb_dtype type = DTB_F16; type <= DTB_F8_E5M2FNUZ; type++) {
        dtb_buffer *block = MAKE(from_data, values, DTB_F64, type, AXES(2, 4), NULL);
        dtb_buffer *row = MAKE(slice, block, 0, 0, 1), *columns = MAKE(slice, block, 1, 0, 2);
        CHECK(nonzeros(block) == 4 && nonzeros(row) == 2 && nonzeros(columns) == 1);
        FREE(block, row, columns);
    }
}

/* The count overflows any narrow counter. */
static void a_long_run_is_filled_and_counted(void) {
    FOR_EACH_NUMERIC_TYPE(type) {
        dtb_buffer *block = MAKE(new, type, AXES(70003), NULL), *inner = MAKE(view, block, 1, 70001);
        fill(inner, 1);
        CHECK(nonzeros(block) == 70001 && f64_at(block, AXES(70001)) == 1);
        FREE(block, inner);
    }
}

static void rows_and_rectangles_are_slices(void) {
    dtb_buffer *block = MAKE(new, DTB_F32, AXES(3, 4), NULL), *first_row = MAKE(slice, block, 0, 0, 1);
    dtb_buffer *rows = MAKE(slice, block, 0, 1, 2), *rectangle = MAKE(slice, rows, 1, 1, 2);
    dtb_buffer *integers = counting(DTB_I64, AXES(2, 2));
    fill(rows, 9);
    CHECK_OK(dtb_buffer_write(first_row, 0, 4, (double[]){0.5, 1.5, 2.5, 3.5}, DTB_F64, NULL));
    CHECK_OK(dtb_buffer_copy(integers, rectangle, NULL));
    CHECK_VALUES(block, 0.5, 1.5, 2.5, 3.5, 9, 0, 1, 9, 9, 2, 3, 9);
    CHECK_EQ(nonzeros(rectangle), 3);
    fill(rectangle, -0.0);
    CHECK_VALUES(rows, 9, -0.0, -0.0, 9, 9, -0.0, -0.0, 9);
    FREE(block, first_row, rows, rectangle, integers);
}

static void reset_reuses_the_capacity(void) {
    dtb_buffer *block = counting(DTB_F32, AXES(2, 3));
    const void *data = dtb_buffer_data(block);
    CHECK_FAILS(dtb_buffer_reset(block, AXES(SIZE_MAX, 2)), DTB_ERROR_OUT_OF_RANGE, "overflows");
    CHECK_VALUES(block, 0, 1, 2, 3, 4, 5);
    CHECK_OK(dtb_buffer_reset(block, dtb_buffer_shape(block) + 1, 1));
    CHECK_VALUES(block, 0, 0, 0);
    CHECK_OK(dtb_buffer_reset(block, AXES(3, 2)));
    CHECK_VALUES(block, 0, 0, 0, 0, 0, 0);
    CHECK(dtb_buffer_data(block) == data && dtb_buffer_capacity(block) == 6);
    CHECK_OK(dtb_buffer_reset(block, AXES(7)));
    CHECK(dtb_buffer_capacity(block) == 7 && nonzeros(block) == 0);
    dtb_buffer_free(block);
}

static void reset_leaves_shared_and_wrapped_memory_alone(void) {
    dtb_buffer *block = counting(DTB_F32, AXES(3)), *view = MAKE(view, block, 1, 2);
    CHECK_OK(dtb_buffer_reset(block, AXES(3)));
    fill(block, 9);
    CHECK_VALUES(view, 1, 2);

    int releases = 0;
    float data[] = {1, 2};
    dtb_buffer *wrapped = MAKE(wrap, data, DTB_F32, AXES(2),
                               WRAP_OPTIONS(.release = count_release, .context = &releases, .read_only = 1));
    CHECK_OK(dtb_buffer_reset(wrapped, AXES(2)));
    fill(wrapped, 9);
    CHECK(releases == 1 && data[0] == 1 && data[1] == 2);
    FREE(block, view, wrapped);
}

int main(void) {
    every_type_gets_sets_and_adds();
    each_axis_is_checked();
    for (size_t i = 0; i < COUNT_OF(FLOAT_STATES); i++) {
        set_float_control(FLOAT_STATES[i]);
        floats_round_as_in_systemds();
        an_integer_is_added_to_a_float_exactly_and_rounded_once();
        integers_never_pass_through_a_double();
        an_integer_delta_wraps_and_a_float_one_saturates();
        a_float_read_as_an_integer_truncates_and_saturates();
    }
    set_float_control(FLOAT_STATES[0]);
    nan_counts_and_negative_zero_does_not();
    a_long_run_is_filled_and_counted();
    rows_and_rectangles_are_slices();
    reset_reuses_the_capacity();
    reset_leaves_shared_and_wrapped_memory_alone();
}
