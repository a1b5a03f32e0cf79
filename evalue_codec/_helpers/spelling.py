"""Names an option in an error message as the user would type it, in Python or on the command line."""

import contextlib
import contextvars
from collections.abc import Iterator

_for_command = contextvars.ContextVar("for_command", default=False)


def option(name: str, value: str | bool | None = None) -> str:
    """Spell an option: `lossy=True` and `format="pt"` in Python, `--lossy` and `--format pt` in a command."""
    if _for_command.get():
        flag = "--" + name.replace("_", "-")
        return f"{flag} {value}" if isinstance(value, str) else flag
    if value is None:
        return f"{name}="
    return f'{name}="{value}"' if isinstance(value, str) else f"{name}={value}"


def either(*, python: str, command: str) -> str:
    """Choose between two wordings, for advice that differs by more than the spelling of an option."""
    return command if _for_command.get() else python


@contextlib.contextmanager
def for_command() -> Iterator[None]:
    """Use the command's spelling inside the block."""
    token = _for_command.set(True)
    try:
        yield
    finally:
        _for_command.reset(token)
