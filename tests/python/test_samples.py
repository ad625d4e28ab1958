"""Builds and runs each code block of the README and the docs, as a whole program in an empty folder.

A block is built with warnings as errors, and also by the compile line of the shell block after it, if there is one.
Where the text before the next `text` block ends in "prints:", that block is the program's exact output.
"""

import os
import re
import subprocess
import sys
from itertools import takewhile
from pathlib import Path
from shlex import quote

import pytest

ROOT = Path(__file__).parents[2]
BUILD = quote(os.environ["BUILD"])
BLOCK = re.compile(r"^(?P<indent> *)```(?P<language>[\w+]*)\n(?P<code>.*?)^ *```$", re.MULTILINE | re.DOTALL)
FLAGS = "-Wall -Wextra -pedantic -Werror -o app $(pkg-config --cflags --libs dtypebuf) -lm -pthread"
RUST_FLAGS = f"--edition 2024 -D warnings --extern dtypebuf={BUILD}/libdtypebuf.rlib -L dependency={BUILD}/deps"
C_PROGRAM = quote(str(ROOT / "c_tests/consumer/main.c"))

# Each language's file, and the command that builds and runs it.
PROGRAMS = {
    "c": ("main.c", f"cc -std=c11 main.c {FLAGS} && ./app"),
    "cpp": ("main.cpp", f"c++ -std=c++17 main.cpp {FLAGS} && ./app"),
    "rust": ("main.rs", f"rustc main.rs {RUST_FLAGS} && ./main"),
    "python": ("main.py", f"{quote(sys.executable)} -W error main.py"),
    "cmake": ("CMakeLists.txt", f"cp {C_PROGRAM} . && cmake -Werror=dev . && cmake --build . && ./app"),
}
LABELS = [*PROGRAMS, "h", "sh", "text"]


def find_samples():
    for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]):
        text = page.read_text()
        blocks = list(BLOCK.finditer(text))
        for i, block in enumerate(blocks):
            place = f"{page.name}:{text.count('\n', 0, block.start()) + 1}"
            assert block["language"] in LABELS, f"{place}: label the block with one of {LABELS}"
            if block["language"] in PROGRAMS:
                after = list(takewhile(lambda later: later["language"] not in PROGRAMS, blocks[i + 1 : i + 3]))
                yield pytest.param(block, after, id=place)


def code_of(block):
    return re.sub(f"(?m)^{block['indent']}", "", block["code"])


def run(command, folder):
    done = subprocess.run(command, shell=True, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout


@pytest.mark.parametrize(("sample", "after"), list(find_samples()))
def test_sample(sample, after, tmp_path):
    language, code = sample["language"], code_of(sample)
    file, command = PROGRAMS[language]
    (tmp_path / file).write_text(code)
    output = run(command, tmp_path)

    for block in after:
        if block["language"] == "text" and block.string[: block.start()].rstrip().endswith("prints:"):
            assert output == code_of(block)
        for line in re.finditer(rf"(?m)^(?:cc|c\+\+) .*?(\w+\.{language}) .*pkg-config.*", code_of(block)):
            (tmp_path / line[1]).write_text(code)
            run(line[0], tmp_path)
