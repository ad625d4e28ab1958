"""Reads each tensor of a GGUF file as numbers. The gguf package parses the container, and dtypebuf decodes the blocks.

Usage: python read_gguf.py MODEL.gguf
"""

import sys
from typing import Any

import dtypebuf
import numpy as np
from gguf import GGUFReader, ReaderTensor


def read(tensor: ReaderTensor, dtype: Any = "float32") -> Any:
    # The reader gives plain numbers in their own type, and blocks as bytes.
    if tensor.data.dtype != np.uint8:
        return dtypebuf.astype(tensor.data, dtype)
    return dtypebuf.ggml.dequantize(tensor.data, tensor.tensor_type, dtype)


def main(path: str) -> None:
    reader = GGUFReader(path)
    if reader.endianess.name != "LITTLE":
        sys.exit(f"{path}: dtypebuf's blocks are little-endian, and this file is not")
    for tensor in reader.tensors:
        try:
            values = read(tensor)
            print(f"{tensor.name}: {tensor.tensor_type.name} {values.shape}, up to {np.abs(values).max(initial=0):.3g}")
        except ValueError as error:
            print(f"{tensor.name}: {error}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
