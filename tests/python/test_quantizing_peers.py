"""Packed int4 and scaled conversion give the bits of ONNX Runtime, ONNX's reference, torchao, gfloat and ArmNN."""

import ctypes

import gfloat
import gfloat.formats
import ml_dtypes
import numpy as np
import onnxruntime
import pytest
import torch
from library import (
    DTYPES,
    ROUND_NEAREST_AWAY,
    SCALE_ABS_MAX_UP,
    SCALE_MX,
    SCALE_RANGE,
    SCALE_SIGNED_PEAK,
    Plan,
    Scheme,
    bits,
    convert_to_bytes,
    pack,
    room,
    unpack,
)
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnxruntime.capi._pybind_state import quantize_matmul_4bits
from torchao.prototype.mx_formats import mx_tensor

E8M0 = ml_dtypes.float8_e8m0fnu
SHAPE = 3, 7, 133
# Our block, the shape of the scales, and ONNX's attributes.
LAYOUTS = {
    "tensor": ((0, 0, 0), (), {}),
    "batch": ((1, 0, 0), (3,), {"axis": 0}),
    "channel": ((0, 1, 0), (7,), {"axis": 1}),
    "column": ((0, 0, 1), (133,), {"axis": 2}),
    "group": ((1, 1, 32), (3, 7, 5), {"axis": 2, "block_size": 32}),
    "group of rows": ((1, 2, 1), (3, 4, 133), {"axis": 1, "block_size": 2}),
}
INTEGERS = ["int4", "uint4", "int8", "uint8", "int16", "uint16"]
FLOATS = ["float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz"]


@pytest.fixture
def random():
    return np.random.default_rng(0)


def assert_same_bytes(ours, theirs):
    np.testing.assert_array_equal(pack(ours), pack(theirs))


def onnx_type(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def one_node(operator, inputs, output_types, **attributes):
    """A model of constant inputs."""
    constants = [
        given if isinstance(given, TensorProto) else numpy_helper.from_array(given, f"in{i}")
        for i, given in enumerate(inputs)
    ]
    outputs = [helper.make_tensor_value_info(f"out{i}", onnx_type(dtype), None) for i, dtype in enumerate(output_types)]
    node = helper.make_node(operator, [c.name for c in constants], [output.name for output in outputs], **attributes)
    graph = helper.make_graph([node], operator, [], outputs, constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 23)], ir_version=11)


def session(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def by_onnx_runtime(model, dtype, shape):
    """The bytes of the output, as the runtime has them."""
    result, runner = room(dtype, np.prod(shape)), session(model)
    binding = runner.io_binding()
    binding.bind_output("out0", "cpu", 0, onnx_type(dtype), shape, result.ctypes.data)
    runner.run_with_iobinding(binding)
    return result


def by_onnx_reference(model, dtype, shape):
    return pack(ReferenceEvaluator(model).run(None, {})[0])


@pytest.mark.parametrize("name", ["int4", "uint4"])
def test_onnx_runtime_reads_packed_integers(name, random):
    limits = ml_dtypes.iinfo(DTYPES[name])
    values = random.integers(limits.min, limits.max + 1, SHAPE).astype(np.float32)
    packed = convert_to_bytes(values, DTYPES[name]).tobytes()
    tensor = helper.make_tensor("packed", onnx_type(DTYPES[name]), SHAPE, packed, raw=True)
    model = one_node("DequantizeLinear", [tensor, np.array(1, np.float32)], [np.float32])
    np.testing.assert_array_equal(session(model).run(None, {})[0], values)


def near_ties(random, steps, largest):
    """Ordinary multiples of the steps, some of them out of range; a third lie on a tie of an integer or beside one."""
    multiples = random.standard_normal(steps.shape) * largest * 2.0 ** random.integers(-8, 0, steps.shape)
    ties = (np.floor(multiples) + 0.5) * (1 + random.integers(-1, 2, steps.shape) * 2.0**-23)
    return (np.where(random.random(steps.shape) < 1 / 3, ties, multiples) * steps).astype(np.float32)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("peer", "name"),
    [(by_onnx_runtime, name) for name in INTEGERS + FLOATS]
    + [(by_onnx_reference, name) for name in [*INTEGERS, *FLOATS, "float4_e2m1fn"]],
)
def test_given_scales_match_onnx(peer, name, layout, random):
    (block, scale_shape, attributes), dtype = LAYOUTS[layout], DTYPES[name]
    scheme = Scheme(block, dtype)
    scales = np.asarray(random.uniform(0.01, 3, scale_shape), np.float32)
    if name in INTEGERS:
        limits = ml_dtypes.iinfo(dtype)
        theirs = ours = np.asarray(random.integers(limits.min, limits.max + 1, scale_shape)).astype(dtype)
    else:
        limits, theirs, ours = ml_dtypes.finfo(dtype), np.zeros(scale_shape, dtype), None
    steps = Scheme(block, np.int8).dequantize(np.ones(SHAPE, np.int8), scales)
    values = near_ties(random, steps, float(limits.max))

    codes = unpack(scheme.quantize_to_bytes(values, scales, ours), dtype, SHAPE)
    model = one_node("QuantizeLinear", [values, scales, theirs], [dtype], **attributes)
    assert_same_bytes(codes, unpack(peer(model, dtype, SHAPE), dtype, SHAPE))
    model = one_node("DequantizeLinear", [codes, scales, theirs], [np.float32], **attributes)
    assert_same_bytes(scheme.dequantize(codes, scales, ours), peer(model, np.float32, SHAPE))


