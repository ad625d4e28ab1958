/* A conversion allocates nothing, not even to fail, and fits in a small stack. */
#define _GNU_SOURCE
#include "support/allocations.h"
#include "support/conversion.h"
#include <pthread.h>

enum { COUNT = 1500 };
static uint64_t src[COUNT], dst[COUNT];

static void *convert_everything(void *unused) {
    long before = allocations.attempts;
    for (size_t which = 0; which < COUNT_OF(NAMED_PAIRS); which++) {
        conversion c = named_converter(which);
        run(&c, src, COUNT, dst);
    }
    FOR_EACH_PAIR(from, to) {
        conversion c = plain(from, to);
        run(&c, src, COUNT, dst);
        c = with_random_options(from, to);
        c.options.threads = 8;
        run(&c, src, COUNT, dst);
        c.entry = CONVERT_WITH_LOSS;
        run(&c, src, COUNT, from % 2 ? dst : NULL);
    }
    CHECK_FAILS(convert_f32_to_f16(NULL, 1, dst), DTB_ERROR_NULL_POINTER, "src");
    CHECK_EQ(allocations.attempts, before);
    return unused;
}

static void test(void) {
    pthread_t thread;
    pthread_attr_t attributes;
    CHECK(pthread_attr_init(&attributes) == 0);
    CHECK(pthread_attr_setstacksize(&attributes, 128 << 10) == 0); /* musl's default */
    CHECK(pthread_create(&thread, &attributes, convert_everything, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

int main(void) {
    /* The first call of all chooses the path, which must not allocate either. */
    pid_t child = fork();
    if (child == 0) {
        CHECK(setenv("DTYPEBUF_CPU", "portable", 1) == 0);
        convert_everything(NULL);
        exit(0);
    }
    CHECK(child_passed(child));
    return on_every_path(test);
}
