"""The time and memory of whole runs of dtypebuf-convert on SmolLM2-135M-Instruct."""

import json
import os
import re
import resource
import shutil
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

import report
from huggingface_hub import snapshot_download
from native import HERE, TARGET

COMMAND = os.environ["DTYPEBUF_CONVERT"]
SCRIPTED = ["float16", "float32", "float8_e4m3fn", "fp8", "int8"]
FORMATS = [*SCRIPTED, "fp8-block", "int4", "mxfp8", "mxfp4", "nvfp4"]
DEQUANTIZED = ["fp8-block", "int4", "nvfp4"]
RUNS = 5
COPIES = 10


class Cost(NamedTuple):
    wall_ms: float
    cpu_ms: float
    peak_mib: float


def measure(output: Path, *command: str | Path) -> Cost:
    """Runs a command that writes `output`. A process started by Python would inherit its peak, hence GNU time."""
    shutil.rmtree(output) if output.is_dir() else output.unlink(missing_ok=True)
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run(["/usr/bin/time", "-f", "%M", *command], capture_output=True, text=True, check=True)
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return Cost(1000 * wall, 1000 * cpu, int(done.stderr.split()[-1]) / 1024)


def middle(costs: list[Cost]) -> Cost:
    return Cost(*map(median, zip(*costs, strict=True)))


def times(model: Path, scratch: Path, rows: re.Pattern[str]) -> report.Lines:
    yield report.heading("To", "Time", "CPU time", "Over `cp -r`'s", "Memory", "The script's time", "Its memory")
    output = scratch / "output"
    for first, format in [*((None, format) for format in FORMATS), *((first, "bfloat16") for first in DEQUANTIZED)]:
        title = f"{format}, from {first}" if first else format
        if not rows.search(title):
            continue
        source = scratch / "quantized" if first else model
        if first:
            measure(source, COMMAND, model, source, first)
        runs = [
            (
                measure(output, "cp", "-rL", "--reflink=never", model, output),
                measure(output, COMMAND, source, output, format),
            )
            for _ in range(RUNS)
        ]
        copy, ours = (middle(list(costs)) for costs in zip(*runs, strict=True))
        cells = [f"{ours.wall_ms:.0f} ms", f"{ours.cpu_ms:.0f} ms", report.times(ours.cpu_ms / copy.cpu_ms)]
        cells += [f"{ours.peak_mib:.0f} MiB", "", ""]
        if title in SCRIPTED:
            arguments = HERE / "usual_script.py", model / "model.safetensors", output
            script = min(measure(output, sys.executable, *arguments, format) for _ in range(2))
            cells[-2:] = f"{script.wall_ms:.0f} ms", f"{script.peak_mib:.0f} MiB"
        yield report.row(title, *cells)


def write_larger(model: Path, folder: Path) -> None:
    """The same tensors in one file, each with its rows repeated."""
    folder.mkdir()
    shutil.copy(model / "config.json", folder)
    contents = memoryview((model / "model.safetensors").read_bytes())
    start = 8 + struct.unpack_from("<Q", contents)[0]
    header = json.loads(bytes(contents[8:start]))
    del header["__metadata__"]
    spans = sorted(info["data_offsets"] for info in header.values())
    for info in header.values():
        info["shape"][0] *= COPIES
        info["data_offsets"] = [offset * COPIES for offset in info["data_offsets"]]
    text = json.dumps(header).encode()
    with (folder / "model.safetensors").open("wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        file.writelines(contents[start + begin : start + end] for begin, end in spans for _ in range(COPIES))


def memory(model: Path, scratch: Path, rows: re.Pattern[str]) -> report.Lines:
    larger, output = scratch / "larger", scratch / "output"
    write_larger(model, larger)
    gib = (larger / "model.safetensors").stat().st_size / (1 << 30)
    yield report.heading(f"{COPIES} times the size, {gib:.1f} GiB, to", "Memory", "With `--threads 64`")
    for format in filter(rows.search, ["float16", "fp8-block", "nvfp4"]):
        costs = [measure(output, COMMAND, larger, output, format, *flags) for flags in ([], ["--threads", "64"])]
        yield report.row(format, *(f"{cost.peak_mib:.0f} MiB" for cost in costs))


def write_fp8(folder: Path, layers: int = 1, groups: int = 1, shards: int = 1, dots: int = 0) -> None:
    """A model whose tensors are tiny, so that all the work goes to their names and the config."""
    folder.mkdir()
    modules = [f"model.layers.{'0.' * dots}{i}.mlp.down_proj" for i in range(max(layers, groups, shards))]
    weight_map: dict[str, str] = {}
    for number in range(shards):
        header, data = {}, bytearray()
        for module in modules[number::shards]:
            parts = ("weight", "F8_E4M3", [1, 32], b"8" * 32), ("weight_scale", "F32", [1, 1], struct.pack("<f", 1))
            for part, dtype, shape, values in parts:
                offsets = [len(data), len(data) + len(values)]
                header[f"{module}.{part}"] = {"dtype": dtype, "shape": shape, "data_offsets": offsets}
                data += values
        text, shard = json.dumps(header).encode(), f"model-{number + 1:05}-of-{shards:05}.safetensors"
        (folder / shard).write_bytes(struct.pack("<Q", len(text)) + text + data)
        weight_map |= dict.fromkeys(header, shard)
    weights = {"type": "float", "strategy": "channel"}
    quantization = {
        "quant_method": "compressed-tensors",
        "format": "float-quantized",
        "config_groups": {f"group_{i}": {"targets": [modules[i]], "weights": weights} for i in range(groups)},
    }
    (folder / "config.json").write_text(json.dumps({"model_type": "llama", "quantization_config": quantization}))
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": weight_map}))


def growth(scratch: Path) -> report.Lines:
    yield report.heading("fp8 to int4, with", "CPU time", "Memory", "Ten times as many: CPU time", "Memory")
    cases = [("layers", "layers", 7_000), ("config groups", "groups", 1_000), ("shards", "shards", 160)]
    for title, key, count in [*cases, ("dots in a name", "dots", 100_000)]:
        cells = []
        for factor in 1, 10:
            source, output = scratch / f"{key}{factor}", scratch / "output"
            write_fp8(source, **{key: count * factor})
            cost = middle([measure(output, COMMAND, source, output, "int4") for _ in range(3)])
            cells += [f"{cost.cpu_ms:.0f} ms", f"{cost.peak_mib:.0f} MiB"]
        yield report.row(f"{count:,} {title}", *cells)


def main() -> None:
    parser = report.parser(__doc__, ["command", "command-memory", "command-growth"])
    parser.add_argument("--rows", type=re.compile, default="", help="only the rows whose title matches this pattern")
    arguments = parser.parse_args()
    files = ["*.json", "*.txt", "model.safetensors"]
    model = Path(snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=files, ignore_patterns="*/*"))
    with tempfile.TemporaryDirectory(dir=TARGET) as scratch:
        sections = {
            "command": lambda: times(model, Path(scratch), arguments.rows),
            "command-memory": lambda: memory(model, Path(scratch), arguments.rows),
            "command-growth": lambda: growth(Path(scratch)),
        }
        report.publish(sections, arguments.sections, arguments.record)


if __name__ == "__main__":
    main()
