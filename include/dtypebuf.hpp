// dtypebuf for C++17: owners, exceptions and types over dtypebuf.h, which has the rules. SPDX-License-Identifier: MIT
#ifndef DTYPEBUF_HPP
#define DTYPEBUF_HPP

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "dtypebuf.h"

/// Calls X(name, Type) for each numeric dtype: dtb::DType::name is stored as Type.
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
    X(float8_e5m2fnuz, ::dtb::float8_e5m2fnuz)

namespace dtb {

// Errors

/// A failed call, which has changed nothing. what() names the function, the argument and its value.
class Error : public std::runtime_error {
public:
    Error(dtb_status status, const std::string &message) : std::runtime_error(message), status_(status) {}
    dtb_status status() const noexcept { return status_; }

private:
    dtb_status status_;
};

/// Throws if a C call has failed.
inline void check(dtb_status status) {
    if (status != DTB_OK) throw Error(status, dtb_last_error());
}

namespace detail {

template <class Struct>
struct Sized : Struct {
    constexpr Sized() noexcept : Struct{} { this->struct_size = sizeof(Struct); }
};

/// Calls a C function, and returns what it stores through its last argument.
template <class Out, class Function, class... Args>
Out output(Function function, Args... args) {
    Out out{};
    check(function(args..., &out));
    return out;
}

inline const char *c_string(const char *function, const std::string &text) {
    if (text.find('\0') == std::string::npos) return text.c_str();
    throw Error(DTB_ERROR_INVALID_ARGUMENT, std::string(function) + ": the text has a NUL inside it");
}

}  // namespace detail

/// The C structs, zeroed and with struct_size set.
using ConvertOptions = detail::Sized<dtb_convert_options>;
using BufferOptions = detail::Sized<dtb_buffer_options>;
using WrapOptions = detail::Sized<dtb_wrap_options>;
using WorkspaceOptions = detail::Sized<dtb_workspace_options>;
using Loss = detail::Sized<dtb_loss>;

// Data types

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
};

namespace detail {
constexpr dtb_dtype raw(DType dtype) noexcept { return static_cast<dtb_dtype>(dtype); }
}  // namespace detail

/// The name that numpy and ml_dtypes use.
inline std::string to_string(DType dtype) { return dtb_dtype_name(detail::raw(dtype)); }

inline DType dtype_from_name(const std::string &name) {
    const char *text = detail::c_string("dtb::dtype_from_name", name);
    return static_cast<DType>(detail::output<dtb_dtype>(dtb_dtype_from_name, text));
}

/// Converts one value.
template <class To, class From>
To cast(From value, const ConvertOptions &options = {});

namespace detail {

template <class T>
using IfFloat = std::enable_if_t<std::is_same_v<T, float> || std::is_same_v<T, double>, int>;

/// Storage for a float that C++ lacks. It has no arithmetic, and it neither comes from an integer nor becomes one,
/// since that might mean the value or the bits: say which with cast, or with from_bits and bits.
template <DType, class Bits>
class SmallFloat {
public:
    SmallFloat() = default;
    template <class Float, IfFloat<Float> = 0>
    explicit SmallFloat(Float value) : SmallFloat(cast<SmallFloat>(value)) {}
    template <class Float, IfFloat<Float> = 0>
    explicit operator Float() const {
        return cast<Float>(*this);
    }

    static constexpr SmallFloat from_bits(Bits bits) noexcept {
        SmallFloat value{};
        value.bits_ = bits;
        return value;
    }
    constexpr Bits bits() const noexcept { return bits_; }

private:
    Bits bits_;
};

}  // namespace detail

using float16 = detail::SmallFloat<DType::float16, std::uint16_t>;
using bfloat16 = detail::SmallFloat<DType::bfloat16, std::uint16_t>;
using float8_e4m3fn = detail::SmallFloat<DType::float8_e4m3fn, std::uint8_t>;
using float8_e5m2 = detail::SmallFloat<DType::float8_e5m2, std::uint8_t>;
using float8_e4m3fnuz = detail::SmallFloat<DType::float8_e4m3fnuz, std::uint8_t>;
using float8_e5m2fnuz = detail::SmallFloat<DType::float8_e5m2fnuz, std::uint8_t>;

