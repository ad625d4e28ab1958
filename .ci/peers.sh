# shellcheck shell=bash
# Sourced in place of tools.sh by the checks and benchmarks that compare with other quantising libraries.
# shellcheck source=.ci/tools.sh
source "$(dirname "${BASH_SOURCE[0]}")/tools.sh"

# As need_python, with the libraries that serve as references for scaled conversion and ggml's blocks.
need_peers() {
    need_python
    once python/peers "$PYTHON" -m pip install -q onnx onnxruntime torchao gfloat gguf
}
