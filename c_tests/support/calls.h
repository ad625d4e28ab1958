/*
 * A valid call of every export that returns a status. The arguments are variables, so that a test can spoil one, and
 * each ends in the word that the header uses for it, so that a test can look for that in the message.
 */
#ifndef CALLS_H
#define CALLS_H

#include "../dlpack_subset.h"
#include "scratch_file.h"
#include <stdbool.h>

#define CALLS(X)                                                                                   \
    X(dtb_dtype_from_name(name, value_out))                                                        \
    X(dtb_dtype_from_code(code_system, code, value_out))                                           \
    X(dtb_dtype_to_code(code_system, type, value_out))                                             \
    X(dtb_dtype_byte_count(type, count, value_out))                                                \
    X(dtb_dtype_limit(type, which, value_out))                                                     \
    X(convert_f32_to_f16(src, count, dst))                                                         \
    X(convert_f16_to_f32(src, count, dst))                                                         \
    X(convert_f32_to_bf16(src, count, dst))                                                        \
    X(convert_bf16_to_f32(src, count, dst))                                                        \
    X(dtb_convert(src, src_type, count, dst, dst_type, convert_options))                           \
    X(dtb_convert_with_loss(src, src_type, count, optional_dst, dst_type, convert_options, loss))  \
    X(dtb_scheme_scale_count(scheme, shape, rank, value_out))                                      \
    X(dtb_quantize(src, src_type, shape, rank, scheme, optional_codes, scales, optional_zero_points, convert_options, \
                   optional_loss))                                                                 \
    X(dtb_quantize_with_scales(src, src_type, shape, rank, scheme, optional_codes, scales, optional_zero_points, \
                               convert_options, optional_loss))                                    \
    X(dtb_dequantize(codes, scales, optional_zero_points, scheme, shape, rank, dst, dst_type, convert_options)) \
    X(dtb_abs_max(src, type, count, convert_options, value_out))                                   \
    X(dtb_ggml_byte_count(ggml_type, row_count, value_out))                                        \
    X(dtb_ggml_quantize(row_src, src_type, row_count, optional_blocks, ggml_type, convert_options, optional_loss)) \
    X(dtb_ggml_dequantize(blocks, ggml_type, row_count, row_dst, dst_type, convert_options))       \
    X(dtb_plan_new_cast(value_type, code_type, columns, plan_options, plan_out))                   \
    X(dtb_plan_new_scaled(value_type, scheme, columns, plan_options, plan_out))                    \
    X(dtb_plan_new_ggml(value_type, ggml_type, columns, plan_options, plan_out))                   \
    X(dtb_plan_encode(plan, values, value_stride, codes, scales, optional_zero_points, window))    \
    X(dtb_plan_decode(plan, codes, scales, optional_zero_points, values, value_stride, window))    \
    X(dtb_workspace_new(byte_count, workspace_options, workspace_out))                             \
    X(dtb_workspace_reset(workspace))                                                              \
    X(dtb_workspace_get_stats(workspace, stats))                                                   \
    X(dtb_buffer_new(type, shape, rank, buffer_options, buffer_out))                               \
    X(dtb_buffer_new(text_type, shape, rank, buffer_options, buffer_out))                          \
    X(dtb_buffer_new_like(model, buffer_options, buffer_out))                                      \
    X(dtb_buffer_from_data(data, src_type, type, shape, rank, buffer_options, buffer_out))         \
    X(dtb_buffer_from_data(data, src_type, text_type, shape, rank, buffer_options, buffer_out))    \
    X(dtb_buffer_wrap(data, type, shape, rank, wrap_options, buffer_out))                          \
    X(dtb_buffer_map_file(path, byte_offset, type, shape, rank, mode, buffer_out))                 \
    X(dtb_buffer_flush(mapped_buffer))                                                             \
    X(dtb_buffer_reset(buffer, shape, rank))                                                       \
    X(dtb_buffer_reset(text_buffer, shape, rank))                                                  \
    X(dtb_buffer_reset(mapped_buffer, shape, rank))                                                \
    X(dtb_buffer_view(buffer, offset, count, buffer_out))                                          \
    X(dtb_buffer_slice(buffer, axis, start, count, buffer_out))                                    \
    X(dtb_buffer_step(buffer, axis, 2, buffer_out))                                                \
    X(dtb_buffer_read_only(buffer, buffer_out))                                                    \
    X(dtb_buffer_reshape(buffer, shape, rank, buffer_out))                                         \
    X(dtb_buffer_permute(buffer, axes, rank, buffer_out))                                          \
    X(dtb_buffer_bitcast(buffer, type, buffer_out))                                                \
    X(dtb_buffer_cast(buffer, type, convert_options, buffer_options, buffer_out))                  \
    X(dtb_buffer_cast(buffer, text_type, convert_options, buffer_options, buffer_out))             \
    X(dtb_buffer_cast(text_buffer, type, convert_options, buffer_options, buffer_out))             \
    X(dtb_buffer_cast(text_buffer, text_type, convert_options, buffer_options, buffer_out))        \
    X(dtb_buffer_copy(transposed_src, buffer_dst, convert_options))                                \
    X(dtb_buffer_copy(text_src, buffer_dst, convert_options))                                      \
    X(dtb_buffer_copy_with_loss(transposed_src, buffer_dst, convert_options, loss))                \
    X(dtb_buffer_take(transposed_src, indices, index_type, count, buffer_dst, convert_options))    \
    X(dtb_buffer_take(text_src, indices, index_type, count, buffer_dst, convert_options))          \
    X(dtb_buffer_read(buffer, start, count, dst, dst_type, convert_options))                       \
    X(dtb_buffer_read(buffer, start, count, overlapping_dst, dst_type, convert_options))           \
    X(dtb_buffer_read(text_buffer, start, count, dst, dst_type, convert_options))                  \
    X(dtb_buffer_write(buffer, start, count, src, src_type, convert_options))                      \
    X(dtb_buffer_write(buffer, start, count, overlapping_src, src_type, convert_options))          \
    X(dtb_buffer_fill(buffer, value, src_type))                                                    \
    X(dtb_buffer_count_nonzero(buffer, value_out))                                                 \
    X(dtb_buffer_get_f64(buffer, element_index, rank, value_out))                                  \
    X(dtb_buffer_get_f64(text_buffer, element_index, rank, value_out))                             \
    X(dtb_buffer_get_i64(buffer, element_index, rank, value_out))                                  \
    X(dtb_buffer_get_u64(buffer, element_index, rank, value_out))                                  \
    X(dtb_buffer_set_f64(buffer, element_index, rank, 9))                                          \
    X(dtb_buffer_set_i64(buffer, element_index, rank, 9))                                          \
    X(dtb_buffer_set_u64(buffer, element_index, rank, 9))                                          \
    X(dtb_buffer_add_f64(buffer, element_index, rank, 9))                                          \
    X(dtb_buffer_add_i64(buffer, element_index, rank, 9))                                          \
    X(dtb_buffer_get_string(buffer, element_index, rank, out_text, capacity, out_length))          \
    X(dtb_buffer_set_string(buffer, element_index, rank, text, length))                            \
    X(dtb_buffer_summary(buffer, out_text, capacity, out_length))                                  \
    X(dtb_buffer_from_strings(strings, lengths, count, buffer_options, buffer_out))                \
    X(dtb_buffer_from_packed_utf8(bytes, byte_count, count, buffer_options, buffer_out))           \
    X(dtb_buffer_to_packed_utf8(text_buffer, out_bytes, capacity, out_byte_count))                 \
    X(dtb_buffer_borrow_string(text_buffer, element_index, rank, out_text, out_length))            \
    X(dtb_buffer_to_dlpack(buffer, tensor_out))                                                    \
    X(dtb_buffer_to_dlpack_unversioned(buffer, unversioned_out))                                   \
    X(dtb_buffer_from_dlpack_unversioned(unversioned_tensor, buffer_out))                          \
    X(dtb_buffer_from_dlpack(tensor, buffer_out))

