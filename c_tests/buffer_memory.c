/* Which calls allocate, and what becomes of each when it cannot. */
#define _GNU_SOURCE
#include "support/allocations.h"
#include "support/buffers.h"
#include "support/paths.h"
#include <limits.h>

static const char *this_program;

static void elements_and_blocks_allocate_nothing(void) {
    FOR_EACH_NUMERIC_TYPE(type) {
        dtb_buffer *matrix = counting(type, AXES(3, 3)), *transposed = MAKE(permute, matrix, AXES(1, 0));
        dtb_buffer *other = counting(DTB_F32, AXES(3, 3)), *strings = MAKE(cast, other, DTB_UTF8, NULL, NULL);
        union { double f64[9]; int64_t i64; uint64_t u64; char text[200]; const char *borrowed; } out;
        long before = allocations.attempts;
        CHECK_OK(dtb_buffer_get_f64(transposed, AXES(1, 2), out.f64));
        CHECK_OK(dtb_buffer_get_i64(transposed, AXES(1, 2), &out.i64));
        CHECK_OK(dtb_buffer_get_u64(transposed, AXES(1, 2), &out.u64));
        CHECK_OK(dtb_buffer_set_f64(transposed, AXES(1, 2), 1));
        CHECK_OK(dtb_buffer_set_i64(transposed, AXES(1, 2), 1));
        CHECK_OK(dtb_buffer_set_u64(transposed, AXES(1, 2), 1));
        CHECK_OK(dtb_buffer_add_f64(transposed, AXES(1, 2), 1));
        CHECK_OK(dtb_buffer_add_i64(transposed, AXES(1, 2), 1));
        CHECK_OK(dtb_buffer_get_string(transposed, AXES(1, 2), out.text, sizeof out.text, NULL));
        CHECK_OK(dtb_buffer_set_string(transposed, AXES(1, 2), out.text, strlen(out.text)));
        CHECK_OK(dtb_buffer_get_f64(strings, AXES(1, 2), out.f64));
        CHECK_OK(dtb_buffer_borrow_string(strings, AXES(1, 2), &out.borrowed, NULL));
        CHECK_FAILS(dtb_buffer_set_f64(transposed, AXES(1, 3), 1), DTB_ERROR_OUT_OF_RANGE, "index[1]");
        CHECK_OK(dtb_buffer_summary(transposed, out.text, sizeof out.text, NULL));
        CHECK_OK(dtb_buffer_read(transposed, 0, 9, out.f64, DTB_F64, NULL));
        CHECK_OK(dtb_buffer_write(transposed, 0, 9, out.f64, DTB_F64, NULL));
        CHECK_OK(dtb_buffer_copy(other, transposed, NULL));
        CHECK_OK(dtb_buffer_copy(transposed, transposed, NULL));
        fill(transposed, 1);
        CHECK_EQ(nonzeros(transposed), 9);
        CHECK_OK(dtb_buffer_reset(other, AXES(8)));
        CHECK_EQ(allocations.attempts, before);
        FREE(matrix, transposed, other, strings);
    }
}

static void a_warm_workspace_allocates_only_the_handle(void) {
    dtb_workspace *workspace;
    CHECK_OK(dtb_workspace_new(0, WORKSPACE_OPTIONS(.when_full = DTB_FULL_GROW), &workspace));
    for (int cycle = 0; cycle < 3; cycle++) {
        long before = allocations.attempts;
        dtb_buffer_free(MAKE(new, DTB_F32, AXES(1000), BUFFER_OPTIONS(.workspace = workspace)));
        CHECK_OK(dtb_workspace_reset(workspace));
        if (cycle > 0) CHECK_EQ(allocations.attempts - before, 1);
    }
    dtb_workspace_free(workspace);
}

/* Fails each allocation of the call in turn, until the call succeeds. No failure may leak, and `holds` after each. */
#define CHECK_SURVIVES(call, holds)                                                            \
    for (long nth = 1;; nth++) {                                                               \
        long blocks = allocations.live_blocks, pages = allocations.live_pages;                 \
        allocations.first_to_fail = allocations.attempts + nth, allocations.last_to_fail = LONG_MAX; \
        dtb_status status = (call);                                                            \
        allocations.last_to_fail = 0;                                                          \
        if (status == DTB_OK && nth > 1) break;                                                \
        bool quotes_system = strstr(dtb_last_error(), strerror(ENOMEM));                       \
        CHECK_FAILS(status, DTB_ERROR_OUT_OF_MEMORY, quotes_system ? "cannot be mapped" : "cannot allocate"); \
        CHECK(allocations.live_blocks == blocks && allocations.live_pages == pages && (holds)); \
    }

