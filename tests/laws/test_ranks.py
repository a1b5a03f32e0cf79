"""A rank loads exactly what it saved, or the load raises and changes nothing.

The cases are meshes, submeshes and placements over four gloo ranks, which are started once.
"""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.laws import meshes
from tests.support.ranks import Ranks

pytestmark = pytest.mark.torch

MESHES = {1: [(1,)], 2: [(2,), (1, 2)], 3: [(3,)], 4: [(4,), (2, 2), (2, 2), (2, 1, 2)]}
PARTITIONS = [
    [(0, 1, 2, 3)],
    [(0, 1, 2, 3)],
    [(0, 2, 1, 3)],
    [(0, 1), (2, 3)],
    [(0, 1), (2, 3)],
    [(0, 2), (1, 3)],
    [(1, 2, 3), (0,)],
    [(0, 3), (1,), (2,)],
    [(2, 3)],
    [(0, 1, 2)],
]


@st.composite
def layouts(draw, ndim):
    """Groups of ranks. Each has a plain tensor on every rank, or a DTensor on a mesh of its own."""
    shards = st.tuples(st.integers(0, ndim - 1), st.sampled_from([1, 1, 2, 3])) if ndim else st.nothing()
    groups = []
    for ranks in draw(st.sampled_from(PARTITIONS)):
        mesh = draw(st.sampled_from([*MESHES[len(ranks)], *MESHES[len(ranks)], None]))
        groups.append(
            {
                "ranks": ranks,
                "mesh": mesh,
                "placements": [draw(shards | st.none()) for _ in mesh or ()],
                "seed": draw(st.integers(0, 1)),
                "diverges": draw(st.sampled_from([False, False, True])),
                "is_seen_outside": draw(st.booleans()),
            }
        )
    return groups


@st.composite
def entries(draw):
    sizes = st.lists(st.integers(0, 13), max_size=3) | st.just([37, 66])
    shape = tuple(draw(st.lists(st.integers(2, 13), min_size=1, max_size=2) | sizes))
    return {"shape": shape, "saved": draw(layouts(len(shape))), "loaded": draw(layouts(len(shape)))}


KEYS = st.sampled_from(["a", "b", "c", 0, 1])
VALUES = st.recursive(
    st.sampled_from([0, 1, 1.0, True, None, "x"]),
    lambda inner: st.dictionaries(KEYS, inner, max_size=3) | st.lists(inner, max_size=2),
    max_leaves=4,
)
OWN_VALUES = st.lists(st.dictionaries(KEYS, VALUES, max_size=3), min_size=4, max_size=4)


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    with Ranks(meshes.COUNT, tmp_path_factory.mktemp("ranks")) as started:
        yield started


def is_one_tensor(entry):
    """Whether all ranks saved the same tensor. Copies are compared only if they are cut in the same way."""
    wholes = [meshes.whole_of(entry, rank) for group in entry["saved"] for rank in group["ranks"]]
    cuts = {repr((group["mesh"], group["placements"])) for group in entry["saved"]}
    return len(cuts) == 1 and all(torch.equal(whole, wholes[0]) for whole in wholes)


def is_on_all_ranks(layout):
    return all(meshes.group_of(layout, rank) for rank in range(meshes.COUNT))


@settings(max_examples=settings.default.max_examples // 2)
@given(
    st.dictionaries(st.sampled_from(["0.weight", "1.weight", "2.weight"]), entries(), min_size=1),
    OWN_VALUES,
    st.booleans(),
    st.integers(1, 3),
)
def test_a_rank_loads_what_it_saved(ranks, entries, own_values, in_background, fewer):
    ranks.run(meshes.save, entries, own_values, in_background)
    for found, saved in ranks.run(meshes.load_as_saved, entries, own_values):
        assert found == saved

    is_agreed = all(map(is_one_tensor, entries.values()))
    is_everywhere = all(is_on_all_ranks(entry["saved"]) for entry in entries.values())
    accepted = set(ranks.run(meshes.load_otherwise, entries))
    assert len(accepted) == 1
    assert accepted == {True} or not (is_agreed and is_everywhere)
    assert all(ranks.run(meshes.load_on_fewer, entries, fewer)[:fewer]) or not is_agreed
