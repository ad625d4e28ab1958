"""Converts a Dask array inside its workers, with the result that one process would give."""

import math
from ctypes import byref, sizeof
from typing import Any

import dask
import dask.array as da
import ml_dtypes
import numpy as np
from binding import DTB_ROUND_STOCHASTIC, ConvertOptions, Loss, check, dtype_from_name, lib
from distributed import Client, LocalCluster
from numpy.typing import DTypeLike, NDArray

Report = dict[str, float]


def convert(
    values: NDArray[Any], dtype: DTypeLike, rounding: int, seed: int, first_index: int = 0
) -> tuple[NDArray[Any], Report]:
    """Converts one shard, whose first element is at `first_index` in the whole array, in row-major order."""
    values = np.asarray(values, values.dtype.newbyteorder("="), order="C")
    result = np.empty(values.shape, np.dtype(dtype).newbyteorder("="))
    options = ConvertOptions(sizeof(ConvertOptions), rounding=rounding, seed=seed, first_index=first_index)
    loss = Loss(sizeof(Loss))
    src, src_type = values.ctypes.data, dtype_from_name(values.dtype.name)
    dst, dst_type = result.ctypes.data, dtype_from_name(result.dtype.name)
    check(lib.dtb_convert_with_loss(src, src_type, values.size, dst, dst_type, byref(options), byref(loss)))
    return result, {field[0]: getattr(loss, field[0]) for field in Loss._fields_[1:]}


def add_up(reports: list[Report]) -> Report:
    totals = {name: sum(report[name] for report in reports) for name in reports[0]}
    return totals | {"max_error": max(report["max_error"] for report in reports)}


def convert_sharded(array: Any, dtype: DTypeLike, rounding: int, seed: int) -> tuple[Any, Any]:
    """Gives the converted array and its loss report, both lazy. Compute them together, so that each shard runs once."""
    # Shards of whole rows, because first_index describes one unbroken run of elements.
    array = array.rechunk({axis: -1 for axis in range(1, array.ndim)})
    shards, reports, first_index = [], [], 0
    for rows, block in zip(array.chunks[0], array.to_delayed().flat, strict=True):
        shape = (rows, *array.shape[1:])
        shard, report = dask.delayed(convert, nout=2)(block, dtype, rounding, seed, first_index)
        shards.append(da.from_delayed(shard, shape, dtype))
        reports.append(report)
        first_index += math.prod(shape)
    return da.concatenate(shards), dask.delayed(add_up)(reports)


def local_cluster() -> Any:
    return LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0")


def main() -> None:
    with local_cluster() as cluster, Client(cluster):
        weights = da.random.default_rng(1).standard_normal((2000, 1000), dtype=np.float32, chunks=(300, 1000))
        sharded, report = dask.compute(*convert_sharded(weights, ml_dtypes.bfloat16, DTB_ROUND_STOCHASTIC, seed=7))
        whole, _ = convert(weights.compute(), ml_dtypes.bfloat16, DTB_ROUND_STOCHASTIC, seed=7)
    print(f"{report['inexact']} of {report['count']} values were rounded, by at most {report['max_error']:.3g}")
    print("The same bits as in one process:", sharded.tobytes() == whole.tobytes())


if __name__ == "__main__":
    main()
