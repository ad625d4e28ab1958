"""Published models work after dtypebuf-convert, in transformers and sentence-transformers."""

import functools
import inspect
import textwrap
from pathlib import Path
from pydoc_data.topics import topics

import pytest
import torch
import transformers
from huggingface_hub import snapshot_download
from models import QUANTIZED, convert, refusal
from safetensors.torch import load_file
from sentence_transformers import SentenceTransformer
from tiny import load_checked
from transformers import AutoModel, AutoModelForCausalLM, AutoModelForMaskedLM, AutoModelForSeq2SeqLM, AutoTokenizer

SMOLLM, MINILM = "HuggingFaceTB/SmolLM2-135M-Instruct", "sentence-transformers/all-MiniLM-L6-v2"
BERT, GPT2, T5 = "google-bert/bert-base-uncased", "distilbert/distilgpt2", "google/flan-t5-base"
RESNET, DINO, WHISPER = "microsoft/resnet-50", "facebook/dinov2-small", "openai/whisper-tiny"
VIT = "google/vit-base-patch16-224"
PROSE = Path(__file__).with_name("prose.txt").read_text()
LICENCE = Path("/usr/share/common-licenses/MPL-2.0").read_text()
TEXTS = [
    PROSE,
    " ".join(topics["execmodel"].split()),
    inspect.getsource(textwrap.TextWrapper),
    " ".join(LICENCE.split()),
]
TOKENS_PER_TEXT = 512
# The most that the mean KL divergence may be: about half as much again as the manual gives.
LIMITS = {"f16": 1e-6, "fp8": 0.016, "fp8-block": 0.005, "int8": 0.005, "int4": 0.32, "mxfp8": 0.02, "mxfp4": 0.55}
LIMITS |= {"nvfp4": 0.21}
torch.set_grad_enabled(False)


@functools.cache
def download(name):
    files = ["*.json", "*.txt", "*.model", "model.safetensors"]
    return Path(snapshot_download(name, allow_patterns=files, ignore_patterns=["onnx/*", "openvino/*", "coreml/*"]))


def log_probabilities(model, folder):
    ids = AutoTokenizer.from_pretrained(folder)(TEXTS).input_ids
    assert min(map(len, ids)) >= TOKENS_PER_TEXT
    return [model.float()(torch.tensor([each[:TOKENS_PER_TEXT]])).logits[0].log_softmax(1) for each in ids]


@functools.lru_cache(1)
def original(name):
    return log_probabilities(AutoModelForCausalLM.from_pretrained(download(name)), download(name))


def divergence(name, model, folder):
    pairs = zip(original(name), log_probabilities(model, folder), strict=True)
    return sum((p.exp() * (p - q)).sum(1).mean().item() for p, q in pairs) / len(TEXTS)


@pytest.mark.parametrize("format", LIMITS)
def test_smollm(tmp_path, format):
    report = convert(download(SMOLLM), tmp_path / "out", format)
    mean = divergence(SMOLLM, load_checked(AutoModelForCausalLM, tmp_path / "out"), tmp_path / "out")
    share, error = report["output_bytes"] / report["input_bytes"], report["total"]["relative_error"]
    print(f"\nSmolLM2 in {format}: {share:.0%} of the size, an error of {error:.4f}, a KL divergence of {mean:.4f}")
    assert report["warnings"] == [] and mean < LIMITS[format]


def test_gpt2_loads_only_in_transformers(tmp_path):
    (tmp_path / "in").symlink_to(download(GPT2))
    assert "vLLM takes scales for none" in refusal(tmp_path / "in", "int8")
    convert(tmp_path / "in", tmp_path / "out", "int8", "--unverified")
    assert divergence(GPT2, load_checked(AutoModelForCausalLM, tmp_path / "out"), tmp_path / "out") < 0.05


@pytest.mark.parametrize("format", ["f16", "bf16"])
@pytest.mark.parametrize("name", [SMOLLM, MINILM, BERT, GPT2, RESNET, DINO, WHISPER])
def test_a_cast_needs_no_option(tmp_path, name, format):
    assert convert(download(name), tmp_path / "out", format)["warnings"] == []
    dtype, results = (
        {"f16": torch.float16, "bf16": torch.bfloat16}[format],
        load_file(tmp_path / "out/model.safetensors"),
    )
    assert AutoModel.from_pretrained(tmp_path / "out").dtype == dtype
    for key, tensor in load_file(download(name) / "model.safetensors").items():
        assert results[key].equal(tensor.to(dtype) if tensor.is_floating_point() else tensor), key


@pytest.mark.parametrize("format", [*QUANTIZED, "f16"])
def test_sentence_transformers(tmp_path, format):
    assert convert(download(MINILM), tmp_path / "out", format, "--keep", "*.3.output.dense.*")["warnings"] == []
    models = [SentenceTransformer(str(folder), device="cpu") for folder in (download(MINILM), tmp_path / "out")]
    embeddings = [model.encode(PROSE.split(".")[:4], convert_to_tensor=True).float() for model in models]
    assert torch.cosine_similarity(*embeddings).min() > (0.9 if "4" in format else 0.99)


@pytest.mark.parametrize("loader", [AutoModelForMaskedLM, AutoModel])
def test_bert_with_a_tied_head(tmp_path, loader):
    convert(download(BERT), tmp_path / "out", "int4", "--keep", "*.3.output.dense.*")
    tokenizer = AutoTokenizer.from_pretrained(tmp_path / "out")
    inputs = tokenizer("Paris is the capital of [MASK].", return_tensors="pt")
    model = load_checked(loader, tmp_path / "out")
    assert loader is AutoModel or tokenizer.decode(model(**inputs).logits[0, -3].argmax()) == "france"


def test_t5_in_f16(tmp_path):
    convert(download(T5), tmp_path / "half", "f16")
    convert(tmp_path / "half", tmp_path / "out", "int8")
    tokenizer = AutoTokenizer.from_pretrained(tmp_path / "out")
    inputs = tokenizer("Translate to German: The house is small.", return_tensors="pt")
    labels = tokenizer("Das Haus ist klein.", return_tensors="pt").input_ids
    models = map(AutoModelForSeq2SeqLM.from_pretrained, (download(T5), tmp_path / "out"))
    p, q = (model(**inputs, labels=labels).logits[0].float().log_softmax(1) for model in models)
    assert (p.exp() * (p - q)).sum(1).mean() < 0.02


def image():
    return torch.nn.functional.interpolate(
        torch.randn(1, 3, 8, 8, generator=torch.manual_seed(0)), 224, mode="bilinear"
    )


@pytest.mark.parametrize(("name", "format", "least"), [(RESNET, "e4m3", 0.8), (VIT, "int8", 0.99), (VIT, "int4", 0.8)])
def test_models_of_images(tmp_path, name, format, least):
    convert(download(name), tmp_path / "out", format)
    models = map(transformers.AutoModelForImageClassification.from_pretrained, (download(name), tmp_path / "out"))
    logits = [model(image()).logits for model in models]
    assert torch.cosine_similarity(*(each - each.mean() for each in logits)) > least


def test_dinov2_is_refused_because_transformers_would_not_load_it(tmp_path):
    assert "not verified" in refusal(download(DINO), "int8", target=tmp_path / "out")


def test_whisper(tmp_path):
    assert convert(download(WHISPER), tmp_path / "out", "int4")["warnings"] == []
    load_checked(transformers.WhisperForConditionalGeneration, tmp_path / "out")
