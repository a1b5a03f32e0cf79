"""The random generators of Python, numpy and torch. numpy trusts a state's positions, so they are checked."""

from typing import Any, cast

import numpy as np

from ..._format import named
from ..._format.engine import Tagged, under
from ..._format.errors import EncodeError
from ..._format.reading import NameContext, StaysNamed, expect, fields, is_list_of
from ..classes import type_name

_TWISTER_WORDS = 624
_LARGEST_POOL = 1024
_MOST_SEED_BITS = 1 << 16
_HALF_USED = {"has_uint32": 1, "uinteger": 2**32 - 1}
_PCG = {"state": {"state": 2**128 - 1, "inc": 2**128 - 1}, **_HALF_USED}
_STATES: dict[str, dict[str, Any]] = {
    "MT19937": {"state": {"key": [2**32 - 1] * _TWISTER_WORDS, "pos": _TWISTER_WORDS}},
    "PCG64": _PCG,
    "PCG64DXSM": _PCG,
    "Philox": {
        "state": {"counter": [2**64 - 1] * 4, "key": [2**64 - 1] * 2},
        "buffer": [2**64 - 1] * 4,
        "buffer_pos": 4,
        **_HALF_USED,
    },
    "SFC64": {"state": {"state": [2**64 - 1] * 4}, **_HALF_USED},
}
"""For each of numpy's bit generators: a state in which every number is the largest that it may be."""
_NUMPY_TYPES = ("BitGenerator", "Generator", "RandomState")


def lower_python(generator: Any) -> Tagged:
    _require_own_class(generator, "random.Random")
    _, words, gauss = generator.getstate()
    return under(named.RANDOM, {"key": list(words[:-1]), "pos": words[-1], "gauss": gauss})


def read_python(value: Any, context: NameContext) -> Any:
    key, position, gauss = fields(value, key=list, pos=int, gauss=(float, None))
    _check({"key": key, "pos": position}, _STATES["MT19937"]["state"])
    generator = context.library("random").Random(0)
    generator.setstate((3, (*key, position), gauss))
    return generator


def lower_numpy(generator: Any) -> Tagged:
    """The seeds are kept too, since `spawn` goes on from them."""
    kind = next(name for name in _NUMPY_TYPES if isinstance(generator, getattr(np.random, name)))
    bits = getattr(generator, "bit_generator", generator)
    state = generator.get_state(legacy=False) if kind == "RandomState" else bits.state
    algorithm = state.pop("bit_generator")
    if algorithm not in _STATES:
        raise EncodeError(f"cannot encode the bit generator {algorithm}; register the type")
    _require_own_class(generator, f".{algorithm if kind == 'BitGenerator' else kind}")
    gauss = state.pop("gauss", None)
    facts = {"type": kind, "algorithm": algorithm, "gauss": gauss if state.pop("has_gauss", 0) else None}
    seeds = getattr(bits, "seed_seq", None)
    return under(named.NUMPY_RANDOM, facts | {"state": _as_lists(state), "seeds": seeds and _seeds_of(seeds)})


def read_numpy(value: Any, context: NameContext) -> Any:
    kind, algorithm, gauss, state, seeds = fields(
        value, type=str, algorithm=str, gauss=(float, None), state=dict, seeds=(dict, None)
    )
    if kind not in _NUMPY_TYPES or algorithm not in _STATES:
        raise StaysNamed
    _check(state, _STATES[algorithm])
    seed_arguments = None if seeds is None else _checked_seeds(seeds)
    library = context.library("numpy.random")
    bits = getattr(library, algorithm)(seed_arguments and library.SeedSequence(**seed_arguments))
    bits.state = state = _as_arrays(state) | {"bit_generator": algorithm}
    if kind != "RandomState":
        return library.Generator(bits) if kind == "Generator" else bits
    generator = library.RandomState(bits)
    generator.set_state(state | {"has_gauss": int(gauss is not None), "gauss": gauss or 0.0})
    return generator


def lower_torch(generator: Any) -> Tagged:
    state = bytes(generator.get_state().tolist())
    return under(named.TORCH_RANDOM, {"device": str(generator.device), "state": state})


def read_torch(value: Any, context: NameContext) -> Any:
    device, state = fields(value, device=str, state=bytes)
    expect(state, "a state")
    torch = context.library("torch")
    try:
        generator = torch.Generator(device)
    except RuntimeError:  # this machine lacks the device
        raise StaysNamed from None
    return generator.set_state(torch.frombuffer(bytearray(state), dtype=torch.uint8))


def copy_state(source: Any, target: Any) -> None:
    """Make a generator go on as another of its class would."""
    if isinstance(target, np.random.Generator):
        copy_state(source.bit_generator, target.bit_generator)
    elif isinstance(target, np.random.BitGenerator):
        cast(Any, target).__setstate__(source.__getstate__())  # which has the seeds too
    elif isinstance(target, np.random.RandomState):
        target.set_state(source.get_state(legacy=False))
    elif hasattr(target, "setstate"):
        target.setstate(source.getstate())
    else:
        target.set_state(source.get_state())


def _require_own_class(generator: Any, ending: str) -> None:
    name = type_name(type(generator))
    if not (name.endswith(ending) and name.startswith(("random.", "numpy.random."))):
        raise EncodeError(f"cannot encode {name}: its state is not that of its base class; register the type")


def _seeds_of(seeds: Any) -> Any:
    if type(seeds) is not np.random.SeedSequence:
        raise EncodeError(f"cannot encode a generator whose seeds are a {type_name(type(seeds))}")
    entropy = np.array(seeds.entropy, object).reshape(-1)
    numbers = {"entropy": list(map(int, entropy)), "spawn_key": list(map(int, seeds.spawn_key))}
    return numbers | {"pool_size": seeds.pool_size, "n_children_spawned": seeds.n_children_spawned}


def _checked_seeds(seeds: Any) -> dict[str, Any]:
    entropy, spawn_key, pool_size, children = fields(
        seeds, entropy=list, spawn_key=list, pool_size=int, n_children_spawned=int
    )
    numbers = entropy + spawn_key
    expect(is_list_of(numbers, int) and min(numbers, default=0) >= 0, "seeds that are integers, from 0 on")
    expect(sum(number.bit_length() + 32 for number in numbers) <= _MOST_SEED_BITS, "shorter seeds")
    expect(4 <= pool_size <= _LARGEST_POOL and 0 <= children < 2**32, "a pool and a count in range")
    return {**seeds, "entropy": entropy[0] if len(entropy) == 1 else entropy}


def _check(state: Any, largest: Any) -> None:
    if isinstance(largest, dict):
        for item, bound in zip(
            fields(state, **{key: type(one) for key, one in largest.items()}), largest.values(), strict=True
        ):
            _check(item, bound)
    elif isinstance(largest, list):
        expect(len(state) == len(largest) and is_list_of(state, int), f"{len(largest)} integers")
        expect(min(state) >= 0 and max(state) <= largest[0], "numbers in range")
    else:
        expect(0 <= state <= largest, "numbers in range")


def _as_lists(state: Any) -> Any:
    """Lists, since a tensor would come back in the reader's framework."""
    if isinstance(state, dict):
        return {key: _as_lists(item) for key, item in state.items()}
    return state.tolist() if isinstance(state, np.ndarray) else state


def _as_arrays(state: Any) -> Any:
    if isinstance(state, dict):
        return {key: _as_arrays(item) for key, item in state.items()}
    return np.array(state, np.uint64) if isinstance(state, list) else state
