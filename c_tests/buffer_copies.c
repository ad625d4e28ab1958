/* Casts, copies, reads and writes. buffer_model.c tries them on every kind of layout, with every option. */
#include "support/buffers.h"

static void a_cast_keeps_the_shape(void) {
    const dtb_dtype libnd4j_targets[] = {DTB_F64, DTB_F16, DTB_F32, DTB_I32, DTB_I64, DTB_U32, DTB_U64};
    dtb_buffer *matrix = counting(DTB_BF16, AXES(2, 1, 2)), *empty = counting(DTB_BF16, AXES(2, 0, 3));
    for (size_t i = 0; i < COUNT_OF(libnd4j_targets); i++) {
        dtb_buffer *cast = MAKE(cast, matrix, libnd4j_targets[i], NULL, NULL);
        dtb_buffer *cast_empty = MAKE(cast, empty, libnd4j_targets[i], NULL, NULL);
        CHECK_EQ(dtb_buffer_dtype(cast), libnd4j_targets[i]);
        CHECK_SHAPE(cast, 2, 1, 2);
        CHECK_SHAPE(cast_empty, 2, 0, 3);
        CHECK_VALUES(cast, 0, 1, 2, 3);
        FREE(cast, cast_empty);
    }
    FREE(matrix, empty);
}

/* The sides are several patches long, and end within one. */
static void elements_of_every_width_are_transposed(void) {
    enum { ROWS = 277, COLUMNS = 531 };
    const dtb_dtype types[] = {DTB_U8, DTB_U16, DTB_U32, DTB_U64};
    static uint8_t source[ROWS][COLUMNS], result[COLUMNS][ROWS];
    for (size_t i = 0; i < sizeof source; i++) source[i / COLUMNS][i % COLUMNS] = (uint8_t)(i % 251);
    for (size_t from = 0; from < COUNT_OF(types); from++) {
        dtb_buffer *matrix = MAKE(from_data, source, DTB_U8, types[from], AXES(ROWS, COLUMNS), NULL);
        dtb_buffer *transposed = MAKE(permute, matrix, AXES(1, 0));
        dtb_buffer *cast = MAKE(cast, transposed, types[(from + 1) % COUNT_OF(types)], NULL, NULL);
        CHECK_OK(dtb_buffer_read(cast, 0, sizeof result, result, DTB_U8, NULL));
        for (size_t row = 0; row < ROWS; row++)
            for (size_t column = 0; column < COLUMNS; column++) CHECK_EQ(result[column][row], source[row][column]);
        FREE(matrix, transposed, cast);
    }
}

static void a_copy_may_overlap(void) {
    dtb_buffer *square = counting(DTB_F32, AXES(3, 3)), *transposed = MAKE(permute, square, AXES(1, 0));
    CHECK_OK(dtb_buffer_copy(transposed, square, NULL));
    CHECK_VALUES(square, 0, 3, 6, 1, 4, 7, 2, 5, 8);
    dtb_buffer *head = MAKE(view, square, 0, 8), *tail = MAKE(view, square, 1, 8);
    CHECK_OK(dtb_buffer_copy(head, tail, NULL));
    dtb_buffer *integers = MAKE(bitcast, square, DTB_I32);
    CHECK_OK(dtb_buffer_copy(square, integers, NULL));
    CHECK_VALUES(integers, 0, 0, 3, 6, 1, 4, 7, 2, 5);
    FREE(square, transposed, head, tail, integers);
}

static void a_range_runs_in_row_major_order(void) {
    dtb_buffer *matrix = counting(DTB_I16, AXES(2, 3)), *transposed = MAKE(permute, matrix, AXES(1, 0));
    float part[3];
    CHECK_OK(dtb_buffer_read(transposed, 1, 3, part, DTB_F32, NULL));
    CHECK(part[0] == 3 && part[1] == 1 && part[2] == 4);
    /* Big-endian floats, as in ND4J's byte arrays: 7.5 and -2. */
    const unsigned char bytes[] = {0x40, 0xf0, 0, 0, 0xc0, 0, 0, 0};
    CHECK_OK(dtb_buffer_write(transposed, 3, 2, bytes, DTB_F32, CONVERT_OPTIONS(.src_byte_order = DTB_ORDER_BIG)));
    CHECK_VALUES(matrix, 0, 1, -2, 3, 7, 5);
    FREE(matrix, transposed);
}

