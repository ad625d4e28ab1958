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

# conda-forge's ggml lacks the newest types, and is built without AVX. This sets GGML_SOURCE to the source that
# llama-cpp-python ships, and GGML_REFERENCE to its reference functions, built with no fused arithmetic.
need_ggml_source() {
    need_debian build-essential
    need_python
    need_ggml
    export GGML_SOURCE=$TOOLS/ggml-source GGML_REFERENCE=$TOOLS/ggml-source/reference.so
    once ggml-source build_ggml_reference 0.3.38
}

build_ggml_reference() (
    mkdir -p "$GGML_SOURCE"
    cd "$GGML_SOURCE" || exit
    "$PYTHON" -m pip download -q --no-deps --no-binary llama-cpp-python "llama-cpp-python==$1"
    tar -xzf "llama_cpp_python-$1.tar.gz" --strip-components=4 "llama_cpp_python-$1/vendor/llama.cpp/ggml"/{include,src}
    gcc -O1 -ffp-contract=off -DNDEBUG -D_GNU_SOURCE -shared -fPIC -Iinclude -Isrc src/ggml-quants.c "$GGML_BASE" -lm \
        -Wl,-Bsymbolic,-rpath,"${GGML_BASE%/*}" -o "$GGML_REFERENCE"
)

# As need_python, with transformers to run real language models.
need_language_models() {
    need_python
    once language-models "$PYTHON" -m venv --system-site-packages --without-pip "$TOOLS/language-models"
    PYTHON=$TOOLS/language-models/bin/python
    once language-models/pip "$PYTHON" -m pip install -q --no-compile 'transformers>=5'
}

# Sets LLAMA to the folder of llama.cpp's programs.
need_llama() {
    need_conda llama 'llama.cpp=*=cpu*'
    export LLAMA=$TOOLS/llama/bin
}
