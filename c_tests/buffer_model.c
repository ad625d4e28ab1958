/*
 * Random sequences of calls, against a model that has no strides: each view lists where each of its elements lies, and
 * every copy goes one element at a time through the reference conversion.
 */
#define _GNU_SOURCE
#include "dlpack_subset.h"
#include "support/buffers.h"
#include "support/conversion.h"
#include "support/rounds.h"

enum { SLOTS = 6, CALLS = 100, MOST_AXES = 7, MOST_ELEMENTS = 20000 };

typedef struct {
    enum { OWN, IN_WORKSPACE, FOREIGN } kind;
    unsigned char *real, *expected;
    size_t byte_count;
    int handles, releases;
    DLManagedTensorVersioned tensor;
    DLManagedTensor unversioned;
} storage;

typedef struct {
    size_t rank, lengths[MOST_AXES + 1];
} shape;

typedef struct {
    dtb_buffer *handle;
    storage *storage;
    dtb_dtype type;
    shape shape;
    size_t count;
    ptrdiff_t *at; /* each element's offset in the storage, in bits, in row-major order */
    bool read_only;
} view;

static const dtb_convert_options DEFAULTS = {.struct_size = sizeof DEFAULTS};
static view views[SLOTS];
static dtb_workspace *workspace;
static size_t workspace_storages;

/* Shapes and indices. */

static size_t bits(dtb_dtype type) { return (size_t)FORMATS[type].bits; }

static size_t count_of(shape s) {
    size_t count = 1;
    for (size_t axis = 0; axis < s.rank; axis++) count *= s.lengths[axis];
    return count;
}

static void index_of(shape s, size_t position, size_t *index) {
    for (size_t axis = s.rank; axis--; position /= s.lengths[axis]) index[axis] = position % s.lengths[axis];
}

static size_t position_of(shape s, const size_t *index) {
    size_t position = 0;
    for (size_t axis = 0; axis < s.rank; axis++) position = position * s.lengths[axis] + index[axis];
    return position;
}

static ptrdiff_t offset_of(shape s, size_t position, const ptrdiff_t *strides) {
    size_t index[MOST_AXES + 1];
    ptrdiff_t offset = 0;
    index_of(s, position, index);
    for (size_t axis = 0; axis < s.rank; axis++) offset += (ptrdiff_t)index[axis] * strides[axis];
    return offset;
}

/* Whether any strides, in whole elements, lead to the view's elements. */
static bool has_strides(const view *v) {
    ptrdiff_t strides[MOST_AXES + 1] = {0}, size = (ptrdiff_t)bits(v->type);
    if (v->count == 0) return true;
    for (size_t axis = v->shape.rank, step = 1; axis--; step *= v->shape.lengths[axis])
        if (v->shape.lengths[axis] > 1) strides[axis] = (v->at[step] - v->at[0]) / size;
    for (size_t i = 0; i < v->count; i++)
        if (v->at[i] != v->at[0] + offset_of(v->shape, i, strides) * size) return false;
    return true;
}

static bool is_run(const view *v, size_t start, size_t count) {
    for (size_t i = 1; i < count; i++)
        if (v->at[start + i] != v->at[start] + (ptrdiff_t)(i * bits(v->type))) return false;
    return true;
}

/* Whether the library can make the view: a packed one is a run that starts on a byte. */
static dtb_status status_of(const view *v) {
    bool is_possible = is_packed(v->type) ? is_run(v, 0, v->count) && (!v->count || v->at[0] % 8 == 0) : has_strides(v);
    return is_possible ? DTB_OK : DTB_ERROR_UNSUPPORTED;
}

/* Random choices. */

static dtb_dtype any_type(void) {
    for (;;) {
        dtb_dtype type = (dtb_dtype)roll(TYPE_LIMIT);
        if (is_numeric(type)) return type;
    }
}

static dtb_dtype any_type_of_whole_bytes(void) {
    dtb_dtype type = any_type();
    return is_packed(type) ? any_type_of_whole_bytes() : type;
}

/* Mostly small; but some axes are empty, and some are longer than a patch. */
static shape any_shape(void) {
    for (;;) {
        shape s = {.rank = roll(5)};
        size_t longest = roll(6) ? 8 : s.rank == 1 ? MOST_ELEMENTS : 200;
        for (size_t axis = 0; axis < s.rank; axis++) s.lengths[axis] = roll(40) ? 1 + roll(roll(4) ? longest : 2) : 0;
        if (count_of(s) <= MOST_ELEMENTS) return s;
    }
}

