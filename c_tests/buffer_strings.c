/* UTF-8 buffers, and elements as text. buffer_packed.c tries the packed layout at random. */
#include "support/buffers.h"
#include <math.h>

#define STRINGS(...) from_words(LIST(char *, __VA_ARGS__))

static dtb_buffer *from_words(const char *const *words, size_t count) {
    return MAKE(from_strings, words, NULL, count, NULL);
}

static const char *string_at(const dtb_buffer *buffer, const size_t *index, size_t rank) {
    const char *text;
    CHECK_OK(dtb_buffer_borrow_string(buffer, index, rank, &text, NULL));
    return text;
}

static void a_new_buffer_holds_empty_strings(void) {
    dtb_buffer *strings = MAKE(new, DTB_UTF8, AXES(2, 2), BUFFER_OPTIONS(.skip_zeroing = 1));
    dtb_buffer *words = STRINGS("a", "b");
    CHECK_STR(string_at(strings, AXES(1, 1)), "");
    CHECK(!dtb_buffer_data(strings) && !dtb_buffer_data_mut(strings));
    CHECK_OK(dtb_buffer_reset(words, AXES(2)));
    CHECK_STR(string_at(words, AXES(1)), "");
    FREE(strings, words);
}

static void strings_are_copied_and_validated(void) {
    char changing[] = "a\0b";
    const char *text;
    size_t length;
    dtb_buffer *strings = MAKE(from_strings, (const char *[]){changing, NULL, "日本"}, AXES(3, 0, 3), NULL);
    changing[0] = 'x';
    CHECK_OK(dtb_buffer_borrow_string(strings, AXES(0), &text, &length));
    CHECK(length == 3 && !memcmp(text, "a\0b", 4));
    CHECK_STR(string_at(strings, AXES(2)), "日");
    CHECK_FAILS(dtb_buffer_borrow_string(strings, AXES(3), &text, NULL), DTB_ERROR_OUT_OF_RANGE, "index[0] is 3");
    FREE(strings, MAKE(from_strings, NULL, NULL, 0, NULL));

    CHECK_REFUSED(DTB_ERROR_PARSE, "string 1 is \"caf\\xe9\", which is not UTF-8 at byte 3", from_strings,
                  (const char *[]){"", "caf\xe9"}, NULL, 2, NULL);
    CHECK_REFUSED(DTB_ERROR_PARSE, "string 0", from_strings, (const char *[]){"日"}, AXES(2), NULL);
    CHECK_REFUSED(DTB_ERROR_NULL_POINTER, "strings[1] is NULL", from_strings, (const char *[]){"", NULL}, NULL, 2,
                  NULL);
    CHECK_REFUSED(DTB_ERROR_NULL_POINTER, "strings is NULL", from_strings, NULL, NULL, 2, NULL);
    CHECK_REFUSED(DTB_ERROR_OUT_OF_RANGE, "lengths[0] is", from_strings, (const char *[]){""}, AXES(SIZE_MAX), NULL);
    CHECK_REFUSED(DTB_ERROR_OUT_OF_RANGE, "count is", from_strings, (const char *[]){""}, NULL, SIZE_MAX / 2, NULL);
}

static void views_borrow_the_same_text(void) {
    dtb_buffer *strings = STRINGS("a", "b", "c", "d"), *square = MAKE(reshape, strings, AXES(2, 2));
    dtb_buffer *transposed = MAKE(permute, square, AXES(1, 0)), *copy = MAKE(cast, transposed, DTB_UTF8, NULL, NULL);
    const char *c = string_at(strings, AXES(2));
    FREE(strings, square);
    CHECK(string_at(transposed, AXES(0, 1)) == c);
    dtb_buffer_free(transposed);
    CHECK_STR(string_at(copy, AXES(0, 1)), "c");
    dtb_buffer_free(copy);
}

static void strings_are_neither_writable_nor_numbers(void) {
    dtb_buffer *strings = STRINGS("1"), *numbers = counting(DTB_F32, AXES(1));
    const char *text;
    size_t count;
    CHECK_FAILS(dtb_buffer_set_string(strings, AXES(0), "2", 1), DTB_ERROR_READ_ONLY, "holds strings");
    CHECK_FAILS(dtb_buffer_add_i64(strings, AXES(0), 1), DTB_ERROR_READ_ONLY, "holds strings");
    CHECK_FAILS(dtb_buffer_fill(strings, "2", DTB_U8), DTB_ERROR_READ_ONLY, "holds strings");
    CHECK_FAILS(dtb_buffer_copy(numbers, strings, NULL), DTB_ERROR_READ_ONLY, "dst holds strings");
    CHECK_FAILS(dtb_buffer_count_nonzero(strings, &count), DTB_ERROR_UNSUPPORTED, "holds utf8");
    CHECK_REFUSED(DTB_ERROR_UNSUPPORTED, "holds utf8", bitcast, strings, DTB_U8);
    CHECK_FAILS(dtb_buffer_borrow_string(numbers, AXES(0), &text, NULL), DTB_ERROR_INVALID_ARGUMENT, "holds float32");
    CHECK_FAILS(dtb_buffer_to_packed_utf8(numbers, NULL, 0, &count), DTB_ERROR_INVALID_ARGUMENT, "holds float32");
    FREE(strings, numbers);
}

