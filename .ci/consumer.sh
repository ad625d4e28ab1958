# shellcheck shell=bash
# Sourced by the checks that build the programs of c_tests/consumer as a user would. $SCRATCH is an empty folder.
# shellcheck source=.ci/c_tests.sh
source "$(dirname "${BASH_SOURCE[0]}")/c_tests.sh"

need_debian cmake pkgconf llvm
SCRATCH=$(mktemp -d)
trap 'rm -rf "$SCRATCH"' EXIT
VERSION=$(sed -n '/^version = /{s/.*"\(.*\)"/\1/p;q}' Cargo.toml)
unset LD_LIBRARY_PATH

# The functions of the header, as the compiler sees them.
declared() {
    gcc -fsyntax-only -aux-info "$SCRATCH/prototypes" include/dtypebuf.h
    sed -En 's/.*dtypebuf\.h.* extern [^(]*[ *](\w+) \(.*/\1/p' "$SCRATCH/prototypes" | LC_ALL=C sort
}

# defined NM_ARGUMENT...: the global symbols of a library.
defined() { llvm-nm -gj --defined-only "$@" | sed '/:$/d; /^$/d' | LC_ALL=C sort; }

# needed PROGRAM: the name by which it loads our shared library, if it does.
needed() { llvm-readobj --needed-libs "$1" | sed -n 's/^  \(.*dtypebuf.*\)/\1/p'; }

# run_consumer PROGRAM...: runs each under RUNNER. Its name says how it should be linked.
run_consumer() {
    local program shared
    for program; do
        shared=${LOADED_AS:-libdtypebuf.so.1}
        [[ $program != *_static?(.exe) ]] || shared=
        expect "$shared" needed "$program"
        expect "$VERSION 3fc0" without_returns "${RUNNER[@]}" "$program"
    done
}

without_returns() { "$@" | tr -d '\r'; }

# build_consumer FOLDER CMAKE_ARGUMENT...: builds c_tests/consumer there.
build_consumer() {
    cmake -Werror=dev -S c_tests/consumer -B "$1" "${@:2}" >/dev/null
    cmake --build "$1" -j 2 >/dev/null
}
