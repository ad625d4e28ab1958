/*
 * Counts the calls of the malloc family and of mmap, and fails them on request. A program's definitions come before
 * the C library's, so the library under test calls these. For one thread only.
 */
#ifndef ALLOCATIONS_H
#define ALLOCATIONS_H

#include "../check.h"
#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>
#include <sys/mman.h>

/* The C library's own function. */
#define NEXT(name) (__extension__(__typeof__(name) *) dlsym(RTLD_NEXT, NAME_OF(name)))
#define NAME_OF(name) #name

#ifdef __GLIBC__
/* Its dlsym may allocate, but it has second names for these. */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
void __libc_free(void *block);
#else
#define __libc_malloc NEXT(malloc)
#define __libc_realloc NEXT(realloc)
#define __libc_memalign NEXT(aligned_alloc)
#define __libc_free NEXT(free)
#endif

/* Volatile, because compilers assume that malloc changes no variable. */
static volatile struct {
    long attempts;
    long first_to_fail, last_to_fail; /* counted from 1, as `attempts` is */
    long live_blocks, live_pages;
    bool refuses_shared_mappings;
} allocations;

static bool allocation_fails(void) {
    long attempt = ++allocations.attempts;
    bool fails = attempt >= allocations.first_to_fail && attempt <= allocations.last_to_fail;
    if (fails) errno = ENOMEM;
    return fails;
}

static void *counted(void *block) {
    allocations.live_blocks += block != NULL;
    return block;
}

void *malloc(size_t size) { return allocation_fails() ? NULL : counted(__libc_malloc(size)); }

void *aligned_alloc(size_t alignment, size_t size) {
    return allocation_fails() ? NULL : counted(__libc_memalign(alignment, size));
}

int posix_memalign(void **out, size_t alignment, size_t size) {
    return (*out = aligned_alloc(alignment, size)) ? 0 : ENOMEM;
}

void *realloc(void *block, size_t size) {
    if (!block) return malloc(size);
    return allocation_fails() ? NULL : __libc_realloc(block, size);
}

void free(void *block) {
    allocations.live_blocks -= block != NULL;
    __libc_free(block);
}

static long pages_of(size_t length) { return (long)((length + 4095) / 4096); }

/* musl has only one mmap, and its calloc calls the malloc above. */
#ifdef __GLIBC__
#define WIDEST_MMAP mmap64

void *calloc(size_t count, size_t size) { return allocation_fails() ? NULL : counted(__libc_calloc(count, size)); }

void *mmap(void *address, size_t length, int protection, int flags, int file, off_t offset) {
    return mmap64(address, length, protection, flags, file, offset);
}
#else
#define WIDEST_MMAP mmap
#endif

void *WIDEST_MMAP(void *address, size_t length, int protection, int flags, int file, int64_t offset) {
    static __typeof__(WIDEST_MMAP) *next;
    if (!next) next = NEXT(WIDEST_MMAP);
    if (allocation_fails()) return MAP_FAILED;
    if (allocations.refuses_shared_mappings && flags & MAP_SHARED) return errno = ENODEV, MAP_FAILED;
    void *start = next(address, length, protection, flags, file, offset);
    if (start != MAP_FAILED && !(flags & MAP_FIXED)) allocations.live_pages += pages_of(length);
    return start;
}

int munmap(void *address, size_t length) {
    static int (*next)(void *, size_t);
    if (!next) next = NEXT(munmap);
    int result = next(address, length);
    if (result == 0) allocations.live_pages -= pages_of(length);
    return result;
}

#endif
