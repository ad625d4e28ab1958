import json
import os
import pty
import resource
import signal
import subprocess
import termios
import time

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

PROGRAM = os.environ["CONVERT_CHECKPOINT"]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def convert(*arguments, **options):
    return subprocess.run([PROGRAM, *arguments], capture_output=True, text=True, **options)


def table(done):
    """Each tensor's row, by its name."""
    assert (done.returncode, done.stderr) == (0, "")
    rows = [line.split(maxsplit=8) for line in done.stdout.splitlines()[1:]]
    return {json.loads(row[8]): row[:8] for row in rows}


def entry(start, end, shape=(2,), dtype="F32"):
    return {"dtype": dtype, "shape": shape, "data_offsets": [start, end]}


def encode(header, data_size=0):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + bytes(data_size)


def write_sparse_input(count):
    with open("in", "wb") as file:
        file.truncate(file.write(encode({"zeros": entry(0, 8 * count, [count], "F64")})) + 8 * count)


def limit(kind, amount):
    return lambda: resource.setrlimit(kind, (amount, amount))


def assert_converted(source, dtype):
    before, after = load_file(source), load_file("out")
    assert before.keys() == after.keys()
    for name, tensor in before.items():
        expected = tensor.to(dtype) if tensor.is_floating_point() else tensor
        assert (after[name].dtype, after[name].shape) == (expected.dtype, expected.shape)
        assert torch.equal(after[name].flatten().view(torch.uint8), expected.flatten().view(torch.uint8))
    assert safe_open("out", "pt").metadata() == safe_open(source, "pt").metadata()


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float8_e4m3fn])
def test_a_real_model_equals_pytorch(minilm, dtype):
    rows = table(convert(minilm, "out", str(dtype)))
    assert_converted(minilm, dtype)

    name = "embeddings.word_embeddings.weight"  # It spans many chunks.
    source = load_file(minilm)[name].double()
    error = load_file("out")[name].double() - source
    zeroed = (error == -source) & (source != 0)
    assert list(map(int, rows[name][2:6])) == [source.numel(), error.count_nonzero(), 0, zeroed.sum()]
    assert list(map(float, rows[name][6:])) == pytest.approx(
        [float(error.abs().max()), float(error.norm() / source.norm())], rel=0.01
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float8_e5m2, torch.float8_e4m3fnuz])
def test_every_kind_of_tensor_is_kept_and_aligned(dtype):
    kinds = [torch.bool, torch.uint8, torch.int16, torch.int64, torch.complex64]
    kinds += [torch.float8_e4m3fn, torch.float16, torch.bfloat16, torch.float32, torch.float64]
    tensors = {str(kind): torch.tensor([0, 1.25, 100]).to(kind) for kind in kinds}
    tensors |= {"scalar": torch.tensor(0.1), "empty": torch.zeros(3, 0), "": torch.ones(1)}
    save_file(tensors, "in", metadata={"note": 'é "quoted"\n'})
    assert table(convert("in", "out", str(dtype))).keys() == tensors.keys()
    assert_converted("in", dtype)

    with open("out", "rb") as file:
        length = int.from_bytes(file.read(8), "little")
        header = json.loads(file.read(length))
    for name, tensor in load_file("out").items():
        assert (8 + length + header[name]["data_offsets"][0]) % tensor.element_size() == 0


@pytest.mark.parametrize(("header", "data_size"), [({}, 0), ({"__metadata__": None, "odd": entry(0, 8)}, 8)])
def test_other_writers_headers(header, data_size):
    with open("in", "wb") as file:
        file.write(encode(json.dumps(header, indent=1).encode() + b"\r\n ", data_size))
    assert table(convert("in", "out", "f16")).keys() == header.keys() - {"__metadata__"}
    assert_converted("in", torch.float16)


def test_overflow_is_reported_and_can_saturate():
    save_file({"w": torch.tensor([1e6, 1e-9, 1])}, "in")
    assert table(convert("in", "out", "e4m3"))["w"][:6] == ["F32", "F8_E4M3", "3", "2", "1", "1"]
    assert load_file("out")["w"].float()[0].isnan()
    table(convert("in", "out", "e4m3", "--saturate"))
    assert load_file("out")["w"].float().tolist() == [448, 0, 1]


def test_names_stay_text():
    names = ["a\nb", "\x1b[2J\x7f\x9b", "%s%n", "nul\0", "\u202e重み", '"\\']
    save_file({name: torch.ones(1) for name in names}, "in")
    done = convert("in", "out", "bf16")
    assert table(done).keys() == set(names) and done.stdout.replace("\n", "").isprintable()
    assert_converted("in", torch.bfloat16)


