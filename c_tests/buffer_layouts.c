/*
 * Layouts that are large and regular enough for vector loops, several patches and threads, on every CPU path.
 * Each touches a guard page, and the bytes in its gaps must stay as they are. The expected results are those of
 * dtb_convert on the elements in row-major order, which this program gathers and scatters one by one.
 */
#define _GNU_SOURCE
#include "dlpack_subset.h"
#include "support/buffers.h"
#include "support/conversion.h"
#include "support/fenced.h"
#include "support/rounds.h"

enum { MOST_AXES = 14, MOST_ELEMENTS = 70000, MOST_BYTES = 24 << 20 };

typedef struct {
    size_t rank, count;
    int64_t lengths[MOST_AXES];
} shape;

typedef struct {
    dtb_dtype type;
    int64_t strides[MOST_AXES], first;
    unsigned char *bytes;
    size_t byte_count;
    DLManagedTensorVersioned tensor;
    dtb_buffer *handle;
} array;

static fenced pages[3];
static unsigned char *sources, *results, *expected;

static shape any_shape(void) {
    static const int64_t usual[] = {2, 2, 2, 3, 3, 4, 4, 5, 8, 9, 16, 17, 33, 64, 100, 256, 1000, 1024};
    size_t choices = roll(8) ? COUNT_OF(usual) : 5;
    shape s = {.count = 1};
    for (size_t enough = roll(4) ? 2500 : 15000; s.count < enough && s.rank < MOST_AXES;) {
        int64_t length = usual[roll(choices)];
        if (s.count * (size_t)length <= MOST_ELEMENTS) s.count *= (size_t)(s.lengths[s.rank++] = length);
    }
    return s;
}

static size_t offset_of(const array *a, const shape *s, size_t position) {
    int64_t offset = a->first;
    for (size_t axis = s->rank; axis--; position /= (size_t)s->lengths[axis])
        offset += (int64_t)(position % (size_t)s->lengths[axis]) * a->strides[axis];
    return (size_t)offset;
}

/* Frees the buffer, and gives one that has been exported and imported. */
static dtb_buffer *through_dlpack(dtb_buffer *buffer) {
    DLManagedTensorVersioned *tensor;
    DLManagedTensor *unversioned;
    bool has_version = roll(2);
    CHECK_OK(has_version ? dtb_buffer_to_dlpack(buffer, &tensor) : dtb_buffer_to_dlpack_unversioned(buffer, &unversioned));
    dtb_buffer_free(buffer);
    return has_version ? MAKE(from_dlpack, tensor) : MAKE(from_dlpack_unversioned, unversioned);
}

/* Puts `span` random elements beside a guard page, and makes a buffer of those that the strides reach. */
static void place(array *a, shape *s, int64_t span, fenced room) {
    a->byte_count = bytes_of(a->type, (size_t)span);
    CHECK(a->byte_count <= MOST_BYTES);
    a->bytes = roll(2) ? room.start : room.end - a->byte_count;
    /* Each element gets the same value in either byte order, so that the digest is the same. */
    size_t flip = is_big_endian(DTB_ORDER_NATIVE) && !is_packed(a->type) ? width(a->type) - 1 : 0;
    uint64_t word = 0;
    for (size_t i = 0; i < a->byte_count; i++, word >>= 8) {
        if (i % 8 == 0) word = roll(4) ? roll_bits() : 0;
        a->bytes[i ^ flip] = (unsigned char)word;
    }
    if (is_packed(a->type)) {
        size_t lengths[MOST_AXES];
        for (size_t axis = 0; axis < s->rank; axis++) lengths[axis] = (size_t)s->lengths[axis];
        a->handle = through_dlpack(MAKE(wrap, a->bytes, a->type, lengths, s->rank, NULL));
        return;
    }
    a->tensor = (DLManagedTensorVersioned){
        .version = {1, 0},
        .dl_tensor = {a->bytes, {kDLCPU, 0}, (int32_t)s->rank, {kDLUInt, (uint8_t)FORMATS[a->type].bits, 1}, s->lengths,
                      a->strides, (uint64_t)a->first * width(a->type)},
    };
    dtb_buffer *integers = MAKE(from_dlpack, &a->tensor);
    a->handle = MAKE(bitcast, integers, a->type);
    dtb_buffer_free(integers);
}

/* The axes lie in any order. A few run backward, leave gaps or, if they may, repeat one element. */
static void lay_out(array *a, dtb_dtype type, shape *s, bool is_row_major, bool may_repeat, fenced room) {
    size_t order[MOST_AXES];
    int64_t span = 1;
    *a = (array){.type = type};
    is_row_major |= is_packed(type);
    for (size_t i = 0; i < s->rank; i++) {
        size_t other = is_row_major || roll(2) ? i : roll(i + 1);
        order[i] = other == i ? 0 : order[other];
        order[other] = s->rank - 1 - i;
    }
    for (size_t i = 0; i < s->rank; i++) {
        int64_t stride = span, last = s->lengths[order[i]] - 1;
        if (!is_row_major && !roll(3 * s->rank) && span < 2 * (int64_t)s->count) stride += 1 + (int64_t)roll(3);
        if (!is_row_major && may_repeat && !roll(3 * s->rank)) stride = 0;
        span += stride * last;
        if (!is_row_major && !roll(2 * s->rank)) a->first += stride * last, stride = -stride;
        a->strides[order[i]] = stride;
    }
    place(a, s, span, room);
}

