"""The configs and key-value caches of transformers. Its batches and outputs are Mappings."""

from collections.abc import Callable
from typing import Any

from .._format.engine import under
from .._format.errors import EncodeError

DYNAMIC_CACHE = "transformers.DynamicCache"
ENCODER_DECODER_CACHE = "transformers.EncoderDecoderCache"


def handler_for(kind: type) -> Callable[[Any], Any] | None:
    """How to lower exactly one of the two caches. A subclass may have state that would be lost."""
    if kind.__module__ != "transformers.cache_utils":
        return None
    handler = {"DynamicCache": _lower_cache, "EncoderDecoderCache": _lower_pair}.get(kind.__name__)
    return _refuse_old if handler and not _is_new_enough() else handler


def cache_rebuilder(name: str) -> Callable[[Any], Any] | None:
    """Return the function that rebuilds the cache of this name, if transformers 5 or later is installed."""
    import importlib.util

    rebuild = {DYNAMIC_CACHE: _rebuild_cache, ENCODER_DECODER_CACHE: _rebuild_pair}.get(name)
    return rebuild if rebuild and importlib.util.find_spec("transformers") and _is_new_enough() else None


def lower_config(config: Any) -> dict[str, Any]:
    """Every key of `to_dict()`. That is made for JSON, so the config's own tuples and version go back in."""
    return _with_own_values(config.to_dict(), config)


def rebuild_config(kind: Any, stored: dict[str, Any]) -> Any:
    """A config of that class, from what `lower_config` gave."""
    options = dict(stored)
    model_type = options.pop("model_type", "")
    if model_type and kind.model_type not in ("", model_type):
        raise ValueError(f"it is the config of a {model_type!r} model, not of a {kind.model_type!r}")
    if any(key.startswith("__") for key in options):
        raise ValueError("a key starts with __")
    if model_type != kind.model_type and model_type:
        options["model_type"] = model_type
    return kind(**options)


def _with_own_values(entries: dict[str, Any], config: Any) -> dict[str, Any]:
    for key, own in vars(config).items():
        if (key == "transformers_version" and (key in entries or own is not None)) or (
            isinstance(own, tuple) and key in entries
        ):
            entries[key] = own
        elif hasattr(own, "model_type") and isinstance(entries.get(key), dict):
            _with_own_values(entries[key], own)
    return entries


def _is_new_enough() -> bool:
    """Whether transformers is at version 5 or later.

    Before that, its caches held their state in other ways.
    """
    import transformers

    return int(transformers.__version__.partition(".")[0]) >= 5


def _refuse_old(cache: Any) -> None:
    raise EncodeError(f"cannot encode this {type(cache).__name__}: that needs transformers 5 or later")


def _lower_cache(cache: Any) -> Any:
    layers = [_lower_layer(layer) for layer in cache.layers]
    return under(DYNAMIC_CACHE, {"layers": layers, "grows": cache.layer_class_to_replicate is not None})


def _lower_layer(layer: Any) -> dict[str, Any]:
    from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer

    if type(layer) not in (DynamicLayer, DynamicSlidingWindowLayer):
        raise EncodeError(f"cannot encode a cache with a {type(layer).__name__}: its state would be lost")
    fields = {"keys": layer.keys, "values": layer.values}
    if type(layer) is DynamicSlidingWindowLayer:
        fields["sliding_window"] = int(layer.sliding_window)
        fields["cumulative_length"] = int(layer.cumulative_length)
        fields["record_past"] = getattr(layer, "record_past", False)
    return fields


def _lower_pair(cache: Any) -> Any:
    fields = ("self_attention_cache", "cross_attention_cache", "is_updated")
    return under(ENCODER_DECODER_CACHE, {field: getattr(cache, field) for field in fields})


def _rebuild_cache(fields: Any) -> Any:
    from transformers.cache_utils import DynamicCache

    cache = DynamicCache()
    cache.layers = [_rebuild_layer(layer) for layer in fields["layers"]]
    if not fields["grows"]:
        cache.layer_class_to_replicate = None
    return cache


def _rebuild_layer(fields: Any) -> Any:
    from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer

    if "sliding_window" in fields:
        layer = DynamicSlidingWindowLayer(sliding_window=int(fields["sliding_window"]))
        layer.cumulative_length = int(fields["cumulative_length"])
        layer.record_past = bool(fields["record_past"])
    else:
        layer = DynamicLayer()
    if fields["keys"] is not None:
        layer.lazy_initialization(fields["keys"], fields["values"])
        layer.keys = fields["keys"]
        layer.values = fields["values"]
    return layer


def _rebuild_pair(fields: Any) -> Any:
    from transformers.cache_utils import EncoderDecoderCache

    cache = EncoderDecoderCache(fields["self_attention_cache"], fields["cross_attention_cache"])
    cache.is_updated = dict(fields["is_updated"])
    return cache