@pytest.mark.parametrize("offset", [0, 0.7, -1.9, 10, -10])
def test_range_matches_dynamic_quantize_linear(offset, random):
    for _ in range(5):
        values = (random.standard_normal(SHAPE) + offset).astype(np.float32) * np.float32(random.lognormal(0, 3))
        model = one_node("DynamicQuantizeLinear", [values], [np.uint8, np.float32, np.uint8])
        ours = Scheme((0, 0, 0), np.uint8, rule=SCALE_RANGE).quantize(values)
        for our_array, their_array in zip(ours, session(model).run(None, {}), strict=True):
            assert_same_bytes(our_array, their_array)


def weights(random, rows, columns):
    """Each row has a magnitude of its own."""
    return (random.standard_normal((rows, columns)) * random.lognormal(0, 8, (rows, 1))).astype(np.float32)


TORCHAO_TYPES = {
    "float8_e4m3fn": torch.float8_e4m3fn,
    "float8_e5m2": torch.float8_e5m2,
    "float6_e2m3fn": "fp6_e2m3",
    "float6_e3m2fn": "fp6_e3m2",
    "float4_e2m1fn": torch.float4_e2m1fn_x2,
}


@pytest.mark.parametrize("source", ["float32", "bfloat16"])
@pytest.mark.parametrize(("rule", "mode"), [(SCALE_MX, "FLOOR"), (SCALE_ABS_MAX_UP, "RCEIL")])
@pytest.mark.parametrize("name", TORCHAO_TYPES)
def test_mx_matches_torchao(name, rule, mode, source, random):
    values = weights(random, 100, 640).astype(DTYPES[source])
    tensor = torch.from_numpy(bits(values)).view(getattr(torch, source))
    their_scales, their_codes = mx_tensor.to_mx(tensor, TORCHAO_TYPES[name], 32, mx_tensor.ScaleCalculationMode[mode])
    scheme = Scheme((1, 1, 32), DTYPES[name], E8M0, rule)
    codes, scales, _ = scheme.quantize(values)
    assert_same_bytes(scales, their_scales.view(torch.uint8).numpy())
    # torchao packs fp4, but gives fp6 a byte for each element.
    assert_same_bytes(codes if "float4" in name else bits(codes), their_codes.view(torch.uint8).numpy())
    their_values = mx_tensor.to_dtype(their_codes, their_scales, TORCHAO_TYPES[name], 32, torch.float32)
    assert_same_bytes(scheme.dequantize(codes, scales), their_values.numpy())


def test_mxint8_matches_gfloat(random):
    values = weights(random, 20, 32)
    codes, scales, _ = Scheme((1, 1, 32), np.int8, E8M0, tensor_scale=1 / 64).quantize(values)
    layout = gfloat.formats.format_info_mxint8
    for row, row_codes, scale in zip(values.astype(np.float64), bits(codes), bits(scales), strict=True):
        their_scale = gfloat.compute_scale_amax(layout.etype.emax, row)
        assert [scale, *row_codes] == list(gfloat.encode_block(layout, their_scale, row / their_scale))