static void gather(const array *src, const shape *s) {
    for (size_t i = 0; i < s->count; i++) {
        uint64_t code = load(src->bytes, src->type, DTB_ORDER_NATIVE, offset_of(src, s, i));
        store(sources, src->type, DTB_ORDER_NATIVE, i, code);
    }
}

/* With a `step` of 0, every element gets the first result. */
static void expect_results(const array *dst, const shape *s, size_t step) {
    memcpy(expected, dst->bytes, dst->byte_count);
    for (size_t i = 0; i < s->count; i++) {
        uint64_t code = load(results, dst->type, DTB_ORDER_NATIVE, i * step);
        store(expected, dst->type, DTB_ORDER_NATIVE, offset_of(dst, s, i), code);
    }
}

static void check_copy(const array *src, const array *dst, const shape *s, const dtb_convert_options *options) {
    dtb_loss loss = NO_LOSS, expected_loss = NO_LOSS;
    gather(src, s);
    CHECK_OK(dtb_convert_with_loss(sources, src->type, s->count, results, dst->type, options, &expected_loss));
    expect_results(dst, s, 1);
    CHECK_OK(dtb_buffer_copy(src->handle, dst->handle, options));
    CHECK(memcmp(dst->bytes, expected, dst->byte_count) == 0);
    if (!options->threads && roll(4)) return;

    fill(dst->handle, 1);
    CHECK_OK(dtb_buffer_copy_with_loss(src->handle, dst->handle, options, &loss));
    CHECK(memcmp(dst->bytes, expected, dst->byte_count) == 0);
    CHECK(cast_loss_agrees(&loss, &expected_loss, src->type, dst->type));
    dtb_convert_options alone = *options;
    dtb_loss loss_alone = NO_LOSS;
    alone.threads = 1;
    CHECK_OK(dtb_buffer_copy_with_loss(src->handle, dst->handle, &alone, &loss_alone));
    CHECK(same_loss(&loss, &loss_alone));
    if (!options->threads) add_loss_to_digest(&loss);
}

static void check_count(const array *src, const shape *s) {
    size_t count = 0;
    for (size_t i = 0; i < s->count; i++)
        count += decode(&FORMATS[src->type], load(sources, src->type, DTB_ORDER_NATIVE, i)).kind != ZERO;
    CHECK_EQ(nonzeros(src->handle), count);
}

/* The indices touch a guard page too. They name the rows from last to first. */
static void check_take(const array *src, const array *dst, const shape *s) {
    size_t rows = (size_t)s->lengths[0], row_length = s->count / rows;
    int16_t *indices = roll(2) ? (int16_t *)pages[2].start : (int16_t *)pages[2].end - rows;
    for (size_t i = 0; i < rows; i++) indices[i] = (int16_t)(rows - 1 - i);
    for (size_t i = 0; i < s->count; i++) {
        size_t position = (size_t)indices[i / row_length] * row_length + i % row_length;
        uint64_t code = load(src->bytes, src->type, DTB_ORDER_NATIVE, offset_of(src, s, position));
        store(sources, src->type, DTB_ORDER_NATIVE, i, code);
    }
    CHECK_OK(dtb_convert(sources, src->type, s->count, results, dst->type, NULL));
    expect_results(dst, s, 1);
    CHECK_OK(dtb_buffer_take(src->handle, indices, DTB_I16, rows, dst->handle, NULL));
    CHECK(memcmp(dst->bytes, expected, dst->byte_count) == 0);
}

/* A view of the rows from last to first, which a packed buffer cannot have, reads as check_take's sources. */
static void check_views(const array *src, const shape *s) {
    if (is_packed(src->type)) return;
    dtb_buffer *reversed = MAKE(step, src->handle, 0, -1);
    dtb_buffer *view = MAKE(read_only, reversed);
    size_t row_length = s->count / (size_t)s->lengths[0];
    CHECK_OK(dtb_buffer_read(view, 0, s->count, results, src->type, NULL));
    CHECK(memcmp(results, sources, bytes_of(src->type, s->count)) == 0);
    bool is_row_major = true;
    for (size_t i = 0; i < s->count; i++) {
        size_t position = s->count - row_length - i / row_length * row_length + i % row_length;
        is_row_major &= offset_of(src, s, position) == offset_of(src, s, s->count - row_length) + i;
    }
    CHECK_EQ(!!dtb_buffer_is_contiguous(view), is_row_major);
    FREE(reversed, view);
}

static void check_fill(const array *dst, const shape *s) {
    expect_results(dst, s, 0);
    CHECK_OK(dtb_buffer_fill(dst->handle, results, dst->type));
    CHECK(memcmp(dst->bytes, expected, dst->byte_count) == 0);
}

