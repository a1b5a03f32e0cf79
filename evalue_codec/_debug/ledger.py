"""Keeps account of every recorded tensor of one call, so that none can pass without having been compared."""

from collections.abc import Iterator

from .._format.faults import plural
from .layer_records import Call, Event
from .layer_report import shown_name


class Ledger:
    """A tensor is accounted for if it was compared, or if all that depends on it was.

    That is so for a layer's inputs, for an output that the other side does without, and for a layer that was
    fused away, provided that the outputs of a layer round them were compared.
    """

    def __init__(self, call: Call) -> None:
        self._call = call
        self._seen: set[int] = set()  # events, by their records
        self._compared: set[int] = set()
        self._gaps: dict[int, str] = {}

    def note_seen(self, event: Event, *, has_compared: bool) -> None:
        self._seen.add(event.record)
        if has_compared:
            self._compared.add(event.record)

    def note_gap(self, event: Event, text: str) -> None:
        """Say which output of a layer was left out, and how to include it."""
        self._gaps.setdefault(event.record, text)

    def unseen_layers(self) -> set[str]:
        """The layers of which some call found no partner."""
        return {event.layer for event in self._call.events if event.record not in self._seen}

    def gaps(self) -> Iterator[tuple[str, str]]:
        """Each layer that has a tensor which is not accounted for, with what that is."""
        covering: list[bool] = []  # for each layer round this one, whether its outputs were compared
        for event in reversed(self._call.events):
            if event.side == "inputs":
                covering = covering[:-1]
                continue
            covering.append(event.record in self._compared)
            if event.record in self._gaps:
                yield event.layer, self._gaps[event.record]
            elif event.tensors and not any(covering):
                yield event.layer, "neither it nor a layer round it was compared; give it a partner"


def other_names_gap(lacking: list[str], count: int, spare: list[str], advice: str) -> dict[str, str]:
    """Report layers that seem renamed.

    Most of `count` then have no partner, and the other side has some to spare.
    """
    if not spare or 2 * len(lacking) <= count:
        return {}
    which = f"{plural(len(lacking), 'layer')} of {count} found no partner by name"
    return {lacking[0]: f"{which}, and the other side has such as {shown_name(spare[0])}; {advice}"}
