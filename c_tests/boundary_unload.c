/* dlclose really unloads the library, whatever it has done and while a thread that used it lives on. */
#define _GNU_SOURCE
#include "support/library_file.h"
#include <pthread.h>

static pthread_barrier_t used, unloaded;

static void use_library(size_t count) {
    CHECK_STR(LOADED(dtb_last_error)(), "");
    CHECK_EQ(LOADED(convert_f32_to_f16)(NULL, 1, NULL), DTB_ERROR_NULL_POINTER);
    CHECK(strstr(LOADED(dtb_last_error)(), "src is NULL"));

    dtb_workspace *workspace;
    dtb_buffer *wide, *narrow;
    char text[8];
    CHECK_OK(LOADED(dtb_workspace_new)(4096, NULL, &workspace));
    dtb_buffer_options options = {.struct_size = sizeof options, .workspace = workspace};
    dtb_convert_options threaded = {.struct_size = sizeof threaded, .threads = 2};
    CHECK_OK(LOADED(dtb_buffer_new)(DTB_F64, &count, 1, &options, &wide));
    CHECK_OK(LOADED(dtb_buffer_set_string)(wide, &(size_t){0}, 1, "0.1", 3));
    CHECK_OK(LOADED(dtb_buffer_cast)(wide, DTB_F32, &threaded, NULL, &narrow));
    CHECK_OK(LOADED(dtb_buffer_get_string)(narrow, &(size_t){0}, 1, text, sizeof text, NULL));
    CHECK_STR(text, "0.1");
    LOADED(dtb_buffer_free)(wide);
    LOADED(dtb_buffer_free)(narrow);
    LOADED(dtb_workspace_free)(workspace);
}

static void *use_and_outlive(void *unused) {
    use_library(1);
    pthread_barrier_wait(&used);
    pthread_barrier_wait(&unloaded);
    return unused;
}

/* musl never unloads a library, so a second cycle would find the first one's state. */
#ifdef __GLIBC__
enum { UNLOADS = 1 };
#else
enum { UNLOADS = 0 };
#endif

static pthread_key_t lowest_free_key(void) {
    pthread_key_t key;
    CHECK(pthread_key_create(&key, NULL) == 0 && pthread_key_delete(key) == 0);
    return key;
}

int main(void) {
    const pthread_key_t free_key = lowest_free_key();
    CHECK(pthread_barrier_init(&used, NULL, 2) == 0 && pthread_barrier_init(&unloaded, NULL, 2) == 0);
    for (int cycle = 0; cycle < (UNLOADS ? 5 : 1); cycle++) {
        load_copy();
        const char *inside = LOADED(dtb_version)();
        CHECK(inside != dtb_version());

        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, use_and_outlive, NULL) == 0);
        use_library(cycle == 1 ? 1 << 20 : 1); /* once, enough to start a thread */
        pthread_barrier_wait(&used);
        CHECK(dlclose(library) == 0);
        CHECK(!UNLOADS || !dladdr(inside, &(Dl_info){0}));
        pthread_barrier_wait(&unloaded);
        CHECK(pthread_join(thread, NULL) == 0);
        CHECK(!UNLOADS || lowest_free_key() == free_key);
    }
}