@pytest.mark.parametrize(("dtype", "mangled"), [(np.int8, "a"), (np.uint8, "h"), (np.int16, "s")])
def test_ties_away_match_armnn(dtype, mangled, random):
    armnn, code_type = ctypes.CDLL("libarmnn.so"), np.ctypeslib.as_ctypes_type(dtype)
    real, integer = ctypes.c_float, ctypes.c_int32
    quantize = ctypes.CFUNCTYPE(code_type, real, real, integer)((f"_ZN5armnn8QuantizeI{mangled}EET_ffi", armnn))
    dequantize = ctypes.CFUNCTYPE(real, code_type, real, integer)((f"_ZN5armnn10DequantizeI{mangled}EEfT_fi", armnn))

    limits, scheme = np.iinfo(dtype), Scheme((1, 1, 0), dtype)
    scales = np.float32([[0.5], [1], [15], *random.uniform(0.01, 3, (37, 1))])
    offsets = random.integers(limits.min, limits.max + 1, scales.shape).astype(dtype)
    values = near_ties(random, scales.repeat(300, 1), limits.max)
    codes = unpack(scheme.quantize_to_bytes(values, scales, offsets, ROUND_NEAREST_AWAY), dtype, values.shape)
    assert_same_bytes(codes, np.vectorize(quantize, [dtype])(values, scales, offsets))
    assert_same_bytes(
        scheme.dequantize(codes, scales, offsets), np.vectorize(dequantize, [np.float32])(codes, scales, offsets)
    )


def test_int32_codes_match_onnx_runtime(random):
    codes = random.integers(-(2**31), 2**31, (7, 133)).astype(np.int32)
    scales = random.uniform(1e-6, 1, 7).astype(np.float32)
    theirs = session(one_node("DequantizeLinear", [codes, scales], [np.float32], axis=0)).run(None, {})[0]
    assert_same_bytes(Scheme((1, 1, 0), np.int32).dequantize(codes, scales), theirs)


class MatMulNBits:
    """The operator's arrays for `rows` x `columns` weights in groups of 64, and our plan for them."""

    def __init__(self, rows, columns, is_symmetric):
        self.rows, self.columns, blocks = rows, columns, -(-columns // 64)
        self.codes, self.scales = np.zeros((rows, blocks, 32), np.uint8), np.zeros((rows, blocks), np.float32)
        self.zero_points = np.zeros((rows, (blocks + 1) // 2), np.uint8)
        self.stored = self.codes, self.scales, None if is_symmetric else self.zero_points
        fields = {"rule": SCALE_SIGNED_PEAK, "zero_point": 8} if is_symmetric else {}
        scheme = Scheme((1, 1, 64), ml_dtypes.uint4, **fields)
        self.plan = Plan(scheme, columns, self.codes.strides[0], self.zero_points.strides[0])

    def by_onnx_runtime(self):
        """The weights, as the product with the identity."""
        inputs = [np.eye(self.columns, dtype=np.float32), *(array for array in self.stored if array is not None)]
        sizes = {"K": self.columns, "N": self.rows, "bits": 4, "block_size": 64}
        model = one_node("MatMulNBits", inputs, [np.float32], domain="com.microsoft", **sizes)
        model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
        return session(model).run(None, {})[0].T


@pytest.mark.parametrize("columns", [576, 600])
@pytest.mark.parametrize("is_symmetric", [True, False])
def test_matmulnbits_both_ways(is_symmetric, columns, random):
    values = random.standard_normal((24, columns)).astype(np.float32)
    ours, theirs = MatMulNBits(24, columns, is_symmetric), MatMulNBits(24, columns, is_symmetric)
    ours.plan.encode(values, *ours.stored)
    transposed = np.ascontiguousarray(values.T)
    quantize_matmul_4bits(theirs.codes, transposed, theirs.scales, theirs.zero_points, 64, 24, columns, is_symmetric)
    np.testing.assert_array_equal(ours.scales, theirs.scales)
    for written in ours, theirs:
        decoded = written.plan.decode(24, *written.stored)
        np.testing.assert_allclose(written.by_onnx_runtime(), decoded, rtol=0, atol=1e-6)
        assert np.linalg.norm(decoded - values) < 0.11 * np.linalg.norm(values)
