"""Folders: shards, the index, the config and the other files."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from models import CONFIG, INDEX, assert_same, config_of, convert, llama, load, refusal, run, save, save_model, split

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


def add_files(folder, names):
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True, parents=True)
        (folder / name).write_text(name * 30_000)


def test_a_snapshot_in_the_hubs_cache(tmp_path):
    copied = ["tokenizer.json", "tokenizer.json.sha256", "1_Pooling/config.json", "2_Dense/pytorch_model.bin"]
    copied += ["spk_dict.pt", "sparse_linear.pt", "adapter_model.safetensors", "original/tokenizer.model", "model.py"]
    copied += ["imatrix.gguf", "style-LoRA.gguf"]
    stale = ["pytorch_model.bin", "pytorch_model.bin.index.json", "consolidated.safetensors", "x.Q4.GGUF", "SHA256SUMS"]
    stale += ["pytorch_model-00001-of-00002.bin", "model.fp16.safetensors", "tf_model.h5", "flax_model.msgpack"]
    stale += ["original/consolidated.00.pth", "model-00001-of-00002.safetensors.sha256", ".gitattributes"]
    blobs, snapshots = (tmp_path / "models--a--b" / name for name in ("blobs", "snapshots"))
    blobs.mkdir(parents=True)
    snapshots.mkdir()
    source = save_model(snapshots / "main", TENSORS, shards=2)
    add_files(source, [*copied, *stale, "onnx/model.onnx", "onnx/config.json", ".git/HEAD"])
    before = contents(source)
    for number, name in enumerate(name for name, data in before.items() if data):
        (source / name).symlink_to((source / name).rename(blobs / str(number)))

    report = convert(source, tmp_path / "out", "f16")
    after = contents(tmp_path / "out")
    assert sorted(report["not_copied"]) == sorted([*stale, "onnx", ".git"])
    assert after.keys() == {name for name in before if not {name, name.split("/")[0]} & set(report["not_copied"])}
    assert all(after[name] == before[name] for name in copied)
    assert not any(path.is_symlink() for path in (tmp_path / "out").rglob("*"))
    assert contents(source) == before


def test_what_is_private_is_left_out_and_listed(tmp_path):
    source = save_model(tmp_path / "in", TENSORS)
    add_files(tmp_path, ["secret", "in/.env", "in/notes/.netrc", "in/notes/text"])
    links = {"outside": tmp_path / "secret", "up": tmp_path, "hidden": ".env", "dangling": "nothing", "loop": "."}
    for name, target in (links | {"inside": "notes/text", "alias": "notes"}).items():
        (source / name).symlink_to(target)
    os.mkfifo(source / "pipe")
    left_out = sorted([*links, ".env", "notes/.netrc", "alias/.netrc", "pipe"])
    assert convert(source, tmp_path / "out", "f16")["not_copied"] == left_out
    copied = {"config.json", "model.safetensors", "inside", "notes", "notes/text", "alias", "alias/text"}
    assert contents(tmp_path / "out").keys() == copied
    assert all(name in run(source, "f16", "--dry-run").stdout for name in left_out)


def test_nothing_is_more_readable_than_its_source(tmp_path):
    source = save_model(tmp_path / "in", TENSORS, shards=2)
    add_files(source, ["notes/text", "public"])
    modes = {path.relative_to(source): 0o700 if path.is_dir() else 0o600 for path in [source, *source.rglob("*")]}
    for name, mode in (modes := modes | {Path("public"): 0o644}).items():
        (source / name).chmod(mode)
    (tmp_path / "empty").mkdir(0o755)
    for output in tmp_path / "out", tmp_path / "empty":
        assert run(source, output, "f16", umask=0o022).returncode == 0
        assert {name: (output / name).stat().st_mode & 0o777 for name in modes} == modes
    assert run(next(source.glob("*.safetensors")), tmp_path / "file", "f16", umask=0).returncode == 0
    assert (tmp_path / "file").stat().st_mode & 0o777 == 0o600


def test_a_pipeline_is_cast_part_by_part(tmp_path):
    (source := tmp_path / "in").mkdir()
    parts = {"unet": ["diffusers", "UNet2DModel"], "text_encoder": ["transformers", "CLIPTextModel"]}
    index = parts | {"_class_name": "Pipeline", "scheduler": ["diffusers", "DDIM"], "safety_checker": [None, None]}
    (source / "model_index.json").write_text(json.dumps(index))
    unet = save_model(source / "unet", TENSORS, {"_class_name": "UNet2DModel"})
    (unet / "model.safetensors").rename(unet / "diffusion_pytorch_model.safetensors")
    save_model(source / "text_encoder", TENSORS, {"model_type": "clip_text_model"}, shards=2)
    stale = ["unet/diffusion_pytorch_model.bin", "unet/diffusion_pytorch_model.fp16.safetensors"]
    add_files(source, [*stale, "scheduler/scheduler_config.json"])

    report = convert(source, tmp_path / "out", "f16", "--keep", "unet/b")
    halves = {name: np.float16(tensor) for name, tensor in TENSORS.items()}
    assert_same(load(tmp_path / "out/text_encoder"), halves)
    assert_same(load(tmp_path / "out/unet"), halves | {"b": TENSORS["b"]})
    assert config_of(tmp_path / "out/unet") == {"_class_name": "UNet2DModel"}
    assert config_of(tmp_path / "out/text_encoder")["dtype"] == "float16"
    assert (report["not_copied"], report["warnings"]) == (stale, [])
    assert {row["part"] for row in report["tensors"]} == parts.keys()
    assert contents(tmp_path / "out").keys() == contents(source).keys() - set(stale)
    assert "can only be cast" in refusal(source, "fp8")


NESTED = {
    "model_type": "llava",
    "dtype": "float32",
    "text_config": {"torch_dtype": "float32", "eps": 1e-05, "limit": [0.0, float("inf"), -float("inf")]},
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
        assert list(config_of(tmp_path / str(number)).items()) == list(expected.items())


@pytest.mark.parametrize(
    ("config", "format", "expected"),
    [
        ({}, "f16", {}),
        ({"model_type": "a"}, "f16", {"model_type": "a", "dtype": "float16"}),
        ({"model_type": "a", "torch_dtype": None}, "f16", {"model_type": "a", "torch_dtype": "float16"}),
        ({"dtype": "float32", "torch_dtype": "float32"}, "f16", {"dtype": "float16", "torch_dtype": "float16"}),
        (CONFIG, "e4m3", CONFIG),
        ({"model_type": "a"}, "e4m3", {"model_type": "a", "dtype": "float32"}),
    ],
)
def test_the_config_names_a_type_to_compute_in(tmp_path, config, format, expected):
    convert(save_model(tmp_path / "in", llama() if config is CONFIG else TENSORS, config), tmp_path / "out", format)
    assert config_of(tmp_path / "out") == expected


def test_a_bare_nan_in_a_config(tmp_path):
    config = {"limit": float("nan"), "name": "NaN"}
    convert(save_model(tmp_path / "in", TENSORS, config), tmp_path / "out", "f16")
    assert repr(config_of(tmp_path / "out")) == repr(config)


def test_the_index_of_a_variant(tmp_path):
    source = save_model(tmp_path / "in", TENSORS, shards=2)
    (source / INDEX).rename(source / "model.safetensors.index.fp16.json")
    convert(source, tmp_path / "out", "f32")
    assert contents(tmp_path / "out").keys() == contents(source).keys()
    assert_same(load(tmp_path / "out"), TENSORS)


def test_the_config_names_the_weights(tmp_path):
    source = save_model(tmp_path / "in", {"other": TENSORS["a"]}, {"transformers_weights": "real.safetensors"})
    save(source / "real.safetensors", TENSORS)
    assert [row["name"] for row in convert(source, tmp_path / "out", "f16")["tensors"]] == list(TENSORS)
    (source / "config.json").write_text('{"transformers_weights": "../in/real.safetensors"}')
    assert "outside the folder" in refusal(source)


def test_a_name_in_two_shards(tmp_path):
    source = save_model(tmp_path / "in", TENSORS, shards=2)
    save(source / "model-00001-of-00002.safetensors", TENSORS | {"b": np.float32([9])})
    convert(source, tmp_path / "out", "f32")
    shards = [load(shard) for shard in sorted((tmp_path / "out").glob("*.safetensors"))]
    assert [list(shard) for shard in shards] == [["a"], ["b"]] and shards[1]["b"] == 3


def test_weights_under_another_name(tmp_path):
    source = tmp_path / "in"
    source.mkdir()
    assert "no safetensors file" in refusal(source)
    save(source / "adapter_model.safetensors", TENSORS)
    convert(source, tmp_path / "out", "f16")
    assert os.listdir(tmp_path / "out") == ["adapter_model.safetensors"]
    save(source / "second.safetensors", TENSORS)
    assert "could be the model" in refusal(source)
    (source / "pytorch_model.bin").touch()
    assert "pytorch_model.bin" in refusal(source)


@pytest.mark.parametrize(
    ("shard", "cause"),
    [
        ("../outside.safetensors", "points outside the folder"),
        ("{outside}", "points outside the folder"),
        ("absent.safetensors", 'absent.safetensors", which the index lists, is missing'),
        ("model-00001-of-00002.safetensors", 'tensor "b" is missing'),
        (7, "gives 7 as a shard"),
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
    (source / "config.json").write_text('{"a": 1,}')
    assert "config.json" in refusal(source) and "line 1 column 9" in refusal(source)
    (source / "config.json").write_text('{"a": ' + "[" * 10_000 + "]" * 10_000 + "}")
    assert "recursion limit" in refusal(source)
    (source / "config.json").unlink()
    (source / INDEX).unlink()
    assert "index" in refusal(source)
