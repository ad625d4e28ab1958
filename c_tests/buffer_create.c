/* Making buffers: new, like another, from data, and over the caller's memory. */
#include "support/buffers.h"

static void a_new_buffer_is_zeroed_aligned_and_row_major(void) {
    FOR_EACH_NUMERIC_TYPE(type) for (dtb_allocation mode = DTB_ALLOC_DEFAULT; mode <= DTB_ALLOC_DIRECT; mode++) {
        static const unsigned char zeros[2 * 3 * 5 * 8];
        dtb_buffer *dirty = MAKE(new, type, AXES(2, 3, 5), BUFFER_OPTIONS(.allocation = mode, .skip_zeroing = 1));
        fill(dirty, 1);
        dtb_buffer *like = MAKE(new_like, dirty, BUFFER_OPTIONS(.allocation = mode));
        dtb_buffer_free(dirty);
        dtb_buffer *both[] = {like, MAKE(new, type, AXES(2, 3, 5), BUFFER_OPTIONS(.allocation = mode))};
        for (size_t i = 0; i < COUNT_OF(both); i++) {
            CHECK_EQ(dtb_buffer_dtype(both[i]), type);
            CHECK_SHAPE(both[i], 2, 3, 5);
            CHECK(dtb_buffer_count(both[i]) == 30 && dtb_buffer_capacity(both[i]) == 30);
            CHECK(!memcmp(dtb_buffer_strides(both[i]), (ptrdiff_t[]){15, 5, 1}, 3 * sizeof(ptrdiff_t)));
            CHECK(!memcmp(dtb_buffer_data(both[i]), zeros, 30 * dtb_dtype_bits(type) / 8));
            CHECK_EQ((uintptr_t)dtb_buffer_data_mut(both[i]) % (mode == DTB_ALLOC_DIRECT ? 4096 : 64), 0);
            dtb_buffer_free(both[i]);
        }
    }
}

static void ranks_run_from_0_to_the_limit(void) {
    size_t shape[DTB_MAX_RANK + 1], last[DTB_MAX_RANK];
    for (size_t axis = 0; axis < COUNT_OF(shape); axis++) shape[axis] = axis % 8 ? 1 : 2;
    for (size_t rank = 0; rank <= DTB_MAX_RANK; rank++) {
        dtb_buffer *buffer = counting(DTB_I32, shape, rank);
        for (size_t axis = 0; axis < rank; axis++) last[axis] = shape[axis] - 1;
        CHECK(has_shape(buffer, shape, rank));
        CHECK_EQ(f64_at(buffer, last, rank) + 1, 1 << (rank + 7) / 8);
        dtb_buffer_free(buffer);
    }
    CHECK_REFUSED(DTB_ERROR_OUT_OF_RANGE, "rank is 33, but the limit is 32", new, DTB_I32, shape, 33, NULL);
    CHECK_REFUSED(DTB_ERROR_OUT_OF_RANGE, "the limit is 32", new, DTB_I32, shape, SIZE_MAX, NULL);
}

static void an_empty_shape_stays_empty(void) {
    dtb_buffer *empty[] = {NULL, NULL, NULL};
    empty[0] = MAKE(new, DTB_F32, AXES(3, 0, 2), BUFFER_OPTIONS(.allocation = DTB_ALLOC_DIRECT));
    empty[1] = MAKE(from_data, NULL, DTB_F64, DTB_F16, AXES(3, 0, 2), NULL);
    empty[2] = MAKE(wrap, NULL, DTB_I64, AXES(3, 0, 2), NULL);
    for (size_t i = 0; i < COUNT_OF(empty); i++) {
        CHECK_SHAPE(empty[i], 3, 0, 2);
        fill(empty[i], 1);
        CHECK(dtb_buffer_count(empty[i]) == 0 && nonzeros(empty[i]) == 0);
        CHECK_OK(dtb_buffer_read(empty[i], 0, 0, NULL, DTB_F32, NULL));
        CHECK_FAILS(dtb_buffer_set_f64(empty[i], AXES(0, 0, 0), 1), DTB_ERROR_OUT_OF_RANGE, "index[1] is 0");
    }
    free_each(empty, COUNT_OF(empty));
}

