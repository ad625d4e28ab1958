/* The schemes and the ggml blocks of dtypebuf.hpp. */
#include <array>

#include "check.hpp"

using dtb::DType;
using dtb::Scheme;
using Bytes = std::vector<uint8_t>;

static_assert(Scheme::mxfp4().block[2] == 32 && Scheme::mxfp4().scale_dtype() == DType::float8_e8m0fnu);
static_assert(Scheme::mxfp8().code_dtype() == DType::float8_e4m3fn && Scheme::mxint8().tensor_scale == 1 / 64.f);
static_assert(Scheme::nvfp4(2).tensor_scale == 2 && Scheme::by_tile(DType::int8, 3, 4).block[1] == 3);

static const std::vector<float> rows = {127, -3, 0.25f, 254, 6, -2};

static void typed_ranges_round_trip() {
    constexpr Scheme scheme = Scheme::by_row(DType::int8).with_scale_type(DType::float16);
    std::vector<int8_t> codes(6);
    std::vector<dtb::float16> scales(scheme.scale_count({2, 3}));
    dtb::Loss loss;
    scheme.quantize(rows, {2, 3}, {codes, scales}, {}, &loss);
    CHECK(codes == (std::vector<int8_t>{127, -3, 0, 127, 3, -1}) && loss.zeroed == 1 && loss.max_error == 0.25);
    CHECK(scales == (std::vector{dtb::float16(1.0), dtb::float16(2.0)}));

    std::vector<double> back(6);
    scheme.dequantize({codes, scales}, {2, 3}, back);
    CHECK(back == (std::vector<double>{127, -3, 0, 254, 6, -2}));

    const std::array given = {dtb::float16(2.0), dtb::float16(4.0)};
    scheme.quantize_with_scales(rows, {2, 3}, {codes, given}, dtb::Rounding::up);
    CHECK(codes == (std::vector<int8_t>{64, -1, 1, 64, 2, 0}));
    scheme.quantize(rows, {2, 3}, {nullptr, scales}, {}, &loss);
    CHECK(loss.count == 12 && dtb::abs_max(rows) == 254);
}

static void packed_codes_are_bytes() {
    const Scheme scheme = Scheme::by_group(DType::uint4, 3).with_scale_rule(dtb::ScaleRule::range);
    const std::array<float, 3> values = {-10, 4, 20};
    Bytes codes(2);
    std::byte zero_point[1];
    float scale[1];
    scheme.quantize(values, {3}, {codes, scale, zero_point});
    CHECK(codes == (Bytes{0x70, 0x0f}) && scale[0] == 2 && zero_point[0] == std::byte{5});

    std::array<float, 3> back;
    scheme.dequantize({dtb::AnySpan(DType::uint4, codes, 3), scale, zero_point}, {3}, back);
    CHECK(back == values);
    CHECK_THROWS(scheme.dequantize({codes, scale}, {3}, back), DTB_ERROR_NULL_POINTER, "zero_points");
}

static void each_range_is_checked() {
    const Scheme scheme = Scheme::by_row(DType::int8);
    const dtb_status invalid = DTB_ERROR_INVALID_ARGUMENT;
    int8_t codes[6] = {};
    float scales[2] = {}, five[5] = {};
    CHECK_THROWS(scheme.quantize(five, {2, 3}, {codes, scales}), invalid, "src has 5 elements, but it needs 6");
    CHECK_THROWS(scheme.quantize(rows, {3, 2}, {codes, scales}), invalid, "scales has 2 elements, but it needs 3");
    CHECK_THROWS(scheme.quantize(rows, {2, 3}, {five, scales}), invalid, "codes holds float32, but it needs int8");
    CHECK_THROWS(scheme.quantize(rows, {2, 3}, {Bytes(5), scales}), invalid, "codes has 5 bytes, but it needs 6");
    CHECK_THROWS(scheme.quantize(rows, {2, 3}, {Bytes(), scales}), invalid, "codes has 0 bytes");
    CHECK_THROWS(scheme.dequantize({codes, scales, codes}, {2, 3}, five), invalid, "zero_points has 6 elements");
    CHECK_THROWS(scheme.dequantize({codes, scales}, {2, 3}, five), invalid, "dst has 5 elements");
    CHECK_THROWS(scheme.with_tensor_scale(-1).scale_count({2, 3}), invalid, "tensor_scale");

    const int negative = -1;
    CHECK_THROWS(Scheme::by_group(DType::int8, negative), DTB_ERROR_OUT_OF_RANGE, "is -1");
    CHECK_THROWS(Scheme::by_tile(DType::int8, negative, 2), DTB_ERROR_OUT_OF_RANGE, "is -1");
    CHECK_THROWS(Scheme(DType::int8, {1, 1, negative}), DTB_ERROR_OUT_OF_RANGE, "is -1");
    CHECK_EQ(Scheme(DType::int8, std::array<size_t, 3>{1, 1, 2}).scale_count({2, 3}), 4);
}

static void ggml_blocks_round_trip() {
    using dtb::ggml::Type;
    std::vector<int> values(32, -5), back(32);
    values[1] = 127;
    Bytes block(dtb::ggml::byte_count(Type::q8_0, 32));
    dtb::ggml::quantize(values, block, Type::q8_0);
    CHECK(block.size() == 34 && block[0] == 0x00 && block[1] == 0x3c && block[2] == 0xfb && block[3] == 127);
    dtb::ggml::dequantize(block, Type::q8_0, back);
    CHECK(back == values);

    dtb::Loss loss;
    dtb::ggml::quantize(values, nullptr, Type::q4_0, {}, &loss);
    CHECK(loss.count == 32 && loss.zeroed == 31);
    CHECK_THROWS(dtb::ggml::dequantize(block, Type::q4_0, back), DTB_ERROR_INVALID_ARGUMENT, "but it needs 18");
    CHECK_THROWS(dtb::ggml::quantize(rows, block, Type::q8_0), DTB_ERROR_INVALID_ARGUMENT, "dtb_ggml_byte_count");
}

int main() {
    typed_ranges_round_trip();
    packed_codes_are_bytes();
    each_range_is_checked();
    ggml_blocks_round_trip();
}
