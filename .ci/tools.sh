# shellcheck shell=bash
# Sourced by every check and benchmark script. Each need_* function installs a tool unless it is there already.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
TOOLS=${XDG_CACHE_HOME:-$HOME/.cache}/dtypebuf
TARGET=$(realpath -m "${CARGO_TARGET_DIR:-target}")
mkdir -p "$TOOLS" "$TARGET"

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# need_debian PACKAGE...
need_debian() {
    [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$@" 2>&1 | sort -u) == installed ]] && return
    as_root apt-get -qq update
    as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -y --no-install-recommends install "$@"
}

# once NAME COMMAND...: runs the command unless it has succeeded under that name with the same words.
once() {
    local stamp=$TOOLS/$1.done
    shift
    [[ -e $stamp && $(<"$stamp") == "$*" ]] && return
    "$@" >&2
    echo "$*" >"$stamp"
}

# need_unpacked RELEASE ARCHITECTURE NAME PACKAGE...: Debian's packages and all that they depend on, in $TOOLS/RELEASE/NAME.
need_unpacked() { once "$1/$3" unpack_debian "$@"; }
need_trixie() { need_unpacked trixie "$(dpkg --print-architecture)" "$@"; }

unpack_debian() (
    local root=$TOOLS/$1/$3 mirror package
    local state=$root/apt
    mkdir -p "$state"/{lists,archives}/partial
    : >"$state/status"
    as_root apt-get -qq update
    # shellcheck disable=SC2016 # apt expands it
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Created-By: Packages' 'Origin: Debian' 'Label: Debian')
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] ${mirror%%$'\n'*} $1 main" \
        >"$state/sources.list"
    local apt=(apt-get -qq -oDir::Etc::SourceList="$state/sources.list" -oDir::Etc::SourceParts=/dev/null
        -oDir::State::Lists="$state/lists" -oDir::State::status="$state/status" -oDir::Cache="$state"
        -oAPT::Architecture="$2" -oAPT::Architectures="$2" -oDebug::NoLocking=1)
    "${apt[@]}" update
    "${apt[@]}" -y --download-only --no-install-recommends install "${@:4}"
    for package in "$state"/archives/*.deb; do dpkg -x "$package" "$root"; done
    rm -r "$state"
)

# need_conda NAME PACKAGE...: conda-forge packages, in $TOOLS/NAME.
need_conda() {
    local name=$1
    shift
    once "$name" micromamba create -y -q -p "$TOOLS/$name" -c conda-forge "$@"
}

# Puts first on PATH the oldest supported Rust, with the standard libraries of the other platforms.
need_cross_rust() {
    need_conda rust {rust,rust-src}=1.94.0 \
        rust-std-{aarch64-unknown-linux-gnu,aarch64-apple-darwin,x86_64-apple-darwin,x86_64-pc-windows-msvc}=1.94.0
    PATH=$TOOLS/rust/bin:$PATH
}

# Sets PYTHON to an interpreter with the peers and the linters. $TOOLS/python also holds Highway and DLPack's header.
need_python() {
    need_conda python python=3.12 pytorch-cpu libhwy dlpack pip
    PYTHON=$TOOLS/python/bin/python
    once python/pip "$PYTHON" -m pip install -q 'ml_dtypes>=0.7' numkong safetensors huggingface_hub \
        'dask[array,distributed]' matplotlib pytest ruff mypy
}

# Sets ZIG to a command that, with `cc -- -target TARGET` after it, compiles and links for that target.
need_zig() {
    export ZIG_HOME=$TOOLS/zig
    make -s "$ZIG_HOME/bin/cargo-zigbuild"
    # shellcheck disable=SC2034 # for the caller
    ZIG="env PYTHONPATH=$ZIG_HOME $ZIG_HOME/bin/cargo-zigbuild zig"
}

# run_parts "PART..." [PART...]: runs the functions that the user named, or else all, each in a shell of its own.
run_parts() {
    local part parts=("${@:2}")
    ((${#parts[@]})) || read -ra parts <<<"$1"
    for part in "${parts[@]}"; do
        [[ " $1 " == *" $part "* ]] || { echo "\"$part\" is not one of: $1" >&2 && exit 2; }
    done
    for part in "${parts[@]}"; do
        echo "-- $part, at ${SECONDS}s"
        ("$part")
    done
}

# expect TEXT COMMAND...: the command succeeds, and prints that text and nothing else.
expect() {
    local printed
    printed=$("${@:2}" 2>&1) && [[ $printed == "$1" ]] && return
    echo "${*:2} printed \"$printed\", not \"$1\"" >&2
    exit 1
}

# expect_failure WORDS COMMAND...: the command fails, and what it prints has those words in it.
expect_failure() {
    local printed
    ! printed=$("${@:2}" 2>&1) && [[ $printed == *"$1"* ]] && return
    echo "${*:2} printed \"$printed\", and should fail with \"$1\"" >&2
    exit 1
}

# glibc_needed FILE...: the oldest glibc that has all their symbols.
glibc_needed() { readelf -V "$@" | sed -n 's/.*Name: GLIBC_\([0-9.]*\) .*/\1/p' | sort -V | tail -1; }
