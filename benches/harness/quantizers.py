"""Ways to store a matrix, behind one interface: dtypebuf's plans, and ggml's own quantisers."""

import ctypes
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import numpy.typing as npt
from ggml_peer import suffix, vectorised
from native import CONSTANTS, Library, call, struct

Floats = npt.NDArray[np.float32]

# The codes, the scales and the elements of a block, where 0 is a row.
SCHEMES = {
    "int4 by 32": ("I4", "F32", 32),
    "NVFP4 scheme": ("F4_E2M1", "F8_E4M3FN", 16),
    "MXFP4 scheme": ("F4_E2M1", "F8_E8M0", 32),
    "MXFP8": ("F8_E4M3FN", "F8_E8M0", 32),
    "e4m3 by row": ("F8_E4M3FN", "F32", 0),
    "int8 by row": ("I8", "F32", 0),
}


class Stored(ABC):
    """A matrix, with room for what is made of it. `encode` is a C function and its arguments."""

    encode: tuple[Any, ...]

    def __init__(self, name: str, matrix: Floats, importance: Floats | None) -> None:
        # ggml's rows must be whole blocks, so they are joined where they are not.
        joined = 1 if name in SCHEMES else 256 // np.gcd(256, matrix.shape[1])
        self.shape, self.matrix = matrix.shape, matrix.reshape(-1, joined * matrix.shape[1])
        self.importance = 0 if importance is None else np.tile(importance, joined)
        self.codes, self.restored = np.empty(matrix.size, np.uint8), np.empty_like(self.matrix)

    @abstractmethod
    def decode(self) -> None: ...

    def round_trip(self) -> Floats:
        call(*self.encode)
        self.decode()
        return self.restored.reshape(self.shape)


class ByGgml(Stored):
    def __init__(self, name: str, matrix: Floats, importance: Floats | None) -> None:
        super().__init__(name, matrix, importance)
        self.decoder = vectorised()[f"dequantize_row_{suffix(name)}"]
        encoder = vectorised()[f"quantize_{suffix(name)}"]
        self.encode = encoder, self.matrix, self.codes, *self.matrix.shape, self.importance

    def decode(self) -> None:
        call(self.decoder, self.codes, self.restored, self.matrix.size)


class ByPlan(Stored):
    def __init__(self, library: Library, rule: str, name: str, matrix: Floats, importance: Floats | None) -> None:
        super().__init__(name, matrix, importance)
        self.library, self.plan, (rows, columns) = library, ctypes.c_void_p(), self.matrix.shape
        weights = self.importance.ctypes.data if isinstance(self.importance, np.ndarray) else 0
        make, form = library.c.dtb_plan_new_ggml, CONSTANTS.get(f"GGML_{name}")
        self.scales: Any = 0
        scheme = None
        if name in SCHEMES:
            codes, scales, length = SCHEMES[name]
            scheme = struct(
                "dtb_scheme",
                block=(1, 1, length),
                code_type=CONSTANTS[codes],
                scale_type=CONSTANTS[scales],
                scale_rule=CONSTANTS[f"SCALE_{rule}"],
                tensor_scale=np.abs(matrix).max() / (6 * 448) if scales == "F8_E4M3FN" else 0,
            )
            make, self.scales = library.c.dtb_plan_new_scaled, np.empty(matrix.size // 16, np.float32)
        options = struct("dtb_plan_options", importance=weights)
        library.check(make, CONSTANTS["F32"], scheme or form, columns, options, self.plan)
        self.window = np.array([0, rows, 0, columns], np.uintp)
        self.arrays = self.codes, self.scales, 0
        self.encode = library.c.dtb_plan_encode, self.plan.value, self.matrix, 0, *self.arrays, self.window

    def decode(self) -> None:
        self.library.check(self.library.c.dtb_plan_decode, self.plan.value, *self.arrays, self.restored, 0, self.window)

    def __del__(self) -> None:
        self.library.c.dtb_plan_free(self.plan)


def pair(library: Library, name: str, matrix: Floats, importance: Floats | None) -> tuple[Stored, Stored]:
    """The search, and what it is measured against: ggml, or for a scheme the default rule."""
    peer = ByPlan(library, "DEFAULT", name, matrix, None) if name in SCHEMES else ByGgml(name, matrix, importance)
    return ByPlan(library, "LEAST_ERROR", name, matrix, importance), peer