static void a_refused_copy_changes_nothing(void) {
    dtb_buffer *matrix = counting(DTB_I16, AXES(2, 3)), *other = MAKE(new, DTB_I16, AXES(3, 2), NULL);
    float array[7] = {0};
    CHECK_FAILS(dtb_buffer_copy(other, matrix, NULL), DTB_ERROR_INVALID_ARGUMENT,
                "src has shape [3, 2], but dst has shape [2, 3]");
    CHECK_FAILS(dtb_buffer_copy(NULL, matrix, NULL), DTB_ERROR_NULL_POINTER, "src is NULL");
    CHECK_FAILS(dtb_buffer_copy(matrix, NULL, NULL), DTB_ERROR_NULL_POINTER, "dst is NULL");
    CHECK_FAILS(dtb_buffer_write(matrix, 0, 7, array, DTB_F32, NULL), DTB_ERROR_OUT_OF_RANGE, "count is 7");
    CHECK_FAILS(dtb_buffer_write(matrix, SIZE_MAX, 2, array, DTB_F32, NULL), DTB_ERROR_OUT_OF_RANGE, "start is");
    CHECK_FAILS(dtb_buffer_write(matrix, 0, 6, NULL, DTB_F32, NULL), DTB_ERROR_NULL_POINTER, "src is NULL");
    CHECK_FAILS(dtb_buffer_write(matrix, 0, 6, array, DTB_UTF8, NULL), DTB_ERROR_UNSUPPORTED, "src_type is utf8");
    CHECK_FAILS(dtb_buffer_write(matrix, 0, 6, array, DTB_F32, CONVERT_OPTIONS(.rounding = 99)),
                DTB_ERROR_INVALID_ARGUMENT, "rounding is 99");
    CHECK_FAILS(dtb_buffer_read(matrix, 4, 3, array, DTB_F32, NULL), DTB_ERROR_OUT_OF_RANGE,
                "start is 4 and count is 3");
    CHECK_FAILS(dtb_buffer_read(matrix, 0, 6, array, DTB_UTF8, NULL), DTB_ERROR_UNSUPPORTED, "dst_type is utf8");
    CHECK_FAILS(dtb_buffer_fill(matrix, array, DTB_UTF8), DTB_ERROR_UNSUPPORTED, "value_type is utf8");
    CHECK_FAILS(dtb_buffer_fill(matrix, NULL, DTB_F32), DTB_ERROR_NULL_POINTER, "value is NULL");
    CHECK_REFUSED(DTB_ERROR_INVALID_ARGUMENT, "type is 99", cast, matrix, 99, NULL, NULL);
    CHECK_VALUES(matrix, 0, 1, 2, 3, 4, 5);
    CHECK(!memcmp(array, (float[7]){0}, sizeof array));
    FREE(matrix, other);
}

static void take_looks_up_rows(void) {
    dtb_buffer *table = counting(DTB_BF16, AXES(4, 2)), *rows = MAKE(new, DTB_F32, AXES(3, 2), NULL);
    CHECK_OK(dtb_buffer_take(table, (const int32_t[]){3, 0, 3}, DTB_I32, 3, rows, NULL));
    CHECK_VALUES(rows, 6, 7, 0, 1, 6, 7);

    /* Only the rows that are taken are parsed. */
    const char *const words[] = {"1.5", "2", "pear", "4", "5", "-6"};
    dtb_buffer *list = MAKE(from_strings, words, NULL, 6, NULL), *texts = MAKE(reshape, list, AXES(3, 2));
    CHECK_OK(dtb_buffer_take(texts, (const uint8_t[]){2, 2, 0}, DTB_U8, 3, rows, NULL));
    CHECK_FAILS(dtb_buffer_take(texts, (const uint8_t[]){0, 0, 1}, DTB_U8, 3, rows, NULL), DTB_ERROR_PARSE, "[1, 0]");
    CHECK_VALUES(rows, 5, -6, 5, -6, 1.5, 2);
    FREE(table, rows, list, texts);
}

