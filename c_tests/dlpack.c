/* DLPack import and export. With OFFICIAL_DLPACK, this holds the library's structs and codes to the official header. */
#include "check.h"

#ifdef OFFICIAL_DLPACK
#include <dlpack/dlpack.h>
#else
#include "dlpack_subset.h"
#endif

#define AXES(...) ((int64_t[]){__VA_ARGS__})

static int32_t memory[12] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
static int deletions;

static void count_deletion(DLManagedTensorVersioned *self) { ++*(int *)self->manager_ctx; }

static DLManagedTensorVersioned tensor_at(size_t first, int32_t ndim, int64_t *shape, int64_t *strides) {
    deletions = 0;
    return (DLManagedTensorVersioned){
        .version = {1, 0},
        .manager_ctx = &deletions,
        .deleter = count_deletion,
        .dl_tensor = {.data = memory, .device = {kDLCPU, 0}, .ndim = ndim, .dtype = {kDLInt, 32, 1},
                      .shape = shape, .strides = strides, .byte_offset = first * sizeof *memory},
    };
}

/* The import has these values in row-major order, and so has its export when that is imported in turn. */
static void check_import(DLManagedTensorVersioned tensor, int writable, size_t count, const int64_t *expected) {
    dtb_buffer *buffer;
    DLManagedTensorVersioned *next = &tensor;
    for (int trip = 0; trip < 2; trip++) {
        int64_t values[COUNT_OF(memory)];
        CHECK_OK(dtb_buffer_from_dlpack(next, &buffer));
        CHECK_EQ(dtb_buffer_rank(buffer), tensor.dl_tensor.ndim);
        CHECK_EQ(dtb_buffer_count(buffer), count);
        CHECK_OK(dtb_buffer_read(buffer, 0, count, values, DTB_I64, NULL));
        for (size_t i = 0; i < count; i++) CHECK_EQ(values[i], expected[i]);
        CHECK_EQ(dtb_buffer_write(buffer, 0, count, values, DTB_I64, NULL), writable ? DTB_OK : DTB_ERROR_READ_ONLY);
        CHECK_OK(dtb_buffer_to_dlpack(buffer, &next));
        CHECK_EQ(next->flags, writable ? 0 : DLPACK_FLAG_BITMASK_READ_ONLY);
        CHECK(next->dl_tensor.data == (count ? memory + expected[0] : NULL));
        dtb_buffer_free(buffer);
    }
    CHECK_EQ(deletions, 0);
    next->deleter(next);
    CHECK_EQ(deletions, tensor.deleter != NULL);
}

static void check_refusal(DLManagedTensorVersioned tensor, dtb_status status, const char *words) {
    dtb_buffer *buffer = (dtb_buffer *)memory;
    CHECK_FAILS(dtb_buffer_from_dlpack(&tensor, &buffer), status, words);
    CHECK(buffer == NULL && deletions == 0);
}

static void imports_follow_the_strides(void) {
    check_import(tensor_at(1, 2, AXES(2, 3), NULL), 1, 6, AXES(1, 2, 3, 4, 5, 6));
    check_import(tensor_at(0, 2, AXES(3, 2), AXES(1, 3)), 1, 6, AXES(0, 3, 1, 4, 2, 5));
    check_import(tensor_at(7, 2, AXES(2, 2), AXES(-6, 2)), 1, 4, AXES(7, 9, 1, 3));
    check_import(tensor_at(11, 1, AXES(3), AXES(-1)), 1, 3, AXES(11, 10, 9));
    check_import(tensor_at(2, 2, AXES(1, 2), AXES(0, 1)), 1, 2, AXES(2, 3));
    check_import(tensor_at(5, 0, NULL, NULL), 1, 1, AXES(5));

    DLManagedTensorVersioned empty = tensor_at(0, 2, AXES(3, 0), AXES(0, 0));
    empty.dl_tensor.data = NULL;
    check_import(empty, 1, 0, NULL);
}

