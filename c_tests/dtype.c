/* Names, widths, kinds, foreign codes and limits. */
#include "check.h"
#include "support/types.h"
#include <float.h>

static void spellings(dtb_dtype type, const char *name, size_t bits, dtb_kind kind, const char *others) {
    char list[200];
    dtb_dtype found = 0;
    CHECK_STR(dtb_dtype_name(type), name);
    CHECK_EQ(dtb_dtype_bits(type), bits);
    CHECK_EQ(dtb_dtype_kind(type), kind);
    snprintf(list, sizeof list, "%s,%s,%s", name, dtb_dtype_c_name(type), others);
    for (const char *spelling = strtok(list, ","); spelling; spelling = strtok(NULL, ",")) {
        CHECK_OK(dtb_dtype_from_name(spelling, &found));
        CHECK_EQ(found, type);
    }
}

static void names(void) {
    spellings(DTB_BOOL, "bool", 8, DTB_KIND_BOOL, "BOOL,_Bool");
    spellings(DTB_I8, "int8", 8, DTB_KIND_SIGNED, "i8,I8,BYTE,int8_t");
    spellings(DTB_I16, "int16", 16, DTB_KIND_SIGNED, "i16,SHORT");
    spellings(DTB_I32, "int32", 32, DTB_KIND_SIGNED, "i32,INT");
    spellings(DTB_I64, "int64", 64, DTB_KIND_SIGNED, "i64,LONG,long long");
    spellings(DTB_U8, "uint8", 8, DTB_KIND_UNSIGNED, "u8,UBYTE,unsigned char");
    spellings(DTB_U16, "uint16", 16, DTB_KIND_UNSIGNED, "U16");
    spellings(DTB_U32, "uint32", 32, DTB_KIND_UNSIGNED, "u32,UINT32");
    spellings(DTB_U64, "uint64", 64, DTB_KIND_UNSIGNED, "u64,uint64_t");
    spellings(DTB_F16, "float16", 16, DTB_KIND_FLOAT, "F16,fp16,HALF");
    spellings(DTB_BF16, "bfloat16", 16, DTB_KIND_FLOAT, "BF16, BFloat16\r\n,torch.bfloat16");
    spellings(DTB_F32, "float32", 32, DTB_KIND_FLOAT, "f32,FLOAT,\tfp32 ");
    spellings(DTB_F64, "float64", 64, DTB_KIND_FLOAT, "f64,DOUBLE");
    spellings(DTB_F8_E4M3FN, "float8_e4m3fn", 8, DTB_KIND_FLOAT, "F8_E4M3,e4m3fn");
    spellings(DTB_F8_E5M2, "float8_e5m2", 8, DTB_KIND_FLOAT, "F8_E5M2");
    spellings(DTB_F8_E4M3FNUZ, "float8_e4m3fnuz", 8, DTB_KIND_FLOAT, "F8_E4M3FNUZ");
    spellings(DTB_F8_E5M2FNUZ, "float8_e5m2fnuz", 8, DTB_KIND_FLOAT, "F8_E5M2FNUZ");
    spellings(DTB_I4, "int4", 4, DTB_KIND_SIGNED, "i4,INT4,torch.int4");
    spellings(DTB_U4, "uint4", 4, DTB_KIND_UNSIGNED, "u4,UINT4");
    spellings(DTB_F4_E2M1, "float4_e2m1fn", 4, DTB_KIND_FLOAT, "F4,e2m1");
    spellings(DTB_F6_E2M3, "float6_e2m3fn", 6, DTB_KIND_FLOAT, "F6_E2M3,e2m3");
    spellings(DTB_F6_E3M2, "float6_e3m2fn", 6, DTB_KIND_FLOAT, "F6_E3M2,e3m2");
    spellings(DTB_F8_E8M0, "float8_e8m0fnu", 8, DTB_KIND_FLOAT, "F8_E8M0,e8m0,torch.float8_e8m0fnu");
    spellings(DTB_UTF8, "utf8", 0, DTB_KIND_TEXT, "UTF8,UTF-8");
    CHECK_STR(dtb_dtype_c_name(DTB_I8), "int8_t");
    CHECK_STR(dtb_dtype_c_name(DTB_F32), "float");
    CHECK_STR(dtb_dtype_name(0), "unknown");

    dtb_dtype kept = 77;
    /* In ml_dtypes this name is another format, one with infinities. */
    CHECK_FAILS(dtb_dtype_from_name("float8_e4m3", &kept), DTB_ERROR_INVALID_ARGUMENT, "\"float8_e4m3\"");
    CHECK_FAILS(dtb_dtype_from_name("", &kept), DTB_ERROR_INVALID_ARGUMENT, "dtb_dtype_from_name: name is \"\"");
    CHECK_EQ(kept, 77);
}

