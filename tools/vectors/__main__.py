import itertools
import json
from pathlib import Path

from . import compression, digests, files, growth, names, packs, sparse, text, values

FOLDER = Path(__file__).parents[2] / "spec" / "vectors"
SECTIONS = {
    "values.json": (
        values.building_blocks,
        values.tags,
        values.tensors,
        values.names,
        sparse.valid_tensors,
        sparse.invalid_tensors,
        values.choices,
        files.lone_frames,
        packs.lone_frames,
    ),
    "names.json": (names.everyday, names.equality, names.spellings, names.newer_keys),
    "files.json": (
        files.frames,
        files.blobs,
        files.chunks,
        files.bytes_in_blobs,
        files.files,
        files.bindings,
        files.shortcuts,
        growth.newer_frames,
        growth.metadata,
        growth.version_1,
        compression.zstd_frames,
        compression.values,
        compression.blobs,
        packs.frames,
        packs.bounds,
        packs.values,
        packs.groups,
        packs.columns,
        packs.files,
    ),
    "executorch.json": (values.executorch,),
    "text.json": (text.lines, text.values, text.tensors),
    "digests.json": (digests.values, digests.files),
}


def generate(name):
    """One vector a line, so that a change shows as one."""
    vectors = itertools.chain.from_iterable(section() for section in SECTIONS[name])
    return "[\n" + ",\n".join(map(json.dumps, vectors)) + "\n]\n"


if __name__ == "__main__":
    for name in SECTIONS:
        (FOLDER / name).write_text(generate(name))
