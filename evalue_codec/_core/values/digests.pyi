def hashed_bytes(value: object, /) -> bytes | None:
    """The bytes that are hashed for a value in stored form, or None if it has a part that the core leaves."""

def quick_digest(value: object, /) -> bytes | None:
    """The SHA-256 of those bytes, or None."""
