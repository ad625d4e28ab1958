/*
 * Real-time threads of two priorities share one core and one workspace. Neither may wait for the other for good.
 * It runs only natively: emulators and sanitizers have spin locks of their own.
 */
#define _GNU_SOURCE
#include "../support/buffers.h"
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

static dtb_workspace *workspace;
static atomic_bool is_done;

static int set_priority(int priority) {
    return pthread_setschedparam(pthread_self(), SCHED_FIFO, &(struct sched_param){.sched_priority = priority});
}

static void *use_without_pause(void *unused) {
    set_priority(1);
    while (!is_done) stats_of(workspace);
    return unused;
}

int main(void) {
    cpu_set_t one_core;
    CPU_ZERO(&one_core);
    CPU_SET(sched_getcpu(), &one_core);
    CHECK(sched_setaffinity(0, sizeof one_core, &one_core) == 0);
    /* The lock's own test shows that a waiter sleeps, and needs no privilege. */
    if (set_priority(2) != 0) puts("SCHED_FIFO is not allowed here, so these are ordinary threads");

    alarm(10);
    CHECK_OK(dtb_workspace_new(64, NULL, &workspace));
    pthread_t other;
    CHECK(pthread_create(&other, NULL, use_without_pause, NULL) == 0);
    /* Each wake-up takes the core from the other thread, which often holds the lock. */
    for (time_t turn = 0, end = time(NULL) + 2; turn < 500 && time(NULL) < end; turn++) {
        nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
        dtb_buffer_free(MAKE(new, DTB_U8, AXES(64), BUFFER_OPTIONS(.workspace = workspace)));
        CHECK_OK(dtb_workspace_reset(workspace));
    }
    is_done = 1;
    CHECK(pthread_join(other, NULL) == 0);
    CHECK_EQ(stats_of(workspace).byte_peak, 64);
    dtb_workspace_free(workspace);
}
