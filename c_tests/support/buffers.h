/* Short ways to make buffers and to check what they hold. */
#ifndef BUFFERS_H
#define BUFFERS_H

#include "../check.h"
#include "types.h"

#define FOR_EACH_NUMERIC_TYPE(type) FOR_EACH_ORDINARY_TYPE(type)

/* Each stands for two arguments: an array and its length. */
#define LIST(type, ...) (const type[]){__VA_ARGS__}, sizeof((const type[]){__VA_ARGS__}) / sizeof(type)
#define AXES(...) LIST(size_t, __VA_ARGS__)
#define SCALAR NULL, 0

#define BUFFER_OPTIONS(...) (&(dtb_buffer_options){.struct_size = sizeof(dtb_buffer_options), __VA_ARGS__})
#define CONVERT_OPTIONS(...) (&(dtb_convert_options){.struct_size = sizeof(dtb_convert_options), __VA_ARGS__})
#define WRAP_OPTIONS(...) (&(dtb_wrap_options){.struct_size = sizeof(dtb_wrap_options), __VA_ARGS__})
#define WORKSPACE_OPTIONS(...) (&(dtb_workspace_options){.struct_size = sizeof(dtb_workspace_options), __VA_ARGS__})

static _Thread_local dtb_buffer *made;

static inline dtb_buffer *take_made(dtb_status status, const char *file, int line) {
    if (status != DTB_OK) FAIL("called from %s:%d: %s", file, line, dtb_last_error());
    dtb_buffer *buffer = made;
    made = NULL; /* A stale copy would hide a leak. */
    return buffer;
}

/* Calls dtb_buffer_<verb>, which must succeed, and gives the new handle. At most one in an expression. */
#define MAKE(verb, ...) take_made(dtb_buffer_##verb(__VA_ARGS__, &made), __FILE__, __LINE__)

/* dtb_buffer_<verb> fails, names itself, and sets its handle output to NULL. */
#define CHECK_REFUSED(status, words, verb, ...)                           \
    do {                                                                  \
        dtb_buffer *out_ = (dtb_buffer *)&out_;                           \
        CHECK_FAILS(dtb_buffer_##verb(__VA_ARGS__, &out_), status, words); \
        CHECK(strstr(dtb_last_error(), "dtb_buffer_" #verb ": ") && !out_); \
    } while (0)

#define FREE(...) free_each((dtb_buffer *[]){__VA_ARGS__}, sizeof((dtb_buffer *[]){__VA_ARGS__}) / sizeof(void *))

static inline void free_each(dtb_buffer *const *buffers, size_t count) {
    for (size_t i = 0; i < count; i++) dtb_buffer_free(buffers[i]);
}

/* Holds 0, 1, 2 and so on, in row-major order. */
static inline dtb_buffer *counting(dtb_dtype type, const size_t *shape, size_t rank) {
    dtb_buffer *buffer = MAKE(new, type, shape, rank, NULL);
    for (uint64_t i = 0; i < dtb_buffer_count(buffer); i++) CHECK_OK(dtb_buffer_write(buffer, i, 1, &i, DTB_U64, NULL));
    return buffer;
}

static inline int has_shape(const dtb_buffer *buffer, const size_t *shape, size_t rank) {
    return dtb_buffer_rank(buffer) == rank && (!rank || !memcmp(dtb_buffer_shape(buffer), shape, rank * sizeof *shape));
}

static inline int has_values(const dtb_buffer *buffer, const double *values, size_t count) {
    double actual[64];
    CHECK(count <= COUNT_OF(actual));
    if (dtb_buffer_count(buffer) != count) return 0;
    CHECK_OK(dtb_buffer_read(buffer, 0, count, actual, DTB_F64, NULL));
    return !memcmp(actual, values, count * sizeof *values);
}

#define CHECK_SHAPE(buffer, ...) CHECK(has_shape(buffer, AXES(__VA_ARGS__)))
#define CHECK_VALUES(buffer, ...) CHECK(has_values(buffer, LIST(double, __VA_ARGS__)))

static inline double f64_at(const dtb_buffer *buffer, const size_t *index, size_t rank) {
    double value;
    CHECK_OK(dtb_buffer_get_f64(buffer, index, rank, &value));
    return value;
}

static inline size_t nonzeros(const dtb_buffer *buffer) {
    size_t count;
    CHECK_OK(dtb_buffer_count_nonzero(buffer, &count));
    return count;
}

static inline void fill(dtb_buffer *buffer, double value) { CHECK_OK(dtb_buffer_fill(buffer, &value, DTB_F64)); }

static inline dtb_workspace_stats stats_of(const dtb_workspace *workspace) {
    dtb_workspace_stats stats = {.struct_size = sizeof stats};
    CHECK_OK(dtb_workspace_get_stats(workspace, &stats));
    return stats;
}

/* A release callback whose context is an int. */
static inline void count_release(void *releases) { ++*(int *)releases; }

#endif
