"""The configs of OmegaConf and Hydra."""

import sys
from typing import Any


def is_container(kind: type) -> bool:
    """Whether it is a `DictConfig` or a `ListConfig`."""
    return issubclass(kind, getattr(sys.modules.get("omegaconf"), "Container", ()))


def unresolved(config: Any) -> Any:
    """Return a config as dicts and lists, with each interpolation as its text.

    Reading its items would resolve them, and `${oc.env:TOKEN}` would give a secret away.
    """
    return sys.modules["omegaconf"].OmegaConf.to_container(config, resolve=False)
