/* A child forked while another thread is inside the library can use all of it, and has its own copy of each buffer. */
#define _GNU_SOURCE
#include "support/calls.h"
#include "support/paths.h"
#include <pthread.h>
#include <sched.h>
#include <sys/wait.h>
#include <stdatomic.h>

static const size_t ONE = 1, FIRST = 0;
static atomic_bool is_done;

/* It stays out of malloc, whose locks the sanitizers do not release in a child. */
static void *keep_busy(void *own_buffer) {
    static float singles[4096], halves[2048];
    while (!is_done) {
        CHECK_OK(convert_f32_to_f16(singles, COUNT_OF(singles), halves));
        CHECK_OK(dtb_buffer_set_string(own_buffer, &FIRST, 1, "0.1", 3));
        CHECK_FAILS(dtb_buffer_set_string(own_buffer, &FIRST, 1, "?", 1), DTB_ERROR_PARSE, "?");
        sched_yield();
    }
    return NULL;
}

static int64_t first_of(const dtb_buffer *inherited) {
    int64_t element;
    CHECK_OK(dtb_buffer_get_i64(inherited, &FIRST, 1, &element));
    return element;
}

enum { HEAP, PAGES, WORKSPACE, PRIVATE_FILE, SHARED_FILE, BUSY, KINDS };
static dtb_buffer *inherited[KINDS];

static void act_as_child(void) {
    for (int kind = 0; kind < BUSY; kind++) {
        CHECK_EQ(first_of(inherited[kind]), 1);
        CHECK_OK(dtb_buffer_set_i64(inherited[kind], &FIRST, 1, 2));
        dtb_buffer_free(inherited[kind]);
    }
    for (size_t call = 0; call < COUNT_OF(CALL_TEXTS); call++) {
        set_up();
        CHECK_OK(make_call(call));
        tear_down();
    }
    /* At an exit, leak checkers would report the memory of the thread that a child lacks. */
    execlp("true", "true", (char *)NULL);
    FAIL("cannot run true");
}

int main(void) {
    dtb_workspace *arena;
    const dtb_workspace_options direct = {.struct_size = sizeof direct, .allocation = DTB_ALLOC_DIRECT};
    CHECK_OK(dtb_workspace_new(64, &direct, &arena));
    const dtb_buffer_options heap = {.struct_size = sizeof heap, .allocation = DTB_ALLOC_HEAP},
                             pages = {.struct_size = sizeof pages, .allocation = DTB_ALLOC_DIRECT},
                             inside = {.struct_size = sizeof inside, .workspace = arena};
    CHECK_OK(dtb_buffer_new(DTB_F16, &ONE, 1, &heap, &inherited[HEAP]));
    CHECK_OK(dtb_buffer_new(DTB_F16, &ONE, 1, &pages, &inherited[PAGES]));
    CHECK_OK(dtb_buffer_new(DTB_F16, &ONE, 1, &inside, &inherited[WORKSPACE]));
    const char *file = scratch_file();
    CHECK_OK(dtb_buffer_map_file(file, 64, DTB_F16, &ONE, 1, DTB_MAP_COPY_ON_WRITE, &inherited[PRIVATE_FILE]));
    CHECK_OK(dtb_buffer_map_file(file, 128, DTB_F16, &ONE, 1, DTB_MAP_SHARED, &inherited[SHARED_FILE]));
    CHECK_OK(dtb_buffer_new(DTB_F16, &ONE, 1, NULL, &inherited[BUSY]));

    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, keep_busy, inherited[BUSY]) == 0);
    for (int round = 0; round < 5; round++) {
        for (int kind = 0; kind < BUSY; kind++) CHECK_OK(dtb_buffer_set_i64(inherited[kind], &FIRST, 1, 1));
        pid_t child = fork();
        if (child == 0) act_as_child();
        CHECK(child_passed(child));
        for (int kind = 0; kind < BUSY; kind++) CHECK_EQ(first_of(inherited[kind]), kind == SHARED_FILE ? 2 : 1);
    }
    is_done = true;
    CHECK(pthread_join(thread, NULL) == 0);
    for (int kind = 0; kind < KINDS; kind++) dtb_buffer_free(inherited[kind]);
    dtb_workspace_free(arena);
}
