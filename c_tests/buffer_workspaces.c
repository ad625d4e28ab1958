/* Workspaces. */
#include "support/buffers.h"
#include <stddef.h>

static dtb_workspace *new_workspace(size_t byte_count, dtb_when_full when_full) {
    dtb_workspace *workspace;
    CHECK_OK(dtb_workspace_new(byte_count, WORKSPACE_OPTIONS(.when_full = when_full), &workspace));
    return workspace;
}

static dtb_buffer *bytes_in(dtb_workspace *workspace, size_t count) {
    return MAKE(new, DTB_U8, &count, 1, BUFFER_OPTIONS(.workspace = workspace));
}

#define CHECK_STATS(workspace, ...)                                                                      \
    do {                                                                                                 \
        dtb_workspace_stats actual = stats_of(workspace), expected = {sizeof expected, __VA_ARGS__};     \
        CHECK(!memcmp(&actual, &expected, sizeof actual));                                               \
    } while (0)

static void buffers_follow_each_other_until_a_reset(void) {
    dtb_workspace *workspace = new_workspace(1000, DTB_FULL_FAIL);
    dtb_buffer *first = bytes_in(workspace, 65), *second = bytes_in(workspace, 1), *view = MAKE(view, first, 0, 1);
    const char *start = dtb_buffer_data(first);
    CHECK((uintptr_t)start % 64 == 0 && dtb_buffer_data(second) == start + 128);
    CHECK_STATS(workspace, .byte_capacity = 1024, .byte_used = 192, .byte_peak = 192, .live_buffers = 2);
    fill(first, 7);
    FREE(first, second);
    CHECK_FAILS(dtb_workspace_reset(workspace), DTB_ERROR_BUSY, "live buffers: 1");
    CHECK_VALUES(view, 7);
    dtb_buffer_free(view);
    CHECK_OK(dtb_workspace_reset(workspace));
    CHECK_STATS(workspace, .byte_capacity = 1024, .byte_peak = 192);

    dtb_buffer *again = bytes_in(workspace, 1024);
    CHECK(dtb_buffer_data(again) == start && nonzeros(again) == 0);
    dtb_buffer_free(again);
    dtb_workspace_free(workspace);
}

static void a_full_workspace_fails_and_stays_as_it_was(void) {
    dtb_workspace *workspace = new_workspace(128, DTB_FULL_FAIL);
    const dtb_buffer_options *options = BUFFER_OPTIONS(.workspace = workspace);
    dtb_buffer *word = MAKE(from_strings, (const char *[]){"word"}, NULL, 1, options);
    CHECK_REFUSED(DTB_ERROR_OUT_OF_MEMORY, "64 of 128 bytes left, but 65 are needed", new, DTB_U8, AXES(65), options);
    CHECK_REFUSED(DTB_ERROR_OUT_OF_MEMORY, "left", new, DTB_U8, AXES(PTRDIFF_MAX), options);
    CHECK_REFUSED(DTB_ERROR_PARSE, "word", cast, word, DTB_F32, NULL, options);
    CHECK_STATS(workspace, .byte_capacity = 128, .byte_used = 64, .byte_peak = 64, .live_buffers = 1);
    dtb_buffer_free(word);
    dtb_workspace_free(workspace);
}

static void a_full_workspace_spills_and_may_grow(dtb_when_full when_full) {
    dtb_workspace *workspace = new_workspace(128, when_full);
    for (int cycle = 0; cycle < 3; cycle++) {
        dtb_buffer *small = bytes_in(workspace, 10), *large = bytes_in(workspace, 1000);
        dtb_buffer *last = bytes_in(workspace, 64);
        fill(small, 1), fill(large, 0), fill(last, 1);
        CHECK(nonzeros(small) == 10 && nonzeros(large) == 0);
        size_t spilled = when_full == DTB_FULL_GROW && cycle > 0 ? 0 : 1024;
        CHECK_STATS(workspace, .byte_capacity = 1152 - spilled, .byte_used = 1152 - spilled, .byte_spilled = spilled,
                    .byte_peak = 1152, .live_buffers = 3);
        FREE(small, large, last);
        CHECK_OK(dtb_workspace_reset(workspace));
    }
    dtb_workspace_free(workspace);
}

static void buffers_outlive_their_workspace(void) {
    dtb_workspace *workspace = new_workspace(64, DTB_FULL_SPILL);
    dtb_buffer *inside = bytes_in(workspace, 2), *spilled = bytes_in(workspace, 2);
    dtb_workspace_free(workspace);
    fill(inside, 3);
    CHECK_OK(dtb_buffer_copy(inside, spilled, NULL));
    dtb_buffer_free(inside);
    CHECK_VALUES(spilled, 3, 3);
    dtb_buffer_free(spilled);
}

static void bad_arguments_are_named(void) {
    dtb_workspace *workspace = new_workspace(0, DTB_FULL_GROW), *out = workspace;
    CHECK_FAILS(dtb_workspace_new(SIZE_MAX, NULL, &out), DTB_ERROR_OUT_OF_RANGE, "byte_count is");
    CHECK(out == NULL);
    CHECK_FAILS(dtb_workspace_new(PTRDIFF_MAX - 63, NULL, &out), DTB_ERROR_OUT_OF_MEMORY, "cannot allocate");
    CHECK_FAILS(dtb_workspace_new(1, WORKSPACE_OPTIONS(.when_full = 3), &out), DTB_ERROR_INVALID_ARGUMENT,
                "when_full is 3");
    CHECK_FAILS(dtb_workspace_new(1, NULL, NULL), DTB_ERROR_NULL_POINTER, "out is NULL");
    CHECK_FAILS(dtb_workspace_reset(NULL), DTB_ERROR_NULL_POINTER, "workspace is NULL");
    CHECK_FAILS(dtb_workspace_get_stats(workspace, NULL), DTB_ERROR_NULL_POINTER, "stats is NULL");
    CHECK_FAILS(dtb_workspace_get_stats(workspace, &(dtb_workspace_stats){0}), DTB_ERROR_INVALID_ARGUMENT,
                "struct_size is 0");
    dtb_workspace_free(workspace);
    dtb_workspace_free(NULL);
}

int main(void) {
    buffers_follow_each_other_until_a_reset();
    a_full_workspace_fails_and_stays_as_it_was();
    a_full_workspace_spills_and_may_grow(DTB_FULL_SPILL);
    a_full_workspace_spills_and_may_grow(DTB_FULL_GROW);
    buffers_outlive_their_workspace();
    bad_arguments_are_named();
}
