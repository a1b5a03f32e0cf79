"""Classes that several files of tests decode into."""

import enum
import typing
from dataclasses import dataclass, field
from typing import NamedTuple


class Colour(enum.Enum):
    RED = "red"
    PAIR = (1, 2)


@dataclass
class Request:
    prompt: str
    top_k: int = 40
    stop: list[str] = field(default_factory=list)
    colour: Colour | None = None
    size: int = field(init=False)
    kind: typing.ClassVar[str] = "request"

    def __post_init__(self):
        if self.top_k < 1:
            raise ValueError("top_k must be positive")
        self.size = len(self.prompt)


class Span(NamedTuple):
    start: int
    end: int = -1
