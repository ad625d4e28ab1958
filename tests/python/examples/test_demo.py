import os
import subprocess

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import load_file


def demo(*arguments):
    return subprocess.run([os.environ["DEMO"], *arguments], capture_output=True, text=True)


def test_real_weights_equal_numpy_and_ml_dtypes(minilm, tmp_path):
    weights = np.concatenate([array.ravel() for array in load_file(minilm).values() if array.dtype == np.float32])
    assert weights.size > 22_000_000
    weights.tofile(tmp_path / "weights")
    for name, dtype in [("f16", np.float16), ("bf16", ml_dtypes.bfloat16)]:
        assert demo(name, tmp_path / "weights", tmp_path / name).returncode == 0
        assert np.array_equal(np.fromfile(tmp_path / name, np.uint16), weights.astype(dtype).view(np.uint16))


def test_generated_data_shows_samples_and_speed():
    printed = demo().stdout
    assert ["3.14159274", "4049", "3.140625"] in [line.split() for line in printed.splitlines()]
    assert " path: " in printed and "GB/s" in printed


def test_an_empty_file_gives_an_empty_file(tmp_path):
    (tmp_path / "in").touch()
    assert demo("F16", tmp_path / "in", tmp_path / "out").returncode == 0
    assert (tmp_path / "out").read_bytes() == b""


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["int8"], "usage"),
        (["whole"], "usage"),
        (["f16", "missing"], "missing: No such file"),
        (["f16", "."], "not a regular file"),
        (["f16", "cut"], "it has 7 bytes"),
        (["f16", "whole", "whole"], "whole: File exists"),
    ],
)
def test_bad_input_is_named(arguments, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cut").write_bytes(bytes(7))
    (tmp_path / "whole").write_bytes(bytes(8))
    done = demo(*arguments)
    assert done.returncode > 0 and cause in done.stderr
    assert (tmp_path / "whole").read_bytes() == bytes(8)
