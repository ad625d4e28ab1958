"""Small models for the tests of dtypebuf-convert, and a reading of the formats that owes nothing to it."""

import json
import os
import struct
import subprocess

import ml_dtypes
import numpy as np

COMMAND = os.environ["DTYPEBUF_CONVERT"]
BF16, E4M3, E2M1 = ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float4_e2m1fn
DTYPES = {
    "F64": np.float64,
    "F32": np.float32,
    "F16": np.float16,
    "BF16": BF16,
    "F8_E4M3": E4M3,
    "F8_E5M2": ml_dtypes.float8_e5m2,
    "F8_E8M0": ml_dtypes.float8_e8m0fnu,
    "I64": np.int64,
    "I32": np.int32,
    "U32": np.uint32,
    "I8": np.int8,
    "U8": np.uint8,
    "BOOL": np.bool_,
}
QUANTIZED = ["fp8", "fp8-block", "int8", "int4", "mxfp8", "mxfp4", "nvfp4"]
INDEX = "model.safetensors.index.json"
CONFIG = {"model_type": "llama", "rms_norm_eps": 1e-05, "torch_dtype": "bfloat16", "tie_word_embeddings": True}


def run(*arguments, **options):
    return subprocess.run([COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options)


def convert(source, target, format, *flags):
    """The report of a conversion that must succeed."""
    done = run(source, target, format, "--json", *flags)
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    assert len(done.stderr.splitlines()) == len(report["warnings"])
    return report


def refusal(source, format="f16", *flags, target=None):
    """The message of a conversion that must fail, and change nothing beside its input."""
    before = sorted(source.parent.rglob("*"))
    done = run(source, target or source.parent / "refused", format, *flags)
    assert (done.returncode, done.stdout) == (1, ""), done.stderr
    assert sorted(source.parent.rglob("*")) == before
    assert done.stderr.startswith("error: ") and done.stderr[:-1].isprintable() and len(done.stderr) < 15_000
    return done.stderr


def with_header(header, data=b""):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def serialize(tensors, metadata=None):
    header, data = {"__metadata__": metadata} if metadata else {}, bytearray()
    for name, tensor in tensors.items():
        dtype = next(key for key, value in DTYPES.items() if tensor.dtype == value)
        header[name] = {"dtype": dtype, "shape": tensor.shape, "data_offsets": [len(data), len(data) + tensor.nbytes]}
        data += tensor.tobytes()
    return header, bytes(data)


def save(path, tensors, metadata=None):
    path.write_bytes(with_header(*serialize(tensors, metadata)))
    return path


def split(path):
    """The header and the data."""
    contents = path.read_bytes()
    start = 8 + struct.unpack_from("<Q", contents)[0]
    return json.loads(contents[8:start]), contents[start:]


def load(path):
    """The tensors of a file, or of all the shards in a folder."""
    if path.is_dir():
        return {name: tensor for shard in path.glob("*.safetensors") for name, tensor in load(shard).items()}
    header, data = split(path)
    header.pop("__metadata__", None)
    return {
        name: np.frombuffer(data[slice(*info["data_offsets"])], DTYPES[info["dtype"]]).reshape(info["shape"])
        for name, info in header.items()
    }


def save_model(folder, tensors, config=CONFIG, shards=1):
    """Tensors are dealt out in turn, so a layer's codes and scales end up in different shards."""
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(config))
    if shards == 1:
        save(folder / "model.safetensors", tensors, {"format": "pt"})
        return folder
    weight_map = {name: f"model-{i % shards + 1:05}-of-{shards:05}.safetensors" for i, name in enumerate(tensors)}
    for shard in set(weight_map.values()):
        save(folder / shard, {name: tensors[name] for name in tensors if weight_map[name] == shard}, {"format": "pt"})
    (folder / INDEX).write_text(json.dumps({"metadata": {"total_size": 1, "other": 7}, "weight_map": weight_map}))
    return folder


def config_of(folder):
    return json.loads((folder / "config.json").read_text())


def random_weights(shapes, dtype=BF16):
    """Rows differ in size, so that a scale in the wrong place shows."""
    random = np.random.default_rng(1)
    sizes = lambda shape: np.exp2(random.integers(-9, 0, (*shape[:-1], 1)))  # noqa: E731
    return {name: (random.standard_normal(shape) * sizes(shape)).astype(dtype) for name, shape in shapes.items()}


