/* Threads change no bit of the results or the loss, and the call finishes whether or not they can start. */
#define _GNU_SOURCE
#include "support/long_run.h"
#include "support/threads.h"

enum { BYTE_COUNT = 9 << 20 };
static fenced src_pages, dst_pages;

/* Gives the number of threads that the call tried to start. */
static int check(conversion c, uint32_t threads, bool in_place) {
    static long_run r;
    prepare(&r, &c, BYTE_COUNT, src_pages, in_place ? src_pages : dst_pages, random_below(2));
    attempts = 0;
    dtb_loss alone = c.entry == CONVERT_WITH_LOSS ? run(&c, r.src, r.count, NULL) : NO_LOSS;
    CHECK_EQ(attempts, 0);

    c.options.threads = threads;
    dtb_loss together = run(&c, r.src, r.count, r.dst);
    CHECK_EQ(running, 0);
    CHECK((uint32_t)attempts < threads);
    check_long_run(&r, &c);
    if (!same_loss(&together, &alone)) fail_with_loss(&c, &together, &alone);
    add_loss_to_digest(&together);
    return attempts;
}

static conversion measured(conversion c) {
    c.entry = CONVERT_WITH_LOSS;
    return c;
}

static void small_calls_start_none(void) {
    conversion c = plain(DTB_F64, DTB_F32);
    c.options.threads = 64;
    attempts = 0;
    run(&c, src_pages.start, 10000, dst_pages.start);
    CHECK_EQ(attempts, 0);
}

static void options_and_places(void) {
    static const dtb_dtype pairs[][2] = {
        {DTB_F32, DTB_BF16}, {DTB_F64, DTB_F8_E4M3FN}, {DTB_I64, DTB_F64}, {DTB_F32, DTB_F8_E5M2}, {DTB_F16, DTB_F64},
        {DTB_F32, DTB_F6_E3M2}, {DTB_F6_E2M3, DTB_I4},
    };
    static const uint32_t thread_counts[] = {2, 3, 1, 7, UINT32_MAX};
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        dtb_dtype from = pairs[i][0], to = pairs[i][1];
        for (int in_place = 0; in_place <= fits_in_place(from, to); in_place++) {
            conversion c = with_random_options(from, to);
            if (i % 2) c.options.rounding = DTB_ROUND_STOCHASTIC;
            c.options.first_index = (UINT64_C(1) << 32) - 500000;
            check(c, thread_counts[(i + 1) % COUNT_OF(thread_counts)], in_place);
            check(measured(c), thread_counts[i % COUNT_OF(thread_counts)], in_place);
        }
    }
}

static void test(void) {
    src_pages = new_fenced(BYTE_COUNT);
    dst_pages = new_fenced(BYTE_COUNT);
    small_calls_start_none();

    /* New threads inherit the caller's floating-point state. */
    conversion c = plain(DTB_F64, DTB_F32);
    c.float_state = COUNT_OF(FLOAT_STATES) - 1;
    CHECK(check(c, 2, false) == 1 || !has_several_cpus());
    check(measured(c), 4, true);

    /* The threads' shares meet on a byte. */
    check(plain(DTB_F32, DTB_F6_E2M3), 2, false);
    check(plain(DTB_F64, DTB_I4), 2, true);

    pid_t child = fork();
    if (child == 0) check(c, 4, false), exit(0);
    CHECK(child_passed(child));

    for (allowed = 0; allowed < 2; allowed++) {
        check(c, 4, false);
        check(measured(c), 4, true);
    }
    allowed = INT_MAX;
    if (thinning(2) == 1) options_and_places();
}

int main(void) { return on_every_path(test); }
