"""Optional dependencies, imported when first needed."""

import importlib
from typing import Any

# The extra that brings a package, if it has another name
_EXTRAS = {"PIL": "pillow", "flatbuffers": "executorch", "aiohttp": "fsspec", "backports": "zstandard"}


def require(module: str, purpose: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        package = module.partition(".")[0]
        extra = _EXTRAS.get(package, package)
        alone = module if package == "backports" else extra
        raise ModuleNotFoundError(
            f"{purpose} needs the '{extra}' extra of evalue-codec (or: pip install {alone})", name=error.name
        ) from error