static void any_order(size_t *axes, size_t rank) {
    for (size_t i = 0; i < rank; i++) {
        size_t other = roll(i + 1);
        axes[i] = other == i ? i : axes[other];
        axes[other] = i;
    }
}

static unsigned char *any_bytes(size_t byte_count) {
    unsigned char *bytes = malloc(byte_count + !byte_count);
    size_t zeros = roll(3);
    for (size_t i = 0; i < byte_count; i++) bytes[i] = roll(2) < zeros && roll(16) ? 0 : (unsigned char)roll_bits();
    return bytes;
}

static dtb_convert_options any_convert_options(void) {
    dtb_convert_options options = DEFAULTS;
    if (roll(2)) return options;
    options.rounding = roll(2) ? DTB_ROUND_STOCHASTIC : (dtb_rounding)roll(DTB_ROUND_STOCHASTIC);
    options.overflow = (dtb_overflow)roll(3);
    options.nan = (dtb_nan)roll(2);
    options.src_byte_order = (dtb_byte_order)roll(3);
    options.dst_byte_order = (dtb_byte_order)roll(3);
    options.seed = roll_bits();
    options.first_index = roll_bits();
    return options;
}

static dtb_buffer_options any_buffer_options(void) {
    dtb_allocation allocation = (dtb_allocation)roll(3);
    return *BUFFER_OPTIONS(.allocation = allocation, .workspace = roll(3) ? NULL : workspace);
}

/* The life of a view. */

static view blank(dtb_dtype type, shape s) {
    size_t count = count_of(s);
    view v = {.type = type, .shape = s, .count = count, .at = malloc((count + 1) * sizeof(ptrdiff_t))};
    for (size_t i = 0; i < count; i++) v.at[i] = (ptrdiff_t)(i * bits(type));
    return v;
}

static view derived(const view *parent, dtb_dtype type, shape s) {
    view v = blank(type, s);
    v.storage = parent->storage, v.read_only = parent->read_only;
    return v;
}

static storage *new_storage(int kind, void *real, size_t byte_count) {
    storage *s = calloc(1, sizeof *s);
    *s = (storage){.kind = kind, .real = real, .expected = calloc(byte_count + 1, 1), .byte_count = byte_count};
    workspace_storages += kind == IN_WORKSPACE;
    return s;
}

static storage *foreign_storage(size_t byte_count) {
    storage *s = new_storage(FOREIGN, any_bytes(byte_count), byte_count);
    memcpy(s->expected, s->real, byte_count);
    return s;
}

/* The model of a buffer that the library has allocated, as zeros. */
static view allocated(dtb_buffer *handle, dtb_dtype type, shape s, const dtb_workspace *from) {
    view v = blank(type, s);
    v.handle = handle;
    v.storage = new_storage(from ? IN_WORKSPACE : OWN, dtb_buffer_data_mut(handle), bytes_of(type, v.count));
    CHECK_EQ((uintptr_t)v.storage->real % 64, 0);
    return v;
}

static void forget(view *v) {
    storage *s = v->storage;
    free(v->at);
    *v = (view){0};
    if (!s) return;
    CHECK_EQ(s->releases, --s->handles == 0 && s->kind == FOREIGN);
    if (s->handles > 0) return;
    workspace_storages -= s->kind == IN_WORKSPACE;
    if (s->kind == FOREIGN) free(s->real);
    free(s->expected);
    free(s);
}

static void drop(view *v) {
    dtb_buffer_free(v->handle);
    forget(v);
}

/* Checks the handle against its model, and puts it in the place of some other view. */
static void keep(view v) {
    CHECK(dtb_buffer_dtype(v.handle) == v.type && dtb_buffer_count(v.handle) == v.count);
    CHECK(has_shape(v.handle, v.shape.lengths, v.shape.rank));
    CHECK_EQ(dtb_buffer_data_mut(v.handle) == NULL, v.read_only);
    CHECK_EQ(dtb_buffer_is_contiguous(v.handle), is_run(&v, 0, v.count));
    const unsigned char *data = dtb_buffer_data(v.handle);
    for (size_t i = 0; i < v.count; i++) {
        ptrdiff_t offset = offset_of(v.shape, i, dtb_buffer_strides(v.handle)) * (ptrdiff_t)bits(v.type);
        CHECK_EQ((data - v.storage->real) * 8 + offset, v.at[i]);
    }
    v.storage->handles++;
    view *slot = &views[roll(SLOTS)];
    drop(slot);
    *slot = v;
}

