"""The Python package beside what its users have today. Each call runs on one thread, and allocates its result."""

import functools
import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import dtypebuf
import gguf
import gpt2_gguf
import numpy as np
import report
import torch
from native import ROOT
from race import Race
from report import Lines, figure, heading, row, times

NARROW = {
    "f16": "float16",
    "bf16": "bfloat16",
    "e4m3fn": "float8_e4m3fn",
    "e5m2": "float8_e5m2",
    "e2m1": "float4_e2m1fn",
}
MATRIX = np.random.default_rng(0).standard_normal((1024, 4096), np.float32)


def race(statements: dict[str, str], **names: Any) -> Race:
    """Statements, because a lambda would add as much time as a short call takes."""
    names |= {"astype": dtypebuf.astype, "ggml": dtypebuf.ggml, "gguf": gguf}
    return Race({name: [timeit.Timer(code, globals=names).timeit] for name, code in statements.items()}, runs=3)


def casts_of(values: Any) -> Iterator[tuple[str, Any, Any]]:
    for title, name in NARROW.items():
        for work, x, dtype in (f"f32 to {title}", values, name), (f"{title} to f32", values.astype(name), "float32"):
            assert dtypebuf.astype(x, dtype).tobytes() == x.astype(dtype).tobytes()
            yield work, x, np.dtype(dtype)


def casts() -> Lines:
    yield heading("4M elements", "Elements per ns", "Over numpy with ml_dtypes", "Over PyTorch", "Over a copy")
    gains = []
    for work, x, dtype in casts_of(MATRIX):
        statements = {"ours": "astype(x, dtype, threads=1)", "numpy": "x.astype(dtype)", "copy": "moved.copy()"}
        moved, tensors = np.ones(x.size * (x.itemsize + dtype.itemsize) // 2, np.uint8), {}
        # PyTorch does not convert fp4.
        if "e2m1" not in work:
            tensor = torch.from_numpy(x.view(f"i{x.itemsize}")).view(getattr(torch, x.dtype.name))
            tensors = {"tensor": tensor, "theirs": getattr(torch, dtype.name)}
            statements |= {"ours on a tensor": "astype(tensor, theirs, threads=1)", "torch": "tensor.to(theirs)"}
        result = race(statements, x=x, dtype=dtype, moved=moved, **tensors)
        gains.append(result.ratio(["numpy"], "ours"))
        over_torch = times(result.ratio(["torch"], "ours on a tensor")) if tensors else ""
        yield row(
            work,
            figure(result.speed("ours", x.size)),
            times(gains[-1]),
            over_torch,
            times(result.ratio(["copy"], "ours")),
        )
    yield row("Geometric mean", "", times(statistics.geometric_mean(gains)), "", "")


def short_casts() -> Lines:
    yield heading("16 elements", "ns", "Time over `ndarray.astype`'s")
    for work, x, dtype in casts_of(MATRIX[0, :16]):
        result = race({"ours": "astype(x, dtype)", "numpy": "x.astype(dtype)"}, x=x, dtype=dtype)
        yield row(work, figure(result.seconds("ours") * 1e9), times(result.ratio(["ours"], "numpy")))


def blocks() -> Lines:
    yield heading("4M elements", "Quantise, per ns", "Over `gguf`", "Dequantise, per ns", "Over `gguf`")
    for name in "Q4_0 Q4_1 Q5_0 Q5_1 Q8_0 MXFP4 Q2_K Q3_K Q4_K Q5_K Q6_K IQ4_NL IQ4_XS".split():  # noqa: SIM905
        kind, cells = gguf.GGMLQuantizationType[name], []
        stored = dtypebuf.ggml.quantize(MATRIX, kind)
        assert np.array_equal(dtypebuf.ggml.dequantize(stored, kind), gguf.dequantize(stored, kind))
        for call, x in ("quantize", MATRIX), ("dequantize", stored):
            statements = {"ours": f"ggml.{call}(x, kind, threads=1)"}
            if call == "dequantize" or not (name.endswith("_K") or name.startswith("IQ")):
                statements["gguf"] = f"gguf.{call}(x, kind)"
            result = race(statements, x=x, kind=kind)
            cells += [
                figure(result.speed("ours", MATRIX.size)),
                times(result.ratio(["gguf"], "ours")) if "gguf" in result else "",
            ]
        yield row(name, *cells)


def importing() -> Lines:
    code = "import numpy, ml_dtypes, time; t = time.perf_counter(); import dtypebuf; print(time.perf_counter() - t)"
    seconds = statistics.median(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(9))
    yield f"`import dtypebuf` takes {seconds * 1e3:.1f} ms beyond numpy and ml_dtypes."


def whole_model() -> Lines:
    source, one_cpu = gpt2_gguf.f16_model(), functools.partial(os.sched_setaffinity, 0, [min(os.sched_getaffinity(0))])
    originals = {tensor.name: tensor.data for tensor in gguf.GGUFReader(source).tensors}
    yield heading("GPT-2, from f16 to Q4_K", "Seconds", "Relative error")
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "model.gguf")
        commands: dict[str, list[Any]] = {
            "`quantize_gguf.py`": [sys.executable, ROOT / "examples/python/quantize_gguf.py", source, output],
            "`llama-quantize --pure`": [
                Path(os.environ["LLAMA"], "llama-quantize"),
                "--pure",
                source,
                output,
                "Q4_K",
                "1",
            ],
        }
        for title, command in commands.items():
            start = time.perf_counter()
            subprocess.run(command, check=True, capture_output=True, preexec_fn=one_cpu)
            seconds, errors, sources = time.perf_counter() - start, 0.0, 0.0
            for tensor in gguf.GGUFReader(output).tensors:
                if tensor.tensor_type == gguf.GGMLQuantizationType.Q4_K:
                    original = originals[tensor.name].astype(np.float32)
                    errors += np.square(gguf.dequantize(tensor.data, tensor.tensor_type) - original).sum(dtype=float)
                    sources += np.square(original).sum(dtype=float)
            yield row(title, figure(seconds), f"{(errors / sources) ** 0.5:.2%}")


def main() -> None:
    sections = {
        "python": casts,
        "python-short": short_casts,
        "python-ggml": blocks,
        "python-import": importing,
        "python-model": whole_model,
    }
    arguments = report.parser(__doc__, sections).parse_args()
    torch.set_num_threads(1)
    report.publish(sections, arguments.sections, arguments.record)


if __name__ == "__main__":
    main()
