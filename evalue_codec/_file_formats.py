"""Every other format that this package knows of: how a file of it is told, and what the command can do."""

from typing import Any, NamedTuple

LFS_POINTER = b"version https://git-lfs"
ZIP_MAGIC = b"PK\x03\x04"
PTE_IDENTIFIER = b"ET12"  # at byte 4 of an ExecuTorch model
BPTE_IDENTIFIER = b"BP08"  # and of its test cases


class Format(NamedTuple):
    """One format. The module of its name in `_convert/` reads and writes it, if `is_converted`."""

    name: str
    suffixes: tuple[str, ...] = ()
    magics: tuple[bytes, ...] = ()  # that its files start with
    text: str = ""  # for an error that says what a file looks like
    is_converted: bool = True
    holds_many: bool = False  # records
    is_table: bool = False  # whether it is written by `write_all`, and holds any value
    in_pieces: bool = False  # whether its `write` takes tensors that are still in their file
    holds_metadata: bool = False  # which its `write` then takes, and its records have as an attribute
    holds_marks: bool = False  # those of `exact=True`
    takes_marks: bool = False  # whether its `write` wants them, though it can keep only some
    is_plain: bool = False  # whether its `read` gives values just as a .ev file would
    streams: bool = False  # whether records can go through a pipe as they come, by its module's `read_each`
    goes_by_outline: bool = False  # whether what it loses of a plain value depends on its outline alone
    is_flat: bool = False  # whether it holds tensors by name, and treats each by its dtype and shape alone


_LIKE_EV: Any = {"holds_many": True, "holds_metadata": True, "holds_marks": True, "streams": True}

FORMATS = (
    Format("evt", (".evt",), (b"evt 1",), "the text form; `evalue convert` reads it", **_LIKE_EV),
    Format("npy", (".npy",), (b"\x93NUMPY",), "a .npy file", in_pieces=True),
    Format(
        "npz",
        (".npz",),
        (ZIP_MAGIC,),
        "a zip archive, such as .npz or torch.save's",
        in_pieces=True,
        is_flat=True,
    ),
    Format("safetensors", (".safetensors",), in_pieces=True, holds_metadata=True, is_flat=True),
    Format("pt", (".pt", ".pth"), takes_marks=True),
    Format("onnx", (".pb",)),
    Format("json", (".json",), in_pieces=True, goes_by_outline=True),
    Format(
        "jsonl", (".jsonl", ".ndjson"), holds_many=True, in_pieces=True, streams=True, goes_by_outline=True
    ),
    Format(
        "parquet",
        (".parquet",),
        (b"PAR1",),
        "a Parquet file",
        holds_many=True,
        holds_metadata=True,
        is_table=True,
    ),
    Format(
        "arrow",
        (".arrow", ".feather"),
        (b"ARROW1",),
        "an Arrow file",
        holds_many=True,
        holds_metadata=True,
        is_table=True,
    ),
    Format("bin", (".bin", ".raw")),
    Format("bpte", (".bpte",), holds_many=True),
    Format("value", is_plain=True, holds_marks=True),  # what `ev.dumps` gives
    Format("executorch", is_plain=True),
    Format("pickle", (".pkl", ".pickle"), tuple(b"\x80%c" % n for n in range(2, 6)), "a pickle", False),
    Format("gzip", (), (b"\x1f\x8b",), "a gzip file; decompress it first", False),
    Format("lfs", (), (LFS_POINTER,), "a Git LFS pointer; fetch the real file with `git lfs pull`", False),
    Format("others", (".onnx", ".gguf", ".h5", ".hdf5", ".pte", ".csv"), is_converted=False),
)

EV = Format("ev", (".ev",), **_LIKE_EV)
CONVERTED = {format.name: format for format in (EV, *FORMATS) if format.is_converted}
"""What the command reads and writes, by name."""

SUFFIXES = {suffix: name for name, format in CONVERTED.items() for suffix in format.suffixes}
"""The name of the format that each suffix stands for."""


def by_suffix(suffix: str) -> Format | None:
    """The other format whose names end so."""
    return next((format for format in FORMATS if suffix.lower() in format.suffixes), None)


def by_magic(start: bytes) -> Format | None:
    """The other format whose files start so."""
    return next((format for format in FORMATS if start.startswith(format.magics)), None)
