"""Starts the `evalue` command. Importing it takes a while, and Ctrl-C must work from the first moment."""

import os
import signal


def main() -> None:
    """Run the command, and exit with its status."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, lambda number, _: os._exit(128 + number))  # there is nothing to undo yet
    from . import _cli

    _cli.main()


if __name__ == "__main__":
    main()
