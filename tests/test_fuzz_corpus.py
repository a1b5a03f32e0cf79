import pytest

from fuzz.targets import TARGETS
from tests.support.helpers import ROOT


def case_for(seed):
    marks = [pytest.mark.core(reason="only the core has a ring")] if seed.parent.name == "ring" else []
    return pytest.param(seed, id=f"{seed.parent.name}-{seed.name}", marks=marks)


@pytest.mark.parametrize("seed", [case_for(seed) for seed in sorted(ROOT.glob("fuzz/corpus/*/*"))])
def test_the_targets_hold_on_the_corpus(seed):
    TARGETS[seed.parent.name](seed.read_bytes())
    if against_c := TARGETS.get(f"c_{seed.parent.name}"):
        against_c(seed.read_bytes())
