// From dtypes to C++ types, and back. SPDX-License-Identifier: MIT
#ifndef DTYPEBUF_TRAITS_HPP
#define DTYPEBUF_TRAITS_HPP

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "limits.hpp"

/// Calls X(name, Type) for each numeric dtype, where dtb::DType::name is stored as Type. Later releases may add some.
#define DTB_FOR_EACH_DTYPE(X)                  \
    X(bool_, bool)                             \
    X(int8, ::std::int8_t)                     \
    X(int16, ::std::int16_t)                   \
    X(int32, ::std::int32_t)                   \
    X(int64, ::std::int64_t)                   \
    X(uint8, ::std::uint8_t)                   \
    X(uint16, ::std::uint16_t)                 \
    X(uint32, ::std::uint32_t)                 \
    X(uint64, ::std::uint64_t)                 \
    X(float16, ::dtb::float16)                 \
    X(bfloat16, ::dtb::bfloat16)               \
    X(float32, float)                          \
    X(float64, double)                         \
    X(float8_e4m3fn, ::dtb::float8_e4m3fn)     \
    X(float8_e5m2, ::dtb::float8_e5m2)         \
    X(float8_e4m3fnuz, ::dtb::float8_e4m3fnuz) \
    X(float8_e5m2fnuz, ::dtb::float8_e5m2fnuz) \
    X(int4, ::dtb::int4_t)                     \
    X(uint4, ::dtb::uint4_t)                   \
    X(float4_e2m1fn, ::dtb::float4_e2m1fn)     \
    X(float6_e2m3fn, ::dtb::float6_e2m3fn)     \
    X(float6_e3m2fn, ::dtb::float6_e3m2fn)     \
    X(float8_e8m0fnu, ::dtb::float8_e8m0fnu)

DTB_DETAIL_BEGIN

/// Carries a type as a value.
template <class T>
struct Tag {
    using type = T;
};

namespace impl {

template <DType>
struct TypeOf;
#define DTB_DETAIL_TYPE_OF(name, Type) \
    template <>                        \
    struct TypeOf<DType::name> : Tag<Type> {};
DTB_FOR_EACH_DTYPE(DTB_DETAIL_TYPE_OF)
#undef DTB_DETAIL_TYPE_OF

/// DType{} for a type that neither this header nor the compiler defines as a number.
template <class T>
constexpr DType known_dtype() {
#define DTB_DETAIL_MATCH(name, Type) \
    if (std::is_same_v<T, Type>) return DType::name;
    DTB_FOR_EACH_DTYPE(DTB_DETAIL_MATCH)
    // Of long and long long, only one is a fixed-width type under another name.
    if (std::is_same_v<T, long> || std::is_same_v<T, long long>) return sizeof(T) == 8 ? DType::int64 : DType::int32;
    if (std::is_same_v<T, unsigned long> || std::is_same_v<T, unsigned long long>)
        return sizeof(T) == 8 ? DType::uint64 : DType::uint32;
    // The types of <stdfloat> are these under other names. Before 13, g++ has _Float16 only on x86.
#if defined(__FLT16_MANT_DIG__) && (defined(__clang__) || __GNUC__ >= 13 || defined(__SSE2__))
    DTB_DETAIL_MATCH(float16, _Float16)
#endif
#if defined(__clang__) || defined(__ARM_FP16_FORMAT_IEEE)
    DTB_DETAIL_MATCH(float16, __fp16)
#endif
#if defined(__BFLT16_MANT_DIG__) || defined(__ARM_FEATURE_BF16) || \
    (defined(__clang__) && __clang_major__ >= 17 && (defined(__SSE2__) || defined(__aarch64__))) || \
    (defined(__GNUC__) && __GNUC__ >= 10 && defined(__aarch64__))
    DTB_DETAIL_MATCH(bfloat16, __bf16)
#endif
#if defined(__STDCPP_FLOAT32_T__) && defined(__STDCPP_FLOAT64_T__)
    DTB_DETAIL_MATCH(float32, _Float32)
    DTB_DETAIL_MATCH(float64, _Float64)
#endif
#undef DTB_DETAIL_MATCH
    return DType{};
}

}  // namespace impl

/// Says which dtype a C++ type stores. Specialise it for a type of your own that has the same bits:
///     template <> struct dtb::ElementTraits<Eigen::half> { static constexpr dtb::DType dtype = dtb::DType::float16; };
template <class T, class Enable = void>
struct ElementTraits {
    static constexpr DType dtype = impl::known_dtype<T>();
};

namespace impl {

template <class T>
constexpr DType checked_dtype() {
    constexpr DType dtype = ElementTraits<T>::dtype;
    static_assert(dtype != DType{}, "no dtype is stored as this type; specialise dtb::ElementTraits for it");
    if constexpr (dtype != DType{})
        static_assert(sizeof(T) == sizeof(typename TypeOf<dtype>::type), "this type and its dtype differ in size");
    return dtype;
}

}  // namespace impl

/// The C++ type that stores a dtype, and the reverse.
template <DType dtype>
using type_of = typename impl::TypeOf<dtype>::type;
template <class T>
inline constexpr DType dtype_of = impl::checked_dtype<std::remove_cv_t<T>>();

/// Returns visitor(Tag<T>{}), where T stores the numeric `dtype`.
template <class Visitor>
decltype(auto) visit(DType dtype, Visitor &&visitor) {
#define DTB_DETAIL_VISIT(name, Type) \
    if (dtype == DType::name) return std::forward<Visitor>(visitor)(Tag<Type>{});
    DTB_FOR_EACH_DTYPE(DTB_DETAIL_VISIT)
#undef DTB_DETAIL_VISIT
    impl::give_up(Error(DTB_ERROR_UNSUPPORTED, "dtb::visit: dtype is " + to_string(dtype) + ", which is not numeric"));
}

DTB_DETAIL_END

#endif
