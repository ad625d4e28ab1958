/* Casts between numbers and text that are longer than any piece that the library holds at once. */
#define _GNU_SOURCE
#include "support/allocations.h"
#include "support/buffers.h"

enum { ROWS = 41, COLUMNS = 27, COUNT = ROWS * COLUMNS };

static void check_transposed_counting(const dtb_buffer *buffer) {
    for (size_t row = 0; row < ROWS; row++)
        for (size_t column = 0; column < COLUMNS; column++)
            CHECK_EQ(f64_at(buffer, AXES(column, row)), row * COLUMNS + column);
}

static void parsing_takes_no_memory_but_the_result(void) {
    dtb_buffer *numbers = counting(DTB_I16, AXES(ROWS, COLUMNS)), *transposed = MAKE(permute, numbers, AXES(1, 0));
    dtb_buffer *strings = MAKE(cast, transposed, DTB_UTF8, NULL, NULL);
    check_transposed_counting(strings);
    dtb_workspace *workspace;
    CHECK_OK(dtb_workspace_new(COUNT * sizeof(double), WORKSPACE_OPTIONS(.when_full = DTB_FULL_FAIL), &workspace));
    dtb_buffer_free(MAKE(new, DTB_U8, AXES(0), BUFFER_OPTIONS(.workspace = workspace))); /* warms it */
    fill(numbers, 0);

    long before = allocations.attempts;
    uint16_t swapped[COUNT];
    const dtb_convert_options *big_endian = CONVERT_OPTIONS(.dst_byte_order = DTB_ORDER_BIG);
    dtb_buffer *parsed = MAKE(cast, strings, DTB_F64, NULL, BUFFER_OPTIONS(.workspace = workspace));
    CHECK_OK(dtb_buffer_copy(strings, transposed, NULL));
    CHECK_OK(dtb_buffer_read(strings, 3, COUNT - 3, swapped, DTB_U16, big_endian));
    CHECK_EQ(allocations.attempts - before, 1); /* the handle */

    check_transposed_counting(parsed);
    check_transposed_counting(transposed);
    for (size_t at = 3; at < COUNT; at++) {
        const unsigned char *bytes = (const unsigned char *)&swapped[at - 3];
        CHECK_EQ(bytes[0] << 8 | bytes[1], at % ROWS * COLUMNS + at / ROWS);
    }
    FREE(numbers, transposed, strings, parsed);
    dtb_workspace_free(workspace);
}

static void a_bad_last_string_changes_nothing(void) {
    const char *texts[COUNT];
    for (size_t i = 0; i < COUNT; i++) texts[i] = i + 1 < COUNT ? "1" : "\xe2\x88\x92" "1";
    dtb_buffer *strings = MAKE(from_strings, texts, NULL, COUNT, NULL), *zeros = MAKE(new, DTB_F32, AXES(COUNT), NULL);
    dtb_workspace *workspace;
    CHECK_OK(dtb_workspace_new(COUNT * sizeof(float), NULL, &workspace));

    const dtb_buffer_options *inside = BUFFER_OPTIONS(.workspace = workspace);
    CHECK_REFUSED(DTB_ERROR_PARSE, "at index [1106]", cast, strings, DTB_F32, NULL, inside);
    CHECK_FAILS(dtb_buffer_copy(strings, zeros, NULL), DTB_ERROR_PARSE, "Unicode minus");
    CHECK(stats_of(workspace).byte_peak == 0 && nonzeros(zeros) == 0);
    FREE(strings, zeros);
    dtb_workspace_free(workspace);
}

int main(void) {
    parsing_takes_no_memory_but_the_result();
    a_bad_last_string_changes_nothing();
}
