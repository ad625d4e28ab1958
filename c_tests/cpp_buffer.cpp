/* The Buffer and Workspace of dtypebuf.hpp. */
#include <unistd.h>

#include <array>
#include <list>

#include "check.hpp"

using dtb::Buffer;
using dtb::DType;
using Shape = std::vector<size_t>;

template <class T>
constexpr bool is_move_only = std::is_nothrow_move_constructible_v<T> && std::is_nothrow_move_assignable_v<T> &&
                              !std::is_copy_constructible_v<T> && !std::is_copy_assignable_v<T>;
static_assert(is_move_only<Buffer> && is_move_only<dtb::Workspace> && sizeof(Buffer) == sizeof(void *));

static const float one_to_six[] = {1, 2, 3, 4, 5, 6};

static std::vector<int> values_of(const Buffer &buffer) {
    std::vector<int> values(buffer.count());
    buffer.read(0, values);
    return values;
}

static void a_handle_has_one_owner() {
    int releases = 0;
    dtb::WrapOptions options;
    options.release = [](void *count) { ++*static_cast<int *>(count); };
    options.context = &releases;
    std::array<int16_t, 2> memory{};

    Buffer first = Buffer::wrap(memory, {2}, options), second;
    CHECK(first && !second);
    second = std::move(first);
    CHECK(!first && first.count() == 0 && first.shape().empty());
    CHECK_THROWS(first.to<float>(), DTB_ERROR_NULL_POINTER, "dtb_buffer_cast");
    CHECK_THROWS(first.get<float>({}), DTB_ERROR_NULL_POINTER, "holds nothing");

    Buffer adopted(second.release());
    adopted = Buffer::from_dlpack(adopted.slice(0, 1, 1).to_dlpack());
    adopted.set<int16_t>({0}, 7);
    CHECK(memory[1] == 7 && releases == 0);
    adopted = Buffer();
    CHECK_EQ(releases, 1);
}

static void shapes_are_lists_or_ranges() {
    CHECK(Buffer(DType::int8, {}).rank() == 0 && Buffer(DType::int8, {}).count() == 1);
    CHECK(Buffer(DType::int8, {0}).shape() == Shape{0});
    CHECK(Buffer(DType::int8, {0, 0}).shape() == (Shape{0, 0}));
    Buffer buffer(DType::bfloat16, Shape{2, 3});
    CHECK(buffer.dtype() == DType::bfloat16 && buffer.strides() == (std::vector<ptrdiff_t>{3, 1}));
    CHECK_THROWS(Buffer::from_data(one_to_six, DType::int8, {7}), DTB_ERROR_INVALID_ARGUMENT, "src has 6 elements");
    CHECK_THROWS(Buffer::wrap(one_to_six, {2, 4}), DTB_ERROR_INVALID_ARGUMENT, "but it needs 8");

    const int64_t rows = 2, minus_one = -1;
    CHECK(Buffer(DType::int8, {rows, 3, uint8_t{4}}).shape() == (Shape{2, 3, 4}));
    CHECK(Buffer(DType::int8, std::vector{rows, rows}).reshape(std::list{4, 1}).shape() == (Shape{4, 1}));
    CHECK_THROWS(buffer.reshape({minus_one, 2}), DTB_ERROR_OUT_OF_RANGE, "is -1");
    CHECK_THROWS(buffer.get<dtb::bfloat16>(std::array{rows, minus_one}), DTB_ERROR_OUT_OF_RANGE, "is -1");
    CHECK_EQ(Buffer(DType::int8, std::vector(DTB_MAX_RANK, 1)).rank(), DTB_MAX_RANK);
    CHECK_THROWS(Buffer(DType::int8, std::vector(DTB_MAX_RANK + 1, 1)), DTB_ERROR_OUT_OF_RANGE, "limit of 32");
}