static void elements_that_alias_are_read_only(void) {
    check_import(tensor_at(4, 2, AXES(2, 2), AXES(0, 1)), 0, 4, AXES(4, 5, 4, 5));
    check_import(tensor_at(0, 2, AXES(2, 3), AXES(2, 1)), 0, 6, AXES(0, 1, 2, 2, 3, 4));
    check_import(tensor_at(1, 2, AXES(2, 2), AXES(1, -1)), 0, 4, AXES(1, 0, 2, 1));
}

static void flags_versions_and_deleters(void) {
    DLManagedTensorVersioned tensor = tensor_at(3, 0, NULL, NULL);
    tensor.flags = DLPACK_FLAG_BITMASK_READ_ONLY;
    check_import(tensor, 0, 1, AXES(3));

    tensor = tensor_at(3, 0, NULL, NULL);
    tensor.flags = DLPACK_FLAG_BITMASK_IS_COPIED | DLPACK_FLAG_BITMASK_IS_SUBBYTE_TYPE_PADDED;
    tensor.version.minor = 99;
    tensor.deleter = NULL;
    check_import(tensor, 1, 1, AXES(3));
}

static void memory_that_the_cpu_can_read_is_taken(void) {
    const int devices[] = {kDLCUDAHost, kDLROCMHost, kDLCUDAManaged};
    for (size_t i = 0; i < COUNT_OF(devices); i++) {
        DLManagedTensorVersioned tensor = tensor_at(3, 1, AXES(2), NULL);
        tensor.dl_tensor.device.device_type = devices[i], tensor.dl_tensor.device.device_id = 1;
        check_import(tensor, 1, 2, AXES(3, 4));
    }
}

static void count_unversioned_deletion(DLManagedTensor *self) { ++*(int *)self->manager_ctx; }

static void unversioned_tensors_go_both_ways(void) {
    dtb_buffer *buffer;
    DLManagedTensor tensor = {tensor_at(1, 2, AXES(3, 2), AXES(1, 3)).dl_tensor, &deletions, count_unversioned_deletion};
    DLManagedTensor *exported;
    CHECK_OK(dtb_buffer_from_dlpack_unversioned(&tensor, &buffer));
    CHECK(dtb_buffer_data_mut(buffer) == memory + 1 && dtb_buffer_dtype(buffer) == DTB_I32);
    CHECK_OK(dtb_buffer_to_dlpack_unversioned(buffer, &exported));
    dtb_buffer_free(buffer);
    const DLTensor *t = &exported->dl_tensor;
    CHECK(t->data == memory + 1 && t->byte_offset == 0 && t->device.device_type == kDLCPU && t->ndim == 2);
    CHECK(t->dtype.code == kDLInt && t->dtype.bits == 32 && t->dtype.lanes == 1);
    CHECK(t->shape[0] == 3 && t->shape[1] == 2 && t->strides[0] == 1 && t->strides[1] == 3 && deletions == 0);
    exported->deleter(exported);
    CHECK_EQ(deletions, 1);

    tensor.dl_tensor.strides[0] = 0, tensor.deleter = NULL;
    CHECK_OK(dtb_buffer_from_dlpack_unversioned(&tensor, &buffer));
    CHECK_FAILS(dtb_buffer_to_dlpack_unversioned(buffer, &exported), DTB_ERROR_READ_ONLY, "no flag");
    CHECK(exported == NULL);
    dtb_buffer_free(buffer);

    tensor.dl_tensor.device.device_type = kDLROCM, tensor.deleter = count_unversioned_deletion;
    CHECK_FAILS(dtb_buffer_from_dlpack_unversioned(&tensor, &buffer), DTB_ERROR_UNSUPPORTED, "device_type is 10");
    CHECK(buffer == NULL && deletions == 1);
}

#define REFUSES(change, status, words)                                              \
    do {                                                                            \
        DLManagedTensorVersioned t = tensor_at(0, 2, AXES(2, 3), AXES(3, 1));       \
        change;                                                                     \
        check_refusal(t, status, words);                                            \
    } while (0)