static void keep_if_made(view v) {
    if (v.handle) keep(v);
    else free(v.at);
}

static void keep_or_refuse(view v, dtb_status actual, dtb_status expected) {
    CHECK_EQ(actual, expected);
    CHECK_EQ(v.handle == NULL, expected != DTB_OK);
    keep_if_made(v);
}

/* The elements of a view or an array, as the model has them. */
typedef struct {
    unsigned char *bytes;
    const ptrdiff_t *at; /* NULL for an array */
    dtb_dtype type;
} side;

static side part_of(const view *v, size_t start) { return (side){v->storage->expected, v->at + start, v->type}; }
static side array(void *bytes, dtb_dtype type) { return (side){bytes, NULL, type}; }

/* Gives the nearest byte at which an element starts, and how many elements after that one the `i`th comes. */
static void *locate(side s, size_t i, size_t *later) {
    size_t at = s.at ? (size_t)s.at[i] : i * bits(s.type);
    for (*later = 0; at % 8; at -= bits(s.type)) ++*later;
    return s.bytes + at / 8;
}

static uint64_t code_at(side s, size_t i, dtb_byte_order order) {
    size_t later;
    const void *bytes = locate(s, i, &later);
    return load(bytes, s.type, order, later);
}

/* Reads everything before it writes anything. */
static dtb_loss convert(side src, side dst, size_t count, const dtb_convert_options *options) {
    static uint64_t codes[MOST_ELEMENTS];
    dtb_loss loss = NO_LOSS;
    for (size_t i = 0; i < count; i++) codes[i] = code_at(src, i, options->src_byte_order);
    for (size_t i = 0, later; i < count; i++) {
        outcome converted = reference(src.type, dst.type, options, codes[i], i);
        void *bytes = locate(dst, i, &later);
        store(bytes, dst.type, options->dst_byte_order, later, converted.code);
        add_loss(&loss, src.type, codes[i], dst.type, converted);
    }
    return loss;
}

static bool was_written(const view *v, dtb_status status) {
    CHECK_EQ(status, v->read_only ? DTB_ERROR_READ_ONLY : DTB_OK);
    return status == DTB_OK;
}

/* Making buffers. */

static void make_zeros(void) {
    dtb_buffer_options options = any_buffer_options();
    dtb_dtype type = any_type();
    shape s = any_shape();
    keep(allocated(MAKE(new, type, s.lengths, s.rank, &options), type, s, options.workspace));
}

static view from_any_data(shape s) {
    dtb_buffer_options options = any_buffer_options();
    dtb_dtype data_type = any_type(), type = roll(2) ? data_type : any_type();
    unsigned char *data = any_bytes(bytes_of(data_type, count_of(s)));
    view v = allocated(MAKE(from_data, data, data_type, type, s.lengths, s.rank, &options), type, s, options.workspace);
    convert(array(data, data_type), part_of(&v, 0), v.count, &DEFAULTS);
    free(data);
    return v;
}

static void make_from_data(void) { keep(from_any_data(any_shape())); }

static void wrap(void) {
    dtb_dtype type = any_type();
    view v = blank(type, any_shape());
    size_t skew = roll(8);
    v.storage = foreign_storage(skew + bytes_of(type, v.count));
    v.read_only = !roll(5);
    for (size_t i = 0; i < v.count; i++) v.at[i] += (ptrdiff_t)skew * 8;
    v.handle = MAKE(wrap, v.storage->real + skew, type, v.shape.lengths, v.shape.rank,
                    WRAP_OPTIONS(.release = count_release, .context = &v.storage->releases, .read_only = v.read_only));
    keep(v);
}

static void delete_tensor(DLManagedTensorVersioned *tensor) { count_release(tensor->manager_ctx); }
static void delete_unversioned(DLManagedTensor *tensor) { count_release(tensor->manager_ctx); }

