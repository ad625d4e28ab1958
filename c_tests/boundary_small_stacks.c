/* The library's threads have the stack that they need, however little the process gives a thread by default. */
#define _GNU_SOURCE
#include "support/scaling.h"
#include "support/threads.h"

enum { ROWS = 2048, COLUMNS = 1024, COUNT = ROWS * COLUMNS };

static double values[COUNT];
static uint8_t codes[COUNT / 2], zero_points[ROWS / 2];
static uint16_t scales[ROWS];

int main(void) {
#if defined(__linux__) && !defined(__ANDROID__)
    pthread_attr_t small;
    size_t size = PTHREAD_STACK_MIN > 32 << 10 ? (size_t)PTHREAD_STACK_MIN : 32 << 10;
    CHECK(pthread_attr_init(&small) == 0 && pthread_attr_setstacksize(&small, size) == 0);
    CHECK(pthread_setattr_default_np(&small) == 0);
#endif
    const dtb_scheme scheme = DTB_SCHEME(DTB_U4, DTB_F16, DTB_SCALE_RANGE, 1, 1, 0, 0);
    const dtb_convert_options options = {.struct_size = sizeof options, .rounding = DTB_ROUND_STOCHASTIC, .threads = 2};
    dtb_loss loss = NO_LOSS;
    CHECK_OK(dtb_quantize(values, DTB_F64, (size_t[]){ROWS, COLUMNS}, 2, &scheme, codes, scales, zero_points, &options,
                          &loss));
    CHECK_EQ(loss.count, COUNT);
    CHECK(attempts > 0 || !has_several_cpus());
}