/// Carries a type as a value.
template <class T>
struct Tag {
    using type = T;
};

namespace detail {

template <DType>
struct TypeOf;
#define DTB_DETAIL_TYPE_OF(name, Type) \
    template <>                        \
    struct TypeOf<DType::name> : Tag<Type> {};
DTB_FOR_EACH_DTYPE(DTB_DETAIL_TYPE_OF)
#undef DTB_DETAIL_TYPE_OF

template <class T>
constexpr DType find_dtype() {
#define DTB_DETAIL_MATCH(name, Type) std::is_same_v<T, Type> ? DType::name:
    // Of long and long long, only one is a fixed-width type under another name.
    constexpr DType found = DTB_FOR_EACH_DTYPE(DTB_DETAIL_MATCH)
        std::is_same_v<T, long> || std::is_same_v<T, long long> ? (sizeof(T) == 8 ? DType::int64 : DType::int32)
        : std::is_same_v<T, unsigned long> || std::is_same_v<T, unsigned long long>
            ? (sizeof(T) == 8 ? DType::uint64 : DType::uint32)
            : DType{};
#undef DTB_DETAIL_MATCH
    static_assert(found != DType{}, "no dtype is stored as this type; see DTB_FOR_EACH_DTYPE");
    return found;
}

}  // namespace detail

/// The C++ type that stores a dtype, and the reverse.
template <DType dtype>
using type_of = typename detail::TypeOf<dtype>::type;
template <class T>
inline constexpr DType dtype_of = detail::find_dtype<std::remove_cv_t<T>>();

/// Returns visitor(Tag<T>{}), where T stores `dtype`.
template <class Visitor>
decltype(auto) visit(DType dtype, Visitor &&visitor) {
#define DTB_DETAIL_VISIT(name, Type) \
    if (dtype == DType::name) return std::forward<Visitor>(visitor)(Tag<Type>{});
    DTB_FOR_EACH_DTYPE(DTB_DETAIL_VISIT)
#undef DTB_DETAIL_VISIT
    throw Error(DTB_ERROR_UNSUPPORTED, "dtb::visit: dtype is " + to_string(dtype) + ", which is not numeric");
}

// Conversion. A range is anything with std::data and std::size: an array, a vector, a Span, a std::span.

/// A range over memory that something else owns.
template <class T>
class Span {
public:
    constexpr Span(T *data, std::size_t size) noexcept : data_(data), size_(size) {}
    template <class Mutable, std::enable_if_t<std::is_same_v<const Mutable, T>, int> = 0>
    constexpr Span(Span<Mutable> other) noexcept : Span(other.data(), other.size()) {}

    constexpr T *data() const noexcept { return data_; }
    constexpr std::size_t size() const noexcept { return size_; }
    constexpr T *begin() const noexcept { return data_; }
    constexpr T *end() const noexcept { return data_ + size_; }
    constexpr T &operator[](std::size_t index) const noexcept { return data_[index]; }

private:
    T *data_;
    std::size_t size_;
};

namespace detail {

template <class Range>
using Element = std::remove_pointer_t<decltype(std::data(std::declval<Range &>()))>;

template <class Range>
inline constexpr dtb_dtype element_dtype = raw(dtype_of<Element<Range>>);

/// A range that owns its elements passes its const on to them, and a view does not.
template <class Range>
inline constexpr bool is_view = std::is_same_v<Element<std::remove_const_t<Range>>, Element<const Range>>;

inline std::size_t same_count(const char *function, std::size_t needed, const char *name, std::size_t count) {
    if (count == needed) return count;
    throw Error(DTB_ERROR_INVALID_ARGUMENT, std::string(function) + ": " + name + " has " + std::to_string(count) +
                                                " elements, but it needs " + std::to_string(needed));
}

}  // namespace detail

