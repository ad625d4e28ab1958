"""Races dtypebuf's buffer operations with numpy and PyTorch."""

import argparse
import contextlib
import ctypes
import functools
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import report
from arrays import DTYPES, PERIOD, Array, K, M, bits, code, normal, repeated
from native import CONSTANTS, Library, build_helper, call, struct
from race import Race, Timer, c_timer, python_timer
from report import Lines, figure, heading, row, size

LARGE = 64 * M
SIDE = 4096


def sizes(*values: int) -> Array:
    return np.array(values, np.uintp)


def memory(field: str) -> int:
    """A figure from this process's status, in bytes."""
    return K * int(re.findall(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())[0])


class Tables:
    """A method for each table."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        library = Library(arguments.library)
        self.c, self.check = library.c, library.check
        self.race = functools.partial(Race, runs=arguments.runs)
        ctypes.CDLL(str(library.path), ctypes.RTLD_GLOBAL)
        self.helper = ctypes.CDLL(str(build_helper("buffer_calls.c")))

    @contextlib.contextmanager
    def buffer(self, constructor: Any, *arguments: Any) -> Iterator[int]:
        handle = ctypes.c_size_t()
        self.check(constructor, *arguments, handle)
        yield handle.value
        self.c.dtb_buffer_free(ctypes.c_void_p(handle.value))

    def wrap(self, array: Array, name: str) -> contextlib.AbstractContextManager[int]:
        return self.buffer(self.c.dtb_buffer_wrap, array, code(name), sizes(*array.shape), array.ndim, 0)

    def race_cast(self, array: Array, source: str, target: str, axes: tuple[int, ...]) -> Race:
        import torch

        view = array.transpose(axes)
        tensor = torch.from_numpy(bits(view)).view(getattr(torch, view.dtype.name))
        dtype = getattr(torch, DTYPES[target].name)
        with (
            self.wrap(array, source) as wrapped,
            self.buffer(self.c.dtb_buffer_permute, wrapped, sizes(*axes), len(axes)) as permuted,
        ):
            cast = functools.partial(self.buffer, self.c.dtb_buffer_cast, permuted, code(target), 0, 0)
            with cast() as result:
                actual = np.empty(view.shape, DTYPES[target])
                self.check(self.c.dtb_buffer_read, result, 0, actual.size, actual, code(target), 0)
                assert np.array_equal(bits(actual), bits(view.astype(actual.dtype)))

            def cast_and_free() -> None:
                with cast():
                    pass

            # Left to themselves, both peers would keep a transposed layout and so never transpose.
            work = {
                "dtypebuf": cast_and_free,
                "numpy": lambda: view.astype(DTYPES[target], order="C"),
                "PyTorch": lambda: tensor.to(dtype, memory_format=torch.contiguous_format),
                "New pages alone": lambda: call(self.helper.touch_new_pages, actual.nbytes),
            }
            return self.race({name: [python_timer(job)] for name, job in work.items()})

    def casts(self) -> Lines:
        names = ["New pages alone", "dtypebuf", "numpy", "PyTorch"]
        yield heading("ms, with allocation and free", "Elements", *names, "Ratio")
        for source, target, shape in [
            ("f32", "bf16", [LARGE]),
            ("f32", "f16", [LARGE]),
            ("bf16", "f32", [LARGE]),
            ("f32", "bf16", [SIDE, SIDE]),
        ]:
            array = repeated(normal(), int(np.prod(shape)), source).reshape(shape)
            race = self.race_cast(array, source, target, tuple(reversed(range(array.ndim))))
            title = f"{source} to {target}" + ", transposed" * (array.ndim > 1)
            times = (figure(race.seconds(name) * 1e3) for name in names)
            ratio = race.ratio(["numpy", "PyTorch"], "dtypebuf")
            yield row(title, " x ".join(map(size, shape)), *times, f"{figure(ratio)}x")

    def memory(self) -> Lines:
        yield heading("MiB", "Source and destination", "Peak", "Extra")
        for title, shape, axes in [
            ("f32 to bf16", sizes(LARGE), sizes(0)),
            ("f32 to bf16, transposed", sizes(SIDE, SIDE), sizes(1, 0)),
        ]:
            Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
            before = memory("VmRSS")
            with self.buffer(self.c.dtb_buffer_new, code("f32"), shape, len(shape), 0) as source:
                self.check(self.c.dtb_buffer_fill, source, ctypes.c_float(1), code("f32"))
                with (
                    self.buffer(self.c.dtb_buffer_permute, source, axes, len(axes)) as view,
                    self.buffer(self.c.dtb_buffer_cast, view, code("bf16"), 0, 0),
                ):
                    peak = (memory("VmHWM") - before) / M
            needed = int(shape.prod()) * (4 + 2) // M
            yield row(title, needed, f"{peak:.1f}", f"{peak - needed:.1f}")

    def workspace(self) -> Lines:
        yield heading("ns to make, fill and free", "Buffers per reset", "Workspace", "Heap", "Ratio")
        for title, byte_count, per_reset in [("64 bytes", 64, 1), ("64 bytes", 64, 16), ("64 MiB", 64 * M, 1)]:
            workspace = ctypes.c_size_t()
            self.check(self.c.dtb_workspace_new, byte_count * per_reset, 0, workspace)
            choices = {"workspace": {"workspace": workspace.value}, "heap": {"allocation": CONSTANTS["ALLOC_HEAP"]}}
            options = {name: struct("dtb_buffer_options", skip_zeroing=1, **choices[name]) for name in choices}
            race = self.race(
                {name: [c_timer(self.helper.cycle, per_reset, byte_count // 4, options[name])] for name in options}
            )
            self.c.dtb_workspace_free(ctypes.c_void_p(workspace.value))
            times = (f"{race.seconds(name) / per_reset * 1e9:,.0f}" for name in choices)
            yield row(title, per_reset, *times, figure(race.ratio(["heap"], "workspace")) + "x")

    def race_numpy(self, ours: Timer, function: Any, array: Array, *arguments: Any) -> Race:
        """numpy is forgiven what a call with one element costs it; dtypebuf is not."""
        whole, one = (python_timer(functools.partial(function, part, *arguments)) for part in (array, array[:1]))
        race = self.race({"dtypebuf": [ours], "numpy": [whole], "overhead": [one]})
        race.subtract("overhead", "numpy")
        return race

    def race_count(self, buffer: int, array: Array, name: str) -> Race:
        count = ctypes.c_size_t()
        race = self.race_numpy(c_timer(self.c.dtb_buffer_count_nonzero, buffer, count), np.count_nonzero, array)
        assert count.value == np.count_nonzero(array), name
        return race

    def race_fill(self, buffer: int, array: Array, name: str) -> Race:
        value = np.array([1.1], array.dtype)  # Its bytes differ, so memset cannot do the job.
        self.check(self.c.dtb_buffer_fill, buffer, value, code(name))
        assert np.all(bits(array) == bits(value))
        ours = c_timer(self.c.dtb_buffer_fill, buffer, value, code(name))
        return self.race_numpy(ours, np.ndarray.fill, array, value[0])

    def fills(self) -> Lines:
        yield heading("Elements per ns", "Elements", "dtypebuf", "numpy", "Ratio")
        operations = [("Count nonzeros of", self.race_count), ("Fill", self.race_fill)]
        for (title, run), name, count in itertools.product(operations, ["f32", "f16"], [PERIOD, LARGE]):
            array = repeated(np.maximum(normal(), 0), count, name)
            with self.wrap(array, name) as buffer:
                race = run(buffer, array, name)
            speeds = (figure(count / race.seconds(who) / 1e9) for who in ("dtypebuf", "numpy"))
            yield row(f"{title} {name}", size(count), *speeds, figure(race.ratio(["numpy"], "dtypebuf")) + "x")

    def elements(self) -> Lines:
        array, index, out = np.zeros((64, 64), np.float32), sizes(3, 5), ctypes.c_double()
        with self.wrap(array, "f32") as buffer:
            timers = {
                "`dtb_buffer_set_f64`": c_timer(self.c.dtb_buffer_set_f64, buffer, index, 2, real=1),
                "`dtb_buffer_add_f64`": c_timer(self.c.dtb_buffer_add_f64, buffer, index, 2, real=2),
                "`dtb_buffer_get_f64`": c_timer(self.c.dtb_buffer_get_f64, buffer, index, 2, out),
            }
            for timer in timers.values():
                timer(1)
            assert out.value == array[3, 5] == 3
            timers["A bare C function"] = c_timer(self.helper.bare_get, array, index, array.shape[1], out)
            race = self.race({name: [timer] for name, timer in timers.items()})
        yield heading("One element of an f32 matrix", "ns")
        yield from (row(name, figure(race.seconds(name) * 1e9)) for name in timers)


def main() -> None:
    names = ["memory", "casts", "workspace", "fills", "elements"]
    arguments = report.race_parser(__doc__, names).parse_args()
    tables = Tables(arguments)
    report.publish({name: getattr(tables, name) for name in names}, arguments.sections, arguments.record)


if __name__ == "__main__":
    main()
