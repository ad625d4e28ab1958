/* Rust's instrumented code calls these, and GCC 12's runtime lacks them. It does watch the functions that they call. */
#include <stddef.h>

void *__tsan_memcpy(void *dst, const void *src, size_t size) { return __builtin_memcpy(dst, src, size); }
void *__tsan_memmove(void *dst, const void *src, size_t size) { return __builtin_memmove(dst, src, size); }
void *__tsan_memset(void *dst, int byte, size_t size) { return __builtin_memset(dst, byte, size); }
