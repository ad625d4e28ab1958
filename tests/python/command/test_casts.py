"""Plain casts, and the reports."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import torch
from models import (
    BF16,
    CONFIG,
    E4M3,
    QUANTIZED,
    assert_same,
    config_of,
    convert,
    llama,
    load,
    refusal,
    run,
    save,
    save_model,
    split,
)
from safetensors.torch import load_file, save_file

ROOT = Path(__file__).parents[3]
TYPES = ["float64", "float32", "float16", "bfloat16", "float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz"]


@pytest.mark.parametrize("target", TYPES)
def test_casts_equal_pytorch(tmp_path, target):
    torch.manual_seed(1)
    # More than one strip, in range of every type, and a tensor of each size that could break the alignment.
    values = torch.randn(3, 100_001) * torch.exp2(torch.randint(-24, 5, (3, 100_001)))
    tensors = {name: values.to(getattr(torch, name), copy=True) for name in TYPES[1:]}
    tensors |= {"ids": torch.arange(5), "mask": torch.tensor([True] * 3), "empty": torch.ones(0, 4)}
    tensors |= {"scalar": torch.tensor(0.1), "complex": torch.tensor([1j])}
    save_file(tensors, tmp_path / "in")
    convert(tmp_path / "in", tmp_path / "out", target, "--cast-all")
    results = load_file(tmp_path / "out")
    assert results.keys() == tensors.keys()
    header, data = split(tmp_path / "out")
    assert ((tmp_path / "out").stat().st_size - len(data)) % 8 == 0
    for name, tensor in tensors.items():
        expected = tensor.to(getattr(torch, target)) if tensor.is_floating_point() else tensor
        assert (results[name].dtype, results[name].shape) == (expected.dtype, expected.shape)
        assert results[name].flatten().view(torch.uint8).equal(expected.flatten().view(torch.uint8)), name
        assert header[name]["data_offsets"][0] % expected.element_size() == 0


@pytest.mark.parametrize("name", ["float4_e2m1fn", "float6_e3m2fn", "float6_e2m3fn", "float8_e8m0fnu"])
def test_types_in_which_no_model_works_are_not_offered(tmp_path, name):
    done = run(save(tmp_path / "in", {}), tmp_path / "out", name)
    assert done.returncode == 2 and "no model works" in done.stderr


@pytest.mark.parametrize("spelling", ["BF16", " bf16\r", "torch.bfloat16", "FP8", "fp8_block", "MXFP4"])
def test_formats_as_people_type_them(tmp_path, spelling):
    report = convert(save_model(tmp_path / "in", llama()), tmp_path / "out", spelling, "--dry-run")
    assert report["format"] == ("bfloat16" if "16" in spelling else spelling.lower().replace("_", "-"))


@pytest.mark.parametrize(
    "arguments",
    [["int32"], ["q4_0"], ["f16", "--threads", "0"], ["f16", "--keep", "[a"], ["fp8", "--cast-all"], ["--dry-run"], []],
)
def test_bad_arguments(tmp_path, arguments):
    done = run(save(tmp_path / "in", {}), tmp_path / "out", *arguments)
    assert done.returncode == 2 and done.stderr.startswith("error: ") and not (tmp_path / "out").exists()


def test_keep(tmp_path):
    bias = np.float32([7.001, 7.002, 7.01])
    source = save(tmp_path / "in", {"layers.0.router.bias": bias, "norm": bias, "other": bias})
    report = convert(source, tmp_path / "out", "bf16", "--keep", "*.router.*", "--keep", "n?rm", "--keep", "typo")
    assert_same(load(tmp_path / "out"), {"layers.0.router.bias": bias, "norm": bias, "other": np.full(3, 7, BF16)})
    assert report["warnings"] == ["--keep typo matches no tensor"]


@pytest.mark.parametrize(
    ("values", "arguments", "expected", "warning"),
    [
        ([1, -np.inf], ["f16"], [1, -np.inf], None),
        ([1e5, -np.inf], ["f16", "--cast-all"], [np.inf, -np.inf], "1 value overflowed float16 and became infinite"),
        ([-3e38, -np.inf], ["f16", "--saturate"], [-65504, -np.inf], "1 value overflowed float16 and had to be clamp"),
        ([500, 1e3], ["e4m3", "--cast-all"], [np.nan, np.nan], "2 values overflowed float8_e4m3fn and became NaN"),
        ([1, np.inf], ["e4m3", "--cast-all"], [1, np.nan], "1 value of infinity, which float8_e4m3fn lacks, became"),
        ([1, np.inf], ["e4m3", "--cast-all", "--saturate"], [1, 448], "1 value of infinity, which float8_e4m3fn lac"),
        ([1e-9, 0], ["f16", "--cast-all"], [0, 0], "1 value lost more than a quarter"),
        ([1, np.nan], ["bf16"], [1, np.nan], "1 value of NaN in the input stayed NaN"),
    ],
)
def test_values_out_of_range(tmp_path, values, arguments, expected, warning):
    report = convert(save(tmp_path / "in", {"x": np.float32(values)}), tmp_path / "out", *arguments)
    np.testing.assert_array_equal(np.float32(load(tmp_path / "out")["x"]), expected)
    warnings = [each for each in report["warnings"] if "no scales" not in each]
    assert len(report["warnings"]) - len(warnings) == (arguments[0] == "e4m3")
    assert [each.startswith(warning) and each.endswith('in "x"') for each in warnings] == [True] * bool(warning)


LORA = np.float32(np.random.default_rng(0).normal(0, 5e-4, (16, 64)))


@pytest.mark.parametrize(
    ("tensor", "format", "cause"),
    [
        (np.float32([1, 70_000]), "f16", "1 value that would overflow and become infinite in float16"),
        (np.float32([1, 3.4e38]), "bf16", "--saturate"),
        (np.float64([1e300]), "f32", "overflow"),
        (np.float32([[1, 500], [1, 1]]), "e4m3", "become NaN"),
        (np.float32([[1, -np.inf], [1, 1]]), "e4m3", "become NaN"),
        (LORA, "e4m3", "of its norm"),
        (np.float32([1e-30]), "f16", "lose 100% of its norm"),
        (np.float64([1e-200, 0]), "f16", "lose 100% of its norm"),
        (np.float64([1e-160]), "f32", "lose 100% of its norm"),
    ],
)
def test_a_cast_that_would_spoil_a_tensor_fails(tmp_path, tensor, format, cause):
    source = save(tmp_path / "in", {"good": np.ones_like(tensor), "bad": tensor, "later": tensor})
    message = refusal(source, format, "--threads", "3")
    assert all(words in message for words in ['tensor "bad"', cause, "--keep", "--cast-all"])
    assert run(source, format, "--dry-run").stderr == message
    convert(source, tmp_path / "kept", format, "--keep", "bad", "--keep", "later")
    assert load(tmp_path / "kept")["bad"].tobytes() == tensor.tobytes()


@pytest.mark.parametrize("values", [[1.3e30, -3.1e35], [1.3e-25, 1e-45]])
def test_values_whose_squares_are_beyond_f32(tmp_path, values):
    values = np.float32(values * 100)
    report = convert(save(tmp_path / "in", {"x": values}), tmp_path / "out", "bf16")
    exact, rounded = np.float64(values), np.float64(values.astype(BF16))
    error = np.linalg.norm(rounded - exact) / np.linalg.norm(exact)
    assert (report["warnings"], report["total"]["relative_error"]) == ([], pytest.approx(error, rel=1e-4))


@pytest.mark.parametrize("value", [1e-200, 1e200])
def test_the_error_of_an_extreme_f64_is_true(tmp_path, value):
    source = save(tmp_path / "in", {"x": np.float64([value])})
    assert convert(source, tmp_path / "out", "f16", "--cast-all", "--saturate")["total"]["relative_error"] == 1


@pytest.mark.parametrize(
    ("source", "target"),
    [("float32", "bfloat16"), ("float32", "float16"), ("bfloat16", "float16"), ("float64", "float32")],
)
def test_a_mask_gets_the_lowest_value(tmp_path, source, target):
    def mask(name):
        dtype = getattr(torch, name)
        return torch.full((400, 400), torch.finfo(dtype).min, dtype=dtype).triu(1) + torch.eye(400, dtype=dtype)

    save_file({"mask": mask(source)}, tmp_path / "in")
    report = convert(tmp_path / "in", tmp_path / "out", target)
    assert load_file(tmp_path / "out")["mask"].equal(mask(target))
    assert (report["warnings"], report["total"]["overflowed"], report["total"]["max_error"]) == ([], 0, 0)


BIAS = np.linspace(6.817, 7.063, 256, dtype=np.float32)
ROUTER = "model.layers.1.mlp.gate.e_score_correction_bias"


@pytest.mark.parametrize("format", ["bf16", "f16"])
@pytest.mark.parametrize(
    ("model_type", "dtype", "name"),
    [("deepseek_v3", BF16, ROUTER), ("deepseek_v3", np.float32, ROUTER), ("llama", BF16, "odd")],
)
def test_what_a_model_holds_wide_stays_wide(tmp_path, model_type, dtype, name, format):
    config = {"model_type": model_type, "dtype": np.dtype(dtype).name}
    source = save_model(tmp_path / "in", {name: BIAS, "lm_head.weight": np.ones((2, 2), dtype)}, config)
    assert convert(source, tmp_path / "out", format)["warnings"] == []
    target = {"bf16": BF16, "f16": np.float16}[format]
    assert_same(load(tmp_path / "out"), {name: BIAS, "lm_head.weight": np.ones((2, 2), target)})
    convert(source, tmp_path / "all", format, "--cast-all")
    assert load(tmp_path / "all")[name].dtype == target


def test_a_router_in_f16_is_not_rounded_again(tmp_path):
    tensors = {ROUTER: np.float16(BIAS), "lm_head.weight": np.ones((2, 2), np.float16)}
    source = save_model(tmp_path / "in", tensors, {"model_type": "deepseek_v3", "dtype": "float16"})
    convert(source, tmp_path / "out", "bf16")
    assert_same(load(tmp_path / "out"), tensors | {"lm_head.weight": np.ones((2, 2), BF16)})


def test_a_config_that_names_the_wrong_type_keeps_nothing_wide(tmp_path):
    convert(save_model(tmp_path / "in", llama(np.float32), CONFIG), tmp_path / "out", "bf16")
    assert_same(load(tmp_path / "out"), {name: each.astype(BF16) for name, each in llama(np.float32).items()})


def test_a_kept_tensor_must_survive_its_loading(tmp_path):
    tensors = {"block.0.wo.weight": np.float32([[70_000]]), "block.0.wi.weight": np.float32([[1]])}
    source = save_model(tmp_path / "llama", tensors, {"model_type": "llama"})
    assert '"block.0.wo.weight" is kept, but a loader casts it to float16' in refusal(source, "f16", "--keep", "*.wo.*")
    # transformers loads that layer of a T5 in f32.
    convert(save_model(tmp_path / "t5", tensors, {"model_type": "t5"}), tmp_path / "out", "f16", "--keep", "*.wo.*")
    assert load(tmp_path / "out")["block.0.wo.weight"] == 70_000 and config_of(tmp_path / "out")["dtype"] == "float16"


def test_a_narrow_cast_leaves_vectors(tmp_path):
    vectors = {"bn.running_var": np.float32([1e-5, 4000]), "gamma": np.full((1, 3, 1, 1), 1e-6, np.float32)}
    convert(
        save(tmp_path / "in", vectors | {"conv.weight": np.ones((2, 2, 1, 1), np.float32)}), tmp_path / "out", "e4m3"
    )
    assert_same(load(tmp_path / "out"), vectors | {"conv.weight": np.ones((2, 2, 1, 1), E4M3)})


def test_a_survey_foretells_each_conversion(tmp_path):
    tensors = llama() | {"large": np.full(2, 70_000, BF16), "ids": np.arange(3)}
    source = save_model(tmp_path / "in", tensors, shards=2)
    survey, text = json.loads(run(source, "--json").stdout), run(source)
    assert list(tmp_path.iterdir()) == [source] and (text.returncode, text.stderr) == (0, "")
    floats = {
        "dtype": "bfloat16",
        "tensors": len(tensors) - 1,
        "bytes": sum(each.nbytes for each in tensors.values()) - 24,
    }
    assert survey["types"] == [floats, {"dtype": "int64", "tensors": 1, "bytes": 24}]
    assert [row["format"] for row in survey["formats"]] == ["float32", "bfloat16", "float16", *QUANTIZED]
    for row in survey["formats"]:
        line = next(line for line in text.stdout.split("\n\n")[1].splitlines() if line.startswith(row["format"] + " "))
        assert f"{100 * row['output_bytes'] / survey['input_bytes']:.0f}%" in line
        if row["format"] == "float16":
            assert refusal(source, "f16") == f"error: {row['refusal']}\n" and row["refusal"] in text.stdout
        else:
            report = convert(source, tmp_path / row["format"], row["format"])
            assert row == {key: report.get(key) for key in ("format", "output_bytes", "total", "refusal")}


def test_a_survey_of_a_model_that_is_not_verified(tmp_path):
    rows = json.loads(run(save_model(tmp_path / "in", llama(), {"model_type": "new"}), "--json").stdout)["formats"]
    assert all("--unverified" in row["refusal"] and row["total"]["relative_error"] > 0 for row in rows[3:])


def test_report_and_dry_run(tmp_path):
    values = np.float32([1.003, 1e-9, 3, -700.2])
    source = save(tmp_path / "in", {"x": values, "ids": np.arange(3)})
    dry = convert(source, tmp_path / "out", "f16", "--dry-run")
    assert json.loads(run(source, "f16", "--dry-run", "--json").stdout) == dry and list(tmp_path.iterdir()) == [source]
    report = convert(source, tmp_path / "out", "f16")
    assert dry == report | {"dry_run": True}
    assert (report["input_bytes"], report["output_bytes"]) == (source.stat().st_size, (tmp_path / "out").stat().st_size)
    errors = np.float64(np.float16(values)) - values
    figures = {"inexact": 3, "overflowed": 0, "zeroed": 1, "nans": 0, "infinities": 0, "max_error": abs(errors).max()}
    figures["relative_error"] = np.linalg.norm(errors) / np.linalg.norm(values)
    assert report["total"] == pytest.approx(figures, rel=1e-5)
    assert report["tensors"][0] == {"name": "x", "shape": [4], "action": "cast", **report["total"]}
    assert (report["tensors"][1]["action"], report["tensors"][1]["reason"]) == ("kept", "not a float")


def test_names_are_printed_as_text(tmp_path):
    name = "a\x1b[2J\r\n\x9b\u202e\U000e0001\0é"
    source = save(tmp_path / "in", {name: np.float32([1e9, 0.1])})
    for flags in [], ["--json"]:
        done = run(source, tmp_path / "out", "f16", "--cast-all", "--force", *flags)
        assert (done.stdout + done.stderr).replace("\n", "").isprintable()
        assert "é" in done.stdout and len(done.stderr.splitlines()) == 1
    assert json.loads(done.stdout)["tensors"][0]["name"] == name
    assert list(load(tmp_path / "out")) == [name]


def test_only_hashes_that_became_false_are_dropped(tmp_path):
    true = {"format": "pt", "modelspec.title": "x", "ss_sd_model_hash": "1", "base_model_sha256": "2"}
    hashes = {"modelspec.hash_sha256": "0x1", "sshs_model_hash": "2", "sshs_legacy_hash": "3", "SHA-256": "4"}
    source = save(tmp_path / "in", {"x": np.float32([1])}, true | hashes)
    for format, expected in ("f16", true), ("f32", true | hashes):
        convert(source, tmp_path / "out", format, "--force")
        assert split(tmp_path / "out")[0]["__metadata__"] == expected


def test_a_narrow_cast_can_be_read_again(tmp_path):
    tensors = {"logit_scale": np.float32(4), "projection": np.ones((2, 2), np.float32)}
    tensors |= {"k_scale": np.float32([1e-5]), "input_scale": np.float32([3e-5])}
    convert(save(tmp_path / "in", tensors), tmp_path / "narrow", "e5m2")
    assert load(tmp_path / "narrow")["k_scale"] == np.float32(1e-5)
    convert(save(tmp_path / "in", tensors), tmp_path / "narrow", "e4m3", "--force")
    assert load(tmp_path / "narrow")["projection"].dtype == E4M3
    convert(tmp_path / "narrow", tmp_path / "back", "f32")
    assert_same(load(tmp_path / "back"), tensors)


@pytest.mark.parametrize(
    ("names", "format", "flags", "cause"),
    [
        ({"scale": np.float32, "projection": np.float32}, "e4m3", ["--keep", "scale"], "seems to scale"),
        ({"scale": E4M3, "projection": E4M3}, "f32", ["--keep", "projection"], "seems to scale"),
        ({"k_scale": np.float32, "k": np.float32}, "e4m3", [], "seems to scale"),
        ({"weight": E4M3, "layers.0.fc1.weight": np.float32}, "fp8", [], 'scales of tensor "weight"'),
    ],
)
def test_nothing_is_written_that_could_not_be_read_again(tmp_path, names, format, flags, cause):
    source = save(tmp_path / "in", {name: np.ones((2, 2), dtype) for name, dtype in names.items()})
    message = refusal(source, format, *flags)
    assert "the output could not be read again" in message and cause in message


def test_version():
    version = re.search('^version = "(.*)"', (ROOT / "Cargo.toml").read_text(), re.M)[1]
    assert run("--version").stdout == f"dtypebuf-convert {version}\n"


@pytest.mark.parametrize("source", ["--help", "docs/command.md"])
def test_examples(tmp_path, source):
    text = run(source).stdout if source == "--help" else (ROOT / source).read_text()
    examples = re.findall(r"^ *dtypebuf-convert ([a-z].*)", text, re.M)
    save_model(tmp_path / "model", llama(), CONFIG)
    save(tmp_path / "f32.safetensors", {"router.bias": np.float32([1]), "x": np.float32([1])})
    assert len(examples) >= 3
    for example in examples:
        done = run(*shlex.split(example, comments=True), cwd=tmp_path)
        assert (done.returncode, done.stderr) == (0, ""), example