/* All that the caller owns, which a failed call must leave alone. */
static struct caller_memory {
    float input[4];
    uint64_t output[16], second_output;
    size_t shape[2], index[2], axes[2], lengths[2];
    const char *strings[2];
    int64_t packed[4], tensor_shape[2];
    DLManagedTensorVersioned tensor;
    DLManagedTensor unversioned;
    dtb_convert_options convert_options;
    dtb_buffer_options buffer_options;
    dtb_wrap_options wrap_options;
    dtb_workspace_options workspace_options;
    dtb_workspace_stats stats;
    dtb_loss loss;
    dtb_scheme scheme;
    dtb_plan_options plan_options;
    dtb_window window;
    float scales[2];
    int8_t codes[4];
    double row[32];
    uint8_t block[34];
    int releases;
} memory;

static struct {
    dtb_buffer *numbers, *transposed, *texts, *mapped, *new_buffer;
    dtb_workspace *outgrown, *new_workspace;
    dtb_plan *by_row, *new_plan;
    DLManagedTensorVersioned *new_tensor;
    DLManagedTensor *new_unversioned;
} handles;

static void *name, *path, *text, *src, *data, *value, *bytes, *strings, *lengths, *shape, *element_index, *axes;
static void *indices;
static uint32_t index_type;
static void *dst, *optional_dst, *value_out, *out_text, *out_bytes, *out_length, *out_byte_count;
static void *overlapping_src, *overlapping_dst, *buffer_out, *workspace_out, *tensor_out;
static void *buffer, *model, *buffer_dst, *transposed_src, *text_buffer, *text_src, *mapped_buffer, *workspace, *tensor;
static void *scheme, *codes, *optional_codes, *scales, *optional_zero_points, *optional_loss;
static void *unversioned_tensor, *unversioned_out;
static void *row_src, *row_dst, *blocks, *optional_blocks;
static void *plan, *plan_options, *plan_out, *values, *window;
static uint32_t value_type, code_type;
static size_t columns, value_stride;
static void *convert_options, *buffer_options, *wrap_options, *workspace_options, *stats, *loss;
static uint32_t type, text_type, src_type, dst_type, ggml_type, code_system, which, mode;
static int32_t code;
static size_t count, row_count, rank, offset, start, axis, length, byte_count, capacity;
static uint64_t byte_offset;