template <class To, class From>
To cast(From value, const ConvertOptions &options) {
    To result;
    check(dtb_convert(&value, detail::raw(dtype_of<From>), 1, &result, detail::raw(dtype_of<To>), &options));
    return result;
}

/// Converts between two ranges of one length.
template <class Src, class Dst>
void convert(const Src &src, Dst &&dst, const ConvertOptions &options = {}) {
    std::size_t count = detail::same_count("dtb::convert", std::size(src), "dst", std::size(dst));
    check(dtb_convert(std::data(src), detail::element_dtype<Src>, count, std::data(dst), detail::element_dtype<Dst>,
                      &options));
}

/// As convert, and adds what was lost to `loss`, so that chunks sum up.
template <class Src, class Dst>
void convert_with_loss(const Src &src, Dst &&dst, Loss &loss, const ConvertOptions &options = {}) {
    std::size_t count = detail::same_count("dtb::convert_with_loss", std::size(src), "dst", std::size(dst));
    check(dtb_convert_with_loss(std::data(src), detail::element_dtype<Src>, count, std::data(dst),
                                detail::element_dtype<Dst>, &options, &loss));
}

// Buffers and workspaces. A method does what the C function of its name does.

namespace detail {

/// A shape, an index or axes, as an argument: a braced list, or a range of size_t.
struct Sizes : Span<const std::size_t> {
    Sizes(std::initializer_list<std::size_t> list) noexcept : Span(std::data(list), list.size()) {}
    template <class Range, class = decltype(std::data(std::declval<const Range &>()))>
    Sizes(const Range &range) noexcept : Span(std::data(range), std::size(range)) {}
};

template <class Handle, void (*free_handle)(Handle *)>
class Owner {
public:
    /// Holds nothing, as after a move.
    Owner() noexcept = default;
    /// Takes over a C handle.
    explicit Owner(Handle *handle) noexcept : handle_(handle) {}

    Handle *handle() noexcept { return handle_.get(); }
    const Handle *handle() const noexcept { return handle_.get(); }
    /// Gives the handle up; the caller frees it.
    [[nodiscard]] Handle *release() noexcept { return handle_.release(); }
    explicit operator bool() const noexcept { return handle_ != nullptr; }

private:
    struct Free {
        void operator()(Handle *handle) const noexcept { free_handle(handle); }
    };
    std::unique_ptr<Handle, Free> handle_;
};

}  // namespace detail

/// Owns a dtb_workspace. To allocate from it, set BufferOptions::workspace to its handle().
class Workspace : public detail::Owner<dtb_workspace, dtb_workspace_free> {
public:
    using Owner::Owner;
    explicit Workspace(std::size_t byte_count, const WorkspaceOptions &options = {})
        : Owner(detail::output<dtb_workspace *>(dtb_workspace_new, byte_count, &options)) {}

    void reset() { check(dtb_workspace_reset(handle())); }
};

/// Owns a dtb_buffer. Views share its storage, and may outlive it.
class Buffer : public detail::Owner<dtb_buffer, dtb_buffer_free> {
    using Sizes = detail::Sizes;

public:
    using Owner::Owner;
    Buffer(DType dtype, Sizes shape, const BufferOptions &options = {})
        : Buffer(make(dtb_buffer_new, detail::raw(dtype), shape.data(), shape.size(), &options)) {}

