/* Mistakes that must not compile. The check looks for each line's words among the compiler's errors. */
#include <dtypebuf.hpp>

struct Wide {
    int bits;
};

template <>
struct dtb::ElementTraits<Wide> {
    static constexpr dtb::DType dtype = dtb::DType::float16;
};

void mistakes(dtb::Buffer &buffer, std::vector<dtb::int4_t> &unpacked) {
    buffer.read(0, unpacked);                       // says: an array of this type is not packed
    buffer.elements<dtb::float4_e2m1fn>();          // says: packed elements have no addresses
    buffer.fill('a');                               // says: specialise dtb::ElementTraits
    buffer.fill(Wide{});                            // says: differ in size
    buffer.reshape({2.5});                          // says: is an integer
    dtb::Buffer::wrap(std::vector<float>(1), {1});  // says: the buffer would outlive

    dtb::AnySpan(dtb::DType::int4, std::vector<char>(1), 2);  // says: the span would outlive
}
