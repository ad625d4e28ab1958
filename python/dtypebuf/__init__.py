"""Conversion and quantisation of arrays: rounded once, with the same bits on every CPU.

An array is a numpy array (of ml_dtypes' types too), a CPU tensor of PyTorch, or anything with `__dlpack__`, in any
layout and byte order. A tensor gives a tensor, and all else gives a numpy array. Inputs are never written to.

`threads` is the most threads that a call may use, by default one for each CPU. Results do not depend on it.
"""

from . import ggml
from ._cast import astype
from ._loss import Loss, loss
from ._native import VERSION, cpu_path
from ._quantize import Quantized, dequantize, quantize
from ._scheme import Scheme

__all__ = ["Loss", "Quantized", "Scheme", "astype", "cpu_path", "dequantize", "ggml", "loss", "quantize"]
__version__ = VERSION

# A pickle names its classes' module, so that must not be a private one.
Loss.__module__ = Quantized.__module__ = Scheme.__module__ = __name__
