/* Memory between two inaccessible pages, so that a stray read or write ends the program. */
#ifndef FENCED_H
#define FENCED_H

#include "../check.h"
#include <sys/mman.h>
#include <unistd.h>

typedef struct {
    unsigned char *start, *end;
} fenced;

static inline fenced new_fenced(size_t byte_count) {
    size_t slack = getenv("TEST_FENCE_SLACK") ? strtoul(getenv("TEST_FENCE_SLACK"), NULL, 10) : 0;
    size_t page = (size_t)sysconf(_SC_PAGESIZE), size = (byte_count + slack + page - 1) / page * page;
    unsigned char *mapping = mmap(NULL, size + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mapping != MAP_FAILED && mprotect(mapping + page, size, PROT_READ | PROT_WRITE) == 0);
    return (fenced){mapping + page, mapping + page + size - slack};
}

#endif
