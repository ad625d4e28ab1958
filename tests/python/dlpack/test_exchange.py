import copy
import ctypes
import gc
import weakref

import ml_dtypes
import numpy as np
import onnxruntime
import pytest
import torch
from binding import Error, check, dtype_from_name, lib
from exchange import FRESH, Buffer, ManagedTensor
from onnx import TensorProto, helper
from torchao.prototype.mx_formats.kernels import f4_unpacked_to_f32, unpack_uint4

LAYOUTS = {
    "contiguous": lambda a: a,
    "sliced": lambda a: a[1:, ::2],
    "transposed": lambda a: a.T,
    "empty": lambda a: a[:, :0],
    "scalar": lambda a: a[1, 2, ...],
}
LIBRARIES = [np, torch]
Deleter = dict(ManagedTensor._fields_)["deleter"]
lib.dtb_buffer_data.argtypes, lib.dtb_buffer_data.restype = [ctypes.c_void_p], ctypes.c_void_p


class Counted:
    """Exports what `source` exports, and counts the calls of its deleter."""

    def __init__(self, source):
        self.source, self.deletions = source, 0
        self.__dlpack_device__ = source.__dlpack_device__

    def __dlpack__(self, **options):
        capsule = self.source.__dlpack__(**options)
        tensor = ManagedTensor.from_address(ctypes.pythonapi.PyCapsule_GetPointer(capsule, FRESH))
        original = Deleter(ctypes.cast(tensor.deleter, ctypes.c_void_p).value)

        def count(pointer):
            self.deletions += 1
            original(pointer)

        tensor.deleter = self.deleter = Deleter(count)
        return capsule


def address(array):
    return array.ctypes.data if isinstance(array, np.ndarray) else array.data_ptr()


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("consumer", LIBRARIES)
@pytest.mark.parametrize("producer", LIBRARIES)
def test_memory_is_shared_and_each_deleter_runs_once(producer, consumer, layout):
    source = LAYOUTS[layout](producer.arange(12, dtype=producer.float32).reshape(3, 4))
    incoming = Counted(source)
    outgoing = Counted(Buffer.from_dlpack(incoming))
    result = consumer.from_dlpack(outgoing)
    assert tuple(result.shape) == tuple(source.shape) and result.tolist() == source.tolist()
    assert layout == "empty" or address(result) == address(source)
    assert np.from_dlpack(outgoing.source.to("int64")).tolist() == source.tolist()

    result[...] = -1
    assert (source == -1).all()
    del outgoing.source, outgoing.__dlpack_device__
    assert (incoming.deletions, outgoing.deletions) == (0, 0)
    del result
    assert (incoming.deletions, outgoing.deletions) == (1, 1)


SMALL_FLOATS = ["bfloat16", "float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz"]
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]


@pytest.mark.parametrize("name", ["bool", *INTEGERS, "float16", "float32", "float64", *SMALL_FLOATS])
@pytest.mark.parametrize("library", LIBRARIES)
def test_dtypes_mean_the_same_both_ways(library, name):
    values, expected = np.array([0.0, 1.0, 96.0]), [0, 1, 1 if name == "bool" else 96]
    theirs = library.from_dlpack(Buffer.from_dlpack(values).to(name))
    module = ml_dtypes if library is np and name in SMALL_FLOATS else library
    assert theirs.dtype == getattr(module, name) and theirs.tolist() == expected
    assert np.from_dlpack(Buffer.from_dlpack(theirs).to("float64")).tolist() == expected


def test_pytorch_reads_our_fp4_in_pairs_and_we_read_its():
    values = np.array([[0, 0.5, 1, 1.5], [-2, 3, -4, 6]], np.float32)
    theirs = torch.from_dlpack(Buffer.from_dlpack(values).to("float4_e2m1fn"))
    assert theirs.dtype == torch.float4_e2m1fn_x2 and theirs.shape == (2, 2)
    assert f4_unpacked_to_f32(unpack_uint4(theirs.view(torch.uint8))).tolist() == values.tolist()
    assert np.from_dlpack(Buffer.from_dlpack(theirs[1:]).to("float32")).tolist() == values[1:].tolist()


def test_pytorch_reads_our_e8m0_and_we_read_its():
    powers = 2.0 ** np.arange(-127, 128)
    theirs = torch.from_dlpack(Buffer.from_dlpack(powers).to("float8_e8m0fnu"))
    assert theirs.dtype == torch.float8_e8m0fnu and theirs.double().tolist() == powers.tolist()
    made_there = torch.from_numpy(powers).to(torch.float8_e8m0fnu)
    assert np.from_dlpack(Buffer.from_dlpack(made_there).to("float64")).tolist() == powers.tolist()


def test_negative_strides_make_the_trip():
    source = np.arange(12).reshape(3, 4)[::-1, ::-2]
    buffer = Buffer.from_dlpack(source)
    assert np.from_dlpack(buffer).strides == source.strides
    assert np.from_dlpack(buffer).tolist() == torch.from_dlpack(buffer.to("int8")).tolist() == source.tolist()


def test_read_only_and_aliased_memory_comes_back_read_only():
    frozen = np.arange(3.0)
    frozen.flags.writeable = False
    for source in [frozen, torch.arange(3.0).expand(2, 3), torch.arange(5.0).unfold(0, 3, 1)]:
        result = np.from_dlpack(Buffer.from_dlpack(source))
        assert result.tolist() == source.tolist() and not result.flags.writeable


