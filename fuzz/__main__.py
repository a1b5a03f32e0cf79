"""python -m fuzz TARGET [libFuzzer's options and folders]; `run.sh` sets the sanitizers up first."""

import contextlib
import sys

import atheris
import ml_dtypes  # noqa: F401 - its import would count as a slow input

with contextlib.suppress(ImportError):
    import torch.nested._internal.nested_tensor  # noqa: F401 - likewise

with atheris.instrument_imports(include=["evalue_codec"]):
    from .targets import TARGETS, ev

assert ev.ENGINE == "core"
atheris.Setup([sys.argv[0], *sys.argv[2:]], TARGETS[sys.argv[1]])
atheris.Fuzz()
