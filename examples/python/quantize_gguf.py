"""Quantises a GGUF model to Q4_K. The gguf package reads and writes the container, and dtypebuf writes the blocks.

Usage: python quantize_gguf.py MODEL-f16.gguf MODEL-Q4_K.gguf
"""

import re
import sys
import tempfile
from pathlib import Path

import dtypebuf
import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type

# llama.cpp takes these in any type. Others, such as norms and routers, must stay as they are.
MATRICES = re.compile(r"(token_embd|output|blk\.\d+\.(attn_(q|k|v|qkv|output)|ffn_(gate|up|down)(_exps)?))\.weight")


def target_type(tensor: gguf.ReaderTensor) -> Type:
    if MATRICES.fullmatch(tensor.name) and tensor.tensor_type in (Type.F32, Type.F16, Type.BF16):
        # As in llama-quantize, rows that Q4_K's long blocks do not divide get Q5_0.
        for target in Type.Q4_K, Type.Q5_0:
            if tensor.shape[0] % gguf.GGML_QUANT_SIZES[target][0] == 0:
                return target
    return tensor.tensor_type


def copy_metadata(reader: gguf.GGUFReader, writer: gguf.GGUFWriter) -> None:
    written_anew = ("GGUF.", "general.architecture", "general.file_type", "general.quantization_version")
    for name, field in reader.fields.items():
        if not name.startswith(written_anew):
            writer.add_key_value(name, field.contents(), field.types[0], sub_type=field.types[-1])
    writer.data_alignment = int(reader.alignment)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q4_K_S)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)


def write_model(reader: gguf.GGUFReader, path: Path) -> None:
    writer = gguf.GGUFWriter(path, reader.fields["general.architecture"].contents())
    copy_metadata(reader, writer)
    for tensor in reader.tensors:
        # GGUF lists the innermost axis first.
        shape = gguf.quant_shape_to_byte_shape(tensor.shape[::-1].tolist(), target_type(tensor))
        writer.add_tensor_info(tensor.name, shape, np.dtype(np.uint8), int(np.prod(shape)), target_type(tensor))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    for tensor in reader.tensors:
        data, target = tensor.data, target_type(tensor)
        if target != tensor.tensor_type:
            data = dtypebuf.ggml.quantize(data.view("bfloat16") if tensor.tensor_type == Type.BF16 else data, target)
        writer.write_tensor_data(data)
    writer.close()


def main(source: str, destination: str) -> None:
    reader, output = gguf.GGUFReader(source), Path(destination)
    if reader.endianess.name != "LITTLE" or "split.count" in reader.fields:
        sys.exit(f"{source}: this example takes a little-endian model in one file")
    if output.exists() and output.samefile(source):
        sys.exit(f"{destination} is the model itself")
    if all(target_type(tensor) == tensor.tensor_type for tensor in reader.tensors):
        sys.exit(f"{source} has no matrices of floats to quantise")
    # The output appears whole, or not at all.
    with tempfile.TemporaryDirectory(dir=output.parent) as folder:
        write_model(reader, Path(folder, output.name))
        Path(folder, output.name).replace(output)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
