from typing import Any

class ElementSetter:
    _array: Any
    _low: float
    _high: float
    _whole: bool
    def __setitem__(self, index: Any, value: Any) -> None: ...
