"""python -m tools.list_names: prints every public name, call and flag, for a release's api.txt."""

import inspect

import evalue_codec as ev
from evalue_codec import _cli

MODULES = {"ev": ev} | {
    f"ev.{name}": getattr(ev, name) for name in ("datasets", "executorch", "ipc", "ops", "reference")
}
NOT_BUILT_BY_USERS = {
    "CallServer",
    "Channel",
    "Description",
    "LayerReport",
    "Listener",
    "Server",
    "TensorRef",
}
PROTOCOLS = {
    "__init__",
    "__len__",
    "__iter__",
    "__aiter__",
    "__getitem__",
    "__getitems__",
    "__enter__",
    "__aenter__",
}


def call(name, function):
    parameters = inspect.signature(function).parameters.values()
    return f"{name}{inspect.Signature([one.replace(annotation=one.empty) for one in parameters])}"


def class_lines(name, cls):
    bases = [base.__name__ for base in cls.__bases__ if getattr(ev, base.__name__, None) is base]
    yield name + "".join(f" < {base}" for base in bases)
    ours = {
        member for base in cls.__mro__ if base.__module__.startswith("evalue_codec") for member in vars(base)
    }
    for member in sorted(ours - ({"__init__"} if cls.__name__ in NOT_BUILT_BY_USERS else set())):
        if member in PROTOCOLS or not member.startswith("_"):
            found = getattr(cls, member)
            yield call(f"{name}.{member}", found) if inspect.isroutine(found) else f"{name}.{member}"


def lines():
    for prefix, module in MODULES.items():
        for name in module.__all__:
            found, full = getattr(module, name), f"{prefix}.{name}"
            yield from (
                class_lines(full, found)
                if inspect.isclass(found)
                else [call(full, found) if callable(found) else full]
            )
    for name in ("", *_cli.COMMANDS):
        for parameter in (_cli.evalue.get_command(None, name) or _cli.evalue).params:
            yield f"evalue {name}: {' '.join(parameter.opts)}"


if __name__ == "__main__":
    print(*lines(), sep="\n")
