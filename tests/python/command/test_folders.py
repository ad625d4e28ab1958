"""Folders: shards, the index, the config and the other files."""

import json
import os

import numpy as np
import pytest
from models import CONFIG, INDEX, config_of, convert, llama, load, refusal, save, save_model, split

TENSORS = {"a": np.float32([1, 2]), "b": np.float32([3])}


def contents(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_the_index_describes_the_output(tmp_path):
    convert(save_model(tmp_path / "in", llama(), shards=3), tmp_path / "out", "int4")
    shards = {shard.name: load(shard) for shard in (tmp_path / "out").glob("*.safetensors")}
    weight_map = {name: shard for shard, tensors in shards.items() for name in tensors}
    total_size = sum(tensor.nbytes for tensor in load(tmp_path / "out").values())
    index = {"metadata": {"total_size": total_size, "other": 7}, "weight_map": weight_map}
    assert len(shards) == 3 and json.loads((tmp_path / "out" / INDEX).read_text()) == index
    assert all(split(tmp_path / "out" / shard)[0]["__metadata__"] == {"format": "pt"} for shard in shards)


def test_a_snapshot_in_the_hubs_cache(tmp_path):
    copied = ["tokenizer.json", "spiece.model", "README.md", "1_Pooling/config.json", "2_Dense/pytorch_model.bin"]
    stale = ["pytorch_model.bin", "pytorch_model.bin.index.json", "consolidated.safetensors", "x.Q4.GGUF", "SHA256SUMS"]
    source = save_model(tmp_path / "in", TENSORS, shards=2)
    for name in [*copied, *stale, "onnx/model.onnx", "onnx/config.json", ".git/HEAD"]:
        (source / name).parent.mkdir(exist_ok=True)
        (source / name).write_text(name * 30_000)
    (source / "modules.json").write_text('[{"path": ""}, {"path": "2_Dense"}]')
    before = contents(source)
    for number, name in enumerate(name for name, data in before.items() if data):
        (source / name).symlink_to((source / name).rename(tmp_path / f"blob{number}"))

    report = convert(source, tmp_path / "out", "f16")
    after = contents(tmp_path / "out")
    assert report["not_copied"] == sorted([*stale, "onnx", ".git"])
    assert after.keys() == {name for name in before if name.split("/")[0] not in report["not_copied"]}
    assert all(after[name] == before[name] for name in copied)
    assert not any(path.is_symlink() for path in (tmp_path / "out").rglob("*"))
    assert contents(source) == before


NESTED = {
    "model_type": "llava",
    "dtype": "float32",
    "text_config": {"torch_dtype": "float32", "eps": 1e-05, "limit": [0.0, float("inf")]},
    "vision_config": {"dtype": None},
    "transformers.js_config": {"dtype": "fp32"},
    "name": 'é \\" Infinity \\',
    "seed": 2**70,
}


def test_a_config_as_people_save_it(tmp_path):
    text = json.dumps(NESTED, indent="\t", ensure_ascii=False)
    source = save_model(tmp_path / "in", TENSORS, NESTED)
    convert(source, tmp_path / "out", "f16")
    expected = NESTED | {"dtype": "float16", "text_config": NESTED["text_config"] | {"torch_dtype": "float16"}}
    assert list(config_of(tmp_path / "out").items()) == list(expected.items())
    for number, variant in enumerate([text, text.replace("\n", "\r\n"), f"\ufeff{text}\n\n"]):
        (source / "config.json").write_bytes(variant.encode())
        convert(source, tmp_path / str(number), "f16")
        assert contents(tmp_path / str(number)) == contents(tmp_path / "out")


@pytest.mark.parametrize(
    ("config", "format", "expected"),
    [
        ({}, "f16", {"dtype": "float16"}),
        ({"torch_dtype": None}, "f16", {"torch_dtype": "float16"}),
        ({"dtype": "float32", "torch_dtype": "float32"}, "f16", {"dtype": "float16", "torch_dtype": "float16"}),
        (CONFIG, "e4m3", CONFIG),
        ({}, "e4m3", {"dtype": "float32"}),
    ],
)
def test_the_config_names_a_type_to_compute_in(tmp_path, config, format, expected):
    convert(save_model(tmp_path / "in", TENSORS, config), tmp_path / "out", format)
    assert config_of(tmp_path / "out") == expected


def test_weights_under_another_name(tmp_path):
    source = tmp_path / "in"
    source.mkdir()
    assert "no safetensors file" in refusal(source)
    save(source / "adapter_model.safetensors", TENSORS)
    convert(source, tmp_path / "out", "f16")
    assert os.listdir(tmp_path / "out") == ["adapter_model.safetensors"]
    save(source / "second.safetensors", TENSORS)
    assert "could be the model" in refusal(source)


@pytest.mark.parametrize(
    ("shard", "cause"),
    [
        ("../outside.safetensors", "points outside the folder"),
        ("{outside}", "points outside the folder"),
        ("absent.safetensors", 'absent.safetensors", which the index lists, is missing'),
        ("model-00001-of-00002.safetensors", 'tensor "b" is missing'),
        (7, "invalid type"),
    ],
)
def test_a_bad_index(tmp_path, shard, cause):
    source, outside = save_model(tmp_path / "in", TENSORS, shards=2), save(tmp_path / "outside.safetensors", TENSORS)
    index = json.loads((source / INDEX).read_text())
    index["weight_map"]["b"] = str(outside) if shard == "{outside}" else shard
    (source / INDEX).write_text(json.dumps(index))
    assert cause in refusal(source)


def test_a_broken_folder(tmp_path):
    source = save_model(tmp_path / "in", TENSORS, shards=2)
    (source / "tokenizer.json").symlink_to("nothing")
    assert "tokenizer.json" in refusal(source)
    (source / "config.json").write_text('{"a": 1,}')
    assert "config.json" in refusal(source) and "line 1 column 9" in refusal(source)
    save(source / "model-00001-of-00002.safetensors", TENSORS)
    (source / "config.json").unlink()
    (source / "tokenizer.json").unlink()
    assert 'two tensors named "b"' in refusal(source)
    (source / INDEX).unlink()
    assert "index" in refusal(source)
