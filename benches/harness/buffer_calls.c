/* Work on buffers that is too short to drive from Python. */
#include <dtypebuf.h>
#include <stdlib.h>

/* The life of a temporary of `count` floats: made, filled and freed. */
void temporary(size_t count, const dtb_buffer_options *options) {
    const float one = 1;
    dtb_buffer *buffer;
    if (dtb_buffer_new(DTB_F32, &count, 1, options, &buffer) || dtb_buffer_fill(buffer, &one, DTB_F32)) abort();
    dtb_buffer_free(buffer);
    if (options->workspace && dtb_workspace_reset(options->workspace)) abort();
}

/* The least that a call to read an element of a matrix can do. */
void bare_get(const float *elements, const size_t *index, size_t columns, double *out) {
    *out = elements[index[0] * columns + index[1]];
}
