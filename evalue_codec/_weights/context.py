"""What the parts of one plan share."""

from typing import NamedTuple

from .fillings import Fillings
from .keys import Leftovers
from .matching import Fitting
from .mismatches import Mismatches
from .origins import Origins
from .stored import Stored


class Context(NamedTuple):
    stored: Stored
    fitting: Fitting
    mismatches: Mismatches
    fillings: Fillings
    leftovers: Leftovers
    origins: Origins