static void views_and_copies() {
    Buffer matrix = Buffer::from_data(one_to_six, DType::float16, {2, 3});
    CHECK(values_of(matrix.permute({1, 0}).to<double>()) == (std::vector{1, 4, 2, 5, 3, 6}));
    CHECK(values_of(matrix.reshape({3, 2}).slice(1, 1, 1)) == (std::vector{2, 4, 6}));
    CHECK(values_of(matrix.view(0, 2).bitcast(DType::uint16)) == (std::vector{0x3c00, 0x4000}));
    CHECK_THROWS(matrix.slice(2, 0, 1), DTB_ERROR_OUT_OF_RANGE, "dtb_buffer_slice");

    matrix.slice(1, 0, 1).fill(0);
    matrix.write(4, std::array{8.0, 9.0});
    CHECK(values_of(matrix) == (std::vector{0, 2, 3, 0, 8, 9}) && matrix.count_nonzero() == 4);
    matrix.slice(0, 0, 1).copy_from(matrix.slice(0, 1, 1));
    CHECK(values_of(matrix) == (std::vector{0, 8, 9, 0, 8, 9}));
    CHECK(to_string(matrix.view(1, 2).to<int>()).find("[8, 9]") != std::string::npos);
    matrix.reset({2});
    CHECK(values_of(matrix) == (std::vector{0, 0}));
}

static void typed_access_is_checked() {
    Buffer matrix = Buffer::wrap(one_to_six, {2, 3}).to<dtb::bfloat16>(), transposed = matrix.permute({1, 0});
    CHECK_EQ(transposed.get<dtb::bfloat16>({2, 0}).bits(), 0x4040);
    transposed.set<dtb::bfloat16>({0, 1}, dtb::bfloat16(-2.0));
    matrix.elements_mut<dtb::bfloat16>()[5] = dtb::bfloat16(0.5);
    auto elements = matrix.elements<dtb::bfloat16>();
    CHECK(elements.size() == 6 && elements[3].bits() == 0xc000 && elements[5].bits() == 0x3f00);

    CHECK_THROWS(matrix.get<uint16_t>({0, 0}), DTB_ERROR_INVALID_ARGUMENT, "uint16, but the buffer holds bfloat16");
    CHECK_THROWS(matrix.set<float>({0, 0}, 1), DTB_ERROR_INVALID_ARGUMENT, "T is float32");
    CHECK_THROWS(matrix.elements<dtb::float16>(), DTB_ERROR_INVALID_ARGUMENT, "T is float16");
    CHECK_THROWS(matrix.get<dtb::bfloat16>({0, 3}), DTB_ERROR_OUT_OF_RANGE, "index[1] is 3");
    CHECK_THROWS(matrix.get<dtb::bfloat16>({1}), DTB_ERROR_INVALID_ARGUMENT, "index has 1");
    CHECK_THROWS(transposed.elements<dtb::bfloat16>(), DTB_ERROR_UNSUPPORTED, "not contiguous");

    Buffer constant = Buffer::wrap(one_to_six, {6}), empty(DType::float32, {3, 0});
    CHECK(constant.elements<float>().data() == one_to_six && empty.elements_mut<float>().size() == 0);
    CHECK_THROWS(constant.elements_mut<float>(), DTB_ERROR_READ_ONLY, "read-only");
    CHECK_THROWS(constant.set<float>({0}, 1), DTB_ERROR_READ_ONLY, "read-only");

    uint8_t truth = 2;
    Buffer flags = Buffer::wrap(dtb::Span(&truth, 1), {1}).bitcast(DType::bool_);
    CHECK_EQ(dtb::cast<int>(flags.get<bool>({0})), 1);
}

static void memory_is_described() {
    Buffer constant = Buffer::wrap(one_to_six, {2, 3}), copy = constant.to<double>(), column = copy.slice(1, 1, 1);
    CHECK(constant.data() == one_to_six && !constant.data_mut() && copy.data_mut() == copy.data());
    CHECK(constant.byte_count() == 24 && column.byte_count() == 16 && Buffer().byte_count() == 0);
    CHECK(copy.is_contiguous() && !column.is_contiguous());
    CHECK_THROWS(column.any_elements(), DTB_ERROR_UNSUPPORTED, "not contiguous");
    CHECK_THROWS(constant.any_elements_mut(), DTB_ERROR_READ_ONLY, "read-only");
    Buffer text = copy.to(DType::utf8);
    CHECK_THROWS(text.any_elements(), DTB_ERROR_UNSUPPORTED, "utf8");
}

