/* Times calls to any C function, so that every contender pays for the same loop and none pays for Python. */
#include <stdint.h>
#include <time.h>

typedef uintptr_t word;
/* On x86-64 and aarch64 a callee ignores surplus arguments, and doubles travel apart from words. */
typedef void (*any_function)(word, word, word, word, word, word, word, word, word, word, double);
/* Surplus arguments on the stack would cost the shortest calls a tenth. */
typedef void (*short_function)(word, word, word, word, word, word, double);

double time_calls(void (*function)(void), const word w[10], size_t word_count, double real, size_t calls) {
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    if (word_count <= 6) {
        for (size_t i = 0; i < calls; i++) ((short_function)function)(w[0], w[1], w[2], w[3], w[4], w[5], real);
    } else {
        for (size_t i = 0; i < calls; i++)
            ((any_function)function)(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], real);
    }
    clock_gettime(CLOCK_MONOTONIC, &end);
    return (double)(end.tv_sec - start.tv_sec) + 1e-9 * (double)(end.tv_nsec - start.tv_nsec);
}

/* The difference between these two is what it costs to learn the state of the floating-point unit. */
uint32_t read_nothing(void) { return 0; }

uint32_t read_float_control(void) {
#ifdef __x86_64__
    return __builtin_ia32_stmxcsr();
#else
    return __builtin_aarch64_get_fpcr();
#endif
}
