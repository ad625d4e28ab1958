"""Finds a function's inner loop in x86-64 or aarch64 machine code."""

import functools
import re
import subprocess
from collections import deque
from pathlib import Path

# Instructions by address.
Function = dict[int, str]
BRANCH = re.compile(r"(j\w+|b|b\.\w+|[ct]bn?z)\s.*?0x([0-9a-f]+)$")
REGISTER_BYTES = {"zmm": 64, "ymm": 32, "xmm": 16, "q": 16, "v": 16, "d": 8}


@functools.cache
def disassemble(library: Path) -> dict[str, Function]:
    listing = subprocess.check_output(["llvm-objdump", "-dC", "--no-show-raw-insn", library], text=True)
    functions: dict[str, Function] = {}
    for line in listing.splitlines():
        if match := re.fullmatch(r"[0-9a-f]+ <(.*)>:", line):
            function = functions[match[1]] = {}
        elif match := re.fullmatch(r" *([0-9a-f]+):\s+(.*?)(\s+(<|# |// ).*)?", line):
            function[int(match[1], 16)] = " ".join(match[2].split())
    return functions


def bytes_stored(instruction: str) -> int:
    """What a vector store writes, other than to the stack."""
    if re.search(r"\[sp|\[x29|\(%rsp", instruction):
        return 0
    if match := re.fullmatch(r"(v\w+) .*%([xyz]mm)\d+, \S*\(.*\)", instruction):
        halves = match[1].startswith(("vcvtps2ph", "vpmovdw", "vextract"))
        return REGISTER_BYTES[match[2]] // (2 if halves else 1)
    if instruction.startswith("st"):
        return sum(REGISTER_BYTES[kind] for kind in re.findall(r"\b([qvd])\d+", instruction))
    return 0


def shortest_cycle(function: Function, start: int) -> list[str]:
    """The shortest way back to `start`, which skips the blocks for rare values. Empty if there is none."""
    following = dict(zip(function, list(function)[1:], strict=False))
    paths, seen = deque([[start]]), {start}
    while paths:
        path = paths.popleft()
        instruction = function[path[-1]]
        successors = [int(match[2], 16)] if (match := BRANCH.match(instruction)) else []
        if path[-1] in following and not re.match(r"(jmpq?|b|br|retq?)( |$)", instruction):
            successors.append(following[path[-1]])
        if start in successors:
            return [function[address] for address in path]
        paths.extend([*path, address] for address in successors if address in function and address not in seen)
        seen.update(successors)
    return []


def inner_loop(function: Function) -> list[str]:
    """The shortest of the loops that store most."""
    starts = {int(match[2], 16) for match in map(BRANCH.match, function.values()) if match}
    loops = (shortest_cycle(function, start) for start in sorted(starts & function.keys()))
    return max(loops, key=lambda loop: (sum(map(bytes_stored, loop)), -len(loop)))
