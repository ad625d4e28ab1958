import os

import dask
import dask.array as da
import ml_dtypes
import numpy as np
import pytest
import sharded
from binding import DTB_ROUND_DEFAULT, DTB_ROUND_STOCHASTIC
from distributed import Client

VALUES = np.random.default_rng(0).standard_normal((301, 7, 59)) * np.logspace(-6, 3, 59)
VALUES[::50, 0, :2] = np.nan, np.inf


@pytest.fixture(scope="module")
def client():
    with sharded.local_cluster() as cluster, Client(cluster) as client:
        assert len(set(client.run(os.getpid).values()) - {os.getpid()}) == 2
        yield client


@pytest.mark.parametrize("chunks", [(37, 7, 59), (100, 3, 20)])
@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn])
def test_stochastic_shards_equal_one_process(client, dtype, chunks):
    array = da.from_array(VALUES, chunks)
    result, report = dask.compute(*sharded.convert_sharded(array, dtype, DTB_ROUND_STOCHASTIC, 5), scheduler=client)
    whole, whole_report = sharded.convert(VALUES, dtype, DTB_ROUND_STOCHASTIC, 5)
    assert (result.shape, result.dtype, result.tobytes()) == (VALUES.shape, dtype, whole.tobytes())
    assert report == pytest.approx(whole_report, rel=1e-9)


def test_first_index_is_what_makes_them_equal():
    whole, _ = sharded.convert(VALUES, np.float16, DTB_ROUND_STOCHASTIC, 5)
    unplaced, _ = sharded.convert(VALUES[1:], np.float16, DTB_ROUND_STOCHASTIC, 5)
    assert unplaced.tobytes() != whole[1:].tobytes()


def test_shards_in_any_byte_order_and_layout_equal_numpy(client):
    array = da.from_array(np.asfortranarray(VALUES.astype(">f8")), (64, 7, 59))
    result, report = dask.compute(*sharded.convert_sharded(array, np.float16, DTB_ROUND_DEFAULT, 0), scheduler=client)
    expected, finite = VALUES.astype(np.float16), np.isfinite(VALUES)
    assert result.tobytes() == expected.tobytes()
    errors = np.abs(expected[finite] - VALUES[finite])
    assert (report["count"], report["nans"], report["infinities"]) == (VALUES.size, 7, 7)
    assert (report["inexact"], report["max_error"]) == (np.count_nonzero(errors), errors.max())
    assert report["sum_squared_error"] == pytest.approx(np.sum(errors**2))


def test_the_example(capsys):
    sharded.main()
    assert capsys.readouterr().out.endswith("The same bits as in one process: True\n")