static void data_of_any_type_is_converted_and_copied(void) {
    FOR_EACH_NUMERIC_TYPE(from) FOR_EACH_NUMERIC_TYPE(to) {
        dtb_buffer *source = counting(from, AXES(4));
        dtb_buffer *buffer = MAKE(from_data, dtb_buffer_data(source), from, to, AXES(2, 2), NULL);
        dtb_buffer_free(source);
        if (from == DTB_BOOL || to == DTB_BOOL) CHECK_VALUES(buffer, 0, 1, 1, 1);
        else CHECK_VALUES(buffer, 0, 1, 2, 3);
        dtb_buffer_free(buffer);
    }
    const double just_above_a_tie = 1 + 0x1p-11 + 0x1p-40;
    dtb_buffer *half = MAKE(from_data, &just_above_a_tie, DTB_F64, DTB_F16, SCALAR, NULL);
    CHECK_EQ(*(const uint16_t *)dtb_buffer_data(half), 0x3c01);
    dtb_buffer_free(half);
}

static void wrapped_memory_is_released_once_after_its_last_view(void) {
    int releases = 0;
    int16_t data[] = {1, 2, 3, 4};
    dtb_wrap_options *options = WRAP_OPTIONS(.release = count_release, .context = &releases);
    dtb_buffer *wrapped = MAKE(wrap, data, DTB_I16, AXES(2, 2), options), *row = MAKE(slice, wrapped, 0, 1, 1);
    CHECK(dtb_buffer_data(wrapped) == data);
    dtb_buffer_free(wrapped);
    fill(row, 9);
    CHECK(releases == 0 && data[1] == 2 && data[2] == 9);
    dtb_buffer_free(row);
    CHECK_EQ(releases, 1);

    CHECK_REFUSED(DTB_ERROR_NULL_POINTER, "data is NULL", wrap, NULL, DTB_I16, AXES(4), options);
    CHECK_REFUSED(DTB_ERROR_UNSUPPORTED, "type is utf8", wrap, data, DTB_UTF8, AXES(4), options);
    CHECK_REFUSED(DTB_ERROR_OUT_OF_RANGE, "address space", wrap, (void *)(UINTPTR_MAX - 4), DTB_I16, AXES(4), options);
    CHECK_FAILS(dtb_buffer_wrap(data, DTB_I16, AXES(4), options, NULL), DTB_ERROR_NULL_POINTER, "out is NULL");
    options->reserved = 7;
    CHECK_REFUSED(DTB_ERROR_INVALID_ARGUMENT, "reserved is 7", wrap, data, DTB_I16, AXES(4), options);
    CHECK_EQ(releases, 1);
}

static void read_only_memory_refuses_every_write(void) {
    static const float constants[] = {1, 2};
    dtb_buffer *wrapped = MAKE(wrap, (void *)constants, DTB_F32, AXES(2), WRAP_OPTIONS(.read_only = 1));
    dtb_buffer *view = MAKE(bitcast, wrapped, DTB_I32), *copy = MAKE(cast, wrapped, DTB_F32, NULL, NULL);
    CHECK(dtb_buffer_data(view) == constants && !dtb_buffer_data_mut(view) && dtb_buffer_data_mut(copy));
    CHECK_FAILS(dtb_buffer_copy(copy, view, NULL), DTB_ERROR_READ_ONLY, "dst is read-only");
    CHECK_FAILS(dtb_buffer_write(view, 0, 2, constants, DTB_F32, NULL), DTB_ERROR_READ_ONLY, "buffer is read-only");
    CHECK_FAILS(dtb_buffer_fill(view, constants, DTB_F32), DTB_ERROR_READ_ONLY, "dtb_buffer_fill");
    CHECK_FAILS(dtb_buffer_set_f64(view, AXES(0), 3), DTB_ERROR_READ_ONLY, "dtb_buffer_set_f64");
    CHECK_FAILS(dtb_buffer_set_i64(view, AXES(0), 3), DTB_ERROR_READ_ONLY, "dtb_buffer_set_i64");
    CHECK_FAILS(dtb_buffer_set_u64(view, AXES(0), 3), DTB_ERROR_READ_ONLY, "dtb_buffer_set_u64");
    CHECK_FAILS(dtb_buffer_add_f64(view, AXES(0), 3), DTB_ERROR_READ_ONLY, "dtb_buffer_add_f64");
    CHECK_FAILS(dtb_buffer_add_i64(view, AXES(0), 3), DTB_ERROR_READ_ONLY, "dtb_buffer_add_i64");
    CHECK_FAILS(dtb_buffer_set_string(view, AXES(0), "3", 1), DTB_ERROR_READ_ONLY, "dtb_buffer_set_string");
    FREE(wrapped, view, copy);
}

