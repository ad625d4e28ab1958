/* The tests' one list of the numeric types, and how their elements lie in memory. dtype.c holds it to the library's. */
#ifndef TYPES_H
#define TYPES_H

#include <dtypebuf.h>
#include <stdbool.h>

typedef struct {
    enum {
        BOOLEAN,
        SIGNED,
        UNSIGNED,
        IEEE,
        FN,          /* no infinity, and one NaN of each sign */
        FNUZ,        /* no infinity, and one NaN in the place of -0 */
        NO_SPECIALS, /* no infinity and no NaN */
        POWER_OF_TWO /* no sign, zero or infinity; the last code is NaN */
    } family;
    int bits, mantissa_bits, bias;
} format;

/* By dtype. The numbers that are no numeric type have no bits. */
static const format FORMATS[] = {
    [DTB_BOOL] = {BOOLEAN, 8, 0, 0},
    [DTB_I8] = {SIGNED, 8, 0, 0},
    [DTB_I16] = {SIGNED, 16, 0, 0},
    [DTB_I32] = {SIGNED, 32, 0, 0},
    [DTB_I64] = {SIGNED, 64, 0, 0},
    [DTB_U8] = {UNSIGNED, 8, 0, 0},
    [DTB_U16] = {UNSIGNED, 16, 0, 0},
    [DTB_U32] = {UNSIGNED, 32, 0, 0},
    [DTB_U64] = {UNSIGNED, 64, 0, 0},
    [DTB_F16] = {IEEE, 16, 10, 15},
    [DTB_BF16] = {IEEE, 16, 7, 127},
    [DTB_F32] = {IEEE, 32, 23, 127},
    [DTB_F64] = {IEEE, 64, 52, 1023},
    [DTB_F8_E4M3FN] = {FN, 8, 3, 7},
    [DTB_F8_E5M2] = {IEEE, 8, 2, 15},
    [DTB_F8_E4M3FNUZ] = {FNUZ, 8, 3, 8},
    [DTB_F8_E5M2FNUZ] = {FNUZ, 8, 2, 16},
    [DTB_I4] = {SIGNED, 4, 0, 0},
    [DTB_U4] = {UNSIGNED, 4, 0, 0},
    [DTB_F4_E2M1] = {NO_SPECIALS, 4, 1, 1},
    [DTB_F6_E2M3] = {NO_SPECIALS, 6, 3, 1},
    [DTB_F6_E3M2] = {NO_SPECIALS, 6, 2, 3},
    [DTB_F8_E8M0] = {POWER_OF_TWO, 8, 0, 127},
};

/* One more than the highest number of a dtype. */
enum { TYPE_LIMIT = sizeof FORMATS / sizeof *FORMATS };

static inline bool is_numeric(dtb_dtype type) { return type < TYPE_LIMIT && FORMATS[type].bits; }
static inline bool is_packed(dtb_dtype type) { return FORMATS[type].bits < 8; }

/* Whole bytes, which stand for 0 when they are all zero. */
static inline bool is_ordinary(dtb_dtype type) { return !is_packed(type) && FORMATS[type].family != POWER_OF_TWO; }

static inline dtb_dtype next_type(dtb_dtype type, bool only_ordinary) {
    while (++type < TYPE_LIMIT)
        if (is_numeric(type) && (!only_ordinary || is_ordinary(type))) return type;
    return 0;
}

#define FOR_EACH_TYPE(type) for (dtb_dtype type = 0; (type = next_type(type, false));)
#define FOR_EACH_ORDINARY_TYPE(type) for (dtb_dtype type = 0; (type = next_type(type, true));)
#define FOR_EACH_PAIR(from, to) FOR_EACH_TYPE(from) FOR_EACH_TYPE(to)

/* So many elements of any type end on a byte. */
enum { BYTE_GROUP = 4 };

/* The bytes of one element of a type that is not packed. */
static inline size_t width(dtb_dtype type) { return (size_t)FORMATS[type].bits / 8; }

static inline size_t bytes_of(dtb_dtype type, size_t count) {
    return (size_t)(((uint64_t)count * (uint64_t)FORMATS[type].bits + 7) / 8);
}

static inline bool is_big_endian(dtb_byte_order order) {
    return order == DTB_ORDER_BIG || (order == DTB_ORDER_NATIVE && __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
}

/* An element is handled as its "code": its bits in the low end of a uint64_t. A store keeps its neighbours' bits. */
static inline void store(void *elements, dtb_dtype type, dtb_byte_order order, size_t position, uint64_t code) {
    size_t size = width(type), bits = (size_t)FORMATS[type].bits;
    unsigned char *bytes = (unsigned char *)elements + position * size;
    if (is_packed(type)) {
        for (size_t at = position * bits, end = at + bits; at < end; at++, code >>= 1)
            bytes[at / 8] = (unsigned char)((bytes[at / 8] & ~(1u << at % 8)) | (code & 1) << at % 8);
    }
    for (size_t i = 0; i < size; i++, code >>= 8) bytes[is_big_endian(order) ? size - 1 - i : i] = (unsigned char)code;
}

static inline uint64_t load(const void *elements, dtb_dtype type, dtb_byte_order order, size_t position) {
    size_t size = width(type), bits = (size_t)FORMATS[type].bits;
    const unsigned char *bytes = (const unsigned char *)elements + position * size;
    uint64_t code = 0;
    if (is_packed(type)) {
        for (size_t at = (position + 1) * bits; at-- > position * bits;)
            code = code << 1 | (bytes[at / 8] >> at % 8 & 1);
    }
    for (size_t i = 0; i < size; i++) code = code << 8 | bytes[is_big_endian(order) ? i : size - 1 - i];
    return code;
}

/* The bits of the last byte that no element uses. */
static inline unsigned spare_bits(const void *elements, dtb_dtype type, size_t count) {
    size_t used = count % 8 * (size_t)FORMATS[type].bits % 8;
    return used ? ((const unsigned char *)elements)[bytes_of(type, count) - 1] >> used : 0;
}

#endif
