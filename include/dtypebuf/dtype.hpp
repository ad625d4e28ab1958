// Data types as values. SPDX-License-Identifier: MIT
#ifndef DTYPEBUF_DTYPE_HPP
#define DTYPEBUF_DTYPE_HPP

#include <cstddef>
#include <string>

#include "error.hpp"

DTB_DETAIL_BEGIN

/// The type of an element. A cast turns it into a dtb_dtype and back.
enum class DType : dtb_dtype {
    bool_ = DTB_BOOL,
    int8 = DTB_I8,
    int16 = DTB_I16,
    int32 = DTB_I32,
    int64 = DTB_I64,
    uint8 = DTB_U8,
    uint16 = DTB_U16,
    uint32 = DTB_U32,
    uint64 = DTB_U64,
    float16 = DTB_F16,
    bfloat16 = DTB_BF16,
    float32 = DTB_F32,
    float64 = DTB_F64,
    float8_e4m3fn = DTB_F8_E4M3FN,
    float8_e5m2 = DTB_F8_E5M2,
    float8_e4m3fnuz = DTB_F8_E4M3FNUZ,
    float8_e5m2fnuz = DTB_F8_E5M2FNUZ,
    utf8 = DTB_UTF8,
    int4 = DTB_I4,
    uint4 = DTB_U4,
    float4_e2m1fn = DTB_F4_E2M1,
    float6_e2m3fn = DTB_F6_E2M3,
    float6_e3m2fn = DTB_F6_E3M2,
    float8_e8m0fnu = DTB_F8_E8M0,
};

namespace impl {
constexpr dtb_dtype raw(DType dtype) noexcept { return static_cast<dtb_dtype>(dtype); }
}  // namespace impl

/// The name that numpy and ml_dtypes use.
inline std::string to_string(DType dtype) { return dtb_dtype_name(impl::raw(dtype)); }

inline DType dtype_from_name(const std::string &name) {
    const char *text = impl::c_string("dtb::dtype_from_name", name);
    return static_cast<DType>(impl::output<dtb_dtype>(dtb_dtype_from_name, text));
}

// These two are lambdas, so argument-dependent lookup cannot make them clash with a user's function of the same name.

/// Whether elements share bytes.
inline constexpr auto is_packed = [](DType dtype) noexcept {
    return dtype == DType::int4 || dtype == DType::uint4 || dtype == DType::float4_e2m1fn ||
           dtype == DType::float6_e2m3fn || dtype == DType::float6_e3m2fn;
};

/// The bytes that `count` elements take.
inline constexpr auto byte_count = [](DType dtype, std::size_t count) {
    return impl::output<std::size_t>(dtb_dtype_byte_count, impl::raw(dtype), count);
};

DTB_DETAIL_END

#endif