BAD_FILES = {
    "truncated: it has 0 bytes": b"",
    "truncated: it has 20 bytes, but its header ends at": encode({"w": entry(0, 8)}, 8)[:20],
    '"w": the file is truncated: its data has 7 bytes': encode({"w": entry(0, 8)}, 7),
    "not a safetensors file": b"PK\3\4\0\0\x08\x08 a zip archive, as torch.save writes",
    "not a valid JSON object": encode(b'{"\xff": 1}'),
    "its header is not a valid JSON": encode(b""),
    '"\\u001b": it has no dtype': encode({"\x1b": 1}),
    'dtype "F31" is unknown': encode({"w": entry(0, 8, dtype="F31")}, 8),
    "shape is not a list of whole numbers": encode({"w": entry(0, 8, [-2])}, 8),
    "shape is not a list": encode(b'{"w": {"dtype": "U8", "shape": %s}}' % (b"[" * 200_000 + b"]" * 200_000)),
    "data_offsets is not a list": encode({"w": entry(0, 8.5)}, 8),
    "data_offsets is not a start and an end": encode({"w": entry(8, 0)}, 8),
    "shape overflows": encode({"w": entry(0, 0, [2**32, 2**32])}),
    "does not fill whole bytes": encode({"w": entry(0, 1, [3], "F4")}, 1),
    "need 12 bytes, but it has 8": encode({"w": entry(0, 8, [3])}, 8),
    '"b" overlaps': encode({"a": entry(0, 8), "b": entry(4, 12)}, 12),
    '"b" has a gap': encode({"a": entry(0, 8), "b": entry(12, 20)}, 20),
    "two tensors have one name": encode({"a": entry(0, 8), "b": entry(8, 16)}, 16).replace(b'"b"', b'"a"'),
    "3 bytes follow the last tensor": encode({"w": entry(0, 8)}, 11),
    "__metadata__ does not map names to strings": encode({"__metadata__": {"step": 1}}),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_is_explained(cause, tmp_path):
    (tmp_path / "in").write_bytes(BAD_FILES[cause])
    done = convert("in", "out", "bf16")
    assert done.returncode == 1 and done.stderr.startswith("convert_checkpoint: in: ") and cause in done.stderr
    assert os.listdir() == ["in"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("in ./in f16", "is the input"),
        ("in hard f16", "is the input"),
        ("link in f16", "is the input"),
        ("in pipe f16", "not a regular file"),
        ("in . f16", "not a regular file"),
        ("in missing/out f16", "cannot write missing/out: No such file"),
        ("missing out f16", "missing: cannot read it as a file: No such file"),
        (". out f16", "Is a directory"),
        ("pipe out f16", "pipe: cannot read it as a file"),
        ("in out int8", "must be a float"),
        ("in out fp8", '"fp8", but it must be a float: f64, f32, bf16, f16, or for fp8 e4m3'),
        ("in out \udcff", "must be a float"),
        ("in out f16 --fast", "usage"),
    ],
)
def test_bad_arguments_change_nothing(arguments, cause, tmp_path):
    content = encode({"w": entry(0, 8)}, 8)
    (tmp_path / "in").write_bytes(content)
    os.link("in", "hard")
    os.symlink("in", "link")
    os.mkfifo("pipe")
    done = convert(*arguments.split())
    assert done.returncode > 0 and cause in done.stderr
    assert sorted(os.listdir()) == ["hard", "in", "link", "pipe"] and (tmp_path / "in").read_bytes() == content


def test_a_failed_write_keeps_the_old_output(tmp_path):
    write_sparse_input(1 << 20)
    (tmp_path / "out").write_text("old")
    done = convert("in", "out", "f16", preexec_fn=limit(resource.RLIMIT_FSIZE, 1 << 20))
    assert done.returncode == 1 and "cannot write out: File too large" in done.stderr
    assert sorted(os.listdir()) == ["in", "out"] and (tmp_path / "out").read_text() == "old"


def test_a_replaced_output_keeps_its_permissions(tmp_path):
    write_sparse_input(1)
    (tmp_path / "out").touch(0o600)
    table(convert("in", "out", "f16"))
    assert_converted("in", torch.float16)
    assert os.stat("out").st_mode & 0o777 == 0o600


