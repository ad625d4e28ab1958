"""The entry point of dtypebuf-convert."""

import sys

from ._native import run_command


def main() -> int:
    return run_command(sys.argv[1:])
