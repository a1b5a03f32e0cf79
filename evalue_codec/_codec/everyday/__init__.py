"""Sets, dates, paths, dtypes, images and the like, under the names of spec/names.md.

Imported on first use.
"""

from collections.abc import Callable
from typing import Any

from ..._format import named
from ..._format.reading import NameContext
from ..._integrations import pillow, torch_values
from . import arrays, containers, generators, marks, text, times

READERS: dict[str, Callable[[Any, NameContext], Any]] = {
    named.SET: containers.read_set,
    named.FROZENSET: containers.read_frozenset,
    named.DEQUE: containers.read_deque,
    named.COUNTER: containers.read_counter,
    named.DICT: containers.read_dict,
    named.RANGE: containers.read_range,
    named.SLICE: containers.read_slice,
    named.STATE_DICT: containers.read_state_dict,
    named.NAMESPACE: containers.read_namespace,
    named.SIMPLE_NAMESPACE: containers.read_simple_namespace,
    named.DATE: times.read_date,
    named.TIME: times.read_time,
    named.DATETIME: times.read_datetime,
    named.TIMEDELTA: times.read_timedelta,
    named.UUID: text.read_uuid,
    named.DECIMAL: text.read_decimal,
    named.PATH: text.read_path,
    named.DTYPE: arrays.read_dtype,
    named.SCALAR_TYPE: arrays.read_scalar_type,
    named.DATETIME64: arrays.read_datetime64,
    named.TIMEDELTA64: arrays.read_timedelta64,
    named.STRUCTURED: arrays.read_structured,
    named.TORCH_DTYPE: torch_values.read_dtype,
    named.DEVICE: torch_values.read_device,
    named.QUANTIZED: torch_values.read_quantized,
    named.JAGGED: torch_values.read_jagged,
    named.IMAGE: pillow.read_image,
    named.RANDOM: generators.read_python,
    named.NUMPY_RANDOM: generators.read_numpy,
    named.TORCH_RANDOM: generators.read_torch,
    named.TENSOR: marks.read_tensor,
    named.CONTAINER: marks.read_container,
}

LOWERINGS: dict[tuple[str, str], Callable[[Any], Any]] = {
    ("collections", "deque"): containers.lower_deque,
    ("builtins", "range"): containers.lower_range,
    ("builtins", "slice"): containers.lower_slice,
    ("argparse", "Namespace"): containers.lower_namespace,
    ("types", "SimpleNamespace"): containers.lower_simple_namespace,
    ("datetime", "datetime"): times.lower_datetime,  # before its base, date
    ("datetime", "date"): times.lower_date,
    ("datetime", "time"): times.lower_time,
    ("datetime", "timedelta"): times.lower_timedelta,
    ("uuid", "UUID"): text.lower_uuid,
    ("decimal", "Decimal"): text.lower_decimal,
    ("pathlib", "PurePath"): text.lower_path,
    ("numpy", "dtype"): arrays.lower_dtype,
    ("torch", "dtype"): torch_values.lower_dtype,
    ("torch", "device"): torch_values.lower_device,
    ("PIL.Image", "Image"): pillow.lower_image,
    ("random", "Random"): generators.lower_python,
    ("numpy.random", "Generator"): generators.lower_numpy,
    ("numpy.random", "BitGenerator"): generators.lower_numpy,
    ("numpy.random", "RandomState"): generators.lower_numpy,
    ("torch", "Generator"): generators.lower_torch,
}
"""By module and class, so that no module is imported to find out. Subclasses come back as these."""