/* The list that the other tests loop over lacks none of the library's types. */
static void the_tests_know_every_type(void) {
    for (dtb_dtype type = 0; type < 1000; type++) {
        CHECK_EQ(dtb_dtype_bits(type), is_numeric(type) ? FORMATS[type].bits : 0);
        CHECK_EQ(dtb_dtype_kind(type) != DTB_KIND_INVALID, is_numeric(type) || type == DTB_UTF8);
    }
    CHECK(dtb_dtype_kind(TYPE_LIMIT - 1) != DTB_KIND_INVALID && dtb_dtype_kind(TYPE_LIMIT) == DTB_KIND_INVALID);
}

static void codes(void) {
    /* From DTB_BOOL on; -1 where the library has no code. */
    static const struct { dtb_code_system system; int32_t codes[TYPE_LIMIT - DTB_BOOL]; } tables[] = {
        {DTB_CODES_LIBND4J, {1, 7, 8, 9, 10, 11, 12, 13, 14, 3, 17, 5, 6, -1, -1, -1, -1, 50, -1, -1, -1, -1, -1, -1}},
        {DTB_CODES_PADDLE, {0, 1, 3, 4, 5, 2, -1, -1, -1, -1, -1, 6, 7, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1}},
        {DTB_CODES_ONNX, {9, 3, 5, 6, 7, 2, 4, 12, 13, 10, 16, 1, 11, 17, 19, 18, 20, 8, 22, 21, 23, 27, 28, 24}},
    };
    dtb_dtype found;
    int32_t code;
    for (size_t t = 0; t < COUNT_OF(tables); t++) {
        for (dtb_dtype type = DTB_BOOL; type < TYPE_LIMIT; type++) {
            int32_t expected = tables[t].codes[type - DTB_BOOL];
            if (expected < 0) {
                CHECK_FAILS(dtb_dtype_to_code(tables[t].system, type, &code), DTB_ERROR_UNSUPPORTED, dtb_dtype_name(type));
                continue;
            }
            CHECK_OK(dtb_dtype_to_code(tables[t].system, type, &code));
            CHECK_EQ(code, expected);
            CHECK_OK(dtb_dtype_from_code(tables[t].system, expected, &found));
            CHECK_EQ(found, type);
        }
        CHECK_FAILS(dtb_dtype_from_code(tables[t].system, -1, &found), DTB_ERROR_INVALID_ARGUMENT, "code is -1");
    }
}

#define CHECK_LIMITS(c_type, type, ...)                                             \
    do {                                                                            \
        const c_type expected[] = {__VA_ARGS__};                                    \
        for (dtb_limit which = 0; which < COUNT_OF(expected); which++) {            \
            c_type actual;                                                          \
            memset(&actual, 0xa5, sizeof actual);                                   \
            CHECK_OK(dtb_dtype_limit(type, which, &actual));                        \
            CHECK(actual == expected[which]);                                       \
        }                                                                           \
    } while (0)

