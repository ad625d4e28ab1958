/*
 * Runs the calls on a painted stack, prints how deep each kind goes, and holds that to what the manual promises.
 * The promise is for an optimised library.
 */
#define _GNU_SOURCE
#include "../support/calls.h"
#include "../support/paths.h"
#include "../support/types.h"
#include <pthread.h>

enum { PROMISED = 96 << 10, STACK_SIZE = 256 << 10, PAINT = 0xc5, SIDE = 96, COUNT = SIDE * SIDE };

static _Alignas(4096) unsigned char stack[STACK_SIZE];
static uint64_t sources[COUNT], results[COUNT], found_scales[COUNT], found_zero_points[COUNT];
static dtb_loss lost = {.struct_size = sizeof lost};

/* The plain route, and the longest ones. */
static const dtb_convert_options OPTIONS[] = {
    {.struct_size = sizeof *OPTIONS},
    {.struct_size = sizeof *OPTIONS, .rounding = DTB_ROUND_STOCHASTIC, .overflow = DTB_OVERFLOW_SATURATE},
    {.struct_size = sizeof *OPTIONS, .src_byte_order = DTB_ORDER_BIG, .dst_byte_order = DTB_ORDER_BIG},
};

#define FOR_EACH_CHOICE(options) \
    for (const dtb_convert_options *options = OPTIONS; options < OPTIONS + COUNT_OF(OPTIONS); options++)

static void make_every_call(void) {
    for (size_t call = 0; call < COUNT_OF(CALL_TEXTS); call++) {
        set_up();
        CHECK_OK(make_call(call));
        tear_down();
    }
}

static void convert_every_pair(void) {
    FOR_EACH_PAIR(from, to) FOR_EACH_CHOICE(options) {
        CHECK_OK(dtb_convert(sources, from, COUNT - 1, results, to, options));
        CHECK_OK(dtb_convert_with_loss(sources, from, COUNT - 1, results, to, options, &lost));
    }
}

static void quantize_every_way(void) {
    const dtb_scheme schemes[] = {
        DTB_SCHEME_BY_ROW(DTB_F8_E4M3FN), DTB_SCHEME_BY_GROUP(DTB_I4, 7), DTB_SCHEME_BY_TILE(DTB_F6_E2M3, 16, 16),
        DTB_SCHEME_MXFP4, DTB_SCHEME_NVFP4(2), DTB_SCHEME(DTB_U8, DTB_F16, DTB_SCALE_RANGE, 0, 0, 1, 0),
    };
    const size_t sides[] = {SIDE, SIDE - 1};
    FOR_EACH_TYPE(dtype) FOR_EACH_CHOICE(options) for (size_t i = 0; i < COUNT_OF(schemes); i++) {
        const dtb_scheme *s = &schemes[i];
        void *zeros = s->scale_rule == DTB_SCALE_RANGE ? found_zero_points : NULL;
        CHECK_OK(dtb_quantize(sources, dtype, sides, 2, s, results, found_scales, zeros, options, &lost));
        CHECK_OK(dtb_quantize_with_scales(sources, dtype, sides, 2, s, NULL, found_scales, zeros, options, &lost));
        CHECK_OK(dtb_dequantize(results, found_scales, zeros, s, sides, 2, sources, dtype, options));
    }
}

static void search_every_way(void) {
    const size_t sides[] = {SIDE, SIDE - 1};
    FOR_EACH_TYPE(dtype) for (size_t rows = 0; rows < 2; rows++) {
        const dtb_scheme scheme = DTB_SCHEME(DTB_I4, DTB_F16, DTB_SCALE_LEAST_ERROR, 1, rows, 32, 0);
        CHECK_OK(dtb_quantize(sources, dtype, sides, 2, &scheme, results, found_scales, NULL, &OPTIONS[2], &lost));
    }
}

