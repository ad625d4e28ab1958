/* What dlpack.c needs of <dlpack/dlpack.h>, so that the tests build without it. CI also runs them with the real one. */
#ifndef DLPACK_SUBSET_H
#define DLPACK_SUBSET_H

#include <stdint.h>

enum { kDLCPU = 1, kDLCUDA, kDLCUDAHost, kDLROCM = 10, kDLROCMHost, kDLCUDAManaged = 13 };
enum { kDLInt, kDLUInt, kDLFloat, kDLBfloat = 4, kDLComplex, kDLBool, kDLFloat8_e4m3 = 8 };
enum { kDLFloat8_e4m3fn = 10, kDLFloat8_e4m3fnuz, kDLFloat8_e5m2, kDLFloat8_e5m2fnuz, kDLFloat8_e8m0fnu };
enum { kDLFloat6_e2m3fn = 15, kDLFloat6_e3m2fn, kDLFloat4_e2m1fn };
enum { DLPACK_FLAG_BITMASK_READ_ONLY = 1, DLPACK_FLAG_BITMASK_IS_COPIED = 2 };
enum { DLPACK_FLAG_BITMASK_IS_SUBBYTE_TYPE_PADDED = 4 };

typedef struct {
    uint8_t code, bits;
    uint16_t lanes;
} DLDataType;

typedef struct {
    void *data;
    struct {
        int32_t device_type, device_id;
    } device;
    int32_t ndim;
    DLDataType dtype;
    int64_t *shape, *strides;
    uint64_t byte_offset;
} DLTensor;

typedef struct DLManagedTensor {
    DLTensor dl_tensor;
    void *manager_ctx;
    void (*deleter)(struct DLManagedTensor *);
} DLManagedTensor;

typedef struct DLManagedTensorVersioned {
    struct {
        uint32_t major, minor;
    } version;
    void *manager_ctx;
    void (*deleter)(struct DLManagedTensorVersioned *);
    uint64_t flags;
    DLTensor dl_tensor;
} DLManagedTensorVersioned;

#endif