static void steps_look_ups_and_losses() {
    Buffer table = Buffer::from_data(one_to_six, DType::bfloat16, {3, 2}), rows(DType::float32, {2, 2});
    CHECK(values_of(table.step(0, -2)) == (std::vector{5, 6, 1, 2}));
    CHECK_THROWS(table.read_only().fill(0), DTB_ERROR_READ_ONLY, "dtb_buffer_fill");
    rows.take_from(table, std::array<int64_t, 2>{2, 1});
    CHECK(values_of(Buffer::from_dlpack_unversioned(rows.to_dlpack_unversioned())) == (std::vector{5, 6, 3, 4}));
    CHECK_THROWS(rows.take_from(table, std::array{0, 3}), DTB_ERROR_OUT_OF_RANGE, "dtb_buffer_take");

    Buffer narrow(DType::float4_e2m1fn, {3, 2});
    dtb::Loss loss;
    narrow.copy_from_with_loss(table, loss, dtb::Rounding::up);
    CHECK(values_of(narrow) == (std::vector{1, 2, 3, 4, 6, 6}) && loss.count == 6 && loss.inexact == 1);
}

static void packed_elements_are_reached_by_value() {
    uint8_t bytes[] = {0x21, 0xf3};
    Buffer packed = Buffer::wrap(dtb::AnySpan(DType::int4, bytes, 3), {3});
    CHECK(packed.byte_count() == 2 && packed.is_aligned() && packed.get<dtb::int4_t>({1}) == 2);
    packed.set<dtb::int4_t>({1}, dtb::int4_t(-8));
    CHECK(bytes[0] == 0x81 && bytes[1] == 0xf3 && packed.any_elements().size() == 3);
    CHECK(values_of(Buffer::from_data(packed.any_elements(), DType::float32, {3})) == (std::vector{1, -8, 3}));
}

static void an_unaligned_file_is_read_by_value() {
    char path[] = "/tmp/dtypebuf-XXXXXX";
    int file = mkstemp(path);
    CHECK(write(file, "", 1) == 1 && write(file, one_to_six, sizeof one_to_six) == sizeof one_to_six);
    CHECK(close(file) == 0);
    Buffer mapped = Buffer::map_file(path, 1, DType::float32, {6});
    CHECK(mapped.get<float>({4}) == 5);
    CHECK_THROWS(mapped.elements<float>(), DTB_ERROR_UNSUPPORTED, "not aligned");
    CHECK(!mapped.is_aligned() && mapped.to<float>().is_aligned());
    std::vector<int> values(6);
    dtb::convert(mapped.any_elements(), values);
    CHECK(values == (std::vector{1, 2, 3, 4, 5, 6}));
    CHECK_THROWS(mapped.flush(), DTB_ERROR_INVALID_ARGUMENT, "dtb_buffer_flush");
    mapped = Buffer(); // Windows removes no file that is mapped.
    CHECK(unlink(path) == 0);
    CHECK_THROWS(Buffer::map_file(path, 0, DType::float32, {6}), DTB_ERROR_IO, path);
}

static void a_workspace_waits_for_its_buffers() {
    dtb::Workspace workspace(4096);
    dtb::BufferOptions options;
    options.workspace = workspace.handle();
    Buffer buffer = Buffer::wrap(one_to_six, {6}).to<int8_t>({}, options);
    CHECK_THROWS(workspace.reset(), DTB_ERROR_BUSY, "dtb_workspace_reset");
    buffer = Buffer();
    workspace.reset();
}

static void only_true_bools_are_lent() {
    uint8_t bytes[] = {0, 1, 2};
    const dtb::Buffer foreign = dtb::Buffer::wrap(dtb::AnySpan(dtb::DType::bool_, bytes, 3), {3});
    CHECK_THROWS(foreign.elements<bool>(), DTB_ERROR_UNSUPPORTED, "other than 0 and 1");
    const dtb::Buffer copy = foreign.to<bool>();
    CHECK(!copy.elements<bool>()[0] && copy.elements<bool>()[2]);
}

int main() {
    only_true_bools_are_lent();
    a_handle_has_one_owner();
    shapes_are_lists_or_ranges();
    views_and_copies();
    typed_access_is_checked();
    memory_is_described();
    steps_look_ups_and_losses();
    packed_elements_are_reached_by_value();
    an_unaligned_file_is_read_by_value();
    a_workspace_waits_for_its_buffers();
}
