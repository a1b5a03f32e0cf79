from typing import Any

class Pack:
    """The bare values of a valid pack's records."""

    largest: int  # no value has more bytes
    frame_size: int
    def __len__(self) -> int: ...
    def __getitem__(self, number: int) -> bytes: ...

def read_pack(block: Any, /) -> Pack | None:
    """Verify and expand the pack that starts `block`. Return None unless it is whole, intact and valid."""
