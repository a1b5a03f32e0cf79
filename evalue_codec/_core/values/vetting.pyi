from typing import Final

class Encoded:
    """A value that has been found valid, and has not been decoded."""

    data: Final[bytes]
