# shellcheck shell=bash
# Sourced in place of tools.sh by the checks and benchmarks that compare with other quantising libraries.
# shellcheck source=.ci/tools.sh
source "$(dirname "${BASH_SOURCE[0]}")/tools.sh"

# As need_python, with the libraries that serve as references for scaled conversion and ggml's blocks.
need_peers() {
    need_python
    once python/peers "$PYTHON" -m pip install -q onnx onnxruntime torchao gfloat gguf
}

# Sets GGML_BASE to the library with ggml's reference functions, which needs none of llama.cpp's dependencies.
need_ggml() {
    need_conda ggml-base --no-deps 'llama.cpp=*=cpu*'
    export GGML_BASE=$TOOLS/ggml-base/lib/libggml-base.so
}
