"""Converts and quantises a Dask array inside its workers, with the bits that one call on the whole would give."""

import math
from typing import Any

import dask
import dask.array as da
import dtypebuf
import numpy as np
from distributed import Client, LocalCluster


def astype(array: Any, dtype: Any, **options: Any) -> Any:
    """As dtypebuf.astype, lazily."""

    def convert(shard: Any, block_info: Any) -> Any:
        first_row = block_info[0]["array-location"][0][0]
        return dtypebuf.astype(shard, dtype, first_index=first_row * row_length, threads=1, **options)

    # Stochastic rounding numbers one unbroken run of elements, so a shard holds whole rows.
    array, row_length = array.rechunk({axis: -1 for axis in range(1, array.ndim)}), math.prod(array.shape[1:])
    return array.map_blocks(convert, meta=dtypebuf.astype(np.empty((0,) * array.ndim), dtype))


def quantize(matrix: Any, format: str) -> Any:
    """Gives lazy codes and scales, and their scheme. Compute the two together, so that each shard is quantised once."""
    scheme, columns = dtypebuf.Scheme.named(format), matrix.shape[1]
    if scheme.tensor_scale == "auto":
        # It depends on the largest finite magnitude alone.
        peak = da.where(da.isfinite(matrix), abs(matrix), 0).max().compute()
        scheme = dtypebuf.quantize(peak, scheme).scheme
    like = dtypebuf.quantize(np.empty((0, columns)), scheme)
    if like.codes.ndim != 2:
        raise ValueError(f"a row of {columns} {scheme.code_type} ends inside a byte, so shards cannot be joined")

    # A shard holds whole rows of blocks.
    height = scheme.block[1]
    matrix = matrix.rechunk((max(math.prod(matrix.chunksize) // (columns * height), 1) * height, -1))
    codes, scales = [], []
    for rows, shard in zip(matrix.chunks[0], matrix.to_delayed().flat, strict=True):
        q = dask.delayed(dtypebuf.quantize)(shard, scheme, threads=1)
        codes.append(da.from_delayed(q.codes, (rows, like.codes.shape[1]), like.codes.dtype))
        scales.append(da.from_delayed(q.scales, (-(-rows // height), like.scales.shape[1]), like.scales.dtype))
    return da.concatenate(codes), da.concatenate(scales), scheme


def local_cluster() -> Any:
    return LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0")


def main() -> None:
    with local_cluster() as cluster, Client(cluster):
        weights = da.random.default_rng(1).standard_normal((2000, 1024), dtype=np.float32, chunks=(300, 512))
        codes, scales, scheme = quantize(weights, "nvfp4")
        halves = astype(weights, "bfloat16", rounding="stochastic", seed=7)
        weights, halves, codes, scales = dask.compute(weights, halves, codes, scales)

    whole = dtypebuf.astype(weights, "bfloat16", rounding="stochastic", seed=7)
    print("bfloat16 has the bits of one call:", halves.tobytes() == whole.tobytes())
    joined, whole = dtypebuf.Quantized(codes, scales, weights.shape, scheme), dtypebuf.quantize(weights, "nvfp4")
    print("nvfp4 has the bits of one call:", np.array_equal(dtypebuf.dequantize(joined), dtypebuf.dequantize(whole)))


if __name__ == "__main__":
    main()
