/* The value types, traits and conversions of dtypebuf.hpp. */
#include <array>
#include <cmath>
#include <set>

#include "check.hpp"

using dtb::DType;

template <class Float, class Bits>
constexpr bool is_kept_from_integers =
    !std::is_constructible_v<Float, Bits> && !std::is_constructible_v<Float, int> &&
    !std::is_constructible_v<Bits, Float> && !std::is_constructible_v<int, Float> &&
    !std::is_constructible_v<bool, Float> && !std::is_convertible_v<float, Float> &&
    !std::is_convertible_v<Float, float> && std::is_trivial_v<Float> && sizeof(Float) == sizeof(Bits);

static_assert(is_kept_from_integers<dtb::float16, uint16_t> && is_kept_from_integers<dtb::bfloat16, uint16_t>);
static_assert(is_kept_from_integers<dtb::float8_e4m3fn, uint8_t> && is_kept_from_integers<dtb::float8_e5m2, uint8_t>);
static_assert(!std::is_constructible_v<dtb::float16, dtb::bfloat16>);
static_assert(dtb::float16::from_bits(0x3c00).bits() == 0x3c00 && dtb::bfloat16{}.bits() == 0);

static_assert(std::is_convertible_v<dtb::Span<float>, dtb::Span<const float>>);
static_assert(!std::is_constructible_v<dtb::Span<float>, dtb::Span<const float>>);

static_assert(dtb::impl::is_borrowed<std::vector<int> &> && dtb::impl::is_borrowed<const dtb::Span<int>>);
static_assert(!dtb::impl::is_borrowed<const std::vector<int>> && !dtb::impl::is_borrowed<std::array<const int, 1>>);

#define ROUND_TRIPS(name, Type) \
    static_assert(dtb::dtype_of<const Type> == DType::name && std::is_same_v<dtb::type_of<DType::name>, Type>);
DTB_FOR_EACH_DTYPE(ROUND_TRIPS)
static_assert(dtb::dtype_of<long long> == DType::int64 && dtb::dtype_of<unsigned long long> == DType::uint64);
static_assert(sizeof(dtb::type_of<dtb::dtype_of<long>>) == sizeof(long));

