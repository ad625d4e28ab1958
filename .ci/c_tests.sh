# shellcheck shell=bash disable=SC2034 # the lists are for the checks
# Sourced by the checks that run the programs of c_tests/ against an optimised, foreign or instrumented library.
# A use_* function builds a library and sets PROGRAMS to the folder in which build and run then work.
# shellcheck source=.ci/tools.sh
source "$(dirname "${BASH_SOURCE[0]}")/tools.sh"
need_debian build-essential

names() { basename -a "$@" | sed 's/\.c\(pp\)\?$//'; }
mapfile -t ALL_TESTS < <(names c_tests/*.c*)
mapfile -t SMALL_TESTS < <(names c_tests/*.c* | grep -v '^huge_')
# These programs replace malloc, as a sanitizer does.
mapfile -t SANITIZED_TESTS < <(grep -L 'support/allocations.h' c_tests/*.c* | sed 's|.*/||; s/\..*//; /^huge_/d')
KERNEL_TESTS=(convert_values convert_layout convert_stochastic convert_streaming convert_reports convert_packed all_floats
    quantize_model quantize_examples plan_windows)
# These print a digest of their results as their last line.
mapfile -t DIGEST_TESTS < <(grep -l report_digest c_tests/*.c | sed 's|.*/||; s/\..*//')
# Emulators get one in so many of the bulk cases, and all of the special ones.
THINNED=${TEST_THINNING:-2053}
RUNNER=()

# use_library NAME FILE [MAKE_VARIABLE=VALUE...]
use_library() {
    PROGRAMS=$TARGET/c_tests/$1
    MAKE_VARIABLES=("OUT=$PROGRAMS" "LIBRARY=$2" "${@:3}")
}

use_release() {
    cargo build --release --locked
    use_library release "$TARGET/release/libdtypebuf.so"
}

# cross_cargo COMMAND TRIPLE ARGUMENT...: Cargo of the oldest supported Rust. Sanitizers and -Zbuild-std need
# RUSTC_BOOTSTRAP; it is set for every call, because a change in it rebuilds cbindgen.
cross_cargo() (
    need_cross_rust
    RUSTC_BOOTSTRAP=1 cargo "$1" --release --locked --target-dir "$TARGET/cross" --target "$2" "${@:3}"
)

# cross_make TRIPLE COMPILER_PREFIX ARGUMENT...: make for another target, as its users run it, in $TARGET/cross.
# Rust's standard library is built from source where conda-forge has none.
cross_make() (
    need_cross_rust
    [[ -d $TOOLS/rust/lib/rustlib/$1 ]] || export CARGO_UNSTABLE_BUILD_STD=std,panic_unwind
    RUSTC_BOOTSTRAP=1 CARGO_TARGET_DIR=$TARGET/cross CARGO_BUILD_TARGET=$1 CC=$2gcc CXX=$2g++ make -s "${@:3}"
)

# use_cross RUST_TRIPLE GNU_TRIPLE DEBIAN_ARCHITECTURE QEMU
use_cross() {
    need_debian "g++-$2" "libc6-dev-$3-cross" qemu-user
    cross_make "$1" "$2-" library
    use_library "$3" "$TARGET/cross/$1/release/libdtypebuf.so" "PREFIX=$2-"
    RUNNER=("$4" -L "/usr/$2")
}

use_aarch64() { use_cross aarch64-unknown-linux-gnu aarch64-linux-gnu arm64 qemu-aarch64; }
use_armv7() { use_cross armv7-unknown-linux-gnueabihf arm-linux-gnueabihf armhf qemu-arm; }

# use_sanitizer NAME [CARGO_ARGUMENT...]: instruments the library, with its debug assertions on, and the programs.
use_sanitizer() {
    local triple=x86_64-unknown-linux-gnu
    RUSTFLAGS="-Zsanitizer=$1 -Zexternal-clangrt -Copt-level=1 -Cdebug-assertions -Cdebuginfo=line-tables-only" \
        cross_cargo rustc $triple --crate-type cdylib --config 'profile.release.package.dtypebuf.strip=false' "${@:2}"
    use_library "$1" "$TARGET/cross/$triple/release/libdtypebuf.so" "FLAGS=-fsanitize=$1"
}

# build NAME...
build() { make -s -j"$(nproc)" -f .ci/c_tests.mk "${MAKE_VARIABLES[@]}" "${@/#/$PROGRAMS/}"; }

# run NAME...: builds the programs and runs them under RUNNER, one on each core.
run() {
    build "$@"
    # shellcheck disable=SC2016 # the inner shell expands them
    printf '%s\n' "${@/#/$PROGRAMS/}" |
        xargs -d '\n' -n1 -P"$(nproc)" bash -c '"$@" >/dev/null || { echo "failed: $*" >&2; exit 1; }' - "${RUNNER[@]}"
}

# Thins the tests, and holds them to the digests that they give on this machine.
thin_for_emulation() {
    export TEST_THINNING=$THINNED
    use_release
    build "${DIGEST_TESTS[@]}"
    TEST_DIGEST=$(for name in "${DIGEST_TESTS[@]}"; do "$PROGRAMS/$name" | tail -n 1 || exit; done | paste -sd ,)
    export TEST_DIGEST
}