#define TEXT_OF(call) #call,
static const char *const CALL_TEXTS[] = {CALLS(TEXT_OF)};

static inline dtb_status make_call(size_t number) {
#define MAKE_IF_DUE(call) \
    if (number-- == 0) return call;
    CALLS(MAKE_IF_DUE)
    abort();
}

static void count_release(void *unused) { (void)unused, memory.releases++; }
static void count_deletion(DLManagedTensorVersioned *deleted) { count_release(deleted); }
static void count_unversioned_deletion(DLManagedTensor *deleted) { count_release(deleted); }

static inline void set_up_memory(void) {
    static const struct caller_memory initial = {
        .input = {1, 2, 3, 4},
        .shape = {2, 2},
        .axes = {1, 0},
        .lengths = {1, 1},
        .strings = {"a", "b"},
        .packed = {0, 1, 2, 0x6161616161616161},
        .tensor_shape = {2, 2},
        .tensor = {.version = {1, 0},
                   .deleter = count_deletion,
                   .dl_tensor = {memory.input, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, memory.tensor_shape, NULL, 0}},
        .convert_options.struct_size = sizeof(dtb_convert_options),
        .buffer_options.struct_size = sizeof(dtb_buffer_options),
        .wrap_options = {.struct_size = sizeof(dtb_wrap_options), .release = count_release},
        .workspace_options.struct_size = sizeof(dtb_workspace_options),
        .stats.struct_size = sizeof(dtb_workspace_stats),
        .loss.struct_size = sizeof(dtb_loss),
        .scheme = DTB_SCHEME_BY_ROW(DTB_I8),
        .plan_options.struct_size = sizeof(dtb_plan_options),
        .window = {0, 2, 0, 2},
        .scales = {1, 2},
    };
    memcpy(&memory, &initial, sizeof memory);
    memory.unversioned = (DLManagedTensor){memory.tensor.dl_tensor, NULL, count_unversioned_deletion};
}

static inline void set_up_handles(void) {
    CHECK_OK(dtb_buffer_from_data(memory.input, DTB_F32, DTB_F32, memory.shape, 2, NULL, &handles.numbers));
    CHECK_OK(dtb_buffer_permute(handles.numbers, memory.axes, 2, &handles.transposed));
    CHECK_OK(dtb_buffer_cast(handles.numbers, DTB_UTF8, NULL, NULL, &handles.texts));
    CHECK_OK(dtb_buffer_map_file(scratch_file(), 0, DTB_F32, memory.shape, 2, DTB_MAP_SHARED, &handles.mapped));
    CHECK_OK(dtb_plan_new_scaled(DTB_F32, &memory.scheme, 2, NULL, &handles.by_row));

    /* Its last cycle spilled, so that a reset allocates. */
    dtb_workspace_options growing = {.struct_size = sizeof growing, .when_full = DTB_FULL_GROW};
    CHECK_OK(dtb_workspace_new(0, &growing, &handles.outgrown));
    dtb_buffer_options inside = {.struct_size = sizeof inside, .workspace = handles.outgrown};
    dtb_buffer *spilled;
    CHECK_OK(dtb_buffer_new_like(handles.numbers, &inside, &spilled));
    dtb_buffer_free(spilled);
}

