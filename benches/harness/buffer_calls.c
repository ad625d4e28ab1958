/* Work on buffers that is too short to drive from Python. */
#include <dtypebuf.h>
#include <stdlib.h>

/* A cycle of temporaries of `count` floats, each made, filled and freed. The cycle ends with a reset. */
void cycle(size_t temporaries, size_t count, const dtb_buffer_options *options) {
    const float one = 1;
    for (dtb_buffer *buffer; temporaries > 0; temporaries--) {
        if (dtb_buffer_new(DTB_F32, &count, 1, options, &buffer) || dtb_buffer_fill(buffer, &one, DTB_F32)) abort();
        dtb_buffer_free(buffer);
    }
    if (options->workspace && dtb_workspace_reset(options->workspace)) abort();
}

/* What the system charges for a result's memory, before any element is converted. */
void touch_new_pages(size_t byte_count) {
    dtb_buffer *buffer;
    if (dtb_buffer_new(DTB_U8, &byte_count, 1, NULL, &buffer)) abort();
    char *bytes = dtb_buffer_data_mut(buffer);
    for (size_t at = 0; at < byte_count; at += 4096) bytes[at] = 1;
    dtb_buffer_free(buffer);
}

/* The least that a call to read an element of a matrix can do. */
void bare_get(const float *elements, const size_t *index, size_t columns, double *out) {
    *out = elements[index[0] * columns + index[1]];
}
