/* The file of the library under test. */
#ifndef LIBRARY_FILE_H
#define LIBRARY_FILE_H

#include "../check.h"
#include "scratch_file.h"
#include <dlfcn.h>

/* Its bytes, for the caller to free. */
static inline char *read_library_file(size_t *size) {
    Dl_info linked;
    CHECK(dladdr(dtb_version(), &linked));
    FILE *file = fopen(linked.dli_fname, "rb");
    CHECK(file && fseek(file, 0, SEEK_END) == 0);
    *size = (size_t)ftell(file);
    rewind(file);
    char *contents = malloc(*size);
    CHECK(contents && fread(contents, 1, *size, file) == *size && fclose(file) == 0);
    return contents;
}

static void *library;

/* The function of that name in what load_copy() loaded. */
#define LOADED(function) (__extension__(__typeof__(function) *) dlsym(library, #function))

/* A test is linked to the library, which pins it. A copy of the file loads apart. */
static inline void load_copy(void) {
    static int is_copied;
    if (!is_copied++) {
        size_t size;
        char *contents = read_library_file(&size);
        FILE *copy = fopen(scratch_file(), "wb");
        CHECK(copy && fwrite(contents, 1, size, copy) == size && fclose(copy) == 0);
        free(contents);
    }
    if (!(library = dlopen(scratch_file(), RTLD_NOW | RTLD_LOCAL))) FAIL("%s", dlerror());
}

#endif
