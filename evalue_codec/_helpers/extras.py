"""Optional dependencies, imported when first needed."""

import importlib
from typing import Any

_EXTRAS = {"PIL": "pillow", "flatbuffers": "executorch", "aiohttp": "fsspec"}  # others have their own name


def require(module: str, purpose: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        package = module.partition(".")[0]
        extra = _EXTRAS.get(package, package)
        raise ModuleNotFoundError(
            f"{purpose} needs the '{extra}' extra of evalue-codec (or: pip install {extra})", name=error.name
        ) from error
