/* Times calls to any C function, so that every contender pays for the same loop and none pays for Python. */
#include <stdint.h>
#include <time.h>

/* On x86-64 and aarch64 a callee ignores surplus arguments, and doubles travel apart from words. */
typedef void (*any_function)(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, double);

double time_calls(any_function function, const uintptr_t words[7], double real, size_t calls) {
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (size_t i = 0; i < calls; i++) {
        function(words[0], words[1], words[2], words[3], words[4], words[5], words[6], real);
    }
    clock_gettime(CLOCK_MONOTONIC, &end);
    return (double)(end.tv_sec - start.tv_sec) + 1e-9 * (double)(end.tv_nsec - start.tv_nsec);
}
