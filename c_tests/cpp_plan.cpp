/* The plans of dtypebuf.hpp. */
#include <array>

#include "check.hpp"

using dtb::DType;
using dtb::Plan;
using dtb::ggml::Type;
using Bytes = std::vector<uint8_t>;
using Floats = std::vector<float>;

static const dtb_status INVALID = DTB_ERROR_INVALID_ARGUMENT;

static void a_scheme_with_gaps() {
    dtb::PlanOptions options;
    options.code_stride = 3, options.scale_stride = 8;
    const auto scheme = dtb::Scheme::by_row(DType::uint4).with_zero_point(8).with_narrow_range();
    const Plan plan = Plan::scaled(DType::float32, scheme, 3, options);
    Bytes codes(5, 0xee);
    Floats scales(3), back(2);
    plan.encode(Floats{14, -14, 4}, {codes, scales}, {1, 1, 0, 3});
    CHECK(codes == (Bytes{0xee, 0xee, 0xee, 0x1f, 0xea}) && scales == (Floats{0, 0, 2}));
    plan.decode({codes, scales}, back, {1, 1, 1, 2});
    CHECK(back == (Floats{-14, 4}));

    CHECK_THROWS(plan.decode({codes, scales}, back, {2, 1, 0, 2}), INVALID, "codes has 5 bytes, but it needs 7");
    scales.pop_back();
    CHECK_THROWS(plan.decode({codes, scales}, back, {1, 1, 0, 2}), INVALID, "scales has 8 bytes, but it needs 12");
    CHECK_THROWS(plan.decode({codes, scales}, back, {0, 1, 0, 3}), INVALID, "values has 8 bytes, but it needs 12");
    CHECK_THROWS(plan.decode({codes}, back, {0, 1, 0, 2}), DTB_ERROR_NULL_POINTER, "scales");
    std::array<double, 2> wide;
    CHECK_THROWS(plan.decode({codes, scales}, wide, {0, 1, 0, 2}), INVALID, "values holds float64");
}

static void a_cast_with_strided_values() {
    dtb::PlanOptions options;
    options.convert = dtb::Overflow::saturate;
    const Plan plan = Plan::cast(DType::float32, DType::float16, 2, options);
    std::vector<dtb::float16> codes(4);
    plan.encode(Floats{1e9f, 7, 7, 2}, {codes}, {0, 2, 1, 1}, 3 * sizeof(float));
    CHECK(codes[1].bits() == 0x7bff && codes[3].bits() == 0x4000 && codes[0].bits() == 0 && codes[2].bits() == 0);
    CHECK_THROWS(plan.encode(Floats(3), {codes}, {0, 2, 1, 1}, 3 * sizeof(float)), INVALID, "needs 16");
}

static void ggml_blocks() {
    const Plan plan = Plan::ggml(DType::float32, Type::q8_0, 64);
    Floats values(32), back(1);
    values[5] = 127;
    Bytes blocks(68);
    plan.encode(values, {blocks}, {0, 1, 32, 32});
    plan.decode({blocks}, back, {0, 1, 37, 1});
    CHECK(blocks[34 + 2 + 5] == 127 && back[0] == 127);
    CHECK_THROWS(plan.decode({blocks}, back, {1, 1, 0, 1}), INVALID, "codes has 68 bytes, but it needs 102");

    dtb::PlanOptions options;
    options.importance = {values.data(), values.size()};
    CHECK_THROWS(Plan::ggml(DType::float32, Type::q4_0, 64, options), INVALID, "importance has 32 elements");

    for (dtb_ggml_type type = 0; type < 64; type++) {
        std::size_t length = dtb::ggml::block_length(Type(type)), bytes;
        if (dtb_ggml_byte_count(type, 256, &bytes) != DTB_OK) continue;
        CHECK_OK(dtb_ggml_byte_count(type, length, &bytes));
        CHECK(dtb_ggml_byte_count(type, length / 2, &bytes) != DTB_OK);
    }
}

int main() {
    a_scheme_with_gaps();
    a_cast_with_strided_values();
    ggml_blocks();
}
