/* Views and bitcasts. buffer_model.c tries them in every combination. */
#include "support/buffers.h"

static void views_share_storage_and_outlive_their_parents(void) {
    dtb_buffer *matrix = counting(DTB_F16, AXES(3, 4)), *flat = MAKE(view, matrix, 2, 8);
    dtb_buffer *nested = MAKE(view, flat, 3, 2), *columns = MAKE(slice, matrix, 1, 1, 2);
    dtb_buffer *transposed = MAKE(permute, columns, AXES(1, 0));
    FREE(matrix, flat, columns);
    CHECK_VALUES(nested, 5, 6);
    CHECK_SHAPE(transposed, 2, 3);
    fill(nested, -1);
    CHECK_VALUES(transposed, 1, -1, 9, 2, -1, 10);
    FREE(nested, transposed);
}

static void a_step_skips_or_reverses(void) {
    dtb_buffer *matrix = counting(DTB_I16, AXES(2, 5)), *even = MAKE(step, matrix, 1, 2);
    dtb_buffer *back = MAKE(step, matrix, 1, -3), *upside_down = MAKE(step, back, 0, -1);
    dtb_buffer *first = MAKE(step, matrix, 0, PTRDIFF_MAX), *last = MAKE(step, matrix, 0, PTRDIFF_MIN);
    CHECK_VALUES(even, 0, 2, 4, 5, 7, 9);
    CHECK_VALUES(upside_down, 9, 6, 4, 1);
    CHECK_VALUES(first, 0, 1, 2, 3, 4);
    CHECK_VALUES(last, 5, 6, 7, 8, 9);
    CHECK(dtb_buffer_is_contiguous(last) && !dtb_buffer_is_contiguous(even));
    dtb_buffer *texts = MAKE(cast, matrix, DTB_UTF8, NULL, NULL), *texts_back = MAKE(step, texts, 1, -4);
    CHECK_VALUES(texts_back, 4, 0, 9, 5);
    CHECK_REFUSED(DTB_ERROR_INVALID_ARGUMENT, "step is 0", step, matrix, 0, 0);
    CHECK_REFUSED(DTB_ERROR_OUT_OF_RANGE, "axis is 2, but the buffer's rank is 2", step, matrix, 2, 1);
    FREE(matrix, even, back, upside_down, first, last, texts, texts_back);
}

static void a_read_only_view_sees_writes_but_makes_none(void) {
    dtb_buffer *row = counting(DTB_F32, AXES(3)), *locked = MAKE(read_only, row), *part = MAKE(slice, locked, 0, 1, 2);
    CHECK_FAILS(dtb_buffer_set_f64(part, AXES(0), 7), DTB_ERROR_READ_ONLY, "buffer is read-only");
    CHECK_FAILS(dtb_buffer_copy(row, locked, NULL), DTB_ERROR_READ_ONLY, "dst is read-only");
    CHECK(dtb_buffer_data(locked) == dtb_buffer_data_mut(row) && !dtb_buffer_data_mut(locked));
    fill(row, 7);
    CHECK_VALUES(part, 7, 7);
    FREE(row, locked, part);
}

static void an_empty_view_stays_empty(void) {
    dtb_buffer *matrix = counting(DTB_I32, AXES(2, 2)), *at_end = MAKE(view, matrix, 4, 0);
    dtb_buffer *no_columns = MAKE(slice, matrix, 1, 2, 0), *reshaped = MAKE(reshape, no_columns, AXES(0, 7));
    CHECK_SHAPE(at_end, 0);
    CHECK_SHAPE(no_columns, 2, 0);
    fill(at_end, 9), fill(reshaped, 9);
    CHECK_VALUES(matrix, 0, 1, 2, 3);
    FREE(matrix, at_end, no_columns, reshaped);
}

static void a_view_that_needs_a_copy_says_so(void) {
    dtb_buffer *matrix = counting(DTB_U8, AXES(2, 6)), *columns = MAKE(slice, matrix, 1, 0, 4);
    dtb_buffer *split = MAKE(reshape, columns, AXES(2, 2, 1, 2));
    CHECK_VALUES(split, 0, 1, 2, 3, 6, 7, 8, 9);
    CHECK_REFUSED(DTB_ERROR_UNSUPPORTED, "shape is [8], which would need a copy", reshape, columns, AXES(8));
    CHECK_REFUSED(DTB_ERROR_UNSUPPORTED, "would need a copy", view, columns, 0, 8);
    CHECK_REFUSED(DTB_ERROR_UNSUPPORTED, "would need a copy", bitcast, columns, DTB_F32);
    FREE(matrix, columns, split);
}

