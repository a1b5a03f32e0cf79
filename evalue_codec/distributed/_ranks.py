"""The ranks of a job, which go through each step together: if one fails, all raise."""

import collections
import secrets
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

from .._convert.checkpoint import Rank
from .._format import errors
from .._format.errors import Error
from .._frames.codec import dumps, loads
from .._helpers.extras import require

T = TypeVar("T")

_side_groups: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()

_last_collectives: weakref.WeakKeyDictionary[Any, collections.deque[Any]] = weakref.WeakKeyDictionary()
"""The handles of the last collectives in each group.

A thread of gloo's drops its own handle some time after `wait` has returned. If that handle is the last, the
thread frees the tensors, for which it needs the GIL. If Python is exiting by then, the process aborts.
"""
_KEPT_COLLECTIVES = 4


class Ranks:
    """A process group; or this process alone, where `torch.distributed` is not in use."""

    def __init__(self, group: Any = None) -> None:
        self._torch = require("torch", "ev.distributed")
        self._distributed = self._torch.distributed
        is_in_use = self._distributed.is_available() and self._distributed.is_initialized()
        self._group = (group or self._distributed.group.WORLD) if is_in_use else None
        self.rank = Rank(self._group.rank(), self._group.size()) if self._group else Rank(0, 1)
        self._can_use_cpu = is_in_use and "cpu:" in self._distributed.get_backend_config(self._group)

    @property
    def members(self) -> list[int]:
        """The global numbers of the ranks."""
        return self.members_of(self._group) if self._group else [0]

    def members_of(self, group: Any) -> list[int]:
        return list(self._distributed.get_process_group_ranks(group))

    def together(self, step: Callable[[], T]) -> list[T]:
        """Run a step on every rank, and return all the results. Each must be a value that can be stored."""
        failure = None
        try:
            report = dumps({"result": step()})
        except Exception as error:
            failure = error
            report = dumps({"kind": _shared_kind(error), "message": errors.cause_text(error, longest=4000)})
        reports = list(map(loads, self._gather(report) if self.rank.among > 1 else [report]))
        if failure:
            raise failure
        for number, other in enumerate(reports):
            if "result" not in other:
                raise _KINDS[other["kind"]](f"on rank {number}: {other['message']}")
        return [other["result"] for other in reports]

    def go_to_background(self) -> None:
        """From now on, talk through a separate group, so as not to disturb the program's collectives."""
        if self.rank.among == 1:
            return
        if self._group not in _side_groups:
            _side_groups[self._group] = self._new_side_group()
        self._group = _side_groups[self._group]
        self._can_use_cpu = True

    def _new_side_group(self) -> Any:
        """Connect the same ranks over gloo, without registering a group with torch.

        `new_group` derives a group's name from how many groups the process already has, so ranks with
        different numbers of groups would never meet. It would also change the names of the program's later
        groups. An unregistered group goes on working after `destroy_process_group`, too.
        """
        name = self.together(secrets.token_hex)[0]
        store = self._distributed.distributed_c10d._get_process_group_store(self._group)
        store = self._distributed.PrefixStore(f"evalue-{name}/", store)
        return self._distributed.ProcessGroupGloo(store, *self.rank, self._distributed.default_pg_timeout)

    def _gather(self, data: bytes) -> list[bytes]:
        return self._gather_on_cpu(data) if self._can_use_cpu else self._gather_on_device(data)

    def _gather_on_device(self, data: bytes) -> list[bytes]:
        """Gather through a group such as NCCL's. torch chooses the device."""
        found: list[bytes] = [b""] * self.rank.among
        self._distributed.all_gather_object(found, data, self._group)
        return found

    def _gather_on_cpu(self, data: bytes) -> list[bytes]:
        sizes = [int(size) for size in self._all_of(self._torch.tensor([len(data)], device="cpu"))]
        padded = self._torch.frombuffer(bytearray(data.ljust(max(sizes))), dtype=self._torch.uint8)
        return [one.numpy().tobytes()[:size] for one, size in zip(self._all_of(padded), sizes, strict=True)]

    def _all_of(self, tensor: Any) -> list[Any]:
        assert self._group
        found = [self._torch.empty_like(tensor) for _ in range(self.rank.among)]
        handle = self._group.allgather([found], [tensor])
        _last_collectives.setdefault(self._group, collections.deque(maxlen=_KEPT_COLLECTIVES)).append(handle)
        handle.wait()
        return found


_KINDS: dict[str, type[Exception]] = {
    kind.__name__: kind
    for kind in (
        errors.ValidationError,
        errors.ChecksumError,
        errors.TruncatedError,
        errors.DecodeError,
        errors.EncodeError,
        Error,
        OSError,
        RuntimeError,
    )
}
"""What the other ranks raise, so that the same `except` catches a failure on all of them."""


def _shared_kind(error: Exception) -> str:
    return next((name for name, kind in _KINDS.items() if isinstance(error, kind)), "RuntimeError")
