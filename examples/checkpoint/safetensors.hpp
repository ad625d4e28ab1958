// A safetensors file is a little-endian 64-bit length, a JSON header of that length, then the tensors with no gaps.
#pragma once

#include <algorithm>
#include <dtypebuf.hpp>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>

#include "input_file.hpp"

namespace safetensors {

using nlohmann::json;
using std::to_string;

struct Type {
    const char *name;
    unsigned bits;
    std::optional<dtb::DType> float_dtype = {};  // Empty for the types that are only copied.
};

inline const Type types[] = {
    {"F64", 64, dtb::DType::float64}, {"F32", 32, dtb::DType::float32},
    {"F16", 16, dtb::DType::float16}, {"BF16", 16, dtb::DType::bfloat16},
    {"F8_E4M3", 8, dtb::DType::float8_e4m3fn}, {"F8_E4M3FNUZ", 8, dtb::DType::float8_e4m3fnuz},
    {"F8_E5M2", 8, dtb::DType::float8_e5m2}, {"F8_E5M2FNUZ", 8, dtb::DType::float8_e5m2fnuz},
    {"I64", 64}, {"I32", 32}, {"I16", 16}, {"I8", 8}, {"U64", 64}, {"U32", 32}, {"U16", 16}, {"U8", 8},
    {"BOOL", 8}, {"C64", 64}, {"F8_E8M0", 8}, {"F6_E2M3", 6}, {"F6_E3M2", 6}, {"F4", 4},
};

struct Tensor {
    std::string name;
    const Type *type = nullptr;
    std::vector<uint64_t> shape;
    uint64_t count = 1;
    uint64_t position = 0;  // In the file that it was read from.

    uint64_t byte_count() const { return count * type->bits / 8; }
};

struct Header {
    std::optional<std::map<std::string, std::string>> metadata;
    std::vector<Tensor> tensors;
};

// Text from a file, escaped so that it cannot break a line or steer a terminal.
inline std::string quote(const std::string &text) {
    return json(text).dump(-1, ' ', true, json::error_handler_t::replace);
}

inline void require(bool condition, const std::string &complaint) {
    if (!condition) throw std::runtime_error(complaint);
}

inline std::vector<uint64_t> read_sizes(const json &entry, const std::string &key) {
    auto is_size = [](const json &value) { return value.is_number_unsigned(); };
    auto list = entry.find(key);
    require(list != entry.end() && list->is_array() && std::all_of(list->begin(), list->end(), is_size),
            key + " is not a list of whole numbers from 0 up");
    return *list;
}

inline Tensor read_tensor(const std::string &name, const json &entry, uint64_t data_start, uint64_t data_size) try {
    require(entry.contains("dtype") && entry["dtype"].is_string(), "it has no dtype");
    std::string dtype = entry["dtype"];
    Tensor tensor{name, nullptr, read_sizes(entry, "shape")};
    for (const Type &type : types)
        if (dtype == type.name) tensor.type = &type;
    require(tensor.type, "its dtype " + quote(dtype) + " is unknown");
    for (uint64_t size : tensor.shape) {
        require(size == 0 || tensor.count <= UINT64_MAX / 64 / size, "its shape overflows");
        tensor.count *= size;
    }
    require(tensor.count * tensor.type->bits % 8 == 0, "its shape does not fill whole bytes");

    std::vector<uint64_t> span = read_sizes(entry, "data_offsets");
    require(span.size() == 2 && span[0] <= span[1], "data_offsets is not a start and an end");
    require(span[1] - span[0] == tensor.byte_count(), "its shape and dtype need " + to_string(tensor.byte_count()) +
                                                          " bytes, but it has " + to_string(span[1] - span[0]));
    require(span[1] <= data_size, "the file is truncated: its data has " + to_string(data_size) +
                                      " bytes, but this tensor ends at " + to_string(span[1]));
    tensor.position = data_start + span[0];
    return tensor;
} catch (const std::runtime_error &error) {
    throw std::runtime_error("tensor " + quote(name) + ": " + error.what());
}

// Gives the tensors in the order of their data.
inline Header read_header(const InputFile &file) try {
    constexpr uint64_t longest_header = 100'000'000;  // The format's own limit.
    uint64_t file_size = file.size(), length;
    require(file_size >= 8, "the file is truncated: it has " + to_string(file_size) + " bytes");
    file.read(0, reinterpret_cast<char *>(&length), 8);
    length = dtb::cast<uint64_t>(length, dtb::SrcOrder::little);
    require(length <= longest_header, "not a safetensors file: its first 8 bytes are not the length of a header");
    uint64_t end = 8 + length;
    require(end <= file_size, "the file is truncated: it has " + to_string(file_size) +
                                  " bytes, but its header ends at " + to_string(end));

    std::string text(length, '\0');
    file.read(8, text.data(), length);
    const json entries = json::parse(text, nullptr, false);
    require(entries.is_object(), "its header is not a valid JSON object");
    Header header;
    for (const auto &[name, entry] : entries.items()) {
        if (name != "__metadata__") {
            header.tensors.push_back(read_tensor(name, entry, 8 + length, file_size - 8 - length));
        } else if (!entry.is_null()) {
            auto is_text = [](const json &value) { return value.is_string(); };
            require(entry.is_object() && std::all_of(entry.begin(), entry.end(), is_text),
                    "__metadata__ does not map names to strings");
            header.metadata = entry.get<std::map<std::string, std::string>>();
        }
    }

    std::stable_sort(header.tensors.begin(), header.tensors.end(), [](const Tensor &a, const Tensor &b) {
        return std::pair(a.position, a.count) < std::pair(b.position, b.count);
    });
    const char *or_repeated = ", or two tensors have one name";  // The JSON parser keeps only the later one.
    for (const Tensor &tensor : header.tensors) {
        require(tensor.position >= end, "tensor " + quote(tensor.name) + " overlaps the one before it");
        require(tensor.position == end, "tensor " + quote(tensor.name) + " has a gap before it" + or_repeated);
        end += tensor.byte_count();
    }
    require(end == file_size, to_string(file_size - end) + " bytes follow the last tensor" + or_repeated);
    return header;
} catch (const std::runtime_error &error) {
    throw std::runtime_error(file.path() + ": " + error.what());
}

// The bytes that come before the data, for tensors that are written in the header's order.
inline std::string encode(const Header &header) {
    json entries = json::object();
    if (header.metadata) entries["__metadata__"] = *header.metadata;
    uint64_t start = 0;
    for (const Tensor &tensor : header.tensors) {
        uint64_t end = start + tensor.byte_count();
        entries[tensor.name] = {{"dtype", tensor.type->name}, {"shape", tensor.shape}, {"data_offsets", {start, end}}};
        start = end;
    }
    std::string text = entries.dump(), length;
    text.resize((text.size() + 7) / 8 * 8, ' ');  // So that the data is aligned.
    for (int shift = 0; shift < 64; shift += 8) length += static_cast<char>(uint64_t{text.size()} >> shift);
    return length + text;
}

}  // namespace safetensors
