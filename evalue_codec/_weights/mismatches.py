"""Collects the ways in which a file does not fit a target, and raises them as one error."""

import contextlib
from collections.abc import Iterator

from .._format.errors import ValidationError, cause_text, found_text
from .._format.faults import plural
from .._format.paths import Steps, format_path, printable
from .._lazy.references import TensorRef, spec_of
from .advice import Advice

_SHOWN = 20

REFUSALS = (LookupError, TypeError, ValueError, RuntimeError, AssertionError)
"""What `load_state_dict` and its hooks raise for a state that does not fit."""


class Mismatches:
    def __init__(self) -> None:
        self._found: list[tuple[Steps, str]] = []
        self._options: dict[str, None] = {}
        self._remark: str | None = None

    def add(self, steps: Steps, cause: str) -> None:
        self._found.append((steps, cause))

    def expected(self, steps: Steps, wanted: str, stored: object) -> None:
        """Add a stored value that is not of the kind that the target has."""
        found = str(spec_of(stored)) if isinstance(stored, TensorRef) else found_text(stored)
        self.add(steps, f"expected {wanted}, found {found}")

    def suggest(self, advice: Advice) -> None:
        self._options |= dict.fromkeys(advice.options)
        self._remark = self._remark or advice.remark

    def raise_any(self) -> None:
        if not self._found:
            return
        lines = [f"the file does not fit the target in {plural(len(self._found), 'place')}:"]
        lines += [f"  {format_path(steps)}: {cause}" for steps, cause in self._found[:_SHOWN]]
        if hidden := len(self._found[_SHOWN:]):
            lines.append(f"  and {hidden} more")
        if self._remark:
            lines.append(self._remark)
        if self._options:
            lines.append(printable(f"If that is as intended, give {', '.join(self._options)}"))
        raise ValidationError("\n".join(lines))


@contextlib.contextmanager
def refusals_of(target: object, steps: Steps) -> Iterator[None]:
    """Turn an object's refusal of a stored state into the cause of a `ValidationError`."""
    try:
        yield
    except REFUSALS as cause:
        reason = cause_text(cause, longest=1000).replace("\\n\\t", " ")
        error = ValidationError(f"{type(target).__name__} refused the stored state: {reason}")
        error.steps = steps
        raise error from cause
