# shellcheck shell=bash
# Sourced, in place of tools.sh, by scripts that use the library as it is installed.
# It installs into $INSTALLED, and points pkg-config, CMake, the loader and Python's ctypes binding at that.
# shellcheck source=.ci/tools.sh
source "$(dirname "${BASH_SOURCE[0]}")/tools.sh"

need_debian build-essential cmake pkgconf
need_python
INSTALLED=$TARGET/installed
make -s install-library install-armnn PREFIX="$INSTALLED" LDCONFIG=true
export PKG_CONFIG_PATH=$INSTALLED/lib/pkgconfig CMAKE_PREFIX_PATH=$INSTALLED LD_LIBRARY_PATH=$INSTALLED/lib
export PYTHONPATH=$PWD/tests/python
