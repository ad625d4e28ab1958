/* Handles and workspaces that threads share, hand over and free. */
#define _GNU_SOURCE
#include "support/buffers.h"
#include <pthread.h>
#include <stdatomic.h>

enum { THREADS = 4, ROUNDS = 20, TURNS = 100 };

static dtb_buffer *matrix, *rows[THREADS];
static dtb_workspace *workspace;
static _Atomic(dtb_buffer *) mailbox;
static pthread_barrier_t start;

static void on_threads(void *(*work)(void *)) {
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++) CHECK(pthread_create(&threads[i], NULL, work, (void *)i) == 0);
    for (size_t i = 0; i < THREADS; i++) CHECK(pthread_join(threads[i], NULL) == 0);
}

/* All use one handle; each writes a row of its own, and frees the views that others have made. */
static void *view_and_swap(void *id) {
    pthread_barrier_wait(&start);
    for (int turn = 0; turn < TURNS; turn++) {
        dtb_buffer *row = MAKE(slice, matrix, 0, (size_t)id, 1);
        CHECK_OK(dtb_buffer_add_i64(row, AXES(0, 1), 1));
        CHECK_EQ(f64_at(matrix, AXES((size_t)id, 1)), turn + 1);
        dtb_buffer_free(atomic_exchange(&mailbox, row));
    }
    return NULL;
}

static void *write_and_free_row(void *id) {
    pthread_barrier_wait(&start);
    fill(rows[(size_t)id], 1);
    dtb_buffer_free(rows[(size_t)id]);
    return NULL;
}

static int releases;

/* Whichever thread comes last sees the writes of all. */
static void check_and_free(void *elements) {
    for (size_t i = 0; i < THREADS * 2; i++) CHECK_EQ(((int32_t *)elements)[i], 1);
    free(elements);
    releases++;
}

static void storage_goes_once_with_the_last_view(void) {
    void *elements = calloc(THREADS * 2, sizeof(int32_t));
    matrix = MAKE(wrap, elements, DTB_I32, AXES(THREADS, 2),
                  WRAP_OPTIONS(.release = check_and_free, .context = elements));
    on_threads(view_and_swap);
    for (size_t i = 0; i < THREADS; i++) rows[i] = MAKE(slice, matrix, 0, i, 1);
    FREE(matrix, atomic_exchange(&mailbox, NULL));
    releases = 0;
    on_threads(write_and_free_row);
    CHECK_EQ(releases, 1);
}

/* A buffer that overlapped another, or that a reset had taken back, would lose its values. */
static void *borrow_and_reset(void *id) {
    pthread_barrier_wait(&start);
    for (size_t turn = 1; turn <= TURNS; turn++) {
        dtb_buffer *buffer = MAKE(new, DTB_I32, &turn, 1, BUFFER_OPTIONS(.workspace = workspace));
        CHECK_EQ(nonzeros(buffer), 0);
        fill(buffer, (double)(size_t)id + 1);
        CHECK_EQ(dtb_workspace_reset(workspace), DTB_ERROR_BUSY);
        for (size_t i = 0; i < turn; i += 16) CHECK_EQ(f64_at(buffer, &i, 1), (size_t)id + 1);
        dtb_buffer_free(buffer);
        dtb_status status = dtb_workspace_reset(workspace);
        CHECK(status == DTB_OK || status == DTB_ERROR_BUSY);
    }
    return NULL;
}

static void a_workspace_serves_many_threads(dtb_when_full when_full) {
    CHECK_OK(dtb_workspace_new(512, WORKSPACE_OPTIONS(.when_full = when_full), &workspace));
    on_threads(borrow_and_reset);
    CHECK_EQ(stats_of(workspace).live_buffers, 0);
    for (size_t i = 0; i < THREADS; i++) rows[i] = MAKE(new, DTB_I32, AXES(2), BUFFER_OPTIONS(.workspace = workspace));
    dtb_workspace_free(workspace);
    on_threads(write_and_free_row);
}

int main(void) {
    CHECK(pthread_barrier_init(&start, NULL, THREADS) == 0);
    for (int round = 0; round < (getenv("TEST_THINNING") ? 2 : ROUNDS); round++) {
        storage_goes_once_with_the_last_view();
        a_workspace_serves_many_threads(round % 2 ? DTB_FULL_SPILL : DTB_FULL_GROW);
    }
}
