// Buffers and workspaces. A method does what the C function of its name does. SPDX-License-Identifier: MIT
#ifndef DTYPEBUF_BUFFER_HPP
#define DTYPEBUF_BUFFER_HPP

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "options.hpp"
#include "owner.hpp"
#include "sizes.hpp"

DTB_DETAIL_BEGIN

/// Owns a dtb_workspace. To allocate from it, set BufferOptions::workspace to its handle().
class Workspace : public detail::Owner<dtb_workspace, dtb_workspace_free> {
public:
    using Owner::Owner;
    explicit Workspace(std::size_t bytes, const WorkspaceOptions &options = {})
        : Owner(impl::output<dtb_workspace *>(dtb_workspace_new, bytes, &options)) {}

    void reset() { impl::call(dtb_workspace_reset, handle()); }
};

/// Owns a dtb_buffer. Views share its storage, and may outlive it.
class Buffer : public detail::Owner<dtb_buffer, dtb_buffer_free> {
    using Sizes = const impl::Sizes &;

public:
    using Owner::Owner;
    Buffer(DType dtype, Sizes shape, const BufferOptions &options = {})
        : Buffer(make(dtb_buffer_new, impl::raw(dtype), shape.data(), shape.size(), &options)) {}

    /// A converted copy of a range that has as many elements as `shape`.
    template <class Src>
    static Buffer from_data(const Src &src, DType dtype, Sizes shape, const BufferOptions &options = {}) {
        const auto from = impl::erase(src);
        impl::expect_count("dtb::Buffer::from_data", "src", from.size(), shape.product());
        return make(dtb_buffer_from_data, from.data(), impl::raw(from.dtype()), impl::raw(dtype), shape.data(),
                    shape.size(), &options);
    }
    /// Shares the memory of a range that has as many elements as `shape`. It is read-only if they are const.
    template <class Range>
    static Buffer wrap(Range &&range, Sizes shape, WrapOptions options = {}) {
        static_assert(impl::is_borrowed<Range>,
                      "the buffer would outlive this temporary's elements; from_data copies them");
        const AnySpan<const void> memory = impl::erase(range);
        impl::expect_count("dtb::Buffer::wrap", "range", memory.size(), shape.product());
        if (std::is_const_v<impl::Element<Range>>) options.read_only = 1;
        return make(dtb_buffer_wrap, const_cast<void *>(memory.data()), impl::raw(memory.dtype()), shape.data(),
                    shape.size(), &options);
    }
    static Buffer map_file(const std::string &path, std::uint64_t byte_offset, DType dtype, Sizes shape,
                           dtb_map_mode mode = DTB_MAP_READ_ONLY) {
        return make(dtb_buffer_map_file, impl::c_string("dtb::Buffer::map_file", path), byte_offset, impl::raw(dtype),
                    shape.data(), shape.size(), mode);
    }

    static Buffer from_dlpack(DLManagedTensorVersioned *tensor) { return make(dtb_buffer_from_dlpack, tensor); }
    [[nodiscard]] DLManagedTensorVersioned *to_dlpack() const {
        return impl::output<DLManagedTensorVersioned *>(dtb_buffer_to_dlpack, handle());
    }
    static Buffer from_dlpack_unversioned(DLManagedTensor *tensor) {
        return make(dtb_buffer_from_dlpack_unversioned, tensor);
    }
    [[nodiscard]] DLManagedTensor *to_dlpack_unversioned() const {
        return impl::output<DLManagedTensor *>(dtb_buffer_to_dlpack_unversioned, handle());
    }

    DType dtype() const noexcept { return static_cast<DType>(dtb_buffer_dtype(handle())); }
    std::size_t count() const noexcept { return dtb_buffer_count(handle()); }
    std::size_t rank() const noexcept { return dtb_buffer_rank(handle()); }
    std::vector<std::size_t> shape() const { return per_axis(dtb_buffer_shape(handle())); }
    std::vector<std::ptrdiff_t> strides() const { return per_axis(dtb_buffer_strides(handle())); }
    const void *data() const noexcept { return dtb_buffer_data(handle()); }
    void *data_mut() noexcept { return dtb_buffer_data_mut(handle()); }
    /// The bytes that the elements take, without any gaps between them.
    std::size_t byte_count() const { return *this ? dtb::byte_count(dtype(), count()) : 0; }
    bool is_contiguous() const noexcept { return dtb_buffer_is_contiguous(handle()) != 0; }
    /// Whether data() is a multiple of an element's size, so that a typed pointer may point at it.
    bool is_aligned() const noexcept {
        const std::size_t size = dtb_dtype_bits(impl::raw(dtype())) / 8;
        return size == 0 || reinterpret_cast<std::uintptr_t>(data()) % size == 0;
    }

