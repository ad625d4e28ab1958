"""llama.cpp runs the model that the example quantises, about as well as the one that it quantises itself."""

import os
import re
import subprocess
from pathlib import Path

import gpt2_gguf
import pytest
import quantize_gguf

TEXT = Path("/usr/share/common-licenses/GPL-3")


def llama(program, *arguments):
    command = [Path(os.environ["LLAMA"], f"llama-{program}"), *arguments]
    return subprocess.run(
        command, check=True, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
    )


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    path = tmp_path_factory.mktemp("gguf") / "ours.gguf"
    quantize_gguf.main(str(gpt2_gguf.f16_model()), str(path))
    return path


def test_it_goes_on_with_a_text(ours):
    prompt = "1, 2, 3, 4, 5, 6,"
    assert "7, 8" in llama("completion", "-m", ours, "-p", prompt, "-n", "4", "--temp", "0", "-t", "1").stdout


def test_its_perplexity_is_near_that_of_llama_quantize(ours, tmp_path):
    def perplexity(model):
        done = llama("perplexity", "-m", model, "-f", TEXT, "-c", "256", "-b", "256", "--chunks", "6", "-t", "1")
        return float(re.search(r"PPL = ([\d.]+)", done.stdout + done.stderr)[1])

    theirs = tmp_path / "theirs.gguf"
    llama("quantize", "--pure", gpt2_gguf.f16_model(), theirs, "Q4_K")
    assert ours.stat().st_size == pytest.approx(theirs.stat().st_size, 0.001)
    figures = perplexity(ours), perplexity(theirs)
    print("perplexity: ours {}, llama-quantize's {}".format(*figures))
    assert figures[0] < 1.05 * figures[1] < 200
