"""Names an option in an error message as the user would type it, in Python or on the command line."""

import contextlib
from collections.abc import Iterator

_for_command = False  # for the whole process, since the command's other threads make errors too


def option(name: str, value: str | bool | None = None, *, of: str = "") -> str:
    """Spell an option: `lossy=True` and `format="pt"` in Python, `--lossy` and `--format pt` in a command.

    If the message can also reach a Python function that lacks the option, `of` names those that have it.
    """
    if _for_command:
        flag = "--" + name.replace("_", "-")
        return f"{flag} {value}" if isinstance(value, str) else flag
    shown = "" if value is None else f'"{value}"' if isinstance(value, str) else value
    return f"{name}={shown} (an option of {of})" if of else f"{name}={shown}"


def limit(name: str) -> str:
    """Spell one of the limits: `Limits.max_keys` in Python, and `--max-keys` in a command."""
    return either(python=f"Limits.{name}", command=option(name))


def either(*, python: str, command: str) -> str:
    """Choose between two wordings, for advice that differs by more than the spelling of an option."""
    return command if _for_command else python


@contextlib.contextmanager
def for_command() -> Iterator[None]:
    """Use the command's spelling inside the block."""
    global _for_command
    before, _for_command = _for_command, True
    try:
        yield
    finally:
        _for_command = before
