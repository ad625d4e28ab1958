/* Threads share a plan and a matrix, even its bytes, and so do the library's own threads within one call. */
#define _GNU_SOURCE
#include "support/samples.h"
#include "support/scaling.h"
#include <pthread.h>

/* With an odd length, neighbouring rows and blocks share bytes of 4-bit codes and zero points. */
enum { ROWS = 1031, COLUMNS = 2079, GROUP = 33, COUNT = ROWS * COLUMNS, BLOCKS = COUNT / GROUP, THREADS = 4 };

typedef struct {
    unsigned char codes[COUNT / 2 + 1], zero_points[BLOCKS / 2 + 1];
    float scales[BLOCKS], results[COUNT];
} matrix;

static float values[COUNT];
static matrix expected, actual;
static dtb_plan *plan;
static size_t rows;

static void encode_and_decode(dtb_window w) {
    const size_t first = w.row * COLUMNS + w.column, stride = sizeof(float[COLUMNS]);
    CHECK_OK(dtb_plan_encode(plan, values + first, stride, actual.codes, actual.scales, actual.zero_points, &w));
    CHECK_OK(dtb_plan_decode(plan, actual.codes, actual.scales, actual.zero_points, actual.results + first, stride, &w));
}

static void *take_turns(void *number) {
    for (size_t block = (uintptr_t)number; block < rows * (COLUMNS / GROUP); block += THREADS)
        encode_and_decode((dtb_window){block * GROUP / COLUMNS, 1, block * GROUP % COLUMNS, GROUP});
    return NULL;
}

int main(void) {
    rows = ROWS / thinning(16) | 1;
    for (size_t i = 0; i < rows * COLUMNS; i++) values[i] = (float)(mix(i) % 2001) - 700;
    const dtb_scheme scheme = DTB_SCHEME_BY_GROUP(DTB_U4, GROUP);
    const size_t shape[] = {rows, COLUMNS};
    dtb_convert_options convert = {.struct_size = sizeof convert};
    const dtb_plan_options options = {.struct_size = sizeof options, .convert = &convert};
    for (int is_stochastic = 0; is_stochastic < 2; is_stochastic++) {
        convert.rounding = is_stochastic ? DTB_ROUND_STOCHASTIC : DTB_ROUND_DEFAULT, convert.threads = 1;
        CHECK_OK(dtb_quantize(values, DTB_F32, shape, 2, &scheme, expected.codes, expected.scales, expected.zero_points,
                              &convert, NULL));
        CHECK_OK(dtb_dequantize(expected.codes, expected.scales, expected.zero_points, &scheme, shape, 2,
                                expected.results, DTB_F32, &convert));
        convert.threads = THREADS;
        CHECK_OK(dtb_plan_new_scaled(DTB_F32, &scheme, COLUMNS, &options, &plan));

        memset(&actual, 0, sizeof actual);
        pthread_t threads[THREADS];
        for (uintptr_t i = 0; i < THREADS; i++) CHECK(pthread_create(&threads[i], NULL, take_turns, (void *)i) == 0);
        for (size_t i = 0; i < THREADS; i++) CHECK(pthread_join(threads[i], NULL) == 0);
        CHECK(memcmp(&actual, &expected, sizeof actual) == 0);

        memset(&actual, 0, sizeof actual);
        encode_and_decode((dtb_window){0, rows, GROUP, COLUMNS - GROUP});
        encode_and_decode((dtb_window){0, rows, 0, GROUP});
        CHECK(memcmp(&actual, &expected, sizeof actual) == 0);
        dtb_plan_free(plan);
    }
}
