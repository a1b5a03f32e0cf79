"""ExecuTorch's bundled program: a model with test cases.

Each case is a record, in the form of a captured call.
Fields are those of its bundled_program_schema.fbs.
"""

from collections.abc import Iterable
from typing import IO, Any

import numpy as np

from .._file_formats import BPTE_IDENTIFIER
from .._format.dtypes import code_of
from .._format.errors import UserError
from .._format.layout import order_of
from .._values.tree import is_leaf, leaves, rebuild
from ._flatbuffers import Aligned, Number, Table, build
from .options import ForeignOptions
from .pte import NUMBERS, Lose, Method, read_method, spec_in

_VERSION = 2
_TENSOR = 1
_KINDS = {int: 2, bool: 3, float: 4}  # the same places in its union as in a program's


def read(file: IO[bytes], options: ForeignOptions) -> list[Any]:
    if (data := file.read())[4:8] != BPTE_IDENTIFIER:
        raise ValueError(f"its bytes 4 to 7 are not {BPTE_IDENTIFIER.decode()}")
    bundle = Table(data)
    records = []
    for suite in bundle.tables(1):
        method = read_method(bundle.array(2).data, suite.text(0))
        records += [_as_call(case, method) for case in suite.tables(1)]
    return records


def write_cases(records: Iterable[Any], method: Method, file: IO[bytes], lose: Lose) -> None:
    cases = []
    for record in records:
        output = record.get("output") if isinstance(record, dict) and "args" in record else None
        outputs = [] if output is None else method.fit_output(output, lose)
        inputs = method.fit_inputs(record, lose).values()
        cases.append(([_as_table(one) for one in inputs], [_as_table(one) for one in outputs]))
    program = Aligned(np.frombuffer(method.program, np.uint8), 32)
    file.write(build((Number("Uint32", _VERSION), [(method.name, cases)], program), BPTE_IDENTIFIER))


def _as_call(case: Table, method: Method) -> dict[str, Any]:
    inputs, outputs = (list(map(_value, case.tables(field))) for field in (0, 1))
    args, kwargs = _filled(method.inputs, inputs) or (inputs, {})
    output = _filled([method.output], outputs) or [outputs or None]
    call = {"args": tuple(args), "kwargs": kwargs, "output": output[0]}
    return call if method.name == "forward" else call | {"method": method.name}


def _filled(structure: Any, values: list[Any]) -> Any:
    rest = iter(values)
    fits = len(list(leaves(structure))) == len(values)
    return rebuild(lambda node: next(rest) if is_leaf(node) else node, structure) if fits else None


def _value(value: Table) -> Any:
    kind = value.number(0, "Uint8")
    inner = value.table(1)
    return spec_in(inner, 1, 3).over(inner.array(2)) if kind == _TENSOR else inner.number(0, NUMBERS[kind])


def _as_table(value: Any) -> tuple[Any, ...]:
    if value is None:
        raise UserError(
            "a .bpte holds only tensors and numbers, and the model also takes or gives None or text"
        )
    if not isinstance(value, np.ndarray):
        kind = _KINDS[type(value)]
        return Number("Uint8", kind), (Number(NUMBERS[kind], value),)
    order = _runtime_order(value)
    data = np.ascontiguousarray(value.transpose(order)).reshape(-1).view(np.uint8)
    fields = (
        Aligned(np.array(value.shape, "<i4"), 4),
        Aligned(data, 16),
        Aligned(np.array(order, np.uint8), 4),
    )
    return Number("Uint8", _TENSOR), (Number("Int8", code_of(value.dtype)), *fields)


def _runtime_order(array: Any) -> tuple[int, ...]:
    """Give an array's dim order as the runtime spells it: channels-last is always 0, 2, 3, 1."""
    channels_last = (0, *range(2, array.ndim), 1)
    if not (order := order_of(array)):
        return tuple(range(array.ndim))
    return channels_last if array.transpose(channels_last).flags.c_contiguous else order
