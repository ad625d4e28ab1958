/* The calls that the manual allows in a signal handler work there, allocate nothing, and disturb no other call. */
#define _GNU_SOURCE
#include "support/allocations.h"
#include "support/buffers.h"
#include <signal.h>
#include <sys/time.h>

enum { COUNT = 3000 };

typedef struct {
    double values[COUNT];
    uint16_t halves[COUNT];
    dtb_buffer *matrix, *transposed;
} job;

static job of_main, of_handler;
static volatile sig_atomic_t signals;

static void prepare(job *work, double value) {
    for (size_t i = 0; i < COUNT; i++) work->values[i] = value;
    work->matrix = MAKE(new, DTB_F16, AXES(60, 50), NULL);
    work->transposed = MAKE(permute, work->matrix, AXES(1, 0));
}

static void run(job *work, uint16_t half, const char *text) {
    dtb_loss loss = {.struct_size = sizeof loss};
    char printed[25];
    memset(work->halves, 0, sizeof work->halves);
    CHECK_OK(dtb_convert_with_loss(work->values, DTB_F64, COUNT, work->halves, DTB_F16, NULL, &loss));
    CHECK_EQ(loss.inexact, COUNT);
    for (size_t i = 0; i < COUNT; i++) CHECK_EQ(work->halves[i], half);

    fill(work->transposed, 0);
    CHECK_OK(dtb_buffer_write(work->transposed, 1, COUNT - 1, work->values, DTB_F64, NULL));
    CHECK_EQ(nonzeros(work->transposed), COUNT - 1);
    CHECK_OK(dtb_buffer_get_string(work->matrix, AXES(59, 49), printed, sizeof printed, NULL));
    CHECK_STR(printed, text);
    CHECK_OK(dtb_buffer_set_string(work->matrix, AXES(0, 0), text, strlen(text)));
}

#ifdef __x86_64__
/* qemu enters a handler with its stack 8 bytes off the alignment that the ABI promises. */
__attribute__((force_align_arg_pointer))
#endif
static void handle(int number) {
    long attempts = allocations.attempts;
    errno = number;
    run(&of_handler, 0x2e66, "0.1");
    CHECK(allocations.attempts == attempts && errno == number);
    signals++;
}

int main(void) {
    prepare(&of_main, 0.2), prepare(&of_handler, 0.1);
    run(&of_main, 0x3266, "0.2");
    CHECK(sigaction(SIGALRM, &(struct sigaction){.sa_handler = handle}, NULL) == 0);
    for (int sent = 0; sent < 50; sent++) {
        CHECK(setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 100 + 7 * sent}, NULL) == 0);
        while (signals == sent) run(&of_main, 0x3266, "0.2");
    }
    FREE(of_main.matrix, of_main.transposed, of_handler.matrix, of_handler.transposed);
}
