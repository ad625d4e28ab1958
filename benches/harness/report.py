"""The command line and the Markdown that the benchmarks share."""

import argparse
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

from native import ROOT

# A section yields its lines as it measures them.
Lines = Iterator[str]


def parser(description: str | None, sections: Iterable[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="benches/run NAME")
    parser.description = description
    parser.add_argument("sections", nargs="*", choices=list(sections), help="the tables to measure; all by default")
    parser.add_argument("--record", action="store_true", help="rewrite those tables in the manual")
    return parser


def race_parser(description: str | None, sections: Iterable[str]) -> argparse.ArgumentParser:
    race = parser(description, sections)
    race.add_argument("--library", type=Path, help="measure this libdtypebuf.so, and build none")
    race.add_argument("--quick", dest="runs", action="store_const", const=1, default=3, help="one run, not three")
    race.add_argument("--rows", type=re.compile, default="", help="only the rows whose title matches this pattern")
    return race


def row(*cells: object) -> str:
    return "| " + " | ".join(map(str, cells)) + " |"


def heading(*cells: str) -> str:
    return row(*cells) + "\n|---" + "|--:" * (len(cells) - 1) + "|"


def figure(value: float) -> str:
    """About three significant digits, with no exponent."""
    return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def size(count: int) -> str:
    return f"{count >> 20}M" if count % (1 << 20) == 0 else f"{count:,}"


def times(ratio: float) -> str:
    return f"{figure(ratio)}x"


def publish(sections: Mapping[str, Callable[[], Lines]], chosen: list[str], record: bool) -> None:
    """Prints the sections. Recording puts each between its markers, whose name ends with the CPU cap if one is set."""
    cap = os.environ.get("DTYPEBUF_CPU")
    for section in chosen or sections:
        name = f"{section}, {cap}" if cap else section
        block = re.compile(f"(<!-- {re.escape(name)} -->\n).*?(<!-- end -->)", re.S)
        pages = [page for page in (ROOT / "docs").glob("*.md") if record and block.search(page.read_text())]
        if record and not pages:
            sys.exit(f"no page of the manual has a <!-- {name} --> marker")
        print(f"\n## {name}\n")
        lines = ""
        for line in sections[section]():
            print(line, flush=True)
            lines += line + "\n"
        for page in pages:
            page.write_text(block.sub(rf"\1\n{lines}\n\2", page.read_text()))
