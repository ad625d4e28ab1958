/* Reading ND4J's packed strings, sound and damaged, against a reader written from the format's rules. */
#define _GNU_SOURCE
#include "support/buffers.h"
#include "support/fenced.h"
#include "support/rounds.h"

enum { MOST_STRINGS = 8, ROOM = 512 };
static fenced memory;

/* The bytes of the shortest encoding of a code point. */
static size_t encoded_length(uint32_t point) { return point < 0x80 ? 1 : point < 0x800 ? 2 : point < 0x10000 ? 3 : 4; }

static bool is_utf8(const unsigned char *text, size_t length) {
    for (const unsigned char *end = text + length; text < end;) {
        size_t ones = (size_t)__builtin_clz(~((uint32_t)*text << 24)), bytes = ones ? ones : 1;
        if (ones == 1 || ones > 4 || bytes > (size_t)(end - text)) return false;
        uint32_t point = *text++ & 0x7fu >> ones;
        for (size_t i = 1; i < bytes; i++) {
            if (*text >> 6 != 2) return false;
            point = point << 6 | (*text++ & 0x3f);
        }
        if (encoded_length(point) != bytes || point > 0x10ffff || (point >= 0xd800 && point <= 0xdfff)) return false;
    }
    return true;
}

static int64_t offset_at(const unsigned char *bytes, size_t index) {
    int64_t offset;
    memcpy(&offset, bytes + 8 * index, 8);
    return offset;
}

static bool is_sound(const unsigned char *bytes, size_t byte_count, size_t count) {
    if (count >= byte_count / 8 || offset_at(bytes, 0) != 0) return false;
    size_t header = 8 * (count + 1);
    for (size_t i = 0; i < count; i++) {
        int64_t start = offset_at(bytes, i), end = offset_at(bytes, i + 1);
        if (end < start || end > (int64_t)(byte_count - header)) return false;
        if (!is_utf8(bytes + header + start, (size_t)(end - start))) return false;
    }
    return true;
}

static size_t pack_any_strings(unsigned char *bytes, size_t count) {
    static const char *const pieces[] = {
        "", "a", "\x7f", "\xc2\x80", "\xdf\xbf", "\xe0\xa0\x80", "\xed\x9f\xbf", "\xef\xbb\xbf", "\xf0\x90\x80\x80",
        "\xf4\x8f\xbf\xbf",
    };
    unsigned char *text = bytes + 8 * (count + 1);
    int64_t end = 0;
    for (size_t i = 0; i <= count; i++) {
        for (size_t left = i ? roll(5) : 0; left > 0; left--) {
            const char *piece = pieces[roll(COUNT_OF(pieces))];
            size_t length = *piece ? strlen(piece) : 1; /* The empty piece stands for a NUL. */
            memcpy(text + end, piece, length);
            end += (int64_t)length;
        }
        memcpy(bytes + 8 * i, &end, 8);
    }
    return (size_t)(text + end - bytes);
}

static void damage(unsigned char *bytes, size_t *byte_count, size_t *count) {
    static const uint64_t far[] = {0, UINT64_C(1) << 32, TOP_BIT / 8, TOP_BIT / 4, TOP_BIT};
    uint64_t near = roll(7) - (uint64_t)3, change = near + far[roll(2) ? 0 : roll(COUNT_OF(far))];
    size_t at = roll(*byte_count + 1), kind = roll(5);
    if (kind == 0) *count += (size_t)change;
    if (kind == 1) *byte_count = roll(2) ? at : *byte_count + roll(9);
    if (kind == 2) bytes[at] = (unsigned char)roll_bits();
    if (kind == 3) bytes[at] ^= (unsigned char)(1 << roll(8));
    if (kind == 4) {
        size_t index = roll(MOST_STRINGS + 1);
        change += (uint64_t)offset_at(bytes, index);
        memcpy(bytes + 8 * index, &change, 8);
    }
}

static void one_input(void) {
    unsigned char draft[ROOM] = {0}, repacked[ROOM];
    size_t count = roll(MOST_STRINGS + 1), byte_count = pack_any_strings(draft, count), repacked_count;
    for (size_t left = roll(4); left > 0; left--) damage(draft, &byte_count, &count);
    unsigned char *bytes = memcpy(roll(2) ? memory.start : memory.end - byte_count, draft, byte_count);
    if (!is_sound(bytes, byte_count, count)) {
        CHECK_REFUSED(DTB_ERROR_PARSE, "", from_packed_utf8, bytes, byte_count, count, NULL);
        return;
    }
    dtb_buffer *strings = MAKE(from_packed_utf8, bytes, byte_count, count, NULL);
    memset(bytes, 0xff, byte_count);
    for (size_t i = 0, length; i < count; i++) {
        const char *text;
        CHECK_OK(dtb_buffer_borrow_string(strings, &i, 1, &text, &length));
        CHECK_EQ(length, offset_at(draft, i + 1) - offset_at(draft, i));
        CHECK(memcmp(text, draft + 8 * (count + 1) + offset_at(draft, i), length) == 0 && text[length] == 0);
    }
    CHECK_OK(dtb_buffer_to_packed_utf8(strings, repacked, sizeof repacked, &repacked_count));
    CHECK_EQ(repacked_count, 8 * (count + 1) + (size_t)offset_at(draft, count));
    CHECK(memcmp(repacked, draft, repacked_count) == 0);
    dtb_buffer_free(strings);
}

int main(void) {
    memory = new_fenced(ROOM);
    run_rounds(one_input, 100000);
}