static void the_packed_layout_is_that_of_nd4j(void) {
    struct {
        int64_t offsets[4];
        char text[8];
    } packed = {{0, 2, 2, 5}, "abçd"}, written = {{0}, ""};
    size_t size;
    dtb_buffer *strings = MAKE(from_packed_utf8, &packed, 37, 3, NULL), *tail = MAKE(view, strings, 2, 1);
    CHECK_STR(string_at(tail, AXES(0)), "çd");
    CHECK(dtb_buffer_to_packed_utf8(strings, NULL, 0, &size) == DTB_OK && size == 37);
    CHECK_FAILS(dtb_buffer_to_packed_utf8(strings, &written, 36, &size), DTB_ERROR_OUT_OF_RANGE,
                "byte_capacity is 36, but 37");
    CHECK_FAILS(dtb_buffer_to_packed_utf8(strings, NULL, 37, &size), DTB_ERROR_NULL_POINTER, "bytes is NULL");
    CHECK_EQ(written.offsets[1], 0);
    CHECK_OK(dtb_buffer_to_packed_utf8(strings, &written, 37, &size));
    CHECK(!memcmp(&written, &packed, sizeof packed));
    CHECK(dtb_buffer_to_packed_utf8(tail, &written, 37, &size) == DTB_OK && size == 19 && written.offsets[1] == 3);
    FREE(strings, tail);

    CHECK_REFUSED(DTB_ERROR_PARSE, "offset 3 is 5, but it must be from 2 to 4", from_packed_utf8, &packed, 36, 3, NULL);
    CHECK_REFUSED(DTB_ERROR_PARSE, "byte_count is 31", from_packed_utf8, &packed, 31, 3, NULL);
    CHECK_REFUSED(DTB_ERROR_PARSE, "too few", from_packed_utf8, &packed, 37, SIZE_MAX, NULL);
    CHECK_REFUSED(DTB_ERROR_PARSE, "byte_count is 0", from_packed_utf8, NULL, 0, 0, NULL);
    packed.offsets[2] = 3;
    CHECK_REFUSED(DTB_ERROR_PARSE, "string 1 is \"\\xc3\"", from_packed_utf8, &packed, 37, 3, NULL);
    packed.offsets[2] = -1;
    CHECK_REFUSED(DTB_ERROR_PARSE, "offset 2 is -1", from_packed_utf8, &packed, 37, 3, NULL);
    packed.offsets[0] = 1;
    CHECK_REFUSED(DTB_ERROR_PARSE, "offset 0 is 1", from_packed_utf8, &packed, 37, 3, NULL);
}

static void every_type_casts_to_and_from_strings(void) {
    FOR_EACH_NUMERIC_TYPE(type) {
        dtb_buffer *numbers = counting(type, AXES(2, 1)), *text = MAKE(cast, numbers, DTB_UTF8, NULL, NULL);
        dtb_buffer *back = MAKE(cast, text, type, NULL, NULL);
        CHECK_STR(string_at(text, AXES(1, 0)), type == DTB_BOOL ? "true" : type < DTB_F16 ? "1" : "1.0");
        CHECK_SHAPE(back, 2, 1);
        CHECK_VALUES(back, 0, 1);
        FREE(numbers, text, back);
    }
}

static void text_is_spelled_as_in_systemds(void) {
    const float floats[] = {1, -0.0f, 1e-3f, 9999999, 1e7f, NAN, -INFINITY};
    const char *const printed[] = {"1.0", "-0.0", "0.001", "9999999.0", "1.0E7", "NaN", "-Infinity"};
    dtb_buffer *text = MAKE(from_data, floats, DTB_F32, DTB_UTF8, AXES(COUNT_OF(floats)), NULL);
    for (size_t i = 0; i < COUNT_OF(floats); i++) CHECK_STR(string_at(text, &i, 1), printed[i]);

    dtb_buffer *typed = STRINGS(" 1.5f\r\n", "1.5D", "+.5", "5.", "0x1.8p1", "+Infinity", "1e39");
    dtb_buffer *parsed = MAKE(cast, typed, DTB_F32, NULL, NULL);
    CHECK_VALUES(parsed, 1.5, 1.5, 0.5, 5, 3, INFINITY, INFINITY);
    CHECK_VALUES(typed, 1.5, 1.5, 0.5, 5, 3, INFINITY, 1e39);
    CHECK(f64_at(typed, AXES(4)) == 3);
    FREE(text, typed, parsed);
}

