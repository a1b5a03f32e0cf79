"""Saves a checkpoint from all ranks, at once or in the background."""

import os
from collections.abc import Mapping
from concurrent.futures import Future
from typing import Any

from .._codec.registry import Registry
from .._convert.checkpoint.form import part_name
from .._convert.checkpoint.writing import Draft, metadata_frame
from .._files.background import saves
from .._files.snapshots import snapshot
from .._frames.codec import dumps
from .._frames.encoder import Compress, RecordEncoder, closing_of
from .._helpers.public import public
from .._log.saving import save_frames
from .._storage.durability import Sync, check_sync
from .._storage.locations import local_path, place_of, shown_file
from ._planning import Layout
from ._ranks import Ranks
from ._splitting import Offer, OfferCollector

Folder = str | os.PathLike[str]


@public
def save(
    state: Mapping[Any, Any],
    folder: Folder,
    *,
    metadata: Mapping[str, Any] | None = None,
    compress: Compress = None,
    sync: Sync = "auto",
    registry: Registry | None = None,
    process_group: Any = None,
) -> None:
    """Save a checkpoint, on every rank at once. If that fails on any, all raise, and an old one stays whole.

    Args:
        state: A dict of modules, optimizers, anything else with a `state_dict`, DTensors, and any values.
            What the ranks agree on is written once, and what differs is kept for each, as the layers of a
            pipeline's stages are.
        folder: A path that all ranks share.
        metadata, compress, sync, registry: As for `ev.save`. The metadata is the first rank's.
        process_group: The ranks that take part; by default, all.

    Raises:
        EncodeError: Some part of the state has no form in the format.

    >>> model = torch.nn.Linear(2, 2)
    >>> ev.distributed.save({"model": model, "step": 7}, "checkpoint")
    >>> ev.distributed.load({"model": model, "step": 0}, "checkpoint")["step"]
    7
    """
    saves.wait_for(place_of(folder))
    job = _Save(Ranks(process_group), folder, compress, sync, registry)
    job.plan(state, metadata)
    job.write()


@public
def save_async(
    state: Mapping[Any, Any],
    folder: Folder,
    *,
    metadata: Mapping[str, Any] | None = None,
    compress: Compress = None,
    sync: Sync = "auto",
    registry: Registry | None = None,
    process_group: Any = None,
) -> Future[None]:
    """Take a snapshot of this rank's part, and `save` it in the background, as `ev.save_async` does.

    The ranks finish it over a gloo group of their own, so training can go on meanwhile.

    Args:
        state, folder, metadata, compress, sync, registry, process_group: As for `save`.

    Returns:
        A Future, which is done once the whole checkpoint is in place, and gets the failure of any rank.

    >>> future = ev.distributed.save_async({"model": torch.nn.Linear(2, 2)}, "checkpoint")
    >>> future.result()
    """
    saves.make_room()
    ranks = Ranks(process_group)
    job = _Save(ranks, folder, compress, sync, registry)
    job.plan(state, metadata)
    ranks.together(job.take_snapshot)
    ranks.go_to_background()
    return saves.submit(job.write, place_of(folder), shown_file(folder), job.size)


class _Save:
    """One rank's share of a save. Each step ends on all ranks before the next begins."""

    def __init__(
        self, ranks: Ranks, folder: Folder, compress: Compress, sync: Sync, registry: Registry | None
    ) -> None:
        check_sync(sync)
        if (path := local_path(folder)) is None:
            raise ValueError("a checkpoint's folder must be a path that all ranks share, and no URL")
        self._ranks = ranks
        self._folder = os.path.join(os.getcwd(), path)
        self._sync = sync
        self._registry = registry
        self._encoder = RecordEncoder(compress=compress, registry=registry)
        self._draft = Draft(self._folder) if ranks.rank.number == 0 else None

    @property
    def size(self) -> int:
        return sum(tensor.nbytes for tensor in self._tensors)

    def plan(self, state: Mapping[Any, Any], metadata: Mapping[str, Any] | None) -> None:
        """Agree on who writes what. All of the state but its tensors is copied here."""
        collector = OfferCollector(self._registry, self._ranks)

        def offer() -> tuple[bytes, list[Any]]:
            if not isinstance(state, Mapping):
                raise TypeError(f"the state must be a dict, not {type(state).__name__}")
            self._metadata = metadata_frame(self._encoder, metadata)
            rest = dumps(collector.split_state(state), registry=self._registry)
            return rest, list(map(tuple, collector.offers))

        self._states, offers = zip(*self._ranks.together(offer), strict=True)
        self._layout = Layout([list(map(Offer._make, own)) for own in offers])
        writes = self._layout.writes[self._ranks.rank.number]
        self._data, self._tensors = self._encoder.split(
            [collector.boxes[one.offer][one.box].source for one in writes]
        )

    def take_snapshot(self) -> None:
        self._tensors = snapshot(self._tensors)

    def write(self) -> None:
        together = self._ranks.together
        try:
            parts, is_synced = together(self._begin)[0]
            closings = together(lambda: self._write_part(parts, is_synced=is_synced))
            together(lambda: self._commit(closings, is_synced=is_synced))
        finally:
            if self._draft:
                self._draft.close()

    def _begin(self) -> Any:
        return self._draft and (self._draft.parts, self._draft.begin(self._sync))

    def _write_part(self, parts: str, *, is_synced: bool) -> bytes:
        frame = self._encoder.frame(self._data, self._tensors)
        save_frames([frame], os.path.join(self._folder, part_name(parts, self._ranks.rank.number)), is_synced)
        return closing_of(frame)

    def _commit(self, closings: list[bytes], *, is_synced: bool) -> None:
        if self._draft:
            state = self._layout.state(self._states)
            record = {"closings": closings, "tensors": self._layout.tensors, "state": state}
            self._draft.commit(record, self._metadata, is_synced=is_synced)
            self._draft.close()