static void sizes_that_overflow_are_refused(void) {
    const size_t root = (size_t)1 << 4 * sizeof(size_t), most = PTRDIFF_MAX;
    CHECK_REFUSED(DTB_ERROR_OUT_OF_RANGE, "shape is [", new, DTB_U8, AXES(root, root), NULL);
    CHECK_REFUSED(DTB_ERROR_OUT_OF_RANGE, "overflows", new, DTB_U8, AXES(most + 1), NULL);
    CHECK_REFUSED(DTB_ERROR_OUT_OF_RANGE, "overflows", new, DTB_F64, AXES(most / 8 + 1), NULL);
    CHECK_REFUSED(DTB_ERROR_OUT_OF_RANGE, "overflows", new, DTB_UTF8, AXES(most / 2), NULL);
    CHECK_REFUSED(DTB_ERROR_OUT_OF_RANGE, "overflows", new, DTB_U8, AXES(0, root, root), NULL);
    CHECK_REFUSED(DTB_ERROR_OUT_OF_RANGE, "overflows", from_data, &root, DTB_U8, DTB_F64, AXES(most / 4), NULL);
    CHECK_REFUSED(DTB_ERROR_OUT_OF_RANGE, "overflows", wrap, (void *)&root, DTB_I16, AXES(most), NULL);
    CHECK_REFUSED(DTB_ERROR_OUT_OF_MEMORY, "cannot allocate", new, DTB_U8, AXES(most), NULL);
    CHECK_REFUSED(DTB_ERROR_OUT_OF_MEMORY, "bytes", new, DTB_U8, AXES(most),
                  BUFFER_OPTIONS(.allocation = DTB_ALLOC_HEAP));
}

static void bad_arguments_are_named(void) {
    const float one = 1;
    CHECK_REFUSED(DTB_ERROR_INVALID_ARGUMENT, "type is 0", new, 0, AXES(1), NULL);
    CHECK_REFUSED(DTB_ERROR_INVALID_ARGUMENT, "data_type is 99", from_data, &one, 99, DTB_F32, AXES(1), NULL);
    CHECK_REFUSED(DTB_ERROR_UNSUPPORTED, "data_type is utf8", from_data, &one, DTB_UTF8, DTB_F32, AXES(1), NULL);
    CHECK_REFUSED(DTB_ERROR_INVALID_ARGUMENT, "allocation is 3", new, DTB_F32, AXES(1),
                  BUFFER_OPTIONS(.allocation = 3));
    CHECK_REFUSED(DTB_ERROR_INVALID_ARGUMENT, "struct_size is 0", new, DTB_F32, AXES(1), &(dtb_buffer_options){0});
    CHECK_REFUSED(DTB_ERROR_NULL_POINTER, "shape is NULL", new, DTB_F32, NULL, 1, NULL);
    CHECK_REFUSED(DTB_ERROR_NULL_POINTER, "data is NULL", from_data, NULL, DTB_F32, DTB_F32, AXES(1), NULL);
    CHECK_REFUSED(DTB_ERROR_NULL_POINTER, "model is NULL", new_like, NULL, NULL);
    CHECK_FAILS(dtb_buffer_new(DTB_F32, AXES(1), NULL, NULL), DTB_ERROR_NULL_POINTER, "out is NULL");

    dtb_buffer_free(NULL);
    CHECK(!dtb_buffer_dtype(NULL) && !dtb_buffer_count(NULL) && !dtb_buffer_capacity(NULL) && !dtb_buffer_rank(NULL));
    CHECK(!dtb_buffer_shape(NULL) && !dtb_buffer_strides(NULL) && !dtb_buffer_data(NULL) && !dtb_buffer_data_mut(NULL));
}

int main(void) {
    a_new_buffer_is_zeroed_aligned_and_row_major();
    ranks_run_from_0_to_the_limit();
    an_empty_shape_stays_empty();
    data_of_any_type_is_converted_and_copied();
    wrapped_memory_is_released_once_after_its_last_view();
    read_only_memory_refuses_every_write();
    sizes_that_overflow_are_refused();
    bad_arguments_are_named();
}