    /// A converted copy of a range that has as many elements as `shape`.
    template <class Src>
    static Buffer from_data(const Src &src, DType dtype, Sizes shape, const BufferOptions &options = {}) {
        detail::same_count("dtb::Buffer::from_data", count_of(shape), "src", std::size(src));
        return make(dtb_buffer_from_data, std::data(src), detail::element_dtype<Src>, detail::raw(dtype), shape.data(),
                    shape.size(), &options);
    }
    /// Shares the memory of a range that has as many elements as `shape`. It is read-only if they are const.
    template <class Range>
    static Buffer wrap(Range &&range, Sizes shape, WrapOptions options = {}) {
        static_assert(std::is_lvalue_reference_v<Range> || detail::is_view<std::remove_reference_t<Range>>,
                      "the buffer would outlive this temporary's elements; from_data copies them");
        detail::same_count("dtb::Buffer::wrap", count_of(shape), "range", std::size(range));
        if (std::is_const_v<detail::Element<Range>>) options.read_only = 1;
        void *data = const_cast<void *>(static_cast<const void *>(std::data(range)));
        return make(dtb_buffer_wrap, data, detail::element_dtype<Range>, shape.data(), shape.size(), &options);
    }
    static Buffer map_file(const std::string &path, std::uint64_t byte_offset, DType dtype, Sizes shape,
                           dtb_map_mode mode = DTB_MAP_READ_ONLY) {
        return make(dtb_buffer_map_file, detail::c_string("dtb::Buffer::map_file", path), byte_offset,
                    detail::raw(dtype), shape.data(), shape.size(), mode);
    }
    static Buffer from_dlpack(DLManagedTensorVersioned *tensor) { return make(dtb_buffer_from_dlpack, tensor); }
    [[nodiscard]] DLManagedTensorVersioned *to_dlpack() const {
        return detail::output<DLManagedTensorVersioned *>(dtb_buffer_to_dlpack, handle());
    }

    DType dtype() const noexcept { return static_cast<DType>(dtb_buffer_dtype(handle())); }
    std::size_t count() const noexcept { return dtb_buffer_count(handle()); }
    std::size_t rank() const noexcept { return dtb_buffer_rank(handle()); }
    std::vector<std::size_t> shape() const { return per_axis(dtb_buffer_shape(handle())); }
    std::vector<std::ptrdiff_t> strides() const { return per_axis(dtb_buffer_strides(handle())); }

    Buffer view(std::size_t offset, std::size_t count) const { return make(dtb_buffer_view, handle(), offset, count); }
    Buffer slice(std::size_t axis, std::size_t start, std::size_t count) const {
        return make(dtb_buffer_slice, handle(), axis, start, count);
    }
    Buffer reshape(Sizes shape) const { return make(dtb_buffer_reshape, handle(), shape.data(), shape.size()); }
    Buffer permute(Sizes axes) const { return make(dtb_buffer_permute, handle(), axes.data(), axes.size()); }
    Buffer bitcast(DType dtype) const { return make(dtb_buffer_bitcast, handle(), detail::raw(dtype)); }

    /// A converted, row-major copy: dtb_buffer_cast.
    Buffer to(DType dtype, const ConvertOptions &convert = {}, const BufferOptions &options = {}) const {
        return make(dtb_buffer_cast, handle(), detail::raw(dtype), &convert, &options);
    }
    template <class T>
    Buffer to(const ConvertOptions &convert = {}, const BufferOptions &options = {}) const {
        return to(dtype_of<T>, convert, options);
    }
    /// dtb_buffer_copy into this buffer.
    void copy_from(const Buffer &src, const ConvertOptions &options = {}) {
        check(dtb_buffer_copy(src.handle(), handle(), &options));
    }
    template <class Dst>
    void read(std::size_t start, Dst &&dst, const ConvertOptions &options = {}) const {
        check(dtb_buffer_read(handle(), start, std::size(dst), std::data(dst), detail::element_dtype<Dst>, &options));
    }
    template <class Src>
    void write(std::size_t start, const Src &src, const ConvertOptions &options = {}) {
        check(dtb_buffer_write(handle(), start, std::size(src), std::data(src), detail::element_dtype<Src>, &options));
    }
    template <class T>
    void fill(T value) {
        check(dtb_buffer_fill(handle(), &value, detail::raw(dtype_of<T>)));
    }
    std::size_t count_nonzero() const { return detail::output<std::size_t>(dtb_buffer_count_nonzero, handle()); }
    void flush() const { check(dtb_buffer_flush(handle())); }
    void reset(Sizes shape) { check(dtb_buffer_reset(handle(), shape.data(), shape.size())); }

    /// One element. These convert nothing: T must store the buffer's dtype, and set does not guess it from the value.
    template <class T>
    T get(Sizes index) const {
        T value;
        read(position<T>("dtb::Buffer::get", index), Span<T>(&value, 1));
        return value;
    }
    template <class T>
    void set(Sizes index, typename Tag<T>::type value) {
        write(position<T>("dtb::Buffer::set", index), Span<T>(&value, 1));
    }

