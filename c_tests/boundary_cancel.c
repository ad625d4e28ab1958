/* A request to cancel the calling thread waits until the library has returned. */
#define _GNU_SOURCE
#include "dlpack_subset.h"
#include "support/buffers.h"
#include <pthread.h>
#include <sys/wait.h> /* It marks the test as POSIX only: Windows has no cancellation of its own. */
#include <unistd.h>

enum { COUNT = 2 << 20 };
static float floats[COUNT];
static uint16_t codes[COUNT];
static char path[] = "/tmp/dtypebuf-XXXXXX";
static int has_returned, releases;

/* As one that closes a file or writes a log would, it reaches a point at which a thread can be cancelled. */
static void release(void *unused) { (void)unused, pthread_testcancel(), releases++; }
static void delete_tensor(DLManagedTensorVersioned *tensor) { release(tensor); }

static void run_the_callbacks(void) {
    dtb_buffer_free(MAKE(wrap, floats, DTB_F32, SCALAR, WRAP_OPTIONS(.release = release)));

    dtb_buffer *wrapped = MAKE(wrap, floats, DTB_F32, SCALAR, WRAP_OPTIONS(.release = release));
    CHECK_OK(dtb_buffer_reset(wrapped, SCALAR));
    dtb_buffer_free(wrapped);

    DLManagedTensorVersioned *exported, tensor = {
        .version = {1, 0},
        .deleter = delete_tensor,
        .dl_tensor = {.data = floats, .device = {kDLCPU, 0}, .dtype = {kDLFloat, 32, 1}},
    };
    dtb_buffer *imported = MAKE(from_dlpack, &tensor);
    CHECK_OK(dtb_buffer_to_dlpack(imported, &exported));
    dtb_buffer_free(imported);
    exported->deleter(exported);
}

/* In a frame of its own, because AddressSanitizer does not see cancellation take one down. */
__attribute__((noinline)) static void call_the_library(void) {
    /* Joining a thread acts on the request only if it has to wait. */
    for (int turn = 0; turn < 4; turn++)
        CHECK_OK(dtb_convert(floats, DTB_F32, COUNT, codes, DTB_BF16, CONVERT_OPTIONS(.threads = 2)));
    dtb_buffer *mapped = MAKE(map_file, path, 0, DTB_U8, SCALAR, DTB_MAP_SHARED);
    CHECK_OK(dtb_buffer_flush(mapped));
    dtb_buffer_free(mapped);
    run_the_callbacks();
}

static void *call_while_cancelled(void *unused) {
    if (pthread_cancel(pthread_self()) == 0) call_the_library(), has_returned = 1;
    pthread_testcancel();
    return unused;
}

int main(void) {
    int file = mkstemp(path);
    CHECK(write(file, "x", 1) == 1 && close(file) == 0);
    pthread_t thread;
    void *outcome;
    CHECK(pthread_create(&thread, NULL, call_while_cancelled, NULL) == 0 && pthread_join(thread, &outcome) == 0);
    CHECK(unlink(path) == 0);
    CHECK(has_returned && releases == 3 && outcome == PTHREAD_CANCELED);
}