/* The axes lie in any order and direction, with gaps, and some repeat one element. */
static view imported(shape s) {
    view v = blank(any_type_of_whole_bytes(), s);
    size_t order[MOST_AXES], size = width(v.type);
    ptrdiff_t strides[MOST_AXES], span = 1, first = 0;
    int64_t tensor_shape[MOST_AXES], tensor_strides[MOST_AXES];
    any_order(order, s.rank);
    for (size_t i = 0; i < s.rank; i++) {
        size_t axis = order[i];
        ptrdiff_t last = v.count ? (ptrdiff_t)s.lengths[axis] - 1 : 0;
        ptrdiff_t step = !roll(12) ? 0 : roll(3) ? span : span + (ptrdiff_t)roll(3);
        v.read_only |= step == 0 && last > 0;
        span += step * last;
        if (!roll(3)) first += step * last, step = -step;
        tensor_shape[axis] = (int64_t)s.lengths[axis], tensor_strides[axis] = strides[axis] = step;
    }
    for (size_t i = 0; i < v.count; i++) v.at[i] = (first + offset_of(s, i, strides)) * (ptrdiff_t)size * 8;
    v.storage = foreign_storage((size_t)span * size);
    DLDataType unsigned_type = {kDLUInt, (uint8_t)(8 * size), 1};
    v.storage->tensor = (DLManagedTensorVersioned){
        {1, 0}, &v.storage->releases, delete_tensor, 0,
        {v.storage->real, {kDLCPU, 0}, (int32_t)s.rank, unsigned_type, tensor_shape, tensor_strides,
         (size_t)first * size},
    };
    v.storage->unversioned = (DLManagedTensor){v.storage->tensor.dl_tensor, &v.storage->releases, delete_unversioned};
    dtb_buffer *integers =
        roll(2) ? MAKE(from_dlpack, &v.storage->tensor) : MAKE(from_dlpack_unversioned, &v.storage->unversioned);
    if (!v.read_only && roll(2)) {
        DLManagedTensor *exported;
        CHECK_OK(dtb_buffer_to_dlpack_unversioned(integers, &exported));
        dtb_buffer_free(integers);
        integers = MAKE(from_dlpack_unversioned, exported);
    }
    v.handle = MAKE(bitcast, integers, v.type);
    dtb_buffer_free(integers);
    return v;
}

static void import(void) { keep(imported(any_shape())); }

/* Views. */

static void flat_view(view *parent) {
    size_t start = roll(parent->count + 1), count = roll(parent->count - start + 1);
    view v = derived(parent, parent->type, (shape){1, {count}});
    memcpy(v.at, parent->at + start, count * sizeof *v.at);
    dtb_status status = dtb_buffer_view(parent->handle, start, count, &v.handle);
    keep_or_refuse(v, status, is_run(parent, 0, parent->count) ? status_of(&v) : DTB_ERROR_UNSUPPORTED);
}

/* The model of `count` indices of one axis. */
static view picked(const view *parent, size_t axis, size_t start, size_t count, ptrdiff_t step) {
    shape s = parent->shape;
    s.lengths[axis] = count;
    view v = derived(parent, parent->type, s);
    for (size_t i = 0, index[MOST_AXES]; i < v.count; i++) {
        index_of(s, i, index);
        index[axis] = start + index[axis] * (size_t)step;
        v.at[i] = parent->at[position_of(parent->shape, index)];
    }
    return v;
}

/* It has no handle if the library refuses it. */
static view sliced(const view *parent, size_t axis, size_t start, size_t count) {
    view v = picked(parent, axis, start, count, 1);
    CHECK_EQ(dtb_buffer_slice(parent->handle, axis, start, count, &v.handle), status_of(&v));
    return v;
}

static void slice(view *parent) {
    if (parent->shape.rank == 0) return;
    size_t axis = roll(parent->shape.rank), length = parent->shape.lengths[axis];
    size_t count = length && roll(20) ? 1 + roll(length) : 0;
    keep_if_made(sliced(parent, axis, roll(length - count + 1), count));
}

static void step(view *parent) {
    if (parent->shape.rank == 0) return;
    size_t axis = roll(parent->shape.rank), length = parent->shape.lengths[axis], distance = 1 + roll(roll(2) ? 2 : 9);
    ptrdiff_t by = roll(2) ? (ptrdiff_t)distance : -(ptrdiff_t)distance;
    view v = picked(parent, axis, by > 0 ? 0 : length - 1, (length + distance - 1) / distance, by);
    dtb_status status = dtb_buffer_step(parent->handle, axis, by, &v.handle);
    keep_or_refuse(v, status, status_of(&v));
}

