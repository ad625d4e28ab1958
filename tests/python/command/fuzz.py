"""Damages the headers, configs and indexes of small models, and holds dtypebuf-convert to its promises.

A run must end within seconds and 128 MiB, with one line of error and nothing left behind, or else with output that the
safetensors library accepts and the command reads again. FUZZ_SECONDS sets the time, and TEST_SEED repeats a run.
"""

import copy
import json
import os
import random
import resource
import shutil
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
from models import (
    COMMAND,
    CONFIG,
    DTYPES,
    E4M3,
    QUANTIZED,
    convert,
    pack,
    random_weights,
    save,
    save_model,
    split,
    with_header,
)
from safetensors import deserialize

FORMATS = [*QUANTIZED, "bf16", "f16", "f32", "f64", "e4m3", "e5m2"]
BITS = {name: np.dtype(dtype).itemsize * 8 for name, dtype in DTYPES.items()} | {"F4": 4, "F6_E2M3": 6, "C64": 64}
LENGTHS = [0, 1, 1, 2, 2, 3, 4, 5, 8, 16, 32, 33, 64]
ODD_VALUES = [
    *LENGTHS,
    *[-1, 128, 2**31, 2**32, 2**61, 2**63 - 1, 2**63, 2**64 - 1, 2**64, 0.5, 1e308, float("inf"), float("nan")],
    *[
        None,
        True,
        False,
        [],
        {},
        [1, 1],
        [2**63, 2**63],
        [[]],
        "",
        ".",
        "..",
        "a/b",
        "\x1b[2J\n",
        "\ud800",
        "\0",
        "2x3",
    ],
    *["tensor", "channel", "group", "tensor_group", "block", "int", "float", "fp8", "float64", "config.json", "vit"],
]
PARTS = ["weight", "bias", "input_scale", "k_scale", "scale", "0", "", "experts.0.w1.weight", "\u202e.q_proj.weight"]
PARTS += [f"weight_{part}" for part in ("scale", "scale_inv", "packed", "shape", "zero_point", "global_scale")]
LAYER = "model.layers.0.mlp.up_proj"


def make_samples(scratch):
    """Each model is a dictionary from a file's name to its JSON and its data."""
    shapes = {f"{LAYER}.weight": (5, 64), "model.layers.0.mlp.down_proj.weight": (3, 32), "lm_head.weight": (2, 32)}
    folders = [save_model(scratch / f"plain{shards}", random_weights(shapes), shards=shards) for shards in (1, 2)]
    for number, format in enumerate(QUANTIZED):
        convert(folders[number % 2], scratch / format, format)
        folders.append(scratch / format)
    convert(save(scratch / "plain", random_weights(shapes)), scratch / "lone.safetensors", "nvfp4")
    ones, scales = np.ones((9, 64)), np.ones((9, 2), np.float32)
    tiled = {"weight": ones.astype(E4M3), "weight_scale_inv": scales[:3]}
    offset = {"weight_packed": pack(ones, 4), "weight_scale": scales, "weight_shape": np.int64(ones.shape)}
    offset["weight_zero_point"] = pack(scales.T, 4).T
    group = {"group": {"weights": {"num_bits": 4, "group_size": 32, "symmetric": False}}}
    for name, parts, config in [
        ("tiled", tiled, {"quant_method": "fp8", "weight_block_size": [4, 48]}),
        ("offset", offset, {"quant_method": "compressed-tensors", "format": "pack-quantized", "config_groups": group}),
    ]:
        tensors = {f"{LAYER}.{part}": tensor for part, tensor in parts.items()}
        folders.append(save_model(scratch / name, tensors, {"text_config": CONFIG, "quantization_config": config}))
    read = lambda path: list(split(path)) if path.suffix == ".safetensors" else [json.loads(path.read_text()), None]  # noqa: E731
    samples = [{path.name: read(path) for path in sorted(folder.iterdir())} for folder in folders]
    return [*samples, {"model.safetensors": read(scratch / "lone.safetensors")}]


