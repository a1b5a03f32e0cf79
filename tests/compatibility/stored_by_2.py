"""The values that release 2.0 was given for the files in v2/. Like those, they never change."""

import collections
import datetime
import decimal
import uuid

import numpy as np

METADATA = {"model": "v3", "shape": (2, 3), "day": datetime.date(2026, 12, 31)}


def matrix():
    return np.arange(70 * 40, dtype="f4").reshape(70, 40)


def large():
    """A blob with two checksums, tied tensors, and bytes in a blob."""
    tied = matrix()[:30]
    return [(np.arange(70_000) % 251).astype("u1"), {"a": tied, "b": tied}, bytes(range(256)) * 20]


def compressible():
    """A compressed value; then blobs in several pieces, in byte planes and not."""
    steps = np.arange(300_000, dtype="i4")
    noise = (np.arange(3000, dtype="u4") * np.uint32(2654435761)) >> 16
    return [
        {"text": "again and " * 99},
        steps,
        (0x3F800000 + noise).view("f4"),
        np.zeros(1_200_000, "u1"),
        b"ab" * 4000,
    ]


def rows():
    return [
        {
            "id": number,
            "tokens": np.arange(number, dtype="i4"),
            "embedding": np.full(3, number, "f2"),
            "day": datetime.date(2026, 1, 1 + number),
            "time": datetime.datetime(2026, 1, 1, number, tzinfo=datetime.UTC),
            "took": datetime.timedelta(seconds=number),
            "price": decimal.Decimal(f"{number}.50"),
            "key": uuid.UUID(int=number),
            "user": {"tags": ("a",) * number, "age": number or None},
        }
        for number in range(12)
    ]


def exact():
    import jax.numpy as jnp
    import scipy.sparse
    import torch

    return [
        collections.OrderedDict(b=torch.ones(2, requires_grad=True), a=np.arange(2, dtype=">i2")),
        collections.defaultdict(list, a=[torch.Size([1, 2]), bytearray(b"ab")]),
        torch.nn.Parameter(torch.zeros(1)),
        torch.eye(2).to_sparse(),
        scipy.sparse.csr_array(np.eye(2)),
        jnp.ones(2),
        np.array(["a", "bc"]),
    ]