static void read_only(view *parent) {
    view v = derived(parent, parent->type, parent->shape);
    memcpy(v.at, parent->at, v.count * sizeof *v.at);
    v.handle = MAKE(read_only, parent->handle);
    v.read_only = true;
    keep(v);
}

static void permute(view *parent) {
    size_t axes[MOST_AXES], index[MOST_AXES], parent_index[MOST_AXES];
    shape s = parent->shape;
    any_order(axes, s.rank);
    for (size_t axis = 0; axis < s.rank; axis++) s.lengths[axis] = parent->shape.lengths[axes[axis]];
    view v = derived(parent, parent->type, s);
    for (size_t i = 0; i < v.count; i++) {
        index_of(s, i, index);
        for (size_t axis = 0; axis < s.rank; axis++) parent_index[axes[axis]] = index[axis];
        v.at[i] = parent->at[position_of(parent->shape, parent_index)];
    }
    dtb_status status = dtb_buffer_permute(parent->handle, axes, s.rank, &v.handle);
    keep_or_refuse(v, status, status_of(&v));
}

static void reshape(view *parent) {
    shape s = {.rank = 1 + roll(5)};
    size_t rest = parent->count;
    for (size_t axis = s.rank; --axis; rest /= s.lengths[axis])
        for (s.lengths[axis] = 1 + roll(roll(2) ? 8 : rest + 1); rest % s.lengths[axis];) s.lengths[axis]--;
    s.lengths[0] = rest;
    view v = derived(parent, parent->type, s);
    memcpy(v.at, parent->at, v.count * sizeof *v.at);
    dtb_status status = dtb_buffer_reshape(parent->handle, s.lengths, s.rank, &v.handle);
    keep_or_refuse(v, status, status_of(&v));
}

static void bitcast(view *parent) {
    dtb_dtype type = any_type();
    size_t old = bits(parent->type), new = bits(type);
    shape s = parent->shape;
    if (old % new && new % old) {
        CHECK_REFUSED(DTB_ERROR_UNSUPPORTED, "no whole ratio", bitcast, parent->handle, type);
        return;
    }
    if (new > old && (s.rank == 0 || s.lengths[--s.rank] != new / old)) {
        CHECK_REFUSED(DTB_ERROR_INVALID_ARGUMENT, "needs a last axis", bitcast, parent->handle, type);
        return;
    }
    if (new < old) s.lengths[s.rank++] = old / new;
    if (s.rank > MOST_AXES || count_of(s) > MOST_ELEMENTS) return;
    view v = derived(parent, type, s);
    bool is_whole = true;
    for (size_t i = 0; i < v.count; i++) {
        v.at[i] = parent->at[i * new / old] + (ptrdiff_t)(i * new % old);
        is_whole &= is_run(parent, i * new / old, new / old);
    }
    dtb_status status = dtb_buffer_bitcast(parent->handle, type, &v.handle);
    keep_or_refuse(v, status, is_whole ? status_of(&v) : DTB_ERROR_UNSUPPORTED);
}

/* Copies. */

static void cast(view *src) {
    dtb_convert_options convert_options = any_convert_options();
    dtb_buffer_options options = any_buffer_options();
    dtb_dtype type = any_type();
    view v = allocated(MAKE(cast, src->handle, type, &convert_options, &options), type, src->shape, options.workspace);
    convert(part_of(src, 0), part_of(&v, 0), v.count, &convert_options);
    keep(v);
}

static void copy_between(const view *src, const view *dst) {
    dtb_convert_options options = any_convert_options();
    dtb_loss loss = NO_LOSS;
    bool measures = !roll(3);
    dtb_status status = measures ? dtb_buffer_copy_with_loss(src->handle, dst->handle, &options, &loss)
                                 : dtb_buffer_copy(src->handle, dst->handle, &options);
    if (!was_written(dst, status)) return;
    dtb_loss expected = convert(part_of(src, 0), part_of(dst, 0), src->count, &options);
    CHECK(!measures || cast_loss_agrees(&loss, &expected, src->type, dst->type));
}

