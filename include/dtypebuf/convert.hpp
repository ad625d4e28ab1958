// Converting values and ranges. SPDX-License-Identifier: MIT
#ifndef DTYPEBUF_CONVERT_HPP
#define DTYPEBUF_CONVERT_HPP

#include <cstddef>
#include <type_traits>

#include "options.hpp"
#include "span.hpp"

DTB_DETAIL_BEGIN

namespace impl {

/// Converts with one of the four C shortcuts, if one fits. A failure changes nothing, and is left to dtb_convert.
template <class From, class To>
inline bool try_shortcut([[maybe_unused]] const From *src, [[maybe_unused]] std::size_t count,
                         [[maybe_unused]] To *dst) {
    if constexpr (std::is_same_v<From, float> && !std::is_void_v<To>) {
        if constexpr (dtype_of<To> == DType::float16) return convert_f32_to_f16(src, count, dst) == DTB_OK;
        if constexpr (dtype_of<To> == DType::bfloat16) return convert_f32_to_bf16(src, count, dst) == DTB_OK;
    } else if constexpr (std::is_same_v<To, float> && !std::is_void_v<From>) {
        if constexpr (dtype_of<From> == DType::float16) return convert_f16_to_f32(src, count, dst) == DTB_OK;
        if constexpr (dtype_of<From> == DType::bfloat16) return convert_bf16_to_f32(src, count, dst) == DTB_OK;
    }
    return false;
}

}  // namespace impl

/// Converts one value. Widening a small float to float or double, with no options, is inline.
template <class To, class From>
inline To cast(From value, const ConvertOptions &options = {}) {
    constexpr DType from = dtype_of<From>, to = dtype_of<To>;
    if constexpr (impl::float_format(from).bias != 0 && (std::is_same_v<To, float> || std::is_same_v<To, double>))
        if (impl::are_default(options))
            return impl::widen<To, from>(impl::same_bits<decltype(type_of<from>().bits())>(value));
    std::remove_cv_t<To> result{};
    impl::call(dtb_convert, &value, impl::raw(from), 1u, &result, impl::raw(to), &options);
    return result;
}

/// Converts between two ranges of one length.
template <class Src, class Dst>
inline void convert(const Src &src, Dst &&dst, const ConvertOptions &options = {}) {
    const auto from = impl::erase(src);
    const auto to = impl::erase(dst);
    impl::expect_count("dtb::convert", "dst", to.size(), from.size());
    const bool is_plain = impl::are_default(options) && !impl::has_failed();
    if (is_plain && impl::try_shortcut(std::data(src), from.size(), std::data(dst))) return;
    impl::call(dtb_convert, from.data(), impl::raw(from.dtype()), from.size(), to.data(), impl::raw(to.dtype()),
               &options);
}

/// As convert, and adds what was lost to `loss`, so that chunks sum up.
template <class Src, class Dst>
void convert_with_loss(const Src &src, Dst &&dst, Loss &loss, const ConvertOptions &options = {}) {
    const auto from = impl::erase(src);
    const auto to = impl::erase(dst);
    impl::expect_count("dtb::convert_with_loss", "dst", to.size(), from.size());
    impl::call(dtb_convert_with_loss, from.data(), impl::raw(from.dtype()), from.size(), to.data(),
               impl::raw(to.dtype()), &options, &loss);
}

DTB_DETAIL_END

#endif
