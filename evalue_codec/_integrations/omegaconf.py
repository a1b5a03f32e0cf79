"""The configs of OmegaConf and Hydra."""

import sys
from collections.abc import Iterator
from typing import Any


def is_container(kind: type) -> bool:
    """Whether it is a `DictConfig` or a `ListConfig`."""
    return issubclass(kind, getattr(sys.modules.get("omegaconf"), "Container", ()))


def unresolved(config: Any) -> Any:
    """Return a config as dicts and lists, with each interpolation as its text.

    Reading its items would resolve them, and `${oc.env:TOKEN}` would give a secret away.
    """
    return sys.modules["omegaconf"].OmegaConf.to_container(config, resolve=False)


def outside_interpolation(config: Any) -> str | None:
    """Return a text in a config whose value the config alone may not determine, or None.

    That is any interpolation in a part of a larger config. In a whole one, it is the call of a resolver,
    such as `${oc.env:HOME}`, or a nested interpolation, which may spell such a call.
    """
    import re

    pattern = r"\$\{[^}]*[:$]" if config._get_parent() is None else r"\$\{"
    return next((text for text in _texts_in(unresolved(config)) if re.search(pattern, text)), None)


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(item)
