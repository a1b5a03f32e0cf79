"""The commands of the matrix. Each runs on a log of samples, and on a log of their plain content."""

import functools
from collections.abc import Callable
from pathlib import Path

from ..in_process import run_command
from ..measuring import OURS
from .inputs import Input
from .interfaces import PLAIN, Actions

# LOG is the log, and COPY an equal file. FEW is its first records, for a command that explains every byte.
# LOG.suffix is the log in another format, and OUT.suffix a file to write.
_COMMANDS = {
    "inspect": "inspect LOG",
    "inspect --schema": "inspect LOG --schema",
    "inspect --nonfinite": "inspect LOG --nonfinite",
    "view": "view LOG -o OUT.html",
    "get": "get LOG value --lossy",
    "get --where": "get LOG id --where id==0",
    "sql": 'sql LOG from"records" --json',
    "text": "text LOG",
    "dump": "dump FEW",
    "diff": "diff LOG COPY",
    "hash": "hash LOG",
    "convert to .ev": "convert LOG OUT.ev",
    "convert to .jsonl": "convert LOG OUT.jsonl --lossy",
    "convert to .parquet": "convert LOG OUT.parquet --lossy",
    "convert from .evt": "convert LOG.evt OUT.ev",
    "verify": "verify LOG",
    "recover": "recover LOG OUT.ev",
}
_FEW = 3


def _actions(command: str, given: Input) -> Actions:
    sides = {OURS: False} | ({} if given.is_stored_as_plain else {PLAIN: True})
    actions = {}
    for name, is_plain in sides.items():
        arguments = {word: _argument(word, given, is_plain) for word in command.split()}
        outputs = [Path(path) for word, path in arguments.items() if word.startswith("OUT.")]
        actions[name] = functools.partial(_run, list(arguments.values()), outputs)
    return actions


def _argument(word: str, given: Input, is_plain: bool) -> str | Path:
    stem, suffix = Path(word).stem, Path(word).suffix
    if stem == "OUT":
        return given.new_path(suffix)
    if stem == "LOG" and suffix:
        run_command("convert", given.log(is_plain, "LOG"), converted := given.new_path(suffix))
        return converted
    if stem in ("LOG", "COPY", "FEW"):
        return given.log(is_plain, stem, _FEW if stem == "FEW" else None)
    return word


def _run(arguments: list[str | Path], outputs: list[Path]) -> None:
    run_command(*arguments)
    for path in outputs:
        path.unlink()


COMMAND_INTERFACES: dict[str, Callable[[Input], Actions]] = {
    f"evalue {name}": functools.partial(_actions, command) for name, command in _COMMANDS.items()
}
