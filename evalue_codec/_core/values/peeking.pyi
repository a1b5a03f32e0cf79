from collections.abc import Callable, Sequence

class Peeker:
    """Looks at some paths of keys in each value that a `Run` shows it."""

    found: Sequence[float]  # for each value and each path, a kind and a number
    def __init__(
        self,
        paths: tuple[tuple[bytes, ...], ...],
        sought: dict[int, bytes | None],
        is_known_zone: Callable[[str], bool],
    ) -> None:
        """A text whose mark is in `sought` is unknown, unless it is the text that stands there."""
