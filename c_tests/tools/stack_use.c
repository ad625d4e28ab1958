/*
 * Runs the calls on a painted stack, prints how deep each kind goes, and holds that to what the manual promises.
 * The promise is for an optimised library.
 */
#define _GNU_SOURCE
#include "../support/calls.h"
#include "../support/paths.h"
#include <pthread.h>

enum { PROMISED = 64 << 10, STACK_SIZE = 256 << 10, PAINT = 0xc5, SIDE = 96, COUNT = SIDE * SIDE };

static _Alignas(4096) unsigned char stack[STACK_SIZE];
static uint64_t sources[COUNT], results[COUNT];

#define FOR_EACH_TYPE(type) for (dtb_dtype type = 1; dtb_dtype_kind(type) != DTB_KIND_INVALID; type++)

/* The plain route, and the longest ones. */
static const dtb_convert_options OPTIONS[] = {
    {.struct_size = sizeof *OPTIONS},
    {.struct_size = sizeof *OPTIONS, .rounding = DTB_ROUND_STOCHASTIC, .overflow = DTB_OVERFLOW_SATURATE},
    {.struct_size = sizeof *OPTIONS, .src_byte_order = DTB_ORDER_BIG, .dst_byte_order = DTB_ORDER_BIG},
};

static void make_every_call(void) {
    for (size_t call = 0; call < COUNT_OF(CALL_TEXTS); call++) {
        set_up();
        CHECK_OK(make_call(call));
        tear_down();
    }
}

static void convert_every_pair(void) {
    dtb_loss lost = {.struct_size = sizeof lost};
    FOR_EACH_TYPE(from) FOR_EACH_TYPE(to) for (size_t i = 0; i < COUNT_OF(OPTIONS); i++) {
        if (from == DTB_UTF8 || to == DTB_UTF8) continue;
        CHECK_OK(dtb_convert(sources, from, COUNT - 1, results, to, &OPTIONS[i]));
        CHECK_OK(dtb_convert_with_loss(sources, from, COUNT - 1, results, to, &OPTIONS[i], &lost));
    }
}

/* Transposed, if the type allows. */
static dtb_buffer *new_matrix(dtb_dtype dtype) {
    dtb_buffer *matrix, *transposed;
    CHECK_OK(dtb_buffer_new(dtype == DTB_UTF8 ? DTB_U8 : dtype, (size_t[]){SIDE, SIDE}, 2, NULL, &matrix));
    if (dtype == DTB_UTF8) CHECK_OK(dtb_buffer_cast(matrix, dtype, NULL, NULL, &transposed));
    else if (dtb_buffer_permute(matrix, (size_t[]){1, 0}, 2, &transposed) != DTB_OK) return matrix;
    dtb_buffer_free(matrix);
    return transposed;
}

static void copy_every_pair(void) {
    FOR_EACH_TYPE(from) {
        dtb_buffer *source = new_matrix(from), *printed;
        FOR_EACH_TYPE(to) {
            if (to == DTB_UTF8) continue;
            dtb_buffer *target = new_matrix(to);
            for (size_t i = 0; i < (from == DTB_UTF8 ? 1 : COUNT_OF(OPTIONS)); i++) {
                CHECK_OK(dtb_buffer_copy(source, target, &OPTIONS[i]));
                CHECK_OK(dtb_buffer_read(source, 2, COUNT - 4, results, to, &OPTIONS[i]));
            }
            dtb_buffer_free(target);
        }
        CHECK_OK(dtb_buffer_cast(source, DTB_UTF8, &OPTIONS[2], NULL, &printed));
        dtb_buffer_free(printed), dtb_buffer_free(source);
    }
}

typedef struct {
    const char *name;
    void (*run)(void);
    unsigned char *top;
} workload;

static void *start_workload(void *argument) {
    workload *work = argument;
    work->top = __builtin_frame_address(0);
    work->run();
    return NULL;
}

static void measure(workload work) {
    pthread_attr_t attributes;
    pthread_t thread;
    memset(stack, PAINT, sizeof stack);
    CHECK(pthread_attr_init(&attributes) == 0 && pthread_attr_setstack(&attributes, stack, sizeof stack) == 0);
    CHECK(pthread_create(&thread, &attributes, start_workload, &work) == 0 && pthread_join(thread, NULL) == 0);
    const unsigned char *deepest = stack;
    while (*deepest == PAINT) deepest++;
    printf("%s, %s: %.1f KiB\n", dtb_cpu_path(), work.name, (double)(work.top - deepest) / 1024);
    if (work.top - deepest > PROMISED) FAIL("%s took %td bytes of stack", work.name, work.top - deepest);
}

static void measure_all(void) {
    measure((workload){"every export", make_every_call, NULL});
    measure((workload){"conversions", convert_every_pair, NULL});
    measure((workload){"strided copies and text", copy_every_pair, NULL});
}

int main(void) { return on_every_path(measure_all); }
