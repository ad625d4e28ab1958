"""Damaged input, output that is in the way, and runs that are cut off."""

import json
import os
import resource
import signal
import struct
import subprocess
import termios
import time
from contextlib import contextmanager

import numpy as np
import pytest
from models import COMMAND, INDEX, assert_same, convert, llama, load, refusal, run, save, save_model, with_header

ONES = {"x": np.ones(1 << 20, np.float32)}


def entry(shape, start, end, dtype="F32"):
    return {"dtype": dtype, "shape": shape, "data_offsets": [start, end]}


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"", "only 0 bytes"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"GGUF\3\0\0\0\0", "GGUF"),
        (b"PK\3\4\0\0\x08\x08\0", "zip archive"),
        (b"\x93NUMPY\1\0v\0{'descr'", "is not a safetensors file: it is a NumPy array"),
        (b"\x08\x07\x12\x07pytorch\x1a\x05", "is not a safetensors file"),
        (struct.pack("<Q", 100_000_001) + b"{}", "the limit is 100000000"),
        (struct.pack("<Q", 3) + b"{}", "cut short"),
        (with_header(b"{"), "JSON is invalid"),
        (with_header(b"[]"), "is not a safetensors file"),
        (with_header(b'{"\xff": 1}'), "JSON is invalid"),
        (with_header({"x": entry([1], 0, 4, "F\x1b3")}, bytes(4)), 'entry "x": unknown variant'),
        (with_header({"x": entry([-1], 0, 4)}, bytes(4)), 'entry "x"'),
        (with_header({"x": entry([2**32] * 2, 0, 0)}), "too large"),
        (with_header({"x": entry([2], 0, 4)}, bytes(4)), "takes 8 bytes"),
        (with_header({"x": entry([1], 4, 0)}, bytes(4)), "offsets 4 to 0"),
        (with_header({"x": entry([1], 0, 4)}, bytes(3)), 'cut short: tensor "x"'),
        (with_header({"x": entry([1], 0, 4)}, bytes(6)), "2 bytes after"),
        (with_header({"x": entry([1], 4, 8)}, bytes(8)), "gap"),
        (with_header({"x": entry([1], 0, 4), "y": entry([1], 2, 6)}, bytes(6)), "overlap"),
        (with_header({"x": entry([0], 0, 0), "y": entry([0], 0, 0)}).replace(b'"y"', b'"x"'), "two tensors named"),
    ],
)
def test_a_damaged_file(tmp_path, contents, cause):
    (tmp_path / "in").write_bytes(contents)
    assert cause in refusal(tmp_path / "in")


def test_input_that_is_no_file(tmp_path):
    assert "No such file" in refusal(tmp_path / "in")
    os.mkfifo(tmp_path / "in")
    assert "not a regular file" in refusal(tmp_path / "in")


def test_what_a_file_may_replace(tmp_path):
    source, other = save(tmp_path / "in", {"x": np.float32([1])}), save(tmp_path / "other", {})
    (tmp_path / "hard").hardlink_to(source)
    (tmp_path / "soft").symlink_to(source)
    (tmp_path / "link").symlink_to(other)
    causes = {"in": "is the input", "hard": "is the input", "soft": "is the input", "link": "a link", "": "a folder"}
    for name, cause in (causes | {"absent/out": "No such file"}).items():
        assert cause in refusal(source, "f16", "--force", target=tmp_path / name)
    assert "--force" in refusal(source, target=other) and load(other) == {}
    assert all("safetensors" in refusal(source, target=tmp_path / name) for name in ("out.gguf", "out.ONNX", "out.pt"))
    other.chmod(0o400)
    assert "read-only" in refusal(source, "f16", "--force", target=other)
    other.chmod(0o600)
    assert run("in", "other", "f16", "--force", cwd=tmp_path).returncode == 0
    assert load(other)["x"].dtype == np.float16 and other.stat().st_mode & 0o777 == 0o600


def test_what_a_folder_may_replace(tmp_path):
    source = save_model(tmp_path / "in", {"x": np.float32([1])})
    assert "not empty" in refusal(source, target=source)
    assert "is a file" in refusal(source, target=source / "config.json")
    (tmp_path / "empty").mkdir()
    assert "working folder" in run(source, ".", "f16", cwd=tmp_path / "empty").stderr
    convert(source, tmp_path / "empty", "f16")
    assert run("in/", "new/", "f16", cwd=tmp_path, umask=0o022).returncode == 0
    assert [path.stat().st_mode & 0o777 for path in (tmp_path / "new", tmp_path / "new/config.json")] == [0o755, 0o644]
    assert sorted(os.listdir(tmp_path)) == ["empty", "in", "new"]


