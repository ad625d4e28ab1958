/* The compiler's 16-bit floats, and Eigen's through ElementTraits. Their own conversions give the expected values. */
#include <Eigen/Core>
#include <dtypebuf.hpp>
#if __cplusplus > 202002
#include <stdfloat>
#endif

#include "../check.h"

template <>
struct dtb::ElementTraits<Eigen::half> {
    static constexpr dtb::DType dtype = dtb::DType::float16;
};

template <>
struct dtb::ElementTraits<Eigen::bfloat16> {
    static constexpr dtb::DType dtype = dtb::DType::bfloat16;
};

template <class T>
static void works_as_an_element() {
    const float values[] = {1, -3.14159f, 2049, 1e-6f};
    std::vector<T> narrow(4);
    dtb::convert(values, narrow);
    dtb::Buffer buffer = dtb::Buffer::wrap(narrow, {2, 2}), copy = dtb::Buffer::wrap(values, {4}).to<T>();
    for (size_t i = 0; i < 4; i++) {
        const T expected = T(values[i]);
        CHECK(narrow[i] == expected && buffer.get<T>({i / 2, i % 2}) == expected && copy.elements<T>()[i] == expected);
        CHECK(dtb::cast<T>(values[i]) == expected && dtb::cast<float>(expected) == float(expected));
    }
}

int main() {
    works_as_an_element<Eigen::half>();
    works_as_an_element<Eigen::bfloat16>();
    works_as_an_element<_Float16>();
#if __GNUC__ >= 13 || __clang_major__ >= 17
    works_as_an_element<__bf16>();
#endif
#if __cplusplus > 202002
    works_as_an_element<std::float16_t>();
    works_as_an_element<std::bfloat16_t>();
    works_as_an_element<std::float32_t>();
#endif

    using Matrix = Eigen::Matrix<Eigen::half, 2, 2>;
    const Matrix matrix = Matrix::Constant(Eigen::half(1.5f));
    double wide[4];
    dtb::convert(matrix, wide);
    CHECK(wide[3] == 1.5);
}
