"""A real model whose linear layers can be rounded, and how far that moves its predictions."""

from collections.abc import Callable
from pydoc_data.topics import topics
from typing import Any

import numpy as np
import numpy.typing as npt
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

Floats = npt.NDArray[np.float32]
# Takes a matrix and the importance of its columns, and gives what is left of the matrix once it is stored.
RoundTrip = Callable[[Floats, Floats], Floats]

# Chapters of Python's reference manual, which is prose that every machine has.
MEASURED, CALIBRATING = ["execmodel", "objects", "exceptions"], ["types"]
TOKENS = 256


class LanguageModel:
    """`layers` has each linear layer but the head, as a row for each output, with the mean square of each input."""

    def __init__(self, name: str) -> None:
        torch.set_grad_enabled(False)
        self.model: Any = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
        self.tokenizer: Any = AutoTokenizer.from_pretrained(name)
        kinds = "Linear", "Conv1D"
        modules = [module for module in self.model.base_model.modules() if type(module).__name__ in kinds]
        # GPT-2's Conv1D keeps its matrix transposed.
        self.weights = [m.weight.data if isinstance(m, torch.nn.Linear) else m.weight.data.T for m in modules]

        inputs: dict[Any, Floats] = {}

        def record(module: Any, arguments: Any) -> None:
            inputs[module] = arguments[0].square().mean((0, 1)).numpy()

        hooks = [module.register_forward_pre_hook(record) for module in modules]
        self.model.base_model(self.tokens(CALIBRATING[0]))
        for hook in hooks:
            hook.remove()
        self.layers = [(w.numpy().copy(), inputs[m]) for w, m in zip(self.weights, modules, strict=True)]
        self.original: list[torch.Tensor] = []

    def tokens(self, chapter: str) -> torch.Tensor:
        text = " ".join(topics[chapter].split())
        return torch.tensor([self.tokenizer(text, truncation=True, max_length=TOKENS).input_ids])

    def predict(self, chapter: str) -> torch.Tensor:
        return torch.log_softmax(self.model(self.tokens(chapter), use_cache=False).logits[0], -1)

    def divergence(self, round_trip: RoundTrip, draw: int, is_by_row: bool) -> float:
        """The mean KL divergence from the original. A draw shuffles the columns, for fresh rounding errors.

        That changes nothing where a row has one scale, so there each column is also scaled by up to 2%, and back.
        """
        self.original = self.original or [self.predict(chapter) for chapter in MEASURED]
        random = np.random.default_rng(draw)
        for weight, (matrix, importance) in zip(self.weights, self.layers, strict=True):
            order = random.permutation(matrix.shape[1])
            factors = random.uniform(0.98, 1.02, order.size).astype(np.float32) if is_by_row else np.float32(1)
            rounded = round_trip(matrix.take(order, axis=1) * factors, importance[order]) / factors
            weight.copy_(torch.from_numpy(rounded.take(order.argsort(), axis=1)))
        by_chapter = [
            torch.nn.functional.kl_div(self.predict(chapter), original, reduction="batchmean", log_target=True)
            for chapter, original in zip(MEASURED, self.original, strict=True)
        ]
        return float(np.mean(by_chapter))
