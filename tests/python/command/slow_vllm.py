"""vLLM loads what dtypebuf-convert writes, and the table of architectures says what its check finds today."""

import subprocess
import sys
from pathlib import Path

import engine
import pytest
import tiny
from models import QUANTIZED, convert

HERE = Path(__file__).parent
# The usual architectures, and one for each field and each cause of a refusal.
ROWS = """llama qwen2 qwen3 mistral gemma2 gemma3 phi phi3 gpt2 bloom bert t5 whisper vit clip mixtral deepseek_v3
    qwen3_moe mamba mamba2 jamba qwen3_5 qwen2_5_vl dinov2 dinov2_with_registers depth_anything llama4_text diffusers"""


def test_the_table(tmp_path):
    subprocess.run([sys.executable, HERE / "architectures.py", tmp_path / "table", tmp_path, *ROWS.split()], check=True)
    assert (tmp_path / "table").read_text() == (HERE.parents[2] / "command/src/architectures.txt").read_text()


# The key's 64 rows leave the value's inside a tile.
GROUPED = {"num_attention_heads": 2, "num_key_value_heads": 1, "head_dim": 64}


@pytest.mark.parametrize("format", QUANTIZED)
@pytest.mark.parametrize(
    ("architecture", "settings", "flags"),
    [
        ("llama", GROUPED, []),
        ("llama", {}, ["--keep", "*v_proj*"]),
        ("llama", {}, ["--keep", "*.1.mlp.up_proj.*"]),
        ("gemma3", {}, ["--keep", "*model.layers.1.self_attn.*"]),
        ("gemma3", {}, ["--keep", "vision_tower.*"]),
        ("qwen3_5", {}, []),
        ("mamba2", {}, []),
        # transformers lacks some of these formats for experts.
        ("jamba", {}, ["--unverified"]),
        ("qwen3_moe", {}, ["--unverified"]),
        ("qwen3_moe", {}, ["--unverified", "--keep", "*.experts.*"]),
        ("mixtral", {}, ["--unverified", "--keep", "*.1.block_sparse_moe.experts.2.*"]),
    ],
)
def test_vllm_loads(tmp_path, architecture, settings, flags, format):
    source = tiny.save(tiny.build(architecture, **settings), tmp_path / "in")
    assert convert(source, tmp_path / "out", format, *flags)["warnings"] == []
    engine.check_loading(tmp_path / "out")


@pytest.mark.parametrize("format", QUANTIZED)
def test_stacked_experts_are_kept(tmp_path, format):
    tiny.build("qwen3_moe").save_pretrained(tmp_path / "in", save_original_format=False)
    convert(tmp_path / "in", tmp_path / "out", format, "--keep", "*.experts.*", "--unverified")
    engine.check_loading(tmp_path / "out")
