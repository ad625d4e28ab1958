/* In a library from dlopen, a thread's first failure is reported even when no memory can be had. */
#define _GNU_SOURCE
#include "support/allocations.h"
#include "support/library_file.h"
#include <limits.h>
#include <pthread.h>
#include <semaphore.h>

/* More than the library has static room for. */
enum { THREADS = 100 };

static sem_t has_failed, may_end;
static int named_causes;

/* The threads run this one at a time, and then all stay alive. */
static void *fail_first(void *unused) {
    __typeof__(dtb_buffer_new) *new_buffer = LOADED(dtb_buffer_new);
    __typeof__(dtb_last_error) *last_error = LOADED(dtb_last_error);
    dtb_buffer *buffer;
    allocations.first_to_fail = 0, allocations.last_to_fail = LONG_MAX;
    CHECK_STR(last_error(), "");
    CHECK_EQ(new_buffer(DTB_F32, &(size_t){1000}, 1, NULL, &buffer), DTB_ERROR_OUT_OF_MEMORY);
    bool names_cause = strstr(last_error(), "dtb_buffer_new: cannot allocate");
    CHECK(names_cause || strstr(last_error(), "no memory"));
    named_causes += names_cause;
    allocations.last_to_fail = 0;

    CHECK_EQ(new_buffer(DTB_F32, NULL, 1, NULL, &buffer), DTB_ERROR_NULL_POINTER);
    CHECK(sem_post(&has_failed) == 0 && sem_wait(&may_end) == 0);
    CHECK(strstr(last_error(), "shape is NULL"));
    return unused;
}

int main(void) {
    load_copy();
    CHECK(sem_init(&has_failed, 0, 0) == 0 && sem_init(&may_end, 0, 0) == 0);
    /* The second round's threads have IDs that the first round's had. */
    for (int round = 0; round < 2; round++) {
        pthread_t threads[THREADS];
        pthread_attr_t small;
        CHECK(pthread_attr_init(&small) == 0 && pthread_attr_setstacksize(&small, 256 << 10) == 0);
        for (int i = 0; i < THREADS; i++)
            CHECK(pthread_create(&threads[i], &small, fail_first, NULL) == 0 && sem_wait(&has_failed) == 0);
        for (int i = 0; i < THREADS; i++) CHECK(sem_post(&may_end) == 0);
        for (int i = 0; i < THREADS; i++) CHECK(pthread_join(threads[i], NULL) == 0);
        CHECK(named_causes >= 64);
    }
}