static void make_ggml_blocks(void) {
    const dtb_ggml_type written[] = {DTB_GGML_Q4_0, DTB_GGML_Q4_1, DTB_GGML_Q8_K, DTB_GGML_Q5_K, DTB_GGML_NVFP4};
    FOR_EACH_TYPE(dtype) {
        for (size_t i = 0; i < COUNT_OF(written); i++)
            CHECK_OK(dtb_ggml_quantize(sources, dtype, COUNT, results, written[i], &OPTIONS[2], &lost));
        for (dtb_ggml_type blocks = 0; blocks <= DTB_GGML_Q2_0; blocks++) FOR_EACH_CHOICE(options) {
            if (dtb_ggml_byte_count(blocks, COUNT, &(size_t){0}) == DTB_OK)
                CHECK_OK(dtb_ggml_dequantize(results, blocks, COUNT, sources, dtype, options));
        }
    }
}

/* Transposed, if the type allows. */
static dtb_buffer *new_matrix(dtb_dtype dtype) {
    dtb_buffer *matrix, *transposed;
    CHECK_OK(dtb_buffer_new(dtype, (size_t[]){SIDE, SIDE}, 2, NULL, &matrix));
    if (is_packed(dtype)) return matrix;
    CHECK_OK(dtb_buffer_permute(matrix, (size_t[]){1, 0}, 2, &transposed));
    dtb_buffer_free(matrix);
    return transposed;
}

static void copy_every_pair(void) {
    static const uint8_t rows[SIDE];
    FOR_EACH_PAIR(from, to) {
        dtb_buffer *source = new_matrix(from), *target = new_matrix(to);
        FOR_EACH_CHOICE(options) {
            CHECK_OK(dtb_buffer_copy(source, target, options));
            CHECK_OK(dtb_buffer_copy_with_loss(source, target, options, &lost));
            CHECK_OK(dtb_buffer_read(source, 1, COUNT - 4, results, to, options));
            CHECK_OK(dtb_buffer_take(source, rows, DTB_U8, SIDE, target, options));
            CHECK_OK(dtb_buffer_take(target, rows, DTB_U8, SIDE, target, options));
        }
        dtb_buffer_free(source), dtb_buffer_free(target);
    }
}

static void print_and_parse_every_type(void) {
    static const uint8_t rows[SIDE];
    FOR_EACH_TYPE(dtype) {
        dtb_buffer *numbers = new_matrix(dtype), *printed;
        CHECK_OK(dtb_buffer_fill(numbers, &(double){1}, DTB_F64));
        CHECK_OK(dtb_buffer_cast(numbers, DTB_UTF8, &OPTIONS[2], NULL, &printed));
        CHECK_OK(dtb_buffer_copy(printed, numbers, &OPTIONS[2]));
        CHECK_OK(dtb_buffer_take(printed, rows, DTB_U8, SIDE, numbers, &OPTIONS[2]));
        dtb_buffer_free(printed), dtb_buffer_free(numbers);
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

static bool keeps_promise(workload work) {
    pthread_attr_t attributes;
    pthread_t thread;
    memset(stack, PAINT, sizeof stack);
    CHECK(pthread_attr_init(&attributes) == 0 && pthread_attr_setstack(&attributes, stack, sizeof stack) == 0);
    CHECK(pthread_create(&thread, &attributes, start_workload, &work) == 0 && pthread_join(thread, NULL) == 0);
    const unsigned char *deepest = stack;
    while (*deepest == PAINT) deepest++;
    printf("%s, %s: %.1f KiB\n", dtb_cpu_path(), work.name, (double)(work.top - deepest) / 1024);
    return work.top - deepest <= PROMISED;
}

static void measure_all(void) {
    const workload workloads[] = {
        {"every export", make_every_call, NULL},
        {"conversions", convert_every_pair, NULL},
        {"quantisation", quantize_every_way, NULL},
        {"searched scales", search_every_way, NULL},
        {"ggml blocks", make_ggml_blocks, NULL},
        {"strided copies", copy_every_pair, NULL},
        {"text", print_and_parse_every_type, NULL},
    };
    bool all_keep_it = true;
    for (size_t i = 0; i < COUNT_OF(workloads); i++) all_keep_it &= keeps_promise(workloads[i]);
    CHECK(all_keep_it);
}

int main(void) { return on_every_path(measure_all); }