static void a_refused_tensor_stays_with_the_caller(void) {
    REFUSES(t.version.major = 2, DTB_ERROR_UNSUPPORTED, "version is 2.0");
    REFUSES(t.version.major = 0, DTB_ERROR_UNSUPPORTED, "version is 0.0");
    REFUSES(t.dl_tensor.device.device_type = kDLCUDA, DTB_ERROR_UNSUPPORTED, "device_type is 2");
    REFUSES(t.dl_tensor.dtype.lanes = 4, DTB_ERROR_UNSUPPORTED, "lanes is 4");
    REFUSES(t.dl_tensor.dtype.bits = 2, DTB_ERROR_UNSUPPORTED, "code 0 with 2 bits");
    REFUSES(t.dl_tensor.dtype.bits = 0, DTB_ERROR_UNSUPPORTED, "code 0 with 0 bits");
    REFUSES(t.dl_tensor.dtype = ((DLDataType){kDLComplex, 64, 1}), DTB_ERROR_UNSUPPORTED, "code 5 with 64 bits");
    REFUSES(t.dl_tensor.dtype = ((DLDataType){kDLFloat, 8, 1}), DTB_ERROR_UNSUPPORTED, "code 2 with 8 bits");
    REFUSES(t.dl_tensor.dtype = ((DLDataType){kDLFloat8_e4m3, 8, 1}), DTB_ERROR_UNSUPPORTED, "code 8");
    REFUSES(t.dl_tensor.ndim = -1, DTB_ERROR_OUT_OF_RANGE, "ndim is -1");
    REFUSES(t.dl_tensor.ndim = INT32_MAX, DTB_ERROR_OUT_OF_RANGE, "ndim is 2147483647");
    REFUSES(t.dl_tensor.shape = NULL, DTB_ERROR_NULL_POINTER, "shape is NULL");
    REFUSES(t.dl_tensor.shape[1] = -3, DTB_ERROR_OUT_OF_RANGE, "shape[1] is -3");
    REFUSES(t.dl_tensor.shape[1] = INT64_MAX, DTB_ERROR_OUT_OF_RANGE, "shape");
    REFUSES(t.dl_tensor.strides[0] = INT64_MAX, DTB_ERROR_OUT_OF_RANGE, "strides");
    REFUSES(t.dl_tensor.strides[0] = INT64_MIN, DTB_ERROR_OUT_OF_RANGE, "strides");
    REFUSES(t.dl_tensor.byte_offset = UINT64_MAX, DTB_ERROR_OUT_OF_RANGE, "byte_offset is 18446744073709551615");
    REFUSES(t.dl_tensor.data = NULL, DTB_ERROR_NULL_POINTER, "data is NULL");
    REFUSES((t.dl_tensor.data = NULL, t.dl_tensor.byte_offset = 64), DTB_ERROR_NULL_POINTER, "data is NULL");

    dtb_buffer *buffer;
    DLManagedTensorVersioned tensor = tensor_at(0, 0, NULL, NULL), *exported = &tensor;
    CHECK_FAILS(dtb_buffer_from_dlpack(NULL, &buffer), DTB_ERROR_NULL_POINTER, "tensor is NULL");
    CHECK_FAILS(dtb_buffer_from_dlpack(&tensor, NULL), DTB_ERROR_NULL_POINTER, "out is NULL");
    CHECK_FAILS(dtb_buffer_to_dlpack(NULL, &exported), DTB_ERROR_NULL_POINTER, "buffer is NULL");
    CHECK(exported == NULL && deletions == 0);
}