def test_pytorch_may_write_to_a_copy_on_write_mapping(tmp_path):
    np.ones(4, np.float32).tofile(tmp_path / "file")
    handle, shape, copy_on_write = ctypes.c_void_p(), (ctypes.c_size_t * 1)(4), 1
    arguments = bytes(tmp_path / "file"), ctypes.c_uint64(0), dtype_from_name("float32"), shape, ctypes.c_size_t(1)
    check(lib.dtb_buffer_map_file(*arguments, copy_on_write, ctypes.byref(handle)))
    assert torch.from_dlpack(Buffer(handle)).add_(1).tolist() == [2] * 4
    assert np.fromfile(tmp_path / "file", np.float32).tolist() == [1] * 4


def test_a_tensor_that_we_refuse_is_released_by_its_producer():
    source = np.zeros(2, np.complex64)
    alive = weakref.ref(source)
    with pytest.raises(Error, match="code 5 with 64 bits"):
        Buffer.from_dlpack(source)
    del source
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize("max_version", [None, (0, 8), (1, 0), (2, 0)])
@pytest.mark.parametrize("is_taken", [False, True])
def test_a_capsule_outlives_its_exporter_and_is_released_once(max_version, is_taken):
    incoming = Counted(torch.arange(2))
    holder = Buffer.from_dlpack(incoming).__dlpack__(max_version=max_version)
    assert ("versioned" in repr(holder)) == (max_version in [(1, 0), (2, 0)])
    if is_taken:
        holder = torch.from_dlpack(holder)
        assert holder.tolist() == [0, 1]
    assert incoming.deletions == 0
    del holder
    assert incoming.deletions == 1


def test_a_capsule_is_taken_only_once():
    capsule = np.arange(2).__dlpack__()
    assert np.from_dlpack(Buffer.from_dlpack(capsule)).tolist() == [0, 1]
    with pytest.raises(TypeError, match="unused DLPack capsule"):
        Buffer.from_dlpack(capsule)


def test_a_refusal_by_the_consumer_is_raised_and_releases_the_tensor():
    class OnAGpu(Buffer):
        def __dlpack__(self, **options):
            capsule = super().__dlpack__(**options)
            device = ctypes.pythonapi.PyCapsule_GetPointer(capsule, FRESH) + ctypes.sizeof(ManagedTensor) + 8
            ctypes.c_int32.from_address(device).value = 2
            return capsule

    source = np.arange(2)
    alive, buffer = weakref.ref(source), OnAGpu.from_dlpack(source)
    with pytest.raises((BufferError, RuntimeError), match="device"):
        np.from_dlpack(buffer)
    del source, buffer
    assert alive() is None


def test_a_copy_is_flagged_writable_and_apart():
    source = np.broadcast_to(np.arange(2.0), (2, 2))
    buffer = Buffer.from_dlpack(source)
    for is_copy, flags in [(True, 2), (False, 1), (None, 1)]:
        capsule = buffer.__dlpack__(max_version=(1, 0), copy=is_copy)
        assert ManagedTensor.from_address(ctypes.pythonapi.PyCapsule_GetPointer(capsule, FRESH)).flags == flags
    for result in [np.from_dlpack(buffer, copy=True), torch.from_dlpack(buffer.__dlpack__(copy=True))]:
        result += 1
        assert result.tolist() == [[1, 2]] * 2 and source.tolist() == [[0, 1]] * 2


def test_what_cannot_be_shared_is_a_buffer_error():
    buffer = Buffer.from_dlpack(np.broadcast_to(1.0, 2))
    with pytest.raises(BufferError, match="read-only"):
        buffer.__dlpack__()
    with pytest.raises(BufferError, match="CPU"):
        buffer.__dlpack__(max_version=(1, 0), dl_device=(2, 0))
    with pytest.raises(BufferError, match="utf8"):
        buffer.to("utf8").__dlpack__(max_version=(1, 0))


def cast_in_onnx_runtime(value, target):
    source = helper.make_tensor_value_info("x", value.element_type(), value.shape())
    result = helper.make_tensor_value_info("y", target, value.shape())
    graph = helper.make_graph([helper.make_node("Cast", ["x"], ["y"], to=target)], "cast", [source], [result])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    session = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
    return session.run_with_ort_values(["y"], {"x": value})[0]


@pytest.mark.parametrize("name", ["bool", "int8", "uint64", "float16", "float32", "bfloat16", "float8_e4m3fn", "int4"])
def test_onnx_runtime_computes_with_our_memory_and_we_read_its(name):
    expected = [[0, 1, 1], [1, 0, 1]] if name == "bool" else [[0, 1, 2], [3, 5, 7]]
    ours = Buffer.from_dlpack(np.array(expected)).to(name)
    shared = onnxruntime.OrtValue.from_dlpack(ours)
    assert shared.data_ptr() == lib.dtb_buffer_data(ours.handle)
    del ours
    widened = cast_in_onnx_runtime(shared, TensorProto.DOUBLE)
    assert widened.numpy().tolist() == expected

    theirs = cast_in_onnx_runtime(widened, shared.element_type())
    taken = Buffer.from_dlpack(theirs)
    assert lib.dtb_buffer_data(taken.handle) == theirs.data_ptr()
    assert lib.dtb_buffer_dtype(taken.handle) == dtype_from_name(name)
    del theirs
    assert np.from_dlpack(taken.to("int64")).tolist() == expected


def test_onnx_runtime_releases_our_tensor_once():
    incoming = Counted(np.arange(2))
    value = onnxruntime.OrtValue.from_dlpack(Buffer.from_dlpack(incoming))
    assert incoming.deletions == 0 and value.numpy().tolist() == [0, 1]
    del value
    assert incoming.deletions == 1


def test_a_shallow_copy_keeps_the_buffer():
    incoming = Counted(np.arange(2))
    kept = copy.copy(Buffer.from_dlpack(incoming))
    assert incoming.deletions == 0 and np.from_dlpack(kept).tolist() == [0, 1]
    del kept
    assert incoming.deletions == 1