static void names_match_the_library() {
    std::set<DType> listed;
#define HAS_ITS_NAME(name, Type)                       \
    CHECK(dtb::dtype_from_name(#name) == DType::name); \
    listed.insert(DType::name);
    DTB_FOR_EACH_DTYPE(HAS_ITS_NAME)
    for (dtb_dtype dtype = 0; dtype < 100; dtype++) CHECK_EQ(listed.count(DType(dtype)), dtb_dtype_bits(dtype) > 0);

    CHECK(to_string(DType::bfloat16) == "bfloat16" && to_string(DType::utf8) == "utf8");
    CHECK_THROWS(dtb::dtype_from_name("real"), DTB_ERROR_INVALID_ARGUMENT, "\"real\"");
    CHECK_THROWS(dtb::dtype_from_name(std::string("int8\0x", 6)), DTB_ERROR_INVALID_ARGUMENT, "NUL");
}

static void visit_finds_the_type() {
    for (dtb_dtype dtype = DTB_BOOL; dtype <= DTB_F8_E8M0; dtype++) {
        if (dtype == DTB_UTF8) continue;
        auto [found, size] = dtb::visit(DType(dtype), [](auto tag) {
            using T = typename decltype(tag)::type;
            return std::pair(dtb::dtype_of<T>, sizeof(T));
        });
        CHECK_EQ(found, dtype);
        CHECK_EQ(size, (dtb_dtype_bits(dtype) + 7) / 8);
        CHECK_EQ(dtb::is_packed(DType(dtype)), dtb_dtype_bits(dtype) < 8);
    }
    CHECK_THROWS(dtb::visit(DType::utf8, [](auto) {}), DTB_ERROR_UNSUPPORTED, "dtype is utf8");
}

static void values_round_once() {
    CHECK_EQ(dtb::float16(1.5f).bits(), 0x3e00);
    CHECK_EQ(dtb::bfloat16(1.5f).bits(), 0x3fc0);
    CHECK_EQ(dtb::float8_e4m3fn(1.5f).bits(), 0x3c);
    CHECK_EQ(dtb::float8_e5m2(1.5f).bits(), 0x3e);
    CHECK_EQ(dtb::float8_e4m3fnuz(1.5f).bits(), 0x44);
    CHECK_EQ(dtb::float8_e5m2fnuz(1.5f).bits(), 0x42);
    CHECK_EQ(dtb::float16(1 + 0x1p-11 + 0x1p-40).bits(), 0x3c01);  // By way of float, it would be a tie.
    CHECK(float(dtb::float16::from_bits(0x7bff)) == 65504 && double(dtb::bfloat16::from_bits(0xc040)) == -3);

    CHECK_EQ(dtb::cast<dtb::float16>(3).bits(), 0x4200);
    CHECK_EQ(dtb::cast<int>(dtb::float16::from_bits(0xc3ff)), -3);
    CHECK_EQ(dtb::cast<dtb::bfloat16>(dtb::float16(2.0)).bits(), 0x4000);
    dtb::ConvertOptions options;
    options.overflow = DTB_OVERFLOW_SATURATE;
    CHECK_EQ(dtb::cast<dtb::float8_e4m3fn>(1e6, options).bits(), 0x7e);
    options.rounding = 99;
    CHECK_THROWS(dtb::cast<float>(1, options), DTB_ERROR_INVALID_ARGUMENT, "rounding is 99");
}

static void ranges_convert() {
    const float values[] = {1, 2049, 1e6f, 1e-9f};
    std::vector<dtb::float16> halves(4);
    dtb::convert(values, halves);
    const uint16_t expected[] = {0x3c00, 0x6800, 0x7c00, 0};
    CHECK(!memcmp(halves.data(), expected, sizeof expected));

    std::array<long long, 3> integers{};
    dtb::convert(dtb::Span(halves.data(), 2), dtb::Span(&integers[1], 2));
    CHECK((integers == std::array<long long, 3>{0, 1, 2048}));
    CHECK_THROWS(dtb::convert(values, integers), DTB_ERROR_INVALID_ARGUMENT, "dst has 3 elements, but it needs 4");
    dtb::convert(std::vector<double>(), std::vector<float>());

    float wide[4];
    dtb::bfloat16 brains[4];
    dtb::convert(halves, wide);
    dtb::convert(values, brains);
    CHECK(wide[1] == 2048 && brains[2].bits() == 0x4974);
    dtb::convert(brains, wide);
    CHECK(wide[2] == 999424);
    CHECK_THROWS(dtb::convert(dtb::Span<float>(nullptr, 4), halves), DTB_ERROR_NULL_POINTER, "dtb_convert: src");

    dtb::Loss loss;
    for (int pass = 0; pass < 2; pass++) dtb::convert_with_loss(values, halves, loss);
    CHECK(loss.count == 8 && loss.overflowed == 2 && loss.zeroed == 2 && loss.max_error == 1);
    CHECK_THROWS(dtb::convert_with_loss(values, integers, loss), DTB_ERROR_INVALID_ARGUMENT, "dst has 3");
}

static_assert(std::is_constructible_v<dtb::WorkspaceOptions, dtb::WhenFull, dtb::Allocation>);
static_assert(!std::is_constructible_v<dtb::ConvertOptions, dtb::WhenFull>);
static_assert(!std::is_constructible_v<dtb::ConvertOptions, int>);

static void each_typed_choice_reaches_the_library() {
    CHECK_EQ(dtb::cast<int>(1.25, dtb::Rounding::up), 2);
    CHECK_EQ(dtb::cast<int8_t>(300, {dtb::Threads{2}, dtb::Overflow::saturate}), 127);
    CHECK_EQ(dtb::cast<dtb::float16>(-INFINITY, dtb::Overflow::saturate_finite).bits(), 0xfc00);
    CHECK(!std::signbit(dtb::cast<float>(dtb::float16::from_bits(0xfe01), dtb::Nan::canonical)));
    CHECK_EQ(dtb::cast<uint16_t>(uint16_t{0x0102}, {dtb::SrcOrder::little, dtb::DstOrder::big}), 0x0201);
    CHECK_EQ(dtb::cast<uint16_t>(uint16_t{0x0102}, {dtb::SrcOrder::big, dtb::DstOrder::little}), 0x0201);

    constexpr dtb::ConvertOptions options{dtb::Rounding::stochastic, dtb::Seed{7, 9}, dtb::Threads{3}};
    static_assert(options.rounding == DTB_ROUND_STOCHASTIC && options.seed == 7 && options.first_index == 9);
    static_assert(options.threads == 3 && options.struct_size == sizeof(dtb_convert_options));
    dtb::ConvertOptions unsized;
    unsized.struct_size = 0;
    CHECK_THROWS(dtb::cast<float>(1, unsized), DTB_ERROR_INVALID_ARGUMENT, "struct_size");
}

static void losses_add_up_as_chunks_do() {
    const float first[] = {2049, 1e6f, NAN}, second[] = {1e-9f, 4098, INFINITY};
    dtb::float16 halves[3];
    dtb::Loss chunks, one, other;
    for (auto [values, loss] : {std::pair(&first, &one), std::pair(&second, &other)}) {
        dtb::convert_with_loss(*values, halves, *loss);
        dtb::convert_with_loss(*values, halves, chunks);
    }
    CHECK(&(one += other) == &one && !memcmp(&one, &chunks, sizeof one));
    CHECK(one.count == 6 && one.max_error == 2 && (other += one).max_error == 2);
}

static void any_span_takes_packed_and_unaligned_data() {
    const int values[] = {1, -2, 7};
    std::vector<std::byte> packed(dtb::byte_count(DType::int4, 3));
    dtb::convert(values, dtb::AnySpan(DType::int4, packed, 3));
    CHECK(packed == (std::vector{std::byte{0xe1}, std::byte{0x07}}));
    CHECK_THROWS(dtb::AnySpan(DType::int4, packed, 5), DTB_ERROR_INVALID_ARGUMENT, "has 2 bytes, but it needs 3");

    const uint8_t big_endian[] = {0, 0x3f, 0xc0};
    float value[1];
    dtb::convert(dtb::AnySpan(DType::bfloat16, big_endian + 1, 1), value, dtb::SrcOrder::big);
    CHECK(value[0] == 1.5f);
    CHECK_THROWS(dtb::AnySpan(DType::bfloat16, big_endian, 2), DTB_ERROR_INVALID_ARGUMENT, "has 3 bytes");

    CHECK(dtb::cast<dtb::int4_t>(9) == -7 && dtb::int4_t(9) == -7 && dtb::cast<float>(dtb::uint4_t(-1)) == 15);
    CHECK(dtb::float4_e2m1fn(-2.9).bits() == 0xd && dtb::float8_e8m0fnu(8.0).bits() == 130);
}

int main() {
    names_match_the_library();
    visit_finds_the_type();
    values_round_once();
    ranges_convert();
    each_typed_choice_reaches_the_library();
    losses_add_up_as_chunks_do();
    any_span_takes_packed_and_unaligned_data();
}