static void every_numeric_dtype_has_its_code(void) {
    const struct {
        dtb_dtype dtype;
        uint8_t code, bits;
    } rows[] = {
        {DTB_BOOL, kDLBool, 8}, {DTB_I8, kDLInt, 8}, {DTB_I16, kDLInt, 16}, {DTB_I32, kDLInt, 32},
        {DTB_I64, kDLInt, 64}, {DTB_U8, kDLUInt, 8}, {DTB_U16, kDLUInt, 16}, {DTB_U32, kDLUInt, 32},
        {DTB_U64, kDLUInt, 64}, {DTB_F16, kDLFloat, 16}, {DTB_BF16, kDLBfloat, 16}, {DTB_F32, kDLFloat, 32},
        {DTB_F64, kDLFloat, 64}, {DTB_F8_E4M3FN, kDLFloat8_e4m3fn, 8}, {DTB_F8_E5M2, kDLFloat8_e5m2, 8},
        {DTB_F8_E4M3FNUZ, kDLFloat8_e4m3fnuz, 8}, {DTB_F8_E5M2FNUZ, kDLFloat8_e5m2fnuz, 8},
        {DTB_F8_E8M0, kDLFloat8_e8m0fnu, 8}, {DTB_I4, kDLInt, 4}, {DTB_U4, kDLUInt, 4},
        {DTB_F4_E2M1, kDLFloat4_e2m1fn, 4}, {DTB_F6_E2M3, kDLFloat6_e2m3fn, 6}, {DTB_F6_E3M2, kDLFloat6_e3m2fn, 6},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        dtb_buffer *buffer, *back;
        DLManagedTensorVersioned *exported;
        CHECK_OK(dtb_buffer_new(rows[i].dtype, (size_t[]){2, 3}, 2, NULL, &buffer));
        CHECK_OK(dtb_buffer_to_dlpack(buffer, &exported));
        const DLTensor *t = &exported->dl_tensor;
        CHECK(exported->version.major == 1 && exported->version.minor >= 1 && exported->flags == 0);
        CHECK(t->dtype.code == rows[i].code && t->dtype.bits == rows[i].bits && t->dtype.lanes == 1);
        CHECK(t->device.device_type == kDLCPU && t->device.device_id == 0);
        CHECK(t->data == dtb_buffer_data(buffer) && t->byte_offset == 0 && t->ndim == 2);
        dtb_buffer_free(buffer);
        CHECK(t->shape[0] == 2 && t->shape[1] == 3 && t->strides[0] == 3 && t->strides[1] == 1);
        CHECK_OK(dtb_buffer_from_dlpack(exported, &back));
        CHECK_EQ(dtb_buffer_dtype(back), rows[i].dtype);
        dtb_buffer_free(back);
    }
}

static DLManagedTensorVersioned fp4_tensor(uint16_t lanes, int32_t ndim, int64_t *shape, int64_t *strides) {
    static uint8_t codes[] = {0x10, 0x32, 0x54, 0x76};
    DLManagedTensorVersioned tensor = tensor_at(0, ndim, shape, strides);
    tensor.dl_tensor.data = codes, tensor.dl_tensor.dtype = (DLDataType){kDLFloat4_e2m1fn, 4, lanes};
    return tensor;
}

/* The import has `count` elements in rows of `columns`, and its export has pairs if that is even. */
static void check_fp4(DLManagedTensorVersioned tensor, size_t count, int64_t columns) {
    const float expected[] = {0, 0.5, 1, 1.5, 2, 3, 4, 6};
    float values[COUNT_OF(expected)];
    dtb_buffer *buffer;
    DLManagedTensorVersioned *exported;
    CHECK_OK(dtb_buffer_from_dlpack(&tensor, &buffer));
    const size_t last = dtb_buffer_rank(buffer) - 1;
    CHECK(dtb_buffer_count(buffer) == count && dtb_buffer_shape(buffer)[last] == (size_t)columns);
    CHECK_OK(dtb_buffer_read(buffer, 0, count, values, DTB_F32, NULL));
    CHECK(!memcmp(values, expected, count * sizeof *values));

    CHECK_OK(dtb_buffer_to_dlpack(buffer, &exported));
    const DLTensor *t = &exported->dl_tensor;
    CHECK_EQ(t->dtype.lanes, columns % 2 ? 1 : 2);
    CHECK(t->shape[last] * t->dtype.lanes == columns && t->strides[last] == 1 && exported->flags == 0);
    CHECK(last == 0 || t->strides[last - 1] == t->shape[last]);
    dtb_buffer_free(buffer);
    exported->deleter(exported);
    CHECK_EQ(deletions, 1);
}

