// ggml's blocks, as ranges of bytes. SPDX-License-Identifier: MIT
#ifndef DTYPEBUF_GGML_HPP
#define DTYPEBUF_GGML_HPP

#include <cstddef>

#include "options.hpp"
#include "storage.hpp"

DTB_DETAIL_BEGIN
namespace ggml {

/// GGUF's own numbers. dtypebuf.h says which are only dequantised.
enum class Type : dtb_ggml_type {
    q4_0 = DTB_GGML_Q4_0,
    q4_1 = DTB_GGML_Q4_1,
    q5_0 = DTB_GGML_Q5_0,
    q5_1 = DTB_GGML_Q5_1,
    q8_0 = DTB_GGML_Q8_0,
    q8_1 = DTB_GGML_Q8_1,
    q2_k = DTB_GGML_Q2_K,
    q3_k = DTB_GGML_Q3_K,
    q4_k = DTB_GGML_Q4_K,
    q5_k = DTB_GGML_Q5_K,
    q6_k = DTB_GGML_Q6_K,
    q8_k = DTB_GGML_Q8_K,
    iq4_nl = DTB_GGML_IQ4_NL,
    iq4_xs = DTB_GGML_IQ4_XS,
    tq1_0 = DTB_GGML_TQ1_0,
    tq2_0 = DTB_GGML_TQ2_0,
    mxfp4 = DTB_GGML_MXFP4,
    nvfp4 = DTB_GGML_NVFP4,
    q1_0 = DTB_GGML_Q1_0,
    q2_0 = DTB_GGML_Q2_0,
};

/// The elements in a block.
constexpr std::size_t block_length(Type type) noexcept {
    switch (type) {
    case Type::q4_0: case Type::q4_1: case Type::q5_0: case Type::q5_1: case Type::q8_0: case Type::q8_1:
    case Type::iq4_nl: case Type::mxfp4: return 32;
    case Type::nvfp4: case Type::q2_0: return 64;
    case Type::q1_0: return 128;
    default: return 256;
    }
}

/// The bytes that `count` elements take, which must be a whole number of blocks.
inline std::size_t byte_count(Type type, std::size_t count) {
    return impl::output<std::size_t>(dtb_ggml_byte_count, dtb_ggml_type(type), count);
}

/// With nullptr for the blocks, it only measures.
template <class Src>
void quantize(const Src &src, impl::Storage<void> blocks, Type type, const ConvertOptions &options = {},
              Loss *loss = nullptr) {
    const auto from = impl::erase(src);
    void *to = blocks.bytes("dtb::ggml::quantize", "blocks", byte_count(type, from.size()));
    impl::call(dtb_ggml_quantize, from.data(), impl::raw(from.dtype()), from.size(), to, dtb_ggml_type(type),
               &options, loss);
}

template <class Dst>
void dequantize(impl::Storage<const void> blocks, Type type, Dst &&dst, const ConvertOptions &options = {}) {
    const auto to = impl::erase(dst);
    const void *from = blocks.bytes("dtb::ggml::dequantize", "blocks", byte_count(type, to.size()));
    impl::call(dtb_ggml_dequantize, from, dtb_ggml_type(type), to.size(), to.data(), impl::raw(to.dtype()),
               &options);
}

}  // namespace ggml
DTB_DETAIL_END

#endif
