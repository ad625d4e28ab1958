/* Buffers over mapped files. */
#define _GNU_SOURCE
#include "support/buffers.h"
#include <fcntl.h>
#include <sys/mman.h> /* POSIX only, for its pipes and its UTF-8 paths */
#include <sys/stat.h>
#include <unistd.h>

enum { FILE_SIZE = 70000 };
static char folder[] = "/tmp/dtypebuf-XXXXXX";
static const char PATH[] = "données 1.bin";
static unsigned char contents[FILE_SIZE];

static int file_has_contents(void) {
    static unsigned char actual[FILE_SIZE + 1];
    FILE *file = fopen(PATH, "rb");
    size_t size = fread(actual, 1, sizeof actual, file);
    fclose(file);
    return size == FILE_SIZE && !memcmp(actual, contents, size);
}

static int lowest_free_descriptor(void) {
    int descriptor = open(".", O_RDONLY);
    close(descriptor);
    return descriptor;
}

static void any_type_maps_at_any_byte(void) {
    const size_t offsets[] = {0, 1, 4095, 4096, 4099, 65535, FILE_SIZE - 48};
    FOR_EACH_NUMERIC_TYPE(type) for (size_t i = 0; i < COUNT_OF(offsets); i++) {
        double actual[6], expected[6];
        dtb_buffer *mapped = MAKE(map_file, PATH, offsets[i], type, AXES(2, 3), DTB_MAP_READ_ONLY);
        CHECK_OK(dtb_buffer_read(mapped, 0, 6, actual, DTB_F64, NULL));
        CHECK_OK(dtb_convert(contents + offsets[i], type, 6, expected, DTB_F64, NULL));
        CHECK(!memcmp(actual, expected, sizeof actual) && !dtb_buffer_data_mut(mapped));
        CHECK_FAILS(dtb_buffer_set_f64(mapped, AXES(0, 0), 1), DTB_ERROR_READ_ONLY, "read-only");
        dtb_buffer_free(mapped);
    }
}

static void copy_on_write_leaves_the_file_alone(void) {
    dtb_buffer *mapped = MAKE(map_file, PATH, 4093, DTB_F32, AXES(2), DTB_MAP_COPY_ON_WRITE);
    fill(mapped, 1.5);
    CHECK_VALUES(mapped, 1.5, 1.5);
    CHECK_FAILS(dtb_buffer_flush(mapped), DTB_ERROR_INVALID_ARGUMENT, "not a shared mapping");
    dtb_buffer_free(mapped);
    CHECK(file_has_contents());
}

static void shared_writes_reach_the_file(void) {
    dtb_buffer *mapped = MAKE(map_file, PATH, 4091, DTB_F32, AXES(3), DTB_MAP_SHARED), *tail = MAKE(view, mapped, 1, 2);
    dtb_buffer_free(mapped);
    fill(tail, 1.5);
    CHECK_OK(dtb_buffer_flush(tail));
    memcpy(contents + 4095, (float[]){1.5, 1.5}, 8);
    CHECK(file_has_contents());

    CHECK_OK(dtb_buffer_reset(tail, AXES(2)));
    CHECK_VALUES(tail, 0, 0);
    fill(tail, 2);
    CHECK_FAILS(dtb_buffer_flush(tail), DTB_ERROR_INVALID_ARGUMENT, "not a shared mapping");
    dtb_buffer_free(tail);
    CHECK(file_has_contents());
}

static void overlap_through_two_mappings_is_noticed(void) {
    enum { COUNT = 20000 };
    for (dtb_map_mode mode = DTB_MAP_READ_ONLY; mode <= DTB_MAP_SHARED; mode++) {
        dtb_buffer *bytes = MAKE(map_file, PATH, 5000, DTB_U8, AXES(COUNT), mode);
        dtb_buffer *shorts = MAKE(map_file, PATH, 4999, DTB_U16, AXES(COUNT), DTB_MAP_SHARED);
        static uint16_t widened[COUNT], backward[COUNT];
        for (size_t i = 0; i < COUNT; i++) widened[i] = contents[5000 + i], backward[i] = (uint16_t)(COUNT - 1 - i);
        CHECK_OK(dtb_buffer_copy(bytes, shorts, NULL));
        memcpy(contents + 4999, widened, sizeof widened);
        CHECK(file_has_contents());

        for (size_t i = 0; i < COUNT; i++) widened[i] = contents[5000 + backward[i]];
        CHECK_OK(dtb_buffer_take(bytes, backward, DTB_U16, COUNT, shorts, NULL));
        memcpy(contents + 4999, widened, sizeof widened);
        CHECK(file_has_contents());
        FREE(bytes, shorts);
    }
}

