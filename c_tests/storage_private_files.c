/* Some network file systems refuse a shared mapping, though they allow a private one. */
#define _GNU_SOURCE
#include "support/allocations.h"
#include "support/buffers.h"
#include "support/scratch_file.h"

int main(void) {
    FILE *file = fopen(scratch_file(), "r+b");
    CHECK(file && fputs("\1\2\3", file) >= 0 && fclose(file) == 0);
    allocations.refuses_shared_mappings = true;

    dtb_buffer *mapped = MAKE(map_file, scratch_file(), 1, DTB_U8, AXES(2), DTB_MAP_READ_ONLY);
    CHECK_VALUES(mapped, 2, 3);
    CHECK_FAILS(dtb_buffer_set_f64(mapped, AXES(0), 1), DTB_ERROR_READ_ONLY, "read-only");
    dtb_buffer_free(mapped);
    CHECK_REFUSED(DTB_ERROR_IO, "cannot be mapped", map_file, scratch_file(), 1, DTB_U8, AXES(2), DTB_MAP_SHARED);
}
