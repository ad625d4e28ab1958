import ggml_base
import gguf
import ml_dtypes
import numpy as np
import pytest
import read_gguf
from gguf import GGMLQuantizationType as Type

# Those that the gguf package can decode too.
READABLE = [Type[kind.name] for kind in ggml_base.READABLE if kind.name not in ("Q8_1", "Q8_K", "Q1_0", "Q2_0")]


def write(path, tensors, **options):
    writer = gguf.GGUFWriter(path, "bert", **options)
    for kind, data in tensors.items():
        writer.add_tensor(kind.name.lower(), data, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return str(path)


@pytest.fixture(scope="module")
def model(weights, tmp_path_factory):
    matrix = weights[-96:].reshape(48, 512)
    tensors = {kind: ggml_base.quantize(matrix, kind).reshape(len(matrix), -1) for kind in READABLE}
    tensors |= {kind: gguf.quantize(matrix, kind) for kind in (Type.F32, Type.F16, Type.BF16)}
    return write(tmp_path_factory.mktemp("gguf") / "model.gguf", tensors)


@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16])
def test_every_tensor_equals_the_gguf_package(model, dtype):
    tensors = gguf.GGUFReader(model).tensors
    assert len(tensors) == len(READABLE) + 3
    for tensor in tensors:
        values, expected = read_gguf.read(tensor, dtype), gguf.dequantize(tensor.data, tensor.tensor_type).astype(dtype)
        assert values.shape == expected.shape == (48, 512)
        assert values.tobytes() == expected.tobytes(), tensor.name


def test_the_example_goes_on_after_a_type_that_it_cannot_read(tmp_path, capsys):
    tensors = {Type.IQ3_S: np.zeros((1, 110), np.uint8), Type.Q8_0: gguf.quantize(np.full((2, 32), -127.0), Type.Q8_0)}
    read_gguf.main(write(tmp_path / "model.gguf", tensors | {Type.I32: np.array([1, 2, 3], np.int32)}))
    refusal, *others = capsys.readouterr().out.splitlines()
    assert refusal.startswith("iq3_s: dtb_ggml_dequantize: ") and "IQ3_S" in refusal
    assert others == ["q8_0: Q8_0 (2, 32), up to 127", "i32: I32 (3,), up to 3"]


def test_the_example_refuses_a_big_endian_file(tmp_path):
    path = write(tmp_path / "model.gguf", {Type.F32: np.ones(4, np.float32)}, endianess=gguf.GGUFEndian.BIG)
    with pytest.raises(SystemExit, match="little-endian"):
        read_gguf.main(path)
