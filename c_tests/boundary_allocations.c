/* Each allocation of each call fails in turn: the call says so, changes nothing, leaks nothing and can be retried. */
#define _GNU_SOURCE
#include "support/allocations.h"
#include "support/calls.h"
#include <limits.h>

typedef struct {
    const char *name;
    dtb_allocation allocation;
    long workspace_bytes; /* -1 for no workspace */
} placement;

static const placement PLACEMENTS[] = {
    {"on the heap", DTB_ALLOC_HEAP, -1},
    {"in pages", DTB_ALLOC_DIRECT, -1},
    {"in a workspace", DTB_ALLOC_HEAP, 4096},
    {"spilling to the heap", DTB_ALLOC_HEAP, 0},
    {"spilling to pages", DTB_ALLOC_DIRECT, 0},
};

static int lowest_free_descriptor(void) {
    int descriptor = dup(STDERR_FILENO);
    CHECK(close(descriptor) == 0);
    return descriptor;
}

/* Fails the call's allocation number `first`, or all from that one on. False if the call makes fewer. */
static bool try_failing(size_t call, const placement *place, long first, bool is_lasting) {
    const long blocks = allocations.live_blocks, pages = allocations.live_pages;
    const int descriptor = lowest_free_descriptor();
    char trial[96];
    snprintf(trial, sizeof trial, "%s, failing %s allocation %ld", place->name, is_lasting ? "from" : "only", first);

    set_up();
    dtb_workspace *arena = NULL;
    if (place->workspace_bytes >= 0) CHECK_OK(dtb_workspace_new((size_t)place->workspace_bytes, NULL, &arena));
    memory.buffer_options.workspace = arena;
    memory.buffer_options.allocation = memory.workspace_options.allocation = place->allocation;

    allocations.first_to_fail = allocations.attempts + first;
    allocations.last_to_fail = is_lasting ? LONG_MAX : allocations.first_to_fail;
    const dtb_status status = checked_call(call, trial);
    const bool has_failed = allocations.attempts >= allocations.first_to_fail;
    allocations.last_to_fail = 0;
    if (status != (has_failed ? DTB_ERROR_OUT_OF_MEMORY : DTB_OK)) {
        FAIL("%s, %s: %s", CALL_TEXTS[call], trial, dtb_status_name(status));
    }
    if (has_failed) CHECK_OK(checked_call(call, trial));

    dtb_workspace_free(arena);
    tear_down();
    const bool leaks_memory = allocations.live_blocks != blocks || allocations.live_pages != pages;
    if (leaks_memory || lowest_free_descriptor() != descriptor) FAIL("%s, %s: it leaks", CALL_TEXTS[call], trial);
    return has_failed;
}

int main(void) {
    /* The C library keeps what it allocates at the first use of some functions. */
    set_up();
    tear_down();

    for (size_t call = 0; call < COUNT_OF(CALL_TEXTS); call++) {
        for (const placement *place = PLACEMENTS; place < PLACEMENTS + COUNT_OF(PLACEMENTS); place++) {
            long first = 1;
            while (try_failing(call, place, first, false)) CHECK(try_failing(call, place, first++, true));
            /* A new handle needs memory, so this shows that the failures do reach the library. */
            if (strstr(CALL_TEXTS[call], "buffer_out") || strstr(CALL_TEXTS[call], "plan_out")) CHECK(first > 1);
        }
    }
}
