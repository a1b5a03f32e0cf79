"""The `evalue` command: one module for each subcommand, imported when it runs."""

import collections
import gc
import importlib
import io
import os
import signal
import sys
import warnings
from typing import Any

import click

from .._format.errors import Error
from .._format.limits import DEFAULT_LIMITS, Limits
from .._helpers import spelling
from . import _signals
from ._terminal import explain, say

COMMANDS = ("inspect", "view", "get", "sql", "text", "dump", "diff", "hash", "convert", "verify", "recover")
TROUBLE = 2
CLOSED_PIPE = 128 + 13  # as if by SIGPIPE
YOUNG_OBJECTS = 50_000  # between two runs of the collector, which would go over each batch of records in vain


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> Any:
        return importlib.import_module(f".{cmd_name}", __name__).command if cmd_name in COMMANDS else None

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        name, command, rest = super().resolve_command(ctx, args)
        if command:
            _refuse_repeats(command, ctx, rest)
        return name, command, rest

    def make_context(self, *arguments: Any, **options: Any) -> click.Context:
        try:
            return super().make_context(*arguments, **options)
        except BrokenPipeError:  # in printing the help. click would exit with 1, which means "different".
            raise click.exceptions.Exit(CLOSED_PIPE) from None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            status = super().invoke(ctx)
            sys.stdout.flush()
            return status
        except BrokenPipeError:  # as in `| head`
            return CLOSED_PIPE


def _refuse_repeats(command: click.Command, context: click.Context, arguments: list[str]) -> None:
    """Of an option that takes one value and is given twice, click would silently keep the last."""
    inner = click.Context(command, context, resilient_parsing=True)
    given = command.make_parser(inner).parse_args(list(arguments))[2]
    for option, count in collections.Counter(given).items():
        if count > 1 and isinstance(option, click.Option) and not (option.multiple or option.is_flag):
            raise click.UsageError(f"{option.opts[0]} is given {count} times, and takes one value")


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="evalue-codec")
@click.option(
    "--max-record-bytes",
    type=click.IntRange(0),
    help="What compressed data may expand to in one record; by default 4 GiB, or 100 times its size.",
)
@click.option(
    "--max-keys",
    type=click.IntRange(0),
    default=DEFAULT_LIMITS.max_keys,
    show_default=True,
    help="Entries of a dict whose keys are not all text.",
)
@click.pass_context
def evalue(context: click.Context, max_record_bytes: int | None, max_keys: int) -> None:
    """Look into, compare, convert and repair .ev files.

    A file may be a path, a URL, or - for standard input or output. An input may also be a folder of .ev
    files, or a glob in quotes.
    """
    context.obj = Limits(max_record_bytes=max_record_bytes, max_keys=max_keys)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # With a buffer even under PYTHONUNBUFFERED, since only that notices a write that falls short.
        buffer = open(sys.stdout.fileno(), "wb", closefd=False)  # noqa: SIM115
        sys.stdout = io.TextIOWrapper(
            buffer, sys.stdout.encoding, "backslashreplace", line_buffering=buffer.isatty()
        )
    gc.set_threshold(YOUNG_OBJECTS)
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # its own pool holds about 40 MiB more
    warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
    try:
        _signals.handle_with(_signals.unwind)
        status = _run()
    finally:
        _signals.handle_with(lambda number, _: os._exit(128 + number))
    try:
        sys.stdout.flush()
    except OSError:  # which has been reported; Python would complain again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(128 + _signals.received[0] if _signals.received else status)


def _fail(message: str) -> None:
    """After a signal, an error is only what a library has made of it."""
    if not _signals.has_interrupted():
        say(f"error: {message}")


def _run() -> int:
    try:
        with spelling.for_command():
            return evalue.main(prog_name="evalue", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
    except click.ClickException as error:
        _fail(error.format_message())
    except click.Abort:
        return 128 + signal.SIGINT
    except (Error, ValueError, IndexError, OSError, ImportError, MemoryError) as error:
        _fail(explain(error))
    except Exception as error:  # from a file system's or a format's library; status 1 would mean "different"
        _fail(f"{type(error).__name__}: {error}")
    return TROUBLE
