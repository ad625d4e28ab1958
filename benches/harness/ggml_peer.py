"""ggml's own functions, as conda-forge builds them and as built for this CPU."""

import ctypes
import functools
import hashlib
import os
import platform
import subprocess
from pathlib import Path

from native import TARGET

BY_REFERENCE = ["Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "Q8_K"]
SEARCHED = ["Q2_K", "Q3_K", "Q4_K", "Q5_K", "Q6_K", "IQ4_NL", "IQ4_XS", "MXFP4", "NVFP4"]
# These are searched only with importance.
WEIGHTED = [*BY_REFERENCE[:4], *SEARCHED]
READABLE = [*BY_REFERENCE, *SEARCHED]


@functools.cache
def reference() -> ctypes.CDLL:
    return ctypes.CDLL(os.environ["GGML_BASE"])


def suffix(name: str) -> str:
    """The type as ggml's functions spell it."""
    return name.lower().replace("_k", "_K")


@functools.cache
def vectorised() -> ctypes.CDLL:
    """libggml-cpu's quantisers, and the other functions as the compiler vectorises them for this CPU.

    `quantize_q4_K` and its like are what `ggml_quantize_chunk` calls.
    """
    is_arm, source = platform.machine() == "aarch64", Path(os.environ["GGML_SOURCE"])
    only_avx2 = os.environ.get("DTYPEBUF_CPU") == "avx2"
    cpu = "-mcpu=native" if is_arm else "-march=skylake" if only_avx2 else "-march=native"
    # Exporting little lets the linker drop the slow-to-compile rest.
    groups = {"quantize_row": BY_REFERENCE, "quantize": WEIGHTED, "dequantize_row": READABLE}
    names = "; ".join(f"{prefix}_{suffix(name)}" for prefix, names in groups.items() for name in names)
    library = TARGET / f"bench/ggml{cpu}-{hashlib.sha256(names.encode()).hexdigest()[:8]}.so"
    if not library.exists():
        library.parent.mkdir(parents=True, exist_ok=True)
        exports = library.with_suffix(".map")
        exports.write_text(f"{{ global: {names}; local: *; }};")
        files = ["ggml-quants.c", "ggml-cpu/quants.c", f"ggml-cpu/arch/{'arm' if is_arm else 'x86'}/quants.c"]
        flags = ["-O3", cpu, "-DNDEBUG", "-D_GNU_SOURCE", "-flto", "-shared", "-fPIC", "-Wl,-Bsymbolic"]
        flags += [f"-Wl,--version-script={exports}", "-I.", "-Iggml-cpu", "-I../include"]
        subprocess.run(["gcc", *flags, *files, reference()._name, "-lm", "-o", library], cwd=source / "src", check=True)
    reference()
    return ctypes.CDLL(str(library))
