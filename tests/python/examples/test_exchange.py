import copy
import ctypes
import gc
import weakref

import exchange
import ml_dtypes
import numpy as np
import pytest
import torch
from binding import Error, check, dtype_from_name, lib
from exchange import FRESH, Buffer, ManagedTensor

LAYOUTS = {
    "contiguous": lambda a: a,
    "sliced": lambda a: a[1:, ::2],
    "transposed": lambda a: a.T,
    "empty": lambda a: a[:, :0],
    "scalar": lambda a: a[1, 2, ...],
}
LIBRARIES = [np, torch]
Deleter = dict(ManagedTensor._fields_)["deleter"]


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


def test_a_tensor_that_nobody_takes_is_released_with_its_buffer():
    incoming = Counted(torch.zeros(2))
    buffer = Buffer.from_dlpack(incoming)
    buffer.__dlpack__(max_version=(1, 1))
    del buffer
    assert incoming.deletions == 1


def test_a_shallow_copy_keeps_the_buffer():
    incoming = Counted(np.arange(2))
    kept = copy.copy(Buffer.from_dlpack(incoming))
    assert incoming.deletions == 0 and np.from_dlpack(kept).tolist() == [0, 1]
    del kept
    assert incoming.deletions == 1


def test_the_example(capsys):
    exchange.main()
    assert capsys.readouterr().out.splitlines() == [
        "torch.bfloat16 [[1.0, -0.10009765625], [3.140625, 70144.0]]",
        "float32 [[42.0, -0.10009765625], [3.140625, 70144.0]]",
    ]
