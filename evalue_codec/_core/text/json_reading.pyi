from typing import Any

def parse_usual_json(text: str, /) -> Any:
    """Return what `json.loads` would, if that is plain and loses nothing. Otherwise return None."""
