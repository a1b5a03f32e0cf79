"""The bytes of ExecuTorch's `EValue` on Android."""

from typing import IO, Any

from .. import executorch
from .._values.tree import branches
from .fitting import only_tensor
from .options import ForeignOptions


def read(file: IO[bytes], options: ForeignOptions) -> list[Any]:
    return [executorch.loads(file.read())]


def write(value: Any, file: IO[bytes]) -> None:
    file.write(executorch.dumps(value if branches(value) is None else only_tensor(value, "an EValue")[1]))
