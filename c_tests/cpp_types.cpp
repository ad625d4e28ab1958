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
    for (dtb_dtype dtype = DTB_BOOL; dtype < DTB_UTF8; dtype++) {
        auto [found, size] = dtb::visit(DType(dtype), [](auto tag) {
            using T = typename decltype(tag)::type;
            return std::pair(dtb::dtype_of<T>, sizeof(T));
        });
        CHECK_EQ(found, dtype);
        CHECK_EQ(8 * size, dtb_dtype_bits(dtype));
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

    dtb::Loss loss;
    for (int pass = 0; pass < 2; pass++) dtb::convert_with_loss(values, halves, loss);
    CHECK(loss.count == 8 && loss.overflowed == 2 && loss.zeroed == 2 && loss.max_error == 1);
    CHECK_THROWS(dtb::convert_with_loss(values, integers, loss), DTB_ERROR_INVALID_ARGUMENT, "dst has 3");
}

int main() {
    names_match_the_library();
    visit_finds_the_type();
    values_round_once();
    ranges_convert();
}
