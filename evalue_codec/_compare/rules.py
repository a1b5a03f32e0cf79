"""What counts as a difference."""

from collections.abc import Iterable
from typing import NamedTuple

from .numbers import Tolerance

IGNORABLE = ("dtype", "layout", "containers")

# Those of torch.testing.assert_close, as its documentation gives them: rtol and atol, coarsest first.
_USUAL = {
    "bfloat16": (1.6e-2, 1e-5),
    "float16": (1e-3, 1e-5),
    "complex32": (1e-3, 1e-5),
    "float32": (1.3e-6, 1e-5),
    "complex64": (1.3e-6, 1e-5),
    "float64": (1e-7, 1e-7),
    "complex128": (1e-7, 1e-7),
}


class Rules(NamedTuple):
    rtol: float | None = 0  # None is what is usual for the dtype
    atol: float | None = 0
    ignored: frozenset[str] = frozenset()

    def tolerance(self, *dtypes: str) -> Tolerance:
        rtol, atol = next((usual for name, usual in _USUAL.items() if name in dtypes), (0, 0))
        rtol = rtol if self.rtol is None else self.rtol
        atol = atol if self.atol is None else self.atol
        return Tolerance(rtol, atol)


def make_rules(rtol: float | None, atol: float | None, ignore: str | Iterable[str] = ()) -> Rules:
    if not all(bound is None or bound >= 0 for bound in (rtol, atol)):
        raise ValueError("rtol and atol must be zero or more")
    ignored = frozenset([ignore] if isinstance(ignore, str) else ignore)
    if unknown := ignored.difference(IGNORABLE):
        raise ValueError(f"cannot ignore {min(unknown)!r}; the choices are {', '.join(IGNORABLE)}")
    return Rules(rtol, atol, ignored)
