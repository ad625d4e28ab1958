/* Buffers of the packed types and of e8m0. buffer_model.c tries them in every combination of calls. */
#define _GNU_SOURCE
#include "support/buffers.h"
#include "support/fenced.h"
#include "support/scratch_file.h"

static const unsigned char *bytes_in(const dtb_buffer *buffer) { return dtb_buffer_data(buffer); }

static void elements_lie_in_one_stream_of_bits(void) {
    dtb_buffer *nibbles = counting(DTB_U4, AXES(3, 3));
    CHECK(!memcmp(bytes_in(nibbles), "\x10\x32\x54\x76\x08", 5));
    CHECK(dtb_buffer_capacity(nibbles) == 10 && dtb_buffer_strides(nibbles)[0] == 3 && nonzeros(nibbles) == 8);
    /* The codes of these are 08, 3f, 20 and 01. */
    dtb_buffer *sixes = MAKE(from_data, (const float[]){1, -7.5, -0.0, 0.125}, DTB_F32, DTB_F6_E2M3, AXES(4), NULL);
    CHECK(!memcmp(bytes_in(sixes), "\xc8\x0f\x06", 3) && dtb_buffer_capacity(sixes) == 4 && nonzeros(sixes) == 3);
    FREE(nibbles, sixes);
}

static void views_must_be_runs_that_start_on_a_byte(void) {
    dtb_buffer *matrix = counting(DTB_U4, AXES(4, 3)), *rows = MAKE(slice, matrix, 0, 2, 1);
    dtb_buffer *reshaped = MAKE(reshape, matrix, AXES(6, 2)), *empty = MAKE(slice, matrix, 1, 1, 0);
    CHECK_VALUES(rows, 6, 7, 8);
    CHECK(f64_at(reshaped, AXES(5, 1)) == 11);
    CHECK_REFUSED(DTB_ERROR_UNSUPPORTED, "element 3, which is inside a byte of uint4", slice, matrix, 0, 1, 2);
    CHECK_REFUSED(DTB_ERROR_UNSUPPORTED, "inside a byte", view, matrix, 1, 2);
    CHECK_REFUSED(DTB_ERROR_UNSUPPORTED, "uint4 is packed, so it must be row-major", slice, matrix, 1, 0, 2);
    CHECK_REFUSED(DTB_ERROR_UNSUPPORTED, "uint4 is packed", permute, matrix, AXES(1, 0));
    CHECK_REFUSED(DTB_ERROR_UNSUPPORTED, "uint4 is packed", step, matrix, 0, -1);
    FREE(matrix, rows, reshaped, empty);
}

static void bitcast_counts_bits(void) {
    dtb_buffer *bytes = MAKE(from_data, "\x21\xf8", DTB_U8, DTB_U8, AXES(2), NULL);
    dtb_buffer *nibbles = MAKE(bitcast, bytes, DTB_I4), *floats = MAKE(bitcast, nibbles, DTB_F4_E2M1);
    dtb_buffer *again = MAKE(bitcast, floats, DTB_U8), *reversed = MAKE(step, bytes, 0, -1);
    CHECK_SHAPE(nibbles, 2, 2);
    CHECK_VALUES(nibbles, 1, 2, -8, -1);
    CHECK_VALUES(floats, 0.5, 1, -0.0, -6);
    CHECK_VALUES(again, 0x21, 0xf8);
    CHECK_REFUSED(DTB_ERROR_UNSUPPORTED, "int4 is packed", bitcast, reversed, DTB_I4);
    CHECK_REFUSED(DTB_ERROR_UNSUPPORTED, "no whole ratio", bitcast, bytes, DTB_F6_E3M2);
    CHECK_REFUSED(DTB_ERROR_INVALID_ARGUMENT, "needs a last axis of 4", bitcast, nibbles, DTB_F16);
    dtb_buffer *vast = MAKE(wrap, (void *)64, DTB_U8, AXES(SIZE_MAX / 4 + 1), NULL);
    CHECK_REFUSED(DTB_ERROR_OUT_OF_RANGE, "overflows", bitcast, vast, DTB_U4);
    FREE(bytes, nibbles, floats, again, reversed, vast);
}

/* So many elements have more bits than a size_t counts. */
static void vast_shapes_keep_their_size(void) {
    void *near_end = (void *)(SIZE_MAX - 4096);
    dtb_buffer *nibbles = MAKE(wrap, (void *)64, DTB_I4, AXES(SIZE_MAX / 8 + 1, 2), NULL);
    dtb_buffer *bytes = MAKE(bitcast, nibbles, DTB_U8);
    CHECK_SHAPE(bytes, SIZE_MAX / 8 + 1);
    CHECK_REFUSED(DTB_ERROR_OUT_OF_RANGE, "address space", wrap, near_end, DTB_I4, AXES(SIZE_MAX / 4 + 1), NULL);
    CHECK_REFUSED(DTB_ERROR_OUT_OF_RANGE, "address space", wrap, near_end, DTB_F6_E2M3, AXES(SIZE_MAX / 6 + 2), NULL);
    FREE(nibbles, bytes);
}

