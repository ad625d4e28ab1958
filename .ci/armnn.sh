# shellcheck shell=bash
# Sourced by the ArmNN checks and benchmark. It builds $REPLACEMENT, and leaves $WORK as a scratch folder.
# shellcheck source=.ci/tools.sh
source "$(dirname "${BASH_SOURCE[0]}")/tools.sh"

need_debian build-essential libarmnn-dev libarmnn-cpuref-backend22
make -s armnn
export REPLACEMENT=$TARGET/release/libdtypebuf_armnn.so
WORK=$(mktemp -d)
trap 'rm -rf "$WORK"' EXIT
unset DTYPEBUF_ARMNN

# compile OUTPUT ARGUMENT...
compile() {
    c++ -std=c++17 -O2 -Wall -Wextra -Werror -o "$WORK/$1" "${@:2}"
}