static void take_between(const view *src, const view *dst) {
    static const dtb_dtype index_types[] = {DTB_I8, DTB_U8, DTB_I16, DTB_U16, DTB_I32, DTB_U32, DTB_I64, DTB_U64};
    dtb_convert_options options = any_convert_options();
    dtb_dtype index_type = index_types[roll(COUNT_OF(index_types))];
    size_t count = dst->shape.lengths[0], rows = src->shape.lengths[0], row_length = src->count / rows;
    unsigned char *unaligned = malloc(1 + count * width(index_type)), *indices = unaligned + 1;
    view chosen = derived(src, src->type, dst->shape);
    for (size_t i = 0; i < count; i++) {
        size_t row = roll(rows) & max_code(&FORMATS[index_type]);
        store(indices, index_type, DTB_ORDER_NATIVE, i, row);
        memcpy(chosen.at + i * row_length, src->at + row * row_length, row_length * sizeof *src->at);
    }
    if (was_written(dst, dtb_buffer_take(src->handle, indices, index_type, count, dst->handle, &options)))
        convert(part_of(&chosen, 0), part_of(dst, 0), dst->count, &options);
    free(unaligned), free(chosen.at);
}

static void take(view *src) {
    shape s = src->shape;
    if (s.rank == 0 || s.lengths[0] == 0) return;
    if (!roll(4)) take_between(src, src);
    s.lengths[0] = roll(roll(4) ? 10 : 600);
    if (count_of(s) > MOST_ELEMENTS) return;
    view dst = roll(3) ? from_any_data(s) : imported(s);
    take_between(src, &dst);
    keep(dst);
}

static void copy(view *v) {
    view other = roll(2) ? imported(v->shape) : from_any_data(v->shape);
    if (roll(2)) copy_between(v, &other);
    else copy_between(&other, v);
    keep(other);
}

/* Relatives of one shape overlap in every way: as the same view, transposed, or as other types. */
static void copy_to_relatives(view *src) {
    for (view *dst = views; dst < views + SLOTS; dst++)
        if (dst->storage == src->storage && has_shape(dst->handle, src->shape.lengths, src->shape.rank))
            copy_between(src, dst);
}

static void shift(view *parent) {
    if (parent->shape.rank == 0) return;
    size_t axis = roll(parent->shape.rank), length = parent->shape.lengths[axis], count = roll(length + 1);
    view src = sliced(parent, axis, roll(length - count + 1), count);
    view dst = sliced(parent, axis, roll(length - count + 1), count);
    if (src.handle && dst.handle) copy_between(&src, &dst);
    keep_if_made(src);
    dtb_buffer_free(dst.handle);
    free(dst.at);
}

/* The array is sometimes part of the buffer's own storage. */
static void read_or_write(view *v) {
    dtb_convert_options options = any_convert_options();
    dtb_dtype type = any_type();
    size_t start = roll(2) ? 0 : roll(v->count + 1), count = v->count - start;
    if (roll(2)) count = roll(count + 1);
    size_t byte_count = bytes_of(type, count);
    unsigned char *own = any_bytes(byte_count), *own_expected = memcpy(malloc(byte_count + 1), own, byte_count);
    unsigned char *real = own, *expected = own_expected;
    if (byte_count <= v->storage->byte_count && !roll(3)) {
        size_t offset = roll(2) ? 0 : roll(v->storage->byte_count - byte_count + 1);
        real = v->storage->real + offset, expected = v->storage->expected + offset;
    }
    if (roll(2)) {
        CHECK_OK(dtb_buffer_read(v->handle, start, count, real, type, &options));
        convert(part_of(v, start), array(expected, type), count, &options);
    } else if (was_written(v, dtb_buffer_write(v->handle, start, count, real, type, &options))) {
        convert(array(expected, type), part_of(v, start), count, &options);
    }
    CHECK(memcmp(real, expected, byte_count) == 0);
    free(own), free(own_expected);
}

/* Text loses only the sign and the payload of a NaN. */
static void cast_through_text(view *src) {
    if (src->count > 500) return;
    dtb_buffer *text = MAKE(cast, src->handle, DTB_UTF8, NULL, NULL);
    view v = allocated(MAKE(cast, text, src->type, NULL, NULL), src->type, src->shape, NULL);
    convert(part_of(src, 0), part_of(&v, 0), v.count, CONVERT_OPTIONS(.nan = DTB_NAN_CANONICAL));
    dtb_buffer_free(text);
    keep(v);
}

/* One element, and all of them. */

