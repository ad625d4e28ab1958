from collections.abc import Sequence
from typing import Any, TypeAlias, final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Self

_Bytes: TypeAlias = NDArray[np.uint8]
_Stored: TypeAlias = tuple[_Bytes, _Bytes, _Bytes | None]
_Importance: TypeAlias = NDArray[np.float32] | None
_Report: TypeAlias = tuple[int, int, int, int, int, int, float, float, float]

__all__ = ["VERSION", "BlockType", "CheckedScheme", "ElementType", "Imported", "Options"]
__all__ += ["abs_max", "cast", "cpu_path", "formats", "gather", "measure_cast", "pack", "run_command", "scatter"]
__all__ += ["short_cast", "unpack"]

VERSION: str

@final
class ElementType:
    def __new__(cls, name: str) -> Self: ...
    @property
    def name(self) -> str: ...
    @property
    def bits(self) -> int: ...
    @property
    def numpy(self) -> np.dtype[Any]: ...

@final
class Options:
    def __new__(
        cls, saturates: bool, keeps_infinity: bool, rounding: str | None, seed: int, first_index: int, threads: int
    ) -> Self: ...

@final
class Imported:
    def __new__(cls, capsule: object) -> Self: ...
    @property
    def type_name(self) -> str: ...
    @property
    def shape(self) -> list[int]: ...
    @property
    def __array_interface__(self) -> dict[str, Any]: ...

@final
class CheckedScheme:
    def __new__(
        cls,
        code_type: ElementType,
        block: Sequence[int],
        scale_type: ElementType,
        scale_rule: str,
        tensor_scale: float | None,
        zero_point: int,
        narrow_range: bool,
    ) -> Self: ...
    def quantize(
        self,
        src: _Bytes,
        src_type: ElementType,
        shape: Sequence[int],
        stored: _Stored,
        importance: _Importance,
        options: Options,
    ) -> None: ...
    def measure(
        self,
        src: _Bytes,
        src_type: ElementType,
        shape: Sequence[int],
        scales: _Bytes,
        zero_points: _Bytes | None,
        options: Options,
    ) -> _Report: ...
    def dequantize(
        self, stored: _Stored, shape: Sequence[int], dst: _Bytes, dst_type: ElementType, options: Options
    ) -> None: ...

@final
class BlockType:
    def __new__(cls, number: int) -> Self: ...
    @property
    def name(self) -> str: ...
    @property
    def block_len(self) -> int: ...
    @property
    def block_bytes(self) -> int: ...
    def quantize(
        self,
        src: _Bytes,
        src_type: ElementType,
        shape: tuple[int, ...],
        blocks: _Bytes,
        importance: _Importance,
        options: Options,
    ) -> None: ...
    def measure(self, src: _Bytes, src_type: ElementType, count: int, options: Options) -> _Report: ...
    def dequantize(self, blocks: _Bytes, dst: _Bytes, dst_type: ElementType, options: Options) -> None: ...

def cpu_path() -> str: ...
def run_command(arguments: Sequence[str]) -> int: ...
def formats() -> list[tuple[Any, ...]]: ...
def cast(
    src: _Bytes, src_type: ElementType, dst: _Bytes, dst_type: ElementType, options: Options, position: int
) -> None: ...
def measure_cast(
    src: _Bytes, src_type: ElementType, count: int, dst_type: ElementType, options: Options
) -> _Report: ...
def short_cast(x: object, dtype: object, known: dict[object, ElementType], options: Options) -> NDArray[Any] | None: ...
def abs_max(src: _Bytes, src_type: ElementType, count: int, options: Options) -> float: ...
def gather(array: NDArray[Any], start: int, run: _Bytes) -> None: ...
def scatter(run: _Bytes, array: NDArray[Any], start: int) -> None: ...
def pack(padded: _Bytes, packed: _Bytes, bits: int) -> None: ...
def unpack(packed: _Bytes, padded: _Bytes, bits: int) -> None: ...