#define CHECK_MAKER_SURVIVES(verb, ...)                                                \
    do {                                                                               \
        dtb_buffer *out;                                                               \
        CHECK_SURVIVES(dtb_buffer_##verb(__VA_ARGS__, &out), !out && releases == 0);   \
        dtb_buffer_free(out);                                                          \
    } while (0)

static void exhausted_memory_changes_nothing(void) {
    int releases = 0;
    int64_t zeros[4] = {0};
    dtb_buffer *matrix = counting(DTB_F32, AXES(2, 2)), *transposed = MAKE(permute, matrix, AXES(1, 0));
    dtb_buffer *strings = MAKE(cast, matrix, DTB_UTF8, NULL, NULL);
    for (dtb_allocation mode = DTB_ALLOC_HEAP; mode <= DTB_ALLOC_DIRECT; mode++) {
        const dtb_buffer_options *options = BUFFER_OPTIONS(.allocation = mode);
        CHECK_MAKER_SURVIVES(new, DTB_F32, AXES(4), options);
        CHECK_MAKER_SURVIVES(new_like, strings, options);
        CHECK_MAKER_SURVIVES(from_data, zeros, DTB_I64, DTB_F16, AXES(4), options);
        CHECK_MAKER_SURVIVES(from_strings, (const char *[]){"a"}, NULL, 1, options);
        CHECK_MAKER_SURVIVES(from_packed_utf8, zeros, sizeof zeros, 3, options);
        CHECK_MAKER_SURVIVES(cast, transposed, DTB_BF16, NULL, options);
        CHECK_MAKER_SURVIVES(cast, transposed, DTB_UTF8, NULL, options);
        CHECK_MAKER_SURVIVES(cast, strings, DTB_F64, NULL, options);
    }
    CHECK_MAKER_SURVIVES(view, matrix, 1, 1);
    CHECK_MAKER_SURVIVES(slice, matrix, 1, 1, 1);
    CHECK_MAKER_SURVIVES(reshape, matrix, AXES(4));
    CHECK_MAKER_SURVIVES(permute, matrix, AXES(1, 0));
    CHECK_MAKER_SURVIVES(bitcast, matrix, DTB_U8);
    CHECK_MAKER_SURVIVES(map_file, this_program, 1, DTB_U8, AXES(4), DTB_MAP_READ_ONLY);
    CHECK_MAKER_SURVIVES(wrap, zeros, DTB_I64, AXES(4), WRAP_OPTIONS(.release = count_release, .context = &releases));
    CHECK_SURVIVES(dtb_buffer_copy(transposed, matrix, NULL), has_values(matrix, LIST(double, 0, 1, 2, 3)));
    CHECK_SURVIVES(dtb_buffer_reset(matrix, AXES(9)), has_values(matrix, LIST(double, 0, 2, 1, 3)));
    FREE(matrix, transposed, strings);

    allocations.first_to_fail = allocations.attempts + 2, allocations.last_to_fail = LONG_MAX; /* after the handle */
    CHECK_REFUSED(DTB_ERROR_OUT_OF_MEMORY, "cannot allocate", new, DTB_U8, AXES(PTRDIFF_MAX), NULL);
    allocations.last_to_fail = 0;
}

static void exhausted_memory_leaves_a_workspace_alone(void) {
    dtb_workspace *workspace;
    dtb_buffer *spilled;
    CHECK_SURVIVES(dtb_workspace_new(64, WORKSPACE_OPTIONS(.when_full = DTB_FULL_GROW), &workspace), !workspace);
    CHECK_SURVIVES(dtb_buffer_new(DTB_U8, AXES(128), BUFFER_OPTIONS(.workspace = workspace), &spilled),
                   stats_of(workspace).byte_peak == 0 && stats_of(workspace).live_buffers == 0);
    dtb_buffer_free(spilled);
    CHECK_SURVIVES(dtb_workspace_reset(workspace), stats_of(workspace).byte_spilled == 128);
    CHECK_EQ(stats_of(workspace).byte_capacity, 128);
    dtb_workspace_free(workspace);
}

static bool has_own_pages(size_t byte_count, dtb_allocation mode) {
    long before = allocations.live_pages;
    dtb_buffer *buffer = MAKE(new, DTB_U8, &byte_count, 1, BUFFER_OPTIONS(.allocation = mode));
    bool has_pages = allocations.live_pages > before;
    dtb_buffer_free(buffer);
    return has_pages;
}

/* The library reads the variable once, so each value gets a process of its own. */
static void the_environment_sets_the_default(const char *value, bool small_is_direct, bool large_is_direct) {
    pid_t child = fork();
    if (child == 0) {
        CHECK(setenv("DTYPEBUF_ALLOC", value, 1) == 0);
        CHECK_EQ(has_own_pages(64, DTB_ALLOC_DEFAULT), small_is_direct);
        CHECK_EQ(has_own_pages(4 << 20, DTB_ALLOC_DEFAULT), large_is_direct);
        CHECK(!has_own_pages(64, DTB_ALLOC_HEAP) && has_own_pages(64, DTB_ALLOC_DIRECT));
        exit(0);
    }
    CHECK(child_passed(child));
}

int main(int count, char **arguments) {
    CHECK(count > 0);
    this_program = arguments[0];
    the_environment_sets_the_default("", false, true);
    the_environment_sets_the_default("heap", false, false);
    the_environment_sets_the_default(" Direct\n", true, true);

    long blocks = allocations.live_blocks, pages = allocations.live_pages;
    elements_and_blocks_allocate_nothing();
    a_warm_workspace_allocates_only_the_handle();
    exhausted_memory_changes_nothing();
    exhausted_memory_leaves_a_workspace_alone();
    CHECK(allocations.live_blocks == blocks && allocations.live_pages == pages);
}