def limited(kind, limit):
    return lambda: resource.setrlimit(kind, (limit, limit))


def test_no_room_to_write(tmp_path):
    source = save_model(tmp_path / "in", llama(), shards=2)
    done = run(source, tmp_path / "out", "f32", preexec_fn=limited(resource.RLIMIT_FSIZE, 100_000))
    assert done.returncode == 1 and "cannot write" in done.stderr and os.listdir(tmp_path) == ["in"]


def test_no_memory(tmp_path):
    # Its one strip needs 12 MiB, which is asked for once the output has been begun.
    source = save_model(tmp_path / "in", {"layers.0.up_proj.weight": np.ones((128, 1 << 15), np.float16)})
    messages = set()
    for limit in range(4 << 20, 64 << 20, 2 << 20):
        done = run(source, tmp_path / "out", "fp8-block", preexec_fn=limited(resource.RLIMIT_DATA, limit))
        if done.returncode == 0:
            break
        assert os.listdir(tmp_path) == ["in"]
        messages.add((done.returncode, done.stderr))
    assert done.returncode == 0 and messages == {(1, "error: out of memory\n")}


@contextmanager
def held_midway(source, on_interrupt=signal.SIG_DFL):
    """Runs the command on a stopped terminal, where it waits to show its first progress until the block ends."""
    screen, terminal = os.openpty()
    termios.tcflow(terminal, termios.TCOOFF)
    arguments = [COMMAND, source, source.parent / "out", "f16", "--threads", "1"]
    process = subprocess.Popen(
        arguments,
        stdout=subprocess.DEVNULL,
        stderr=terminal,
        env={"TERM": "xterm"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, on_interrupt),
    )
    try:
        while not any(path.is_file() and path.stat().st_size > 1000 for path in source.parent.glob(".partial-*/**/*")):
            assert process.poll() is None
            time.sleep(0.005)
        yield process
    finally:
        termios.tcflow(terminal, termios.TCOON)
        process.wait(60)
        os.write(terminal, b"\0")
        process.shown = ""
        while not process.shown.endswith("\0"):
            process.shown += os.read(screen, 1 << 16).decode(errors="replace")
        os.close(terminal)
        os.close(screen)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGALRM, signal.SIGRTMAX])
@pytest.mark.parametrize("make", [save, save_model])
def test_a_signal(tmp_path, number, make):
    with held_midway(make(tmp_path / "in", ONES)) as process:
        process.send_signal(number)
    assert process.returncode == -number and os.listdir(tmp_path) == ["in"]


def test_an_ignored_signal_stays_ignored(tmp_path):
    with held_midway(save(tmp_path / "in", ONES), signal.SIG_IGN) as process:
        process.send_signal(signal.SIGINT)
    assert process.returncode == 0
    assert_same(load(tmp_path / "out"), {"x": np.float16(ONES["x"])})


def test_input_that_is_replaced(tmp_path):
    with held_midway(save(tmp_path / "in", ONES)) as process:
        save(tmp_path / "new", {"x": ONES["x"] * 2}).rename(tmp_path / "in")
    assert process.returncode == 0 and "% " in process.shown.replace(",", "")
    assert_same(load(tmp_path / "out"), {"x": np.float16(ONES["x"])})


@pytest.mark.parametrize(("tensors", "cause"), [({}, "was cut short"), ({"x": ONES["x"] * 2}, "was changed")])
def test_input_that_is_overwritten(tmp_path, tensors, cause):
    os.utime(save(tmp_path / "in", ONES), (0, 0))
    with held_midway(tmp_path / "in") as process:
        save(tmp_path / "in", tensors)
    assert process.returncode == 1 and cause in process.shown and os.listdir(tmp_path) == ["in"]


def test_a_folder_that_gains_files_meanwhile(tmp_path):
    with held_midway(save_model(tmp_path / "in", ONES)) as process:
        (tmp_path / "out").mkdir()
        (tmp_path / "out/precious").touch()
    assert process.returncode == 1 and os.listdir(tmp_path / "out") == ["precious"] and len(os.listdir(tmp_path)) == 2


def test_a_file_that_appears_meanwhile(tmp_path):
    with held_midway(save(tmp_path / "in", ONES)) as process:
        (tmp_path / "out").write_text("precious")
    assert process.returncode == 1 and (tmp_path / "out").read_text() == "precious" and len(os.listdir(tmp_path)) == 2


