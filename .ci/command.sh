# shellcheck shell=bash
# Sourced, in place of tools.sh, by scripts that run dtypebuf-convert. It builds it, and sets DTYPEBUF_CONVERT.
# shellcheck source=.ci/tools.sh
source "$(dirname "${BASH_SOURCE[0]}")/tools.sh"

need_python
if [[ -z ${DTYPEBUF_CONVERT-} ]]; then
    make -s command
    export DTYPEBUF_CONVERT=$TARGET/release/dtypebuf-convert
fi
