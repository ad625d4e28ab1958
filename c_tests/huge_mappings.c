/* Many large buffers, and the system's limit on the number of mappings. Little of the memory is ever written. */
#define _GNU_SOURCE
#include "support/buffers.h"
#include <errno.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MIB = 1 << 20 };

static size_t mapping_count(void) {
    FILE *mappings = fopen("/proc/self/maps", "r");
    size_t count = 0;
    for (int character; (character = getc_unlocked(mappings)) != EOF;) count += character == '\n';
    fclose(mappings);
    return count;
}

static void many_buffers_take_few_mappings(dtb_allocation mode, uint32_t skip_zeroing) {
    static dtb_buffer *buffers[40000];
    const dtb_buffer_options *options = BUFFER_OPTIONS(.allocation = mode, .skip_zeroing = skip_zeroing);
    for (size_t i = 0; i < COUNT_OF(buffers); i++) buffers[i] = MAKE(new, DTB_U8, AXES(5 * MIB / 2), options);
    CHECK(mapping_count() < 20000);
    free_each(buffers, COUNT_OF(buffers));
}

static bool is_resident(void *page) {
    unsigned char state = 0;
    return mincore(page, 1, &state) == 0 && state & 1;
}

/* Splits a reservation into single pages until the system refuses. Gives it, for the caller to unmap. */
static char *use_up_mappings(size_t *byte_count) {
    size_t limit, page = (size_t)sysconf(_SC_PAGESIZE);
    FILE *setting = fopen("/proc/sys/vm/max_map_count", "r");
    CHECK(setting && fscanf(setting, "%zu", &limit) == 1 && fclose(setting) == 0);
    if (limit > 2 * MIB) return fprintf(stderr, "vm.max_map_count is %zu, which is out of reach\n", limit), NULL;
    *byte_count = (limit + 2) * page;
    char *reserved = mmap(NULL, *byte_count, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), *next = reserved + page;
    CHECK(reserved != MAP_FAILED);
    while (mprotect(next, page, PROT_READ) == 0) next += 2 * page;
    CHECK(errno == ENOMEM);
    return reserved;
}

static void pages_go_back_at_the_limit(void) {
    dtb_buffer *neighbours[9];
    for (size_t i = 0; i < COUNT_OF(neighbours); i++) {
        neighbours[i] = MAKE(new, DTB_U8, AXES(MIB), BUFFER_OPTIONS(.allocation = DTB_ALLOC_DIRECT));
        fill(neighbours[i], 1);
    }
    size_t byte_count;
    char *reserved = use_up_mappings(&byte_count);

    void *page = dtb_buffer_data_mut(neighbours[6]);
    CHECK(is_resident(page));
    dtb_buffer_free(neighbours[6]), neighbours[6] = NULL;
    CHECK(!is_resident(page) && nonzeros(neighbours[5]) == MIB && nonzeros(neighbours[7]) == MIB);

    CHECK(!reserved || munmap(reserved, byte_count) == 0);
    free_each(neighbours, COUNT_OF(neighbours));
}

int main(void) {
    pages_go_back_at_the_limit();
    if (sizeof(size_t) < 8) return 0; /* The addresses run out first. */
    many_buffers_take_few_mappings(DTB_ALLOC_DEFAULT, 0);
    many_buffers_take_few_mappings(DTB_ALLOC_HEAP, 1);
}
