"""The examples that read and quantise GGUF files. .ci/slow/models has llama.cpp run a whole model."""

import gguf
import ml_dtypes
import numpy as np
import pytest
import quantize_gguf
import read_gguf
from gguf import GGMLQuantizationType as Type

MATRIX = np.random.default_rng(0).standard_normal((48, 512), np.float32)


def write(path, tensors, **options):
    writer = gguf.GGUFWriter(path, "llama", **options)
    writer.add_custom_alignment(64)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    writer.add_token_list(["a", "é", "\n"])
    writer.add_token_scores([0.5, -1.0, 2.0])
    for name, (kind, data) in tensors.items():
        writer.add_tensor(name, data, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return str(path)


def stored_as(kind, values=MATRIX):
    return kind, gguf.quantize(values, kind)


@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16])
def test_reading_equals_the_gguf_package(tmp_path, dtype):
    kinds = Type.F32, Type.F16, Type.BF16, Type.Q4_1, Type.Q8_0, Type.MXFP4, Type.TQ1_0
    tensors = gguf.GGUFReader(write(tmp_path / "model.gguf", {kind.name: stored_as(kind) for kind in kinds})).tensors
    assert len(tensors) == len(kinds)
    for tensor in tensors:
        values, expected = read_gguf.read(tensor, dtype), gguf.dequantize(tensor.data, tensor.tensor_type).astype(dtype)
        assert values.shape == MATRIX.shape and np.array_equal(values, expected), tensor.name


def test_reading_goes_on_after_a_type_that_it_lacks(tmp_path, capsys):
    tensors = {
        "a": (Type.IQ3_S, np.zeros((1, 110), np.uint8)),
        "b": stored_as(Type.Q8_0, np.full((2, 32), -127.0)),
        "c": (Type.I32, np.array([1, 2, 3], np.int32)),
    }
    read_gguf.main(write(tmp_path / "model.gguf", tensors))
    refusal, *others = capsys.readouterr().out.splitlines()
    assert refusal.startswith("a: type is IQ3_S")
    assert others == ["b: Q8_0 (2, 32), up to 127", "c: I32 (3,), up to 3"]


def test_quantizing_changes_the_matrices_and_nothing_else(tmp_path):
    cases = {
        "token_embd.weight": (stored_as(Type.F16), Type.Q4_K),
        "blk.0.attn_q.weight": (stored_as(Type.BF16), Type.Q4_K),
        "blk.0.ffn_up_exps.weight": (stored_as(Type.F32, MATRIX.reshape(2, 24, 512)), Type.Q4_K),
        "blk.0.attn_k.weight": (stored_as(Type.F16, MATRIX[:, :96].copy()), Type.Q5_0),
        "blk.0.attn_v.weight": (stored_as(Type.F16, MATRIX[:, :50].copy()), Type.F16),
        "blk.0.ffn_gate_inp.weight": (stored_as(Type.F32), Type.F32),
        "blk.0.attn_norm.weight": (stored_as(Type.F32, MATRIX[0]), Type.F32),
        "output.weight": (stored_as(Type.Q8_0), Type.Q8_0),
    }
    source = write(tmp_path / "f16.gguf", {name: case[0] for name, case in cases.items()})
    quantize_gguf.main(source, str(tmp_path / "q4_k.gguf"))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["f16.gguf", "q4_k.gguf"]

    before, after = gguf.GGUFReader(source), gguf.GGUFReader(tmp_path / "q4_k.gguf")
    changed = {name for name, field in before.fields.items() if after.fields[name].contents() != field.contents()}
    assert changed == {"GGUF.kv_count", "general.file_type"}
    for old, new in zip(before.tensors, after.tensors, strict=True):
        assert (new.name, new.tensor_type, list(new.shape)) == (old.name, cases[old.name][1], list(old.shape))
        wanted, values = (gguf.dequantize(tensor.data, tensor.tensor_type) for tensor in (old, new))
        # Sixteen even levels leave about 7% of a normal distribution.
        limit = 0 if new.tensor_type == old.tensor_type else 0.075
        assert np.linalg.norm(values - wanted) <= limit * np.linalg.norm(wanted)


def test_what_the_examples_refuse(tmp_path):
    tensors, output = {"output.weight": stored_as(Type.F32)}, tmp_path / "output.gguf"
    big = write(tmp_path / "big.gguf", tensors, endianess=gguf.GGUFEndian.BIG)
    little = write(tmp_path / "little.gguf", tensors)
    quantized = write(tmp_path / "quantized.gguf", {"output.weight": stored_as(Type.Q8_0)})
    with pytest.raises(SystemExit, match="little-endian"):
        read_gguf.main(big)
    for source, target, words in [
        (big, output, "little-endian"),
        (little, little, "itself"),
        (quantized, output, "no ma"),
    ]:
        with pytest.raises(SystemExit, match=words):
            quantize_gguf.main(source, str(target))
    assert not output.exists()
