// A lesson in the C++ API: casts the float tensors of one safetensors file, and reports what each one lost.
// For real models, with their shards, scales and config, use the command dtypebuf-convert.
#include <cinttypes>
#include <cmath>
#include <new>

#include "atomic_file.hpp"
#include "safetensors.hpp"

using safetensors::Tensor;
using safetensors::Type;

// Only this many elements are read at a time, which bounds the memory whatever the file's size.
constexpr uint64_t chunk_count = 1 << 16;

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

// A cast would send small scales to zero. Ordinary models have tensors such as logit_scale, so the looser names count
// only beside tensors that could be codes.
static void refuse_scales(const std::vector<Tensor> &tensors) {
    bool has_codes = std::any_of(tensors.begin(), tensors.end(), [](const Tensor &tensor) {
        std::string type = tensor.type->name;
        return (tensor.type->bits <= 8 && type != "BOOL") || type == "I32" || type == "U32";
    });
    for (const Tensor &tensor : tensors) {
        auto has = [&](auto... words) { return ((tensor.name.find(words) != std::string::npos) || ...); };
        if (has("weight_scale", "input_scale", ".k_scale", ".v_scale") || tensor.type->name == std::string("F8_E8M0") ||
            (has_codes && has("scale", "absmax", "SCB")))
            throw std::runtime_error("tensor " + safetensors::quote(tensor.name) +
                                     " holds scales, which a cast would spoil; use dtypebuf-convert");
    }
}

static void run(Job &job, const InputFile &input, const dtb::ConvertOptions &options, AtomicFile &output,
                Progress &progress) {
    static std::vector<char> bytes(chunk_count * sizeof(double)), converted(bytes.size());
    const Type &from = *job.source.type, &to = *job.target;
    for (uint64_t done = 0; done < job.source.count; done += chunk_count) {
        size_t count = std::min(chunk_count, job.source.count - done);
        input.read(job.source.position + done * from.bits / 8, bytes.data(), count * from.bits / 8);
        // An AnySpan gives bytes a dtype at run time. Each call adds to the loss of the earlier chunks.
        if (from.float_dtype)
            dtb::convert_with_loss(dtb::AnySpan(*from.float_dtype, bytes, count),
                                   dtb::AnySpan(*to.float_dtype, converted, count), job.loss, options);
        output.write((from.float_dtype ? converted : bytes).data(), count * to.bits / 8);
        progress.advance(count * from.bits / 8);
    }
}

// std::bad_alloc would not do: a JSON value allocates in its destructor, where throwing ends the program.
static void end_for_lack_of_memory() {
    AtomicFile::remove_draft();
    std::fputs("convert_checkpoint: out of memory\n", stderr);
    std::_Exit(1);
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
        std::fputs("usage: convert_checkpoint INPUT OUTPUT bf16|f16|e4m3|e5m2|... [--saturate]\n"
                   "This is an example. The command dtypebuf-convert casts and quantises whole models.\n",
                   stderr);
        return 2;
    }
    std::set_new_handler(end_for_lack_of_memory);
    const std::string output_path = argv[2];
    const Type *target = find_float_type(argv[3]);
    const dtb::ConvertOptions options{dtb::SrcOrder::little, dtb::DstOrder::little,
                                      saturate ? dtb::Overflow::saturate : dtb::Overflow::default_};

    const InputFile input(argv[1]);
    safetensors::Header header = safetensors::read_header(input);
    if (input.is_at(output_path))
        throw std::runtime_error(output_path + " is the input; name another file for the output");
    refuse_scales(header.tensors);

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
        Progress progress(input.size());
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