static void get_and_set(view *v) {
    if (v->count == 0) return;
    size_t position = roll(v->count), index[MOST_AXES], rank = v->shape.rank, kind = roll(3);
    dtb_dtype type = (const dtb_dtype[]){DTB_F64, DTB_I64, DTB_U64}[kind];
    union { double f64; int64_t i64; uint64_t u64; } value, expected;
    index_of(v->shape, position, index);
    CHECK_OK(type == DTB_F64   ? dtb_buffer_get_f64(v->handle, index, rank, &value.f64)
             : type == DTB_I64 ? dtb_buffer_get_i64(v->handle, index, rank, &value.i64)
                               : dtb_buffer_get_u64(v->handle, index, rank, &value.u64));
    convert(part_of(v, position), array(&expected, type), 1, &DEFAULTS);
    CHECK_EQ(value.u64, expected.u64);

    value.u64 = roll_bits();
    if (roll(2)) value.u64 = code_near(type, scaled(roll(2), value.u64, -56));
    dtb_status status = type == DTB_F64   ? dtb_buffer_set_f64(v->handle, index, rank, value.f64)
                        : type == DTB_I64 ? dtb_buffer_set_i64(v->handle, index, rank, value.i64)
                                          : dtb_buffer_set_u64(v->handle, index, rank, value.u64);
    if (was_written(v, status)) convert(array(&value, type), part_of(v, position), 1, &DEFAULTS);
}

static void fill_with_any(view *v) {
    dtb_dtype type = roll(2) ? v->type : any_type();
    unsigned char *value = any_bytes(bytes_of(type, 1));
    if (was_written(v, dtb_buffer_fill(v->handle, value, type)))
        for (size_t i = 0; i < v->count; i++) convert(array(value, type), part_of(v, i), 1, &DEFAULTS);
    free(value);
}

static void count_nonzero(view *v) {
    size_t count = 0;
    for (size_t i = 0; i < v->count; i++)
        count += decode(&FORMATS[v->type], code_at(part_of(v, 0), i, DTB_ORDER_NATIVE)).kind != ZERO;
    CHECK_EQ(nonzeros(v->handle), count);
}

static void reset(view *old) {
    shape s = any_shape();
    size_t byte_count = bytes_of(old->type, count_of(s));
    storage *held = old->storage;
    bool reuses = held->kind != FOREIGN && held->handles == 1 && byte_count <= held->byte_count;
    CHECK_OK(dtb_buffer_reset(old->handle, s.lengths, s.rank));
    view v = reuses ? derived(old, old->type, s) : allocated(old->handle, old->type, s, NULL);
    v.handle = old->handle;
    v.read_only = false;
    memset(v.storage->expected, 0, byte_count);
    CHECK_EQ(dtb_buffer_capacity(v.handle), v.storage->byte_count * 8 / bits(v.type));
    v.storage->handles++;
    forget(old);
    v.storage->handles--;
    keep(v);
}

static void reset_workspace(void) {
    CHECK_EQ(stats_of(workspace).live_buffers, workspace_storages);
    CHECK_EQ(dtb_workspace_reset(workspace), workspace_storages ? DTB_ERROR_BUSY : DTB_OK);
}

static void one_sequence(void) {
    static void (*const makers[])(void) = {make_zeros, make_from_data, wrap, import, reset_workspace};
    static void (*const actions[])(view *) = {
        flat_view, slice, slice, step, read_only, permute, permute, reshape, bitcast, cast, copy, copy_to_relatives,
        take, shift, read_or_write, read_or_write, cast_through_text, get_and_set, fill_with_any, count_nonzero, reset,
        drop,
    };
    dtb_when_full when_full = roll(2) ? DTB_FULL_SPILL : DTB_FULL_GROW;
    CHECK_OK(dtb_workspace_new(roll(4096), WORKSPACE_OPTIONS(.when_full = when_full), &workspace));
    for (int call = 0; call < CALLS; call++) {
        view *v = &views[roll(SLOTS)];
        if (v->handle && roll(12)) actions[roll(COUNT_OF(actions))](v);
        else makers[roll(COUNT_OF(makers))]();
        for (v = views; v < views + SLOTS; v++)
            if (v->storage) CHECK(memcmp(v->storage->real, v->storage->expected, v->storage->byte_count) == 0);
    }
    dtb_workspace_free(workspace);
    for (view *v = views; v < views + SLOTS; v++) drop(v);
}

int main(void) { run_rounds(one_sequence, 400); }