static void byte_order_applies_to_the_numeric_side(void) {
    const dtb_convert_options *big = CONVERT_OPTIONS(.src_byte_order = DTB_ORDER_BIG, .dst_byte_order = DTB_ORDER_BIG);
    dtb_buffer *text = STRINGS("258"), *number = MAKE(cast, text, DTB_I16, big, NULL);
    dtb_buffer *back = MAKE(cast, number, DTB_UTF8, big, NULL);
    CHECK(!memcmp(dtb_buffer_data(number), "\1\2", 2));
    CHECK_STR(string_at(back, AXES(0)), "258");
    FREE(text, number, back);
}

static void a_failed_parse_names_the_index_and_changes_nothing(void) {
    dtb_buffer *strings = STRINGS("7", "300", "1,5", "7"), *square = MAKE(reshape, strings, AXES(2, 2));
    dtb_buffer *target = counting(DTB_F32, AXES(2, 2));
    int16_t array[4] = {0};
    CHECK_REFUSED(DTB_ERROR_PARSE, "at index [0, 1], text is \"300\", which is out of range", cast, square, DTB_U8,
                  NULL, NULL);
    CHECK_FAILS(dtb_buffer_copy(square, target, NULL), DTB_ERROR_PARSE, "at index [1, 0], text is \"1,5\"");
    CHECK_FAILS(dtb_buffer_read(strings, 1, 3, array, DTB_I16, NULL), DTB_ERROR_PARSE, "at index [2]");
    CHECK_FAILS(dtb_buffer_set_string(target, AXES(0, 1), "2x", 2), DTB_ERROR_PARSE, "\"2x\"");
    CHECK_FAILS(dtb_buffer_set_string(target, AXES(0, 1), "1\0\xff", 3), DTB_ERROR_PARSE, "text is \"1\\0\\xff\"");
    CHECK_FAILS(dtb_buffer_set_string(target, AXES(0, 1), NULL, 0), DTB_ERROR_PARSE, "text is \"\"");
    CHECK_VALUES(target, 0, 1, 2, 3);
    CHECK_EQ(array[0], 0);
    CHECK(dtb_buffer_read(strings, 1, 1, array, DTB_I16, NULL) == DTB_OK && array[0] == 300);
    CHECK_REFUSED(DTB_ERROR_UNSUPPORTED, "rounding", cast, strings, DTB_F32, CONVERT_OPTIONS(.rounding = DTB_ROUND_UP),
                  NULL);
    FREE(strings, square, target);
}

static void get_string_works_like_snprintf(void) {
    dtb_buffer *number = MAKE(new, DTB_BF16, SCALAR, NULL), *word = STRINGS("aéb");
    size_t length;
    CHECK_OK(dtb_buffer_set_string(number, SCALAR, "-3.14159", 5));
    CHECK(dtb_buffer_get_string(number, SCALAR, NULL, 0, &length) == DTB_OK && length == 5);
    for (size_t capacity = 0; capacity < 8; capacity++) {
        char actual[] = "########", expected[] = "########";
        const char *volatile whole = "-3.14"; /* The compiler would warn of the cut. */
        CHECK_OK(dtb_buffer_get_string(number, SCALAR, actual, capacity, &length));
        CHECK_EQ(length, snprintf(expected, capacity, "%s", whole));
        CHECK(!memcmp(actual, expected, sizeof actual));
    }
    char cut[3];
    CHECK(dtb_buffer_get_string(word, AXES(0), cut, sizeof cut, &length) == DTB_OK && length == 4);
    CHECK_STR(cut, "a");
    CHECK_FAILS(dtb_buffer_get_string(word, AXES(0), NULL, 1, NULL), DTB_ERROR_NULL_POINTER, "text is NULL");
    FREE(number, word);
}

int main(void) {
    a_new_buffer_holds_empty_strings();
    strings_are_copied_and_validated();
    views_borrow_the_same_text();
    strings_are_neither_writable_nor_numbers();
    the_packed_layout_is_that_of_nd4j();
    every_type_casts_to_and_from_strings();
    text_is_spelled_as_in_systemds();
    byte_order_applies_to_the_numeric_side();
    a_failed_parse_names_the_index_and_changes_nothing();
    get_string_works_like_snprintf();
}
