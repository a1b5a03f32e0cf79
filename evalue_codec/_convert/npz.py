"""numpy's .npz: a flat dict of arrays."""

import collections
import re
import zipfile
from typing import IO, Any

import numpy as np

from .._format.errors import TooLarge, UserError
from .._format.paths import quoted
from .._helpers.spelling import limit
from .faults import give_lossy
from .fitting import flat_arrays, safe_file_name, with_numpy_arrays
from .npy import read_header, write_array
from .options import ForeignOptions


def read(file: IO[bytes], options: ForeignOptions) -> list[Any]:
    check_archive(file, options)
    with zipfile.ZipFile(file) as members:
        for name in (name for name in members.namelist() if name.endswith(".npy")):
            read_header(members.open(name))
        keys = [name.removesuffix(".npy") for name in members.namelist()]
    if len(set(keys)) < len(keys) and not options.lossy:
        repeated = collections.Counter(keys).most_common(1)[0][0]
        raise UserError(f"the array {quoted(repeated)} is repeated; {give_lossy()} to keep only one")
    file.seek(0)
    with np.load(file, allow_pickle=False) as archive:
        return [dict(archive)]


def write(value: Any, file: IO[bytes]) -> None:
    # `np.savez` takes names as keyword arguments, so it cannot store one called "file".
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in flat_arrays(with_numpy_arrays(value), _member_name).items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                write_array(array, member)


def check_archive(file: IO[bytes], options: ForeignOptions) -> None:
    with zipfile.ZipFile(file) as archive:
        claimed = sum(member.file_size for member in archive.infolist() if member.compress_type)
    file.seek(0)
    if claimed > options.limits.max_record_bytes:
        raise TooLarge(
            f"its compressed members claim {claimed} bytes, which is over {limit('max_record_bytes')}"
        )


def _member_name(name: str) -> str:
    """Unzipping the archive must stay in its folder."""
    return safe_file_name(name) if re.search(r"^/|^.:|[\\\0]|(^|/)\.\./", name) else name
