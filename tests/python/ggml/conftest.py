"""These tests run through .ci/quick/peers, which installs the library and ggml."""

import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from safetensors import safe_open


@pytest.fixture(scope="session")
def weights():
    """A matrix from each end of a real model."""
    path = hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", "model.safetensors")
    with safe_open(path, "numpy") as model:
        matrices = (
            model.get_slice("embeddings.word_embeddings.weight")[:2048],
            model.get_tensor("encoder.layer.5.output.dense.weight"),
        )
    return np.concatenate([matrix.reshape(-1, 256) for matrix in matrices])
