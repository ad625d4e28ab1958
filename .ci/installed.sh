# shellcheck shell=bash
# Sourced, in place of tools.sh, by scripts that use the library as it is installed.
# It installs into $INSTALLED, and points pkg-config, CMake, the loader and Python at that and at the examples.
# shellcheck source=.ci/tools.sh
source "$(dirname "${BASH_SOURCE[0]}")/tools.sh"

need_debian build-essential cmake pkgconf nlohmann-json3-dev
need_python
INSTALLED=$TARGET/installed
make -s install-library install-armnn PREFIX="$INSTALLED" LDCONFIG=true
export PKG_CONFIG_PATH=$INSTALLED/lib/pkgconfig CMAKE_PREFIX_PATH=$INSTALLED LD_LIBRARY_PATH=$INSTALLED/lib
export PYTHONPATH=$PWD/examples/python

# Builds examples/checkpoint, and sets CONVERT_CHECKPOINT and COMPARE_FORMATS to its programs.
need_checkpoint_example() {
    cmake -S examples/checkpoint -B "$TARGET/checkpoint" -DCMAKE_CXX_FLAGS='-O2 -Wall -Wextra -Werror' >/dev/null
    cmake --build "$TARGET/checkpoint" -j 2 >/dev/null
    export CONVERT_CHECKPOINT=$TARGET/checkpoint/convert_checkpoint COMPARE_FORMATS=$TARGET/checkpoint/compare_formats
}
