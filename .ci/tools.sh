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

# need_trixie NAME PACKAGE...: Debian 13's packages and all that they depend on, unpacked into $TOOLS/trixie/NAME.
need_trixie() { once "trixie/$1" unpack_trixie "$@"; }

unpack_trixie() (
    local root=$TOOLS/trixie/$1 mirror package
    local state=$root/apt
    mkdir -p "$state"/{lists,archives}/partial
    : >"$state/status"
    as_root apt-get -qq update
    # shellcheck disable=SC2016 # apt expands it
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Created-By: Packages' 'Origin: Debian' 'Label: Debian')
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] ${mirror%%$'\n'*} trixie main" \
        >"$state/sources.list"
    local apt=(apt-get -qq -oDir::Etc::SourceList="$state/sources.list" -oDir::Etc::SourceParts=/dev/null
        -oDir::State::Lists="$state/lists" -oDir::State::status="$state/status" -oDir::Cache="$state"
        -oDebug::NoLocking=1)
    "${apt[@]}" update
    "${apt[@]}" -y --download-only --no-install-recommends install "${@:2}"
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

# glibc_needed FILE...: the oldest glibc that has all their symbols.
glibc_needed() { readelf -V "$@" | sed -n 's/.*Name: GLIBC_\([0-9.]*\) .*/\1/p' | sort -V | tail -1; }