static inline void set_up(void) {
    set_up_memory();
    set_up_handles();
    name = "float32", path = scratch_file(), text = "9", src = data = value = memory.input, bytes = memory.packed;
    strings = memory.strings, lengths = memory.lengths;
    indices = memory.axes, index_type = sizeof *memory.axes == 8 ? DTB_U64 : DTB_U32;
    shape = memory.shape, element_index = memory.index, axes = memory.axes;
    dst = optional_dst = value_out = out_text = out_bytes = memory.output;
    out_length = out_byte_count = &memory.second_output;
    overlapping_src = overlapping_dst = dtb_buffer_data_mut(handles.numbers);
    buffer_out = &handles.new_buffer, workspace_out = &handles.new_workspace, tensor_out = &handles.new_tensor;
    buffer = model = buffer_dst = handles.numbers, transposed_src = handles.transposed;
    text_buffer = text_src = handles.texts, mapped_buffer = handles.mapped;
    workspace = handles.outgrown, tensor = &memory.tensor;
    unversioned_tensor = &memory.unversioned, unversioned_out = &handles.new_unversioned;
    convert_options = &memory.convert_options, buffer_options = &memory.buffer_options;
    wrap_options = &memory.wrap_options, workspace_options = &memory.workspace_options;
    scheme = &memory.scheme, codes = optional_codes = memory.codes, scales = memory.scales;
    optional_zero_points = NULL, optional_loss = &memory.loss;
    row_src = row_dst = memory.row, blocks = optional_blocks = memory.block, ggml_type = DTB_GGML_Q8_0, row_count = 32;
    plan = handles.by_row, plan_options = &memory.plan_options, plan_out = &handles.new_plan, window = &memory.window;
    values = memory.input, value_type = DTB_F32, code_type = DTB_F16, columns = 32, value_stride = 0;
    stats = &memory.stats, loss = &memory.loss;
    type = src_type = DTB_F32, text_type = DTB_UTF8, dst_type = DTB_F64;
    code_system = DTB_CODES_ONNX, code = 1, which = DTB_LIMIT_MAX, mode = DTB_MAP_READ_ONLY;
    count = rank = 2, offset = start = axis = byte_offset = 0, length = 1;
    byte_count = sizeof memory.packed, capacity = sizeof memory.output;
}

static inline void tear_down(void) {
    dtb_buffer *buffers[] = {handles.numbers, handles.transposed, handles.texts, handles.mapped, handles.new_buffer};
    for (size_t i = 0; i < COUNT_OF(buffers); i++) dtb_buffer_free(buffers[i]);
    dtb_workspace_free(handles.outgrown);
    dtb_workspace_free(handles.new_workspace);
    dtb_plan_free(handles.by_row);
    dtb_plan_free(handles.new_plan);
    if (handles.new_tensor) handles.new_tensor->deleter(handles.new_tensor);
    if (handles.new_unversioned) handles.new_unversioned->deleter(handles.new_unversioned);
    memset(&handles, 0, sizeof handles);
}

typedef struct {
    struct caller_memory memory;
    char summaries[3][128];
    dtb_workspace_stats workspaces[2];
} snapshot;

static inline void take_snapshot(snapshot *now) {
    memset(now, 0, sizeof *now);
    memcpy(&now->memory, &memory, sizeof memory);
    const dtb_buffer *buffers[] = {handles.numbers, handles.texts, handles.mapped};
    for (size_t i = 0; i < COUNT_OF(buffers); i++) {
        CHECK_OK(dtb_buffer_summary(buffers[i], now->summaries[i], sizeof *now->summaries, NULL));
    }
    const dtb_workspace *workspaces[] = {handles.outgrown, memory.buffer_options.workspace};
    for (size_t i = 0; i < COUNT_OF(workspaces) && workspaces[i]; i++) {
        now->workspaces[i].struct_size = sizeof *now->workspaces;
        CHECK_OK(dtb_workspace_get_stats(workspaces[i], &now->workspaces[i]));
    }
}

/* Makes a call, and holds a failure to the conventions. `trial` says what is special about it. */
static inline dtb_status checked_call(size_t number, const char *trial) {
    const char *call = CALL_TEXTS[number];
    void *out = strstr(call, "buffer_out")        ? buffer_out
                : strstr(call, "workspace_out")   ? workspace_out
                : strstr(call, "plan_out")        ? plan_out
                : strstr(call, "tensor_out")      ? tensor_out
                : strstr(call, "unversioned_out") ? unversioned_out
                                                  : NULL;
    if (out) memset(out, 0xa5, sizeof(void *));
    snapshot before, after;
    take_snapshot(&before);
    dtb_status status = make_call(number);
    if (status == DTB_OK) return status;

    const char *message = dtb_last_error(), *fault = NULL;
    size_t name_length = strcspn(call, "(");
    take_snapshot(&after);
    if (strncmp(message, call, name_length) || message[name_length] != ':') fault = "does not name the function";
    if (handles.new_buffer || handles.new_workspace || handles.new_plan || handles.new_tensor || handles.new_unversioned)
        fault = "does not set its output to NULL";
    if (memcmp(&before, &after, sizeof before)) fault = "changes something";
    if (fault) FAIL("%s, %s: the failure \"%s\" %s", call, trial, message, fault);
    return status;
}

#endif
