/* DTYPEBUF_CPU gives the best path that the CPU has at or below it. TEST_BEST_PATH names the best that it must have. */
#define _GNU_SOURCE
#include "support/paths.h"
#include <sys/wait.h>

static void check_cap(const char *cap, const char *expected) {
    pid_t child = fork();
    if (child == 0) {
        CHECK((cap ? setenv("DTYPEBUF_CPU", cap, 1) : unsetenv("DTYPEBUF_CPU")) == 0);
        float ones[100];
        uint16_t halves[100];
        for (size_t i = 0; i < COUNT_OF(ones); i++) ones[i] = 1;
        CHECK_OK(convert_f32_to_f16(ones, COUNT_OF(ones), halves));
        CHECK_EQ(halves[50], 0x3c00);
        CHECK_OK(convert_f32_to_bf16(ones, COUNT_OF(ones), halves));
        CHECK_EQ(halves[50], 0x3f80);
        /* By now it has been read for good. */
        CHECK(setenv("DTYPEBUF_CPU", "portable", 1) == 0);
        CHECK_STR(dtb_cpu_path(), expected);
        exit(0);
    }
    if (!child_passed(child)) FAIL("DTYPEBUF_CPU was %s", cap ? cap : "not set");
}

int main(void) {
    size_t best = supported_paths() - 1;
    if (getenv("TEST_BEST_PATH")) CHECK_STR(PATHS[best], getenv("TEST_BEST_PATH"));
    for (size_t cap = 0; cap < COUNT_OF(PATHS); cap++) check_cap(PATHS[cap], PATHS[cap < best ? cap : best]);
    const char *const ignored[] = {NULL, "", "avx", "sve", "\xff\xfe", COUNT_OF(PATHS) == 3 ? "avx2" : "neon"};
    for (size_t i = 0; i < COUNT_OF(ignored); i++) check_cap(ignored[i], PATHS[best]);
    return 0;
}
