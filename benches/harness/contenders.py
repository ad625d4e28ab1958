"""Each library's way to convert one array into another, checked against numpy before it is timed."""

import ctypes
import functools
import os
import platform
import sys
from importlib.metadata import version
from typing import Any

import numpy as np
from arrays import (
    DTYPES,
    PERIOD,
    Array,
    bit_count,
    bits,
    byte_count,
    code,
    empty,
    normal,
    packed,
    repeated,
    repeated_bytes,
)
from native import Library, build_helper, struct, text
from race import Timer, c_timer, python_timer

CONVERTERS = [("f32", "bf16"), ("f32", "f16"), ("f16", "f32"), ("bf16", "f32")]
ONLY_AVX2 = os.environ.get("DTYPEBUF_CPU") == "avx2"
# Half a page, because a load waits for an earlier store that has the same offset in its page.
SKEW = 2048


@functools.cache
def highway() -> ctypes.CDLL:
    cpu = "-mcpu=native" if platform.machine() == "aarch64" else "-march=skylake" if ONLY_AVX2 else "-march=native"
    return ctypes.CDLL(str(build_helper("highway.cpp", "-std=c++17", cpu, compiler="g++")))


@functools.cache
def numkong() -> ctypes.CDLL:
    import numkong as module  # The import fills the dispatch table.

    for name, present in module.get_capabilities().items():
        if ONLY_AVX2 and present and name not in ("serial", "haswell"):
            module.disable_capability(name)
    return ctypes.CDLL(sys.modules["numkong._numkong"].__file__)


@functools.cache
def libtorch() -> ctypes.CDLL:
    if ONLY_AVX2:
        os.environ["ATEN_CPU_CAPABILITY"] = "avx2"
    return ctypes.CDLL(f"{sys.prefix}/lib/libtorch_cpu.so")


def describe_peers() -> str:
    versions = ", ".join(f"{name} {version(name)}" for name in ("NumKong", "torch", "numpy", "ml_dtypes"))
    return f"Highway for {text(highway().highway_target)}, {versions}"


def memcpy(src: Array, dst: Array, other_bytes: int = 0) -> list[Timer]:
    """Reads and writes as many bytes in all as a job that reads `src`, writes `dst` and moves `other_bytes` more."""
    size = (src.nbytes + dst.nbytes + other_bytes) // 2
    src = src if src.nbytes >= size else repeated(normal(), size // 4 + 1, "f32")
    dst = dst if dst.nbytes >= size else empty(size, "u8", SKEW)
    return [c_timer(ctypes.CDLL(None).memcpy, dst, src, size)]


class Job:
    """A source and a destination that all contenders use, both as bytes."""

    def __init__(self, source: str, target: str, count: int, values: Array | None = None) -> None:
        self.source, self.target, self.count = source, target, count
        self.period = (normal() if values is None else values)[:count].astype(DTYPES[source])
        self.src = repeated_bytes(packed(self.period, source), byte_count(count, source))
        self.dst = empty(byte_count(count, target), "u8", SKEW)

    def checked(self, name: str, timer: Timer, steps: int = 0) -> Timer:
        """Stops unless the first and last periods of the result are within `steps` representable values of numpy's."""
        kind = DTYPES[self.target] if bit_count(self.target) >= 8 else DTYPES["u8"]
        ends = []
        with np.errstate(all="ignore"):
            for start in {0, (self.count - 1) // PERIOD * PERIOD}:
                expected = packed(self.period[: self.count - start].astype(DTYPES[self.target]), self.target)
                actual = self.dst[byte_count(start, self.target) :][: expected.size]
                actual[:] = expected ^ 0x55
                ends.append((actual.view(kind), expected.view(kind)))
            timer(1)
            for actual, expected in ends:
                distance = np.maximum(bits(actual), bits(expected)) - np.minimum(bits(actual), bits(expected))
                if not np.all((distance <= steps) | (np.isnan(actual) & np.isnan(expected))):
                    sys.exit(f"{name} got {self.source} to {self.target} wrong")
        return timer

    def arguments(self) -> tuple[Any, ...]:
        return self.src, code(self.source), self.count, self.dst, code(self.target)

    def dtypebuf(self, library: Library, **options: int) -> list[Timer]:
        if not options and (self.source, self.target) in CONVERTERS:
            timer = c_timer(library.c[f"convert_{self.source}_to_{self.target}"], self.src, self.count, self.dst)
        else:
            chosen = struct("dtb_convert_options", **options) if options else 0
            timer = c_timer(library.c.dtb_convert, *self.arguments(), chosen)
        return [self.checked("dtypebuf", timer, steps=int(options.get("rounding", 0) != 0))]

    def dtypebuf_with_loss(self, library: Library) -> list[Timer]:
        timer = c_timer(library.c.dtb_convert_with_loss, *self.arguments(), 0, struct("dtb_loss"))
        return [self.checked("dtb_convert_with_loss", timer)]

    def numpy(self) -> dict[str, list[Timer]]:
        """With the cost of a call on one element, to be forgiven. numpy does not pack, so it may need other arrays."""
        src, dst = self.src.view(DTYPES[self.source]), self.dst.view(DTYPES[self.target])
        src = src if src.size == self.count else repeated(self.period, self.count, self.source)
        dst = dst if dst.size == self.count else empty(self.count, self.target, SKEW)
        calls = {"numpy": (dst, src), "overhead": (dst[:1], src[:1])}
        return {name: [python_timer(functools.partial(np.copyto, *sides, "unsafe"))] for name, sides in calls.items()}

    def peers(self) -> dict[str, list[Timer]]:
        """Peers may be one step off, because some round twice."""
        peers = {"PyTorch": [self.pytorch()]}
        if self.source != "f64":  # From f64, NumKong's scalar loop would only use up minutes.
            peers |= {"Highway": self.highway(), "NumKong": [self.numkong()]}
        return {name: [self.checked(name, timer, steps=1) for timer in timers] for name, timers in peers.items()}

    def highway(self) -> list[Timer]:
        names = [f"{self.source}_to_{self.target}_{style}" for style in ("Single1", "Single4", "Paired1", "Paired4")]
        return [c_timer(highway()[name], self.src, self.count, self.dst) for name in names if hasattr(highway(), name)]

    def numkong(self) -> Timer:
        names = (DTYPES[name].name.encode() for name in (self.source, self.target))
        source, target = (numkong().py_string_to_nk_dtype(name, ctypes.c_size_t(len(name))) for name in names)
        return c_timer(numkong().nk_cast, self.src, source, self.count, self.dst, target)

    def pytorch(self) -> Timer:
        """`Tensor::copy_`, through libtorch's C interface."""
        torch = libtorch()

        def tensor(array: Array, name: str) -> int:
            shape, strides = ctypes.pointer(ctypes.c_int64(self.count)), ctypes.pointer(ctypes.c_int64(1))
            dtype, cpu = torch[f"aoti_torch_dtype_{DTYPES[name].name}"](), torch.aoti_torch_device_type_cpu()
            handle, rank, offset = ctypes.c_size_t(), ctypes.c_int64(1), ctypes.c_int64(0)
            torch.aoti_torch_create_tensor_from_blob(
                array.ctypes, rank, shape, strides, offset, dtype, cpu, 0, ctypes.byref(handle)
            )
            return handle.value

        return c_timer(torch.aoti_torch_copy_, tensor(self.dst, self.target), tensor(self.src, self.source), 0)
