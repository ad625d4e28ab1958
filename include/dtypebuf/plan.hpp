// Plans: rows and windows of a stored matrix. SPDX-License-Identifier: MIT
#ifndef DTYPEBUF_PLAN_HPP
#define DTYPEBUF_PLAN_HPP

#include <cstddef>
#include <cstdint>

#include "ggml.hpp"
#include "owner.hpp"
#include "scheme.hpp"

DTB_DETAIL_BEGIN

/// {row, rows, column, columns}
using Window = dtb_window;

/// The fields of dtb_plan_options. A plan copies them.
struct PlanOptions {
    ConvertOptions convert;
    std::size_t code_stride = 0, scale_stride = 0, zero_point_stride = 0;
    /// Empty, or a weight for each column.
    Span<const float> importance{nullptr, 0};
    bool assumes_default_fpu = false;
};

/// Owns a dtb_plan. Its calls check the type of every range, and that it reaches the end of the window.
class Plan : public detail::Owner<dtb_plan, dtb_plan_free> {
public:
    static Plan cast(DType values, DType codes, impl::Size columns, const PlanOptions &options = {}) {
        Plan plan("dtb::Plan::cast", dtb_plan_new_cast, values, impl::raw(codes), columns.value, options);
        plan.codes_ = {codes, impl::bits_of(codes), 1, 1, columns.value, options.code_stride};
        return plan;
    }

    static Plan scaled(DType values, const Scheme &scheme, impl::Size columns, const PlanOptions &options = {}) {
        Plan plan("dtb::Plan::scaled", dtb_plan_new_scaled, values, &scheme, columns.value, options);
        const DType codes = scheme.code_dtype(), scales = scheme.scale_dtype();
        const std::size_t height = scheme.block[1], width = scheme.block[2];
        plan.codes_ = {codes, impl::bits_of(codes), 1, 1, columns.value, options.code_stride};
        plan.scales_ = {scales, impl::bits_of(scales), height, width, columns.value, options.scale_stride};
        plan.zero_points_ = {codes, impl::bits_of(codes), height, width, columns.value, options.zero_point_stride};
        return plan;
    }

    static Plan ggml(DType values, ggml::Type type, impl::Size columns, const PlanOptions &options = {}) {
        Plan plan("dtb::Plan::ggml", dtb_plan_new_ggml, values, dtb_ggml_type(type), columns.value, options);
        const std::size_t width = ggml::block_length(type);
        plan.codes_ = {DType::uint8, 8 * ggml::byte_count(type, width), 1, width, columns.value, options.code_stride};
        return plan;
    }

    /// `values` starts with the window, and has `value_stride` bytes from row to row, or 0 for no gaps. The stored
    /// ranges start with the whole matrix: {codes}, {codes, scales} or {codes, scales, zero_points}.
    template <class Src>
    void encode(const Src &values, const impl::Scaled<void, void> &stored, const Window &window,
                std::size_t value_stride = 0) const {
        const char *function = "dtb::Plan::encode";
        const void *from = start_of_values(function, impl::erase(values), window, value_stride);
        void *codes = codes_.start(function, "codes", stored.codes, window);
        void *scales = scales_.start(function, "scales", stored.scales, window);
        void *zero_points = zero_points_.start(function, "zero_points", stored.zero_points, window);
        impl::call(dtb_plan_encode, handle(), from, value_stride, codes, scales, zero_points, &window);
    }

    template <class Dst>
    void decode(const impl::Scaled<const void, const void> &stored, Dst &&values, const Window &window,
                std::size_t value_stride = 0) const {
        const char *function = "dtb::Plan::decode";
        void *to = start_of_values(function, impl::erase(values), window, value_stride);
        const void *codes = codes_.start(function, "codes", stored.codes, window);
        const void *scales = scales_.start(function, "scales", stored.scales, window);
        const void *zero_points = zero_points_.start(function, "zero_points", stored.zero_points, window);
        impl::call(dtb_plan_decode, handle(), codes, scales, zero_points, to, value_stride, &window);
    }

private:
    /// An array with one element for each block of `height` x `width`.
    class Layout {
    public:
        Layout() = default;
        Layout(DType dtype, std::size_t element_bits, std::size_t height, std::size_t width, std::size_t columns,
               std::size_t stride) noexcept
            : dtype_(dtype), bits_(element_bits), height_(height), width_(width ? width : SIZE_MAX),
              stride_(stride ? 8 * std::uint64_t(stride) : bits_ * blocks_in(columns, width_)) {}

        /// Sizes that wrap round here are refused by the library.
        template <class Void>
        Void *start(const char *function, const char *name, const impl::Storage<Void> &range, Window w) const {
            const std::uint64_t rows = blocks_in(w.row + w.rows, height_), last = blocks_in(w.column + w.columns, width_);
            const std::uint64_t end = w.rows && w.columns ? (rows - 1) * stride_ + last * bits_ : 0;
            return range.at_least(function, name, dtype_, std::size_t((end + 7) / 8));
        }

    private:
        static std::uint64_t blocks_in(std::size_t count, std::size_t block) noexcept {
            return block <= 1 || count == 0 ? count : count <= block ? 1 : (count - 1) / block + 1;
        }

        DType dtype_ = DType::uint8;
        std::uint64_t bits_ = 0;
        std::size_t height_ = 1, width_ = 1;
        std::uint64_t stride_ = 0;
    };

    template <class Make, class Format>
    Plan(const char *function, Make make, DType values, Format format, std::size_t columns, const PlanOptions &options)
        : value_dtype_(values) {
        const std::size_t weights = options.importance.size();
        if (weights) impl::expect_count(function, "importance", weights, columns);
        const dtb_plan_options all = {sizeof all, &options.convert, options.code_stride, options.scale_stride,
                                      options.zero_point_stride, weights ? options.importance.data() : nullptr,
                                      options.assumes_default_fpu, 0};
        Owner::operator=(Owner(impl::output<dtb_plan *>(make, impl::raw(values), format, columns, &all)));
    }

    template <class Void>
    Void *start_of_values(const char *function, AnySpan<Void> values, Window window, std::size_t stride) const {
        if (values.dtype() != value_dtype_) impl::fail_dtype(function, "values", values.dtype(), value_dtype_);
        const std::uint64_t row = std::uint64_t(window.columns) * impl::bits_of(value_dtype_);
        const std::uint64_t step = stride ? 8 * std::uint64_t(stride) : row;
        const std::uint64_t end = window.rows && row ? (window.rows - 1) * step + row : 0;
        impl::expect_room(function, "values", values, std::size_t((end + 7) / 8));
        return values.data();
    }

    DType value_dtype_;
    Layout codes_, scales_, zero_points_;
};

DTB_DETAIL_END

#endif