static void limits(void) {
    CHECK_LIMITS(uint8_t, DTB_BOOL, 0, 1, 1, 1, 1);
    CHECK_LIMITS(int8_t, DTB_I8, INT8_MIN, INT8_MAX, 1, 1, 1);
    CHECK_LIMITS(int64_t, DTB_I64, INT64_MIN, INT64_MAX, 1, 1, 1);
    CHECK_LIMITS(uint16_t, DTB_U16, 0, UINT16_MAX, 1, 1, 1);
    CHECK_LIMITS(uint64_t, DTB_U64, 0, UINT64_MAX, 1, 1, 1);
    CHECK_LIMITS(float, DTB_F32, -FLT_MAX, FLT_MAX, FLT_MIN, FLT_TRUE_MIN, FLT_EPSILON);
    CHECK_LIMITS(double, DTB_F64, -DBL_MAX, DBL_MAX, DBL_MIN, DBL_TRUE_MIN, DBL_EPSILON);
    CHECK_LIMITS(uint16_t, DTB_F16, 0xfbff, 0x7bff, 0x0400, 1, 0x1400);
    CHECK_LIMITS(uint16_t, DTB_BF16, 0xff7f, 0x7f7f, 0x0080, 1, 0x3c00);
    CHECK_LIMITS(uint8_t, DTB_F8_E4M3FN, 0xfe, 0x7e, 0x08, 1, 0x20);
    CHECK_LIMITS(uint8_t, DTB_F8_E5M2, 0xfb, 0x7b, 0x04, 1, 0x34);
    CHECK_LIMITS(uint8_t, DTB_F8_E4M3FNUZ, 0xff, 0x7f, 0x08, 1, 0x28);
    CHECK_LIMITS(uint8_t, DTB_F8_E5M2FNUZ, 0xff, 0x7f, 0x04, 1, 0x38);
    CHECK_LIMITS(uint8_t, DTB_F8_E8M0, 0x00, 0xfe, 0x00, 0x00, 0x7f);
    /* A packed value has a byte to itself, whose spare bits are zero. */
    CHECK_LIMITS(uint8_t, DTB_I4, 0x8, 0x7, 1, 1, 1);
    CHECK_LIMITS(uint8_t, DTB_U4, 0, 0xf, 1, 1, 1);
    CHECK_LIMITS(uint8_t, DTB_F4_E2M1, 0xf, 0x7, 0x2, 1, 0x1);
    CHECK_LIMITS(uint8_t, DTB_F6_E2M3, 0x3f, 0x1f, 0x08, 1, 0x01);
    CHECK_LIMITS(uint8_t, DTB_F6_E3M2, 0x3f, 0x1f, 0x04, 1, 0x04);
    char out[8];
    CHECK_FAILS(dtb_dtype_limit(DTB_UTF8, DTB_LIMIT_MAX, out), DTB_ERROR_UNSUPPORTED, "utf8");
}

static void byte_counts(void) {
    size_t bytes = 0;
    CHECK_OK(dtb_dtype_byte_count(DTB_F64, 3, &bytes));
    CHECK_FAILS(dtb_dtype_byte_count(DTB_F16, SIZE_MAX / 2 + 1, &bytes), DTB_ERROR_OUT_OF_RANGE, "overflows");
    CHECK_FAILS(dtb_dtype_byte_count(DTB_UTF8, 1, &bytes), DTB_ERROR_UNSUPPORTED, "no fixed width");
    CHECK_EQ(bytes, 24);
    FOR_EACH_TYPE(type) {
        for (size_t count = 0; count < 10; count++) {
            CHECK_OK(dtb_dtype_byte_count(type, count, &bytes));
            CHECK_EQ(bytes, bytes_of(type, count));
        }
    }
    /* The bytes fit in a size_t, though the bits do not. */
    CHECK_OK(dtb_dtype_byte_count(DTB_I4, SIZE_MAX / 2, &bytes));
    CHECK_EQ(bytes, SIZE_MAX / 4 + 1);
    CHECK_OK(dtb_dtype_byte_count(DTB_F6_E2M3, SIZE_MAX / 2, &bytes));
    CHECK_EQ(bytes, (SIZE_MAX / 8 + 1) * 3);
}

int main(void) {
    names();
    the_tests_know_every_type();
    codes();
    limits();
    byte_counts();
    return 0;
}
