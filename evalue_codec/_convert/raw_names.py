"""Which raw file of a folder holds which tensor. Only their names can say, by a key or by a number."""

import collections
import re
from collections.abc import Sequence

from .._format.errors import UserError
from .._format.paths import Steps, format_path
from .fitting import safe_file_name

_OUR_NUMBERS = re.compile(r"([0-9]+)(?:-([0-9]{3})(?=-))?")  # any record's, and then the tensor's
_NUMBER = re.compile(r"[0-9]+")


def file_name(number: int, steps: Steps) -> str:
    """The name that a tensor's file is written under."""
    return f"{number:03}-{_label(steps) or 'value'}.bin"


def in_order(names: Sequence[str], tensors: Sequence[Steps]) -> list[str]:
    """Sort files as the tensors of one record after another. Raise if their names do not settle that."""
    names = sorted(names, key=_natural_order)
    if len(tensors) == 1:
        return names
    labels = _labels(tensors)
    named = {name: _named_tensor(name, labels) for name in names}
    if found := _by_name(named, len(tensors)) or _by_number(named, len(tensors)):
        return found
    wanted = ", ".join(map(format_path, tensors[:6]))
    raise UserError(
        f"cannot tell which of {', '.join(names[:6])} is which of {wanted}; name the files after those, "
        f"or number them in that order, as in {file_name(0, tensors[0])}"
    )


def _label(steps: Steps) -> str:
    return safe_file_name(".".join(map(str, steps)))


def _labels(tensors: Sequence[Steps]) -> dict[str, int]:
    """The words that stand for just one tensor each: its path or an end of that."""
    owners = collections.defaultdict(set)
    for number, steps in enumerate(tensors):
        for start in range(len(steps)):
            owners[_label(steps[start:])].add(number)
    words = (word for word, found in owners.items() if len(found) == 1 and re.search("[A-Za-z]", word))
    return {word: min(owners[word]) for word in words}


def _named_tensor(name: str, labels: dict[str, int]) -> tuple[int, str] | None:
    """The tensor whose label a file has, with only numbers round it; and the first of those numbers."""
    stem = name.rpartition(".")[0]
    starts = [0, *(found.end() for found in re.finditer(r"[-_.]", re.split(r"[^-_.0-9]", stem)[0]))]
    ends = [len(stem), *(found.start() for found in re.finditer(r"[-_.](?=[-_.0-9]+$)", stem))]
    spans = [(start, end) for start in starts for end in ends if stem[start:end] in labels]
    if not spans:
        return None
    start, end = max(spans, key=lambda span: span[1] - span[0])
    numbers = _NUMBER.findall(f"{stem[:start]} {stem[end:]}")
    return labels[stem[start:end]], numbers[0] if numbers else ""


def _by_name(named: dict[str, tuple[int, str] | None], count: int) -> list[str] | None:
    records = len(named) // count
    files: dict[tuple[int, int], str] = {}
    for name, found in named.items():
        if found is None:
            return None
        tensor, record = found
        files[int(record or 0) if records > 1 else 0, tensor] = name
    is_complete = len(files) == len(named) and len({record for record, _ in files}) == records
    return [files[key] for key in sorted(files)] if is_complete else None


def _by_number(named: dict[str, tuple[int, str] | None], count: int) -> list[str] | None:
    """The numbers must lead the names, or be all that they differ in. No name may say otherwise."""
    leading = {name: _OUR_NUMBERS.match(name) for name in named}
    if len({_NUMBER.sub("", name) for name in named}) == 1:
        keys = {name: tuple(map(int, _NUMBER.findall(name))) for name in named}
    else:
        groups = {name: found.groups() for name, found in leading.items() if found}
        keys = {name: tuple(int(digits) for digits in groups[name] if digits) for name in groups}
    if len(set(keys.values())) < len(named):
        return None
    ordered = sorted(keys, key=keys.__getitem__)
    for place, name in enumerate(ordered):
        found = named[name]
        is_in_its_record = len(named) == count or keys[name][:-1] == keys[ordered[place - place % count]][:-1]
        if not is_in_its_record or (found is not None and found[0] != place % count):
            return None
    return ordered


def _natural_order(name: str) -> list[int | str]:
    return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"([0-9]+)", name))]