static void take_may_overwrite_its_indices(void) {
    enum { COUNT = 1000 };
    int32_t table[COUNT], indices[COUNT];
    for (int32_t i = 0; i < COUNT; i++) table[i] = i << 20, indices[i] = i * 7 % COUNT;
    dtb_buffer *src = MAKE(wrap, table, DTB_I32, AXES(COUNT), NULL);
    dtb_buffer *forward = MAKE(wrap, indices, DTB_I32, AXES(COUNT), NULL), *dst = MAKE(step, forward, 0, -1);
    CHECK_OK(dtb_buffer_take(src, indices, DTB_I32, COUNT, dst, NULL));
    for (int32_t i = 0; i < COUNT; i++) CHECK_EQ(indices[COUNT - 1 - i], i * 7 % COUNT << 20);
    FREE(src, forward, dst);
}

static void a_refused_take_changes_nothing(void) {
    dtb_buffer *table = counting(DTB_U8, AXES(300, 2)), *rows = counting(DTB_F32, AXES(2, 2));
    dtb_buffer *scalar = MAKE(new, DTB_U8, SCALAR, NULL);
    const int8_t small[] = {1, -1};
    const int64_t large[] = {1, 300};
    CHECK_FAILS(dtb_buffer_take(table, small, DTB_I8, 2, rows, NULL), DTB_ERROR_OUT_OF_RANGE, "indices[1] is -1");
    CHECK_FAILS(dtb_buffer_take(table, large, DTB_I64, 2, rows, NULL), DTB_ERROR_OUT_OF_RANGE,
                "indices[1] is 300, but src has 300 rows");
    CHECK_FAILS(dtb_buffer_take(table, small, DTB_I8, 1, rows, NULL), DTB_ERROR_INVALID_ARGUMENT,
                "count is 1 and src has shape [300, 2], but dst has shape [2, 2]");
    CHECK_FAILS(dtb_buffer_take(scalar, small, DTB_I8, 1, scalar, NULL), DTB_ERROR_INVALID_ARGUMENT, "rank 0");
    const dtb_dtype others[] = {DTB_BOOL, DTB_F32, DTB_U4, DTB_UTF8};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        CHECK_FAILS(dtb_buffer_take(table, large, others[i], 2, rows, NULL), DTB_ERROR_INVALID_ARGUMENT, "index_type");
    CHECK_VALUES(rows, 0, 1, 2, 3);
    FREE(table, rows, scalar);
}

static void copies_add_up_their_loss(void) {
    const float values[] = {257, 1, 1e-9f, 70000};
    dtb_buffer *matrix = MAKE(from_data, values, DTB_F32, DTB_F32, AXES(2, 2), NULL);
    dtb_buffer *transposed = MAKE(permute, matrix, AXES(1, 0)), *halves = MAKE(new, DTB_F16, AXES(2, 2), NULL);
    dtb_buffer *texts = MAKE(cast, matrix, DTB_UTF8, NULL, NULL);
    dtb_loss loss = {.struct_size = sizeof loss};
    CHECK_OK(dtb_buffer_copy_with_loss(transposed, halves, CONVERT_OPTIONS(.overflow = DTB_OVERFLOW_SATURATE), &loss));
    CHECK_VALUES(halves, 257, 0, 1, 65504);
    CHECK_OK(dtb_buffer_copy_with_loss(matrix, matrix, NULL, &loss));
    CHECK_FAILS(dtb_buffer_copy_with_loss(texts, halves, NULL, &loss), DTB_ERROR_UNSUPPORTED, "src holds utf8");
    CHECK(loss.count == 8 && loss.inexact == 2 && loss.zeroed == 1 && loss.overflowed == 1 && loss.max_error == 4496);
    FREE(matrix, transposed, halves, texts);
}

int main(void) {
    take_looks_up_rows();
    take_may_overwrite_its_indices();
    a_refused_take_changes_nothing();
    copies_add_up_their_loss();
    a_cast_keeps_the_shape();
    elements_of_every_width_are_transposed();
    a_copy_may_overlap();
    a_range_runs_in_row_major_order();
    a_refused_copy_changes_nothing();
}