static void an_empty_buffer_maps_anywhere_in_a_file(void) {
    CHECK(close(creat("empty", 0600)) == 0);
    for (dtb_map_mode mode = DTB_MAP_READ_ONLY; mode <= DTB_MAP_SHARED; mode++) {
        dtb_buffer *at_end = MAKE(map_file, PATH, FILE_SIZE, DTB_F64, AXES(0), mode);
        dtb_buffer *of_empty = MAKE(map_file, "empty", 0, DTB_F64, AXES(4, 0), mode);
        CHECK(dtb_buffer_count(at_end) == 0 && nonzeros(of_empty) == 0);
        if (mode == DTB_MAP_SHARED) CHECK(dtb_buffer_flush(at_end) == DTB_OK && dtb_buffer_flush(of_empty) == DTB_OK);
        FREE(at_end, of_empty);
    }
    CHECK(unlink("empty") == 0);
}

static void a_short_or_missing_file_is_refused(void) {
    CHECK(mkfifo("pipe", 0600) == 0);
    for (dtb_map_mode mode = DTB_MAP_READ_ONLY; mode <= DTB_MAP_SHARED; mode++) {
        CHECK_REFUSED(DTB_ERROR_OUT_OF_RANGE,
                      "byte_offset is 69993 and the shape takes 8 bytes, but \"données 1.bin\" has only 70000",
                      map_file, PATH, FILE_SIZE - 7, DTB_F32, AXES(2), mode);
        CHECK_REFUSED(DTB_ERROR_OUT_OF_RANGE, "70000", map_file, PATH, FILE_SIZE + 1, DTB_F32, AXES(0), mode);
        CHECK_REFUSED(DTB_ERROR_OUT_OF_RANGE, "70000", map_file, PATH, UINT64_MAX - 3, DTB_F32, AXES(2), mode);
        CHECK_REFUSED(DTB_ERROR_IO, "\"missing\", which cannot be opened: No such file", map_file, "missing", 0, DTB_U8,
                      SCALAR, mode);
        CHECK_REFUSED(DTB_ERROR_IO, "path is \".\"", map_file, ".", 0, DTB_U8, SCALAR, mode);
        CHECK_REFUSED(DTB_ERROR_IO, "not a regular file", map_file, "pipe", 0, DTB_U8, SCALAR, mode);
    }
    CHECK_REFUSED(DTB_ERROR_NULL_POINTER, "path is NULL", map_file, NULL, 0, DTB_U8, SCALAR, DTB_MAP_READ_ONLY);
    CHECK_REFUSED(DTB_ERROR_INVALID_ARGUMENT, "mode is 3", map_file, PATH, 0, DTB_U8, SCALAR, 3);
    CHECK_REFUSED(DTB_ERROR_UNSUPPORTED, "type is utf8", map_file, PATH, 0, DTB_UTF8, SCALAR, DTB_MAP_READ_ONLY);
    CHECK(unlink("pipe") == 0 && access("missing", F_OK) != 0 && file_has_contents());
}

int main(void) {
    CHECK(mkdtemp(folder) && chdir(folder) == 0);
    for (size_t i = 0; i < FILE_SIZE; i++) contents[i] = (unsigned char)(i % 251);
    FILE *file = fopen(PATH, "wb");
    CHECK(file && fwrite(contents, 1, FILE_SIZE, file) == FILE_SIZE && fclose(file) == 0);
    int descriptor = lowest_free_descriptor();

    any_type_maps_at_any_byte();
    copy_on_write_leaves_the_file_alone();
    shared_writes_reach_the_file();
    overlap_through_two_mappings_is_noticed();
    an_empty_buffer_maps_anywhere_in_a_file();
    a_short_or_missing_file_is_refused();

    /* A mapping holds no descriptor, and outlives the file's name. */
    dtb_buffer *mapped = MAKE(map_file, PATH, 7, DTB_U8, AXES(2), DTB_MAP_READ_ONLY);
    CHECK_EQ(lowest_free_descriptor(), descriptor);
    CHECK(unlink(PATH) == 0 && rmdir(folder) == 0);
    CHECK_VALUES(mapped, 7, 8);
    dtb_buffer_free(mapped);
}