@pytest.mark.parametrize(("error", "status"), [("ENOTSUP", 0), ("EIO", 1)])
def test_a_file_system_that_refuses_the_full_sync(tmp_path, error, status):
    """As macOS refuses F_FULLFSYNC on SMB. The same call of Rust's is fdatasync here."""
    code = f"#include <errno.h>\nint fdatasync(int file) {{ errno = {error}; return -1; }}"
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "sync.so"], input=code, text=True, check=True
    )
    done = run(save(tmp_path / "in", ONES), tmp_path / "out", "f16", env={"LD_PRELOAD": tmp_path / "sync.so"})
    assert done.returncode == status and (tmp_path / "out").exists() == (status == 0)


def within_128_mib(*arguments):
    done = run(*arguments, preexec_fn=limited(resource.RLIMIT_DATA, 128 << 20))
    assert done.returncode == 0 and len(done.stdout) < 15_000, done.stderr


def test_the_longest_rows_are_written_and_read(tmp_path):
    ones = {"layers.0.up_proj.weight": np.ones((1, 1 << 23), np.float16)}
    within_128_mib(save(tmp_path / "in", ones), tmp_path / "out", "nvfp4")
    within_128_mib(tmp_path / "out", "f64", "--dry-run")
    within_128_mib(tmp_path / "out", tmp_path / "back", "f16")
    assert_same(load(tmp_path / "back"), ones)


def test_a_config_past_the_limits(tmp_path):
    source = save_model(tmp_path / "in", {}, {"model_type": "a", "padding": "." * 19_999_960})
    assert "the config would have 200000" in refusal(source) and "would have" in refusal(source, "f16", "--dry-run")
    (source / "config.json").write_text(json.dumps({"padding": "." * 20_000_000}))
    assert "the limit is 20000000" in refusal(source)
    (source / "config.json").write_text(json.dumps({f"{number}_config": {} for number in range(1000)}))
    assert "more than 1000 parts" in refusal(source)


def test_no_index_is_written_that_is_too_long_to_read(tmp_path):
    # Each layer becomes three tensors, and the index has the long path of their shard for each.
    names, shard = [f"{i}.fc1.weight" for i in range(12_000)], "/".join(["x" * 240] * 12) + ".safetensors"
    (tmp_path / "in" / shard).parent.mkdir(parents=True)
    save(tmp_path / "in" / shard, dict.fromkeys(names, np.ones((1, 32), np.float16)))
    (tmp_path / "in" / INDEX).write_text(json.dumps({"weight_map": dict.fromkeys(names, shard)}))
    assert "the index would have" in refusal(tmp_path / "in", "int4")


def test_a_config_of_10_mb(tmp_path):
    source = save_model(tmp_path / "in", {"x": np.float32([1])})
    (source / "config.json").write_text(f'{{"lists": [{"[0]," * 2_500_000} 0]}}')
    within_128_mib(source, tmp_path / "out", "f16")


def test_a_name_with_100_000_dots(tmp_path):
    name, ones = "0." * 100_000, np.ones((2, 32), np.float32)
    source = save_model(tmp_path / "in", {f"{name}fc1.weight": ones / 3, f"{name}odd.weight": ones})
    within_128_mib(source, tmp_path / "out", "int4")
    within_128_mib(tmp_path / "out", tmp_path / "back", "f16")
    assert "overflow" in refusal(save(tmp_path / "large", {name: ones * 1e9}))


def test_a_config_group_for_each_of_10_000_layers(tmp_path):
    layer = {"weight": np.ones((2, 2), np.int8), "weight_scale": np.float32([2])}
    tensors = {f"layers.{i}.fc1.{part}": tensor for i in range(10_000) for part, tensor in layer.items()}

    def saved(name, weights):
        groups = {f"group_{i}": {"targets": [f"layers.{i}.fc1"], "weights": weights(i)} for i in range(10_000)}
        config = {"quant_method": "compressed-tensors", "format": "int-quantized", "config_groups": groups}
        return save_model(tmp_path / name, tensors, {"quantization_config": config})

    within_128_mib(saved("few", lambda i: {"strategy": ["tensor", "channel"][i % 2]}), "f32", "--dry-run")
    assert "more than 64 kinds of group" in refusal(saved("many", lambda i: {"group_size": i + 1}))


@pytest.mark.parametrize("format", ["f64", "fp8-block", "nvfp4"])
def test_memory_does_not_grow_with_a_tensor(tmp_path, format):
    header = {f"layers.{i}.up_proj.weight": entry([2048, 16384], i << 27, i + 1 << 27) for i in range(2)}
    with (tmp_path / "in").open("wb") as file:
        file.truncate(file.write(with_header(header)) + (2 << 27))
    done = run(tmp_path / "in", "out", format, "--dry-run", preexec_fn=limited(resource.RLIMIT_DATA, 48 << 20))
    assert done.returncode == 0, done.stderr
