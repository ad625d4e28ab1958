// Converts the float tensors of a safetensors checkpoint to another float type, and reports what each one lost.
#include <cinttypes>
#include <cmath>

#include "atomic_file.hpp"
#include "safetensors.hpp"

using safetensors::Tensor;
using safetensors::Type;

// Only this many elements are mapped at a time, which bounds the memory whatever the file's size.
constexpr uint64_t chunk_count = 1 << 19;

struct Job {
    Tensor source;
    const Type *target;
    dtb::Loss loss = {};
};

class Progress {
public:
    explicit Progress(uint64_t total) : total_(total) {}
    ~Progress() {
        if (shown_ >= 0) std::fputs("\r    \r", stderr);
    }

    void advance(uint64_t byte_count) {
        int percent = static_cast<int>(100 * (done_ += byte_count) / total_);
        if (on_terminal_ && percent != shown_) std::fprintf(stderr, "\r%3d%%", shown_ = percent);
    }

private:
    uint64_t total_, done_ = 0;
    int shown_ = -1;
    bool on_terminal_ = isatty(STDERR_FILENO);
};

static const Type *find_float_type(const std::string &name) {
    if (dtb_dtype dtype; dtb_dtype_from_name(name.c_str(), &dtype) == DTB_OK)
        for (const Type &type : safetensors::types)
            if (type.float_dtype == dtb::DType(dtype)) return &type;
    throw std::runtime_error("the type is " + safetensors::quote(name) +
                             ", but it must be a float: f64, f32, bf16, f16, or for fp8 e4m3 or e5m2");
}

static void run(Job &job, const std::string &input, const dtb::ConvertOptions &options, AtomicFile &output,
                Progress &progress) {
    static std::vector<uint8_t> converted(chunk_count * sizeof(double));
    const Type &type = *job.source.type;
    for (uint64_t done = 0; done < job.source.count; done += chunk_count) {
        size_t count = std::min(chunk_count, job.source.count - done);
        const dtb::Buffer chunk =
            safetensors::map_bytes(input, job.source.position + done * type.bits / 8, count * type.bits / 8);
        auto bytes = chunk.elements<uint8_t>();
        if (type.float_dtype) {
            // The C call takes run-time dtypes and unaligned data, and adds to the loss of the earlier chunks.
            dtb::check(dtb_convert_with_loss(bytes.data(), dtb_dtype(*type.float_dtype), count, converted.data(),
                                             dtb_dtype(*job.target->float_dtype), &options, &job.loss));
            output.write(converted.data(), count * job.target->bits / 8);
        } else {
            output.write(bytes.data(), bytes.size());
        }
        progress.advance(bytes.size());
    }
}

static void print_losses(const std::vector<Job> &jobs) {
    std::printf("%-11s %-11s %11s %11s %10s %10s %9s %9s  tensor\n", "from", "to", "elements", "inexact", "overflowed",
                "zeroed", "max error", "rel error");
    for (const auto &[source, target, loss] : jobs) {
        double relative = loss.sum_squared_source > 0 ? std::sqrt(loss.sum_squared_error / loss.sum_squared_source) : 0;
        std::printf("%-11s %-11s %11" PRIu64 " %11" PRIu64 " %10" PRIu64 " %10" PRIu64 " %9.2e %9.2e  %s\n",
                    source.type->name, target->name, source.count, loss.inexact, loss.overflowed, loss.zeroed,
                    loss.max_error, relative, safetensors::quote(source.name).c_str());
    }
}

int main(int argc, char **argv) try {
    bool saturate = argc == 5 && argv[4] == std::string("--saturate");
    if (argc != 4 && !saturate) {
        std::fputs("usage: convert_checkpoint INPUT OUTPUT bf16|f16|e4m3|e5m2|... [--saturate]\n", stderr);
        return 2;
    }
    const std::string input = argv[1], output_path = argv[2];
    const Type *target = find_float_type(argv[3]);
    dtb::ConvertOptions options;
    options.src_byte_order = options.dst_byte_order = DTB_ORDER_LITTLE;
    options.overflow = saturate ? DTB_OVERFLOW_SATURATE : DTB_OVERFLOW_DEFAULT;

    safetensors::Header header = safetensors::read_header(input);
    if (std::error_code missing; std::filesystem::equivalent(input, output_path, missing))
        throw std::runtime_error(output_path + " is the input; name another file for the output");

    // Wide types go first, which keeps every tensor aligned.
    auto new_type = [&](const Tensor &tensor) { return tensor.type->float_dtype ? target : tensor.type; };
    std::stable_sort(header.tensors.begin(), header.tensors.end(),
                     [&](const Tensor &a, const Tensor &b) { return new_type(a)->bits > new_type(b)->bits; });
    std::vector<Job> jobs;
    for (Tensor &tensor : header.tensors) {
        jobs.push_back({tensor, new_type(tensor)});
        tensor.type = jobs.back().target;
    }

    {
        AtomicFile output(output_path);
        Progress progress(std::filesystem::file_size(input));
        std::string encoded = safetensors::encode(header);
        output.write(encoded.data(), encoded.size());
        for (Job &job : jobs) run(job, input, options, output, progress);
        output.commit();
    }
    print_losses(jobs);
    if (std::fflush(stdout) != 0 || std::ferror(stdout))
        throw std::runtime_error(output_path + " is complete, but the table could not be written");
} catch (const std::exception &error) {
    std::fprintf(stderr, "convert_checkpoint: %s\n", error.what());
    return 1;
}
