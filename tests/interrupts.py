"""Ctrl-C at every moment at which Python would deliver it, one after another."""

import contextlib
import itertools
import sys

from tests.helpers import ROOT

_PACKAGE = str(ROOT / "evalue_codec")


@contextlib.contextmanager
def _interrupting(moment, handler):
    """Python runs signal handlers when a function starts, and when a call into C returns."""
    moments = itertools.count()

    def profile(frame, event, argument):
        is_ours = frame.f_code.co_filename.startswith(_PACKAGE)
        is_unlocking = event == "c_return" and argument.__name__ == "__exit__"
        can_be = event == "c_return" or (event == "call" and frame.f_code.co_name != "__exit__")
        if is_ours and can_be and not is_unlocking and next(moments) == moment:
            sys.setprofile(None)
            happened.append(True)
            handler()

    happened = []
    sys.setprofile(profile)
    try:
        yield happened
    finally:
        sys.setprofile(None)


def ctrl_c():
    raise KeyboardInterrupt


def at_every_moment(action, prepare=lambda: None, handler=ctrl_c):
    """Run `action` once for each moment, and yield what it raised, whose traceback is still alive."""
    for moment in itertools.count():
        prepare()
        error = None
        with _interrupting(moment, handler) as happened:
            try:
                action()
            except BaseException as raised:
                error = raised
        if not happened:
            assert error is None, error
            assert moment > 0
            return
        yield error
