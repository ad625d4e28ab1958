/* Counts the threads that the library tries to start, and refuses all but the first `allowed`. */
#ifndef THREADS_H
#define THREADS_H

#include "../check.h"
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

static atomic_int attempts, allowed = INT_MAX, running;

static struct start {
    void *(*routine)(void *);
    void *argument;
} starts[1024];

static void *run_counted(void *start) {
    void *result = ((struct start *)start)->routine(((struct start *)start)->argument);
    running--;
    return result;
}

/* The library's threads start here, since a program's definition comes before the C library's. */
int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*routine)(void *), void *argument) {
    int attempt = attempts++;
    if (attempt >= allowed) return EAGAIN;
    CHECK((size_t)attempt < COUNT_OF(starts));
    starts[attempt] = (struct start){routine, argument};
    int (*next)(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);
    *(void **)&next = dlsym(RTLD_NEXT, "pthread_create");
    running++;
    return next(thread, attributes, run_counted, &starts[attempt]);
}

static inline bool has_several_cpus(void) {
    cpu_set_t cpus;
    CHECK(sched_getaffinity(0, sizeof cpus, &cpus) == 0);
    return CPU_COUNT(&cpus) > 1;
}

#endif
