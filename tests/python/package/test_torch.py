import pickle

import dtypebuf
import numpy as np
import pytest
import torch
from dtypebuf import Quantized, Scheme, astype, dequantize, ggml, quantize
from samples import FORMATS, SMALL_FLOATS, around_every_tie, assert_same, normal, pack
from test_astype import Foreign
from torchao.prototype.mx_formats.mx_tensor import to_mx

X = torch.from_numpy(normal(6, 64))


def bytes_of(tensor):
    return tensor.contiguous().reshape(-1).view(torch.uint8).numpy().tobytes()


def assert_same_tensor(tensor, expected):
    assert (type(tensor), tensor.dtype, tensor.shape) == (torch.Tensor, expected.dtype, expected.shape)
    assert bytes_of(tensor) == bytes_of(expected)


@pytest.mark.parametrize("name", ["float16", *SMALL_FLOATS])
def test_casts_equal_pytorchs(name):
    dtype, values = getattr(torch, name), torch.from_numpy(around_every_tie())
    # Beyond the range, PyTorch's releases differ.
    values = values[values.abs() <= torch.finfo(dtype).max]
    narrow = astype(values, dtype)
    assert_same_tensor(narrow, values.to(dtype))
    assert_same_tensor(astype(narrow, "float32"), narrow.float())


@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.int16, torch.uint32, torch.int64, torch.float64])
def test_the_plain_types(dtype):
    assert_same_tensor(astype(X.abs() * 9, dtype), (X.abs() * 9).to(dtype))
    assert_same_tensor(astype(X.abs().to(dtype), np.float32), X.abs().to(dtype).float())


@pytest.mark.parametrize(
    "tensor",
    [
        X.T,
        X[1:, ::3],
        X[:1].expand(4, 64),
        X[2, 3],
        X[:, :0],
        X.bfloat16().T,
        torch.nn.Parameter(X),
        torch.complex(X, X).conj().imag,
    ],
    ids=["transposed", "sliced", "expanded", "scalar", "empty", "narrow", "parameter", "lazily negated"],
)
def test_any_tensor(tensor, any_pieces):
    assert_same_tensor(astype(tensor, "e5m2"), tensor.detach().to(torch.float8_e5m2))


def test_results_ignore_the_default_device_and_numpy_gives_numpy():
    with torch.device("meta"):
        result = astype(X, "f16")
    assert_same_tensor(result, X.half())
    assert_same(astype(X.numpy(), torch.bfloat16), X.numpy().astype("bfloat16"))


def test_fp4_is_in_pairs(any_pieces):
    expected, pairs = X.numpy().astype("float4_e2m1fn"), astype(X, torch.float4_e2m1fn_x2)
    assert (pairs.dtype, pairs.shape, bytes_of(pairs)) == (torch.float4_e2m1fn_x2, (6, 32), pack(expected))
    assert astype(pairs[::2, 1:], "f32").tolist() == expected[::2, 2:].astype(np.float32).tolist()
    assert_same(astype(Foreign(pairs), "fp4"), expected)


def test_narrow_types_come_through_dlpack():
    assert_same(astype(Foreign(X.bfloat16().T), "f32"), X.bfloat16().T.float().numpy())


def test_autograd_notices_a_write_to_out():
    weight, out = torch.ones(6, 64, requires_grad=True), torch.zeros(64, 6).T
    product = (weight * out).sum()
    assert astype(X.double().numpy(), torch.float32, out=out) is out and torch.equal(out, X)
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        product.backward()


@pytest.mark.parametrize(
    "format", [*FORMATS, Scheme("uint4", 16, torch.bfloat16), Scheme("uint16"), Scheme("e2m3", 32, "e8m0")]
)
def test_quantizing_gives_tensors_that_are_pickled(format):
    q, expected = pickle.loads(pickle.dumps(quantize(X, format))), quantize(X.numpy(), format)
    assert (bytes_of(q.codes), bytes_of(q.scales)) == (expected.codes.tobytes(), expected.scales.tobytes())
    assert_same_tensor(dequantize(q, torch.bfloat16), torch.from_numpy(dequantize(expected)).bfloat16())
    assert dtypebuf.loss(X, format) == dtypebuf.loss(X.numpy(), format)


@pytest.mark.parametrize(("code_type", "theirs"), [("e4m3", torch.float8_e4m3fn), ("fp4", torch.float4_e2m1fn_x2)])
def test_mx_equals_torchao(code_type, theirs):
    (scales, codes), q = to_mx(X, theirs, 32), quantize(X, Scheme(code_type, 32, "e8m0"))
    assert (bytes_of(q.codes), bytes_of(q.scales)) == (bytes_of(codes), bytes_of(scales))
    assert_same_tensor(dequantize(Quantized(codes.view(theirs), scales, X.shape, q.scheme)), dequantize(q))


def test_ggml_gives_tensors():
    blocks = ggml.quantize(X, "Q8_0")
    assert_same_tensor(blocks, torch.from_numpy(ggml.quantize(X.numpy(), "Q8_0")))
    assert_same_tensor(ggml.dequantize(blocks, "Q8_0"), torch.from_numpy(ggml.dequantize(blocks.numpy(), "Q8_0")))


@pytest.mark.parametrize(
    ("error", "words", "call"),
    [
        (TypeError, "on meta", lambda: astype(X.to("meta"), "f16")),
        (TypeError, "sparse", lambda: astype(X.to_sparse(), "f16")),
        (TypeError, "complex64 is not", lambda: astype(X.cfloat(), "f16")),
        (TypeError, "no tensors of float6_e2m3fn", lambda: astype(X, "e2m3")),
        (TypeError, "no tensors of int4", lambda: astype(X, "int4")),
        (ValueError, "in pairs", lambda: astype(X[:, 1:], "fp4")),
        (ValueError, "gradient", lambda: astype(X, "f32", out=torch.nn.Parameter(X.clone()))),
        (ValueError, "broadcast", lambda: astype(X, "f32", out=torch.zeros(64).expand(6, 64))),
        (MemoryError, "allocate", lambda: astype(X[0].expand(2**52, 64), "f32")),
    ],
)
def test_refusals(error, words, call):
    with pytest.raises(error, match=words):
        call()
