"""The state of a link, and every way in which it may change.

A signal handler may raise between any two steps. So there is one state, which changes in one assignment, and
how far a message has got is never stored beside it: `Message` works that out from what the system has taken.
"""

import enum


class State(enum.IntEnum):
    """Where a link's sending stands.

    It is an int so that looking it up runs no Python code, during which another thread could move it.
    """

    IDLE = enum.auto()
    PREPARING = enum.auto()  # a message is under way, and none of it is on the wire
    WRITING = enum.auto()  # this process has the turn on the wire, and the message's sender is writing
    FINISHING = enum.auto()  # its sender has given up, and a thread is writing the rest
    BROKEN = enum.auto()  # part of a message is on the wire, and the rest never will be
    CLOSING = enum.auto()  # closed for the user, but that thread still needs the wire
    CLOSED = enum.auto()


class Event(enum.IntEnum):
    BEGIN = enum.auto()
    TAKE_TURN = enum.auto()
    END = enum.auto()  # the message has gone whole, or not at all
    HAND_OVER = enum.auto()
    BREAK = enum.auto()
    CLOSE = enum.auto()
    FORK = enum.auto()  # in the child, which leaves any message to its parent


IDLE, PREPARING, WRITING, FINISHING, BROKEN, CLOSING, CLOSED = State
BEGIN, TAKE_TURN, END, HAND_OVER, BREAK, CLOSE, FORK = Event

TRANSITIONS: dict[State, dict[Event, State]] = {
    IDLE: {BEGIN: PREPARING, END: IDLE, HAND_OVER: IDLE, CLOSE: CLOSED, FORK: IDLE},
    PREPARING: {TAKE_TURN: WRITING, END: IDLE, CLOSE: CLOSED, FORK: IDLE},
    WRITING: {END: IDLE, HAND_OVER: FINISHING, BREAK: BROKEN, CLOSE: CLOSED, FORK: IDLE},
    FINISHING: {END: IDLE, HAND_OVER: FINISHING, BREAK: BROKEN, CLOSE: CLOSING, FORK: IDLE},
    BROKEN: {HAND_OVER: BROKEN, BREAK: BROKEN, CLOSE: CLOSED, FORK: BROKEN},
    CLOSING: {END: CLOSED, HAND_OVER: CLOSING, BREAK: CLOSED, CLOSE: CLOSING, FORK: CLOSED},
    CLOSED: dict.fromkeys(Event, CLOSED),  # any thread may close a link, whatever another is doing
}
"""A pair that is not here is a bug. Those that change nothing let an interrupted step be done again."""
