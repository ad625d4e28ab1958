// Scaled conversion. SPDX-License-Identifier: MIT
#ifndef DTYPEBUF_SCHEME_HPP
#define DTYPEBUF_SCHEME_HPP

#include <array>
#include <cstddef>
#include <cstdint>

#include "options.hpp"
#include "sizes.hpp"
#include "storage.hpp"

DTB_DETAIL_BEGIN

enum class ScaleRule : dtb_scale_rule {
    default_ = DTB_SCALE_DEFAULT,
    abs_max = DTB_SCALE_ABS_MAX,
    abs_max_up = DTB_SCALE_ABS_MAX_UP,
    mx = DTB_SCALE_MX,
    range = DTB_SCALE_RANGE,
    signed_peak = DTB_SCALE_SIGNED_PEAK,
    least_error = DTB_SCALE_LEAST_ERROR,
};

namespace impl {

/// The lengths of a block, as an argument: {batch, rows, columns}.
struct Block {
    constexpr Block(Size batch = 0, Size rows = 0, Size columns = 0) noexcept
        : lengths{batch.value, rows.value, columns.value} {}
    constexpr Block(std::array<std::size_t, 3> all) noexcept : lengths(all) {}
    std::array<std::size_t, 3> lengths;
};

/// The quantised side of a call, as an argument: {codes, scales} or {codes, scales, zero_points}.
template <class Codes, class Scales>
struct Scaled {
    Storage<Codes> codes;
    Storage<Scales> scales = nullptr;
    Storage<Scales> zero_points = nullptr;
};

}  // namespace impl

/// A dtb_scheme, with the calls that use one. They check the type and the length of every range.
class Scheme : public dtb_scheme {
    template <class T>
    constexpr Scheme with(T dtb_scheme::*field, T value) const noexcept {
        Scheme changed = *this;
        changed.*field = value;
        return changed;
    }

public:
    constexpr Scheme(const dtb_scheme &scheme) noexcept : dtb_scheme(scheme) {}
    /// The block's lengths are along the batch, the rows and the columns, with 0 for a whole axis.
    constexpr Scheme(DType codes, impl::Block shape) noexcept : dtb_scheme{} {
        struct_size = sizeof(dtb_scheme);
        code_type = impl::raw(codes);
        for (std::size_t axis = 0; axis < 3; axis++) block[axis] = shape.lengths[axis];
    }

    static constexpr Scheme by_row(DType codes) noexcept { return {codes, {1, 1, 0}}; }
    static constexpr Scheme by_group(DType codes, impl::Size length) noexcept { return {codes, {1, 1, length}}; }
    static constexpr Scheme by_tile(DType codes, impl::Size rows, impl::Size columns) noexcept {
        return {codes, {1, rows, columns}};
    }
    static constexpr Scheme mxfp8() noexcept { return dtb_scheme DTB_SCHEME_MXFP8; }
    static constexpr Scheme mxfp4() noexcept { return dtb_scheme DTB_SCHEME_MXFP4; }
    static constexpr Scheme mxint8() noexcept { return dtb_scheme DTB_SCHEME_MXINT8; }
    static constexpr Scheme nvfp4(float scale) noexcept { return dtb_scheme DTB_SCHEME_NVFP4(scale); }

    [[nodiscard]] constexpr Scheme with_scale_type(DType dtype) const noexcept {
        return with(&dtb_scheme::scale_type, impl::raw(dtype));
    }
    [[nodiscard]] constexpr Scheme with_scale_rule(ScaleRule rule) const noexcept {
        return with(&dtb_scheme::scale_rule, dtb_scale_rule(rule));
    }
    [[nodiscard]] constexpr Scheme with_tensor_scale(float scale) const noexcept {
        return with(&dtb_scheme::tensor_scale, scale);
    }
    [[nodiscard]] constexpr Scheme with_zero_point(std::int32_t code) const noexcept {
        return with(&dtb_scheme::zero_point, code);
    }
    [[nodiscard]] constexpr Scheme with_narrow_range(bool is_narrow = true) const noexcept {
        return with(&dtb_scheme::narrow_range, std::uint32_t(is_narrow));
    }

    constexpr DType code_dtype() const noexcept { return DType(code_type); }
    constexpr DType scale_dtype() const noexcept { return scale_type ? DType(scale_type) : DType::float32; }
    std::size_t scale_count(const impl::Sizes &shape) const {
        return impl::output<std::size_t>(dtb_scheme_scale_count, this, shape.data(), shape.size());
    }

    /// Finds the scales and writes them. With nullptr for the codes, it writes none.
    template <class Src>
    void quantize(const Src &src, const impl::Sizes &shape, const impl::Scaled<void, void> &dst,
                  const ConvertOptions &options = {}, Loss *loss = nullptr) const {
        encode("dtb::Scheme::quantize", dtb_quantize, impl::erase(src), shape, dst, options, loss);
    }

    template <class Src>
    void quantize_with_scales(const Src &src, const impl::Sizes &shape, const impl::Scaled<void, const void> &dst,
                              const ConvertOptions &options = {}, Loss *loss = nullptr) const {
        encode("dtb::Scheme::quantize_with_scales", dtb_quantize_with_scales, impl::erase(src), shape, dst, options,
               loss);
    }

    template <class Dst>
    void dequantize(const impl::Scaled<const void, const void> &src, const impl::Sizes &shape, Dst &&dst,
                    const ConvertOptions &options = {}) const {
        const char *function = "dtb::Scheme::dequantize";
        const auto to = impl::erase(dst);
        const auto from = starts(function, src, shape);
        impl::expect_count(function, "dst", to.size(), shape.product());
        impl::call(dtb_dequantize, from.codes, from.scales, from.zero_points, this, shape.data(), shape.size(),
                   to.data(), impl::raw(to.dtype()), &options);
    }

private:
    template <class Codes, class Scales>
    struct Starts {
        Codes *codes;
        Scales *scales, *zero_points;
    };

    template <class Codes, class Scales>
    Starts<Codes, Scales> starts(const char *function, const impl::Scaled<Codes, Scales> &scaled,
                                 const impl::Sizes &shape) const {
        const std::size_t blocks = scale_count(shape);
        return {scaled.codes.elements(function, "codes", code_dtype(), shape.product()),
                scaled.scales.elements(function, "scales", scale_dtype(), blocks),
                scaled.zero_points.elements(function, "zero_points", code_dtype(), blocks)};
    }

    template <class Quantize, class Scales>
    void encode(const char *function, Quantize quantizer, AnySpan<const void> src, const impl::Sizes &shape,
                const impl::Scaled<void, Scales> &dst, const ConvertOptions &options, Loss *loss) const {
        const auto to = starts(function, dst, shape);
        impl::expect_count(function, "src", src.size(), shape.product());
        impl::call(quantizer, src.data(), impl::raw(src.dtype()), shape.data(), shape.size(), this, to.codes, to.scales,
                   to.zero_points, &options, loss);
    }
};

/// The largest magnitude in a range. NVFP4's tensor scale is this over 2688.
template <class Src>
float abs_max(const Src &src, const ConvertOptions &options = {}) {
    const auto from = impl::erase(src);
    return impl::output<float>(dtb_abs_max, from.data(), impl::raw(from.dtype()), from.size(), &options);
}

DTB_DETAIL_END

#endif
