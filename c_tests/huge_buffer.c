/* A buffer of more than 2^32 elements, and the pages behind large buffers. Most of the memory is never written. */
#define _GNU_SOURCE
#include "support/buffers.h"
#include <inttypes.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MIB = 1 << 20 };

static size_t peak_resident_bytes(void) {
    struct rusage usage;
    CHECK(getrusage(RUSAGE_SELF, &usage) == 0);
    return (size_t)usage.ru_maxrss << 10;
}

static bool asks_for_huge_pages(const char *address) {
    FILE *mappings = fopen("/proc/self/smaps", "r");
    char line[4096];
    bool is_inside = false, asks = false;
    for (uintptr_t start, end; fgets(line, sizeof line, mappings);) {
        if (sscanf(line, "%" SCNxPTR "-%" SCNxPTR, &start, &end) == 2)
            is_inside = start <= (uintptr_t)address && (uintptr_t)address < end;
        asks |= is_inside && strstr(line, "VmFlags:") && strstr(line, " hg");
    }
    fclose(mappings);
    return asks;
}

static void large_zeros_are_untouched_huge_pages(void) {
    bool kernel_has_them = access("/sys/kernel/mm/transparent_hugepage", F_OK) == 0;
    for (dtb_allocation mode = DTB_ALLOC_DEFAULT; mode <= DTB_ALLOC_DIRECT; mode++) {
        size_t before = peak_resident_bytes();
        dtb_buffer *buffer = MAKE(new, DTB_U8, AXES(256 * MIB), BUFFER_OPTIONS(.allocation = mode));
        CHECK(peak_resident_bytes() - before < 8 * MIB);
        CHECK_EQ(asks_for_huge_pages((const char *)dtb_buffer_data(buffer) + 128 * MIB), kernel_has_them);
        dtb_buffer_free(buffer);
    }
}

/* Beyond any cache, a run is taken in several streams. */
static void a_large_run_is_filled_and_counted(void) {
    const size_t count = 100 * MIB + 77;
    dtb_buffer *buffer = MAKE(new, DTB_U16, AXES(count + 2), NULL), *inner = MAKE(view, buffer, 1, count);
    uint16_t *elements = dtb_buffer_data_mut(buffer);
    size_t wrong = 0;
    fill(inner, 0x1234);
    for (size_t i = 1; i <= count; i++) wrong += elements[i] != 0x1234;
    CHECK(wrong == 0 && elements[0] == 0 && elements[count + 1] == 0);
    for (size_t i = 1; i <= count; i += 1001) elements[i] = 0;
    CHECK_EQ(nonzeros(inner), count - (count + 1000) / 1001);
    FREE(buffer, inner);
}

static void positions_pass_32_bits(void) {
    const size_t columns = 65536, rows = 65537, count = rows * columns;
    dtb_buffer *matrix = MAKE(new, DTB_U8, AXES(rows, columns), NULL), *transposed = MAKE(permute, matrix, AXES(1, 0));
    CHECK_EQ(dtb_buffer_count(matrix), (UINT64_C(1) << 32) + 65536);
    CHECK_OK(dtb_buffer_set_i64(transposed, AXES(columns - 1, rows - 1), 7));
    CHECK_OK(dtb_buffer_write(matrix, count - columns - 1, 2, (float[]){5, 6}, DTB_F32, NULL));
    CHECK_EQ(((const uint8_t *)dtb_buffer_data(matrix))[count - 1], 7);

    dtb_buffer *across = MAKE(view, matrix, UINT32_MAX, 2), *last_row = MAKE(slice, matrix, 0, rows - 1, 1);
    CHECK_VALUES(across, 5, 6);
    dtb_buffer *floats = MAKE(cast, last_row, DTB_F32, NULL, NULL);
    CHECK(f64_at(floats, AXES(0, 0)) == 6 && f64_at(floats, AXES(0, columns - 1)) == 7);
    float end_of_last_column[3];
    CHECK_OK(dtb_buffer_read(transposed, count - 3, 3, end_of_last_column, DTB_F32, NULL));
    CHECK(!memcmp(end_of_last_column, (float[]){0, 5, 7}, sizeof end_of_last_column));
    fill(last_row, 1);
    CHECK_EQ(nonzeros(transposed), columns + 1);
    CHECK(f64_at(matrix, AXES(0, 0)) == 0);
    FREE(matrix, transposed, across, last_row, floats);
}

static void a_workspace_that_cannot_grow_still_resets(void) {
    dtb_workspace *workspace;
    CHECK_OK(dtb_workspace_new(64, WORKSPACE_OPTIONS(.when_full = DTB_FULL_GROW), &workspace));
    /* A cycle of 256 TiB, which is more than the address space. */
    for (int i = 0; i < 1 << 18; i++)
        dtb_buffer_free(MAKE(new, DTB_U8, AXES(1024 * MIB), BUFFER_OPTIONS(.workspace = workspace)));
    CHECK_FAILS(dtb_workspace_reset(workspace), DTB_ERROR_OUT_OF_MEMORY, "to grow");
    CHECK_OK(dtb_workspace_reset(workspace));
    CHECK(stats_of(workspace).byte_capacity == 64 && stats_of(workspace).byte_spilled == 0);
    dtb_workspace_free(workspace);
}

static void a_file_beyond_memory_maps_for_copy_on_write(void) {
    const size_t size = (size_t)1 << 41;
    char path[] = "/tmp/dtypebuf-XXXXXX";
    int file = mkstemp(path);
    CHECK(ftruncate(file, (off_t)size) == 0 && close(file) == 0);
    dtb_buffer *mapped = MAKE(map_file, path, 0, DTB_U8, AXES(size), DTB_MAP_COPY_ON_WRITE);
    CHECK(unlink(path) == 0);
    CHECK_OK(dtb_buffer_set_f64(mapped, AXES(size - 1), 7));
    CHECK(f64_at(mapped, AXES(size - 1)) == 7);
    /* To print every element first would take days. */
    CHECK_REFUSED(DTB_ERROR_OUT_OF_MEMORY, "cannot allocate", cast, mapped, DTB_UTF8, NULL, NULL);
    dtb_buffer_free(mapped);
}

int main(void) {
    a_workspace_that_cannot_grow_still_resets();
    a_file_beyond_memory_maps_for_copy_on_write();
    large_zeros_are_untouched_huge_pages();
    a_large_run_is_filled_and_counted();
    if (SIZE_MAX > UINT32_MAX) positions_pass_32_bits();
}
