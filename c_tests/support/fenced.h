/* Memory between two inaccessible pages, so that a stray read or write ends the program. */
#ifndef FENCED_H
#define FENCED_H

#include "../check.h"

/* open_pages() gives `size` usable bytes, with an inaccessible page on either side. */
#ifdef _WIN32
void *VirtualAlloc(void *address, size_t size, unsigned long type, unsigned long protection);

static inline size_t page_size(void) { return 4096; }

static inline unsigned char *open_pages(size_t size) {
    /* <windows.h> would bring thousands of short macros into the tests. */
    enum { MEM_COMMIT = 0x1000, MEM_RESERVE = 0x2000, PAGE_NOACCESS = 1, PAGE_READWRITE = 4 };
    unsigned char *mapping = VirtualAlloc(NULL, size + 2 * page_size(), MEM_RESERVE, PAGE_NOACCESS);
    CHECK(mapping && (size == 0 || VirtualAlloc(mapping + page_size(), size, MEM_COMMIT, PAGE_READWRITE)));
    return mapping + page_size();
}
#else
#include <sys/mman.h>
#include <unistd.h>

static inline size_t page_size(void) { return (size_t)sysconf(_SC_PAGESIZE); }

static inline unsigned char *open_pages(size_t size) {
    unsigned char *mapping = mmap(NULL, size + 2 * page_size(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mapping != MAP_FAILED && mprotect(mapping + page_size(), size, PROT_READ | PROT_WRITE) == 0);
    return mapping + page_size();
}
#endif

/* The size of a core's last-level cache, at half of which streaming starts, or `guess` where the system does not tell.
 * On EPYC, sysconf() gives the sum over the whole socket, which is many times as much. */
static inline size_t cache_size(size_t guess) {
    FILE *file = fopen("/sys/devices/system/cpu/cpu0/cache/index3/size", "r");
    if (!file) return guess;
    unsigned kibibytes;
    CHECK(fscanf(file, "%uK", &kibibytes) == 1 && fclose(file) == 0);
    return (size_t)kibibytes << 10;
}

typedef struct {
    unsigned char *start, *end;
} fenced;

static inline fenced new_fenced(size_t byte_count) {
    size_t slack = getenv("TEST_FENCE_SLACK") ? strtoul(getenv("TEST_FENCE_SLACK"), NULL, 10) : 0;
    size_t size = (byte_count + slack + page_size() - 1) / page_size() * page_size();
    unsigned char *start = open_pages(size);
    return (fenced){start, start + size - slack};
}

#endif
