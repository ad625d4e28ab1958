"""Instructions and llvm-mca's cycles per element in the converters' inner loops, beside Highway's."""

import re
import subprocess
from pathlib import Path
from typing import NamedTuple

import report
from arrays import DTYPES
from assembly import BRANCH, Function, bytes_stored, disassemble, inner_loop
from contenders import CONVERTERS
from native import TARGET, build_helper
from report import Lines, heading, row

ITERATIONS = 200


class CpuPath(NamedTuple):
    architecture: str
    model: str
    highway_flags: str
    # The path's type in the Rust source, then that of the path that it extends.
    instruction_sets: str


PATHS = {
    "neon": CpuPath("aarch64", "neoverse-n1", "-march=armv8.2-a+crypto+fp16", "Neon"),
    "neon-bf16": CpuPath("aarch64", "neoverse-v2", "-march=armv8.6-a+crypto+fp16", "NeonBf16 Neon"),
    "avx2": CpuPath("x86_64", "znver3", "-march=znver3", "Avx2"),
    "avx512": CpuPath("x86_64", "skylake-avx512", "-march=skylake-avx512", "Avx512"),
    "avx512-bf16": CpuPath("x86_64", "sapphirerapids", "-march=sapphirerapids", "Avx512Bf16 Avx512"),
}


class Cost(NamedTuple):
    """Per element."""

    cycles: float
    instructions: float
    loop: list[str]


def cost(function: Function, path: CpuPath, target: str) -> Cost:
    loop = inner_loop(function)
    elements = sum(map(bytes_stored, loop)) / DTYPES[target].itemsize
    source = "\n".join(line.rpartition(" ")[0] + " top" if BRANCH.match(line) else line for line in ["top:", *loop])
    command = ["llvm-mca", f"-mtriple={path.architecture}", f"-mcpu={path.model}", f"-iterations={ITERATIONS}"]
    cycles = re.findall(r"Total Cycles: +(\d+)", subprocess.check_output(command, input=source, text=True))[0]
    return Cost(int(cycles) / ITERATIONS / elements, len(loop) / elements, loop)


def kernel(library: Path, path: CpuPath, source: str, target: str) -> Function:
    stem, small = ("Encod", target) if source == "f32" else ("Decod", source)
    for instruction_set in path.instruction_sets.split():
        pattern = rf"::{instruction_set} as \S+>::kernel::<\S+::{stem}(e|ing<\S+::){small.capitalize()}>*,"
        for name, function in disassemble(library).items():
            if re.search(pattern, name):
                return function
    raise LookupError(f"{library} has no kernel from {source} to {target} for {path.instruction_sets}")


def inner_loops(show: bool) -> Lines:
    yield heading("Per 32 elements", "Path", "Instructions", "Highway's", "Model", "Cycles", "Highway's")
    for name, path in PATHS.items():
        library = TARGET / f"cross/{path.architecture}-unknown-linux-gnu/release/libdtypebuf.so"
        compiler = f"{path.architecture}-linux-gnu-g++"
        highway = disassemble(build_helper("highway.cpp", "-std=c++17", path.highway_flags, compiler=compiler))
        for source, target in CONVERTERS:
            ours = cost(kernel(library, path, source, target), path, target)
            styles = (function for symbol, function in highway.items() if symbol.startswith(f"{source}_to_{target}_"))
            both = ours, min(cost(function, path, target) for function in styles)
            instructions, cycles = [f"{32 * c.instructions:.1f}" for c in both], [f"{32 * c.cycles:.1f}" for c in both]
            yield row(f"{source} to {target}", f"`{name}`", *instructions, path.model, *cycles)
            if show:
                print(*ours.loop, "-- Highway:", *both[1].loop, sep="\n")


def main() -> None:
    parser = report.parser(__doc__, ["inner-loops"])
    parser.add_argument("--show", action="store_true", help="print the loops too")
    arguments = parser.parse_args()
    report.publish({"inner-loops": lambda: inner_loops(arguments.show)}, arguments.sections, arguments.record)


if __name__ == "__main__":
    main()
