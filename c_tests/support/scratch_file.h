/* One temporary file for the whole program. */
#ifndef SCRATCH_FILE_H
#define SCRATCH_FILE_H

#include "../check.h"
#include <unistd.h>

static char scratch_path[] = "/tmp/dtypebuf-XXXXXX";

static void remove_scratch_file(void) { unlink(scratch_path); }

/* Its path. It starts as a page of zeros, and is removed at exit. */
static inline char *scratch_file(void) {
    static int is_made;
    if (!is_made++) {
        int file = mkstemp(scratch_path);
        CHECK(file >= 0 && ftruncate(file, 4096) == 0 && close(file) == 0 && atexit(remove_scratch_file) == 0);
    }
    return scratch_path;
}

#endif
