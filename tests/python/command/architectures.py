"""architectures.py OUTPUT RESULTS [NAME...]: makes the table of verified architectures, command/src/architectures.txt.

Each architecture is built tiny, quantised to each format, loaded in transformers and compared with its dequantised
copy. Where vLLM loads it, that tells which layers are fused or take no scales. The folder RESULTS gets each row and
its log. With names, those rows are made and the others copied. With none, each row is made that RESULTS lacks.

The command itself reads `fused`, `keep` and `wide` from the table. Where those change, build it and make the row again.
"""

import functools
import gc
import glob
import json
import os
import re
import shutil
import signal
import sys
import tempfile
import traceback
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import engine
import tiny
import transformers
from models import QUANTIZED, config_of, load, run
from transformers.conversion_mapping import get_model_conversion_mapping
from transformers.core_model_loading import WeightConverter, revert_weight_conversion

TABLE = Path(__file__).parents[3] / "command/src/architectures.txt"
HEADING = """\
# Written by tests/python/command/architectures.py. A row is a model_type, or a class of diffusers, and its fields:
#   formats       those in which a tiny model loaded in transformers, and equalled its dequantised copy
#   experts       those of them in which its experts were quantised
#   kept-experts  those of them in which its experts were kept
#   vllm          those in which vLLM loaded it, if vLLM loaded the original
#   fails         why it has no formats
#   parts         the model_type of each part that it was checked with
#   keep          the endings of layers that take no scales in vLLM
#   fused         layers that vLLM multiplies by as one, other than q, k and v, or gate and up
#   wide          parts of the names of tensors that are loaded in f32, whatever the model's type
#   wide-in-f16   the same, only in a model of f16
"""
SECONDS = 600
USUAL_SETS = [["q_proj", "k_proj", "v_proj"], ["gate_proj", "up_proj"]]
EXPERT = re.compile(r"\.experts\.\d+\.")


def passes(check, *arguments):
    try:
        check(*arguments)
    except Exception:
        print(arguments, traceback.format_exc(limit=-3), flush=True)
        return False
    return True