def places(value):
    """Every container in some JSON, with each of its keys."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else []:
        yield value, key
        yield from places(value[key])


def change_json(value):
    if found := list(places(value)):
        container, key = random.choice(found)
        other, other_key = random.choice(found)
        if random.random() < 0.2:
            del container[key]
        else:
            container[key] = copy.deepcopy(other[other_key] if random.random() < 0.2 else random.choice(ODD_VALUES))


def change_tensor(header, data):
    """Keeps the file valid, so that the change gets past the first checks. Returns the data."""
    names = [name for name in header if name != "__metadata__"]
    pieces = {name: data[slice(*header[name]["data_offsets"])] for name in names}
    name = random.choice(names)
    info = header.pop(name) if random.random() < 0.8 else copy.deepcopy(header[name])
    match random.randrange(7):
        case 0:
            info["dtype"] = random.choice(list(BITS))
        case 1:
            info["shape"] = random.choices(LENGTHS, k=random.randrange(4))
        case 2 if info["shape"]:
            info["shape"][random.randrange(len(info["shape"]))] = random.choice(LENGTHS)
        case 3:
            info["shape"] = random.sample([0, 2 ** random.randrange(64)], 2)
        case 4:
            name = f"{name.rpartition('.')[0]}.{random.choice(PARTS)}"
        case 5:
            pieces[name] = b""
        case 6:
            info = None
    if info:
        header[name] = info
    result = b""
    for name, info in header.items():
        if name != "__metadata__":
            size = min(int(np.prod(info["shape"], dtype=object)) * BITS[info["dtype"]] // 8, 1 << 21)
            info["data_offsets"] = [len(result), len(result) + size]
            piece = pieces.get(name, b"")[:size]
            result += piece + random.randbytes(size - len(piece))
    return result


def change_bytes(contents):
    start = random.randrange(min(len(contents), 1500))
    insertion = random.choice([b"", random.randbytes(1), b'"', b"\\", b"[" * 500, b"Infinity"])
    return contents[:start] + insertion + contents[start + random.choice([0, 1, 1, 8, len(contents)]) :]


def write_damaged(sample, folder):
    files = copy.deepcopy(sample)
    for _ in range(random.choice([0, 0, 1, 1, 2, 4])):
        file = random.choice([file for file in files.values() if file[1] is not None])
        if file[0].keys() - {"__metadata__"}:
            file[1] = change_tensor(*file)
    for _ in range(random.choice([0, 0, 1, 1, 2])):
        change_json(
            files["config.json" if "config.json" in files and random.random() < 0.6 else random.choice(list(files))][0]
        )
    folder.mkdir()
    for name, (value, data) in files.items():
        contents = json.dumps(value).encode() if data is None else with_header(value, data)
        (folder / name).write_bytes(change_bytes(contents) if random.random() < 0.05 else contents)


def run(source, target, format, *flags):
    """Whether it succeeded, and its errors."""
    with subprocess.Popen(
        [COMMAND, source, target, format, *flags], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        resource.prlimit(process.pid, resource.RLIMIT_DATA, (128 << 20,) * 2)
        try:
            output, errors = (text.decode() for text in process.communicate(timeout=30))
        finally:
            process.kill()
    assert process.returncode in (0, 1) and "out of memory" not in errors, (process.returncode, errors)
    assert not any(character < " " or "\x7f" <= character < "\xa0" for character in (output + errors).replace("\n", ""))
    assert not list(target.parent.glob(".partial-*")) and target.exists() == (process.returncode == 0)
    if process.returncode == 1:
        assert errors.startswith("error: ") and errors.count("\n") == 1, errors
    elif "--json" in flags:
        json.loads(output)
    return process.returncode == 0, errors


def try_one(sample, case):
    write_damaged(sample, case / "in")
    source = case / "in/model.safetensors" if "model.safetensors" in sample and random.random() < 0.2 else case / "in"
    flags = [
        random.choice(FORMATS),
        *random.choice([[], ["--json"], ["--saturate"], ["--unverified"], ["--keep", "*head*"]]),
    ]
    (case / "arguments").write_text(f"{source} {flags}")
    succeeded, _ = run(source, case / "out", *flags)
    if succeeded:
        for path in [case / "out"] if source.is_file() else (case / "out").glob("*.safetensors"):
            deserialize(path.read_bytes())
        succeeded_again, errors = run(case / "out", case / "again", "f32", "--cast-all")
        assert succeeded_again, errors
    return succeeded


def main():
    seed, seconds = int(os.environ.get("TEST_SEED", random.getrandbits(32))), float(os.environ.get("FUZZ_SECONDS", 600))
    scratch = Path(tempfile.mkdtemp(prefix="fuzz-command-"))
    print(f"TEST_SEED={seed}; a case that fails stays in {scratch}/case", flush=True)
    random.seed(seed)
    samples, outcomes, end = make_samples(scratch), Counter(), time.monotonic() + seconds
    while time.monotonic() < end:
        (scratch / "case").mkdir()
        outcomes[try_one(random.choice(samples), scratch / "case")] += 1
        shutil.rmtree(scratch / "case")
    shutil.rmtree(scratch)
    print(f"{outcomes.total()} damaged models: {outcomes[True]} converted, {outcomes[False]} refused")


if __name__ == "__main__":
    main()
