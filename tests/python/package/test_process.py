"""What the package does to the process around it: memory, threads, signals, imports, and the command."""

import json
import os
import signal
import subprocess
import sys
import threading
import tracemalloc
import weakref

import dtypebuf
import numpy as np
import pytest
from dtypebuf import astype, dequantize, ggml, quantize
from safetensors.numpy import save_file
from samples import assert_same, normal
from test_astype import Foreign

LARGE = normal(64, 4096).repeat(64, 0)


def python(code, **options):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120, **options)


@pytest.mark.parametrize("x", [LARGE, LARGE.T, LARGE.astype(">f4")], ids=["row-major", "transposed", "swapped"])
@pytest.mark.parametrize(
    "call",
    [
        lambda x: astype(x, "bf16"),
        lambda x: astype(x, "fp4"),
        lambda x: quantize(x, "nvfp4"),
        lambda x: quantize(x, "fp8-block"),
        lambda x: ggml.quantize(x, "Q8_0"),
        lambda x: dtypebuf.loss(x, "int4"),
    ],
)
def test_the_input_is_not_copied(call, x):
    tracemalloc.start()
    _result = call(x)
    kept, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak - kept < x.nbytes / 6


def test_inputs_are_let_go():
    x = normal(4, 64)
    alive = weakref.ref(x)
    results = [astype(x, "f16"), astype(x.T, "f16"), astype(Foreign(x), "f16"), quantize(x, "int4")]
    del x
    assert alive() is None and results


def test_results_do_not_depend_on_threads():
    expected = LARGE[:64].astype("bfloat16"), dequantize(quantize(LARGE, "int4", threads=1))
    assert_same(astype(LARGE, "bf16", threads=3)[:64], expected[0])
    assert_same(dequantize(quantize(LARGE, "int4", threads=3), threads=3), expected[1])


def test_other_threads_run_during_a_call():
    """The lock never passes by time here. So only a call that releases it lets the watcher see its work half done."""
    out, seen, done = np.zeros(LARGE.shape, np.float64), set(), threading.Event()
    # They are many, because a call may work in several parts of the array by turns.
    marks = out[::100, 0]

    def watch():
        while not done.wait(1e-4):
            seen.add(np.count_nonzero(marks))

    interval, watcher = sys.getswitchinterval(), threading.Thread(target=watch)
    sys.setswitchinterval(1000)
    try:
        watcher.start()
        for _ in range(100):
            marks[:] = 0
            astype(LARGE, "f64", threads=1, out=out)
            if seen - {0, marks.size}:
                break
    finally:
        done.set()
        watcher.join()
        sys.setswitchinterval(interval)
    assert seen - {0, marks.size}


@pytest.mark.parametrize("target", ["bf16", "int4", "Q8_0"])
def test_ctrl_c_ends_a_call_that_would_take_days(target):
    done = python(f"""
import os, signal, threading, numpy as np, dtypebuf
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
dtypebuf.loss(np.broadcast_to(np.ones(4096, np.float32), (2**38, 4096)), {target!r})
""")
    assert done.returncode == -signal.SIGINT and "_loss.py" in done.stderr


def test_it_imports_neither_pytorch_nor_the_c_library():
    done = python("""
import sys, dtypebuf
dtypebuf.quantize(dtypebuf.astype([1.0], 'bf16'), 'int8')
print('torch' in sys.modules, 'libdtypebuf' in open('/proc/self/maps').read())
""")
    assert done.stdout == "False False\n", done.stderr


def command(*arguments):
    return subprocess.run([os.environ["DTYPEBUF_SCRIPT"], *arguments], capture_output=True, text=True)


def read_safetensors(path):
    data = path.read_bytes()
    end = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:end])
    return {name: data[end:][slice(*entry["data_offsets"])] for name, entry in header.items() if "dtype" in entry}


def test_the_command_and_its_exit_statuses(tmp_path):
    source, output = tmp_path / os.fsdecode(b"\xff.safetensors"), tmp_path / "bf16.safetensors"
    save_file({"weight": normal(4, 8)}, output)
    output.rename(source)
    assert command("--version").stdout == f"dtypebuf-convert {dtypebuf.__version__}\n"
    assert command(source, output, "bf16").returncode == 0
    assert read_safetensors(output) == {"weight": normal(4, 8).astype("bfloat16").tobytes()}
    assert command(tmp_path / "missing", output, "bf16").returncode == 1
    assert command(source, output, "bf17").returncode == 2


@pytest.mark.parametrize(
    ("format", "codes"), [("fp8", "weight"), ("mxfp4", "weight_packed"), ("nvfp4", "weight_packed")]
)
def test_a_format_has_the_commands_bits(tmp_path, format, codes):
    x, layer = normal(32, 64), "model.layers.0.mlp.down_proj"
    save_file({f"{layer}.weight": x}, tmp_path / "f32.safetensors")
    done = command(tmp_path / "f32.safetensors", tmp_path / "out.safetensors", format)
    assert done.returncode == 0, done.stderr
    q, stored = quantize(x, format), read_safetensors(tmp_path / "out.safetensors")
    assert (stored[f"{layer}.{codes}"], stored[f"{layer}.weight_scale"]) == (q.codes.tobytes(), q.scales.tobytes())