    Buffer view(std::size_t offset, std::size_t count) const { return make(dtb_buffer_view, handle(), offset, count); }
    Buffer slice(std::size_t axis, std::size_t start, std::size_t count) const {
        return make(dtb_buffer_slice, handle(), axis, start, count);
    }
    Buffer step(std::size_t axis, std::ptrdiff_t by) const { return make(dtb_buffer_step, handle(), axis, by); }
    Buffer reshape(Sizes shape) const { return make(dtb_buffer_reshape, handle(), shape.data(), shape.size()); }
    Buffer permute(Sizes axes) const { return make(dtb_buffer_permute, handle(), axes.data(), axes.size()); }
    Buffer bitcast(DType dtype) const { return make(dtb_buffer_bitcast, handle(), impl::raw(dtype)); }
    Buffer read_only() const { return make(dtb_buffer_read_only, handle()); }

    /// A converted, row-major copy: dtb_buffer_cast.
    Buffer to(DType dtype, const ConvertOptions &convert = {}, const BufferOptions &options = {}) const {
        return make(dtb_buffer_cast, handle(), impl::raw(dtype), &convert, &options);
    }
    template <class T>
    Buffer to(const ConvertOptions &convert = {}, const BufferOptions &options = {}) const {
        return to(dtype_of<T>, convert, options);
    }
    /// dtb_buffer_copy into this buffer.
    void copy_from(const Buffer &src, const ConvertOptions &options = {}) {
        impl::call(dtb_buffer_copy, src.handle(), handle(), &options);
    }
    void copy_from_with_loss(const Buffer &src, Loss &loss, const ConvertOptions &options = {}) {
        impl::call(dtb_buffer_copy_with_loss, src.handle(), handle(), &options, &loss);
    }
    /// dtb_buffer_take into this buffer, with a range of indices.
    template <class Indices>
    void take_from(const Buffer &src, const Indices &indices, const ConvertOptions &options = {}) {
        const auto rows = impl::erase(indices);
        impl::call(dtb_buffer_take, src.handle(), rows.data(), impl::raw(rows.dtype()), rows.size(), handle(),
                   &options);
    }
    template <class Dst>
    void read(std::size_t start, Dst &&dst, const ConvertOptions &options = {}) const {
        const auto into = impl::erase(dst);
        impl::call(dtb_buffer_read, handle(), start, into.size(), into.data(), impl::raw(into.dtype()),
                   &options);
    }
    template <class Src>
    void write(std::size_t start, const Src &src, const ConvertOptions &options = {}) {
        const auto from = impl::erase(src);
        impl::call(dtb_buffer_write, handle(), start, from.size(), from.data(), impl::raw(from.dtype()),
                   &options);
    }
    template <class T>
    void fill(T value) {
        impl::call(dtb_buffer_fill, handle(), &value, impl::raw(dtype_of<T>));
    }
    std::size_t count_nonzero() const { return impl::output<std::size_t>(dtb_buffer_count_nonzero, handle()); }
    void flush() const { impl::call(dtb_buffer_flush, handle()); }
    void reset(Sizes shape) { impl::call(dtb_buffer_reset, handle(), shape.data(), shape.size()); }

    /// One element. These convert nothing: T must store the buffer's dtype, and set does not guess it from the value.
    template <class T>
    T get(Sizes index) const {
        T value{};
        read(position("dtb::Buffer::get", dtype_of<T>, index), AnySpan<void>(dtype_of<T>, &value, 1));
        return value;
    }
    template <class T>
    void set(Sizes index, typename Tag<T>::type value) {
        write(position("dtb::Buffer::set", dtype_of<T>, index), AnySpan<const void>(dtype_of<T>, &value, 1));
    }

