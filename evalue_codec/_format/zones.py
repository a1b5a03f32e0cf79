"""Time zones by name, for both engines."""

import datetime


def zone_called(name: str) -> datetime.tzinfo | None:
    """Return the zone that has a valid IANA name, or None if this system's database lacks it."""
    import zoneinfo

    try:
        return zoneinfo.ZoneInfo(name)
    except (LookupError, ValueError, OSError, TypeError) as error:
        if isinstance(error, OSError) and error.errno is None:  # not the answer of a system call
            raise
        return None
