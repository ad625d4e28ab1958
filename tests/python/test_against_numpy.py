"""Default conversions, by the library and by the reference of the C tests, against numpy's and ml_dtypes' astype."""

import ctypes
import itertools
import os
import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

PROGRAMS = Path(os.environ["DTYPEBUF_PROGRAMS"])
LIBRARY = ctypes.CDLL(PROGRAMS / "libdtypebuf.so.1")
LIBRARY.dtb_dtype_name.restype = ctypes.c_char_p
NAMES = {code: LIBRARY.dtb_dtype_name(code).decode() for code in range(1, 18)}
DTYPES = {code: np.dtype(getattr(ml_dtypes, name, name)) for code, name in NAMES.items()}
PAIRS = [pytest.param(*pair, id=f"{NAMES[pair[0]]}-{NAMES[pair[1]]}") for pair in itertools.product(NAMES, repeat=2)]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def bits(array):
    return array.view(f"u{array.itemsize}")


def from_bits(codes, dtype):
    return codes.astype(f"u{dtype.itemsize}").view(dtype)


def is_float(dtype):
    return "float" in dtype.name


def check(values, results):
    """Compares wherever numpy defines the result: not for NaN payloads, or floats past an integer's range."""
    target = results.dtype
    if values.dtype == bool:
        values = bits(values) != 0
    if is_float(values.dtype) and target.kind in "iu":
        whole = np.trunc(values.astype(np.float64))
        defined = (whole >= np.iinfo(target).min) & (whole < float(np.iinfo(target).max + 1))
        values, results = values[defined], results[defined]
    expected = values.astype(target)
    wrong = bits(results) != bits(expected)
    if is_float(target):
        wrong &= ~(np.isnan(results) & np.isnan(expected))
    assert values.size > 0
    assert not wrong.any(), [hex(bits(array)[wrong][0]) for array in (values, results, expected)]


@pytest.fixture(scope="module")
def reference():
    """The inputs and results of the default rounding, by pair."""
    printed = subprocess.run([PROGRAMS / "print_reference"], check=True, stdout=subprocess.PIPE).stdout
    records = np.frombuffer(printed, np.uint64).reshape(-1, 5)
    records = records[records[:, 2] == 0]
    starts = np.flatnonzero(np.diff(records[:, 1])) + 1
    return {(group[0, 0], group[0, 1]): group[:, 3:].T for group in np.split(records, starts)}


@pytest.mark.parametrize(("source", "target"), PAIRS)
def test_reference(reference, source, target):
    inputs, results = reference[source, target]
    check(from_bits(inputs, DTYPES[source]), from_bits(results, DTYPES[target]))


@pytest.mark.parametrize(("source", "target"), PAIRS)
def test_library(reference, source, target):
    dtype = DTYPES[source]
    if dtype.itemsize <= 2:
        values = from_bits(np.arange(256**dtype.itemsize), dtype)
    else:
        random = np.random.default_rng(source)
        spread = random.standard_normal(100_000) * 2.0 ** random.integers(-30, 30, 100_000)
        any_bits = np.frombuffer(random.bytes(100_000 * dtype.itemsize), dtype)
        values = np.concatenate([from_bits(reference[source, target][0], dtype), spread.astype(dtype), any_bits])
    results = np.empty(values.size, DTYPES[target])
    src, dst = (ctypes.c_void_p(array.ctypes.data) for array in (values, results))
    assert LIBRARY.dtb_convert(src, source, ctypes.c_size_t(values.size), dst, target, None) == 0
    check(values, results)