def apart(function, *arguments):
    """The function's result from a process of its own, or None if that raises, crashes or takes too long."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            gc.disable()
            signal.alarm(SECONDS)
            os.write(writing, json.dumps(function(*arguments)).encode())
        except BaseException:
            traceback.print_exc()
        finally:
            sys.stderr.flush()
            os._exit(0)
    os.close(writing)
    os.waitpid(child, 0)
    with open(reading) as pipe:
        return json.loads(pipe.read() or "null")


def quantize(source, format, keep):
    output = Path(tempfile.mkdtemp(dir=source.parent))
    done = run(source, output, format, "--unverified", *(f"--keep={pattern}" for pattern in keep))
    assert done.returncode == 0, done.stderr
    return output


def kind_of(module):
    return re.sub(r"(?<![^.])\d+(?![^.])", "*", module)


def wide_fields(model):
    """`model` is a class, or an instance, which also tells the names that its checkpoints have."""
    row = {}
    for field, attribute in ("wide", "_keep_in_fp32_modules_strict"), ("wide-in-f16", "_keep_in_fp32_modules"):
        patterns = set(getattr(model, attribute, None) or [])
        row[field] = {pattern for pattern in patterns if re.fullmatch(r"[\w.]+", pattern)}
        if not isinstance(model, type) and patterns:
            regex = "|".join(patterns).replace("*", ".*")
            wide = {name: tensor for name, tensor in model.state_dict().items() if re.search(regex, name)}
            renamed = [
                name for name in revert_weight_conversion(model, wide) if not any(part in name for part in row[field])
            ]
            row[field] |= {kind_of(name).rpartition("*")[2] for name in renamed}
    return {field: sorted(patterns) for field, patterns in row.items() if patterns}


def parts_of(config):
    for part in config.values():
        if isinstance(part, dict):
            yield from filter(None, [part.get("model_type")])
            yield from parts_of(part)


def fused_with(module, sets):
    parent, _, layer = module.rpartition(".")
    return {f"{parent}.{name}" for names in sets if layer in names for name in names}


def endings(kind):
    return [".".join(kind.split(".")[-length:]) for length in range(2, kind.count(".") + 2)]


def layers_to_keep(source, keep, fused):
    """The endings of the layers that vLLM takes no scales for."""
    # With no model_type, the command goes by names alone, whatever the table says so far.
    nameless = shutil.copytree(source, source.with_name("nameless"))
    (nameless / "config.json").write_text("{}")

    def quantized(keep):
        output = quantize(nameless, "fp8", keep)
        config = config_of(source) | {"quantization_config": config_of(output)["quantization_config"]}
        (output / "config.json").write_text(json.dumps(config))
        return output, {name.removesuffix(".weight_scale") for name in load(output) if name.endswith(".weight_scale")}

    output, modules = quantized(keep)
    others = {name.removesuffix(".weight") for name in load(source)} - modules
    if partial := [f"{module}.weight" for module in modules if fused_with(module, fused) & others]:
        output, modules = quantized(keep + partial)
    if passes(engine.check_loading, output):
        return []
    kinds = sorted({kind_of(module) for module in modules})
    taken = engine.takes_scales(output, [{each for each in modules if kind_of(each) == kind} for kind in kinds])
    quantizable = [kind for kind, is_taken in zip(kinds, taken, strict=True) if is_taken]
    in_use = {ending for kind in quantizable for ending in endings(kind)}
    return sorted({next(each for each in endings(kind) if each not in in_use) for kind in set(kinds) - {*quantizable}})


def vllm_fields(source, keep):
    model_class, names = engine.class_of(source), {name.split(".")[-2] for name in load(source) if "." in name}
    if not model_class:
        return {}
    packed = getattr(model_class, "packed_modules_mapping", {}).values()
    sets = [[name.rpartition(".")[2] for name in each] for each in packed]
    sets = [each for each in sets if len(set(each) & names) > 1 and each not in USUAL_SETS]
    row = {"fused": sorted({"+".join(each) for each in sets})} if sets else {}
    if not passes(engine.check_loading, source):
        return row
    try:
        row |= {"keep": kept} if (kept := layers_to_keep(source, keep, sets)) else {}
    except Exception:
        traceback.print_exc(limit=-3)
    return row | {"vllm": formats_that_pass(engine.check_loading, source, keep + patterns_of(row))}


def patterns_of(row):
    return [f"*{ending}.weight" for ending in row.get("keep", [])]


def formats_that_pass(check, source, keep, formats=QUANTIZED):
    return [format for format in formats if passes(lambda format: check(quantize(source, format, keep)), format)]


def check(architecture, folder):
    model_class, source = tiny.class_of(architecture), folder / "original"
    try:
        model = tiny.build(architecture)
        tiny.save(model, source)
    except Exception:
        traceback.print_exc(limit=-3)
        return {"fails": ["no-tiny-model-of-it-can-be-built"]} | wide_fields(model_class)
    tensors, wide = load(source), wide_fields(model)
    keep = [glob.escape(name) for name, tensor in tensors.items() if tensor.ndim > 2]
    if not passes(quantize, source, "fp8", keep):
        return {"fails": ["it-has-few-linear-layers-that-are-known"]} | wide
    # vLLM changes transformers' classes as it uses them.
    row = wide | (apart(vllm_fields, source, keep) or {})
    # Where that leaves nothing, the command refuses the model, or with --unverified quantises it for transformers.
    keep += patterns_of(row) if "keep" in row and passes(quantize, source, "fp8", keep + patterns_of(row)) else []

    load_checked = functools.partial(tiny.load_checked, model_class)
    formats = formats_that_pass(load_checked, source, keep)
    if any(map(EXPERT.search, tensors)):
        row |= {"experts": formats, "kept-experts": formats_that_pass(load_checked, source, [*keep, "*.experts.*"])}
        formats = [format for format in QUANTIZED if format in formats + row["kept-experts"]]
    # transformers reads what it splits or joins on a path of its own, which must take a kept layer too.
    converters = [each for each in get_model_conversion_mapping(model) if isinstance(each, WeightConverter)]
    if any("experts" not in pattern for each in converters for pattern in each.source_patterns):
        first = [glob.escape(name) for name in tensors if ".0." in name and not EXPERT.search(name)]
        formats = formats_that_pass(load_checked, source, keep + first, formats)
    if not formats:
        return {"fails": ["transformers-does-not-load-it-right"]} | wide
    parts = sorted(set(parts_of(config_of(source))) - {architecture})
    return {"formats": formats} | row | ({"parts": parts} if parts else {})


def line(name, row):
    return " ".join([name, *(f"{field}={','.join(values)}" for field, values in row.items())]) + "\n"


def diffusers_rows():
    import diffusers.models

    classes = {name: getattr(diffusers.models, name) for name in dir(diffusers.models) if name[0].isupper()}
    wide = {name: getattr(each, "_keep_in_fp32_modules", None) for name, each in classes.items()}
    return "".join(line(name, {"wide": sorted(modules)}) for name, modules in wide.items() if modules)


def rows_of(name):
    if name == "diffusers":
        return diffusers_rows()
    with tempfile.TemporaryDirectory() as folder:
        return line(name, apart(check, name, Path(folder)) or {"fails": ["its-check-does-not-finish"]})


def warm_up():
    """Imports what every check would otherwise import in its own process."""
    transformers.logging.disable_progress_bar()
    with tempfile.TemporaryDirectory() as folder:
        source = tiny.save(tiny.build("llama"), Path(folder) / "original")
        engine.class_of(source)
        tiny.load_checked(tiny.class_of("llama"), quantize(source, "int4", []))
    gc.freeze()


def make_table(results, chosen):
    results.mkdir(parents=True, exist_ok=True)
    warm_up()
    every = ["diffusers", *tiny.CLASSES]
    for name in chosen or [name for name in every if not (results / f"{name}.row").exists()]:
        with (results / f"{name}.log").open("w") as log, redirect_stdout(log), redirect_stderr(log):
            rows = rows_of(name)
        (results / f"{name}.row").write_text(rows)
        print(rows, end="", flush=True)
    lines = [line for line in TABLE.read_text().splitlines(keepends=True) if chosen and not line.startswith("#")]
    lines += [line for name in chosen or every for line in (results / f"{name}.row").read_text().splitlines(True)]
    return HEADING + "".join(sorted({line.split()[0]: line for line in lines}.values()))


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(make_table(Path(sys.argv[2]), sys.argv[3:]))