def llama(dtype=BF16, hidden=160, inner=288):
    shapes = {"model.embed_tokens.weight": (50, hidden), "model.norm.weight": (hidden,), "lm_head.weight": (50, hidden)}
    for layer in ("model.layers.0", "model.layers.1"):
        shapes[f"{layer}.input_layernorm.weight"] = shapes[f"{layer}.self_attn.q_proj.bias"] = (hidden,)
        shapes |= {f"{layer}.self_attn.{name}_proj.weight": (hidden, hidden) for name in "qo"}
        shapes |= {f"{layer}.self_attn.{name}_proj.weight": (hidden // 4, hidden) for name in "kv"}
        shapes |= {f"{layer}.mlp.{name}_proj.weight": (inner, hidden) for name in ("gate", "up")}
        shapes[f"{layer}.mlp.down_proj.weight"] = (hidden, inner)
    return random_weights(shapes, dtype)


def assert_same(actual, expected):
    assert actual.keys() == expected.keys()
    for name, tensor in expected.items():
        assert (actual[name].dtype, actual[name].shape) == (tensor.dtype, tensor.shape), name
        assert actual[name].tobytes() == tensor.tobytes(), name


def spread(scales, block, shape):
    """Each element's own scale, as f32."""
    return np.float32(scales).repeat(block[0], 0).repeat(block[1], 1)[: shape[0], : shape[1]]


def pack(codes, bits):
    """Rows of small unsigned codes as 32-bit words, lowest bits first."""
    padded = np.pad(codes.astype(np.uint32), ((0, 0), (0, -codes.shape[1] % (32 // bits))))
    fields = padded.reshape(len(codes), -1, 32 // bits) << np.arange(0, 32, bits, dtype=np.uint32)
    return fields.sum(2, dtype=np.uint32).view(np.int32)


def by_block(operation, values, format):
    """The block's shape, and the operation over each block."""
    rows, columns = values.shape
    block = {"fp8-block": (128, 128), "fp8": (1, columns), "int8": (1, columns), "nvfp4": (1, 16)}.get(format, (1, 32))
    by_rows = operation.reduceat(values, range(0, rows, block[0]), 0)
    return block, operation.reduceat(by_rows, range(0, columns, block[1]), 1)


def quantize(weights, format, scale_type=BF16, largest=None, given=None):
    """A layer's tensors by suffix, and the f32 values that they stand for.

    `largest` sets NVFP4's global scale. The scales are those `given`, or else follow from each block's maximum.
    """
    x = np.float32(weights)
    block, maxima = by_block(np.maximum, np.abs(x), format)
    top = np.float32({"int8": 127, "int4": 7, "mxfp4": 6, "nvfp4": 6}.get(format, 448))
    if format.startswith("mx"):
        exponents = np.frexp(maxima)[1] - np.frexp(top)[1] if given is None else np.int32(given) - 127
        stored, scales = {"_scale": np.uint8(exponents + 127)}, np.exp2(exponents)
        read_scales = scales
    elif format == "nvfp4":
        global_scale = np.float32(2688) / np.float32(largest or maxima.max())
        found = np.clip(maxima / (top * (1 / global_scale)), 2.0**-9, 448) if given is None else given
        found = found.astype(E4M3)
        stored = {"_scale": found, "_global_scale": np.float32([global_scale])}
        scales, read_scales = np.float32(found) * (1 / global_scale), np.float32(found) / global_scale
    else:
        scales = read_scales = (maxima / top if given is None else given).astype(scale_type)
        stored = {"_scale": scales}
    quotients = x / spread(scales, block, x.shape)
    if format.startswith("int"):
        codes = np.int8(np.clip(np.rint(quotients), -top - 1, top))
    else:
        codes = np.clip(quotients, -top, top).astype(E4M3 if top == 448 else E2M1)
    if format.startswith("int"):
        stored |= {"_packed": pack(np.int32(codes) + int(top) + 1, int(format[-1])), "_shape": np.int64(x.shape)}
    elif format.endswith("fp4"):
        stored["_packed"] = pack(codes.view(np.uint8), 4).view(np.uint8)
    else:
        stored[""] = codes
    return stored, np.float32(codes) * spread(read_scales, block, x.shape)
