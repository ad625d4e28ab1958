"""Other libraries' ways to quantise a matrix of f32 and to dequantise the result."""

import os
from collections.abc import Callable
from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np
import onnxruntime
from arrays import DTYPES, Array, empty
from contenders import ONLY_AVX2, SKEW
from onnx import helper

if ONLY_AVX2:
    os.environ["ATEN_CPU_CAPABILITY"] = "avx2"

import torch
from torchao.prototype.mx_formats import mx_tensor, nvfp4_tensor

Call = Callable[[], Any]
Block = tuple[int, int, int]


class Peer(NamedTuple):
    """A call each way; the second gives the values. A call is forgiven the time of its overhead."""

    calls: tuple[Call, Call]
    overheads: tuple[Call, Call] = (lambda: None, lambda: None)

    def round_trip(self) -> Array:
        self.calls[0]()
        return np.asarray(self.calls[1]())


def onnx_node(operator: str, arrays: list[Array], attributes: dict[str, int]) -> Call:
    """The last array is the output. All are bound beforehand, so a call neither copies nor allocates them."""
    names = [f"array{i}" for i in range(len(arrays))]
    types = [helper.np_dtype_to_tensor_dtype(array.dtype) for array in arrays]
    infos = [helper.make_tensor_value_info(*info) for info in zip(names, types, (a.shape for a in arrays), strict=True)]
    node = helper.make_node(operator, names[:-1], names[-1:], None, None, None, None, **attributes)
    graph = helper.make_graph([node], operator, infos[:-1], infos[-1:])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    binding = session.io_binding()
    for name, element_type, array in zip(names, types, arrays, strict=True):
        bind = binding.bind_output if array is arrays[-1] else binding.bind_input
        bind(name, "cpu", 0, element_type, array.shape, array.ctypes.data)

    def run() -> Array:
        session.run_with_iobinding(binding)
        return arrays[-1]

    return run


def onnx_runtime(code_type: str, block: Block, values: Array, scales: Array) -> tuple[Call, Call]:
    attributes = {"axis": 1, "block_size": block[2]} if block[2] > 1 else {"axis": block[2]}
    if block[2] > 1:
        scales = scales.reshape(len(values), -1)
    # The runtime packs int4 into the first half of the codes.
    codes, dst = (empty(values.size, *room).reshape(values.shape) for room in [(code_type, SKEW), ("f32", 0)])
    output_type = {"output_dtype": int(helper.np_dtype_to_tensor_dtype(DTYPES[code_type]))}
    quantize = onnx_node("QuantizeLinear", [values, scales, codes], attributes | output_type)
    return quantize, onnx_node("DequantizeLinear", [codes, scales, dst], attributes)


def pytorch_by_row(tensor: Any) -> tuple[Call, Call]:
    def quantize() -> tuple[Any, Any]:
        scales = tensor.abs().amax(1, keepdim=True) / 448
        return (tensor / scales).to(torch.float8_e4m3fn), scales

    codes, scales = quantize()
    return quantize, lambda: codes.float() * scales


def torchao(code_type: str, block: Block, tensor: Any) -> tuple[Call, Call]:
    if block[2] == 16:
        scale = nvfp4_tensor.per_tensor_amax_to_scale(tensor.abs().max())
        quantized = nvfp4_tensor.NVFP4Tensor.to_nvfp4(tensor, 16, scale)
        return lambda: nvfp4_tensor.nvfp4_quantize(tensor, 16, scale), lambda: quantized.dequantize(torch.float32)
    dtype = torch.float4_e2m1fn_x2 if code_type == "e2m1" else torch.float8_e4m3fn
    scales, codes = mx_tensor.to_mx(tensor, dtype, 32)
    return lambda: mx_tensor.to_mx(tensor, dtype, 32), lambda: mx_tensor.to_dtype(codes, scales, dtype, 32, torch.float)


def make(name: str, code_type: str, block: Block, values: Array, scales: Array) -> Peer:
    """ONNX Runtime takes the scales, and is forgiven what a call with one block costs it. The others find their own."""
    if name == "ONNX Runtime":
        one_block = onnx_runtime(code_type, block, values[:1, : max(block[2], 1)], scales[:1])
        return Peer(onnx_runtime(code_type, block, values, scales), one_block)
    tensor = torch.from_numpy(values)
    return Peer(pytorch_by_row(tensor) if name == "PyTorch" else torchao(code_type, block, tensor))


def describe() -> str:
    return ", ".join(f"{name} {version(name)}" for name in ("onnxruntime", "torch", "torchao")) + "."
