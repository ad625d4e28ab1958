// network reshape|dense fp32|fp16|bf16 [time]: runs a network on ArmNN's CpuRef backend. It prints the bits of each
// output, or the least time of some runs in milliseconds.
#include <armnn/ArmNN.hpp>

#include <chrono>
#include <cmath>
#include <cstring>
#include <iostream>
#include <random>

using namespace armnn;

namespace {

constexpr unsigned batch = 16, width = 256;
const TensorInfo activations({batch, width}, DataType::Float32);

// Values of either sign below 2^top, over some binades. They have 13 bits, so that many are ties in f16 and in bf16.
std::vector<float> random_values(size_t count, int top, unsigned binades) {
    static std::mt19937 random;
    std::vector<float> values(count);
    for (float &value : values) {
        const int significand = int(random() % 16383) - 8191;
        value = std::ldexp(float(significand), top - 13 - int(random() % binades));
    }
    return values;
}

INetworkPtr build(bool is_dense) {
    INetworkPtr network = INetwork::Create();
    IConnectableLayer *last = network->AddInputLayer(0);
    const auto append = [&](IConnectableLayer *layer) {
        last->GetOutputSlot(0).SetTensorInfo(activations);
        last->GetOutputSlot(0).Connect(layer->GetInputSlot(0));
        last = layer;
    };
    if (is_dense) {
        ActivationDescriptor relu;
        relu.m_Function = ActivationFunction::ReLu;
        for (int depth = 0; depth < 3; depth++) {
            if (depth > 0) append(network->AddActivationLayer(relu));
            const std::vector<float> values = random_values(width * width, -2, 4);
            const ConstTensor weights(TensorInfo({width, width}, DataType::Float32), values);
            append(network->AddFullyConnectedLayer(FullyConnectedDescriptor(), weights, EmptyOptional()));
        }
    } else {
        append(network->AddReshapeLayer(ReshapeDescriptor(activations.GetShape())));
    }
    append(network->AddOutputLayer(0));
    return network;
}

} // namespace

int main(int argc, char **argv) {
    if (argc < 3) return 2;
    const bool is_dense = argv[1] == std::string("dense");
    OptimizerOptions options;
    options.m_ReduceFp32ToFp16 = argv[2] == std::string("fp16");
    options.m_ReduceFp32ToBf16 = argv[2] == std::string("bf16");

    IRuntimePtr runtime = IRuntime::Create(IRuntime::CreationOptions());
    NetworkId id;
    auto optimized = Optimize(*build(is_dense), {Compute::CpuRef}, runtime->GetDeviceSpec(), options);
    if (runtime->LoadNetwork(id, std::move(optimized)) != Status::Success) return 1;

    // The reshape only passes values through, so it gets those that underflow and overflow too.
    std::vector<float> input = is_dense ? random_values(batch * width, 1, 4) : random_values(batch * width, 19, 46);
    std::vector<uint32_t> output(input.size());
    const auto run = [&] {
        const auto start = std::chrono::steady_clock::now();
        const Status status = runtime->EnqueueWorkload(id, {{0, ConstTensor(activations, input)}},
                                                       {{0, Tensor(activations, output.data())}});
        if (status != Status::Success) std::exit(1);
        return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
    };

    double least = run();
    if (argc == 3) {
        for (uint32_t bits : output) std::cout << std::hex << bits << '\n';
        return 0;
    }
    for (double total = least; total < 300;) {
        const double time = run();
        least = std::min(least, time);
        total += time;
    }
    std::cout << std::fixed << least << '\n';
}
