import pytest

from fuzz.targets import TARGETS
from tests.support.helpers import ROOT


@pytest.mark.parametrize(
    "seed", sorted(ROOT.glob("fuzz/corpus/*/*")), ids=lambda path: f"{path.parent.name}-{path.name}"
)
def test_the_targets_hold_on_the_corpus(seed):
    TARGETS[seed.parent.name](seed.read_bytes())
    if against_c := TARGETS.get(f"c_{seed.parent.name}"):
        against_c(seed.read_bytes())