static void one_layout(void) {
    static const dtb_dtype types[] = {DTB_U8, DTB_U8, DTB_F16, DTB_BF16, DTB_F32, DTB_F32, DTB_I64, DTB_I4, DTB_F6_E2M3};
    dtb_dtype from = types[roll(COUNT_OF(types))], to = roll(2) ? from : types[roll(COUNT_OF(types))];
    dtb_rounding rounding = roll(5) ? DTB_ROUND_DEFAULT : DTB_ROUND_STOCHASTIC;
    shape s = any_shape();
    array src, dst;
    lay_out(&src, from, &s, !roll(5), true, pages[0]);
    lay_out(&dst, to, &s, roll(2), false, pages[1]);
    check_copy(&src, &dst, &s, CONVERT_OPTIONS(.rounding = rounding, .seed = round_seed));
    check_count(&src, &s);
    check_fill(&dst, &s);
    check_take(&src, &dst, &s);
    check_views(&src, &s);
    FREE(src.handle, dst.handle);
}

/* Enough bytes for two threads. The rows of a packed result share bytes if their length is odd. */
static void transpose_on_threads(dtb_dtype to, int64_t rows, int64_t columns, dtb_rounding rounding) {
    shape s = {2, (size_t)(rows * columns), {rows, columns}};
    array src = {.type = DTB_F64, .strides = {1, rows}}, dst;
    place(&src, &s, (int64_t)s.count, pages[0]);
    lay_out(&dst, to, &s, true, false, pages[1]);
    check_copy(&src, &dst, &s, CONVERT_OPTIONS(.rounding = rounding, .threads = 3));
    FREE(src.handle, dst.handle);
}

/* Enough bytes for results to go past the cache of most CPUs. */
static void copy_long_rows(dtb_dtype to) {
    shape s = {2, 1000 * 2001, {1000, 2001}};
    array src = {.type = DTB_F64, .strides = {2004, 1}}, dst = {.type = to, .strides = {-2003, 1}, .first = 999 * 2003};
    place(&src, &s, 999 * 2004 + 2001, pages[0]);
    place(&dst, &s, 999 * 2003 + 2001, pages[1]);
    check_copy(&src, &dst, &s, CONVERT_OPTIONS(.threads = 2));
    FREE(src.handle, dst.handle);
}

static void take_on_threads(dtb_dtype to, size_t row_length) {
    enum { ROWS = 251, ELEMENTS = 1100000 };
    size_t count = ELEMENTS / row_length;
    for (size_t i = 0; i < ROWS * row_length; i++) ((double *)sources)[i] = (double)roll(1000) / 128;
    dtb_buffer *table = MAKE(from_data, sources, DTB_F64, DTB_F64, AXES(ROWS, row_length), NULL);
    dtb_buffer *rows = MAKE(new, to, AXES(count, row_length), NULL);
    for (size_t i = 0; i < count; i++) {
        expected[i] = (unsigned char)roll(ROWS);
        memcpy(sources + i * row_length * 8, (const double *)dtb_buffer_data(table) + expected[i] * row_length,
               row_length * 8);
    }
    const dtb_convert_options *options = CONVERT_OPTIONS(.rounding = DTB_ROUND_STOCHASTIC, .threads = 2);
    CHECK_OK(dtb_convert(sources, DTB_F64, count * row_length, results, to, options));
    CHECK_OK(dtb_buffer_take(table, expected, DTB_U8, count, rows, options));
    CHECK(memcmp(dtb_buffer_data(rows), results, bytes_of(to, count * row_length)) == 0);
    FREE(table, rows);
}

static void test(void) {
    run_rounds(one_layout, 400);
    /* What follows does not depend on the path. */
    if (thinning(2) > 1 || strcmp(dtb_cpu_path(), PATHS[supported_paths() - 1])) return;
    transpose_on_threads(DTB_F64, 1031, 1027, DTB_ROUND_DEFAULT);
    transpose_on_threads(DTB_BF16, 1031, 1027, DTB_ROUND_STOCHASTIC);
    transpose_on_threads(DTB_I4, 1031, 1027, DTB_ROUND_DEFAULT);
    transpose_on_threads(DTB_F6_E3M2, 1031, 1028, DTB_ROUND_STOCHASTIC);
    copy_long_rows(DTB_F64), copy_long_rows(DTB_F32);
    transpose_on_threads(DTB_F64, 1024, 1024, DTB_ROUND_DEFAULT);
    const size_t row_lengths[] = {3, 101, 5000};
    for (size_t i = 0; i < COUNT_OF(row_lengths); i++) take_on_threads(i == 1 ? DTB_F16 : DTB_U4, row_lengths[i]);
}

int main(void) {
    pages[0] = new_fenced(MOST_BYTES), pages[1] = new_fenced(MOST_BYTES), pages[2] = new_fenced(4096);
    sources = new_fenced(MOST_BYTES).start, results = new_fenced(MOST_BYTES).start;
    expected = new_fenced(MOST_BYTES).start;
    return on_every_path(test) || report_digest();
}
