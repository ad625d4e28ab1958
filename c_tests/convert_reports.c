/*
 * Inputs of the kinds that other libraries have been reported to get wrong, with results from exact arithmetic.
 * They test the reference as well as the library.
 */
#define _GNU_SOURCE
#include "support/conversion.h"

#define ANY_NAN UINT64_MAX
enum { EVEN = DTB_ROUND_NEAREST_EVEN, TRUNCATE = DTB_ROUND_TOWARD_ZERO };

static const struct report {
    dtb_dtype from;
    uint64_t input;
    dtb_dtype to;
    uint64_t result;
    dtb_rounding rounding;
    bool saturates;
} REPORTS[] = {
    /* https://github.com/VoidStarKat/half-rs/issues/116 */
    {DTB_F64, 0x3f0ffbfffffffffc, DTB_F16, 0x03ff, EVEN, false},
    {DTB_F64, 0x409ffdffffff0000, DTB_F16, 0x67ff, EVEN, false},
    /* https://github.com/VoidStarKat/half-rs/pull/145 */
    {DTB_F64, 0x3e60000000000001, DTB_F16, 0x0001, EVEN, false},
    /* https://github.com/JuliaLang/julia/issues/40315 */
    {DTB_F64, 0x40eeedfff0068db9, DTB_F16, 0x7bbb, EVEN, false},
    /* https://github.com/arch-hdl-lang/arch-com/issues/629 */
    {DTB_I32, 0x01010001, DTB_BF16, 0x4b81, EVEN, false},
    {DTB_I64, 0x0000000001010001, DTB_BF16, 0x4b81, EVEN, false},
    {DTB_I64, 0x1010000000000001, DTB_BF16, 0x5d81, EVEN, false},
    {DTB_U64, 0x8080000000000001, DTB_BF16, 0x5f01, EVEN, false},
    {DTB_I64, 0x1000001000000001, DTB_F32, 0x5d800001, EVEN, false},
    /* https://github.com/uxlfoundation/oneDNN/pull/2361 */
    {DTB_F32, 0x3f880001, DTB_F8_E4M3FN, 0x39, EVEN, false},
    {DTB_F32, 0x3f900001, DTB_F8_E5M2, 0x3d, EVEN, false},
    {DTB_F64, 0x3ff1000000001000, DTB_F8_E4M3FN, 0x39, EVEN, false},
    /* https://github.com/numpy/numpy/issues/12721 */
    {DTB_F32, 0x33000000, DTB_F16, 0x0000, EVEN, false},
    {DTB_F32, 0x33000001, DTB_F16, 0x0001, EVEN, false},
    /* https://github.com/PaddlePaddle/Paddle/pull/73710 */
    {DTB_F32, 0x477fdc00, DTB_F16, 0x7bff, EVEN, false},
    {DTB_F32, 0x477fe100, DTB_F16, 0x7bff, EVEN, false},
    {DTB_F32, 0x477fef00, DTB_F16, 0x7bff, EVEN, false},
    {DTB_F32, 0x477ff000, DTB_F16, 0x7c00, EVEN, false},
    /* https://github.com/tenstorrent/tt-metal/pull/27171 */
    {DTB_F32, 0x4048f5c3, DTB_BF16, 0x4049, EVEN, false},
    {DTB_F32, 0x4048f5c3, DTB_BF16, 0x4048, TRUNCATE, false},
    /* https://github.com/h5py/h5py/issues/819 */
    {DTB_F64, 0x3ffffffffd60e94f, DTB_F16, 0x4000, EVEN, false},
    /* https://github.com/jpype-project/jpype/pull/1281 */
    {DTB_F16, 0x0001, DTB_F32, 0x33800000, EVEN, false},
    {DTB_F16, 0x03ff, DTB_F64, 0x3f0ff80000000000, EVEN, false},
    /* https://github.com/KhronosGroup/OpenCL-CTS/issues/182 */
    {DTB_F32, 0x33c00000, DTB_F16, 0x0002, EVEN, false},
    /* https://github.com/dotnet/runtime/pull/130583 */
    {DTB_F32, 0x7f800001, DTB_BF16, ANY_NAN, EVEN, false},
    {DTB_F32, 0x7fffffff, DTB_BF16, ANY_NAN, EVEN, false},
    {DTB_F32, 0xffffffff, DTB_BF16, ANY_NAN, EVEN, false},
    {DTB_F32, 0x7f800001, DTB_BF16, ANY_NAN, TRUNCATE, false},
    /* https://github.com/jax-ml/ml_dtypes/issues/260 */
    {DTB_F32, 0x43e80000, DTB_F8_E4M3FN, 0x7e, EVEN, false},
    {DTB_F32, 0x43e80000, DTB_F8_E4M3FN, 0x7e, EVEN, true},
    {DTB_F32, 0x43e88000, DTB_F8_E4M3FN, ANY_NAN, EVEN, false},
    {DTB_F32, 0x43e88000, DTB_F8_E4M3FN, 0x7e, EVEN, true},
    {DTB_F32, 0x50df8476, DTB_F8_E4M3FN, ANY_NAN, EVEN, false},
    {DTB_F32, 0x50df8476, DTB_F8_E4M3FN, 0x7e, EVEN, true},
    /* https://github.com/onnx/onnx/issues/6220 */
    {DTB_F32, 0x7f800000, DTB_F8_E4M3FNUZ, ANY_NAN, EVEN, false},
    {DTB_F32, 0x7f800000, DTB_F8_E4M3FNUZ, 0x7f, EVEN, true},
    {DTB_F32, 0x7f800000, DTB_F8_E5M2FNUZ, ANY_NAN, EVEN, false},
    {DTB_F32, 0x7f800000, DTB_F8_E5M2FNUZ, 0x7f, EVEN, true},
    {DTB_F32, 0xff800000, DTB_F8_E4M3FNUZ, ANY_NAN, EVEN, false},
    {DTB_F32, 0xff800000, DTB_F8_E4M3FNUZ, 0xff, EVEN, true},
    {DTB_F32, 0xff800000, DTB_F8_E5M2FNUZ, ANY_NAN, EVEN, false},
    {DTB_F32, 0xff800000, DTB_F8_E5M2FNUZ, 0xff, EVEN, true},
    /* https://github.com/triton-lang/triton/issues/10745 */
    {DTB_F8_E4M3FNUZ, 0x80, DTB_F16, ANY_NAN, EVEN, false},
    {DTB_F8_E5M2FNUZ, 0x80, DTB_BF16, ANY_NAN, EVEN, false},
    /* https://github.com/local-inference-lab/b12x/pull/388 */
    {DTB_F8_E4M3FN, 0x01, DTB_F32, 0x3b000000, EVEN, false},
    /* https://github.com/riscv-software-src/riscv-isa-sim/issues/2284 */
    {DTB_BF16, 0x5bf8, DTB_F8_E4M3FN, 0x7e, TRUNCATE, false},
    {DTB_BF16, 0x5bf8, DTB_F8_E4M3FN, ANY_NAN, EVEN, false},
    /* https://github.com/numpy/numpy/issues/21166 */
    {DTB_F64, 0x7ff8000000000000, DTB_I64, 0x0000000000000000, TRUNCATE, true},
    /* https://github.com/numpy/numpy/issues/22951 */
    {DTB_F64, 0xbff0000000000000, DTB_U32, 0x00000000, TRUNCATE, true},
    /* https://github.com/pytorch/pytorch/issues/54789 */
    {DTB_BOOL, 0xff, DTB_F32, 0x3f800000, EVEN, false},
    {DTB_BOOL, 0x02, DTB_I8, 0x01, TRUNCATE, true},
    /* https://github.com/apache/arrow/pull/50451 */
    {DTB_F16, 0x3c00, DTB_F64, 0x3ff0000000000000, EVEN, false},
};

