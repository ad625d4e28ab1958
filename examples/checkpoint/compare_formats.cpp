// Prints, as a Markdown table, what each format would lose of the linear layers in a safetensors file.
#include <cmath>
#include <cstdio>
#include <functional>

#include "safetensors.hpp"

using dtb::Buffer;
using dtb::DType;
using dtb::Scheme;

struct Format {
    const char *name;
    // Adds a matrix's loss, and returns the bytes that it would take. With no destination, a call only measures.
    std::function<size_t(const Buffer &, dtb::Loss &)> measure;
};

static const dtb::ConvertOptions from_file{dtb::SrcOrder::little};

static auto cast_to(DType dtype) {
    return [=](const Buffer &matrix, dtb::Loss &loss) {
        dtb::AnySpan<void> nowhere(dtype, nullptr, matrix.count());
        dtb::convert_with_loss(matrix.any_elements(), nowhere, loss, from_file);
        return dtb::byte_count(dtype, matrix.count());
    };
}

static auto scaled(Scheme scheme) {
    return [=](const Buffer &matrix, dtb::Loss &loss) {
        std::vector<std::byte> scales(dtb::byte_count(scheme.scale_dtype(), scheme.scale_count(matrix.shape())));
        scheme.quantize(matrix.any_elements(), matrix.shape(), {nullptr, scales}, from_file, &loss);
        return dtb::byte_count(scheme.code_dtype(), matrix.count()) + scales.size();
    };
}

static size_t nvfp4(const Buffer &matrix, dtb::Loss &loss) {
    return scaled(Scheme::nvfp4(dtb::abs_max(matrix.any_elements(), from_file) / 2688))(matrix, loss) + sizeof(float);
}

static auto blocks(dtb::ggml::Type type) {
    return [=](const Buffer &matrix, dtb::Loss &loss) {
        dtb::ggml::quantize(matrix.any_elements(), nullptr, type, from_file, &loss);
        return dtb::ggml::byte_count(type, matrix.count());
    };
}

static const Format formats[] = {
    {"f16", cast_to(DType::float16)},
    {"bf16", cast_to(DType::bfloat16)},
    {"ggml Q8_0", blocks(dtb::ggml::Type::q8_0)},
    {"int8 by row", scaled(Scheme::by_row(DType::int8))},
    {"e4m3 by row", scaled(Scheme::by_row(DType::float8_e4m3fn))},
    {"e4m3 by 128 x 128", scaled(Scheme::by_tile(DType::float8_e4m3fn, 128, 128))},
    {"MXFP8", scaled(Scheme::mxfp8())},
    {"e4m3 with no scale", cast_to(DType::float8_e4m3fn)},
    {"ggml Q5_0", blocks(dtb::ggml::Type::q5_0)},
    {"ggml Q4_0", blocks(dtb::ggml::Type::q4_0)},
    {"NVFP4", nvfp4},
    {"int4 by 32, f16 scales", scaled(Scheme::by_group(DType::int4, 32).with_scale_type(DType::float16))},
    {"MXFP4", scaled(Scheme::mxfp4())},
};

// Embeddings are seldom quantised, and ggml needs whole blocks.
static std::vector<Buffer> map_linear_layers(const std::string &path) {
    std::vector<Buffer> layers;
    for (const auto &[name, type, shape, count, position] : safetensors::read_header(InputFile(path)).tensors)
        if (type->float_dtype && count && shape.size() == 2 && shape[1] % 32 == 0 && name.find("embed") == name.npos)
            layers.push_back(Buffer::map_file(path, position, *type->float_dtype, shape));
    safetensors::require(!layers.empty(), path + " has no linear layers");
    return layers;
}

int main(int argc, char **argv) try {
    if (argc != 2) return std::fputs("usage: compare_formats FILE.safetensors\n", stderr), 2;
    const std::vector<Buffer> layers = map_linear_layers(argv[1]);

    std::puts("| Format | Bits per weight | Error | Weights zeroed |\n|---|--:|--:|--:|");
    for (const auto &[name, measure] : formats) {
        dtb::Loss loss;
        double bits = 0;
        for (const Buffer &layer : layers) bits += 8.0 * measure(layer, loss);
        double error = loss.sum_squared_source > 0 ? std::sqrt(loss.sum_squared_error / loss.sum_squared_source) : 0;
        std::printf("| %s | %.2f | %.2f%% | %.2f%% |\n", name, bits / loss.count, 100 * error,
                    100.0 * loss.zeroed / loss.count);
    }
} catch (const std::exception &error) {
    std::fprintf(stderr, "compare_formats: %s\n", error.what());
    return 1;
}
