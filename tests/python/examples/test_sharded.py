import os

import dask
import dask.array as da
import dtypebuf
import numpy as np
import pytest
import sharded
from distributed import Client

VALUES = np.random.default_rng(0).standard_normal((301, 7, 58)) * np.logspace(-6, 3, 58)
VALUES[::50, 0, :2] = np.nan, np.inf


@pytest.fixture(scope="module")
def client():
    with sharded.local_cluster() as cluster, Client(cluster) as client:
        assert len(set(client.run(os.getpid).values()) - {os.getpid()}) == 2
        yield client


@pytest.mark.parametrize("chunks", [(37, 7, 58), (100, 3, 20)])
@pytest.mark.parametrize("dtype", ["bfloat16", "float8_e4m3fn", "float4_e2m1fn"])
def test_stochastic_shards_equal_one_call(client, dtype, chunks):
    result = client.compute(
        sharded.astype(da.from_array(VALUES, chunks), dtype, rounding="stochastic", seed=5)
    ).result()
    whole = dtypebuf.astype(VALUES, dtype, rounding="stochastic", seed=5)
    assert (result.shape, result.dtype, result.tobytes()) == (VALUES.shape, dtype, whole.tobytes())


def test_shards_in_any_byte_order_and_layout_equal_numpy(client):
    array = da.from_array(np.asfortranarray(VALUES.astype(">f8")), (64, 7, 58))
    assert sharded.astype(array, np.float16).compute(scheduler=client).tobytes() == VALUES.astype(np.float16).tobytes()


@pytest.mark.parametrize("format", ["fp8", "fp8-block", "int8", "int4", "mxfp8", "mxfp4", "nvfp4"])
def test_quantized_shards_equal_one_call(client, format):
    matrix = VALUES.reshape(301, -1)
    lazy_codes, lazy_scales, scheme = sharded.quantize(da.from_array(matrix, (100, 150)), format)
    codes, scales = dask.compute(lazy_codes, lazy_scales, scheduler=client)
    whole = dtypebuf.quantize(matrix, format)
    assert scheme == whole.scheme and lazy_codes.npartitions > 2
    for lazy, ours, wanted in [(lazy_codes, codes, whole.codes), (lazy_scales, scales, whole.scales)]:
        assert (lazy.shape, lazy.dtype, ours.tobytes()) == (wanted.shape, wanted.dtype, wanted.tobytes())


def test_rows_that_end_inside_a_byte_are_refused():
    with pytest.raises(ValueError, match="inside a byte"):
        sharded.quantize(da.ones((4, 33)), "int4")


def test_the_example(capsys):
    sharded.main()
    assert capsys.readouterr().out == "bfloat16 has the bits of one call: True\nnvfp4 has the bits of one call: True\n"