static void elements_are_added_to_and_printed(void) {
    dtb_buffer *small = counting(DTB_I4, AXES(4)), *floats = MAKE(new, DTB_F6_E3M2, AXES(3), NULL);
    CHECK_OK(dtb_buffer_add_i64(small, AXES(1), 7));
    CHECK_OK(dtb_buffer_add_f64(small, AXES(2), 100));
    CHECK_VALUES(small, 0, -8, 7, 3);
    CHECK_OK(dtb_buffer_set_string(floats, AXES(1), "-0.3", 4));
    CHECK_OK(dtb_buffer_add_f64(floats, AXES(2), 1e9));
    CHECK_VALUES(floats, 0, -0.3125, 28);
    char text[80];
    CHECK_OK(dtb_buffer_summary(small, text, sizeof text, NULL));
    CHECK_STR(text, "array([ 0, -8,  7,  3], shape=(4,), dtype=int4)");
    FREE(small, floats);
}

static void e8m0_has_no_zero(void) {
    dtb_buffer *scales = MAKE(new, DTB_F8_E8M0, AXES(3), NULL), *reversed = MAKE(step, scales, 0, -1);
    CHECK_OK(dtb_buffer_set_i64(scales, AXES(1), 6));
    CHECK_OK(dtb_buffer_add_f64(scales, AXES(2), 0.25));
    CHECK_VALUES(reversed, 0.25, 8, 0x1p-127);
    fill(reversed, 0);
    CHECK(!memcmp(bytes_in(scales), "\xff\xff\xff", 3) && nonzeros(scales) == 3);
    FREE(scales, reversed);
}

static void a_file_need_hold_only_the_last_bit(void) {
    FILE *file = fopen(scratch_file(), "wb");
    CHECK(file && fwrite("\x21\x03", 1, 2, file) == 2 && fclose(file) == 0);
    dtb_buffer *mapped = MAKE(map_file, scratch_file(), 0, DTB_U4, AXES(3), DTB_MAP_READ_ONLY);
    CHECK_VALUES(mapped, 1, 2, 3);
    CHECK_REFUSED(DTB_ERROR_OUT_OF_RANGE, "", map_file, scratch_file(), 0, DTB_U4, AXES(5), DTB_MAP_READ_ONLY);
    dtb_buffer_free(mapped);
}

/* The buffer and the array each end at a guard page. Every bit starts as 1, and only the range's may become 0. */
static void calls_stay_within_their_bits(dtb_dtype type, size_t length, size_t start, size_t count) {
    static fenced pages[2];
    static const float zeros[1100];
    static float floats[COUNT_OF(zeros)];
    if (!pages[0].start) pages[0] = new_fenced(sizeof zeros), pages[1] = new_fenced(sizeof zeros);
    size_t byte_count = bytes_of(type, length), array_bytes = bytes_of(type, count), bits = (size_t)FORMATS[type].bits;
    unsigned char *bytes = memset(pages[0].end - byte_count, 0xff, byte_count), *array = pages[1].end - array_bytes;
    dtb_buffer *buffer = MAKE(wrap, bytes, type, AXES(length), NULL);

    for (int from_packed = 0; from_packed < 2; from_packed++) {
        memset(bytes, 0xff, byte_count), memset(array, 0, array_bytes);
        CHECK_OK(from_packed ? dtb_buffer_write(buffer, start, count, array, type, NULL)
                             : dtb_buffer_write(buffer, start, count, zeros, DTB_F32, NULL));
        for (size_t bit = 0; bit < 8 * byte_count; bit++)
            CHECK_EQ(bytes[bit / 8] >> bit % 8 & 1, bit / bits < start || bit / bits >= start + count);
    }
    CHECK_EQ(nonzeros(buffer), length - count);
    memset(array, 0xff, array_bytes);
    CHECK_OK(dtb_buffer_read(buffer, start, count, array, type, NULL));
    for (size_t bit = 0; bit < 8 * array_bytes; bit++) CHECK_EQ(array[bit / 8] >> bit % 8 & 1, bit / bits >= count);
    CHECK_OK(dtb_buffer_read(buffer, start, length - start, floats, DTB_F32, NULL));
    CHECK(floats[length - start - 1] == f64_at(buffer, AXES(length - 1)));

    fill(buffer, 0);
    CHECK_OK(dtb_buffer_set_f64(buffer, AXES(length - 1), 0));
    for (size_t bit = 0; bit < 8 * byte_count; bit++) CHECK_EQ(bytes[bit / 8] >> bit % 8 & 1, bit / bits >= length);
    dtb_buffer_free(buffer);
}

int main(void) {
    elements_lie_in_one_stream_of_bits();
    views_must_be_runs_that_start_on_a_byte();
    bitcast_counts_bits();
    vast_shapes_keep_their_size();
    elements_are_added_to_and_printed();
    e8m0_has_no_zero();
    a_file_need_hold_only_the_last_bit();
    const size_t lengths[] = {1, 2, 3, 4, 5, 33, 66, 515, 1031};
    FOR_EACH_TYPE(type) for (size_t i = 0; is_packed(type) && i < COUNT_OF(lengths); i++) {
        for (size_t length = lengths[i], start = 0; start < 4 && start < length; start++)
            for (size_t left = 0; left < 4 && start + left <= length; left++)
                calls_stay_within_their_bits(type, length, start, length - start - left);
    }
}
