/*
 * The packed types, e8m0 and the overflow rule that keeps infinities, with results worked out from their definitions.
 * They test the reference as well as the library. Then every code of every short type makes a round trip through f32.
 */
#define _GNU_SOURCE
#include "support/conversion.h"

enum { EVEN = DTB_ROUND_NEAREST_EVEN, AWAY = DTB_ROUND_NEAREST_AWAY, CEILING = DTB_ROUND_UP, FLOOR = DTB_ROUND_DOWN };
enum { SATURATE = DTB_OVERFLOW_SATURATE, KEEP_INFINITY = DTB_OVERFLOW_SATURATE_FINITE };

static const struct example {
    double input;
    dtb_dtype to;
    dtb_rounding rounding;
    dtb_overflow overflow;
    uint64_t result;
    bool overflowed;
} EXAMPLES[] = {
    {-FLT_MAX, DTB_F16, EVEN, KEEP_INFINITY, 0xfbff, true},
    {-INFINITY, DTB_F16, EVEN, KEEP_INFINITY, 0xfc00, false},
    {-INFINITY, DTB_F16, EVEN, SATURATE, 0xfbff, false},
    {FLT_MAX, DTB_BF16, CEILING, KEEP_INFINITY, 0x7f7f, true},
    {INFINITY, DTB_F32, EVEN, KEEP_INFINITY, 0x7f800000, false},
    {INFINITY, DTB_F8_E5M2, FLOOR, KEEP_INFINITY, 0x7c, false},
    {INFINITY, DTB_F8_E4M3FN, EVEN, KEEP_INFINITY, 0x7e, false},
    {-INFINITY, DTB_I8, EVEN, KEEP_INFINITY, 0x80, false},

    {-8.5, DTB_I4, EVEN, 0, 0x8, false},
    {7.5, DTB_I4, EVEN, 0, 0x7, true},
    {-0.5, DTB_U4, AWAY, 0, 0x0, true},
    {14.5, DTB_U4, AWAY, 0, 0xf, false},

    {0.25, DTB_F4_E2M1, EVEN, 0, 0x0, false},
    {-0.25, DTB_F4_E2M1, EVEN, 0, 0x8, false},
    {0.25, DTB_F4_E2M1, AWAY, 0, 0x1, false},
    {5, DTB_F4_E2M1, EVEN, 0, 0x6, false},
    {6.5, DTB_F4_E2M1, EVEN, 0, 0x7, false},
    {7, DTB_F4_E2M1, EVEN, 0, 0x7, true},
    {-INFINITY, DTB_F4_E2M1, EVEN, 0, 0xf, false},
    {-NAN, DTB_F4_E2M1, EVEN, 0, 0x0, false},
    {0.125, DTB_F6_E2M3, EVEN, 0, 0x01, false},
    {-7.75, DTB_F6_E2M3, EVEN, 0, 0x3f, true},
    {0.0625, DTB_F6_E3M2, EVEN, 0, 0x01, false},
    {26, DTB_F6_E3M2, EVEN, 0, 0x1e, false},
    {26, DTB_F6_E3M2, CEILING, 0, 0x1f, false},

    {1.5, DTB_F8_E8M0, EVEN, 0, 0x80, false},
    {3, DTB_F8_E8M0, EVEN, 0, 0x81, false},
    {0x1.7ffffep0, DTB_F8_E8M0, AWAY, 0, 0x7f, false},
    {0x1p-127, DTB_F8_E8M0, EVEN, 0, 0x00, false},
    {0x1.4p-127, DTB_F8_E8M0, EVEN, 0, 0x00, false},
    {0x1.8p-127, DTB_F8_E8M0, EVEN, 0, 0x01, false},
    {0x1.fp-128, DTB_F8_E8M0, CEILING, 0, 0xff, true},
    {0x1p127, DTB_F8_E8M0, CEILING, 0, 0xfe, false},
    {0x1.000002p127, DTB_F8_E8M0, FLOOR, 0, 0xff, true},
    {0x1.000002p127, DTB_F8_E8M0, EVEN, SATURATE, 0xfe, true},
    {0, DTB_F8_E8M0, EVEN, 0, 0xff, true},
    {-1, DTB_F8_E8M0, EVEN, SATURATE, 0x00, true},
    {-INFINITY, DTB_F8_E8M0, EVEN, KEEP_INFINITY, 0x00, false},
    {NAN, DTB_F8_E8M0, EVEN, SATURATE, 0xff, false},
};