static void check_result(const conversion *c, const struct report *report, const char *who, uint64_t code) {
    if (report->result == ANY_NAN ? decode(&FORMATS[report->to], code).kind != NOT_A_NUMBER : code != report->result)
        FAIL_IN(c, "%s made %#" PRIx64 " of %#" PRIx64, who, code, report->input);
}

static void test(void) {
    enum { COUNT = 67 }; /* whole vectors and a tail */
    uint64_t src[COUNT], dst[COUNT];
    for (const struct report *report = REPORTS; report < REPORTS + COUNT_OF(REPORTS); report++) {
        conversion c = plain(report->from, report->to);
        c.options.rounding = report->rounding;
        c.options.overflow = report->saturates ? DTB_OVERFLOW_SATURATE : DTB_OVERFLOW_DEFAULT;
        check_result(&c, report, "the reference", reference(c.from, c.to, &c.options, report->input, 0).code);
        for (size_t i = 0; i < COUNT; i++) store(src, c.from, DTB_ORDER_NATIVE, i, report->input);
        for (c.float_state = 0; c.float_state < COUNT_OF(FLOAT_STATES); c.float_state++) {
            run(&c, src, COUNT, dst);
            for (size_t i = 0; i < COUNT; i++)
                check_result(&c, report, "the library", load(dst, c.to, DTB_ORDER_NATIVE, i));
        }
    }
}

int main(void) { return on_every_path(test); }