    /// All the elements in place, until the buffer is reset or destroyed. T must store the buffer's dtype, and the
    /// elements must be contiguous and aligned.
    template <class T>
    Span<const T> elements() const & {
        return typed<const T>("dtb::Buffer::elements", data());
    }
    template <class T>
    Span<T> elements_mut() & {
        return typed<T>("dtb::Buffer::elements_mut", data_mut());
    }
    template <class T>
    void elements() const && = delete;  // The span would outlive the buffer.

    /// The same for any numeric dtype, and any alignment.
    AnySpan<const void> any_elements() const & { return untyped("dtb::Buffer::any_elements", data()); }
    AnySpan<void> any_elements_mut() & { return untyped("dtb::Buffer::any_elements_mut", data_mut()); }
    void any_elements() const && = delete;

private:
    template <class Function, class... Args>
    static Buffer make(Function function, Args... args) {
        return Buffer(impl::output<dtb_buffer *>(function, args...));
    }

    template <class T>
    std::vector<T> per_axis(const T *values) const {
        return std::vector<T>(values, values + rank());
    }

    void expect(const char *function, DType wanted) const {
        if (!*this) impl::fail(DTB_ERROR_NULL_POINTER, function, "the Buffer holds nothing");
        if (dtype() != wanted)
            impl::fail(DTB_ERROR_INVALID_ARGUMENT, function,
                       "T is " + to_string(wanted) + ", but the buffer holds " + to_string(dtype()));
    }

    // Where an element stands in row-major order.
    std::size_t position(const char *function, DType wanted, Sizes index) const {
        expect(function, wanted);
        impl::expect_count(function, "index", index.size(), rank());
        const std::size_t *sizes = dtb_buffer_shape(handle());
        std::size_t flat = 0;
        for (std::size_t axis = 0; axis < index.size() && !impl::has_failed(); axis++) {
            if (index[axis] >= sizes[axis])
                impl::fail(DTB_ERROR_OUT_OF_RANGE, function,
                           "index[" + std::to_string(axis) + "] is " + std::to_string(index[axis]) +
                               ", but that axis has length " + std::to_string(sizes[axis]));
            flat = flat * sizes[axis] + index[axis];
        }
        return flat;
    }

    template <class Void>
    AnySpan<Void> untyped(const char *function, Void *start) const {
        expect(function, dtype());
        if (dtype() == DType::utf8) impl::fail(DTB_ERROR_UNSUPPORTED, function, "the buffer holds utf8");
        if (count() == 0) return {dtype(), nullptr, 0};
        if (!start) impl::fail(DTB_ERROR_READ_ONLY, function, "the buffer is read-only");
        if (!is_contiguous())
            impl::fail(DTB_ERROR_UNSUPPORTED, function, "the buffer is not contiguous; to<T>() gives a copy that is");
        return {dtype(), start, impl::has_failed() ? 0 : count()};
    }

    template <class T, class Void>
    Span<T> typed(const char *function, Void *start) const {
        static_assert(!is_packed(dtype_of<T>), "packed elements have no addresses; use any_elements, read or get");
        expect(function, dtype_of<T>);
        const AnySpan<Void> all = untyped(function, start);
        if (reinterpret_cast<std::uintptr_t>(all.data()) % alignof(T) != 0)
            impl::fail(DTB_ERROR_UNSUPPORTED, function,
                       "the buffer is not aligned for T; to<T>() gives a copy that is");
        if constexpr (std::is_same_v<const T, const bool>) {
            // To read any other byte as a bool is undefined.
            const auto *bytes = static_cast<const unsigned char *>(all.data());
            if (std::any_of(bytes, bytes + all.size(), [](unsigned char byte) { return byte > 1; }))
                impl::fail(DTB_ERROR_UNSUPPORTED, function,
                           "the buffer has bytes other than 0 and 1; to<bool>() gives a copy that has none");
        }
        if (impl::has_failed()) return {nullptr, 0};
        return {static_cast<T *>(all.data()), all.size()};
    }
};

/// A summary for debugging: dtb_buffer_summary.
inline std::string to_string(const Buffer &buffer) {
    std::string text(impl::output<std::size_t>(dtb_buffer_summary, buffer.handle(), nullptr, std::size_t{0}), '\0');
    impl::call(dtb_buffer_summary, buffer.handle(), text.data(), text.size() + 1, nullptr);
    return text;
}

DTB_DETAIL_END

#endif