static void check_example(const struct example *example, dtb_dtype from, uint64_t input) {
    enum { COUNT = 67 }; /* whole vectors and a tail */
    uint64_t src[COUNT], dst[COUNT];
    conversion c = plain(from, example->to);
    c.options.rounding = example->rounding, c.options.overflow = example->overflow;
    outcome predicted = reference(c.from, c.to, &c.options, input, 0);
    if (predicted.code != example->result || predicted.overflowed != example->overflowed)
        FAIL_IN(&c, "the reference made %#" PRIx64 " of %a", predicted.code, example->input);

    for (size_t i = 0; i < COUNT; i++) store(src, c.from, DTB_ORDER_NATIVE, i, input);
    c.entry = CONVERT_WITH_LOSS;
    if (run(&c, src, COUNT, dst).overflowed != example->overflowed * COUNT)
        FAIL_IN(&c, "the overflows of %a are miscounted", example->input);
    for (size_t i = 0; i < COUNT; i++) {
        uint64_t code = load(dst, c.to, DTB_ORDER_NATIVE, i);
        if (code != example->result) FAIL_IN(&c, "the library made %#" PRIx64 " of %a", code, example->input);
    }
}

/* Lowest bits first. The spare bits of the last byte are written as zero, and ignored when read. */
static void check_bytes(dtb_dtype type, const float values[5], const char *bytes) {
    size_t size = strlen(bytes);
    unsigned char packed[8];
    float unpacked[5];
    const dtb_convert_options big = {.struct_size = sizeof big, .dst_byte_order = DTB_ORDER_BIG};
    CHECK_OK(dtb_convert(values, DTB_F32, 5, memset(packed, 0xff, sizeof packed), type, &big));
    CHECK(memcmp(packed, bytes, size) == 0 && packed[size] == 0xff);
    packed[size - 1] |= 0xc0;
    CHECK_OK(dtb_convert(packed, type, 5, unpacked, DTB_F32, NULL));
    CHECK(memcmp(unpacked, values, sizeof unpacked) == 0);
}

/* A NaN need only stay one, and bool has two codes. */
static void check_round_trip(dtb_dtype type) {
    static unsigned char codes[2 << 16], returned[2 << 16];
    static float floats[1 << 16];
    const format *f = &FORMATS[type];
    size_t count = f->family == BOOLEAN ? 2 : (size_t)1 << f->bits;
    for (size_t code = 0; code < count; code++) store(codes, type, DTB_ORDER_NATIVE, code, code);
    CHECK_OK(dtb_convert(codes, type, count, floats, DTB_F32, NULL));
    CHECK_OK(dtb_convert(floats, DTB_F32, count, returned, type, NULL));
    for (size_t code = 0; code < count; code++) {
        uint64_t back = load(returned, type, DTB_ORDER_NATIVE, code);
        if (back != code && (decode(f, code).kind != NOT_A_NUMBER || decode(f, back).kind != NOT_A_NUMBER))
            FAIL("%s %#zx came back as %#" PRIx64, dtb_dtype_name(type), code, back);
    }
}

static void test(void) {
    for (const struct example *example = EXAMPLES; example < EXAMPLES + COUNT_OF(EXAMPLES); example++) {
        float narrow = (float)example->input;
        check_example(example, DTB_F64, load(&example->input, DTB_F64, DTB_ORDER_NATIVE, 0));
        check_example(example, DTB_F32, load(&narrow, DTB_F32, DTB_ORDER_NATIVE, 0));
    }
    check_bytes(DTB_I4, (float[]){1, -2, 7, -8, -1}, "\xe1\x87\x0f");
    check_bytes(DTB_U4, (float[]){1, 2, 15, 8, 3}, "\x21\x8f\x03");
    check_bytes(DTB_F4_E2M1, (float[]){0.5f, -6, -0.0f, 1.5f, 4}, "\xf1\x38\x06");
    /* The codes 01, 3f, 08, 20 and 1f. */
    check_bytes(DTB_F6_E2M3, (float[]){0.125f, -7.5f, 1, -0.0f, 7.5f}, "\xc1\x8f\x80\x1f");
    check_bytes(DTB_F6_E3M2, (float[]){0.0625f, -28, 0.5f, -0.0f, 28}, "\xc1\x8f\x80\x1f");
    FOR_EACH_TYPE(type) if (FORMATS[type].bits <= 16) check_round_trip(type);
}

int main(void) { return on_every_path(test); }
