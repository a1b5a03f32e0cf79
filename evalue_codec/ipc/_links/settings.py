"""The options of a channel, gathered in one object."""

from typing import Any

from ..._codec.frameworks import Framework
from ..._codec.registry import Registry
from ..._format.limits import Limits
from ..._frames.decoder import RecordDecoder


class Settings:
    """The options that every function which makes a channel takes. `pipe` explains them.

    Making it checks them, so that a bad one is refused before anything is opened.
    """

    def __init__(
        self,
        shared_memory: bool,
        exact: bool,
        type: Any,
        framework: Framework,
        limits: Limits | None,
        registry: Registry | None,
    ) -> None:
        self.shared_memory = shared_memory
        self.exact = exact
        self.type = type
        self.framework = framework
        self.limits = limits
        self.registry = registry
        self.decoder = self._new_decoder(type)
        self._last: tuple[Any, RecordDecoder] = None, self.decoder

    def decoder_checking(self, annotation: Any) -> RecordDecoder:
        """Give a decoder that checks `annotation` in place of the channel's `type`, unless that is None."""
        if annotation is None:
            return self.decoder
        if (last := self._last)[0] is not annotation:
            last = self._last = annotation, self._new_decoder(annotation)
        return last[1]

    def __reduce__(self) -> tuple[Any, ...]:
        options = self.shared_memory, self.exact, self.type, self.framework, self.limits, self.registry
        return Settings, options

    def _new_decoder(self, annotation: Any) -> RecordDecoder:
        return RecordDecoder(
            type=annotation, framework=self.framework, limits=self.limits, registry=self.registry
        )
