"""These tests run through .ci/quick/manual, which builds the examples and says where they are."""

from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download


@pytest.fixture(scope="session")
def minilm():
    return Path(hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", "model.safetensors"))
