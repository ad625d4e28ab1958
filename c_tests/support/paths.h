/* Runs a test once on each CPU path. The library reads DTYPEBUF_CPU once, so each path gets a process of its own. */
#ifndef PATHS_H
#define PATHS_H

#include "../check.h"
#include <inttypes.h>
#include <stdbool.h>
#include <unistd.h>

/* supported_paths() asks the CPU, not the library, how many of PATHS it can run. */
#if defined(__x86_64__)
#include <cpuid.h>
static const char *const PATHS[] = {"portable", "avx2", "avx512", "avx512-bf16", "avx512-fp16"};

static inline size_t supported_paths(void) {
    unsigned a, b, c, d;
    __cpuid(1, a, b, c, d);
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !(c & bit_F16C)) return 1;
    if (!__builtin_cpu_supports("avx512bw") || !__builtin_cpu_supports("avx512vl")) return 2;
    if (!__builtin_cpu_supports("avx512bf16")) return 3;
    __cpuid_count(7, 0, a, b, c, d);
    return d >> 23 & 1 ? 5 : 4; /* AVX512-FP16, which older compilers have no name for */
}
#elif defined(__aarch64__)
#include <sys/auxv.h>
static const char *const PATHS[] = {"portable", "neon", "neon-bf16"};

static inline size_t supported_paths(void) { return getauxval(AT_HWCAP2) >> 14 & 1 ? 3 : 2; /* HWCAP2_BF16 */ }
#else
static const char *const PATHS[] = {"portable"};

static inline size_t supported_paths(void) { return 1; }
#endif

/* Whatever a test adds to the digest must be the same on every path. */
static uint64_t digest;

static inline void add_to_digest(uint64_t word) {
    digest = (digest ^ word) * UINT64_C(0x9e3779b97f4a7c15) + 1;
    digest ^= digest >> 29;
}

#ifdef _WIN32
/* With no fork, the program is run once for each setting of DTYPEBUF_CPU. */
static inline int on_every_path(void (*test)(void)) {
    const char *cap = getenv("DTYPEBUF_CPU");
    size_t path = 0;
    while (path + 1 < supported_paths() && !(cap && strcmp(cap, PATHS[path]) == 0)) path++;
    CHECK_STR(dtb_cpu_path(), PATHS[path]);
    test();
    return 0;
}
#else
#include <sys/mman.h>
#include <sys/wait.h>

static inline bool child_passed(pid_t child) {
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child);
    if (WIFSIGNALED(status)) fprintf(stderr, "a child process died of signal %d\n", WTERMSIG(status));
    return status == 0;
}

/*
 * The paths are those that the CPU has, or those that TEST_PATHS lists, with spaces between.
 * Call this before any use of the library. It gives the program's exit status, and leaves the common digest.
 */
static inline int on_every_path(void (*test)(void)) {
    const char *paths[COUNT_OF(PATHS)];
    size_t count = 0;
    if (getenv("TEST_PATHS")) {
        static char list[100];
        snprintf(list, sizeof list, "%s", getenv("TEST_PATHS"));
        for (char *name = strtok(list, " "); name && count < COUNT_OF(paths); name = strtok(NULL, " "))
            paths[count++] = name;
    } else {
        for (; count < supported_paths(); count++) paths[count] = PATHS[count];
    }
    CHECK(count > 0);

    uint64_t *digests = mmap(NULL, count * sizeof digest, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(digests != MAP_FAILED);
    int failures = 0;
    for (size_t i = 0; i < count; i++) {
        pid_t child = fork();
        if (child == 0) {
            CHECK(setenv("DTYPEBUF_CPU", paths[i], 1) == 0);
            CHECK_STR(dtb_cpu_path(), paths[i]);
            test();
            digests[i] = digest;
            exit(0);
        }
        if (!child_passed(child)) failures++, fprintf(stderr, "failed on path %s\n", paths[i]);
    }
    if (failures) return 1;

    digest = digests[0];
    /* In a given time, the paths get through different numbers of random cases. */
    for (size_t i = 1; i < count && !getenv("FUZZ_SECONDS"); i++)
        if (digests[i] != digest) FAIL("the digests on %s and %s differ", paths[0], paths[i]);
    return 0;
}
#endif

/* Prints the digest and gives an exit status. TEST_DIGEST, if it is set, lists the digests of another machine. */
static inline int report_digest(void) {
    char text[17];
    snprintf(text, sizeof text, "%016" PRIx64, digest);
    const char *known = getenv("TEST_DIGEST");
    if (known && !strstr(known, text)) FAIL("the digest is %s, which is none of %s", text, known);
    return puts(text) < 0;
}

#endif
