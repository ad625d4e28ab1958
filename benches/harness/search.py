"""Compares the searched scales with ggml's, and with the default rule's, on the linear layers of real models."""

import argparse
import functools
import os
import statistics
import sys

import chart
import numpy as np
import report
from ggml_peer import SEARCHED, WEIGHTED
from language_model import LanguageModel
from native import ROOT, TARGET, Library
from quantizers import SCHEMES, Floats, pair
from race import c_timer
from report import Lines, figure, heading, row, times

# The candidates were tuned on the first, and not on the second.
MODELS = {"SmolLM2": "HuggingFaceTB/SmolLM2-135M-Instruct", "GPT-2": "openai-community/gpt2"}
# The error and the speed are of one matrix in so many, which takes in every kind and depth of layer.
THINNING = 29
# By how many standard errors a model may be worse. One draw's figure varies by 5% at least.
TOLERANCE, LEAST_DEVIATION = 3, 0.05


class Tables:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.arguments, self.library = arguments, Library(arguments.library)
        self.model = functools.cache(LanguageModel)
        self.compare = functools.cache(self.compare_afresh)
        self.failures: list[str] = []

    def chosen(self, names: list[str]) -> list[str]:
        return [name for name in names if self.arguments.rows.search(name)]

    def compare_afresh(self, name: str, is_weighted: bool) -> tuple[list[float], list[float]]:
        """The relative RMS errors and the nanoseconds for an element, ours and then the peer's."""
        errors, seconds, power, count = np.zeros(2), np.zeros(2), 0.0, 0
        for matrix, importance in self.model(MODELS["SmolLM2"]).layers[::THINNING]:
            weights = importance / importance.mean() if is_weighted else 1
            contenders = pair(self.library, name, matrix, importance if is_weighted else None)
            errors += [np.sum(weights * (stored.round_trip() - matrix) ** 2) for stored in contenders]
            timers = [c_timer(*stored.encode) for stored in contenders]
            seconds += np.min([[timer(1) for timer in timers] for _ in range(self.arguments.runs)], axis=0)
            power, count = power + float(np.sum(weights * matrix**2)), count + matrix.size
        return list(np.sqrt(errors / power)), list(seconds / count * 1e9)

    def error_and_speed(self, title: str, names: list[str], peer: str, is_weighted: bool) -> Lines:
        yield heading(title, "Error", f"Over {peer}", "ns an element", f"Speed over {peer}")
        for name in self.chosen(names):
            (error, peer_error), (time, peer_time) = self.compare(name, is_weighted)
            yield row(name, f"{error:.2%}", f"{error / peer_error:.3f}", figure(time), times(peer_time / time))

    def ggml(self) -> Lines:
        yield from self.error_and_speed("Type", SEARCHED, "ggml's", False)
        yield ""
        yield from self.error_and_speed("With importance", WEIGHTED, "ggml's", True)

    def schemes(self) -> Lines:
        yield from self.error_and_speed("Scheme", list(SCHEMES), "the default rule's", False)
        yield ""
        yield from self.error_and_speed("With importance", list(SCHEMES), "the default rule's", True)

    def four_bit_chart(self) -> Lines:
        formats = {}
        for name in "Q4_K", "IQ4_NL", "IQ4_XS", "NVFP4", "MXFP4", "int4 by 32":
            makers = "dtypebuf, searched", "dtypebuf, default rule" if name in SCHEMES else "ggml"
            errors, nanoseconds = self.compare(name, False)
            ours, peers = (chart.Point(makers[side], 1000 / nanoseconds[side], errors[side]) for side in (0, 1))
            formats[name] = ours, peers
        path = ROOT / "docs/four-bits.svg" if self.arguments.record else TARGET / "bench/four-bits.svg"
        chart.draw(formats, path)
        yield f"![Error against speed, for the 4-bit types]({os.path.relpath(path, ROOT / 'docs')})"

    def divergence_cells(self, title: str, name: str, is_weighted: bool) -> list[str]:
        def round_trip(side: int, matrix: Floats, importance: Floats) -> Floats:
            return pair(self.library, name, matrix, importance if is_weighted else None)[side].round_trip()

        model, draws = self.model(MODELS[title]), range(self.arguments.draws)
        sides = (functools.partial(round_trip, side) for side in (0, 1))
        ours, peers = ([model.divergence(side, draw, name.endswith("by row")) for draw in draws] for side in sides)
        logs = np.log(ours) - np.log(peers)
        standard_error = max(statistics.stdev(logs), LEAST_DEVIATION) / len(draws) ** 0.5
        if logs.mean() > TOLERANCE * standard_error:
            self.failures.append(f"{name} on {title}")
        return [f"{np.mean(ours):.3g}", f"{np.exp(logs.mean()):.2f} ± {standard_error:.2f}"]

    def divergence(self) -> Lines:
        yield heading("Format", *(cell for title in MODELS for cell in (f"KL, {title}", "Over the peer's")))
        for is_weighted, names in (False, [*SEARCHED, *SCHEMES]), (True, ["Q4_0", "Q4_K", "IQ4_XS", "int4 by 32"]):
            for name in names:
                label = f"{name}, with importance" if is_weighted else name
                if self.chosen([label]):
                    yield row(label, *(c for title in MODELS for c in self.divergence_cells(title, name, is_weighted)))


def main() -> None:
    methods = {
        "search-ggml": "ggml",
        "search-schemes": "schemes",
        "chart": "four_bit_chart",
        "divergence": "divergence",
    }
    parser = report.race_parser(__doc__, methods)
    parser.add_argument("--draws", type=int, choices=range(2, 100), default=3, metavar="N", help="for each divergence")
    arguments = parser.parse_args()
    tables = Tables(arguments)
    sections = {section: getattr(tables, method) for section, method in methods.items()}
    report.publish(sections, arguments.sections, arguments.record)
    if tables.failures:
        sys.exit(f"the search gives a worse model for {', '.join(tables.failures)}")


if __name__ == "__main__":
    main()
