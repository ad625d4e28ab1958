"""Reads each tensor of a GGUF file as numbers. The gguf package parses the container, and dtypebuf decodes the blocks.

Usage: python read_gguf.py MODEL.gguf
"""

import sys
from typing import Any

import numpy as np
from binding import Error, check, dtype_from_name, lib
from gguf import GGUFReader, ReaderTensor
from numpy.typing import DTypeLike, NDArray

# GGUF's types that are not made of blocks.
PLAIN = {"F16", "BF16", "F32", "F64", "I8", "I16", "I32", "I64"}


def read(tensor: ReaderTensor, dtype: DTypeLike = np.float32) -> NDArray[Any]:
    # GGUF lists the innermost axis first.
    values = np.empty(tensor.shape[::-1], np.dtype(dtype).newbyteorder("="))
    if tensor.tensor_type.name in PLAIN:
        decode, src_type = lib.dtb_convert, dtype_from_name(tensor.tensor_type.name)
    else:
        decode, src_type = lib.dtb_ggml_dequantize, tensor.tensor_type
    dst_type = dtype_from_name(values.dtype.name)
    check(decode(tensor.data.ctypes.data, src_type, values.size, values.ctypes.data, dst_type, None))
    return values


def main(path: str) -> None:
    reader = GGUFReader(path)
    if reader.endianess.name != "LITTLE" or sys.byteorder != "little":
        sys.exit(f"{path}: this example takes little-endian files on little-endian machines")
    for tensor in reader.tensors:
        try:
            values = read(tensor)
            print(f"{tensor.name}: {tensor.tensor_type.name} {values.shape}, up to {np.abs(values).max(initial=0):.3g}")
        except Error as error:
            print(f"{tensor.name}: {error}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
