/* The file of the library under test. */
#ifndef LIBRARY_FILE_H
#define LIBRARY_FILE_H

#include "../check.h"
#include <dlfcn.h>

/* Its bytes, for the caller to free. */
static inline char *read_library_file(size_t *size) {
    Dl_info library;
    CHECK(dladdr(dtb_version(), &library));
    FILE *file = fopen(library.dli_fname, "rb");
    CHECK(file && fseek(file, 0, SEEK_END) == 0);
    *size = (size_t)ftell(file);
    rewind(file);
    char *contents = malloc(*size);
    CHECK(contents && fread(contents, 1, *size, file) == *size && fclose(file) == 0);
    return contents;
}

#endif
