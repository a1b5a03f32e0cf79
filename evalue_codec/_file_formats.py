"""Every other format that this package knows of: how to recognize a file of it, and what it can hold."""

import os
from typing import Any, NamedTuple

LFS_POINTER = b"version https://git-lfs"
ZIP_MAGIC = b"PK\x03\x04"
PTE_IDENTIFIER = b"ET12"  # at byte 4 of an ExecuTorch model
BPTE_IDENTIFIER = b"BP08"  # and of its test cases

ARROW_SCHEMA = "ev.arrow_schema"
"""The key of metadata that keeps the types of the Parquet or Arrow table that some records came from."""

LOST_TYPES = "the types of the table's columns, which only pyarrow can read"

TABLE_KEYS = frozenset(
    {ARROW_SCHEMA, "pandas", "PANDAS_ATTRS", "huggingface", "geo", "parquet.avro.schema"}
    | {"org.apache.spark.sql.parquet.row.metadata"}
)
"""The keys of metadata under which well-known libraries describe the columns of a table."""


class Format(NamedTuple):
    """One format. The module of its name in `_convert/` reads and writes it, if `is_converted`."""

    name: str
    suffixes: tuple[str, ...] = ()
    magics: tuple[bytes, ...] = ()  # that its files start with
    text: str = ""  # for an error that says what a file looks like
    is_converted: bool = True
    is_text: bool = False  # whether it may be compressed as a whole, as in `x.jsonl.gz`
    is_wrapper: bool = False  # whether it holds another file, whose suffix may come before its own
    of_each_record: str = ""  # the format that each of its records has alone, if that is another
    holds_many: bool = False  # records
    is_table: bool = False  # whether it is written by `write_all`, and holds any value
    in_pieces: bool = False  # whether its `write` takes tensors that are still in their file
    holds_metadata: bool = False  # which its `write` then takes, and its records have as an attribute
    holds_marks: bool = False  # those of `exact=True`
    takes_marks: bool = False  # whether its `write` wants them, though it can keep only some
    is_plain: bool = False  # whether its `read` gives values just as a .ev file would
    streams: bool = False  # whether records can go through a pipe as they come
    goes_by_outline: bool = False  # whether what it loses of a plain value depends on its outline alone
    is_flat: bool = False  # whether it holds tensors by name, and treats each by its dtype and shape alone

    @property
    def description(self) -> str:
        """What an error says of such a file, where it cannot be read."""
        if self.is_converted or self.name == "lfs":
            return self.text
        if self.name in COMPRESSIONS:
            example = f"x.jsonl{self.suffixes[0]}"
            return f"{self.text}, which is read only as text with a name like {example}; decompress it first"
        return f"{self.text}, which is not supported" + ("; decompress it first" if self.is_wrapper else "")


COMPRESSIONS = ("gzip", "zstd")
"""The wrappers in which text is read and written."""


_LIKE_EV: Any = {"holds_many": True, "holds_metadata": True, "holds_marks": True, "streams": True}
_LIKE_JSON: Any = {"is_text": True, "in_pieces": True, "goes_by_outline": True}
_UNSUPPORTED: Any = {"is_converted": False}
_WRAPPER: Any = {"is_converted": False, "is_wrapper": True}
# A zstd file starts with an ordinary frame or a skippable one.
_ZSTD_MAGICS = (
    b"\x28\xb5\x2f\xfd",
    *(b"%c\x2a\x4d\x18" % n for n in range(0x50, 0x60)),
)

FORMATS = (
    Format(
        "evt",
        (".evt",),
        (b"evt 1",),
        "the text form, which is read from a .evt file",
        is_text=True,
        **_LIKE_EV,
    ),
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
    Format("json", (".json",), **_LIKE_JSON),
    Format("jsonl", (".jsonl", ".ndjson"), holds_many=True, streams=True, **_LIKE_JSON),
    Format("json-array", holds_many=True, streams=True, of_each_record="json", **_LIKE_JSON),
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
    Format("lfs", (), (LFS_POINTER,), "a Git LFS pointer; fetch the real file with `git lfs pull`", False),
    Format("hdf5", (".h5", ".hdf5"), (b"\x89HDF\r\n\x1a\n",), "an HDF5 file", **_UNSUPPORTED),
    Format("gguf", (".gguf",), (b"GGUF",), "a GGUF model", **_UNSUPPORTED),
    Format("csv", (".csv", ".tsv"), (), "a CSV or TSV table", **_UNSUPPORTED),
    Format("tfrecord", (".tfrecord", ".tfrecords"), (), "a TFRecord file", **_UNSUPPORTED),
    Format("onnx-model", (".onnx",), (), "an ONNX model", **_UNSUPPORTED),
    Format("pte", (".pte",), (), "an ExecuTorch model", **_UNSUPPORTED),
    Format("avro", (".avro",), (b"Obj\x01",), "an Avro file", **_UNSUPPORTED),
    Format("sqlite", (".sqlite", ".sqlite3"), (b"SQLite format 3\0",), "an SQLite database", **_UNSUPPORTED),
    Format("gzip", (".gz", ".gzip"), (b"\x1f\x8b",), "a gzip file", **_WRAPPER),
    Format("zstd", (".zst", ".zstd"), _ZSTD_MAGICS, "a zstd file", **_WRAPPER),
    # Python's readers of these two stop silently at a damaged stream that follows a whole one.
    Format("bzip2", (".bz2",), (b"BZh",), "a bzip2 file", **_WRAPPER),
    Format("xz", (".xz", ".lzma"), (b"\xfd7zXZ\0",), "an xz file", **_WRAPPER),
    Format("lz4", (".lz4",), (b"\x04\x22\x4d\x18",), "an LZ4 file", **_WRAPPER),
    Format("brotli", (".br",), (), "a Brotli file", **_WRAPPER),
    Format("zip", (".zip",), (), "a zip archive", **_WRAPPER),
    Format("archive", (".tgz", ".7z"), (b"7z\xbc\xaf\x27\x1c",), "an archive", **_WRAPPER),
)

EV = Format("ev", (".ev",), **_LIKE_EV)
CONVERTED = {format.name: format for format in (EV, *FORMATS) if format.is_converted}
"""What the command reads and writes, by name."""

SUFFIXES = {suffix: name for name, format in CONVERTED.items() for suffix in format.suffixes}
"""The name of the format that each suffix stands for."""


_BY_SUFFIX = {suffix: format for format in (EV, *FORMATS) for suffix in format.suffixes}


class Promise(NamedTuple):
    """What a file's name says of its bytes. `x.jsonl.gz` has both parts."""

    format: Format | None
    wrapper: Format | None = None


def by_name(path: str) -> Promise:
    """Give the formats that the suffixes of a path stand for."""
    stem, suffix = os.path.splitext(path)
    last = _BY_SUFFIX.get(suffix.lower())
    if last is None or not last.is_wrapper:
        return Promise(last)
    return Promise(_BY_SUFFIX.get(os.path.splitext(stem)[1].lower()), last)


def by_magic(start: bytes) -> Format | None:
    """Give the other format whose files start with these bytes."""
    if start[8:12] == _masked_crc32c(start[:8]):  # a TFRecord file starts with a length and its checksum
        return _BY_SUFFIX[".tfrecord"]
    return next((format for format in FORMATS if start.startswith(format.magics)), None)


def _masked_crc32c(data: bytes) -> bytes:
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    crc ^= 0xFFFFFFFF
    return (((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF).to_bytes(4, "little")
