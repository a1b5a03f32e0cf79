"""All the ways in which a file does not fit a target, as one error."""

from .._format.errors import ValidationError
from .._format.faults import plural
from .._format.paths import Steps, format_path, printable

_SHOWN = 20


class Mismatches:
    def __init__(self) -> None:
        self._found: list[tuple[Steps, str]] = []
        self._options: dict[str, None] = {}

    def add(self, steps: Steps, cause: str) -> None:
        self._found.append((steps, cause))

    def suggest(self, *options: str) -> None:
        """Note options, as they would be written in the call, that would settle some of them."""
        self._options |= dict.fromkeys(options)

    def raise_any(self) -> None:
        if not self._found:
            return
        lines = [f"the file does not fit the target in {plural(len(self._found), 'place')}:"]
        lines += [f"  {format_path(steps)}: {cause}" for steps, cause in self._found[:_SHOWN]]
        if hidden := len(self._found[_SHOWN:]):
            lines.append(f"  and {hidden} more")
        if self._options:
            lines.append(printable(f"If that is as intended, give {', '.join(self._options)}"))
        raise ValidationError("\n".join(lines))