static void bad_axes_and_ranges_are_named(void) {
    dtb_buffer *matrix = counting(DTB_F32, AXES(2, 3));
    CHECK_REFUSED(DTB_ERROR_OUT_OF_RANGE, "offset is 4 and count is 3, but the buffer has 6", view, matrix, 4, 3);
    CHECK_REFUSED(DTB_ERROR_OUT_OF_RANGE, "offset is 7", view, matrix, 7, 0);
    CHECK_REFUSED(DTB_ERROR_OUT_OF_RANGE, "offset is 2", view, matrix, 2, SIZE_MAX);
    CHECK_REFUSED(DTB_ERROR_OUT_OF_RANGE, "axis is 2, but the buffer's rank is 2", slice, matrix, 2, 0, 1);
    CHECK_REFUSED(DTB_ERROR_OUT_OF_RANGE, "start is 2 and count is 2, but axis 1 has length 3", slice, matrix, 1, 2, 2);
    CHECK_REFUSED(DTB_ERROR_OUT_OF_RANGE, "count is 2", slice, matrix, 1, SIZE_MAX, 2);
    CHECK_REFUSED(DTB_ERROR_INVALID_ARGUMENT, "shape is [4, 2], with 8 elements", reshape, matrix, AXES(4, 2));
    CHECK_REFUSED(DTB_ERROR_OUT_OF_RANGE, "overflows", reshape, matrix, AXES(SIZE_MAX / 2 + 4, 2)); /* wraps to 6 */
    CHECK_REFUSED(DTB_ERROR_INVALID_ARGUMENT, "rank is 1, but the buffer's is 2", permute, matrix, AXES(0));
    CHECK_REFUSED(DTB_ERROR_INVALID_ARGUMENT, "axes is [1, 1], which repeats 1", permute, matrix, AXES(1, 1));
    CHECK_REFUSED(DTB_ERROR_OUT_OF_RANGE, "axes[1] is 2", permute, matrix, AXES(0, 2));
    CHECK_REFUSED(DTB_ERROR_NULL_POINTER, "axes is NULL", permute, matrix, NULL, 2);
    CHECK_REFUSED(DTB_ERROR_NULL_POINTER, "buffer is NULL", slice, NULL, 0, 0, 0);
    dtb_buffer_free(matrix);
}

static void bitcast_follows_libnd4j(void) {
    int32_t data[] = {1, 2, 3, 4, 5, 6, 7, 8};
    dtb_buffer *pairs = MAKE(wrap, data, DTB_I32, AXES(1, 4, 2), NULL), *wider = MAKE(bitcast, pairs, DTB_I64);
    CHECK_SHAPE(wider, 1, 4);
    if (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__)
        CHECK_VALUES(wider, 8589934593, 17179869187, 25769803781, 34359738375);
    else CHECK_VALUES(wider, 4294967298, 12884901892, 21474836486, 30064771080);
    dtb_buffer *narrower = MAKE(bitcast, wider, DTB_F16), *equal = MAKE(bitcast, pairs, DTB_F32);
    CHECK_SHAPE(narrower, 1, 4, 4);
    CHECK_SHAPE(equal, 1, 4, 2);
    CHECK(dtb_buffer_data(narrower) == data && f64_at(equal, AXES(0, 0, 1)) == 0x1p-148);

    dtb_buffer *row = MAKE(new, DTB_F32, AXES(1, 4), NULL), *scalar = MAKE(new, DTB_F32, SCALAR, NULL);
    CHECK_REFUSED(DTB_ERROR_INVALID_ARGUMENT, "int64, which needs a last axis of 2, but the shape is [1, 4]", bitcast,
                  row, DTB_I64);
    CHECK_REFUSED(DTB_ERROR_INVALID_ARGUMENT, "the shape is []", bitcast, scalar, DTB_I64);
    CHECK_REFUSED(DTB_ERROR_UNSUPPORTED, "type is utf8", bitcast, row, DTB_UTF8);

    size_t ones[DTB_MAX_RANK];
    for (size_t axis = 0; axis < DTB_MAX_RANK; axis++) ones[axis] = 1;
    dtb_buffer *deepest = MAKE(reshape, scalar, ones, DTB_MAX_RANK);
    CHECK_REFUSED(DTB_ERROR_OUT_OF_RANGE, "adds an axis", bitcast, deepest, DTB_U8);
    FREE(pairs, wider, narrower, equal, row, scalar, deepest);
}

int main(void) {
    views_share_storage_and_outlive_their_parents();
    a_step_skips_or_reverses();
    a_read_only_view_sees_writes_but_makes_none();
    an_empty_view_stays_empty();
    a_view_that_needs_a_copy_says_so();
    bad_axes_and_ranges_are_named();
    bitcast_follows_libnd4j();
}
