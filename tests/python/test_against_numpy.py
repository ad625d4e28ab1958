"""Default conversions, by the library and by the reference of the C tests, against numpy's and ml_dtypes' astype."""

import itertools
import subprocess

import ml_dtypes
import numpy as np
import pytest
from library import DTYPES, NAMES, PROGRAMS, bit_count, bits, convert, from_bits

PAIRS = [pytest.param(*pair, id="-".join(pair)) for pair in itertools.product(DTYPES, repeat=2)]
E8M0 = np.dtype(ml_dtypes.float8_e8m0fnu)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def is_float(dtype):
    return "float" in dtype.name


def is_comparable(values, target):
    """Where numpy defines the result, and ml_dtypes follows the same rule as we do."""
    wide = values.astype(np.float64)
    if is_float(values.dtype) and "int" in target.name:
        limits = ml_dtypes.iinfo(target)
        return (np.trunc(wide) >= limits.min) & (np.trunc(wide) < float(limits.max + 1))
    if target == E8M0:
        # ml_dtypes clamps small positive values, and rounds large ones before it tests the range.
        return ~((wide > 0) & (wide < 2.0**-127) | (wide > 2.0**127) & (wide < 1.5 * 2.0**127))
    if target.name.startswith(("float4", "float6")):
        return ~np.isnan(wide)  # It makes -0 of a positive NaN.
    return np.full(values.shape, True)


def cast(values, target):
    """Between the types that ml_dtypes has no cast for, f64 holds every value."""
    return (values if np.can_cast(values.dtype, target, "unsafe") else values.astype(np.float64)).astype(target)


def check(values, results):
    """NaN payloads may differ."""
    target = results.dtype
    if values.dtype == bool:
        values = bits(values) != 0
    comparable = is_comparable(values, target)
    values, results = values[comparable], results[comparable]
    expected = cast(values, target)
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
    return {(NAMES[group[0, 0]], NAMES[group[0, 1]]): group[:, 3:].T for group in np.split(records, starts)}


@pytest.mark.parametrize(("source", "target"), PAIRS)
def test_reference(reference, source, target):
    inputs, results = reference[source, target]
    check(from_bits(inputs, DTYPES[source]), from_bits(results, DTYPES[target]))


@pytest.mark.parametrize(("source", "target"), PAIRS)
def test_library(reference, source, target):
    dtype = DTYPES[source]
    if dtype.itemsize <= 2:
        values = from_bits(np.arange(2 ** bit_count(dtype)), dtype)
    else:
        random = np.random.default_rng(dtype.num)
        spread = random.standard_normal(100_000) * 2.0 ** random.integers(-30, 30, 100_000)
        any_bits = np.frombuffer(random.bytes(100_000 * dtype.itemsize), dtype)
        values = np.concatenate([from_bits(reference[source, target][0], dtype), spread.astype(dtype), any_bits])
    check(values, convert(values, DTYPES[target]))