    /// All the elements in place, until the buffer is reset or destroyed. T must store the buffer's dtype, and the
    /// elements must be contiguous and aligned.
    template <class T>
    Span<const T> elements() const & {
        return span<const T>("dtb::Buffer::elements", dtb_buffer_data(handle()));
    }
    template <class T>
    Span<T> elements_mut() & {
        return span<T>("dtb::Buffer::elements_mut", dtb_buffer_data_mut(handle()));
    }
    template <class T>
    void elements() const && = delete;  // The span would outlive the buffer.

private:
    template <class Function, class... Args>
    static Buffer make(Function function, Args... args) {
        return Buffer(detail::output<dtb_buffer *>(function, args...));
    }

    // A product that wraps around is harmless, because the library refuses that shape.
    static std::size_t count_of(Sizes shape) noexcept {
        std::size_t count = 1;
        for (std::size_t size : shape) count *= size;
        return count;
    }

    template <class T>
    std::vector<T> per_axis(const T *values) const {
        return std::vector<T>(values, values + rank());
    }

    [[noreturn]] static void fail(dtb_status status, const char *function, const std::string &cause) {
        throw Error(status, std::string(function) + ": " + cause);
    }

    void expect(const char *function, DType wanted) const {
        if (!*this) fail(DTB_ERROR_NULL_POINTER, function, "the Buffer holds nothing");
        if (dtype() != wanted)
            fail(DTB_ERROR_INVALID_ARGUMENT, function,
                 "T is " + to_string(wanted) + ", but the buffer holds " + to_string(dtype()));
    }

    // Where an element stands in row-major order.
    template <class T>
    std::size_t position(const char *function, Sizes index) const {
        expect(function, dtype_of<T>);
        detail::same_count(function, rank(), "index", index.size());
        const std::size_t *sizes = dtb_buffer_shape(handle());
        std::size_t flat = 0;
        for (std::size_t axis = 0; axis < index.size(); axis++) {
            if (index[axis] >= sizes[axis])
                fail(DTB_ERROR_OUT_OF_RANGE, function,
                     "index[" + std::to_string(axis) + "] is " + std::to_string(index[axis]) +
                         ", but that axis has length " + std::to_string(sizes[axis]));
            flat = flat * sizes[axis] + index[axis];
        }
        return flat;
    }

    bool is_contiguous() const noexcept {
        const std::size_t *sizes = dtb_buffer_shape(handle());
        const std::ptrdiff_t *steps = dtb_buffer_strides(handle());
        std::size_t inner = 1;
        for (std::size_t axis = rank(); axis-- > 0; inner *= sizes[axis])
            if (sizes[axis] > 1 && steps[axis] != static_cast<std::ptrdiff_t>(inner)) return false;
        return true;
    }

    template <class T, class Void>
    Span<T> span(const char *function, Void *data) const {
        expect(function, dtype_of<T>);
        if (count() == 0) return {nullptr, 0};
        if (!data) fail(DTB_ERROR_READ_ONLY, function, "the buffer is read-only");
        if (!is_contiguous())
            fail(DTB_ERROR_UNSUPPORTED, function, "the buffer is not contiguous; to<T>() gives a copy that is");
        if (reinterpret_cast<std::uintptr_t>(data) % alignof(T) != 0)
            fail(DTB_ERROR_UNSUPPORTED, function, "the buffer is not aligned for T; to<T>() gives a copy that is");
        return {static_cast<T *>(data), count()};
    }
};

/// A summary for debugging: dtb_buffer_summary.
inline std::string to_string(const Buffer &buffer) {
    std::string text(detail::output<std::size_t>(dtb_buffer_summary, buffer.handle(), nullptr, std::size_t{0}), '\0');
    check(dtb_buffer_summary(buffer.handle(), text.data(), text.size() + 1, nullptr));
    return text;
}

}  // namespace dtb

#endif