def test_a_table_that_cannot_be_written_is_a_failure():
    write_sparse_input(1)
    with open("/dev/full", "w") as full:
        done = subprocess.run([PROGRAM, "in", "out", "f16"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1 and "out is complete, but the table could not be written" in done.stderr


@pytest.mark.parametrize("interrupt", [signal.SIGINT, signal.SIGTERM])
def test_a_terminal_shows_progress_and_an_interrupt_leaves_nothing(interrupt):
    def prepare():
        signal.signal(interrupt, signal.SIG_DFL)  # A background job inherits an ignored SIGINT.
        limit(resource.RLIMIT_FSIZE, 1 << 32)()

    write_sparse_input(1 << 33)
    terminal, its_end = pty.openpty()
    with subprocess.Popen([PROGRAM, "in", "out", "e5m2"], stderr=its_end, preexec_fn=prepare) as process:
        os.close(its_end)
        shown = os.read(terminal, 5)
        process.send_signal(interrupt)
    os.close(terminal)
    assert (shown, process.returncode, os.listdir()) == (b"\r  0%", -interrupt, ["in"])


def test_memory_is_bounded():
    write_sparse_input(1 << 25)  # 256 MiB
    assert table(convert("in", "out", "e5m2", preexec_fn=limit(resource.RLIMIT_AS, 32 << 20)))


def test_running_out_of_memory_leaves_nothing(tmp_path):
    (tmp_path / "in").write_bytes(encode({f"t{i}": entry(8 * i, 8 * i + 8) for i in range(5000)}, 40_000))
    outcomes = set()
    for mebibytes in range(8, 64):
        done = convert("in", "out", "f16", preexec_fn=limit(resource.RLIMIT_AS, mebibytes << 20))
        if done.returncode == 0:
            break
        assert os.listdir() == ["in"]
        outcomes.add((done.returncode, done.stderr))
    assert_converted("in", torch.float16)
    assert (1, "convert_checkpoint: out of memory\n") in outcomes


@pytest.mark.parametrize(
    ("name", "codes"),
    [
        ("q.weight_scale", torch.bfloat16),
        ("q.weight_scale_inv", torch.float8_e4m3fn),
        ("q.weight_global_scale", torch.uint8),
        ("q.scale", torch.float8_e4m3fn),
        ("q.scales", torch.int32),
        ("q.weight.absmax", torch.uint8),
        ("q.SCB", torch.int8),
        ("attention.k_scale", torch.bfloat16),
    ],
)
def test_a_file_with_scales_is_refused(name, codes):
    save_file({"q.weight": torch.ones(2, 2).to(codes), name: torch.full([2], 1e-4)}, "in")
    done = convert("in", "out", "e4m3")
    assert done.returncode == 1 and f'"{name}" holds scales' in done.stderr and "dtypebuf-convert" in done.stderr
    assert os.listdir() == ["in"]


def test_a_learned_scale_is_an_ordinary_tensor():
    save_file({"logit_scale": torch.tensor(4.6), "norm.scale": torch.ones(2), "position_ids": torch.arange(2)}, "in")
    table(convert("in", "out", "bf16"))
    assert_converted("in", torch.bfloat16)


def convert_with_a_pause(meanwhile):
    """The terminal is stopped, so the program waits at its first percent, with one chunk of many read."""
    terminal, its_end = pty.openpty()
    termios.tcflow(its_end, termios.TCOOFF)
    with subprocess.Popen([PROGRAM, "in", "out", "f16"], stdout=subprocess.DEVNULL, stderr=its_end) as process:
        while process.poll() is None and not any(name.startswith(".partial") for name in os.listdir()):
            time.sleep(0.01)
        meanwhile()
        termios.tcflow(its_end, termios.TCOON)
    shown = os.read(terminal, 4096).decode()
    os.close(terminal)
    os.close(its_end)
    return process.returncode, shown


def test_an_input_that_is_renamed_over_gives_no_mix():
    save_file({"w": torch.ones(1 << 20)}, "in")
    save_file({"w": torch.zeros(1 << 20)}, "other")
    assert convert_with_a_pause(lambda: os.replace("other", "in"))[0] == 0
    assert load_file("out")["w"].eq(1).all()


def test_an_input_that_is_cut_short_is_explained():
    write_sparse_input(1 << 20)
    status, shown = convert_with_a_pause(lambda: os.truncate("in", 1 << 20))
    assert status == 1 and "in was cut short" in shown and os.listdir() == ["in"]