static void fp4_comes_singly_or_in_pairs(void) {
    check_fp4(fp4_tensor(1, 2, AXES(2, 3), AXES(3, 1)), 6, 3);
    check_fp4(fp4_tensor(1, 2, AXES(2, 4), NULL), 8, 4);
    check_fp4(fp4_tensor(2, 2, AXES(2, 2), AXES(2, 1)), 8, 4);
    check_fp4(fp4_tensor(2, 2, AXES(3, 1), AXES(1, 7)), 6, 2);
    check_fp4(fp4_tensor(2, 1, AXES(3), NULL), 6, 6);
    check_fp4(fp4_tensor(2, 0, NULL, NULL), 2, 2);

    check_refusal(fp4_tensor(1, 2, AXES(2, 2), AXES(1, 2)), DTB_ERROR_UNSUPPORTED, "strides");
    check_refusal(fp4_tensor(2, 2, AXES(2, 2), AXES(1, 2)), DTB_ERROR_UNSUPPORTED, "strides");
    check_refusal(fp4_tensor(2, 2, AXES(2, 1), AXES(2, 1)), DTB_ERROR_UNSUPPORTED, "strides");
    check_refusal(fp4_tensor(2, 1, AXES(INT64_MAX), NULL), DTB_ERROR_OUT_OF_RANGE, "shape");
    check_refusal(fp4_tensor(4, 1, AXES(1), NULL), DTB_ERROR_UNSUPPORTED, "lanes is 4");
    DLManagedTensorVersioned padded = fp4_tensor(1, 1, AXES(4), NULL);
    padded.flags = DLPACK_FLAG_BITMASK_IS_SUBBYTE_TYPE_PADDED;
    check_refusal(padded, DTB_ERROR_UNSUPPORTED, "padded to a byte");
}

static void strings_are_not_exported(void) {
    dtb_buffer *buffer;
    DLManagedTensorVersioned *exported;
    CHECK_OK(dtb_buffer_new(DTB_UTF8, (size_t[]){2}, 1, NULL, &buffer));
    CHECK_FAILS(dtb_buffer_to_dlpack(buffer, &exported), DTB_ERROR_UNSUPPORTED, "utf8");
    CHECK_FAILS(dtb_buffer_to_dlpack_unversioned(buffer, &(DLManagedTensor *){0}), DTB_ERROR_UNSUPPORTED, "utf8");
    CHECK_FAILS(dtb_buffer_to_dlpack(buffer, NULL), DTB_ERROR_NULL_POINTER, "out is NULL");
    dtb_buffer_free(buffer);
}

static void an_export_keeps_its_storage_through_a_reset(void) {
    dtb_buffer *buffer;
    DLManagedTensorVersioned *exported;
    CHECK_OK(dtb_buffer_from_data(memory, DTB_I32, DTB_I32, (size_t[]){12}, 1, NULL, &buffer));
    CHECK_OK(dtb_buffer_to_dlpack(buffer, &exported));
    CHECK_OK(dtb_buffer_reset(buffer, (size_t[]){3, 2}, 2));
    CHECK(exported->dl_tensor.shape[0] == 12 && !memcmp(exported->dl_tensor.data, memory, sizeof memory));
    exported->deleter(exported);
    dtb_buffer_free(buffer);
}

int main(void) {
    imports_follow_the_strides();
    elements_that_alias_are_read_only();
    flags_versions_and_deleters();
    memory_that_the_cpu_can_read_is_taken();
    unversioned_tensors_go_both_ways();
    a_refused_tensor_stays_with_the_caller();
    every_numeric_dtype_has_its_code();
    fp4_comes_singly_or_in_pairs();
    strings_are_not_exported();
    an_export_keeps_its_storage_through_a_reset();
    return 0;
}
