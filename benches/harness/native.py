"""Builds and loads native code: the library under test, and the C and C++ helpers in this folder."""

import ctypes
import hashlib
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
TARGET = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
HEADER = (ROOT / "include/dtypebuf.h").read_text()
CONSTANTS = {name: int(value) for name, value in re.findall(r"#define DTB_(\w+) (\d+)", HEADER)}


def build_helper(source: str, *flags: str, compiler: str = "gcc") -> Path:
    """Compiles a file of this folder to a shared library, unless that has been done."""
    command = [
        compiler,
        "-O3",
        "-falign-loops=64",
        "-Wall",
        "-Wextra",
        "-Werror",
        "-shared",
        "-fPIC",
        *flags,
        str(HERE / source),
    ]
    command += ["-I", str(ROOT / "include"), "-idirafter", f"{sys.prefix}/include"]
    digest = hashlib.sha256(repr((command, (HERE / source).read_text(), HEADER * source.endswith(".c"))).encode())
    output = TARGET / "bench" / f"{source}-{digest.hexdigest()[:12]}.so"
    if not output.exists():
        output.parent.mkdir(parents=True, exist_ok=True)
        subprocess.run([*command, "-o", output], check=True)
    return output


def word(argument: Any) -> int:
    """An integer as it is; an array or a ctypes object by its address."""
    if isinstance(argument, int):
        return argument
    return int(argument.ctypes.data) if hasattr(argument, "ctypes") else ctypes.addressof(argument)


def call(function: Any, *arguments: Any) -> int:
    """Calls a C function whose parameters are all integers or pointers."""
    return int(function(*(ctypes.c_void_p(word(argument)) for argument in arguments)))


def text(function: Any, *arguments: int) -> str:
    """Calls a C function that returns a string."""
    function.restype = ctypes.c_char_p
    return str(function(*arguments).decode())


def field(declaration: str) -> tuple[str, Any]:
    name, length = re.findall(r"(\w+)(?:\[(\d+)\])?", declaration)[-1]
    is_wide = re.search(r"\*|size_t|64_t|double", declaration)
    element: Any = ctypes.c_uint64 if is_wide else ctypes.c_float if "float " in declaration else ctypes.c_uint32
    return name, element * int(length) if length else element


def struct(name: str, **values: Any) -> ctypes.Structure:
    """One of the header's structs that start with `struct_size`, laid out as the header says."""
    body = re.sub(r"/\*.*?\*/", "", HEADER, flags=re.S).split(f"typedef struct {name} {{")[1].split("}")[0]
    fields = [field(declaration) for declaration in body.split(";")[:-1]]
    assert values.keys() <= dict(fields).keys(), values
    layout: Any = type(name, (ctypes.Structure,), {"_fields_": fields})
    instance: ctypes.Structure = layout(struct_size=ctypes.sizeof(layout), **values)
    return instance


class Library:
    """The libdtypebuf.so at a path, or else a fresh release build."""

    def __init__(self, path: Path | None) -> None:
        if path is None:
            subprocess.run(["cargo", "build", "--release", "--locked", "--quiet"], cwd=ROOT, check=True)
        self.path = (path or TARGET / "release/libdtypebuf.so").resolve()
        self.c = ctypes.CDLL(str(self.path))
        self.cpu_path = text(self.c.dtb_cpu_path)

    def check(self, function: Any, *arguments: Any) -> None:
        """Calls a function that returns a status, and stops on a failure."""
        if call(function, *arguments):
            sys.exit(text(self.c.dtb_last_error))
